"""Following a plant sample by sample. Importing this loads numba."""

from __future__ import annotations  # public signatures name types that are imported late

import warnings
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from ..._arrays import Array, as_count, as_numbers, squeeze
from ...signals.data import Data
from . import kalman
from .design import FIRST_SURPRISE, FORGETTING, HORIZON, LEAST_NOISE, TOLERATED, FilterDesign

if TYPE_CHECKING:
    from ..model import Model


@dataclass(frozen=True, eq=False, repr=False)
class Estimate:
    """What is known after the sample at time t. A single output or rho is a number.

    To look ahead, run the model from :attr:`state`, and at each step add :attr:`drift` to the next
    state and that step's :meth:`forecast` to the outputs.
    """

    _design: FilterDesign
    _state: Array
    _root: Array
    _values: Array  # the predicted outputs, then rho
    _roots: Array  # a row for each of those

    @property
    def predicted(self) -> Any:
        """(outputs,): y(t) as it was expected before this measurement."""
        return _plain(self._values[: self._outputs])

    @property
    def predicted_covariance(self) -> Any:
        """(outputs, outputs): of the measurement about :attr:`predicted`."""
        root = self._roots[: self._outputs]
        return _plain(root @ root.T + np.diag(self._design.deviation**2))

    @property
    def state(self) -> Array:
        """(states,): x(t+1) in the states of ``to_control()``, as ``model.state`` gives it."""
        return self._state[: self._design.plant_states].copy()

    @property
    def covariance(self) -> Array:
        """(states, states): of :attr:`state`."""
        root = np.zeros((len(self._state), len(self._root)))
        root[self._design.tracked] = self._root
        root = root[: self._design.plant_states]
        return root @ root.T

    @property
    def rho(self) -> Any:
        """The scheduling variables at time t, in the light of this measurement."""
        return _plain(self._values[self._outputs :])

    @property
    def rho_covariance(self) -> Any:
        """Of :attr:`rho`."""
        root = self._roots[self._outputs :]
        return _plain(root @ root.T)

    @property
    def disturbance(self) -> Any:
        """(outputs,): what the disturbances, coloured and constant, will add to y(t+1)."""
        return _plain(self._added[self._design.plant_states :])

    @property
    def drift(self) -> Array:
        """(states,): what a constant load adds to each next state; zero unless it integrates."""
        return self._added[: self._design.plant_states]

    def forecast(self, steps: int) -> Array:
        """What the disturbances will add to the outputs, as the coloured ones die away.

        Parameters
        ----------
        steps : int

        Returns
        -------
        (steps,) or (steps, outputs)
            For y(t+1) to y(t+steps). The first is :attr:`disturbance`.
        """
        n, transition = self._design.plant_states, self._design.transition
        states = [self._state[n:]]
        for _ in range(as_count(steps, "steps", 1) - 1):
            states.append(transition @ states[-1])
        return squeeze(np.array(states) @ self._design.entries[n:].T)

    @property
    def _added(self) -> Array:
        return self._design.entries @ self._state[self._design.plant_states :]

    @property
    def _outputs(self) -> int:
        return len(self._design.deviation)

    def __repr__(self) -> str:
        def text(mean: Any, covariance: Any) -> str:
            pairs = zip(np.atleast_1d(mean), np.atleast_2d(covariance).diagonal(), strict=True)
            return ", ".join(f"{value:.5g} ± {var**0.5:.2g}" for value, var in pairs) or "none"

        return (
            f"Predicted output: {text(self.predicted, self.predicted_covariance)}\n"
            f"Next state: {text(self.state, self.covariance)}\n"
            f"rho: {text(self.rho, self.rho_covariance)}"
        )


class Estimator:
    """An extended Kalman filter with nothing to tune, as ``model.estimator()`` makes it.

    It starts knowing only the states that the training record visited, and takes earlier inputs to
    equal the first. :meth:`reset` starts it from a known state, and :meth:`follow` takes it through
    a measured history.

    Examples
    --------
    >>> import sysid_subspace as sid
    >>> u = sid.excitation.gaussian(500, 1.7, rng=0)
    >>> data = sid.plants.tanh_feedback().simulate(u, noise=0.05, rng=0)
    >>> estimator = sid.identify(data[:400]).estimator()
    >>> for u, y in zip(data.u[400:], data.y[400:]):
    ...     estimate = estimator.update(u, y)
    >>> bool(abs(y - estimate.predicted) < 3 * estimate.predicted_covariance**0.5)
    True
    """

    def __init__(self, model: Model, disturbance: bool = False) -> None:
        self._model, self._design = model, FilterDesign.of(model, disturbance)
        self._constants = _packed(self._design)
        at = self._design.system.layout
        self._inputs, self._outputs, self._directions = at.inputs, at.outputs, at.directions
        self.reset()

    def reset(self, state: ArrayLike | None = None) -> None:
        """Forget every measurement.

        Parameters
        ----------
        state : (states,), optional
            The plant's state at the next sample, where that is known: ``model.state(history)``, or
            ``model.equilibrium(u).state``. The disturbances start unknown in any case.
        """
        design, count = self._design, self._design.plant_states
        start, root = design.start.copy(), design.directions.copy()
        if state is not None:
            known = as_numbers(state, "state").ravel()
            if len(known) != count:
                raise ValueError(f"state must hold {count} values, not {len(known)}")
            start[:count], root[design.tracked < count] = known, 0
        self._state, self._root = start, root
        self._surprise = FIRST_SURPRISE if state is None else 1.0
        self._knows_past_inputs = state is not None

    def update(self, u: ArrayLike, y: ArrayLike) -> Estimate:
        """Take in one sample.

        Parameters
        ----------
        u : number or (inputs,)
            The input at time t.
        y : number or (outputs,)
            The measurement at time t, with NaN for any output that is missing.

        Returns
        -------
        Estimate

        Warns
        -----
        UserWarning
            If the estimate has run away, as that of an unstable model does in a long gap. The
            filter then starts afresh.
        """
        sample = np.array(_numbers(u, "u", self._inputs) + _numbers(y, "y", self._outputs))
        state, root, shown = self._state.copy(), self._root.copy(), self._outputs + self._directions
        values, roots = np.empty(shown), np.empty((shown, len(root)))
        if not self._knows_past_inputs and np.isfinite(first := sample[: self._inputs]).all():
            held = self._design.held
            state[held.places] = held.gain @ first + held.offset
        outcome, surprise = kalman.update(
            self._constants, sample, state, root, self._surprise, values, roots
        )
        if outcome == kalman.BAD_SAMPLE:
            raise ValueError(f"u must be finite, and y finite or NaN, but [u, y] is {sample}")
        if outcome == kalman.LOST:
            self.reset()
            warnings.warn(
                "the estimate ran away, so the filter starts afresh: the model is unstable here, "
                "or far outside the range that it was trained on",
                stacklevel=2,
            )
        else:
            self._state, self._root, self._surprise = state, root, surprise
            self._knows_past_inputs = True
        return Estimate(self._design, self._state, self._root, values, roots)

    def follow(self, data: Data) -> Array:
        """Take in every sample of a record, such as the history before a controller takes over.

        Parameters
        ----------
        data : Data
            Its outputs may have gaps, but not its inputs.

        Returns
        -------
        (N,) or (N, outputs)
            Each output as it was expected before its measurement.
        """
        records = self._model.matched(data)
        if len(records) > 1:
            raise ValueError(f"a filter follows one record at a time, not {len(records)}")
        samples = zip(as_numbers(records[0].U, "u"), records[0].Y, strict=True)
        predicted = [self.update(u, y).predicted for u, y in samples]
        return squeeze(np.reshape(predicted, (-1, self._outputs)))

    def __repr__(self) -> str:
        inputs, outputs = ", ".join(self._model.inputs), ", ".join(self._model.outputs)
        return f"Extended Kalman filter of {len(self._state)} states, from {inputs} and {outputs}"


def _packed(design: FilterDesign) -> tuple[Any, ...]:
    """As a plain tuple of one type for all models, which numba compiles once and checks quickly."""
    linear, injection, selection = (part.copy() for part in design.jacobian_parts)
    graph = design.system.graph
    return tuple(
        kalman.Constants(
            ends=graph.ends,
            columns=graph.columns,
            entries=graph.entries,
            table=graph.table,
            edges=graph.layout.edges,
            linear=linear,
            injection=injection,
            selection=selection,
            slope=design.system.f.slope.T.copy(),
            tracked=design.tracked,
            gain=design.gain.copy(),
            deviation=design.deviation,
            start=design.start,
            limit=design.limit,
            directions=design.directions.copy(),
            visibility=design.visibility,
            adaptation=(float(HORIZON), LEAST_NOISE, FORGETTING, TOLERATED),
        )
    )


def _numbers(value: Any, name: str, count: int) -> list[float]:
    """One sample of some signals. Floats pass quickly, as the compiled code checks their values."""
    if isinstance(value, float | int):
        numbers = [float(value)]
    elif type(value) is np.ndarray and value.dtype == float:
        numbers = value.ravel().tolist()
    elif isinstance(value, list | tuple) and all(isinstance(one, float | int) for one in value):
        numbers = [float(one) for one in value]
    else:
        numbers = as_numbers(value, name, gaps=True).ravel().tolist()
    if len(numbers) != count:
        raise ValueError(f"{name} must hold {count} values, one a signal, not {len(numbers)}")
    return numbers


def _plain(array: Array) -> Any:
    return array.item() if array.size == 1 else array
