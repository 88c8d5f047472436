"""A description in words and rounded numbers."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from ..._arrays import Array
from ...structure.wording import plural, rounded, table_text
from .ensemble import NO_INTERVALS

if TYPE_CHECKING:
    from ..model import Model
    from .description import Description, Mode

MOST_MODES, MOST_COLUMNS, MOST_ROWS = 4, 3, 6  # that are printed
RINGS = 0.9  # the damping above which a pair is told as a double lag

Row = tuple[str, str]  # a label, and its text


def lines(found: Description, place: str = "") -> list[str]:
    """A heading that names the point, and an indented line for each gain, mode and delay."""
    model, where = found.model, [place]
    if len(model.inputs + model.outputs) <= 2 * MOST_COLUMNS:
        where.insert(0, point_text(found))
    if not found.at_rest:
        where.append("not at rest")
    intervals = f"With {100 * found.level:g}% intervals:"
    if model.uncertainty is None:
        intervals = f"This model {NO_INTERVALS}."
    rows = [*_gains(found), *(mode_row(mode, model) for mode in found.modes[:MOST_MODES])]
    if (more := len(found.modes) - MOST_MODES) > 0:
        rows.append(("", f"and {plural(more, 'quicker mode')}, in describe().modes"))
    rows.append(("delay", _delays(found)))
    head = f"{_kind(found)} at {', '.join(filter(None, where)) or 'this point'}. {intervals}"
    return [head, *(f"  {label:<15}{text}" for label, text in rows)]


def _kind(found: Description) -> str:
    if any(mode.time_constant < 0 for mode in found.modes if not _is_too_slow(mode.pole, found)):
        return "Unstable"
    if found.integrators:
        return "Integrating" if found.integrators == 1 else f"With {found.integrators} integrators"
    if any(_is_too_slow(pole, found) for pole in found.local.centre.poles):
        return "Nearly integrating"
    return "Stable" if found.stable else "Unstable"


def _is_too_slow(pole: complex, found: Description) -> bool:
    """To be told from an integrator within the training record."""
    return abs(1 - pole) * found.model.coverage.samples < 1


def point_text(found: Description) -> str:
    names, values = found.model.inputs + found.model.outputs, terminals(found)
    return ", ".join(f"{name} = {value:g}" for name, value in zip(names, values, strict=True))


def terminals(found: Description) -> list[float]:
    return tidy(np.append(found.u, found.y), found.model)


def tidy(values: Array, model: Model) -> list[float]:
    """[u, y], to about a hundredth of their deviations."""
    digits = 2 - np.floor(np.log10(model.coverage.terminal_scale)).astype(int)
    return [round(*pair) + 0.0 for pair in zip(values.tolist(), digits.tolist(), strict=True)]


def time_unit(model: Model) -> str:
    return "samples" if model.dt is True else "s"


def frequency_unit(model: Model) -> str:
    return "cycles per sample" if model.dt is True else "Hz"


def gains_or_rates(found: Description) -> Array:
    """(3, outputs, inputs): each gain, or the rate in its place, and its interval."""
    shape = 3, *found.local.centre.D.shape
    gains = np.reshape([found.gain, *found.gain_interval], shape)
    rates = np.reshape([found.rate, *found.rate_interval], shape)
    return np.where(np.isinf(gains[0]), rates, gains)


def standardised(gains: Array, model: Model) -> Array:
    """Between the signals at unit deviation."""
    u_scale, y_scale = np.split(model.coverage.terminal_scale, [len(model.inputs)])
    return gains * u_scale / y_scale[:, None]


def _gains(found: Description) -> Iterator[Row]:
    model, gains, orders = found.model, gains_or_rates(found), found.local.centre.integrations
    per = " per sample" if model.dt is True else " per s"

    def cell(o: int, i: int) -> str:
        return rounded(*gains[:, o, i]) + {0: "", 1: per}.get(orders[o, i], f"{per}^{orders[o, i]}")

    if orders.size == 1:
        label = "rate" if orders.any() else "gain"
        yield label, f"{cell(0, 0)}, in {model.outputs[0]} per {model.inputs[0]}"
        return
    outputs = range(min(len(model.outputs), MOST_ROWS))
    table: dict[str, list[Any]] = {"": [f"to {model.outputs[o]}" for o in outputs]}
    if len(model.inputs) <= MOST_COLUMNS:
        for i, name in enumerate(model.inputs):
            table[f"from {name}"] = [cell(o, i) for o in outputs]
    else:
        strongest = abs(standardised(gains[0], model)).argmax(axis=1)
        cells = [f"{model.inputs[strongest[o]]}: {cell(o, strongest[o])}" for o in outputs]
        table["from the strongest input"] = cells
    head, *rows = table_text(table).splitlines()
    yield "gain", head
    yield from (("", row) for row in rows)
    if len(model.outputs) > MOST_ROWS or len(model.inputs) > MOST_COLUMNS:
        yield "", "and the others, in describe().gain"


def rings(mode: Mode) -> bool:
    return mode.damping is not None and mode.damping < RINGS


def mode_row(mode: Mode, model: Model) -> Row:
    if rings(mode) and mode.frequency_interval and mode.damping_interval:
        frequency = rounded(mode.frequency or 0, *mode.frequency_interval)
        damping = rounded(mode.damping or 0, *mode.damping_interval)
        return "resonance", f"{frequency} {frequency_unit(model)}, damping {damping}"
    low, high = sorted(map(abs, mode.time_constant_interval))
    text = f"{rounded(abs(mode.time_constant), low, high)} {time_unit(model)}"
    if mode.frequency is not None:
        text += ", twice"
    elif mode.pole.real < 0:
        text += ", alternating in sign"
    return "time constant" if mode.time_constant > 0 else "grows by e in", text


def _delays(found: Description) -> str:
    """Each input's, to the output that responds first."""
    model, texts = found.model, []
    delays = np.reshape([found.delay, *found.delay_interval], (3, *found.local.centre.D.shape))
    for delay, low, high in delays.min(axis=1).T:
        ends = f" ({low:.3g} to {high:.3g})" if low < high else ""
        unit = "sample" if model.dt is True and delay == 1 else time_unit(model)
        texts.append(f"{delay:.3g}{ends} {unit}")
    if len(set(texts)) == 1:
        return texts[0]
    if len(texts) <= MOST_COLUMNS:
        return ", ".join(map("{} from {}".format, texts, model.inputs, strict=True))
    first = delays[0].min(axis=0)
    return f"from {first.min():.3g} to {first.max():.3g} {time_unit(model)}, by input"
