"""From a final fit to a NARX model."""

import numpy as np

from ..dynamics.model import Model
from ..dynamics.uncertainty import NUDGE
from ..estimation.finishing import Finish, decomposition, in_units
from ..signals.lags import column_names
from ..structure.wording import Table
from .model import NARX, regressors_in_states, state_columns
from .structure import Autoregression


def finished(finish: Finish, trials: Table, notes: list[str], baseline: Model | None) -> NARX:
    fit, data, record = finish.fit, finish.data, finish.record
    plant, at = fit.plant, fit.plant.layout
    assert isinstance(plant, Autoregression)
    lags = dict(zip(record.outputs + record.inputs, map(list, plant.lags), strict=True))
    signal, lag = state_columns(lags)
    z, undelayed = regressors_in_states(lags, at.outputs), np.zeros(data.inputs, dtype=int)

    # The model's states are the past outputs themselves, and then the past inputs.
    to_states = np.eye(len(lag))
    to_states[at.x, at.x] = data.scale[signal[at.x], None] * np.linalg.inv(plant.whitening)
    origin = np.zeros(len(lag))
    origin[at.x] = -plant.whitening @ (data.mean / data.scale)[signal[at.x]]
    system, *others = (
        in_units(own, data, undelayed).in_states(to_states, origin, [""] * len(lag))
        for own in (plant, *(finish.nudged if plant.dimension else []))
    )
    past_inputs = np.column_stack([signal - at.outputs, lag])[at.states :].tolist()
    X = (fit.signals[finish.rows, at.x] - origin[at.x]) @ to_states[at.x, at.x].T
    V = np.hstack([X, finish.inputs_at(past_inputs + [(i, 0) for i in range(data.inputs)])])
    changes = np.zeros((len(others), *system.selection.shape))
    for change, other in zip(changes, others, strict=True):
        change[:] = (other.selection - system.selection) / NUDGE
    found = decomposition(
        system.linear[len(lag) :] @ z.T,
        system,
        system.selection @ z.T,
        V @ z.T,
        fit.point.errors[finish.rows] * finish.y_scale,
        changes @ z.T,
        column_names(lags),
        [f"{name}(t)" for name in record.outputs],
        trials,
        sparsest=True,
    )
    return NARX(
        **finish.common_fields(V, finish.all_of(V @ z.T @ found.M.T), notes),
        noise_model=finish.noise_model(to_states[:, at.x]),
        decomposition=found,
        lags=lags,
        linear=baseline,
    )
