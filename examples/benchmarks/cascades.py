"""``identify_wiener_hammerstein`` on random plants of unknown orders."""

import numpy as np
from scipy.signal import lfilter

import sysid_subspace as sid

SHAPES = {
    "odd": lambda x: x + 0.3 * x**3,
    "even": lambda x: x**2,
    "absolute": np.abs,
    "mixed": lambda x: x + 0.25 * x**2,
    "saturating": lambda x: np.tanh(1.2 * x),
    "clipped": lambda x: x.clip(-1, 1),
    "dead zone": lambda x: x - x.clip(-0.6, 0.6),
}


def impulse_response(b, a):
    return lfilter(b, a, np.eye(1, 200)[0])


def random_filter(rng):
    """Dense or sparse with up to 8 taps, or recursive up to order 3 with poles within 0.9."""
    kind, a = rng.choice(["dense", "sparse", "recursive"]), np.ones(1)
    b = rng.normal(size=rng.integers(2, 9))
    if kind == "sparse":
        b[1:-1] *= rng.random(len(b) - 2) < 0.3
    if kind == "recursive":
        order = rng.integers(1, 4)
        poles = list(rng.uniform(-0.9, 0.9, order))
        if order > 1 and rng.random() < 0.7:
            poles[:2] = rng.uniform(0.3, 0.9) * np.exp(np.array([1j, -1j]) * rng.uniform(0.1, 3))
        b, a = rng.normal(size=rng.integers(1, order + 2)), np.poly(poles).real
    return b / np.linalg.norm(impulse_response(b, a)), a


def angle(first, second):
    """Between two impulse responses, up to sign, gain and a whole-sample shift."""
    overlap = abs(np.correlate(first, second, "full")).max()
    return np.degrees(np.arccos(min(overlap / np.linalg.norm(first) / np.linalg.norm(second), 1)))


def random_plant(seed, samples=5000):
    """A plant whose nonlinear part is a tenth of its output or more, and a record at 30 dB."""
    rng = np.random.default_rng(seed)
    u = rng.normal(size=samples)
    while True:
        plant = sid.plants.WienerHammerstein(
            random_filter(rng), list(SHAPES.values())[seed % len(SHAPES)], random_filter(rng)
        )
        hidden, y = lfilter(*plant.input_filter, u), plant.simulate(u).y
        linear = lfilter(*plant.output_filter, hidden)
        if np.sqrt(1 - np.corrcoef(linear, y)[0, 1] ** 2) >= 0.1:
            return plant, plant.simulate(u, y.std() * 10**-1.5, rng=rng)


def recovery(seed):
    plant, data = random_plant(seed)
    model = sid.identify_wiener_hammerstein(data)
    pairs = (plant.input_filter, model.front), (plant.output_filter, model.back)
    worst = max(
        angle(impulse_response(*true), found.impulse_response(200)) for true, found in pairs
    )
    return {"within 2 degrees": bool(worst <= 2), "angle": worst, "called adequate": model.adequate}
