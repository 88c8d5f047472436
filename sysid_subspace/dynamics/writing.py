"""Equations as text that can be typed in elsewhere."""

from collections.abc import Iterable, Sequence

import numpy as np

from .._arrays import Array
from ..regression.functions import CORNER, STEP
from ..regression.nonlinearity import Nonlinearity

DIGITS = 12  # a slow plant's gain rests on the sum of coefficients that nearly cancel
WIDTH = 100  # characters

Term = tuple[float, str]  # a factor, and what it multiplies; "" for a constant


def terms(factors: Array, names: Sequence[str], constant: float = 0.0) -> list[Term]:
    return [*zip(factors.tolist(), names, strict=True), (float(constant), "")]


def equation(left: str, right: Iterable[Term]) -> str:
    """With a long sum continued on indented lines."""
    lines = [f"{left} ="]
    for part in _signed(right):
        if len(lines[-1]) + len(part) >= WIDTH and not lines[-1].endswith("="):
            lines.append("   ")
        lines[-1] += f" {part}"
    return "\n".join(lines)


def _signed(right: Iterable[Term]) -> list[str]:
    parts: list[str] = []
    for factor, name in (term for term in right if term[0]):
        size = f"{abs(factor):.{DIGITS}g}"
        product = name if name and size == "1" else "*".join(filter(None, [size, name]))
        signs = ("- ", "+ ") if parts else ("-", "")
        parts.append(signs[int(factor > 0)] + product)
    return parts or ["0"]


def function(f: Nonlinearity, rho: Sequence[str], names: Sequence[str]) -> list[str]:
    """An equation for each of f's outputs."""
    functions, shapes = f.functions, []
    for direction, centre, width, shape in zip(
        functions.directions, functions.centres, functions.widths, functions.shapes, strict=True
    ):
        argument = f"({' '.join(_signed(terms(direction, rho, -centre)))})"
        forms = {
            STEP: f"tanh({argument}/{width:.{DIGITS}g})",
            CORNER: f"sqrt({argument}^2 + {width:.{DIGITS}g}^2)",
        }
        shapes.append(forms.get(shape, f"{argument}^{shape}"))
    rows = zip(names, np.vstack([f.weights, f.slope]).T, f.offset, strict=True)
    return [equation(name, terms(row, [*shapes, *rho], offset)) for name, row, offset in rows]


def channel_names(count: int) -> list[str]:
    return ["f"] if count == 1 else [f"f{i + 1}" for i in range(count)]
