"""``identify`` on a mass with friction that tracks smooth moves under position control."""

from typing import NamedTuple

import disturbed
import numpy as np

import sysid_subspace as sid

RATES = [(0.01, 2000), (0.004, 6000), (0.001, 20_000)]  # sampling time, and samples
SUBSTEPS = 4


class Servo(NamedTuple):
    """lag · dv/dt = u + load − v − friction · tanh(v / 0.05), and the output is the position."""

    dt: float
    lag: float
    friction: float
    load: float  # the deviation of a slow, random one
    noise: float
    bandwidth: float  # of the PD controller, in rad/s

    def run(self, rng, samples, repeats=False):
        """A record of moves at random speeds, and the true speed."""
        dt, lag, friction, load, noise, bandwidth = self
        move, ramp = int(0.6 / dt), int(0.1 / dt)
        speeds = rng.uniform(-1, 1, samples // move + 2)
        if repeats:
            speeds = np.resize(np.r_[speeds[:3], -speeds[:3]], len(speeds))
        reference = dt * np.convolve(np.repeat(speeds, move), np.ones(ramp) / ramp).cumsum()
        loads = load * disturbed.coloured(rng, samples, np.exp(-dt / 0.2))
        y, (u, v) = noise * rng.normal(size=samples), np.zeros((2, samples))
        position = speed = last = estimate = 0.0
        for t in range(samples):
            y[t], v[t] = y[t] + position, speed
            estimate, last = (estimate + (y[t] - last) / dt) / 2, y[t]
            u[t] = lag * bandwidth * (bandwidth * (reference[t] - y[t]) - 1.4 * estimate)
            u[t] += estimate / 2
            for _ in range(SUBSTEPS):
                force = u[t] + loads[t] - speed - friction * np.tanh(speed / 0.05)
                speed += dt / SUBSTEPS * force / lag
                position += dt / SUBSTEPS * speed
        return sid.Data(u, y, dt), v


def speed_error(model, servo, rng, samples):
    """Of a free run on fresh moves with no load, as a share of the speed's deviation."""
    test, speed = servo._replace(load=0).run(rng, samples)
    try:
        y = model.simulate(test.u, test.y[:20])
    except ValueError:  # it diverges
        return np.inf
    return np.std(np.diff(y) / servo.dt - speed[1:]) / speed.std()


def trial(seed, sticks):
    """Half of the records repeat one sequence of six moves."""
    rng, (dt, samples) = np.random.default_rng(seed), RATES[seed % 3]
    load, noise = rng.choice([0.005, 0.02, 0.06]), rng.choice([1e-4, 1e-2]) * dt
    lag, friction, bandwidth = rng.uniform([0.15, 0.2, 10], [0.5, 0.6, 20])
    servo = Servo(dt, lag, sticks * friction, load, noise, bandwidth)
    model = sid.identify(servo.run(rng, samples, seed % 2 == 0)[0])
    error = speed_error(model, servo, rng, samples)
    return {
        "right dimension": model.dimension == sticks,
        "speed error %": 100 * error,
        "under 10%": bool(error < 0.1),
    }
