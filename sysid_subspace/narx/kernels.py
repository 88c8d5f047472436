"""The compiled recursions of the predictor that is fitted. Importing this loads numba."""

import numpy as np

from .._arrays import Array
from .._runtime import compiled
from ..dynamics.kernels import add_units, workspace


@compiled
def predict(
    track: Array,
    measured: Array,
    first: int,
    last: int,
    signal: Array,
    lag: Array,
    affine: Array,
    table: Array,
    gain: Array,
    errors: Array,
    Z: Array,
) -> None:
    """Predict samples first to last, overwriting the outputs in ``track`` with the model's own.

    ``affine`` maps [z, 1] to [y, rho]. Each error, times ``gain``, corrects the latest outputs:
    a gain of 0 is a free run, and one of [1, 0, ...] the one-step prediction.
    """
    outputs, p = measured.shape[1], len(lag)
    y, rho = np.empty(outputs), np.empty(len(affine) - outputs)
    work = workspace(table)
    for t in range(first, last):
        for j in range(p):
            Z[t, j] = track[t - lag[j], signal[j]]
        for i in range(len(affine)):
            total = affine[i, p]
            for j in range(p):
                total += affine[i, j] * Z[t, j]
            if i < outputs:
                y[i] = total
            else:
                rho[i - outputs] = total
        add_units(table, work, rho, y, 0)
        for o in range(outputs):
            error = 0.0 if np.isnan(measured[t, o]) else measured[t, o] - y[o]
            errors[t, o], track[t, o] = error, y[o]
            for i in range(gain.shape[1]):
                track[t - i, o] += gain[o, i] * error


@compiled
def propagate(
    J: Array,
    slopes: Array,
    errors: Array,
    measured: Array,
    signal: Array,
    lag: Array,
    gain: Array,
    gain_column: int,
    past: Array,
    start: int,
) -> None:
    """Turn direct derivatives J, (n, outputs, parameters), into those through the recursion.

    ``slopes`` holds the derivatives by the lagged outputs. ``past`` is a ring of the tracked
    outputs' derivatives, which carries over from one chunk to the next.
    """
    size, outputs, parameters = J.shape
    ring = len(past) - 1  # its length is a power of two
    for t in range(size):
        now = start + t
        for o in range(outputs):
            for j in range(slopes.shape[1]):
                slope, slot, source = slopes[o, j, t], (now - lag[j]) & ring, signal[j]
                for k in range(parameters):
                    J[t, o, k] += slope * past[slot, source, k]
        for o in range(outputs):
            for k in range(parameters):
                past[now & ring, o, k] = J[t, o, k]
            if np.isnan(measured[t, o]):
                for k in range(parameters):
                    J[t, o, k] = 0.0
            for i in range(gain.shape[1]):
                slot, weight = (now - i) & ring, gain[o, i]
                for k in range(parameters):
                    past[slot, o, k] -= weight * J[t, o, k]
                past[slot, o, gain_column + o * gain.shape[1] + i] += errors[t, o]
