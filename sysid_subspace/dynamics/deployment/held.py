"""The states that only hold past inputs, which a filter need not estimate."""

from typing import NamedTuple

import numpy as np

from ..._arrays import Array
from ..system import System


class HeldStates(NamedTuple):
    """Under a constant input u, the states at these ``places`` come to gain · u + offset."""

    places: Array
    gain: Array
    offset: Array

    @classmethod
    def of(cls, system: System, tracked: Array) -> HeldStates:
        places = np.setdiff1d(np.arange(system.layout.states), tracked)
        rows = system.linear[places]
        summed = np.linalg.inv(np.eye(len(places)) - rows[:, places])
        return cls(places, summed @ rows[:, system.layout.u], summed @ system.offset[places])


def tracked_states(system: System, gain: Array) -> Array:
    """All but the states that follow exactly from the last few inputs."""
    n = system.layout.states
    depends = system.linear[:n, :n] != 0
    exact = ~(system.injection[:n].any(axis=1) | gain.any(axis=1))
    held = np.zeros(n, dtype=bool)
    while (more := exact & ~held & ~depends[:, ~held].any(axis=1)).any():
        held |= more
    return np.flatnonzero(~held)
