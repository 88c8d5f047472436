"""Figures 1 to 3, for seed 0."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ..plotting import local
from ..plotting.panels import axes_for, new_figure
from ..regression import gp
from ..structure.local import pointwise
from ..structure.methods import decompose
from .experiments import TANH, for_figure_3

NAMES = "y(t)", "r(t)"  # the regressors, as the paper calls them


def figure_1() -> Any:
    """(a) The data of example (i) with its Gaussian process; (b) the plant of example (ii)."""
    rows, figure = TANH.rows(0), new_figure(11, 4.4)
    left, right = figure.add_subplot(1, 2, 1, projection="3d"), figure.add_subplot(1, 2, 2)
    y, r = np.meshgrid(*(np.linspace(column.min(), column.max(), 30) for column in rows.Z.T))
    mean = gp.fit(rows.Z, rows.Y)(np.column_stack([y.ravel(), r.ravel()])).reshape(y.shape)
    left.plot_wireframe(r, y, mean, linewidth=0.4)
    left.plot(rows.Z[:, 1], rows.Z[:, 0], rows.Y, "k+", markersize=4)
    left.set(
        xlabel="r(t)",
        ylabel="y(t)",
        zlabel="y(t+1)",
        title="(a) Example (i): data (+) and their fit",
    )
    left.locator_params(nbins=4)
    left.view_init(20, -70)

    blocks = {
        0.23: "0.9184 +\n0.3674 $q^{-1}$",
        0.51: r"$(\cdot)^3$",
        0.78: "0.3 +\n0.165 $q^{-2}$",
    }
    for place, label in blocks.items():
        right.text(place, 0.5, label, ha="center", va="center", bbox={"fc": "white", "pad": 8})
    for start, end, label in (
        (0, 0.11, "r"),
        (0.35, 0.45, r"$\rho$"),
        (0.57, 0.67, ""),
        (0.89, 1, "y"),
    ):
        right.annotate("", (end, 0.5), (start, 0.5), arrowprops={"arrowstyle": "->"})
        right.text((start + end) / 2, 0.53, label, ha="center")
    right.set_title("(b) Example (ii): a cube between two filters")
    right.set_axis_off()
    return left, right


def figure_2() -> Any:
    """Pointwise statistics and directions at 50 points of example (i)."""
    rows = TANH.rows(0)
    check = pointwise(rows, decomposition=decompose(rows, dimension=1, method="hessian"))
    left, right = axes = axes_for(None, 1, 2)
    check.plot_statistics(left).set_title("(a) Misfit at each point")
    left.hlines([9.21, 6.63], [-0.25, 0.75], [0.25, 1.25], "black", ":", label="the paper's")
    left.legend()
    local.field(right, check.points, check.directions[:, 0], check.M[0], NAMES, coloured=True)
    local.colour_scale([right])
    right.set_title("(b) Lines of constant rho")
    left.figure.suptitle("Example (i) at 50 points: one direction is enough at each")
    return axes


def figure_3() -> Any:
    """Pointwise directions of the sine variant: the paper's a = 0.1 and 1, and a = 4 to compare."""
    axes = axes_for(None, 1, 3)
    grid = np.stack(np.meshgrid(np.linspace(-0.48, 0.48, 11), np.linspace(-1.5, 1.5, 12)), axis=-1)
    for ax, a in zip(axes, (0.1, 1, 4), strict=True):
        rows = for_figure_3(a).rows(0)
        check = pointwise(
            rows, decomposition=decompose(rows, dimension=1), points=grid.reshape(-1, 2)
        )
        local.field(ax, check.points, check.directions[:, 0], check.M[0], NAMES, coloured=True)
        verdict = "no bend detected" if check.uniform else "rho bends"
        ax.set_title(f"a = {a:g}: {verdict} (p = {check.p_value:.2g})")
    local.colour_scale(axes)
    axes[0].figure.suptitle(
        "Lines of constant rho = r - sin(a y) / a, estimated at each point. "
        "Where one M fits, they are parallel but for noise."
    )
    return axes


FIGURES: dict[str, Callable[[], Any]] = {
    "figure-1": figure_1,
    "figure-2": figure_2,
    "figure-3": figure_3,
}
