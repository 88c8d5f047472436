"""Signals on any clocks, brought to one even clock without aliasing or delay."""

from collections.abc import Sequence
from numbers import Real
from typing import NamedTuple

import numpy as np
from scipy import interpolate, signal

from .._arrays import MAX_SAMPLES, Array
from .clock import GAP, even_grid

# The filter against aliasing, in new samples: flat to 0.3 of the new rate, and 60 dB down at 0.5.
_CUTOFF, _HALF_LENGTH, _WINDOW = 0.4, 10, ("kaiser", 6.0)
_PAUSE = 5  # on an uneven clock, a step this many times the long ones; no solver grows so fast
_ABRUPT = 4  # a step this many times its neighbour makes a spline overshoot
_CLOSE = 1e-6  # of a step: times that differ by less are one
_MOST_POINTS = 5 * MAX_SAMPLES  # of the fine grid on which the filter runs


class Signal(NamedTuple):
    name: str
    times: Array  # never falling where there is a value
    values: Array  # with NaN where there is none
    is_input: bool


class _Samples(NamedTuple):
    """The values that a signal has, on strictly rising times."""

    times: Array
    values: Array
    gaps: Array  # for each step, whether the signal is unknown across it
    step: float
    even: bool


def resampled(signals: Sequence[Signal], dt: float, counted: bool) -> tuple[Array, list[str]]:
    """The signals every ``dt`` over the time that they share, as (N, signals), and notes.

    ``counted`` says that the times are sample numbers.
    """
    if isinstance(dt, bool) or not isinstance(dt, Real) or not 0 < dt < np.inf:
        raise ValueError(f"the sampling time to resample to must be a positive number, not {dt!r}")
    if counted and dt % 1:
        raise ValueError(
            f"the record counts in samples, so it cannot be resampled to {dt:g} s: give its own dt"
        )
    notes = [f"Resampled to every {dt:g} {'samples' if counted else 's'}"]
    samples = [_samples(one) for one in signals]
    spans = [(np.nanmin(one.times), np.nanmax(one.times)) for one in signals]
    fastest = min(filter(None, samples), key=lambda own: own.step, default=None)
    for i, (one, own) in enumerate(zip(signals, samples, strict=True)):
        if own is None or fastest is None:
            continue
        if one.is_input and own.step > GAP * fastest.step and not _is_smooth(own.values):
            samples[i] = _samples(one._replace(times=fastest.times, values=_held(own, fastest)))
            spans[i] = spans[i][0], max(spans[i][1], _held_until(own))
            notes.append(f"{one.name} is logged less often and jumps, so it is held in between")
        elif own.step > GAP * dt:
            notes.append(f"{one.name} is logged less often than that, and is interpolated")
        elif not own.even and np.isnan(one.values).any():
            notes.append(f"{one.name} has values at uneven times, and is interpolated between them")
    starts, stops = np.transpose(spans)
    start, stop = starts.max(), stops.min()
    if stop - start < dt * (1 - _CLOSE):
        raise ValueError(
            f"the signals share {max(stop - start, 0):g} s, which is less than one step of {dt:g} s"
        )
    if (stop - start) / dt >= MAX_SAMPLES:
        raise ValueError(f"resampling to {dt:g} s passes the limit of {MAX_SAMPLES:,} samples")
    if start - starts.min() > dt or stops[stops < np.inf].max() - stop > GAP * dt:
        notes.append(f"Only the {stop - start:g} s that all signals cover are used")
    grid = start + dt * np.arange(int((stop - start) / dt + _CLOSE) + 1)
    unknown = np.full(len(grid), np.nan)
    return np.column_stack([_on_grid(own, grid, dt) if own else unknown for own in samples]), notes


def _samples(one: Signal) -> _Samples | None:
    rows = np.flatnonzero(~np.isnan(one.values))
    rows = rows[np.diff(one.times[rows], append=np.inf) > 0]  # of equal times, the last counts
    if len(rows) < 2:
        return None
    times = one.times[rows]
    if grid := even_grid(times):
        return _Samples(times, one.values[rows], grid.gaps, grid.period, True)
    steps = np.diff(times)
    long = np.percentile(steps, 95, method="lower")
    gaps = steps > _PAUSE * np.maximum(long, np.append(0, steps[:-1]))
    gaps |= (np.diff(np.cumsum(np.isnan(one.values))[rows]) > 0) & (steps > GAP * long)
    return _Samples(times, one.values[rows], gaps, steps[~gaps].mean(), False)


def _is_smooth(values: Array) -> bool:
    """Whether each change tends to go on, as in a sampled curve and unlike a series of levels."""
    changes = np.diff(values)
    return bool(changes[1:] @ changes[:-1] > 0.1 * changes @ changes)


def _held_until(own: _Samples) -> float:
    """A signal on an uneven clock is logged when it changes, so its last value lasts."""
    return own.times[-1] + own.step if own.even else np.inf


def _held(own: _Samples, fastest: _Samples) -> Array:
    """The latest value at each of another signal's times."""
    times = fastest.times + _CLOSE * fastest.step
    latest = np.searchsorted(own.times, times) - 1
    lost = np.append(own.gaps, True)[latest] & (times - own.times[latest] > own.step)
    return np.where((latest < 0) | (lost & own.even), np.nan, own.values[latest])


def _on_grid(own: _Samples, grid: Array, dt: float) -> Array:
    """Interpolate to a finer grid, filter with no delay, and keep every so many points."""
    ratio = dt / own.step
    if ratio < 1 + _CLOSE and own.even:
        values = _interpolated(own, grid)
    else:
        # A whole ratio meets the samples themselves. Any other needs room for the spline's images.
        whole = own.even and abs(ratio - round(ratio)) < _CLOSE
        factor = round(ratio) if whole else int(2 * ratio) + 1
        reach = _HALF_LENGTH * factor
        count = (len(grid) - 1) * factor + 1
        if count > _MOST_POINTS:
            raise ValueError(
                f"resampling passes the limit of {_MOST_POINTS:,} points, gaps included: split the "
                "record at its long gaps"
            )
        fine = grid[0] + dt / factor * np.arange(-reach, count + reach)
        # Beyond its ends, a signal is turned about its end points, which keeps its slope.
        edge = fine.clip(own.times[0], own.times[-1])
        values = _interpolated(own, 2 * edge - fine)
        beyond = edge != fine
        values[beyond] = 2 * _interpolated(own, edge[beyond], linear=True) - values[beyond]
        taps = signal.firwin(2 * reach + 1, _CUTOFF, window=_WINDOW, fs=factor)
        level = own.values[0]  # taken out, so that a constant stays exactly constant
        filtered = signal.upfirdn(taps, values - level, down=factor)
        values = level + filtered[2 * _HALF_LENGTH :][: len(grid)]
    values[_in_gaps(own, grid, dt)] = np.nan
    return values


def _interpolated(own: _Samples, at: Array, linear: bool = False) -> Array:
    """A cubic through the samples, and straight lines across the gaps."""
    at = at.clip(own.times[0], own.times[-1])
    values = np.interp(at, own.times, own.values)
    if linear:
        return values
    growth = np.diff(np.log(np.diff(own.times)[~own.gaps]))
    abrupt = not own.even and (abs(growth) > np.log(_ABRUPT)).any()
    cubic = interpolate.PchipInterpolator if abrupt else interpolate.CubicSpline
    steps = (np.searchsorted(own.times, at) - 1).clip(0)
    return np.where(own.gaps[steps], values, cubic(own.times, own.values)(at))


def _in_gaps(own: _Samples, grid: Array, dt: float) -> Array:
    """The new samples that lie in a gap or beyond the signal, and one at least for each gap."""
    slack = _CLOSE * dt
    starts, stops = own.times[:-1][own.gaps], own.times[1:][own.gaps]
    inside = np.searchsorted(starts, grid - slack) > np.searchsorted(stops, grid + slack)
    nearest = np.round(((starts + stops) / 2 - grid[0]) / dt).astype(int)
    inside[nearest[(nearest >= 0) & (nearest < len(grid))]] = True
    return inside | (grid < own.times[0] - slack) | (grid > own.times[-1] + slack)
