"""The predictors that lie one move from a given one: other lags, another f, one more direction."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from .._arrays import Array, spread
from ..regression import units as offers
from ..regression.expansion import Expansion
from ..regression.least_squares import ridged, solve
from ..regression.units import AXIS, Units
from ..regression.varpro import Rows, enriched, fit, pruned, sharpest_feature
from ..regression.whitening import unit_rows
from ..signals.lags import lagged
from ..structure import evidence
from ..structure.evidence import detrended, linear_fit
from ..structure.starts import promising_directions
from .frame import Frame
from .predictor import Predictor

ROWS = 4000  # for the static fits that start a predictor


def trajectory(predictor: Predictor, frame: Frame) -> Rows:
    """The predictor's own outputs against its own past, in the lags of ``frame``."""
    errors, _, track = predictor.run
    times = frame.training.times[spread(len(frame.training.times), ROWS)]
    Z = lagged(track, times, frame.signal, frame.lag)
    return frame.rows(Z, frame.training.measured[times] - errors[times])


def _like(predictor: Predictor, frame: Frame, expansion: Expansion) -> Predictor:
    """A predictor of this expansion, with as much of the other's gain and starts as fits."""
    new = Predictor.of(frame, expansion, 0.0 if predictor.observes else None)
    if depth := min(frame.depth, predictor.frame.depth):
        new.gain[:, :depth], new.starts[:, -depth:] = (
            predictor.gain[:, :depth],
            predictor.starts[:, -depth:],
        )
    return new


def _shaped(W: Array, units: Units, outputs: int) -> Expansion:
    return Expansion(W, units, np.zeros((1 + W.shape[1] + len(units), outputs)))


def relagged(predictor: Predictor, frame: Frame) -> Predictor:
    """The nearest predictor with other lags."""
    shape, (rows, linear) = predictor.expansion, detrended(trajectory(predictor, frame))
    rho = shape.W @ trajectory(predictor, predictor.frame).X
    features = np.vstack([np.ones(len(rows)), rows.X])
    mapping = solve(ridged(features @ features.T, 1e-9 * len(rows)), features @ rho.T).T
    units = shape.units.over(np.diag(np.linalg.norm(mapping[:, 1:], axis=1)), mapping[:, 0])
    found = fit(rows, _shaped(unit_rows(mapping[:, 1:]), units, len(rows.Y)))
    return _like(predictor, frame, found.expansion.with_linear(linear))


def one_step_fits(frame: Frame, rng: np.random.Generator) -> Iterator[Expansion]:
    """Static fits of dimension 0, 1, ... to the measured lags: biased by noise, but good starts."""
    rows, linear = detrended(frame.one_step_rows(ROWS))
    yield Expansion.linear(linear)
    hints = np.vstack([unit_rows(linear[1:].T), _physical_directions(frame)])
    current = linear_fit(rows)
    while True:
        current = enriched(rows, evidence.widened(rows, current, hints, rng, always=True))
        current = pruned(rows, current)
        yield current.expansion.with_linear(linear)


def released(frame: Frame, expansion: Expansion) -> Predictor:
    """A free run of a one-step fit. Where that runs away, the measurements let go gradually."""
    free = Predictor.of(frame, expansion, None)
    if (free.variances < 1).all():
        return free
    held = Predictor.of(frame, expansion, 1.0)
    for share in (0.3, 0.2, 0.1, 0.1):
        held = replace(held, gain=held.gain * share).refined(3, hold="gain")
    gradual = held.running_free()
    return min(free, gradual, key=lambda predictor: predictor.cost)


def _physical_directions(frame: Frame) -> Array:
    """Each signal's two latest lags, and their difference: positions, inputs and rates."""
    axes, rows = np.eye(len(frame.lag)), []
    for source in np.unique(frame.signal):
        latest = axes[frame.signal == source][:2]
        rows += [*latest, *np.diff(latest, axis=0)]
    return frame.whitening.directions(np.array(rows))


def widened(predictor: Predictor, count: int, rng: np.random.Generator) -> list[Predictor]:
    """The same run with one more direction at zero weight, for the most promising directions."""
    frame, shape, training = predictor.frame, predictor.expansion, predictor.frame.training
    own, measured = trajectory(predictor, frame), frame.one_step_rows(ROWS)
    linear = unit_rows(shape.coefficients[1 : shape.affine].T)
    hints = np.vstack([linear, _physical_directions(frame)])
    directions = [*hints]
    errors = predictor.errors[:, spread(len(training.times), ROWS)]
    for rows in (replace(own, Y=errors), replace(measured, Y=measured.Y - shape(measured.X))):
        directions += [
            *promising_directions(rows.X, linear_fit(rows).residuals(rows), hints, 3, rng)
        ]

    def along(direction: Array, knots: int) -> Predictor:
        units = offers.spline(AXIS, direction[None] @ own.X, knots)
        return predictor.having(shape.widened(direction, units))

    distinct: list[Array] = []
    for direction in directions:
        if all(abs(direction @ other) < 0.995 for other in [*distinct, *shape.W]):
            distinct.append(direction)
    distinct.sort(key=lambda direction: -along(direction, 5).promises(5, singly=False))
    return [along(direction, 8) for direction in distinct[:count]]


def narrowed(predictor: Predictor) -> Predictor:
    """With the least needed direction folded into the others."""
    rows, linear = detrended(trajectory(predictor, predictor.frame))
    shape = predictor.expansion
    found = fit(rows, shape.narrowed(rows.X)) if shape.dimension > 1 else linear_fit(rows)
    return _like(predictor, predictor.frame, found.expansion.with_linear(linear))


def other_kinds(predictor: Predictor) -> Iterator[Predictor]:
    """The same directions with f as a polynomial, as splines, or as steps and corners."""
    W, (rows, linear) = predictor.expansion.W, detrended(trajectory(predictor, predictor.frame))
    rho, axes, none = W @ rows.X, np.eye(len(W)), Units.none(len(W))
    kinds = [
        sum((offers.polynomial(axis, 3) for axis in axes), none),
        sum((offers.spline(axis, rho, 6) for axis in axes), none),
        sum((offers.curve(axis, rho, 14) for axis in axes), none),
    ]
    if len(W) > 1:
        kinds += [offers.cross_terms(rho, 2), offers.cross_terms(rho, 3)]
    for units in kinds:
        found = fit(rows, _shaped(W, units, len(rows.Y)))
        yield _like(predictor, predictor.frame, found.expansion.with_linear(linear))
    found = fit(rows, _shaped(W, none, len(rows.Y)))
    for _ in range(len(W) + 1):
        if (feature := sharpest_feature(rows, found)) is None:
            break
        found = fit(rows, found.expansion.plus(feature), 12, turn=False)
        if found.expansion.units.directions.any(axis=0).all():
            yield _like(predictor, predictor.frame, found.expansion.with_linear(linear))


def richer(predictor: Predictor) -> Iterator[Predictor]:
    """The same run with more units: the most promising step or corner, and cross terms."""
    shape = predictor.expansion
    rho = shape.W @ trajectory(predictor, predictor.frame).X
    axes = np.eye(shape.dimension)
    features = sum((offers.sharp_features(axis, rho) for axis in axes), Units.none(len(axes)))
    gains = predictor.having(shape.plus(features)).promises(len(features), singly=True)
    yield predictor.having(shape.plus(features[np.nan_to_num(gains).argmax(axis=0, keepdims=True)]))
    if len(axes) > 1 and ((shape.units.directions != 0).sum(axis=1) == 1).all():
        yield predictor.having(shape.plus(offers.cross_terms(rho, 2)))
        yield predictor.having(shape.plus(offers.surface(rho, 3 * len(axes), 5)))
