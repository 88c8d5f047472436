"""The panels that several results draw."""

from collections.abc import Callable, Mapping, Sequence
from contextvars import ContextVar
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from .._arrays import Array

MOST_DRAWN = 4000  # samples of one trace; a longer one is drawn by its envelope
_OFF_SCREEN = ContextVar("off_screen", default=False)


def new_figure(width: float, height: float) -> Any:
    if _OFF_SCREEN.get():
        return Figure((width, height), layout="constrained")
    import matplotlib.pyplot as plt

    return plt.figure(figsize=(width, height), layout="constrained")


def off_screen(draw: Callable[[], Any]) -> Any:
    """The figure of the axes that ``draw`` makes, without pyplot, a window or a backend."""
    token = _OFF_SCREEN.set(True)
    try:
        return np.ravel(draw())[0].figure
    finally:
        _OFF_SCREEN.reset(token)


def plain(text: str) -> str:
    """Keep a user's name as text: matplotlib reads $...$ as maths and hides a leading _."""
    return ("\u200b" if text.startswith("_") else "") + text.replace("$", r"\$")


def time_label(dt: float) -> str:
    return "sample" if dt is True else "time (s)"


def frequency_label(dt: float) -> str:
    return "frequency (cycles per sample)" if dt is True else "frequency (Hz)"


def axes_for(ax: Any, rows: int, columns: int, wide: bool = False) -> Any:
    """A flat array of rows × columns axes: those given, one divided up, or a new figure's."""
    if ax is None:
        size = (10, 1 + 2.2 * rows) if wide else (0.6 + 4.2 * columns, 0.3 + 3.4 * rows)
        return new_figure(*size).subplots(rows, columns, squeeze=False).ravel()
    axes = np.ravel(ax)
    if len(axes) == 1 < rows * columns:
        axes[0].set_axis_off()
        cells = [
            (column / columns, 1 - (row + 1) / rows) for row, column in np.ndindex(rows, columns)
        ]
        return np.array(
            [axes[0].inset_axes([*cell, 0.85 / columns, 0.75 / rows]) for cell in cells]
        )
    if len(axes) != rows * columns:
        raise ValueError(f"this plot needs {rows * columns} axes, and {len(axes)} were given")
    return axes


def single(ax: Any) -> Any:
    return axes_for(ax, 1, 1)[0]


def trace(
    ax: Any,
    time: Array,
    dt: float,
    name: str,
    lines: Mapping[str, Array],
    band: Array | None = None,
) -> None:
    """Labelled lines against time: the first in grey, the last on top. ``band`` is (2, N)."""
    if band is not None:
        drawn = np.union1d(*map(_envelope, band))
        ax.fill_between(time[drawn], *band[:, drawn], color="C0", alpha=0.2, lw=0, label="95% band")
    colours = ["0.55", "C1", "C0", "C2"]
    for colour, (label, values) in zip(colours, lines.items(), strict=False):
        drawn = _envelope(values)
        ax.plot(time[drawn], values[drawn], color=colour, linewidth=0.9, label=plain(label))
    ax.set(xlabel=time_label(dt), ylabel=plain(name))
    ax.margins(x=0)
    columns = 4 if len(lines) <= 3 else 3
    ax.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=columns, frameon=False, borderpad=0)


def _envelope(values: Array) -> Array:
    """Indices that draw the same picture as all of them would."""
    size = 2 * len(values) // MOST_DRAWN
    if size < 3:
        return np.arange(len(values))
    blocks = np.pad(values, (0, -len(values) % size), mode="edge").reshape(-1, size)
    extremes = np.column_stack([blocks.argmin(axis=1), blocks.argmax(axis=1)])
    return np.unique(extremes + size * np.arange(len(blocks))[:, None])


def evidence(
    ax: Any, dimensions: Sequence[Any], values: Sequence[Any], label: str, chosen: int
) -> Any:
    ax = single(ax)
    heights = np.array(values, dtype=float)
    colours = ["C0" if dimension == chosen else "0.7" for dimension in dimensions]
    bars = ax.bar(dimensions, np.nan_to_num(heights), color=colours)
    ax.bar_label(bars, ["" if value is None else f"{value:.4g}" for value in values])
    if np.nan_to_num(heights).min() < 0 or np.nan_to_num(heights).max() > 100:
        ax.set_yscale("symlog", linthresh=10)
    ax.axhline(0, color="black", linewidth=0.6)
    ax.margins(y=0.15)
    ax.set(xlabel="dimension", ylabel=label, xticks=dimensions, title=f"Dimension {chosen}")
    return ax


def directions(ax: Any, M: Array, rows: Sequence[str], names: Sequence[str]) -> Any:
    ax = single(ax)
    places = np.arange(len(names))
    for j, (row, label) in enumerate(zip(M, rows, strict=True)):
        shift = 0.8 * ((j + 0.5) / len(M) - 0.5)
        ax.bar(places + shift, row / np.linalg.norm(row), 0.8 / len(M), label=label)
    ax.axhline(0, color="black", linewidth=0.6)
    ax.set_xticks(places, map(plain, names), rotation=90 if len(names) > 8 else 40, ha="right")
    ax.set(ylabel="weight, regressors at unit variance", title="M" if len(M) else "M is empty")
    if len(M) > 1:
        ax.legend()
    return ax


def curves(ax: Any, traces: Mapping[str, tuple[Array, ...]], across: str, up: str) -> Any:
    """For each label, a line (x, y) and the points (x, y) that it was fitted to."""
    ax = single(ax)
    for j, (label, (grid, line, x, y)) in enumerate(traces.items()):
        ax.plot(grid, line, color=f"C{j}", linewidth=2, label=plain(label), zorder=3)
        ax.scatter(x, y, s=6, color=f"C{j}" if len(traces) > 1 else "0.5", alpha=0.3, linewidths=0)
    if not traces:
        ax.text(0.5, 0.5, "linear: f is a constant", ha="center", transform=ax.transAxes)
    ax.set(xlabel=across, ylabel=up, title="The nonlinearity")
    ax.ticklabel_format(scilimits=(-3, 4))
    if len(traces) > 1:
        ax.legend()
    return ax


def correlations(ax: Any, lags: Array, traces: Mapping[str, Array], band: float, other: str) -> Any:
    ax.axhspan(-band, band, color="0.88", label="99% band")
    for label, values in traces.items():
        ax.plot(lags, values, ".-", linewidth=0.8, label=plain(label))
    ax.set(xlabel="lag", ylabel="correlation", title=f"One-step residual with {other}")
    ax.legend(fontsize="small", ncols=1 + len(traces) // 5)
    return ax


def bode(ax: Any, cycles: Array, dt: float, responses: Mapping[str, Array]) -> Any:
    """Gain and phase of complex responses at frequencies in cycles per sample."""
    gain, phase = axes = axes_for(ax, 1, 2)
    for label, response in responses.items():
        gain.semilogx(cycles / dt, 20 * np.log10(abs(response) + 1e-12), label=label)
        phase.semilogx(cycles / dt, np.degrees(np.unwrap(np.angle(response))), label=label)
    across = frequency_label(dt)
    gain.set(xlabel=across, ylabel="gain (dB)", title="The filters' gain")
    phase.set(xlabel=across, ylabel="phase (degrees)", title="The filters' phase")
    gain.legend()
    return axes
