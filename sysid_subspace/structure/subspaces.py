"""Angles between subspaces, and the basis that is easiest to read."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg import subspace_angles

from .._arrays import Array, as_numbers

# Reweighted least squares takes |x| + softness for |x|, and lowers that down to rounding error.
SOFTNESSES = np.geomspace(0.1, 1e-12, 40)
APART = 0.2  # the sine of the least angle from a row to those before it, for a sound basis


def as_basis(M: ArrayLike, name: str = "M") -> Array:
    """A matrix whose rows span a subspace; a vector is one row."""
    basis = np.atleast_2d(as_numbers(M, name))
    if basis.ndim != 2 or len(basis) > basis.shape[1]:
        raise ValueError(f"{name} must have shape (q, p) with q <= p, not {basis.shape}")
    return basis


def subspace_angle(M1: ArrayLike, M2: ArrayLike) -> float:
    """The largest principal angle between the row spaces of two matrices, in degrees.

    Where the dimensions differ, it is the angle by which the smaller space leaves the larger.
    The zero subspace is at 90° to every other.

    Parameters
    ----------
    M1, M2 : (q, p) or (p,)
        The numbers of rows may differ.

    Returns
    -------
    float
        From 0 to 90.

    Examples
    --------
    >>> round(sid.subspace_angle([1, 0], [1, 1]))
    45
    """
    first, second = as_basis(M1, "M1"), as_basis(M2, "M2")
    if first.shape[1] != second.shape[1]:
        raise ValueError(f"M1 has {first.shape[1]} columns but M2 has {second.shape[1]}")
    if not (first.any() and second.any()):
        return 90.0 if first.any() or second.any() else 0.0
    return float(np.degrees(subspace_angles(first.T, second.T).max()))


def orthonormal(M: Array) -> Array:
    """Orthonormal rows with the span of M's independent rows."""
    return np.linalg.qr(M.T)[0].T


def complement(M: Array) -> Array:
    """Orthonormal columns that span the null space of M's independent rows."""
    return np.linalg.qr(M.T, mode="complete")[0][:, len(M) :]


def sparsest_basis(M: Array) -> Array:
    """The unit rows of least 1-norm found in M's span, in the order of their main entries."""
    q, p = M.shape
    if q in (0, p):
        return np.eye(p)[:q]
    basis = orthonormal(M)
    rows = np.linalg.qr(basis.T)[0] @ basis  # each axis, projected on the span
    rows /= np.linalg.norm(rows, axis=1, keepdims=True) + 1e-300
    for softness in SOFTNESSES if q > 1 else SOFTNESSES[:1]:
        forms = (basis / (abs(rows[:, None]) + softness)) @ basis.T
        rows = np.linalg.eigh(forms)[1][:, :, 0] @ basis
    candidates = np.vstack([rows[np.argsort(abs(rows).sum(axis=1))], basis])
    chosen = np.empty((0, p))
    while len(chosen) < q:
        apart = np.linalg.norm(candidates @ complement(chosen), axis=1)
        chosen = np.vstack([chosen, candidates[np.argmax(apart >= min(APART, apart.max()))]])
    return chosen[np.argsort(chosen**2 @ np.arange(p))]


def readable_basis(M: Array, scale: Array) -> Array:
    """Unit rows, largest entries positive, sparsest for regressors of standard deviation scale."""
    return signed_unit_rows(sparsest_basis(M * scale) / scale)


def signed_unit_rows(rows: Array) -> Array:
    """Each row at unit length, with its largest entry positive."""
    rows = rows / np.take_along_axis(rows, abs(rows).argmax(axis=1)[:, None], axis=1)
    return rows / np.linalg.norm(rows, axis=1, keepdims=True)
