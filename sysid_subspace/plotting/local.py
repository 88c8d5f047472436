"""Panels for the pointwise check."""

from collections.abc import Sequence
from typing import Any

import numpy as np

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
    for M, colour, label in ((regional[None], "0.7", "regional M"), (local, "C0", "local M")):
        along = M[:, ::-1] * [1, -1] / span
        along = 0.035 * span * along / np.linalg.norm(along, axis=1, keepdims=True)
        ends = np.stack([points - along, points + along, np.nan * points], axis=1)
        ax.plot(*ends.reshape(-1, 2).T, color=colour, label=label)
    ax.set(xlabel=plain(names[0]), ylabel=plain(names[1]), title="Lines of constant rho")
    ax.margins(y=0.15)
    ax.legend(ncols=2, loc="upper center", frameon=False)
    return ax


def angles(ax: Any, along: Array, degrees: Array, name: str) -> Any:
    ax = single(ax)
    ax.plot(along, degrees, "o", markersize=4)
    ax.set(xlabel=plain(name), ylabel="degrees", title="Local M against the regional one")
    ax.set_ylim(-2, 92)
    ax.ticklabel_format(scilimits=(-3, 4))
    return ax
