"""The work that a search has done, counted so that a call repeats exactly on any machine."""

import threading

from .fit import Fit

# A Gauss–Newton step, in seconds on the benchmarks' machine:
STEP = 4.5e-4  # whatever its size
TRIAL = 2e-4  # likewise, for each step that is tried in vain
SAMPLE = 3e-7  # for the runs of a trial
PROPAGATION = 1.35e-10  # for each sample, derivative and entry of the graph
PRODUCT = 1.8e-11  # for each error and entry of the Hessian

INHERITED = 0.5  # of a search's effort


class Effort:
    def __init__(self, seconds: float = 0.0) -> None:
        self._nanoseconds, self._lock = round(1e9 * seconds), threading.Lock()

    @property
    def seconds(self) -> float:
        """Nominal ones, of one core."""
        return self._nanoseconds / 1e9

    def inherit(self, other: Effort) -> None:
        """A search that follows another has less to spend."""
        self._nanoseconds = max(self._nanoseconds, round(INHERITED * other._nanoseconds))

    def spend(self, fit: Fit, steps: int, trials: int = 0) -> None:
        """Whole numbers, since their sum does not depend on which thread comes first."""
        retries = max(trials - steps, 0) * (TRIAL + SAMPLE * len(fit.data))
        cost = round(1e9 * (steps * step_cost(fit) + retries))
        with self._lock:
            self._nanoseconds += cost


def step_cost(fit: Fit) -> float:
    """In nominal seconds."""
    parameters = fit.predictor.parameters
    width = len(parameters.theta) + parameters.graph.layout.states
    each = PROPAGATION * width * len(parameters.graph.entries)
    return STEP + len(fit.data) * (SAMPLE + each + PRODUCT * fit.data.outputs * width**2)
