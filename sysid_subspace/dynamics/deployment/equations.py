"""One step of a model as the equations that C, MATLAB and CasADi are all made from."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np

from ..._arrays import Array
from ...regression.functions import CORNER, STEP
from ..system import System

SHORTEST_SHIFT = 4  # fewer copies read better one by one than as a loop


class Term(NamedTuple):
    factor: float
    signal: str  # "x", "u", "rho", "f" or "y"
    entry: int


class Sum(NamedTuple):
    """One entry of a signal: its terms, added in order, and then the constant."""

    entry: int
    terms: tuple[Term, ...]
    constant: float


class Shift(NamedTuple):
    """A delay line: the next states from ``first`` to before ``stop`` are x[entry + offset]."""

    first: int
    stop: int
    offset: int


class BasisFunction(NamedTuple):
    """``weights`` times a shape of t = direction · rho − centre, which is added to f."""

    shape: int  # STEP, CORNER, or a power of t
    centre: float
    width: float
    direction: list[float]
    weights: list[float]


@dataclass(frozen=True)
class Equations:
    """In the order of computation. A linear model has no f."""

    rho: list[Sum]
    line: list[Sum]  #: f without its basis functions
    basis: list[BasisFunction]
    outputs: list[Sum]
    following: list[Sum]  #: x(t+1)

    @classmethod
    def of(cls, system: System) -> Equations:
        at, f, functions = system.layout, system.f, system.f.functions
        linear, injection, offset = system.linear, system.injection, system.offset
        line = sums(f.offset, rho=f.slope.T)
        if not len(functions):
            linear = linear + injection @ f.slope.T @ system.selection
            offset, injection, line = offset + injection @ f.offset, injection[:, :0], []

        def rows(part: slice) -> list[Sum]:
            return sums(offset[part], x=linear[part, at.x], u=linear[part, at.u], f=injection[part])

        outputs = rows(slice(at.states, None))
        fields = (
            functions.shapes,
            functions.centres,
            functions.widths,
            functions.directions,
            f.weights,
        )
        basis = map(BasisFunction._make, zip(*(field.tolist() for field in fields), strict=True))
        selection = system.selection
        return cls(
            rho=sums(np.zeros(len(selection)), x=selection[:, at.x], u=selection[:, at.u]),
            line=line,
            basis=sorted(basis, key=lambda one: one.shape),
            outputs=outputs,
            following=[_reusing(outputs, row) for row in rows(at.x)],
        )

    def evaluate(
        self, x: Any, u: Any, functions: Any, number: Callable[[float], Any]
    ) -> tuple[list[Any], list[Any]]:
        """x(t+1) and y(t), in the arithmetic of ``number``. ``functions`` has sqrt and tanh."""
        signals = {"x": x, "u": u}

        def totals(rows: list[Sum]) -> list[Any]:
            return [
                sum(number(factor) * signals[name][entry] for factor, name, entry in row.terms)
                + number(row.constant)
                for row in rows
            ]

        rho = signals["rho"] = totals(self.rho)
        f = signals["f"] = totals(self.line)
        for shape, centre, width, direction, weights in self.basis:
            t = sum((number(a) * b for a, b in zip(direction, rho, strict=True)), -number(centre))
            if shape == STEP:
                value = functions.tanh(t / number(width))
            elif shape == CORNER:
                value = functions.sqrt(t * t + number(width) * number(width))
            else:
                value = t**shape
            for channel, weight in enumerate(weights):
                f[channel] = f[channel] + number(weight) * value
        y = signals["y"] = totals(self.outputs)
        return totals(self.following), y


def sums(constants: Array, **matrices: Array) -> list[Sum]:
    """The rows of ``constants`` + each matrix times the signal that it is named after."""
    return [
        Sum(
            row,
            tuple(
                Term(float(matrix[row, entry]), signal, entry)
                for signal, matrix in matrices.items()
                for entry in np.flatnonzero(matrix[row]).tolist()
            ),
            float(constant),
        )
        for row, constant in enumerate(constants)
    ]


def with_shifts(following: list[Sum]) -> list[Sum | Shift]:
    """The next state, with each long run of copies as one :class:`Shift`."""

    def offset(row: Sum) -> int | None:
        copies = len(row.terms) == 1 and row.terms[0][:2] == (1, "x") and not row.constant
        return row.terms[0].entry - row.entry if copies else None

    statements: list[Sum | Shift] = []
    for shared, run in groupby(following, offset):
        rows = list(run)
        if shared is None or len(rows) < SHORTEST_SHIFT:
            statements += rows
        else:
            statements.append(Shift(rows[0].entry, rows[-1].entry + 1, shared))
    return statements


def _reusing(outputs: list[Sum], row: Sum) -> Sum:
    """A state that is only the last output says so."""
    for output in outputs:
        if (row.terms, row.constant) == (output.terms, output.constant):
            return Sum(row.entry, (Term(1.0, "y", output.entry),), 0.0)
    return row
