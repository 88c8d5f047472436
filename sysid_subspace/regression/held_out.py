"""The comparison of two models on samples that neither was fitted to, and robust statistics."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from .._arrays import Array

FOLDS = 5  # of a cross-validation
BLOCKS = 10  # few enough that each outlasts the errors' correlation, and enough for a t-test
PARAMETER_PENALTY = 3e-4  # the penalty on a parameter, as a share of RMSE, however long the record
CLEAR_T = 2.0  # about the one-sided 4% point over these blocks
CLEAR_GAIN = 0.02  # of RMSE: a smaller gain is not worth a larger model
LIKELY_T, LARGE_GAIN = 1.0, 0.25  # a gain this large may sit in a few blocks, which lowers t
HUBER = 2  # robust deviations, beyond which the loss grows linearly
MAD_TO_DEVIATION = 1.4826  # for Gaussian errors
MOST_LAGS, MOST_SAMPLES = 2000, 100_000  # behind a correlation time, to bound its cost


@dataclass(frozen=True)
class Comparison:
    t: float  # Student's t of the challenger's advantage, over contiguous blocks
    gain: float  # the share by which its RMSE is lower

    @property
    def significant(self) -> bool:
        return self.t > CLEAR_T

    @property
    def useful(self) -> bool:
        """Significant with a gain of 2%; or likely, with a gain that chance does not bring."""
        clear = self.significant and self.gain > CLEAR_GAIN
        return clear or (self.t > LIKELY_T and self.gain > LARGE_GAIN)


def compare(incumbent: Array, challenger: Array, floor: Array | float = 0.0) -> Comparison:
    """Compare residuals, (outputs, N) in time order. Errors below ``floor`` count as none.

    Huber's loss keeps a few large errors from deciding. Averaging it over blocks keeps
    autocorrelated errors from counting as independent ones.
    """
    if not np.isfinite(challenger).all():
        return Comparison(-np.inf, -np.inf)
    if not np.isfinite(incumbent).all():
        return Comparison(np.inf, 1.0)
    least = np.reshape(floor, (-1, 1)) + 1e-150
    knee = HUBER * np.maximum(robust_deviation(incumbent), least)

    def huber(residuals: Array) -> Array:
        size = np.maximum(abs(residuals), least) / knee
        return np.where(size < 1, size * size / 2, size - 0.5).sum(axis=0)

    advantage = huber(incumbent) - huber(challenger)
    blocks = np.array([b.mean() for b in np.array_split(advantage, min(BLOCKS, len(advantage)))])
    t = blocks.mean() / (blocks.std() / np.sqrt(max(len(blocks) - 1, 1)) + 1e-12)
    ratios = np.maximum(rms(challenger), least[:, 0]) / np.maximum(rms(incumbent), least[:, 0])
    return Comparison(float(t), float(1 - np.exp(np.log(ratios).mean())))


class _HasScore(Protocol):
    @property
    def score(self) -> float: ...


def best_of[Scored: _HasScore](candidates: Iterable[Scored]) -> Scored:
    return min(candidates, key=lambda candidate: candidate.score)


def rms(residuals: Array) -> Array:
    return np.sqrt(np.mean(residuals * residuals, axis=-1))


def robust_deviation(residuals: Array) -> Array:
    """(outputs, 1): the standard deviation that the median absolute deviation implies."""
    centred = residuals - np.median(residuals, axis=-1, keepdims=True)
    return MAD_TO_DEVIATION * np.median(abs(centred), axis=-1, keepdims=True)


def correlation(first: Array, second: Array, lags: int) -> Array:
    """The correlation of first(t) with second(t − k), for k from −lags to lags."""
    from scipy import fft

    first, second = first - first.mean(), second - second.mean()
    size = fft.next_fast_len(len(first) + 2 * lags + 1, real=True)
    products = fft.irfft(fft.rfft(first, size) * fft.rfft(second, size).conj(), size)
    scale = np.linalg.norm(first) * np.linalg.norm(second) + 1e-300
    return products[np.arange(-lags, lags + 1)] / scale


def correlation_time(residuals: Array) -> float:
    """How many samples make one independent sample, for the worst of (outputs, N)."""
    lags = min(residuals.shape[1] // 4, MOST_LAGS)
    longest = 1.0
    for series in residuals[:, :MOST_SAMPLES]:
        ahead = correlation(series, series, lags)[lags + 1 :]
        faded = np.flatnonzero(ahead < 2 / np.sqrt(len(series)))  # two standard errors
        longest = max(longest, 1 + 2 * ahead[: faded[0] if len(faded) else None].sum())
    return longest


def long_run_covariance(influence: Array, window: int) -> Array:
    """The covariance of the sum of the columns, which may correlate over ``window`` samples."""
    if window > 1:  # Bartlett's estimate, from moving sums
        totals = np.cumsum(np.pad(influence, ((0, 0), (window, window - 1))), axis=1)
        influence = totals[:, window:] - totals[:, :-window]
    return influence @ influence.T / window
