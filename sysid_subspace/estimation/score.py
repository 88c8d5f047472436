"""One score for candidates of every family: the error to be expected on fresh inputs."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from .._arrays import Array
from ..regression.held_out import (
    CLEAR_GAIN,
    PARAMETER_PENALTY,
    Comparison,
    compare,
    correlation_time,
)
from ..regression.nonlinearity import CHUNK
from .cross_validation import cross_validated
from .feedback import replay_error
from .fit import Fit
from .gauss_newton import GaussNewton, gram_of
from .stability import brittleness, instability, persists

WHITE = 1.2  # the correlation time of errors that count as white
BOUNDED = 10.0  # deviations of the output: a chaotic run stays within them
MOST_VARIANCE = 1e4  # in units of the squared error: a run that diverges counts as this


@dataclass(frozen=True, eq=False)
class Candidate:
    fit: Fit
    score: float  # the log of the expected RMSE, plus a penalty for each parameter
    #: the score, but in closed loop under the record's own inputs. A loop would never apply
    #: shuffled ones: they show which neighbours it left undetermined, but not how good a model is.
    merit: float
    inflation: float  # the expected RMSE over the fitted one
    correlation_time: float  # how many samples make an independent one, for these parameters
    optimism: float  # the share of the squared error that the parameters took by chance
    is_settled: bool = True  # False where a descent to it ran out of effort

    @property
    def dimension(self) -> int:
        return self.fit.plant.dimension

    @cached_property
    def errors(self) -> Array:
        """(outputs, n): the fitted errors, at the size to be expected on fresh inputs."""
        return self.fit.errors * self.inflation

    @cached_property
    def is_white(self) -> bool:
        return self.score < np.inf and correlation_time(self.fit.errors) < WHITE

    @property
    def error(self) -> float:
        """The expected RMSE in deviations of the outputs, or its like for heavy tails."""
        return float(np.exp(self.fit.misfit) * self.inflation)

    def __str__(self) -> str:
        plant = self.fit.plant
        sizes = f"order {plant.layout.states}, dimension {plant.dimension}"
        return f"{plant.family}, {sizes}, error {self.error:.1%}"

    @cached_property
    def replay_error(self) -> float:
        return replay_error(self.fit)


def comparison(incumbent: Candidate, challenger: Candidate, floor: Array | float) -> Comparison:
    """By how much a challenger's score is better, and how steadily along the record."""
    t = compare(incumbent.errors, challenger.errors, floor).t
    return Comparison(t, float(np.nan_to_num(-np.expm1(challenger.merit - incumbent.merit))))


def plainest(ladder: list[Candidate]) -> Candidate:
    """The first of some candidates of rising order that none clearly beats."""
    least = min(candidate.score for candidate in ladder)
    return next(own for own in ladder if own.score <= least + CLEAR_GAIN / 2)


def selection_bias(fit: Fit) -> float:
    """In log RMSE for each parameter: what it gains by being the best of the many tried."""
    count = fit.data.counts.sum()
    return float(np.log(count) / count / 4)


def penalty(fit: Fit) -> float:
    """What a parameter must buy in log RMSE, beyond its variance."""
    return selection_bias(fit) + PARAMETER_PENALTY / fit.data.outputs


def rough_score(fit: Fit, floor: Array | float, correlation_time: float) -> float:
    """A score that needs no derivatives, where the errors have this correlation time."""
    each = correlation_time / fit.data.counts.sum() + penalty(fit)
    below_floor = np.log(np.maximum(floor**2 / fit.variances, 1)).sum() / (2 * fit.data.outputs)
    score = fit.misfit + below_floor + fit.parameters * each + fit.plant.penalty + fit.noise.penalty
    return float(score) if np.isfinite(score) else np.inf


def assessed(fit: Fit, floor: Array | float, fitting: str = "all") -> Candidate:
    """Score a fit. Errors below ``floor`` count as none.

    The expected squared error is the fitted one, plus what the parameters took from it by chance,
    plus the variance that their uncertainty gives a run on other inputs.
    """
    if not np.isfinite(fit.point.cost) or not (equations := fit.linearised(fitting, True)).finite:
        return Candidate(fit, np.inf, np.inf, np.inf, 1.0, 0.0)
    data, count = fit.data, fit.data.counts.sum()
    validation, parameters = cross_validated(equations), max(equations.degrees_of_freedom, 1)
    fresh = 0.0
    is_corrected = fit.noise.filters and not fit.noise.is_random_walk
    if fitting == "all" and not (data.feedback and is_corrected):
        fresh = min(_fresh_variance(fit, equations, validation.covariance), MOST_VARIANCE)
    variances = np.maximum([validation.variance, fresh], validation.variance)
    variances *= len(data.values) / data.total  # the final fit has every sample
    on_own, on_fresh = np.log(validation.noise + variances) / 2
    tau = float(np.clip(validation.variance * count / parameters, 1, max(count / 10, 1)))
    optimism = 1 - 1 / validation.noise
    rest = fit.misfit + parameters * penalty(fit)
    rest += fit.plant.penalty + fit.noise.penalty + instability(fit)
    rest += brittleness(fit) if fitting == "all" else 0
    expected = on_own if data.feedback else on_fresh
    if persists(fit) and not fit.noise.is_random_walk:
        rest += expected  # an integrator saves a parameter, which a poor record must not reward
    least = np.log(floor / np.sqrt(fit.point.variances))
    score, merit = (
        float(np.nan_to_num(rest + np.maximum(excess, least).mean(), nan=np.inf, posinf=np.inf))
        for excess in (on_fresh, expected)
    )
    return Candidate(fit.bare(), score, merit, float(np.exp(expected)), tau, optimism)


def _fresh_variance(fit: Fit, equations: GaussNewton, covariance: Array) -> float:
    """The mean variance of a free run on fresh inputs, in units of its squared error."""
    fresh, predictor, own = fit.data.fresh, fit.predictor, fit.plant.layout.x
    span, size = int(np.argmax(fit.spans[:, 0] == fit.data.longest.start)), len(fit.point.theta)
    starts = np.zeros((len(fresh.spans), fit.point.starts.shape[1]))
    starts[:, own] = fit.starts[span]
    U = np.hstack([fit.plant.taps.drive(fresh), 0 * fit.noise.drive(fresh)])
    variances = fit.point.variances
    if fit.noise.filters:
        variances = np.fmin(fit.under(fit.noise.white()).point.variances, 1)
    drive = starts, fresh.spans, U, fresh.measured, np.tile(variances**-0.5, (len(fresh), 1))
    gram, sums = np.zeros((size + own.stop,) * 2), np.zeros((fit.data.outputs, size + own.stop))
    for _, J in predictor.parameters.graph.jacobians(*drive, predictor.parameters.by, CHUNK):
        flat = J.reshape(J.shape[0] * J.shape[1], J.shape[2])[:, : len(gram)]
        gram += gram_of(flat)
        sums += J.sum(axis=0)[:, : len(gram)]
    gram -= sums.T @ sums / len(fresh)  # a level that disturbances leave open is no fault
    change = np.vstack([np.eye(size), -equations.following[span, own]])
    variance = np.vdot(change @ covariance, gram @ change) / fresh.measured.size
    if np.isfinite(variance):
        return float(min(abs(variance), 2 / variances.mean()))  # two unrelated runs differ no more
    run = predictor.parameters.graph.run(*drive[:4], predictor.parameters.joint.layout.predictions)[
        0
    ]
    return 2 / variances.mean() if abs(run).max() < BOUNDED else np.inf
