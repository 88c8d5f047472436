"""What the plots of a model show. Importing this loads matplotlib."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from ..._arrays import Array
from ...plotting.bands import Line, banded, histogram_under
from ...plotting.panels import axes_for, frequency_label, plain, time_label
from ...regression.nonlinearity import Nonlinearity
from .description import Description
from .description_text import point_text
from .linear import Linear
from .static_curve import StaticCurve

if TYPE_CHECKING:
    from ..model import Model

POINTS = 300
MOST_PANELS = 4  # of outputs, of inputs, and of f's outputs
SHOWN_TIME = 6  # time constants
SHORTEST_STEP = 12  # samples
COHERENT = 0.5  # the record's response is drawn where its coherence is higher
PROPORTIONAL = 0.999  # the correlation of two outputs of f that have one shape
SLICES = (0.1, 0.5, 0.9)  # the quantiles of a second rho at which f is drawn
NEARBY = 0.25  # of the samples: those nearest to a slice give its extent


def responses(ax: Any, points: list[Description], record: Any = None) -> Any:
    """For each output, a row with the step responses, gains and phases at these points.

    ``record`` is the record's own frequency response.
    """
    model = points[0].model
    outputs, inputs = model.outputs[:MOST_PANELS], model.inputs[:MOST_PANELS]
    axes = axes_for(ax, len(outputs), 3).reshape(-1, 3)
    samples = _step_length(points, model)
    stride, dt = -(-samples // POINTS), float(model.dt)
    time = stride * np.arange(samples // stride + 1)
    slowest = min((abs(np.log(mode.pole)) for own in points for mode in own.modes), default=1)
    radians = np.geomspace(
        min(max(slowest / 30, 1 / model.coverage.samples), 0.03), 0.995 * np.pi, POINTS
    )
    cycles = radians / (2 * np.pi * dt)
    for index, point in enumerate(points):
        with np.errstate(all="ignore"):
            steps = _steps(point, stride, len(time))
            gains, phases = _bode(point, radians)
        for o, i in np.ndindex(len(outputs), len(inputs)):
            label = f"from {inputs[i]}" if len(points) == 1 else point_text(point)
            colour = f"C{i if len(points) == 1 else index}"
            if len(points) > 1 and len(inputs) > 1:
                label = f"from {inputs[i]}" if index == 0 else ""
                colour = f"C{i}"
            step = Line(time * dt, steps[:, :, o, i], colour, label, held=stride == 1)
            banded(axes[o, 0], step)
            banded(axes[o, 1], Line(cycles, gains[:, :, o, i], colour))
            banded(axes[o, 2], Line(cycles, phases[:, :, o, i], colour))
            if record is not None and index == len(points) // 2:
                colour = "0.3" if len(inputs) == 1 else colour
                _measured(axes[o, 1:], record, o, i, Line(cycles, phases[:, :, o, i], colour))
    for name, (step_axes, gain_axes, phase_axes) in zip(outputs, axes, strict=True):
        step_axes.set(xlabel=time_label(model.dt), ylabel=plain(f"{name} per unit step"))
        for axis, label in ((gain_axes, "gain (dB)"), (phase_axes, "phase (degrees)")):
            axis.set(xscale="log", xlabel=frequency_label(model.dt), ylabel=label)
            axis.set_xlim(cycles[[0, -1]])
    for axis, title in zip(axes[0], ("Step response", "Gain", "Phase"), strict=True):
        axis.set_title(title)
        if axis.get_legend_handles_labels()[0]:
            axis.legend(fontsize="small")
    return axes.ravel()


def _step_length(points: list[Description], model: Model) -> int:
    """In samples: until the slowest mode has died out, or a growing one shows."""
    times = [mode.time_constant / float(model.dt) for point in points for mode in point.modes]
    settling = SHOWN_TIME * max(times, default=0)
    if growing := [-time for time in times if time < 0]:
        settling = SHOWN_TIME / 2 * min(growing)
    delay = points[0].local.centre.delays.max()
    return int(min(max(settling, SHORTEST_STEP), model.coverage.samples) + delay)


def _steps(point: Description, stride: int, count: int) -> Array:
    """(3, count, outputs, inputs): the response and its band."""

    def response(linear: Linear) -> Array:
        return linear.step_response(stride, count)

    return np.array([response(point.local.centre), *point.local.interval(response, point.level)])


def _bode(point: Description, radians: Array) -> tuple[Array, Array]:
    """The gain in dB and the phase in degrees, each (3, frequencies, outputs, inputs)."""
    z, local = np.exp(1j * radians), point.local
    centre = local.centre.response(z) + 1e-300

    def change(linear: Linear) -> Array:
        ratio = np.log(linear.response(z) / centre + 1e-300)
        return np.array([ratio.real, ratio.imag])

    gain, phase = np.swapaxes(
        [np.zeros((2, *centre.shape)), *local.interval(change, point.level)], 0, 1
    )
    lag = radians[:, None, None] * local.centre.delays  # it turns too quickly to be unwrapped
    own = np.unwrap(np.angle(centre * np.exp(1j * lag)), axis=0) - lag
    own -= np.where(own[0] > np.pi / 2, 2 * np.pi, 0)
    return 20 * np.log10(abs(centre) * np.exp(gain.clip(-10, 10))), np.degrees(
        own + phase.clip(-np.pi, np.pi)
    )


def _measured(axes: Any, record: Any, output: int, source: int, phase: Line) -> None:
    """The record's response as dots, with the phase on the turn nearest to the model's."""
    kept = np.atleast_2d(record.coherence)[output] > COHERENT
    cycles, response = record.omega[kept] / (2 * np.pi), record.frdata[output, source, kept]
    own, degrees = np.interp(cycles, phase.x, phase.values[0]), np.degrees(np.angle(response))
    style = {"color": phase.colour, "markersize": 3, "alpha": 0.6, "linestyle": "", "marker": "."}
    axes[0].plot(
        cycles, 20 * np.log10(abs(response)), label="" if source else "the record", **style
    )
    axes[1].plot(cycles, own + (degrees - own + 180) % 360 - 180, **style)


def static_curves(ax: Any, curve: StaticCurve) -> Any:
    outputs, sources = curve.outputs[:MOST_PANELS], np.unique(curve.varied)[:MOST_PANELS]
    axes = axes_for(ax, len(outputs), len(sources))
    U, Y, low, high = (a.reshape(len(a), -1) for a in (curve.u, curve.y, curve.low, curve.high))
    for axis, (o, column) in zip(axes, np.ndindex(len(outputs), len(sources)), strict=True):
        i = sources[column]
        own, label = curve.varied == i, f"{100 * curve.level:g}% band"
        u, y, stable = U[own, i], Y[own, o], curve.stable[own]
        if curve.u_low is not None and curve.u_high is not None:
            ends = (end.reshape(len(U), -1)[own, i] for end in (curve.u_low, curve.u_high))
            axis.fill_betweenx(y, *ends, color="C0", alpha=0.2, linewidth=0, label=label)
        elif (np.diff(u) > 0).all():
            axis.fill_between(
                u, low[own, o], high[own, o], color="C0", alpha=0.2, linewidth=0, label=label
            )
        else:  # several branches
            axis.vlines(u, low[own, o], high[own, o], color="C0", alpha=0.2, label=label)
        is_line = curve.u_low is not None or (np.diff(u) > 0).all()
        for mask, name, line, dot in (
            (stable, "stable", "-", "."),
            (~stable, "not stable", "--", "x"),
        ):
            if mask.any():
                axis.plot(
                    u, np.where(mask, y, np.nan), line if is_line else dot, color="C0", label=name
                )
        if (height := np.ptp(y)) > 0:  # a band without end must not flatten the curve
            bottom, top = axis.get_ylim()
            axis.set_ylim(max(bottom, y.min() - 2 * height), min(top, y.max() + 2 * height))
        axis.set(xlabel=plain(curve.inputs[i]), ylabel=plain(outputs[o]))
    axes[0].set_title("Static curve")
    axes[0].legend(fontsize="small")
    return axes


def nonlinearity(
    ax: Any, f: Nonlinearity, rho: Array, rho_names: Sequence[str], names: Sequence[str]
) -> Any:
    """Each distinct output of f along the rho that moves it most, at some values of a second."""
    if not rho.shape[1]:
        (axis,) = axes = axes_for(ax, 1, 1)
        axis.text(0.5, 0.5, "linear: f is a constant", ha="center", transform=axis.transAxes)
        return axes
    values = f.values(rho) - f.values(rho).mean(axis=0)
    values /= np.linalg.norm(values, axis=0) + 1e-300
    repeats = np.tril(abs(values.T @ values) > PROPORTIONAL, -1).any(axis=1)
    channels = np.flatnonzero(~repeats)[:MOST_PANELS]
    is_shared = ax is not None and np.size(ax) == 1
    axes = axes_for(ax, *((len(channels), 1) if is_shared else (1, len(channels))))
    effects = np.sqrt((f.gradients(rho) ** 2).mean(axis=0)) * rho.std(axis=0)
    for axis, channel in zip(axes, channels, strict=True):
        first, *others = (
            j
            for j in np.argsort(-effects[channel])
            if effects[channel, j] > 0 or not effects[channel].any()
        )
        for share in SLICES if others else SLICES[:1]:
            seen, label = rho, ""
            if others:
                value = np.quantile(rho[:, others[0]], share)
                seen = rho[np.argsort(abs(rho[:, others[0]] - value))[: int(NEARBY * len(rho)) + 2]]
                label = f"{rho_names[others[0]]} = {value:.3g}"
            line = np.tile(np.median(seen, axis=0), (POINTS, 1))
            line[:, first] = np.linspace(seen[:, first].min(), seen[:, first].max(), POINTS)
            if others:
                line[:, others[0]] = value
            axis.plot(line[:, first], f.values(line)[:, channel], linewidth=2, label=label)
        histogram_under(axis, rho[:, first])
        axis.set(xlabel=rho_names[first], ylabel=names[channel])
        axis.ticklabel_format(scilimits=(-3, 4))
        if others:
            axis.legend(fontsize="small")
    axes[0].set_title("The nonlinearity")
    return axes
