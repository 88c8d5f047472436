"""From the candidate that a search chose on an excerpt to the fit on every sample."""

from dataclasses import replace

import numpy as np

from .data import EstimationData
from .effort import Effort, step_cost
from .fit import Fit
from .ringing import without_false_ringing
from .score import Candidate
from .search import LEG, Search
from .stability import instability, persists

FINER = 3  # times the samples of the search: where f may get finer
FINER_STEP = 0.15  # seconds: the most that a step may cost there
FINER_EFFORT = 3.0  # seconds
POLISH_EFFORT, FEWEST_STEPS = 3.0, 4  # seconds, and steps whatever they cost
AS_STABLE = 0.01  # in score
WEAKENINGS = (1, 0.7, 0.4, 0.1)  # shares of f that are tried in turn
CARRIES_OVER = 4  # times the mean squared error: less on other samples is no runaway


def on_all_samples(search: Search, best: Candidate, data: EstimationData) -> Fit:
    """More samples may pay for a finer f, and show more disturbances."""
    fit = best.fit
    search.announce("Fitting every sample", best)
    moves = [*search.moves_of_f(best)[1:], *search.moves_of_noise()]
    times = min(FINER, FINER_STEP / step_cost(fit))
    if data is not fit.data and moves and times > 2:
        search.follow(best)
        fit = _carried_over(fit, data.excerpt(int(times * len(fit.data))))
        afresh = replace(search, effort=Effort())
        fit = afresh.descended(afresh.finished(fit), 1, moves, FINER_EFFORT).fit
    return polished(fit if data is fit.data else _carried_over(fit, data))


def polished(fit: Fit) -> Fit:
    """Fitted to the end, unless that makes it less stable."""
    steps = int(np.clip(POLISH_EFFORT / step_cost(fit), FEWEST_STEPS, LEG))
    final = without_false_ringing(fit, lambda start: start.optimised(steps))
    fit = final if instability(final) <= instability(fit) + AS_STABLE else fit
    if fit.noise.order and not persists(fit):  # a slow disturbance leaves the level open
        white = replace(fit.noise.white(), tail=fit.noise.tail)
        centred = fit.under(white).optimised(4, "offsets").plant
        at = centred.layout
        plant = fit.plant.having(slice(None), at.one, centred.matrix[:, at.one])
        fit = replace(fit.having(plant).optimised(4, "none"), stopped=fit.stopped)
    return fit


def _carried_over(fit: Fit, data: EstimationData) -> Fit:
    """The fit on other samples. If it runs away there, f is weakened until it does not."""
    at, trials = fit.plant.layout, []
    for share in WEAKENINGS[: None if at.channels else 1]:
        plant = fit.plant.having(slice(None), at.w, share * fit.plant.matrix[:, at.w])
        trials.append(fit.having(plant).on(data))
        if (trials[-1].point.variances < CARRIES_OVER * fit.point.variances).all():
            break
    return min(trials, key=lambda trial: trial.point.cost)
