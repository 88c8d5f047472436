"""The parameters of a plant and its noise model, as one vector theta."""

from copy import copy
from dataclasses import replace

import numpy as np

from .._arrays import Array
from ..dynamics.flow import Derivatives, FlowGraph
from ..regression.functions import STEP
from ..regression.nonlinearity import CENTRE, DIRECTIONS, WIDTH
from .noise import Noise
from .structure import VAGUE, Structure

NARROWEST_CORNER, WIDEST = 1e-4, 10.0  # in deviations of rho
ROWS_ON_A_STEP = 10  # a step stays wide enough to hold these, since only they can steer it
NARROW_STEP = 0.1  # in deviations of rho: however few the rows, a step may be this narrow


class Parameters:
    """theta holds the free entries of the matrix, then those of f's table, with widths as logs.

    ``fitting`` says what is free: "all", the "noise" model, the plant's "offsets", or "none".
    ``samples`` is the number that they are fitted to.
    """

    def __init__(self, plant: Structure, noise: Noise, fitting: str, samples: int) -> None:
        self.plant, self.noise = plant, noise
        self.joint = joint = noise.joined(plant)
        free, table = self._free_entries(fitting), joint.f.table
        self.graph = FlowGraph.of(joint.layout, joint.matrix, table, free)
        self._entries = rows, columns = np.nonzero(free)
        kinds, functions = np.nonzero(self._free_functions(table) & (fitting == "all"))
        in_table = kinds * table.shape[1] + functions
        self.by = Derivatives(
            np.append(rows, joint.layout.w.start + plant.basis.channels[functions]).astype(
                np.uint32
            ),
            np.append(columns, len(free) + in_table).astype(np.uint32),
        )

        # The graph's numbers are its entries and then its table, and theta has places among them.
        self._numbers = np.concatenate([self.graph.entries, table.ravel()])
        in_matrix = np.flatnonzero(free[(joint.matrix != 0) | free])
        self._places = np.concatenate([in_matrix, len(self.graph.entries) + in_table])
        is_width, is_weight = kinds == WIDTH, kinds >= DIRECTIONS + plant.dimension
        self._widths = len(rows) + np.flatnonzero(is_width)
        self.weights = len(rows) + np.flatnonzero(is_weight)  #: their places in theta
        self.weighted_functions = functions[is_weight]
        self.theta = self._numbers[self._places]
        self.theta[self._widths] = np.log(self.theta[self._widths])

        step = min(ROWS_ON_A_STEP * (1 + plant.layout.v.stop / 3) / samples, NARROW_STEP)
        is_step = plant.basis.functions.shapes[functions[is_width]] == STEP
        self._narrowest = np.log(np.where(is_step, step, NARROWEST_CORNER))

        # Only the weights are drawn to zero. The other priors just bound each step.
        self.shrinkage = np.zeros(len(self.theta))
        self.shrinkage[self.weights] = plant.basis.precision[self.weighted_functions]
        self.precision = np.where(np.arange(len(self.theta)) < len(rows), VAGUE, 1.0)
        self.precision[self.weights] = self.shrinkage[self.weights]

    def _free_entries(self, fitting: str) -> Array:
        at, free = self.joint.layout, self.joint.free.copy()
        if fitting == "none":
            return np.zeros_like(free)
        if fitting == "offsets":
            return free & (np.arange(at.size) == at.one)
        if fitting == "noise":
            own = self.plant.layout.states
            free[:own, : at.e.start] = free[at.x.stop : at.e.start] = False
        # A channel's size is in its weights, so the largest entry of its column stays as it is.
        for column in range(at.w.start, at.w.stop):
            sizes = abs(self.joint.matrix[:, column]) * free[:, column]
            if sizes.any():
                free[sizes.argmax(), column] = False
        return free

    def _free_functions(self, table: Array) -> Array:
        """The mask of the free entries of f's table."""
        basis, q = self.plant.basis, self.plant.dimension
        free = np.zeros(table.shape, dtype=bool)
        if len(basis):
            free[DIRECTIONS + q + basis.channels, np.arange(len(basis))] = True
            free[CENTRE, basis.functions.free] = free[WIDTH, basis.functions.free] = True
        for channel in range(self.plant.layout.channels if q > 1 else 0):
            if (support := basis.support(channel)).sum() > 1:
                movable = basis.functions.free[basis.channels[basis.functions.free] == channel]
                free[DIRECTIONS + np.flatnonzero(support)[:, None], movable] = True
        return free

    def stepped(self, theta: Array, step: Array) -> Array:
        """theta after a step, in which no width changes by more than a factor e."""
        after = theta + step
        if len(self._widths):
            before = theta[self._widths]
            low = np.minimum(np.maximum(before - 1, self._narrowest), before)
            high = np.minimum(before + 1, np.maximum(np.log(WIDEST), before))
            after[self._widths] = np.minimum(np.maximum(after[self._widths], low), high)
        return after

    def graph_at(self, theta: Array) -> FlowGraph:
        numbers, graph = self._numbers.copy(), self.graph
        numbers[self._places] = theta
        if len(self._widths):
            numbers[self._places[self._widths]] = np.exp(theta[self._widths])
        count = len(graph.entries)
        return FlowGraph(*graph[:3], numbers[:count], numbers[count:].reshape(graph.table.shape))

    def at(self, theta: Array) -> Parameters:
        """The same parameters with other values."""
        other, matrix, basis = copy(self), self.joint.matrix.copy(), self.joint.basis
        other.theta, other.graph = theta, self.graph_at(theta)
        matrix[self._entries] = theta[: len(self._entries[0])]
        if len(self.weights):
            table, last = other.graph.table, DIRECTIONS + self.plant.dimension
            shapes = {"directions": table[DIRECTIONS:last].T, "centres": table[CENTRE]}
            functions = replace(basis.functions, widths=table[WIDTH], **shapes)
            basis = replace(basis, functions=functions, weights=table[last:].sum(axis=0))
        other.joint = replace(self.joint, matrix=matrix, basis=basis)
        other.plant, other.noise = self.noise.parted(self.plant, other.joint)
        return other
