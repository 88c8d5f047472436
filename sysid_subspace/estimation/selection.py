"""Grow the dimension across the families, for as long as a direction earns its place."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Protocol

import numpy as np

from ..regression.held_out import CLEAR_GAIN, Comparison, best_of, rms
from . import directions
from .data import EstimationData
from .effort import step_cost
from .final_fit import on_all_samples
from .fit import Fit
from .noise import Noise, random_walk
from .score import Candidate, comparison, plainest
from .search import BRIEF_EFFORT, COSTLY_STEP, DESCENT_EFFORT, OUT_OF_REACH, Search
from .stability import drifts, is_slow

MOST_DIRECTIONS = 4
FINEST = 1e-3  # of the linear model's error: a smaller one counts as none
# Likewise for a rate of change. A plant that integrates is run along a few smooth moves, and a
# finer fit learns those moves.
FINEST_RATE = 0.1
FIRST_DESCENT = 500  # steps: a later direction may undo what a longer one would gain
LONG_RECORD = 10  # times the samples of the search
STARTS = 8  # directions tried from each seed
PLAINER = 0.75  # of the best linear model's parameters: the most of a second seed
FAR = 0.3  # in score: a plainer seed that lags by more is dropped
DECISIVE = 25  # in log likelihood: a gain that needs no test along the record
WORTH_A_DESCENT = 0.008  # in score: a start that gains less is seldom brought to a clear gain


class Family(Protocol):
    def linear(self, search: Search, noise: Noise, lead: Candidate | None) -> list[Candidate]:
        """Linear models of rising order. ``lead`` is the best that other families have found."""

    def wider(
        self, search: Search, seeds: list[Candidate], others: list[Candidate]
    ) -> Iterable[Fit]:
        """The family's own starts with a direction more than its seeds, as ``others`` have."""


@dataclass(eq=False)
class Selection:
    search: Search
    families: Sequence[Family]
    dimension: int | None  # where the user gave it
    #: for each family, its best candidate of each dimension
    best: list[dict[int, Candidate]] = field(default_factory=list)
    seeds: list[list[Candidate]] = field(default_factory=list)
    rival: Candidate | None = None  # the best linear model outside what the user gave

    @classmethod
    def of_linear(
        cls,
        families: Sequence[Family],
        rivals: Sequence[Family],
        dimension: int | None,
        search: Search,
        noises: list[Noise],
    ) -> Selection:
        """Search the families' linear models. The ``rivals`` only compete for the baseline."""
        selection, floor = cls(search, families, dimension), search.floor
        selection._linear(noises)
        if search.may_fit_rates and drifts((linear := selection.candidates[0]).fit):
            order = max(linear.fit.plant.layout.states, 2 * linear.fit.data.outputs)
            afresh = replace(search, floor=floor, tried=[], most_order=order)
            by_rate = cls(afresh, families, dimension)
            by_rate._linear([walk := random_walk(linear.fit.data.outputs)])
            # Or else the sensor only wanders. Feedback may bias an integrator into a slow pole.
            fit = by_rate.candidates[0].fit
            if fit.plant.integrators or (fit.data.feedback and is_slow(fit)):
                selection, noises = by_rate, [walk]
        lead = selection.candidates[0]
        for family in rivals:
            if ladder := [own for noise in noises for own in family.linear(search, noise, lead)]:
                found = _taken_further(search, plainest(ladder), lead)
                selection.rival = best_of(filter(None, [selection.rival, found]))
        return selection

    @property
    def candidates(self) -> list[Candidate]:
        """The best of each dimension."""
        dimensions = sorted({dimension for own in self.best for dimension in own})
        return list(filter(None, map(self.of_dimension, dimensions)))

    @property
    def baseline(self) -> Candidate:
        """The best linear model."""
        own = self.candidates[0]
        return self.rival if self.rival and self.compare(own, self.rival).useful else own

    def of_dimension(self, dimension: int) -> Candidate | None:
        found = [own[dimension] for own in self.best if dimension in own]
        return min(found, key=lambda candidate: candidate.merit, default=None)

    def compare(self, incumbent: Candidate, challenger: Candidate) -> Comparison:
        return comparison(incumbent, challenger, self.search.floor)

    @property
    def chosen(self) -> Candidate:
        """The best candidate whose directions clearly beat every simpler one."""
        chosen, *others = self.candidates
        if self.dimension is not None:
            return self.candidates[-1]
        for wider in others:
            simpler = chosen if chosen.dimension else self.baseline
            margin = min(wider.optimism, 1) / 2 if chosen.dimension else 0
            if wider.merit < simpler.merit - margin and clearly_beats(wider, simpler, self.search):
                chosen = wider
        return chosen

    def offer(self, candidate: Candidate) -> None:
        """Take a candidate from elsewhere into account."""
        found = self.search.descended(candidate, 1)
        self.best.append({candidate.dimension: found if _replays(found, candidate) else candidate})

    def final_fits(self, whole: EstimationData) -> tuple[Fit, Fit]:
        """The chosen model and the baseline on all samples. One that fails there is dropped."""
        search = self.search
        linear = on_all_samples(search, self.baseline, whole)
        while (chosen := self.chosen) is not self.baseline:
            fit = on_all_samples(search, chosen, whole)
            is_final = chosen.fit.data is whole or self.dimension or not chosen.dimension
            if is_final or search.rough_score(fit) < search.rough_score(linear) + CLEAR_GAIN:
                return fit, linear
            for own in self.best:
                own.pop(chosen.dimension, None)
        return linear, linear

    def _linear(self, noises: list[Noise]) -> None:
        self.search.announce("Linear models")
        ladders: list[list[Candidate]] = []
        lead: Candidate | None = None
        for family in reversed(self.families):  # the last is the quickest on many signals
            ladders.insert(0, ladder := [])
            for noise in noises:
                ladder += family.linear(self.search, noise, lead)
                lead = min(filter(None, [lead, *ladder]), key=lambda own: own.score, default=None)
        if lead is not None and step_cost(lead.fit) > COSTLY_STEP:
            level = [
                own for own in ladders if own and best_of(own).score <= lead.score + CLEAR_GAIN
            ]
            kept = min(level, key=lambda ladder: plainest(ladder).fit.parameters)
            ladders = [ladder if ladder is kept else [] for ladder in ladders]
        for ladder in ladders:
            if lead is None or not ladder:
                self.best.append({})
                self.seeds.append([])
                continue
            best = _taken_further(self.search, plainest(ladder), lead)
            self.best.append({0: best})
            # Extra states help a linear model to mimic a nonlinearity, so low orders start too.
            lower = [own for own in ladder if own.fit.parameters < PLAINER * best.fit.parameters]
            near = [own for own in lower if own.score < best_of(lower).score + OUT_OF_REACH]
            self.seeds.append([best, *[own for own in near if own.score < best.score + FAR][:1]])
        if not self.candidates:
            raise ValueError("too few samples for any model of this family")
        floor = (FINEST_RATE if noises[0].is_random_walk else FINEST) * np.nan_to_num(
            rms(self.chosen.errors), posinf=0
        )
        self.search.floor = np.maximum(self.search.floor, floor)

    def grow(self) -> None:
        """Add directions, up to the given dimension or for as long as they gain."""
        search, dimension = self.search, self.dimension
        for q in range(1, 1 + (MOST_DIRECTIONS if dimension is None else dimension)):
            before = self.chosen
            is_exact = (rms(before.errors) <= search.floor).all()
            if dimension is None and (is_exact or (q > 1 and search.is_exhausted)):
                break
            search.announce(f"Dimension {q}", before)
            self._widen(q, np.inf if dimension else before.merit)
            wider, narrower = self.of_dimension(q), self.of_dimension(q - 1)
            if wider is None or narrower is None:
                break
            stalled = wider.merit > narrower.merit - max(CLEAR_GAIN, wider.optimism / 2)
            if (
                dimension is None
                and self.chosen.dimension < q
                and (stalled or self.chosen.dimension < q - 1)
            ):
                break
        if dimension is not None and self.of_dimension(dimension) is None:
            raise ValueError(f"dimension {dimension} exceeds the independent regressors")
        if not (chosen := self.chosen).is_settled and not search.is_exhausted:
            self.best.append({chosen.dimension: search.descended(chosen)})

    def _widen(self, q: int, bar: float) -> None:
        """Race each family's starts of dimension q, and take the leading families further."""
        search = self.search
        raced: dict[int, list[Candidate]] = {}
        for index, seeds in enumerate(self.seeds):
            rough = search.rough_score(self.chosen.fit) + OUT_OF_REACH if bar < np.inf else bar
            others = [own[0] for own in raced.values() if search.rough_score(own[0].fit) < rough]
            within_reach = seeds and (q == 1 or others or seeds[0].merit < bar + 2 * CLEAR_GAIN)
            if within_reach and (found := self._raced(index, q, others)):
                if index + 1 < len(self.families) and self._gains(found[0], index):
                    found[0] = search.descended(found[0], 1, [search.other_orders], BRIEF_EFFORT)
                raced[index] = found
            else:
                self.seeds[index] = []
        lead = min((own[0].merit for own in raced.values()), default=np.inf)
        settled = np.inf  # the merit of the start from which another family reached white errors
        for index, (wider, *plain) in raced.items():
            is_near = wider.merit < min(lead + CLEAR_GAIN, settled - CLEAR_GAIN)
            if is_near and (bar == np.inf or self._gains(wider, index)):
                effort = np.clip(FIRST_DESCENT * step_cost(wider.fit), BRIEF_EFFORT, DESCENT_EFFORT)
                start, wider = wider, search.descended(wider, effort=effort)
                if wider.merit < bar and q - 1 in self.best[index]:
                    self._narrow(index, wider)
                if wider.is_white:
                    settled = start.merit
            self.best[index][q] = wider
            plain = [own for own in plain if _size(own) < _size(wider)]
            self.seeds[index] = [wider, *(own for own in plain if own.score < wider.score + FAR)]

    def _gains(self, wider: Candidate, index: int) -> bool:
        """Whether a start is worth a descent. In a long record, parameters are all but free."""
        seed, data = self.seeds[index][0], wider.fit.data
        if data.total > LONG_RECORD * len(data):
            fall = (seed.fit.point.misfit - wider.fit.point.misfit) / data.counts.sum()
            if fall > CLEAR_GAIN:
                return True
        return wider.merit < seed.merit - max(WORTH_A_DESCENT, seed.optimism / 4)

    def _raced(self, index: int, q: int, others: list[Candidate]) -> list[Candidate]:
        """A family's best start, and the best from its plainest seed.

        States and channels that mimic a missing direction are a poor start for the real one.
        """
        search = self.search
        if not (seeds := [seed for seed in self.seeds[index] if seed.score < np.inf]):
            return []
        search.follow(seeds[0])
        heats = [(self.families[index].wider(search, seeds, others), seeds[0])]
        heats += [(directions.wider(seed.fit, STARTS, search.rng), seed) for seed in seeds]
        plainest_starts = heats[-1][0]
        winners: list[Candidate] = []
        for own, seed in heats:
            starts = list(own)
            if search.is_rugged(seed.fit.data):
                starts += search.through_a_filter(starts)
            lead = best_of(winners) if winners else None
            rivals = [
                seed if self.dimension is None else None,
                lead if own is not plainest_starts else None,
            ]
            rival = min(filter(None, rivals), key=lambda own: own.score, default=None)
            winners += filter(None, [search.winner(starts, rival, lead)])
        return [best_of(winners), winners[-1]] if winners else []

    def _narrow(self, index: int, wider: Candidate) -> None:
        """The gain may come from other states or basis functions rather than from the direction."""
        q, best = wider.dimension - 1, self.best[index]
        starts = [start for start in directions.narrower(wider.fit) if start.plant.dimension == q]
        narrow = self.search.improved(best[q], starts)
        if narrow is not best[q] and narrow.score < wider.score + 2 * CLEAR_GAIN:
            narrow = self.search.descended(narrow, 1)
        best[q] = narrow


def clearly_beats(wider: Candidate, simpler: Candidate, search: Search) -> bool:
    """Whether a direction earns its place.

    Under a noise model the errors are white, so a gain need not be spread along the record. But
    predictions say little of how much better or worse the plant is. A known loop's replay does.
    """
    found = comparison(simpler, wider, search.floor)
    if not search.disturbed:
        return found.useful
    is_decisive = found.gain > CLEAR_GAIN and found.gain * len(wider.fit.data) > DECISIVE
    if is_decisive or found.useful:
        return _replays(wider, simpler)
    return found.gain > 0 and wider.replay_error < simpler.replay_error / 2


def _replays(candidate: Candidate, other: Candidate) -> bool:
    """Whether the record's loop runs as well again with this plant as with the other."""
    return candidate.replay_error <= (1 + CLEAR_GAIN) * other.replay_error


def _taken_further(search: Search, linear: Candidate, lead: Candidate) -> Candidate:
    """Not far: much of what a linear model can gain, it gains by mimicking a nonlinearity."""
    if linear.score < lead.score + OUT_OF_REACH:
        return search.descended(linear, effort=BRIEF_EFFORT)
    return linear


def _size(candidate: Candidate) -> int:
    return candidate.fit.plant.layout.states + candidate.fit.plant.layout.channels
