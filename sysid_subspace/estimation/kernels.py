"""Compiled products with a Jacobian, span by span. Importing this loads numba.

J is (samples · outputs, theta + states): its last columns are by the initial state of the span
that a row lies in. ``ends`` gives each span's first and last row.
"""

import numpy as np

from .._arrays import Array
from ..dynamics.kernels import compiled


@compiled
def add_span_products(J: Array, residuals: Array, ends: Array, products: Array) -> None:
    """Add [the initial state's columns, the residuals]ᵀ J over each span to ``products``."""
    states = products.shape[1] - 1
    for span in range(len(ends)):
        first, last = max(ends[span, 0], 0), min(ends[span, 1], len(J))
        if first < last:
            left = np.empty((last - first, states + 1), J.dtype)
            for row in range(first, last):
                for i in range(states):
                    left[row - first, i] = J[row, J.shape[1] - states + i]
                left[row - first, states] = residuals[row]
            product = np.dot(left.T, J[first:last])
            for i in range(states + 1):
                for p in range(J.shape[1]):
                    products[span, i, p] += product[i, p]


@compiled
def back_projected(J: Array, errors: Array, ends: Array, step: Array, size: int) -> Array:
    """Jᵀ (errors + J step). Both vectors hold ``size`` entries of theta, then each span's state."""
    width, result = J.shape[1], np.zeros(len(step))
    own, total = np.empty(width, J.dtype), np.zeros(width, J.dtype)
    for span in range(len(ends)):
        shift = span * (width - size)
        for p in range(width):
            own[p], total[p] = step[p if p < size else p + shift], 0.0
        for row in range(ends[span, 0], ends[span, 1]):
            value = J.dtype.type(errors[row])
            for p in range(width):
                value += J[row, p] * own[p]
            for p in range(width):
                total[p] += value * J[row, p]
        for p in range(width):
            result[p if p < size else p + shift] += total[p]
    return result
