"""Names, units and settings, from the rows above a table and the cells beside it."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from . import units
from .cells import Row, cell_at, kinds, number

_HEADER_ROWS = 12  # names, descriptions, units and messages lie this close above the values
_PANEL_ROWS = 40  # a scope's settings beside the values end within these
_UNIT_LENGTH = 8  # characters
_UNITS_LABEL = re.compile(r"(y_|vertical |eng\w*\.? ?)?units?(_label)?:?", re.I)
_DESCRIPTOR = re.compile(
    r"(desc\w*|comment|(data ?)?type|min(imum)?|max(imum)?|(low|high|lower|upper)( \w+)?|range|"
    r"span|zero|scale|offset):?",
    re.I,
)
_SETTING = re.compile(
    r"\W*([a-z][\w ()\[\]]*?)\s*[:=\t]+\s*(\d+[.,]?\d*(?:e[-+]?\d+)?)\s*([a-zµ]*)(?:\t.*)?", re.I
)


class Header(NamedTuple):
    names: Row
    aliases: Sequence[Row]  # the other rows of the header, by which a column is found as well
    units: Row
    settings: dict[str, float]
    periods: dict[int, float]  # by column, where channels have different sampling times
    rows: Sequence[int]  # which of the rows above the values it takes up


def read_header(above: Sequence[Row], below: Sequence[Row], pattern: str, spaced: bool) -> Header:
    """From the filled rows above and below the table's start, and the kinds of its columns."""
    block = _block(above, pattern, spaced)
    spanning = [i for i in block if spans(above[i], pattern, spaced)]
    panel = [
        [
            cell if usual == " " else ""
            for cell, usual in zip(row, pattern.ljust(len(row)), strict=False)
        ]
        for row in below[:_PANEL_ROWS]
    ]
    settings = _settings([*above, *panel])
    if not spanning:
        _refuse_split_decimals(above, below, pattern)
        return Header(_panel_names(panel, pattern), [], [], settings, {}, [])

    table = {i: _in_table(above[i], pattern) for i in block}
    titles = [i for i in spanning if not is_units(table[i])] or spanning[:1]
    primary = [i for i in titles if _is_primary(table[i], lowest=i == titles[-1])]
    cornerless = [i for i in titles if not table[i][0]]
    at = (primary or cornerless[:1] or titles)[-1]
    names, lower = above[at], [i for i in block if i > at]
    unit_rows = [above[i] for i in lower if is_units(table[i])]
    unit_rows += [above[i] for i in lower[::-1] if all(map(_could_be_unit, table[i]))]
    unit_rows += [
        ["" if units.names_time(name) else cell for cell, name in zip(row, names, strict=False)]
        for row in above[:at]
        if _UNITS_LABEL.fullmatch(row[0])
    ]
    unit_row = ["" if _UNITS_LABEL.fullmatch(cell) else cell for cell in [*unit_rows, []][0]]
    for i in lower:  # Rigol puts the clock beyond the channels, as two names over two values
        beyond = dict(zip(map(str.lower, names), map(number, above[i]), strict=False))
        if "start" in beyond and (increment := beyond.get("increment")):
            settings["Sample interval (s)"] = increment
    aliases = [above[i] for i in block if i > at or (i < at and "v" not in kinds(table[i]))]
    if pattern.startswith("  ") and any(kinds(row).startswith("t") for row in panel):
        margin = len(pattern) - len(pattern.lstrip())  # the panel's first rows head no columns
        names, unit_row = ([""] * margin + list(row[margin:]) for row in (names, unit_row))
    return Header(names, aliases, unit_row, settings, _periods(above, pattern), [at, *lower])


def _in_table(row: Row, pattern: str) -> Row:
    return [cell_at(row, i) for i, usual in enumerate(pattern) if usual != " "] or row


def spans(row: Row, pattern: str, spaced: bool) -> bool:
    """Whether a row could name the table's columns."""
    if len(row) < len(pattern) or (spaced and len(row) > len(pattern)):
        return False
    filled = sum(map(bool, row))
    enough = filled >= pattern.count("v") // 2 or "v" not in kinds(row)
    return enough and filled >= min(2, len(pattern))


def _block(above: Sequence[Row], pattern: str, spaced: bool) -> list[int]:
    """The rows of the header, from the top. Messages may lie between it and the values."""
    block: list[int] = []
    found = False
    for i in reversed(range(len(above))[-_HEADER_ROWS:]):
        adjacent = i + 1 == len(above) or i + 1 in block
        if spans(above[i], pattern, spaced) and (adjacent or "v" not in kinds(above[i])):
            found = True
        elif found:
            break
        elif not is_units(_in_table(above[i], pattern)):
            continue
        block.insert(0, i)
    return block


def _is_primary(cells: Row, lowest: bool) -> bool:
    """Whether a row of the header holds names, and not descriptions or limits."""
    if not cells[0] or is_descriptor(cells[0]):
        return False
    return lowest or (bool(cells[-1]) and "v" not in kinds(cells))


def is_descriptor(cell: str) -> bool:
    """Whether a row that starts so says something about each column, such as its range."""
    return bool(_DESCRIPTOR.fullmatch(cell) or _UNITS_LABEL.fullmatch(cell))


def is_units(row: Row) -> bool:
    cells = [cell for cell in row if cell]
    if not cells or units.names_time(cells[0]):
        return False
    if not kinds(cells).strip() or cells[0].lower() in units.SECONDS:
        return True
    return bool(_UNITS_LABEL.fullmatch(cells[0])) or 2 * sum(map(units.is_unit, cells)) > len(cells)


def _could_be_unit(cell: str) -> bool:
    return len(cell) <= _UNIT_LENGTH and " " not in cell and number(cell) is None


def _refuse_split_decimals(above: Sequence[Row], below: Sequence[Row], pattern: str) -> None:
    """Names over up to twice as many whole numbers: the separator has cut the decimals off."""
    names = above[-1] if above else []
    whole = all(re.fullmatch(r"[-+]?\d*", cell) for row in below[:_PANEL_ROWS] for cell in row)
    short = 1 < len(names) < len(pattern) <= 2 * len(names)
    if whole and short and set(kinds(names)) == {"t"}:
        raise ValueError(
            f"its header {list(names)} has {len(names)} names, but its rows have {len(pattern)} "
            "values. A comma cannot be both separator and decimal mark; if that line is only a "
            "message, delete it"
        )


def _panel_names(panel: Sequence[Row], pattern: str) -> Row:
    """Tektronix writes a channel's settings, its times and its values side by side, unnamed."""
    names = [""] * len(pattern)
    for row in panel:
        for i in (i for i, cell in enumerate(row) if cell == "Source"):
            time = pattern.find("vv", i)
            if time >= 0 and cell_at(row, i + 1):
                names[time : time + 2] = "time (s)", row[i + 1]
    return names if any(names) else []


def _settings(rows: Sequence[Row]) -> dict[str, float]:
    """Lines or cells such as ``Delta_X <tab> 3,9E-5``, ``Rate: 100 Hz`` and ``tInc = 1e-8``."""
    lines = ["\t".join(filter(None, row)) for row in rows]
    cells = [cell for row in rows for cell in row if "=" in cell or ":" in cell]
    return {
        match[1] + (f" ({match[3]})" if match[3] else ""): float(match[2].replace(",", "."))
        for match in map(_SETTING.fullmatch, [*cells, *lines])
        if match
    }


def _periods(above: Sequence[Row], pattern: str) -> dict[int, float]:
    """A sampling time for each channel, as in LabVIEW's ``Delta_X``, where they differ."""
    for row in above:
        if units.names_period(row[0]):
            periods = {i: value for i, cell in enumerate(row) if (value := number(cell))}
            if len(set(periods.values())) > 1:
                return periods
    return {}
