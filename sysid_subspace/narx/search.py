"""Choose lags, directions and the kind of f by held-out error."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from .._arrays import Array
from ..dynamics.training import Training
from ..regression.held_out import (
    CLEAR_GAIN,
    Comparison,
    compare,
    correlation_time,
    rms,
    score,
    whitened,
)
from ..regression.units import CORNER
from . import moves
from .predictor import Frame, LagSets, Predictor

MOST_Y_LAGS = 10
MOST_REGRESSORS = 60
MOST_DIRECTIONS = 4
SAMPLES_PER_PARAMETER = 4
PIECE = 0.01  # the share of RMSE that each spline, step or corner must buy: polynomials read and extend better
SLOW_LAG = 0.4  # the price of a lag, times the number of independent samples
UNEXCITED_LAG = 0.2  # and of one that a smooth input cannot tell from its neighbour
IN_SAMPLE = 0.3  # the fitted error's weight: held-out folds alone miss what happens only once
SHORT = 5000  # samples times signals: below this, the search follows two orders at once
RIVALS = 60
BEYOND_DRIFT = 0.35  # a gain in RMSE that a chance fit to a drift does not reach
RUNAWAY = 0.5  # the price of a model that runs away under inputs like its own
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
    integrates: tuple[int, ...] = ()  # the outputs that are held to integrate exactly
    lag_price: float = 0.0
    stray: float = np.inf  # how far a nonlinear model may go under fresh inputs
    rivals: list[Candidate] = field(default_factory=list)  # the best so far, on a short record
    frames: dict[LagSets, Frame] = field(default_factory=dict)

    def frame(self, lags: LagSets) -> Frame:
        if lags not in self.frames:
            self.frames[lags] = Frame(self.training, lags, self.integrates)
        return self.frames[lags]

    def judged(self, predictor: Predictor, iterations: int = 15) -> Candidate:
        """Fit a predictor, weigh its units, and score it on held-out folds."""
        self.bar.update()
        if len(predictor.expansion.units):
            predictor = predictor.refined(iterations // 2).weighed()[0]
        predictor = predictor.refined(iterations)
        if not predictor.bounded:
            return Candidate(predictor, np.full(predictor.errors.shape, np.inf), np.inf)
        errors, freedom = predictor.held_out()
        total = (1 - IN_SAMPLE) * score(errors, freedom, self.floor)
        total += IN_SAMPLE * score(predictor.errors, freedom, self.floor)
        total += freedom * SAMPLES_PER_PARAMETER > errors.size and len(predictor.frame.lag) > 1
        candidate = Candidate(predictor, errors, total + self._surcharge(predictor))
        if errors.size <= SHORT:
            self.rivals = sorted([*self.rivals, candidate], key=lambda rival: rival.score)[:RIVALS]
        return candidate

    def _surcharge(self, predictor: Predictor) -> float:
        """For the risks that held-out folds of the same record do not show, in log RMSE."""
        frame, shape = predictor.frame, predictor.expansion
        total = CLEAR_GAIN * (0 in frame.lag)
        total += self.lag_price * len(frame.lag) * (1 + shape.dimension / 2)
        for lags, stride in zip(
            frame.lags[self.training.outputs :], self.training.strides, strict=True
        ):
            total += UNEXCITED_LAG * (2 * np.diff(lags) < stride).sum()
        total += PIECE * len(set(shape.units.groups[shape.units.shapes <= CORNER]))
        strays = shape.dimension > 0 and predictor.excursion() > self.stray
        growth = (predictor if self.earliest else predictor.running_free()).growth()
        may_integrate = self.earliest or self.training.wanders
        return total + RUNAWAY * (strays or growth > (12 if may_integrate else 3))

    def compare(self, incumbent: Candidate, challenger: Candidate) -> Comparison:
        return compare(incumbent.errors, challenger.errors, self.floor)

    def from_one_step(self, lags: LagSets, dimension: int) -> Predictor:
        frame = self.frame(lags)
        expansion = moves.from_one_step(frame, dimension, self.rng)
        return (
            frame.predictor(expansion, 1.0) if self.observes else moves.released(frame, expansion)
        )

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

    def admits(self, lags: LagSets, chosen: LagSets) -> bool:
        """Whether these lags keep to the given ones, and add no feedthrough to the chosen ones."""
        return all(
            own == given if given is not None else 0 not in own or 0 in other
            for own, other, given in zip(lags, chosen, self.given, strict=True)
        )

    def _allowed(self, lags: LagSets) -> bool:
        outputs, size = self.training.outputs, sum(map(len, lags))
        if all(given is not None for given in self.given):
            return True
        for source, (chosen, given) in enumerate(zip(lags, self.given, strict=True)):
            first, last = (1, MOST_Y_LAGS) if source < outputs else (self.earliest, np.inf)
            if given is None and chosen:
                if not first <= chosen[0] <= chosen[-1] <= min(last, self.training.history):
                    return False
        return (
            all(lags[o] for o in self.integrates)
            and any(lags[outputs:])
            and size <= MOST_REGRESSORS
        )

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
        for lags in self.strided():
            found[lags] = self.judged(self.from_one_step(lags, 0))
        return list(found.values())

    def strided(self) -> list[LagSets]:
        """For smooth inputs in open loop, lags spaced out over the whole history."""
        if self.earliest or self.training.strides.max() == 1:
            return []
        strides = [1] * self.training.outputs + self.training.strides.tolist()
        rungs = (
            tuple(
                tuple(range(stride // 2, self.training.history + 1, stride))
                if stride > 1 and given is None
                else own
                for own, stride, given in zip(lags, strides, self.given, strict=True)
            )
            for lags in self.ladder((1, 2), self.delays)
        )
        return [lags for lags in rungs if self._allowed(lags)]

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

    def widened(self, seed: Candidate) -> Candidate:
        """The best model found with one direction more than the seed, before any polish."""
        starts = [self.from_one_step(seed.lags, seed.dimension + 1)]
        if seed.score < np.inf:
            starts += moves.widened(seed.predictor, 2, self.rng)
        return best_of(map(self.judged, starts))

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
        """The best model of each dimension, up to the given one or until more stop paying."""
        seeds, baseline = self._linear_stage()
        best, chosen = [seeds[0]], seeds[0]
        comparisons: list[Comparison | None] = [None]
        for q in range(1, 1 + (MOST_DIRECTIONS if dimension is None else dimension)):
            rival = chosen if chosen.dimension else baseline
            if dimension is None and (rms(rival.errors) <= self.floor).all():
                break
            bar = np.inf if dimension is not None or q == 1 else best[-1].score
            if not (seeds := self._widened_seeds(seeds, bar)):
                break
            wider = seeds[0]
            if chosen is best[-1] and self._earns_place(rival, wider):
                # The gain may come from other units or lags rather than from the direction.
                narrow = self.judged(moves.narrowed(wider.predictor))
                if narrow.score < rival.score:
                    chosen = rival = best[-1] = narrow
                    baseline = narrow if q == 1 else baseline
            best.append(wider)
            comparisons.append(self.compare(rival, wider))
            if dimension is not None or self._earns_place(rival, wider):
                chosen = wider
            elif wider.score > best[-2].score - CLEAR_GAIN or q > chosen.dimension + 1:
                break
        if dimension is not None and chosen.dimension < dimension:
            raise ValueError(
                f"dimension {dimension} exceeds the independent regressors at these lags"
            )
        return Outcome(self, chosen, baseline, best, comparisons)

    def _linear_stage(self) -> tuple[list[Candidate], Candidate]:
        """Linear seeds, the best first; and the best linear model, whatever lags were given."""
        if not (orders := self.ladder((2, 1), self.delays)):
            raise ValueError("too few samples for any choice of lags")
        # Errors that wander slowly amount to a few samples, which many lags can fit by chance.
        errors = np.nan_to_num(self.from_one_step(orders[0], 0).refined(12).errors).clip(-1e6, 1e6)
        self.lag_price = SLOW_LAG * correlation_time(errors) / errors.size
        linear = self.linear_models()
        best = baseline = self.without_needless_feedthrough(self.with_best_lags(best_of(linear)))
        if any(given is not None for given in self.given):
            unbound = replace(self, given=(None,) * len(self.given))
            free = unbound.with_best_lags(best_of([best, *unbound.linear_models()]))
            free = unbound.without_needless_feedthrough(free)
            baseline = free if self.compare(best, free).useful else best
        if baseline.score < np.inf:
            self.floor = np.maximum(self.floor, FINEST * rms(baseline.errors))
            measured = np.nanmax(abs(self.training.measured))
            self.stray = 3 * max(baseline.predictor.excursion(), measured)
        # Extra lags help a linear model to mimic a nonlinearity, so low orders start too.
        orders = self.ladder((1, 2, 3), self.delays) + self.strided()
        return [best, *(m for m in linear if m.lags in orders and m.lags != best.lags)], baseline

    def _widened_seeds(self, seeds: list[Candidate], bar: float) -> list[Candidate]:
        """The best with one more direction, first; polished if it comes near the score ``bar``."""
        beam = 2 if self.training.values.size < SHORT else 1
        seeds = _distinct(map(self.widened, filter(None, map(self._with_room, seeds))))[:beam]
        if seeds and seeds[0].score < bar + 0.1 * (beam > 1):
            seeds = _distinct(map(self.polished, seeds))
        near = [seed for seed in seeds[1:] if seed.score < seeds[0].score + 0.3]
        return [*map(self.without_needless_feedthrough, seeds[:1]), *near]

    def _earns_place(self, rival: Candidate, wider: Candidate) -> bool:
        comparison = self.compare(rival, wider)
        if not (comparison.useful and wider.score < rival.score):
            return False
        if rival.dimension or comparison.gain > BEYOND_DRIFT:
            return True
        # A nonlinearity can follow a slow drift by chance, but then it explains nothing quick.
        drifts = correlation_time(rival.errors) > max(rival.errors.shape[1] / 100, 5)
        return not drifts or compare(whitened(rival.errors), whitened(wider.errors)).significant

    def _with_room(self, seed: Candidate) -> Candidate | None:
        """The seed, with a lag more of each signal if it has no room for another direction."""
        if len(seed.predictor.frame.whitening.matrix) > seed.dimension:
            return seed
        more = _changed(seed.lags, np.outer([given is None for given in self.given], (0, 1)))
        if seed.score == np.inf or not self._allowed(more):
            return None
        if len(self.frame(more).whitening.matrix) <= seed.dimension:
            return None
        return self.judged(moves.relagged(seed.predictor, self.frame(more)))


@dataclass(frozen=True, eq=False)
class Outcome:
    search: Search
    chosen: Candidate
    baseline: Candidate  # the best linear model over all the lags tried
    best: list[Candidate]  # of each dimension
    comparisons: list[Comparison | None]  # of each with the best simpler model that was kept


def _distinct(candidates: Iterable[Candidate]) -> list[Candidate]:
    """The best candidate of each order, the best first."""
    by_depth: dict[int, Candidate] = {}
    for candidate in sorted(candidates, key=lambda candidate: candidate.score):
        by_depth.setdefault(candidate.predictor.frame.depth, candidate)
    return list(by_depth.values())


def _changed(lags: LagSets, shifts: Array) -> LagSets:
    def shifted(chosen: tuple[int, ...], first: int, last: int) -> tuple[int, ...]:
        start, stop = (chosen[0], chosen[-1]) if chosen else (1, 0)
        stride = chosen[1] - chosen[0] if len(chosen) > 1 else 1
        jump = 1 if first == last else stride  # a shift of the whole, or lags more or fewer
        return (
            tuple(range(start + first * jump, stop + last * jump + 1, stride))
            if first or last
            else chosen
        )

    return tuple(
        shifted(chosen, *shift) for chosen, shift in zip(lags, shifts.tolist(), strict=True)
    )
