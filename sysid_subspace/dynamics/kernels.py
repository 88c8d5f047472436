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
def workspace(table: Array) -> tuple[Array, int, int]:
    """For :func:`add_units`: room for the units' values, and where the steps and corners end."""
    steps = corners = 0
    for shape in table[0]:
        steps += shape == STEP
        corners += shape <= CORNER
    return np.empty(table.shape[1]), steps, corners


@_inlined
def add_units(table: Array, work: Any, rho: Array, out: Array, first: int) -> None:
    """Add the weighted units at ``rho`` to ``out[first:]``. ``table`` is ``Nonlinearity.table``.

    Each pass is a plain loop over the units, which the compiler turns into vector instructions.
    """
    t, steps, corners = work
    for k in range(len(t)):
        t[k] = -table[1, k]
    for j in range(len(rho)):
        value = rho[j]
        for k in range(len(t)):
            t[k] += table[3 + j, k] * value
    for k in range(steps):
        t[k] = _step(t[k], table[2, k])
    for i in range(np.uint64(steps), np.uint64(corners)):  # unsigned: no check for wrapping
        t[i] = _corner(t[i], table[2, i])
    for k in range(corners, len(t)):
        value = t[k]
        for _ in range(int(table[0, k]) - 1):
            t[k] *= value
    for o in range(len(out) - first):
        total = 0.0
        for k in range(len(t)):
            total += table[3 + len(rho) + o, k] * t[k]
        out[first + o] += total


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
    v = np.ones(n + inputs + 1 + len(table) - 3 - q)  # x, u, 1, the units' sums
    work = workspace(table)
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
        add_units(table, work, rho, v, n + inputs + 1)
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
