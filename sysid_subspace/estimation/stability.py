"""Stability as the default belief: what an integrator or an unstable pole must earn."""

import numpy as np

from .._arrays import spread
from ..dynamics.flow import whole
from .fit import Fit

PERSISTENT = 0.05  # in score, for a plant that does not settle within the record
GROWING = 0.5  # in score, for each factor e by which a run amplifies its start
MOST_FOLDS = 6.0
RULED_OUT = 100.0
LONG_RUN = 100  # samples from which a run shows its own rate of growth
NUDGE = 1e-7


def instability(fit: Fit) -> float:
    """The price, in score, of a plant that does not settle, and of a predictor that diverges.

    With its start fitted, an unstable run can follow one record, but no other.
    """
    if not np.isfinite(fit.point.cost):
        return np.inf
    length = int(np.diff(fit.spans).max())
    run = plant = plant_rate(fit)
    if length >= LONG_RUN and (fit.plant.dimension or fit.noise.filters):
        run = _run_rate(fit)
        plant = plant if fit.noise.corrects else run
    elif fit.noise.corrects:
        run = 0.0
    price = GROWING * np.clip(run * len(fit.data), 0, MOST_FOLDS)
    if plant * max(length, LONG_RUN) > -1:
        price += RULED_OUT if fit.data.stable else PERSISTENT
    return float(price)


def persists(fit: Fit) -> bool:
    """Whether the plant, at f's mean slope, fails to settle within the longest span."""
    return bool(plant_rate(fit) * max(np.diff(fit.spans).max(), LONG_RUN) > -1)


def plant_rate(fit: Fit) -> float:
    """The log of the largest pole's size, with f at its mean slope along the run."""
    plant, gradient = fit.plant, np.zeros((0, 0))
    if plant.dimension:
        gradient = plant.f.gradients(fit.rho.T[spread(len(fit.data), 300)]).mean(axis=0)
    return float(np.log(abs(plant.poles(gradient)).max(initial=1e-300)))


def _run_rate(fit: Fit) -> float:
    """The rate at which the predictor amplifies a change of its start: its Lyapunov exponent."""
    predictor, span = fit.predictor, int(np.diff(fit.spans).argmax())
    rows, start = slice(*fit.spans[span]), fit.point.starts[span]
    count = len(start) - fit.data.outputs * fit.noise.levels  # a level never fades
    if count == 0:
        return -np.inf
    nudge = NUDGE * np.cos(np.arange(len(start)) ** 2) * (np.arange(len(start)) < count)
    drive = whole(rows.stop - rows.start), predictor.U[rows], fit.data.measured[rows]
    first, second = (
        predictor.graph.run(x[None], *drive, np.arange(count))[0] for x in (start, start + nudge)
    )
    _, early, _, late = (part.mean() for part in np.array_split(abs(second - first), 4))
    if late < 1e-4 * NUDGE:
        return -np.inf
    return float(np.nan_to_num(np.log(late / (early + 1e-4 * NUDGE)), nan=np.inf) * 2 / len(first))
