"""Records as the estimators see them: standardised, and laid end to end in unbroken stretches."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from .._arrays import Array, spread
from ..regression.held_out import correlation, correlation_time, rms
from ..signals.data import Data, require_variation, stretches
from ..signals.lags import columns, lagged

BLOCKS = 8  # that a stretch is cut into, to make fresh inputs
LONGEST_FADE = 100  # samples
LARGER = 1.1  # so that a model on the brink of running away does
FRESH_SAMPLES = 3000  # at least
BRISK, LEAST_BRISKNESS = 0.1, 0.02  # a change in a sample, in deviations; and a share of that
STEP_TEST = 2  # changes of the inputs, at most
SHORTEST_HORIZON = 100  # samples: short records do not make every lag an integrator
MEMORIES = 30  # in a piece of an excerpt
GOLDEN = (5**0.5 - 1) / 2  # its multiples spread evenly over the unit interval
GRID = 2.0**-26  # deviations: finer than a 24-bit converter's step


def on_grid(standardised: Array) -> Array:
    """Without the last bits, which depend on the units and can send a search down another path."""
    return np.round(standardised / GRID) * GRID


class Controller(NamedTuple):
    """The linear law that a record's inputs obey. Those that obey none have rows of zeros."""

    on_outputs: Array  # (inputs, outputs, depth + 1): from lag 0
    on_itself: Array  # (inputs, depth): from lag 1


@dataclass(frozen=True, eq=False)
class EstimationData:
    """Only a gap in an input breaks a stretch: a model runs on through a missing output."""

    values: Array  # (N, outputs + inputs), with missing outputs interpolated
    known: Array  # (N, outputs): which outputs were measured
    places: Array  # (N,): each sample's number, with the records laid end to end
    edges: Array  # where each stretch begins in these arrays, and where the last one ends
    history: int  # samples at the start of each stretch that are not fitted
    mean: Array
    scale: Array
    total: int  # samples in the records that these were taken from
    horizon: int  # samples in their longest stretch
    feedback: bool = False  # whether the inputs respond to the outputs
    controller: Controller | None = None  # where the record shows how
    stable: bool = False  # whether the plant is known to be
    input_noise: tuple[float, ...] = ()  # the deviation of what was taken out of each logged input

    @classmethod
    def of(cls, records: list[Data], history: int, least: int) -> EstimationData:
        """Refuses records with fewer than ``least`` samples to fit."""
        require_variation(records)
        outputs, pieces, places, offset = len(records[0].outputs), [], [], 0
        counts = np.zeros(outputs, dtype=int)
        for record in records:
            for span in stretches(record.U):
                piece = np.hstack([record.Y[span], record.U[span]])
                if len(piece) > least and _changes(record.U[span]) <= STEP_TEST:
                    # It starts from rest, and the few samples before its step are needed.
                    piece = np.pad(piece, ((history, 0), (0, 0)), "edge")
                    piece[:history, :outputs] = np.nan
                measured = (~np.isnan(piece[history:, :outputs])).sum(axis=0)
                if measured.min() > 1:
                    pieces.append(piece)
                    places.append(offset + np.arange(span.stop - len(piece), span.stop))
                    counts += measured
            offset += len(record)
        if counts.min() < least:
            raise ValueError(
                f"too few samples: {counts.min()} are left after gaps and a history of {history}, "
                f"and at least {least} are needed"
            )
        values = np.vstack(pieces)
        mean, scale = np.nanmean(values, axis=0), np.nanstd(values, axis=0)
        for name, deviation in zip(records[0].outputs + records[0].inputs, scale, strict=True):
            if deviation == 0:
                raise ValueError(f"{name} is constant outside the gaps")
        values = on_grid((values - mean) / scale)
        known, edges = ~np.isnan(values[:, :outputs]), np.cumsum([0, *map(len, pieces)])
        sizes = offset, max(map(len, pieces)) - history
        data = cls(values, known, np.concatenate(places), edges, history, mean, scale, *sizes)
        return data.without(~known)

    @property
    def outputs(self) -> int:
        return self.known.shape[1]

    @property
    def inputs(self) -> int:
        return self.values.shape[1] - self.outputs

    @cached_property
    def rows(self) -> Array:
        """The fitted samples: all but each stretch's history."""
        return np.concatenate([np.arange(a + self.history, b) for a, b in pairwise(self.edges)])

    @cached_property
    def spans(self) -> Array:
        """(stretches, 2): where each stretch begins and ends among :attr:`rows`."""
        edges = self.edges - self.history * np.arange(len(self.edges))
        return np.column_stack([edges[:-1], edges[1:]])

    @cached_property
    def measured(self) -> Array:
        """(rows, outputs), NaN where missing."""
        return np.where(self.known, self.values[:, : self.outputs], np.nan)[self.rows]

    @cached_property
    def present(self) -> Array:
        """(rows, outputs): 1 where measured, and 0 where missing."""
        return self.known[self.rows].astype(float)

    @cached_property
    def counts(self) -> Array:
        return self.present.sum(axis=0)

    def __len__(self) -> int:
        return len(self.rows)

    @cached_property
    def roughness(self) -> Array:
        """For each output, a bound on the deviation of its white noise."""
        Y, t = self.values[:, : self.outputs], self.rows[self.rows > 1]
        return np.sqrt(np.mean((Y[t] - 2 * Y[t - 1] + Y[t - 2]) ** 2, axis=0) / 6) + 1e-9

    @cached_property
    def briskness(self) -> Array:
        """For each output 1, or less if it changes little in a sample and so predicts finely."""
        Y = self.values[:, : self.outputs]
        changes = rms((Y[self.rows] - Y[self.rows - 1]).T)
        return np.clip(changes / BRISK, LEAST_BRISKNESS, 1)

    @cached_property
    def barely_excited(self) -> bool:
        """Whether no input changes more than twice, as in a step test."""
        return _changes(self.values[:, self.outputs :]) <= STEP_TEST

    @cached_property
    def longest(self) -> slice:
        """The longest stretch, among :attr:`rows`."""
        return slice(*self.spans[np.diff(self.spans).argmax()].tolist())

    @cached_property
    def slowness(self) -> float:
        """The outputs' correlation time in the longest stretch."""
        return correlation_time(self.values[self.rows[self.longest], : self.outputs].T)

    @cached_property
    def memory(self) -> float:
        """As :attr:`slowness`, but an oscillation counts for as long as it rings."""
        Y = self.values[self.rows[self.longest][:100_000], : self.outputs].T
        ringing = max((correlation(y, y, min(len(y) // 8, 1000)) ** 2).sum() / 2 for y in Y)
        return max(self.slowness, ringing)

    @property
    def slow_pole(self) -> float:
        """A pole nearer to 1 than this may be an integrator. Feedback hides one's drift."""
        return (30 if self.feedback else 10) / (self.longest.stop - self.longest.start)

    def may_integrate(self, poles: Array) -> bool:
        return not self.stable and float(abs(1 - poles).min(initial=1)) < self.slow_pole

    @property
    def slowest_decay(self) -> float:
        """The log of the largest pole that counts as settling within these records."""
        return -1 / max(self.horizon, SHORTEST_HORIZON)

    def lagged(self, lags: list[range], most: int) -> tuple[Array, Array]:
        """These lags of each signal, and the signals themselves, at some of the fitted samples."""
        times = self.rows[spread(len(self), most)]
        return lagged(self.values, times, *columns(lags)), self.values[times]

    def without(self, wrong: Array) -> EstimationData:
        """With the outputs under a mask, (N, outputs), treated as missing."""
        values, known = self.values.copy(), self.known & ~wrong
        for first, last in pairwise(self.edges):
            for column, good in zip(values[first:last].T, known[first:last].T, strict=False):
                if good.any() and not good.all():
                    times = np.arange(len(column))
                    column[~good] = np.interp(times[~good], times[good], column[good])
        return replace(self, values=values, known=known)

    def pieces(self, spans: list[tuple[int, int]]) -> EstimationData:
        """These ranges of samples, each with the history before it, as stretches of their own."""
        parts = [np.arange(first - self.history, last) for first, last in spans]
        taken, edges = np.concatenate(parts), np.cumsum([0, *map(len, parts)])
        chosen = {name: getattr(self, name)[taken] for name in ("values", "known", "places")}
        return replace(self, edges=edges, **chosen)

    def excerpt(self, most: int) -> EstimationData:
        """About ``most`` samples, in a few pieces that are spread out and reach the extremes.

        Short pieces would hide the drift of a slow plant and the damping of a resonant one, so
        those get longer pieces, and up to three times the samples.
        """
        size = int(np.clip(MEMORIES * self.memory, most // 4, 3 * most))
        size, most = max(size, 4 * self.history), int(np.clip(2 * size, most, 3 * most))
        if len(self) <= 1.25 * most:
            return self
        pieces: list[tuple[int, int]] = []
        for first, last in pairwise(self.edges):
            count = max(round((last - first - self.history) / size), 1)
            pieces += pairwise(np.linspace(first + self.history, last, count + 1).astype(int))
        Y = self.values[:, : self.outputs].sum(axis=1)
        order = [
            int(np.argmax([Y[a:b].max() for a, b in pieces])),
            0,
            int(np.argmin([Y[a:b].min() for a, b in pieces])),
            *np.argsort(np.arange(len(pieces)) * GOLDEN % 1, kind="stable").tolist(),
        ]
        chosen: list[tuple[int, int]] = []
        total = 0
        for first, last in (pieces[index] for index in dict.fromkeys(order)):
            has_room = not chosen or total + (last - first) / 2 < most
            if has_room and self.known[first:last].any(axis=0).all():
                chosen.append((first, last))
                total += last - first
        return self if total == len(self) else self.pieces(sorted(chosen))

    @cached_property
    def fresh(self) -> EstimationData:
        """Other inputs of the same kind: blocks of these, shuffled, faded, and a little larger.

        Each stretch is as long as the longest here, and begins as that does. Sudden joins would
        excite frequencies that a smooth input never has. So would the reversal of several inputs.
        """
        rng, rows = np.random.default_rng(0), self.rows[self.longest]
        length = max(len(rows), min(len(self), FRESH_SAMPLES) // BLOCKS)
        pool = np.array_split(self.rows, max(BLOCKS * len(self) // length, 1))
        fade = min(len(pool[-1]) // 4, LONGEST_FADE, len(rows))
        rising = np.sin(np.linspace(0, np.pi / 2, fade + 2)[1:-1, None]) ** 2
        parts = []
        for _ in range(-(-FRESH_SAMPLES // length)):
            values = self.values[np.append(np.arange(rows[0] - self.history, rows[0]), rows[:fade])]
            for index in rng.permutation(len(pool))[:BLOCKS]:
                reversed_ = self.inputs == 1 and rng.random() < 1 / 3
                block, join = (
                    self.values[pool[index][:: -1 if reversed_ else 1]],
                    len(values) - fade,
                )
                block[:fade] = rising * block[:fade] + (1 - rising) * values[join:]
                values = np.vstack([values[:join], block])
            values[self.history :] *= LARGER
            parts.append(values)
        values, edges = np.vstack(parts), np.cumsum([0, *map(len, parts)])
        known = np.zeros((len(values), self.outputs), dtype=bool)
        return replace(self, values=values, known=known, places=np.arange(len(values)), edges=edges)


def _changes(U: Array) -> int:
    """Of the input that changes most often."""
    return int(np.count_nonzero(np.diff(U, axis=0), axis=0).max())
