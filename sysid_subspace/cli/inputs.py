"""The records that a command's files and options describe."""

from argparse import Namespace
from collections.abc import Sequence
from typing import TYPE_CHECKING

from ..signals.data import Data
from ..signals.files import record_in, sheets_for, tables_in

if TYPE_CHECKING:
    from ..signals.assembly import Request


def request(
    arguments: Namespace, inputs: Sequence[str] = (), outputs: Sequence[str] = ()
) -> Request:
    from ..signals.assembly import Request
    from ..signals.tables import NameOrIndex

    return Request(
        inputs=[NameOrIndex(name) for name in inputs] or None,
        outputs=[NameOrIndex(name) for name in outputs] or None,
        time=arguments.time and NameOrIndex(arguments.time),
        dt=arguments.dt,
        time_unit=arguments.time_unit,
        resample=getattr(arguments, "resample", None),
    )


def records_in(arguments: Namespace, paths: Sequence[str]) -> list[Data]:
    """A file with all the columns is a record. Others make one with the files that follow them."""
    wanted = request(arguments, arguments.input, arguments.output)
    records, waiting = [], []  # type: list[Data], list
    for path in paths:
        file = tables_in(path, arguments.sheet)
        if waiting and sheets_for([file], wanted):
            break
        waiting.append(file)
        if sheets_for(waiting, wanted):
            records.append(record_in(waiting, wanted))
            waiting = []
    if waiting:
        records.append(record_in(waiting, wanted))  # refuses, and names the missing column
    return records
