"""The cascades next to one: other orders, another delay, or a root in the other filter."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from ..estimation.fit import Fit
from ..estimation.search import Move
from .rational import Filter
from .structure import blocks_of, restarted

Orders = tuple[tuple[int, int], tuple[int, int]]

MOST_TAPS, MOST_POLES = 40, 10
PROMISING = 3  # sketches of one kind that are fitted


def moves(bends: bool, delay_given: bool) -> list[Move]:
    """One filter is changed at a time. A linear plant has only the second."""
    sides = ("front", "back") if bends else ("back",)
    changes: list[Move] = [
        partial(_changed, side, kind, delay_given)
        for kind in ("rebuilt", "simpler", "richer")
        for side in sides
    ]
    return [*changes, _exchanged] if bends else changes


def _changed(side: str, kind: str, delay_given: bool, fit: Fit) -> Iterator[Fit]:
    blocks = blocks_of(fit)
    current = getattr(blocks, side)
    source = blocks.source if side == "front" else blocks.bent
    others = current.rebuilt(source) if kind == "rebuilt" else getattr(current, kind)()
    trials = [
        replace(blocks, delay=blocks.delay + shed, **{side: other})
        for other, shed in others
        if _is_small(other) and 0 <= blocks.delay + shed <= fit.data.history
        if not (delay_given and shed)
    ]
    if kind != "richer":
        trials = sorted(trials, key=lambda trial: trial.variance)[:PROMISING]
    return (restarted(fit, trial) for trial in trials)


def _is_small(block: Filter) -> bool:
    return len(block.b) <= MOST_TAPS and len(block.a) <= MOST_POLES + 1 and len(block.taps) > 0


def _exchanged(fit: Fit) -> Iterator[Fit]:
    """A sample of delay, or the most promising roots, handed from one filter to the other."""
    blocks, handed = blocks_of(fit), []
    for giver, taker in (("front", "back"), ("back", "front")):
        gives, takes = getattr(blocks, giver), getattr(blocks, taker)
        if len(gives.b) > 1:
            earlier = gives.reduced(len(gives.b) - 2, len(gives.a) - 1, 1)
            yield restarted(fit, replace(blocks, **{giver: earlier, taker: takes.padded(before=1)}))
        for kind, roots in enumerate(gives.roots()):
            for index in range(len(roots)):
                less, more = gives.roots(), takes.roots()
                more[kind].append(less[kind].pop(index))
                filters = {giver: Filter.of_roots(*less), taker: Filter.of_roots(*more)}
                handed.append(blocks.refiltered(**filters))
    for trial in sorted(handed, key=lambda trial: trial.variance)[:PROMISING]:
        yield restarted(fit, trial)


def one_sided(fit: Fit) -> Iterator[Fit]:
    """Both filters joined before f, and after it: a Wiener and a Hammerstein plant."""
    blocks, function = blocks_of(fit), Filter.finite([1])
    joined = Filter(
        np.convolve(blocks.front.b, blocks.back.b), np.convolve(blocks.front.a, blocks.back.a)
    )
    return (
        restarted(fit, blocks.refiltered(*pair))
        for pair in ((joined, function), (function, joined))
    )


def of_orders(fit: Fit, orders: Orders, delay_given: bool) -> Iterator[Fit]:
    """The likeliest starts of the given orders near a fit, wherever their first taps lie."""
    blocks, trials = blocks_of(fit), []
    for skips in np.ndindex(5, 5):
        front, back = (int(skip) - 2 for skip in skips)
        delay = blocks.delay + front + back
        if delay == blocks.delay or (not delay_given and 0 <= delay <= fit.data.history):
            filters = blocks.front.reduced(*orders[0], front), blocks.back.reduced(*orders[1], back)
            trials.append(replace(blocks, delay=delay).refiltered(*filters))
    return (restarted(fit, trial) for trial in sorted(trials, key=lambda t: t.variance)[:4])
