"""Section 4 of the paper: check a regional estimate against estimates at single points."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._arrays import Array, Seed, as_columns, spread
from .._runtime import single_threaded
from ..regression.varpro import ROUND, Fit, fit
from ..regression.whitening import unit_rows
from ..signals.lags import Regressors
from .decomposition import Decomposition
from .evidence import Search, without_outliers
from .hessian import LEVEL, HessianPosterior, linear_directions, processes
from .methods import fit_along
from .problem import Problem
from .subspaces import complement, orthonormal, readable_basis, subspace_angle
from .uniformity import bend_test
from .wording import plural

POINTS, MAX_POINTS = 50, 2000  # the paper takes 50
POOL, CENTRAL = 5000, 0.9  # the points are chosen among so many rows, less the outermost
PROCESS_ROWS = 1000  # the pointwise estimates use a sample of the rows
VERDICT_ROWS = 100_000  # in one stretch, so that their autocorrelation is kept
PROCESS_AXES = 6  # with more regressors, the process sees M and the most suspect directions
SUSPECTS = 2  # of those


@dataclass(frozen=True, eq=False, repr=False)
class Pointwise:
    """The verdict on whether one M fits the whole region, and rough estimates at K points.

    The verdict is ``uniform``, from a test of the regional fit's errors on all rows. The local
    estimates only show where M changes. They are correlated from point to point, and their
    statistics may pass the nominal thresholds at many points though one M fits.
    """

    points: Array  #: (K, p)
    #: (K, d + 1): −2 ln η̄ at each point, for nonlinear dimensions 0 to d
    statistics: Array
    thresholds: Array  #: (d + 1,): the statistics' nominal 1% points
    directions: Array  #: (K, q, p): the local M, turned within its span towards the regional one
    M: Array  #: the regional estimate
    scale: Array  #: of the regressors
    names: tuple[str, ...]
    p_value: float  #: of "one M fits the whole region"
    #: by the direction tested along, corrected for their number; the least is ``p_value``
    p_values: dict[str, float] = field(default_factory=dict)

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
        missed = "a change of M, or one more direction," if q else "a nonlinearity"
        finding = f"The fit's errors show no pattern that {missed} would explain."
        if not self.uniform:
            along = min(self.p_values, key=self.p_values.__getitem__)
            finding = (
                f"The fit's errors show a pattern, most clearly along {along}. "
                "Try a higher dimension, or a narrower operating range."
            )
        return (
            f"{subject} {'fits' if self.uniform else 'does not fit'} the whole region "
            f"(p = {self.p_value:.2g}; the test's level is {LEVEL:.0%}).\n{finding}"
        )

    def plot(self, ax: Any = None) -> Any:
        """Draw the tests behind the verdict, and the local directions.

        Parameters
        ----------
        ax : matplotlib axes, optional
            Two, or one for the directions alone. By default, a new figure.

        Returns
        -------
        (2,) array of axes, or the one given
        """
        from ..plotting.local import tests
        from ..plotting.panels import axes_for

        if ax is not None and np.size(ax) == 1:
            return self.plot_directions(ax)
        axes = axes_for(ax, 1, 2)
        subject = "One M" if len(self.M) else "A linear map"
        verdict = "fits" if self.uniform else "does not fit"
        tests(axes[0], self.p_values, LEVEL).set_title(f"{subject} {verdict}")
        self.plot_directions(axes[1])
        return axes

    def plot_statistics(self, ax: Any = None) -> Any:
        """Draw the paper's statistic at each point against the dimension, as in its Fig. 2a.

        Parameters
        ----------
        ax : matplotlib axes, optional

        Returns
        -------
        axes
        """
        from ..plotting.local import statistics

        return statistics(ax, self.statistics, self.thresholds)

    def plot_directions(self, ax: Any = None) -> Any:
        """Draw the local estimates of M: in grey where one M fits, and otherwise in colour.

        With two regressors, each is a line of constant rho through its point. With more, it is
        the angle to the regional M, against rho.

        Parameters
        ----------
        ax : matplotlib axes, optional

        Returns
        -------
        axes
        """
        from ..plotting import local

        bent = not self.uniform
        if self.M.shape == (1, 2):
            ax = local.field(ax, self.points, self.directions[:, 0], self.M[0], self.names, bent)
            if bent:
                local.colour_scale([ax])
        elif len(self.M):
            ax = local.angles(ax, self.points @ self.M[0], self.angles, "rho", bent)
        else:
            ax = local.angles(ax, self.points[:, 0], self.angles, self.names[0], bent)
        title = "Local M: where it turns" if bent else "Local M: scatter, no proven change"
        ax.set_title(title if len(self.M) else "A linear map has no M")
        return ax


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

    Parameters
    ----------
    Z : (N, p), or the result of :func:`regressors`
    Y : (N,) or (N, outputs)
        Left out with the result of :func:`regressors`.
    decomposition : Decomposition, optional
        Whose M to check. By default that of :func:`decompose`; where that has no reduction, and
        so nothing to check, the best with one direction fewer.
    points : (K, p), optional
        By default, 50 rows spread over the region. They do not affect the verdict.
    rng : int or numpy.random.Generator
        Seeds the search, so that a call repeats exactly.

    Returns
    -------
    Pointwise
        Its ``uniform`` is the verdict.

    Examples
    --------
    >>> u = sid.excitation.gaussian(300, std=1.7, rng=0)
    >>> data = sid.plants.sine_feedback(a=4).simulate(u, noise=0.01, rng=0)
    >>> rows = sid.regressors(data, y_lags=1, u_lags=[1])
    >>> sid.pointwise(rows, decomposition=sid.decompose(rows, dimension=1)).uniform
    False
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

    p_values: dict[str, float] = {}
    suspects = problem.hints
    if len(M) < p:
        middle = max(len(problem.Z) - VERDICT_ROWS, 0) // 2
        rows = problem.rows[np.arange(len(problem.Z))[middle : middle + VERDICT_ROWS]]
        regional, kept = without_outliers(rows, fit(rows, regional.expansion, 2 * ROUND))
        found, tried = bend_test(rows[kept], regional, problem.hints, generator)
        suspects = tried[np.argsort(found)]
        *hinted, first, second = np.minimum(found, 1).tolist()
        p_values = dict(zip(replace(problem, names=names).hint_names, hinted, strict=True))
        p_values["a mix of regressors"] = min(first, second)
    estimates = _local_estimates(problem, M, suspects, points)
    p_value = min(p_values.values(), default=1.0)
    return Pointwise(points, *estimates, M, problem.whitening.scale, names, p_value, p_values)


def _regional(problem: Problem, rng: np.random.Generator) -> Fit:
    best = Search(problem.hints, rng).run(problem.rows)[0]
    if 1 < best.expansion.dimension == len(problem.names):
        best = Search(problem.hints, rng, len(problem.names) - 1).run(problem.rows)[0]
    return best


def _covering(X: Array) -> Array:
    """Indices of rows that cover the central part of the data evenly."""
    pool = spread(X.shape[1], POOL)
    pool = pool[np.argsort((X[:, pool] ** 2).sum(axis=0))[: int(np.ceil(CENTRAL * len(pool)))]]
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
    if p > max(PROCESS_AXES, q + SUSPECTS):
        axes = orthonormal(np.vstack([whitening.directions(M), suspects[:SUSPECTS]]))
        view = axes @ whitening.matrix
    fitted = processes((problem.Z[sample] - whitening.mean) @ view.T, problem.rows[sample])
    statistics, thresholds = np.zeros((2, len(points), len(view) + 1))
    directions = np.tile(M, (len(points), 1, 1))
    for k, point in enumerate((points - whitening.mean) @ view.T):
        posteriors = [HessianPosterior(process, point[None]) for process in fitted]
        for V, test in linear_directions(posteriors, iterate=True):
            dimension = len(view) - V.shape[1]
            statistics[k, dimension], thresholds[k, dimension] = test.eta_bar, test.threshold
            if dimension == q > 0:
                local = orthonormal(complement(V.T).T @ view * whitening.scale)
                directions[k] = unit_rows((M * whitening.scale) @ local.T @ local / whitening.scale)
    return statistics, thresholds.max(axis=0), directions
