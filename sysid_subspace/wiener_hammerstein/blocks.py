"""The three blocks in standardised units, and their joint fit by free-run error."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from .._arrays import Array
from ..dynamics.training import Training
from ..regression.held_out import linearised_folds
from ..regression.least_squares import Evaluation, minimise, ridged, solve
from ..regression.units import Units
from .rational import Filter, history, shifted

FLOOR = 1e-6  # of the output's deviation: smaller errors count as none


@dataclass(frozen=True, eq=False)
class Blocks:
    """y = offset + back(f(front(u delayed))), where u and f are taken from where they start.

    That is their first value in a record that starts at rest, and otherwise their mean. The
    filters run straight through the joins of the training set, and whatever of the transients
    outlasts each stretch's history is projected out.
    """

    training: Training
    delay: int
    front: Filter
    back: Filter
    units: Units
    weights: Array  # the slope, then the units' weights
    offset: float = 0.0

    @classmethod
    def around(cls, training: Training, delay: int, front: Filter, back: Filter) -> "Blocks":
        """With the hidden signal brought to unit variance, and a straight line for f."""
        blocks = cls(training, delay, front, back, Units.none(1), np.ones(1))
        return replace(blocks, front=front.scaled(1 / (blocks.hidden.std() + 1e-300)))

    @cached_property
    def source(self) -> Array:
        return shifted(self.from_start(self.training.values[:, 1]), self.delay)

    @cached_property
    def hidden(self) -> Array:
        return self.front(self.source)

    @cached_property
    def _units(self) -> tuple[Array, Array]:
        t = self.units.arguments(self.hidden[None])
        return t, self.units.values(t)

    @cached_property
    def bent(self) -> Array:
        """f of the hidden signal."""
        return self.weights[0] * self.hidden + self.weights[1:] @ self._units[1]

    @cached_property
    def _response(self) -> Array:
        return self.back(self.from_start(self.bent))

    @cached_property
    def errors(self) -> Array:
        """At the fitted samples."""
        return self.fitted(self.training.values[:, 0] - self.offset - self._response)

    @property
    def errors_by_sample(self) -> Array:
        """In the shape of the measured outputs, and zero where none is fitted."""
        errors = np.zeros(self.training.measured.shape)
        errors[self.training.times, 0] = self.errors
        return errors

    @cached_property
    def variance(self) -> float:
        stable = max(self.front.radius, self.back.radius) < 1
        variance = self.errors @ self.errors / len(self.errors) if stable else np.inf
        return float(variance + FLOOR**2) if variance < 1e30 else np.inf

    def from_start(self, signals: Array) -> Array:
        at_rest = self.training.starts_at_rest
        return signals - (signals[..., :1] if at_rest else signals.mean(axis=-1, keepdims=True))

    @cached_property
    def _transients(self) -> list[tuple[slice, Array]]:
        """Orthonormal columns for the free responses, with the fitted samples that they cover."""
        training, radius = self.training, max(self.front.radius, self.back.radius)
        if not 1e-4 < radius**training.history < 1:
            return []
        modes = Filter(np.ones(1), np.convolve(self.front.a, self.back.a))
        transients = []
        for first, last in training.spans[training.starts_at_rest :]:
            last = min(last, first + len(modes.a) + int(12 / (1 - radius)))
            part = slice(*np.searchsorted(training.times, [first, last]))
            shapes = history(modes.impulse_response(last - first), len(modes.a) - 1)
            transients.append((part, np.linalg.qr(shapes[:, training.times[part] - first].T)[0]))
        return transients

    def fitted(self, signals: Array) -> Array:
        """At the fitted samples, and less the transients."""
        signals = signals.take(self.training.times, axis=-1)
        for part, basis in self._transients:
            signals[..., part] -= signals[..., part] @ basis @ basis.T
        return signals

    def through_back(self, rows: Array) -> Array:
        """The output's response to each row, and to the offset, at the fitted samples."""
        return self.fitted(np.vstack([self.back(self.from_start(rows)), np.ones(rows.shape[1])]))

    def with_f(self, units: Units) -> "Blocks":
        """With f made of these units, at the weights that fit best between the same filters."""
        rows = self.through_back(
            np.vstack([self.hidden, units.values(units.arguments(self.hidden[None]))])
        )
        gram, y = rows @ rows.T, self.fitted(self.training.values[:, 0])
        weights = solve(ridged(gram, 1e-11 * gram.diagonal()), rows @ y)
        return replace(self, units=units, weights=weights[:-1], offset=float(weights[-1]))

    @cached_property
    def jacobian(self) -> Array:
        """(parameters, n): by the front, the weights, the free units, the offset, the back."""
        t, values = self._units
        slopes = self.units.slopes(t, values)
        slope = self.weights[0] + (self.weights[1:] * self.units.directions[:, 0]) @ slopes
        by_free = self.units.free_derivatives(t, values, slopes)
        by_free *= np.tile(self.weights[1:][self.units.free], 2)[:, None]
        inner = np.vstack(
            [self.front.derivatives(self.source, self.hidden) * slope, self.hidden, values, by_free]
        )
        by_back = self.back.derivatives(self.from_start(self.bent), self._response)
        return np.vstack([self.through_back(inner), self.fitted(by_back)])

    def moved(self, step: Array) -> "Blocks":
        sizes = self.front.size, len(self.weights), 2 * len(self.units.free), 1
        front, weights, free, offset, back = np.split(step, np.cumsum(sizes))
        return Blocks(
            self.training,
            self.delay,
            self.front.moved(front),
            self.back.moved(back),
            self.units.moved(free, 10 / len(self.errors)),
            self.weights + weights,
            self.offset + float(offset[0]),
        )

    def refined(self, iterations: int, tolerance: float = 1e-4) -> "Blocks":
        """After damped Gauss–Newton steps, until the RMSE gains less than ``tolerance``."""

        def evaluate(blocks: Blocks) -> Evaluation:
            def linearise() -> tuple[Array, Array]:
                J = blocks.jacobian
                return J @ J.T / blocks.variance, J @ blocks.errors / blocks.variance

            return np.log(blocks.variance) * len(self.training.times) / 2, linearise

        return minimise(
            self, evaluate, Blocks.moved, iterations, tolerance * len(self.training.times)
        )[0]

    def held_out(self) -> tuple[Array, float]:
        """Errors, (1, n), as if each fold had been left out; the effective number of parameters."""
        J = self.jacobian
        precision = 1e-11 * np.einsum("kn,kn->k", J, J)  # pins the gains that the blocks share
        errors, freedom = linearised_folds(
            J.T[:, None],
            self.errors[:, None],
            precision,
            0 * precision,
            self.training.barely_excited,
        )
        return errors.T, freedom

    def on(self, training: Training) -> "Blocks":
        return replace(self, training=training).with_f(self.units)
