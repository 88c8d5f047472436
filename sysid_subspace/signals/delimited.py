"""Delimited text as a table."""

import csv
import io
import re
from itertools import islice
from pathlib import Path
from typing import Any, TextIO

import numpy as np
import pandas as pd

from .._arrays import MAX_SAMPLES
from . import labview, serial
from .cells import decimal_mark, kinds
from .sheets import HEAD_ROWS, Layout
from .tables import MAX_COLUMNS, Table

ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252"]
SEPARATORS = "\t", ";", "|", ",", " "
_SNIFFED_BYTES = 200_000  # a header ends long before
_SNIFFED_ROWS = 60  # the last of the head, which are past any preamble
_CHUNK_CELLS = 2_000_000  # parsed at a time, to bound the memory
_BLOCK = 2**16  # characters searched at a time
_MONITOR_STAMP = re.compile(r"^(\d\d:\d\d:\d\d\.\d+) -> ", re.M)  # the Arduino serial monitor's
# Before 3.1, pandas reads the last digit of a float exactly only when asked to.
_PANDAS = tuple(map(int, pd.__version__.split(".")[:2]))
EXACT = {"float_precision": "round_trip"} if _PANDAS < (3, 1) else {}


def delimited(path: Path) -> Table:
    import chardet

    with path.open("rb") as file:
        encoding = chardet.detect(file.read(_SNIFFED_BYTES), include_encodings=ENCODINGS)[
            "encoding"
        ]
    if encoding is None:
        raise ValueError("it is not text; other formats need their suffix (.xlsx, .mat, .h5, ...)")
    with path.open(encoding=encoding, errors="replace") as text:
        lines = _head(text)
        if serial.is_labelled(lines[-_SNIFFED_ROWS:]):
            return serial.labelled_table(text)
        if labview.has_segments(text):
            return labview.segmented_table(text)
        if 2 * sum(bool(_MONITOR_STAMP.match(line)) for line in lines) > len(lines):
            return _table_in(_with_stamp_column(text.read(), lines))
        return _table_in(text)


def _head(text: TextIO) -> list[str]:
    lines = [line.rstrip("\n") for line in islice(text, HEAD_ROWS)]
    text.seek(0)
    return lines


def _with_stamp_column(text: str, lines: list[str]) -> TextIO:
    """A serial monitor's stamps as a first column. Lines of words lose theirs."""
    separator = _separator([_MONITOR_STAMP.sub("", line) for line in lines])

    def cell(stamp: re.Match[str]) -> str:
        return ("time" if text[stamp.end() : stamp.end() + 1].isalpha() else stamp[1]) + separator

    return io.StringIO(_MONITOR_STAMP.sub(cell, text))


def _separator(lines: list[str]) -> str:
    def share_of_values(separator: str) -> float:
        found = [kinds(row) for row in _split(lines[-_SNIFFED_ROWS:], separator) if any(row)]
        return sum(
            row.count("v") / len(row.replace(" ", "")) for row in found if row.count("v") > 1
        )

    return max(SEPARATORS, key=share_of_values)  # the first wins a tie, as for one column


def _split(lines: list[str], separator: str) -> list[list[str]]:
    lines = [re.sub(r"^[#%](?!N/A)\s*", "", line) for line in lines]
    if separator == " ":  # a unit in brackets stays with the name before it
        cell = re.compile(r'"([^"]*)"|([^\s(\[]\S*(?: [(\[][^\s)\]]*[)\]])?|\S+)')
        return [["".join(parts) for parts in cell.findall(line)] for line in lines]
    width = int(np.median([line.count(separator) for line in lines])) + 1
    mended = _without_stray_quotes("\n".join(lines), separator, width)
    reader = csv.reader(io.StringIO(mended), delimiter=separator, skipinitialspace=True)
    rows: list[list[str]] = []
    for row in reader:
        rows.append([cell.replace("\n", " ").strip() for cell in row])
        rows += [[]] * (reader.line_num - len(rows))  # a row for each line, where a cell wraps
    return rows


def _table_in(text: TextIO) -> Table:
    lines = _head(text)
    separator = _separator(lines)
    rows = _split(lines, separator)
    layout = Layout.of(rows, spaced=separator == " ")
    decimal = decimal_mark([row for row in rows[layout.start :] if any(row)])
    width = max(map(len, [*rows[layout.start :], layout.header.names]))

    def from_start() -> TextIO:
        text.seek(0)
        for _ in range(layout.start):
            text.readline()
        return text

    try:
        body = _parsed(from_start(), separator, decimal, width)
    except pd.errors.ParserError:  # a quote that never closes, or a long line further down
        body = None
    if body is None or _has_swallowed_cells(body, text, separator):
        mended = _without_stray_quotes(from_start().read(), separator, len(layout.pattern))
        widest = max(line.count(separator) for line in mended.split("\n")) + 1
        body = _parsed(io.StringIO(mended), separator, decimal, max(width, widest))
    body.index += layout.start + 1
    return _checked(layout.table(body, decimal), body, layout, separator, width)


def _parsed(text: TextIO, separator: str, decimal: str, width: int) -> Any:
    """The cells, with one column to spare. Those of mixed types are settled by Column.numbers."""
    if width > MAX_COLUMNS:
        raise ValueError(
            f"it has {width:,} columns; the limit is {MAX_COLUMNS:,}, with samples in rows"
        )
    with pd.read_csv(
        text,
        sep=r"\s+" if separator == " " else separator,
        decimal=decimal,
        names=range(width + 1),
        index_col=False,
        nrows=MAX_SAMPLES + 1,
        chunksize=_CHUNK_CELLS // (width + 1),
        low_memory=False,  # its own chunks would warn of mixed types
        skip_blank_lines=False,  # so that the index counts the file's rows
        skipinitialspace=True,
        keep_default_na=False,
        na_values=[""],
        **EXACT,
    ) as chunks:
        body = pd.concat(chunks)
    if len(body) > MAX_SAMPLES:
        raise ValueError(f"it passes the limit of {MAX_SAMPLES:,} rows")
    return body


def _has_swallowed_cells(body: Any, text: TextIO, separator: str) -> bool:
    """Whether quotes enclose a line break or a bare separator, as two ditto marks would."""
    wordy = body.select_dtypes(exclude=["number", "bool"])
    text.seek(0)
    if wordy.empty or not any('"' in block for block in iter(lambda: text.read(_BLOCK), "")):
        return False
    for _, cells in wordy.items():
        words = [cell for cell in cells.tolist() if isinstance(cell, str)]
        if "\n" in "".join(words) or separator in words:
            return True
    return False


def _without_stray_quotes(text: str, separator: str, width: int) -> str:
    """Make text of each quote that opens no proper cell, such as a ditto mark.

    A proper cell may go on over several lines, but holds no row's worth of cells with a number.
    """
    mark = r" \t" if separator == " " else re.escape(separator)
    opening = re.compile(rf'(?<![^{mark}\n]) *"')
    closing = re.compile(rf'((?:[^"]++|"")*+)" *(?![^{mark}\n])')
    number = re.compile(rf"[{mark}\n] *[-+]?\d[\d.,eE+-]* *[{mark}\n]")
    pieces, copied, at = [], 0, 0
    while quote := opening.search(text, at):
        at = quote.end()
        cell = closing.match(text, at)
        inside = cell[1] if cell else ""
        rows = "\n" in inside and inside.count(separator) >= width - 1 and number.search(inside)
        dittos = inside and not inside.strip(separator + "\n")
        if cell and not rows and not dittos:
            at = cell.end()
        else:
            pieces += [text[copied : at - 1], "″"]
            copied = at
    return "".join([*pieces, text[copied:]])


def _checked(table: Table, body: Any, layout: Layout, separator: str, width: int) -> Table:
    """Refuse a row whose cells cannot be told to their columns."""
    usual = len(layout.pattern)
    filled = np.array([cells.notna() for _, cells in body.items()])
    counts = filled.sum(axis=0, dtype=np.int16)
    shifted: Any = filled[width:].any(axis=0)
    if separator == " ":  # an empty cell leaves no trace, so the cells after it would shift
        shifted[:-1] |= counts[:-1] < usual  # the last line is cut at its end, if anywhere
    if layout.header.names or separator == " ":
        shifted |= counts > max(len(layout.header.names), usual)
    kept = max((column.cells.index for column in table.columns), key=len)
    wrong = body.index[shifted].intersection(kept).difference(list(table.skipped))
    if len(wrong):
        raise ValueError(f"row {wrong.min()} has another number of cells than the rows around it")
    return table
