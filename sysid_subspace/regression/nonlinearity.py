"""f, the static nonlinearity of every model."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from .._arrays import Array, as_numbers, squeeze
from .functions import BasisFunctions

SHAPE, CENTRE, WIDTH, DIRECTIONS = range(4)  # the rows of f's table; the weights come last
CHUNK = 2048  # columns at a time: the functions' values then stay in the processor's cache


def chunks(count: int) -> list[slice]:
    return [slice(start, start + CHUNK) for start in range(0, max(count, 1), CHUNK)]


class Function(ABC):
    """A map from q variables to m outputs, with its derivatives."""

    @property
    @abstractmethod
    def shape(self) -> tuple[int, int]:
        """(q, m)."""

    @abstractmethod
    def values(self, rho: Array) -> Array:
        """(N, m) from (N, q), unchecked."""

    @abstractmethod
    def gradients(self, rho: Array) -> Array:
        """(N, m, q) from (N, q), unchecked."""

    def __call__(self, rho: ArrayLike) -> Array:
        """f at points (N, q) or at one point (q,); with one variable, also (N,) or a number."""
        points = as_numbers(rho, "rho", gaps=True)
        q, outputs = self.shape
        if q == 1 and (points.ndim < 2 or points.shape[-1] != 1):
            points = points[..., None]
        if points.shape[-1:] != (q,):
            raise ValueError(f"rho must have shape (N, {q}), not {points.shape}")
        shape = points.shape[:-1]
        values = self.values(points.reshape(int(np.prod(shape)), q))
        return squeeze(values.reshape(*shape, outputs))[()]


@dataclass(frozen=True, eq=False, repr=False)
class Nonlinearity(Function):
    """f(rho) = offset + rho · slope + a weighted sum of basis functions."""

    functions: BasisFunctions
    weights: Array  #: (K, m)
    slope: Array  #: (q, m)
    offset: Array  #: (m,)

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.slope), len(self.offset)

    def values(self, rho: Array) -> Array:
        values = rho @ self.slope + self.offset
        for part in chunks(len(rho)):
            values[part] += (
                self.functions.values(self.functions.arguments(rho[part].T)).T @ self.weights
            )
        return values

    def gradients(self, rho: Array) -> Array:
        t = self.functions.arguments(rho.T)
        slopes = self.functions.slopes(t, self.functions.values(t))
        by_unit = self.weights[:, :, None] * self.functions.directions[:, None, :]
        return np.tensordot(slopes, by_unit, (0, 0)) + self.slope.T

    def over(self, matrix: Array, shift: Array) -> Nonlinearity:
        """The same function of new variables, where the old ones are matrix · new + shift."""
        functions, offset = self.functions.over(matrix, shift), self.offset + shift @ self.slope
        return Nonlinearity(functions, self.weights, matrix.T @ self.slope, offset)

    @cached_property
    def table(self) -> Array:
        """For compiled loops: rows of shapes, centres, widths, directions and weights, with a
        column for each function."""
        functions = self.functions
        rows = (
            functions.shapes,
            functions.centres,
            functions.widths,
            functions.directions.T,
            self.weights.T,
        )
        return np.ascontiguousarray(np.vstack(rows), dtype=float)

    def __repr__(self) -> str:
        return self.functions.describe()
