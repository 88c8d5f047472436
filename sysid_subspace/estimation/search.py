"""Race starts, and move from the best to its neighbours for as long as the score falls."""

import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple, TypeVar

import numpy as np

from .._arrays import Array, Seed
from .._runtime import progress
from ..regression.held_out import best_of
from . import basis_functions, directions, disturbances
from .data import EstimationData
from .fit import Fit
from .noise import Noise, random_walk
from .score import Candidate, assessed, price
from .stability import instability, persists

Item = TypeVar("Item")
Move = Callable[[Fit], Iterable[Fit]]
HEAT = 4  # steps in a race's first round; a third of the starts go on, for twice as many
LEG = 20  # steps between changes of coordinates, for the winner
MOST_LEGS = 5
HOPELESS = 0.03  # in score: a start that lags by more, and has stopped gaining, is given up
WORTHWHILE = 3e-3  # in score: a smaller gain ends a descent
CHANCE = 0.1  # of the optimism: likewise
LONG = 2500  # samples times outputs from which threads pay
SWEEPS = 3  # through all kinds of move, at most
FEW_INDEPENDENT = 120  # errors
FILTERED = 3  # starts that are kept after a fit through a filter
RUNNERS_UP = 2
OUTLOOK = 4  # times its latest gain: what a start may yet gain
FINER = 6  # times the samples of the search: where f may get finer
DESCENT_EFFORT = 2.5e11  # multiplications, or about 25 s on one core, after which a descent ends
MOST_THREADS = 8


class _Heat(NamedTuple):
    """A start after one round of a race."""

    fit: Fit
    score: float  # a rough one
    gain: float  # over the round's second half

    def may_beat(self, bar: float) -> bool:
        moving = self.fit.stopped == "iteration limit"
        return self.score - OUTLOOK * self.gain < bar + (HOPELESS if moving else 0)


@dataclass(eq=False)
class Effort:
    """The multiplications that a search has spent. Unlike seconds, they repeat exactly."""

    spent: float = 0.0

    def spend(self, fits: list[Fit], steps: int) -> None:
        for fit in fits:
            size = int(fit.plant.free.sum()) + 2 * len(fit.plant.basis) + fit.noise.arma.size
            self.spent += steps * fit.data.counts.sum() * size * (size + 100)


@dataclass(eq=False)
class Search:
    rng: np.random.Generator
    pool: Executor
    bar: Any
    effort: Effort
    disturbed: bool = False  # whether a descent tries other noise models
    may_fit_rates: bool = False  # whether a plant that drifts is fitted by its rate of change
    most_order: float = np.inf  # of the linear models that a search starts from
    floor: Array | float = 1e-5  # of the outputs' deviations: errors below it count as none
    correlation_time: float = 1.0  # of the latest best candidate

    def each(self, function: Callable[[Fit], Item], fits: list[Fit], steps: int) -> list[Item]:
        """The function of each fit, on all cores where that pays. It takes about ``steps``."""

        def quietly(fit: Fit) -> Item:
            with np.errstate(all="ignore"):  # trials that run away lose on their scores
                return function(fit)

        self.bar.update(len(fits))
        self.effort.spend(fits, steps)
        shared = len(fits) > 1 and fits[0].data.counts.sum() >= LONG
        return list((self.pool.map if shared else map)(quietly, fits))

    def rough_score(self, fit: Fit) -> float:
        """A score that needs no derivatives."""
        count, parameters = fit.data.counts.sum(), fit.parameters
        each = self.correlation_time / count + price(fit)
        below_floor = np.log(np.maximum(self.floor / np.sqrt(fit.point.variances), 1)).mean()
        score = (
            fit.point.misfit / count
            + below_floor
            + parameters * each
            + fit.plant.price
            + fit.noise.price
        )
        return float(score) if np.isfinite(score) else np.inf

    def raced(
        self, starts: Iterable[Fit], finalists: int = 1, rival: Candidate | None = None
    ) -> list[Candidate]:
        """The most promising starts, fitted and scored, the best first.

        Those with no hope of beating a ``rival`` are left out.
        """
        fits, steps = list(starts), HEAT
        bar = np.inf if rival is None else self.rough_score(rival.fit) + instability(rival.fit)
        ranking: list[_Heat] = []
        while fits:
            heats = self.each(partial(self._heat, steps), fits, steps)
            heats.sort(key=lambda heat: heat.score)
            hopeful = [heat for heat in heats if heat.may_beat(bar)]
            ranking = hopeful + ranking[len(fits) :]
            fits = [heat.fit for heat in hopeful[: max(finalists, len(fits) // 3)]]
            if len(fits) <= finalists:
                break
            steps *= 2
        found = self.each(self.finished, fits, 2 * LEG)
        # A winner may prove to be on the brink of running away, which only its score shows.
        least = min((own.score for own in filter(None, [*found, rival])), default=np.inf)
        next_best = ranking[len(fits) :][:RUNNERS_UP]
        found += self.each(
            self.finished, [own.fit for own in next_best if own.score < least], 2 * LEG
        )
        return sorted(found, key=lambda candidate: candidate.score)

    def _heat(self, steps: int, fit: Fit) -> "_Heat":
        after = halfway = fit.optimised(steps - steps // 2)
        if halfway.stopped == "iteration limit":
            after = halfway.optimised(steps // 2)
        score = self.rough_score(after)
        return _Heat(after, score + instability(after), self.rough_score(halfway) - score)

    def through_a_filter(self, starts: list[Fit]) -> list[Fit]:
        """The best few of some free runs, fitted by the changes of their errors.

        Slow errors make the free run's cost rugged. This one is smooth, and leads into its valleys.
        """
        fits = [own.under(random_walk(own.data.outputs)) for own in starts if not own.noise.filters]
        for steps in (2 * HEAT, LEG):
            fits = self.each(partial(Fit.optimised, iterations=steps), fits, steps)
            fits = sorted(fits, key=self.rough_score)[:FILTERED]
        return [fit.under(Noise()).optimised(HEAT, "offsets") for fit in fits]

    def with_integrators(self, best: Candidate) -> Candidate:
        """The better of a linear candidate and its forms with an exact integrator."""
        if best.score == np.inf:
            return best
        return self.improved(best, best.fit.plant.other_integrators(best.fit))

    def finished(self, fit: Fit) -> Candidate:
        """Fitted and scored, with fresh coordinates and priors while that gains."""
        if len(fit.plant.basis):
            fit = basis_functions.with_trends(fit.conditioned().optimised(LEG // 2))
        stages = []
        for _ in range(MOST_LEGS):
            start = basis_functions.with_relevance(fit.conditioned(), self.correlation_time)
            fit = start.optimised(LEG)
            stages.append(assessed(fit, self.floor))
            gain = (start.point.cost - fit.point.cost) / fit.data.counts.sum()
            if fit.stopped != "iteration limit" or not gain > WORTHWHILE:
                break
        return best_of(stages)

    def is_rugged(self, data: EstimationData) -> bool:
        """Whether the errors are so slow that few are independent, and starts end far apart."""
        return self.correlation_time > len(data) / FEW_INDEPENDENT

    def improved(self, best: Candidate, starts: Iterable[Fit]) -> Candidate:
        """The better of a candidate and the winner among some starts."""
        self.correlation_time = best.correlation_time
        winners = self.raced(starts, rival=best)
        return winners[0] if winners and winners[0].score < best.score else best

    def descended(
        self, best: Candidate, sweeps: int = SWEEPS, moves: list[Move] | None = None
    ) -> Candidate:
        """Try each kind of move in turn, and again for as long as it gains."""
        idle, moves = 0, self._moves(best) if moves is None else moves
        limit = self.effort.spent + DESCENT_EFFORT
        for move in moves * sweeps:
            first = best
            while best.score < np.inf and self.effort.spent < limit:
                before, best = best, self.improved(best, move(best.fit))
                simpler = best.fit.parameters < before.fit.parameters
                if best.score > before.score - _worthwhile(best) and not simpler:
                    break
            idle = 1 if best.score < first.score - 3 * _worthwhile(best) else idle + 1
            if idle >= len(moves):
                break
        return best

    def on_all_samples(self, best: Candidate, data: EstimationData) -> Fit:
        """The final fit. More samples may pay for a finer f, and show more disturbances."""
        fit = best.fit
        if data is not fit.data:
            longer = data.excerpt(FINER * len(fit.data))
            self.correlation_time = best.correlation_time
            moves = [*self.moves_of_f(best)[1:], *self.moves_of_noise()]
            best = self.finished(_carried_over(fit, longer))
            fit = self.descended(best, 1, moves).fit.on(data)
        return self.polished(fit)

    def polished(self, fit: Fit) -> Fit:
        """Fitted to the end, unless that makes it less stable."""
        final = fit.optimised(LEG)
        fit = final if instability(final) <= instability(fit) + 0.01 else fit
        if fit.noise.order and not persists(fit):  # a slow disturbance leaves the level open
            white = replace(fit.noise.white(), tail=fit.noise.tail)
            centred = fit.under(white).optimised(4, "offsets").plant
            at = centred.layout
            plant = fit.plant.having(slice(None), at.one, centred.matrix[:, at.one])
            fit = replace(fit.having(plant).optimised(4, "none"), stopped=fit.stopped)
        return fit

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


def _carried_over(fit: Fit, data: EstimationData) -> Fit:
    """The fit on other samples. If it runs away there, f is weakened until it does not."""
    at, trials = fit.plant.layout, []
    for share in (1, 0.7, 0.4, 0.1) if at.channels else (1,):
        plant = fit.plant.having(slice(None), at.w, share * fit.plant.matrix[:, at.w])
        trials.append(fit.having(plant).on(data))
        if (trials[-1].point.variances < 4 * fit.point.variances).all():
            break
    return min(trials, key=lambda trial: trial.point.cost)


def _worthwhile(best: Candidate) -> float:
    """The more the parameters take by chance, the more a score varies by chance."""
    return max(WORTHWHILE, CHANCE * min(best.optimism, 1))


@contextmanager
def searching(rng: Seed) -> Iterator[Search]:
    """A search with its progress bar and its threads. Trials that run away raise no warning."""
    with (
        progress("Identifying") as bar,
        ThreadPoolExecutor(min(os.cpu_count() or 1, MOST_THREADS)) as pool,
        np.errstate(all="ignore"),
    ):
        yield Search(np.random.default_rng(rng), pool, bar, Effort())
