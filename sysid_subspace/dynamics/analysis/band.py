"""``band``: how far the plant, and a measurement of it, may lie from a free run."""

from typing import TYPE_CHECKING

import numpy as np
from scipy.special import ndtri

from ..._arrays import Array
from ..flow import UNMEASURED, Derivatives, whole
from ..initial_state import Start, fitted_state
from ..rest import Balance, resting_state
from ..system import System
from ..uncertainty import NUDGE, Realisation, Uncertainty
from .ensemble import NO_INTERVALS, followed

if TYPE_CHECKING:
    from ..model import Model

HISTORY = 200  # samples at the end of y0 from which the state's uncertainty is taken
STATE_SPREAD = 2.0  # of the prior on that state, in its deviations along the record
UNRELATED = 3.0  # times a run's own reach: no run that stays bounded differs by more


def half_width(
    model: Model, U: Array, Y0: Array | None, run: Array, level: float, noise: bool
) -> Array:
    """(N, outputs), around the model's ``run`` under U from the history Y0."""
    if (uncertainty := model.uncertainty) is None:
        raise ValueError(f"this model {NO_INTERVALS}")
    known = 0 if Y0 is None else len(Y0)
    first = min(max(known - HISTORY, *uncertainty.fitted.delays), known, len(U) - 1)
    variance = np.empty(run.shape)
    with np.errstate(all="ignore"):
        variance[first:] = _variance(uncertainty, U, None if Y0 is None else Y0[first:], first)
    variance[:first] = variance[first]
    reach = np.maximum.accumulate(abs(run - model.coverage.y_mean)) + model.coverage.y_scale
    variance = np.fmin(variance, (UNRELATED * reach) ** 2)
    if noise:
        drift = np.arange(len(U) - known)[:, None] * uncertainty.wander
        variance[:known] += model.noise**2  # there the run follows the measurements
        variance[known:] += np.maximum(uncertainty.scatter**2, drift)
    return ndtri((1 + level) / 2) * np.sqrt(variance)


def _variance(uncertainty: Uncertainty, U: Array, Y: Array | None, first: int) -> Array:
    """Of the response from sample ``first`` on, where the outputs begin with Y."""
    own, drive = uncertainty.fitted, _delayed(U, uncertainty.fitted.delays, first)
    start = _start(own, drive, Y, uncertainty.scatter)
    centre = _outputs(own.system, start, drive)
    starts = _nudged_starts(uncertainty, start, drive, Y)
    variance = np.zeros(centre.shape)
    for system, state in zip(uncertainty.sketch, starts, strict=True):
        change = _outputs(system, state, drive) - centre
        variance += change * change
    variance /= NUDGE**2
    for rival, weight in zip(uncertainty.rivals, uncertainty.weights, strict=True):
        drive = _delayed(U, rival.delays, first)
        change = (
            _outputs(rival.system, _start(rival, drive, Y, uncertainty.scatter), drive) - centre
        )
        variance += weight * change * change
    return variance


def _delayed(U: Array, delays: Array, first: int) -> Array:
    """The inputs that arrive from sample ``first`` on. Before the record they were constant."""
    times = (np.arange(first, len(U))[:, None] - delays).clip(0)
    return np.take_along_axis(U, times, axis=0)


def _outputs(system: System, state: Array, drive: Array) -> Array:
    wanted = system.layout.predictions
    return system.graph.run(state[None], whole(len(drive)), drive, UNMEASURED, wanted)[0]


def _start(plant: Realisation, drive: Array, Y: Array | None, scatter: Array) -> Array:
    """The state that best explains the outputs Y. Without them it is as ``simulate`` takes it."""
    x, coverage = plant.system.layout.x, plant.coverage
    if Y is None:
        return resting_state(plant.system, coverage, drive[0])
    visited = coverage.points[:, x]
    prior = Start(0, visited.mean(axis=0), np.diag(STATE_SPREAD * coverage.scale[x]), visited)
    return fitted_state(plant.system.graph, prior, drive[: len(Y)], Y, scatter)


def _nudged_starts(uncertainty: Uncertainty, start: Array, drive: Array, Y: Array | None) -> Array:
    """(sketch, states): each system's own rest, or its own best state, which noise moves too."""
    own, sketch, n = uncertainty.fitted, uncertainty.sketch, len(start)
    if Y is None and (start != own.coverage.points[0, :n]).any():
        balance = Balance(own.system, own.coverage, of_output=False)
        return followed(balance, np.append(start, drive[0])[None], sketch)[:, 0, :n]
    if Y is None or not len(Y) or not n:
        return np.tile(start, (len(sketch), 1))
    drive, scale = drive[: len(Y)], ~np.isnan(Y) / uncertainty.scatter
    run = start[None], whole(len(Y)), drive, UNMEASURED, scale
    _, J = next(own.system.graph.jacobians(*run, Derivatives(), len(Y)))
    spreads = STATE_SPREAD * own.coverage.scale[:n]
    left, sizes, right = np.linalg.svd(
        np.vstack([np.nan_to_num(J.reshape(-1, n) * spreads), np.eye(n)]), full_matrices=False
    )
    centre = _outputs(own.system, start, drive)
    misses = np.array([((centre - _outputs(s, start, drive)) * scale).ravel() for s in sketch])
    shifts = misses @ left[: Y.size] + NUDGE * uncertainty.mixing[:, -n:]
    return start + (shifts / sizes) @ right * spreads
