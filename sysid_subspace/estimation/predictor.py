"""The prediction errors of one structure on one set of data, as a function of the parameters."""

from collections.abc import Iterator
from copy import copy
from dataclasses import dataclass

import numpy as np
from scipy.special import gammaln

from .._arrays import Array
from .data import EstimationData
from .parameters import Parameters

FLOOR = 1e-7  # of an output's deviation: smaller errors count as none
DIVERGED = 1e30  # a mean squared error, in variances of the output
FIRST_REWEIGHTINGS, LATER_REWEIGHTINGS = 20, 2  # that find the scale of heavy-tailed errors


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
    """The errors and their cost, given theta and each span's initial state."""

    def __init__(self, data: EstimationData, parameters: Parameters) -> None:
        plant, noise, at = parameters.plant, parameters.noise, parameters.joint.layout
        self.data, self.parameters, self.tail = data, parameters, noise.tail
        self.spans, self.U = noise.spans(data), plant.taps.drive(data)
        if noise.ramp is not None:
            self.U = np.hstack([self.U, noise.drive(data)])
        self._error_signals = np.arange(at.e.start, at.e.stop)

        mean, precision = plant.start_prior(data, data.rows[self.spans[:, 0]])
        own = plant.layout.x
        self.start_mean = np.zeros((len(mean), at.states))
        self.start_precision = np.diag(
            np.append(np.ones(own.stop), noise.start_precision(data.outputs))
        )
        self.start_mean[:, own], self.start_precision[own, own] = mean, precision

    def around(self, point: Point) -> Predictor:
        """The same problem, with the parameters at a point's values."""
        other = copy(self)
        other.parameters = self.parameters.at(point.theta)
        return other

    def signals(self, theta: Array, starts: Array, wanted: Array) -> Array:
        graph = self.parameters.graph_at(theta)
        return graph.run(starts, self.spans, self.U, self.data.measured, wanted)[0]

    def errors(self, theta: Array, starts: Array) -> Array:
        return self.signals(theta, starts, self._error_signals)

    def at(self, theta: Array, starts: Array, near: Point | None = None) -> Point:
        """The point with these parameters. The errors' scale is fitted too, from that ``near``."""
        errors, counts, tail = self.errors(theta, starts), self.data.counts, self.tail
        variances = errors.T.dot(errors).diagonal() / counts + FLOOR**2
        misfit = counts @ np.log(variances) / 2
        if tail < np.inf:
            squares, variances = errors * errors, variances if near is None else near.variances
            for _ in range(FIRST_REWEIGHTINGS if near is None else LATER_REWEIGHTINGS):
                weights = self._robust_weights(squares, variances).T
                variances = (weights @ squares).diagonal() / (
                    weights @ self.data.present
                ).diagonal()
                variances += FLOOR**2
            # Less the constant of the Gaussian likelihood, so that the two compare.
            constant = gammaln(tail / 2) - gammaln((tail + 1) / 2) + np.log(tail / 2) / 2 - 0.5
            misfit = counts @ (np.log(variances) / 2 + constant)
            misfit += (tail + 1) / 2 * np.log(1 + squares / (tail * variances)).sum()
        shift = starts - self.start_mean
        prior = self.parameters.shrinkage @ theta**2 + np.vdot(shift @ self.start_precision, shift)
        misfit = float(misfit) if sum(variances.tolist()) < DIVERGED else np.inf
        return Point(theta, starts, errors, variances, misfit, misfit + float(prior) / 2)

    def moved(self, point: Point, step: Array) -> Point:
        return self.at(*self.stepped(point, step), point)

    def stepped(self, point: Point, step: Array) -> tuple[Array, Array]:
        """theta and the initial states after a step."""
        size = len(point.theta)
        starts = point.starts + step[size:].reshape(point.starts.shape)
        return self.parameters.stepped(point.theta, step[:size]), starts

    def _robust_weights(self, squares: Array, variances: Array) -> Array:
        return (self.tail + 1) / (self.tail + squares / variances)

    def scale(self, point: Point) -> Array:
        """(rows, outputs): what each error is multiplied by in the least-squares problem."""
        scale = self.data.present * point.variances**-0.5
        if self.tail < np.inf:
            scale *= np.sqrt(self._robust_weights(point.errors**2, point.variances))
        return scale

    def jacobians(
        self, point: Point, scale: Array, dtype: type, block: float
    ) -> Iterator[tuple[slice, Array]]:
        """As :meth:`FlowGraph.jacobians`, in blocks of so many entries."""
        size = self.data.outputs * (len(point.theta) + point.starts.shape[1])
        drive = point.starts, self.spans, self.U, self.data.measured, scale
        graph = self.parameters.graph_at(point.theta)
        samples = int(min(block / max(size, 1), len(scale))) + 1
        return graph.jacobians(*drive, self.parameters.by, samples, dtype)
