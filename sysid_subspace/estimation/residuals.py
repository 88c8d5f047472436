"""What a fit's errors are like: their colour, and whether they are only noise."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from .._arrays import Array
from ..dynamics.validation import residual_tests
from ..regression.held_out import rms
from ..regression.least_squares import ridged, solve
from .disturbances import MOST_NOISE_ORDER
from .fit import Fit

# How far a correlation of the innovations may pass its band: at first sight, and in the end.
ROUGH_SLACK, SLACK = 0.1, 0.02
OUTLIER = 3  # deviations, at which the tests of whiteness clip an error
ROWS_PER_LAG = 20


def autoregression(errors: Array) -> tuple[Array, Array]:
    """Of each row of (outputs, N), by least squares and at the one order that BIC picks.

    Gives the coefficients, (outputs, order), and the innovations.
    """
    most = min(MOST_NOISE_ORDER, errors.shape[1] // ROWS_PER_LAG)
    lags = sliding_window_view(errors, most + 1, axis=1)[:, :, ::-1]
    grams, count = lags.transpose(0, 2, 1) @ lags, lags.shape[1]
    found = []
    for order in range(most + 1):
        past = slice(1, order + 1)
        a = np.array([solve(ridged(gram[past, past]), gram[past, 0]) for gram in grams])
        left = grams[:, 0, 0] - (a * grams[:, past, 0]).sum(axis=1)
        found.append((count * np.log(abs(left) + 1e-300).mean() + order * np.log(count), a))
    _, a = min(found, key=lambda option: option[0])
    return a, lags[:, :, 0] - np.einsum("onl,ol->on", lags[:, :, 1 : a.shape[1] + 1], a)


def leaves_noise(fit: Fit, slack: float) -> bool:
    """Whether the errors are white and unrelated to past signals, and their sizes too."""
    limit = OUTLIER * np.sqrt(fit.point.variances)[:, None]
    errors, values = fit.errors.clip(-limit, limit), fit.data.values[fit.data.rows]
    return _is_noise(errors, values, slack) and _is_noise(abs(errors), values, slack)


def comes_in_bursts(fit: Fit) -> bool:
    """Whether the errors' sizes are correlated even once their colour is taken out.

    A model's own errors are, since they come where the signals are large.
    """
    _, innovations = autoregression(fit.errors)
    sizes = np.minimum(abs(innovations), OUTLIER * rms(innovations)[:, None])
    return not _is_noise(sizes, sizes.T, ROUGH_SLACK)


def _is_noise(series: Array, signals: Array, slack: float) -> bool:
    own, cross, band, cross_band = residual_tests(series.T, signals[: series.shape[1]])
    follows_signals = (abs(cross[len(own) + 1 :]) > cross_band + slack).any()
    return not (abs(own).max() > band + slack or follows_signals)
