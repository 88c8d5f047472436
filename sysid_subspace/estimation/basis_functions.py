"""The choice of f: starts with other, more or fewer basis functions, and their priors."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from .._arrays import Array, spread
from ..regression import functions as offers
from ..regression.functions import CORNER, STEP, BasisFunctions
from ..regression.least_squares import remainder, ridged, solve
from ..regression.relevance import relevance
from .fit import Fit
from .structure import Basis

ROWS = 2000  # of a run, for the static fits that give a start
MOST_FUNCTIONS = 48  # in one channel
CUBIC = 0.025  # of a curve: what a cubic may leave of one that counts as such
ROWS_PER_KNOT = 15


def with_relevance(fit: Fit, correlation_time: float) -> Fit:
    """With the priors on f's weights that the evidence favours."""
    basis, predictor = fit.plant.basis, fit.predictor
    if not len(basis) or not np.isfinite(fit.point.cost):
        return fit
    if not (equations := fit.linearised()).finite:
        return fit
    own, functions = predictor.parameters.weights, predictor.parameters.weighted_functions
    weights, precision = basis.weights[functions], basis.precision[functions]
    gram = equations.hessian[np.ix_(own, own)] - np.diag(precision)
    moment = equations.descent[own] + precision * weights + gram @ weights
    count = fit.data.counts.sum()
    total = count + weights @ (2 * moment - gram @ weights)
    groups = basis.functions.groups.copy()
    groups[basis.functions.free] = (
        -1 - basis.channels[basis.functions.free]
    )  # these share one prior
    found = np.empty(len(basis))
    found[functions] = relevance(
        gram, moment, total, groups[functions], count / correlation_time
    ).penalty
    return replace(fit, plant=replace(fit.plant, basis=replace(basis, precision=found)))


def standardised(fit: Fit) -> Fit:
    """The same plant, with each rho of unit variance and each w free of a linear part."""
    plant, at = fit.plant, fit.plant.layout
    if not at.directions:
        return fit
    matrix, rho, w = plant.matrix.copy(), fit.signals[:, at.rho], fit.signals[:, at.w]
    for channel, row in enumerate(range(at.w.start, at.w.stop)):
        read = np.append(at.one, at.rho.start + np.flatnonzero(plant.basis.support(channel)))
        X = fit.signals[:, read]
        linear = solve(ridged(X.T @ X, 1e-9 * len(X)), X.T @ w[:, channel])
        matrix[row, read] -= linear
        in_v = linear[1:] @ matrix[read[1:]] + linear[0] * np.eye(1, at.size, at.one)[0]
        matrix += np.outer(matrix[:, row], in_v)
    mean, deviation = rho.mean(axis=0), rho.std(axis=0) + 1e-12
    matrix[at.rho, at.one] -= mean
    matrix[at.rho] /= deviation[:, None]
    matrix[at.w, at.one] += matrix[at.w, at.rho] @ mean
    matrix[at.w, at.rho] *= deviation
    basis = _of_unit_length(plant.basis.over(np.diag(deviation), mean))
    sizes = abs(matrix[:, at.w]).max(axis=0)
    sizes[sizes == 0] = 1
    matrix[:, at.w] /= sizes
    matrix[at.w] *= sizes[:, None]
    basis = _stretched(basis, sizes[basis.channels])
    return fit.having(replace(plant, matrix=matrix, basis=basis))


def _of_unit_length(basis: Basis) -> Basis:
    functions = basis.functions
    length = np.linalg.norm(functions.directions, axis=1) + 1e-12
    scaled = (
        functions.directions / length[:, None],
        functions.centres / length,
        functions.widths / length,
    )
    basis = replace(basis, functions=BasisFunctions(*scaled, functions.shapes, functions.groups))
    return _stretched(basis, length**functions.shapes)  # a shape is also its degree of homogeneity


def _stretched(basis: Basis, factors: Array) -> Basis:
    return replace(basis, weights=basis.weights * factors, precision=basis.precision / factors**2)


def values(functions: BasisFunctions, rho: Array) -> Array:
    """(K, n), at the columns of rho."""
    return functions.values(functions.arguments(rho))


def with_functions(fit: Fit, channel: int, functions: BasisFunctions) -> Fit:
    """With one channel made of these functions, at the weights nearest to what it was."""
    plant, at = fit.plant, fit.plant.layout
    rows = fit.signals[spread(len(fit.signals), ROWS)]
    read = np.append(at.one, at.rho.start + np.flatnonzero(functions.directions.any(axis=0)))
    X = np.vstack([rows[:, read].T, values(functions, rows[:, at.rho].T)])
    gram = X @ X.T
    found = solve(ridged(gram, 1e-9 * gram.diagonal()), X @ rows[:, at.w.start + channel])
    basis = plant.basis[plant.basis.channels != channel].plus(
        functions, channel, found[len(read) :]
    )
    row = np.zeros(at.size)
    row[read] = found[: len(read)]
    return fit.having(replace(plant, basis=basis).having(at.w.start + channel, slice(None), row))


def with_trends(fit: Fit) -> Fit:
    """With a cubic under each spline that all but is one, to go on as one beyond the data."""
    at = fit.plant.layout
    for channel in range(at.channels):
        basis = fit.plant.basis
        functions, support = basis.functions[basis.channels == channel], basis.support(channel)
        is_spline = len(functions) > len(functions.free) and (functions.shapes <= CORNER).all()
        if is_spline and support.sum() == 1 and np.isfinite(fit.point.cost):
            rows = fit.signals[spread(len(fit.signals), ROWS)]
            rho, w = rows[:, at.rho][:, support], rows[:, at.w.start + channel]
            if remainder(w, rho ** [1, 2, 3]).std() < CUBIC * remainder(w, rho).std():
                fit = with_functions(fit, channel, offers.polynomial(1.0 * support, 3) + functions)
    return fit


def other_kinds(fit: Fit, channel: int, rng: np.random.Generator) -> Iterator[Fit]:
    """One channel as a polynomial, a spline, or a few steps or corners that are free to move."""
    basis, rows = fit.plant.basis, fit.signals[spread(len(fit.signals), ROWS)]
    rho, w = rows[:, fit.plant.layout.rho].T, rows[:, fit.plant.layout.w.start + channel]
    axes = np.eye(len(rho))[basis.support(channel)]
    present = int((basis.channels == channel).sum())
    if len(axes) == 1:
        kinds = [offers.polynomial(axes[0], degree) for degree in (2, 3)]
        knots = [k for k in (6, 12, 24) if k <= max(2 * present, 12) and k != present]
        # Beyond the data a spline runs straight, so it only adds to a polynomial that serves.
        has_trend = (basis.functions.shapes[basis.channels == channel] > CORNER).any()
        curve = offers.curve if has_trend else offers.spline
        kinds += [curve(axes[0], rho, k) for k in knots if k * ROWS_PER_KNOT < len(w)]
    else:
        kinds = [offers.cross_terms(axes @ rho, degree).over(axes) for degree in (2, 3)]
    features = _features(axes, rho, rng)
    X = np.vstack([np.ones(len(w)), axes @ rho, values(features, rho)])
    gram, moments, flat = X @ X.T, X @ w, 1 + len(axes)
    for shape, counts in ((STEP, (1,)), (CORNER, (1, 2, 4) if len(axes) == 1 else (3, 8))):
        offered = flat + np.flatnonzero(features.shapes == shape)
        chosen = forward_selection(gram, moments, np.arange(flat), offered, max(counts)) - flat
        kinds += [features[chosen[:count]].apart() for count in counts]
    return (with_functions(fit, channel, functions) for functions in kinds)


def _features(axes: Array, rho: Array, rng: np.random.Generator) -> BasisFunctions:
    """Steps and corners to choose from, across the space of these axes."""
    if len(axes) == 1:
        return offers.sharp_features(axes[0], rho)
    directions = np.vstack([axes, offers.fan(axes @ rho, 6 * len(axes)) @ axes])
    directions = directions[rng.permutation(np.resize(np.arange(len(directions)), 60))]
    along = directions @ rho
    centres = along[np.arange(len(along)), rng.integers(along.shape[1], size=len(along))]
    return offers.group(directions, CORNER, centres, 0.3) + offers.group(axes, STEP, 0.0, 0.3)


def forward_selection(
    hessian: Array, descent: Array, kept: Array, offered: Array, count: int
) -> Array:
    """The offered parameters that lower a quadratic cost most, each given those before it."""
    inner, cross = hessian[np.ix_(kept, kept)], hessian[np.ix_(kept, offered)]
    explained = solve(ridged(inner, 1e-11 * inner.diagonal()), cross)
    left = hessian[np.ix_(offered, offered)] - cross.T @ explained
    gradient, least = (
        descent[offered] - descent[kept] @ explained,
        1e-9 * hessian.diagonal()[offered],
    )
    chosen: list[int] = []
    for _ in range(min(count, len(offered))):
        gains = np.nan_to_num(gradient**2 / (abs(left.diagonal()) + least))
        gains[chosen] = -1
        chosen.append(best := int(gains.argmax()))
        share = left[best] / (abs(left[best, best]) + least[best])
        gradient, left = gradient - share * gradient[best], left - np.outer(share, left[best])
    return offered[chosen]


def richer(fit: Fit, rng: np.random.Generator) -> Iterator[Fit]:
    """With the steps and corners that a score test finds most promising: one, and several."""
    plant, basis = fit.plant, fit.plant.basis
    rho, offer = fit.rho[:, spread(len(fit.signals), ROWS)], basis
    for channel in range(plant.layout.channels):
        if (basis.channels == channel).sum() < MOST_FUNCTIONS:
            offer = offer.plus(
                _features(np.eye(len(rho))[basis.support(channel)], rho, rng), channel
            )
    trial = fit.having(replace(plant, basis=offer))
    if len(offer) == len(basis) or not (equations := trial.linearised()).finite:
        return
    new = trial.predictor.parameters.weighted_functions >= len(basis)
    offered = trial.predictor.parameters.weights[new]
    kept = np.setdiff1d(np.arange(len(equations.descent)), offered)
    chosen = forward_selection(*equations.reduced, kept, offered, 2 + len(basis) // 3)
    for count in (1, len(chosen)):
        grown = basis
        for function in trial.predictor.parameters.weighted_functions[new][
            np.searchsorted(offered, chosen[:count])
        ]:
            grown = grown.plus(offer.functions[np.array([function])], offer.channels[function])
        yield fit.having(replace(plant, basis=grown))


def leaner(fit: Fit) -> Iterator[Fit]:
    """Each channel without the group of functions that the others best stand in for."""
    basis, at = fit.plant.basis, fit.plant.layout
    rows = fit.signals[spread(len(fit.signals), ROWS)]
    for channel in range(at.channels):
        own = basis[basis.channels == channel]
        if len(groups := np.unique(own.functions.groups)) < 2:
            continue
        X = np.vstack([values(own.functions, rows[:, at.rho].T), rows[:, at.one : at.rho.stop].T])
        gram = X @ X.T
        covariance = solve(ridged(gram, 1e-9 * gram.diagonal()), np.eye(len(X)))
        losses = []
        for member in (np.flatnonzero(own.functions.groups == group) for group in groups):
            weights = own.weights[member]
            losses.append(weights @ solve(covariance[np.ix_(member, member)], weights))
        functions = own.functions[own.functions.groups != groups[np.argmin(losses)]]
        if (functions.directions.any(axis=0) == basis.support(channel)).all():
            yield with_functions(fit, channel, functions)
