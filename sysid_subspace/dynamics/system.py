"""The one state-space form that every model takes: a linear system around f."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from .._arrays import Array
from ..regression.nonlinearity import Nonlinearity

_NONE = np.empty((0, 0))


class Run(NamedTuple):
    Y: Array
    rho: Array
    X: Array  # the state before each sample, if asked for
    end: Array  # the state after the last


@dataclass(frozen=True, eq=False)
class System:
    """[x(t+1), y(t)] = linear · v + injection · f(selection · v) + offset, with v = [x, u](t)."""

    linear: Array
    injection: Array
    selection: Array
    offset: Array
    f: Nonlinearity
    states: list[str]

    def at(self, V: Array) -> Array:
        """[x(t+1), y(t)] for each row v."""
        nonlinear = self.f.values(V @ self.selection.T)
        return V @ self.linear.T + nonlinear @ self.injection.T + self.offset

    def jacobians(self, rho: Array) -> Array:
        """[[A, B], [C, D]] for each row of rho, on which alone they depend."""
        return self.linear + self.injection @ self.f.gradients(rho) @ self.selection

    @cached_property
    def packed(self) -> tuple[Array, Array, Array, Array]:
        """For the kernels: a sparse map from [v, 1, units] to [rho, x(t+1), y], and the units."""
        linear = self.linear + self.injection @ self.f.slope.T @ self.selection
        offset = self.offset + self.injection @ self.f.offset
        matrix = np.vstack(
            [
                np.pad(self.selection, ((0, 0), (0, 1 + len(self.f.offset)))),
                np.column_stack([linear, offset, self.injection]),
            ]
        )
        rows, index = np.nonzero(matrix)
        ends = np.searchsorted(rows, np.arange(len(matrix) + 1))
        return ends.astype(np.uint32), index.astype(np.uint32), matrix[rows, index], self.f.table

    def run(
        self, x: Array, U: Array, measured: Array = _NONE, gain: Array = _NONE, states: bool = False
    ) -> Run:
        """Run from state x. While ``measured`` lasts, gain · (y − ŷ) corrects the state."""
        from .kernels import run

        x, U, measured, gain = (np.array(a, float, order="C") for a in (x, U, measured, gain))
        Y = np.empty((len(U), len(self.linear) - len(x)))
        rho, X = np.empty((len(U), len(self.selection))), np.empty((len(U) * states, len(x)))
        run(*self.packed, gain, x, U, measured, Y, rho, X)
        return Run(Y, rho, X, x)

    def run_ahead(self, X: Array, U: Array, steps: int) -> Array:
        """For each state X[t], the last output of a free run through U[t : t + steps]."""
        from .kernels import run_ahead

        outputs = len(self.linear) - len(self.states)
        last, scratch = np.empty((len(X), outputs)), np.empty((steps, outputs))
        rho = np.empty((steps, len(self.selection)))
        run_ahead(*self.packed, X.copy(), np.array(U, order="C"), scratch, rho, last)
        return last
