"""The uncertainty of a model's parameters."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from .._arrays import Array
from .system import System

NUDGE = 1e-4  # of a standard error: small enough to be linear, and far above rounding


@dataclass(frozen=True, eq=False, repr=False)
class Covariance:
    """Of the numbers that make up ``system``: the model, in the states that it was fitted in.

    Those states have no meaning of their own, so ask only for what does not depend on them, such
    as poles, gains and responses.
    """

    system: System
    places: Array  #: which of the system's numbers are uncertain
    root: Array  #: (k, places): the covariance is this matrix's transpose times itself

    @classmethod
    def of(cls, system: System, nudged: list[System]) -> "Covariance":
        """From systems that are each off by ``NUDGE`` times a row of the root."""
        root = np.array([_numbers(other) - _numbers(system) for other in nudged]) / NUDGE
        places = np.flatnonzero(root.any(axis=0))
        return cls(system, places, root[:, places])

    def nudged(self) -> Iterator[System]:
        """The system moved a little way along each row of the root."""
        for row in self.root:
            numbers = _numbers(self.system)
            numbers[self.places] += NUDGE * row
            yield _with_numbers(self.system, numbers)

    def standard_error(self, quantity: Callable[[System], ArrayLike]) -> Array:
        """Of any smooth function of the system, to first order, in the shape of its value."""
        centre = np.asarray(quantity(self.system))
        changes = [abs(np.asarray(quantity(other)) - centre) for other in self.nudged()]
        return np.linalg.norm(changes, axis=0) / NUDGE

    def __repr__(self) -> str:
        return f"The covariance of {len(self.places)} numbers of a model"


def _parts(system: System) -> list[Array]:
    f, units = system.f, system.f.units
    matrices = system.linear, system.injection, system.selection, system.offset
    return [*matrices, f.weights, f.slope, f.offset, units.directions, units.centres, units.widths]


def _numbers(system: System) -> Array:
    return np.concatenate([part.ravel() for part in _parts(system)])


def _with_numbers(system: System, numbers: Array) -> System:
    old = _parts(system)
    pieces = np.split(numbers, np.cumsum([part.size for part in old]))
    parts = [piece.reshape(part.shape) for piece, part in zip(pieces, old, strict=False)]
    linear, injection, selection, constant, weights, slope, offset, directions, centres, widths = (
        parts
    )
    units = replace(system.f.units, directions=directions, centres=centres, widths=widths)
    f = replace(system.f, units=units, weights=weights, slope=slope, offset=offset)
    return System(linear, injection, selection, constant, f, system.states)
