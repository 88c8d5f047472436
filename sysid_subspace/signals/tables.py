"""Named columns, from whatever source, and the record that a choice of them makes."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from .._arrays import Array
from . import clock

Key = str | int
Keys = Key | Iterable[Key]

MISSING = ["", "nan", "-nan", "na", "n/a", "#n/a", "null", "none", "-", "--", "<na>"]
_PERIODS = {"ts", "dt", "delta_x", "sample interval", "sample time", "sampling time", "sample_time"}
_RATES = {"fs", "sample rate", "sampling rate", "sample_rate", "sampling frequency"}
_TIMES = {"time", "timestamp", "datetime", "date time", "tout", "elapsed", "tempo", "zeit", "temps"}


class NameOrIndex(str):
    """What a user typed: a name if a column has it, and otherwise a 0-based index."""


@dataclass(frozen=True, eq=False)
class Column:
    name: str | None
    cells: Any  # a pandas Series, indexed by the row numbers that a user would look for
    unit: str = ""
    aliases: tuple[str, ...] = ()
    group: str | None = None  # the matrix that it is a column of
    decimal: str = "."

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

    @classmethod
    def of_frame(cls, frame: Any) -> "Table":
        rows = frame.reset_index(drop=True)
        columns = [Column(str(name), rows.iloc[:, i]) for i, name in enumerate(frame.columns)]
        if frame.index.name is not None or frame.index.dtype.kind in "mM":
            columns.append(Column(str(frame.index.name or "time"), pd.Series(frame.index)))
        return cls(columns)

    def find(self, key: Key) -> list[tuple[str | None, Column]]:
        """The column that a key picks, or all of a matrix, each with its name in the record."""
        if isinstance(key, str):
            for form in (str, _folded, lambda name: _folded(clock.split_unit(name)[0])):
                wanted = key if form is str else _folded(key)
                for labels in (lambda c: [c.name], lambda c: c.aliases):
                    found = [c for c in self.columns if wanted in (form(n) for n in labels(c) if n)]
                    if len(found) > 1:
                        places = [self.columns.index(column) for column in found]
                        raise ValueError(
                            f"{str(key)!r} names columns {places} alike: pick one by number"
                        )
                    if found:
                        return [(str(key), found[0])]
                if matrix := [c for c in self.columns if c.group and form(c.group) == wanted]:
                    return [(column.name, column) for column in matrix]
            if not (isinstance(key, NameOrIndex) and key.isdecimal()):
                raise ValueError(f"no column is named {str(key)!r}; {self._contents()}")
        if not isinstance(key, str | int | np.integer) or not 0 <= int(key) < len(self.columns):
            raise ValueError(f"there is no column {key}; {self._contents()}")
        return [(self.columns[int(key)].name, self.columns[int(key)])]

    def _find_all(self, keys: Keys | None) -> list[tuple[str | None, Column]]:
        if isinstance(keys, str) or not isinstance(keys, Iterable):
            return [] if keys is None else self.find(keys)
        return [pair for key in keys for pair in self.find(key)]

    def has(self, keys: Keys | None) -> bool:
        try:
            self._find_all(keys)
        except ValueError:
            return False
        return True

    def _contents(self) -> str:
        if names := [repr(column.name) for column in self.columns if column.name]:
            return f"the columns are {', '.join(names[:60])}" + ", ..." * (len(names) > 60)
        return f"there is no header, so pick columns by number, 0 to {len(self.columns) - 1}"

    def signals(
        self, inputs: Keys, outputs: Keys | None, time: Key | None, dt: float | None
    ) -> tuple[Array, Array, float, list[str] | None, list[str] | None]:
        """The arguments of ``Data``. With no ``outputs``, y is missing throughout."""
        u, y = self._find_all(inputs), self._find_all(outputs)
        used = [column for _, column in u + y]
        if not u or (not y and outputs is not None) or len(set(used)) < len(used):
            raise ValueError("give at least one input and one output, and use no column twice")
        timer = self.find(time)[0][1] if time is not None else None if dt else self._timer(used)
        lengths = {column.name: len(column.cells) for column in [*used, *filter(None, [timer])]}
        if len(set(lengths.values())) > 1:
            raise ValueError(f"the signals' lengths differ: {lengths}")
        values = np.column_stack([column.numbers() for column in used])
        for column, empty in zip(used, np.isnan(values).all(axis=0), strict=True):
            if empty:
                raise ValueError(
                    f"column {column.name or self.columns.index(column)} holds no values"
                )
        if timer is not None:
            values, dt = clock.evenly_sampled(values, timer, dt)
        elif dt is None:
            dt = self._stated_period()
        if not y:
            values = np.column_stack([values, np.full(len(values), np.nan)])
        names = [[name for name, _ in side] for side in (u, y)]
        named = [side if side and all(side) else None for side in names]
        return values[:, : len(u)], values[:, len(u) :], dt, *named  # type: ignore[return-value]

    def _timer(self, used: list[Column]) -> Column | None:
        """The column that plainly holds the time, if one does."""
        for column in self.columns:
            stem, unit = clock.split_unit(column.name or "")
            if (
                column in used
                or len(column.cells) != len(used[0].cells)
                or column.cells.count() < 2
            ):
                continue
            stem = _folded(stem).rpartition(".")[2]
            if stem in _TIMES or column.cells.dtype.kind in "mM":
                return column
            # T may be a temperature, and a column in seconds a duration: those must also rise.
            unit = _folded(unit or column.unit)
            rises = (pd.to_numeric(column.cells, errors="coerce").diff() > 0).mean() > 0.9
            if column.name == "t" or (
                rises and (unit in clock.SECONDS or (stem, unit) == ("t", ""))
            ):
                return column
        return None

    def _stated_period(self) -> float:
        """The sampling time that a setting such as Ts or fs gives; True if none does."""
        settings = dict(self.settings)
        for column in self.columns:  # a setting in a table fills the first row of its column
            if column.name and column.cells.dtype.kind == "f" and column.cells.count() == 1:
                settings[column.name] = column.cells.max()
        periods = set()
        for name, value in settings.items():
            stem, unit = map(_folded, clock.split_unit(name))
            stem = stem.rpartition(".")[2]
            if value > 0 and stem in _PERIODS and (unit or "s") in clock.SECONDS:
                periods.add(float(f"{value * clock.SECONDS[unit or 's']:.12g}"))
            if value > 0 and stem in _RATES and unit in ("", "hz", "khz"):
                periods.add(float(f"{1 / value / (1000 if unit == 'khz' else 1):.12g}"))
        if periods and max(periods) > 1.01 * min(periods):
            raise ValueError(f"the file states several sampling times, {sorted(periods)}: give dt")
        return min(periods, default=True)


def _folded(name: str) -> str:
    return re.sub(r"\s+", " ", name).strip().lower()
