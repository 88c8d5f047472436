"""Fit a NARX model by the errors of its own recursion, with exact sensitivities.

With no gain the recursion is a free run, which noise on the measured outputs does not bias. With
a fitted gain it is an observer, which also serves process noise, closed loops and unstable plants.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from .._arrays import Array
from ..dynamics.training import Training
from ..regression.expansion import Design, Expansion
from ..regression.held_out import correlation_time, linearised_folds
from ..regression.least_squares import Evaluation, minimise, ridged, solve
from ..regression.nonlinearity import CHUNK
from ..regression.relevance import relevance
from . import kernels
from .frame import Frame

FLOOR = 1e-7  # of an output's deviation: smaller errors count as none
VAGUE = 1e-2  # the precision of a weight's prior before the evidence has been weighed


@dataclass(frozen=True, eq=False)
class Predictor:
    """The parameters run: shape, coefficients by output, gain, then each fitted start."""

    frame: Frame
    expansion: Expansion
    gain: Array  # (outputs, depth), or (outputs, 0) for a free run
    starts: Array  # (stretches, depth, outputs): shifts of the measured outputs before each
    precision: Array  # (K, outputs): of the prior on each weight
    observes: bool  # whether it has a gain wherever there are lagged outputs

    @classmethod
    def of(cls, frame: Frame, expansion: Expansion, gain: float | None) -> "Predictor":
        """A predictor that starts as measured. ``gain`` is None for a free run."""
        outputs = frame.training.outputs
        gains = np.zeros((outputs, 0 if gain is None else frame.depth))
        gains[:, :1] = gain or 0
        starts = np.zeros((len(frame.started), frame.depth, outputs))
        precision = np.full(expansion.weights.shape, VAGUE)
        return cls(frame, expansion, gains, starts, precision, gain is not None)

    @cached_property
    def run(self) -> tuple[Array, Array, Array]:
        """The errors, the rows z that the model saw, and the outputs that it fed back."""
        frame, shape, training = self.frame, self.expansion, self.frame.training
        linear = np.vstack([shape.coefficients[1 : shape.affine].T, shape.W])
        linear = linear @ frame.whitening.matrix
        affine = np.column_stack([linear, -linear @ frame.whitening.mean])
        affine[: training.outputs, -1] += shape.coefficients[0]
        affine[: training.outputs, :-1] += frame.carried
        track, table = training.values.copy(), shape.f.table
        errors, Z = np.zeros(training.measured.shape), np.empty((len(track), len(frame.lag)))
        model = frame.signal, frame.lag, np.ascontiguousarray(affine), table, self.gain
        for index, (first, last) in enumerate(training.spans):
            if index in frame.started:
                shift = self.starts[frame.started[index]]
                track[first - frame.depth : first, : training.outputs] += shift
            kernels.predict(track, training.measured, first, last, *model, errors, Z)
        return errors, Z, track

    @property
    def errors(self) -> Array:
        """(outputs, n) at the fitted samples."""
        return self.run[0][self.frame.training.times].T

    @cached_property
    def variances(self) -> Array:
        with np.errstate(over="ignore", invalid="ignore"):
            squares = np.einsum("no,no->o", self.run[0], self.run[0])
        return np.where(squares < 1e30, squares, np.inf) / self.frame.training.counts + FLOOR**2

    @property
    def cost(self) -> float:
        """The negative log posterior, with the noise variances profiled out."""
        prior = (self.precision * self.expansion.weights**2).sum()
        starts = (self.starts**2 * self.frame.start_precision).sum()
        return float(self.frame.training.counts @ np.log(self.variances) + prior + starts) / 2

    @cached_property
    def _edges(self) -> list[int]:
        shape = self.expansion
        sizes = shape.W.size + 2 * len(shape.units.free), shape.coefficients.size, self.gain.size
        return np.cumsum(sizes).tolist()

    @property
    def _weight_columns(self) -> Array:
        """(K, outputs): where the units' weights lie among the parameters."""
        places = np.arange(*self._edges[:2]).reshape(-1, len(self.expansion.coefficients))
        return places.T[self.expansion.affine :]

    def on(self, training: Training) -> "Predictor":
        """The same model on other samples, starting as measured."""
        frame = Frame(training, self.frame.lags, self.frame.integrates, self.frame.whitening)
        return replace(self, frame=frame, starts=Predictor.of(frame, self.expansion, None).starts)

    def observing(self, hold: str) -> "Predictor":
        """This free run turned into an observer, by fitting its gain."""
        gains = (Predictor.of(self.frame, self.expansion, gain).gain for gain in (0.0, 1.0))
        observers = (replace(self, gain=gain, observes=True) for gain in gains)
        return min(observers, key=lambda observer: observer.cost).refined(20, hold)

    def running_free(self) -> "Predictor":
        return replace(self, gain=self.gain[:, :0], observes=False)

    def having(self, expansion: Expansion) -> "Predictor":
        """With an expansion that has more units after this one's."""
        more = ((0, len(expansion.units) - len(self.precision)), (0, 0))
        precision = np.pad(self.precision, more, constant_values=VAGUE)
        return replace(self, expansion=expansion, precision=precision)

    def promises(self, count: int, singly: bool) -> Array:
        """What one Gauss–Newton step would gain from the last units, together or each alone."""
        new = self._weight_columns[-count:]
        curvature, downhill = self.normal_equations()
        old = np.setdiff1d(np.arange(len(downhill)), new)
        explained = solve(ridged(curvature[np.ix_(old, old)]), curvature[np.ix_(old, new.ravel())])
        own = curvature[np.ix_(new.ravel(), new.ravel())]
        left = (
            own - curvature[np.ix_(new.ravel(), old)] @ explained + 1e-9 * np.diag(own.diagonal())
        )
        pull = downhill[new.ravel()] - downhill[old] @ explained
        if singly:
            return (pull**2 / abs(left.diagonal())).reshape(new.shape).sum(axis=1) / 2
        return pull @ solve(left, pull) / 2

    def moved(self, step: Array) -> "Predictor":
        shape, coefficients, gain, starts = np.split(step, self._edges)
        expansion = self.expansion.moved(shape, len(self.frame.training.times))
        coefficients = expansion.coefficients + coefficients.reshape(len(self.gain), -1).T
        return Predictor(
            self.frame,
            Expansion(expansion.W, expansion.units, coefficients),
            self.gain + gain.reshape(self.gain.shape),
            self.starts + starts.reshape(self.starts.shape),
            self.precision,
            self.observes,
        )

    def jacobians(self) -> Iterator[tuple[slice, Array, Array]]:
        """For each chunk: its samples, the parameters that it depends on, and the derivatives
        of its predictions, (n, outputs, parameters), in units of each output's error."""
        frame, shape, training = self.frame, self.expansion, self.frame.training
        errors, Z, _ = self.run
        outputs, (to_coefficients, to_gain, to_starts) = training.outputs, self._edges
        local, size = frame.depth * outputs, len(shape.coefficients)
        back = frame.whitening.matrix[:, : frame.fed_back].T
        linear, turn = back @ shape.coefficients[1 : shape.affine], back @ shape.W.T
        linear += frame.carried[:, : frame.fed_back].T
        for index, (first, last) in enumerate(training.spans):
            own = np.arange(local * (index in frame.started))
            where = np.append(
                np.arange(to_starts), to_starts + local * frame.started.get(index, 0) + own
            )
            past = np.zeros((1 << frame.depth.bit_length(), outputs, len(where)))
            past[
                (first - frame.depth + own // outputs) % len(past), own % outputs, to_starts + own
            ] = 1
            for start in range(first, last, CHUNK):
                part = slice(start, min(start + CHUNK, last))
                design = Design(shape, frame.whitening(Z[part]))
                J = np.zeros((part.stop - start, outputs, len(where)))
                slopes = np.empty((outputs, frame.fed_back, len(J)))
                for o, weights in enumerate(shape.weights.T):
                    J[:, o, :to_coefficients] = design.by_shape(weights).T
                    J[:, o, to_coefficients + o * size :][:, :size] = design.features.T
                    slopes[o] = np.dot(turn, design.by_rho(weights)) + linear[:, o, None]
                recursion = frame.signal, frame.lag, self.gain, to_gain, past, start
                kernels.propagate(J, slopes, errors[part], training.measured[part], *recursion)
                past[abs(past) < 1e-100] = 0  # a forgotten start would decay into slow subnormals
                J *= self.variances[:, None] ** -0.5
                yield part, where, J

    @cached_property
    def _data_terms(self) -> tuple[Array, Array]:
        size = self._edges[-1] + self.starts.size
        curvature, downhill = np.zeros((size, size)), np.zeros(size)
        for part, where, J in self.jacobians():
            flat = J.reshape(-1, len(where))
            curvature[np.ix_(where, where)] += flat.T @ flat
            downhill[where] += (self.run[0][part] / np.sqrt(self.variances)).ravel() @ flat
        return curvature, downhill

    @property
    def _prior_terms(self) -> tuple[Array, Array]:
        """The prior's precision for each parameter, and its pull."""
        precision, values = np.zeros((2, self._edges[-1] + self.starts.size))
        precision[self._weight_columns] = self.precision
        values[self._weight_columns] = self.expansion.weights
        precision[self._edges[-1] :] = np.resize(self.frame.start_precision, self.starts.size)
        values[self._edges[-1] :] = self.starts.ravel()
        pull = -precision * values
        precision[: self._edges[0]] += 1e-3  # no row of W, centre or log width moves far
        return precision, pull

    def normal_equations(self) -> tuple[Array, Array]:
        (curvature, downhill), (precision, pull) = self._data_terms, self._prior_terms
        return curvature + np.diag(precision), downhill + pull

    def refined(self, iterations: int, hold: str = "", tolerance: float = 3e-4) -> "Predictor":
        """After damped Gauss–Newton steps, until the RMSE gains less than ``tolerance``.

        ``hold`` is "gain" or "model" to keep that part as it is.
        """
        free = np.ones(self._edges[-1] + self.starts.size, dtype=bool)
        free[: self._edges[1]], free[slice(*self._edges[1:])] = hold != "model", hold != "gain"

        def evaluate(point: Predictor) -> Evaluation:
            def linearise() -> tuple[Array, Array]:
                curvature, downhill = point.normal_equations()
                return (curvature * np.outer(free, free) if hold else curvature), downhill * free

            return point.cost, linearise

        tolerance *= self.frame.training.counts.sum()
        return minimise(self, evaluate, Predictor.moved, iterations, tolerance)[0]

    def weighed(self) -> tuple["Predictor", Array]:
        """With the priors that the linearised evidence favours; and each unit's worth."""
        shape, count = self.expansion, self.frame.training.counts.sum()
        if len(shape.units) == 0 or not self.bounded:
            return self, np.zeros(len(shape.units))
        weights = self._weight_columns.ravel()
        flat = np.setdiff1d(np.arange(self._edges[0], len(self._data_terms[1])), weights)
        order = np.concatenate([flat, weights])
        curvature, downhill = self._data_terms[0][np.ix_(order, order)], self._data_terms[1][order]
        current = np.append(np.zeros(len(flat)), shape.weights.ravel())
        moment = downhill + curvature @ current
        squares = self.frame.training.counts @ (1 - FLOOR**2 / self.variances)
        total = squares + current @ (moment + downhill)
        groups = shape.units.groups[:, None] * len(self.gain) + np.arange(len(self.gain))
        independent = count / correlation_time(self.errors)
        floor = (count - squares) / independent
        found = relevance(curvature, moment, total, groups.ravel(), independent, floor)
        result = replace(self, precision=found.penalty.reshape(groups.shape))
        vars(result).update(run=self.run, _data_terms=self._data_terms)
        return result, found.worth.reshape(groups.shape).clip(0).sum(axis=1)

    @property
    def bounded(self) -> bool:
        """Whether the run, and its sensitivities, stay finite."""
        if not (self.variances < 1e6).all():
            return False
        with np.errstate(over="ignore", invalid="ignore"):
            return bool(abs(self._data_terms[0]).max() < 1e100)

    def poles(self) -> Array:
        """Of the linear term."""
        frame, outputs = self.frame, len(self.gain)
        linear = self.expansion.coefficients[1 : self.expansion.affine].T @ frame.whitening.matrix
        companion = np.eye(max(frame.depth, 1) * outputs, k=-outputs)
        places = ((frame.lag - 1) * outputs + frame.signal)[: frame.fed_back]
        companion[:outputs, places] = (linear + frame.carried)[:, : frame.fed_back]
        return np.linalg.eigvals(np.nan_to_num(companion))

    def growth(self) -> float:
        """How much further a small constant push has moved the run by its end than at its start.

        It is about 1 for a model that settles and 7 for an integrator. A free run can fit a record
        with an unstable model, by its choice of start, and a drift with a false integrator.
        """
        coefficients = self.expansion.coefficients.copy()
        coefficients[0] += 1e-12
        pushed = replace(self, expansion=replace(self.expansion, coefficients=coefficients))
        longest = slice(*self.frame.training.spans[next(iter(self.frame.started))])
        effect = abs(pushed.run[2] - self.run[2])[longest].max(axis=1)
        quarters = np.array([part.mean() for part in np.array_split(effect, min(4, len(effect)))])
        return float(quarters[-1] / quarters[0]) if (np.diff(quarters) > 0).all() else 1.0

    def excursion(self) -> float:
        """How far a free run strays under a fresh input like the training one, a little larger."""
        free = self.running_free().on(self.frame.training.rearranged)
        reach = abs(free.run[2][:, : len(self.gain)]).max()
        return float(reach) if reach < 1e100 else np.inf

    def held_out(self) -> tuple[Array, float]:
        """Errors, (outputs, n), as if each of a few contiguous folds had been left out of the
        fit; and the effective number of parameters."""
        training, size = self.frame.training, self._edges[-1]
        precision, pull = (term[:size] for term in self._prior_terms)
        J = np.zeros((*training.measured.shape, size))
        own = np.zeros((*training.measured.shape, self.starts[0].size))
        for part, where, derivatives in self.jacobians():
            J[part], own[part, :, : len(where) - size] = np.split(derivatives, [size], axis=2)
        for index in self.frame.started if own.size else ():  # the starts follow the parameters
            span = slice(*training.spans[index])
            flat, local = J[span].reshape(-1, size), own[span].reshape(-1, own.shape[2])
            flat -= local @ solve(
                ridged(local.T @ local, self._prior_terms[0][-own.shape[2] :]), local.T @ flat
            )
        deviations = np.sqrt(self.variances)
        errors, freedom = linearised_folds(
            J, self.run[0] / deviations, precision, pull, training.barely_excited
        )
        return (errors[training.times] * deviations).T, freedom
