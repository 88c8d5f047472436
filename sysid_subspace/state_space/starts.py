"""First guesses at a hidden-state model: from a long ARX model, and from another family."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from .._arrays import Array
from ..dynamics.flow import Layout
from ..estimation import directions
from ..estimation.data import EstimationData
from ..estimation.fit import Fit
from ..estimation.noise import Noise
from ..estimation.score import Candidate
from ..estimation.search import FEWEST_STARTS, LEG, Search
from ..estimation.structure import Basis, blank
from ..regression.least_squares import ridged, solve
from .structure import FULL_ORDER, MOST_ORDER, StateSpace, reductions, with_more_states

ORDERS = (1, 2, 3, 4, 5, 6, 8, 10, 12, 14, 16, 20, 24, 28, 32, 36, 40)
PLAIN_DELAY = 20
GAP = 2.5  # the ratio of two components' sizes, between the plant's and the noise's
FAINT = 1e-3  # of the largest component
MOST_HORIZON = 300
ROWS_PER_COEFFICIENT = 6


def arx_lengths(data: EstimationData) -> list[int]:
    """Long models see closely spaced modes, and short ones suit short records."""
    signals, span = data.values.shape[1], data.longest.stop - data.longest.start
    most = min(len(data) // (ROWS_PER_COEFFICIENT * signals), span // 3, 400 // signals, 100)
    return sorted({max(length, 1) for length in (min(most, 6), min(most, 24), most)})


class SubspaceStart:
    """The states are the principal components of a long ARX model's predicted free responses."""

    def __init__(self, data: EstimationData, delays: Array, length: int) -> None:
        self.data, self.delays, outputs = data, delays, data.outputs
        first = np.repeat(data.edges[:-1], np.diff(data.spans)[:, 0])
        times = data.rows[:, None] - np.append(np.zeros(outputs, dtype=int), delays)
        columns = np.arange(times.shape[1])
        lags = [
            data.values[np.maximum(times - lag, first[:, None]), columns]
            for lag in range(length + 1)
        ]
        self.now, past = lags[0], np.hstack(lags[1:])
        self.whole = (times.min(axis=1) - length >= first) & data.known[data.rows].any(axis=1)
        if self.whole.sum() < len(past) / 2:
            self.whole[:] = True
        rows = np.column_stack([past, self.now[:, outputs:], np.ones(len(past))])
        used, size = rows[self.whole], past.shape[1]
        gram = used.T @ used
        arx = solve(ridged(gram, 1e-10 * len(used)), used.T @ self.now[self.whole, :outputs])
        self.errors = self.now[:, :outputs] - rows @ arx

        horizon = int(min(max(2 * length, 2 * data.slowness), MOST_HORIZON, len(data) / 4 + 2))
        responses = _free_responses(arx[:size].T, length, horizon)
        variances, axes = np.linalg.eigh(gram[:size, :size] / len(used))
        weighted = responses @ (axes * np.sqrt(variances.clip(0)))
        left, self.sizes, _ = np.linalg.svd(weighted, full_matrices=False)
        components = left[:, : min(MOST_ORDER, size)].T @ responses
        states = past @ components.T
        self.states = (states - states.mean(axis=0)) / (states.std(axis=0) + 1e-100)

    def gap_beyond(self, order: int) -> list[int]:
        """The higher order, if any, after which the components' sizes drop sharply."""
        sizes = self.sizes[order : MOST_ORDER + 1]
        drops = sizes[:-1] / (sizes[1:] + FAINT * self.sizes[0])
        return [order + 1 + int(drops.argmax())] if drops.max(initial=0) > GAP else []

    def fit(self, order: int, noise: Noise, feedthrough: bool, order_given: bool) -> Fit | None:
        """A linear model, if there are components enough. A free run is made stable."""
        data, outputs = self.data, self.data.outputs
        if order > self.states.shape[1]:
            return None
        at, X = Layout(order, data.inputs, 0, 0, outputs), self.states[:, :order]
        matrix, _ = blank(at)
        V = np.column_stack([X, self.now[:, outputs:], np.ones(len(X))])
        read = np.r_[:order, at.one] if not feedthrough else np.arange(at.one + 1)
        matrix[at.y, read] = _regression(V[self.whole][:, read], self.now[self.whole, :outputs])
        steps = np.setdiff1d(np.flatnonzero(self.whole), data.spans[:, 1] - 1)
        found = _regression(np.hstack([V, self.errors])[steps], X[steps + 1])
        matrix[at.x, : at.one + 1] = found[:, : at.one + 1]
        if noise.corrects:
            gain = found[:, at.one + 1 :]
            observer = _reflected(matrix[at.x, at.x] - gain @ matrix[at.y, at.x])
            matrix[at.x, at.x], matrix[at.x, at.e] = observer + gain @ matrix[at.y, at.x], gain
        else:
            matrix[at.x, at.x] = _reflected(matrix[at.x, at.x])
        if data.stable:
            radius = abs(np.linalg.eigvals(matrix[at.x, at.x])).max()
            matrix[at.x, at.x] /= max(radius * np.exp(-4 * data.slowest_decay), 1)
        plant = StateSpace.of(at, matrix, Basis.none(), self.delays, feedthrough, order_given)
        return Fit.of(data, plant, noise).having(plant, X).conditioned()


def _free_responses(coefficients: Array, length: int, horizon: int) -> Array:
    """(horizon · outputs, past): the coming outputs with no more input, as rows over the past."""
    outputs, size = coefficients.shape
    signals, rows = size // length, [coefficients]
    for _ in range(horizon - 1):
        shifted = np.pad(rows[-1][:, signals:], ((0, 0), (0, signals)))
        rows.append(shifted + rows[-1][:, :outputs] @ coefficients)
        if abs(rows[-1]).max() > 1e3 * abs(coefficients).max():  # an unstable plant
            break
    return np.vstack(rows)


def _regression(X: Array, Y: Array) -> Array:
    return solve(ridged(X.T @ X, 1e-12 * len(X)), X.T @ Y).T


def _reflected(A: Array) -> Array:
    """With unstable poles mirrored in the unit circle."""
    poles, vectors = np.linalg.eig(A)
    if abs(poles).max() <= 1:
        return A
    return ((vectors * (poles / np.maximum(abs(poles), 1) ** 2)) @ np.linalg.pinv(vectors)).real


def from_other_family(fit: Fit, order: int | None, rng: np.random.Generator) -> Iterator[Fit]:
    """The fit of a family with lagged inputs as a hidden-state model, cut down to few states."""
    source, data, given = fit.plant, fit.data, order is not None
    delays = np.array([own.min() if len(own) else 1 for own in source.taps.by_input(data.inputs)])
    at, matrix, held = source.unrolled(delays)
    past = [data.values[data.rows - lag, data.outputs + i] for i, lag in held]
    states = np.column_stack([fit.signals[:, source.layout.x], *past])
    plant = StateSpace.of(at, matrix, source.basis, delays, True, given)
    if delays.min() > 0:  # run it a sample ahead, and keep its outputs for that sample
        plant = plant.extended("x", data.outputs)
        new, rows = slice(at.states, plant.layout.states), plant.layout.y
        matrix = plant.matrix.copy()
        matrix[new], matrix[rows] = matrix[rows], np.eye(len(matrix))[new]
        plant = StateSpace.of(plant.layout, matrix, source.basis, delays - 1, False, given)
        states = np.hstack([np.vstack([states[1:], states[-1:]]), fit.signals[:, source.layout.y]])
    plant = plant.having(plant.layout.x, plant.layout.e, 0)
    start = fit.having(plant, states).under(replace(fit.noise, corrects=False))
    own = max(source.layout.states, 1)
    higher = {min(n, plant.layout.states) for n in (own + 3, max(own + 3, FULL_ORDER))}
    orders = [order] if order else sorted({own, own + 1, (own + 1) // 2, *higher})
    yield from reductions(start, [n for n in orders if n <= MOST_ORDER], source.integrators, rng)


@dataclass(eq=False)
class StateSpaceFamily:
    data: EstimationData
    delays: list[int]  # for each input, the first lag at which the outputs respond
    order: int | None

    def linear(self, search: Search, noise: Noise, lead: Candidate | None) -> list[Candidate]:
        """Models of rising order, at the probed delays or at none."""
        data, given = self.data, self.order is not None
        delays = np.array(self.delays)
        feedthrough = delays.min() == 0 and not data.feedback
        probed = np.maximum(delays - int(not feedthrough), 0)
        choices = [(probed, feedthrough)]
        if 0 < probed.max() <= PLAIN_DELAY:  # a smooth input hides a short delay from the probe
            choices.append((0 * probed, not data.feedback))
        sources = [
            [SubspaceStart(data, lags, length) for length in arx_lengths(data)]
            for lags, _ in choices
        ]
        found: list[Candidate] = []

        def climb(order: int) -> None:
            starts = []
            for (_, direct), own in zip(choices, sources, strict=True):
                fits = filter(None, (source.fit(order, noise, direct, given) for source in own))
                starts += sorted(fits, key=search.rough_score)[: 2 if order <= FULL_ORDER else 1]
            for last in found[-2:]:
                starts += with_more_states(
                    last.fit, order - last.fit.plant.layout.states, search.rng
                )
            found.extend(search.rung(starts, found, lead))

        for order in [self.order] if self.order else [n for n in ORDERS if n <= search.most_order]:
            climb(order)
            if search.has_levelled_off(found):
                # An echo, or many modes of one size, gains nothing until most of its states are in.
                for higher in sources[0][-1].gap_beyond(order):
                    climb(higher)
                break
        return found

    def wider(
        self, search: Search, seeds: list[Candidate], others: list[Candidate]
    ) -> Iterator[Fit]:
        if self.order and not (seed := seeds[0]).dimension:
            # A linear model spends a spare state on mimicking f, so start with one idle too.
            for lower in reductions(seed.fit, [self.order - 1], 0, search.rng):
                _, idle, *_ = with_more_states(search.optimised(lower, LEG), 1, search.rng)
                yield from directions.wider(idle, FEWEST_STARTS, search.rng)
        for other in others:
            yield from from_other_family(other.fit, self.order, search.rng)
