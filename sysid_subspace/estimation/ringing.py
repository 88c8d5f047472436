"""Resonances that ring on through a whole stretch of the record.

With its initial state fitted, such a mode can follow one line in the errors' spectrum, whatever
put it there. A real one does about as well from a state that the first samples alone give.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from .._arrays import Array
from .data import SHORTEST_HORIZON, EstimationData
from .fit import Fit

RINGS_OUT = 4  # time constants in the longest stretch: a resonance with fewer rings on
EARLY, FEWEST_EARLY = 0.1, 50  # the share of a stretch that gives its start, and the least samples
AT_LIMIT = 1e-3  # of the limit: a rate this near to it was put there
RINGING = 0.1  # in log RMSE: what a resonance must gain by ringing on
MOST_ROUNDS = 2  # since holding one resonance may set another ringing

Resonances = list[tuple[Array, float]]


def rings_on(poles: Array, data: EstimationData) -> bool:
    """Whether any of these poles does, or is held at the limit."""
    rates, limit = np.log(poles + 0j), _limit(data)
    return bool(((rates.real > (1 + AT_LIMIT) * limit) & (rates.imag > -limit)).any())


def without_false_ringing(fit: Fit, optimised: Callable[[Fit], Fit]) -> Fit:
    """The optimised fit, with such resonances held at the limit unless that clearly costs."""
    options = [_holding(fit, _resonances(fit)[0], optimised)]
    for _ in range(MOST_ROUNDS):
        held, ringing = _resonances(options[-1])
        if not ringing:
            break
        options.append(_holding(options[-1], held + ringing, optimised))
    if len(options) == 1:
        return options[0]
    penalties = RINGING * np.array([bool(_resonances(own)[1]) for own in options])
    return options[np.argmin(list(map(_early_misfit, options)) + penalties)]


def _limit(data: EstimationData) -> float:
    return -RINGS_OUT / max(data.longest.stop - data.longest.start, SHORTEST_HORIZON)


def _resonances(fit: Fit) -> tuple[Resonances, Resonances]:
    """Those at the limit, and those beyond it."""
    limit = _limit(fit.data)
    if fit.noise.filters or fit.noise.breaks or not np.isfinite(fit.point.cost):
        return [], []
    found = fit.plant.resonances()
    held = [(states, rate) for states, rate in found if abs(rate / limit - 1) <= AT_LIMIT]
    return held, [(states, rate) for states, rate in found if rate > (1 - AT_LIMIT) * limit]


def _holding(fit: Fit, resonances: Resonances, optimised: Callable[[Fit], Fit]) -> Fit:
    if not resonances:
        return optimised(fit)
    plant = fit.plant
    for states, rate in resonances:
        rows, columns = np.ix_(states, states)
        damped = plant.matrix[rows, columns] * np.exp(_limit(fit.data) - rate)
        plant = plant.having(rows, columns, damped, free=False)
    after = optimised(replace(fit, plant=plant))
    return replace(after, plant=replace(after.plant, free=fit.plant.free))


def _early_misfit(fit: Fit) -> float:
    """The misfit from the initial states that the first samples of each stretch give."""
    data, lengths = fit.data, np.diff(fit.spans)[:, 0]
    firsts = data.rows[fit.spans[:, 0]]
    counts = np.maximum(EARLY * lengths, FEWEST_EARLY).clip(max=lengths).astype(int)
    early = data.pieces(list(zip(firsts, firsts + counts, strict=True)))
    if not early.counts.all():
        return fit.misfit
    return replace(fit, starts=replace(fit, data=early).optimised(5, "none").starts).misfit
