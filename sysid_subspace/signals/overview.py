"""What a file holds, before any columns are chosen: ranges, clocks, gaps and frozen stretches."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._arrays import Array
from .assembly import Group, Request, evened, grouped
from .cells import is_number
from .clock import even_grid
from .data import slow_signals, stretches
from .frozen import frozen_stretches
from .tables import Column, Table
from .times import read_times

_MOST_LISTED = 5  # stretches in one line, and names for one clock
_MOST_DRAWN = 16  # signals in the picture


@dataclass(frozen=True, eq=False)
class Channel:
    """A column of numbers, on its even clock where it has one."""

    name: str
    unit: str
    values: Array
    time: Array
    in_seconds: bool
    frozen: list[slice]


@dataclass(frozen=True, eq=False)
class Overview:
    title: str
    listing: list[list[str]]  # a heading, and a row for each column
    findings: list[str]
    channels: list[Channel]

    def __str__(self) -> str:
        rows = [[_printable(cell) for cell in row] for row in self.listing]
        widths = [max(map(len, cells)) for cells in zip(*rows, strict=True)]
        lines = ["  ".join(map(str.ljust, row, widths, strict=True)).rstrip() for row in rows]
        return "\n".join([self.title, "", *lines, "", *map(_printable, self.findings)])

    def plot(self, ax: Any = None) -> Any:
        """Each signal against time, with its frozen stretches shaded."""
        from ..plotting.records import Strip, strips

        if not self.channels:
            raise ValueError(f"{self.title} has no signal to draw")
        drawn = self.channels[:_MOST_DRAWN]
        timed = all(channel.in_seconds for channel in drawn)
        signals = [
            Strip(
                f"{one.name}\n({one.unit})" if one.unit else one.name,
                one.time if timed else np.arange(len(one.values)),
                one.values,
                marked=one.frozen,
            )
            for one in drawn
        ]
        axes = strips(ax, signals, "time (s)" if timed else "sample")
        remarks = ["Frozen stretches are shaded."] if any(one.frozen for one in drawn) else []
        if len(drawn) < len(self.channels):
            remarks.append(f"The first {len(drawn)} of {len(self.channels)} signals.")
        axes[0].set_title(" ".join(remarks), loc="right", fontsize="medium")
        return axes


def overview(table: Table, title: str, request: Request) -> Overview:
    """Describe a table. A fault in its clock or in a cell is a finding here, and no error."""
    timers = table.timers() + [column.timer for column in table.columns if column.timer]
    if request.time is not None:
        timers = [column for column in table.columns if column.name == request.time]
        timers = timers or [column for _, column in table.find(request.time)]
    names = {column: column.name or f"column {i}" for i, column in enumerate(table.columns)}
    listing = [["#", "name", "unit", "values", "empty", "from", "to"]]
    signals: dict[Column, Array] = {}
    findings, notes = [], list(table.notes)
    for i, column in enumerate(table.columns):
        try:
            numbers = None if column.cells.dtype.kind in "mM" else column.numbers()
        except ValueError as problem:
            numbers = None
            if column not in timers and _is_mostly_numbers(column):
                findings.append(f"Fault: {problem}.")
        unit = column.unit or column.stated_unit
        listing.append(
            [str(i), column.name or "", unit, *_facts(column, numbers, column in timers)]
        )
        if numbers is not None and column not in timers and _is_signal(column, numbers):
            signals[column] = numbers

    channels = []
    groups = _groups(table, list(signals), request, findings, notes)
    for group in groups:
        values = np.column_stack([signals[column] for column in group.columns])
        values, time, in_seconds, words = _clock(group, values, request, notes)
        whose = f" of {_listed([names[c] for c in group.columns])}" if len(groups) > 1 else ""
        findings.append(f"Clock{whose}: {words}.")
        for column, signal in zip(group.columns, values.T, strict=True):
            frozen = frozen_stretches(signal)
            channels.append(Channel(names[column], column.unit, signal, time, in_seconds, frozen))
            if group.timer is None and _could_be_clock(signal):
                number = table.columns.index(column)
                findings.append(
                    f"{names[column]} rises evenly. If it is the time, give -t {number}."
                )
    findings += _gaps(channels) + _frozen(channels)
    notes += slow_signals([(channel.name, channel.values) for channel in channels])
    findings += [f"{note}." for note in dict.fromkeys(notes)]
    size = f"{max(len(column.cells) for column in table.columns):,} rows"
    return Overview(f"{title}: {size}, {len(table.columns)} columns", listing, findings, channels)


def _facts(column: Column, numbers: Array | None, is_timer: bool) -> list[str]:
    """How many cells are filled and how many empty, and their range."""
    if numbers is None:
        known: Any = column.cells.dropna().tolist()
        extent = [str(known[0]), str(known[-1])] if is_timer and len(known) else ["text", ""]
    else:
        known = numbers[~np.isnan(numbers)]
        digits = 15 if is_timer else 6  # a Unix time needs them all
        extent = [f"{pick(known):.{digits}g}" if len(known) else "" for pick in (np.min, np.max)]
    return [f"{len(known):,}", f"{len(column.cells) - len(known):,}", *extent]


def _is_mostly_numbers(column: Column) -> bool:
    numbers = sum(is_number(str(cell).strip()) for cell in column.cells)
    return 2 * numbers > len(column.cells)


def _is_signal(column: Column, numbers: Array) -> bool:
    """Whether it is more than one setting, or a few at the top of an unnamed column."""
    known = np.flatnonzero(~np.isnan(numbers))
    return len(known) > 1 and (bool(column.name) or 2 * known[-1] >= len(numbers))


def _could_be_clock(values: Array) -> bool:
    return bool((np.diff(values) > 0).all()) and even_grid(values) is not None


def _groups(
    table: Table, columns: list[Column], request: Request, findings: list[str], notes: list[str]
) -> list[Group]:
    """The columns by clock. Unlike those of a record, they may be of any lengths."""
    groups = []
    for length in dict.fromkeys(len(column.cells) for column in columns):
        alike = [column for column in columns if len(column.cells) == length]
        try:
            groups += grouped([table], alike, request, notes)
        except ValueError as problem:
            findings.append(f"Fault: {problem}.")
            groups.append(Group(table, None, alike, None))
    return groups


def _clock(
    group: Group, values: Array, request: Request, notes: list[str]
) -> tuple[Array, Array, bool, str]:
    """The values as a record would have them, their times, whether in seconds, and in words."""
    try:
        even, period, _ = evened(group, values, request, notes)
    except ValueError as problem:
        logged = _logged_seconds(group, request)
        time = np.arange(len(values)) if logged is None else logged
        return values, time, logged is not None, str(problem)
    time = np.arange(len(even)) * (period or 1.0)
    if period is None:
        return even, time, False, "none, so a record counts in samples; dt or time gives one"
    source = "the file's settings" if request.dt is None else "dt"
    source = source if group.timer is None else group.timer.label
    words = f"every {period:.6g} s ({1 / period:.6g} Hz) for {time[-1]:.6g} s, from {source}"
    return even, time, True, words


def _logged_seconds(group: Group, request: Request) -> Array | None:
    if group.timer is None:
        return None
    try:
        ticks, _, seconds = read_times(group.timer, request.tick, request.dt, [])
    except ValueError:
        return None
    return None if seconds is None else ticks * seconds


def _gaps(channels: Sequence[Channel]) -> list[str]:
    """One line for each set of signals that have the same gaps."""
    alike: dict[str, list[str]] = {}
    for channel in channels:
        gaps = stretches(np.where(np.isnan(channel.values), 0.0, np.nan)[:, None])
        if gaps:
            alike.setdefault(_samples(gaps), []).append(channel.name)
    return [f"Gaps in {_listed(names)}: {where}." for where, names in alike.items()] or ["No gaps."]


def _frozen(channels: Sequence[Channel]) -> list[str]:
    lines = []
    for channel in channels:
        low, high = np.nanmin(channel.values), np.nanmax(channel.values)
        levels = {channel.values[stretch.start] for stretch in channel.frozen}
        if low == high:
            lines.append(f"{channel.name} is constant.")
        elif levels:
            cause = ", at the end of its range, as if saturated" if levels <= {low, high} else ""
            lines.append(f"{channel.name} is frozen{cause}: {_samples(channel.frozen)}.")
    return lines or ["No frozen stretches."]


def _samples(spans: Sequence[slice]) -> str:
    """In the form that the option --rows and a slice take."""
    total = sum(span.stop - span.start for span in spans)
    return f"{total:,} of the samples, at {_listed([f'{s.start}:{s.stop}' for s in spans])}"


def _listed(items: Sequence[str]) -> str:
    more = len(items) - _MOST_LISTED
    return ", ".join(items[:_MOST_LISTED]) + (f" and {more:,} more" if more > 0 else "")


def _printable(text: str) -> str:
    """A file's text cannot steer the terminal."""
    return "".join(char if char.isprintable() else repr(char)[1:-1] for char in text)
