"""The work that a search has done, counted so that a call repeats exactly on any machine."""

import threading

from .fit import Fit

# A Gauss–Newton step, in seconds on the benchmarks' machine:
STEP = 4.5e-4  # whatever its size
SAMPLE = 3e-7  # for the runs
PROPAGATION = 1.7e-10  # for each sample, derivative and entry of the graph
PRODUCT = 2.8e-11  # for each error and entry of the Hessian


class Effort:
    def __init__(self) -> None:
        self._nanoseconds, self._lock = 0, threading.Lock()

    @property
    def seconds(self) -> float:
        """Nominal ones, of one core."""
        return self._nanoseconds / 1e9

    def spend(self, fit: Fit, steps: int) -> None:
        """Whole numbers, since their sum does not depend on which thread comes first."""
        cost = round(1e9 * steps * step_cost(fit))
        with self._lock:
            self._nanoseconds += cost


def step_cost(fit: Fit) -> float:
    """In nominal seconds."""
    parameters = fit.predictor.parameters
    width = len(parameters.theta) + parameters.graph.layout.states
    each = PROPAGATION * width * len(parameters.graph.entries)
    return STEP + len(fit.data) * (SAMPLE + each + PRODUCT * fit.data.outputs * width**2)
