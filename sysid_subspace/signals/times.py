"""A column of times as seconds: its unit, and its order."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from .._arrays import Array
from . import timestamps, units
from .clock import SAME_RATE
from .tables import Column

_UNIX_SECONDS = 0.9e9, 4.1e9  # the years 1998 to 2099
_UNIX_UNITS = {"seconds": 1.0, "milliseconds": 1e-3, "microseconds": 1e-6, "nanoseconds": 1e-9}
_SPREADSHEET_DAYS = 36_000, 60_000  # the years 1998 to 2064, in days since 1900
_LONG_STEP = 100  # seconds: loggers slower than this are set to a round number of minutes
_MINUTE, _DAY = units.SECONDS["min"], units.SECONDS["day"]
_STALE_ROWS = 5  # left in a serial buffer from the run before, at most, and a tenth of the record


class Times(NamedTuple):
    """A clock in its own ticks, with NaN where it is empty."""

    ticks: Array  # counted from the first, which keeps the digits of Unix times
    origin: float  # the first, in ticks
    seconds: float | None  # in one tick; None for a count of samples, or where dt settles it


def read_times(timer: Column, time_unit: float | None, dt: float | None, notes: list[str]) -> Times:
    """Read a column of numbers or timestamps, and say in ``notes`` what had to be assumed."""
    cells = timer.cells
    if not cells.count():
        raise ValueError(f"{timer.label} holds no times")
    if isinstance(cells.dtype, pd.PeriodDtype):
        cells = cells.dt.to_timestamp()
    elif cells.dtype.kind not in "fiumM" and timestamps.is_stamp(cells.dropna().iloc[0]):
        cells = timestamps.from_text(cells, notes)
    elif cells.dtype.kind not in "mM":
        whole = cells.dtype.kind in "iu" and not cells.hasnans
        numbers = cells.astype("int64") if whole else pd.Series(timer.numbers())
        if not numbers.count():
            raise ValueError(f"{timer.label} holds no times")
        cells = None if time_unit or timer.stated_unit else timestamps.from_digits(numbers)
        if cells is None:
            origin = numbers.dropna().iloc[0]
            ticks = (numbers - origin).to_numpy(float)
            return Times(ticks, origin, time_unit or _seconds(timer, ticks, origin, dt, notes))
        notes.append(f"The digits of {timer.label} are read as a date or a time of day")
    if not cells.count():
        raise ValueError(
            f"{timer.label} holds {timer.cells.dropna().iloc[0]!r}, which is no known way to write "
            "a time: give dt and no time column"
        )
    first = cells.dropna().iloc[0]
    origin = first.total_seconds() if cells.dtype.kind == "m" else first.timestamp()
    return Times((cells - first).dt.total_seconds().to_numpy(float, na_value=np.nan), origin, 1.0)


def _seconds(
    timer: Column, ticks: Array, origin: float, dt: float | None, notes: list[str]
) -> float | None:
    """The seconds in one tick: as the file states, or else as the numbers suggest."""
    unit, name = timer.stated_unit.lower(), timer.label
    if unit in units.SECONDS:
        return units.SECONDS[unit]
    if dt is not None or unit in units.COUNTERS:
        return None
    if unit:
        raise ValueError(
            f"the unit of {name}, {unit!r}, is no known unit of time: give time_unit, or dt too"
        )
    steps = np.diff(ticks[~np.isnan(ticks)])
    step = np.median(steps[steps > 0]) if (steps > 0).any() else 1.0
    if _counts_days(origin, step):
        raise ValueError(
            f"{name} looks like spreadsheet dates: give time_unit='days', or dt (perhaps "
            f"{_DAY * step:.3g})"
        )
    low, high = _UNIX_SECONDS
    unix = next((unit for unit, size in _UNIX_UNITS.items() if low < origin * size < high), None)
    seconds = _UNIX_UNITS[unix or "seconds"]
    # A processor's counter is whole, and a simulation's time is floats from zero.
    simulated = timer.cells.dtype.kind == "f" and origin == 0
    if _is_odd_step(step * seconds) and not simulated and not (steps % 1).any():
        raise ValueError(
            f"{name} has no unit and steps by {step:.10g}, which may as well be milliseconds or "
            "microseconds as seconds: give time_unit, such as 'ms', 'us' or 's'"
        )
    if unix:
        notes.append(f"{name} is read as Unix time in {unix}")
    else:
        notes.append(f"{name} has no unit, so seconds are assumed; time_unit gives another")
    return seconds


def _is_odd_step(seconds: float) -> bool:
    """Whether a step is long, and neither whole days nor whole minutes that divide a day."""
    if seconds < _LONG_STEP:
        return False
    unit = _DAY if seconds > _DAY else _MINUTE
    nearest = unit * round(seconds / unit)
    return abs(nearest / seconds - 1) > SAME_RATE / 10 or (unit == _MINUTE and _DAY % nearest != 0)


def _counts_days(start: float, step: float) -> bool:
    """Whether these could be days since 1900, whose step is round only when taken in seconds."""
    low, high = _SPREADSHEET_DAYS
    if not (low < start < high and step < 1):
        return False
    seconds = _DAY * step
    odd = abs(step / float(f"{step:.3g}") - 1) > 1e-5
    return odd and abs(float(f"{seconds:.3g}") / seconds - 1) < 1e-4


def in_order(
    timer: Column, ticks: Array, rows: Array, skipped: dict[int, str], notes: list[str]
) -> Array:
    """These rows without stale first ones or a cut last one. Any other disorder is an error."""
    name, numbers = timer.label, timer.cells.index
    if (empty := np.isnan(ticks[rows])).any():
        raise ValueError(f"{name} is empty or unreadable at row {numbers[rows[empty.argmax()]]}")
    first, stop = 0, len(rows)
    for at in (np.flatnonzero(np.diff(ticks[rows]) < 0) + 1).tolist():
        if at <= min(_STALE_ROWS, len(rows) // 10):
            first = at
        elif at == len(rows) - 1 and at > _STALE_ROWS:
            stop = at
        else:
            before, row = numbers[rows[at - 1]], numbers[rows[at]]
            lines = [number for number in skipped if before < number < row]
            cure = "mend that row, or give dt and no time column"
            if lines:
                cure = (
                    f"the line at row {lines[0]}, {skipped[lines[0]]!r}, starts another run, so "
                    "save each repeated run as a file of its own"
                )
            raise disorder(timer, "runs backwards", rows[at - 1], rows[at], cure)
    if first:
        notes.append(f"Skipped what comes before row {numbers[rows[first]]}, where {name} restarts")
    if stop < len(rows):
        notes.append(f"Skipped the last row, {numbers[rows[-1]]}, where {name} runs backwards")
    return rows[first:stop]


def disorder(timer: Column, problem: str, before: int, at: int, cure: str) -> ValueError:
    cells = timer.cells
    return ValueError(
        f"{timer.label} {problem} at row {cells.index[at]} ({cells.iloc[at]} after "
        f"{cells.iloc[before]}): {cure}"
    )
