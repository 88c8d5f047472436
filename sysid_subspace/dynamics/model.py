"""The interface that every model family shares."""

import re
import warnings
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg import block_diag

from .._arrays import Array, as_columns, as_count, as_numbers, squeeze
from .._runtime import PathLike
from ..signals.data import Data, Records, as_records, stretches
from .covariance import Covariance
from .flow import UNMEASURED, FlowGraph
from .initial_state import Start, fitted_state
from .noise import NoiseModel
from .rest import Coverage, Equilibrium, equilibria
from .system import Run, System, run_of

START_WINDOW = 1000  # samples: later ones say no more about the first state
DT_ROUNDING = 0.01  # sampling times that differ by a smaller share are the same
UNNAMED = re.compile(r"[uy]\d+")  # what a record calls signals that were given no name
MAX_PREDICTION_STEPS = 2_000_000_000


class Divergence(ValueError):
    """A free run left all bounds."""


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
    noise: Array  #: (outputs,): the rms of the one-step prediction errors on the training record
    noise_model: NoiseModel
    criterion: str  #: the error that was minimised: "free run" or "prediction"
    #: (outputs,): the RMSE to expect of a free run on a fresh record; None in a file of format 1
    expected_error: Array | None
    covariance: Covariance | None  #: of the parameters; None in a file of format 1
    stopped: str  #: why the optimiser ended, such as "converged" or "iteration limit"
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

    def _remarks(self) -> list[str]:
        """How the model was fitted, and what to expect of it."""
        clock = "counted in samples" if self.dt is True else f"dt = {self.dt:.6g} s"
        error = "prediction error" if self.criterion == "prediction" else "free-run error"
        lines = [
            f"Fitted to {self.coverage.samples:,} samples ({clock}) by {error}, "
            f"with {self.noise_model!r}."
        ]
        if self.expected_error is not None:
            pairs = zip(self.expected_error, self.outputs, strict=True)
            sizes = ", ".join(f"{size:.3g} in {name}" for size, name in pairs)
            lines.append(f"On a fresh record, expect a free-run RMSE of about {sizes}.")
        return lines

    @abstractmethod
    def _start(self, U: Array, Y: Array) -> Start: ...

    @cached_property
    def _predictor(self) -> FlowGraph:
        return self.noise_model.predictor(self.system)

    def simulate(self, u: ArrayLike, y0: ArrayLike | None = None) -> Array:
        """A free run as long as ``u``.

        ``y0`` holds the first measured outputs, at least :attr:`memory` of them. All serve to
        estimate the state, and no measurement is used after them. Without it the run starts in
        equilibrium with ``u[0]``, or at the training record's start where there is none.
        """
        U = as_columns(u, "u", len(self.inputs))
        Y, caution = self.simulation(U, None if y0 is None else self._history(y0, len(U)))
        if caution:
            warnings.warn(caution, stacklevel=2)
        return squeeze(Y)

    def simulation(self, U: Array, Y: Array | None) -> tuple[Array, str | None]:
        """:meth:`simulate` on checked arrays, with what that would warn of.

        :meta private:
        """
        run = self.system.run(self._resting_state(U[0]), U) if Y is None else self._free_run(U, Y)
        self._require_bounded(run)
        rho = run.rho[min(self.memory, len(U) - 1) :]  # before that it rests on guessed history
        extremes = np.array([[pick(column) for column in rho.T] for pick in (np.min, np.max)])
        if self.coverage.covers(extremes).all():
            return run.Y, None
        first = len(U) - len(rho) + self.coverage.covers(rho).argmin()
        return run.Y, f"rho leaves the training range at sample {first}; f is extrapolated there"

    def predict(self, data: Records, steps: int = 1) -> Any:
        """Each output y(t) as predicted from the measurements up to t − ``steps``.

        The first :attr:`memory` samples start the model, and gaps in the input give NaN.
        A list of records gives a list.
        """
        as_count(steps, "steps", 1)

        def predicted(U: Array, Y: Array) -> Array:
            first, last = self.memory, len(U) - steps
            if (last - first) * steps > MAX_PREDICTION_STEPS and self._learns_from_errors:
                raise ValueError(f"{steps:,} steps from each of {len(U):,} samples pass the limit")
            run = self._free_run(U[: first + steps], Y[:first])
            if last > first:
                run = run._replace(Y=np.vstack([run.Y, self._ahead(U, Y, steps)]))
            return self._require_bounded(run).Y

        return self._along(data, predicted, len(self.outputs))

    def rho(self, data: Records) -> Any:
        """The scheduling variables at each sample of a record, or of each in a list."""
        return self._along(data, self._scheduled, len(self.rho_names))

    def state(self, data: Records) -> Array:
        """The state of :meth:`to_control` just after the last sample of a measured history."""
        record = self.matched(data)[-1]
        spans = stretches(record.U)
        if not spans or spans[-1].stop < len(record):
            raise ValueError("the history ends in a gap, so its last state is unknown")
        U, Y = record.U[spans[-1]], self._history(record.Y[spans[-1]])
        return self._require_bounded(self._observed(U, Y)).end[: len(self.system.states)]

    def innovations(self, U: Array, Y: Array) -> Array:
        """What neither the inputs nor the earlier outputs predict, along one unbroken stretch."""
        return Y - self._observed(U, Y).Y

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
        if rho is not None and not self.coverage.covers(at):
            warnings.warn("this rho lies outside its training range", stacklevel=2)
        return linear_system(self.system, at, **self._labels([]))

    def to_control(self, rho_outputs: bool = False, dt: float | None = None) -> Any:
        """A ``control.NonlinearIOSystem`` with named signals, and rho as more outputs if asked.

        ``dt`` rounds the sampling time, by 1% at most, so that the model of a record with a jittery
        clock connects to a controller. It may be anything where the record counted in samples.
        """
        from .export import nonlinear_system

        labels = self._labels(self.rho_names if rho_outputs else [])
        if dt is not None:
            if not 0 < dt < np.inf or (self.dt is not True and abs(dt / self.dt - 1) > DT_ROUNDING):
                raise ValueError(
                    f"dt = {dt!r} is no rounding of the model's {self.dt:.6g} s: it must lie "
                    "within 1%. For another rate, identify from data.resample(dt)"
                )
            labels["dt"] = float(dt)
        return nonlinear_system(self.system, rho_outputs, **labels)

    def estimator(self, *, disturbance: bool = False) -> Any:
        """An extended Kalman filter with nothing to tune, to follow the plant sample by sample.

        Parameters
        ----------
        disturbance : bool
            Whether to estimate a constant disturbance for each output too, so that a controller
            built on the filter leaves no offset.

        Returns
        -------
        Estimator
        """
        from .deployment.estimator import Estimator

        return Estimator(self, disturbance)

    def export(
        self,
        path: PathLike,
        *,
        precision: str = "double",
        estimator: bool = False,
        disturbance: bool = False,
        force: bool = False,
    ) -> None:
        """Write the model as code: ``rig.c`` with ``rig.h``, or ``rig.m`` for MATLAB and Octave.

        Parameters
        ----------
        path : str or path
            Its ending picks the language, and the rest of its name names the functions.
        precision : "double" or "single"
            Of the C. Single is refused where it would be off by over 0.1% of an output's range.
        estimator, disturbance : bool
            Either adds the :meth:`estimator` to the C, the second with its constant disturbances.
        force : bool
            Whether to replace a file that is no earlier export.
        """
        from .deployment.code import write_code

        write_code(self, path, precision, estimator, disturbance, force)

    def to_casadi(self) -> Any:
        """A differentiable ``casadi.Function`` from x(t) and u(t) to x(t+1) and y(t).

        They are named ``x``, ``u``, ``x_next`` and ``y``, in the states of :meth:`to_control`.
        """
        from .deployment.symbolic import step_function

        return step_function(self.system)

    def save(self, path: PathLike, *, force: bool = False) -> None:
        """Write one versioned JSON file, which :func:`load` reads back exactly.

        It replaces an existing file only if that is a saved model too, or with ``force``.
        """
        from .saving import write_model

        write_model(self, path, force)

    def matched(self, data: Records) -> list[Data]:
        """The records, checked against the model's signals and with their columns in its order."""
        records = as_records(data)
        first = records[0]
        if (len(first.inputs), len(first.outputs)) != (len(self.inputs), len(self.outputs)):
            raise ValueError(f"the model maps {self.inputs} to {self.outputs}, unlike: {first!r}")
        if (
            self.dt is not True
            and first.dt is not True
            and abs(first.dt / self.dt - 1) > DT_ROUNDING
        ):
            raise ValueError(f"the model's dt is {self.dt:g} s, but the record's is {first.dt:g} s")
        u, y = _positions(self.inputs, first.inputs), _positions(self.outputs, first.outputs)
        if set(first.inputs) & set(self.outputs) - set(self.inputs):
            raise ValueError(f"the model maps {self.inputs} to {self.outputs}, unlike: {first!r}")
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

    @property
    def _learns_from_errors(self) -> bool:
        return bool(self.noise_model.gain.any() or self.noise_model.states)

    @property
    def _free_run_error(self) -> Array:
        return self.noise if self.expected_error is None else self.expected_error

    @cached_property
    def _disturbance_root(self) -> Array:
        most = 2 * self._free_run_error
        return self.noise_model.disturbance_root(self.noise, self.coverage.samples, most)

    def _first_state(self, U: Array, Y: Array) -> Start:
        """The predictor's start that best explains the outputs Y."""
        own, more = self._start(U, Y), self.noise_model.states
        root = block_diag(own.root, self._disturbance_root)
        others = np.pad(own.others, ((0, 0), (0, more)))
        start = Start(own.time, np.pad(own.state, (0, more)), root, others)
        window = slice(start.time, min(len(Y), start.time + START_WINDOW))
        return start._replace(
            state=fitted_state(self._predictor, start, U[window], Y[window], self.noise)
        )

    def _observed(self, U: Array, Y: Array, states: bool = False) -> Run:
        """The one-step predictions, from the first state that the whole of Y points to."""
        first, state, *_ = self._first_state(U, Y)
        return self._whole(run_of(self._predictor, state, U[first:], Y[first:], states), U, Y)

    def _free_run(self, U: Array, Y: Array) -> Run:
        """The plant's response to U, from the state that the predictor reaches along Y."""
        early = self._observed(U[: len(Y)], Y)
        later = self.system.run(early.end[: len(self.system.states)], U[len(Y) :])
        return later._replace(
            Y=np.vstack([early.Y, later.Y]), rho=np.vstack([early.rho, later.rho])
        )

    def _ahead(self, U: Array, Y: Array, steps: int) -> Array:
        """The predictions from ``steps`` samples back, wherever more than the memory lies there.

        The first state is estimated afresh each time that the measurements have doubled.
        """
        graph, known, parts = self._predictor, self.memory + 1, []
        while known <= len(U) - steps:
            upto = min(2 * known if known < START_WINDOW else len(U), len(U) - steps + 1)
            first, state, *_ = self._first_state(U, Y[:known])
            if steps == 1 or not self._learns_from_errors:
                stop = upto + steps - 1
                run = run_of(graph, state, U[first:stop], Y[first:stop]).Y
                parts.append(run[known + steps - 1 - first :])
            else:
                X = run_of(graph, state, U[first:upto], Y[first:upto], True).X[known - first :]
                # Later windows run first, so that each sample keeps its furthest prediction.
                spans = np.arange(len(X))[::-1, None] + [0, steps]
                drive = U[known : upto + steps - 1], UNMEASURED, graph.layout.predictions
                parts.append(graph.run(X[::-1], spans, *drive)[0][steps - 1 :])
            known = upto
        return np.vstack(parts)

    def _scheduled(self, U: Array, Y: Array) -> Array:
        return self._observed(U, Y).rho

    def _whole(self, run: Run, U: Array, Y: Array) -> Run:
        """A run with the samples before its start put in front: the outputs as measured."""
        first = len(U) - len(run.Y)
        rho = self._early_rho(U[:first], Y[:first])
        return run._replace(Y=np.vstack([Y[:first], run.Y]), rho=np.vstack([rho, run.rho]))

    def _early_rho(self, U: Array, Y: Array) -> Array:
        """rho at the samples before the run's start."""
        return np.full((len(U), len(self.rho_names)), np.nan)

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


def _positions(own: tuple[str, ...], given: tuple[str, ...]) -> list[int]:
    """Where each of a model's signals is among a record's: by name, unless either has none."""
    for spelling in (str, str.casefold):
        if sorted(map(spelling, own)) == sorted(names := list(map(spelling, given))):
            return [names.index(spelling(name)) for name in own]
    if len(own) > 1 and not any(all(map(UNNAMED.fullmatch, names)) for names in (own, given)):
        raise ValueError(
            f"the model's signals {', '.join(own)} are not the record's {', '.join(given)}, so "
            "their order is in doubt: name them alike, as in Data(..., inputs=model.inputs, "
            "outputs=model.outputs)"
        )
    return list(range(len(own)))


def _point(value: Any, name: str, size: int) -> Array:
    point = as_numbers(value, name).ravel()
    if len(point) != size:
        raise ValueError(f"{name} must hold {size} values, not {len(point)}")
    return point
