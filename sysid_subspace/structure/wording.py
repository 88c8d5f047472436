"""Results as text that a control engineer can read."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from .._arrays import Array

Table = dict[str, list[int | float | str | None]]

FINEST = 1e-4  # of a number: no finer digit is printed beside an interval
TERMS = 5  # on one line
PLAIN = (1e3, 1e9)  # numbers between these are written out whole


def verdict(dimension: int, regressors: int) -> str:
    if dimension == 0:
        return f"Linear in {plural(regressors, 'regressor')}: no nonlinear direction (dimension 0)."
    if dimension == regressors:
        return f"Nonlinear in every regressor: there is no reduction (dimension {dimension})."
    return (
        f"Nonlinear in {plural(dimension, 'combination')} of {regressors} regressors "
        f"(dimension {dimension})."
    )


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def equation(coefficients: Array, names: Sequence[str], scale: Array, digits: int = 5) -> str:
    """A sum such as ``0.7071 y(t-1) - 0.7071 y(t-2)``, without terms that add next to nothing."""
    sizes = abs(coefficients) * scale
    terms = [
        f"{'-' if value < 0 else '+'} {abs(value):.{digits}g} "
        f"{'' if name[:1].isalpha() else '* '}{name}"
        for value, name, size in zip(coefficients, names, sizes, strict=True)
        if size > 1e-7 * sizes.max()
    ]
    lines = [" ".join(terms[start : start + TERMS]) for start in range(0, len(terms), TERMS)]
    text = "\n      ".join(lines) or "+ 0"
    return text[2:] if text[0] == "+" else "-" + text[2:]


def rounded(value: float, low: float, high: float) -> str:
    """A number with its interval, if it has one, to the digits that the interval warrants."""
    nearest = min(value - low, high - value)
    if not (np.isfinite(value) and np.isfinite(nearest)) or np.isnan(low + high):
        return f"{value:.4g}"
    last = np.floor(np.log10(max(nearest / 3, FINEST * abs(value), 1e-300)))

    def text(number: float) -> str:
        digits = (
            int(np.floor(np.log10(abs(number) + 1e-300)) - last + 1) if np.isfinite(number) else 1
        )
        return f"{float(f'{number:.{max(digits, 1)}g}'):g}" if digits > -2 else "0"

    return f"{text(value)} ({text(low)} to {text(high)})"


def as_table(rows: Mapping[int, Mapping[str, Any]]) -> Table:
    """Columns from one row for each dimension."""
    dimensions = sorted(rows)
    table: Table = {"dimension": list(dimensions)}
    for label in rows[dimensions[0]]:
        cells = [rows[dimension][label] for dimension in dimensions]
        table[label] = [_plain(cell) for cell in cells]
    return table


def _plain(cell: Any) -> int | float | str | None:
    if isinstance(cell, float | np.floating):
        return float(cell) if np.isfinite(cell) else None
    return int(cell) if isinstance(cell, np.integer) else cell


def cell_text(cell: object) -> str:
    if isinstance(cell, float):
        return f"{cell:,.0f}" if PLAIN[0] <= abs(cell) < PLAIN[1] else f"{cell:.4g}"
    return "-" if cell is None else str(cell)


def table_text(table: Mapping[str, Sequence[object]]) -> str:
    columns = []
    for label, cells in table.items():
        texts = [label, *map(cell_text, cells)]
        align = str.ljust if any(isinstance(cell, str) for cell in cells) else str.rjust
        columns.append([align(text, max(map(len, texts))) for text in texts])
    return "\n".join("  ".join(row).rstrip() for row in zip(*columns, strict=True))
