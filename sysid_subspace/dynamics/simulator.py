"""The runs of a model: free, along a record, and some steps ahead of one."""

import re
import warnings
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg import block_diag

from .._arrays import Array, as_columns, as_count, as_numbers, squeeze
from ..signals.data import DT_ROUNDING, Data, Records, as_records, stretches
from .coverage import Coverage
from .flow import UNMEASURED, FlowGraph
from .initial_state import Start, fitted_state
from .noise import NoiseModel
from .rest import INTEGRATOR, poles_at, resting_state
from .system import Run, System, run_of

START_WINDOW = 1000  # samples: later ones say no more about the first state
UNNAMED = re.compile(r"[uy]\d+")  # what a record calls signals that were given no name
MAX_PREDICTION_STEPS = 2_000_000_000


class Divergence(ValueError):
    """A free run left all bounds."""


@dataclass(frozen=True, eq=False, repr=False)
class Simulator(ABC):
    """A :class:`System` with its noise. A family supplies that, and how a run starts."""

    inputs: tuple[str, ...]  #: their names
    outputs: tuple[str, ...]  #: their names
    dt: bool | float  #: in seconds; True where the record counted in samples
    noise: Array  #: (outputs,): the rms of the one-step prediction errors on the training record
    noise_model: NoiseModel  #: how measurements differ from the plant's outputs
    #: (outputs,): the RMSE to expect of a free run on a fresh record; None in a file of format 1
    expected_error: Array | None
    coverage: Coverage

    @property
    @abstractmethod
    def system(self) -> System:
        """The model in the states of ``to_control()``."""

    @property
    @abstractmethod
    def memory(self) -> int:
        """How many measured samples a run needs to start from."""

    @property
    @abstractmethod
    def rho_names(self) -> list[str]:
        """One for each nonlinear direction."""

    @abstractmethod
    def _start(self, U: Array, Y: Array) -> Start: ...

    @cached_property
    def _predictor(self) -> FlowGraph:
        return self.noise_model.predictor(self.system)

    def simulate(self, u: ArrayLike, y0: ArrayLike | None = None) -> Array:
        """Run the model freely. It warns where rho leaves its training range.

        Parameters
        ----------
        u : (N,) or (N, inputs)
        y0 : (n,) or (n, outputs), optional
            The first measured outputs, at least :attr:`memory` of them. All serve to estimate the
            state, and no measurement is used after them. Without it the run starts in equilibrium
            with ``u[0]``, or at the training record's start where there is none.

        Returns
        -------
        (N,) or (N, outputs)

        Examples
        --------
        >>> print(model.simulate(np.ones(100))[-1].round(1))
        0.3
        """
        return squeeze(self._warned_run(*self._drive(u, y0)))

    def _drive(self, u: ArrayLike, y0: ArrayLike | None) -> tuple[Array, Array | None]:
        U = as_columns(u, "u", len(self.inputs))
        return U, None if y0 is None else self._history(y0, len(U))

    def _warned_run(self, U: Array, Y: Array | None) -> Array:
        run, caution = self.simulation(U, Y)
        if caution:
            warnings.warn(caution, stacklevel=3)
        return run

    def simulation(self, U: Array, Y: Array | None) -> tuple[Array, str | None]:
        """:meth:`simulate` on checked arrays, with what that would warn of.

        :meta private:
        """
        run = self.system.run(self._resting_state(U[0]), U) if Y is None else self._free_run(U, Y)
        return self._require_bounded(run).Y, self._extrapolation(run.rho)

    def _extrapolation(self, rho: Array) -> str | None:
        skipped = min(self.memory, len(rho) - 1)  # before that, rho rests on guessed history
        extremes = [[pick(column[skipped:]) for column in rho.T] for pick in (np.min, np.max)]
        if self.coverage.covers(np.array(extremes)).all():
            return None
        first = skipped + self.coverage.covers(rho[skipped:]).argmin()
        return f"rho leaves the training range at sample {first}; f is extrapolated there"

    def predict(self, data: Records, steps: int = 1) -> Any:
        """Predict each output from earlier measurements, allowing for the noise.

        It warns where rho leaves its training range.

        Parameters
        ----------
        data : Data, or a list of them
            The first :attr:`memory` samples start the model.
        steps : int
            y(t) is predicted from the measurements up to t − ``steps``.

        Returns
        -------
        (N,) or (N, outputs), or a list of them
            NaN in the gaps of an input.
        """
        as_count(steps, "steps", 1)
        cautions = []

        def predicted(U: Array, Y: Array) -> Array:
            first, last = self.memory, len(U) - steps
            if (last - first) * steps > MAX_PREDICTION_STEPS and self._learns_from_errors:
                raise ValueError(f"{steps:,} steps from each of {len(U):,} samples pass the limit")
            run = self._free_run(U[: first + steps], Y[:first])
            if last > first:
                run = run._replace(Y=np.vstack([run.Y, self._ahead(U, Y, steps)]))
            if self.rho_names:
                cautions.append(self._extrapolation(self._observed(U, Y).rho))
            return self._require_bounded(run).Y

        result = self._along(data, predicted, len(self.outputs))
        if any(cautions):
            warnings.warn(next(filter(None, cautions)), stacklevel=2)
        return result

    def rho(self, data: Records) -> Any:
        """The scheduling variables along a record.

        Parameters
        ----------
        data : Data, or a list of them

        Returns
        -------
        (N,) or (N, q) for q directions, or a list of them
        """
        return self._along(data, self._scheduled, len(self.rho_names))

    def state(self, data: Records) -> Array:
        """The state just after the last sample of a measured history.

        Parameters
        ----------
        data : Data, or a list of them, of which the last counts

        Returns
        -------
        (states,)
            In the states of ``to_control()``.
        """
        record = self.matched(data)[-1]
        spans = stretches(record.U)
        if not spans or spans[-1].stop < len(record):
            raise ValueError("the history ends in a gap, so its last state is unknown")
        U, Y = record.U[spans[-1]], self._history(record.Y[spans[-1]])
        return self._require_bounded(self._observed(U, Y)).end[: len(self.system.states)]

    def innovations(self, U: Array, Y: Array) -> Array:
        """What neither the inputs nor the earlier outputs predict, along one unbroken stretch.

        :meta private:
        """
        return Y - self._observed(U, Y).Y

    def matched(self, data: Records) -> list[Data]:
        """The records, checked against the model's signals and with their columns in its order.

        :meta private:
        """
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
        """The stretches with every input known that begin with enough outputs to start from.

        :meta private:
        """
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
        return resting_state(self.system, self.coverage, u)

    @property
    def _learns_from_errors(self) -> bool:
        return bool(self.noise_model.gain.any() or self.noise_model.states)

    @property
    def _free_run_error(self) -> Array:
        return self.noise if self.expected_error is None else self.expected_error

    @cached_property
    def _disturbance_root(self) -> Array:
        """Of the disturbances at a run's start. An integrator takes the whole level itself."""
        poles = poles_at(self.system, self.coverage.points[:1])
        most = 2 * (self.noise if (abs(1 - poles) < INTEGRATOR).any() else self._free_run_error)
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
