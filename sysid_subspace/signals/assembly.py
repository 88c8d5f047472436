"""The record that a choice of columns makes, from one table or several."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from .._arrays import Array
from . import clock, units
from .data import Data
from .tables import Column, Key, Keys, Table
from .times import disorder, in_order, read_times

_LONGEST_GAP = 100_000  # missing samples over all gaps; beyond this each gap is shortened
_SAME_INSTANT = 0.25  # steps: samples of two clocks that lie this close are taken together


@dataclass(frozen=True)
class Request:
    """The arguments of ``read`` that say what to make of a file's columns."""

    inputs: Keys | None
    outputs: Keys | None  # None: the record's y is missing throughout
    time: Key | None = None
    dt: float | None = None
    time_unit: str | float | None = None
    resample: float | None = None

    def is_met_by(self, table: Table) -> bool:
        return table.has(self.inputs) and table.has(self.outputs)

    @property
    def tick(self) -> float | None:
        """The seconds in ``time_unit``."""
        return None if self.time_unit is None else units.seconds_in(self.time_unit)


class Group(NamedTuple):
    """Columns that share a clock."""

    table: Table
    timer: Column | None
    columns: list[Column]
    period: float | None  # where there is no timer: dt, or what the file states


class Track(NamedTuple):
    """A group's values on an even clock, with NaN in the gaps."""

    values: Array
    period: float | None  # None: it counts in samples
    start: float = 0.0  # in seconds, to compare with other clocks


def joined(tables: list[Table]) -> Table:
    """The columns of several files side by side. Each answers to ``file.name`` as well."""
    if len(tables) == 1:
        return tables[0]
    columns = [
        replace(column, aliases=(*column.aliases, f"{Path(table.source).stem}.{column.name}"))
        for table in tables
        for column in table.columns
    ]
    return Table(columns, notes=_notes_of(tables))


def _notes_of(tables: list[Table]) -> list[str]:
    if len(tables) == 1:
        return list(tables[0].notes)
    return [f"{table.source}: {note}" for table in tables for note in table.notes]


def assemble(tables: list[Table], request: Request) -> Data:
    whole = joined(tables)
    u, y = whole.find_all(request.inputs), whole.find_all(request.outputs)
    places = [whole.columns.index(column) for _, column in u + y]
    if not u or (not y and request.outputs is not None) or len(set(places)) < len(places):
        raise ValueError("give at least one input and one output, and use no column twice")
    originals = [column for table in tables for column in table.columns]
    used = [originals[place] for place in places]
    names = [name or f"column {place}" for (name, _), place in zip(u + y, places, strict=True)]
    values = {column: column.numbers() for column in used}
    for name, column in zip(names, used, strict=True):
        if np.isnan(values[column]).all():
            raise ValueError(f"{name if not column.name else 'column ' + name} holds no values")

    notes = _notes_of(tables)
    if len(tables) > 1:
        notes.append(f"The columns come from {' and '.join(table.source for table in tables)}")
    groups = grouped(tables, used, request, notes)
    if request.resample is None:
        signals, period = _side_by_side(groups, values, request, notes)
    else:
        named = dict(zip(used, names, strict=True))
        signals, period = _resampled(groups, values, named, used[: len(u)], request, notes)

    U, Y = np.hsplit(signals, [len(u)])
    distinct = len(set(names)) == len(names)
    inputs, outputs = (
        [str(name) for name, _ in side] if distinct and all(name for name, _ in side) else None
        for side in (u, y)
    )
    if not y:
        Y, outputs = np.full(len(U), np.nan), None
    dt, resampled = True if period is None else period, request.resample is not None
    return Data(U, Y, dt, inputs, outputs, notes=notes, resampled=resampled)


def grouped(
    tables: list[Table], used: list[Column], request: Request, notes: list[str]
) -> list[Group]:
    """The ``used`` columns by clock. Those with none join the one clock that is as long."""
    if request.time is not None and not any(table.has(request.time) for table in tables):
        joined(tables).find(request.time)
        raise ValueError("with several files, time is a column's name or its number in each")
    # With dt alone, no column is looked at.
    search = request.dt is None or request.time_unit is not None
    groups: dict[object, Group] = {}
    for table in tables:
        given = request.time is not None and table.has(request.time)
        timers = table.timers(used) if search and not given else []
        for column in (column for column in used if column in table.columns):
            timer = table.timer_of(column, timers) if search else None
            if given and request.time is not None:
                timer = _given_timer(table, request.time, column)
            period = None
            if timer is None:
                period = request.dt
                if period is None:
                    period = table.period_of(column, request.tick, notes)
            group = Group(table, timer and table.dated(timer), [], period)
            groups.setdefault((timer, period, len(column.cells)), group).columns.append(column)
    clocked = [group for group in groups.values() if group.timer is not None]
    clocked += [g for g in groups.values() if g.timer is None and g.period is not None]
    if not clocked and request.time_unit is not None:
        raise ValueError("time_unit is given, but no column is plainly the time: name it with time")
    result = []
    for group in groups.values():
        hosts = [host for host in clocked if _length(host) == _length(group)]
        unclocked = group.timer is None and group.period == request.dt
        if unclocked and hosts and hosts[0] is not group:
            hosts[0].columns.extend(group.columns)
        else:
            result.append(group)
    _require_lengths(result, request)
    return result


def _given_timer(table: Table, time: Key, column: Column) -> Column:
    """The column that ``time`` picks. Of several with that name, the one that goes with this."""
    namesakes = [other for other in table.columns if time in (other.name, *other.aliases)]
    if len(namesakes) > 1 and (timer := table.timer_of(column, namesakes)):
        return timer
    _, timer = table.find(time)[0]
    return timer


def _length(group: Group) -> int:
    return len(group.columns[0].cells)


def _require_lengths(groups: list[Group], request: Request) -> None:
    """Signals may differ in length only where each has a clock of its own."""
    columns = [column for group in groups for column in group.columns]
    odd = [g.timer for g in groups if g.timer is not None and len(g.timer.cells) != _length(g)]
    unclocked = [group for group in groups if group.timer is None]
    periods = {group.period for group in unclocked}
    if odd or (len(groups) > 1 and (None in periods or len(periods) < len(unclocked))):
        lengths = [f"{column.name or 'unnamed'} {len(column.cells):,}" for column in columns + odd]
        raise ValueError(f"the signals' lengths differ: {', '.join(lengths)}")


def _side_by_side(
    groups: list[Group], values: dict[Column, Array], request: Request, notes: list[str]
) -> tuple[Array, float | None]:
    """The groups' samples at the instants that they share, in the order of ``values``."""
    tracks = [
        evened(group, np.column_stack([values[c] for c in group.columns]), request, notes)
        for group in groups
    ]
    first = tracks[0]
    period = first.period or 1.0
    shifts = np.array([(track.start - first.start) / period for track in tracks])
    slips = [len(track.values) * abs((track.period or 1.0) / period - 1) for track in tracks]
    if max(slips) > 1 or abs(shifts - shifts.round()).max() > _SAME_INSTANT:
        clocks = "; ".join(
            f"{group.columns[0].name or 'one'} every {track.period or 1:g} s from "
            f"{track.start - min(t.start for t in tracks):g} s"
            for group, track in zip(groups, tracks, strict=True)
        )
        raise ValueError(
            f"the signals are sampled at different times ({clocks}): give resample, the sampling "
            "time to bring them to"
        )
    starts = shifts.round().astype(int)
    stops = starts + [len(track.values) for track in tracks]
    start, stop = starts.max(), stops.min()
    if stop <= start:
        raise ValueError("the signals' clocks do not overlap: give dt to pair them row by row")
    if np.ptp(starts) or np.ptp(stops):
        notes.append(f"Only the {stop - start:,} samples that all signals cover are used")
    shared = {
        column: signal[start - own : stop - own]
        for group, track, own in zip(groups, tracks, starts, strict=True)
        for column, signal in zip(group.columns, track.values.T, strict=True)
    }
    return np.column_stack([shared[column] for column in values]), first.period


def evened(group: Group, values: Array, request: Request, notes: list[str]) -> Track:
    """A group's (N, columns) values with NaN put in where its clock skipped."""
    table, timer, dt = group.table, group.timer, request.dt
    if timer is None:
        return Track(values, group.period)
    ticks, origin, seconds = read_times(timer, request.tick, dt, notes)
    blank = np.isnan(ticks)
    blank[blank] = np.isnan(values[blank]).all(axis=1)
    rows = np.flatnonzero(~blank)
    rows = in_order(timer, ticks, rows, table.skipped, notes)
    grid = _grid(timer, ticks, rows, notes)
    even = values
    if len(rows) < len(values) or grid.gaps.any():
        even = np.full((grid.places[-1] + 1, values.shape[1]), np.nan)
        even[grid.places] = values[rows]
    if seconds is None:  # the column only places the gaps
        period = table.period_of(group.columns[0], None, notes) if dt is None else dt
        return Track(even, period, (origin + ticks[rows[0]]) * (period or 1.0) / grid.period)
    period = clock.roundest(grid.period * seconds, grid.tolerance)
    if dt is not None and abs(dt / period - 1) > clock.SAME_RATE:
        if request.time_unit is not None or timer.stated_unit:
            raise ValueError(
                f"dt = {dt:g} s contradicts {timer.label}, which steps by {period:g} s"
            )
        seconds *= dt / period
    return Track(even, period if dt is None else dt, (origin + ticks[rows[0]]) * seconds)


def _grid(timer: Column, ticks: Array, rows: Array, notes: list[str]) -> clock.Grid:
    times, name = ticks[rows], timer.label
    steps = np.diff(times)
    if len(steps) == 0:
        raise ValueError("a single row has no sampling time")
    if not steps.all():
        if (restored := _unrounded(timer, times, notes)) is None:
            at = steps.argmin()
            cure = "mend that row, give resample, or give dt and no time column"
            raise disorder(timer, "stands still", rows[at], rows[at + 1], cure)
        even, tolerance = restored
        return clock.Grid(np.arange(len(rows)), even[1] - even[0], 0.0, tolerance)
    if (grid := clock.even_grid(times)) is None:
        raise ValueError(
            f"{name} is not evenly sampled: its steps run from {steps.min():.4g} to "
            f"{steps.max():.4g}. Give resample, a sampling time in seconds, or use a part with "
            "one rate"
        )
    if grid.drift > 1:
        notes.append(
            f"{name} wanders up to {grid.drift:.1f} steps from an even clock, and is taken as "
            "even; resample goes by the logged times"
        )
    missing = np.diff(grid.places) - 1
    if missing.sum() > max(_LONGEST_GAP, len(times)):
        longest = max(_LONGEST_GAP // grid.gaps.sum(), 1)
        notes.append(f"Long gaps are shortened to {longest:,} samples")
        return grid._replace(places=np.append(0, np.cumsum(missing.clip(max=longest) + 1)))
    return grid


def _unrounded(timer: Column, times: Array, notes: list[str]) -> tuple[Array, float] | None:
    if restored := clock.unrounded(times):
        notes.append(
            f"{timer.label} is too coarse to tell samples apart, so they are taken as even"
        )
    return restored


def _resampled(
    groups: list[Group],
    values: dict[Column, Array],
    names: dict[Column, str],
    inputs: list[Column],
    request: Request,
    notes: list[str],
) -> tuple[Array, float | None]:
    from .resampling import Signal, resampled

    signals, starts, counted = {}, {}, False
    for group in groups:
        own = np.column_stack([values[column] for column in group.columns])
        times = None
        if group.timer is not None and request.dt is None:
            times = read_times(group.timer, request.tick, None, notes)
        if times is None or times.seconds is None:
            own, period, start = evened(group, own, request, notes)
            counted |= period is None
            pairs = [(np.arange(len(own)) * (period or 1.0), column) for column in own.T]
        else:
            start = times.origin * times.seconds
            pairs = [_logged(group, times.ticks, column, notes) for column in own.T]
            pairs = [(ticks * times.seconds, column) for ticks, column in pairs]
        for column, pair in zip(group.columns, pairs, strict=True):
            signals[column], starts[column] = Signal(names[column], *pair, column in inputs), start
    origin = min(starts.values())
    shifted = [signals[c]._replace(times=signals[c].times + (starts[c] - origin)) for c in values]
    assert request.resample is not None
    result, said = resampled(shifted, request.resample, counted)
    notes += said
    return result, None if counted else request.resample


def _logged(group: Group, ticks: Array, values: Array, notes: list[str]) -> tuple[Array, Array]:
    """One signal's ticks and values. Signals that take turns in the rows need no common order."""
    assert group.timer is not None
    known = np.flatnonzero(~np.isnan(values))
    rows = in_order(group.timer, ticks, known, group.table.skipped, notes)
    ticks = ticks.copy()
    if restored := _unrounded(group.timer, ticks[rows], notes):
        ticks[rows], _ = restored
    first = 0 if rows[0] == known[0] else rows[0]
    stop = None if rows[-1] == known[-1] else rows[-1] + 1
    return ticks[first:stop], values[first:stop]
