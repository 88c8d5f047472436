"""Fit around what is no part of the plant: gross outliers in the outputs."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from .._arrays import Array
from ..regression.held_out import correlation, robust_deviation
from ..structure.evidence import GROSS
from ..structure.wording import plural
from .data import EstimationData
from .fit import Fit

SWAYS = 0.15  # of the squared error: fitting again pays only for flaws that hold more
ECHO = 0.5  # spikes that correlate more with an input, at some lag, are a response to it
AROUND, MOST_IN_A_BURST = 15, 3  # samples
ECHO_LAGS = 300


def without_outliers[Result](
    data: EstimationData, fitted: Callable[[EstimationData], tuple[Result, Fit]], notes: list[str]
) -> tuple[Result, Fit]:
    """Fit, and again without the outliers that the errors show, which ``notes`` then counts."""
    outliers = 0
    for remaining in reversed(range(3)):
        result, fit = fitted(data)
        offset = data.measured - fit.signals[:, fit.plant.layout.y]
        errors = np.nan_to_num(offset).clip(-1e6, 1e6)
        spikes = _spikes(errors, data)
        if not remaining or (errors[spikes] ** 2).sum() <= SWAYS * errors.var(axis=0).sum() * len(
            data
        ):
            break
        wrong = np.zeros(data.known.shape, dtype=bool)
        wrong[data.rows] = spikes
        data, outliers = data.without(wrong), outliers + int(spikes.sum())
        if fit.noise.tail < np.inf and fit.noise.filters:  # they have hardly swayed such a fit
            fit = replace(fit, data=data)
            break
    if outliers:
        notes.append(f"Set aside {plural(outliers, 'output sample')} as gross outliers.")
    return result, fit


def _spikes(errors: Array, data: EstimationData) -> Array:
    """A mask of the errors that stand far out from their neighbours and the rest, for no cause."""
    from scipy.ndimage import median_filter, uniform_filter

    jump = errors - median_filter(errors, size=(5, 1), mode="mirror")
    rough = robust_deviation(np.diff(errors, axis=0).T)[:, 0] / 2**0.5
    overall = robust_deviation(errors.T)[:, 0]
    least = GROSS * np.maximum(np.maximum(rough, overall / 2), 0.02)
    spikes = (abs(jump) > least) & (abs(errors) > least)
    # An impact rings on, and a fault of the logger does not.
    large = uniform_filter(1.0 * (abs(jump) > least / 4), (AROUND, 1)) * AROUND
    spikes &= large < MOST_IN_A_BURST + 0.5
    lags = min(ECHO_LAGS, len(data) // 2)
    for own, sizes in zip(spikes.T, jump.T, strict=True):
        for u in data.values[data.rows, data.outputs :].T if own.sum() > 2 else ():
            for cause in (u, np.diff(u, prepend=u[0])):
                if abs(correlation(sizes * own, cause, lags)[lags:]).max() > ECHO:
                    own[:] = False
    return spikes
