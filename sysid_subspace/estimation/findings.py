"""What a fit found besides the plant, and where to doubt it, in plain words."""

from collections.abc import Iterator

import numpy as np

from .._arrays import Array
from ..regression.held_out import correlation
from ..signals.data import Data
from ..structure.wording import plural
from .fit import Fit
from .stability import INTEGRATING, persists

NEXT_TO_NOTHING = 0.9  # of the output's deviation, left by the free run
LATE = 0.25  # the correlation that shows a late response
LATE_ROWS = 20_000
WANDERS = 20  # a disturbance with fewer time constants in the record could be the plant's own


def of_fit(fit: Fit, record: Data, expected_error: Array) -> Iterator[str]:
    """Sentences on the disturbances, on stability, and on a model that says little."""
    yield from _disturbances(fit, record)
    yield from _late_responses(fit, record)
    rate, length = fit.growth_rate, fit.data.horizon
    if rate * length > 1:
        yield "The model is unstable: its free run diverges, so run it in closed loop or predict."
    elif abs(rate) < INTEGRATING:
        yield "The model integrates: under a constant input its output keeps moving."
    elif persists(fit):
        yield (
            "The model has a pole too slow to settle within the record, which cannot tell it from "
            "an integrator: do not rely on its static gain."
        )
    elif (expected_error > NEXT_TO_NOTHING * fit.data.scale[: fit.data.outputs]).all():
        yield "The model explains next to nothing: the inputs may not drive the outputs."


def _late_responses(fit: Fit, record: Data) -> Iterator[str]:
    """Where the errors' changes follow an input's, later than any lag that was tried."""
    data, span = fit.data, fit.data.longest
    errors = np.diff(fit.point.errors[span][:LATE_ROWS], axis=0)
    changes = np.diff(data.values[data.rows[span][:LATE_ROWS], data.outputs :], axis=0)
    first, last = data.history + 1, len(errors) // 2
    if last <= first or not np.isfinite(fit.point.cost) or data.barely_excited:
        return
    for name, u in zip(record.inputs, changes.T, strict=True):
        sizes = np.max([abs(correlation(e, u, last)[last:]) for e in errors.T], axis=0)
        lag = first + int(sizes[first:].argmax())
        if sizes[lag] > max(LATE, 6 / np.sqrt(len(u)), 2 * sizes[:first].max()):
            yield (
                f"The model misses a response to {name} after about {lag} samples, beyond the "
                f"limit of delay that the search reached: give u_lags that include {lag}."
            )


def _disturbances(fit: Fit, record: Data) -> Iterator[str]:
    data, noise = fit.data, fit.noise

    def sizes(values: Array) -> str:
        pairs = zip(values * data.scale[: data.outputs], record.outputs, strict=True)
        return ", ".join(f"{size:.2g} in {name}" for size, name in pairs)

    if noise.ramp is not None:
        yield (
            f"Took out a steady drift of {sizes(noise.ramp)} over the record; "
            "the model is at its middle."
        )
    if noise.levels:
        levels, places = (
            fit.noise_starts[:, -data.outputs :],
            data.places[data.rows[fit.spans[:, 0]]],
        )
        for span in np.flatnonzero(np.isin(places, noise.breaks)):
            yield (
                f"Took out a level shift of {sizes(levels[span] - levels[span - 1])} near sample "
                f"{places[span]:,}, as from a load step; the model is at the mean level."
            )
        if len(data.spans) > 1:
            yield (
                f"The {plural(len(data.spans), 'unbroken record')} have different offsets, up to "
                f"{sizes(np.ptp(levels, axis=0))} apart; the model is at their mean."
            )
    if noise.order:
        poles = [abs(np.roots(np.append(1, -a))).max(initial=0) for a in noise.arma[0]]
        for name, pole in zip(record.outputs, poles, strict=True):
            if (1 - pole) * len(data) < WANDERS:
                yield (
                    f"{name} wanders slowly for no reason in the inputs. The record cannot tell "
                    "that from plant dynamics that are as slow, so the model leaves them out."
                )
