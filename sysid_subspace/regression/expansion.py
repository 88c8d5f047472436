"""F(x) = c + L x + f(W x) in whitened coordinates, in the form that the searches move."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.linalg import qr

from .._arrays import Array
from .functions import BasisFunctions
from .nonlinearity import Nonlinearity, chunks
from .whitening import unit_rows

STEP_ROWS = 3  # for each regressor: the fewest rows that lie on the flank of a step
WIDEST_FLOOR = 0.1  # of rho's deviation: however few the rows, a step may be this narrow


@dataclass(frozen=True, eq=False)
class Expansion:
    """Linear in ``coefficients``; W and the free functions make up its *shape*."""

    W: Array  # (q, p), unit rows
    functions: BasisFunctions
    coefficients: Array  # (1 + p + K, m): the constant, the linear term, the functions' weights

    @classmethod
    def linear(cls, coefficients: Array) -> Expansion:
        return cls(np.zeros((0, len(coefficients) - 1)), BasisFunctions.none(0), coefficients)

    @property
    def dimension(self) -> int:
        return len(self.W)

    @property
    def affine(self) -> int:
        """How many coefficients come before the functions' weights."""
        return 1 + self.W.shape[1]

    @property
    def weights(self) -> Array:
        return self.coefficients[self.affine :]

    @property
    def f(self) -> Nonlinearity:
        slope = np.zeros((self.dimension, self.coefficients.shape[1]))
        return Nonlinearity(self.functions, self.weights, slope, self.coefficients[0])

    def __call__(self, X: Array) -> Array:
        """(m, N) from (p, N)."""
        return self.coefficients[1 : self.affine].T @ X + self.f.values((self.W @ X).T).T

    def moved(self, change: Array, rows: int) -> Expansion:
        """After a change of shape, ordered as in :meth:`Design.by_shape`.

        A step stays wide enough to hold a few of the rows for each regressor: only those can
        steer W, or tell how sure it is.
        """
        W = unit_rows(self.W + change[: self.W.size].reshape(self.W.shape))
        narrowest = min(STEP_ROWS * self.affine / rows, WIDEST_FLOOR)
        functions = self.functions.moved(change[self.W.size :], narrowest)
        return Expansion(W, functions, self.coefficients)

    def plus(self, functions: BasisFunctions) -> Expansion:
        """The same function, with more basis functions at zero weight."""
        coefficients = np.pad(self.coefficients, ((0, len(functions)), (0, 0)))
        return Expansion(self.W, self.functions + functions, coefficients)

    def with_linear(self, linear: Array) -> Expansion:
        """With these coefficients added to the constant and the linear term."""
        extra = np.pad(linear, ((0, len(self.functions)), (0, 0)))
        return replace(self, coefficients=self.coefficients + extra)

    def only(self, chosen: Array) -> Expansion:
        """With the functions that a boolean mask chooses."""
        coefficients = np.vstack([self.coefficients[: self.affine], self.weights[chosen]])
        return Expansion(self.W, self.functions[chosen], coefficients)

    def widened(self, direction: Array, functions: BasisFunctions) -> Expansion:
        """The same function, with one more direction and basis functions of that one variable."""
        axes = np.eye(self.dimension + 1)
        W = np.vstack([self.W, direction])
        return Expansion(W, self.functions.over(axes[:-1]), self.coefficients).plus(
            functions.over(axes[-1:])
        )

    def narrowed(self, X: Array) -> Expansion:
        """With the direction dropped along which the gradient varies least."""
        gradients = self.f.gradients((self.W @ X).T) @ self.W
        gradients = (gradients - gradients.mean(axis=0)).reshape(-1, len(X))
        kept = np.linalg.eigh(gradients.T @ gradients)[1][:, ::-1][:, : self.dimension - 1]
        projected = self.W @ kept @ kept.T
        best_rows = np.sort(qr(projected.T, mode="r", pivoting=True)[1][: self.dimension - 1])
        W = unit_rows(projected[best_rows])
        return replace(self, W=W, functions=self.functions.over(projected @ np.linalg.pinv(W)))

    def designs(self, X: Array) -> Iterator[tuple[slice, Design]]:
        """The design of one chunk of columns after another."""
        return ((part, Design(self, X[:, part])) for part in chunks(X.shape[1]))


class Design:
    """An expansion's derivatives by its parameters, at the columns of X."""

    def __init__(self, expansion: Expansion, X: Array) -> None:
        self.expansion, self.X, self.functions = expansion, X, expansion.functions
        self.rho = expansion.W @ X
        self.t = self.functions.arguments(self.rho)
        self.values = self.functions.values(self.t)
        #: (1 + p + K, N): the derivatives by the coefficients
        self.features = np.concatenate([np.ones((1, X.shape[1])), X, self.values])

    @cached_property
    def slopes(self) -> Array:
        return self.functions.slopes(self.t, self.values)

    def by_rho(self, weights: Array) -> Array:
        """(q, N): the gradient of the output that has these weights."""
        return (self.functions.directions.T * weights) @ self.slopes

    def by_shape(self, weights: Array) -> Array:
        """(q p + 2 free, N): derivatives by W, whose rows keep unit length, and by the shapes."""
        tangent = self.X - self.expansion.W[:, :, None] * self.rho[:, None]
        tangent *= self.by_rho(weights)[:, None]
        by_W = tangent.reshape(self.expansion.W.size, self.X.shape[1])
        if len(self.functions.free) == 0:
            return by_W
        by_free = self.functions.free_derivatives(self.t, self.values, self.slopes)
        return np.vstack([by_W, by_free * np.tile(weights[self.functions.free], 2)[:, None]])
