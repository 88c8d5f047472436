"""``static_curve``: the equilibria across the record's range, with a band."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from ..._arrays import Array, spread, squeeze
from ...structure.wording import plural, rounded, table_text
from ..rest import INTEGRATOR, Balance, poles_at
from .description import typical_point
from .ensemble import NO_INTERVALS, AtRest, at_rest, realisation_of

if TYPE_CHECKING:
    from ..model import Model

POINTS = 81
PRINTED = 9


@dataclass(frozen=True, eq=False, repr=False)
class StaticCurve:
    """K equilibria, in order along the curve. A single input or output is (K,).

    With several inputs there is a curve for each, with the others held at typical values.
    """

    u: Array  #: (K, inputs)
    y: Array  #: (K, outputs)
    stable: Array  #: (K,)
    low: Array  #: (K, outputs): the band on y at each u; infinite where the plant integrates
    high: Array
    #: (K, inputs): the band on u at each y, where the curve is vertical or folds back; else None
    u_low: Array | None
    u_high: Array | None
    varied: Array  #: (K,): the number of the input whose curve each point lies on
    level: float
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]

    def __repr__(self) -> str:
        rows = spread(len(self.varied), PRINTED * len(self.inputs))
        U, Y, low, high = (
            a.reshape(len(a), -1)[rows] for a in (self.u, self.y, self.low, self.high)
        )
        table: dict[str, list[Any]] = dict(zip(self.inputs, U.T.tolist(), strict=True))
        for o, name in enumerate(self.outputs):
            table[name] = list(map(rounded, Y[:, o], low[:, o], high[:, o], strict=True))
        table["stable"] = ["yes" if stable else "no" for stable in self.stable[rows]]
        head = f"The static curve, at {len(rows)} of its {plural(len(self.varied), 'point')}"
        if np.isnan(self.low).all():
            return f"{head}. The model {NO_INTERVALS}.\n{table_text(table)}"
        return f"{head}, with {100 * self.level:g}% intervals:\n{table_text(table)}"

    def plot(self, ax: Any = None) -> Any:
        """Draw each output against each input, in its band. Unstable parts are dashed.

        Parameters
        ----------
        ax : axes, one for each output and input, optional

        Returns
        -------
        ndarray of axes
        """
        from .pictures import static_curves

        return static_curves(ax, self)


class Sweep(NamedTuple):
    """Rests v along one input, or along the output where that orders them better."""

    V: Array
    of_output: bool


def sweeps(model: Model, points: int) -> list[Sweep]:
    """For each input, the rests within the record's range of it and of rho."""
    own, inputs = realisation_of(model), len(model.inputs)
    system, coverage = own.system, own.coverage
    visited, centre = coverage.visited(system), system.terminals(typical_point(model)[0][None])[0]

    def swept(signal: int, however_slow: bool = False) -> tuple[Sweep, bool]:
        """And whether each value has one rest."""
        balance, ends = Balance(system, coverage, signal >= inputs), visited[:, signal]
        for _ in range(2):  # again within the part that has rests, where that is small
            values, grid = np.tile(centre, (points, 1)), np.linspace(ends.min(), ends.max(), points)
            values[:, signal] = grid
            found = balance.rests(np.hsplit(values, [inputs])[balance.of_output], however_slow)
            found = [V[coverage.covers(V @ system.selection.T)] for V in found]
            counts = np.array(list(map(len, found)))
            if not 0 < (counts > 0).sum() < points / 2:
                break
            ends = grid[(np.flatnonzero(counts)[[0, -1]] + [-1, 1]).clip(0, points - 1)]
        return Sweep(np.vstack(found), balance.of_output), counts.max() == 1

    results = list(map(swept, range(inputs)))
    if len(model.outputs) == 1 and not any(
        len(sweep.V) and is_single for sweep, is_single in results
    ):
        along_y, is_single = swept(inputs)
        if is_single or not any(len(sweep.V) for sweep, _ in results):
            return [along_y]
    if not any(len(sweep.V) for sweep, _ in results):
        results = [swept(signal, however_slow=True) for signal in range(inputs)]
    return [sweep for sweep, _ in results]


def static_curve(model: Model, level: float) -> StaticCurve:
    found, system = sweeps(model, POINTS), realisation_of(model).system
    V, inputs = np.vstack([sweep.V for sweep in found]), len(model.inputs)
    if not len(V):
        raise ValueError(
            "the model has no isolated equilibrium within the record's range, as where several "
            "outputs integrate: see describe() for its rates"
        )

    def terminals(rest: AtRest) -> Array:
        return rest.system.terminals(rest.V)

    poles, (U, Y) = poles_at(system, V), np.hsplit(system.terminals(V), [inputs])
    integrates = abs(poles - 1).min(axis=1, initial=1) < INTEGRATOR
    low, high = (end[:, inputs:] for end in at_rest(model, V, False).interval(terminals, level))
    if model.uncertainty is not None:
        low[integrates], high[integrates] = -np.inf, np.inf
    u_low = u_high = None
    if found[0].of_output:
        ends = at_rest(model, V, True).interval(terminals, level)
        u_low, u_high = (squeeze(end[:, :inputs]) for end in ends)
    stable = (abs(poles) < 1).all(axis=1) & ~integrates
    varied = np.repeat(np.arange(len(found)), [len(sweep.V) for sweep in found])
    bands = squeeze(low), squeeze(high), u_low, u_high
    return StaticCurve(
        squeeze(U), squeeze(Y), stable, *bands, varied, level, model.inputs, model.outputs
    )
