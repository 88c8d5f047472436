"""``decompose``: find M by one of the methods, then fit A and f."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from .._arrays import Array, Seed, as_count
from .._runtime import single_threaded
from ..regression.functions import AXIS, curve
from ..regression.varpro import Fit, fit, pruned
from ..signals.lags import Regressors
from .decomposition import Decomposition
from .evidence import MAX_DIMENSION, Search, linear_fit, without_outliers
from .hessian import check_affordable, hessian_subspace
from .problem import SPARE_ROWS, Problem
from .wording import as_table

METHODS = ("evidence", "hessian", "svd")
ROWS_PER_PARAMETER = 10  # the usual rule of thumb; with fewer, a note warns


@single_threaded
def decompose(
    Z: ArrayLike | Regressors,
    Y: ArrayLike | None = None,
    dimension: int | None = None,
    method: str = "evidence",
    names: Sequence[str] | None = None,
    rng: Seed = 0,
) -> Decomposition:
    """Find the fewest combinations rho = M z for which Y = A z + f(M z) + noise.

    Parameters
    ----------
    Z : (N, p), or the result of :func:`regressors`
        Rows in time order, taken as exact. For noisy lagged outputs use :func:`identify`.
    Y : (N,) or (N, outputs)
        Several outputs share one M.
    dimension : int, optional
        The number of rows of M. By default the data choose it.
    method : "evidence", "hessian" or "svd"
        The default costs time linear in N. "hessian" is the paper's iterative procedure
        (section 3.1) and "svd" its special case, eqs. (5) and (6).
    names : list of str, optional
        Of the regressors.
    rng : int or numpy.random.Generator
        Seeds the search, so that a call repeats exactly.

    Returns
    -------
    Decomposition
        With M of shape (dimension, p).

    Examples
    --------
    >>> Z = np.random.default_rng(0).normal(size=(300, 3))
    >>> found = sid.decompose(Z, Z[:, 2] + np.tanh(Z[:, 0] - Z[:, 1]))
    >>> found.dimension, sid.subspace_angle(found.M, [1, -1, 0]) < 0.1
    (1, True)
    """
    if method not in METHODS:
        raise ValueError(f"method must be one of {METHODS}, not {method!r}")
    if method != "evidence":
        check_affordable(np.shape(Z.Z if isinstance(Z, Regressors) else Z))
    problem = Problem.of(Z, Y, names)
    p = len(problem.names)
    check_dimension(dimension, p)
    if method != "evidence":
        M, trials = hessian_subspace(problem, dimension, iterate=method == "hessian")
        return problem.decomposition(*fit_along(problem, M), method, as_table(trials))

    search = Search(problem.hints, np.random.default_rng(rng), dimension)
    best, kept = search.run(problem.rows)
    notes = []
    if dimension is None and best.expansion.dimension == MAX_DIMENSION < p:
        notes.append(f"The search stops at {MAX_DIMENSION} directions; there may be more.")
    if len(problem.Z) < ROWS_PER_PARAMETER * (p + SPARE_ROWS):
        notes.append(f"{len(problem.Z)} rows are few for {p} regressors: much could go unseen.")
    return problem.decomposition(best, kept, method, as_table(search.trials), notes)


def check_dimension(dimension: int | None, regressors: int) -> None:
    if dimension is not None and as_count(dimension, "dimension") > min(regressors, MAX_DIMENSION):
        raise ValueError(
            f"dimension {dimension} exceeds the {regressors} regressors or the limit of "
            f"{MAX_DIMENSION} directions"
        )


def fit_along(problem: Problem, M: Array) -> tuple[Fit, Array]:
    """Fit A and f with M held, and give the mask of the rows used."""
    rows = problem.rows
    expansion = linear_fit(rows).expansion
    for direction in problem.whitening.directions(M):
        expansion = expansion.widened(direction, curve(AXIS, direction[None] @ rows.X))
    best, kept = without_outliers(rows, fit(rows, expansion), turn=False)
    return pruned(rows[kept], best), kept
