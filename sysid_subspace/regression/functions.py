"""The basis functions that f is a weighted sum of, and the sets of them that a search can offer.

Each is a function of t = direction · rho − centre: a step, a rounded corner or a power.
A row of corners is a spline that continues straight beyond the data. Powers along several
directions span the polynomials, and corners along many directions span any smooth surface.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from math import comb
from typing import Any

import numpy as np

from .._arrays import Array, spread

STEP, CORNER = 0, 1  # any larger shape is that power of t
AXIS = np.ones(1)  # the direction of functions over a single variable
SHARP, SOFT = 0.1, 0.3  # widths, in deviations of rho


def step(t: Any, width: Any) -> Any:
    """tanh(t / width), written with exp, which is several times quicker in a compiled loop."""
    return 1 - 2 / (np.exp(np.minimum(np.maximum(2 * t / width, -50), 50)) + 1)


def corner(t: Any, width: Any) -> Any:
    return np.sqrt(t * t + width * width)


@dataclass(frozen=True, eq=False)
class BasisFunctions:
    """K functions of q variables. The weights in one group share a prior variance."""

    directions: Array  # (K, q)
    centres: Array
    widths: Array
    shapes: Array
    groups: Array

    @classmethod
    def none(cls, dimension: int) -> BasisFunctions:
        return group(np.zeros((0, dimension)), CORNER)

    def __len__(self) -> int:
        return len(self.shapes)

    def __getitem__(self, chosen: Array) -> BasisFunctions:
        return BasisFunctions(*(field[chosen] for field in self._fields))

    def __add__(self, other: BasisFunctions) -> BasisFunctions:
        other = replace(other, groups=other.groups + self.groups.max(initial=-1) + 1)
        return BasisFunctions(*map(np.concatenate, zip(self._fields, other._fields, strict=True)))

    def apart(self) -> BasisFunctions:
        """With each step and corner in a group of its own, and so free to move."""
        own = self.groups.max(initial=0) + 1 + np.arange(len(self))
        groups = np.unique(np.where(self.shapes <= CORNER, own, self.groups), return_inverse=True)
        return replace(self, groups=groups[1])

    @property
    def _fields(self) -> tuple[Array, ...]:
        return self.directions, self.centres, self.widths, self.shapes, self.groups

    @cached_property
    def free(self) -> Array:
        """Indices of the steps and corners alone in their group: their place and width move."""
        return np.flatnonzero((np.bincount(self.groups)[self.groups] == 1) & (self.shapes <= 1))

    @property
    def crowded(self) -> bool:
        """Whether another free function sits on a sharp step, which it would only sharpen."""
        free = self[self.free]
        sharp = (free.shapes == STEP) & (free.widths <= SHARP)
        near = abs(free.centres - free.centres[sharp, None]) < 2 * free.widths[sharp, None]
        aligned = (free.directions == free.directions[sharp, None]).all(axis=2)
        return bool(((near & aligned & (free.widths < SOFT)).sum(axis=1) > 1).any())

    @cached_property
    def _runs(self) -> list[tuple[slice, int]]:
        edges = np.flatnonzero(np.diff(self.shapes, prepend=-1, append=-1)).tolist()
        return [(slice(a, b), int(self.shapes[a])) for a, b in pairwise(edges)]

    def arguments(self, rho: Array) -> Array:
        """t, (K, N), at the columns of ``rho``, (q, N)."""
        t = np.dot(self.directions, rho)
        t -= self.centres[:, None]
        return t

    def values(self, t: Array) -> Array:
        values = np.empty_like(t)
        for run, shape in self._runs:
            if shape <= CORNER:
                values[run] = (step, corner)[shape](t[run], self.widths[run, None])
            else:
                values[run] = _power(t[run], shape)
        return values

    def slopes(self, t: Array, values: Array) -> Array:
        """The derivatives of ``values`` with respect to t."""
        slopes = np.empty_like(t)
        for run, shape in self._runs:
            if shape == STEP:
                slopes[run] = (1 - values[run] ** 2) / self.widths[run, None]
            elif shape == CORNER:
                np.divide(t[run], values[run], out=slopes[run])
            else:
                slopes[run] = shape * _power(t[run], shape - 1)
        return slopes

    def free_derivatives(self, t: Array, values: Array, slopes: Array) -> Array:
        """Derivatives of the free functions by their centres, then by the logs of their widths."""
        free = self.free
        # A function is homogeneous in (t, width), of the degree that its shape gives.
        by_width = self.shapes[free, None] * values[free] - t[free] * slopes[free]
        return np.vstack([-slopes[free], by_width])

    def moved(self, change: Array, narrowest_step: float) -> BasisFunctions:
        """After a change of the parameters in :meth:`free_derivatives`."""
        if len(change) == 0:
            return self
        centres, widths = self.centres.copy(), self.widths.copy()
        shift, stretch = change.reshape(2, -1)
        centres[self.free] += shift
        narrowest = np.where(self.shapes[self.free] == STEP, narrowest_step, 1e-4)
        widths[self.free] = (widths[self.free] * np.exp(stretch.clip(-1, 1))).clip(narrowest, 10)
        return replace(self, centres=centres, widths=widths)

    def over(self, matrix: Array, shift: Array | None = None) -> BasisFunctions:
        """The same functions over new variables, where the old ones are matrix · new + shift."""
        centres = self.centres if shift is None else self.centres - self.directions @ shift
        return replace(self, directions=self.directions @ matrix, centres=centres)

    def describe(self) -> str:
        """The kind of function, in words."""
        parts = []
        if (degree := self.shapes.max(initial=0)) > CORNER:
            parts.append({2: "a quadratic", 3: "a cubic"}.get(degree, f"a degree-{degree} curve"))
        if (self.shapes <= CORNER).sum() > len(self.free):
            parts.append("a smooth spline")
        for shape, name in ((STEP, "step"), (CORNER, "corner")):
            if count := int((self.shapes[self.free] == shape).sum()):
                parts.append(f"a rounded {name}" if count == 1 else f"{count} rounded {name}s")
        return " plus ".join(parts) or "a straight line"


def _power(t: Array, degree: int) -> Array:
    result = t
    for _ in range(degree - 1):  # far quicker than numpy's general power
        result = result * t
    return result


def group(directions: Array, shape: int, centres: Any = 0.0, widths: Any = 1.0) -> BasisFunctions:
    """One group of functions of one shape."""
    ones = np.ones(len(directions), dtype=np.int64)
    return BasisFunctions(
        directions, ones * 1.0 * centres, ones * 1.0 * widths, ones * shape, ones * 0
    )


def knots(values: Array, count: int) -> Array:
    """Places across ``values``, half way between even spacing and even shares of the samples."""
    ordered = np.sort(values[spread(len(values), 5000)])
    shares = (np.arange(count) + 0.5) / count
    low, high = values.min(), max(values.max(), values.min() + 1e-6)
    return (ordered[(shares * len(ordered)).astype(int)] + low + shares * (high - low)) / 2


def spline(direction: Array, rho: Array, count: int) -> BasisFunctions:
    """A smooth curve along one direction, over the range of ``rho``, (q, N)."""
    centres = knots(direction @ rho, count)
    return group(np.tile(direction, (count, 1)), CORNER, centres, 1.3 * np.gradient(centres))


def polynomial(direction: Array, degree: int) -> BasisFunctions:
    """The powers from 2 to ``degree`` along one direction, each in its own group."""
    powers = (group(direction[None], power) for power in range(2, degree + 1))
    return sum(powers, BasisFunctions.none(len(direction)))


def curve(direction: Array, rho: Array, count: int = 12) -> BasisFunctions:
    """A cubic trend and a spline along one direction; the evidence weighs each."""
    return polynomial(direction, 3) + spline(direction, rho, count)


def sharp_features(direction: Array, rho: Array) -> BasisFunctions:
    """Steps and corners of several widths along one direction, from which to pick one."""
    centres = np.tile(knots(direction @ rho, 15), 2)
    widths = np.repeat([SHARP, 0.5], 15)
    directions = np.tile(direction, (30, 1))
    return group(directions, STEP, centres, widths) + group(directions, CORNER, centres, widths)


def cross_terms(rho: Array, degree: int) -> BasisFunctions:
    """Powers that span the polynomials in all of ``rho``, as far as 40 functions of each allow."""
    q = len(rho)
    counts = {power: min(2 * comb(q + power - 1, power) - 2, 40) for power in range(2, degree + 1)}
    return sum((group(fan(rho, n), power) for power, n in counts.items()), BasisFunctions.none(q))


def surface(rho: Array, directions: int, count: int) -> BasisFunctions:
    """One group of short splines, along directions spread over the whole of ``rho``."""
    splines = sum(
        (spline(a, rho, count) for a in fan(rho, directions)), BasisFunctions.none(len(rho))
    )
    return replace(splines, groups=0 * splines.groups)


def fan(rho: Array, count: int) -> Array:
    """Directions spread evenly once ``rho`` is whitened, each giving unit variance."""
    if len(rho) == 2:
        angles = np.pi * (np.arange(count) + 0.5) / count
        directions = np.column_stack([np.cos(angles), np.sin(angles)])
    else:
        pool = np.random.default_rng(0).normal(size=(20 * count, len(rho)))
        pool /= np.linalg.norm(pool, axis=1, keepdims=True)
        directions = pool[:1]
        while len(directions) < count:
            furthest = pool[abs(pool @ directions.T).max(axis=1).argmin()]
            directions = np.vstack([directions, furthest])
    variances, axes = np.linalg.eigh(np.atleast_2d(np.cov(rho)))
    return directions @ (axes / np.sqrt(np.maximum(variances, 1e-8))) @ axes.T
