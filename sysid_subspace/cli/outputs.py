"""Where a command may write, and a simulated run as CSV."""

import csv
import io
import os
import re
from collections.abc import Sequence
from typing import TextIO

from .._arrays import Array
from .._runtime import Kind, check_destination, is_stream


def check_destinations(
    destinations: Sequence[tuple[str | None, Kind]], sources: Sequence[str], force: bool
) -> None:
    """Refuse, before the work, to write where that must fail or would destroy something."""
    taken = list(sources)
    for path, kind in destinations:
        if not path:
            continue
        if not is_stream(path) and any(_is_same(path, other) for other in taken):
            raise ValueError(f"{path} is named twice, and writing it would destroy the other")
        check_destination(path, None if force else kind)
        taken.append(path)


def _is_same(path: str, other: str) -> bool:
    if os.path.exists(path) and os.path.exists(other):  # a disk may ignore letter case
        return os.path.samefile(path, other)
    return os.path.realpath(path) == os.path.realpath(other)


def run_kind(names: Sequence[str]) -> Kind:
    """A run of these outputs: their header, the time 0, and more digits than a sensor gives."""
    line = io.StringIO()
    csv.writer(line, lineterminator="\n").writerow(_labels(names))
    header = rb"(sample|time \(s\))," + re.escape(line.getvalue().encode())
    return Kind("run of these outputs", header + rb"0,.*\d{13}")


def write_run(file: TextIO, names: Sequence[str], dt: float, run: Array) -> None:
    writer = csv.writer(file, lineterminator="\n")
    writer.writerow(["sample" if dt is True else "time (s)", *_labels(names)])
    writer.writerows([f"{t * dt:.12g}", *row] for t, row in enumerate(run.tolist()))


def _labels(names: Sequence[str]) -> list[str]:
    """A spreadsheet would run a name that starts like a formula."""
    return [
        f"'{name}" if name.lstrip().startswith(("=", "+", "-", "@")) else name for name in names
    ]
