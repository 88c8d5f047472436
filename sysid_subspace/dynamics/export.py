"""Systems for python-control, with exact linearisation. Importing this loads control and numba."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import control
import numpy as np

from .._arrays import Array
from .flow import UNMEASURED, FlowGraph, whole
from .kernels import run
from .system import System

_ONE_SAMPLE = whole(1)


class ExactSystem(control.NonlinearIOSystem):
    """A nonlinear system whose ``linearize`` uses ``jacobian(v)``, with v = [x, u]."""

    def __init__(self, update: Any, output: Any, jacobian: Callable[[Array], Array], **labels: Any):
        super().__init__(update, output, **labels)
        self._jacobian = jacobian

    def linearize(self, x0: Any, u0: Any = None, *args: Any, **kwargs: Any) -> Any:
        local = super().linearize(x0, u0, *args, **kwargs)  # checks the point, names the signals
        if isinstance(x0, control.OperatingPoint):
            x0, u0 = x0.states, x0.inputs if u0 is None else u0
        v = np.concatenate([_vector(x0, self.nstates), _vector(u0, self.ninputs)])
        local.A, local.B, local.C, local.D = _blocks(self._jacobian(v), self.nstates)
        return local


def _vector(value: Any, size: int) -> Array:
    """As python-control reads one: a number fills it, and a short list is padded with zeros."""
    if value is None or np.isscalar(value):
        return np.full(size, value or 0, dtype=float)
    parts = [value] if isinstance(value, np.ndarray) else value
    entries = np.concatenate([np.ravel(part) for part in parts] or [np.zeros(0)])
    return np.pad(entries.astype(float), (0, size - len(entries)))


def _blocks(matrix: Array, n: int) -> tuple[Array, Array, Array, Array]:
    return matrix[:n, :n], matrix[:n, n:], matrix[n:, :n], matrix[n:, n:]


@dataclass(frozen=True, eq=False)
class _Equations:
    """A system's functions as python-control calls them. Unlike closures, methods pickle."""

    system: System
    with_rho: bool

    def update(self, t: float, x: Any, u: Any, params: Any) -> Array:
        following, _, _ = self._step(x, u)
        return following

    def output(self, t: float, x: Any, u: Any, params: Any) -> Array:
        _, y, rho = self._step(x, u)
        return np.concatenate([y, rho]) if self.with_rho else y

    def jacobian(self, v: Array) -> Array:
        selection = self.system.selection
        matrix = self.system.jacobians(selection[None] @ v)[0]
        return np.vstack([matrix, selection]) if self.with_rho else matrix

    def _step(self, x: Any, u: Any) -> tuple[Array, Array, Array]:
        """x(t+1), y(t) and rho(t). The kernel is called directly, as this runs at every sample."""
        graph, wanted = self._graph
        at = graph.layout
        X, U = np.array(x, float).reshape(1, at.states), np.array(u, float).reshape(1, at.inputs)
        recorded = np.empty((1, len(wanted)))
        run(*graph.packed, U, UNMEASURED, _ONE_SAMPLE, X, wanted, recorded)
        return X[0], recorded[0, : at.outputs], recorded[0, at.outputs :]

    @cached_property
    def _graph(self) -> tuple[FlowGraph, Array]:
        at = self.system.layout
        return self.system.graph, np.r_[at.y, at.rho]


def nonlinear_system(system: System, with_rho: bool, **names: Any) -> ExactSystem:
    equations = _Equations(system, with_rho)
    return ExactSystem(equations.update, equations.output, equations.jacobian, **names)


def linear_system(system: System, rho: Array, **names: Any) -> Any:
    blocks = _blocks(system.jacobians(rho[None])[0], len(system.states))
    return control.StateSpace(*blocks, **names)
