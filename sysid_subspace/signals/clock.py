"""A column of times: its unit, its jitter and its gaps."""

import re
import warnings
from typing import Any

import numpy as np
import pandas as pd

from .._arrays import Array

_SPELLINGS = {
    1.0: "s sec secs second seconds",
    1e-3: "ms msec millis millisecond milliseconds",
    1e-6: "us µs μs usec micros microsecond microseconds",
    1e-9: "ns nanosecond nanoseconds",
    60.0: "min mins minute minutes",
    3600.0: "h hr hrs hour hours",
}
SECONDS = {word: factor for factor, words in _SPELLINGS.items() for word in words.split()}
COUNTERS = {"sample", "samples", "index", "k", "n", "step", "steps"}
GAP = 1.5  # steps: a longer one has lost a sample
LONGEST_GAP = 100_000  # missing samples over all gaps; beyond this each gap is shortened


def split_unit(name: str) -> tuple[str, str]:
    """A name and its unit, from forms such as ``Speed (m/s)``, ``t [ms]`` and ``time_ms``."""
    if match := re.fullmatch(r"(.+?)\s*[(\[]\s*(\D[^()\[\]]*?)\s*[)\]]\s*", name):
        return match[1], match[2]
    match = re.fullmatch(
        r"(.+?)(?:\s+in\s+|\s*[_/,-]\s*|\s+|(?<=[a-z])(?=[A-Z])|(?<=^time))(\w+)", name
    )
    if match and match[2].lower() in SECONDS:
        return match[1], match[2]
    head, _, tail = name.rpartition("_")
    return (head, tail) if head and tail.lower() in SECONDS else (name, "")


def evenly_sampled(values: Array, timer: Any, dt: float | None) -> tuple[Array, float]:
    """The rows with NaN put in where the clock skipped, and the sampling time."""
    times, seconds = _times(timer)
    name, rows = timer.name or "time", timer.cells.index
    if np.isnan(times).any():
        raise ValueError(f"{name} is empty or unreadable at row {rows[np.isnan(times).argmax()]}")
    steps = np.diff(times)
    for wrong, problem in ((steps < 0, "runs backwards"), (steps == 0, "stands still")):
        if wrong.any():
            at = wrong.argmax() + 1
            raise ValueError(
                f"{name} {problem} at row {rows[at]} ({timer.cells.iloc[at]} after "
                f"{timer.cells.iloc[at - 1]}): mend that row, or give dt and no time column"
            )
    if len(steps) == 0:
        raise ValueError("a single row has no sampling time")
    period = steps[steps < 2.2 * np.median(steps)].mean()
    for _ in range(3):
        # A sample that merely came late, or early, is made up for by a neighbour.
        padded = np.pad(steps, 1, constant_values=period)
        spare = (period - np.minimum(padded[:-2], padded[2:])).clip(0)
        gaps = steps - spare >= GAP * period
        period = steps[~gaps].mean()
    missing = np.where(gaps, np.round(steps / period) - 1, 0)
    thirds = [part.mean() for part in np.array_split(steps[~gaps], 3) if len(part) >= 10]
    uneven = (abs(steps[~gaps] / period - 1) > 0.6).mean() > 0.1 or gaps.mean() > 0.2
    if uneven or np.ptp([period, *thirds]) > 0.1 * period:
        raise ValueError(
            f"{name} is not evenly sampled: its steps run from {steps.min():.4g} to "
            f"{steps.max():.4g}. Resample the record, or use a part with one rate"
        )
    if missing.sum() > max(LONGEST_GAP, len(times)):
        missing = missing.clip(max=max(LONGEST_GAP // gaps.sum(), 1))
    places = np.arange(len(times)) + np.append(0, missing.cumsum()).astype(int)
    even = np.full((places[-1] + 1, values.shape[1]), np.nan)
    even[places] = values
    if dt is None and not _unit(timer) and _counts_days(times[0], period):
        raise ValueError(
            f"{name} looks like spreadsheet dates: give dt (perhaps {86400 * period:.0f})"
        )
    if seconds is None:
        if dt is None and (unit := _unit(timer)) not in COUNTERS:
            raise ValueError(f"the unit of {name}, {unit!r}, is no known unit of time: give dt too")
        return even, True if dt is None else dt
    period = float(f"{period * seconds:.9g}")
    if dt is not None and _unit(timer) and abs(dt / period - 1) > 0.01:
        raise ValueError(f"dt = {dt:g} s contradicts {name}, which steps by {period:g} s")
    return even, period if dt is None else dt


def _counts_days(start: float, period: float) -> bool:
    """Whether these could be days since 1900, whose step is round only when taken in seconds."""
    seconds, odd = 86400 * period, abs(period / float(f"{period:.3g}") - 1) > 1e-5
    return (
        36_000 < start < 60_000 and period < 1 and odd and abs(round(seconds) / seconds - 1) < 1e-4
    )


def _unit(timer: Any) -> str:
    name = (timer.name or "").strip()
    bare = name.lower() if name.lower() in SECONDS.keys() | COUNTERS else ""
    return (split_unit(name)[1] or timer.unit or bare).lower()


def _times(timer: Any) -> tuple[Array, float | None]:
    """The times as numbers, and the seconds in one of their units, if that is known."""
    cells = timer.cells
    if cells.dtype.kind not in "mM":
        if cells.dtype.kind in "fiu" or not re.search(
            r"\d[:/]\d|\d[-.]\w+[-.]\d", str(cells.iloc[0])
        ):
            return timer.numbers(), SECONDS.get(_unit(timer) or "s")
        cells = _parsed(cells.astype(str).str.strip().str.replace(r"(?<=:\d\d),", ".", regex=True))
    return (cells - cells.iloc[0]).dt.total_seconds().to_numpy(), 1.0


def _parsed(text: Any) -> Any:
    """Timestamps or times of day. Of two orders for day and month, the unbroken one is right."""
    if re.fullmatch(r"\d+(:\d\d){1,2}(\.\d+)?", first := text.iloc[0]):
        if first.count(":") == 1 and "." not in first:
            raise ValueError(
                f"the time {first!r} may be hours:minutes or minutes:seconds; give dt instead"
            )
        return pd.to_timedelta(text if first.count(":") == 2 else "0:" + text, errors="coerce")
    readings = [pd.to_datetime(text, format="ISO8601", errors="coerce", utc=True)]
    if readings[0].isna().any():
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # pandas warns of the ambiguity that is settled below
            readings += [
                pd.to_datetime(text, dayfirst=d, errors="coerce", utc=True) for d in (False, True)
            ]
    return min(readings, key=lambda times: (times.isna().sum(), times.diff().abs().sum()))
