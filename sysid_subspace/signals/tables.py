"""Named columns, from whatever source, and the clock that each belongs to."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from itertools import takewhile
from typing import Any

import numpy as np
import pandas as pd

from .._arrays import Array
from . import timestamps, units
from .clock import SAME_RATE

Key = str | int
Keys = Key | Iterable[Key]

MISSING = ["", "nan", "-nan", "na", "n/a", "#n/a", "null", "none", "-", "--", "<na>"]
MAX_COLUMNS = 2000
_MOST_LISTED = 60  # names in an error message
_TIMESTAMP = re.compile(r"\d[-/.]\w+[-/.]\d+[ T]+\d+:\d\d")
_TIME_INDEXES = pd.DatetimeIndex, pd.TimedeltaIndex, pd.PeriodIndex
_MOST_FALLS = 0.1  # of the steps of a column that passes for a clock without a clock's name


class NameOrIndex(str):
    """What a user typed: a name if a column has it, and otherwise a 0-based index."""


class AmbiguousName(ValueError):
    """Several columns answer to one name."""


@dataclass(frozen=True, eq=False)
class Column:
    name: str | None
    cells: Any  # a pandas Series, indexed by the row numbers that a user would look for
    unit: str = ""
    aliases: tuple[str, ...] = ()
    groups: tuple[str, ...] = ()  # the names of the matrix that it is a column of
    decimal: str = "."
    path: str = ""  # where it lies in a file of nested variables, with dots between the levels
    timer: Column | None = None  # its own clock, where the file assigns one

    @property
    def label(self) -> str:
        return self.name or "the time column"

    @property
    def stated_unit(self) -> str:
        """From the name or the row of units. Where both give one, a unit of time wins."""
        name = (self.name or "").strip()
        known = units.SECONDS.keys() | units.COUNTERS
        found = [units.split_unit(name)[1], self.unit, name if name.lower() in known else ""]
        found = [unit for unit in found if unit]
        return max(found, key=lambda unit: unit.lower() in units.SECONDS, default="")

    def numbers(self) -> Array:
        """The cells as floats, NaN where they are empty."""
        cells = self.cells
        if cells.dtype.kind not in "fiub":
            text = cells.astype(object).where(cells.notna(), "").astype(str).str.strip().str.lower()
            text = text.where(~text.isin(MISSING), "nan").replace({"true": "1", "false": "0"})
            swap = {"−": "-"} | ({",": ".", ".": ","} if self.decimal == "," else {})
            text = text.str.normalize("NFKC").str.translate(str.maketrans(swap))
            grouped = text.str.fullmatch(r"[-+]?\d{1,3}([,\s']\d{3})+\.\d+")
            text = text.where(~grouped, text.str.replace(r"[,\s']", "", regex=True))
            text = text.where(~cells.map(lambda cell: isinstance(cell, float)), cells)
            self._refuse(
                pd.to_numeric(text, errors="coerce").isna() & text.notna() & (text != "nan"),
                "no number",
            )
            cells = text
        values = cells.to_numpy(dtype=float, na_value=np.nan)
        self._refuse(np.isinf(values), "infinite")
        return values

    def _refuse(self, wrong: Any, problem: str) -> None:
        if wrong.any():
            at = int(np.argmax(wrong))
            raise ValueError(
                f"row {self.cells.index[at]} of column {self.name or '(unnamed)'} holds "
                f"{str(self.cells.iloc[at])!r}, which is {problem} (the decimal mark is "
                f"{self.decimal!r}): correct it, or empty it to make a gap"
            )


@dataclass(frozen=True, eq=False)
class Table:
    columns: list[Column]
    settings: dict[str, float] = field(default_factory=dict)  # single numbers, such as Ts
    notes: list[str] = field(default_factory=list)  # what was skipped or assumed
    skipped: dict[int, str] = field(default_factory=dict)  # lines of text among the rows
    source: str = ""  # the file's name

    @classmethod
    def of_frame(cls, frame: Any) -> Table:
        rows = frame.reset_index(drop=True)
        columns = [Column(str(name), rows.iloc[:, i]) for i, name in enumerate(frame.columns)]
        if frame.index.name is not None or isinstance(frame.index, _TIME_INDEXES):
            columns.append(Column(str(frame.index.name or "time"), pd.Series(frame.index)))
        return cls(columns)

    def find(self, key: Key) -> list[tuple[str | None, Column]]:
        """The column that a key picks, or all of a matrix, each with its name in the record."""
        if isinstance(key, str):
            for form in (str, units.folded, lambda name: units.folded(units.split_unit(name)[0])):
                wanted = key if form is str else units.folded(key)
                for labels in (lambda c: [c.name], lambda c: c.aliases):
                    found = [c for c in self.columns if wanted in (form(n) for n in labels(c) if n)]
                    if len(found) > 1:
                        places = [self.columns.index(column) for column in found]
                        raise AmbiguousName(
                            f"{str(key)!r} names columns {places} alike: pick one by number"
                        )
                    if found:
                        return [(str(key), found[0])]
                if matrix := [c for c in self.columns if wanted in map(form, c.groups)]:
                    if len({column.path for column in matrix}) > 1:
                        paths = sorted({column.path for column in matrix})
                        raise AmbiguousName(f"{str(key)!r} names {paths} alike: pick one of those")
                    return [(column.name, column) for column in matrix]
            if not (isinstance(key, NameOrIndex) and key.isdecimal()):
                raise ValueError(f"no column is named {str(key)!r}; {self._contents()}")
        if not isinstance(key, str | int | np.integer) or not 0 <= int(key) < len(self.columns):
            raise ValueError(f"there is no column {key}; {self._contents()}")
        return [(self.columns[int(key)].name, self.columns[int(key)])]

    def find_all(self, keys: Keys | None) -> list[tuple[str | None, Column]]:
        if isinstance(keys, str) or not isinstance(keys, Iterable):
            return [] if keys is None else self.find(keys)
        return [pair for key in keys for pair in self.find(key)]

    def has(self, keys: Keys | None) -> bool:
        try:
            self.find_all(keys)
        except AmbiguousName:
            return True
        except ValueError:
            return False
        return True

    def _contents(self) -> str:
        names = [repr(column.name) for column in self.columns if column.name]
        if len(names) > _MOST_LISTED:
            names[_MOST_LISTED:] = ["..."]
        contents = f"the columns are {', '.join(names)}"
        if not names:
            contents = (
                f"there is no header, so pick columns by number, 0 to {len(self.columns) - 1}"
            )
        return ". ".join([contents, *self.notes])

    def timers(self, used: Iterable[Column] = ()) -> list[Column]:
        """The columns, other than those ``used`` as signals, that plainly hold times."""
        free = [column for column in self.columns if column not in used]
        found = list(filter(self._holds_times, free))
        found = found or [c for c in free if _TIMESTAMP.search(str(c.cells.iloc[0]))]
        return sorted(found, key=_holds_dates)  # dates alone are the last resort

    def _holds_times(self, column: Column) -> bool:
        name, cells = column.name or "", column.cells
        # Under several header rows, any of them may name the first column.
        labels = [name, *column.aliases] if column is self.columns[0] else [name]
        named = name == "t" or any(map(units.names_time, labels))
        if named or cells.dtype.kind in "mM" or isinstance(cells.dtype, pd.PeriodDtype):
            return bool(cells.count() > 1)
        # T may be a temperature, and a column in seconds a duration: those must also rise.
        unit = column.stated_unit.lower()
        if unit in units.SECONDS or (units.stem(name), unit) == ("t", ""):
            text = cells if cells.dtype.kind in "fiu" else cells.astype(str).str.replace(",", ".")
            steps = pd.to_numeric(text, errors="coerce").dropna().diff().dropna()
            # An instrument's clock, under its row of units, may be coarse and stand still.
            falls = (steps < 0).mean() if column.unit else (steps <= 0).mean()
            return bool(falls < _MOST_FALLS and (steps > 0).mean() > _MOST_FALLS)
        return False

    def timer_of(self, column: Column, timers: list[Column]) -> Column | None:
        """Which of the ``timers`` goes with a column."""
        if column.timer is not None:
            return column.timer
        fitting = [timer for timer in timers if len(timer.cells) == len(column.cells)]
        if not fitting:
            return None
        first = max(fitting, key=lambda timer: _nearness(timer.path, column.path))
        if column.path:  # a setting in the signal's own struct outranks the times of another
            stated = [name for name in self.settings if units.stated_period(name, 1.0)]
            nearest = max((_nearness(name, column.path) for name in stated), default=0)
            return first if _nearness(first.path, column.path) >= nearest else None
        # Where each signal follows a time column of its own, those are named alike.
        before = self.columns[: self.columns.index(column)]
        alike = [t for t in fitting if t in before and _unnumbered(t) == _unnumbered(first)]
        return alike[-1] if alike else first

    def dated(self, timer: Column) -> Column:
        """A column of times of day joined with the column of dates, if there is one."""
        dates = list(filter(_holds_dates, self.columns))
        if not dates or not re.fullmatch(r"[\d:.,]+:[\d.,]+( [AP]M)?", str(timer.cells.iloc[0])):
            return timer
        days = dates[0].cells
        if days.count() < timer.cells.count() or not timestamps.is_stamp(days.iloc[0]):
            return timer
        return replace(timer, cells=days.astype(str) + " " + timer.cells.astype(str))

    def period_of(self, column: Column, time_unit: float | None, notes: list[str]) -> float | None:
        """The sampling time that the nearest setting such as Ts or fs gives, if one does."""
        settings = dict(self.settings)
        for other in self.columns:  # a setting in a table fills the first row of its column
            if other.name and units.stated_period(other.name, 1.0) and other.cells.count() == 1:
                settings[other.name] = replace(other, cells=other.cells.dropna()).numbers()[0]
        periods = {
            name: period
            for name, value in settings.items()
            if (period := units.stated_period(name, value, time_unit or 1.0))
        }
        if not periods:
            return None
        nearness = {name: _nearness(name, column.path) for name in periods}
        nearest = [name for name in periods if nearness[name] == max(nearness.values())]
        stated = sorted({periods[name] for name in nearest})
        if stated[-1] > (1 + SAME_RATE) * stated[0]:
            raise ValueError(f"the file states several sampling times, {stated}: give dt")
        name = nearest[0]
        if units.names_period(name) and not units.split_unit(name)[1] and not time_unit:
            notes.append(f"{name} has no unit, so seconds are assumed; time_unit gives another")
        return stated[0]


def even_timer(name: str, count: int, period: float, start: float = 0.0) -> Column:
    """The clock of a channel that is stored with only its start and its step, in seconds."""
    return Column(f"the clock of {name}", pd.Series(start + period * np.arange(count)), unit="s")


def _holds_dates(column: Column) -> bool:
    return units.stem(column.name or "") in ("date", "datum")


def _nearness(path: str, other: str) -> int:
    """How many levels of nesting two variables share."""
    pairs = zip(path.split("."), other.split("."), strict=False)
    return len(list(takewhile(lambda pair: pair[0] == pair[1] != "", pairs)))


def _unnumbered(column: Column) -> str:
    return re.sub(r"[\d\W_]+", "", column.name or "")
