"""The interface that every model family shares."""

import warnings
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from .._arrays import Array, as_columns, as_count, as_numbers, squeeze
from .._runtime import PathLike
from ..regression.least_squares import Evaluation, minimise
from ..signals.data import Data, Records, as_records, stretches
from .rest import Coverage, Equilibrium, equilibria
from .system import Run, System

START_WINDOW = 1000  # samples: later ones say no more about the first state
MAX_PREDICTION_STEPS = 2_000_000_000


class Divergence(ValueError):
    """A free run left all bounds."""


class Start(NamedTuple):
    """A first guess at the state at sample ``time``, and each entry's uncertainty (0: known)."""

    time: int
    state: Array
    deviation: Array


class Section(NamedTuple):
    """A part of the report: prose, then fixed-width text, then what ``draw`` plots."""

    title: str
    prose: str = ""
    fixed: str = ""
    draw: Callable[[], Any] | None = None


@dataclass(frozen=True, eq=False, repr=False)
class Model(ABC):
    """A simulation model. A family supplies its :class:`System` and how a run starts."""

    family: ClassVar[str]

    inputs: tuple[str, ...]
    outputs: tuple[str, ...]
    dt: bool | float  #: True where the record counted in samples
    noise: Array  #: (outputs,): the rms of the prediction errors on the training record
    coverage: Coverage
    notes: tuple[str, ...]

    @property
    @abstractmethod
    def system(self) -> System: ...

    @property
    @abstractmethod
    def memory(self) -> int:
        """How many measured samples a run needs to start from."""

    @property
    @abstractmethod
    def baseline(self) -> "Model":
        """The best linear model."""

    @property
    @abstractmethod
    def rho_names(self) -> list[str]: ...

    @abstractmethod
    def verdict(self) -> str:
        """What was found, in plain words."""

    @abstractmethod
    def facts(self) -> dict[str, Any]:
        """What was found, in plain numbers, lists and text."""

    @abstractmethod
    def sections(self, data: Records) -> list[Section]:
        """This family's parts of the report."""

    @abstractmethod
    def _start(self, U: Array, Y: Array) -> Start: ...

    @property
    def _noise_gain(self) -> Array:
        """(states, outputs): how an output error corrects the state, given the noise."""
        return np.zeros((len(self.system.states), len(self.outputs)))

    @property
    def _start_gain(self) -> Array:
        """The gain while a history starts a run. With none, it only fixes the first state."""
        return 0 * self._noise_gain

    @property
    def _history_gain(self) -> Array:
        """The gain that puts measured outputs in place of the model's own."""
        return self._noise_gain

    def simulate(self, u: ArrayLike, y0: ArrayLike | None = None) -> Array:
        """A free run as long as ``u``.

        ``y0`` holds the first measured outputs, at least :attr:`memory` of them. All serve to
        estimate the state, and no measurement is used after them. Without it the run starts in
        equilibrium with ``u[0]``, or at the training record's start where there is none.
        """
        U = as_columns(u, "u", len(self.inputs))
        if y0 is None:
            run = self.system.run(self._resting_state(U[0]), U)
        else:
            run = self._run_from(U, self._history(y0, len(U)), self._start_gain)
        self._require_bounded(run)
        rho = run.rho[min(self.memory, len(U) - 1) :]  # before that it rests on guessed history
        extremes = np.array([[pick(column) for column in rho.T] for pick in (np.min, np.max)])
        if not self.coverage.covers(extremes).all():
            first = len(U) - len(rho) + self.coverage.covers(rho).argmin()
            message = f"rho leaves the training range at sample {first}; f is extrapolated there"
            warnings.warn(message, stacklevel=2)
        return squeeze(run.Y)

    def predict(self, data: Records, steps: int = 1) -> Any:
        """Each output y(t) as predicted from the measurements up to t − ``steps``.

        The first :attr:`memory` samples start the model, and gaps in the input give NaN.
        A list of records gives a list.
        """
        as_count(steps, "steps", 1)

        def predicted(U: Array, Y: Array) -> Array:
            if not self._history_gain.any():
                return self._require_bounded(
                    self._run_from(U, Y[: self.memory], self._start_gain)
                ).Y
            first = self.memory
            if (len(U) - first - steps) * steps > MAX_PREDICTION_STEPS:
                raise ValueError(f"{steps:,} steps from each of {len(U):,} samples pass the limit")
            run = self._run_from(U[: first + steps], Y[:first], self._start_gain)
            if len(U) > first + steps:
                start = self._start(U, Y).state
                X = self.system.run(start, U[first:], Y[first:], self._history_gain, True).X
                later = self.system.run_ahead(X[1 : len(X) + 1 - steps], U[first + 1 :], steps)
                run = run._replace(Y=np.vstack([run.Y, later]))
            return self._require_bounded(run).Y

        return self._along(data, predicted, len(self.outputs))

    def rho(self, data: Records) -> Any:
        """The scheduling variables at each sample of a record, or of each in a list."""

        def scheduled(U: Array, Y: Array) -> Array:
            return self._run_from(U, Y, self._history_gain, fit=False).rho

        return self._along(data, scheduled, len(self.rho_names))

    def state(self, data: Records) -> Array:
        """The state of :meth:`to_control` just after the last sample of a measured history."""
        record = self.matched(data)[-1]
        spans = stretches(record.U)
        if not spans or spans[-1].stop < len(record):
            raise ValueError("the history ends in a gap, so its last state is unknown")
        U, Y = record.U[spans[-1]], self._history(record.Y[spans[-1]])
        # Over a long history a free run would forget the disturbances that came last.
        gain = self._noise_gain if len(U) > START_WINDOW else self._start_gain
        return self._require_bounded(self._run_from(U, Y, gain)).end

    def innovations(self, U: Array, Y: Array) -> Array:
        """What neither the inputs nor the earlier outputs predict, along one unbroken stretch."""
        return Y - self._run_from(U, Y, self._noise_gain).Y

    def equilibrium(self, u: ArrayLike | None = None, y: ArrayLike | None = None) -> Equilibrium:
        """The point of rest at a constant input ``u``, or at the output ``y``."""
        if (u is None) == (y is None):
            raise TypeError("give exactly one of u and y")
        name, given, count = (
            ("y", y, len(self.outputs)) if u is None else ("u", u, len(self.inputs))
        )
        value = _point(given, name, count)
        if name == "y" and len(self.inputs) != count:
            raise ValueError(
                f"y does not fix one equilibrium of {len(self.inputs)} inputs and {count} outputs: "
                "there are several or none. Give u instead"
            )
        found = equilibria(self.system, self.coverage, value, name == "y")
        if not found:
            hint = "it integrates, so give y instead, or " * (name == "u")
            raise ValueError(
                f"no equilibrium at {name} = {squeeze(value)}: {hint}the model cannot rest there"
            )
        if len(found) > 1:
            raise ValueError(
                f"several equilibria at {name} = {squeeze(value)}: {'; '.join(map(repr, found))}. "
                "Give the other of u and y, or linearize at a given rho"
            )
        if not self.coverage.covers(np.atleast_1d(found[0].rho)):
            warnings.warn("this equilibrium lies outside the training range of rho", stacklevel=2)
        return found[0]

    def linearize(
        self, u: ArrayLike | None = None, y: ArrayLike | None = None, rho: ArrayLike | None = None
    ) -> Any:
        """A ``control.StateSpace`` from exact derivatives, in the states of :meth:`to_control`.

        Give the equilibrium's ``u`` or ``y``; or ``rho``, at rest or not, for gain scheduling.
        """
        from .export import linear_system

        if sum(value is not None for value in (u, y, rho)) != 1:
            raise TypeError("give exactly one of u, y and rho")
        at = _point(self.equilibrium(u, y).rho if rho is None else rho, "rho", len(self.rho_names))
        return linear_system(self.system, at, **self._labels([]))

    def to_control(self, rho_outputs: bool = False) -> Any:
        """A ``control.NonlinearIOSystem`` with named signals, and rho as more outputs if asked."""
        from .export import nonlinear_system

        return nonlinear_system(
            self.system, rho_outputs, **self._labels(self.rho_names * rho_outputs)
        )

    def save(self, path: PathLike) -> None:
        """Write one versioned JSON file, which :func:`load` reads back exactly."""
        from .saving import write_model

        write_model(self, path)

    def matched(self, data: Records) -> list[Data]:
        """The records, checked against the model's signals and with their columns in its order."""
        records = as_records(data)
        first = records[0]
        if (len(first.inputs), len(first.outputs)) != (len(self.inputs), len(self.outputs)):
            raise ValueError(f"the model maps {self.inputs} to {self.outputs}, unlike: {first!r}")
        if self.dt is not True and first.dt is not True and abs(first.dt / self.dt - 1) > 0.01:
            raise ValueError(f"the model's dt is {self.dt:g} s, but the record's is {first.dt:g} s")
        u, y = (
            [given.index(name) for name in own] if set(given) == set(own) else slice(None)
            for given, own in ((first.inputs, self.inputs), (first.outputs, self.outputs))
        )
        return [Data(r.U[:, u], r.Y[:, y], r.dt, self.inputs, self.outputs) for r in records]

    def spans(self, record: Data, least: int = 0) -> Iterator[slice]:
        """The stretches with every input known that begin with enough outputs to start from."""
        for span in stretches(record.U):
            runs = stretches(record.Y[span])
            start = next((run.start for run in runs if run.stop - run.start >= self.memory), None)
            if start is not None and span.stop - span.start - start >= least:
                yield slice(span.start + start, span.stop)

    def _along(self, data: Records, function: Callable[[Array, Array], Array], width: int) -> Any:
        results = []
        for record in self.matched(data):
            if not (spans := list(self.spans(record))):
                raise ValueError(
                    f"too few samples: the model needs {self.memory} in a row to start"
                )
            values = np.full((len(record), width), np.nan)
            for span in spans:
                values[span] = function(record.U[span], record.Y[span])
            results.append(squeeze(values))
        return results[0] if isinstance(data, Data) else results

    def _history(self, y0: ArrayLike, most: int | None = None) -> Array:
        Y = np.atleast_1d(as_numbers(y0, "y0", gaps=True))
        Y = as_columns(Y, "y0", len(self.outputs), gaps=True) if Y.size else Y.reshape(0, 1)
        if len(Y) < self.memory or np.isnan(Y[: self.memory]).any():
            raise ValueError(f"the history must start with {self.memory} measured outputs (memory)")
        if most is not None and len(Y) > most:
            raise ValueError(f"y0 has {len(Y)} samples, more than the {most} of u")
        return Y

    def _resting_state(self, u: Array) -> Array:
        start = self.coverage.points[0, : len(self.system.states)]
        found = equilibria(self.system, self.coverage, u, of_output=False)
        found = [point for point in found if point.stable] or found
        distances = [
            abs((p.state - start) / self.coverage.scale[: len(start)]).sum() for p in found
        ]
        return found[int(np.argmin(distances))].state if found else start

    def _run_from(self, U: Array, Y: Array, gain: Array, fit: bool = True) -> Run:
        """Run through U from the first state that best explains the outputs Y."""
        first, state, deviation = self._start(U, Y)
        if fit or not gain.any():
            window = slice(first, min(len(Y), first + START_WINDOW))
            state = self._fitted_state(state, deviation, U[window], Y[window], gain)
        run = self.system.run(state, U[first:], Y[first:], gain)
        rho = self._early_rho(U[:first], Y[:first])
        return run._replace(
            Y=np.concatenate([Y[:first], run.Y]), rho=np.concatenate([rho, run.rho])
        )

    def _early_rho(self, U: Array, Y: Array) -> Array:
        """rho at the samples before the run's start."""
        return np.empty((0, len(self.rho_names)))

    def _fitted_state(
        self, guess: Array, deviation: Array, U: Array, Y: Array, gain: Array
    ) -> Array:
        basis = np.diag(deviation)[deviation > 0]
        if len(U) == 0 or len(basis) == 0:
            return guess
        known = ~np.isnan(Y)

        def errors(shift: Array) -> Array:
            run = self.system.run(guess + shift @ basis, U, Y, gain)
            return np.concatenate([((Y - run.Y) / self.noise)[known], shift])

        def evaluate(shift: Array) -> Evaluation:
            error = errors(shift)

            def linearise() -> tuple[Array, Array]:
                J = np.array([error - errors(shift + h) for h in 1e-3 * np.eye(len(shift))]) / 1e-3
                return J @ J.T, J @ error

            return error @ error / 2, linearise

        return guess + minimise(np.zeros(len(basis)), evaluate, np.add, 10, 0.1)[0] @ basis

    def _require_bounded(self, run: Run) -> Run:
        if (sample := self.coverage.diverged(run)) is not None:
            raise Divergence(
                f"the free run diverges at sample {sample}: the model is unstable there, "
                "or far outside the range that it was trained on"
            )
        return run

    def _labels(self, more_outputs: list[str]) -> dict[str, Any]:
        from .export import labels

        outputs = [*self.outputs, *more_outputs]
        return labels(self.dt, inputs=self.inputs, outputs=outputs, states=self.system.states)


def _point(value: Any, name: str, size: int) -> Array:
    point = as_numbers(value, name).ravel()
    if len(point) != size:
        raise ValueError(f"{name} must hold {size} values, not {len(point)}")
    return point
