"""The other models that a search found to fit about as well, and how probable each is."""

from dataclasses import replace

import numpy as np

from .._arrays import Array
from .effort import step_cost
from .final_fit import polished
from .fit import Fit
from .search import LEG, Search
from .stability import instability

MOST_RIVALS = 4
IMPROBABLE = 4.5  # in log probability, beside the model: such a rival has a say of 1%
PROMISING = 8.0  # likewise, for a start that its race left unfinished
RIVALS_EFFORT = 2.0  # seconds


def near_rivals(fit: Fit, search: Search, correlation_time: float) -> tuple[list[Fit], Array]:
    """Fits of other structures to the same samples, and their weights.

    The score is a log likelihood for each independent error, less a penalty for the parameters,
    so it gives weights as an information criterion does. None weighs more than the model.
    """
    search = replace(search, correlation_time=correlation_time)

    def lag(other: Fit, best: float) -> float:
        return (search.rough_score(other) - best) * other.data.counts.sum() / correlation_time

    tried = [own for own in search.tried if own.data.total == fit.data.total]
    tried.sort(key=search.rough_score)
    found, seen, effort = [], {_structure(fit)}, 0.0
    for start in tried:
        best = search.rough_score(next(own for own in tried if own.data is start.data))
        if _structure(start) in seen or lag(start, best) > PROMISING:
            continue
        effort += LEG * step_cost(fit)
        if effort > RIVALS_EFFORT or len(seen) > 2 * MOST_RIVALS:
            break
        seen.add(_structure(start))
        rival = polished(start.on(fit.data))
        penalty = instability(fit) - instability(rival)
        found.append((max(lag(rival, search.rough_score(fit) + penalty), 0), rival))
    near = sorted((own for own in found if own[0] < IMPROBABLE), key=lambda own: own[0])
    odds = np.exp([-behind for behind, _ in near[:MOST_RIVALS]])
    return [rival for _, rival in near[:MOST_RIVALS]], odds / (1 + odds.sum())


def _structure(fit: Fit) -> tuple[object, ...]:
    plant, noise = fit.plant, fit.noise
    lags, kind = tuple(plant.taps.lags.tolist()), plant.basis.functions.describe()
    disturbance = noise.corrects, noise.order, noise.breaks, noise.levels, noise.ramp is None
    return plant.family, plant.layout, lags, plant.integrators, kind, disturbance
