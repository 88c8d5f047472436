"""From the fit that a search chose to the parts of a model, in the user's units."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from .._arrays import Array, spread
from ..dynamics.coverage import Coverage
from ..dynamics.noise import NoiseModel
from ..dynamics.system import System
from ..dynamics.uncertainty import NUDGE, Realisation, Uncertainty, numbers_of
from ..regression.expansion import Expansion
from ..regression.held_out import rms
from ..regression.whitening import Whitening
from ..signals.data import Data
from ..structure.decomposition import Decomposition, in_user_units
from ..structure.subspaces import complement
from ..structure.wording import Table
from . import findings
from .cross_validation import cross_validated
from .data import EstimationData
from .fit import Fit
from .noise import Noise
from .observer import observer
from .rivals import near_rivals
from .score import Candidate, assessed, selection_bias
from .search import Search
from .structure import Structure

COVARIANCE_SAMPLES = 12_000
SMOOTHING = 33  # frequencies over which the errors' spectrum is averaged for the covariance
DRAWS = 100  # rows of a covariance's root, at most
MOST_UNSEEN = 4.0  # of the squared error: what a random walk from the same start adds to it
SHOWN = 2000  # samples of the run that describe it


def in_units(plant: Structure, data: EstimationData, delays: Array) -> System:
    """The plant between the user's signals, with each input after its delay.

    Its own states stay standardised. The lagged inputs that follow them do not.
    """
    at, matrix, held = plant.unrolled(delays)
    mean, scale = np.zeros(at.v.stop), np.ones(at.v.stop)
    sources = data.outputs + np.array([*(i for i, _ in held), *range(data.inputs)])
    mean[plant.layout.states :], scale[plant.layout.states :] = (
        data.mean[sources],
        data.scale[sources],
    )
    matrix[:, at.v] /= scale
    matrix[:, at.one] -= matrix[:, at.v] @ mean
    rows = np.r_[at.x, at.y]
    result = matrix[rows] * np.append(scale[at.x], data.scale[: data.outputs])[:, None]
    offset = result[:, at.one] + np.append(mean[at.x], data.mean[: data.outputs])
    f = replace(plant.f, slope=matrix[at.w, at.rho].T, offset=matrix[at.w, at.one])
    f = f.over(np.eye(at.directions), matrix[at.rho, at.one])
    names = [f"x{i + 1}" for i in range(at.states)]
    return System(result[:, at.v], result[:, at.w], matrix[at.rho, at.v], offset, f, names)


@dataclass(frozen=True, eq=False)
class Finish:
    """A final fit, with what every family's model takes from it."""

    fit: Fit
    search: Search
    record: Data  # for its names and its sampling time

    @property
    def data(self) -> EstimationData:
        return self.fit.data

    @property
    def y_scale(self) -> Array:
        return self.data.scale[: self.data.outputs]

    @cached_property
    def observer(self) -> Fit:
        return observer(self.fit, self.search)

    def noise_model(self, to_states: Array) -> NoiseModel:
        """``to_states`` gives the model's states from the plant's own standardised ones."""
        plant, noise = self.observer.plant, self.observer.noise
        gain = to_states @ plant.matrix[plant.layout.x, plant.layout.e] / self.y_scale
        return NoiseModel(gain, noise.arma.reshape(2, self.data.outputs, noise.order))

    @cached_property
    def _sample(self) -> Fit:
        fit = self.fit.on(self.data.excerpt(COVARIANCE_SAMPLES))
        if fit.noise.levels:  # the plant's own level is as unsure as the mean of these
            levels = fit.noise_starts[:, -self.data.outputs :]
            spread = levels.std(axis=0, ddof=min(len(levels) - 1, 1)).max() + 1e-9
            fit = replace(fit, noise=replace(fit.noise, level_spread=spread))
        return fit

    @cached_property
    def candidate(self) -> Candidate:
        return assessed(self._sample, self.search.floor)

    @property
    def _selection(self) -> float:
        """The factor by which the errors look too small, as those of the best of many models."""
        return float(np.exp(self.fit.plant.parameters * selection_bias(self.fit)))

    @cached_property
    def nudged(self) -> list[Structure]:
        """The plant, moved by ``NUDGE`` times each row of a root of the parameters' covariance."""
        fit, rng = self._sample, np.random.default_rng(0)
        if not (equations := fit.linearised(whole=True)).finite:
            return [fit.plant]
        covariance = (
            cross_validated(equations, SMOOTHING).covariance * len(fit.data) / len(self.data)
        )
        covariance *= self._selection**2
        sizes = np.sqrt(abs(covariance.diagonal())) + 1e-150
        variances, axes = np.linalg.eigh(covariance / sizes / sizes[:, None])
        root = (axes * np.sqrt(variances.clip(0))).T * sizes
        if len(root) > DRAWS:
            root = rng.normal(size=(DRAWS, len(root))) @ root / np.sqrt(DRAWS)
        return [fit.predictor.parameters.at(fit.point.theta + NUDGE * row).plant for row in root]

    @cached_property
    def rows(self) -> Array:
        """Some of the fitted samples, beginning with the first."""
        return spread(len(self.data), SHOWN)

    def inputs_at(self, pairs: Any) -> Array:
        """(rows, pairs): the user's inputs at each (input, lag)."""
        return _inputs_at(self.data, self.rows, pairs)

    @cached_property
    def _free_run_errors(self) -> tuple[Array, Array]:
        """The rms of this record's, and the variance that another's will have beyond that."""
        fit = self._sample
        free = fit.under(Noise())
        if fit.noise.filters or fit.noise.has_events:
            free = free.optimised(3, "none")
        error = rms(free.errors)
        return error, _unseen_variance(fit, error)

    def _in_units(self, error: Array) -> Array:
        return np.nan_to_num(error, nan=np.inf).clip(1e-12, 1e6) * self.y_scale

    @cached_property
    def expected_error(self) -> Array:
        """The free run's RMSE on a fresh record with disturbances like this one's."""
        error, unseen = self._free_run_errors
        return self._in_units(np.sqrt(error**2 + unseen) * self.candidate.inflation)

    def uncertainty(self) -> Uncertainty:
        own, (error, unseen) = _realisation(self.fit), self._free_run_errors
        nudged = [numbers_of(in_units(other, self.data, own.delays)) for other in self.nudged]
        root = (np.array(nudged) - numbers_of(own.system)) / NUDGE
        places = np.flatnonzero(root.any(axis=0))
        rivals, weights = near_rivals(self._sample, self.search, self.candidate.correlation_time)
        error = error * self._selection
        # Half of what is unseen is the error of the model's own level, which the covariance holds.
        scatter = np.sqrt(error**2 / (1 - self.candidate.optimism) + unseen / 2)
        return Uncertainty(
            fitted=own,
            places=places,
            root=root[:, places],
            rivals=tuple(map(_realisation, rivals)),
            weights=weights * len(self._sample.data) / len(self.data),
            scatter=self._in_units(scatter),
            wander=self._in_units(_wander(self.observer)) ** 2,
        )

    def all_of(self, rho: Array) -> Array:
        """A model's rho at every fitted sample, from its values at :attr:`rows`."""
        own = np.column_stack([self.fit.rho.T, np.ones(len(self.data))])
        return own @ np.linalg.lstsq(own[self.rows], rho, rcond=None)[0]

    def common_fields(self, V: Array, rho: Array, notes: list[str]) -> dict[str, Any]:
        """The fields of :class:`Model` but its noise model, given some of its v and all its rho."""
        return {
            "inputs": self.record.inputs,
            "outputs": self.record.outputs,
            "dt": self.record.dt,
            "noise": (rms(self.observer.errors) + 1e-12) * self.y_scale,
            "criterion": "prediction" if self.fit.noise.filters else "free run",
            "expected_error": self.expected_error,
            "uncertainty": self.uncertainty(),
            "stopped": self.fit.stopped,
            "coverage": _coverage(self.data, V, rho),
            "notes": (*notes, *findings.of_fit(self.fit, self.record, self.expected_error)),
        }


def _inputs_at(data: EstimationData, rows: Array, pairs: Any) -> Array:
    source, lag = np.array(pairs, dtype=int).reshape(-1, 2).T
    times, source = data.rows[rows, None] - lag, source + data.outputs
    return data.values[np.maximum(times, 0), source] * data.scale[source] + data.mean[source]


def _coverage(data: EstimationData, V: Array, rho: Array) -> Coverage:
    Y, U = np.hsplit(data.values[data.rows] * data.scale + data.mean, [data.outputs])
    return Coverage.of(V, rho, U, Y)


def _realisation(fit: Fit) -> Realisation:
    data, plant, rows = fit.data, fit.plant, spread(len(fit.data), SHOWN)
    delays = np.array([own.min(initial=data.history) for own in plant.taps.by_input(data.inputs)])
    pairs = [*plant.unrolled(delays)[2], *enumerate(delays.tolist())]
    V = np.hstack([fit.signals[rows, plant.layout.x], _inputs_at(data, rows, pairs)])
    system, at = in_units(plant, data, delays), plant.layout
    rho = fit.rho.T + (V[0] @ system.selection.T - fit.signals[0, at.rho])
    return Realisation(system, delays, _coverage(data, V, rho))


def _wander(observer: Fit) -> Array:
    """The rms effect of an innovation on the outputs, as long after it as the record lasts."""
    joint, horizon = observer.predictor.parameters.joint, observer.data.horizon
    at, matrix = joint.layout, joint.closed()
    slopes = (matrix[at.w, at.rho] + observer.mean_gradient) @ matrix[at.rho]
    matrix = matrix + matrix[:, at.w] @ slopes
    late = matrix[at.e, at.x] @ np.linalg.matrix_power(matrix[at.x, at.x], horizon)
    effects = late @ matrix[at.x, at.e] * rms(observer.errors)
    return np.fmin(np.linalg.norm(effects, axis=1), 1)


def _unseen_variance(fit: Fit, error: Array) -> Array:
    """What a fresh record's error will hold beyond this one's: another level, and noisy inputs."""
    from scipy.signal import lfilter

    noise, records, length = fit.noise, len(fit.data.spans), fit.data.horizon
    unseen = np.zeros(len(error))
    if noise.levels and records > 1:
        unseen += 2 * fit.noise_starts[:, -len(error) :].var(axis=0) / (records - 1)
    for output, (a, k) in enumerate(zip(*noise.arma, strict=True)):
        response = lfilter(np.append(0, k), np.append(1, -a), np.eye(1, length)[0]).clip(-1e6, 1e6)
        level = fit.point.variances[output] * (response.cumsum() ** 2).sum() / length**2
        unseen[output] += min(2 * level, MOST_UNSEEN * error[output] ** 2)
    if fit.data.input_noise:
        values, inputs = fit.data.values.copy(), slice(len(error), None)
        values[:, inputs] += np.random.default_rng(0).normal(
            0, fit.data.input_noise, values[:, inputs].shape
        )
        clean, at = fit.under(Noise()), fit.plant.layout
        noisy = replace(clean, data=replace(fit.data, values=values))
        unseen += (noisy.signals[:, at.y] - clean.signals[:, at.y]).var(axis=0)
    return unseen


def decomposition(
    linear: Array,
    system: System,
    M: Array,
    Z: Array,
    residuals: Array,
    changes: Array,
    names: list[str],
    outputs: list[str],
    trials: Table,
    sparsest: bool,
) -> Decomposition:
    """Of the last rows of a system, which are ``linear`` · z + its f of M z + its offset.

    ``changes``, (k, q, z), is a root of M's covariance.
    """
    f, rows = system.f, slice(len(system.linear) - len(outputs), None)
    mean, scale = Z.mean(axis=0), np.where(np.ptp(Z, axis=0) > 0, Z.std(axis=0), 1)
    whitening = Whitening(mean, scale, np.diag(1 / scale), np.zeros((0, len(scale))))
    injection = system.injection[rows]
    linear = linear + injection @ f.slope.T @ M
    offset = system.offset[rows] + injection @ f.offset + linear @ mean
    coefficients = np.vstack([offset, (linear * scale).T, f.weights @ injection.T])
    expansion = Expansion(M * scale, f.functions.over(np.eye(len(M)), M @ mean), coefficients)
    across = complement(M * scale)  # a change within M's own span only rescales and mixes rho
    root = (changes * scale @ across @ across.T).reshape(len(changes), M.size)
    error = np.zeros(M.size), root.T @ root
    labels = {"outputs": tuple(outputs), "method": "evidence", "trials": trials, "notes": ()}
    return in_user_units(expansion, whitening, Z, residuals, error, names, sparsest, **labels)
