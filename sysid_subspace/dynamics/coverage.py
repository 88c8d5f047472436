"""The region that a model's training record covered."""

from dataclasses import dataclass

import numpy as np

from .._arrays import Array, spread
from .system import Run, System

MARGIN = 0.2  # of a range: this far beyond the training data still counts as covered
DIVERGED = 1e9  # deviations of an output
POINTS, SIGNALS = 16, 200  # rows that are kept


@dataclass(frozen=True, eq=False)
class Coverage:
    points: Array  # rows v = [x, u] along the training record; the first is its start
    scale: Array  # the standard deviations of v
    y_mean: Array
    y_scale: Array
    rho_low: Array
    rho_high: Array
    samples: int
    signals: Array  # rows [u, y] of the record, with each signal's extremes; none in format 1

    @classmethod
    def of(cls, V: Array, rho: Array, U: Array, Y: Array) -> Coverage:
        """From rows v, the first at the record's start, and all of rho, the inputs and outputs."""
        scale = np.where(np.ptp(V, axis=0) > 0, V.std(axis=0), 1)
        points, y = V[spread(len(V), POINTS)], (Y.mean(axis=0), Y.std(axis=0))
        signals = np.hstack([U, Y])
        rows = np.r_[spread(len(U), SIGNALS), signals.argmin(axis=0), signals.argmax(axis=0)]
        ends = rho.min(axis=0), rho.max(axis=0)
        return cls(points, scale, *y, *ends, len(U), signals[np.unique(rows)])

    @property
    def terminal_scale(self) -> Array:
        """The standard deviations of [u, y]."""
        inputs = self.signals.shape[1] - len(self.y_scale)
        return np.append(self.scale[-inputs:], self.y_scale)

    def covers(self, rho: Array) -> Array:
        return within(rho, self.rho_low, self.rho_high)

    def visited(self, system: System) -> Array:
        """Rows [u, y] along the record."""
        return self.signals if len(self.signals) else system.terminals(self.points)

    def typical_rho(self, system: System) -> list[float]:
        """The median over the stored points, rounded for print."""
        medians = np.median(self.points @ system.selection.T, axis=0)
        return [float(f"{value:.6g}") for value in medians]

    def diverged(self, run: Run) -> int | None:
        """The first sample at which the outputs have run away, if there is one."""
        bounded = abs(run.Y - self.y_mean) < DIVERGED * self.y_scale
        return None if bounded.all() else int(bounded.all(axis=1).argmin())


def within(values: Array, low: Array, high: Array, margin: float = MARGIN) -> Array:
    """Whether each row lies between the bounds, give or take a share of their distance."""
    more = margin * (high - low)
    return ~((values < low - more) | (values > high + more)).any(axis=-1)
