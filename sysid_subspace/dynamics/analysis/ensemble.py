"""A model with its nudged copies and its rivals, brought to the same points of rest."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from ..._arrays import Array
from ..rest import Balance
from ..system import System
from ..uncertainty import Realisation, interval, standard_error

if TYPE_CHECKING:
    from ..model import Model


NO_INTERVALS = (
    "was saved by release 0.1, which kept no covariance, and so has no bands or intervals: "
    "identify it again to get them"
)
RIVAL_STARTS = 3  # of a rival's points: the nearest, from which its rest is sought


@dataclass(frozen=True, eq=False)
class Ensemble[Member]:
    """One thing as the model has it, as each nudged copy has, and as each rival has."""

    centre: Member
    nudged: list[Member]
    rivals: list[Member]
    weights: Array

    def error(self, quantity: Callable[[Member], ArrayLike]) -> Array:
        centre = np.asarray(quantity(self.centre))
        return standard_error(centre, [quantity(member) for member in self.nudged])

    def interval(
        self, quantity: Callable[[Member], ArrayLike], level: float
    ) -> tuple[Array, Array]:
        centre, rivals = np.asarray(quantity(self.centre)), list(map(quantity, self.rivals))
        return interval(centre, self.error(quantity), np.array(rivals), self.weights, level)


@dataclass(frozen=True, eq=False)
class AtRest:
    """A system at some rows v, which are NaN where it has no rest."""

    system: System
    delays: Array
    V: Array


def realisation_of(model: Model) -> Realisation:
    if model.uncertainty is not None:
        return model.uncertainty.fitted
    return Realisation(model.system, np.zeros(len(model.inputs), dtype=int), model.coverage)


def followed(balance: Balance, V: Array, systems: list[System]) -> Array:
    """(systems, rows, v): where the rests V move in slightly different systems."""
    values = balance.system.at(V)[:, balance.system.layout.states :]
    own = balance.mismatch(V, values)
    others = [Balance(other, balance.coverage, balance.of_output) for other in systems]
    return V + balance.steps(V, np.array([other.mismatch(V, values) - own for other in others]))


def at_rest(model: Model, V: Array, of_output: bool) -> Ensemble[AtRest]:
    """At the model's rests V: the others keep the same inputs, or the same outputs."""
    own, uncertainty = realisation_of(model), model.uncertainty
    centre = AtRest(own.system, own.delays, V)
    if uncertainty is None:
        return Ensemble(centre, [], [], np.zeros(0))
    moved = followed(Balance(own.system, own.coverage, of_output), V, uncertainty.nudged)
    nudged = [AtRest(s, own.delays, W) for s, W in zip(uncertainty.nudged, moved, strict=True)]
    terminals = own.system.terminals(V)
    rivals = [
        AtRest(rival.system, rival.delays, _nearest_rests(rival, terminals, of_output))
        for rival in uncertainty.rivals
    ]
    return Ensemble(centre, nudged, rivals, uncertainty.weights)


def _nearest_rests(rival: Realisation, terminals: Array, of_output: bool) -> Array:
    system, coverage, inputs = rival.system, rival.coverage, rival.system.layout.inputs
    scale = coverage.terminal_scale

    def distances(V: Array, count: int) -> Array:
        found = system.terminals(V).reshape(-1, count, len(scale))
        return np.nan_to_num(
            np.linalg.norm((found - terminals[:, None]) / scale, axis=2), nan=np.inf
        )

    nearest = distances(coverage.points, len(coverage.points)).argsort(axis=1)[:, :RIVAL_STARTS]
    count, values = nearest.shape[1], np.hsplit(terminals, [inputs])[of_output]
    balance = Balance(system, coverage, of_output)
    V = balance.solved(coverage.points[nearest.ravel()], values.repeat(count, axis=0))
    return V[count * np.arange(len(values)) + distances(V, count).argmin(axis=1)]
