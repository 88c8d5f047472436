"""Stability as the default belief: what an integrator or an unstable pole must earn."""

import numpy as np

from ..dynamics.flow import UNMEASURED, whole
from ..regression.held_out import correlation_time, rms
from .fit import Fit

PERSISTENT = 0.05  # in score, for a plant that does not settle within the record
GROWING = 0.5  # in score, for each factor e by which a run amplifies its start
MOST_FOLDS = 6.0
RULED_OUT = 100.0  # in score, for a plant that does not settle but is known to
BRITTLE = 0.15  # in score, for a plant that runs away under stress
STRESS = 1.3  # times the fresh inputs
RUN_AWAY = 100.0  # deviations of an output
LONG_RUN = 100  # samples from which a run shows its own rate of growth
FEW_ERRORS = 50
SMOOTH = 0.25  # of some errors' size: the most that smooth ones change in a sample
INTEGRATING = 1e-7  # a rate of growth below this is an exact integrator's
NUDGE = 1e-7  # of a standardised state
FADED = 1e-4  # of a nudge: less is lost in rounding


def instability(fit: Fit) -> float:
    """The penalty, in score, of a plant that does not settle, and of a predictor that diverges.

    With its start fitted, an unstable run can follow one record, but no other.
    """
    if not np.isfinite(fit.point.cost):
        return np.inf
    run = linear = _predictor_rate(fit) if fit.noise.filters else fit.growth_rate
    if np.diff(fit.spans).max() >= LONG_RUN and fit.plant.dimension:
        run = _run_rate(fit)
    penalty = GROWING * np.clip(run * len(fit.data), 0, MOST_FOLDS)
    if fit.noise.filters and linear > INTEGRATING:  # however slowly: predictions must never diverge
        penalty += GROWING
    if persists(fit):
        penalty += RULED_OUT if fit.data.stable else PERSISTENT
    return float(penalty)


def brittleness(fit: Fit) -> float:
    """The penalty, in score, of a stable plant that runs away under somewhat larger inputs.

    Beyond the data f goes on as it ended, and few samples hold it there.
    """
    if not len(fit.plant.basis) or fit.data.controller is not None or fit.growth_rate > 0:
        return 0.0
    fresh, graph = fit.data.fresh, fit.predictor.parameters.graph
    starts = np.zeros((len(fresh.spans), graph.layout.states))
    U = np.hstack([STRESS * fit.plant.taps.drive(fresh), 0 * fit.noise.drive(fresh)])
    run, _ = graph.run(starts, fresh.spans, U, UNMEASURED, graph.layout.predictions)
    return 0.0 if abs(run).max() < RUN_AWAY else BRITTLE


def persists(fit: Fit) -> bool:
    """Whether the plant, at f's mean slope, fails to settle within the longest stretch."""
    return fit.growth_rate > fit.data.slowest_decay


def drifts(fit: Fit) -> bool:
    """Whether a free run integrates its own errors, which leaves it only a few independent ones."""
    if fit.data.feedback:  # a controller hides the drift, and answers any rough part of the errors
        return is_slow(fit) and bool((rms(np.diff(fit.errors)) < SMOOTH * rms(fit.errors)).all())
    return is_slow(fit) and correlation_time(fit.errors) > len(fit.data) / FEW_ERRORS


def is_slow(fit: Fit) -> bool:
    """Whether the plant's slowest pole may be an integrator."""
    return fit.growth_rate > -fit.data.slow_pole


def _predictor_rate(fit: Fit) -> float:
    """As ``growth_rate``, with the errors fed back through the noise model."""
    joint = fit.predictor.parameters.joint
    at, matrix = joint.layout, joint.matrix
    fed_back = matrix[at.x] - matrix[at.x, at.e] @ matrix[at.e]
    return joint.having(at.x, slice(None), fed_back).growth_rate(fit.mean_gradient)


def _run_rate(fit: Fit) -> float:
    """The rate at which the predictor amplifies a change of its start: its Lyapunov exponent."""
    predictor, span = fit.predictor, int(np.diff(fit.spans).argmax())
    rows, start = slice(*fit.spans[span]), fit.point.starts[span]
    count = len(start) - fit.data.outputs * fit.noise.levels  # a level never fades
    if count == 0:
        return -np.inf
    nudge = NUDGE * np.cos(np.arange(len(start)) ** 2) * (np.arange(len(start)) < count)
    drive = whole(rows.stop - rows.start), predictor.U[rows], fit.data.measured[rows]
    first, second = (
        predictor.parameters.graph.run(x[None], *drive, np.arange(count))[0]
        for x in (start, start + nudge)
    )
    *early, _, late = (part.mean() for part in np.array_split(abs(second - first), 4))
    if late < FADED * NUDGE:
        return -np.inf
    growth = np.log(late / (max(early) + FADED * NUDGE))
    return float(np.nan_to_num(growth, nan=np.inf) * 2 / len(first))
