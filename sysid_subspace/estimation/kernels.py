"""Compiled products with a Jacobian, span by span. Importing this loads numba.

J is (samples · outputs, theta + states): its last columns are by the initial state of the span
that a row lies in. ``ends`` gives each span's first and last row.
"""

from functools import partial

import numpy as np

from .._arrays import Array
from ..dynamics import lanes
from ..dynamics.kernels import FAST, compiled, inlined

BLOCK = 96  # rows of J that are multiplied while they are in the cache
TILE = 4  # rows of Jᵀ J that are summed at once


@inlined
def _add_tiles(block: Array, first: int, last: int, begin: int, end: int, sums: Array) -> None:
    """Add the products over some rows of a block to a lower triangle's rows from begin to end."""
    for p in range(0, end, lanes.count(block)):
        for i in range(max(p, begin), end, TILE):
            a, b = lanes.load(sums, i, p), lanes.load(sums, i + 1, p)
            c, d = lanes.load(sums, i + 2, p), lanes.load(sums, i + 3, p)
            for t in range(np.uint64(first), np.uint64(last)):
                row = lanes.load(block, t, p)
                a += block[t, np.uint64(i)] * row
                b += block[t, np.uint64(i + 1)] * row
                c += block[t, np.uint64(i + 2)] * row
                d += block[t, np.uint64(i + 3)] * row
            lanes.store(sums, i, p, a)
            lanes.store(sums, i + 1, p, b)
            lanes.store(sums, i + 2, p, c)
            lanes.store(sums, i + 3, p, d)


@compiled
def products(J: Array, residuals: Array, ends: Array, size: int) -> tuple[Array, Array]:
    """Jᵀ J of the first ``size`` columns, and [the others, the residuals]ᵀ J over each span.

    For a tall J this is nearly twice as quick as BLAS.
    """
    width, shared = J.shape[1], size // TILE * TILE
    block = lanes.zeros(BLOCK, width + 1, J)
    sums = lanes.zeros(block.shape[1], width + 1, J)
    by_span, span = np.zeros((len(ends), width + 1 - size, width)), 0
    for first in range(0, len(J), BLOCK):
        last = min(first + BLOCK, len(J))
        for t in range(last - first):
            for p in range(width):
                block[t, p] = J[np.uint64(first + t), p]
            block[t, width] = residuals[first + t]
        _add_tiles(block, 0, last - first, 0, shared, sums)
        while span < len(ends) and ends[span, 0] < last:
            begin, end = max(ends[span, 0], first), min(max(ends[span, 1], first), last)
            _add_tiles(block, begin - first, end - first, shared, width + 1, sums)
            if end < min(ends[span, 1], len(J)):
                break
            for i in range(size, width + 1):
                for p in range(width):
                    by_span[span, i - size, p] = sums[max(i, p), min(i, p)]
            for i in range(size, width + 1):
                for p in range(width + 1):
                    sums[i, p] = 0.0
            span += 1
    gram = np.empty((size, size))
    for i in range(size):
        for p in range(size):
            gram[i, p] = sums[max(i, p), min(i, p)]
    return gram, by_span


@partial(compiled, fastmath=FAST | {"reassoc"})
def back_projected(J: Array, errors: Array, ends: Array, step: Array, size: int) -> Array:
    """Jᵀ (errors + J step). Both vectors hold ``size`` entries of theta, then each span's state."""
    width, result = J.shape[1], np.zeros(len(step))
    own, total = np.empty(width, J.dtype), np.zeros(width, J.dtype)
    for span in range(len(ends)):
        shift = span * (width - size)
        for p in range(width):
            own[p], total[p] = step[p if p < size else p + shift], 0.0
        for row in range(max(ends[span, 0], 0), min(ends[span, 1], len(J))):
            value = J.dtype.type(errors[row])
            for p in range(width):
                value += J[row, p] * own[p]
            for p in range(width):
                total[p] += value * J[row, p]
        for p in range(width):
            result[p if p < size else p + shift] += total[p]
    return result
