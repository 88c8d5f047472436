"""What a record holds besides the plant's response, as parameters to fit."""

from dataclasses import dataclass, field, replace

import numpy as np

from .._arrays import Array
from ..dynamics.noise import disturbance_filter
from .data import EstimationData
from .structure import Structure

EVENT_PENALTY = 0.01


@dataclass(frozen=True, eq=False)
class Noise:
    """Measured y = the plant's y + a level + a ramp + an ARMA disturbance + the innovation e.

    With ``corrects``, e also moves the plant's state. The default is white noise on the outputs,
    so that the prediction errors are those of the free run.
    """

    corrects: bool = False
    #: (2, outputs, order): the disturbances' filters, as :func:`disturbance_filter` takes them
    arma: Array = field(default_factory=lambda: np.zeros((2, 0, 0)))
    levels: bool = False  # whether each span has a level of its own
    breaks: tuple[int, ...] = ()  # the samples at which a disturbance steps, and a span begins
    level_spread: float = 1.0  # the deviation of the prior on those levels
    ramp: Array | None = None  # (outputs,): the rise over all the records
    tail: float = np.inf  # the degrees of freedom of e's Student distribution

    @property
    def order(self) -> int:
        return self.arma.shape[2]

    @property
    def is_random_walk(self) -> bool:
        """Then the disturbance has no parameters."""
        return self.order == 1 and bool((self.arma == 1).all())

    @property
    def filters(self) -> bool:
        """Whether past errors enter the predictions."""
        return self.corrects or self.order > 0

    @property
    def has_events(self) -> bool:
        """Whether there are levels, steps or a ramp, which belong to one record alone."""
        return self.levels or self.ramp is not None

    @property
    def penalty(self) -> float:
        """Added to the score. Cheap events would soak up the odd stretch that a model misfits."""
        return EVENT_PENALTY * (
            max(len(self.breaks), int(self.levels)) + int(self.ramp is not None)
        )

    def without_events(self) -> Noise:
        return replace(self, levels=False, breaks=(), ramp=None)

    def white(self) -> Noise:
        """With only the levels, steps and ramp kept."""
        return Noise(levels=self.levels, breaks=self.breaks, ramp=self.ramp)

    def states(self, outputs: int) -> int:
        return outputs * (self.order + int(self.levels))

    def start_precision(self, outputs: int) -> Array:
        """Of the prior on each of the states, in which the filters' come before the levels."""
        levels = np.full(outputs if self.levels else 0, self.level_spread**-2)
        return np.append(np.ones(outputs * self.order), levels)

    def spans(self, data: EstimationData) -> Array:
        """The stretches of the data, cut at the breaks."""
        if not self.breaks:
            return data.spans
        cuts = np.flatnonzero(np.isin(data.places[data.rows], self.breaks))
        edges = np.union1d(data.spans, cuts)
        return np.column_stack([edges[:-1], edges[1:]])

    def drive(self, data: EstimationData) -> Array:
        """The inputs that the noise model adds to the graph."""
        clock = data.places[data.rows, None] / data.total - 0.5
        return clock[:, :0] if self.ramp is None else clock

    def joined(self, plant: Structure) -> Structure:
        """The predictor: the plant with this noise model's states and inputs after its own."""
        own, outputs = plant.layout.x, plant.layout.outputs
        joint = plant.extended("x", self.states(outputs))
        if self.ramp is not None:
            joint = joint.extended("u")
            joint = joint.having(joint.layout.e, joint.layout.u.stop - 1, self.ramp, True)
        at, matrix, free = joint.layout, joint.matrix, joint.free
        free[own, at.e] = plant.gain_pattern & self.corrects
        filters = slice(own.stop, own.stop + outputs * self.order)
        if self.order:
            A, K, C = disturbance_filter(self.arma)
            matrix[filters, filters], matrix[filters, at.e], matrix[at.e, filters] = A, K, C
        if self.order and not self.is_random_walk:
            rows = np.arange(filters.start, filters.stop).reshape(outputs, -1)
            free[rows, rows[:, :1]] = free[rows, np.arange(at.size)[at.e, None]] = True
        if self.levels:
            levels = slice(filters.stop, at.x.stop)
            matrix[levels, levels] = matrix[at.e, levels] = np.eye(outputs)
        return joint

    def parted(self, plant: Structure, joint: Structure) -> tuple[Structure, Noise]:
        """The plant and this noise model, with the values of a predictor that joins them."""
        at, states, noise = joint.layout, plant.layout.states, self
        kept = np.r_[:states, at.u.start : at.u.start + plant.layout.inputs, at.one : at.size]
        if self.ramp is not None:
            noise = replace(noise, ramp=joint.matrix[at.e, at.u.stop - 1])
        if self.order:
            rows = states + np.arange(at.outputs * self.order).reshape(at.outputs, -1)
            errors = np.arange(at.size)[at.e, None]
            arma = np.array([joint.matrix[rows, rows[:, :1]], joint.matrix[rows, errors]])
            noise = replace(noise, arma=arma)
        return replace(plant, matrix=joint.matrix[kept[:, None], kept], basis=joint.basis), noise


def random_walk(outputs: int) -> Noise:
    """Under this noise the prediction errors are the changes of the free run's."""
    return Noise(arma=np.ones((2, outputs, 1)))
