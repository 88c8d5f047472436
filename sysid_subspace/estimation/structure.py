"""A plant with parameters to fit: what a family supplies, and what the engine may do with it."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Self

import numpy as np

from .._arrays import Array
from ..dynamics.flow import Layout
from ..regression.functions import BasisFunctions
from ..regression.nonlinearity import Nonlinearity
from ..signals.lags import lagged
from .data import EstimationData

if TYPE_CHECKING:
    from .fit import Fit

VAGUE = 1e-2  # the precision of a prior that only keeps a standardised parameter finite
COUNTS = {"x": "states", "u": "inputs", "rho": "directions", "w": "channels"}


@dataclass(frozen=True, eq=False)
class Basis:
    """f as weighted basis functions, each of which adds to one channel w."""

    functions: BasisFunctions
    weights: Array  # (K,)
    channels: Array  # (K,)
    precision: Array  # (K,): of the prior on each weight

    @classmethod
    def none(cls) -> Basis:
        return cls(BasisFunctions.none(0), np.zeros(0), np.zeros(0, dtype=np.int64), np.zeros(0))

    def __len__(self) -> int:
        return len(self.functions)

    def __getitem__(self, chosen: Array) -> Basis:
        parts = self.weights, self.channels, self.precision
        return Basis(self.functions[chosen], *(part[chosen] for part in parts))

    def plus(self, functions: BasisFunctions, channel: int, weights: Any = 0.0) -> Basis:
        """With more functions in one channel."""
        ones = np.ones(len(functions), dtype=np.int64)
        return Basis(
            self.functions + functions,
            np.append(self.weights, ones * weights),
            np.append(self.channels, ones * channel),
            np.append(self.precision, ones * VAGUE),
        )

    def over(self, matrix: Array, shift: Array | None = None) -> Basis:
        """Over new variables, where the old ones are matrix · new + shift."""
        return replace(self, functions=self.functions.over(matrix, shift))

    def support(self, channel: int) -> Array:
        """The mask of the directions that a channel depends on."""
        return self.functions.directions[self.channels == channel].any(axis=0)

    def function(self, channels: int) -> Nonlinearity:
        weights = self.weights[:, None] * (self.channels[:, None] == np.arange(channels))
        slope = np.zeros((self.functions.directions.shape[1], channels))
        return Nonlinearity(self.functions, weights, slope, np.zeros(channels))


@dataclass(frozen=True, eq=False)
class Taps:
    """The graph's inputs are ``mixing`` times these lags of the plant's inputs."""

    inputs: Array
    lags: Array
    mixing: Array
    _last: list[Any] = field(default_factory=list, init=False)  # many fits in a row share one drive

    def by_input(self, inputs: int) -> list[Array]:
        """The lags of each of the plant's inputs."""
        return [self.lags[self.inputs == i] for i in range(inputs)]

    def drive(self, data: EstimationData) -> Array:
        """(rows, the graph's inputs), at the fitted samples."""
        for source, drive in self._last[:]:
            if source is data:
                return drive
        drive = (
            lagged(data.values, data.rows, data.outputs + self.inputs, self.lags) @ self.mixing.T
        )
        self._last[:] = [(data, drive)]
        return drive


class Placement(NamedTuple):
    """Where a nonlinearity may sit: masks over the signals that it reads, and that it adds to."""

    reads: Array
    pushes: Array


@dataclass(frozen=True, eq=False)
class Structure(ABC):
    """A flow graph in standardised units, with a mask of the entries that are parameters.

    The columns of e hold the observer's gain, which is a parameter if the noise model says so.
    """

    family: ClassVar[str]

    layout: Layout
    matrix: Array
    free: Array
    basis: Basis
    taps: Taps
    integrators: int  # how many poles lie at 1 exactly

    @abstractmethod
    def start_prior(self, data: EstimationData, rows: Array) -> tuple[Array, Array]:
        """The mean of the state before each of these samples, (rows, states); its precision."""

    def neighbours(self, fit: Fit, rng: np.random.Generator) -> Iterator[Fit]:
        """Starts with other orders or delays than ``fit``."""
        return iter(())

    def other_integrators(self, fit: Fit) -> Iterator[Fit]:
        """Starts with a pole that is slow on the scale of the record made exact, or one freed."""
        return iter(())

    def placements(self) -> list[Placement]:
        """Where one more direction may go."""
        return []

    def conditioned(self, fit: Fit) -> Fit:
        """The same plant as ``fit``, in coordinates that suit the optimiser."""
        return fit

    def resonances(self) -> list[tuple[Array, float]]:
        """The states of each resonance that has entries of its own, and its rate of growth."""
        return []

    def is_allowed(self) -> bool:
        """Whether the family admits a structure that a move of the engine has made."""
        return True

    @property
    def penalty(self) -> float:
        """Added to the score, for what a user would rather do without."""
        return 0.0

    @property
    def parameters(self) -> int:
        """About how many the data must determine."""
        functions, channels = self.basis.functions, self.basis.channels
        reads = np.array([self.basis.support(j).sum() for j in range(self.layout.channels)])
        shapes = reads[channels[functions.free]].sum() + len(functions.free)
        weights = np.minimum(
            np.bincount(functions.groups), 2 + np.bincount(functions.groups) // 2
        ).sum()
        return int(self.free.sum() + weights + shapes) - self.dimension - self.layout.channels

    @property
    def gain_pattern(self) -> Array:
        """(states, outputs): which entries of an observer's gain are parameters."""
        return np.ones((self.layout.states, self.layout.outputs), dtype=bool)

    @property
    def dimension(self) -> int:
        return self.layout.directions

    @cached_property
    def f(self) -> Nonlinearity:
        return self.basis.function(self.layout.channels)

    def having(self, rows: Any, columns: Any, values: Any, free: Any = None) -> Self:
        """With a block of the matrix set, and of the mask if ``free`` is given."""
        matrix, mask = self.matrix.copy(), self.free.copy()
        matrix[rows, columns] = values
        if free is not None:
            mask[rows, columns] = free
        return replace(self, matrix=matrix, free=mask)

    def extended(self, kind: str, count: int = 1) -> Self:
        """With more signals after those of one kind ("x", "u", "rho" or "w"), unconnected."""
        if count == 0:
            return replace(self, matrix=self.matrix.copy(), free=self.free.copy())
        end, size = getattr(self.layout, kind).stop, self.layout.size
        layout = self._counted(kind, count)
        old = np.arange(size) + count * (np.arange(size) >= end)
        matrix, free = (np.zeros((layout.size,) * 2, dtype=kind) for kind in (float, bool))
        matrix[old[:, None], old], free[old[:, None], old] = self.matrix, self.free
        basis = self.basis
        if kind == "rho":
            basis = basis.over(np.eye(self.dimension, layout.directions))
        return replace(self, layout=layout, matrix=matrix, free=free, basis=basis)

    def without(self, kind: str, index: int) -> Self:
        """With one direction or one channel of f cut out."""
        kept = np.delete(np.arange(self.layout.size), getattr(self.layout, kind).start + index)
        matrix, free = self.matrix[kept[:, None], kept], self.free[kept[:, None], kept]
        if kind == "rho":
            basis = self.basis.over(np.delete(np.eye(self.dimension), index, axis=1))
        else:
            basis = self.basis[self.basis.channels != index]
            basis = replace(basis, channels=basis.channels - (basis.channels > index))
        return replace(self, layout=self._counted(kind, -1), matrix=matrix, free=free, basis=basis)

    def _counted(self, kind: str, more: int) -> Layout:
        return replace(self.layout, **{COUNTS[kind]: getattr(self.layout, COUNTS[kind]) + more})

    def closed(self) -> Array:
        """The matrix with y substituted, and rho outside the rows of w."""
        at = self.layout
        matrix = self.matrix + self.matrix[:, at.y] @ self.matrix[at.y]
        matrix += matrix[:, at.rho] @ matrix[at.rho]
        matrix[:, at.y] = matrix[:, at.rho] = 0
        matrix[at.w] = self.matrix[at.w]
        return matrix

    def unrolled(self, delays: Array) -> tuple[Layout, Array, list[tuple[int, int]]]:
        """The closed graph, driven by the plant's inputs after these ``delays``.

        Their later lags become states after the plant's own, and are listed as (input, lag).
        """
        own, taps = self.layout, self.taps
        deepest = [lags.max(initial=0) for lags in taps.by_input(len(delays))]
        held = [(i, lag + 1) for i, last in enumerate(deepest) for lag in range(delays[i], last)]
        at = replace(own, states=own.states + len(held), inputs=len(delays))
        pairs = held + [(i, int(delay)) for i, delay in enumerate(delays)]
        place = {pair: own.states + index for index, pair in enumerate(pairs)}
        old = np.zeros((own.size, at.size))  # each old signal, in the new ones
        old[own.x, own.x], old[own.one :, at.one :] = np.eye(own.states), np.eye(own.size - own.one)
        old[own.u, [place[pair] for pair in zip(taps.inputs, taps.lags, strict=True)]] = taps.mixing
        matrix, closed = np.zeros((at.size, at.size)), self.closed() @ old
        matrix[own.x], matrix[at.one :] = closed[own.x], closed[own.one :]
        for i, lag in held:
            matrix[place[i, lag], place[i, lag - 1]] = 1
        return at, matrix, held

    def poles(self, gradient: Array | None = None) -> Array:
        """Of the plant linearised where the basis functions' sums have this gradient.

        Without one, they are of the linear part alone.
        """
        at, matrix = self.layout, self.closed()
        A = matrix[at.x, at.x]
        if gradient is not None:
            A = A + matrix[at.x, at.w] @ (matrix[at.w, at.rho] + gradient) @ matrix[at.rho, at.x]
        return np.linalg.eigvals(A if np.isfinite(A.sum()) else np.nan_to_num(A))

    def growth_rate(self, gradient: Array) -> float:
        """The log of the largest size among :meth:`poles`."""
        return float(np.log(abs(self.poles(gradient)).max(initial=1e-300)))


def blank(layout: Layout) -> tuple[Array, Array]:
    """A matrix and a mask with nothing connected, except that the predictions are the outputs."""
    matrix = np.zeros((layout.size, layout.size))
    matrix[layout.e, layout.y] = np.eye(layout.outputs)
    return matrix, np.zeros(matrix.shape, dtype=bool)
