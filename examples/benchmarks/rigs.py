"""Simulated rigs with the troubles of real ones. Each gives a training record and a test record.

The defaults of ``identify`` were settled on these, not on the public records' test parts.
"""

import numpy as np
from scipy import signal

import sysid_subspace as sid


def tanks(rng):
    """Two tanks in series that overflow, under a slow input."""

    def record():
        u = 2.8 + sid.excitation.multisine(1024, (0, 0.019), rng=rng)
        u += 0.15 * sid.excitation.multisine(1024, (0.019, 0.058), rng=rng)
        u = np.concatenate([u[-200:], u])
        upper, lower, y = 4.0, 3.0, []
        for drive, push in zip(u, rng.normal(size=len(u)), strict=True):
            y.append(lower + 2)
            filled = upper + 0.2 * (drive - 1.5) - 0.11 * upper**0.5
            lower += 0.125 * upper**0.5 - 0.15 * lower**0.5 + 0.9 * max(filled - 10, 0)
            upper, lower = np.clip([filled, lower + 0.02 * push], 0, [10, 8])
        return sid.Data(u, np.minimum(y + 0.02 * rng.normal(size=len(u)), 10))[200:]

    return record(), record()


def rectifier(rng):
    """A resonant drive whose sensor reads the absolute speed."""
    a = np.poly([0.92, 0.91 * np.exp(0.3j), 0.91 * np.exp(-0.3j)]).real

    def record(offset, samples):
        u = offset + np.repeat(rng.uniform(-1.7, 1.7, samples), rng.integers(1, 4, samples) * 5)
        speed = signal.lfilter([0, 0, 0, 0.9 * a.sum()], a, u[:samples])
        return sid.Data(u[:samples], abs(speed) + 0.015 * rng.normal(size=samples))

    return [record(0.0, 400), record(0.4, 400)], record(0.2, 600)


def stage(rng):
    """A mass with friction, which repeats one move in closed loop: an integrating plant.

    The test adds pulses to the drive. The friction has a ripple, a memory and a slow drift.
    """
    half = np.repeat(rng.choice([0.04, 0.08, 0.12], 6), 500)
    speeds = np.tile(np.concatenate([half, -half]), 4)
    reference = np.cumsum(signal.lfilter(np.ones(100) / 100, 1, speeds)) * 1e-3

    def record(kick):
        drift = signal.lfilter([0.003], [1, -0.999], rng.normal(size=len(reference)))
        x, v, grip, last, u, y = 0.0, 0.0, 0.0, 0.0, [], []
        for t, wanted in enumerate(reference):
            y.append(round(x / 5e-8) * 5e-8)
            u.append(
                240 * (160 * (wanted - y[-1]) - (y[-1] - last) * 1e3) + kick * (t % 1500 < 500)
            )
            grip += 0.1 * (np.tanh(v / 0.002) - grip)
            friction = 200 * v + (20 + 1.5 * np.sin(40 * x)) * grip - 3 + drift[t]
            last, v = y[-1], v + 1e-3 * (35 * u[-1] - friction) / 95
            x += 1e-3 * v
        return sid.Data(u, 1e3 * np.array(y), 1e-3)

    return record(0), record(5)


def oscillator(rng):
    """A Duffing oscillator, tested at a larger amplitude."""
    plant = sid.plants.duffing()
    inputs = (sid.excitation.multisine(3000, (0, 0.15), std, rng) for std in (0.25, 0.33))
    return tuple(plant.simulate(u, 0.01, rng=rng) for u in inputs)


def valve(rng):
    """A dead zone and a long delay before a lag, with a coloured disturbance."""

    def record():
        u = np.repeat(rng.normal(size=400), 4)
        y = signal.lfilter([0] * 12 + [0.2], [1, -0.8], u - u.clip(-0.4, 0.4))
        return sid.Data(u, y + signal.lfilter([0.01], [1, -0.9], rng.normal(size=len(u))))

    return record(), record()


RIGS = {rig.__name__: rig for rig in (tanks, rectifier, stage, oscillator, valve)}


def free_run(seed, name):
    training, test = RIGS[name](np.random.default_rng(seed))
    model = sid.identify(training)
    scores = sid.validate(model, test, 50)
    return {
        "dimension": model.dimension,
        "RMSE": scores.rmse,
        "linear RMSE": scores.baseline_rmse,
    }
