"""Panels for the pointwise check."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.collections import LineCollection

from .._arrays import Array
from .panels import plain, single


def statistics(ax: Any, values: Array, thresholds: Array) -> Any:
    ax = single(ax)
    dimensions = np.arange(len(thresholds))
    ax.plot(dimensions, values.T, ".-", color="C0", alpha=0.3, linewidth=0.6)
    tested = dimensions[:-1]
    ax.hlines(thresholds[:-1], tested - 0.25, tested + 0.25, "C3", label="1% threshold", zorder=3)
    ax.set_yscale("symlog", linthresh=1)
    ax.set(xlabel="dimension", ylabel="-2 ln eta_bar", xticks=dimensions, title="At each point")
    ax.set_ylim(bottom=-0.05)
    ax.legend()
    return ax


def field(ax: Any, points: Array, local: Array, regional: Array, names: Sequence[str]) -> Any:
    """At each point, the line along which the local M says that rho is constant."""
    ax = single(ax)
    span = np.ptp(points, axis=0) + (np.ptp(points, axis=0) == 0)
    along = np.vstack([regional, local])[:, ::-1] * [1, -1] / span
    slants = np.degrees(np.arctan2(along[:, 1], along[:, 0]))
    turns = (slants[1:] - slants[0] + 90) % 180 - 90
    along = 0.035 * span * along[1:] / np.linalg.norm(along[1:], axis=1, keepdims=True)
    most = max(np.percentile(abs(turns), 85), 1)
    lines = LineCollection(list(np.stack([points - along, points + along], axis=1)), linewidths=2.5)
    lines.set(array=turns, cmap="coolwarm", clim=(-most, most))
    ax.add_collection(lines)
    ax.autoscale_view()
    ax.figure.colorbar(lines, ax=ax, label="degrees from the regional M, as drawn", extend="both")
    ax.set(xlabel=plain(names[0]), ylabel=plain(names[1]), title="Lines of constant rho")
    return ax


def angles(ax: Any, along: Array, degrees: Array, name: str) -> Any:
    ax = single(ax)
    ax.plot(along, degrees, "o", markersize=4)
    ax.set(xlabel=plain(name), ylabel="degrees", title="Local M against the regional one")
    ax.set_ylim(-2, 92)
    ax.ticklabel_format(scilimits=(-3, 4))
    return ax
