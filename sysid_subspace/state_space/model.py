"""The model [x(t+1), y(t)] = A z + E f(M z), with z = (x, u) and x not measured."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, NoReturn

import numpy as np

from .._arrays import Array
from ..dynamics import writing
from ..dynamics.decomposed import Decomposed
from ..dynamics.initial_state import Start
from ..dynamics.model import Model
from ..dynamics.system import System
from ..regression.nonlinearity import Nonlinearity
from ..structure.wording import plural

MOST_MEMORY = 5  # measured samples after the delay; the states' usual spread does the rest
MARKOV_LAGS = 20


@dataclass(frozen=True, eq=False, repr=False)
class HiddenState(Decomposed):
    """[x(t+1), y(t)] = A z + E f(M z), where z holds the states x and the delayed inputs.

    The states are the modes of the plant at its mean slope, slowest first: each mode's share of
    the signal that shows it best, and then that share's changes from one sample to the next.
    """

    family: ClassVar[str] = "state_space"

    core: System  #: between the delayed inputs and the outputs; ``core.injection`` is E
    delays: tuple[int, ...]  #: of each input, in samples
    state_root: Array  #: (order, order): a root of the covariance of x in the training record
    readings: tuple[str, ...]  #: what each rho is, and where f acts, in words
    state_readings: tuple[str, ...]  #: what the states are, in words
    linear: Model | None  #: the baseline, where that is another model

    @property
    def order(self) -> int:
        """The number of hidden states. Those that only hold a delayed input do not count."""
        return len(self.core.states)

    @property
    def y_lags(self) -> NoReturn:
        """A hidden-state model has no lags: this raises an ``AttributeError``."""
        raise AttributeError(
            'a hidden-state model has no lags: ask identify for family="narx" to get one with them'
        )

    u_lags = y_lags

    @property
    def memory(self) -> int:
        return max(self.delays) + min(-(-self.order // len(self.outputs)), MOST_MEMORY)

    @property
    def baseline(self) -> Model:
        return self.linear or self

    @cached_property
    def system(self) -> System:
        return self.core.delayed(list(self.delays), self.inputs)

    def _start(self, U: Array, Y: Array) -> Start:
        first, visited = max(self.delays), self.coverage.points[:, : len(self.system.states)].copy()
        held = [
            U[first - lag - 1, i] for i, delay in enumerate(self.delays) for lag in range(delay)
        ]
        visited[:, self.order :] = held
        root = np.pad(2 * self.state_root, ((0, 0), (0, len(held))))
        usual = np.append(self.decomposition.z0[: self.order], held)
        return Start(first, usual, root, visited if self.dimension else visited[:0])

    def _early_rho(self, U: Array, Y: Array) -> Array:
        return np.tile(self.decomposition.M @ self.decomposition.z0, (len(U), 1))

    def _pointwise_rows(self, V: Array, run: Array, errors: Array) -> tuple[Array, Array]:
        """Each channel of f, plus the push on it that the errors point to where it shows most."""
        n, core = self.order, self.core
        ends = n + np.cumsum(self.delays) - 1
        Z = V[
            :,
            np.r_[:n, np.where(self.delays, ends, len(self.system.states) + np.arange(len(ends)))],
        ]
        scaled = errors / self.noise
        if not self.dimension:
            return Z, np.vstack([scaled[1:], np.full(len(self.outputs), np.nan)])
        rho = Z @ core.selection.T
        mean = core.jacobians(rho[:: len(rho) // 100 + 1]).mean(axis=0)
        responses, pushes = [core.injection[n:]], core.injection[:n]
        for _ in range(MARKOV_LAGS):
            responses.append(mean[n:, :n] @ pushes)
            pushes = mean[:n, :n] @ pushes
        target = core.f.values(rho)
        for channel, response in enumerate(
            (np.array(responses) / self.noise[:, None]).transpose(2, 0, 1)
        ):
            lag = int((response**2).sum(axis=1).argmax())
            push = scaled[lag:] @ response[lag] / (response[lag] @ response[lag])
            target[:, channel] += np.append(push, np.full(min(lag, len(Z)), np.nan))
        return Z, target

    def _structure(self) -> dict[str, Any]:
        return {
            "order": self.order,
            "delays": self.delays,
            "readings": self.state_readings + self.readings,
        }

    def verdict(self) -> str:
        states = plural(self.order, "hidden state")
        if not self.dimension:
            return f"Linear, with {states}: no nonlinear direction (dimension 0)."
        return (
            f"Nonlinear in {plural(self.dimension, 'combination')} of {states} and "
            f"{plural(len(self.inputs), 'input')} (dimension {self.dimension})."
        )

    @property
    def _f(self) -> Nonlinearity:
        return self.core.f

    def _results(self, channels: list[str]) -> list[str]:
        found, core = self.decomposition, self.core
        names = [*found.names, *channels]
        rows = zip(
            found.outputs, np.hstack([core.linear, core.injection]), core.offset, strict=True
        )
        return [
            writing.equation(name, writing.terms(row, names, offset)) for name, row, offset in rows
        ]

    def shape(self) -> list[str]:
        return list(self.readings)

    def _explanations(self) -> list[str]:
        return [*super()._explanations(), *self.state_readings]
