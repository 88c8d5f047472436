"""The model y(t) = A z + f(M z), with z made of lagged outputs and inputs."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from .._arrays import Array
from ..dynamics.model import Model, Section, Start
from ..dynamics.system import System
from ..signals.data import Records
from ..signals.lags import Lags, Regressors, columns, lag_name, lagged
from ..structure.decomposition import Decomposition
from ..structure.wording import table_text, verdict


@dataclass(frozen=True, eq=False, repr=False)
class NARX(Model):
    """What :func:`identify` returns. Its states are the past outputs and inputs."""

    family: ClassVar[str] = "narx"

    decomposition: Decomposition  #: over ``regressors(data, model.y_lags, model.u_lags)``
    lags: Lags  #: by signal
    gain: Array  #: (outputs, depth): how a prediction error corrects each output's latest values
    criterion: str  #: the error that was minimised: "free run" or "prediction"
    linear: "NARX | None"  #: the baseline, where that is another model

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
    def dimension(self) -> int:
        return self.decomposition.dimension

    @property
    def memory(self) -> int:
        return max(max(lags, default=0) for lags in self.lags.values())

    @property
    def baseline(self) -> "NARX":
        return self.linear or self

    @property
    def rho_names(self) -> list[str]:
        return self.decomposition.rho_names

    @cached_property
    def system(self) -> System:
        return shift_register(self.decomposition, self.lags)

    @cached_property
    def _noise_gain(self) -> Array:
        return self._gain_on_states(self.gain)

    @property
    def _start_gain(self) -> Array:
        return self._noise_gain * (self.criterion == "prediction")

    @cached_property
    def _history_gain(self) -> Array:
        return self._gain_on_states(np.ones((len(self.outputs), 1)))

    def _gain_on_states(self, gain: Array) -> Array:
        matrix = np.zeros((len(self.system.states), len(self.outputs)))
        for state, (signal, lag) in enumerate(zip(*state_columns(self.lags), strict=True)):
            if signal < len(gain) and lag <= gain.shape[1]:
                matrix[state, signal] = gain[signal, lag - 1]
        return matrix

    def _start(self, U: Array, Y: Array) -> Start:
        signal, lag = state_columns(self.lags)
        state = (
            np.hstack([Y[: self.memory], U[: self.memory]])[self.memory - lag, signal]
            if len(lag)
            else np.zeros(0)
        )
        return Start(self.memory, state, np.append(self.noise, np.zeros(U.shape[1]))[signal])

    def _early_rho(self, U: Array, Y: Array) -> Array:
        return self._rows(U, Y, np.arange(len(U))) @ self.decomposition.M.T

    def _rows(self, U: Array, Y: Array, times: Array) -> Array:
        return lagged(
            np.hstack([Y.reshape(len(U), len(self.outputs)), U]),
            times,
            *columns(self.lags.values()),
        )

    def pointwise(self, data: Records, points: ArrayLike | None = None) -> Any:
        """The pointwise check of M, as :func:`pointwise`, on a record with noisy outputs.

        Noise in lagged outputs would look like a bend, so the model's own estimates replace them.
        """
        from ..structure.local import pointwise

        blocks, targets = [], []
        for record in self.matched(data):
            for span in self.spans(record, self.memory + 1):
                U, Y = record.U[span], record.Y[span]
                run = self._require_bounded(self._run_from(U, Y, self._noise_gain))
                errors = np.nan_to_num(Y - run.Y)
                Z = self._rows(U, run.Y, times := np.arange(self.memory, len(U)))
                for column, (signal, lag) in enumerate(
                    zip(*columns(self.lags.values()), strict=True)
                ):
                    for i in range(min(lag, self.gain.shape[1]) if signal < len(self.gain) else 0):
                        Z[:, column] += self.gain[signal, i] * errors[times - lag + i, signal]
                known = ~np.isnan(Y[times]).any(axis=1)
                blocks.append(Z[known])
                targets.append(Y[times][known])
        if not blocks:
            raise ValueError(f"too few samples: the model needs more than {self.memory} in a row")
        rows = Regressors(
            np.vstack(blocks), np.vstack(targets), list(self.decomposition.names), self.outputs, 0
        )
        return pointwise(rows, decomposition=self.decomposition, points=points)

    def verdict(self) -> str:
        return verdict(self.dimension, len(self.decomposition.names))

    def _fitting(self) -> str:
        clock = "counted in samples" if self.dt is True else f"dt = {self.dt:.6g} s"
        error = "free-run error"
        if self.criterion == "prediction":
            error = "prediction error, as the record shows disturbances"
        return f"Fitted to {self.coverage.samples:,} samples ({clock}) by {error}."

    def __repr__(self) -> str:
        equations = [f"  {line}" for line in self.decomposition.equations()]
        table = table_text(self.decomposition.trials)
        remarks = [*self.notes, *self.decomposition.remarks(), self._fitting()]
        return "\n".join([self.verdict(), *equations, *remarks, "", table])

    def facts(self) -> dict[str, Any]:
        found = self.decomposition
        return {
            "dimension": self.dimension,
            "y_lags": self.y_lags,
            "u_lags": self.u_lags,
            "regressors": list(found.names),
            "M": found.M.tolist(),
            "A": found.A.tolist(),
            "equations": found.equations(),
            "f": repr(found.f),
            "angle_bound": found.angle_bound(),
            "criterion": self.criterion,
            "evidence": found.trials,
        }

    def plot(self, ax: Any = None) -> Any:
        """Draw the evidence, M and f, as :meth:`Decomposition.plot` does."""
        return self.decomposition.plot(ax)

    def sections(self, data: Records) -> list[Section]:
        found = self.decomposition
        sections = [
            Section(
                "Equations",
                " ".join([*found.remarks(), self._fitting()]),
                "\n".join(found.equations()),
            )
        ]
        if self.dimension:
            prose = (
                "The line is f; the dots are training samples, less the linear terms. "
                "Those hold the slope at a central point, so f is flat there."
            )
            sections.append(Section("f against rho", prose, draw=found.plot_f))
        prose = "A direction is kept only where it clearly lowers the error on held-out samples."
        sections.append(
            Section(
                "Evidence for the dimension", prose, table_text(found.trials), found.plot_evidence
            )
        )
        try:
            check = self.pointwise(data)
            sections.append(Section("Pointwise check", repr(check), draw=check.plot))
        except ValueError as error:
            sections.append(
                Section("Pointwise check", f"It cannot be made on this record: {error}.")
            )
        return sections


def state_columns(lags: Lags) -> tuple[Array, Array]:
    """For each state, its signal and its lag: every lag up to the largest that z holds."""
    return columns(range(1, max(chosen, default=0) + 1) for chosen in lags.values())


def shift_register(decomposition: Decomposition, lags: Lags) -> System:
    names, outputs = list(lags), len(decomposition.outputs)
    states = list(zip(*(part.tolist() for part in state_columns(lags)), strict=True))
    entries = states + [(signal, 0) for signal in range(outputs, len(names))]
    pick = dict(zip(entries, np.eye(len(entries)), strict=True))
    z = np.array([pick[pair] for pair in zip(*columns(lags.values()), strict=True)])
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
