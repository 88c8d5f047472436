"""Section 4 of the paper: check a regional estimate against estimates at single points."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._arrays import Array, Seed, as_columns, spread
from .._runtime import single_threaded
from ..regression.varpro import Fit, fit
from ..regression.whitening import unit_rows
from ..signals.lags import Regressors
from .decomposition import Decomposition
from .evidence import Search, without_outliers
from .hessian import LEVEL, Belief, linear_directions, processes
from .methods import fit_along
from .problem import Problem
from .subspaces import complement, orthonormal, readable_basis, subspace_angle
from .uniformity import bend_test
from .wording import plural

POINTS, MAX_POINTS = 50, 2000
PROCESS_ROWS = 1000  # the pointwise estimates use a sample of the rows
VERDICT_ROWS = 100_000
PROCESS_AXES = 6  # with more regressors, the process sees M and the most suspect directions


@dataclass(frozen=True, eq=False, repr=False)
class Pointwise:
    """Estimates at K points, and the verdict on whether one M fits them all."""

    points: Array  #: (K, p)
    #: (K, d + 1): −2 ln η̄ at each point, for nonlinear dimensions 0 to d
    statistics: Array
    thresholds: Array  #: (d + 1,): the statistics' 1% points
    directions: Array  #: (K, q, p): the local M, turned within its span towards the regional one
    M: Array  #: the regional estimate
    scale: Array  #: of the regressors
    names: tuple[str, ...]
    p_value: float  #: of "one M fits the whole region"

    @property
    def uniform(self) -> bool:
        """Whether one M fits the whole region, at the 1% level."""
        return self.p_value >= LEVEL

    @property
    def angles(self) -> Array:
        """(K,): degrees from each local M to the regional one, regressors at unit variance."""
        regional = self.M * self.scale
        return np.array([subspace_angle(M * self.scale, regional) for M in self.directions])

    def __repr__(self) -> str:
        q, p = self.M.shape
        if q == p:
            return "M spans every regressor, so it fits the whole region by construction."
        subject = f"One M with {plural(q, 'direction')}" if q else "A linear map"
        rejected = (self.statistics[:, q] > self.thresholds[q]).sum()
        return (
            f"{subject} {'fits' if self.uniform else 'does not fit'} the whole region "
            f"(p = {self.p_value:.2g}; the test's level is 1%).\n"
            f"Dimension {q} is rejected at {rejected} of {len(self.points)} points."
            + (f" The local M lie a median of {np.median(self.angles):.2g} degrees off." * (q > 0))
        )

    def plot(self, ax: Any = None) -> Any:
        """Draw the statistics and the directions on two axes, as in the paper's Fig. 2."""
        from ..plotting.panels import axes_for

        if ax is not None and np.size(ax) == 1:
            return self.plot_directions(ax)
        axes = axes_for(ax, 1, 2)
        self.plot_statistics(axes[0]), self.plot_directions(axes[1])
        return axes

    def plot_statistics(self, ax: Any = None) -> Any:
        from ..plotting.local import statistics

        return statistics(ax, self.statistics, self.thresholds)

    def plot_directions(self, ax: Any = None) -> Any:
        """With two regressors, each direction at its point; otherwise its angle against rho."""
        from ..plotting import local

        if self.M.shape == (1, 2):
            return local.field(ax, self.points, self.directions[:, 0], self.M[0], self.names)
        if len(self.M) == 0:
            return local.angles(ax, self.points[:, 0], self.angles, self.names[0])
        return local.angles(ax, self.points @ self.M[0], self.angles, "rho")


@single_threaded
def pointwise(
    Z: ArrayLike | Regressors,
    Y: ArrayLike | None = None,
    decomposition: Decomposition | None = None,
    points: ArrayLike | None = None,
    rng: Seed = 0,
) -> Pointwise:
    """Estimate the nonlinear subspace at single points, and test whether one M fits them all.

    Z is taken as exact: for a model with noisy lagged outputs, use ``model.pointwise(data)``.
    Without a ``decomposition`` the default one is checked; where that has no reduction, and so
    nothing to check, the best with one direction fewer is. ``points``, (K, p), default to 50 rows
    spread over the region.
    """
    if isinstance(Y, Decomposition):
        Y, decomposition = None, Y
    problem = Problem.of(Z, Y, None)
    generator, p = np.random.default_rng(rng), len(problem.names)
    if points is None:
        points = problem.Z[_covering(problem.rows.X)]
    points = as_columns(points, "points", p)
    if len(points) > MAX_POINTS:
        raise ValueError(f"{len(points):,} points are too many; the limit is {MAX_POINTS:,}")
    names = problem.names
    if decomposition is None:
        regional = _regional(problem, generator)
        M = readable_basis(regional.expansion.W @ problem.whitening.matrix, problem.whitening.scale)
    elif decomposition.M.shape[1] != p:
        raise ValueError(f"the decomposition has {decomposition.M.shape[1]} regressors; Z has {p}")
    else:
        M, names = decomposition.M, decomposition.names
        regional = fit_along(problem, M)[0]

    p_value, suspects = 1.0, problem.hints
    if len(M) < p:
        middle = max(len(problem.Z) - VERDICT_ROWS, 0) // 2
        rows = problem.rows[np.arange(len(problem.Z))[middle : middle + VERDICT_ROWS]]
        regional, kept = without_outliers(rows, fit(rows, regional.expansion, 12))
        p_value, suspects = bend_test(rows[kept], regional, problem.hints, generator)
    estimates = _local_estimates(problem, M, suspects, points)
    return Pointwise(points, *estimates, M, problem.whitening.scale, names, p_value)


def _regional(problem: Problem, rng: np.random.Generator) -> Fit:
    best = Search(problem.hints, rng).run(problem.rows)[0]
    if 1 < best.expansion.dimension == len(problem.names):
        best = Search(problem.hints, rng, len(problem.names) - 1).run(problem.rows)[0]
    return best


def _covering(X: Array) -> Array:
    """Indices of rows that cover the central 90% of the data evenly."""
    pool = spread(X.shape[1], 5000)
    pool = pool[np.argsort((X[:, pool] ** 2).sum(axis=0))[: int(np.ceil(0.9 * len(pool)))]]
    chosen, distances = [pool[0]], np.full(len(pool), np.inf)
    while len(chosen) < min(POINTS, len(pool)):
        distances = np.minimum(distances, ((X[:, pool] - X[:, chosen[-1:]]) ** 2).sum(axis=0))
        chosen.append(pool[distances.argmax()])
    return np.array(chosen)


def _local_estimates(
    problem: Problem, M: Array, suspects: Array, points: Array
) -> tuple[Array, Array, Array]:
    """The statistics, their thresholds and the directions, from the paper's Gaussian process."""
    (q, p), whitening = M.shape, problem.whitening
    sample = spread(len(problem.Z), PROCESS_ROWS)
    view = np.diag(1 / whitening.scale)
    if p > max(PROCESS_AXES, q + 2):
        axes = orthonormal(np.vstack([whitening.directions(M), suspects[:2]]))
        view = axes @ whitening.matrix
    fitted = processes((problem.Z[sample] - whitening.mean) @ view.T, problem.rows[sample])
    statistics, thresholds = np.zeros((2, len(points), len(view) + 1))
    directions = np.tile(M, (len(points), 1, 1))
    for k, point in enumerate((points - whitening.mean) @ view.T):
        for V, test in linear_directions([Belief(f, point[None]) for f in fitted], iterate=True):
            dimension = len(view) - V.shape[1]
            statistics[k, dimension], thresholds[k, dimension] = test.eta_bar, test.threshold
            if dimension == q > 0:
                local = orthonormal(complement(V.T).T @ view * whitening.scale)
                directions[k] = unit_rows((M * whitening.scale) @ local.T @ local / whitening.scale)
    return statistics, thresholds.max(axis=0), directions
