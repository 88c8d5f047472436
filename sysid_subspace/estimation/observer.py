"""The noise model that a finished plant is to carry."""

import numpy as np

from .._arrays import Array
from ..dynamics.flow import UNMEASURED
from ..regression.held_out import best_of
from . import disturbances
from .effort import step_cost
from .fit import Fit
from .noise import Noise
from .residuals import autoregression
from .score import Candidate, assessed
from .search import Search

SAMPLES = 8000  # times outputs: enough for the few parameters of a noise model
STEPS = 10
MOST_EFFORT = 1.0  # seconds
WORTHWHILE = 1e-3  # in score
RESTARTS = 8
SPOILT = 1.1  # times the free run's mean squared error


def observer(fit: Fit, search: Search) -> Fit:
    """The plant under its own noise model, or under the best one for its errors.

    Levels, steps and a ramp belong to one record, so a filter must follow them in others.
    """
    if fit.noise.filters and not fit.noise.has_events:
        return fit
    start = fit.on(fit.data.excerpt(SAMPLES // fit.data.outputs))
    free = start.under(fit.noise.white().without_events())

    def scored(option: Fit) -> Candidate:
        return assessed(option.optimised(STEPS, "noise"), search.floor, "noise")

    noise = fit.noise.without_events()
    options, best, effort = [noise, *_autoregressions(free)], None, 0.0
    while effort < MOST_EFFORT:
        starts = list(map((start if best is None else best.fit).under, options))
        effort += STEPS * sum(map(step_cost, starts))
        found = [own for own in search.each(scored, starts) if not _spoils_the_state(own.fit, free)]
        rival = best_of(found) if found else scored(free)
        if best is not None and not rival.score < best.score - WORTHWHILE:
            break
        best, options = rival, list(disturbances.filter_options(rival.fit))
    return free if best is None else best.fit


def _autoregressions(free: Fit) -> list[Noise]:
    """The errors' own, unless they are white."""
    if not np.isfinite(free.point.cost):
        return []
    a, _ = autoregression(free.errors)
    return [Noise(arma=np.array([a, a]))] if a.size else []


def _spoils_the_state(fit: Fit, free: Fit) -> bool:
    """Whether free runs from the observer's states are worse than one that it never touched.

    A gain can predict the model's own shortfall one step ahead by ringing a lightly damped mode.
    """
    if not fit.noise.corrects:
        return False
    rows, at = fit.data.longest, fit.plant.layout
    edges = np.unique(np.linspace(rows.start, rows.stop, RESTARTS + 1).astype(int))
    spans, predictor = np.column_stack([edges[:-1], edges[1:]]), free.predictor

    def squared_errors(starts: Array) -> Array:
        run = predictor.parameters.graph.run(starts, spans, predictor.U, UNMEASURED, at.predictions)
        return np.nanmean((fit.data.measured - run[0])[rows] ** 2, axis=0)

    own, untouched = (squared_errors(one.signals[edges[:-1], at.x]) for one in (fit, free))
    return not np.log(own / untouched).mean() < np.log(SPOILT)
