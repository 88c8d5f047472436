"""The noise model that a finished plant is to carry."""

import numpy as np

from .._arrays import Array
from ..dynamics.flow import UNMEASURED
from ..regression.held_out import best_of
from . import disturbances
from .fit import Fit
from .score import Candidate, assessed
from .search import Search

SAMPLES = 8000  # times outputs: enough for the few parameters of a noise model
STEPS = 12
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

    best = scored(start.under(fit.noise.without_events()))
    for _ in range(2 * disturbances.MOST_ORDER):
        options = search.each(
            scored, list(map(best.fit.under, disturbances.filter_options(best.fit)))
        )
        rival = best_of([best, *(own for own in options if not _spoils_the_state(own.fit, free))])
        if not rival.score < best.score - WORTHWHILE:
            break
        best = rival
    return best.fit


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
