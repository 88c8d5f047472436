"""Logs from a serial port, whose lines label their values: ``pwm: 61%, speed: 14.5 rpm``."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import pandas as pd

from .._arrays import MAX_SAMPLES
from . import units
from .sheets import skipped_note
from .tables import MAX_COLUMNS, Column, Table

_STAMP = re.compile(r"\s*\[?((?:[\d/-]{8,10}[ T])?\d+:\d\d:\d\d(?:\.\d+)?)\]?\s*(?:->|[>:,-])?")
_COUNT = re.compile(r"\s*(\d+\.?\d*)[\s,;:>-]+")  # an unlabelled first number, such as millis()
_OPENINGS = {"timestamp", ""}
_PAIR = re.compile(
    r"""(?<![\w.])(?P<label>[^\W\d][\w ./()\[\]°%-]{0,40}?)["']?\s*[:=]\s*
    (?P<value>[-+]?(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?|nan)(?![\d.:])
    (?P<unit>\ ?[^\s\d,;|:=}"'][^\s,;|:=}]*+(?!\s*[:=]))?""",
    re.IGNORECASE | re.VERBOSE,
)


class _Reading(NamedTuple):
    value: str
    unit: str = ""


def _readings(line: str) -> dict[str, _Reading]:
    """A line's values by label, or nothing if it holds a number that has no label."""
    readings, rest, at = {}, "", 0
    opening = {}
    if stamp := _STAMP.match(line):
        opening, at = {"timestamp": _Reading(stamp[1])}, stamp.end()
    elif count := _COUNT.match(line):
        opening, at = {"": _Reading(count[1])}, count.end()
    while match := _PAIR.search(line, at):
        rest += line[at : match.start()]
        unit, at = match["unit"] or "", match.end()
        # After a space, a word may as well begin the next label.
        if unit.startswith(" ") and not units.is_unit(unit[1:]) and re.match(r" +\w", line[at:]):
            unit, at = "", match.end("value")
        readings[match["label"].strip()] = _Reading(match["value"], unit.strip())
    if not readings or re.search(r"\d", rest + line[at:]):
        return {}
    if "" in opening and len(readings) == 1:  # a row of a table, with a remark such as mode=1
        return {}
    return opening | readings


def is_labelled(lines: Sequence[str]) -> bool:
    """Whether most of these lines label their values, and do so again and again."""
    found = [_readings(line) for line in lines if line.strip()]
    labels = Counter(label for readings in found for label in readings)
    repeated = [r for r in found if r and all(labels[label] > 1 for label in r)]
    return 2 * len(repeated) > len(found)


def labelled_table(lines: Iterable[str]) -> Table:
    """A column for each label. A sample may be spread over lines, and ends when a label recurs."""
    numbered = {n: line.strip() for n, line in enumerate(lines, 1) if line.strip()}
    if len(numbered) > MAX_SAMPLES:
        raise ValueError(f"it passes the limit of {MAX_SAMPLES:,} rows")
    parsed = {n: _readings(line) for n, line in numbered.items()}
    counts = Counter(label for readings in parsed.values() for label in readings)
    # A label that occurs once belongs to a message, or to a line that was cut.
    good = {n: r for n, r in parsed.items() if r and all(counts[label] > 1 for label in r)}
    fullest = max(good.values(), key=len)
    leading = next(label for label in fullest if label not in _OPENINGS)
    first, last = min(good), max(good)

    rows: dict[int, dict[str, str]] = {}
    unit_of = {label: reading.unit for label, reading in fullest.items()}
    row: dict[str, str] = {}
    for n in (n for n in numbered if first <= n <= last):
        readings = good.get(n, {})
        repeats = (readings.keys() & row.keys()) - _OPENINGS
        if bool(readings) != bool(row) or leading in readings or repeats:
            row = rows[n] = {}  # for a message, it stays empty
        for label, reading in readings.items():
            row.setdefault(label, reading.value)
            unit_of.setdefault(label, reading.unit)
    if len(unit_of) > MAX_COLUMNS:
        raise ValueError(f"it has {len(unit_of):,} labels; the limit is {MAX_COLUMNS:,}")
    columns = []
    for label, unit in unit_of.items():
        cells = pd.Series([row.get(label) for row in rows.values()], list(rows), dtype=object)
        if label != "timestamp" or ":" not in cells.dropna().iloc[0]:
            whole = not cells.hasnans and cells.str.fullmatch(r"\d{1,19}").all()  # a clock's ticks
            cells = cells.astype("int64" if whole else float)
        columns.append(Column(label or None, cells, unit))
    skipped = {n: line for n, line in numbered.items() if n not in good}
    where = "without the usual labels, as a gap among samples unless a clock shows none"
    return Table(columns, notes=skipped_note(skipped, where), skipped=skipped)
