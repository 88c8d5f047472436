"""A plant linearised at one point: its gains, modes and responses, in samples."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg import eig

from ..._arrays import Array
from ..rest import INTEGRATOR
from .ensemble import AtRest

ABOVE = 5  # times a mode's frequency: a peak beyond that, perhaps never excited, does not hide it
BESIDE = 1e-3  # of the nearest other pole's distance from 1: where an integrator is measured


@dataclass(frozen=True, eq=False)
class Linear:
    A: Array
    B: Array
    C: Array
    D: Array
    delays: Array  # of the inputs

    @classmethod
    def of(cls, rest: AtRest) -> Linear:
        """At the first of its rows."""
        system, n = rest.system, len(rest.system.states)
        matrix = system.jacobians(rest.V[:1] @ system.selection.T)[0]
        return cls(matrix[:n, :n], matrix[:n, n:], matrix[n:, :n], matrix[n:, n:], rest.delays)

    @cached_property
    def poles(self) -> Array:
        return np.linalg.eigvals(self.A).astype(complex)

    @property
    def integrators(self) -> int:
        return int((abs(self.poles - 1) < INTEGRATOR).sum())

    @property
    def stable(self) -> bool:
        return bool((abs(self.poles) < 1).all()) and not self.integrators

    def response(self, z: Array) -> Array:
        """(points, outputs, inputs): the transfer function."""
        z = z[:, None, None]
        states = np.linalg.solve(z * np.eye(len(self.A)) - self.A, self.B[None])
        return (self.C @ states + self.D) * z**-self.delays

    @cached_property
    def beside_one(self) -> float:
        """A distance from z = 1 at which only the integrators shape the response."""
        distances = abs(self.poles - 1)
        return BESIDE * distances[distances >= INTEGRATOR].min(initial=BESIDE**0.5)

    @cached_property
    def integrations(self) -> Array:
        """(outputs, inputs): how many integrators lie between them."""
        if not self.integrators:
            return np.zeros(self.D.shape, dtype=int)
        near, far = abs(self.response(1 + self.beside_one * np.array([1, 2]))) + 1e-300
        return np.log2(near / far).round().clip(0).astype(int)

    def low_frequency_gain(self, like: Linear) -> Array:
        """The limit of (z − 1)^k G(z) at z = 1, where k is the other's ``integrations``."""
        if self.integrators != like.integrators:
            return np.full(self.D.shape, np.nan)
        if not like.integrators:
            return self.response(np.ones(1))[0]
        distances = like.beside_one * np.array([1, 2])
        near, far = self.response(1 + distances) * distances[:, None, None] ** like.integrations
        return 2 * near - far

    def impulse_response(self, lags: int) -> Array:
        """(lags, outputs, inputs), from each input's delay on."""
        responses, state = [self.D], self.B
        for _ in range(lags - 1):
            responses.append(self.C @ state)
            state = self.A @ state
        return np.array(responses)

    def step_response(self, stride: int, count: int) -> Array:
        """(count, outputs, inputs): at every ``stride`` samples from the step."""
        n, inputs = self.B.shape
        held = np.block([[self.A, self.B], [np.zeros((inputs, n)), np.eye(inputs)]])
        leap, view = np.linalg.matrix_power(held, stride), np.hstack([self.C, self.D])
        first = -(-self.delays // stride)  # the first point after each input's delay
        leads = first * stride - self.delays
        states = np.array(
            [np.linalg.matrix_power(held, lead)[:, n + i] for i, lead in enumerate(leads)]
        ).T
        responses = np.zeros((count + first.max(), *self.D.shape))
        for point in range(count):
            responses[point + first, :, range(inputs)] = (view @ states).T
            states = leap @ states
        return responses[:count]

    def modal_peaks(self, u_scale: Array, y_scale: Array) -> tuple[Array, Array]:
        """The poles, and each one's peak gain over the plant's largest up to about there."""
        if not len(self.A):
            return np.zeros(0, dtype=complex), np.zeros(0)
        poles, left, right = eig(self.A, left=True)
        scale = u_scale / y_scale[:, None]
        with np.errstate(all="ignore"):
            seen = abs(self.C @ right).T / abs((left.conj() * right).sum(axis=0))[:, None]
            residues = seen[:, :, None] * abs(left.conj().T @ self.B)[:, None] * scale
            peaks = residues / abs(1 - abs(poles))[:, None, None]
            # Beside an integrator, a mode counts by its share of the output's rate.
            rates = abs(np.log(poles + 1e-300)).clip(self.beside_one, np.pi)
            whole = abs(self.response(np.exp(1j * np.append(rates, self.beside_one)))) * scale
            level = whole * np.append(rates, self.beside_one)[:, None, None] ** self.integrations
            peaks = peaks * rates[:, None, None] ** self.integrations
            nearby = np.append(rates, 0) <= ABOVE * rates[:, None]
            shares = peaks.max(axis=2) / (nearby[:, :, None] * level.max(axis=2)).max(axis=1)
        return poles, np.nan_to_num(shares.max(axis=1))
