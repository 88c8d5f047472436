"""A fit to a decimated record, brought to the record's own sampling time."""

from dataclasses import replace

import numpy as np

from .._arrays import Array
from ..estimation.data import EstimationData
from ..estimation.final_fit import polished
from ..estimation.fit import Fit
from ..signals.data import Data
from .structure import StateSpace

MOST_DELAY = 1000  # samples
FASTEST = 0.01  # a pole nearer to zero is put here


def refitted(fit: Fit, size: int, records: list[Data]) -> Fit:
    """A fit to every sample, from one to the means of ``size`` samples."""
    coarse, history = fit.data, min(size * (int(fit.plant.taps.lags.max()) + 1), MOST_DELAY)
    whole = EstimationData.of(records, history, 0)
    values = (whole.values * whole.scale + whole.mean - coarse.mean) / coarse.scale
    whole = replace(whole, values=values, mean=coarse.mean, scale=coarse.scale)
    whole = replace(whole, feedback=coarse.feedback, stable=coarse.stable)
    return polished(_with_exact_delays(_at_full_rate(fit, size, whole), size))


def _with_exact_delays(fit: Fit, size: int) -> Fit:
    """The means fix each delay only to within a block. Halving steps find the sample."""
    fit = fit.optimised(3)
    for step in 2 ** np.arange(size.bit_length())[::-1]:
        for shift in step * np.eye(fit.data.inputs, dtype=int):
            taps, trials = fit.plant.taps, [fit]
            for lags in ((taps.lags - shift).clip(0), taps.lags + shift):
                if lags.max() <= fit.data.history and (lags != taps.lags).any():
                    plant = replace(fit.plant, taps=replace(taps, lags=lags))
                    trials.append(fit.having(plant).optimised(1))
            fit = min(trials, key=lambda trial: trial.point.cost)
    return fit


def still_gains(fit: Fit, simpler: Fit) -> bool:
    """Whether more parameters pay at the full rate too (BIC), beyond the means' artefacts."""
    more = (fit.parameters - simpler.parameters) * np.log(len(fit.data)) / 2
    return bool(simpler.point.misfit - fit.point.misfit > max(more, 0))


def _at_full_rate(fit: Fit, size: int, whole: EstimationData) -> Fit:
    """The start whose ``size`` steps make one of the fit's: exactly so, if it is linear.

    ``whole`` must be standardised as the fit's data are.
    """
    plant, noise = fit.plant, fit.noise
    assert isinstance(plant, StateSpace)
    at, matrix = plant.layout, plant.matrix.copy()
    A = _root(matrix[at.x, at.x], size)
    power, total = np.eye(at.states), np.zeros(A.shape)
    for _ in range(size):
        power, total = power @ A, total + power
    # Keep each point of rest, also where a pole had to move.
    settling = (np.eye(at.states) - power) @ np.linalg.pinv(np.eye(at.states) - matrix[at.x, at.x])
    if np.allclose(power, matrix[at.x, at.x], atol=1e-6):
        settling = np.eye(at.states)
    matrix[at.x] = np.linalg.solve(total, settling @ matrix[at.x])
    matrix[at.x, at.x] = A
    taps = replace(plant.taps, lags=np.minimum(size * plant.taps.lags, whole.history))
    arma = noise.arma
    if noise.order:  # as one slow pole, since the quicker ones were the blocks' own
        poles = [abs(np.roots(np.append(1, -a))).max(initial=0) for a in noise.arma[0]]
        pole = np.clip(poles, FASTEST, 1) ** (1 / size)
        arma = np.array([pole, noise.arma[1, :, 0].clip(0.01, 1) / size])[:, :, None]
    noise = replace(noise, arma=arma, breaks=tuple(size * place for place in noise.breaks))
    plant = replace(plant, matrix=matrix, taps=taps).masked()
    # A gain that suited the means may make the predictor of single samples diverge.
    starts = [Fit.of(whole, own, noise) for own in (plant, plant.having(at.x, at.e, 0))]
    return min(starts, key=lambda start: start.point.cost).optimised(10, "noise")


def _root(A: Array, size: int) -> Array:
    """A real matrix whose power ``size`` is A, with any negative pole made positive."""
    from scipy.linalg import fractional_matrix_power

    poles, vectors = np.linalg.eig(A)
    awkward = (abs(poles) < FASTEST) | ((poles.imag == 0) & (poles.real < 0))
    if awkward.any():
        moved = np.where(awkward, np.maximum(abs(poles), FASTEST), poles)
        A = ((vectors * moved) @ np.linalg.pinv(vectors)).real
    return np.real(fractional_matrix_power(A, 1 / size))
