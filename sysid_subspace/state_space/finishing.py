"""From a final fit to a hidden-state model, in states that mean something."""

from dataclasses import replace

import numpy as np

from .._arrays import Array
from ..dynamics.model import Model
from ..dynamics.system import System
from ..dynamics.uncertainty import NUDGE
from ..estimation.finishing import Finish, decomposition, in_units
from ..estimation.fit import Fit
from ..signals.lags import lag_name
from ..structure.subspaces import signed_unit_rows
from ..structure.wording import Table
from . import readings
from .model import HiddenState
from .modes import modal_basis, whitener

ANGLE_SAMPLES = 4000


def finished(
    finish: Finish, trials: Table, notes: list[str], baseline: Model | None
) -> HiddenState:
    finish = replace(finish, fit=finish.fit.conditioned())  # so that f holds no linear part
    fit, record, at = finish.fit, finish.record, finish.fit.plant.layout
    delays = fit.plant.taps.lags
    pairs = list(enumerate(delays.tolist()))
    U, X = finish.inputs_at(pairs), fit.signals[finish.rows, at.x]
    system = in_units(fit.plant, finish.data, delays)
    system = _with_unit_rho(system)

    rho = np.hstack([X, U]) @ system.selection.T
    mean = system.jacobians(rho[:: len(rho) // 200 + 1]).mean(axis=0)
    views = np.vstack([mean[at.states :, at.x], system.selection[:, at.x]])
    spreads = np.append(finish.y_scale, readings.DIM_VIEW * rho.std(axis=0))
    to_states, modes = modal_basis(mean[at.x, at.x], views, spreads, X - X.mean(axis=0))
    names = [f"x{i + 1}" for i in range(at.states)]
    system = system.in_states(to_states, X.mean(axis=0), names)
    Z = np.hstack([(X - X.mean(axis=0)) @ to_states.T, U])
    system = _with_unit_rho(system)

    regressors = names + [lag_name(record.inputs[i], lag) for i, lag in pairs]
    results = [f"{name}(t+1)" for name in names] + [f"{name}(t)" for name in record.outputs]
    residuals = np.pad(fit.point.errors[finish.rows] * finish.y_scale, ((0, 0), (at.states, 0)))
    changes = _direction_changes(finish, Z, system.selection)
    found = decomposition(
        system.linear,
        system,
        system.selection,
        Z,
        residuals,
        changes,
        regressors,
        results,
        trials,
        False,
    )
    held = [(i, lag + 1) for i, delay in pairs for lag in range(delay)]
    V = np.hstack([Z[:, at.x], finish.inputs_at(held + [(i, 0) for i, _ in pairs])])
    return HiddenState(
        **finish.common_fields(V, finish.all_of(Z @ system.selection.T), notes),
        noise_model=finish.noise_model(np.pad(to_states, ((0, len(held)), (0, 0)))),
        decomposition=found,
        core=system,
        delays=tuple(delays.tolist()),
        state_root=whitener((X - X.mean(axis=0)).T).T @ to_states.T,
        readings=tuple(readings.of_model(finish, system, found.rho_names, Z)),
        state_readings=tuple(
            readings.of_states(modes, [*record.outputs, *found.rho_names], record)
        ),
        linear=baseline,
    )


def _with_unit_rho(system: System) -> System:
    """With the rows of M at unit length, as in every decomposition."""
    selection = signed_unit_rows(system.selection)
    lengths = (system.selection * selection).sum(axis=1)
    return replace(system, selection=selection, f=system.f.over(np.diag(lengths), 0 * lengths))


def _direction_changes(finish: Finish, Z: Array, M: Array) -> Array:
    """A root of M's covariance. The states have no fixed basis, so it is read from rho's runs."""
    fit = finish.fit
    if not len(M):
        return np.zeros((0, *M.shape))
    rows = finish.rows[finish.rows < ANGLE_SAMPLES]
    part = fit.data.pieces(
        [(fit.data.rows[0], fit.data.rows[min(fit.spans[0, 1], ANGLE_SAMPLES) - 1] + 1)]
    )
    rows = rows[(rows < len(part)) & (rows > len(part) // 10)]
    centred = Z[np.isin(finish.rows, rows)]
    centred = centred - centred.mean(axis=0)
    if len(rows) <= Z.shape[1]:
        return np.zeros((0, *M.shape))
    noise = replace(fit.noise, breaks=())
    runs = [
        Fit(part, plant, noise, fit.starts[:1], fit.noise_starts[:1]).rho[:, rows]
        for plant in (fit.plant, *finish.nudged)
    ]
    inverse = np.linalg.pinv(centred / Z.std(axis=0)).T / Z.std(axis=0)
    sizes = ((runs[0] @ inverse) * M).sum(axis=1)
    return (np.array(runs[1:]) - runs[0]) @ inverse / sizes[:, None] / NUDGE
