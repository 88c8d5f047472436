"""How sure a model is: its parameters' covariance, and the rivals that fit about as well."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtr, ndtri

from .._arrays import Array
from .coverage import Coverage
from .system import System

NUDGE = 1e-4  # of a standard error: small enough to be linear, and far above rounding
BISECTIONS = 50
SKETCH = 32  # runs that stand for the covariance in a band


@dataclass(frozen=True, eq=False)
class Realisation:
    """A plant in the states that it was fitted in, which have no meaning of their own."""

    system: System  # from the inputs after their delays
    delays: Array  # (inputs,), in samples
    coverage: Coverage


@dataclass(frozen=True, eq=False, repr=False)
class Uncertainty:
    """What the bands and intervals come from."""

    fitted: Realisation  #: the model itself
    places: Array  #: which of the numbers of its system are uncertain
    root: Array  #: (k, places): their covariance is this matrix's transpose times itself
    rivals: tuple[Realisation, ...]  #: of other orders, dimensions or kinds of f
    weights: Array  #: (rivals,): how probable each is; the model has the rest
    scatter: Array  #: (outputs,): the rms of a fresh record's measurements about the true response
    wander: Array  #: (outputs,): the variance that an unbounded disturbance gains in a sample

    @cached_property
    def nudged(self) -> list[System]:
        """The system, moved by ``NUDGE`` times each row of the root."""
        return list(map(self._moved, self.root))

    @cached_property
    def mixing(self) -> Array:
        """(``SKETCH``, k + states): a few random rows whose Gram matrix is the identity on average.

        The first columns are for the rows of the root, and the last for an initial state.
        """
        size = len(self.root) + len(self.fitted.system.states)
        if size <= SKETCH:
            return np.eye(size)
        rows, _ = np.linalg.qr(np.random.default_rng(0).normal(size=(size, SKETCH)))
        return rows.T * np.sqrt(size / SKETCH)

    @cached_property
    def sketch(self) -> list[System]:
        """As :attr:`nudged`, along each row of :attr:`mixing`."""
        return list(map(self._moved, self.mixing[:, : len(self.root)] @ self.root))

    def _moved(self, row: Array) -> System:
        numbers = numbers_of(self.fitted.system)
        numbers[self.places] += NUDGE * row
        return _with_numbers(self.fitted.system, numbers)

    def standard_error(self, quantity: Callable[[System], ArrayLike]) -> Array:
        """Of any smooth function of the system, to first order, from the covariance alone.

        Parameters
        ----------
        quantity : callable
            From a ``System`` to numbers that do not depend on its states, such as poles or gains.

        Returns
        -------
        ndarray
            In the shape of the quantity.
        """
        centre = np.asarray(quantity(self.fitted.system))
        return standard_error(centre, [quantity(other) for other in self.nudged])

    def __repr__(self) -> str:
        return f"The covariance of {len(self.places)} numbers, and {len(self.rivals)} rival models"


def standard_error(centre: Array, nudged: list[ArrayLike]) -> Array:
    """Of a quantity, from its values in the nudged systems; NaN if there are none."""
    if not nudged:
        return np.full(np.shape(centre), np.nan)
    return np.linalg.norm(np.asarray(nudged) - centre, axis=0) / NUDGE


def interval(
    centre: Array, error: Array, rivals: ArrayLike, weights: Array, level: float
) -> tuple[Array, Array]:
    """Quantiles of a mixture: a normal of this standard error about the model and each rival.

    A rival whose value is NaN has no say.
    """
    values = np.concatenate([[centre], np.reshape(rivals, (len(weights), *np.shape(centre)))])
    shares = np.append(1 - weights.sum(), weights).reshape(-1, *[1] * np.ndim(centre))
    shares, values = shares * np.isfinite(values), np.where(np.isfinite(values), values, centre)
    ends = []
    with np.errstate(all="ignore"):
        for tail in ((1 - level) / 2, (1 + level) / 2):
            low, high = (pick(values, axis=0) + ndtri(tail) * error for pick in (np.min, np.max))
            for _ in range(BISECTIONS if len(weights) else 0):
                middle = (low + high) / 2
                below = (shares * ndtr((middle - values) / (error + 1e-300))).sum(axis=0)
                is_short = below < tail * shares.sum(axis=0)
                low, high = np.where(is_short, middle, low), np.where(is_short, high, middle)
            ends.append(low)
    return np.minimum(ends[0], centre), np.maximum(ends[1], centre)


def check_level(level: float) -> None:
    if not 0 < level < 1:
        raise ValueError(f"level must lie between 0 and 1, such as 0.95, not {level}")


def _parts(system: System) -> list[Array]:
    f, functions = system.f, system.f.functions
    matrices = system.linear, system.injection, system.selection, system.offset
    return [
        *matrices,
        f.weights,
        f.slope,
        f.offset,
        functions.directions,
        functions.centres,
        functions.widths,
    ]


def numbers_of(system: System) -> Array:
    return np.concatenate([part.ravel() for part in _parts(system)])


def _with_numbers(system: System, numbers: Array) -> System:
    old = _parts(system)
    pieces = np.split(numbers, np.cumsum([part.size for part in old]))
    parts = [piece.reshape(part.shape) for piece, part in zip(pieces, old, strict=False)]
    linear, injection, selection, constant = parts[:4]
    weights, slope, offset, directions, centres, widths = parts[4:]
    functions = replace(system.f.functions, directions=directions, centres=centres, widths=widths)
    f = replace(system.f, functions=functions, weights=weights, slope=slope, offset=offset)
    return System(linear, injection, selection, constant, f, system.states)
