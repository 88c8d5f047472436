"""Lines in their bands."""

from typing import Any, NamedTuple

import numpy as np

from .._arrays import Array
from .panels import plain

BINS = 40
BAR_HEIGHT = 0.15  # of the axes, for the fullest bin


class Line(NamedTuple):
    x: Array
    values: Array  # (3, points): y, and the low and high ends of its band
    colour: str
    label: str = ""
    held: bool = False  # whether each value lasts until the next


def banded(ax: Any, line: Line) -> None:
    """The band widens the axes by no more than the line's own height."""
    style, step = ("steps-post", "post") if line.held else ("default", None)
    y, *ends = line.values
    ax.plot(line.x, y, color=line.colour, label=plain(line.label), drawstyle=style)
    height = np.ptp(y) or np.inf
    low, high = (end.clip(y.min() - height, y.max() + height) for end in ends)
    ax.fill_between(line.x, low, high, color=line.colour, alpha=0.2, linewidth=0, step=step)
    ax.grid(alpha=0.3)


def histogram_under(ax: Any, values: Array) -> None:
    counts, edges = np.histogram(values, BINS)
    heights = BAR_HEIGHT * np.sqrt(counts / counts.max())  # so that the rare values show too
    style = {"step": "post", "color": "0.8", "linewidth": 0, "zorder": 0}
    ax.fill_between(edges, np.append(heights, 0), transform=ax.get_xaxis_transform(), **style)
    ax.update_datalim([(edges[0], 0), (edges[-1], 0)], updatey=False)
