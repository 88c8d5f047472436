"""The compiled loops over a :class:`FlowGraph`. Importing this loads numba.

Each loop takes the graph as ``FlowGraph.packed`` gives it: the rows of its matrix in compressed
form (``ends``, ``index``, ``entries``), f's ``table``, and the ``edges`` between kinds of signal.
"""

import inspect
import zlib
from collections.abc import Callable
from functools import partial
from typing import Any

import numba
import numpy as np

from .._arrays import Array
from . import lanes

# Repeated here, since a change elsewhere would not renew the cache:
STEP, CORNER = 0, 1  # the shapes of regression.functions
SHAPE, CENTRE, WIDTH, DIRECTIONS = range(4)  # the rows of f's table; the weights come last
FORGOTTEN = 1e-18  # a smaller sensitivity is set to zero before it decays into slow subnormals
FAST = {"contract", "arcp"}  # of the liberties with arithmetic, these keep NaN and infinity
TIDYING = 8  # samples between checks for that


def compiled(function: Callable[..., Any], **changes: Any) -> Callable[..., Any]:
    """Compile on first call, caching on disk wherever a folder is writable."""
    options: dict[str, Any] = {"error_model": "numpy", "fastmath": FAST, "nogil": True, **changes}
    # The cache goes by a function's name, and watches only the file that defines it.
    function.__qualname__ += f"_{zlib.crc32(inspect.getsource(lanes).encode()):x}"
    try:
        return numba.njit(function, cache=True, **options)
    except RuntimeError:  # neither the package's folder nor the user's cache can be written
        return numba.njit(function, **options)


inlined = partial(compiled, forceinline=True)
zeros = compiled(lanes.zeros)


@inlined
def _row(ends: Array, index: Array, entries: Array, row: int, signals: Array) -> float:
    total = 0.0
    for k in range(ends[row], ends[row + 1]):
        total += entries[k] * signals[index[k]]
    return total


@inlined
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


@inlined
def _terms(ends: Array, index: Array, entries: Array, edges: Any, ds: Array) -> tuple[Array, ...]:
    """The matrix that derivatives pass through, compressed as the graph's is.

    Inputs have no derivatives. Each row of w begins with places for f's gradient by rho.
    """
    u, _, rho, w, y, _, size = edges
    stops = np.zeros(size + 1, np.uint32)
    terms = np.zeros(len(index) + (y - w) * (w - rho), np.uint32)
    factors, used = np.zeros(len(terms), ds.dtype), 0
    for i in range(size):
        for j in range(rho, w if w <= i < y else rho):
            terms[used], used = j, used + 1
        for k in range(ends[i], ends[i + 1]):
            if not u <= index[k] < rho:
                terms[used], factors[used], used = index[k], entries[k], used + 1
        stops[i + 1] = used
    return stops, terms, factors


@inlined
def _by_row(rows: Array, size: int) -> tuple[Array, Array]:
    """The parameters in the order of their rows, and where each row's begin among them."""
    begins, order = np.zeros(size + 1, np.uint32), np.zeros(len(rows), np.uint32)
    used = 0
    for i in range(size):
        for p in range(len(rows)):
            if rows[p] == i:
                order[used], used = p, used + 1
        begins[i + 1] = used
    return begins, order


@inlined
def _by_table(table: Array, rho: Array, basis: Array, slopes: Array, changes: Array) -> None:
    """Fill in each basis function's slope, and its derivative by each number in the table."""
    for k in range(table.shape[1]):
        argument, value, weight = basis[0, k], basis[1, k], 0.0
        if table[SHAPE, k] == CORNER:
            slope = argument / value
        elif table[SHAPE, k] == STEP:
            slope = (1 - value * value) / table[WIDTH, k]
        else:
            slope = table[SHAPE, k] * value / argument if argument else 0.0
        for row in range(DIRECTIONS + len(rho), len(table)):
            weight += table[row, k]
            changes[row, k] = value
        slopes[k], changes[CENTRE, k] = slope, -weight * slope
        # By the width's log: a function is homogeneous in its argument and its width.
        changes[WIDTH, k] = weight * (table[SHAPE, k] * value - argument * slope)
        for j in range(len(rho)):
            changes[DIRECTIONS + j, k] = weight * slope * rho[j]


@inlined
def _combine(ds: Array, row: int, terms: Array, factors: Array, first: int, last: int) -> None:
    """Set a row of ds to the sum of factors[k] ds[terms[k]], for k from first to last."""
    width, step = ds.shape[1], lanes.count(ds)
    for p in range(0, width - step, 2 * step):
        left = right = lanes.nothing(ds)
        for k in range(first, last):
            left += factors[k] * lanes.load(ds, terms[k], p)
            right += factors[k] * lanes.load(ds, terms[k], p + step)
        lanes.store(ds, row, p, left)
        lanes.store(ds, row, p + step, right)
    if width // step % 2:
        rest = lanes.nothing(ds)
        for k in range(first, last):
            rest += factors[k] * lanes.load(ds, terms[k], width - step)
        lanes.store(ds, row, width - step, rest)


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
    scale: Array,
    rows: Array,
    sources: Array,
    begin: int,
    end: int,
    s: Array,
    ds: Array,
    J: Array,
) -> None:
    """Fill J[sample, output, begin:end] with ``scale`` times the predictions' derivatives.

    ``rows`` and ``sources`` are these columns' part of a ``flow.Derivatives``. J's last columns are
    by the initial state, which is X[restarts[t]] wherever restarts[t] is not negative. The signals
    s, with room for a table after them, and their derivatives ds, with a second set of rows for the
    next state, carry over from one call to the next. ds and J may be in single precision.
    """
    u, one, rho, w, y, e, size = edges
    count, width, step, number = table.shape[1], ds.shape[1], lanes.count(ds), ds.dtype.type
    ahead, basis, slopes = np.zeros(size), np.zeros((2, count)), np.zeros(count)
    directions, changes, s[one] = s[rho:w], s[size:].reshape(table.shape), 1.0
    stops, terms, factors = _terms(ends, index, entries, edges, ds)
    begins, order = _by_row(rows, size)

    for t in range(len(J)):
        if restarts[t] >= 0:
            for i in range(u):
                s[i] = X[restarts[t], i]
                for p in range(width):
                    ds[i, p] = 1.0 if begin + p == J.shape[2] - u + i else 0.0
        _advance(ends, index, entries, table, edges, U, measured, t, s, ahead, basis)
        _by_table(table, directions, basis, slopes, changes)
        for i in range(y - w):
            for j in range(w - rho):
                total = 0.0
                for k in range(count):
                    weight = table[DIRECTIONS + w - rho + i, k]
                    total += weight * slopes[k] * table[DIRECTIONS + j, k]
                factors[stops[w + i] + j] = total

        for place in range(rho, size + u):  # the next state's rows come after all others
            row, own = np.uint64(place), np.uint64(place if place < size else place - size)
            _combine(ds, row, terms, factors, stops[own], stops[own + 1])
            for k in range(begins[own], begins[own + 1]):
                ds[row, order[k]] += number(s[sources[order[k]]])
            if e <= place < size:
                factor, output = number(scale[t, place - e]), np.uint64(place - e)
                for p in range(end - begin):
                    J[t, output, np.uint64(begin + p)] = factor * ds[row, p]
                sign = -1.0 if t < len(measured) and not np.isnan(measured[t, output]) else 0.0
                for p in range(0, width, step):
                    lanes.store(ds, row, p, number(sign) * lanes.load(ds, row, p))
        for i in range(u):
            s[i] = ahead[i]
            for p in range(0, width, step):
                lanes.store(ds, i, p, lanes.load(ds, size + i, p))
        for i in range(u if t % TIDYING == 0 else 0):
            for p in range(width):
                ds[i, p] = ds[i, p] if abs(ds[i, p]) > number(FORGOTTEN) else number(0)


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
