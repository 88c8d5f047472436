"""What a cell of text holds: a value, a word or nothing."""

import re
from collections.abc import Sequence
from typing import Any

import pandas as pd

from .tables import MISSING

Row = Sequence[str]

_NUMBER = re.compile(
    r"[-+−]?((\d+[.,]?\d*|[.,]\d+|\d{1,3}([.,\s']\d{3})+([.,]\d*)?)(e[-+]?\d+)?|inf)", re.I
)
_MOMENT = re.compile(
    r"\d+[-/.]\w+[-/.]\d+([ T]+\d+:[\d:.,]+.{0,10})?|(\d+ days?,? )?\d+:\d\d[\d:.,]*( [AP]M)?|"
    r"\d{8}[ T_-]\d{4}[\d.]*Z?"
)


def kind(cell: str) -> str:
    """One letter: v for a value, t for text, and a space for nothing."""
    if cell.lower() in MISSING:
        return " "
    return "v" if _NUMBER.fullmatch(cell) or _MOMENT.fullmatch(cell) else "t"


def kinds(row: Row) -> str:
    return "".join(map(kind, row))


def is_number(cell: str) -> bool:
    return _NUMBER.fullmatch(cell) is not None


def number(cell: str) -> float | None:
    """A setting's value, with either decimal mark."""
    plain = re.fullmatch(r"[-+]?\d+[.,]?\d*(e[-+]?\d+)?", cell, re.I)
    return float(cell.replace(",", ".")) if plain else None


def cell_at(row: Row, i: int) -> str:
    return row[i] if i < len(row) else ""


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
