"""``decompose`` on static maps: accuracy beside an oracle, breadth, false alarms and coverage."""

import numpy as np
from scipy.optimize import least_squares
from scipy.signal import lfilter

import sysid_subspace as sid


def draw_regressors(rng, rows, p, correlated=False):
    """White Gaussian rows, or the lags of a unit-variance AR(1) with uniform innovations."""
    if not correlated:
        return rng.normal(size=(rows, p))
    series = lfilter([0.6], [1, -0.8], rng.uniform(-(3**0.5), 3**0.5, rows + p + 99))[100:]
    return np.lib.stride_tricks.sliding_window_view(series, p)[:, ::-1].copy()


def draw_directions(rng, q, p):
    return np.linalg.qr(rng.normal(size=(p, q)))[0].T


def reference(rng, rows, p, correlated=False):
    """y = a·z + tanh(2 m1·z) + 0.5 (m2·z)² + 0.1 e."""
    Z, M = draw_regressors(rng, rows, p, correlated), draw_directions(rng, 2, p)
    a = rng.normal(size=p) / np.sqrt(p)
    y = Z @ a + np.tanh(2 * Z @ M[0]) + 0.5 * (Z @ M[1]) ** 2 + 0.1 * rng.normal(size=rows)
    return Z, y, M, a


def oracle(Z, y, M, a):
    """Least squares that knows the form of the reference problem and starts at the truth."""

    def error(theta):
        m1, m2, linear = theta[:-2].reshape(3, -1)
        return Z @ linear + theta[-2] * np.tanh(2 * Z @ m1) + 0.5 * (Z @ m2) ** 2 + theta[-1] - y

    return least_squares(error, np.r_[M.ravel(), a, 1, 0], method="lm").x[: M.size].reshape(2, -1)


def accuracy(seed, rows, p, correlated):
    Z, y, M, a = reference(np.random.default_rng(seed), rows, p, correlated)
    found = sid.decompose(Z, y)
    standardised = sid.subspace_angle(found.M * found.scale, M * found.scale)
    return {
        "right dimension": found.dimension == 2,
        "angle": sid.subspace_angle(found.M, M),
        "oracle's angle": sid.subspace_angle(oracle(Z, y, M, a), M),
        "95% bound holds": bool(standardised <= found.angle_bound()),
    }


SHAPES = {  # name: (dimension, regressors, noise, f)
    "dead zone": (1, 10, 0.1, lambda r: r[0] - r[0].clip(-0.5, 0.5)),
    "saturation": (1, 10, 0.1, lambda r: r[0].clip(-1, 1)),
    "relay": (1, 10, 0.1, lambda r: np.sign(r[0])),
    "product": (2, 10, 0.1, lambda r: r[0] * r[1]),
    "sin(3 rho)": (1, 10, 0.1, lambda r: np.sin(3 * r[0])),
    "three directions": (3, 10, 0.1, lambda r: np.tanh(2 * r[0]) + 0.5 * r[1] ** 2 + abs(r[2])),
    "50 regressors": (2, 50, 0.1, lambda r: np.tanh(2 * r[0]) + 0.5 * r[1] ** 2),
    "two outputs": (2, 10, 0.1, lambda r: np.column_stack([np.tanh(2 * r[0]), r[0] * r[1]])),
    "no noise": (2, 10, 0.0, lambda r: np.tanh(2 * r[0]) + 0.5 * r[1] ** 2),
    "relay, no noise": (1, 6, 0.0, lambda r: np.sign(r[0])),
    "dead zone, no noise": (1, 6, 0.0, lambda r: r[0] - r[0].clip(-0.5, 0.5)),
    "gated, no noise": (2, 6, 0.0, lambda r: r[0] * np.tanh(2 * r[1])),
    "bump": (2, 6, 0.03, lambda r: np.exp(-(r[0] ** 2) - r[1] ** 2)),
    "exponential": (1, 6, 0.01, lambda r: np.exp(1.5 * r[0])),
    "rare saturation": (1, 4, 0.01, lambda r: r[0].clip(-2, 2)),
    "no reduction": (3, 3, 0.1, lambda r: r[0] * r[1] * r[2]),
}


def breadth(seed, name):
    q, p, noise, f = SHAPES[name]
    rng = np.random.default_rng(seed)
    Z, M = rng.normal(size=(max(1000, 40 * p), p)), draw_directions(rng, q, p)
    y = (f(M @ Z.T).T + Z @ rng.normal(size=p) / np.sqrt(p)).T
    found = sid.decompose(Z, y + noise * rng.normal(size=y.shape))
    return {"right dimension": found.dimension == q, "angle": sid.subspace_angle(found.M, M)}


NOISES = {
    "Gaussian": lambda rng, Z: rng.normal(size=len(Z)),
    "heavy tails": lambda rng, Z: rng.standard_t(3, len(Z)),
    "1% outliers": lambda rng, Z: (
        rng.normal(size=len(Z)) * rng.choice([1, 50], len(Z), p=[0.99, 0.01])
    ),
    "uneven": lambda rng, Z: rng.normal(size=len(Z)) * np.exp(0.7 * Z[:, 0]),
    "autocorrelated": lambda rng, Z: lfilter([0.436], [1, -0.9], rng.normal(size=len(Z))),
}


def honesty(seed, noise, bend=0.0, rows=300, p=3):
    """A linear truth, or one with ``bend`` · rho² added."""
    rng = np.random.default_rng(seed)
    Z = draw_regressors(rng, rows, p, correlated=noise == "autocorrelated")
    y = Z @ rng.normal(size=p) + bend * (Z @ draw_directions(rng, 1, p)[0]) ** 2
    found = sid.decompose(Z, y + 0.1 * NOISES[noise](rng, Z))
    return {"right dimension": found.dimension == (bend != 0)}
