"""``identify`` on plants whose structure is known."""

import numpy as np
from scipy.signal import lfilter

import sysid_subspace as sid


def tanh_plant(seed, samples, noise=0.1, process_noise=0.0):
    """The angle is taken over every lag that the model chose."""
    u = sid.excitation.gaussian(samples, np.sqrt(3), rng=seed)
    data = sid.plants.tanh_feedback().simulate(u, noise, process_noise, rng=seed)
    model = sid.identify(data, family="narx")
    truth = [{"y(t-1)": 1, "u(t-1)": -1}.get(name, 0) for name in model.decomposition.names]
    found, scale = model.decomposition.M, model.decomposition.scale
    error = sid.subspace_angle(found * scale, truth * scale)
    return {
        "right dimension": model.dimension == 1,
        "angle": sid.subspace_angle(found, truth),
        "95% bound holds": bool(error <= model.decomposition.angle_bound()),
        "pointwise alarm": not model.pointwise(data, np.zeros((1, len(truth)))).uniform,
    }


INPUTS = {
    "Gaussian": lambda n, rng: rng.normal(size=n),
    "binary": lambda n, rng: sid.excitation.prbs(n, hold=rng.integers(1, 8), rng=rng),
    "near-sinusoidal": lambda n, rng: (
        np.sin(rng.uniform(0.05, 0.6) * np.arange(n)) + 0.05 * rng.normal(size=n)
    ),
}


def linear_plant(seed, excitation, samples=1000, drift=0.0):
    """A random plant of order one to three, with output noise a tenth of the signal."""
    rng = np.random.default_rng(seed)
    pair = rng.uniform(0.5, 0.95) * np.exp(np.array([1j, -1j]) * rng.uniform(0.1, 1.2))
    poles = [[rng.uniform(0.3, 0.95)], pair, [*pair, rng.uniform(0, 0.9)]][seed % 3]
    u = INPUTS[excitation](samples, rng)
    y = lfilter([0, *rng.normal(size=len(poles))], np.poly(poles).real, u)
    y = y / y.std() + 0.1 * rng.normal(size=samples)
    y += lfilter([drift], [1, -0.99], rng.normal(size=samples))
    return {"right dimension": sid.identify(sid.Data(u, y)).dimension == 0}


def closed_loop(seed, pole, samples=2000):
    """y(t) = pole y(t−1) + 0.5 u(t−1) + process noise, under proportional control."""
    rng = np.random.default_rng(seed)
    reference, push = rng.normal(size=(2, samples))
    y = lfilter([1], [1, 0.5 - pole], np.append(0, 0.5 * reference[:-1]) + 0.2 * push)
    model = sid.identify(sid.Data(reference - y, y))
    local = model.linearize(rho=np.zeros(model.dimension))
    return {
        "right dimension": model.dimension == 0,
        "no feedthrough": not local.D.any(),
        "pole within 0.03": bool(abs(local.poles() - pole).min() < 0.03),
    }


BENDS = [np.tanh, np.abs, np.sin, lambda x: x - np.clip(x, -0.5, 0.5), lambda x: 1 / (1 + x * x)]


def random_plant(seed, samples=1000):
    """Order one to three, a delay, one random direction, and output noise 26 dB down.

    The error is that of a fresh free run against the noise-free plant, over the noise.
    """
    rng = np.random.default_rng(seed)
    pair = rng.uniform(0.4, 0.85) * np.exp(np.array([1j, -1j]) * rng.uniform(0.2, 1.2))
    a = np.poly([[rng.uniform(0.3, 0.9)], pair, [*pair, rng.uniform(0, 0.7)]][seed % 3]).real
    order, delay, bend = len(a) - 1, rng.integers(1, 5), BENDS[seed % len(BENDS)]
    gain = 1 / np.linalg.norm(lfilter([1], a, np.eye(1, 200)[0]))
    b, m = gain * rng.normal(size=2), rng.normal(size=order + 2)
    m[:order] *= 0.6 / (gain * abs(lfilter([1], a, np.eye(1, 200)[0])).sum() * abs(m[:order]).sum())
    u, y = (
        np.repeat(rng.normal(size=2 * samples), 1 + seed % 2)[: 2 * samples],
        np.zeros(2 * samples),
    )
    for t in range(8, len(u)):
        z = np.r_[y[t - order : t][::-1], u[t - delay], u[t - delay - 1]]
        y[t] = np.r_[-a[1:], b] @ z + gain * bend(m @ z + 0.3)
    noise = 0.05 * y.std()
    model = sid.identify(sid.Data(u, y + noise * rng.normal(size=len(y)))[:samples])
    scores = sid.validate(model, sid.Data(u, y)[samples:])
    return {
        "right dimension": model.dimension == 1,
        "error over noise": scores.rmse / noise,
        "error below noise": bool(scores.rmse < noise),
    }
