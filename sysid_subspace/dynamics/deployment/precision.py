"""Whether a model survives single precision, and why not."""

from typing import TYPE_CHECKING

import numpy as np

from ..._arrays import Array
from .equations import Equations

if TYPE_CHECKING:
    from ..model import Model

TOLERANCE = 1e-3  # of an output's range
RANGE = 3.0  # an output's range in deviations, at the low end of what records have
MAGNITUDE = 1e11  # beyond this and its reciprocal, variances leave the range of a float
HOLDS = (1, 4, 30, 300)  # samples for which the trial runs keep each input
SHORTEST, LONGEST = 500, 10_000  # between these, they are as long as the training record


def require_single_precision(model: Model) -> None:
    """Refuse, with the cause, a model whose run in floats is off by more than the tolerance."""
    coverage = model.coverage
    sizes = np.concatenate([coverage.scale[model.system.layout.u], coverage.y_scale])
    if sizes.max() > MAGNITUDE or sizes.min() < 1 / MAGNITUDE:
        raise ValueError(
            f"single precision cannot hold signals of sizes from {sizes.min():.1g} to "
            f'{sizes.max():.1g}: identify the model in other units, or use precision="double"'
        )
    errors = single_precision_errors(model)
    if (worst := errors.max()) > TOLERANCE:
        raise ValueError(
            f"in single precision, {model.outputs[errors.argmax()]} would be off by "
            f"{100 * worst:.2g}% of its range, and {TOLERANCE:.1%} is allowed: {_cause(model)}. "
            'Use precision="double"'
        )


def single_precision_errors(model: Model) -> Array:
    """(outputs,): the largest error of free runs in floats, as a share of each output's range.

    The runs start from states of the training record, and its inputs drive them in random order,
    fast and slowly. One that leaves the outputs' range, as an integrator's will, starts again.
    """
    system, coverage = model.system, model.coverage
    n, equations, rng = len(system.states), Equations.of(system), np.random.default_rng(0)
    starts, levels = np.hsplit(coverage.points, [n])
    starts, holds = np.tile(starts, (len(HOLDS), 1)), np.repeat(HOLDS, len(starts))
    exact, rounded = starts, starts.astype(np.float32)
    U, worst = np.tile(levels, (len(HOLDS), 1)), np.zeros(len(model.outputs))
    with np.errstate(all="ignore"):
        for t in range(np.clip(coverage.samples, SHORTEST, LONGEST)):
            due = (t + 1) % holds == 0
            U[due] = levels[rng.integers(len(levels), size=due.sum())]
            exact, y = np.hsplit(system.at(np.hstack([exact, U])), [n])
            following, outputs = equations.evaluate(
                rounded.T, U.T.astype(np.float32), np, np.float32
            )
            results = np.empty((len(U), n + len(outputs)), np.float32)
            for column, values in enumerate(following + outputs):
                results[:, column] = values
            rounded, y_rounded = np.hsplit(results, [n])
            inside = (abs(y - coverage.y_mean) < RANGE * coverage.y_scale).all(axis=1)
            errors = np.nan_to_num(abs(y_rounded - y)[inside], nan=np.inf, posinf=np.inf)
            worst = np.maximum(worst, errors.max(axis=0, initial=0))
            exact[~inside] = rounded[~inside] = starts[~inside]
    return worst / (RANGE * coverage.y_scale)


def _cause(model: Model) -> str:
    """Whichever magnifies rounding errors most."""
    system, coverage, n = model.system, model.coverage, len(model.system.states)
    rho, f = coverage.points @ system.selection.T, system.f

    means = np.append(coverage.points[:, n:].mean(axis=0), coverage.y_mean)
    offsets = abs(means) / np.append(coverage.scale[n:], coverage.y_scale)
    name = (model.inputs + model.outputs)[offsets.argmax()]
    causes = {
        f"the mean of {name} is {offsets.max():.2g} times its deviation, which subtracting it "
        "before identifying would mend": offsets.max()
    }
    if len(f.functions):
        terms = abs(f.functions.values(f.functions.arguments(rho.T))).T @ abs(f.weights)
        spread = f.values(rho).std(axis=0)
        size = (terms.max(axis=0) / np.where(spread > 0, spread, np.inf)).max()
        causes[f"f is the sum of terms {size:.2g} times its own size, which cancel"] = size
    if n:
        poles = np.linalg.eigvals(system.jacobians(rho)[:, :n, :n])
        radius = abs(poles).max()
        # Slow poles act in series, and none builds up for longer than a run lasts.
        gains = 1 / abs(1 - poles).clip(1 / LONGEST, 1).prod(axis=1)
        build_up = max(gains.max(), 1 / max(1 - radius, 1 / LONGEST))
        causes[
            f"rounding errors build up in its slow or unstable poles, up to |z| = {radius:.6g}"
        ] = build_up
    return max(causes, key=lambda cause: causes[cause])
