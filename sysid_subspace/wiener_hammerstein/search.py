"""Choose the orders, the delay and the kind of f by held-out error."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .._arrays import Array
from ..dynamics.training import Training
from ..regression import units as offers
from ..regression.held_out import best_of, score
from ..regression.least_squares import ridged, solve
from ..regression.units import AXIS, Units
from .blocks import Blocks
from .rational import Filter, shifted

Orders = tuple[tuple[int, int], tuple[int, int]]

MOST_TAPS, MOST_POLES = 40, 10
FINEST = 1e-5  # of the output's deviation: a smaller error earns no more parameters
COEFFICIENT_PRICE = 0.002  # the share of RMSE that a filter coefficient must buy
FILTER_PRICE = 5  # in log likelihood, for a filter that is more than a gain


@dataclass(frozen=True, eq=False)
class Candidate:
    blocks: Blocks
    errors: Array  # held out, (1, n)
    score: float


@dataclass(frozen=True, eq=False)
class Search:
    delay: int | None  # where the user fixed it
    bar: Any

    def judged(self, blocks: Blocks, iterations: int = 8) -> Candidate:
        self.bar.update()
        blocks = blocks.refined(iterations)
        if blocks.variance == np.inf:
            return Candidate(blocks, np.full((1, len(blocks.errors)), np.inf), np.inf)
        errors, freedom = blocks.held_out()
        filters = (not blocks.front.is_gain) + (not blocks.back.is_gain)
        total = score(errors, freedom, FINEST) + FILTER_PRICE * filters / errors.size
        total += COEFFICIENT_PRICE * (blocks.front.size + blocks.back.size)
        # A fresh copy, so that the candidate does not keep the fit's large arrays alive.
        return Candidate(replace(blocks), errors, total + (4 * freedom > errors.size))

    def linear_models(
        self, training: Training, delay: int, orders: Iterable[int]
    ) -> list[Candidate]:
        """Each is started from a model of high order, whose response is free of the noise."""
        y, u = (training.values - training.values[0] * training.starts_at_rest).T
        u, most = shifted(u, delay), min(len(training.times) // 12, 30)
        smooth = Filter.fitted(u, y, 2 * most, most, rounds=1)(u)
        backs = (
            Filter.fitted(u[:6000], smooth[:6000], n, n, rounds=8) for n in orders if n <= most
        )
        starts = (Blocks.around(training, delay, Filter.finite([1]), back) for back in backs)
        return [self.judged(blocks.with_f(Units.none(1))) for blocks in starts]

    def with_best_orders(self, best: Candidate) -> Candidate:
        """Change one filter at a time for as long as the score falls."""
        sides = ("front", "back") if len(best.blocks.units) else ("back",)
        for _ in range(4):
            before = best.score
            for kind in ("rebuilt", "simpler", "richer", "simpler"):
                for side in sides:
                    best = self._descend(best, side, kind)
            if len(sides) == 2:
                best = best_of([best, *map(self.judged, self._exchanges(best.blocks))])
            if best.score > before - 2e-3:
                break
        return best

    def _descend(self, best: Candidate, side: str, kind: str) -> Candidate:
        for _ in range(MOST_TAPS if kind == "simpler" else 3):
            blocks = best.blocks
            current = getattr(blocks, side)
            source = blocks.source if side == "front" else blocks.bent
            others = current.rebuilt(source) if kind == "rebuilt" else getattr(current, kind)()
            trials = [
                replace(blocks, delay=blocks.delay + shed, **{side: other})
                for other, shed in others
                if self._allowed(other, blocks.delay + shed)
            ]
            if kind != "richer":
                trials.sort(key=lambda trial: trial.variance)
            for trial in trials:
                # A few steps tell most hopeless trials, at a fraction of the cost.
                trial = trial.refined(10 if kind == "rebuilt" else 2, 1e-3)
                hopeful = trial.variance < blocks.variance * (1 if kind == "richer" else 3)
                if hopeful and (candidate := self.judged(trial)).score < best.score:
                    best = candidate
                    break
            else:
                break
        return best

    def _allowed(self, other: Filter, delay: int) -> bool:
        small = len(other.b) <= MOST_TAPS and len(other.a) <= MOST_POLES + 1
        return small and len(other.taps) > 0 and delay >= 0 and self.delay in (None, delay)

    def _exchanges(self, blocks: Blocks) -> Iterator[Blocks]:
        """A sample of delay, or the most promising roots, handed from one filter to the other."""
        handed = []
        for giver, taker in (("front", "back"), ("back", "front")):
            gives, takes = getattr(blocks, giver), getattr(blocks, taker)
            if len(gives.b) > 1:
                earlier = gives.reduced(len(gives.b) - 2, len(gives.a) - 1, 1)
                yield replace(blocks, **{giver: earlier, taker: takes.padded(before=1)})
            for kind, roots in enumerate(gives.roots()):
                for index in range(len(roots)):
                    less, more = gives.roots(), takes.roots()
                    more[kind].append(less[kind].pop(index))
                    filters = {giver: Filter.of_roots(*less), taker: Filter.of_roots(*more)}
                    handed.append(refiltered(blocks, **filters))
        yield from sorted(handed, key=lambda trial: trial.variance)[:3]

    def with_best_f(self, best: Candidate) -> Candidate:
        """Try polynomials, splines, and a few steps and corners."""
        blocks = Blocks.around(
            best.blocks.training, best.blocks.delay, best.blocks.front, best.blocks.back
        )
        x, rows = blocks.hidden[None], len(blocks.errors)
        kinds = [offers.polynomial(AXIS, degree) for degree in (2, 3, 5)]
        kinds += [offers.spline(AXIS, x, knots) for knots in (6, 12, 24) if 10 * knots < rows]
        candidates = [best, *(self.judged(blocks.with_f(units)) for units in kinds)]
        sharp = blocks.with_f(Units.none(1))
        for _ in range(4):
            sharp = self.judged(sharp.with_f(sharp.units + _sharpest(sharp)), 20).blocks
            if sharp.variance == np.inf or sharp.units.crowded:
                break
            candidates.append(self.judged(sharp, 0))
        return best_of(candidates)

    def with_finer_f(self, blocks: Blocks) -> Blocks:
        """On many more samples, whose rare extremes and finer detail may pay for a long spline."""
        blocks = self.judged(blocks, 4).blocks
        splines = (offers.spline(AXIS, blocks.hidden[None], knots) for knots in (12, 24))
        return best_of(
            self.judged(trial, 3) for trial in [blocks, *map(blocks.with_f, splines)]
        ).blocks

    def with_orders(self, blocks: Blocks, orders: Orders) -> Candidate:
        """The best fit of the given orders near these blocks, wherever their first taps lie."""
        trials = []
        for skips in np.ndindex(5, 5):
            front, back = (int(skip) - 2 for skip in skips)
            if self._allowed(blocks.back, blocks.delay + front + back) or (front, back) == (0, 0):
                delay = blocks.delay + front + back if self.delay is None else self.delay
                filters = (
                    blocks.front.reduced(*orders[0], front),
                    blocks.back.reduced(*orders[1], back),
                )
                trials.append(refiltered(replace(blocks, delay=delay), *filters))
        return best_of(
            self.judged(trial, 20) for trial in sorted(trials, key=lambda t: t.variance)[:4]
        )


def refiltered(blocks: Blocks, front: Filter, back: Filter) -> Blocks:
    """With other filters of any gain, and f fitted afresh."""
    new = Blocks.around(blocks.training, blocks.delay, front, back)
    gain = blocks.hidden.std() * (1 if new.hidden @ blocks.hidden >= 0 else -1)
    return replace(new, front=new.front.scaled(gain)).with_f(blocks.units)


def _sharpest(blocks: Blocks) -> Units:
    """The step or corner that would explain most of the error."""
    features = offers.sharp_features(AXIS, blocks.hidden[None])
    rows = blocks.through_back(features.values(features.arguments(blocks.hidden[None])))[:-1]
    J = blocks.jacobian
    cross, squares = J @ rows.T, np.einsum("kn,kn->k", rows, rows)
    explained = solve(ridged(J @ J.T, 1e-9 * np.einsum("kn,kn->k", J, J)), cross)
    pulls = rows @ blocks.errors - (J @ blocks.errors) @ explained
    gains = pulls**2 / (abs(squares - (cross * explained).sum(axis=0)) + 1e-9 * squares)
    return features[np.nan_to_num(gains).argmax(keepdims=True)]
