"""Whether rising times are even: their step, their jitter and their gaps."""

from typing import NamedTuple

import numpy as np

from .._arrays import Array

GAP = 1.5  # steps: a longer one has lost a sample
SAME_RATE = 0.01  # sampling times within this share of each other are one
_EXACT = 1e-3  # steps that differ by less than this share need no closer look
_MOST_GAPS = 0.2  # of the steps; with more, the long steps are a second rate
_WILD_STEP, _MOST_WILD = 0.6, 0.1  # a step this far off the mean, and the share of them allowed
_MOST_EXTRA = 0.005  # of the samples may be squeezed in between others, as a solver does at events
_RATE_CHANGE = 0.1  # allowed between the thirds of a record
# Over so many samples, the rate may be off by so much: jitter averages out, a variable step not.
_LOCAL_RATE = {10: 0.15, 40: 0.07}
_MOST_OFF_RATE = 0.05  # of such windows
_FEWEST_REPEATS, _LEAST_REPEATED = 3, 0.05  # fewer repeated times are flaws, and no rounding


class Grid(NamedTuple):
    """An even grid through some times."""

    places: Array  # the sample number of each time
    period: float
    drift: float  # the furthest that a time lies from its place, in steps
    tolerance: float  # the share by which the period may change and fit the times as well

    @property
    def gaps(self) -> Array:
        """For each step, whether it skips samples."""
        return np.diff(self.places) > 1


def even_grid(times: Array) -> Grid | None:
    """The grid that strictly rising times follow, or None if they follow none."""
    steps = np.diff(times)
    period, strides = float(steps.mean()), np.ones(len(steps))
    exact = np.ptp(steps) < _EXACT * period
    if not exact:
        gaps, period = _gaps(steps)
        strides[gaps] = np.round(steps[gaps] / period)
    offsets = np.append(0, np.cumsum(steps / period - strides))
    if not exact and not (_steps_agree(steps / period, gaps) and _rate_holds(offsets)):
        return None
    tolerance = min(min(np.ptp(offsets), 1) / len(steps), SAME_RATE)
    return Grid(
        np.append(0, strides.cumsum()).astype(int), period, float(abs(offsets).max()), tolerance
    )


def _gaps(steps: Array) -> tuple[Array, float]:
    """Which steps skip samples, and the mean of the others."""
    period = steps[steps < 2.2 * np.median(steps)].mean()
    if steps.max() < GAP * period:
        return np.zeros(len(steps), bool), period
    for _ in range(3):
        # A sample that merely came late, or early, is made up for by a neighbour.
        padded = np.pad(steps, 1, constant_values=period)
        spare = (period - np.minimum(padded[:-2], padded[2:])).clip(0)
        gaps = steps - spare >= GAP * period
        period = steps[~gaps].mean()
    return gaps, period


def _steps_agree(steps: Array, gaps: Array) -> bool:
    """Whether steps, in periods, have one size apart from jitter and a few gaps."""
    single = steps[~gaps]
    thirds = [part.mean() for part in np.array_split(single, 3) if len(part) >= min(_LOCAL_RATE)]
    # Three steps that span about two periods have a sample too many.
    padded = np.pad(steps, 1, constant_values=1)
    extra = (steps < 0.5) & (padded[:-2] + steps + padded[2:] < 2.2)
    return bool(
        gaps.mean() <= _MOST_GAPS
        and np.mean(abs(single - 1) > _WILD_STEP) <= _MOST_WILD
        and extra.mean() <= _MOST_EXTRA
        and np.ptp([1, *thirds]) <= _RATE_CHANGE
    )


def _rate_holds(offsets: Array) -> bool:
    """Whether the times keep pace with their grid from one short window to the next."""
    before, after = offsets[:-2], offsets[2:]
    steady = offsets[1:-1].clip(np.minimum(before, after), np.maximum(before, after))  # a median
    return all(
        np.mean(abs(steady[window:] - steady[:-window]) > share * window) <= _MOST_OFF_RATE
        for window, share in _LOCAL_RATE.items()
        if len(steady) > window
    )


def unrounded(times: Array) -> tuple[Array, float] | None:
    """The even times that were written too coarsely to tell samples apart, if these are such.

    Also gives the share by which their step is uncertain.
    """
    steps = np.diff(times)
    ticks = np.flatnonzero(steps)
    repeats = len(steps) - len(ticks)
    if repeats < max(_FEWEST_REPEATS, _LEAST_REPEATED * len(steps)) or len(ticks) < _FEWEST_REPEATS:
        return None
    # Where the written time ticks over, the true one passes halfway between the two.
    places, crossings = ticks + 0.5, times[ticks] + steps[ticks] / 2
    period, start = np.polyfit(places, crossings, 1)
    if abs(start + period * places - crossings).max() > max(period, np.median(steps[ticks]) / 2):
        return None
    even = start + period * np.arange(len(times))
    if abs(even - times).max() > steps.max() + period:  # it stood still before or after the ticks
        return None
    return even, min(1 / np.ptp(places), SAME_RATE)


def roundest(period: float, tolerance: float) -> float:
    """The simplest sampling time, or the inverse of the simplest rate, within a share of this one.

    Jitter hides the round value that a logger is set to, and a controller connects only to that.
    """
    for digits in range(1, 4):
        for simple in (float(f"{period:.{digits}g}"), 1 / float(f"{1 / period:.{digits}g}")):
            if abs(simple / period - 1) <= tolerance:
                return simple
    return float(f"{period:.9g}")
