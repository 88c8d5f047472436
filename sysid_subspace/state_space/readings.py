"""A hidden-state model in measured terms: what its states and rho are, and where f acts."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from .._arrays import Array
from ..dynamics.system import System
from ..estimation.finishing import Finish
from ..estimation.stability import INTEGRATING
from ..signals.data import Data
from ..signals.lags import lag_name
from .modes import Mode

DIM_VIEW = 10  # a mode is told by its share of a rho only if that is this much clearer than of y
CLOSE = 0.95  # a correlation from which one signal is called close to another
SAME = 0.99
WEAK_LOOP = 0.1  # of f's effect on the outputs: a smaller one on its own rho is no feedback
SHIFTS = (0, 1, -1, 2, -2)
LISTED_MODES = 8
SAMPLES, SEGMENT = 5000, 256
EXCITED = 0.01  # of an input's mean power


def of_model(finish: Finish, system: System, rho_names: list[str], Z: Array) -> Iterator[str]:
    """Sentences on each rho and each channel of f."""
    record, data, at = finish.record, finish.data, system.layout
    if not at.directions:
        return
    span, fit = data.longest, finish.fit
    rows = slice(span.start, min(span.stop, span.start + SAMPLES))
    own = fit.plant.layout
    signals = fit.signals[rows]
    U = data.values[data.rows[rows], data.outputs :]
    mean = system.jacobians(Z[:: len(Z) // 200 + 1] @ system.selection.T).mean(axis=0)
    delays, inputs = fit.plant.taps.lags, U * data.scale[data.outputs :]
    for name, rho, row in zip(rho_names, signals[:, own.rho].T, system.selection, strict=True):
        likeness = _likeness(rho, U, signals[:, own.y], delays, record)
        yield f"{name} is {likeness or _response(mean, row, inputs, record)}."
    for channel in range(own.channels):
        support = fit.plant.basis.support(channel)
        name = "f" if own.channels == 1 else f"f{channel + 1}"
        kind = fit.plant.basis.functions[fit.plant.basis.channels == channel].describe()
        arguments = ", ".join(np.array(rho_names)[support])
        yield f"{name}({arguments}) is {kind}, and acts {_place(finish, channel, rows)}."


def of_states(modes: list[Mode], signals: list[str], record: Data) -> Iterator[str]:
    first = 1
    for mode in modes[:LISTED_MODES]:
        names = [f"x{first + i}" for i in range(len(mode.poles))]
        share = f"{names[0]} is its share of {signals[mode.view]}" if mode.view >= 0 else ""
        if share and len(names) > 1:
            more = "its change" if len(names) == 2 else "its successive differences"
            share += f", and {', '.join(names[1:])} {more} over a sample"
        poles = "; ".join(_pole(pole, record) for pole in mode.poles if pole.imag >= 0)
        yield f"Mode ({poles}): {share or ', '.join(names)}."
        first += len(names)
    if len(modes) > LISTED_MODES:
        yield f"From x{first} on, the states are of {len(modes) - LISTED_MODES} quicker modes."


def _pole(pole: complex, record: Data) -> str:
    rate = np.log(complex(pole) + 1e-300)
    if abs(rate) < INTEGRATING:
        return "integrator"
    if rate.imag:
        return f"{_frequency(abs(rate), record)}, damping {-rate.real / abs(rate):.2g}"
    time = f"{float(record.dt) / abs(rate.real):.3g} {'samples' if record.dt is True else 's'}"
    return f"time constant {time}" if rate.real < 0 else f"unstable, growing by e in {time}"


def _frequency(radians: float, record: Data) -> str:
    unit = "cycles per sample" if record.dt is True else "Hz"
    return f"{radians / (2 * np.pi * record.dt):.3g} {unit}"


def _correlation(first: Array, second: Array) -> float:
    first, second = first - first.mean(), second - second.mean()
    return float(abs(first @ second) / (np.linalg.norm(first) * np.linalg.norm(second) + 1e-300))


def _likeness(rho: Array, U: Array, Y: Array, delays: Array, record: Data) -> str | None:
    """The measured signal that rho follows most closely, if any is close. A shift must pay."""
    options = []
    for shift in SHIFTS:
        for name, u, delay in zip(record.inputs, U.T, delays, strict=True):
            if delay + shift >= 0:
                options.append((np.roll(u, delay + shift), shift, lag_name(name, delay + shift)))
        for name, y in zip(record.outputs, np.roll(Y, shift, axis=0).T, strict=True):
            when = lag_name(name, shift) if shift >= 0 else f"{name}(t+{-shift})"
            options += [(y, shift, when), (np.gradient(y), shift, f"the rate of {when}")]
    inner = slice(delays.max() + 2, -2)
    found = [
        (_correlation(rho[inner], signal[inner]), shift, text) for signal, shift, text in options
    ]
    best, _, text = min(found, key=lambda option: (1.001 - option[0]) * (1 + abs(option[1])))
    return f"close to {text}, up to scale (correlation {best:.3f})" if best > CLOSE else None


def _response(mean: Array, row: Array, U: Array, record: Data) -> str:
    """rho's frequency response from the input that moves it most, by its half-power band.

    Only frequencies that the inputs U excite count: at the others the model is a guess.
    """
    from scipy.signal import welch

    n, radians = len(row) - U.shape[1], np.geomspace(1e-3, np.pi, 300)
    resolvent = np.exp(1j * radians)[:, None, None] * np.eye(n) - mean[:n, :n]
    gains = abs(row[:n] @ np.linalg.solve(resolvent, mean[None, :n, n:]) + row[n:]) * U.std(axis=0)
    cycles, power = welch(U, nperseg=min(len(U), SEGMENT), axis=0)
    highest = cycles[(power >= EXCITED * power.mean(axis=0)).any(axis=1)].max()
    radians, gains = (part[radians <= 2 * np.pi * highest + 1e-3] for part in (radians, gains))
    source = int((radians @ gains**2).argmax())
    gain, name = gains[:, source], record.inputs[source]
    low, *_, high = np.flatnonzero(gain >= gain.max() / 2**0.5).repeat(2)
    edges = [_frequency(radians[index], record) for index in (low, high)]
    if low == 0:
        kind = (
            "a filter of even gain"
            if high == len(gain) - 1
            else f"a low-pass filter, to {edges[1]}"
        )
    elif high == len(gain) - 1:
        kind = f"a high-pass filter, from {edges[0]}"
    else:
        kind = f"a band-pass filter, from {edges[0]} to {edges[1]}"
    others = ", with the other inputs mixed in" if U.shape[1] > 1 else ""
    return f"{name} through {kind}{others}"


def _place(finish: Finish, channel: int, rows: slice) -> str:
    """Where a channel acts, by what changes when its nonlinear part is cut out."""
    fit, at = finish.fit, finish.fit.plant.layout
    support, w = fit.plant.basis.support(channel), at.w.start + channel
    plant = (
        fit.plant.having(at.x, at.e, 0)
        if finish.fit.plant.poles().size and abs(fit.plant.poles()).max() < 1
        else fit.plant
    )
    with_f, without = (
        replace(fit, plant=own).signals[rows] for own in (plant, plant.having(slice(None), w, 0))
    )
    change = np.nan_to_num(with_f - without).clip(-1e6, 1e6)
    effect = change[:, at.y].std(axis=0)
    if change[:, at.rho][:, support].std(axis=0).max() > WEAK_LOOP * min(effect.max(), 1):
        return "in a feedback path: it moves its own rho"
    rho, U = with_f[:, at.rho][:, support], with_f[:, at.u]
    if all(max(_correlation(own, u) for u in U.T) > SAME for own in rho.T):
        return "at the input"
    output = change[:, at.y][:, effect.argmax()]
    if max(_correlation(np.roll(with_f[:, w], shift), output) for shift in (0, 1)) > SAME:
        return "at the output"
    return "inside the forward path, with dynamics before and after it"
