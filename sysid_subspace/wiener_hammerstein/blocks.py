"""The three blocks in standardised units, as a start is sketched and as a fit is read."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from .._arrays import Array
from ..estimation.basis_functions import values
from ..estimation.data import EstimationData
from ..estimation.predictor import DIVERGED
from ..regression.functions import BasisFunctions
from ..regression.least_squares import ridged, solve
from .rational import Filter, shifted


@dataclass(frozen=True, eq=False)
class Blocks:
    """y = offset + back(f(front(u delayed))).

    A sketch is quick and rough: its filters run straight through the joins of the data.
    """

    data: EstimationData
    delay: int
    front: Filter
    back: Filter
    functions: BasisFunctions
    weights: Array  # f's constant and slope, then the functions' weights
    offset: float = 0.0

    @classmethod
    def around(cls, data: EstimationData, delay: int, front: Filter, back: Filter) -> Blocks:
        """With the hidden signal brought to unit variance, and a straight line for f."""
        blocks = cls(data, delay, front, back, BasisFunctions.none(1), np.array([0.0, 1.0]))
        return replace(blocks, front=front.scaled(1 / (blocks.hidden.std() + 1e-300)))

    @cached_property
    def source(self) -> Array:
        return shifted(self.data.values[:, 1], self.delay)

    @cached_property
    def hidden(self) -> Array:
        return self.front(self.source)

    @cached_property
    def bent(self) -> Array:
        """f of the hidden signal."""
        constant, slope = self.weights[:2]
        return (
            constant
            + slope * self.hidden
            + self.weights[2:] @ values(self.functions, self.hidden[None])
        )

    @cached_property
    def variance(self) -> float:
        """Of the errors."""
        if not max(self.front.radius, self.back.radius) < 1:
            return np.inf
        variance = np.var((self.data.values[:, 0] - self.back(self.bent))[self.data.rows])
        return float(variance) if variance < DIVERGED else np.inf

    def with_f(self, functions: BasisFunctions) -> Blocks:
        """With f made of these functions, at the weights that fit best between the same filters."""
        features = np.vstack([self.hidden, values(functions, self.hidden[None])])
        means, rows = features.mean(axis=1), self.data.rows
        X = np.vstack([self.back(features - means[:, None])[:, rows], np.ones(len(rows))])
        gram = np.nan_to_num(X @ X.T)
        *weights, offset = solve(
            ridged(gram, 1e-11 * gram.diagonal()), X @ self.data.values[rows, 0]
        )
        return replace(
            self, functions=functions, weights=np.append(-means @ weights, weights), offset=offset
        )

    def refiltered(self, front: Filter, back: Filter) -> Blocks:
        """With other filters of any gain, and f fitted afresh."""
        new = Blocks.around(self.data, self.delay, front, back)
        gain = self.hidden.std() * (1 if new.hidden @ self.hidden >= 0 else -1)
        return replace(new, front=new.front.scaled(gain)).with_f(self.functions)
