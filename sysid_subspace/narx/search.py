"""Choose lags, directions and the kind of f by held-out error."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import Any

import numpy as np

from .._arrays import Array
from ..dynamics.training import Training
from ..regression.expansion import Expansion
from ..regression.held_out import (
    CLEAR_GAIN,
    Comparison,
    best_of,
    compare,
    correlation_time,
    rms,
    score,
    whitened,
)
from ..regression.units import CORNER
from . import moves
from .frame import Frame, LagSets
from .lag_space import LagSpace, changed
from .predictor import Predictor

SEARCH_SAMPLES = 8000  # enough to see a gain of 2%; the final fit uses every sample
MOST_DIRECTIONS = 4
SAMPLES_PER_PARAMETER = 4
PIECE = 0.01  # in log RMSE, for each spline, step or corner: polynomials read and extend better
SLOW_LAG = 0.1  # the price of a lag, times the independent samples; four times this in closed loop
UNEXCITED_LAG = 0.2  # and of one that a smooth input cannot tell from its neighbour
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


@dataclass(eq=False)
class Search:
    """One search, by free-run errors or, if it ``observes``, by one-step prediction errors."""

    space: LagSpace
    rng: np.random.Generator
    bar: Any
    observes: bool = False
    floor: Array | float = 1e-5  # of the outputs' deviations: errors below it count as none
    lag_price: float = 0.0
    stray: float = np.inf  # how far a nonlinear model may go under fresh inputs
    rivals: list[Candidate] = field(default_factory=list)  # the best so far, on a short record
    one_step: dict[Frame, tuple[list[Expansion], Iterator[Expansion]]] = field(default_factory=dict)
    frames: dict[LagSets, Frame] = field(default_factory=dict)

    @property
    def training(self) -> Training:
        return self.space.training

    def frame(self, lags: LagSets) -> Frame:
        if lags not in self.frames:
            self.frames[lags] = Frame(self.training, lags, self.space.integrates)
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
        total = score(errors, freedom, self.floor)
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
        total += UNEXCITED_LAG * sum(self.space.crowded(frame.lags))
        pieces = set(shape.units.groups[shape.units.shapes <= CORNER])
        total += PIECE * len(pieces)
        if shape.dimension:
            strays = predictor.excursion() > self.stray
        else:
            strays = not self.observes and abs(predictor.poles()).max() > 1 + 1e-7
        growth = (predictor if self.space.feedback else predictor.running_free()).growth()
        may_integrate = self.space.feedback or self.training.wanders
        return total + RUNAWAY * (strays or growth > (12 if may_integrate else 3))

    def compare(self, incumbent: Candidate, challenger: Candidate) -> Comparison:
        return compare(incumbent.errors, challenger.errors, self.floor)

    def from_one_step(self, lags: LagSets, dimension: int) -> Predictor:
        frame = self.frame(lags)
        fits, more = self.one_step.setdefault(frame, ([], moves.one_step_fits(frame, self.rng)))
        fits += islice(more, max(dimension + 1 - len(fits), 0))
        expansion = fits[dimension]
        return (
            Predictor.of(frame, expansion, 1.0)
            if self.observes
            else moves.released(frame, expansion)
        )

    def linear_models(self) -> list[Candidate]:
        """Linear models of rising order, at the probed delays and at none."""
        found: dict[LagSets, Candidate] = {}
        for delayed in (True, False):
            line: list[Candidate] = []
            for lags in self.space.ladder((1, 2, 3, 4, 6, 8), delayed):
                if lags not in found:
                    starts = [self.from_one_step(lags, 0)]
                    if line and line[-1].score < np.inf:
                        starts.append(moves.relagged(line[-1].predictor, self.frame(lags)))
                    fitted = (start.refined(12) for start in starts)
                    found[lags] = self.judged(min(fitted, key=lambda p: p.cost))
                line.append(found[lags])
                if len(line) > 3 and best_of(line) in line[:-2]:
                    break
        for lags in self.space.strided():
            found[lags] = self.judged(self.from_one_step(lags, 0))
        return list(found.values())

    def with_best_lags(self, best: Candidate) -> Candidate:
        """Lengthen, shorten and shift the free lags for as long as the score falls."""
        tried, improved = {best.lags}, best.score < np.inf
        while improved and len(tried) < 80:
            improved = False
            for change in self.space.changes():
                while (lags := changed(best.lags, change)) not in tried and self.space.allows(lags):
                    tried.add(lags)
                    if len((frame := self.frame(lags)).whitening.matrix) < max(best.dimension, 1):
                        break
                    trial = self.judged(moves.relagged(best.predictor, frame), 8)
                    if trial.score >= best.score:
                        break
                    best, improved = trial, True
        return best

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

    def widened(self, seeds: Iterable[Candidate], finalists: int) -> list[Candidate]:
        """Models with one direction more than the seeds: many starts race, and a few finish."""
        starts = []
        for seed in seeds:
            starts.append(self.from_one_step(seed.lags, seed.dimension + 1))
            if seed.score < np.inf:
                starts += moves.widened(seed.predictor, 2, self.rng)
        raced = sorted((start.refined(4, tolerance=3e-3) for start in starts), key=lambda p: p.cost)
        return [self.judged(start) for start in raced[:finalists]]

    def without_needless_feedthrough(self, best: Candidate) -> Candidate:
        lags = self.space.without_feedthrough(best.lags)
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
        if not (orders := self.space.ladder((2, 1))):
            raise ValueError("too few samples for any choice of lags")
        # Errors that wander slowly amount to a few samples, which many lags can fit by chance.
        errors = np.nan_to_num(self.from_one_step(orders[0], 0).refined(12).errors).clip(-1e6, 1e6)
        self.lag_price = (
            SLOW_LAG * (4 if self.space.feedback else 1) * correlation_time(errors) / errors.size
        )
        linear = self.linear_models()
        best = baseline = self.without_needless_feedthrough(self.with_best_lags(best_of(linear)))
        if not self.space.free.all():
            unbound = replace(self, space=self.space.unbound())
            free = unbound.with_best_lags(best_of([best, *unbound.linear_models()]))
            free = unbound.without_needless_feedthrough(free)
            baseline = free if self.compare(best, free).useful else best
        if baseline.score < np.inf:
            self.floor = np.maximum(self.floor, FINEST * rms(baseline.errors))
            measured = np.nanmax(abs(self.training.measured))
            self.stray = 3 * max(baseline.predictor.excursion(), measured)
        # Extra lags help a linear model to mimic a nonlinearity, so low orders start too.
        orders = self.space.ladder((1, 2, 3)) + self.space.strided()
        return [best, *(m for m in linear if m.lags in orders and m.lags != best.lags)], baseline

    def _widened_seeds(self, seeds: list[Candidate], bar: float) -> list[Candidate]:
        """The best with one more direction, first; polished if it comes near the score ``bar``."""
        beam = 2 if self.training.values.size < SHORT else 1
        roomy = filter(None, map(self._with_room, seeds))
        seeds = _distinct(self.widened(roomy, 3 if beam == 1 else 12))[:beam]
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
        for lags in self.space.longer(seed.lags) if seed.score < np.inf else []:
            if len(self.frame(lags).whitening.matrix) > seed.dimension:
                return self.judged(moves.relagged(seed.predictor, self.frame(lags)))
        return None


@dataclass(frozen=True, eq=False)
class Outcome:
    search: Search
    chosen: Candidate
    baseline: Candidate  # the best linear model over all the lags tried
    best: list[Candidate]  # of each dimension
    comparisons: list[Comparison | None]  # of each with the best simpler model that was kept
    linear: Candidate | None = None  # a baseline from another search, to be saved in its place


def _distinct(candidates: Iterable[Candidate]) -> list[Candidate]:
    """The best candidate of each order, the best first."""
    by_depth: dict[int, Candidate] = {}
    for candidate in sorted(candidates, key=lambda candidate: candidate.score):
        by_depth.setdefault(candidate.predictor.frame.depth, candidate)
    return list(by_depth.values())
