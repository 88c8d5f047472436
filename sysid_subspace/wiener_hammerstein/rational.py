"""One linear filter: running it, its sensitivities, and its neighbours of other orders."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.signal import lfilter

from .._arrays import Array
from ..regression.least_squares import ridged, solve

UNSET = 1e-9  # a coefficient that is free to move; one of exactly zero is no tap


def shifted(signal: Array, delay: int) -> Array:
    """signal(t − delay), with zeros beyond its ends. The delay may be negative."""
    return np.pad(signal, (max(delay, 0), max(-delay, 0)))[max(-delay, 0) :][: len(signal)]


def history(signal: Array, count: int) -> Array:
    """Rows signal(t), signal(t − 1), ..., as a view."""
    return sliding_window_view(np.pad(signal, (count - 1, 0)), len(signal))[::-1]


@dataclass(frozen=True, eq=False)
class Filter:
    """b / a in powers of 1/z, with a[0] = 1."""

    b: Array
    a: Array

    @classmethod
    def finite(cls, taps: Array | list[float]) -> Filter:
        return cls(np.array(taps, dtype=float), np.ones(1))

    @classmethod
    def of_roots(cls, zeros: list[Array], poles: list[Array]) -> Filter:
        b, a = (
            np.atleast_1d(np.poly(np.concatenate([[], *roots])).real) for roots in (zeros, poles)
        )
        return cls(b / np.linalg.norm(b), a)

    @classmethod
    def fitted(cls, source: Array, target: Array, nb: int, na: int, rounds: int = 5) -> Filter:
        """The stable filter that best takes ``source`` to ``target`` (Steiglitz and McBride)."""
        a = np.ones(1)
        for _ in range(rounds if na else 1):
            u, y = lfilter([1.0], a, [source, target])
            rows = np.vstack([history(u, nb + 1), -history(y, na + 1)[1:]])
            theta = solve(ridged(rows @ rows.T), rows @ y)
            poles = np.roots(np.append(1, np.nan_to_num(theta[nb + 1 :])))
            radii = np.maximum(abs(poles), 1e-300)
            a = np.atleast_1d(
                np.poly(poles / radii * np.minimum(radii, 0.9999 / radii.clip(1))).real
            )
        return cls(np.where(theta[: nb + 1] == 0, UNSET, theta[: nb + 1]), a)

    def __call__(self, signals: Array) -> Array:
        if self.is_gain:
            return signals * self.b[0]
        # With a denominator of length two, lfilter takes its quick path for many rows.
        return lfilter(self.b, self.a if len(self.a) > 1 else [1.0, 0.0], signals)

    @property
    def orders(self) -> tuple[int, int]:
        return len(self.b) - 1, len(self.a) - 1

    @property
    def is_gain(self) -> bool:
        return self.orders == (0, 0)

    @cached_property
    def radius(self) -> float:
        """Of the slowest pole."""
        return float(abs(np.roots(self.a)).max(initial=0)) if np.isfinite(self.a).all() else np.inf

    @cached_property
    def taps(self) -> Array:
        return np.flatnonzero(self.b)

    @property
    def size(self) -> int:
        return len(self.taps) + len(self.a) - 1

    def impulse_response(self, length: int) -> Array:
        return self(np.eye(1, length)[0])

    def scaled(self, gain: float) -> Filter:
        return Filter(self.b * gain, self.a)

    def padded(self, before: int = 0, after: int = 0, poles: int = 0) -> Filter:
        """The same filter with more free coefficients. It lags by ``before`` samples."""
        return Filter(
            np.pad(self.b, (before, after), constant_values=UNSET), np.pad(self.a, (0, poles))
        )

    def reduced(self, nb: int, na: int, skip: int = 0) -> Filter:
        """The nearest filter of these orders. It leads by ``skip`` samples."""
        if skip <= 0 and nb + skip >= self.orders[0] and na >= self.orders[1]:
            return self.padded(-skip, nb + skip - self.orders[0], na - self.orders[1])
        length = 150 + nb if len(self.a) > 1 else max(len(self.b), nb + na + 2)
        response = shifted(self.impulse_response(length + max(skip, 0)), -skip)[:length]
        return Filter.fitted(np.eye(1, length)[0], response, nb, na)

    def roots(self) -> tuple[list[Array], list[Array]]:
        """The zeros and the poles, each real one alone and each complex one with its conjugate."""
        zeros, poles = (
            [np.unique([root, np.conj(root)]) for root in np.roots(polynomial) if root.imag >= 0]
            for polynomial in (self.b, self.a)
        )
        return zeros, poles

    def simpler(self) -> Iterator[tuple[Filter, int]]:
        """Neighbours with fewer parameters, each with the delay that it sheds."""
        nb, na = self.orders
        if na == 0 and nb > 0:
            yield Filter.finite(np.trim_zeros(self.b[:-1])), 0
            yield Filter.finite(self.b[self.taps[1] :]), int(self.taps[1])
            if len(inner := self.taps[1:-1]):
                yield (
                    Filter.finite(
                        self.b * (np.arange(nb + 1) != inner[abs(self.b[inner]).argmin()])
                    ),
                    0,
                )
        elif na > 0:
            if nb > 0:
                yield from ((self.reduced(nb - 1, na - 1), 0), (self.reduced(nb - 1, na), 0))
                yield self.reduced(nb - 1, na, 1), 1
            yield self.reduced(nb, na - 1), 0
            if min(nb, na) > 1:
                yield self.reduced(nb - 2, na - 2), 0

    def richer(self) -> Iterator[tuple[Filter, int]]:
        """Neighbours with more parameters, each with the delay that it sheds."""
        yield from (
            (self.padded(after=1), 0),
            (self.padded(poles=1), 0),
            (self.padded(before=1), -1),
        )
        if len(self.a) == 1:
            yield Filter.finite(np.where(self.b == 0, UNSET, self.b)).padded(after=4), 0
        for factor in ([1, -0.6], [1, 0.6], [1, 0, 0.5]):  # roots that cancel, for now
            b = np.convolve(self.b, factor)
            yield Filter(np.where(b == 0, UNSET, b), np.convolve(self.a, factor)), 0

    def rebuilt(self, source: Array) -> Iterator[tuple[Filter, int]]:
        """Other forms with fewer parameters, nearest in the band that ``source`` excites."""
        response = self.impulse_response(60)
        if len(self.a) > 1:
            length = np.flatnonzero(abs(response) > 0.02 * abs(response).max())[-1] + 1
            if length <= 16:
                yield Filter.finite(response[:length] + UNSET), 0
        source = source[:1500] - source[:1500].mean()
        target = self(source)
        for order in range(1, 6):
            if 2 * order + 1 < self.size:
                trials = [
                    (Filter.fitted(shifted(source, skip), target, order, order), skip)
                    for skip in range(3)
                ]
                yield min(
                    trials, key=lambda trial: np.var(trial[0](shifted(source, trial[1])) - target)
                )
