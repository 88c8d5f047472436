"""``describe``: the plant at one equilibrium, with intervals."""

from __future__ import annotations  # public signatures name types that are imported late

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from ..._arrays import Array, squeeze
from ..rest import INTEGRATOR, Balance, only_rest
from . import description_text
from .ensemble import Ensemble, at_rest, realisation_of
from .linear import Linear

if TYPE_CHECKING:
    from ..model import Model

Interval = tuple[Any, Any]

MATTERS = 0.03  # of the largest gain: a mode with a smaller peak is left out
QUICKEST = 0.2  # a pole nearer to zero dies out within a sample
DELAY_LAGS = 40
CLEAR = 3.0  # standard errors: a response that is surely there
FAINT = 1e-6  # of the largest response: a smaller one is rounding
UNSURE = 0.01  # likewise, in a model with no intervals


@dataclass(frozen=True)
class Mode:
    """A real pole, or a complex pair. Times are in seconds, or in samples where dt is True."""

    pole: complex  #: in the z plane; a negative one alternates in sign at each sample
    #: in which it decays by a factor e; negative where it grows
    time_constant: float
    time_constant_interval: tuple[float, float]
    #: the undamped natural frequency of a pair, in Hz or cycles per sample; None for a real pole
    frequency: float | None = None
    frequency_interval: tuple[float, float] | None = None
    damping: float | None = None  #: the damping ratio of a pair
    damping_interval: tuple[float, float] | None = None


@dataclass(frozen=True, eq=False, repr=False)
class Description:
    """The plant linearised at one equilibrium. Each interval is (low, high).

    Gains and delays are numbers for one input and one output, and otherwise (outputs, inputs).
    """

    u: Array  #: the equilibrium's inputs
    y: Array  #: and its outputs
    level: float  #: the probability that each interval holds the true value
    gain: Array  #: static; infinite where the output integrates the input
    gain_interval: Interval
    #: where the output integrates the input, its slope per unit of input, or its acceleration
    #: behind two integrators; elsewhere NaN
    rate: Array
    rate_interval: Interval
    stable: bool  #: False for an integrating plant too
    integrators: int  #: how many poles lie at 1
    delay: Array  #: the time from a step to the first sample that responds
    delay_interval: Interval
    modes: tuple[Mode, ...]  #: those that shape the response, slowest first
    at_rest: bool  #: False if the model has no equilibrium, and the point is one of the record
    extrapolated: bool  #: whether rho lies outside its training range there
    model: Model
    local: Ensemble[Linear]

    @property
    def time_constants(self) -> Array:
        """(modes,): that of each of the :attr:`modes`."""
        return np.array([mode.time_constant for mode in self.modes])

    def __repr__(self) -> str:
        return "\n".join(description_text.lines(self))

    def plot(self, ax: Any = None) -> Any:
        """Draw the step response and the Bode diagram, with their bands.

        Parameters
        ----------
        ax : three axes for each output, optional

        Returns
        -------
        ndarray of axes
        """
        from .pictures import responses

        return responses(ax, [self])


def described_at(
    model: Model, value: Array | None, of_output: bool, level: float, guess: Array | None = None
) -> Description:
    """At the rest with these inputs or outputs; with no ``value``, at a typical one."""
    own = realisation_of(model)
    if value is None:
        v, of_output, is_rest = typical_point(model)
        return description(model, v, of_output, level, is_rest)
    balance = Balance(own.system, own.coverage, of_output)
    V = balance.preferred(balance.rests(value[None])[0], guess)
    if not len(V) and not len(own.system.f.functions):  # a linear model is the same everywhere
        v = np.append(own.coverage.points[0, own.system.layout.x], value)
        return description(
            model, own.coverage.points[0] if of_output else v, of_output, level, False
        )
    return description(model, only_rest(balance, V, value), of_output, level)


def typical_point(model: Model) -> tuple[Array, bool, bool]:
    """The rest at the record's median inputs or outputs, whichever is nearer to the record.

    Also whether it is that at the outputs, and whether it is a rest at all.
    """
    own, inputs = realisation_of(model), len(model.inputs)
    visited = own.coverage.visited(own.system)
    centre, scale = np.median(visited, axis=0), visited.std(axis=0) + 1e-300
    found = []
    for of_output, value in enumerate(np.split(centre, [inputs])):
        balance = Balance(own.system, own.coverage, bool(of_output))
        V = balance.preferred(balance.rests(value[None])[0])
        distances = np.linalg.norm((own.system.terminals(V) - centre) / scale, axis=1)
        found += [(distance, v, bool(of_output)) for distance, v in zip(distances, V, strict=True)]
        if distances.min(initial=np.inf) < 1:
            break
    if found:
        _, v, of_output = min(found, key=lambda option: option[0])
        return v, of_output, True
    offsets = (own.system.terminals(own.coverage.points) - centre) / scale
    return own.coverage.points[np.linalg.norm(offsets, axis=1).argmin()], True, False


def description(
    model: Model, v: Array, of_output: bool, level: float, is_rest: bool = True
) -> Description:
    rests, dt = at_rest(model, v[None], of_output), float(model.dt)
    resting = [bool(np.isfinite(rival.V).all()) for rival in rests.rivals]
    local = Ensemble(
        Linear.of(rests.centre),
        list(map(Linear.of, rests.nudged)),
        [Linear.of(rival) for rival, rests in zip(rests.rivals, resting, strict=True) if rests],
        rests.weights[np.array(resting, dtype=bool)],
    )
    centre, own = local.centre, realisation_of(model)

    def gain(linear: Linear) -> Array:
        return linear.low_frequency_gain(centre) / dt**centre.integrations

    gains = np.array([gain(centre), *local.interval(gain, level)])
    integrates = centre.integrations > 0
    static, *static_interval = map(_shaped, np.where(integrates, np.copysign(np.inf, gains), gains))
    rate, *rate_interval = map(_shaped, np.where(integrates, gains, np.nan))
    delay, *delay_interval = map(_shaped, dt * _delays(local, level))
    u, y = (
        squeeze(part)[()]
        for part in np.split(own.system.terminals(v[None])[0], [len(model.inputs)])
    )
    poles, peaks = centre.modal_peaks(own.coverage.scale[own.system.layout.u], own.coverage.y_scale)
    matters = (peaks > MATTERS) | (abs(poles) > 1)
    matters &= (poles.imag >= 0) & (abs(poles) > QUICKEST) & (abs(poles - 1) >= INTEGRATOR)
    slowest_first = sorted(poles[matters], key=lambda pole: abs(np.log(pole)))
    return Description(
        u=u,
        y=y,
        level=level,
        gain=static,
        gain_interval=(static_interval[0], static_interval[1]),
        rate=rate,
        rate_interval=(rate_interval[0], rate_interval[1]),
        stable=centre.stable,
        integrators=centre.integrators,
        delay=delay,
        delay_interval=(delay_interval[0], delay_interval[1]),
        modes=tuple(_mode(pole, local, dt, level) for pole in slowest_first),
        at_rest=is_rest,
        extrapolated=not own.coverage.covers(own.system.selection @ v),
        model=model,
        local=local,
    )


def _shaped(matrix: Array) -> Any:
    """As ``control.dcgain`` gives it."""
    return matrix[0, 0] if matrix.size == 1 else matrix


def _mode(pole: complex, local: Ensemble[Linear], dt: float, level: float) -> Mode:
    def measures(linear: Linear) -> Array:
        """The size, the natural frequency and the damping of the pole that is nearest to this."""
        if not len(linear.poles):
            return np.full(3, np.nan)
        rates = np.log(linear.poles + 1e-300)
        rate = rates[abs(rates - np.log(pole)).argmin()]
        return np.array([np.exp(rate.real), abs(rate), -rate.real / (abs(rate) + 1e-300)])

    sizes, radians, damping = np.array([measures(local.centre), *local.interval(measures, level)]).T
    with np.errstate(divide="ignore"):  # an interval that reaches a size of 1 has no end
        sizes = sizes.clip(0, 1) if abs(pole) < 1 else sizes.clip(1)
        times = np.copysign(dt / np.log(sizes), 1 - abs(pole)).tolist()
    if pole.imag == 0:
        return Mode(complex(pole), times[0], (times[1], times[2]))
    cycles, ratios = (radians.clip(0) / (2 * np.pi * dt)).tolist(), damping.tolist()
    pair = cycles[0], (cycles[1], cycles[2]), ratios[0], (ratios[1], ratios[2])
    return Mode(complex(pole), times[0], (times[1], times[2]), *pair)


def _delays(local: Ensemble[Linear], level: float) -> Array:
    """(3, outputs, inputs), in samples: the first lag with a clear response, and its interval.

    That runs from the first lag at which the model or a likely rival responds at all.
    """

    def steps(linear: Linear) -> Array:
        return linear.impulse_response(max(DELAY_LAGS, len(local.centre.A) + 1)).cumsum(axis=0)

    def onset(linear: Linear, least: Array | float = 0.0) -> Array:
        sizes = abs(steps(linear))
        responds = sizes > np.maximum(FAINT * sizes.max(axis=0), least)
        return np.where(responds.any(axis=0), responds.argmax(axis=0) + linear.delays, np.inf)

    centre = local.centre
    if not local.nudged:
        first = onset(centre, UNSURE * abs(steps(centre)).max(axis=0))
        return np.array([first, first * np.nan, first * np.nan])
    likely = [
        own for own, weight in zip(local.rivals, local.weights, strict=True) if weight > 1 - level
    ]
    onsets, clear = (
        np.array(list(map(onset, [centre, *likely]))),
        onset(centre, CLEAR * local.error(steps)),
    )
    first = np.where(np.isfinite(clear), clear, onsets[0])
    return np.array([first, onsets.min(axis=0), np.maximum(clear, onsets.max(axis=0))])
