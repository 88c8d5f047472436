"""A model in words and a few numbers, on one screen."""

import textwrap
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from ..._arrays import Array
from ...structure.wording import plural, rounded, table_text
from ..coverage import within
from .description import Description, Mode, described_at, description
from .ensemble import NO_INTERVALS, realisation_of
from .static_curve import sweeps

if TYPE_CHECKING:
    from ..model import Model

LEVEL = 0.95
WIDTH = 100  # characters
SWEEP_POINTS = 21
INNER = 0.02  # of the samples at each end of a signal's range, which are left out of it
MOST_MODES, MOST_COLUMNS, MOST_ROWS = 4, 3, 6  # that are printed
LOOSE_GAIN = 0.25  # half an interval, over the output's largest gain: a wider one is undetermined
LOOSE_MODE = 3.0  # the ratio of an interval's ends: likewise
RINGS = 0.9  # the damping above which a pair is told as a double lag
SETTLING = 4  # time constants


def summary(model: "Model") -> str:
    typical = described_at(model, None, False, LEVEL)
    lines = [model.verdict(), *(f"  {line}" for line in model.shape()), ""]
    lines += numbers(model, typical)
    lines += ["", *model.notes, *doubts(model, typical), *model.remarks()]
    lines.append("For the coefficients see .equations(), and for the evidence .evidence().")
    return "\n".join(
        line
        if line.startswith(" ")
        else textwrap.fill(
            line, WIDTH, subsequent_indent="  ", break_long_words=False, break_on_hyphens=False
        )
        for line in lines
    )


def numbers(model: "Model", typical: Description) -> list[str]:
    """The plant at a typical point, and across the record's range."""
    return [*described(typical, model, "a typical point"), *_across(model)]


def described(found: Description, model: "Model", place: str = "") -> list[str]:
    kind = "Stable" if found.stable else "Unstable"
    if abs(1 - found._local.centre.poles).min(initial=1) * model.coverage.samples < 1:
        kind = "Nearly integrating"
    if found.integrators and all(mode.time_constant > 0 for mode in found.modes):
        kind = "Integrating" if found.integrators == 1 else f"With {found.integrators} integrators"
    point = (
        point_text(found, model) if len(model.inputs + model.outputs) <= 2 * MOST_COLUMNS else ""
    )
    where = ", ".join(filter(None, [point, place, "not at rest" * (not found.at_rest)]))
    intervals = f"With {100 * found.level:g}% intervals:"
    if model.uncertainty is None:
        intervals = f"This model {NO_INTERVALS}."
    rows = [*_gains(found, model), *(_mode(mode, model) for mode in found.modes[:MOST_MODES])]
    if (more := len(found.modes) - MOST_MODES) > 0:
        rows.append(("", f"and {plural(more, 'quicker mode')}, in describe().modes"))
    rows += _delays(found, model)
    head = f"{kind} at {where or 'this point'}. {intervals}"
    return [head, *(f"  {label:<15}{text}" for label, text in rows)]


def point_text(found: Description, model: "Model") -> str:
    pairs = zip(model.inputs + model.outputs, _terminals(found, model), strict=True)
    return ", ".join(f"{name} = {value:g}" for name, value in pairs)


def _scales(model: "Model") -> Array:
    """Of the inputs and the outputs."""
    return np.append(model.coverage.scale[-len(model.inputs) :], model.coverage.y_scale)


def _tidy(values: Array, model: "Model") -> list[float]:
    """[u, y], to about a hundredth of their deviations."""
    digits = 2 - np.floor(np.log10(_scales(model))).astype(int)
    return [
        round(value, n) + 0.0 for value, n in zip(values.tolist(), digits.tolist(), strict=True)
    ]


def _terminals(found: Description, model: "Model") -> list[float]:
    return _tidy(np.append(found.u, found.y), model)


def _unit(model: "Model") -> str:
    return "samples" if model.dt is True else "s"


def _with_intervals(found: Description, model: "Model") -> Array:
    """(3, outputs, inputs): each gain, or the rate in its place, and its interval."""
    shape = 3, len(model.outputs), len(model.inputs)
    gains = np.reshape([found.gain, *found.gain_interval], shape)
    return np.where(
        np.isinf(gains[0]), np.reshape([found.rate, *found.rate_interval], shape), gains
    )


def _relative(values: Array, model: "Model") -> Array:
    """Gains between the signals at unit deviation."""
    u_scale, y_scale = np.split(_scales(model), [len(model.inputs)])
    return values * u_scale / y_scale[:, None]


def _gains(found: Description, model: "Model") -> Iterator[tuple[str, str]]:
    gains, orders = _with_intervals(found, model), found._local.centre.integrations
    per = ["", " per " + _unit(model).removesuffix("s" * (model.dt is True))]

    def cell(o: int, i: int) -> str:
        return rounded(*gains[:, o, i]) + per[min(orders[o, i], 1)] + "²" * int(orders[o, i] > 1)

    if orders.size == 1:
        yield (
            "rate" if orders.any() else "gain",
            f"{cell(0, 0)}, in {model.outputs[0]} per {model.inputs[0]}",
        )
        return
    outputs = range(min(len(model.outputs), MOST_ROWS))
    table: dict[str, list[Any]] = {"": [f"to {model.outputs[o]}" for o in outputs]}
    if len(model.inputs) <= MOST_COLUMNS:
        table |= {
            f"from {name}": [cell(o, i) for o in outputs] for i, name in enumerate(model.inputs)
        }
    else:
        strongest = abs(_relative(gains[0], model)).argmax(axis=1)
        table["from the strongest input (all are in describe().gain)"] = [
            f"{model.inputs[strongest[o]]}: {cell(o, strongest[o])}" for o in outputs
        ]
    for index, line in enumerate(table_text(table).splitlines()):
        yield "" if index else "gain", line


def _mode(mode: Mode, model: "Model") -> tuple[str, str]:
    if mode.frequency_interval and mode.damping_interval and mode.frequency and mode.damping:
        unit = "cycles per sample" if model.dt is True else "Hz"
        frequency = rounded(mode.frequency, *mode.frequency_interval)
        text = f"{frequency} {unit}, damping {rounded(mode.damping, *mode.damping_interval)}"
        if mode.damping < RINGS:
            return "resonance", text
    size, ends = abs(mode.time_constant), sorted(map(abs, mode.time_constant_interval))
    text = f"{rounded(size, *ends)} {_unit(model)}" + ", twice" * (mode.frequency is not None)
    text += ", alternating in sign" * (mode.frequency is None and mode.pole.real < 0)
    return "time constant" if mode.time_constant > 0 else "grows by e in", text


def _delays(found: Description, model: "Model") -> Iterator[tuple[str, str]]:
    shape = 3, len(model.outputs), len(model.inputs)
    delays = np.reshape([found.delay, *found.delay_interval], shape).min(axis=1).T
    texts = []
    for delay, low, high in delays:
        ends = f" ({low:.3g} to {high:.3g})" if low < high else ""
        texts.append(
            f"{delay:.3g}{ends} {_unit(model)}".replace("1 samples", "1 sample", int(delay == 1))
        )
    if len(set(texts)) == 1:
        yield "delay", texts[0]
    elif len(texts) <= MOST_COLUMNS:
        yield "delay", ", ".join(map("{} from {}".format, texts, model.inputs))
    else:
        yield (
            "delay",
            f"from {delays[:, 0].min():.4g} to {delays[:, 0].max():.4g} {_unit(model)}, by input",
        )


def across_range(model: "Model", count: int) -> tuple[list[Description], int, int]:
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
        if (inside := within(terminals, ends[0], ends[1], margin=0)).sum() >= count:
            V, terminals = V[inside], terminals[inside]
        if len(V) >= count:
            slopes = np.diff(terminals[:, inputs:], axis=0) / own.coverage.y_scale
            change = np.ptp(slopes, axis=0) * len(V)
            moves = np.diff(terminals, axis=0, prepend=terminals[:1]) / _scales(model)
            along = np.linalg.norm(moves, axis=1).cumsum()  # the length of the curve
            rows = abs(along - np.linspace(0, along[-1], count)[:, None]).argmin(axis=1)
            options.append((change.max(), V[rows], of_output, int(change.argmax()), source))
    if not options:
        return [], 0, 0
    _, V, of_output, output, source = max(options, key=lambda option: option[0])
    return [description(model, v, of_output, LEVEL) for v in V], output, source


def _across(model: "Model") -> list[str]:
    points, o, i = across_range(model, 3)
    if not points:
        return []
    terminals = np.array([_terminals(point, model) for point in points])
    label = "rate" if points[0]._local.centre.integrations[o, i] else "gain"
    table: dict[str, list[Any]] = {
        model.inputs[i]: terminals[:, i].tolist(),
        model.outputs[o]: terminals[:, len(model.inputs) + o].tolist(),
        label + " ": [rounded(*_with_intervals(point, model)[:, o, i]) for point in points],
    }
    if any(point.modes for point in points):
        table["slowest mode "] = [
            " ".join(_mode(point.modes[0], model)) if point.modes else "-" for point in points
        ]
    if all(len(set(column)) == 1 for column in list(table.values())[2:]):
        return ["It is the same at every equilibrium in the record's range."]
    return ["Across the record's range:", *(f"  {line}" for line in table_text(table).splitlines())]


def doubts(model: "Model", found: Description) -> Iterator[str]:
    """What the record leaves undetermined, and the experiment that would settle it."""
    if model.uncertainty is None:
        return
    gains, unit = _relative(_with_intervals(found, model), model), _unit(model)
    widths = (gains[2] - gains[1]) / 2 / (abs(gains[0]).max(axis=1, keepdims=True) + 1e-300)
    unsure = (widths > LOOSE_GAIN) | ((widths > LOOSE_GAIN / 2) & (gains[1] * gains[2] < 0))
    lasting = [mode.time_constant for mode in found.modes if mode.time_constant > 0]
    hold = f"{SETTLING * max(lasting, default=float(model.dt)):.2g}"
    hold = f"{float(hold):g} {unit} or more"
    loose = [mode for mode in found.modes[:MOST_MODES] if _is_loose(mode)]
    is_linear = not len(model.system.f.functions)
    others = zip(model.uncertainty.rivals, model.uncertainty.weights, strict=True)
    bent = sum(weight for rival, weight in others if len(rival.system.f.functions))
    if unsure.any():
        names = " and ".join(np.array(model.inputs)[unsure.any(axis=0)])
        alone = ", one input at a time" * (len(model.inputs) > 1)
        yield (
            f"The record leaves a gain from {names} undetermined. To settle it, step between two "
            f"levels{alone}, and hold each for {hold}."
        )
    for mode in loose[:1]:
        if mode.frequency and (mode.damping or 0) < RINGS:
            cycles = f"{mode.frequency:.3g} {'cycles per sample' if model.dt is True else 'Hz'}"
            yield f"The record hardly shows the damping at {cycles}: sweep slowly around there."
        else:
            time = float(f"{abs(mode.time_constant):.2g}")
            yield (
                f"The record hardly shows the time constant of {time:g} {unit}: use larger steps, "
                f"some held for about that long and some for {SETTLING} times as long."
            )
    if is_linear and bent > 1 - LEVEL:
        yield "A weak nonlinearity fits about as well: larger moves of the input would tell."
    visited = model.coverage.visited(model.system)
    if len(model.inputs) <= MOST_COLUMNS:
        ranges = zip(
            model.inputs,
            _tidy(visited.min(axis=0), model),
            _tidy(visited.max(axis=0), model),
            strict=False,
        )
        spans = ", and ".join(f"{name} from {low:g} to {high:g}" for name, low, high in ranges)
        yield f"The record covers {spans}; to use the model beyond that, excite the plant there."


def _is_loose(mode: Mode) -> bool:
    low, high = sorted(map(abs, mode.time_constant_interval))
    return high > LOOSE_MODE * low
