"""An oversampled record at a rate that suits a search."""

import numpy as np

from .._arrays import Array
from ..signals.data import Data, stretches

LEAST_SAMPLES = 3000  # that decimation leaves
LEAST_FACTOR = 5  # below it, an excerpt at the full rate serves
INPUT_LOSS = 0.03  # of an input's variance: what may lie within the blocks
DROWNED = 0.3  # of an output's noise: an error that adds under 5% to it
SMOOTH = 0.02  # of an output's deviation: how far it may bend over a block, beyond its noise
MOST_MISSING = 0.2  # of the outputs: with more gaps, block means say too little


def factor(records: list[Data]) -> int:
    """How many samples can be taken as one, with next to nothing of the signals lost."""
    record = max(records, key=len)
    span = max(stretches(record.U), key=lambda span: span.stop - span.start, default=slice(0))
    U, Y = record.U[span], record.Y[span]
    most, best, trial = min(sum(map(len, records)) // LEAST_SAMPLES, len(U) // 200), 1, 2
    if most < LEAST_FACTOR or np.isnan(Y).mean() > MOST_MISSING:
        return 1
    noise = _roughness(Y)
    while trial <= most:
        kept = np.nanvar(_means(U, trial), axis=0)
        allowed = np.hypot(SMOOTH * np.nanstd(Y, axis=0), noise / np.sqrt(trial))
        if (kept < (1 - INPUT_LOSS) * U.var(axis=0)).any():
            break
        if not (_roughness(_means(Y, trial)) <= allowed).all():
            break
        best, trial = trial, max(trial + 1, int(1.3 * trial))
    return best if best >= LEAST_FACTOR else 1


def negligible(records: list[Data]) -> Array:
    """For each output, an error of the means that the noise of the samples themselves drowns."""
    return DROWNED * _roughness(max(records, key=len).Y)


def _roughness(Y: Array) -> Array:
    return np.sqrt(np.nanmean(np.diff(Y, 2, axis=0) ** 2, axis=0) / 6)


def _means(values: Array, size: int) -> Array:
    return values[: len(values) // size * size].reshape(-1, size, values.shape[1]).mean(axis=1)


def decimated(record: Data, size: int) -> Data:
    """Each input's mean over a block, and each output's mean around the block's first sample."""
    Y = np.vstack([np.full((size // 2, record.Y.shape[1]), np.nan), record.Y])[: len(record)]
    counts = _means(~np.isnan(Y), size)
    Y = _means(np.nan_to_num(Y), size) / np.where(counts > 0.5, counts, np.nan)
    return Data(_means(record.U, size), Y, True, record.inputs, record.outputs)
