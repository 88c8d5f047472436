"""Which lags a search may try, where it starts, and how it moves among them."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from .._arrays import Array
from ..dynamics.training import Training
from .frame import LagSets

Given = tuple[tuple[int, ...] | None, ...]  # each signal's lags, where the user fixed them

MOST_Y_LAGS = 10
MOST_REGRESSORS = 60


@dataclass(frozen=True, eq=False)
class LagSpace:
    training: Training
    given: Given
    delays: list[int]
    feedback: bool
    integrates: tuple[int, ...] = ()  # the outputs that are held to integrate exactly

    @property
    def free(self) -> Array:
        return np.array([given is None for given in self.given])

    def unbound(self) -> "LagSpace":
        return replace(self, given=(None,) * len(self.given))

    def _sparse(self, stride: int) -> bool:
        """Whether an input's lags must lie well apart, and start after lag 0.

        Neighbouring lags of a smooth input differ only in what the record never excited. With a
        controller or a slow plant they would fit that by chance, and no held-out fold would tell.
        """
        return stride > 1 and (self.feedback or self.training.wanders)

    def _earliest(self, stride: int) -> int:
        return int(self.feedback or self._sparse(stride))

    def crowded(self, lags: LagSets) -> list[int]:
        """For each input, how many of its lags lie within half a stride of the one before."""
        pairs = zip(lags[self.training.outputs :], self.training.strides, strict=True)
        return [int((2 * np.diff(chosen) < stride).sum()) for chosen, stride in pairs]

    def allows(self, lags: LagSets) -> bool:
        outputs, history = self.training.outputs, self.training.history
        if not self.free.any():
            return True
        ranges = [(1, min(MOST_Y_LAGS, history))] * outputs
        ranges += [(self._earliest(stride), history) for stride in self.training.strides]
        crowded = np.multiply(self.crowded(lags), list(map(self._sparse, self.training.strides)))
        for chosen, free, (first, last) in zip(lags, self.free, ranges, strict=True):
            if free and chosen and not first <= chosen[0] <= chosen[-1] <= last:
                return False
        driven = any(lags[outputs:]) and all(lags[o] for o in self.integrates)
        small = sum(map(len, lags)) <= MOST_REGRESSORS
        return driven and small and not (crowded * self.free[outputs:]).any()

    def ladder(self, orders: Iterable[int], delayed: bool = True) -> list[LagSets]:
        """For each order, that many lags of each free signal, at the probed delays or at none."""

        def rung(order: int) -> Iterator[Iterable[int]]:
            yield from [range(1, order + 1)] * self.training.outputs
            for delay, stride in zip(self.delays, self.training.strides, strict=True):
                first = max(delay if delayed else 1, self._earliest(stride))
                yield [first] if self._sparse(stride) else range(first, max(first, 1) + order)

        return self._kept(map(rung, orders))

    def strided(self) -> list[LagSets]:
        """For smooth inputs in open loop, lags spaced out over the whole history."""
        training = self.training
        if self.feedback or training.strides.max() == 1:
            return []
        return self._kept(
            [
                range(stride // 2, training.history + 1, stride) if stride > 1 else own
                for own, stride in zip(
                    lags, [*[1] * training.outputs, *training.strides], strict=True
                )
            ]
            for lags in self.ladder((1, 2))
        )

    def _kept(self, rungs: Iterable[Iterable[Iterable[int]]]) -> list[LagSets]:
        """The allowed ones, each once, with the given lags put in."""
        merged = (
            tuple(
                tuple(own) if given is None else given
                for own, given in zip(rung, self.given, strict=True)
            )
            for rung in rungs
        )
        return [lags for lags in dict.fromkeys(merged) if self.allows(lags)]

    def changes(self) -> Iterator[Array]:
        """Shifts, (signals, 2), of each free signal's first and last lag."""
        outputs = self.free & (np.arange(len(self.given)) < self.training.outputs)
        inputs = [row for row in np.diag(self.free & ~outputs) if row.any()]
        for signals in (self.free, outputs, *inputs):
            yield from (np.outer(signals, (0, last)) for last in (-1, 1, 3))
        for signals in inputs:
            yield from (np.outer(signals, shift) for shift in ((1, 0), (-1, 0), (1, 1), (-1, -1)))

    def longer(self, lags: LagSets) -> list[LagSets]:
        """The allowed ways to one more lag: of every free signal, or else of the outputs."""
        outputs = np.arange(len(self.given)) < self.training.outputs
        options = (
            changed(lags, np.outer(self.free & signals, (0, 1))) for signals in (True, outputs)
        )
        return [option for option in options if option != lags and self.allows(option)]

    def without_feedthrough(self, lags: LagSets) -> LagSets:
        return tuple(
            (tuple(lag for lag in chosen if lag) or (1,)) if free and chosen else chosen
            for chosen, free in zip(lags, self.free, strict=True)
        )

    def admits(self, lags: LagSets, chosen: LagSets) -> bool:
        """Whether these lags keep to the given ones, and add no feedthrough to the chosen ones."""
        return all(
            own == given if given is not None else 0 not in own or 0 in other
            for own, other, given in zip(lags, chosen, self.given, strict=True)
        )


def changed(lags: LagSets, shifts: Array) -> LagSets:
    def shifted(chosen: tuple[int, ...], first: int, last: int) -> tuple[int, ...]:
        start, stop = (chosen[0], chosen[-1]) if chosen else (1, 0)
        stride = chosen[1] - chosen[0] if len(chosen) > 1 else 1
        jump = 1 if first == last else stride  # a shift of the whole, or lags more or fewer
        return tuple(range(start + first * jump, stop + last * jump + 1, stride))

    pairs = zip(lags, shifts.tolist(), strict=True)
    return tuple(shifted(chosen, *shift) if any(shift) else chosen for chosen, shift in pairs)
