"""LabVIEW's measurement files: TDMS, and text in several segments."""

from collections import defaultdict
from pathlib import Path
from typing import Any, TextIO

import numpy as np
import pandas as pd

from .._arrays import Array
from .tables import Column, Table, even_timer

_FIRST_LINE, _HEADER_END = "LabVIEW Measurement", "***End_of_Header***"


def has_segments(text: TextIO) -> bool:
    """Whether this is an LVM file with more than its own header and one segment's.

    With one segment, it is an ordinary table under a preamble.
    """
    several = text.readline().startswith(_FIRST_LINE) and text.read().count(_HEADER_END) > 2
    text.seek(0)
    return several


def segmented_table(text: TextIO) -> Table:
    """The segments one after the other, each channel with its clock, so that pauses are gaps."""
    import lvm_read

    content = lvm_read.read_str(text.read())
    segments = [content[i] for i in range(content["Segments"])]
    values, times, units = defaultdict(list), defaultdict(list), {}
    for segment in (segment for segment in segments if len(segment["data"])):
        logged = None
        shift = int(content.get("X_Columns") != "No")  # the header's rows skip the first X_Value
        for i, (name, cells) in enumerate(
            zip(segment["Channel names"], segment["data"].T, strict=False)
        ):
            known = np.flatnonzero(~np.isnan(cells))
            if name == "X_Value":
                logged = cells
            elif name not in ("", "Comment") and len(known):
                count, at = known[-1] + 1, i - shift
                steps = segment["Delta_X"]
                own = segment["X0"][at] + steps[at] * np.arange(count)
                if logged is not None and (
                    content["X_Columns"] == "Multi" or steps[at] == steps[0]
                ):
                    own = logged[:count]
                values[name].append(cells[:count])
                times[name].append((own, _stamp(segment, at)))
                units[name] = (segment.get("Y_Unit_Label", []) + [""] * (at + 1))[at]
    columns = []
    for name, parts in values.items():
        timer = Column("X_Value", pd.Series(_in_sequence(times[name])), unit="s")
        columns.append(Column(name, pd.Series(np.concatenate(parts)), units[name], timer=timer))
    if not columns:
        raise ValueError("its segments hold no numbers")
    # The times come first, as in a file of one segment, so that the columns' numbers are the same.
    first = columns[0].timer
    assert first is not None
    return Table([first, *columns], notes=[f"Joined {len(segments):,} segments by their times"])


def _stamp(segment: dict[str, Any], channel: int) -> str:
    date, time = (segment[row][channel] if row in segment else "" for row in ("Date", "Time"))
    return f"{date} {time.replace(',', '.')}"


def _in_sequence(parts: list[tuple[Array, str]]) -> Array:
    """The segments' times. Where each starts again, the time of day in its header places it."""
    times = np.concatenate([own for own, _ in parts])
    if (np.diff(times) >= 0).all() and times[-1] > times[0]:
        return times
    stamps = pd.to_datetime([stamp for _, stamp in parts], format="ISO8601")
    offsets = (stamps - stamps[0]).total_seconds()
    return np.concatenate([own + offset for (own, _), offset in zip(parts, offsets, strict=True)])


def tdms(path: Path) -> Table:
    from nptdms import TdmsFile

    columns, settings = [], {}
    for group in TdmsFile.read(path).groups():
        for channel in group.channels():
            if len(channel) == 0 or channel.dtype.kind not in "fiubM":
                continue
            place, facts = f"{group.name}.{channel.name}", channel.properties
            step, timer = facts.get("wf_increment"), None
            if step == 1:  # also written when the step is unknown, so a channel of times wins
                settings[f"{place}.wf_increment"] = step
            elif step:
                timer = even_timer(channel.name, len(channel), step, _start(facts, group))
            aliases = channel.name, f"{group.name}/{channel.name}"
            unit = facts.get("unit_string", "")
            columns.append(
                Column(place, pd.Series(channel[:]), unit, aliases, path=place, timer=timer)
            )
    if not columns:
        raise ValueError("it holds no numeric channels")
    return Table(columns, settings)


def _start(facts: dict[str, Any], group: Any) -> float:
    """A waveform's start in seconds, counted from the first that its group states."""
    stated = [
        c.properties["wf_start_time"] for c in group.channels() if "wf_start_time" in c.properties
    ]
    late = (
        (facts["wf_start_time"] - stated[0]) / np.timedelta64(1, "s")
        if "wf_start_time" in facts
        else 0
    )
    return late + facts.get("wf_start_offset", 0.0)
