"""The cascade's parameters."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from .._arrays import Array
from ..dynamics.flow import UNMEASURED, FlowGraph, Layout
from ..estimation.data import EstimationData
from ..estimation.fit import Fit
from ..estimation.noise import Noise
from ..estimation.structure import Basis, Structure, Taps, blank
from .blocks import Blocks
from .rational import Filter

COEFFICIENT_PENALTY = 0.002  # the share of RMSE that a filter coefficient must buy
START_DEVIATION = 5.0  # of the prior on an initial state


@dataclass(frozen=True, eq=False)
class Cascade(Structure):
    """Both filters in the transposed direct form, with rho between the first and f."""

    family = "wiener-hammerstein"

    orders: tuple[tuple[int, int], tuple[int, int]]

    @classmethod
    def of(cls, blocks: Blocks) -> Cascade:
        at = Layout(max(blocks.front.orders) + max(blocks.back.orders), 1, 1, 1, 1)
        matrix, free = blank(at)
        orders = blocks.front.orders, blocks.back.orders
        for block, (rows, source) in zip(
            (blocks.front, blocks.back), _places(at, orders), strict=True
        ):
            matrix[rows[:-1], rows[1:]] = 1
            matrix[rows[: len(block.b)], source], free[rows[block.taps], source] = block.b, True
            poles = rows[1 : len(block.a)]
            matrix[poles, rows[0]], free[poles, rows[0]] = -block.a[1:], True
        matrix[at.w, [at.one, at.rho.start]] = blocks.weights[:2]
        matrix[at.y, at.one] = blocks.offset * blocks.back.a.sum()
        free[at.w, at.rho] = free[at.y, at.one] = True
        free[at.rho, at.u] &= not blocks.front.is_gain
        basis = Basis.none().over(np.zeros((0, 1))).plus(blocks.functions, 0, blocks.weights[2:])
        taps = Taps(np.zeros(1, dtype=int), np.array([blocks.delay]), np.eye(1))
        return cls(at, matrix, free, basis, taps, 0, orders)

    @property
    def delay(self) -> int:
        return int(self.taps.lags[0])

    @cached_property
    def filters(self) -> list[Filter]:
        """The front and the back."""
        places = _places(self.layout, self.orders)
        return [
            Filter(
                self.matrix[rows[: nb + 1], source],
                np.append(1, -self.matrix[rows[1 : na + 1], rows[0]]),
            )
            for (nb, na), (rows, source) in zip(self.orders, places, strict=True)
        ]

    @property
    def penalty(self) -> float:
        return COEFFICIENT_PENALTY * sum(block.size for block in self.filters)

    @property
    def gain_pattern(self) -> Array:
        """No error corrects the state: the filters would no longer be the plant's own."""
        return np.zeros((self.layout.states, 1), dtype=bool)

    def start_prior(self, data: EstimationData, rows: Array) -> tuple[Array, Array]:
        """Around the state that the inputs before each of these samples lead to."""
        at, lead = self.layout, max(data.history - self.delay, 0)
        times = (rows[:, None] - self.delay - np.arange(lead, 0, -1)).ravel()
        spans = lead * (np.arange(len(rows))[:, None] + [0, 1])
        graph, X = FlowGraph.of(at, self.matrix, self.f.table), np.zeros((len(rows), at.states))
        _, X = graph.run(
            X,
            spans,
            data.values[:, 1:].take(times, axis=0, mode="clip"),
            UNMEASURED,
            np.zeros(0, dtype=int),
        )
        return np.nan_to_num(X).clip(-1e6, 1e6), np.eye(at.states) / START_DEVIATION**2


def _places(at: Layout, orders: tuple[tuple[int, int], ...]) -> list[tuple[Array, int]]:
    """For each filter: the rows of its output and of its states, and its input's column."""
    split = max(orders[0])
    return [
        (np.r_[at.rho.start, :split], at.u.start),
        (np.r_[at.y.start, split : at.states], at.w.start),
    ]


def start_at(blocks: Blocks, noise: Noise) -> Fit:
    return Fit.of(blocks.data, Cascade.of(blocks), noise)


def blocks_of(fit: Fit) -> Blocks:
    plant, at = fit.plant, fit.plant.layout
    assert isinstance(plant, Cascade)
    front, back = plant.filters
    weights = np.append(plant.matrix[at.w.start, [at.one, at.rho.start]], plant.basis.weights)
    offset = plant.matrix[at.y.start, at.one] / back.a.sum()
    return Blocks(fit.data, plant.delay, front, back, plant.basis.functions, weights, offset)


def restarted(fit: Fit, blocks: Blocks) -> Fit:
    """A start at these blocks, under the noise model of a fit."""
    return replace(start_at(blocks, fit.noise), noise_starts=fit.noise_starts)
