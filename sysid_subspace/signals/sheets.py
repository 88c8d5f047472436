"""Find the table in a grid of cells: past any preamble and header, and around lines of text."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any

import numpy as np

from .cells import Row, cell_at, is_number, kind, kinds, texts
from .headers import Header, is_descriptor, is_units, read_header, spans
from .tables import Column, Table, even_timer

HEAD_ROWS = 1000  # the table must start within these
_SAMPLE_ROWS = 50  # the last rows of the head, from which the usual row is learnt
_RUN = 3  # rows of values in a row that mark the table; a preamble has fewer
_MOST_QUOTED, _QUOTED_LENGTH = 3, 50  # skipped lines that a note shows, and their characters


@dataclass(frozen=True)
class Layout:
    start: int  # the first row of values
    pattern: str  # the kind of cell that each column usually holds
    header: Header
    unread: dict[int, str]  # lines above the values that are no header, by row number

    @classmethod
    def of(cls, rows: Sequence[Row], spaced: bool = False) -> Layout:
        """From the first rows of a sheet, as stripped text. ``spaced`` rows have no empty cells."""
        filled = [i for i, row in enumerate(rows) if any(row)]
        pattern = _usual_pattern([rows[i] for i in filled])
        at = _first_values([rows[i] for i in filled], pattern, spaced)
        if at == 0 and len(filled) > 2 and _numbers_columns(*(rows[i] for i in filled[:3])):
            at = 1
        above, below = ([rows[i] for i in part] for part in (filled[:at], filled[at:]))
        header = read_header(above, below, pattern, spaced)
        if not header.names and _is_cut(below, pattern):
            at += 1
        unread = {i + 1: _line(rows[i]) for n, i in enumerate(filled[:at]) if n not in header.rows}
        return cls(filled[at], pattern, header, unread)

    def table(self, body: Any, decimal: str) -> Table:
        """From a DataFrame of the rows from ``start`` on, indexed by row number."""
        body = body.dropna(how="all")
        for column in body.select_dtypes(exclude=["number", "datetime"]).columns[:1]:
            others = [cells.isna() for label, cells in body.items() if label != column]
            lone = body.loc[np.all([*others, body[column].notna()], axis=0), column]
            body = body.drop(lone.index[lone.astype(str).str.strip() == ""])
        stop = len(body)
        while stop and self._is_footer(texts(body.iloc[stop - 1 : stop])[0]):
            stop -= 1
        footer = _lines(body.iloc[stop:])
        body, messages = self._without_messages(body.iloc[:stop])
        if body.empty:
            raise ValueError("it holds no row of numbers that fits its columns")

        header = self.header
        columns = [
            Column(
                name=cell_at(header.names, i) or None,
                cells=body[label].infer_objects(),
                unit=cell_at(header.units, i).strip("()[] -"),
                aliases=tuple(filter(None, (cell_at(row, i) for row in header.aliases))),
                decimal=decimal,
            )
            for i, label in enumerate(body.columns)
        ]
        for i, period in header.periods.items():  # a slower channel ends further up
            cells = columns[i].cells.loc[: columns[i].cells.last_valid_index()]
            timer = even_timer(columns[i].label, len(cells), period)
            columns[i] = replace(columns[i], cells=cells, timer=timer)
        while columns and not columns[-1].name and columns[-1].cells.isna().all():
            columns.pop()
        notes = [
            *skipped_note(self.unread, "above the table"),
            *skipped_note(messages, "among the samples, as a gap unless a clock shows none"),
            *skipped_note(footer, "below the table"),
        ]
        return Table(columns, header.settings, notes, messages)

    def _is_footer(self, row: Row) -> bool:
        own = kinds(row)
        first = len(own) - len(own.lstrip())
        if "t" not in own or "v" not in own:
            return "t" in own
        if self.pattern[first : first + 1] == " ":  # a setting beside the table
            return not _fits(row, self.pattern)
        return own[first] == "t" != self.pattern[first : first + 1]

    def _is_message(self, row: Row) -> bool:
        """Whether a row is a line of text, and not a sample whose first cell alone is bad."""
        if kind(row[0]) != "t" or _fits(row, self.pattern):
            return False
        rest = kinds(row)[1:].rstrip()
        return row[0].endswith(":") or "v" not in rest or rest != self.pattern[1:].rstrip()

    def _without_messages(self, body: Any) -> tuple[Any, dict[int, str]]:
        """Lines of text among the rows, such as a restart or a repeated header, become gaps."""
        if self.pattern[0] == "t" or body[0].dtype.kind in "fiuM":
            return body, {}
        starts = body[0].dropna()
        # A glance at the first character spares timestamps the pattern.
        starts = starts[~np.char.isdigit(starts.to_numpy("U1"))].astype(str)
        suspects = body.loc[starts.index[~starts.str.match(r"\s*[-+−]?[.,]?\d")]]
        messages = {
            number: _line(row)
            for number, row in zip(suspects.index, texts(suspects), strict=True)
            if self._is_message(row)
        }
        if not messages:
            return body, {}
        # A comment takes no sample's place, and lines that follow each other make one gap.
        comments = [
            number for number, line in messages.items() if re.match(r"[#%](?![A-Z]{3})", line)
        ]
        body = body.drop(comments)
        is_message = body.index.isin(list(messages))
        body = body.mask(np.broadcast_to(is_message[:, None], body.shape))
        return body[~(is_message & np.append(True, is_message[:-1]))], messages


def skipped_note(lines: dict[int, str], where: str) -> list[str]:
    """One sentence on the lines that were left out, if any were."""
    if not lines:
        return []
    shown = [f"row {n}, {line[:_QUOTED_LENGTH]!r}" for n, line in lines.items()][:_MOST_QUOTED]
    if len(lines) == 1:
        return [f"Skipped a line {where}: {shown[0]}"]
    if len(lines) > _MOST_QUOTED:
        shown[1:] = [f"up to row {max(lines)}"]
    return [f"Skipped {len(lines):,} lines {where}: {'; '.join(shown)}"]


def _line(row: Row) -> str:
    return " ".join(filter(None, row))


def _lines(frame: Any) -> dict[int, str]:
    return dict(zip(frame.index, map(_line, texts(frame)), strict=True))


def _usual_pattern(rows: Sequence[Row]) -> str:
    usual = list(islice((own for own in map(kinds, reversed(rows)) if "v" in own), _SAMPLE_ROWS))
    if not usual:
        raise ValueError("it holds no table of numbers")
    width = sorted(len(own.rstrip()) for own in usual)[len(usual) * 3 // 4]
    later = (own.ljust(width)[:width] for own in usual[: (len(usual) + 1) // 2])
    return "".join(
        max(" tv", key=lambda k: column.count(k) * (2 if k == "v" else 1))
        for column in zip(*later, strict=True)
    )


def _fits(row: Row, pattern: str, strictly: bool = False) -> bool:
    """Whether a row holds values, and no text in their place.

    Unless ``strictly``, it may have text in columns that are empty further down: a scope lists its
    settings there.
    """
    own = kinds(row)
    pairs = set(zip(own, pattern, strict=False))
    if ("t", "v") in pairs:
        return False
    if ("t", " ") in pairs:
        return ("v", "v") in pairs and not strictly
    return "v" in own


def _first_values(rows: Sequence[Row], pattern: str, spaced: bool) -> int:
    """The first row of the table: from a run of clean rows, back up as far as rows are samples."""
    runs = (
        i
        for i in range(len(rows))
        if all(_fits(row, pattern, strictly=True) for row in rows[i : i + _RUN])
    )
    at = next(runs, None)
    if at is None:
        at = next((i for i in reversed(range(len(rows))) if _fits(rows[i], pattern)), None)
    if at is None:
        raise ValueError("it holds no row of numbers that fits its columns")
    for i in reversed(range(at)):
        row = rows[i]
        if _fits(row, pattern) or _is_flawed(row, pattern) or not kinds(row).strip():
            if i + 1 < at and kinds(row).rstrip() != pattern.rstrip():
                break  # beyond a message, only a whole row is a sample
            if kinds(row).strip() or "-" not in row[0]:  # dashes stand for no units
                at = i
        elif not _may_interrupt(row, rows[:i], pattern, spaced):
            break
    return at


def _may_interrupt(row: Row, above: Sequence[Row], pattern: str, spaced: bool) -> bool:
    """Whether a row of text may lie among samples: a short message, or a header once more."""
    alike = len(set(filter(None, row))) < min(pattern.count("v"), 2)
    return row in above or ((alike or not spans(row, pattern, spaced)) and not is_units(row))


def _is_flawed(row: Row, pattern: str) -> bool:
    """Whether a row is as wide as the table and holds values that no header or unit would be.

    Such a row is a sample with a bad cell, which is refused later if its column is chosen.
    """
    cells = [cell for cell, usual in zip(row, pattern, strict=False) if usual != " "]
    if sum(map(bool, cells)) < max(len(pattern.replace(" ", "")), 2) or is_descriptor(cells[0]):
        return False
    values = [cell for cell in cells if kind(cell) == "v"]
    named = all(re.fullmatch(r"\d{1,2}", cell) for cell in values)
    has_word = re.fullmatch(r"[^\W\d][\w ()\[\]/-]*:?", cells[0])
    fractions = sum(not cell.isdecimal() for cell in values)
    return "t" in kinds(cells) and not named and (not has_word or fractions > 1)


def _is_cut(rows: Sequence[Row], pattern: str) -> bool:
    """Whether the first of these rows is the end of a line, as where a log starts in mid-stream."""
    first, *later = rows[:_SAMPLE_ROWS]
    if len(later) < _RUN:
        return False
    garbled = (
        kind(a) != " " and not is_number(a) and is_number(b)
        for a, b in zip(first, later[0], strict=False)
    )
    widths = {len(row) for row in later} | {len(kinds(row).rstrip()) for row in later}
    return any(garbled) or not widths & {len(first), len(kinds(first).rstrip())}


def _numbers_columns(first: Row, *later: Row) -> bool:
    """Whether a first row counts 0, 1, 2 or 1, 2, 3 above rows that hold fractions."""
    cells = [cell for cell in first if cell]
    counts = any(cells == [str(start + n) for n in range(len(cells))] for start in (0, 1))
    whole = len(first) >= len(later[0])
    return counts and whole and not any(cell.isdecimal() for row in later for cell in row[-2:])
