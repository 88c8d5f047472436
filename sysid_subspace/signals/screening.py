"""Samples that a logger wrote and no plant produced: codes, frozen readings and repeats."""

import re
from collections.abc import Callable

import numpy as np

from .._arrays import Array
from .data import Data
from .frozen import frozen_stretches

CODE_GAP = 3  # a code lies at least this many times further out than any true value
ABSURD_GAP = 1000  # and any value that lies this much further is no measurement
MOST_CODES = 0.3  # of the samples
NINES = re.compile(r"9{2,}0*")  # 999, 99.9, 9.9e37
AROUND = 10  # samples on each side of a frozen stretch that show how the signal moves
LEAST_REPEATS = 20  # changes on one grid that show a slower logger
LISTED = 3
ON_THE_GRID = 0.8  # of the updates of a slower logger change its value
FEWEST_VALUES = 10  # among fewer, none stands out as a code
UNPHYSICAL, LEAST_CODE = 1e20, 90  # sizes: 9 or 9.9 may well be a reading


def without_codes(record: Data) -> tuple[Data, list[str]]:
    """With loggers' codes for a missing or overloaded reading as gaps; and what was set aside."""
    values, notes = np.hstack([record.U, record.Y]), []
    for name, column in zip(record.inputs + record.outputs, values.T, strict=True):
        if (wrong := _codes(column)).any():
            codes, rows = _listed(np.unique(column[wrong]), "{:g}".format), np.flatnonzero(wrong)
            notes.append(
                f"Set aside {len(rows):,} of the samples of {name} as a logger's codes or gross "
                f"outliers ({codes}), at row {_listed(rows, str)}."
            )
            column[wrong] = np.nan
    return _having(record, values) if notes else record, notes


def screened(record: Data) -> tuple[Data, list[str]]:
    """Without codes, frozen readings, and the repeats of an output logged at a slower rate."""
    record, notes = without_codes(record)
    values, inputs = np.hstack([record.U, record.Y]), len(record.inputs)
    for name, column in zip(record.outputs, values.T[inputs:], strict=True):
        if (period := _update_period(column)) > 1:
            column[1:][np.diff(column) == 0] = np.nan
            notes.append(
                f"{name} is updated only every {period} samples; its repeats are left out."
            )
        elif spans := [span for span in frozen_stretches(column) if _is_stuck(column, span)]:
            rows = _listed(spans, lambda span: f"{span.start}:{span.stop}")
            notes.append(f"{name} is frozen at rows {rows}, which are set aside.")
            for span in spans:
                column[span][1:] = np.nan
                # An input that stood still as long may not have been logged either.
                values[span][1:, :inputs][:, np.ptp(record.U[span], axis=0) == 0] = np.nan
    for name, column in zip(record.inputs, values.T, strict=False):
        known = ~np.isnan(column)
        if known.any() and (known[1:] & known[:-1]).sum() < known.sum() / 4 and len(known) > 4:
            raise ValueError(
                f"{name} is empty in {1 - known.mean():.0%} of the rows, as if it were logged at "
                "a slower rate, and a model needs its inputs at every sample. Fill them in, or "
                "bring all signals to one rate with resample"
            )
    return _having(record, values) if notes else record, notes


def _having(record: Data, values: Array) -> Data:
    U, Y = np.hsplit(values, [len(record.inputs)])
    return Data(U, Y, record.dt, record.inputs, record.outputs, resampled=record.resampled)


def _listed(items: Array | list[slice], text: Callable[..., str]) -> str:
    return ", ".join([*map(text, items[:LISTED]), *["..."] * (len(items) > LISTED)])


def _codes(values: Array) -> Array:
    """The mask of the values that lie far beyond all others, and look like codes or are absurd."""
    known = values[~np.isnan(values)]
    if len(known) < FEWEST_VALUES:
        return np.zeros(len(values), dtype=bool)
    distance = abs(values - np.median(known))
    ordered = np.sort(distance[~np.isnan(values)])[-int(MOST_CODES * len(known)) - 1 :]
    gaps = np.flatnonzero((ordered[1:] > CODE_GAP * ordered[:-1]) & (ordered[:-1] > 0))
    for gap in gaps:
        far = distance > ordered[gap]
        absurd = ordered[gap + 1] > ABSURD_GAP * ordered[gap] and len(np.unique(values[~far])) > 2
        distinct = np.unique(values[far])
        if len(distinct) <= LISTED and all(map(_looks_like_a_code, distinct)):
            return far
        if absurd and far.sum() <= max(LISTED, len(known) // 1000):
            return far
    return np.zeros(len(values), dtype=bool)


def _looks_like_a_code(value: float) -> bool:
    """All nines, the end of an integer's range, or beyond any physical size."""
    size, digits = abs(value), f"{abs(value):.7e}".partition("e")[0].replace(".", "")
    ends = {2**bits - less for bits in (7, 8, 15, 16, 23, 24, 31, 32) for less in (0, 1)}
    return (
        size > UNPHYSICAL or size in ends or (size > LEAST_CODE and bool(NINES.fullmatch(digits)))
    )


def _update_period(values: Array) -> int:
    """Every how many samples a signal changes, if it does so on one grid and nearly each time."""
    steps = np.diff(np.flatnonzero(abs(np.diff(values)) > 0))
    if len(steps) < LEAST_REPEATS or (period := int(np.gcd.reduce(steps))) == 1:
        return 1
    return period if (steps == period).mean() > ON_THE_GRID else 1


def _is_stuck(values: Array, span: slice) -> bool:
    """Whether the reading froze, and not the plant: at a limit, in a dead zone or by friction.

    A stuck reading ends with a jump, or lies in a signal too noisy to repeat itself.
    """
    value, elsewhere = values[span.start], np.delete(values, span)
    if not np.nanmin(values) < value < np.nanmax(values):
        return False
    before, after = values[max(span.start - AROUND, 0) : span.start], values[span.stop :][:AROUND]
    steps = abs(np.concatenate([np.diff(before), np.diff(after)]))
    bends = abs(np.concatenate([np.diff(before, 2), np.diff(after, 2)]))
    if len(bends) == 0 or not np.median(steps) > 0 or (elsewhere == value).sum() > len(values) / 50:
        return False
    moves = abs(np.diff(values))
    coarse = np.median(steps) < 3 * moves[moves > 0].min()
    jumps = len(after) > 0 and abs(after[0] - value) > 3 * np.median(steps)
    return bool(jumps or (np.median(bends) > np.median(steps) / 2 and not coarse))
