"""``identify`` on records with the flaws of real logs. The plant's static gain is 1."""

import control
import numpy as np
import public_records
from scipy.signal import lfilter

import sysid_subspace as sid

FLAWS = [
    "coloured noise",
    "a level for each record",
    "ramp",
    "level shift",
    "load step",
    "wandering sensor",
    "noisy logged input",
    "sentinel",
    "PI control",
    "PID control",
]


def random_plant(rng):
    """(b, a) of order one to three, with a static gain of 1."""
    pair = rng.uniform(0.6, 0.9) * np.exp(np.array([1j, -1j]) * rng.uniform(0.15, 0.7))
    poles = [[rng.uniform(0.6, 0.92)], pair, [*pair, rng.uniform(0.2, 0.8)]][rng.integers(3)]
    a = np.poly(poles).real
    b = np.append(np.zeros(rng.integers(1, 3)), [1, rng.uniform(0, 1)])
    return b * a.sum() / b.sum(), a


def steps(rng, samples, hold):
    return np.repeat(rng.uniform(-1.7, 1.7, samples // hold + 1), hold)[:samples]


def coloured(rng, samples, pole):
    return lfilter([np.sqrt(1 - pole**2)], [1, -pole], rng.normal(size=samples + 500))[500:]


def closed_loop(rng, plant, bend, samples, derivative):
    """Set-point steps under a controller that is detuned until it is well stable."""
    b, a = plant
    controller = np.array([1.15, -1, 0]) + derivative * np.array([1, -2, 1])
    own, loop = np.convolve(a, [1, -1]), np.convolve(b, controller)
    own, loop = (np.pad(part, (0, 8 - len(part))) for part in (own, loop))
    while abs(np.roots(own + 2 * loop)).max() > 0.999:
        controller, loop = 0.7 * controller, 0.7 * loop
    reference = 0.6 * steps(rng, samples, 50)
    disturbance = 0.1 * coloured(rng, samples, 0.95) + 0.01 * rng.normal(size=samples)
    u, y, x, errors = np.zeros((4, samples + 5))
    for t in range(5, samples + 5):
        x[t] = b[1:] @ bend(u[t - 1 :: -1][: len(b) - 1]) - a[1:] @ x[t - 1 :: -1][: len(a) - 1]
        y[t] = x[t] + disturbance[t - 5]
        errors[t] = reference[t - 5] - y[t]
        u[t] = np.clip(u[t - 1] + controller @ errors[t::-1][:3], -10, 10)
    return u[5:], y[5:]


def records(rng, plant, bend, flaw, hold, samples=1200):
    if "control" in flaw:
        return [sid.Data(*closed_loop(rng, plant, bend, samples, 1.0 * ("PID" in flaw)))]
    u = steps(rng, samples, hold)
    y = lfilter(*plant, bend(u))
    size, late = y.std(), np.arange(samples) > rng.uniform(0.25, 0.75) * samples
    y += (0.01 if flaw == "noisy logged input" else 0.04) * size * rng.normal(size=samples)
    y += size * {
        "coloured noise": 0.15 * coloured(rng, samples, rng.uniform(0.7, 0.97)),
        "a level for each record": np.repeat(0.4 * rng.normal(size=3), samples // 3),
        "ramp": np.linspace(-0.3, 0.3, samples),
        "level shift": 0.4 * (late - 0.5),
        "load step": lfilter(*plant, 0.4 * (late - 0.5)),
        "wandering sensor": 0.01 * rng.normal(size=samples).cumsum(),
    }.get(flaw, 0)
    if flaw == "noisy logged input":
        u = u + 0.04 * rng.normal(size=samples)
    if flaw == "sentinel":
        (u, y)[rng.integers(2)][rng.integers(samples, size=2)] = rng.choice([-999, 9999, 9.9e37])
    data = sid.Data(u, y)
    if flaw == "a level for each record":
        return [data[first : first + samples // 3] for first in range(0, samples, samples // 3)]
    return [data]


def trial(seed, flaw, saturates=False):
    rng = np.random.default_rng(seed)
    plant, hold = random_plant(rng), rng.choice([2, 8, 30])
    limit = 0.7 if "control" in flaw else 1.0
    bend = (lambda u: np.clip(u, -limit, limit)) if saturates else np.positive
    model = sid.identify(records(rng, plant, bend, flaw, hold))
    scores = sid.validate(
        model, records(rng, plant, bend, "" if flaw == "sentinel" else flaw, hold)
    )
    ratio = scores.rmse / model.expected_error[0]
    result = {
        "right dimension": (model.dimension > 0) == saturates,
        "expected error within 1.5 times": bool(1 / 1.5 < ratio < 1.5),
        "10% worse than its baseline": bool(scores.rmse > 1.1 * scores.baseline_rmse),
    }
    if not saturates:
        local = model.linearize(rho=model.coverage.typical_rho(model.system))
        result["gain within 5%"] = bool(abs(local.dcgain() - 1) < 0.05)
    return result


def oversampled(seed, factor):
    """A saturation before a resonance. The fit is set beside that at the rate that it needs."""
    rng = np.random.default_rng(seed)
    plant = control.tf(1, [1 / rng.uniform(0.1, 0.4), rng.uniform(1.5, 4), 1])
    u, fits = steps(rng, 1600, 8), []
    for times in (1, factor):
        sampled, held = plant.sample(1 / times), np.repeat(u, times)
        y = lfilter(np.append(0, sampled.num[0][0]), sampled.den[0][0], held.clip(-1, 1))
        data = sid.Data(held, y + 0.03 * y.std() * rng.normal(size=len(y)), 1 / times)
        model = sid.identify(data[: 1000 * times])
        assert model.dt == data.dt
        fits.append(sid.validate(model, data[1000 * times :], 20 * times).fit)
    return {"fit %": fits[1], "within 2 points": bool(abs(fits[1] - fits[0]) < 2)}


def drone(rows):
    """The PID that flew it is recovered from the log: u against the reference and the angle."""
    name, columns = "logs/drone_steps.csv", (["Controle_u", "Referencia"], "Saida_y")
    log = public_records.read(name, *columns)[rows]
    data, reference = sid.Data(log.U[:, 0], log.y, log.dt), log.U[:, 1]
    model = sid.identify(data)
    from_reference, from_angle = [0.5826, -0.576, 0, 0], [0, -20.5826, 40.576, -20]
    pid = control.tf([[from_reference, from_angle]], [[[1, -1, 0, 0]] * 2], log.dt)
    poles = control.feedback(model.linearize(y=45) * -pid[0, 1], 1).poles()
    scores = sid.validate(model, data, controller=pid, reference=reference)
    return {
        "dimension": model.dimension,
        "largest closed-loop pole": abs(poles).max(),
        "replay fit %": scores.closed_loop_fit,
    }
