"""The compiled loops over a :class:`FlowGraph`. Importing this loads numba.

numba's cache watches only the file that defines a loop, so all compiled code stands here.
Each loop takes the graph as ``FlowGraph.packed`` gives it: the rows of its matrix in compressed
form (``ends``, ``index``, ``entries``), f's ``table``, and the ``edges`` between kinds of signal.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numba
import numpy as np

from .._arrays import Array

# Repeated here, since a change elsewhere would not renew the cache:
STEP, CORNER = 0, 1  # the shapes of regression.functions
SHAPE, CENTRE, WIDTH, DIRECTIONS = range(4)  # the rows of f's table; the weights come last
FORGOTTEN = 1e-18  # a smaller sensitivity is set to zero before it decays into slow subnormals
TIDYING = 8  # samples between checks for that: an even number


def compiled(function: Callable[..., Any], inline: str = "never") -> Callable[..., Any]:
    """Compile on first call, caching on disk wherever a folder is writable."""
    options: dict[str, Any] = {
        "error_model": "numpy",
        "fastmath": {"contract", "reassoc", "arcp"},  # keeps NaN and infinity meaningful
        "inline": inline,
        "nogil": True,
    }
    try:
        return numba.njit(function, cache=True, **options)
    except RuntimeError:  # neither the package's folder nor the user's cache can be written
        return numba.njit(function, **options)


_inlined = partial(compiled, inline="always")


@_inlined
def _row(ends: Array, index: Array, entries: Array, row: int, signals: Array) -> float:
    total = 0.0
    for k in range(ends[row], ends[row + 1]):
        total += entries[k] * signals[index[k]]
    return total


@_inlined
def _advance(
    ends: Array,
    index: Array,
    entries: Array,
    table: Array,
    edges: Any,
    U: Array,
    measured: Array,
    t: int,
    s: Array,
    ahead: Array,
    basis: Array,
) -> None:
    """Fill the signals s of sample t from its state.

    ``ahead`` gets the next state and the predictions, in the places of x and e. ``basis`` gets
    the basis functions' arguments and values.
    """
    u, one, rho, w, y, e, size = edges
    for i in range(one - u):
        s[u + i] = U[t, i]
    for i in range(rho, w):
        s[i] = _row(ends, index, entries, i, s)
    count = table.shape[1]
    for k in range(count):
        basis[0, k] = -table[CENTRE, k]
    for j in range(w - rho):
        value = s[rho + j]
        for k in range(count):
            basis[0, k] += table[DIRECTIONS + j, k] * value
    for k in range(count):
        basis[1, k] = np.sqrt(basis[0, k] * basis[0, k] + table[WIDTH, k] * table[WIDTH, k])
    for k in range(count):
        if table[SHAPE, k] == STEP:
            argument = min(max(2 * basis[0, k] / table[WIDTH, k], -50.0), 50.0)
            basis[1, k] = 1 - 2 / (np.exp(argument) + 1)  # tanh, but several times quicker
        elif table[SHAPE, k] != CORNER:
            power = basis[0, k]
            for _ in range(int(table[SHAPE, k]) - 1):
                power *= basis[0, k]
            basis[1, k] = power
    for i in range(w, y):
        total = _row(ends, index, entries, i, s)
        for k in range(count):
            total += table[DIRECTIONS + i - rho, k] * basis[1, k]
        s[i] = total
    for i in range(y, e):
        s[i] = _row(ends, index, entries, i, s)
    for i in range(e, size):
        ahead[i] = _row(ends, index, entries, i, s)
        known = t < len(measured) and not np.isnan(measured[t, i - e])
        s[i] = measured[t, i - e] - ahead[i] if known else 0.0
    for i in range(u):
        ahead[i] = _row(ends, index, entries, i, s)


@compiled
def run(
    ends: Array,
    index: Array,
    entries: Array,
    table: Array,
    edges: Any,
    U: Array,
    measured: Array,
    spans: Array,
    X: Array,
    wanted: Array,
    recorded: Array,
) -> None:
    """Advance each state X[i] through the samples spans[i], recording the ``wanted`` signals."""
    states, one, size = edges[0], edges[1], edges[-1]
    s, ahead, basis = np.zeros(size), np.zeros(size), np.zeros((2, table.shape[1]))
    s[one] = 1.0
    for span in range(len(spans)):
        for i in range(states):
            s[i] = X[span, i]
        for t in range(spans[span, 0], spans[span, 1]):
            _advance(ends, index, entries, table, edges, U, measured, t, s, ahead, basis)
            for i in range(len(wanted)):
                recorded[t, i] = s[wanted[i]] if wanted[i] >= 0 else ahead[wanted[i]]
            for i in range(states):
                s[i] = ahead[i]
        for i in range(states):
            X[span, i] = s[i]


@compiled
def sensitivities(
    ends: Array,
    index: Array,
    entries: Array,
    table: Array,
    edges: Any,
    U: Array,
    measured: Array,
    restarts: Array,
    X: Array,
    free_entries: Array,
    free_functions: Array,
    scale: Array,
    s: Array,
    ds: Array,
    J: Array,
) -> None:
    """Fill J, (samples, outputs, parameters), with ``scale`` times the predictions' derivatives.

    The parameters are the ``free_entries`` (row, column) of the matrix, in the order in which
    rows are computed, the ``free_functions`` (row, function) of the table, with widths as
    logarithms, and last the initial state. That is X[restarts[t]] wherever restarts[t] is not
    negative. The signals s and their derivatives ds, which has a second set of rows for the next
    state, carry over from one call to the next. ds and J may be in single precision.
    """
    u, one, rho, w, y, e, size = edges
    count, width, first_state = table.shape[1], ds.shape[1], J.shape[2] - u
    ahead, basis, slopes = np.zeros(size), np.zeros((2, count)), np.zeros(count)
    s[one] = 1.0
    rows = np.arange(size + u).astype(np.uint32)  # of ds: the state's two sets take turns

    # Inputs have no derivatives. In their place, w depends on rho through f's gradient.
    stops = np.zeros(size + 1, np.uint32)
    terms = np.zeros(len(index) + (y - w) * (w - rho) + 3 * size, np.uint32)
    factors, used, number = np.zeros(len(terms), ds.dtype), 0, ds.dtype.type
    for i in range(size):
        for j in range(rho, w if w <= i < y else rho):
            terms[used], used = j, used + 1
        for k in range(ends[i], ends[i + 1]):
            if not u <= index[k] < rho:
                terms[used], factors[used], used = index[k], entries[k], used + 1
        while used % 4 or used == stops[i]:  # four terms at a time halve the traffic to memory
            terms[used], used = one, used + 1
        stops[i + 1] = used

    for t in range(len(J)):
        if restarts[t] >= 0:
            for i in range(u):
                s[i] = X[restarts[t], i]
                for p in range(width):
                    ds[rows[i], p] = 0.0
                ds[rows[i], first_state + i] = 1.0
        _advance(ends, index, entries, table, edges, U, measured, t, s, ahead, basis)
        for k in range(count):
            argument, value = basis[0, k], basis[1, k]
            if table[SHAPE, k] == CORNER:
                slopes[k] = argument / value
            elif table[SHAPE, k] == STEP:
                slopes[k] = (1 - value * value) / table[WIDTH, k]
            else:
                slopes[k] = table[SHAPE, k] * value / argument if argument else 0.0
        for i in range(w, y):
            for j in range(w - rho):
                total = 0.0
                for k in range(count):
                    total += table[DIRECTIONS + i - rho, k] * slopes[k] * table[DIRECTIONS + j, k]
                factors[stops[i] + j] = total

        free = 0
        for place in range(rho, size + u):  # the next state's rows come after all others
            i = place if place < size else place - size
            row = rows[place]
            for k in range(stops[i], stops[i + 1], 4):
                a, b, c, d = factors[k], factors[k + 1], factors[k + 2], factors[k + 3]
                ia, ib = rows[terms[k]], rows[terms[k + 1]]
                ic, id = rows[terms[k + 2]], rows[terms[k + 3]]
                if k == stops[i]:
                    for p in range(width):
                        ds[row, p] = a * ds[ia, p] + b * ds[ib, p] + c * ds[ic, p] + d * ds[id, p]
                else:
                    for p in range(width):
                        ds[row, p] += a * ds[ia, p] + b * ds[ib, p] + c * ds[ic, p] + d * ds[id, p]
            while free < len(free_entries) and free_entries[free, 0] == i:
                ds[row, free] += s[free_entries[free, 1]]
                free += 1
            for p in range(len(free_functions) if w <= i < y else 0):
                kind, k = free_functions[p, 0], free_functions[p, 1]
                weight = table[DIRECTIONS + i - rho, k]
                if kind == CENTRE:
                    change = -weight * slopes[k]
                elif kind == WIDTH:  # a function is homogeneous in its argument and its width
                    change = weight * (table[SHAPE, k] * basis[1, k] - basis[0, k] * slopes[k])
                elif kind < DIRECTIONS + w - rho:
                    change = weight * slopes[k] * s[rho + kind - DIRECTIONS]
                else:
                    change = basis[1, k] if kind == DIRECTIONS + i - rho else 0.0
                ds[i, len(free_entries) + p] += change
            if i >= e:
                factor = number(scale[t, i - e])
                for p in range(J.shape[2]):
                    J[t, i - e, p] = factor * ds[i, p]
                sign = -1.0 if t < len(measured) and not np.isnan(measured[t, i - e]) else 0.0
                for p in range(width):
                    ds[i, p] *= number(sign)
        for i in range(u):
            s[i] = ahead[i]
            rows[i], rows[size + i] = rows[size + i], rows[i]
        for i in range(u if t % TIDYING == 0 or t + 1 == len(J) else 0):
            row = rows[i]
            for p in range(width):
                ds[i, p] = ds[row, p] if abs(ds[row, p]) > number(FORGOTTEN) else number(0)
            rows[i], rows[size + i] = i, size + i


@compiled
def adjoint(
    ends: Array,
    index: Array,
    entries: Array,
    edges: Any,
    gradients: Array,
    known: Array,
    restarts: Array,
    L: Array,
) -> None:
    """Carry a cost's derivatives backwards through a run.

    L, (samples, signals), comes with the derivatives by the predictions in the place of e. It
    leaves with those by a push on each row of the matrix. ``gradients`` are f's along the run.
    """
    u, _, rho, w, y, e, size = edges
    later = np.zeros(size)
    for t in range(len(L) - 1, -1, -1):
        last = t + 1 == len(L) or restarts[t + 1] >= 0
        for i in range(u):
            L[t, i] = 0.0 if last else later[i]
        for i in range(size):
            later[i] = 0.0
        for place in range(size + u - 1, rho - 1, -1):
            i = place if place < size else place - size
            if i >= e:
                L[t, i] -= later[i] * known[t, i - e]
            elif i >= rho:
                L[t, i] = later[i]
            for k in range(ends[i], ends[i + 1]):
                later[index[k]] += entries[k] * L[t, i]
            for j in range(w - rho if w <= i < y else 0):
                later[rho + j] += gradients[t, i - w, j] * L[t, i]
