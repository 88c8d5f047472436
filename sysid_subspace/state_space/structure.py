"""The hidden-state model's parameters, and the structures next to one."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np

from .._arrays import MAX_MAGNITUDE, Array, block_diag
from ..dynamics.flow import Layout
from ..estimation.basis_functions import standardised
from ..estimation.data import EstimationData
from ..estimation.fit import Fit
from ..estimation.ringing import rings_on
from ..estimation.structure import Basis, Placement, Structure, Taps
from ..regression.held_out import CLEAR_GAIN
from ..structure.subspaces import complement
from .modes import invariant_subspaces, whitener

MOST_ORDER = 40
FULL_ORDER = 8  # above it A is block diagonal, so that a step costs in proportion to the order
DAMPINGS = (0.05, 0.01)  # of a new resonance
BANDS = 1000  # of frequency, in which it is looked for
START_DEVIATION = 3.0  # of the prior on an initial state, in deviations of the state


@dataclass(frozen=True, eq=False)
class StateSpace(Structure):
    """Every entry is free, except as these fields say.

    The integrators are the first states, and rho does not read them.
    """

    family = "state_space"

    feedthrough: bool  # whether u(t) may reach y(t), after each input's delay
    order_given: bool

    @classmethod
    def of(
        cls,
        layout: Layout,
        matrix: Array,
        basis: Basis,
        delays: Array,
        feedthrough: bool,
        order_given: bool,
    ) -> StateSpace:
        """From a closed matrix. What is zero throughout there stays out of the structure."""
        at, free = layout, np.zeros(matrix.shape, dtype=bool)
        free[at.x, at.w], free[at.y, at.w] = True, matrix[at.y, at.w].any(axis=0)
        free[at.rho, at.u] = np.any(matrix[at.rho, at.u], axis=1, keepdims=True)
        matrix = matrix.copy()
        matrix[at.e] = np.eye(at.size)[at.y]
        taps = Taps(np.arange(at.inputs), np.array(delays), np.eye(at.inputs))
        return cls(at, matrix, free, basis, taps, 0, feedthrough, order_given).masked()

    def masked(self, blocks: list[int] | None = None) -> Self:
        """With the mask and the zeros that the fields imply. A is full unless in ``blocks``."""
        at, free, matrix, exact = (
            self.layout,
            self.free.copy(),
            self.matrix.copy(),
            self.integrators,
        )
        free[at.x, : at.one + 1] = free[at.y, : at.one + 1] = free[at.rho, at.x] = True
        free[at.x, at.w] = True
        free[at.y, at.u] = self.feedthrough
        if self.feedthrough:
            free[at.rho, at.u] = free[at.y, at.w] = True
        if blocks:
            rest = slice(exact, at.states)
            free[rest, rest] = block_diag(*(np.ones((size, size)) for size in blocks))
        free[at.x, :exact] = free[at.rho, :exact] = False
        for rows in (at.x, at.rho, at.y):
            matrix[rows, at.v] *= free[rows, at.v]
        matrix[:exact, :exact] = np.eye(exact)
        return replace(self, matrix=matrix, free=free)

    @property
    def penalty(self) -> float:
        """u(t) makes a control loop algebraic, and a second f of one rho is hard to read."""
        spare = max(self.layout.channels - self.dimension, 0)
        is_direct = self.feedthrough and 0 in self.taps.lags
        return CLEAR_GAIN * (int(is_direct) + spare / 2)

    @property
    def parameters(self) -> int:
        """Less those that only choose the state basis, in which the initial state makes up."""
        x = self.layout.x
        return super().parameters - int(self.free[x, x].sum()) + x.stop - self.integrators

    def start_prior(self, data: EstimationData, rows: Array) -> tuple[Array, Array]:
        states = self.layout.states
        return np.zeros((len(rows), states)), np.eye(states) / START_DEVIATION**2

    def placements(self) -> list[Placement]:
        at, found = self.layout, []
        for reads_u, pushes_y in [(1, 1)] if self.feedthrough else [(1, 0), (0, 1)]:
            reads, pushes = np.zeros((2, at.size), dtype=bool)
            reads[self.integrators : at.states], reads[at.u] = True, reads_u
            pushes[at.x], pushes[at.y] = True, pushes_y
            found += [Placement(reads, pushes)] if reads.any() else []
        return found

    def resonances(self) -> list[tuple[Array, float]]:
        own, found = slice(self.integrators, self.layout.states), []
        if self.free[own, own].all():
            return []
        for block in np.unique(self.free[own, own], axis=0):
            states = self.integrators + np.flatnonzero(block)
            poles = np.linalg.eigvals(self.matrix[np.ix_(states, states)])
            rate = np.log(poles[abs(poles).argmax()] + 0j)
            if abs(rate.real) < abs(rate.imag):
                found.append((states, float(rate.real)))
        return found

    def is_allowed(self) -> bool:
        return self.feedthrough or not self._passes_u().any()

    def _passes_u(self) -> Array:
        """The mask of the channels that read u and add to y."""
        at = self.layout
        reads_u = self.free[at.rho, at.u].any(axis=1)
        reading = [(self.basis.support(j) & reads_u).any() for j in range(at.channels)]
        return np.array(reading, dtype=bool) & self.free[at.y, at.w].any(axis=0)

    def transformed(self, to_old: Array, to_new: Array, mean: Array) -> Self:
        """In the states to_new · (x − mean), which may be fewer. They give x as to_old · new."""
        old, count = self.layout, len(to_new)
        matrix = self.matrix.copy()
        matrix[:, old.one] += matrix[:, old.x] @ mean
        matrix[old.x, old.one] -= mean
        matrix = np.hstack([matrix[:, old.x] @ to_old, matrix[:, old.states :]])
        matrix = np.vstack([to_new @ matrix[old.x], matrix[old.states :]])
        free = self.free[old.states - count :, old.states - count :]
        return replace(self, layout=replace(old, states=count), matrix=matrix, free=free)

    def conditioned(self, fit: Fit) -> Fit:
        """With the states in blocks of near poles, and white within each block."""
        X, exact = fit.signals[:, self.layout.x], self.integrators
        fit = standardised(fit)
        plant, mean = _own(fit), X.mean(axis=0)
        A = plant.matrix[exact : X.shape[1], exact : X.shape[1]]
        is_modal = len(A) > FULL_ORDER or rings_on(np.linalg.eigvals(A), fit.data)
        bases = invariant_subspaces(A) if is_modal else [np.eye(len(A))]
        to_old = block_diag(np.eye(exact), np.hstack(bases))
        modal = np.linalg.solve(to_old, (X - mean).T)
        sizes = [basis.shape[1] for basis in bases]
        parts = np.split(modal, np.cumsum([*[1] * exact, *sizes])[:-1])
        to_old = to_old @ block_diag(*map(whitener, parts))
        to_new = np.linalg.inv(to_old)
        plant = plant.transformed(to_old, to_new, mean).masked(sizes)
        return fit.having(plant, (X - mean) @ to_new.T)

    def neighbours(self, fit: Fit, rng: np.random.Generator) -> Iterator[Fit]:
        shorter = []
        if not self.order_given:
            shorter = reductions(
                fit, [self.layout.states - 1, self.layout.states - 2], self.integrators, rng
            )
            yield from (*shorter, *with_more_states(fit, 1, rng), *with_more_states(fit, 2, rng))
        yield from (
            *_other_delays(fit, shorter[:1]),
            *_other_paths(fit),
        )
        yield from self.other_integrators(fit)

    def other_integrators(self, fit: Fit) -> Iterator[Fit]:
        if self.integrators and fit.may_leak:
            yield fit.having(replace(self, integrators=self.integrators - 1).masked()).conditioned()
        rest = slice(self.integrators, self.layout.states)
        if fit.data.may_integrate(np.linalg.eigvals(self.matrix[rest, rest])):
            yield _integrating(fit).conditioned()


def _own(fit: Fit) -> StateSpace:
    assert isinstance(fit.plant, StateSpace)
    return fit.plant


def reductions(
    fit: Fit, orders: list[int], integrators: int, rng: np.random.Generator
) -> list[Fit]:
    """Balanced truncations, by the states' own spread and by their effect along the run."""
    plant, X = _own(fit), fit.signals[:, fit.plant.layout.x]
    forcing = rng.normal(size=fit.data.present.shape) * fit.predictor.scale(fit.point)
    effect = fit.adjoint(forcing)[:, plant.layout.x]
    if not X.size or not abs(effect).max() + abs(X).max() < MAX_MAGNITUDE**0.5:
        return []
    mean = X.mean(axis=0)
    reach, sight = whitener((X - mean).T), whitener(effect.T)
    left, sizes, right = np.linalg.svd(sight.T @ reach)
    found = []
    for order in (order for order in orders if 1 <= order <= len(sizes)):
        to_old = reach @ right[:order].T
        to_new = (left[:, :order] / sizes[:order]).T @ sight.T
        reduced = replace(plant.transformed(to_old, to_new, mean), integrators=0).masked()
        start = fit.having(reduced, (X - mean) @ to_new.T)
        for _ in range(min(integrators, order)):
            start = _integrating(start)
        found.append(start.conditioned())
    return found


def with_more_states(fit: Fit, count: int, rng: np.random.Generator) -> Iterator[Fit]:
    """With one real pole more, or with a resonance.

    Nothing reads the new states yet.
    """
    plant = _own(fit)
    if count not in (1, 2) or plant.layout.states + count > MOST_ORDER:
        return
    slow = np.exp(-1 / max(fit.data.slowness, 10))
    blocks = np.reshape([0.0, 0.6, slow], (-1, 1, 1)) if count == 1 else _missing_modes(fit)
    for block in blocks:
        more = plant.extended("x", count)
        at, new = more.layout, slice(plant.layout.states, more.layout.states)
        more = more.having(new, new, block)
        for source in (at.u, slice(plant.integrators, new.start)):
            more = more.having(new, source, rng.normal(size=more.matrix[new, source].shape))
        states = np.pad(fit.signals[:, plant.layout.x], ((0, 0), (0, count)))
        yield fit.having(more.masked(), states).conditioned()


def _missing_modes(fit: Fit) -> Array:
    """Transition matrices of modes at the frequency where the inputs explain most of the errors.

    Where the errors are merely strongest, a mode would follow chance lines of their spectrum.
    """
    from scipy.ndimage import gaussian_filter1d

    U = np.fft.rfft(fit.plant.taps.drive(fit.data), axis=0)
    E = np.fft.rfft(fit.point.errors / np.sqrt(fit.point.variances), axis=0)
    smoothed = partial(gaussian_filter1d, sigma=max(len(U) / BANDS, 2), axis=0)
    cross, power = smoothed(E[:, :, None] * U.conj()[:, None]), smoothed(abs(U) ** 2)
    explained = (abs(cross) ** 2 / (power[:, None] + 1e-9)).sum(axis=(1, 2))
    peak = 2 * np.pi * explained.argmax() / len(fit.data)
    peak = np.clip(peak, 0.01, 3.1)
    turn = np.array([[np.cos(peak), np.sin(peak)], [-np.sin(peak), np.cos(peak)]])
    return np.array([turn * np.exp(-damping * peak) for damping in DAMPINGS])


def _other_delays(fit: Fit, shorter: list[Fit]) -> Iterator[Fit]:
    """Each input a sample earlier or later. A later one may stand in for a state."""
    plant = _own(fit)
    for shift in np.eye(plant.layout.inputs, dtype=int):
        for start, lags in [(fit, plant.taps.lags - shift)] + [
            (start, plant.taps.lags + shift) for start in (fit, *shorter)
        ]:
            if lags.min() >= 0 and lags.max() <= fit.data.history:
                yield start.having(replace(start.plant, taps=replace(plant.taps, lags=lags)))


def _other_paths(fit: Fit) -> Iterator[Fit]:
    """With feedthrough allowed or taken out, and with a channel moved between x and y."""
    plant, at = _own(fit), fit.plant.layout
    if not plant.feedthrough:
        if not fit.data.feedback:
            yield fit.having(replace(plant, feedthrough=True).masked()).conditioned()
        choices = plant.free[at.y, at.w].any(axis=0) ^ np.eye(at.channels, dtype=bool)
    else:
        push = abs(plant.matrix[at.y, at.w]).max(axis=0, initial=0)
        read = abs(plant.matrix[at.rho, at.u]).max(axis=1, initial=0)
        reads = np.array([read[plant.basis.support(j)].max() for j in range(at.channels)])
        choices = np.unique([push > reads, push < 0, push >= 0], axis=0)
    for on_y in choices:
        hidden = np.zeros(at.directions, dtype=bool)
        for channel in np.flatnonzero(on_y).tolist():
            hidden |= plant.basis.support(channel)
        other = replace(plant, feedthrough=False)
        other = other.having(at.y, at.w, plant.matrix[at.y, at.w] * on_y, on_y)
        other = other.having(at.rho, at.u, plant.matrix[at.rho, at.u], ~hidden[:, None])
        yield fit.having(other.masked()).conditioned()


def _integrating(fit: Fit) -> Fit:
    """With the pole nearest to 1 put there."""
    plant, X = _own(fit), fit.signals[:, fit.plant.layout.x]
    rest = slice(plant.integrators, plant.layout.states)
    poles, vectors = np.linalg.eig(plant.matrix[rest, rest])
    vector = vectors[:, abs(1 - poles).argmin()].real
    turn = block_diag(np.eye(rest.start), np.column_stack([vector, complement(vector[None])]))
    to_new, mean = np.linalg.inv(turn), X.mean(axis=0)
    exact = replace(plant.transformed(turn, to_new, mean), integrators=rest.start + 1)
    return fit.having(exact.masked(), (X - mean) @ to_new.T)
