"""Noise on a logged input that never reached the plant.

Where the input moves in steps, a nonlinear filter could tell that noise from them, and would be
taken for the plant. So the steps themselves are a rival to the log, and the outputs decide.
"""

from dataclasses import replace

import numpy as np

from .._arrays import Array
from ..regression.held_out import robust_deviation
from ..regression.least_squares import remainder
from .data import EstimationData
from .disturbances import change_in_mean

SHORTEST_HOLD = 5  # samples, on average
SURE_STEP = 6.0  # deviations of the noise
SPLITS = 5  # rounds in which each hold may be split, at a step too small to be sure of
LAGS, ROWS = 8, 6000
CLEANER = 10  # in log likelihood: by so much the steps must explain the outputs better


def without_input_noise(data: EstimationData, delays: list[int]) -> EstimationData:
    """With each input that is better explained as clean steps replaced by those."""
    for source in range(data.outputs, data.values.shape[1]):
        logged = data.values[:, source]
        if (steps := _steps(logged, data.edges)) is None:
            continue
        values, sizes = data.values.copy(), np.array(data.input_noise or [0.0] * data.inputs)
        values[:, source], sizes[source - data.outputs] = steps, np.std(logged - steps)
        rival = replace(data, values=values, input_noise=tuple(sizes))
        if _misfit(rival, delays) < _misfit(data, delays) - CLEANER:
            data = rival
    return data


def _steps(u: Array, edges: Array) -> Array | None:
    """The piecewise constant signal under some white noise, if that is what this is."""
    changes = np.diff(u)
    noise = float(robust_deviation(changes)[0]) / 2**0.5
    if not noise > 0:
        return None
    edges = np.union1d(edges, 1 + np.flatnonzero(abs(changes) > SURE_STEP * noise))
    for _ in range(SPLITS):
        if len(edges) > len(u) / SHORTEST_HOLD:
            return None
        spans = np.column_stack([edges[:-1], edges[1:]])
        gains = change_in_mean(u[:, None], spans) * u.var() / noise**2
        best = np.array([first + gains[first:last].argmax() for first, last in spans])
        if not len(found := best[gains[best] > 3 * np.log(len(u))]):
            lengths = np.diff(edges)
            return np.repeat(np.add.reduceat(u, edges[:-1]) / lengths, lengths)
        edges = np.union1d(edges, found)
    return None


def _misfit(data: EstimationData, delays: list[int]) -> float:
    """The negative log likelihood of a long ARX model."""
    lags = [range(1, min(LAGS, data.history) + 1)] * data.outputs
    lags += [range(max(delay - 1, 0), min(delay + LAGS, data.history) + 1) for delay in delays]
    past, now = data.lagged(lags, ROWS)
    return len(now) / 2 * np.log(remainder(now[:, : data.outputs], past).var(axis=0) + 1e-20).sum()
