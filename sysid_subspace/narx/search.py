"""Choose lags, directions and the kind of f by held-out error."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from .._arrays import Array
from ..dynamics.training import Training
from ..regression.held_out import CLEAR_GAIN, Comparison, compare, rms
from ..regression.units import CORNER
from . import moves
from .predictor import Frame, LagSets, Predictor

MOST_Y_LAGS = 10
MOST_REGRESSORS = 60
MOST_DIRECTIONS = 4
SAMPLES_PER_PARAMETER = 4
PRICE = 3e-4  # the share of RMSE that a parameter must buy, however long the record
PIECE = 0.01  # and that each spline, step or corner must buy: polynomials read and extend better
FINEST = 1e-3  # of the linear model's error: a smaller one counts as none


@dataclass(frozen=True, eq=False)
class Candidate:
    predictor: Predictor
    errors: Array  # held out, (outputs, n)
    score: float  # their log rms, plus the price of the parameters

    @property
    def lags(self) -> LagSets:
        return self.predictor.frame.lags

    @property
    def dimension(self) -> int:
        return self.predictor.expansion.dimension


def best_of(candidates: Iterable[Candidate]) -> Candidate:
    return min(candidates, key=lambda candidate: candidate.score)


@dataclass(eq=False)
class Search:
    """One search, by free-run errors or, if it ``observes``, by one-step prediction errors."""

    training: Training
    observes: bool
    given: tuple[tuple[int, ...] | None, ...]  # each signal's lags, where the user fixed them
    delays: list[int]
    earliest: int  # the first input lag allowed
    rng: np.random.Generator
    bar: Any
    floor: Array | float = 1e-5  # of the outputs' deviations: errors below it count as none
    frames: dict[LagSets, Frame] = field(default_factory=dict)

    def frame(self, lags: LagSets) -> Frame:
        if lags not in self.frames:
            self.frames[lags] = Frame(self.training, lags)
        return self.frames[lags]

    def judged(self, predictor: Predictor, iterations: int = 15) -> Candidate:
        """Fit a predictor, weigh its units, and score it on held-out folds."""
        self.bar.update()
        if len(predictor.expansion.units):
            predictor = predictor.refined(iterations // 2).weighed()[0]
        predictor = predictor.refined(iterations)
        count = self.training.counts.sum()
        if not predictor.bounded:
            return Candidate(predictor, np.full(predictor.errors.shape, np.inf), np.inf)
        errors, freedom = predictor.held_out()
        score = np.log(np.maximum(rms(errors), self.floor)).mean()
        score += freedom * (np.log(count) / count / 4 + PRICE / len(errors))
        score += CLEAR_GAIN * (0 in predictor.frame.lag)
        units = predictor.expansion.units
        score += PIECE * len(set(units.groups[units.shapes <= CORNER]))
        crowded = freedom * SAMPLES_PER_PARAMETER > count and len(predictor.frame.lag) > 1
        return Candidate(predictor, errors, np.inf if np.isnan(score) else score + crowded)

    def compare(self, incumbent: Candidate, challenger: Candidate) -> Comparison:
        return compare(incumbent.errors, challenger.errors, self.floor)

    def from_one_step(self, lags: LagSets, dimension: int) -> Predictor:
        frame = self.frame(lags)
        expansion = moves.from_one_step(frame, dimension, self.rng)
        return frame.predictor(expansion, 1.0) if self.observes else moves.released(frame, expansion)

    def ladder(self, orders: Iterable[int], delays: list[int]) -> list[LagSets]:
        """For each order, that many lags of each signal that the user left free."""
        starts = [1] * self.training.outputs + [max(delay, self.earliest) for delay in delays]
        rungs = (
            tuple(
                tuple(range(start, start + order + (start == 0))) if given is None else given
                for start, given in zip(starts, self.given, strict=True)
            )
            for order in orders
        )
        return [lags for lags in dict.fromkeys(rungs) if self._allowed(lags)]

    def _allowed(self, lags: LagSets) -> bool:
        outputs, size = self.training.outputs, sum(map(len, lags))
        if all(given is not None for given in self.given):
            return True
        for source, (chosen, given) in enumerate(zip(lags, self.given, strict=True)):
            first, last = (1, MOST_Y_LAGS) if source < outputs else (self.earliest, np.inf)
            if given is None and chosen:
                if not first <= chosen[0] <= chosen[-1] <= min(last, self.training.history):
                    return False
        return any(lags[outputs:]) and size <= MOST_REGRESSORS

    def linear_models(self) -> list[Candidate]:
        """Linear models of rising order, at the probed delays and at none."""
        found: dict[LagSets, Candidate] = {}
        for delays in (self.delays, [1] * len(self.delays)):
            line: list[Candidate] = []
            for lags in self.ladder((1, 2, 3, 4, 6, 8), delays):
                if lags not in found:
                    starts = [self.from_one_step(lags, 0)]
                    if line and line[-1].score < np.inf:
                        starts.append(moves.relagged(line[-1].predictor, self.frame(lags)))
                    fitted = (start.refined(12) for start in starts)
                    found[lags] = self.judged(min(fitted, key=lambda p: p.cost))
                line.append(found[lags])
                if len(line) > 3 and best_of(line) in line[:-2]:
                    break
        return list(found.values())

    def with_best_lags(self, best: Candidate) -> Candidate:
        """Lengthen, shorten and shift the free lags for as long as the score falls."""
        tried, improved = {best.lags}, best.score < np.inf
        while improved and len(tried) < 80:
            improved = False
            for change in self._lag_changes():
                while (lags := _changed(best.lags, change)) not in tried and self._allowed(lags):
                    tried.add(lags)
                    if len((frame := self.frame(lags)).whitening.matrix) < max(best.dimension, 1):
                        break
                    trial = self.judged(moves.relagged(best.predictor, frame), 8)
                    if trial.score >= best.score:
                        break
                    best, improved = trial, True
        return best

    def _lag_changes(self) -> Iterator[Array]:
        """Shifts, (signals, 2), of each signal's first and last lag."""
        free = np.array([given is None for given in self.given])
        outputs = free & (np.arange(len(free)) < self.training.outputs)
        inputs = [row for row in np.diag(free & ~outputs) if row.any()]
        for signals in (free, outputs, *inputs):
            yield from (np.outer(signals, (0, last)) for last in (-1, 1, 3))
        for signals in inputs:
            yield from (np.outer(signals, shift) for shift in ((1, 0), (-1, 0), (1, 1), (-1, -1)))

    def polished(self, best: Candidate) -> Candidate:
        """Alternate between the lags and the kind of f."""
        for sweep in range(2):
            if best.score == np.inf:
                break
            before = best
            best = best_of([best, *map(self.judged, moves.other_kinds(best.predictor))])
            for _ in range(2 * best.dimension):
                richer = best_of(map(self.judged, moves.richer(best.predictor)))
                if richer.score >= best.score or richer.predictor.expansion.units.crowded:
                    break
                best = richer
            if sweep and best is before:
                break
            before, best = best, self.with_best_lags(best)
            if best is before:
                break
        return best

    def widened(self, seeds: list[Candidate]) -> Candidate:
        """The best model found with one direction more than the seeds, before any polish."""
        starts = []
        for seed in seeds:
            if len(seed.predictor.frame.whitening.matrix) > seed.dimension:
                starts.append(self.from_one_step(seed.lags, seed.dimension + 1))
                if seed.score < np.inf:
                    starts += moves.widened(seed.predictor, 2, self.rng)
        return best_of(self.judged(start) for start in starts)

    def without_needless_feedthrough(self, best: Candidate) -> Candidate:
        lags = tuple(
            (tuple(lag for lag in chosen if lag) or (1,)) if given is None and chosen else chosen
            for chosen, given in zip(best.lags, self.given, strict=True)
        )
        if lags == best.lags or best.score == np.inf or sum(map(len, lags)) < best.dimension:
            return best
        rival = self.judged(moves.relagged(best.predictor, self.frame(lags)))
        return best if self.compare(rival, best).useful else rival

    def run(self, dimension: int | None) -> "Outcome":
        linear = self.linear_models()
        if not linear:
            raise ValueError("too few samples for any choice of lags")
        best = [self.without_needless_feedthrough(self.with_best_lags(best_of(linear)))]
        baseline = best[0]
        if any(given is not None for given in self.given):
            unbound = replace(self, given=(None,) * len(self.given))
            free = unbound.with_best_lags(best_of([baseline, *unbound.linear_models()]))
            free = unbound.without_needless_feedthrough(free)
            baseline = free if self.compare(baseline, free).useful else baseline
        if baseline.score < np.inf:
            self.floor = np.maximum(self.floor, FINEST * rms(baseline.errors))

        chosen, rival = best[0], baseline
        comparisons: list[Comparison | None] = [None]
        for q in range(1, 1 + (MOST_DIRECTIONS if dimension is None else dimension)):
            seeds = self._seeds(best[-1], linear)
            if not seeds or dimension is None and (rms(rival.errors) <= self.floor).all():
                break
            wider = self.widened(seeds)
            if dimension is not None or q == 1 or wider.score < best[-1].score:
                wider = self.without_needless_feedthrough(self.polished(wider))
            if q > 1 and wider.score < np.inf and self.compare(rival, wider).useful:
                # The gain may come from other units or lags rather than from the direction.
                narrow = self.judged(moves.narrowed(wider.predictor))
                if chosen is best[-1] and narrow.score < chosen.score:
                    chosen = rival = best[-1] = narrow
            best.append(wider)
            comparisons.append(comparison := self.compare(rival, wider))
            if dimension is not None or comparison.useful and wider.score < rival.score:
                chosen = rival = wider
            elif wider.score > best[-2].score - CLEAR_GAIN or q > chosen.dimension + 1:
                break
        return Outcome(self, chosen, baseline, best, comparisons)

    def _seeds(self, last: Candidate, linear: list[Candidate]) -> list[Candidate]:
        """Extra lags help a linear model to mimic a nonlinearity, so low orders start too."""
        seeds = [last]
        if last.dimension == 0:
            orders = self.ladder((1, 2, 3), self.delays)
            seeds += [model for model in linear if model.lags in orders and model.lags != last.lags]
        elif len(last.predictor.frame.whitening.matrix) == last.dimension and last.score < np.inf:
            more = _changed(last.lags, np.outer([given is None for given in self.given], (0, 1)))
            if more != last.lags and self._allowed(more):
                seeds = [self.judged(moves.relagged(last.predictor, self.frame(more)))]
        return [s for s in seeds if len(s.predictor.frame.whitening.matrix) > s.dimension]


@dataclass(frozen=True, eq=False)
class Outcome:
    search: Search
    chosen: Candidate
    baseline: Candidate  # the best linear model over all the lags tried
    best: list[Candidate]  # of each dimension
    comparisons: list[Comparison | None]  # of each with the best simpler model that was kept


def _changed(lags: LagSets, shifts: Array) -> LagSets:
    def shifted(chosen: tuple[int, ...], first: int, last: int) -> tuple[int, ...]:
        start, stop = (chosen[0], chosen[-1]) if chosen else (1, 0)
        return tuple(range(start + first, stop + last + 1)) if first or last else chosen

    return tuple(shifted(chosen, *shift) for chosen, shift in zip(lags, shifts.tolist(), strict=True))
