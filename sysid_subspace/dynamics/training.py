"""Records as the estimators see them: standardised, and laid end to end in unbroken stretches."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise

import numpy as np

from .._arrays import Array
from ..regression.held_out import correlation_time
from ..signals.data import Data, require_variation, stretches

AT_REST = 4  # samples of a constant input that show a record to start at rest


@dataclass(frozen=True, eq=False)
class Training:
    """Only a gap in an input breaks a stretch: a model runs on through a missing output."""

    values: Array  # (N, outputs + inputs), with missing outputs interpolated
    measured: Array  # (N, outputs), NaN where missing and in each stretch's history
    spans: list[tuple[int, int]]  # what is fitted; ``history`` samples come before each
    history: int
    mean: Array
    scale: Array

    @classmethod
    def of(cls, records: list[Data], history: int, least: int) -> "Training":
        """Refuses records with fewer than ``least`` samples to fit."""
        require_variation(records)
        outputs, pieces = len(records[0].outputs), []
        for record in records:
            for span in stretches(record.U):
                piece = np.hstack([record.Y[span], record.U[span]])
                if len(piece) > AT_REST and not np.ptp(piece[:AT_REST, outputs:], axis=0).any():
                    piece = np.pad(piece, ((max(history - AT_REST, 0), 0), (0, 0)), mode="edge")
                if (~np.isnan(piece[history:, :outputs])).sum(axis=0).min() > 1:
                    pieces.append(piece)
        count = sum((~np.isnan(piece[history:, :outputs])).sum(axis=0).min() for piece in pieces)
        if count < least:
            raise ValueError(
                f"too few samples: {count} are left after gaps and a history of {history}, "
                f"and at least {least} are needed"
            )
        values = np.vstack(pieces)
        mean, scale = np.nanmean(values, axis=0), np.nanstd(values, axis=0)
        for name, deviation in zip(records[0].outputs + records[0].inputs, scale, strict=True):
            if deviation == 0:
                raise ValueError(f"{name} is constant outside the gaps")
        values = (values - mean) / scale
        edges = np.cumsum([0, *map(len, pieces)]).tolist()
        return cls._joined(values, values[:, :outputs].copy(), edges, history, mean, scale)

    @classmethod
    def _joined(
        cls,
        values: Array,
        measured: Array,
        edges: list[int],
        history: int,
        mean: Array,
        scale: Array,
    ) -> "Training":
        spans = [(start + history, stop) for start, stop in pairwise(edges)]
        for first, last in spans:
            measured[first - history : first] = np.nan
            for column in values[first - history : last, : measured.shape[1]].T:
                if (missing := np.isnan(column)).any():
                    known = np.flatnonzero(~missing)
                    column[missing] = np.interp(np.flatnonzero(missing), known, column[known])
        return cls(values, measured, spans, history, mean, scale)

    @property
    def outputs(self) -> int:
        return self.measured.shape[1]

    @cached_property
    def times(self) -> Array:
        """The samples at which every output is fitted."""
        return np.flatnonzero(~np.isnan(self.measured).any(axis=1))

    @cached_property
    def counts(self) -> Array:
        return (~np.isnan(self.measured)).sum(axis=0)

    @cached_property
    def roughness(self) -> Array:
        """For each output, a bound on the deviation of its white noise."""
        bends = [
            np.diff(self.values[first - 1 : last, : self.outputs], 2, axis=0)
            for first, last in self.spans
        ]
        return np.sqrt(np.mean(np.vstack(bends) ** 2, axis=0) / 6) + 1e-9

    @cached_property
    def strides(self) -> Array:
        """For each input, how many samples it needs at its quickest to move by three deviations.

        It is 1 for an input that can move by half a deviation at once.
        """
        steps = [
            np.diff(self.values[first - 1 : last, self.outputs :], axis=0)
            for first, last in self.spans
        ]
        largest = abs(np.vstack(steps)).max(axis=0) + 1e-9
        return np.where(largest < 0.5, 3 / largest, 1).round().astype(int)

    @cached_property
    def starts_at_rest(self) -> bool:
        """Whether the inputs are constant through the history of the only stretch."""
        return (
            len(self.spans) == 1
            and not np.ptp(self.values[: self.history, self.outputs :], axis=0).any()
        )

    @cached_property
    def barely_excited(self) -> bool:
        """Whether no input changes more than twice, as in a step test."""
        changes = np.count_nonzero(np.diff(self.values[:, self.outputs :], axis=0), axis=0)
        return bool(changes.max() <= 2)

    @property
    def longest(self) -> range:
        """The fitted samples of the longest stretch."""
        return max((range(*span) for span in self.spans), key=len)

    @cached_property
    def slowness(self) -> float:
        """The outputs' correlation time in the longest stretch, without their trends."""
        span = self.longest
        Y, t = self.values[span.start : span.stop, : self.outputs], np.linspace(-1, 1, len(span))
        return correlation_time(Y.T - np.outer(t @ Y / (t @ t), t))

    @property
    def wanders(self) -> bool:
        """Whether some output is slow on the scale of the record."""
        return self.slowness > len(self.longest) / 50

    def excerpt(self, most: int) -> "Training":
        """About ``most`` samples, in a few pieces that are spread out and reach the extremes.

        Short pieces would hide the drift of a slow plant, so that gets one piece, and more samples.
        """
        size = max(most // 4, 4 * self.history)
        if (
            len(self.values) > most
            and correlation_time(self.values[:, : self.outputs].T) > size / 30
        ):
            most = size = 3 * most
        if len(self.values) <= 1.25 * most:
            return self
        pieces = [
            (cut[0], cut[-1] + 1)
            for first, last in self.spans
            for cut in np.array_split(np.arange(first, last), max(round((last - first) / size), 1))
        ]
        Y = self.values[:, : self.outputs].sum(axis=1)
        order = [
            int(np.argmax([Y[a:b].max() for a, b in pieces])),
            int(np.argmin([Y[a:b].min() for a, b in pieces])),
            *np.argsort(np.arange(len(pieces)) * (5**0.5 - 1) / 2 % 1, kind="stable").tolist(),
        ]
        chosen, total = [], 0
        for index in dict.fromkeys(order):
            if total < 0.95 * most and not np.isnan(self.measured[slice(*pieces[index])]).all():
                chosen.append(pieces[index])
                total += pieces[index][1] - pieces[index][0]
        rows = [np.arange(first - self.history, last) for first, last in sorted(chosen)]
        edges, taken = np.cumsum([0, *map(len, rows)]).tolist(), np.concatenate(rows)
        return self._joined(
            self.values[taken], self.measured[taken], edges, self.history, self.mean, self.scale
        )

    @cached_property
    def rearranged(self) -> "Training":
        """A stretch of fresh inputs: pieces of these, reversed, shuffled and a tenth larger."""
        size = max(len(self.values) // 8, 1)
        starts = np.random.default_rng(0).integers(
            len(self.values) - size + 1, size=3000 // size + 1
        )
        values = self.values[
            np.append(np.arange(self.history), starts[:, None] + np.arange(size)[::-1])
        ]
        values[self.history :] *= 1.1
        measured = np.full((len(values), self.outputs), np.nan)
        return replace(self, values=values, measured=measured, spans=[(self.history, len(values))])

    def extended(self, values: Array, spans: list[tuple[int, int]]) -> "Training":
        """With more stretches after these."""
        edges = [
            0,
            *(last for _, last in self.spans),
            *(len(self.values) + last for _, last in spans),
        ]
        measured = np.vstack([self.measured, values[:, : self.outputs]])
        return self._joined(
            np.vstack([self.values, values]), measured, edges, self.history, self.mean, self.scale
        )

    def corrected(self, shift: Array, wrong: Array) -> "Training":
        """With ``shift`` taken from the outputs, and those that a mask marks treated as missing."""
        values = self.values.copy()
        values[:, : self.outputs] -= np.where(wrong, np.nan, shift)
        measured = np.where(wrong, np.nan, self.measured - shift)
        edges = [0, *(last for _, last in self.spans)]
        return self._joined(values, measured, edges, self.history, self.mean, self.scale)
