"""A model in words and a few numbers, on one screen."""

import textwrap
from typing import TYPE_CHECKING, Any

import numpy as np

from ...structure.wording import rounded, table_text
from ..coverage import within
from . import description_text as text
from .description import Description, described_at, description
from .doubts import doubts
from .ensemble import realisation_of
from .static_curve import sweeps

if TYPE_CHECKING:
    from ..model import Model

LEVEL = 0.95
SWEEP_POINTS = 21
SHOWN_POINTS = 3
INNER = 0.02  # of the samples at each end of a signal's range, which are left out of it
WRAPPER = textwrap.TextWrapper(
    100, subsequent_indent="  ", break_long_words=False, break_on_hyphens=False
)


def summary(model: Model) -> str:
    typical = described_at(model, None, False, LEVEL)
    lines = [model.verdict(), *(f"  {line}" for line in model.shape()), ""]
    lines += [*numbers(typical), "", *model.notes, *doubts(typical), *model.remarks()]
    lines.append("For the coefficients see .equations(), and for the evidence .evidence().")
    return "\n".join(line if line.startswith(" ") else WRAPPER.fill(line) for line in lines)


def numbers(typical: Description) -> list[str]:
    """The plant at a typical point, and across the record's range."""
    return [*text.lines(typical, "a typical point"), *_across(typical.model)]


def across_range(model: Model) -> tuple[list[Description], int, int]:
    """The plant at a few rests across the record, along the input whose gain changes most.

    With the output that shows that, and the input. A linear model has none.
    """
    own, inputs = realisation_of(model), len(model.inputs)
    if not len(own.system.f.functions):
        return [], 0, 0
    ends = np.quantile(own.coverage.visited(own.system), [INNER, 1 - INNER], axis=0)
    options = []
    for source, (V, of_output) in enumerate(sweeps(model, SWEEP_POINTS)):
        terminals = own.system.terminals(V)
        if (inside := within(terminals, ends[0], ends[1], margin=0)).sum() >= SHOWN_POINTS:
            V, terminals = V[inside], terminals[inside]
        if len(V) >= SHOWN_POINTS:
            slopes = np.diff(terminals[:, inputs:], axis=0) / own.coverage.y_scale
            change = np.ptp(slopes, axis=0) * len(V)
            moves = np.diff(terminals, axis=0, prepend=terminals[:1]) / own.coverage.terminal_scale
            along = np.linalg.norm(moves, axis=1).cumsum()  # the length of the curve
            rows = abs(along - np.linspace(0, along[-1], SHOWN_POINTS)[:, None]).argmin(axis=1)
            options.append((change.max(), V[rows], of_output, int(change.argmax()), source))
    if not options:
        return [], 0, 0
    _, V, of_output, output, source = max(options, key=lambda option: option[0])
    return [description(model, v, of_output, LEVEL) for v in V], output, source


def _across(model: Model) -> list[str]:
    points, o, i = across_range(model)
    if not points:
        return []
    terminals = np.array([text.terminals(point) for point in points])
    label = "rate" if points[0].local.centre.integrations[o, i] else "gain"
    table: dict[str, list[Any]] = {  # a signal may be named "gain", but not "gain "
        model.inputs[i]: terminals[:, i].tolist(),
        model.outputs[o]: terminals[:, len(model.inputs) + o].tolist(),
        f"{label} ": [rounded(*text.gains_or_rates(point)[:, o, i]) for point in points],
    }
    if any(point.modes for point in points):
        table["slowest mode"] = [
            " ".join(text.mode_row(point.modes[0], model)) if point.modes else "-"
            for point in points
        ]
    if all(len(set(column)) == 1 for column in list(table.values())[2:]):
        return ["It is the same at every equilibrium in the record's range."]
    return ["Across the record's range:", *(f"  {line}" for line in table_text(table).splitlines())]
