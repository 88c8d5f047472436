"""From the predictor that a search chose to a model of every sample, in the user's units."""

from dataclasses import replace

import numpy as np

from .._arrays import Array, spread, squeeze
from ..dynamics.rest import Coverage
from ..dynamics.training import Training
from ..regression.held_out import compare, long_run_covariance
from ..regression.varpro import covariance_window, shape_inverse
from ..regression.whitening import Whitening
from ..signals.data import Data
from ..signals.lags import column_names, lagged
from ..structure.decomposition import in_user_units
from ..structure.wording import Table
from .model import NARX, state_columns
from .predictor import Predictor
from .search import SEARCH_SAMPLES


def on_all_samples(predictor: Predictor, training: Training) -> Predictor:
    """Refit to the whole training set, without the units that the evidence can spare."""
    if training is not predictor.frame.training:
        predictor = predictor.on(training).refined(2, hold="model")
    predictor = predictor.refined(12)
    shape, kept = predictor.expansion, predictor.weighed()[1] > 1
    if kept.all() or not shape.units.directions[kept].any(axis=0).all():
        return predictor
    leaner = replace(predictor, expansion=shape.only(kept), precision=predictor.precision[kept])
    leaner = leaner.refined(5)
    return leaner if compare(leaner.errors, predictor.errors).gain < 0.002 else predictor


def finished(
    predictor: Predictor, record: Data, trials: Table, notes: list[str], baseline: NARX | None
) -> NARX:
    frame, training, outputs = predictor.frame, predictor.frame.training, len(record.outputs)
    lags = dict(zip(record.outputs + record.inputs, map(list, frame.lags), strict=True))
    observer = predictor
    if not predictor.observes and frame.depth:  # the noise model, for starts and residual tests
        free = predictor.on(training.excerpt(SEARCH_SAMPLES)).refined(2, hold="model")
        fitted = free.observing(hold="model")
        if fitted.bounded and compare(free.errors, fitted.errors, 1e-5).useful:
            observer = fitted

    _, Z, track = predictor.run
    times = training.times[spread(len(training.times), 100_000)]
    mean, scale, inner = training.mean[frame.signal], training.scale[frame.signal], frame.whitening
    whitening = Whitening(
        mean + scale * inner.mean, scale * inner.scale, inner.matrix / scale, inner.dependences
    )
    coefficients = predictor.expansion.coefficients * training.scale[:outputs]
    coefficients[0] += training.mean[:outputs]
    decomposition = in_user_units(
        replace(predictor.expansion, coefficients=coefficients),
        whitening,
        Z[times] * scale + mean,
        _one_step_residuals(predictor, times) * training.scale[:outputs],
        _direction_error(predictor),
        column_names(lags),
        outputs=tuple(f"{name}(t)" for name in record.outputs),
        method="evidence",
        trials=trials,
        notes=(),
    )
    if frame.integrates:
        f, A = decomposition.f, decomposition.A + squeeze(frame.carried.T).T
        f = replace(f, offset=f.offset - frame.carried @ mean)
        decomposition = replace(decomposition, A=A, f=f)
    track = track * training.scale + training.mean
    sample = np.append(0, times[spread(len(times), 1000)])
    V = np.hstack([lagged(track, sample, *state_columns(lags)), track[sample, outputs:]])
    rho = (Z[training.times] * scale + mean) @ decomposition.M.T
    return NARX(
        inputs=record.inputs,
        outputs=record.outputs,
        dt=record.dt,
        noise=np.sqrt(observer.variances) * training.scale[:outputs],
        coverage=Coverage.of(V, track[:, :outputs], rho, len(training.times)),
        notes=tuple(notes),
        decomposition=decomposition,
        lags=lags,
        gain=observer.gain,
        criterion="prediction" if predictor.observes else "free run",
        linear=baseline,
    )


def _one_step_residuals(predictor: Predictor, times: Array) -> Array:
    """Measured y less F of the measured lags, or the fitted errors where those are smaller."""
    frame = predictor.frame
    rows = frame.rows(frame.measured_rows(times), frame.training.measured[times])
    return min((rows.Y - predictor.expansion(rows.X)).T, predictor.run[0][times], key=np.std)


def _direction_error(predictor: Predictor) -> tuple[Array, Array]:
    """The mean and the sandwich covariance of the error in W."""
    W = predictor.expansion.W
    if W.size == 0 or not predictor.bounded:
        return np.zeros(W.size), np.eye(W.size)
    inverse = shape_inverse(predictor.normal_equations()[0], W)[: W.size]
    errors = predictor.run[0] / np.sqrt(predictor.variances)
    block = 1 + len(errors) // 20_000  # sums over short blocks keep the memory small
    influence = []
    for part, where, J in predictor.jacobians():
        scores = np.einsum("nok,no->nk", J, errors[part])
        influence.append(np.add.reduceat(scores, range(0, len(J), block)) @ inverse[:, where].T)
    window = -(-covariance_window(predictor.errors) // block)
    return np.zeros(W.size), long_run_covariance(np.vstack(influence).T, window)
