"""The linear algebra of a change of state basis."""

from typing import NamedTuple

import numpy as np
from scipy.linalg import LinAlgError, schur

from .._arrays import Array
from ..regression.whitening import unit_rows

WELL_APART = 1e4  # the condition number of a basis that still tells the subspaces apart
READABLE = 100.0  # and of one in which the modes' shares do not mostly cancel


def invariant_subspaces(A: Array, condition: float = WELL_APART) -> list[Array]:
    """Real orthonormal bases of invariant subspaces that together span the states.

    Each holds a complex pair, a real pole, or a cluster of poles that cannot be told apart.
    """
    from scipy.cluster.hierarchy import fcluster, linkage

    if len(A) < 2:
        return [np.eye(len(A))]
    poles = np.linalg.eigvals(A)
    points = np.column_stack([poles.real, abs(poles.imag)])
    tree = linkage(points, "single")
    for gap in np.unique([1e-9, *np.maximum(tree[:, 2], 1e-9)]):
        labels = fcluster(tree, gap, "distance")
        try:
            bases = [_subspace(A, points, labels == label) for label in np.unique(labels)]
        except LinAlgError:  # the poles are too near to be reordered
            continue
        joined = np.hstack(bases)
        if joined.shape == A.shape and np.linalg.cond(joined) < condition:
            return bases
    return [np.eye(len(A))]


def _subspace(A: Array, points: Array, members: Array) -> Array:
    def is_member(real: float, imaginary: float) -> bool:
        return bool(members[np.hypot(points[:, 0] - real, points[:, 1] - abs(imaginary)).argmin()])

    _, vectors, count = schur(A, sort=is_member)
    return vectors[:, :count]


def whitener(signals: Array) -> Array:
    """An invertible root of the second moments of (k, N) signals: they are it times white ones."""
    variances, axes = np.linalg.eigh(signals @ signals.T / signals.shape[1])
    return axes * np.sqrt(np.maximum(variances, 1e-12 * variances.max(initial=0) + 1e-20))


class Mode(NamedTuple):
    """Some states that move on their own."""

    poles: Array
    view: int  # the signal that the first of them is a share of


def modal_basis(A: Array, views: Array, spreads: Array, X: Array) -> tuple[Array, list[Mode]]:
    """The matrix that gives states with a meaning, and the modes that those make up.

    A mode's first state is its share of one of the signals ``views`` · x: the one that it moves
    most beside its spread, along the run X. The next is that share's change over a sample, and so
    on. Poles that lie too near for shares that do not cancel stay together in one mode.
    """
    bases = invariant_subspaces(A, READABLE)
    parts = np.split(np.linalg.inv(np.hstack(bases)), np.cumsum([b.shape[1] for b in bases])[:-1])
    blocks = []
    for basis, part in zip(bases, parts, strict=True):
        own, seen = part @ A @ basis, views @ basis
        view = int(((seen @ part @ X.T).std(axis=1) / spreads).argmax())
        rows = [seen[view]]
        while len(rows) < len(own):
            rows.append(rows[-1] @ (own - np.eye(len(own))))
        if not np.linalg.cond(unit_rows(np.array(rows))) < WELL_APART**2:
            rows, view = list(np.eye(len(own))), -1  # no one signal shows the whole mode
        blocks.append((np.array(rows) @ part, Mode(np.linalg.eigvals(own), view)))
    blocks.sort(key=lambda block: abs(np.log(block[1].poles.astype(complex) + 1e-300)).min())
    return np.vstack([rows for rows, _ in blocks]), [mode for _, mode in blocks]
