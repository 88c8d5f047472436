"""First guesses: at a linear model, and in three ways at the two filters."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import product

import numpy as np

from .._arrays import Array, spread
from ..estimation.data import EstimationData
from ..estimation.noise import Noise
from ..regression import functions as offers
from ..regression.functions import AXIS, BasisFunctions
from ..regression.least_squares import ridged, solve
from ..regression.whitening import Whitening, unit_rows
from ..structure.methods import decompose
from ..structure.starts import candidate_directions
from .banded import Filters, filters_from_subspace
from .blocks import Blocks
from .rational import Filter, history, shifted
from .structure import blocks_of, start_at

MOST_SPLITS = 400
TAPS = 20  # of each long finite filter
FEWEST_ROWS = 40  # that can show a subspace


def rough(data: EstimationData, delay: int, front: Filter, back: Filter, knots: int = 6) -> Blocks:
    """These filters around a short spline."""
    blocks = Blocks.around(data, delay, front, back)
    knots = int(np.clip(len(data.rows) // 20, 3, knots))
    return blocks.with_f(offers.spline(AXIS, blocks.hidden[None], knots))


def linear(data: EstimationData, delay: int, orders: Iterable[int]) -> Iterator[Blocks]:
    """Each is taken from a model of high order, whose response is free of the noise."""
    y, u = (data.values - data.values[0] * data.barely_excited).T
    u, most = shifted(u, delay), min(len(data) // 12, 30)
    smooth = Filter.fitted(u, y, 2 * most, most, rounds=1)(u)
    for order in (order for order in orders if order <= most):
        back = Filter.fitted(u[:6000], smooth[:6000], order, order, rounds=8)
        yield Blocks.around(data, delay, Filter.finite([1]), back).with_f(BasisFunctions.none(1))


def _best_taps(blocks: Blocks, lags: Array) -> Filter:
    """The finite output filter with these taps for which some cubic f fits best."""
    times, x = blocks.data.rows, blocks.hidden
    powers = np.array([x, x * x - 1, x * (x * x - 3)])
    rows = np.vstack([history(power, lags[-1] + 1)[lags][:, times] for power in powers])
    rows -= rows.mean(axis=1, keepdims=True)
    gram = rows @ rows.T
    by_power = solve(ridged(gram, 1e-3 * gram.diagonal()), rows @ blocks.data.values[times, 0])
    taps = np.zeros(lags[-1] + 1)
    taps[lags] = np.linalg.svd(by_power.reshape(3, -1) * powers.std(axis=1)[:, None])[2][0] + 1e-9
    return Filter.finite(taps)


def from_filters(data: EstimationData, filters: Filters) -> Blocks:
    """The last steps of the paper's route: the output filter's coefficients, and f."""
    delay, front = filters.taps[0], Filter.finite(filters.coefficients)
    back = _best_taps(
        Blocks.around(data, delay, front, Filter.finite([1])), np.array(filters.taps) - delay
    )
    return rough(data, delay, front, back)


def from_subspace(data: EstimationData, delay: int, rng: np.random.Generator) -> Iterator[Blocks]:
    """The paper's route, which serves where few lags hold the whole response."""
    times = data.rows[spread(len(data.rows), 600)]
    Z = history(shifted(data.values[:, 1], delay), 6)[:, times].T
    if len(times) > FEWEST_ROWS and not len(Whitening.of(Z).dependences):
        found = decompose(Z, data.values[times, 0], rng=rng)
        if found.dimension and (filters := filters_from_subspace(found.M)).fits:
            yield from_filters(
                data, replace(filters, taps=tuple(delay + tap for tap in filters.taps))
            )


def from_splits(linear: Blocks, count: int, rng: np.random.Generator) -> list[Blocks]:
    """The most promising ways to share a linear model's poles and zeros between the filters."""
    zeros, poles = linear.back.roots()
    roots = len(zeros) + len(poles)
    if 2**roots <= MOST_SPLITS:
        shares = np.array(list(product([False, True], repeat=roots)), dtype=bool)
    else:
        shares = rng.random((MOST_SPLITS, roots)) < 0.5
    few = linear.data.excerpt(2500)

    def split(share: Array, data: EstimationData) -> Blocks:
        front, back = (
            Filter.of_roots(
                [zero for zero, taken in zip(zeros, side, strict=False) if taken],
                [pole for pole, taken in zip(poles, side[len(zeros) :], strict=True) if taken],
            )
            for side in (share, ~share)
        )
        return rough(data, linear.delay, front, back, 4 if data is few else 6)

    ranked = sorted(shares, key=lambda share: split(share, few).variance)
    ends = [np.zeros(roots, bool), np.ones(roots, bool)]  # Hammerstein and Wiener
    return [split(share, linear.data) for share in [*ranked[:count], *ends]]


def from_nonlinear_part(
    data: EstimationData, delay: int, rng: np.random.Generator
) -> Iterator[Blocks]:
    """Long finite filters fitted to what no linear model explains, then cut down.

    This is the subspace route for many taps: M stays banded, and f is one scalar function. It
    needs no linear response, so it also finds an even f; and with that response left free, no
    root can get stuck in the wrong filter.
    """
    times, taps = data.rows, int(np.clip(len(data.rows) // 25, 3, TAPS))
    delay = max(delay - taps // 4, 0)
    lags = history(shifted(data.values[:, 1], delay), 3 * taps)[:, times]
    y = data.values[times, 0]
    rest = y - solve(ridged(lags @ lags.T, 1e-9 * len(y)), lags @ y) @ lags
    values = data.values.copy()
    values[times, 0] = rest = rest - rest.mean()
    target = replace(data, values=values)

    window = lags[:taps].T + 0.03 * rng.normal(size=(len(times), taps))  # damps unexcited bands
    whitening = Whitening.of(window)
    X = whitening(window)
    hints = np.vstack([unit_rows(X @ y), whitening.directions(np.eye(taps))])
    guesses = []
    for direction in candidate_directions(X, rest[None], hints, 3, rng):
        response = direction @ whitening.matrix
        lead = int(abs(response).argmax()) - taps // 3  # room on both sides of each peak
        front = Filter.finite(shifted(response, -lead) + 1e-9)
        blocks = Blocks.around(target, delay + lead - taps // 2, front, Filter.finite([1]))
        back = _best_taps(blocks, np.arange(taps + taps // 4))
        guess = start_at(rough(target, blocks.delay, front, back, 5), Noise())
        guesses.append(guess.optimised(6, tolerance=2e-3))
    best = min(guesses, key=lambda fit: fit.point.cost).optimised(15, tolerance=1e-3)
    yield from _cut_down(blocks_of(best), data)


def _cut_down(best: Blocks, data: EstimationData) -> Iterator[Blocks]:
    """Causal filters, finite and recursive, from long ones that have noise at their ends."""
    for least in (0.04, 0.15):
        (first, front), (second, back) = (_cut(f.b, least) for f in (best.front, best.back))
        while (onset := best.delay + first + second) < 0 and len(front) + len(back) > 2:
            if len(back) == 1 or (len(front) > 1 and abs(front[0]) < abs(back[0])):
                first, front = first + 1, front[1:]
            else:
                second, back = second + 1, back[1:]
        forms = (
            [Filter.finite(cut), Filter.finite(long.b[start:]).reduced(3, 3)]
            for cut, long, start in ((front, best.front, first), (back, best.back, second))
        )
        for before, after in product(*forms):
            yield rough(data, max(onset, 0), before, after)


def _cut(taps: Array, least: float) -> tuple[int, Array]:
    """Where the taps first reach a share ``least`` of the largest, and all up to the last such."""
    taps = taps / abs(taps).max()
    kept = np.flatnonzero(abs(taps) > least)
    return int(kept[0]), taps[kept[0] : kept[-1] + 1]
