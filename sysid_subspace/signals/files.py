"""``read``: a record from a file as an instrument or a person saved it."""

from __future__ import annotations  # public signatures name types that are imported late

import os
from collections.abc import Sequence
from dataclasses import replace
from importlib.util import find_spec
from itertools import islice, product
from pathlib import Path
from typing import TYPE_CHECKING

from .._runtime import READING, PathLike
from .data import Data

if TYPE_CHECKING:
    from .assembly import Request
    from .tables import Key, Keys, Table

    Sheets = dict[str, Table]

WORKBOOKS = {".xlsx", ".xlsm", ".xls", ".xlsb", ".ods"}
EXTRAS = {".tdms": ("nptdms", "tdms"), ".parquet": ("pyarrow", "parquet")}  # library, extra
MAX_BYTES, MAX_WORKBOOK_BYTES = 2_000_000_000, 200_000_000
_MOST_PAIRINGS = 1000  # of the sheets of several workbooks


def read(
    path: PathLike | Sequence[PathLike],
    inputs: Keys,
    outputs: Keys,
    time: Key | None = None,
    dt: float | None = None,
    sheet: str | int | None = None,
    *,
    time_unit: str | float | None = None,
    resample: float | None = None,
) -> Data:
    """Read one record from text, a workbook, or a MAT, NPZ, HDF5, TDMS or Parquet file.

    Parameters
    ----------
    path : a path, or a list of them
        Several files hold the columns of one record, such as the input and the output.
    inputs, outputs : a column or a list of them
        A string is a name, in any letter case and with or without its unit. An integer is a
        0-based column, counted on through the files.
    time : optional
        The column of times, in each file that has it. Jitter is accepted, and a skipped sample
        becomes a gap. By default a column plainly named as time is used, or a setting such as
        ``Ts`` or ``fs``.
    dt : float, optional
        The file's sampling time in seconds. Where neither the call nor the file gives one, the
        record counts in samples. With ``time`` too, it must agree with that column's unit, if the
        column has one.
    sheet : optional
        Of a workbook. It is needed only where several sheets have the columns.
    time_unit : str or float, optional
        The unit of the time column, such as ``"ms"``, or the seconds in one of its ticks.
    resample : float, optional
        The sampling time in seconds to bring the signals to, as :meth:`Data.resample` does. It
        also serves uneven clocks, and signals logged at different rates.

    Returns
    -------
    Data
        Printing it shows whatever was skipped or assumed.

    Examples
    --------
    >>> with open("rig.csv", "w") as file:
    ...     print("time (ms),volts,angle", "0,0,0", "20,1,0", "40,1,0.5", sep="\\n", file=file)
    >>> sid.read("rig.csv", inputs="volts", outputs="angle")
    Record of 3 samples, every 0.02 s: volts -> angle
    """
    paths = [path] if isinstance(path, str | os.PathLike) else list(path)
    if not paths:
        raise ValueError("give at least one file")
    with READING:
        from .assembly import Request

        files = [tables_in(one, sheet) for one in paths]
        return record_in(files, Request(inputs, outputs, time, dt, time_unit, resample))


def sheets_for(files: Sequence[Sheets], request: Request) -> list[tuple[str, ...]]:
    """Each way to take one sheet from every file so that they have the columns."""
    from .assembly import joined

    return [
        names
        for names in islice(product(*files), _MOST_PAIRINGS)
        if request.is_met_by(joined(_chosen(files, names)))
    ]


def _chosen(files: Sequence[Sheets], names: Sequence[str]) -> list[Table]:
    return [sheets[name] for sheets, name in zip(files, names, strict=True)]


def record_in(files: Sequence[Sheets], request: Request) -> Data:
    """The record on the sheets, one from each file, that have the columns."""
    from .assembly import assemble

    fitting = sheets_for(files, request)
    tables = _chosen(files, fitting[0] if fitting else next(product(*files)))
    try:
        if len(fitting) > 1:
            sheets = list(dict.fromkeys(name for names in fitting for name in names if name))
            raise ValueError(f"the sheets {sheets} all have these columns; give sheet")
        return assemble(tables, request)
    except ValueError as problem:
        raise ValueError(f"{', '.join(table.source for table in tables)}: {problem}") from None


def tables_in(path: PathLike, sheet: str | int | None = None) -> Sheets:
    """The file's tables, by sheet."""
    path = Path(path)
    suffix, size = path.suffix.lower(), path.stat().st_size
    limit = MAX_WORKBOOK_BYTES if suffix in WORKBOOKS else MAX_BYTES
    if size == 0:
        raise ValueError(f"{path.name} is empty")
    if size > limit:
        raise ValueError(f"{path.name} passes the limit of {limit:,} bytes")
    if suffix in EXTRAS:
        library, extra = EXTRAS[suffix]
        if find_spec(library) is None:
            raise ModuleNotFoundError(
                f"reading {path.name} needs the extra sysid-subspace[{extra}]: "
                f"pip install {library}"
            )
    try:
        tables = _tables(path, suffix, sheet)
    except Exception as error:  # each library has its own errors for a damaged file
        raise ValueError(f"cannot read {path.name}: {str(error).strip()}") from error
    return {name: replace(table, source=path.name) for name, table in tables.items()}


def _tables(path: Path, suffix: str, sheet: str | int | None) -> Sheets:
    from . import formats, labview
    from .delimited import delimited

    if suffix in WORKBOOKS:
        return formats.workbook(path, sheet)
    readers = {
        ".mat": formats.matlab,
        ".npz": formats.numpy_file,
        ".npy": formats.numpy_file,
        ".h5": formats.hdf5,
        ".hdf5": formats.hdf5,
        ".hdf": formats.hdf5,
        ".tdms": labview.tdms,
        ".parquet": formats.parquet,
    }
    return {"": readers.get(suffix, delimited)(path)}
