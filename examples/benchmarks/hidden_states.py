"""``identify`` on random plants whose state is hidden."""

import numpy as np
from scipy.signal import lfilter

import sysid_subspace as sid

BENDS = [
    lambda x: np.tanh(1.5 * x),
    lambda x: np.clip(x, -1, 1),
    lambda x: x - np.clip(x, -0.6, 0.6),
    lambda x: x + 0.25 * x**2,
    lambda x: np.maximum(x, 0.3 * x),
    lambda x: x + 0.15 * x**3,
]
BOUNDED = BENDS[:2]  # a loop around these cannot run away
PLACES = {"input": 1, "output": 1, "both": 2, "feedback": 1, "parallel": 2}  # their dimensions


def random_filter(rng, order, radius=0.93):
    """(b, a), strictly causal and of unit gain to white noise."""
    poles = list(rng.uniform(0.2, radius, order % 2))
    for angle in (np.arange(order // 2) + rng.uniform(0.1, 0.9, order // 2)) / max(order // 2, 2):
        poles += list(rng.uniform(0.6, radius) * np.exp(np.array([2j, -2j]) * angle))
    a = np.poly(poles).real
    b = np.append(0, rng.normal(size=order))
    return b / np.linalg.norm(lfilter(b, a, np.eye(1, 2000)[0])), a


def respond(rng, place, u):
    order = rng.integers(2, 7)
    first, second = (BENDS[index] for index in rng.choice(len(BENDS), 2, replace=False))

    def filtered(order, signal):
        result = lfilter(*random_filter(rng, order), signal)
        return result / result.std()

    if place == "input":
        return filtered(order, first(u))
    if place == "output":
        return first(filtered(order, u))
    if place == "both":
        return second(filtered(order, first(u)))
    if place == "parallel":
        return first(filtered(order // 2, u)) + second(filtered(order - order // 2, u))
    (b, a), bend = random_filter(rng, order), BOUNDED[rng.integers(2)]
    peak = abs(np.fft.rfft(b, 512) / np.fft.rfft(a, 512)).max()
    b, y, state = b * 1.5 / lfilter(b, a, u).std(), np.zeros(len(u)), np.zeros(order)
    gain = (
        0.6
        / peak
        * lfilter(b, a, u).std()
        / 1.5
        / np.linalg.norm(lfilter(b, a, np.eye(1, 2000)[0]))
    )
    for t, drive in enumerate(u):
        y[t] = state[0]
        state = np.append(state[1:], 0) + b[1:] * (drive - gain * bend(y[t])) - a[1:] * y[t]
    return y


def nonlinear_plant(seed, place, samples=2000):
    """Order 2 to 6, with output noise 30 dB down. The error is against the noise-free plant."""
    rng = np.random.default_rng(seed)
    u = np.repeat(rng.normal(size=2 * samples), 1 + seed % 2)[: 2 * samples]
    y = respond(rng, place, u)
    noise = 0.03 * y.std()
    model = sid.identify(sid.Data(u, y + noise * rng.normal(size=len(y)))[:samples])
    error = sid.validate(model, sid.Data(u, y)[samples:]).rmse / noise
    return {
        "right dimension": model.dimension == PLACES[place],
        "error over noise": error,
        "under half the noise": bool(error < 0.5),
    }


def linear_plant(seed, samples=2000):
    """Order 1 to 20, with output noise 20 to 40 dB down."""
    rng = np.random.default_rng(seed)
    u = rng.normal(size=2 * samples)
    y = lfilter(*random_filter(rng, 1 + seed % 20, 0.97), u)
    noise = 10 ** rng.uniform(-2, -1)
    model = sid.identify(sid.Data(u, y + noise * rng.normal(size=len(y)))[:samples])
    error = sid.validate(model, sid.Data(u, y)[samples:]).rmse / noise
    return {"right dimension": model.dimension == 0, "error over noise": error}


def prediction(seed, noise_model, samples=2000):
    """One-step error over the innovation; and the worst horizon's error over the free run's."""
    rng = np.random.default_rng(seed)
    (b, a), (u, e) = random_filter(rng, 1 + seed % 4), rng.normal(size=(2, 2 * samples))
    colour = ([1], [1]) if noise_model == "output error" else ([1, rng.uniform(-0.7, 0.7)], a)
    data = sid.Data(u, lfilter(b, a, u) + lfilter(*colour, 0.1 * e))
    model, test = sid.identify(data[:samples]), data[samples:]
    errors = [np.std((model.predict(test, k) - test.y)[50:]) for k in (1, 2, 5, 20, 100)]
    one_step = errors[0] / np.std(0.1 * e[samples + 50 :])
    worst = max(errors) / sid.validate(model, test, 50).rmse
    return {
        "one step over the best": one_step,
        "within 5%": bool(one_step < 1.05),
        "no horizon 5% worse": bool(worst < 1.05),
    }
