"""The constants of a model's Kalman filter, which Python and the exported C both run."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from scipy.linalg import block_diag

from ..._arrays import Array
from ..coverage import Coverage
from ..noise import disturbance_filter
from ..system import System
from .disturbance import disturbance_entries, integrates
from .held import HeldStates, tracked_states

if TYPE_CHECKING:
    from ..model import Model

HORIZON = 20  # samples over which the effect of an error in the state is judged
LEAST_NOISE = 0.05  # the added process noise never falls below this; integrators get a gain of 0.05
FORGETTING = 0.1  # the newest sample's weight in the mean of the squared, normalised innovations
TOLERATED = 2.5  # that mean is 1 if the model is right, and chance seldom takes it above this
FIRST_SURPRISE = 30.0  # the mean at an unknown start, where the first linearisations are poor
HASTE = 2.5  # constant disturbances are followed this many times faster than other errors
INDEPENDENT_SHARE = 0.03  # of a state's deviation: how far it may start off the record's pattern
FINEST = 1e-7  # of an output's deviation: no measurement is trusted further
LOST = 1e6  # deviations from the start, at which a state counts as lost


@dataclass(frozen=True, eq=False)
class FilterDesign:
    """The plant with its disturbances as more states, and what is uncertain about it.

    The noise is the model's own: each innovation e, of deviation ``deviation``, adds to its output
    and moves the next state by ``gain`` · e. That alone would let the covariance shrink to zero,
    and the filter would stop correcting an integrator or a wrong start. So process noise is added
    along each of the ``directions``, with the variance s / (``visibility`` + s · HORIZON). Its
    effect on the predictions is then about s times the innovations' variance, in any choice of
    states. s is LEAST_NOISE, and more while the innovations are larger than the filter expects.
    """

    system: System  #: its outputs are the expected measurements
    plant_states: int  #: the disturbances' states come after these
    tracked: Array  #: (n,): the states with a covariance
    held: HeldStates  #: the others
    gain: Array  #: (n, outputs)
    deviation: Array  #: (outputs,)
    start: Array  #: the mean of all the states before any measurement
    limit: Array  #: how far each may move from there
    directions: Array  #: (n, n): its columns are a root of the covariance at the start
    visibility: Array  #: (n,): the sum of squares that each direction adds to e / deviation

    @classmethod
    def of(cls, model: Model, disturbance: bool) -> FilterDesign:
        plant, coverage, noise = model.system, model.coverage, model.noise_model
        n, outputs = plant.layout.states, plant.layout.outputs
        own = tracked_states(plant, noise.gain)

        A, K, C = disturbance_filter(noise.arma)
        entries, coloured = np.vstack([np.zeros((n, len(A))), C]), model._disturbance_root.T
        if len(own) + len(A) == 0:  # C has no empty arrays, so one state idles at zero
            A, coloured, entries = np.zeros((1, 1)), np.zeros((1, 1)), np.zeros((n + outputs, 1))
        root = _square(block_diag(_visited(coverage, own), coloured))
        if disturbance:
            entries = np.hstack([entries, disturbance_entries(plant, coverage, own)])
            A = block_diag(A, np.eye(outputs))
        system, tracked = _with_states(plant, A, entries), np.r_[own, n : n + len(A)]
        gain = np.vstack([noise.gain, K, np.zeros((len(A) - len(K), outputs))])[tracked]
        deviation = np.maximum(model.noise, FINEST * coverage.y_scale)

        # How an error in the state moves on and shows, at each point kept of the training record.
        local = system.jacobians(coverage.points @ plant.selection.T)[:, :, tracked]
        views = local[:, -outputs:]
        transitions = local[:, tracked] - gain @ views
        responses = _responses(transitions, views / deviation[:, None])
        directions, visibility = _principal(responses, np.eye(len(tracked), len(root)) @ root)
        visibility *= max(np.count_nonzero(visibility > 1) / outputs, 1)  # they share the noise
        if disturbance:
            steps = _step_directions(transitions.mean(axis=0), len(root))
            more, seen = _principal(responses, steps)
            directions = np.hstack([directions, more])
            visibility = np.append(visibility, seen / HASTE**2)

        scale = np.append(coverage.scale[:n], 1 + np.linalg.norm(directions[len(own) :], axis=1))
        return cls(
            system=system,
            plant_states=n,
            tracked=tracked,
            held=HeldStates.of(plant, own),
            gain=gain,
            deviation=deviation,
            start=np.pad(coverage.points[:, :n].mean(axis=0), (0, len(A))),
            limit=LOST * scale,
            directions=directions,
            visibility=visibility,
        )

    @property
    def jacobian_parts(self) -> tuple[Array, Array, Array]:
        """By the tracked states, [A; C] is the first + the second · f's gradient · the third."""
        system, rows = self.system, np.r_[self.tracked, -len(self.deviation) : 0]
        linear = system.linear[rows][:, self.tracked]
        return linear, system.injection[rows], system.selection[:, self.tracked]

    @property
    def entries(self) -> Array:
        """What each of the disturbances' states adds to the plant's x(t+1) and y(t)."""
        added = slice(self.plant_states, self.system.layout.states)
        return np.delete(self.system.linear[:, added], added, axis=0)

    @property
    def transition(self) -> Array:
        """The matrix that advances the disturbances' states."""
        added = slice(self.plant_states, self.system.layout.states)
        return self.system.linear[added, added]


def _with_states(plant: System, A: Array, entries: Array) -> System:
    """With more states s(t+1) = A s, which add ``entries`` · s to the plant's x(t+1) and y(t)."""
    n, count = plant.layout.states, len(A)
    places = [n] * count
    columns = np.hstack([plant.linear[:, :n], entries, plant.linear[:, n:]])
    own = np.pad(A, ((0, 0), (n, plant.layout.inputs)))
    return System(
        linear=np.vstack([columns[:n], own, columns[n:]]),
        injection=np.insert(plant.injection, places, 0, axis=0),
        selection=np.insert(plant.selection, places, 0, axis=1),
        offset=np.insert(plant.offset, places, 0),
        f=plant.f,
        states=plant.states + [f"disturbance {i + 1}" for i in range(count)],
    )


def _square(root: Array) -> Array:
    """A root of the same covariance, root · root', with as many columns as rows."""
    return np.linalg.qr(np.pad(root.T, ((0, len(root)), (0, 0))))[1].T


def _visited(coverage: Coverage, states: Array) -> Array:
    """A wide root of these states' covariance along the training record."""
    points = coverage.points[:, states]
    pattern = (points - points.mean(axis=0)).T / np.sqrt(len(points))
    return np.hstack([pattern, INDEPENDENT_SHARE * np.diag(coverage.scale[states])])


def _responses(transitions: Array, views: Array) -> Array:
    """R, where |R · error|² is the mean of the summed squared innovations that an error causes.

    Growth is taken out, or one unstable point would hide all the others.
    """
    count, n, _ = transitions.shape
    radii = abs(np.linalg.eigvals(transitions)).max(axis=1).clip(1)
    transitions, responses = transitions / radii[:, None, None], [views]
    for _ in range(HORIZON + n):
        responses.append(responses[-1] @ transitions)
    return np.reshape(responses, (-1, n)) / np.sqrt(count)


def _principal(responses: Array, root: Array) -> tuple[Array, Array]:
    """The root turned so that its columns' responses are orthogonal, and their sums of squares."""
    _, sizes, axes = np.linalg.svd(responses @ root, full_matrices=False)
    return root @ axes.T, sizes**2


def _step_directions(transition: Array, count: int) -> Array:
    """A unit of each constant disturbance, with the lasting error of the ``count`` other states.

    Along these the innovations change by a plain step. So a disturbance is found just as soon
    where the model's own gain has already passed most of it on to the state.
    """
    A, B = np.hsplit(transition[:count], [count])
    lasting = np.zeros(B.shape) if integrates(A) else np.linalg.solve(np.eye(count) - A, B)
    return np.vstack([lasting, np.eye(B.shape[1])])
