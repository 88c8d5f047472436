"""The interface that every model family shares."""

from __future__ import annotations  # public signatures name types that are imported late

import warnings
from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from .._arrays import Array, as_numbers, squeeze
from .._runtime import PathLike, single_threaded
from ..signals.data import DT_ROUNDING, Records
from ..signals.labels import labels
from .analysis.band import half_width
from .analysis.description import Description, described_at
from .analysis.static_curve import StaticCurve, static_curve
from .analysis.summary import summary
from .rest import Balance, Equilibrium, only_rest
from .simulator import Simulator
from .uncertainty import Uncertainty, check_level

if TYPE_CHECKING:
    from .deployment.estimator import Estimator


OUTSIDE = "this equilibrium lies outside the training range of rho"


class Section(NamedTuple):
    """A part of the report: prose, then fixed-width text, then what ``draw`` plots."""

    title: str
    prose: str = ""
    fixed: str = ""
    draw: Callable[[], Any] | None = None


@dataclass(frozen=True, eq=False, repr=False)
class Model(Simulator):
    """An identified plant, to run, to describe, to design on and to export."""

    family: ClassVar[str]

    criterion: str  #: the error that was minimised: "free run" or "prediction"
    uncertainty: Uncertainty | None  #: behind the bands; None in a file of format 1
    stopped: str  #: why the optimiser ended, such as "converged" or "iteration limit"
    notes: tuple[str, ...]  #: what was found besides the plant, and where to doubt the model

    @property
    @abstractmethod
    def baseline(self) -> Model:
        """The best linear model."""

    @abstractmethod
    def verdict(self) -> str:
        """What was found, in one sentence.

        Returns
        -------
        str
        """

    @abstractmethod
    def equations(self) -> str:
        """The whole model, f included, with enough digits to type it in elsewhere.

        Returns
        -------
        str
            Equations in the order of computation. An indented line continues the one above.
        """

    @abstractmethod
    def evidence(self) -> str:
        """The error to be expected of each dimension or form that was tried, and how sure M is.

        Returns
        -------
        str
        """

    @abstractmethod
    def shape(self) -> list[str]:
        """What rho and f are, in a few lines.

        :meta private:
        """

    @abstractmethod
    def facts(self) -> dict[str, Any]:
        """What was found, in plain numbers, lists and text.

        :meta private:
        """

    @abstractmethod
    def sections(self, data: Records) -> list[Section]:
        """This family's parts of the report.

        :meta private:
        """

    def remarks(self) -> list[str]:
        """How the model was fitted, and what to expect of it.

        :meta private:
        """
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

    @cached_property
    @single_threaded
    def _summary(self) -> str:
        return summary(self)

    def __repr__(self) -> str:
        return self._summary

    @single_threaded
    def describe(
        self,
        u: ArrayLike | None = None,
        y: ArrayLike | None = None,
        level: float = 0.95,
        *,
        guess: ArrayLike | None = None,
    ) -> Description:
        """The plant at an equilibrium: its gain, modes and delay, with intervals.

        Parameters
        ----------
        u, y : a number, (inputs,) or (outputs,), optional
            The equilibrium, by one or the other. With neither it is a typical one of the record.
        level : float
            The probability that each interval holds the true value.
        guess : optional, as in :meth:`equilibrium`

        Returns
        -------
        Description

        Examples
        --------
        >>> low, high = model.describe(u=0).gain_interval
        >>> print(low < 0.505 / 1.505 < high, round(high - low, 1))
        True 0.0
        """
        check_level(level)
        if u is None and y is None:
            return described_at(self, None, False, level)
        found = described_at(self, *self._asked(u, y), level, self._guess(guess, y is not None))
        if found.extrapolated:
            warnings.warn(OUTSIDE, stacklevel=3)
        return found

    @single_threaded
    def static_curve(self, level: float = 0.95) -> StaticCurve:
        """The equilibria across the record's range, stable or not, with a band.

        Parameters
        ----------
        level : float
            The probability that the band holds the true curve at each point.

        Returns
        -------
        StaticCurve

        Examples
        --------
        >>> curve = model.static_curve()
        >>> print(np.interp(1, curve.u, curve.y).round(1), curve.stable.all())
        0.3 True
        """
        check_level(level)
        return static_curve(self, level)

    def band(
        self, u: ArrayLike, y0: ArrayLike | None = None, level: float = 0.95, noise: bool = True
    ) -> tuple[Array, Array]:
        """A band around ``simulate(u, y0)``.

        It joins the parameters' covariance with the disagreement among the models that fit the
        record about as well.

        Parameters
        ----------
        u, y0 : as in :meth:`simulate`
        level : float
            The probability that the band holds the truth at each sample.
        noise : bool
            Whether it is for a new measurement, with disturbances like the training record's, or
            for the plant's own response.

        Returns
        -------
        low, high : (N,) or (N, outputs)

        Examples
        --------
        >>> low, high = model.band(data.u, data.y[:10])
        >>> print(0.9 < np.mean((low < data.y) & (data.y < high)) < 0.98)
        True
        """
        check_level(level)
        U, Y = self._drive(u, y0)
        run = self._warned_run(U, Y)
        width = half_width(self, U, Y, run, level, noise)
        return squeeze(run - width), squeeze(run + width)

    def equilibrium(
        self,
        u: ArrayLike | None = None,
        y: ArrayLike | None = None,
        *,
        guess: ArrayLike | None = None,
    ) -> Equilibrium:
        """The point of rest at a constant input, or at an output.

        Where the model has several, those that the training record visited are preferred.

        Parameters
        ----------
        u, y : a number, (inputs,) or (outputs,)
            Give one of the two.
        guess : optional
            A guess at the other of the two, which picks the nearest of several equilibria.

        Returns
        -------
        Equilibrium
        """
        return self._equilibrium(u, y, guess)

    def _equilibrium(self, u: Any, y: Any, guess: Any) -> Equilibrium:
        value, of_output = self._asked(u, y)
        balance = Balance(self.system, self.coverage, of_output)
        V = balance.preferred(balance.rests(value[None])[0], self._guess(guess, of_output))
        found = Equilibrium.at(self.system, only_rest(balance, V, value))
        if not self.coverage.covers(np.atleast_1d(found.rho)):
            warnings.warn(OUTSIDE, stacklevel=3)
        return found

    def _asked(self, u: Any, y: Any) -> tuple[Array, bool]:
        """The value that fixes an equilibrium, and whether it is the outputs'."""
        inputs, outputs = len(self.inputs), len(self.outputs)
        if (u is None) == (y is None):
            raise TypeError("give exactly one of u and y")
        if y is None:
            return _point(u, "u", inputs), False
        if inputs != outputs:
            raise ValueError(
                f"y does not fix one equilibrium of {inputs} inputs and {outputs} outputs: "
                "there are several or none. Give u instead"
            )
        return _point(y, "y", outputs), True

    def _guess(self, guess: Any, of_output: bool) -> Array | None:
        size = len(self.inputs if of_output else self.outputs)
        return None if guess is None else _point(guess, "guess", size)

    def linearize(
        self,
        u: ArrayLike | None = None,
        y: ArrayLike | None = None,
        rho: ArrayLike | None = None,
        *,
        guess: ArrayLike | None = None,
    ) -> Any:
        """A linear model from exact derivatives. It warns outside the training range of rho.

        Parameters
        ----------
        u, y, guess : as in :meth:`equilibrium`
        rho : a number, or one for each direction
            In their place: a value of rho, at rest or not, as for gain scheduling.

        Returns
        -------
        control.StateSpace
            In the states of :meth:`to_control`.

        Examples
        --------
        >>> print(round(float(model.linearize(y=0).dcgain()), 1))
        0.3
        """
        from .export import linear_system

        if sum(value is not None for value in (u, y, rho)) != 1:
            raise TypeError("give exactly one of u, y and rho")
        at = self._equilibrium(u, y, guess).rho if rho is None else rho
        at = _point(at, "rho", len(self.rho_names))
        if rho is not None and not self.coverage.covers(at):
            warnings.warn("this rho lies outside its training range", stacklevel=2)
        return linear_system(self.system, at, **self._labels([]))

    def to_control(self, rho_outputs: bool = False, dt: float | None = None) -> Any:
        """The model for python-control, with named signals.

        Parameters
        ----------
        rho_outputs : bool
            Whether to add rho to the outputs, as for gain scheduling.
        dt : float, optional
            Rounds the sampling time, by 1% at most, so that the model of a record with a jittery
            clock connects to a controller. It may be anything where the record counted in samples.

        Returns
        -------
        control.NonlinearIOSystem
        """
        from .export import nonlinear_system

        named = self._labels(self.rho_names if rho_outputs else [])
        if dt is not None:
            if not 0 < dt < np.inf or (self.dt is not True and abs(dt / self.dt - 1) > DT_ROUNDING):
                raise ValueError(
                    f"dt = {dt!r} is no rounding of the model's {self.dt:.6g} s: it must lie "
                    "within 1%. For another rate, identify from data.resample(dt)"
                )
            named["dt"] = float(dt)
        return nonlinear_system(self.system, rho_outputs, **named)

    def estimator(self, *, disturbance: bool = False) -> Estimator:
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

        Returns
        -------
        casadi.Function
            From ``x`` and ``u`` to ``x_next`` and ``y``, in the states of :meth:`to_control`.
        """
        from .deployment.symbolic import step_function

        return step_function(self.system)

    def save(self, path: PathLike, *, force: bool = False) -> None:
        """Write one versioned JSON file, which :func:`load` reads back exactly.

        Parameters
        ----------
        path : str or path
        force : bool
            Whether to replace a file that is no saved model.
        """
        from .saving import write_model

        write_model(self, path, force)

    def _labels(self, more_outputs: list[str]) -> dict[str, Any]:
        outputs = [*self.outputs, *more_outputs]
        return labels(self.dt, inputs=self.inputs, outputs=outputs, states=self.system.states)


def _point(value: Any, name: str, size: int) -> Array:
    point = as_numbers(value, name).ravel()
    if len(point) != size:
        raise ValueError(f"{name} must hold {size} values, not {len(point)}")
    return point
