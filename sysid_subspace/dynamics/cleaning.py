"""Fit around what is no part of the plant: gross outliers and a steady drift in the outputs."""

from collections.abc import Callable

import numpy as np

from .._arrays import Array
from .._runtime import Result
from ..regression.held_out import robust_deviation
from ..structure.evidence import GROSS
from ..structure.wording import plural
from .probing import drift
from .training import Training

SWAYS = 0.15  # of the squared error: fitting again pays only for flaws that hold more


def cleanly_fitted(
    training: Training, fit: Callable[[Training], tuple[Result, Array]], notes: list[str]
) -> Result:
    """Fit, and again without the flaws that the errors show, which ``notes`` then describes.

    ``fit`` gives its result, and its errors in the shape of the measured outputs.
    """
    ramp = np.linspace(-0.5, 0.5, len(training.values))[:, None]
    rise, total_rise = drift(training), np.zeros(training.outputs)
    drifts, wrong, outliers = rise != 0, np.zeros(training.measured.shape, dtype=bool), 0
    for _ in range(3):
        training = training.corrected(ramp * rise, wrong) if rise.any() or wrong.any() else training
        outliers += int(wrong.sum())
        total_rise += rise
        result, errors = fit(training)
        errors = np.nan_to_num(errors).clip(-1e6, 1e6)
        wrong, rise = _spikes(errors), drifts * (errors * ramp).sum(axis=0) / (ramp**2).sum()
        if (errors[wrong] ** 2).sum() + ((ramp * rise) ** 2).sum() <= SWAYS * (errors**2).sum():
            break
    if outliers:
        notes.append(f"Set aside {plural(outliers, 'output sample')} as gross outliers.")
    if drifts.any():
        sizes = ", ".join(f"{size:.2g}" for size in total_rise * training.scale[: training.outputs])
        notes.append(
            f"Took out a steady drift of {sizes} over the record; the model is its middle."
        )
    return result


def _spikes(errors: Array) -> Array:
    """A mask of the (N, outputs) errors that stand far out from their neighbours and the rest."""
    from scipy.ndimage import median_filter

    jump = abs(errors - median_filter(errors, size=(5, 1), mode="mirror"))
    rough = robust_deviation(np.diff(errors, axis=0).T)[:, 0] / 2**0.5
    overall = robust_deviation(errors.T)[:, 0]
    least = GROSS * np.maximum(np.maximum(rough, overall / 2), 0.02)
    return (jump > least) & (abs(errors) > least)
