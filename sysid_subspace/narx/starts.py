"""First guesses at a NARX model: static fits to the measured lags, which noise biases."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import islice

import numpy as np

from .._arrays import spread
from ..estimation.basis_functions import ROWS, values
from ..estimation.data import EstimationData
from ..estimation.fit import Fit
from ..estimation.noise import Noise
from ..estimation.score import Candidate
from ..estimation.search import Search
from ..estimation.stability import instability
from ..regression.expansion import Expansion
from ..regression.varpro import Rows, enriched, pruned
from ..regression.whitening import Whitening, unit_rows
from ..structure import evidence
from .lag_space import LagSets, LagSpace
from .structure import Autoregression, relagged

ORDERS = (1, 2, 3, 4, 6, 8)
FAINT_CHANNEL = 0.2  # of the strongest: a weaker function of rho is left for the search to add


class OneStep:
    """The fits of dimension 0, 1, ... at one choice of lags."""

    def __init__(self, data: EstimationData, plant: Autoregression, rng: np.random.Generator):
        self.data, self.plant, at = data, plant, plant.layout
        rows = spread(len(data), 2 * ROWS)
        V = np.hstack([plant.states(data.values, data.rows[rows]), plant.taps.drive(data)[rows]])
        self.whitening = Whitening.of(V[:, plant.reads])
        Y = data.values[data.rows[rows], : data.outputs] - V @ plant.matrix[at.y, at.v].T
        self.rows = Rows(self.whitening(V[:, plant.reads]), Y.T, np.full(data.outputs, 1e-20))
        self._fits: list[Expansion] = []
        self._more = self._expansions(rng)

    def _expansions(self, rng: np.random.Generator) -> Iterator[Expansion]:
        rows, linear = evidence.detrended(self.rows)
        yield Expansion.linear(linear)
        axes = self.whitening.directions(np.eye(len(self.whitening.mean)))
        hints, current = np.vstack([unit_rows(linear[1:].T), axes]), evidence.linear_fit(rows)
        for _ in range(len(rows.X)):
            current = enriched(rows, evidence.widened(rows, current, hints, rng, always=True))
            current = pruned(rows, current)
            yield current.expansion.with_linear(linear)

    def starts(self, dimension: int, noise: Noise) -> Iterator[Fit]:
        """The start of this dimension, if the regressors have room for one."""
        self._fits += islice(self._more, max(dimension + 1 - len(self._fits), 0))
        for expansion in self._fits[dimension : dimension + 1]:
            plant = self._structure(expansion)
            yield (
                _observing(self.data, plant, noise)
                if noise.corrects
                else _by_homotopy(self.data, plant, noise)
            )

    def _structure(self, expansion: Expansion) -> Autoregression:
        bends = values(expansion.functions, expansion.W @ self.rows.X).T @ expansion.weights
        _, sizes, pushes = np.linalg.svd(bends - bends.mean(axis=0), full_matrices=False)
        pushes = pushes[sizes >= FAINT_CHANNEL * sizes[0]][: len(expansion.functions)]
        plant = self.plant.extended("rho", expansion.dimension).extended("w", len(pushes))
        at, read, basis = plant.layout, np.flatnonzero(plant.reads), plant.basis
        affine = np.column_stack(
            [self.whitening.matrix, -self.whitening.matrix @ self.whitening.mean]
        )
        read = np.append(read, at.one)
        plant.matrix[at.rho, read] = expansion.W @ affine
        plant.matrix[at.y, read] += expansion.coefficients[1 : expansion.affine].T @ affine
        rest = bends - bends @ pushes.T @ pushes
        plant.matrix[at.y, at.one] += expansion.coefficients[0] + rest.mean(axis=0)
        plant.matrix[at.y, at.w] = pushes.T
        plant.free[at.rho, at.v], plant.free[at.y, at.w] = plant.reads, True
        for channel, push in enumerate(pushes):
            basis = basis.plus(expansion.functions, channel, expansion.weights @ push)
        return replace(plant, basis=basis)


def _observing(data: EstimationData, plant: Autoregression, noise: Noise, share: float = 1) -> Fit:
    at = plant.layout
    return Fit.of(data, plant.having(at.x, at.e, share * plant.replacing_gain), noise)


def _by_homotopy(data: EstimationData, plant: Autoregression, noise: Noise) -> Fit:
    """A free run. Where that runs away, the measurements let go gradually (a homotopy)."""
    free = Fit.of(data, plant, noise)
    if (free.point.variances < 1).all():
        return free
    for share in (0.3, 0.06, 0.006, 0.0006):
        fitted = _observing(data, plant, noise, share).optimised(3)
        assert isinstance(fitted.plant, Autoregression)
        plant = fitted.plant
    return min(free, fitted.under(noise), key=lambda fit: fit.point.cost)


@dataclass(eq=False)
class NARXFamily:
    data: EstimationData
    space: LagSpace
    delays: list[int]
    _one_step: dict[tuple[LagSets, tuple[int, ...]], OneStep] = field(default_factory=dict)

    def one_step(self, lags: LagSets, integrates: tuple[int, ...], search: Search) -> OneStep:
        if (lags, integrates) not in self._one_step:
            plant = Autoregression.of(self.data, self.space, lags, integrates)
            self._one_step[lags, integrates] = OneStep(self.data, plant, search.rng)
        return self._one_step[lags, integrates]

    def linear(self, search: Search, noise: Noise, lead: Candidate | None) -> list[Candidate]:
        """Models of rising order, at the probed delays or at none."""
        found: list[Candidate] = []
        tried: set[LagSets] = set()
        for order in (n for n in ORDERS if n * self.data.outputs <= search.most_order):
            rungs = {
                self.space.rung(order, delays) for delays in (self.delays, [1] * len(self.delays))
            }
            starts: list[Fit] = []
            for lags in sorted(filter(self.space.allows, rungs - tried)):
                one_step = self.one_step(lags, (), search)
                starts += one_step.starts(0, noise)
                if instability(starts[-1]) > 0:  # all coefficients zero are safe
                    starts.append(Fit.of(self.data, one_step.plant, noise))
                starts += [
                    relagged(last.fit, lags, ()) for last in found[-1:] if last.score < np.inf
                ]
            tried |= rungs
            found += search.rung(starts, found, lead)
            if search.has_levelled_off(found):
                break
        return found

    def wider(
        self, search: Search, seeds: list[Candidate], others: list[Candidate]
    ) -> Iterator[Fit]:
        first, lags = seeds[0].fit, self.space.rung(2, self.delays)
        if search.disturbed and not first.noise.corrects and self.space.allows(lags):
            # Past outputs may predict a plant in a way that no linear model shows, as in chaos.
            one_step = self.one_step(lags, (), search)
            yield from one_step.starts(first.plant.dimension + 1, Noise(corrects=True))
        for seed in seeds:
            plant = seed.fit.plant
            assert isinstance(plant, Autoregression)
            for lags in [plant.lags, *self.space.longer(plant.lags)]:
                one_step = self.one_step(lags, plant.integrates, search)
                if len(one_step.rows.X) > plant.dimension:
                    noise = seed.fit.noise
                    yield from one_step.starts(plant.dimension + 1, noise)
                    break
