"""One score for candidates of every family: the error to be expected on fresh inputs."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from .._arrays import Array
from ..regression.held_out import PRICE
from ..regression.nonlinearity import CHUNK
from .data import GOLDEN
from .fit import Fit
from .gauss_newton import GaussNewton
from .stability import instability, persists

SHIFTS = 24  # of the errors in time, each a draw of errors with the same spectrum
PLACE_OF_A_BREAK = 3  # the parameters that it counts as, for having been searched for
MOST_VARIANCE = 1e4  # in units of the squared error: a run that diverges counts as this


@dataclass(frozen=True, eq=False)
class Candidate:
    fit: Fit
    score: float  # the log of the expected RMSE, plus a price for each parameter
    inflation: float  # the expected RMSE over the fitted one
    correlation_time: float  # how many samples make an independent one, for these parameters
    optimism: float  # the share of the squared error that the parameters took by chance

    @property
    def dimension(self) -> int:
        return self.fit.plant.dimension

    @cached_property
    def errors(self) -> Array:
        """(outputs, n): the fitted errors, at the size to be expected on fresh inputs."""
        return self.fit.errors * self.inflation


def price(fit: Fit) -> float:
    """What a parameter must buy in log RMSE, beyond its variance: the search tries many."""
    count = fit.data.counts.sum()
    return float(np.log(count) / count / 4 + PRICE / fit.data.outputs)


def assessed(fit: Fit, floor: Array | float, fitting: str = "all") -> Candidate:
    """Score a fit. Errors below ``floor`` count as none.

    The expected squared error is the fitted one, plus what the parameters took from it by chance,
    plus the variance that their uncertainty gives a run on other inputs.
    """
    if not np.isfinite(fit.point.cost) or not (equations := fit.linearised(fitting)).finite:
        return Candidate(fit, np.inf, np.inf, 1.0, 0.0)
    data, count = fit.data, fit.data.counts.sum()
    tau = correlation_time(equations)
    parameters = equations.degrees_of_freedom + PLACE_OF_A_BREAK * len(fit.noise.breaks)
    optimism = tau * parameters / count
    variance = optimism
    if fitting == "all" and not (fit.noise.corrects and fit.data.feedback and persists(fit)):
        variance = min(tau * _fresh_variance(fit, equations), MOST_VARIANCE)
    variance *= len(data.values) / data.total  # the final fit has every sample
    log_inflation = (optimism + optimism**2 + np.log1p(variance)) / 2
    below_floor = np.log(np.maximum(floor / np.sqrt(fit.point.variances), 1)).mean()
    score = fit.point.misfit / count + below_floor + log_inflation
    score += parameters * price(fit) + fit.plant.price + instability(fit)
    score = score if np.isfinite(score) else np.inf
    return Candidate(replace(fit), float(score), float(np.exp(log_inflation)), tau, optimism)


def shifted_errors(errors: Array, count: int) -> Array:
    """(count, rows, outputs): shifts in time, which keep the spectrum but are free of the fit."""
    shifts = (len(errors) * (0.1 + 0.8 * (np.arange(count) * GOLDEN % 1))).astype(int)
    return np.array([np.roll(errors, shift, axis=0) for shift in shifts])


def correlation_time(equations: GaussNewton) -> float:
    """The factor by which the errors' colour widens the parameters' covariance."""
    residuals, covariance = equations.residuals, equations.covariance
    pulls = equations.pulls(shifted_errors(residuals, SHIFTS))
    white = equations.determined * np.mean(residuals**2) / equations.predictor.data.present.mean()
    return float(max(np.vdot(pulls @ covariance, pulls) / SHIFTS / (white + 1e-30), 1))


def _fresh_variance(fit: Fit, equations: GaussNewton) -> float:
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
    gram = np.zeros((size + own.stop,) * 2)
    for _, J in predictor.graph.jacobians(*drive, predictor.by, CHUNK):
        flat = J.reshape(J.shape[0] * J.shape[1], J.shape[2])[:, : len(gram)]
        gram += flat.T @ flat
    change = np.vstack([np.eye(size), -equations.following[span, own]])
    variance = np.vdot(change @ equations.covariance, gram @ change) / fresh.measured.size
    return float(abs(variance)) if np.isfinite(variance) else np.inf
