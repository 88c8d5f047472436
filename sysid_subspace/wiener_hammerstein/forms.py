"""The search for the best cascade of each form."""

from dataclasses import dataclass, replace

import numpy as np

from ..estimation.basis_functions import with_units
from ..estimation.data import EstimationData
from ..estimation.noise import Noise
from ..estimation.score import Candidate, comparison
from ..estimation.search import Search
from ..regression.held_out import best_of
from ..regression.units import AXIS, curve
from . import neighbours, starts
from .banded import Filters
from .blocks import Blocks
from .model import form_of
from .neighbours import Orders
from .structure import blocks_of, start_at

SEARCH_SAMPLES = 6000
FINALISTS = 3


@dataclass(frozen=True, eq=False)
class Forms:
    """The best candidate of each form, and under "given" that of the user's structure."""

    search: Search
    found: dict[str, Candidate]

    @property
    def candidates(self) -> list[Candidate]:
        return list(self.found.values())

    def offer(self, candidate: Candidate) -> None:
        """Take a candidate from elsewhere into account."""
        for name, own in self.found.items():
            if own is self.chosen and candidate.score < own.score:
                self.found[name] = candidate

    @property
    def chosen(self) -> Candidate:
        if "given" in self.found:
            return self.found["given"]
        best, linear = best_of(self.candidates), self.found["linear"]
        return best if comparison(linear, best, self.search.floor).useful else linear


@dataclass(frozen=True, eq=False)
class Request:
    """The data, where the output first responds, and what the user fixed."""

    whole: EstimationData
    onset: int
    delay_given: bool
    orders: Orders | None
    filters: Filters | None

    def forms(self, search: Search, noises: list[Noise], earlier: Forms | None) -> Forms:
        """Search by free-run error; or take the ``earlier`` results on under disturbances."""
        if earlier is not None:
            found = {"linear": self._descended(search, earlier.found["linear"])}
            for name, candidate in earlier.found.items():
                if name != "linear" and candidate in (earlier.chosen, best_of(earlier.candidates)):
                    found[name] = self._descended(search, candidate, name != "given")
            return Forms(search, found)

        data, noise = self.whole.excerpt(SEARCH_SAMPLES), noises[0]
        delays = {self.onset} if self.delay_given else {max(self.onset - 2, 0), self.onset}
        ladder = [blocks for lag in sorted(delays) for blocks in starts.linear(data, lag, range(9))]
        linear = best_of(search.raced((start_at(blocks, noise) for blocks in ladder), FINALISTS))
        found = {"linear": self._descended(search, linear)}
        if self.filters is not None:
            given = search.finished(start_at(starts.from_filters(data, self.filters), noise))
            found["given"] = self._descended(search, given, False)
        elif self.orders is not None or not data.barely_excited:
            found |= self._nonlinear(search, found["linear"], min(delays))
        return Forms(search, found)

    def _descended(self, search: Search, best: Candidate, any_orders: bool = True) -> Candidate:
        bends = len(best.fit.plant.basis) > 0
        moves = neighbours.moves(bends, self.delay_given) if any_orders else []
        return search.descended(
            best, moves=[*moves, *search.moves_of_f(best), *search.moves_of_noise()]
        )

    def _nonlinear(self, search: Search, linear: Candidate, delay: int) -> dict[str, Candidate]:
        data, noise = linear.fit.data, linear.fit.noise
        guesses = [
            *starts.from_nonlinear_part(data, self.onset, search.rng),
            *starts.from_subspace(data, self.onset, search.rng),
        ]
        # A nonlinearity is noise to a linear model, so its roots are taken from many samples.
        longer = starts.linear(self.whole.excerpt(8 * SEARCH_SAMPLES), delay, [6])
        for fit in [linear.fit, *(start_at(blocks, noise).optimised(8) for blocks in longer)]:
            guesses += starts.from_splits(replace(blocks_of(fit), data=data), 4, search.rng)
        guesses = [self._at_an_allowed_delay(guess) for guess in guesses]
        ranked = search.raced((start_at(guess, noise) for guess in guesses), FINALISTS)
        if not ranked:
            return {}
        best = ranked[0]
        if best.score < linear.score:
            # A supple f while the orders are chosen, so that no filter has to make up for it.
            supple = curve(AXIS, best.fit.rho, int(np.clip(len(data) // 30, 3, 16)))
            best = self._descended(search, search.finished(with_units(best.fit, 0, supple)))
        found = {}
        rivals = map(search.finished, neighbours.one_sided(best.fit))
        for candidate in sorted([best, *rivals], key=lambda candidate: -candidate.score):
            blocks = blocks_of(candidate.fit)
            found[form_of(blocks.front, blocks.back, True)] = candidate
        if self.orders is not None:
            near = (
                start
                for own in (best, *ranked[:2])
                for start in neighbours.of_orders(own.fit, self.orders, self.delay_given)
            )
            if not (given := search.raced(near, FINALISTS)):
                raise ValueError("no stable model of these orders was found: leave them free")
            found["given"] = self._descended(search, given[0], False)
        return found

    def _at_an_allowed_delay(self, blocks: Blocks) -> Blocks:
        delay = self.onset if self.delay_given else min(blocks.delay, blocks.data.history)
        if delay == blocks.delay:
            return blocks
        shed, (nb, na) = delay - blocks.delay, blocks.back.orders
        return replace(blocks, delay=delay, back=blocks.back.reduced(max(nb - shed, 0), na, shed))
