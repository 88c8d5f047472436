"""Signals against time, one above the other."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from .._arrays import Array
from .panels import _envelope, axes_for, new_figure, plain


class Strip(NamedTuple):
    label: str
    time: Array
    values: Array
    colour: str = "C0"
    marked: Sequence[slice] = ()  # stretches to shade


def strips(ax: Any, signals: Sequence[Strip], across: str) -> Any:
    """One axes for each signal, on a common time axis. A gap is left blank."""
    if ax is None:
        figure = new_figure(10, 0.8 + 1.6 * len(signals))
        ax = figure.subplots(len(signals), sharex=True)
        figure.align_ylabels()
    axes = axes_for(ax, len(signals), 1)
    span = min(np.nanmin(one.time) for one in signals), max(np.nanmax(one.time) for one in signals)
    for axis, (label, time, values, colour, marked) in zip(axes, signals, strict=True):
        drawn = _envelope(values)
        axis.plot(time[drawn], values[drawn], color=colour, linewidth=0.9)
        # A sample between two gaps makes no line, so it is drawn as a dot.
        missing = np.pad(np.isnan(values), 1, constant_values=True)
        alone = np.flatnonzero(~missing[1:-1] & missing[:-2] & missing[2:])
        if len(alone):
            alone = alone[_envelope(values[alone])]
            axis.plot(time[alone], values[alone], ".", color=colour, markersize=3)
        for stretch in marked:
            axis.axvspan(time[stretch.start], time[stretch.stop - 1], color="C3", alpha=0.2, lw=0)
        axis.set_ylabel(plain(label))
        if span[0] < span[1]:
            axis.set_xlim(span)
    axes[-1].set_xlabel(across)
    return axes
