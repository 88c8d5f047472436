"""Whether the bands and intervals hold the truth as often as they claim, and how wide they are.

Each run gives misses: errors in units of the 95% interval's reach on their side of the estimate.
"""

import numpy as np
from disturbed import coloured, steps

import sysid_subspace as sid

KINDS = ["linear", "input bend", "output bend", "feedback", "cascade"]
SAMPLES = [300, 1000, 3000, 1000, 300, 10_000, 1000]
BENDS = [np.tanh, lambda x: x + 0.2 * x**2, lambda x: x - 0.6 * np.tanh(1.5 * x)]
OPERATING_POINT = 0.3  # of u


class Plant:
    """A lag or a resonance of unit gain. In feedback, its drive is tanh(u − y) + u."""

    def __init__(self, rng, kind):
        self.kind, self.bend = kind, BENDS[rng.integers(len(BENDS))]
        pair = rng.uniform(0.75, 0.92) * np.exp(np.array([1j, -1j]) * rng.uniform(0.3, 0.7))
        lag = [rng.uniform(0.6, 0.92)]
        self.a = np.poly(lag if kind == "feedback" or rng.random() < 0.5 else pair).real
        self.front = 0.5 * (kind == "cascade")  # the pole of a lag before the bend

    def run(self, inputs, disturbance, controlled=False):
        """u and y from rest. Under PI control, ``inputs`` are the set points."""
        a, (u, x), rho, integral = self.a, np.zeros((2, len(inputs) + 2)), 0.0, 0.0
        y, gain = np.zeros(len(inputs)), 0.5 if len(a) == 2 else 0.1
        for t, wanted in enumerate(inputs):
            y[t] = (self.bend(x[t + 1]) if self.kind == "output bend" else x[t + 1]) + disturbance[
                t
            ]
            integral += (0.1 * gain + 0.02) * (wanted - y[t])
            integral = np.clip(integral, -2, 2)
            u[t] = gain * (wanted - y[t]) + integral + wanted if controlled else wanted
            rho = self.front * rho + (1 - self.front) * u[t]
            drive = self.bend(rho) if self.kind in ("input bend", "cascade") else rho
            drive += np.tanh(u[t] - x[t + 1]) * (self.kind == "feedback")
            x[t + 2] = a.sum() * drive - a[1:] @ x[[t + 1, t]][: len(a) - 1]
        return u[:-2], y

    def response(self, u):
        """From rest under u[0]."""
        return self.run(np.append(np.full(300, u[0]), u), np.zeros(300 + len(u)))[1][300:]

    @property
    def gain(self):
        low, high = (self.response([OPERATING_POINT + step])[0] for step in (-1e-4, 1e-4))
        return (high - low) / 2e-4

    @property
    def pole(self):
        """The slowest. In feedback, y rests at u, where tanh has a slope of 1."""
        if self.kind == "feedback":
            return -self.a[1] - self.a.sum()
        return max(np.roots(self.a), key=lambda pole: pole.imag)


def miss(truth, estimate, low, high):
    reach = np.where(truth > estimate, high - estimate, estimate - low)
    return np.ravel(abs(truth - estimate) / (reach + 1e-300))


def case(seed):
    """The kind of plant, whether the noise is coloured and the loop closed, and the length."""
    return KINDS[seed % 5], seed // 5 % 2 == 1, seed // 10 % 3 == 2, SAMPLES[seed % 7]


def trial(seed):
    (kind, is_coloured, is_closed, samples), rng = case(seed), np.random.default_rng(seed)
    plant, hold = Plant(rng, kind), 15 if is_closed else rng.choice([2, 6])
    size, pole = rng.uniform(0.02, 0.06), rng.uniform(0.6, 0.9) * is_coloured

    def record(count):
        inputs = steps(rng, count, hold) * (0.5 if is_closed else 1)
        return plant.run(inputs, size * coloured(rng, count, pole), is_closed)

    estimate = sid.identify_wiener_hammerstein if kind == "cascade" else sid.identify
    data = sid.Data(*record(samples))
    model = estimate(data)
    u = record(500)[0].clip(data.u.min(), data.u.max())
    truth, run = plant.response(u), model.simulate(u)
    measured = truth + size * coloured(rng, len(u), pole)
    settled = model.simulate(np.full(500, OPERATING_POINT))[-1]  # a model may have several rests
    found = model.describe(u=OPERATING_POINT, guess=settled)
    misses = {
        "true response": miss(truth, run, *model.band(u, noise=False))[::5],
        "measurements": miss(measured, run, *model.band(u))[::5],
        "gain": miss(plant.gain, found.gain, *found.gain_interval),
        "time constant": np.array([np.inf]),
    }
    if found.modes:
        mode = min(found.modes, key=lambda mode: abs(mode.pole - plant.pole))
        time = -1 / np.log(abs(plant.pole))
        misses["time constant"] = miss(time, mode.time_constant, *mode.time_constant_interval)
    if kind == "feedback" and model.family == "narx" and model.dimension == 1:
        own = model.decomposition
        true = np.array([{"u(t-1)": 1, "y(t-1)": -1}.get(name, 0) for name in own.names])
        angle = sid.subspace_angle(own.M * own.scale, true * own.scale)
        misses["angle"] = np.array([angle / own.angle_bound()])
    return misses


def pooled(runs):
    """For each quantity, the share that is held, and the width over one that holds 95%."""
    for name in dict.fromkeys(name for run in runs for name in run):
        misses = [run[name] for run in runs if name in run]
        count, misses = len(misses), np.concatenate(misses).clip(0, 1e6)
        held, width = f"{np.mean(misses <= 1):.1%}", 1 / np.quantile(misses, 0.95)
        yield {"of": name, "runs": count, "held": held, "width over that needed": width}
