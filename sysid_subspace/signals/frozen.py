"""Stretches in which a signal that otherwise moves repeats one value."""

import numpy as np

from .._arrays import Array

_TIMES_LONGER = 10  # than the signal's usual runs; noise or a held input never repeats so long
_USUAL = 90  # the percentile of the runs' lengths that counts as usual


def frozen_stretches(values: Array) -> list[slice]:
    """Find where a signal stays exactly constant for far longer than it does elsewhere.

    A stuck sensor or a logger that repeats its last reading does this, and so does saturation.
    An input made of steps, or a coarse sensor, repeats its values throughout and is left alone.

    Parameters
    ----------
    values : (N,)
        One signal. NaN ends a stretch.

    Returns
    -------
    list of slice
        Each covers one run of equal values, from its first sample, which may still be a true one.
    """
    starts = np.flatnonzero(np.diff(values, prepend=np.nan) != 0)
    lengths = np.diff(starts, append=len(values))
    known = ~np.isnan(values[starts])
    if not known.any():
        return []
    usual = np.percentile(lengths[known], _USUAL, method="higher")
    frozen = lengths >= _TIMES_LONGER * usual
    return [
        slice(start, start + length)
        for start, length in zip(starts[frozen].tolist(), lengths[frozen].tolist(), strict=True)
    ]
