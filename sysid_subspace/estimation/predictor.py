"""The prediction errors of one structure on one set of data, as a function of the parameters."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.special import gammaln

from .._arrays import Array
from ..dynamics.flow import FlowGraph, Parameters
from ..regression.units import STEP
from .data import EstimationData
from .noise import Noise
from .structure import VAGUE, Structure

FLOOR = 1e-7  # of an output's deviation: smaller errors count as none
BLOCK = 6_000_000  # entries of a Jacobian that are held at once
CENTRE, WIDTH, DIRECTIONS = 1, 2, 3  # rows of f's table
NARROWEST_CORNER, WIDEST = 1e-4, 10.0  # in deviations of rho
ROWS_ON_A_STEP = 10  # a step stays wide enough to hold these, since only they can steer it


@dataclass(frozen=True, eq=False)
class Point:
    """Values of the parameters, and the errors that they leave."""

    theta: Array
    starts: Array  # (spans, states)
    errors: Array  # (rows, outputs), zero where an output is missing
    variances: Array  # (outputs,): of the errors; their squared scale if they have heavy tails
    misfit: float  # the negative log likelihood
    cost: float  # the negative log posterior


class Predictor:
    """theta holds the free entries of the matrix, then those of f's table.

    ``fitting`` says what is free beside the initial states: "all", the "noise" model, the
    plant's "offsets", or "none".
    """

    def __init__(self, data: EstimationData, plant: Structure, noise: Noise, fitting: str) -> None:
        self.data, self.plant, self.noise = data, plant, noise
        self.both = both = noise.joined(plant)
        self.spans = noise.spans(data)
        self.U = np.hstack([plant.taps.drive(data), noise.drive(data)])

        free, table = self._free_entries(fitting), both.f.table
        self.graph = FlowGraph.of(both.layout, both.matrix, table, free)
        entries = np.argwhere(free)
        in_turn = np.argsort(entries[:, 0] < both.layout.states, kind="stable")
        self._slots = np.flatnonzero(free[(both.matrix != 0) | free])[in_turn]
        units = np.argwhere(self._free_units(table) & (fitting == "all"))
        self.by = Parameters(np.ascontiguousarray(entries[in_turn]), np.ascontiguousarray(units))

        first = len(entries)
        self.widths = first + np.flatnonzero(units[:, 0] == WIDTH)
        self.weights = first + np.flatnonzero(units[:, 0] >= DIRECTIONS + plant.dimension)
        self.weighted_units = units[self.weights - first, 1]
        is_step = plant.basis.units.shapes[units[self.widths - first, 1]] == STEP
        step = min(ROWS_ON_A_STEP * (1 + plant.layout.edges[1] / 3) / len(data), 0.1)
        self._narrowest = np.log(np.where(is_step, step, NARROWEST_CORNER))
        self.theta = np.append(self.graph.entries[self._slots], table[*units.T])
        self.theta[self.widths] = np.log(self.theta[self.widths])

        # Only the weights are drawn to zero. The other priors just bound each step.
        self.shrinkage = np.zeros(len(self.theta))
        self.shrinkage[self.weights] = plant.basis.precision[self.weighted_units]
        self.precision = np.where(np.arange(len(self.theta)) < first, VAGUE, 1.0)
        self.precision[self.weights] = self.shrinkage[self.weights]
        mean, precision = plant.start_prior(data, data.rows[self.spans[:, 0]])
        own = plant.layout.x
        self.start_mean = np.zeros((len(mean), both.layout.states))
        self.start_precision = np.eye(both.layout.states)
        self.start_mean[:, own], self.start_precision[own, own] = mean, precision

    def _free_entries(self, fitting: str) -> Array:
        at, free = self.both.layout, self.both.free.copy()
        if fitting == "none":
            return np.zeros_like(free)
        if fitting == "offsets":
            return free & (np.arange(at.size) == at.one)
        if fitting == "noise":
            own = self.plant.layout.states
            free[:own, : at.e.start] = free[at.x.stop : at.e.start] = False
        # A channel's size is in its weights, so the largest entry of its column stays as it is.
        for column in range(at.w.start, at.w.stop):
            sizes = abs(self.both.matrix[:, column]) * free[:, column]
            if sizes.any():
                free[sizes.argmax(), column] = False
        return free

    def _free_units(self, table: Array) -> Array:
        basis, q = self.plant.basis, self.plant.dimension
        free = np.zeros(table.shape, dtype=bool)
        free[DIRECTIONS + q + basis.channels, np.arange(len(basis))] = True
        free[CENTRE, basis.units.free] = free[WIDTH, basis.units.free] = True
        for channel in range(self.plant.layout.channels):
            if (support := basis.support(channel)).sum() > 1:
                movable = basis.units.free[basis.channels[basis.units.free] == channel]
                free[DIRECTIONS + np.flatnonzero(support)[:, None], movable] = True
        return free

    def graph_at(self, theta: Array) -> FlowGraph:
        entries, table, values = self.graph.entries.copy(), self.graph.table.copy(), theta.copy()
        values[self.widths] = np.exp(values[self.widths])
        entries[self._slots] = values[: len(self._slots)]
        table[*self.by.units.T] = values[len(self._slots) :]
        return self.graph._replace(entries=entries, table=table)

    def plant_at(self, theta: Array) -> Structure:
        """With the matrix of theta, and f as it was."""
        rows, columns = self.by.entries.T
        both = self.both.having(rows, columns, theta[: len(self._slots)])
        return self.noise.parted(self.plant, both)[0]

    def parts_at(self, theta: Array) -> tuple[Structure, Noise]:
        matrix, table, basis = self.both.matrix.copy(), self.graph_at(theta).table, self.both.basis
        matrix[*self.by.entries.T] = theta[: len(self._slots)]
        directions, weights = np.split(table[DIRECTIONS:], [self.plant.dimension])
        units = replace(
            basis.units, directions=directions.T, centres=table[CENTRE], widths=table[WIDTH]
        )
        basis = replace(basis, units=units, weights=weights.sum(axis=0))
        return self.noise.parted(self.plant, replace(self.both, matrix=matrix, basis=basis))

    def signals(self, theta: Array, starts: Array, wanted: Array) -> Array:
        return self.graph_at(theta).run(starts, self.spans, self.U, self.data.measured, wanted)[0]

    @cached_property
    def _error_signals(self) -> Array:
        return np.arange(self.both.layout.size)[self.both.layout.e]

    def errors(self, theta: Array, starts: Array) -> Array:
        return self.signals(theta, starts, self._error_signals)

    def at(self, theta: Array, starts: Array, near: Point | None = None) -> Point:
        """The point with these parameters. The errors' scale is fitted too, from that ``near``."""
        errors, counts, tail = self.errors(theta, starts), self.data.counts, self.noise.tail
        variances = np.einsum("no,no->o", errors, errors) / counts + FLOOR**2
        misfit = counts @ np.log(variances) / 2
        if tail < np.inf:
            variances = variances if near is None else near.variances
            for _ in range(20 if near is None else 2):
                weights = self._robust_weights(errors, variances)
                variances = (weights * errors**2).sum(axis=0) / (weights * self.data.present).sum(0)
                variances += FLOOR**2
            # Less the constant of the Gaussian likelihood, so that the two compare.
            constant = gammaln(tail / 2) - gammaln((tail + 1) / 2) + np.log(tail / 2) / 2 - 0.5
            misfit = counts @ (np.log(variances) / 2 + constant)
            misfit += (tail + 1) / 2 * np.log1p(errors**2 / (tail * variances)).sum()
        shift = starts - self.start_mean
        prior = self.shrinkage @ theta**2 + np.vdot(shift @ self.start_precision, shift)
        misfit = float(misfit) if variances.max() < 1e30 else np.inf
        return Point(theta, starts, errors, variances, misfit, misfit + float(prior) / 2)

    def moved(self, point: Point, step: Array) -> Point:
        return self.at(*self.stepped(point, step), point)

    def stepped(self, point: Point, step: Array) -> tuple[Array, Array]:
        theta, count = point.theta + step[: len(point.theta)], len(point.theta)
        if len(self.widths):
            before = point.theta[self.widths]
            low = np.minimum(np.maximum(before - 1, self._narrowest), before)
            high = np.minimum(before + 1, np.maximum(np.log(WIDEST), before))
            theta[self.widths] = np.minimum(np.maximum(theta[self.widths], low), high)
        return theta, point.starts + step[count:].reshape(point.starts.shape)

    def _robust_weights(self, errors: Array, variances: Array) -> Array:
        return (self.noise.tail + 1) / (self.noise.tail + errors**2 / variances)

    def scale(self, point: Point) -> Array:
        """(rows, outputs): what each error is multiplied by in the least-squares problem."""
        scale = self.data.present / np.sqrt(point.variances)
        if self.noise.tail < np.inf:
            scale *= np.sqrt(self._robust_weights(point.errors, point.variances))
        return scale

    def jacobians(self, point: Point, scale: Array) -> Iterator[tuple[slice, Array]]:
        """As :meth:`FlowGraph.jacobians`, in blocks that fit in memory."""
        size = self.data.outputs * (len(point.theta) + point.starts.shape[1])
        drive = point.starts, self.spans, self.U, self.data.measured, scale
        return self.graph_at(point.theta).jacobians(*drive, self.by, BLOCK // max(size, 1) + 1)
