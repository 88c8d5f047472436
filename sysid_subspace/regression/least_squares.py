"""The damped least-squares loop that every fit here uses."""

from collections.abc import Callable
from typing import TypeVar

import numpy as np
from scipy.linalg import lapack

from .._arrays import Array

Point = TypeVar("Point")
#: A point's cost, and a function that gives the Gauss–Newton matrix and the downhill gradient.
Evaluation = tuple[float, Callable[[], tuple[Array, Array]]]


def minimise(
    start: Point,
    evaluate: Callable[[Point], Evaluation],
    move: Callable[[Point, Array], Point],
    iterations: int,
    tolerance: float,
) -> tuple[Point, float]:
    """Levenberg–Marquardt: the best point reached, and its cost.

    It stops when a step gains less than ``tolerance`` and promises no more, or when no step
    gains at all. A trial whose cost is not finite counts as uphill.
    """
    point, damping = start, 1e-4
    with np.errstate(over="ignore", invalid="ignore", divide="ignore"):
        cost, linearise = evaluate(point)
        for _ in range(iterations if np.isfinite(cost) else 0):
            curvature, downhill = linearise()
            diagonal = np.diag(curvature)
            if not np.isfinite(curvature).all() or not diagonal.any():
                break
            scale = np.diag(diagonal + 1e-10 * diagonal.max())
            for attempt in range(8):
                step = solve(curvature + damping * scale, downhill)
                promised = step @ downhill - 0.5 * step @ curvature @ step
                if promised < tolerance and attempt > 0:
                    return point, cost
                trial = move(point, step)
                trial_cost, trial_linearise = evaluate(trial)
                if trial_cost < cost:
                    break
                damping = max(damping, 1e-9) * 4 * 2**attempt
            else:
                break
            gained = cost - trial_cost
            point, cost, linearise = trial, trial_cost, trial_linearise
            damping *= 0.05 if gained > 0.7 * promised else 0.5 if gained > 0.3 * promised else 2
            damping = max(damping, 1e-15)
            if max(gained, promised) < tolerance:
                break
    return point, cost


def solve(matrix: Array, right: Array) -> Array:
    """Solve normal equations, taking the smallest solution where they are singular."""
    if len(matrix) == 0:
        return right
    _, solution, failed = lapack.dposv(matrix, right, lower=1)
    if not failed:
        return solution
    scale = np.sqrt(np.maximum(np.diag(matrix), 1e-300))
    scaled = np.nan_to_num(matrix / scale / scale[:, None])
    inverse = np.linalg.pinv(scaled, 1e-13, hermitian=True)
    return inverse / scale / scale[:, None] @ right


def ridged(gram: Array, penalty: Array | float = 0.0) -> Array:
    """A Gram matrix with a penalty on its diagonal, and enough more to outweigh rounding."""
    result = gram.copy()
    result.flat[:: len(gram) + 1] += penalty + 1e-13 * gram.diagonal() + 1e-30
    return result
