"""Starts with a direction of rho more or fewer, or with the present ones put to other use."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from .._arrays import MAX_MAGNITUDE, Array, spread
from ..regression import functions as offers
from ..regression.functions import AXIS, CORNER, STEP, BasisFunctions
from ..regression.least_squares import ridged, solve
from ..regression.whitening import Whitening, unit_rows
from ..structure.starts import candidate_directions
from .basis_functions import ROWS, values, with_functions
from .fit import Fit
from .structure import Placement, Structure

KNOTS = 6  # of a new direction's spline
STEP_PLACES = 15
ROWS_PER_CORNER, MOST_CORNERS = 400, 16  # of a new surface
SAME = 0.98  # directions with a larger correlation are one start


class _Evidence:
    """Where a push on the plant would lower its errors: the adjoint, against what rho may read."""

    def __init__(self, fit: Fit, adjoint: Array, placement: Placement) -> None:
        rows = spread(len(adjoint), 2 * ROWS)
        self.fit, self.placement, self.signals = fit, placement, fit.signals[rows]
        self.whitening = Whitening.of(self.signals[:, placement.reads])
        self.X = self.whitening(self.signals[:, placement.reads])
        pushes = adjoint[rows][:, placement.pushes]
        pushes = pushes - self.X.T @ (self.X @ pushes) / len(rows)
        self.target = Whitening.of(pushes)(pushes)

    def _features(self, functions: BasisFunctions, rho: Array) -> Array:
        """The functions' values, less their linear part."""
        features = values(functions, rho)
        features -= features.mean(axis=1, keepdims=True)
        return features - (features @ self.X.T) @ self.X / features.shape[1]

    def step(self, direction: Array) -> tuple[float, BasisFunctions, Array]:
        """As :meth:`shape`, for the best single step, such as friction makes."""
        rho = direction[None] @ self.X
        centres = offers.knots(rho[0], STEP_PLACES)
        functions = offers.group(np.ones((STEP_PLACES, 1)), STEP, centres, 0.1)
        features = unit_rows(self._features(functions, rho))
        strengths = ((features @ self.target.T) ** 2).sum(axis=1)
        return float(strengths.max()), functions[strengths.argmax(keepdims=True)], np.ones(1)

    def shape(self, direction: Array) -> tuple[float, BasisFunctions, Array]:
        """The spline along a direction that best follows the adjoint: how well, and its weights."""
        rho = direction[None] @ self.X
        functions = offers.spline(AXIS, rho, KNOTS)
        features = self._features(functions, rho)
        gram, cross = features @ features.T, features @ self.target.T
        weights = solve(ridged(gram, 1e-4 * gram.trace() / KNOTS + 1e-9), cross)
        strengths, axes = np.linalg.eigh(cross.T @ weights)
        weights = weights @ axes[:, -1]
        return float(strengths[-1]), functions, weights / (np.std(weights @ features) + 1e-12)

    def physical(self) -> Array:
        """Directions that plants often bend in: each input and output, and each output's rate."""
        at, fit = self.fit.plant.layout, self.fit
        Y, rows = fit.signals[:, at.y], spread(len(fit.signals), 2 * ROWS)
        U = fit.signals[:, at.u][:, self.placement.reads[at.u]]
        signals = np.hstack([U, Y, np.gradient(Y, axis=0), np.roll(Y, 1, axis=0)])[rows]
        return unit_rows((self.X @ signals).T + 1e-12)

    def directions(self, count: int, rng: np.random.Generator) -> list[Array]:
        """Distinct unit rows over the whitened signals: the likeliest half, and random ones."""
        hints = self.physical()
        found = candidate_directions(self.X, self.target[:3], hints[:8], 4, rng)
        ranked = sorted([*hints, *found], key=lambda direction: -self.shape(direction)[0])
        chosen: list[Array] = []
        drawn = unit_rows(rng.normal(size=(count, len(self.X))))
        for most, pool in ((-(-2 * count // 3), ranked), (count, drawn)):
            for direction in pool:
                if len(chosen) < most and all(abs(direction @ other) < SAME for other in chosen):
                    chosen.append(direction)
        return chosen

    def reading(self, direction: Array) -> Structure:
        """The plant with one more rho along a direction, which nothing uses yet."""
        plant, reads = self.fit.plant.extended("rho"), np.flatnonzero(self.placement.reads)
        row, weights = plant.layout.rho.stop - 1, direction @ self.whitening.matrix
        plant = plant.having(row, reads, weights, True)
        return plant.having(row, plant.layout.one, -weights @ self.whitening.mean)


def _evidence(fit: Fit) -> list[_Evidence]:
    scale = fit.predictor.scale(fit.point)
    adjoint = fit.adjoint(fit.point.errors * scale**2)
    if not abs(adjoint).max() < MAX_MAGNITUDE:
        return []
    found = (_Evidence(fit, adjoint, placement) for placement in fit.plant.placements())
    return [evidence for evidence in found if len(evidence.X) and len(evidence.target)]


def wider(fit: Fit, count: int, rng: np.random.Generator) -> Iterator[Fit]:
    """About ``count`` starts that run as ``fit`` does, each with one more direction."""
    if fit.plant.dimension >= fit.plant.layout.v.stop:
        return
    for evidence in (found := _evidence(fit)):
        yield from _between_samples(evidence)
        for index, direction in enumerate(evidence.directions(-(-count // len(found)), rng)):
            plant, (_, functions, weights) = evidence.reading(direction), evidence.shape(direction)
            functions = functions.over(np.eye(plant.dimension)[-1:])
            yield fit.having(_with_channel(plant, evidence.placement.pushes, functions, weights))
            if fit.plant.layout.channels:
                trial = fit.having(plant)
                joined = _coupled(trial, index % plant.layout.channels, plant.dimension - 1)
                if joined.plant.is_allowed():
                    yield joined
        for direction in sorted(evidence.physical(), key=lambda own: -evidence.step(own)[0])[:2]:
            plant, (_, functions, weights) = evidence.reading(direction), evidence.step(direction)
            functions = functions.over(np.eye(plant.dimension)[-1:])
            yield fit.having(_with_channel(plant, evidence.placement.pushes, functions, weights))


def _between_samples(evidence: _Evidence) -> Iterator[Fit]:
    """With a copy of a channel that reads its rho half a sample earlier, or later.

    A plant bends between the samples too, which one reading of a sharp f cannot show.
    """
    fit, basis = evidence.fit, evidence.fit.plant.basis
    for channel in range(fit.plant.layout.channels):
        own, support = basis[basis.channels == channel], np.flatnonzero(basis.support(channel))
        for shift in (-1, 1) if len(support) == 1 else ():
            rho = fit.rho[support[0]]
            halfway = (rho + np.roll(rho, shift))[spread(len(rho), 2 * ROWS)]
            plant = evidence.reading(unit_rows(evidence.X @ halfway))
            mapping = np.zeros((fit.plant.dimension, plant.dimension))
            mapping[support[0], -1] = 1
            functions = own.functions.over(mapping)
            yield fit.having(
                _with_channel(plant, evidence.placement.pushes, functions, own.weights)
            )


def _with_channel(
    plant: Structure, pushes: Array, functions: BasisFunctions, weights: Array
) -> Structure:
    """With one more channel, of no effect as yet. ``pushes`` masks the signals before it."""
    rows = np.flatnonzero(pushes)
    plant = plant.extended("w")
    rows = np.where(rows < plant.layout.states, rows, rows + plant.layout.size - len(pushes))
    alone = len(rows) == 1  # then only the shape is to be found
    plant = plant.having(rows, plant.layout.w.stop - 1, float(alone), True)
    basis = plant.basis.plus(functions, plant.layout.channels - 1, 0.0 if alone else weights)
    return replace(plant, basis=basis)


def _coupled(fit: Fit, channel: int, direction: int) -> Fit:
    """With a channel that reads one more rho, made of corners that are free to turn."""
    basis, rho = fit.plant.basis, fit.rho[:, spread(len(fit.signals), ROWS)]
    support, own = basis.support(channel), basis.functions[basis.channels == channel]
    if (own.shapes > CORNER).any() or len(own) > 2 * KNOTS > len(own.free):
        axes = np.eye(len(rho))[support]
        own = offers.spline(axes[0], rho, KNOTS) if len(axes) == 1 else own
    support[direction] = True
    axes = np.eye(len(rho))[support]
    count = int(np.clip(len(fit.data) // ROWS_PER_CORNER, 2 * len(axes), MOST_CORNERS))
    fan = offers.fan(axes @ rho, count) @ axes
    centres = np.sin(np.arange(count) ** 2)  # scattered within a deviation of the mean
    return with_functions(
        fit, channel, own.apart() + offers.group(fan, CORNER, centres, 0.5).apart()
    )


def rearranged(fit: Fit) -> Iterator[Fit]:
    """With a channel that reads another rho too, or with a channel more or fewer."""
    plant, at = fit.plant, fit.plant.layout
    for channel in range(at.channels):
        for direction in np.flatnonzero(~plant.basis.support(channel)).tolist():
            if (start := _coupled(fit, channel, direction)).plant.is_allowed():
                yield start
    yield from (start for start in narrower(fit) if start.plant.dimension == at.directions)
    for evidence in _evidence(fit):
        if evidence.placement.pushes.sum() == 1:
            continue
        for axis, rho in zip(np.eye(at.directions), evidence.signals[:, at.rho].T, strict=True):
            _, functions, weights = evidence.shape(unit_rows(evidence.X @ rho))
            more = _with_channel(
                plant, evidence.placement.pushes, functions.over(axis[None]), weights
            )
            if more.is_allowed():
                yield fit.having(more)


def narrower(fit: Fit) -> Iterator[Fit]:
    """Without one of the channels, or with a rho replaced by what the others say of it."""
    plant, at = fit.plant, fit.plant.layout
    for channel in range(at.channels):
        fewer = plant.without("w", channel)
        for unused in np.flatnonzero(~fewer.basis.functions.directions.any(axis=0))[::-1]:
            fewer = fewer.without("rho", unused)
        yield fit.having(fewer)
    rho = fit.rho
    for direction in range(at.directions if at.directions > 1 else 0):
        others = np.delete(np.arange(at.directions), direction)
        X = np.vstack([np.ones(rho.shape[1]), rho[others]])
        mapping = np.eye(at.directions)
        shift, *slopes = solve(ridged(X @ X.T, 1e-9 * X.shape[1]), X @ rho[direction])
        mapping[direction, others], mapping[direction, direction] = slopes, 0
        offset = shift * np.eye(at.directions)[direction]
        merged = replace(plant, basis=plant.basis.over(mapping, offset))
        linear = plant.matrix[at.w, at.rho]
        merged = merged.having(at.w, at.one, plant.matrix[at.w, at.one] + linear @ offset)
        merged = merged.having(at.w, at.rho, linear @ mapping).without("rho", direction)
        if merged.is_allowed():
            yield fit.having(merged)
