"""The paper's remark in section 3.2: read both filters' structure off the nonlinear subspace."""

from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import ArrayLike

from .._arrays import Array
from .._runtime import single_threaded
from ..signals.lags import check_size
from ..structure.subspaces import as_basis, complement, subspace_angle

FITS = 5.0  # degrees


@dataclass(frozen=True, eq=False, repr=False)
class Filters:
    """The structure of eq. (8) nearest to a subspace. Any pure delay is in the taps."""

    coefficients: Array  #: of the input filter, a0 first: unit norm, largest entry positive
    taps: tuple[int, ...]  #: the delays at which the output filter is not zero
    M: Array  #: the banded basis: the input filter, shifted to each tap
    misfit: float  #: the angle in degrees between that basis and the one given

    @property
    def fits(self) -> bool:
        """Whether the subspace has this structure, to within 5°."""
        return self.misfit <= FITS

    def __repr__(self) -> str:
        found = (
            f"input filter {np.array2string(self.coefficients, precision=4)}, "
            f"output taps at {list(self.taps)}; {self.misfit:.2g} degrees from the given M"
        )
        if self.fits:
            return f"Wiener-Hammerstein structure: {found}."
        return f"M has no Wiener-Hammerstein structure. The nearest has {found}."


@single_threaded
def filters_from_subspace(M: ArrayLike) -> Filters:
    """The input filter and the output filter's taps, from any basis M over u(t), u(t−1), ...

    The input filter, shifted to each tap, is orthogonal to the linear subspace. For each length,
    the first shift gives a filter, that filter picks its taps, and the taps sharpen the filter;
    so no set of taps is enumerated.

    Parameters
    ----------
    M : (q, p)
        Independent rows, over p consecutive lags of one input.

    Returns
    -------
    Filters
        With q taps. Its ``fits`` says whether M has this structure at all.

    Examples
    --------
    >>> filters = sid.filters_from_subspace([[4, 3, 0, 0], [0, 0, 4, 3]])
    >>> filters.coefficients.round(3), filters.taps
    (array([0.8, 0.6]), (0, 2))
    """
    basis = as_basis(M)
    q, p = basis.shape
    check_size(q, p)
    if q == 0 or np.linalg.matrix_rank(basis) < q:
        raise ValueError("M must have at least one row, and its rows must be independent")
    V = complement(basis)
    trials = [_of_length(basis, V, length) for length in range(1, p - q + 2)]
    least = min(trial.misfit for trial in trials)
    best = next(trial for trial in trials if trial.misfit <= min(1.5 * least, least + 1) + 1e-6)
    sizes = abs(best.coefficients)
    delay = int(np.argmax(sizes >= min(np.radians(best.misfit) + 1e-6, 0.05, sizes.max())))
    stop = np.flatnonzero(sizes > 1e-6)[-1] + 1
    return _filters(basis, best.coefficients[delay:stop], np.add(best.taps, delay))


def _of_length(basis: Array, V: Array, length: int) -> Filters:
    windows = sliding_window_view(V, length, axis=0)  # (shifts, p − q, length)
    taps = np.zeros(1, dtype=int)
    for _ in range(3):
        stacked = windows[taps].reshape(-1, length)
        coefficients = np.linalg.eigh(stacked.T @ stacked)[1][:, 0]
        distances = np.linalg.norm(windows @ coefficients, axis=1)
        taps = np.sort(np.argsort(distances, kind="stable")[: len(basis)])
    return _filters(basis, coefficients, taps)


def _filters(basis: Array, coefficients: Array, taps: Array) -> Filters:
    coefficients = coefficients / coefficients[abs(coefficients).argmax()]
    coefficients /= np.linalg.norm(coefficients)
    row = np.pad(coefficients, (0, basis.shape[1] - len(coefficients)))
    banded = np.array([np.roll(row, tap) for tap in taps])
    return Filters(coefficients, tuple(taps.tolist()), banded, subspace_angle(banded, basis))
