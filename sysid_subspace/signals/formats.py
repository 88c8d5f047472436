"""Each file format as a table. Importing this loads pandas."""

import csv
import re
import warnings
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any, TextIO

import numpy as np
import pandas as pd

from .._arrays import MAX_SAMPLES
from .sheets import HEAD_ROWS, Layout, decimal_mark, kinds, texts
from .tables import Column, Table

ENCODINGS = ["utf_8", "utf_16", "cp1252"]
SEPARATORS = "\t", ";", "|", ",", " "
MAX_COLUMNS = 2000
# Before 3.1, pandas reads the last digit of a float exactly only when asked to.
_PANDAS = tuple(map(int, pd.__version__.split(".")[:2]))
EXACT = {"float_precision": "round_trip"} if _PANDAS < (3, 1) else {}


def delimited(path: Path) -> Table:
    from charset_normalizer import from_bytes

    with path.open("rb") as file:
        head = from_bytes(file.read(2**20), cp_isolation=ENCODINGS, threshold=1).best()
    if head is None or "\0" in str(head):
        raise ValueError("it is not text; other formats need their suffix (.xlsx, .mat, .npz)")
    encoding = "utf_8_sig" if head.encoding == "utf_8" else head.encoding
    with path.open(encoding=encoding, errors="replace") as text:
        return _table_in(text)


def _table_in(text: TextIO) -> Table:
    lines = [line.rstrip("\n") for line in islice(text, HEAD_ROWS)]

    def share_of_values(separator: str) -> float:
        found = [kinds(row) for row in _split(lines[-60:], separator) if any(row)]
        return sum(
            row.count("v") / len(row.replace(" ", "")) for row in found if row.count("v") > 1
        )

    separator = max(SEPARATORS, key=share_of_values)  # the first wins a tie, as for one column
    rows = _split(lines, separator)
    layout = Layout.of(rows)
    width = len(layout.pattern)
    if layout.names and (
        len(layout.names) < width or (separator == " " and len(layout.names) > width)
    ):
        raise ValueError(
            f"its header {list(layout.names)} has {len(layout.names)} names, but row "
            f"{layout.start + 1} has {width} values "
            "(a comma cannot be both separator and decimal mark)"
        )
    width = max(map(len, [*rows[layout.start :], layout.names]))
    if width > MAX_COLUMNS:
        raise ValueError(
            f"it has {width:,} columns; the limit is {MAX_COLUMNS:,}, with samples in rows"
        )
    decimal = decimal_mark([row for row in rows[layout.start :] if any(row)])
    text.seek(0)
    for _ in range(layout.start):
        text.readline()
    with warnings.catch_warnings(action="ignore", category=pd.errors.DtypeWarning):
        body = pd.read_csv(  # cells of mixed types are settled by Column.numbers
            text,
            sep=r"\s+" if separator == " " else separator,
            decimal=decimal,
            names=range(width + 1),
            index_col=False,
            nrows=MAX_SAMPLES + 1,
            skip_blank_lines=False,  # so that the index counts the file's rows
            skipinitialspace=True,
            keep_default_na=False,
            na_values=[""],
            **EXACT,
        )
    if len(body) > MAX_SAMPLES:
        raise ValueError(f"it passes the limit of {MAX_SAMPLES:,} rows")
    body.index += layout.start + 1
    table = layout.table(body, decimal)
    filled = np.sum([column.cells.notna() for column in table.columns], axis=0)
    shifted = body[width].notna().reindex(table.columns[0].cells.index).to_numpy()
    if separator == " ":  # an empty cell leaves no trace, so the cells after it would shift
        shifted = shifted | (filled < len(layout.pattern))
    elif layout.names:
        shifted = shifted | (filled > max(len(layout.names), len(layout.pattern)))
    if shifted.any():
        row = table.columns[0].cells.index[shifted.argmax()]
        raise ValueError(f"row {row} has another number of cells than the rows around it")
    return table


def _split(lines: list[str], separator: str) -> list[list[str]]:
    lines = [re.sub(r"^[#%](?!N/A)\s*", "", line) for line in lines]
    if separator == " ":  # a unit in brackets stays with the name before it
        cell = re.compile(r'"([^"]*)"|([^\s(\[]\S*(?: [(\[][^\s)\]]*[)\]])?|\S+)')
        return [["".join(parts) for parts in cell.findall(line)] for line in lines]
    readers = (csv.reader([line], delimiter=separator, skipinitialspace=True) for line in lines)
    return [[cell.strip() for cell in next(reader, [])] for reader in readers]


def workbook(path: Path, sheet: str | int | None) -> dict[Any, Table]:
    """The table on each sheet that has one."""
    chosen = None if sheet is None else [sheet]
    with warnings.catch_warnings(
        action="ignore", category=DeprecationWarning
    ):  # pandas's own calls
        sheets = pd.read_excel(
            path,
            chosen,
            header=None,
            engine="calamine",
            dtype=object,
            keep_default_na=False,
            na_values=[""],
        )
    tables, problems = {}, []
    for name, frame in sheets.items():
        rows = texts(frame[:HEAD_ROWS])
        try:
            layout = Layout.of(rows)
        except ValueError as problem:
            problems.append(problem)
            continue
        frame.index += 1
        typed = frame[layout.start : HEAD_ROWS].map(
            lambda cell: cell if isinstance(cell, str) else None
        )
        tables[name] = layout.table(frame[layout.start :], decimal_mark(texts(typed)))
    if not tables:
        raise problems[0]
    return tables


def matlab(path: Path) -> Table:
    from pymatreader import read_mat

    return _of_variables(read_mat(path))


def numpy_file(path: Path) -> Table:
    with path.open("rb") as file:
        loaded = np.load(file, allow_pickle=False)
        return _of_variables(
            {path.stem: loaded} if isinstance(loaded, np.ndarray) else dict(loaded)
        )


def _of_variables(variables: dict[str, Any]) -> Table:
    """A vector is a column, a matrix is several along its longer side, and a number a setting."""
    columns, settings = [], {}
    for name, array in _arrays(variables, ""):
        leaf = (name.rpartition(".")[2],)
        if array.size == 1 and array.dtype.kind in "fiu":
            settings[name] = float(array.item())
        elif array.ndim == 1:
            columns.append(Column(name, pd.Series(array), aliases=leaf))
        elif array.ndim == 2 and min(array.shape) <= MAX_COLUMNS:
            signals = array if array.shape[0] < array.shape[1] else array.T
            columns += [
                Column(f"{name}[{i}]", pd.Series(row), group=name) for i, row in enumerate(signals)
            ]
    if not columns:
        raise ValueError(
            "it holds no numeric vectors; save tables and objects as plain arrays or structs"
        )
    return Table(columns, settings)


def _arrays(value: Any, name: str) -> Iterator[tuple[str, Any]]:
    """The real arrays within nested structs and cells, each with its dotted name."""
    if isinstance(value, np.ndarray) and value.dtype.names:
        value = {field: value[field] for field in value.dtype.names}
    if isinstance(value, dict):
        for field, inner in value.items():
            if not field.startswith("__"):
                yield from _arrays(inner, f"{name}.{field}".lstrip("."))
    elif isinstance(value, list) and not all(np.isscalar(inner) for inner in value):
        for index, inner in enumerate(value):
            yield from _arrays(inner, f"{name}[{index}]")
    elif (array := np.squeeze(value)).dtype.kind in "fiubmM" and array.size:
        yield name, array
