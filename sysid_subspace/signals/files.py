"""``read``: a record from a file as an instrument or a person saved it."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from .._runtime import PathLike
from .data import Data

if TYPE_CHECKING:
    from .tables import Key, Keys, Table

WORKBOOKS = {".xlsx", ".xlsm", ".xls", ".xlsb", ".ods"}
MAX_BYTES, MAX_WORKBOOK_BYTES = 2_000_000_000, 200_000_000


def read(
    path: PathLike,
    inputs: "Keys",
    outputs: "Keys",
    time: "Key | None" = None,
    dt: float | None = None,
    sheet: str | int | None = None,
) -> Data:
    """Read one record from delimited text, a workbook, a MAT file or an NPZ file.

    Parameters
    ----------
    inputs, outputs : a column or a list of them
        A string is a name, in any letter case and with or without its unit. An integer is a
        0-based column.
    time : optional
        The column of times. Jitter is accepted, and a skipped sample becomes a gap. By default
        a column plainly named as time is used, or a setting such as ``Ts`` or ``fs``.
    dt : float, optional
        The sampling time in seconds. Where neither the call nor the file gives one, the record
        counts in samples.
    sheet : optional
        Of a workbook. It is needed only where several sheets have the columns.
    """
    return record_in(tables_in(path, sheet), Path(path).name, inputs, outputs, time, dt)


def record_in(tables: "dict[str, Table]", source: str, *choice: Any) -> Data:
    """The record on the one table that has the columns which ``Table.signals`` is asked for."""
    inputs, outputs = choice[:2]
    fitting = {
        name: table for name, table in tables.items() if table.has(inputs) and table.has(outputs)
    }
    if len(fitting) > 1:
        raise ValueError(f"{source}: the sheets {list(fitting)} all have these columns; give sheet")
    try:
        return Data(*next(iter((fitting or tables).values())).signals(*choice))
    except ValueError as problem:
        raise ValueError(f"{source}: {problem}") from None


def tables_in(path: PathLike, sheet: str | int | None = None) -> "dict[str, Table]":
    """The file's tables, by sheet."""
    from . import formats

    path = Path(path)
    suffix, size = path.suffix.lower(), path.stat().st_size
    limit = MAX_WORKBOOK_BYTES if suffix in WORKBOOKS else MAX_BYTES
    if not 0 < size <= limit:
        raise ValueError(
            f"{path.name} is empty"
            if size == 0
            else f"{path.name} passes the limit of {limit:,} bytes"
        )
    readers = {".mat": formats.matlab, ".npz": formats.numpy_file, ".npy": formats.numpy_file}
    try:
        if suffix in WORKBOOKS:
            return formats.workbook(path, sheet)
        return {"": readers.get(suffix, formats.delimited)(path)}
    except Exception as error:  # each library has its own errors for a damaged file
        raise ValueError(f"cannot read {path.name}: {str(error).strip()}") from error
