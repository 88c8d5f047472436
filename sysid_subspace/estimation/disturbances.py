"""Disturbances as rivals to the plant's own dynamics: the noise models next to one."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from .._arrays import Array
from .data import EstimationData
from .fit import RUNAWAY, Fit
from .noise import Noise

MOST_NOISE_ORDER = 6
MOST_BREAKS = 8
HEAVY_TAIL = 4.0  # degrees of freedom
SHORTEST_LEVEL = 10  # samples between breaks
FIRST_ORDER = ((0.5, 0.5), (0.9, 0.9), (0.98, 0.2))  # starts (a, k): brief, smooth, and wandering


def first_guesses(data: EstimationData) -> list[Noise]:
    """A level for each stretch; noise that drives the plant's own modes; a disturbance apart."""
    levels = [Noise(levels=True)] if len(data.spans) > 1 else []
    return [*levels, Noise(corrects=True), Noise(arma=_first_order(data.outputs)[-1])]


def _first_order(outputs: int) -> list[Array]:
    return [np.multiply.outer(pair, np.ones((outputs, 1))) for pair in FIRST_ORDER]


def neighbours(fit: Fit) -> Iterator[Fit]:
    """Starts with a disturbance more or fewer."""
    options = list(_events(fit))
    options += [noise.white() for noise in options if noise.filters]
    options += filter_options(fit)
    return map(fit.under, options)


def filter_options(fit: Fit) -> Iterator[Noise]:
    noise, outputs = fit.noise, fit.data.outputs
    first_order = _first_order(outputs)
    if fit.plant.gain_pattern.any():
        yield replace(noise, corrects=not noise.corrects)
    if noise.order == 0:
        yield from (replace(noise, arma=arma, corrects=False) for arma in first_order)
        if noise.corrects:
            yield replace(noise, arma=first_order[1] * [[[1]], [[0]]])
    else:
        yield replace(noise, arma=noise.arma[:, :, :-1])
        if noise.order < MOST_NOISE_ORDER:
            yield replace(noise, arma=np.pad(noise.arma, ((0, 0), (0, 0), (0, 1))))
    yield replace(noise, tail=HEAVY_TAIL if noise.tail == np.inf else np.inf)


def _events(fit: Fit) -> Iterator[Noise]:
    """With or without a ramp, a level for each stretch, and a step in the level."""
    noise = fit.noise
    yield replace(noise, ramp=np.zeros(fit.data.outputs) if noise.ramp is None else None)
    if not noise.breaks and len(fit.spans) > 1:
        yield replace(noise, levels=not noise.levels)
    for place in noise.breaks:
        others = tuple(other for other in noise.breaks if other != place)
        yield replace(noise, breaks=others, levels=bool(others) or len(fit.data.spans) > 1)
    if len(noise.breaks) < MOST_BREAKS:
        for place in _likely_breaks(fit):
            yield replace(noise, breaks=tuple(sorted([*noise.breaks, place])), levels=True)
            near = [other for other in noise.breaks if abs(other - place) < len(fit.data) / 20]
            if near:
                moved = sorted({*noise.breaks, place} - {near[0]})
                yield replace(noise, breaks=tuple(moved))


def _likely_breaks(fit: Fit) -> set[int]:
    """Where the measurements' offset from the plant changes most, and where innovations jump."""
    data, at = fit.data, fit.plant.layout
    offset = np.nan_to_num(data.measured - fit.signals[:, at.y])
    inner = np.zeros(len(data), dtype=bool)
    for first, last in fit.spans:
        inner[first + SHORTEST_LEVEL : max(last - SHORTEST_LEVEL, 0)] = True
    if not inner.any() or not abs(offset).max() < RUNAWAY:
        return set()
    statistics = [change_in_mean(offset, fit.spans)]
    if fit.noise.filters:
        statistics.append((fit.point.errors**2 / fit.point.variances).sum(axis=1))
    return {int(data.places[data.rows[(statistic * inner).argmax()]]) for statistic in statistics}


def change_in_mean(series: Array, spans: Array) -> Array:
    """For each sample, the sum of squares that a new level from there would explain."""
    gains, series = np.zeros(len(series)), series / (series.std(axis=0) + 1e-30)
    for first, last in spans:
        part = series[first:last] - series[first:last].mean(axis=0)
        before = np.arange(1, len(part))
        weights = len(part) / (before * (len(part) - before))
        gains[first + 1 : last] = weights * (part.cumsum(axis=0)[:-1] ** 2).sum(axis=1)
    return gains
