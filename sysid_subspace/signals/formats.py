"""Workbooks and binary files as tables, each through its own library."""

import datetime
import warnings
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from .._arrays import MAX_SAMPLES
from .._runtime import READING
from .cells import decimal_mark, texts
from .sheets import HEAD_ROWS, Layout
from .tables import MAX_COLUMNS, Table
from .variables import as_text, table_of

MAX_UNPACKED_BYTES = 2_000_000_000  # of a compressed file's arrays


def workbook(path: Path, sheet: str | int | None) -> dict[Any, Table]:
    """The table on each sheet that has one."""
    from python_calamine import CalamineWorkbook, SheetTypeEnum

    tables, problems = {}, []
    with CalamineWorkbook.from_path(path) as book:
        names = [one.name for one in book.sheets_metadata if one.typ == SheetTypeEnum.WorkSheet]
        if isinstance(sheet, int) and 0 <= sheet < len(names):
            sheet = names[sheet]
        if sheet is not None and sheet not in names:
            raise ValueError(f"it has no sheet {sheet!r}; the sheets are {names}")
        for name in names if sheet is None else [str(sheet)]:
            content = book.get_sheet_by_name(name, load_merged_cells=False)
            rows = content.to_python(skip_empty_area=False, preserve_errors=True)
            cells = [[_cell(value) for value in row] for row in rows]
            try:
                tables[name] = _sheet_table(pd.DataFrame(cells, dtype=object))
            except ValueError as problem:
                problems.append(problem)
    if not tables:
        raise problems[0]
    return tables


def _cell(value: Any) -> Any:
    """A cell as it shows on the sheet. An error is its text, such as #N/A, as in a CSV copy."""
    if isinstance(value, float):
        return int(value) if value.is_integer() else value
    if type(value) is datetime.date:  # midnight, in a column of timestamps
        return datetime.datetime(value.year, value.month, value.day)
    return np.nan if value == "" else getattr(value, "value", value)


def _sheet_table(frame: Any) -> Table:
    layout = Layout.of(texts(frame[:HEAD_ROWS]))
    frame.index += 1
    typed = frame[layout.start : HEAD_ROWS].map(
        lambda cell: cell if isinstance(cell, str) else None
    )
    return layout.table(frame[layout.start :].infer_objects(), decimal_mark(texts(typed)))


def matlab(path: Path) -> Table:
    import h5py
    from pymatreader import read_mat

    # The library warns of objects, which the table's notes name instead.
    with READING, warnings.catch_warnings():
        warnings.filterwarnings("ignore", module=r"pymatreader|scipy\.io")
        variables = read_mat(path, ignore_fields=["#subsystem#"])
    if not h5py.is_hdf5(path):
        return table_of(variables)
    classes = {}

    def note_object(name: str, item: Any) -> None:
        if (
            "MATLAB_object_decode" in item.attrs
            and isinstance(item, h5py.Dataset)
            and name[0] != "#"
        ):
            classes[name.replace("/", ".")] = as_text(item.attrs.get("MATLAB_class"))

    with h5py.File(path) as file:
        file.visititems(note_object)
    return table_of(_sorted(variables), classes)


def _sorted(value: Any) -> Any:
    """Version 7.3's variables in alphabetical order. The library's changes from run to run."""
    if isinstance(value, dict):
        return {name: _sorted(value[name]) for name in sorted(value)}
    return [_sorted(inner) for inner in value] if isinstance(value, list) else value


def numpy_file(path: Path) -> Table:
    with path.open("rb") as file:
        loaded = np.load(file, allow_pickle=False)
        return table_of({path.stem: loaded} if isinstance(loaded, np.ndarray) else dict(loaded))


def hdf5(path: Path) -> Table:
    """Datasets are columns. An attribute is a setting, or the unit of its dataset."""
    import h5py

    with h5py.File(path) as file:
        items = {"": file}
        file.visititems(lambda name, item: items.update({name.replace("/", "."): item}))
        datasets = {name: item for name, item in items.items() if isinstance(item, h5py.Dataset)}
        if sum(item.nbytes for item in datasets.values() if item.shape) > MAX_UNPACKED_BYTES:
            raise ValueError(f"its arrays pass the limit of {MAX_UNPACKED_BYTES:,} bytes")
        variables = {name: item[()] for name, item in datasets.items()}
        units = {}
        for name, item in items.items():
            for key, value in item.attrs.items():
                if key.lower() in ("unit", "units"):
                    units[name] = as_text(value)
                elif np.size(value) == 1:
                    variables[f"{name}.{key}".lstrip(".")] = value
    table = table_of(variables)
    return replace(table, columns=[replace(c, unit=units.get(c.path, "")) for c in table.columns])


def parquet(path: Path) -> Table:
    from pyarrow.parquet import read_metadata

    size = read_metadata(path)
    if size.num_rows > MAX_SAMPLES or size.num_columns > MAX_COLUMNS:
        raise ValueError(f"it passes the limit of {MAX_SAMPLES:,} rows or {MAX_COLUMNS:,} columns")
    if size.num_rows == 0:
        raise ValueError("it holds no rows")
    return Table.of_frame(pd.read_parquet(path, engine="pyarrow"))
