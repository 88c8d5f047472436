"""The search for the best cascade of each form."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ..estimation.basis_functions import with_functions
from ..estimation.data import EstimationData
from ..estimation.noise import Noise
from ..estimation.score import Candidate
from ..estimation.search import Search
from ..estimation.selection import clearly_beats
from ..regression.functions import AXIS, curve
from ..regression.held_out import best_of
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

    request: Request
    search: Search
    found: dict[str, Candidate]

    @property
    def candidates(self) -> list[Candidate]:
        return list(self.found.values())

    def grow(self) -> None:
        """Go on from the linear model to those with a nonlinearity."""
        self.search.announce("Cascades", self.found["linear"])
        self.found.update(self.request.nonlinear(self.search, self.found["linear"]))

    def offer(self, candidate: Candidate) -> None:
        """Take a candidate from elsewhere into account."""
        name = "given" if "given" in self.found else _form(candidate)
        self.found[name] = best_of([candidate, self.found.get(name, candidate)])

    @property
    def chosen(self) -> Candidate:
        if "given" in self.found:
            return self.found["given"]
        best, linear = best_of(self.candidates), self.found["linear"]
        return best if clearly_beats(best, linear, self.search) else linear


def _form(candidate: Candidate) -> str:
    blocks = blocks_of(candidate.fit)
    return form_of(blocks.front, blocks.back, len(blocks.functions) > 0)


@dataclass(frozen=True, eq=False)
class Request:
    """The data, where the output first responds, and what the user fixed."""

    whole: EstimationData
    onset: int
    delay_given: bool
    orders: Orders | None
    filters: Filters | None

    @cached_property
    def data(self) -> EstimationData:
        return self.whole.excerpt(SEARCH_SAMPLES)

    @property
    def earliest(self) -> int:
        return self.onset if self.delay_given else max(self.onset - 2, 0)

    def linear(self, search: Search, noises: list[Noise]) -> Forms:
        """Under the last of the noises, since no error may correct a filter's state."""
        search.announce("Linear models")
        delays = sorted({self.earliest, self.onset})
        ladder = [blocks for lag in delays for blocks in starts.linear(self.data, lag, range(9))]
        best = best_of(search.raced((start_at(blocks, noises[-1]) for blocks in ladder), FINALISTS))
        return Forms(self, search, {"linear": self._descended(search, best)})

    def nonlinear(self, search: Search, linear: Candidate) -> dict[str, Candidate]:
        if self.filters is not None:
            start = start_at(starts.from_filters(self.data, self.filters), linear.fit.noise)
            return {"given": self._descended(search, search.finished(start), False)}
        if self.orders is None and self.data.barely_excited:
            return {}
        return self._searched(search, linear)

    def _descended(self, search: Search, best: Candidate, any_orders: bool = True) -> Candidate:
        bends = len(best.fit.plant.basis) > 0
        moves = neighbours.moves(bends, self.delay_given) if any_orders else []
        return search.descended(
            best, moves=[*moves, *search.moves_of_f(best), *search.moves_of_noise()]
        )

    def _searched(self, search: Search, linear: Candidate) -> dict[str, Candidate]:
        data, noise = linear.fit.data, linear.fit.noise
        guesses = [
            *starts.from_nonlinear_part(data, self.onset, search.rng),
            *starts.from_subspace(data, self.onset, search.rng),
        ]
        # A nonlinearity is noise to a linear model, so its roots are taken from many samples.
        longer = starts.linear(self.whole.excerpt(8 * SEARCH_SAMPLES), self.earliest, [6])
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
            best = self._descended(search, search.finished(with_functions(best.fit, 0, supple)))
        found = {}
        rivals = map(search.finished, neighbours.one_sided(best.fit))
        for candidate in sorted([best, *rivals], key=lambda candidate: -candidate.score):
            found[_form(candidate)] = candidate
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
