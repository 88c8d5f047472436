"""Panels for the pointwise check."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.collections import LineCollection

from .._arrays import Array
from .panels import plain, single

MOST_TESTS = 8  # drawn, the strongest first
LEAST_P = 1e-8  # the axis ends here, so that the level stays well clear of its start
HALF_LINE = 0.035  # of the axes: the length of a direction's line on each side of its point
IN_SCALE = 85  # percent of the lines; the rest point anywhere, as f is straight there


def tests(ax: Any, p_values: Mapping[str, float], level: float) -> Any:
    """A bar for each test, which grows as its p-value falls, and a line at the level."""
    ax = single(ax)
    names = sorted(p_values, key=p_values.__getitem__)[:MOST_TESTS]
    values = np.array([p_values[name] for name in names], dtype=float)
    colours = ["C3" if value < level else "C0" for value in values]
    bars = ax.barh(np.arange(len(names)), values.clip(LEAST_P) - 1, 0.6, left=1, color=colours)
    for bar, value in zip(bars, values, strict=True):
        place = 1, bar.get_center()[1]
        style = {"xycoords": ("axes fraction", "data"), "textcoords": "offset points"}
        ax.annotate(f"p = {value:.2g}", place, (4, 0), va="center", **style)
    ax.axvline(level, color="black", linestyle="--", linewidth=1)
    ax.set_yticks(np.arange(len(names)), map(plain, names))
    ax.set(xscale="log", xlim=(1, LEAST_P), ylim=(max(len(names), 1) - 0.5, -0.5))
    ax.set(xlabel=f"p-value: past the {level:.0%} line, M misses something", ylabel="tested along")
    return ax


def statistics(ax: Any, values: Array, thresholds: Array) -> Any:
    """The paper's statistic at each point against the dimension, as in its Fig. 2a."""
    ax = single(ax)
    dimensions = np.arange(len(thresholds))
    ax.plot(dimensions, values.T, ".-", color="C0", alpha=0.3, linewidth=0.6)
    tested, label = dimensions[:-1], "nominal 1% point"
    ax.hlines(thresholds[:-1], tested - 0.25, tested + 0.25, "C3", label=label, zorder=3)
    ax.set_yscale("symlog", linthresh=1)
    ax.set(xlabel="dimension of rho", ylabel="misfit, -2 ln eta_bar", xticks=dimensions)
    ax.set(title="Local statistics (not the verdict)")
    ax.set_ylim(bottom=-0.05)
    ax.legend()
    return ax


def field(
    ax: Any, points: Array, local: Array, regional: Array, names: Sequence[str], coloured: bool
) -> Any:
    """At each point, the line along which the local M says that rho is constant.

    ``coloured`` lines hold their angles to the regional M, for :func:`colour_scale`.
    """
    ax = single(ax)
    span = np.where(np.ptp(points, axis=0) > 0, np.ptp(points, axis=0), 1)
    along = np.vstack([regional, local])[:, ::-1] * [1, -1] / span
    slants = np.degrees(np.arctan2(along[:, 1], along[:, 0]))
    along = HALF_LINE * span * along[1:] / np.linalg.norm(along[1:], axis=1, keepdims=True)
    lines = LineCollection(list(np.stack([points - along, points + along], axis=1)), linewidths=2.5)
    if coloured:
        lines.set(array=(slants[1:] - slants[0] + 90) % 180 - 90, cmap="coolwarm")
    else:
        lines.set(color="0.55")
    ax.add_collection(lines)
    ax.autoscale_view()
    ax.set(xlabel=plain(names[0]), ylabel=plain(names[1]))
    return ax


def colour_scale(axes: Sequence[Any]) -> None:
    """Put the coloured fields on these axes on one scale, and draw it."""
    fields = [ax.collections[-1] for ax in axes]
    most = max(1, *(np.percentile(abs(lines.get_array().data), IN_SCALE) for lines in fields))
    for lines in fields:
        lines.set_clim(-most, most)
    label = "degrees from the regional M, as drawn"
    axes[0].figure.colorbar(fields[0], ax=list(axes), label=label, extend="both")


def angles(ax: Any, along: Array, degrees: Array, name: str, coloured: bool) -> Any:
    """The angle from each local M to the regional one."""
    ax = single(ax)
    ax.plot(along, degrees, "o", markersize=4, color="C3" if coloured else "0.55")
    ax.set(xlabel=plain(name), ylabel="degrees from the regional M")
    ax.set_ylim(-2, 92)
    ax.ticklabel_format(scilimits=(-3, 4))
    return ax
