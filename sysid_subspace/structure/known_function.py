"""Section 2 of the paper: the minimal decomposition of a function that can be evaluated.

The Hessians' common null space is that of the changes in the Jacobian from point to point. Those
need only first differences, which are far more exact, and they also see corners.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, cast

import numpy as np
from numpy.typing import ArrayLike

from .._arrays import Array, as_columns, as_names, as_numbers, spread, squeeze
from ..regression.nonlinearity import Function, Nonlinearity
from ..signals.lags import check_size
from .decomposition import PLOTTED_ROWS, Decomposition
from .subspaces import as_basis, readable_basis, subspace_angle
from .wording import as_table

MAX_POINTS = 100_000
FIRST_POINTS = 100  # derivatives are taken at these; the rest only check the result
STEP = 1e-4  # of each variable's spread
CLEAR = 10  # times the error of the differences
NUDGE = 10  # steps: further probes lie this far off the points, in case those share a plane
TOLERANCE, ROUNDING = 1e-6, 1e-9  # of F's spread and of its size: a misfit within them is none
WORST_POINTS = 5  # that a decomposition misses; they join the probes
SAME_SUBSPACE = 0.01  # degrees: enough for an M typed in with four digits


@dataclass(frozen=True, eq=False)
class _Known:
    F: Callable[[Array], ArrayLike]
    scale: Array

    def values(self, points: Array) -> Array:
        values = np.array([np.ravel(self.F(point.copy())) for point in points], dtype=float)
        if len(bad := points[~np.isfinite(values).all(axis=1)]):
            raise ValueError(f"F is not finite at z = {bad[0]}: keep the points inside its domain")
        return values

    def jacobian(self, point: Array) -> tuple[Array, Array]:
        """(m, p) by five-point differences, and each row's error per spread of the variables."""
        steps = (point + STEP * self.scale) - point
        shifted = [self.values(point + k * np.diag(steps)) for k in (1, -1, 2, -2)]
        near, far = (shifted[0] - shifted[1]).T / 2, (shifted[2] - shifted[3]).T / 4
        jacobian = (4 * near - far) / 3 / steps
        rounding = np.finfo(float).eps * (abs(shifted[0]).max(axis=0) + abs(jacobian) @ abs(point))
        error = np.linalg.norm(near - far, axis=1) + 4 * len(point) ** 0.5 * rounding
        return jacobian, error / STEP + 1e-150


@dataclass(frozen=True, eq=False, repr=False)
class _Remainder(Function):
    """f, exactly: F less A z, at the z nearest to z0 that gives rho."""

    known: _Known
    A: Array
    M: Array
    z0: Array

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.M), len(self.A)

    def _lift(self, rho: Array) -> tuple[Array, Array]:
        inverse = self.known.scale[:, None] * np.linalg.pinv(self.M * self.known.scale)
        return self.z0 + (rho - self.M @ self.z0) @ inverse.T, inverse

    def values(self, rho: Array) -> Array:
        points, _ = self._lift(rho)
        return self.known.values(points) - points @ self.A.T

    def gradients(self, rho: Array) -> Array:
        points, inverse = self._lift(rho)
        return np.array([self.known.jacobian(point)[0] - self.A for point in points]) @ inverse

    def __repr__(self) -> str:
        return "the given function's own"


def decompose_function(
    F: Any, points: ArrayLike, names: Sequence[str] | None = None
) -> Decomposition:
    """The minimal decomposition F(z) = A z + f(M z) of a known, continuous function.

    Parameters
    ----------
    F : callable or python-control system
        Takes one vector z and returns a number or a vector. For a system it is the right-hand
        side of eq. (1), in discrete or continuous time, with z = (states, inputs).
    points : (K, p)
        The region: F is evaluated at these, close to them and between them.
    names : list of str, optional
        Of the p variables. By default a system's own, or z1, z2, ...

    Returns
    -------
    Decomposition
        Its f calls F, so it is exact.

    Examples
    --------
    >>> points = np.random.default_rng(0).normal(size=(50, 3))
    >>> found = sid.decompose_function(lambda z: np.sin(3 * z[0] + 4 * z[1]) + z[2], points)
    >>> found.M[0, :2].round(3)
    array([0.6, 0.8])
    """
    points, outputs = np.atleast_1d(as_numbers(points, "points")), None
    if hasattr(F, "dynamics") or hasattr(F, "den"):
        F, labels, outputs = _right_hand_side(F)
        names = labels if names is None else names
    p = len(names) if names is not None else points.shape[1] if points.ndim == 2 else 1
    points = as_columns(points, "points", p)
    check_size(*points.shape)
    if len(points) > MAX_POINTS:
        raise ValueError(f"{len(points):,} points are too many; the limit is {MAX_POINTS:,}")
    z0 = points.mean(axis=0)
    fallback = np.where(z0 != 0, abs(z0), 1)
    known = _Known(F, np.where(np.ptp(points, axis=0) > 0, points.std(axis=0), fallback))
    values = known.values(points)
    A = known.jacobian(z0)[0]

    probes = points[spread(len(points), max(FIRST_POINTS, 2 * p))]
    nudges = np.random.default_rng(0).normal(size=(p + 1, p)) * NUDGE * STEP * known.scale
    probes = np.vstack([probes, np.resize(probes, nudges.shape) + nudges])
    size = (abs(values) + abs(points) @ abs(A).T).max(axis=0)
    tolerance = TOLERANCE * values.std(axis=0) + ROUNDING * size
    for _ in range(p + 1):
        strengths, axes = _changes(known, probes)
        M = readable_basis(axes[: (strengths > CLEAR).sum()] / known.scale, known.scale)
        f = _Remainder(known, A, M, z0)
        misfit = abs(values - points @ A.T - f.values(points @ M.T)) / (tolerance + 1e-300)
        if misfit.max() <= 1:
            break
        probes = np.vstack([probes, points[np.argsort(-misfit.max(axis=1))[:WORST_POINTS]]])
    else:
        raise ValueError(
            f"F jumps on the way to z = {probes[-WORST_POINTS:][0]}, and derivatives cannot see a "
            "jump. Smooth it (tanh for sign), or use decompose(points, values)"
        )
    trials = {
        q: {
            "strength over error": strengths[q - 1] if q else None,
            "verdict": "kept" if 0 < q <= len(M) else "within the error" if q else "the start",
        }
        for q in range(min(len(M) + 1, p) + 1)
    }
    shown = points[spread(len(points), PLOTTED_ROWS)]
    return Decomposition(
        M=M,
        A=squeeze(A.T).T,
        f=cast(Nonlinearity, f),
        z0=z0,
        scale=known.scale,
        names=as_names(names, p, "z"),
        outputs=as_names(outputs, len(A), "F"),
        method="function",
        trials=as_table(trials),
        notes=(),
        rho_sample=shown @ M.T,
        residual_sample=np.zeros((len(shown), len(A))),
        angle_quantiles=np.zeros(2),
    )


def is_minimal(F: Any, M: ArrayLike, points: ArrayLike) -> bool:
    """The paper's lemma: whether M has full rank, and null(M) is the Hessians' common null space.

    Parameters
    ----------
    F : callable or python-control system
        As in :func:`decompose_function`.
    M : (q, p)
        It may be out by 0.01°.
    points : (K, p)
        The region.

    Returns
    -------
    bool

    Examples
    --------
    >>> points = np.random.default_rng(0).normal(size=(50, 2))
    >>> sid.is_minimal(lambda z: (z[0] - z[1]) ** 2, [[1, -1]], points)
    True
    >>> sid.is_minimal(lambda z: (z[0] - z[1]) ** 2, np.eye(2), points)
    False
    """
    minimal = decompose_function(F, points)
    if np.size(M) == 0:
        return minimal.dimension == 0
    basis = np.atleast_2d(as_numbers(M, "M"))
    if basis.shape[1:] != minimal.scale.shape:
        raise ValueError(f"M must have shape (q, {len(minimal.scale)}), not {basis.shape}")
    basis = basis * minimal.scale
    if not len(basis) == np.linalg.matrix_rank(basis) == minimal.dimension:
        return False
    return subspace_angle(as_basis(basis), minimal.M * minimal.scale) < SAME_SUBSPACE


def _changes(known: _Known, probes: Array) -> tuple[Array, Array]:
    """The singular values and vectors of the Jacobian's changes, in units of their error."""
    jacobians, errors = map(np.array, zip(*map(known.jacobian, probes), strict=True))
    jacobians *= known.scale
    surest = errors.argmin(axis=0), np.arange(errors.shape[1])
    changes = (jacobians - jacobians[surest]) / (errors + errors[surest])[..., None]
    changes = changes.reshape(-1, len(known.scale))
    _, strengths, axes = np.linalg.svd(changes, full_matrices=False)
    return strengths / np.sqrt(len(changes)), axes


def _right_hand_side(system: Any) -> tuple[Callable[[Array], Array], list[str], list[str]]:
    if hasattr(system, "den"):
        system = system.to_ss()
    if not system.nstates:
        raise ValueError("the system has no states, so it has no right-hand side")
    states = list(system.state_labels)
    form = "{}(t+1)" if system.isdtime(strict=True) else "d{}/dt"
    return (
        lambda z: system.dynamics(0, z[: len(states)], z[len(states) :]),
        states + list(system.input_labels),
        [form.format(state) for state in states],
    )
