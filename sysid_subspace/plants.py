"""Plants whose structure is known, for trying the methods and for teaching."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ._arrays import MAX_MAGNITUDE, Array, Seed, as_columns, as_numbers
from .signals.data import Data

__all__ = [
    "Feedback",
    "Plant",
    "WienerHammerstein",
    "duffing",
    "paper_wiener_hammerstein",
    "sine_feedback",
    "tanh_feedback",
]


class Plant(ABC):
    """One input u and one output y, in discrete time and starting at rest.

    ``M`` is the true nonlinear subspace over ``regressors(data, plant.y_lags, plant.u_lags)``.
    """

    M: Array
    y_lags: list[int]
    u_lags: list[int]
    dt: float

    @property
    def dimension(self) -> int:
        """The number of rows of ``M``."""
        return len(self.M)

    def simulate(
        self, u: ArrayLike, noise: float = 0.0, process_noise: float = 0.0, rng: Seed = None
    ) -> Data:
        """The record under the input ``u``, with white Gaussian noise of these deviations.

        Parameters
        ----------
        u : (N,)
        noise : float
            Added to the measurement.
        process_noise : float
            Enters the plant itself.
        rng : int or numpy.random.Generator, optional

        Returns
        -------
        Data
            Of N samples.

        Examples
        --------
        >>> sid.plants.tanh_feedback().simulate(np.ones(3)).y.round(3)
        array([0.   , 0.386, 0.277])
        """
        if min(noise, process_noise) < 0:
            raise ValueError("noise and process_noise are standard deviations: none is negative")
        inputs = as_columns(u, "u", 1)[:, 0]
        # A spawned stream: the seed that made the input does not make the noise a copy of it.
        outside, inside = np.random.default_rng(rng).spawn(1)[0].normal(size=(2, len(inputs)))
        y = self._respond(inputs, process_noise * inside)
        if not (abs(y) < MAX_MAGNITUDE).all():
            raise ValueError(f"the plant diverges at sample {np.argmin(abs(y) < MAX_MAGNITUDE)}")
        return Data(inputs, y + noise * outside, self.dt)

    def to_control(self) -> Any:
        """The noise-free plant as a python-control system, at rest in the zero state.

        Returns
        -------
        control.NonlinearIOSystem
        """
        import control

        update, output, states = self._equations()
        return control.nlsys(update, output, states=states, inputs="u", outputs="y", dt=self.dt)

    @abstractmethod
    def _respond(self, u: Array, disturbance: Array) -> Array: ...

    @abstractmethod
    def _equations(self) -> tuple[Callable[..., Any], Callable[..., Any], int]: ...


@dataclass(frozen=True, eq=False)
class Feedback(Plant):
    """y(t) = law(y(t−1), ..., y(t−order), u(t−1)) + process noise.

    Parameters
    ----------
    law : callable
        Takes order + 1 numbers, and returns one.
    M : (q, order + 1) array
        The combinations of its arguments that it is nonlinear in.
    dt : float
        The sampling time in seconds.
    """

    law: Callable[..., float] = field(repr=False)
    M: Array
    dt: float = 1.0

    @property
    def y_lags(self) -> list[int]:  # type: ignore[override]
        """1 to the order."""
        return list(range(1, self.M.shape[1]))

    @property
    def u_lags(self) -> list[int]:  # type: ignore[override]
        """Only 1."""
        return [1]

    def _respond(self, u: Array, disturbance: Array) -> Array:
        law, past, y = self.law, [0.0] * len(self.y_lags), [0.0]
        for drive, push in zip(u[:-1].tolist(), disturbance[1:].tolist(), strict=True):
            past = [law(*past, drive) + push, *past[:-1]]
            y.append(past[0])
        return np.array(y)

    def _equations(self) -> tuple[Callable[..., Any], Callable[..., Any], int]:
        def update(t: float, x: Array, u: Array, params: Any) -> list[float]:
            return [self.law(*x, u[0]), *x[:-1]]

        return update, lambda t, x, u, params: x[:1], len(self.y_lags)


def _squash(rho: float) -> float:
    return 0.5 * (math.tanh(rho) + 0.01 * rho)


def tanh_feedback() -> Feedback:
    """The paper's eq. (7): y(t) = 0.5 (tanh rho + 0.01 rho), with rho = u(t−1) − y(t−1).

    Returns
    -------
    Feedback
        Of dimension 1.
    """
    return Feedback(lambda y, u: _squash(u - y), np.array([[1, -1]]) / np.sqrt(2))


def sine_feedback(a: float = 1.0) -> Feedback:
    """The paper's section 4.1 (ii): rho = u(t−1) − sin(a y(t−1)) / a, of dimension 2.

    Parameters
    ----------
    a : float
        How far rho bends. At 0 this is :func:`tanh_feedback`.

    Returns
    -------
    Feedback
    """
    if a == 0:
        return tanh_feedback()
    return Feedback(lambda y, u: _squash(u - math.sin(a * y) / a), np.eye(2))


def duffing(damping: float = 0.1, cubic: float = 1.0, dt: float = 0.25) -> Feedback:
    """y'' + 2 damping y' + y + cubic y³ = u, by central differences: nonlinear in y(t−1) alone.

    Parameters
    ----------
    damping : float
        The damping ratio of small swings, whose frequency is 1 rad/s.
    cubic : float
        Positive for a spring that hardens.
    dt : float
        The sampling time in seconds.

    Returns
    -------
    Feedback
        Of dimension 1.
    """

    def law(y1: float, y2: float, u: float) -> float:
        force = u - y1 - cubic * y1 * y1 * y1
        return (2 * y1 - (1 - damping * dt) * y2 + dt * dt * force) / (1 + damping * dt)

    return Feedback(law, np.array([[1.0, 0.0, 0.0]]), float(dt))


class WienerHammerstein(Plant):
    """A filter, a static function f of the hidden signal, and a second filter.

    Process noise is added to the hidden signal. With a recursive filter, ``M`` and ``u_lags`` stop
    where the impulse responses have fallen to 1e-9.

    Parameters
    ----------
    input_filter, output_filter : taps, (b, a), or control.TransferFunction
        The pair is as in ``scipy.signal.lfilter``, and the transfer function is discrete.
    f : callable
        From (N,) to (N,).
    dt : float
        The sampling time in seconds.

    Examples
    --------
    >>> plant = sid.plants.WienerHammerstein([1, 0.5], np.square, [0, 2])
    >>> plant.simulate([1, 0, 0, 0]).y.tolist()
    [0.0, 2.0, 0.5, 0.0]
    """

    def __init__(
        self, input_filter: Any, f: Callable[[Array], Array], output_filter: Any, dt: float = 1.0
    ) -> None:
        self.input_filter, self.output_filter = map(_coefficients, (input_filter, output_filter))
        self.f, self.dt, self.y_lags = f, float(dt), []
        front, back = map(_impulse_response, (self.input_filter, self.output_filter))
        self.u_lags = list(range(len(front) + len(back) - 1))
        row = np.pad(front / np.linalg.norm(front), (0, len(back) - 1))
        self.M = np.array([np.roll(row, tap) for tap in np.flatnonzero(back)])

    def _respond(self, u: Array, disturbance: Array) -> Array:
        from scipy.signal import lfilter

        return lfilter(*self.output_filter, self.f(lfilter(*self.input_filter, u) + disturbance))

    def _equations(self) -> tuple[Callable[..., Any], Callable[..., Any], int]:
        from scipy.signal import lfilter

        split = len(self.input_filter[0]) - 1

        def advance(x: Array, u: Array) -> tuple[Array, Array]:
            hidden, front = lfilter(*self.input_filter, u, zi=x[:split])
            y, back = lfilter(*self.output_filter, self.f(hidden), zi=x[split:])
            return np.concatenate([front, back]), y

        return (
            lambda t, x, u, params: advance(x, u)[0],
            lambda t, x, u, params: advance(x, u)[1],
            split + len(self.output_filter[0]) - 1,
        )


def paper_wiener_hammerstein() -> WienerHammerstein:
    """The paper's example (ii): y(t) = 0.3 rho(t)³ + 0.165 rho(t−2)³.

    Returns
    -------
    WienerHammerstein
        Of dimension 2, with rho(t) = 0.9184 u(t) + 0.3674 u(t−1).
    """
    return WienerHammerstein([0.9184, 0.3674], lambda rho: rho**3, [0.3, 0, 0.165], dt=0.1)


def _coefficients(given: Any) -> tuple[Array, Array]:
    """(b, a) in powers of 1/z, padded to one length of at least two."""
    pair: Sequence[Any] = given, [1.0]
    if hasattr(given, "den"):
        numerator, denominator = given.num[0][0], given.den[0][0]
        if given.isctime(strict=True) or len(numerator) > len(denominator):
            raise ValueError("a filter must be a causal transfer function in discrete time")
        pair = np.pad(numerator, (len(denominator) - len(numerator), 0)), denominator
    elif isinstance(given, tuple | list) and len(given) == 2 and np.ndim(given[0]) == 1:
        pair = given
    b, a = (np.atleast_1d(as_numbers(part, "a filter")) for part in pair)
    if not b.any() or a[0] == 0:
        raise ValueError("a filter needs a numerator that is not zero, and a[0] not zero")
    size = max(len(b), len(a), 2)
    return np.pad(b, (0, size - len(b))) / a[0], np.pad(a, (0, size - len(a))) / a[0]


def _impulse_response(coefficients: tuple[Array, Array]) -> Array:
    from scipy.signal import lfilter

    response = lfilter(*coefficients, np.eye(1, 500 + len(coefficients[0]))[0])
    return response[: np.flatnonzero(abs(response) > 1e-9 * abs(response).max())[-1] + 1]
