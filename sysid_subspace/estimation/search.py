"""Race starts, and move from the best to its neighbours for as long as the score falls."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from .._arrays import Array, Seed
from .._cores import in_parallel, workers
from .._runtime import progress
from ..regression.held_out import CLEAR_GAIN, best_of
from . import basis_functions, directions, disturbances
from .data import EstimationData
from .effort import Effort, step_cost
from .fit import TOLERANCE, Fit
from .noise import Noise, random_walk
from .ringing import without_false_ringing
from .score import Candidate, assessed, rough_score
from .stability import instability

Move = Callable[[Fit], Iterable[Fit]]

HEAT = 4  # steps in a race's first round; a third of the starts go on, for twice as many
LEG = 20  # steps between changes of coordinates, for the winner
MOST_LEGS = 5
SCORING = 3  # steps that a score costs as much as
RUNNERS_UP = 2
OUTLOOK = 4  # times its latest gain: what a start may yet gain
HOPELESS = 0.03  # in score: a start that would still lag by more is given up
OUT_OF_REACH = 0.1  # in score: a family or a criterion that lags by more is not taken further
WORTHWHILE = 3e-3  # in score: a smaller gain ends a descent
CHANCE = 0.1  # of the optimism: likewise
IMMATERIAL = 0.02  # in log likelihood for each parameter: a smaller gain ends a fit to white noise
SWEEPS = 3  # times that a kind of move may fail
RENEWING = 3  # worthwhile gains, after which it may succeed after all
MORE_STATES = (2, 8)  # that are tried beyond the order that serves, at least and at most
FEW_INDEPENDENT = 120  # errors
FILTERED = 3  # starts that are kept after a fit through a filter
# The most effort, in seconds. Only wide or long records meet these.
ROUND_EFFORT = 1.5  # for the first half of a race's first round
RACE_EFFORT = 4.0  # for its rounds, and for the runners-up
FIT_EFFORT = 2.0  # for a winner
DESCENT_EFFORT = 6.0
BRIEF_EFFORT = 1.0  # for a descent that a later one may make needless, or that comes too late
MOST_EFFORT = 20.0  # for a search: then no direction is added
FEWEST_STARTS, FEWEST_STEPS = 5, 6  # whatever they cost
SHARED_STEP = 1.5e-3  # seconds: threads pay for fits whose steps cost more
COSTLY_STEP = 0.015  # seconds: with dearer steps, a search keeps to its likeliest path
REMEMBERED = 40  # of the fits that were tried


class _Heat(NamedTuple):
    """A start after one round of a race."""

    fit: Fit
    score: float  # a rough one
    gain: float  # over the round's latest half

    def may_beat(self, bar: float, slack: float) -> bool:
        if self.fit.stopped != "iteration limit":
            return self.score < bar
        return self.score - OUTLOOK * self.gain < bar + slack


@dataclass(eq=False)
class Search:
    """The means and the settings of one search, under one criterion."""

    rng: np.random.Generator
    bar: Any  # of progress
    effort: Effort = field(default_factory=Effort)
    tried: list[Fit] = field(default_factory=list)  # the best of them, whatever became of each
    disturbed: bool = False  # whether a descent tries other noise models
    may_fit_rates: bool = False  # whether a plant that drifts is fitted by its rate of change
    most_order: float = np.inf  # of the linear models that a search starts from
    floor: Array | float = 1e-5  # of the outputs' deviations: errors below it count as none
    # Of the latest best candidate:
    correlation_time: float = 1.0
    is_white: bool = False

    def anew(self, **settings: Any) -> Search:
        """A search that has tried nothing, and counts its own effort from here."""
        return replace(self, effort=Effort(self.effort.seconds), tried=[], **settings)

    @property
    def is_exhausted(self) -> bool:
        return self.effort.seconds > MOST_EFFORT

    def announce(self, stage: str, best: Candidate | None = None) -> None:
        """Name the stage and the best model so far in the progress bar."""
        name = f"{stage} with disturbances" if self.disturbed else stage
        self.bar.set_description_str(name, refresh=False)
        if best is not None:
            self.bar.set_postfix_str(f"best: {best}", refresh=False)

    def follow(self, best: Candidate) -> None:
        """Judge the coming starts by what this candidate's errors are like."""
        self.correlation_time, self.is_white = best.correlation_time, best.is_white

    def each[Item](self, function: Callable[[Fit], Item], fits: list[Fit]) -> list[Item]:
        """The function of each fit, on all cores where that pays."""
        self.bar.update(len(fits))
        if fits and step_cost(fits[0]) > SHARED_STEP:
            return in_parallel(function, fits)
        return list(map(function, fits))

    def optimised(self, fit: Fit, steps: int) -> Fit:
        """As :meth:`Fit.optimised`, with the effort counted."""
        immaterial = IMMATERIAL * fit.parameters / fit.data.counts.sum() if self.is_white else 0

        def counted(start: Fit) -> Fit:
            after = start.optimised(steps, tolerance=max(TOLERANCE, immaterial))
            self.effort.spend(start, after.iterations, after.trials)
            return after

        return without_false_ringing(fit, counted)

    def assessed(self, fit: Fit) -> Candidate:
        self.effort.spend(fit, SCORING)
        return assessed(fit, self.floor)

    def rough_score(self, fit: Fit) -> float:
        return rough_score(fit, self.floor, self.correlation_time)

    def _bar(self, rival: Candidate | None) -> float:
        return np.inf if rival is None else self.rough_score(rival.fit) + instability(rival.fit)

    def raced(
        self, starts: Iterable[Fit], finalists: int = 1, rival: Candidate | None = None
    ) -> list[Candidate]:
        """The most promising starts, fitted and scored, the best first.

        Those with no hope of beating a ``rival`` are left out.
        """
        return self._race(list(starts), finalists, self._bar(rival), rival)[0]

    def winner(
        self, starts: Iterable[Fit], rival: Candidate | None, lead: Candidate | None = None
    ) -> Candidate | None:
        """The best of any starts. It is fitted to the end only if it may matter.

        For that it must have hope of beating a ``rival``, and of coming within reach of a ``lead``.
        """
        bar = min(self._bar(rival), self._bar(lead) + OUT_OF_REACH)
        found, nearest = self._race(list(starts), 1, bar, rival)
        if nearest is not None and not (
            found and self.rough_score(found[0].fit) < nearest.score + HOPELESS
        ):
            found.append(self.assessed(nearest.fit.conditioned()))
        return best_of(found) if found else None

    def _race(
        self, fits: list[Fit], finalists: int, bar: float, rival: Candidate | None
    ) -> tuple[list[Candidate], _Heat | None]:
        """As :meth:`raced`, with the start that did best in any round."""
        # Where only white noise is left, a start that lags has nothing to catch up on.
        steps, slack, nearest = HEAT, 0.0 if self.is_white else HOPELESS, None
        ranking: list[_Heat] = []
        fits, limit = self._affordable(fits), self.effort.seconds + RACE_EFFORT
        while fits:
            heats = self.each(partial(self._heat, steps, bar, slack), fits)
            heats.sort(key=lambda heat: heat.score)
            self._remember(heat.fit for heat in heats)
            hopeful = [heat for heat in heats if heat.may_beat(bar, slack)]
            nearest = heats[0] if nearest is None or heats[0].score < nearest.score else nearest
            ranking = hopeful + ranking[len(fits) :]
            fits = [heat.fit for heat in hopeful[: max(finalists, len(fits) // 3)]]
            steps *= 2
            if self.effort.seconds + steps * sum(map(step_cost, fits)) > limit:
                fits = fits[:finalists]
            if len(fits) <= finalists:
                break
        finished = partial(self.finished, bar=bar + slack)
        found = self.each(finished, fits)
        # A winner may prove to be on the brink of running away, which only its score shows.
        least = min((own.score for own in filter(None, [*found, rival])), default=np.inf)
        next_best = ranking[len(fits) :][: RUNNERS_UP if self.effort.seconds < limit else 0]
        found += self.each(finished, [own.fit for own in next_best if own.score < least])
        self._remember(candidate.fit for candidate in found)
        return sorted(found, key=lambda candidate: candidate.score), nearest

    def _affordable(self, fits: list[Fit]) -> list[Fit]:
        """As many starts as a round's effort allows: those that score best as they are."""
        if sum(map(step_cost, fits)) * HEAT / 2 <= ROUND_EFFORT:
            return fits
        scores = in_parallel(self.rough_score, fits)
        fits = [fits[index] for index in np.argsort(scores, kind="stable")]
        costs = np.cumsum(list(map(step_cost, fits))) * HEAT / 2
        return fits[: max(int((costs <= ROUND_EFFORT).sum()), FEWEST_STARTS)]

    def _heat(self, steps: int, bar: float, slack: float, fit: Fit) -> _Heat:
        heat = _Heat(fit, self.rough_score(fit), 0.0)
        for _ in range(2):
            fit = self.optimised(fit, steps // 2)
            heat = _Heat(fit, score := self.rough_score(fit), heat.score - score)
            if not heat.may_beat(bar, slack):
                return heat
            if fit.stopped != "iteration limit":
                break
        return heat._replace(score=heat.score + instability(fit))

    def _remember(self, fits: Iterable[Fit]) -> None:
        self.tried += (fit.bare() for fit in fits)
        if len(self.tried) > 2 * REMEMBERED:
            self.tried[:] = sorted(self.tried, key=self.rough_score)[:REMEMBERED]

    def through_a_filter(self, starts: list[Fit]) -> list[Fit]:
        """The best few of some free runs, fitted by the changes of their errors.

        Slow errors make the free run's cost rugged. This one is smooth, and leads into its valleys.
        """
        fits = [own.under(random_walk(own.data.outputs)) for own in starts if not own.noise.filters]
        for steps in (2 * HEAT, LEG):
            if steps * sum(map(step_cost, fits)) > RACE_EFFORT:
                return []
            fits = self.each(partial(self.optimised, steps=steps), fits)
            fits = sorted(fits, key=self.rough_score)[:FILTERED]
        return [fit.under(Noise()).optimised(HEAT, "offsets") for fit in fits]

    def rung(
        self, starts: Iterable[Fit], lower: list[Candidate], lead: Candidate | None
    ) -> list[Candidate]:
        """The best of some linear starts of one order, if any, perhaps with an exact integrator.

        ``lower`` holds the lower orders' models, and ``lead`` another family's best.
        """
        if lead is not None:
            most = max(COSTLY_STEP, 2 * step_cost(lead.fit))
            starts = [start for start in starts if step_cost(start) < most]
        best = self.winner(starts, rival := best_of(lower) if lower else None, lead)
        if best is None:
            return []
        if best.score < (np.inf if rival is None else rival.score + OUT_OF_REACH):
            best = self.improved(best, best.fit.plant.other_integrators(best.fit))
        self.follow(best_of([best, *lower]))
        return [best]

    def has_levelled_off(self, ladder: list[Candidate]) -> bool:
        """Whether the last few orders have brought no clear gain: fewer, once they cost much.

        Small modes may show only when the nonlinearity is in, and a descent then adds them.
        """
        if not ladder or (least := min(own.score for own in ladder)) == np.inf:
            return False
        enough = next(own for own in ladder if own.score < least + CLEAR_GAIN)
        order, last = (own.fit.plant.layout.states for own in (enough, ladder[-1]))
        is_costly = step_cost(ladder[-1].fit) > COSTLY_STEP
        return last >= order + np.clip(0 if is_costly else 0.75 * order, *MORE_STATES)

    def finished(self, fit: Fit, bar: float = np.inf) -> Candidate:
        """Fitted and scored, with fresh coordinates and priors while that gains.

        It ends early once its rough score has no hope of getting below ``bar``.
        """
        first, left = fit, max(int(FIT_EFFORT / step_cost(fit)), FEWEST_STEPS)
        if len(fit.plant.basis):
            fit = self.optimised(fit.conditioned(), min(LEG, left) // 2)
            fit = basis_functions.with_trends(fit)
        stages = []
        for _ in range(MOST_LEGS):
            start = basis_functions.with_relevance(fit.conditioned(), self.correlation_time)
            fit = self.optimised(start, min(LEG, left))
            stages.append(self.assessed(fit))
            gain, left = (start.point.cost - fit.point.cost) / fit.data.counts.sum(), left - LEG
            has_hope = gain > WORTHWHILE and self.rough_score(fit) - OUTLOOK * gain < bar
            if not (fit.stopped == "iteration limit" and has_hope and left >= FEWEST_STEPS):
                break
        if best_of(stages).score > self.rough_score(first) + OUT_OF_REACH:
            stages.append(self.assessed(first.conditioned()))  # it may have gone unstable since
        return best_of(stages)

    def is_rugged(self, data: EstimationData) -> bool:
        """Whether the errors are so slow that few are independent, and starts end far apart."""
        return self.correlation_time > len(data) / FEW_INDEPENDENT

    def improved(self, best: Candidate, starts: Iterable[Fit]) -> Candidate:
        """The better of a candidate and the winner among some starts."""
        self.follow(best)
        winners = self.raced(starts, rival=best)
        return winners[0] if winners and winners[0].score < best.score else best

    def descended(
        self,
        best: Candidate,
        sweeps: int = SWEEPS,
        moves: list[Move] | None = None,
        effort: float = DESCENT_EFFORT,
    ) -> Candidate:
        """Try each kind of move, and then always the kind that last gained most for its effort.

        A kind that failed is tried again once the others have gained, up to ``sweeps`` failures.
        """
        moves, spent = self._moves(best) if moves is None else moves, self.effort.seconds
        limit = min(spent + effort, max(spent + BRIEF_EFFORT, MOST_EFFORT))
        yields, failures = np.full(len(moves), np.inf), np.zeros(len(moves))
        failed_at = np.full(len(moves), -np.inf)  # the score then
        while best.score < np.inf and self.effort.seconds < limit:
            is_due = (failures < sweeps) & (best.score < failed_at - RENEWING * _worthwhile(best))
            if not (yields.any() or is_due.any()):
                break
            kind = int(yields.argmax() if yields.any() else is_due.argmax())
            before, spent = best, self.effort.seconds
            best = self.improved(best, moves[kind](best.fit))
            gain = before.score - best.score
            if gain > _worthwhile(best) or best.fit.parameters < before.fit.parameters:
                yields[kind], failed_at[kind] = gain / (self.effort.seconds - spent), -np.inf
            else:
                yields[kind], failed_at[kind] = 0, best.score
                failures[kind] += 1
        return replace(best, is_settled=self.effort.seconds < limit)

    def moves_of_f(self, best: Candidate) -> list[Move]:
        return [self._other_kinds, self._richer] if len(best.fit.plant.basis) else []

    def moves_of_noise(self) -> list[Move]:
        return [disturbances.neighbours] if self.disturbed else []

    def _moves(self, best: Candidate) -> list[Move]:
        moves = [*self.moves_of_noise(), *self.moves_of_f(best), self.other_orders]
        return [*moves, directions.rearranged] if best.dimension else moves

    def _other_kinds(self, fit: Fit) -> Iterator[Fit]:
        for channel in range(fit.plant.layout.channels):
            yield from basis_functions.other_kinds(fit, channel, self.rng)
        yield from basis_functions.leaner(fit)

    def _richer(self, fit: Fit) -> Iterator[Fit]:
        return basis_functions.richer(fit, self.rng)

    def other_orders(self, fit: Fit) -> Iterator[Fit]:
        return fit.plant.neighbours(fit, self.rng)


def _worthwhile(best: Candidate) -> float:
    """The more the parameters take by chance, the more a score varies by chance."""
    return max(WORTHWHILE, CHANCE * min(best.optimism, 1))


@contextmanager
def searching(rng: Seed) -> Iterator[Search]:
    """A search with its progress bar and its threads. Trials that run away raise no warning."""
    with progress("Identifying") as bar, workers(), np.errstate(all="ignore"):
        yield Search(np.random.default_rng(rng), bar)
