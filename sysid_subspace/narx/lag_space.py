"""Which lags a search may try, where it starts, and how it moves among them."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from .._arrays import Array

LagSets = tuple[tuple[int, ...], ...]  # for each output, then each input
Given = tuple[tuple[int, ...] | None, ...]  # each signal's lags, where the user fixed them

MOST_Y_LAGS = 10
MOST_REGRESSORS = 60


@dataclass(frozen=True, eq=False)
class LagSpace:
    given: Given
    outputs: int
    history: int
    strictly_causal: bool  # in closed loop, u(t) would learn the controller

    @property
    def free(self) -> Array:
        return np.array([given is None for given in self.given])

    def unbound(self) -> LagSpace:
        return replace(self, given=(None,) * len(self.given))

    def allows(self, lags: LagSets) -> bool:
        if not self.free.any():
            return True
        ranges = [(1, min(MOST_Y_LAGS, self.history))] * self.outputs
        ranges += [(int(self.strictly_causal), self.history)] * (len(lags) - self.outputs)
        for chosen, free, (first, last) in zip(lags, self.free, ranges, strict=True):
            if free and chosen and not first <= chosen[0] <= chosen[-1] <= last:
                return False
        return any(lags[self.outputs :]) and sum(map(len, lags)) <= MOST_REGRESSORS

    def is_at_limit(self, lags: LagSets) -> bool:
        """Whether the outputs' lags were free, and could not have been longer."""
        deepest = max(max(chosen, default=0) for chosen in lags[: self.outputs])
        is_full = sum(map(len, lags)) + len(lags) > MOST_REGRESSORS
        return bool(self.free[0] and (deepest >= MOST_Y_LAGS or is_full))

    def rung(self, order: int, delays: Iterable[int]) -> LagSets:
        """That many lags of each free signal, with each input's starting at its delay."""
        ranges = [range(1, order + 1)] * self.outputs
        ranges += [
            range(max(delay, int(self.strictly_causal)), max(delay, 1) + order) for delay in delays
        ]
        pairs = zip(ranges, self.given, strict=True)
        return tuple(tuple(own) if given is None else given for own, given in pairs)

    def neighbours(self, lags: LagSets) -> list[LagSets]:
        """The allowed ways to lengthen, shorten or shift the free lags."""
        found = dict.fromkeys(_changed(lags, shifts) for shifts in self._changes())
        found[self._undelayed(lags)] = None
        return [other for other in found if other != lags and self.allows(other)]

    def _undelayed(self, lags: LagSets) -> LagSets:
        """With each short delay filled in, since a nonlinearity can mislead the probe."""
        return tuple(
            tuple(range(1, chosen[-1] + 1))
            if free and chosen and 1 < chosen[0] <= MOST_Y_LAGS
            else chosen
            for chosen, free in zip(lags, self.free, strict=True)
        )

    def _changes(self) -> Iterator[Array]:
        """Shifts, (signals, 2), of each free signal's first and last lag."""
        outputs = self.free & (np.arange(len(self.given)) < self.outputs)
        inputs = [row for row in np.diag(self.free & ~outputs) if row.any()]
        for signals in (self.free, outputs, *inputs):
            yield from (np.outer(signals, (0, last)) for last in (-1, 1, 3))
        for signals in inputs:
            yield from (np.outer(signals, shift) for shift in ((1, 0), (-1, 0), (1, 1), (-1, -1)))

    def longer(self, lags: LagSets) -> list[LagSets]:
        """The allowed ways to one more lag: of every free signal, or else of the outputs."""
        outputs = np.arange(len(self.given)) < self.outputs
        options = (
            _changed(lags, np.outer(self.free & signals, (0, 1))) for signals in (True, outputs)
        )
        return [option for option in options if option != lags and self.allows(option)]


def _changed(lags: LagSets, shifts: Array) -> LagSets:
    def shifted(chosen: tuple[int, ...], first: int, last: int) -> tuple[int, ...]:
        start, stop = (chosen[0], chosen[-1]) if chosen else (1, 0)
        return tuple(range(start + first, stop + last + 1))

    pairs = zip(lags, shifts.tolist(), strict=True)
    return tuple(shifted(chosen, *shift) if any(shift) else chosen for chosen, shift in pairs)
