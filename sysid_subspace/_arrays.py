"""The check of arrays on entry, and the one rule for their shapes on the way out."""

from collections.abc import Sequence
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

Array = NDArray[Any]
Seed = int | np.random.Generator | None

MAX_SAMPLES = 10_000_000
MAX_MAGNITUDE = 1e100  # squares and sums of anything larger would overflow


def as_numbers(values: ArrayLike, name: str, gaps: bool = False) -> Array:
    """Finite float64 values of any shape. With ``gaps``, NaN and masked entries pass as NaN."""
    try:
        array = np.asanyarray(values)
        if array.dtype.kind in "cmM":
            raise TypeError(f"its type is {array.dtype}")
        array = np.asarray(np.ma.filled(array.astype(float, copy=False), np.nan))
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must be an array of real numbers: {error}") from None
    problems = {"is infinite or beyond 1e100": (array > MAX_MAGNITUDE) | (array < -MAX_MAGNITUDE)}
    if not gaps:
        problems["is NaN"] = np.isnan(array)
    for problem, found in problems.items():
        if found.any():
            raise ValueError(f"{name} {problem} at row {np.argwhere(np.atleast_1d(found))[0, 0]}")
    return array


def as_columns(
    values: ArrayLike, name: str, columns: int | None = None, gaps: bool = False
) -> Array:
    """Signals given as (N,) or (N, channels), returned as float64 (N, channels)."""
    array = as_numbers(values, name, gaps)
    shape = array.shape
    if array.ndim == 1:
        array = array[:, None]
    if array.ndim != 2 or array.size == 0:
        raise ValueError(f"{name} must have shape (N,) or (N, channels), not {shape}")
    if columns is None and array.shape[1] > len(array):
        raise ValueError(
            f"{name} has shape {shape}: too few rows for its columns. "
            "Samples run down the rows; transpose it if they run across"
        )
    if columns is not None and array.shape[1] != columns:
        raise ValueError(f"{name} must have shape (N, {columns}), not {shape}")
    if len(array) > MAX_SAMPLES:
        raise ValueError(f"{name} has {len(array):,} samples; the limit is {MAX_SAMPLES:,}")
    return array


def as_count(value: object, name: str, least: int = 0) -> int:
    """A whole number no smaller than ``least``."""
    if not isinstance(value, Integral) or isinstance(value, bool) or int(value) < least:
        raise ValueError(f"{name} must be a whole number of at least {least}, not {value!r}")
    return int(value)


def as_names(names: str | Sequence[str] | None, count: int, stem: str) -> tuple[str, ...]:
    """One distinct name for each of ``count`` signals: those given, or stem1, stem2, ..."""
    if names is None:
        return (stem,) if count == 1 else tuple(f"{stem}{i + 1}" for i in range(count))
    given = (names,) if isinstance(names, str) else tuple(map(str, names))
    if len(given) != count:
        raise ValueError(f"{len(given)} names were given for the {count} columns of {stem}")
    if len(set(given)) != count:
        raise ValueError(f"names must differ from each other, but they are {list(given)}")
    return given


def squeeze(array: Array) -> Array:
    """Drop a last axis of length one: a single signal is (N,) in every result."""
    return array[..., 0] if array.shape[-1] == 1 else array


def spread(count: int, most: int) -> Array:
    """At most ``most`` indices spread evenly over ``range(count)``, starting with 0."""
    return (
        np.arange(count) if count <= most else np.linspace(0, count - 1, most).round().astype(int)
    )


def block_diag(*blocks: Array) -> Array:
    """As scipy's, whose checks cost ten times as much as this on the search's small matrices."""
    result = np.zeros([sum(block.shape[axis] for block in blocks) for axis in (0, 1)])
    row = column = 0
    for block in blocks:
        result[row : row + block.shape[0], column : column + block.shape[1]] = block
        row, column = row + block.shape[0], column + block.shape[1]
    return result
