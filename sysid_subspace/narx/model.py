"""The model y(t) = A z + f(M z), with z made of lagged outputs and inputs."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from .._arrays import Array
from ..dynamics import writing
from ..dynamics.decomposed import Decomposed
from ..dynamics.initial_state import Start
from ..dynamics.model import Model
from ..dynamics.system import System
from ..regression.nonlinearity import Nonlinearity
from ..signals.lags import Lags, columns, lag_name, lagged
from ..structure.decomposition import Decomposition
from ..structure.wording import equation

SHOWN_TERMS, SHOWN_DIGITS = 5, 4  # of a rho, in the summary


@dataclass(frozen=True, eq=False, repr=False)
class NARX(Decomposed):
    """y(t) = A z + f(M z), where z holds lagged outputs and inputs. Those are also its states.

    Its ``decomposition`` is over ``regressors(data, model.y_lags, model.u_lags)``.
    """

    family: ClassVar[str] = "narx"

    lags: Lags  #: by signal
    linear: Model | None  #: the baseline, where that is another model

    @property
    def y_lags(self) -> list[int] | Lags:
        """A list where all outputs have the same lags; otherwise a list for each name."""
        return self._lags_of(self.outputs)

    @property
    def u_lags(self) -> list[int] | Lags:
        """A list where all inputs have the same lags; otherwise a list for each name."""
        return self._lags_of(self.inputs)

    def _lags_of(self, names: tuple[str, ...]) -> list[int] | Lags:
        lags = {name: list(self.lags[name]) for name in names}
        return lags[names[0]] if len(set(map(tuple, lags.values()))) == 1 else lags

    @property
    def order(self) -> int:
        """The number of past outputs among the states."""
        return sum(max(self.lags[name], default=0) for name in self.outputs)

    @property
    def memory(self) -> int:
        return max(max(lags, default=0) for lags in self.lags.values())

    @property
    def baseline(self) -> Model:
        return self.linear or self

    @cached_property
    def system(self) -> System:
        return shift_register(self.decomposition, self.lags)

    def _start(self, U: Array, Y: Array) -> Start:
        signal, lag = state_columns(self.lags)
        state = np.hstack([Y[: self.memory], U[: self.memory]])[self.memory - lag, signal]
        deviation = np.append(self._free_run_error, np.zeros(U.shape[1]))[signal]
        return Start(self.memory, state, np.diag(deviation))

    def _scheduled(self, U: Array, Y: Array) -> Array:
        """From the measured outputs, and the predicted ones where those are missing."""
        if np.isnan(Y).any():
            Y = np.where(np.isnan(Y), self._observed(U, Y).Y, Y)
        return self._early_rho(U, Y)

    def _early_rho(self, U: Array, Y: Array) -> Array:
        values = np.hstack([Y.reshape(len(U), len(self.outputs)), U])
        Z = lagged(values, np.arange(len(U)), *columns(self.lags.values()))
        return Z @ self.decomposition.M.T

    def _pointwise_rows(self, V: Array, run: Array, errors: Array) -> tuple[Array, Array]:
        return V @ regressors_in_states(self.lags, len(self.outputs)).T, run + errors

    def _structure(self) -> dict[str, Any]:
        return {"y_lags": self.y_lags, "u_lags": self.u_lags}

    @property
    def _f(self) -> Nonlinearity:
        return self.decomposition.f

    def _results(self, channels: list[str]) -> list[str]:
        found, lines = self.decomposition, []
        rows = zip(found.outputs, np.atleast_2d(found.A), channels, found.f.offset, strict=True)
        for name, row, channel, offset in rows:
            last = (1.0, channel) if self.dimension else (offset, "")
            lines.append(writing.equation(name, [*writing.terms(row, found.names), last]))
        return lines

    def shape(self) -> list[str]:
        found, lines = self.decomposition, []
        for name, row in zip(self.rho_names, found.M, strict=True):
            sizes = abs(row) * found.scale
            main = sizes >= np.sort(sizes)[-SHOWN_TERMS:][0]
            sum_ = equation(row * main, found.names, found.scale, SHOWN_DIGITS)
            rest = " + smaller terms" if sizes[~main].any() else ""
            lines.append(f"{name} = {sum_}{rest}")
        return [*lines, f"f is {found.f!r}."] if lines else []


def state_columns(lags: Lags) -> tuple[Array, Array]:
    """For each state, its signal and its lag: every lag up to the largest that z holds."""
    return columns(range(1, max(chosen, default=0) + 1) for chosen in lags.values())


def _entries(lags: Lags, outputs: int) -> dict[tuple[int, int], Array]:
    """For each (signal, lag) in v = [x, u], the row that picks it."""
    states = zip(*(part.tolist() for part in state_columns(lags)), strict=True)
    entries = [*states, *((signal, 0) for signal in range(outputs, len(lags)))]
    return dict(zip(entries, np.eye(len(entries)), strict=True))


def regressors_in_states(lags: Lags, outputs: int) -> Array:
    """The matrix that picks z from v."""
    pick = _entries(lags, outputs)
    return np.array([pick[pair] for pair in zip(*columns(lags.values()), strict=True)])


def shift_register(decomposition: Decomposition, lags: Lags) -> System:
    names, outputs = list(lags), len(decomposition.outputs)
    pick, z = _entries(lags, outputs), regressors_in_states(lags, outputs)
    states = [pair for pair in pick if pair[1]]
    pick |= {(o, 0): row for o, row in enumerate(np.atleast_2d(decomposition.A) @ z)}
    results = [(signal, lag - 1) for signal, lag in states] + [(o, 0) for o in range(outputs)]
    return System(
        linear=np.array([pick[pair] for pair in results]),
        injection=np.array([[float(pair == (o, 0)) for o in range(outputs)] for pair in results]),
        selection=decomposition.M @ z,
        offset=np.zeros(len(results)),
        f=decomposition.f,
        states=[lag_name(names[signal], lag) for signal, lag in states],
    )
