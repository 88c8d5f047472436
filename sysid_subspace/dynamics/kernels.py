"""The compiled sample-by-sample loops behind :class:`System`. Importing this loads numba."""

from typing import Any

import numpy as np

from .._arrays import Array
from .._runtime import compiled
from ..regression import units
from ..regression.units import CORNER, STEP

_step, _corner = compiled(units.step, inline=True), compiled(units.corner, inline=True)


def _inlined(function: Any) -> Any:
    return compiled(function, inline=True)


@_inlined
def add_units(table: Array, rho: Array, out: Array, first: int) -> None:
    """Add the weighted units at ``rho`` to ``out[first:]``. ``table`` is ``Nonlinearity.table``."""
    q = len(rho)
    for k in range(len(table)):
        t = -table[k, 1]
        for j in range(q):
            t += table[k, 3 + j] * rho[j]
        shape = table[k, 0]
        if shape == CORNER:
            value = _corner(t, table[k, 2])
        elif shape == STEP:
            value = _step(t, table[k, 2])
        else:
            value = t * t
            for _ in range(int(shape) - 2):
                value *= t
        for o in range(len(out) - first):
            out[first + o] += table[k, 3 + q + o] * value


@_inlined
def _multiply(ends: Array, index: Array, entries: Array, row: int, v: Array, out: Array) -> None:
    """Rows of a sparse matrix times v, starting at ``row``."""
    for i in range(len(out)):
        total = 0.0
        for k in range(ends[row + i], ends[row + i + 1]):
            total += entries[k] * v[index[k]]
        out[i] = total


@compiled
def run(
    ends: Array,
    index: Array,
    entries: Array,
    table: Array,
    gain: Array,
    x: Array,
    U: Array,
    measured: Array,
    Y: Array,
    Rho: Array,
    X: Array,
) -> None:
    """Advance x through U, filling Y and Rho, and as much of the states X as is given.

    Where ``measured`` has a value, ``gain`` times the output error corrects the next state.
    """
    n, inputs, q = len(x), U.shape[1], Rho.shape[1]
    v = np.ones(n + inputs + 1 + table.shape[1] - 3 - q)  # x, u, 1, the units' sums
    rho, after = np.empty(q), np.empty(n + Y.shape[1])
    for i in range(n):
        v[i] = x[i]
    for t in range(len(U)):
        if t < len(X):
            for i in range(n):
                X[t, i] = v[i]
        for i in range(inputs):
            v[n + i] = U[t, i]
        for i in range(n + inputs + 1, len(v)):
            v[i] = 0.0
        _multiply(ends, index, entries, 0, v, rho)
        add_units(table, rho, v, n + inputs + 1)
        _multiply(ends, index, entries, q, v, after)
        for j in range(q):
            Rho[t, j] = rho[j]
        for i in range(n):
            v[i] = after[i]
        for o in range(Y.shape[1]):
            Y[t, o] = after[n + o]
            if t < len(measured) and not np.isnan(measured[t, o]):
                for i in range(n):
                    v[i] += gain[i, o] * (measured[t, o] - after[n + o])
    for i in range(n):
        x[i] = v[i]


@compiled
def run_ahead(
    ends: Array,
    index: Array,
    entries: Array,
    table: Array,
    X: Array,
    U: Array,
    Y: Array,
    Rho: Array,
    last: Array,
) -> None:
    """From each state X[t], run freely through ``len(Y)`` inputs and keep the last output."""
    none = np.empty((0, 0))
    for t in range(len(X)):
        run(ends, index, entries, table, none, X[t], U[t : t + len(Y)], none, Y, Rho, none)
        for o in range(Y.shape[1]):
            last[t, o] = Y[-1, o]
