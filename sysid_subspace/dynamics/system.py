"""The one state-space form that every model takes: a linear system around f."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from .._arrays import Array
from ..regression.nonlinearity import Nonlinearity
from ..signals.lags import lag_name
from .flow import UNMEASURED, FlowGraph, Layout, whole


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

    @cached_property
    def layout(self) -> Layout:
        n, (rows, columns) = len(self.states), self.linear.shape
        return Layout(n, columns - n, *self.f.shape, rows - n)

    def at(self, V: Array) -> Array:
        """[x(t+1), y(t)] for each row v."""
        nonlinear = self.f.values(V @ self.selection.T)
        return V @ self.linear.T + nonlinear @ self.injection.T + self.offset

    def terminals(self, V: Array) -> Array:
        """[u, y] for each row v."""
        n = len(self.states)
        return np.hstack([V[:, n:], self.at(V)[:, n:]])

    def jacobians(self, rho: Array) -> Array:
        """[[A, B], [C, D]] for each row of rho, on which alone they depend."""
        return self.linear + self.injection @ self.f.gradients(rho) @ self.selection

    def flow_matrix(self) -> Array:
        """The matrix of a :class:`FlowGraph` whose predictions are the outputs."""
        at = self.layout
        matrix, rows = np.zeros((at.size, at.size)), np.r_[at.x, at.y]
        matrix[rows, at.v], matrix[rows, at.w] = self.linear, self.injection
        matrix[rows, at.one], matrix[at.rho, at.v] = self.offset, self.selection
        matrix[at.w, at.rho], matrix[at.w, at.one] = self.f.slope.T, self.f.offset
        matrix[at.e, at.y] = np.eye(at.outputs)
        return matrix

    @cached_property
    def graph(self) -> FlowGraph:
        return FlowGraph.of(self.layout, self.flow_matrix(), self.f.table)

    def run(self, x: Array, U: Array, states: bool = False) -> Run:
        """A free run from the state x."""
        return run_of(self.graph, x, U, UNMEASURED, states)

    def in_states(self, to_new: Array, origin: Array, names: list[str]) -> System:
        """The same system in the states to_new · (x − origin)."""
        x, to_old = self.layout.x, np.linalg.inv(to_new)
        linear, injection, selection = (
            self.linear.copy(),
            self.injection.copy(),
            self.selection.copy(),
        )
        offset, f = (
            self.offset + linear[:, x] @ origin,
            self.f.over(np.eye(len(selection)), selection[:, x] @ origin),
        )
        offset[x] = to_new @ (offset[x] - origin)
        linear[:, x], selection[:, x] = linear[:, x] @ to_old, selection[:, x] @ to_old
        linear[x], injection[x] = to_new @ linear[x], to_new @ injection[x]
        return System(linear, injection, selection, offset, f, names)

    def delayed(self, delays: list[int], inputs: tuple[str, ...]) -> System:
        """With each input held back by some samples, in more states after the present ones."""
        n = len(self.states)
        held = [(i, lag + 1) for i, delay in enumerate(delays) for lag in range(delay)]
        pairs = held + [(i, 0) for i in range(len(delays))]
        v = dict(zip(pairs, np.eye(n + len(pairs))[n:], strict=True))
        old = np.vstack([np.eye(n, n + len(pairs)), *(v[pair] for pair in enumerate(delays))])
        shifts = np.reshape([v[i, lag - 1] for i, lag in held], (len(held), old.shape[1]))
        return replace(
            self,
            linear=np.insert(self.linear @ old, [n] * len(held), shifts, axis=0),
            injection=np.insert(self.injection, [n] * len(held), 0, axis=0),
            selection=self.selection @ old,
            offset=np.insert(self.offset, [n] * len(held), 0),
            states=self.states + [lag_name(inputs[i], lag) for i, lag in held],
        )


def run_of(graph: FlowGraph, x: Array, U: Array, measured: Array, states: bool = False) -> Run:
    """One run of a graph, with its predictions as Y."""
    at = graph.layout
    wanted = np.r_[at.predictions, at.rho, at.x if states else slice(0)]
    recorded, end = graph.run(x[None], whole(len(U)), U, measured, wanted)
    Y, rho, X = np.hsplit(recorded, [at.outputs, at.outputs + at.directions])
    return Run(Y, rho, X, end[0])
