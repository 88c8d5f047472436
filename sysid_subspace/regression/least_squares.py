"""The damped least-squares loop that every fit here uses."""

from collections.abc import Callable
from typing import NamedTuple, Protocol

import numpy as np
from scipy.linalg import lapack

from .._arrays import Array

FIRST_DAMPING = 1e-4
SLIGHT_DAMPING = 1e-9
SHORTER = 0.4  # of a step that leads uphill: this much is tried before another direction
ATTEMPTS = 8  # at one step, each more strongly damped


class Step(NamedTuple):
    """A path from a point: a share s of the way along it lies at s ``straight`` + s² ``bend``."""

    straight: Array
    promised: float  # the fall in cost at its end
    bend: Array | float = 0.0

    def at(self, share: float) -> Array:
        return share * self.straight + share**2 * self.bend


class LocalModel(Protocol):
    def step(self, damping: float) -> Step | None:
        """A damped step, or None if there is no such step."""


class Quadratic(NamedTuple):
    """A cost near a point, by its Gauss–Newton Hessian and its negative gradient."""

    hessian: Array
    descent: Array

    def step(self, damping: float) -> Step | None:
        diagonal = self.hessian.diagonal()
        if not np.isfinite(self.hessian).all() or not diagonal.any():
            return None
        scale = np.diag(diagonal + 1e-10 * diagonal.max())
        step = solve(self.hessian + damping * scale, self.descent)
        return Step(step, step @ self.descent - 0.5 * step @ self.hessian @ step)


#: A point's cost, and a function that gives a model of the cost near it.
Evaluation = tuple[float, Callable[[], LocalModel]]


class Minimum[Point](NamedTuple):
    point: Point
    cost: float
    stopped: str  #: "converged", "iteration limit", "no descent" or "diverged"
    damping: float
    iterations: int
    trials: int  #: steps that were tried


def minimise[Point](
    start: Point,
    evaluate: Callable[[Point], Evaluation],
    move: Callable[[Point, Array], Point],
    iterations: int,
    tolerance: float,
    damping: float = FIRST_DAMPING,
) -> Minimum[Point]:
    """Levenberg–Marquardt: the best point reached, and why the search ended there.

    It has converged when a step gains less than ``tolerance`` and promises no more. A trial
    whose cost is not finite counts as uphill.
    """
    point, trials = start, 0
    with np.errstate(over="ignore", invalid="ignore", divide="ignore"):
        cost, linearise = evaluate(point)
        if not np.isfinite(cost):
            return Minimum(point, cost, "diverged", damping, 0, 0)
        for done in range(1, iterations + 1):
            model = linearise()
            for attempt in range(ATTEMPTS):
                if (step := model.step(damping)) is None:
                    return Minimum(point, cost, "no descent", damping, done, trials)
                # Damping hides what is to be gained along a narrow valley.
                while step.promised < tolerance and attempt == 0 and damping > SLIGHT_DAMPING:
                    damping /= 100
                    step = model.step(damping) or step
                if (promised := step.promised) < tolerance and attempt > 0:
                    return Minimum(point, cost, "converged", damping, done, trials)
                for length in (1, SHORTER):
                    trial, trials = move(point, step.at(length)), trials + 1
                    trial_cost, trial_linearise = evaluate(trial)
                    if trial_cost < cost:
                        break
                if length < 1:
                    damping = max(damping, SLIGHT_DAMPING) * 4 * 2**attempt
                if trial_cost < cost:
                    break
            else:
                return Minimum(point, cost, "no descent", damping, done, trials)
            gained = cost - trial_cost
            point, cost, linearise = trial, trial_cost, trial_linearise
            if length == 1:
                share = 0.05 if gained > 0.7 * promised else 0.5 if gained > 0.3 * promised else 2
                damping = max(damping * share, 1e-15)
            if max(gained, promised) < tolerance:
                return Minimum(point, cost, "converged", damping, done, trials)
    return Minimum(point, cost, "iteration limit", damping, iterations, trials)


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


def remainder(target: Array, known: Array) -> Array:
    """The part of the target's columns that a constant and the columns ``known`` do not explain."""
    known = np.column_stack([np.ones(len(known)), known])
    for _ in range(2):  # the second pass removes the first one's rounding
        target = target - known @ solve(ridged(known.T @ known), known.T @ target)
    return target


def ridged(gram: Array, penalty: Array | float = 0.0) -> Array:
    """A Gram matrix with a penalty on its diagonal, and enough more to outweigh rounding."""
    result = gram.copy()
    result.flat[:: len(gram) + 1] += penalty + 1e-13 * gram.diagonal() + 1e-30
    return result
