"""One compiled sample of the square-root extended Kalman filter. Importing this loads numba.

numba's cache watches only this file, so nothing compiled elsewhere is called, and every setting
comes as an argument. ``templates/estimator.c.jinja`` is the same filter in C.
"""

from typing import NamedTuple

import numpy as np

from ..._arrays import Array
from ..kernels import compiled

STEP, CORNER = 0, 1  # the shapes of regression.functions
SHAPE, CENTRE, WIDTH, DIRECTIONS = range(4)  # the rows of f's table; the weights come last
UPDATED, BAD_SAMPLE, LOST = range(3)


class Constants(NamedTuple):
    """A :class:`FilterDesign` as the compiled code takes it."""

    ends: Array  # these five are ``FlowGraph.packed``
    columns: Array
    entries: Array
    table: Array
    edges: tuple[int, ...]
    linear: Array  # these three are ``FilterDesign.jacobian_parts``
    injection: Array
    selection: Array
    slope: Array  # of f's straight line, (channels, directions)
    tracked: Array
    gain: Array
    deviation: Array
    start: Array
    limit: Array
    directions: Array
    visibility: Array
    adaptation: tuple[float, float, float, float]  # HORIZON, LEAST_NOISE, FORGETTING, TOLERATED


@compiled
def _fill(c: Constants, first: int, stop: int, signals: Array, results: Array, place: int) -> None:
    """Put these rows of the graph into the results, from ``place`` on."""
    for row in range(first, stop):
        total = 0.0
        for k in range(c.ends[row], c.ends[row + 1]):
            total += c.entries[k] * signals[c.columns[k]]
        results[place + row - first] = total


@compiled
def _linearise(c: Constants, signals: Array, jacobian: Array) -> None:
    """From x and u, fill in rho, w and y among the signals, and [A; C] by the tracked states."""
    _, _, rho, w, y, e, _ = c.edges
    table, gradient = c.table, c.slope.copy()
    _fill(c, rho, y, signals, signals, rho)
    for k in range(table.shape[1]):
        shape, width, t = table[SHAPE, k], table[WIDTH, k], -table[CENTRE, k]
        for j in range(w - rho):
            t += table[DIRECTIONS + j, k] * signals[rho + j]
        if shape == STEP:
            value = np.tanh(t / width)
            slope = (1 - value * value) / width
        elif shape == CORNER:
            value = np.sqrt(t * t + width * width)
            slope = t / value
        else:
            lower = t ** (int(shape) - 1)
            value, slope = lower * t, shape * lower
        for i in range(y - w):
            weight = table[DIRECTIONS + w - rho + i, k]
            signals[w + i] += weight * value
            for j in range(w - rho):
                gradient[i, j] += weight * slope * table[DIRECTIONS + j, k]
    _fill(c, y, e, signals, signals, y)

    for row in range(len(jacobian)):
        for k in range(len(c.tracked)):
            jacobian[row, k] = c.linear[row, k]
        for j in range(w - rho):
            by_rho = 0.0
            for i in range(y - w):
                by_rho += c.injection[row, i] * gradient[i, j]
            for k in range(len(c.tracked)):
                jacobian[row, k] += by_rho * c.selection[j, k]


@compiled
def _project(matrix: Array, row: int, root: Array, result: Array) -> float:
    """Put a row of the matrix times the root into the result, and give its sum of squares."""
    total = 0.0
    for k in range(len(root)):
        result[k] = 0.0
    for j in range(len(root)):
        factor = matrix[row, j]
        for k in range(len(root) if factor else 0):
            result[k] += factor * root[j, k]
    for k in range(len(root)):
        total += result[k] * result[k]
    return total


@compiled
def _correct(
    c: Constants, signals: Array, root: Array, jacobian: Array, innovations: Array
) -> tuple[float, int]:
    """Potter's update by each measured output: their normalised squares' sum, and their number."""
    n, squares, count = len(root), 0.0, 0
    seen, change = np.empty(n), np.zeros(n)
    for i in range(len(innovations)):
        error = innovations[i]
        if np.isnan(error):
            continue
        for j in range(n):
            error -= jacobian[n + i, j] * change[j]
        variance = _project(jacobian, n + i, root, seen) + c.deviation[i] ** 2
        shrink = 1 / (variance + np.sqrt(variance) * c.deviation[i])
        for j in range(n):
            shared = 0.0
            for k in range(n):
                shared += root[j, k] * seen[k]
            change[j] += shared * error / variance
            for k in range(n):
                root[j, k] -= shrink * shared * seen[k]
        squares, count = squares + error * error / variance, count + 1
    for j in range(n):
        signals[c.tracked[j]] += change[j]
    return squares, count


@compiled
def _triangularise(wide: Array, root: Array) -> None:
    """A lower triangular root with the covariance of a wide one, by modified Gram–Schmidt."""
    for i in range(len(root)):
        squares = 0.0
        for k in range(wide.shape[1]):
            squares += wide[i, k] * wide[i, k]
        root[i, i] = np.sqrt(squares)
        for j in range(i + 1, len(root)):
            share = 0.0
            for k in range(wide.shape[1]):
                share += wide[i, k] * wide[j, k]
            share = share / squares if squares > 0 else 0.0
            for k in range(wide.shape[1]):
                wide[j, k] -= share * wide[i, k]
            root[j, i], root[i, j] = share * root[i, i], 0.0


@compiled
def update(
    constants: tuple,
    sample: Array,
    state: Array,
    root: Array,
    surprise: float,
    values: Array,
    roots: Array,
) -> tuple[int, float]:
    """Advance the state and the root of its covariance by one sample, [u, y].

    ``values`` gets the predicted y and the corrected rho, and the rows of ``roots`` their roots.
    Gives the outcome, and the new running mean of the squared, normalised innovations.
    """
    c = Constants(*constants)
    states, one, rho, w, y, e, _ = c.edges
    horizon, least_noise, forgetting, tolerated = c.adaptation
    n, inputs, outputs = len(root), one - states, e - y
    for i in range(len(sample)):
        if np.isinf(sample[i]) or (i < inputs and np.isnan(sample[i])):
            return BAD_SAMPLE, surprise
    signals, jacobian = np.ones(e), np.empty((n + outputs, n))
    for i in range(one):
        signals[i] = state[i] if i < states else sample[i - states]

    _linearise(c, signals, jacobian)
    innovations = np.empty(outputs)
    for i in range(outputs):
        values[i], innovations[i] = signals[y + i], sample[inputs + i] - signals[y + i]
        _project(jacobian, n + i, root, roots[i])
    squares, count = _correct(c, signals, root, jacobian, innovations)
    if count:
        surprise += forgetting * (squares / count - surprise)

    _linearise(c, signals, jacobian)
    for j in range(w - rho):
        values[outputs + j] = signals[rho + j]
        _project(c.selection, j, root, roots[outputs + j])
    _fill(c, 0, states, signals, state, 0)

    # A measured output tells its innovation, up to the error in the state. Any other is noise.
    wide = np.zeros((n, 2 * n + outputs))
    for i in range(outputs):
        residual = sample[inputs + i] - signals[y + i]
        for j in range(n):
            if np.isnan(sample[inputs + i]):
                wide[j, 2 * n + i] = c.gain[j, i] * c.deviation[i]
            else:
                state[c.tracked[j]] += c.gain[j, i] * residual
                for k in range(n):
                    jacobian[j, k] -= c.gain[j, i] * jacobian[n + i, k]
    noise = least_noise + max(surprise - tolerated, 0.0)
    for k in range(n):
        _project(jacobian, k, root, wide[k])
        size = np.sqrt(noise / (c.visibility[k] + noise * horizon))
        for j in range(n):
            wide[j, n + k] = size * c.directions[j, k]
    _triangularise(wide, root)

    for i in range(states):
        if not abs(state[i] - c.start[i]) < c.limit[i]:
            return LOST, surprise
    for j in range(n):
        if not root[j, j] < c.limit[c.tracked[j]]:
            return LOST, surprise
    return UPDATED, surprise
