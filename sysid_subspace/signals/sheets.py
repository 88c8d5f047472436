"""Find the table in a grid of cells: past any preamble, header and units, and before any footer."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd

from .clock import SECONDS
from .tables import MISSING, Column, Table

Row = Sequence[str]

HEAD_ROWS = 1000  # the table must start within these
_NUMBER = re.compile(
    r"[-+−]?((\d+[.,]?\d*|[.,]\d+|\d{1,3}([.,\s']\d{3})+([.,]\d*)?)(e[-+]?\d+)?|inf)", re.I
)
_MOMENT = re.compile(r"\d+[-/.]\w+[-/.]\d+([ T]+\d+:[\d:.,]+.{0,10})?|\d+:\d\d[\d:.,]*( [AP]M)?")
_UNITS = re.compile(
    r"[(\[].*[)\]]|[-1%°]|[mkµu]?(V|A|N|W|Hz|Pa|m|g|Nm|K|bar)(/\w+\^?\d?)?|°?[CF]|rad(/s)?|rpm|"
    r"deg\w*(/s)?|volts?|amp\w*|newtons?|percent|units?|counts?",
    re.I,
)


def kind(cell: str) -> str:
    """One letter: v for a value, t for text, and a space for nothing."""
    if cell.lower() in MISSING:
        return " "
    return "v" if _NUMBER.fullmatch(cell) or _MOMENT.fullmatch(cell) else "t"


def kinds(row: Row) -> str:
    return "".join(map(kind, row))


@dataclass(frozen=True)
class Layout:
    start: int  # the first row of values
    pattern: str  # the kind of cell that each column usually holds
    names: Row
    aliases: Row
    units: Row
    settings: dict[str, float]

    @classmethod
    def of(cls, rows: Sequence[Row]) -> "Layout":
        """From the first rows of a sheet, as stripped text."""
        filled = [i for i, row in enumerate(rows) if any(row)]
        usual = [kinds(rows[i]) for i in filled if "v" in kinds(rows[i])][-50:]
        if not usual:
            raise ValueError("it holds no table of numbers")
        width = sorted(len(pattern.rstrip()) for pattern in usual)[len(usual) * 3 // 4]
        by_column = zip(
            *(pattern.ljust(width)[:width] for pattern in usual[-len(usual) // 2 :]), strict=False
        )
        pattern = "".join(
            max(" tv", key=lambda k: column.count(k) * (2 if k == "v" else 1))
            for column in by_column
        )

        def is_data(i: int) -> bool:
            own = kinds(rows[i])
            stray = any(a == "t" and b != "t" for a, b in zip(own, pattern, strict=False))
            return not stray and "v" in own

        def is_heading(i: int) -> bool:
            own = kinds(rows[i])
            return own.count("t") > 1 and "v" not in own

        # Numbers in a preamble are followed by the first heading; a repeated one is an error later.
        heading = next((i for i in filled[:60] if is_heading(i)), -1)
        few_before = sum(is_data(i) for i in filled if i < heading) < 3
        starts = [i for i in filled if is_data(i) and (i > heading or not few_before)]
        if not starts:
            raise ValueError("it holds no row of numbers that fits its columns")
        start = starts[0]
        above = [i for i in filled if i < start]
        if not above and len(starts) > 2 and _numbers_columns(*(rows[i] for i in starts[:3])):
            above, start = [start], starts[1]
        # Rows with a flawed cell are still data, and are refused later: they are no header.
        while above and _is_flawed(rows[above[-1]], width):
            start = above.pop()

        least = max(min(2, width), pattern.count("v") // 2)
        last, before = ([rows[i] for i in above[::-1]] + [[], []])[:2]
        names, aliases, units = [], [], []  # type: tuple[Row, Row, Row]
        if sum(map(bool, before)) >= least and _are_units(last):
            names, aliases, units = before, last, last
        elif sum(map(bool, last)) >= least:
            names, aliases = last, before
        return cls(start, pattern, names, aliases, units, _settings([rows[i] for i in above]))

    def table(self, body: Any, decimal: str) -> Table:
        """From a DataFrame of the rows from ``start`` on, indexed by row number."""
        body = body.dropna(how="all")
        for column in body.select_dtypes(exclude=["number", "datetime"]).columns[:1]:
            body = body[body[column].astype(str).str.strip().ne("") | (body.count(axis=1) > 1)]
        while len(body) and self._is_footer(texts(body.iloc[-1:])[0]):
            body = body.iloc[:-1]

        def cell(row: Row, i: int) -> str:
            return row[i] if i < len(row) else ""

        columns = [
            Column(
                name=cell(self.names, i) or None,
                cells=body[label].infer_objects(),
                unit=cell(self.units, i).strip("()[] -"),
                aliases=(cell(self.aliases, i),),
                decimal=decimal,
            )
            for i, label in enumerate(body.columns)
        ]
        while columns and not columns[-1].name and columns[-1].cells.isna().all():
            columns.pop()
        return Table(columns, self.settings)

    def _is_footer(self, row: Row) -> bool:
        own = kinds(row)
        first = len(own) - len(own.lstrip())
        return "t" in own and (
            "v" not in own or own[first] == "t" != self.pattern[first : first + 1]
        )


def texts(frame: Any) -> list[list[str]]:
    return [
        ["" if pd.isna(cell) else str(cell).strip() for cell in row]
        for row in frame.to_numpy(object)
    ]


def decimal_mark(rows: Sequence[Row]) -> str:
    """The mark that these rows of values use, refusing where it could as well group thousands."""
    cells = [cell for row in rows for cell in row if _NUMBER.fullmatch(cell)]
    marked = {
        mark: [cell for cell in cells if re.search(rf"\{mark}[^.,]*$", cell)] for mark in ".,"
    }
    grouped = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")
    plain = {
        mark: sum(not grouped.fullmatch(cell) for cell in found) for mark, found in marked.items()
    }
    if not any(plain.values()):
        for column in zip(*rows, strict=False):
            whole = [cell for cell in column if re.fullmatch(r"[-+]?\d{3}", cell)]
            if whole and (found := next(filter(grouped.fullmatch, column), None)):
                raise ValueError(
                    f"{found!r} beside {whole[0]!r} may be a decimal or thousands: "
                    "save it without grouping"
                )
    return max(".,", key=lambda mark: (plain[mark], len(marked[mark])))


def _numbers_columns(first: Row, *later: Row) -> bool:
    """Whether a first row counts 0, 1, 2 or 1, 2, 3 above rows that hold fractions."""
    cells = [cell for cell in first if cell]
    counts = any(cells == [str(start + n) for n in range(len(cells))] for start in (0, 1))
    return counts and not any(cell.isdecimal() for row in later for cell in row[-2:])


def _is_flawed(row: Row, width: int) -> bool:
    """Whether a row is as wide as the table and holds values that no header or unit would be."""
    values = [cell for cell in row if kind(cell) == "v"]
    named = all(re.fullmatch(r"\d{1,2}", cell) for cell in values)
    has_word = any(re.fullmatch(r"[^\W\d][\w ()\[\]/-]*:?", cell) for cell in row[:1])
    fractions = sum(not cell.isdecimal() for cell in values)
    return sum(map(bool, row)) >= width > 1 and not named and (not has_word or fractions > 1)


def _are_units(row: Row) -> bool:
    cells = [cell for cell in row if cell]
    if cells and all(kind(cell) == " " for cell in cells):
        return True
    known = [cell.lower() in SECONDS or bool(_UNITS.fullmatch(cell)) for cell in cells]
    return 2 * sum(known) > len(cells) or any(cell.lower() in SECONDS for cell in cells[:1])


def _settings(preamble: Sequence[Row]) -> dict[str, float]:
    """Lines such as ``Delta_X <tab> 3,9E-5`` and ``Sample rate: 100 Hz``."""
    line = re.compile(
        r"\W*([a-z][\w ()\[\]]*?)\s*[:=\t]+\s*(\d+[.,]?\d*(?:e[-+]?\d+)?)\s*([a-zµ]*)(?:\t.*)?",
        re.I,
    )
    matches = (line.fullmatch("\t".join(filter(None, row))) for row in preamble)
    return {
        match[1] + (f" ({match[3]})" if match[3] else ""): float(match[2].replace(",", "."))
        for match in matches
        if match
    }
