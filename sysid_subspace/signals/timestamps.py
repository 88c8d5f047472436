"""Dates and times of day, in the many ways that they are written."""

import calendar
import re
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from .._arrays import spread

_TIME_OF_DAY = (
    r"(?i)^(?P<before>.*?)T?(?P<hour>\d{1,2})(?P<minute>:\d\d)(?P<second>:\d\d(?:[.:]\d+)?)?"
    r"\s*(?P<half>[ap]m)?\s*(?P<zone>[-+]\d\d:?\d\d)?(?P<after>.*)$"
)
_STAMP = re.compile(r"\d[:/]\d|\d[-. ](\d\d?|[a-z]{3,})[-. ]\d|\d{8}[T_ -]\d{4}", re.I)
_MONTHS = {name[:3].lower(): str(n) for n, name in enumerate(calendar.month_name) if name}
_ORDERS = {"month first": "%m %d {}", "day first": "%d %m {}", "year first": "{} %m %d"}
# Stamps without separators, by their number of digits.
_COMPACT = {
    6: ["%H%M%S"],
    8: ["%Y%m%d"],
    10: ["%Y%m%d%H"],
    12: ["%Y%m%d%H%M", "%y%m%d%H%M%S"],
    14: ["%Y%m%d%H%M%S"],
    17: ["%Y%m%d%H%M%S%f"],
}
_YEARS = 1970, 2100  # digits that give a year outside these are a plain number
_TRIAL = 100  # rows on which a reading is tried before all are parsed
_BREAK = 0.2  # a step this far off the median breaks a record; months differ by less
_DAY = pd.Timedelta(days=1)


def is_stamp(cell: Any) -> bool:
    """Whether a cell is written like a date or a time, and not like a number."""
    return _STAMP.search(str(cell)) is not None


def from_text(cells: Any, notes: list[str]) -> Any:
    """Timestamps, or spans for times of day, with NaT where a cell is neither."""
    text = cells.astype(str).str.strip()
    first = text[cells.notna()].iloc[0]
    if text[:_TRIAL].str.contains(r":\d\d,\d").any():
        text = text.str.replace(r"(:\d\d),(\d)", r"\1.\2", regex=True)
        first = first.replace(",", ".")
    if re.fullmatch(r"\d+:\d\d", first):
        raise ValueError(
            f"the time {first!r} may be hours:minutes or minutes:seconds; give dt instead"
        )
    if re.fullmatch(r"\d+:\d\d\.\d+", first):
        return _past_midnight(pd.to_timedelta("0:" + text, errors="coerce"), _DAY / 24)
    if re.fullmatch(r"(-?\d+ days?,? \+?)?\d+:\d\d:\d\d(\.\d+)?", first):
        return _past_midnight(pd.to_timedelta(text, errors="coerce"), _DAY)
    if re.match(r"\d{8}[_-]\d{4}", first):
        text = text.str.replace(r"^(\d{8})[_-]", r"\1T", regex=True)
    if re.match(r"\d{4}(-\d\d-|\d{4}\D)", first) and not first.lower().endswith("m"):
        iso = pd.to_datetime(text, format="ISO8601", errors="coerce", utc=True)
        if iso.count() == cells.count():
            return iso
    return _from_parts(text, notes)


def _from_parts(text: Any, notes: list[str]) -> Any:
    """Of the orders of day, month and year, the one that leaves the record unbroken is right."""
    parts = text.str.extract(_TIME_OF_DAY)
    dates = (parts.before + " " + parts.after).fillna(text).fillna("")
    hours, half = parts.hour.fillna("0").astype(int), parts.half.fillna("").str.lower()
    hours = hours.where(half == "", hours % 12) + np.where(half == "pm", 12, 0)
    seconds = parts.second.fillna(":0").str[1:].str.replace(":", ".").astype(float)
    seconds += 3600 * hours + 60 * parts.minute.fillna(":0").str[1:].astype(int)
    zones = {zone: pd.Timestamp(f"2000-01-01 00:00{zone}") for zone in parts.zone.dropna().unique()}
    seconds -= (
        parts.zone.map({z: at.utcoffset().total_seconds() for z, at in zones.items()})
        .astype(float)
        .fillna(0)
    )
    of_day = pd.to_timedelta(seconds, unit="s")

    codes, distinct = pd.factorize(dates)
    numbered = pd.Series([_date_as_numbers(date) for date in distinct])
    if not numbered.str.len().any():
        return _past_midnight(of_day.where(parts.hour.notna()), _DAY)
    readings = {}
    for (order, form), year in product(_ORDERS.items(), ("%Y", "%y")):
        days = pd.to_datetime(numbered, format=form.format(year), errors="coerce")
        if days.count():
            readings[order] = of_day + days.to_numpy()[codes]
    if not readings:
        return of_day.where(np.zeros(len(text), bool))
    ranks = {order: _brokenness(reading) for order, reading in readings.items()}
    best = min(ranks, key=ranks.__getitem__)
    if any(rank != ranks[best] and rank[:2] == ranks[best][:2] for rank in ranks.values()):
        notes.append(f"The dates are read {best}, which gives the shortest record; dt overrides it")
    return readings[best]


def _date_as_numbers(date: str) -> str:
    """Such as ``5 3 24`` for ``Tue 5-Mar-24``. Weekdays and the names of zones fall away."""
    words = re.findall(r"\d+|[a-z]+", date.lower())
    numbers = (word if word.isdecimal() else _MONTHS.get(word[:3]) for word in words)
    return " ".join(filter(None, numbers))


def from_digits(cells: Any) -> Any:
    """The timestamps that numbers such as 20240330110000 spell, or None if they are plain."""
    known = cells.dropna()
    largest = known.max()
    if known.min() < 0 or largest < 10_000:  # times of day before 01:00:00 are too like counts
        return None
    readings = []
    for form in _COMPACT.get(max(len(str(int(largest))), 6), []):
        if _spelled(known.iloc[spread(len(known), _TRIAL)], form) is not None:
            readings.append(_spelled(known, form))
    readings = [reading for reading in readings if reading is not None]
    if not readings:
        return None
    best = min(readings, key=_brokenness)
    # Six digits are a time of day only where reading them so closes the jumps from 59 to 00.
    if best.dtype.kind == "m" and _breaks(best) >= _breaks(known):
        return None
    return best.reindex(cells.index)


def _spelled(numbers: Any, form: str) -> Any:
    whole = numbers.astype("int64")
    moments = pd.to_datetime(whole.astype(str).str.zfill(6), format=form, errors="coerce")
    # The parser takes seconds 60 and 61 for leap seconds.
    if moments.isna().any() or (form.endswith("%S") and (whole % 100 >= 60).any()):
        return None
    moments += pd.to_timedelta(numbers - whole, unit="s")
    if "%d" not in form:
        return _past_midnight(moments - moments.dt.normalize(), _DAY)
    return moments if moments.dt.year.between(*_YEARS).all() else None


def _past_midnight(spans: Any, cycle: Any) -> Any:
    """Times of day, counted on where they start again from zero."""
    known = spans.ffill()
    wraps = (known.diff() < -cycle / 2) & (known.shift() < cycle)
    return spans + wraps.cumsum() * cycle


def _breaks(times: Any) -> int:
    steps = times.dropna().diff().dropna()
    return int((abs(steps - steps.median()) > _BREAK * abs(steps.median())).sum())


def _brokenness(moments: Any) -> tuple[int, int, float]:
    """Unreadable cells, then odd steps, then the time that the record would take."""
    travelled = moments.dropna().diff().dt.total_seconds().abs().sum()
    return moments.isna().sum(), _breaks(moments), travelled
