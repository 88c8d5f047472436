"""Exported code against the native run, its speed, and the estimator against an oracle.

These need a C compiler as ``cc``. Octave's column is left out where ``octave-cli`` is missing.
"""

import contextlib
import io
import runpy
import shutil
import subprocess
import tempfile
import time
import warnings
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
import public_records
from scipy.signal import lfilter

import sysid_subspace as sid

STRICT = ["-std=c99", "-Wall", "-Wextra", "-pedantic", "-Werror"]
OCTAVE = shutil.which("octave-cli")
SETTLING = 50  # samples in which a filter finds the state, and which are not scored

# It reads x and then each sample's u and y as doubles, and writes what rig.c makes of them.
DRIVER = """
#include <stdio.h>
#include "rig.h"
static int get(REAL values[], int count) {
    for (int i = 0; i < count; i++) {
        double value;
        if (fread(&value, sizeof value, 1, stdin) != 1) return 0;
        values[i] = (REAL)value;
    }
    return 1;
}
static void put(const REAL values[], int count) {
    for (int i = 0; i < count; i++) printf("%.17g ", (double)values[i]);
}
int main(int known, char **arguments) {
    REAL x[RIG_STATES + 1], rho[RIG_DIMENSION + 1], u[RIG_INPUTS], y[RIG_OUTPUTS];
    (void)arguments, (void)rho;
    rig_init(x);
    if (--known && !get(x, RIG_STATES)) return 1;
#ifdef RIG_TRACKED
    rig_estimator e;
    REAL forecast[3 * RIG_OUTPUTS];
    rig_estimator_init(&e, known ? x : NULL);
    while (get(u, RIG_INPUTS) && get(y, RIG_OUTPUTS)) {
        printf("%d ", rig_estimator_update(&e, u, y));
        put(e.predicted, RIG_OUTPUTS), put(e.variance, RIG_OUTPUTS);
        put(e.disturbance, RIG_OUTPUTS), put(e.x, RIG_STATES);
        rig_estimator_forecast(&e, 3, forecast), put(forecast, 3 * RIG_OUTPUTS), puts("");
    }
#else
    while (get(u, RIG_INPUTS)) {
        rig_rho(x, u, rho), rig_step(x, u, y);
        put(y, RIG_OUTPUTS), put(rho, RIG_DIMENSION), put(x, RIG_STATES), puts("");
    }
#endif
    return 0;
}
"""
STOPWATCH = """
#include <stdio.h>
#include <time.h>
#include "rig.h"
int main(void) {
    static double u[1000], y[1000];
    double x[RIG_STATES], output, best[2] = {1e9, 1e9};
    rig_estimator e;
    for (int t = 0; t < 1000; t++)
        if (scanf("%lf %lf", u + t, y + t) != 2) return 1;
    rig_init(x), rig_estimator_init(&e, NULL);
    for (int trial = 0; trial < 14; trial++) {
        clock_t start = clock();
        for (int t = 0; t < 200000; t++)
            if (trial % 2) rig_estimator_update(&e, u + t % 1000, y + t % 1000);
            else rig_step(x, u + t % 1000, &output);
        double each = 1e9 * (double)(clock() - start) / CLOCKS_PER_SEC / 200000;
        if (each < best[trial % 2]) best[trial % 2] = each;
    }
    printf("%g %g", best[0], best[1]);
    return 0;
}
"""


def output_of(command, folder, given=b""):
    run = subprocess.run(command, input=given, cwd=folder, capture_output=True, timeout=120)
    if run.returncode:
        raise RuntimeError(run.stderr.decode())
    return run.stdout


def run_c(model, samples, x=None, flags=(), driver=DRIVER, **options):
    """A row for each sample: y, rho and the next x; or, with the estimator, what DRIVER writes."""
    real = "float" if options.get("precision") == "single" else "double"
    with tempfile.TemporaryDirectory() as folder:
        model.export(Path(folder, "rig.c"), **options)
        Path(folder, "main.c").write_text(driver)
        sources = [f"-DREAL={real}", "main.c", "rig.c", "-lm", "-o", "rig"]
        output_of(["cc", *STRICT, *flags, *sources], folder)
        if driver is STOPWATCH:
            given = " ".join(map(str, samples.ravel())).encode()
        else:
            given = np.append([] if x is None else x, samples).tobytes()
        printed = output_of([Path(folder, "rig"), *([] if x is None else ["known"])], folder, given)
    return np.loadtxt(io.BytesIO(printed), ndmin=2)


def run_octave(model, U, x=None):
    """A row for each sample: y, rho and the next x."""
    start = "rig()" if x is None else f"{x.tolist()}'"
    script = (
        f"x = {start}; U = load('u.txt'); for t = 1:rows(U) [x, y, rho] = rig(x, U(t, :)'); "
        "printf('%.17g ', y, rho, x); printf('\\n'); end"
    )
    with tempfile.TemporaryDirectory() as folder:
        model.export(Path(folder, "rig.m"))
        np.savetxt(Path(folder, "u.txt"), U)
        printed = output_of([OCTAVE, "--norc", "--no-history", "--eval", script], folder)
    return np.loadtxt(io.BytesIO(printed), ndmin=2)


def run_casadi(model, U, x):
    """The outputs, (N, outputs)."""
    return model.to_casadi().mapaccum(len(U))(x, U.T)[1].full().T


def two_by_two(samples):
    """Two inputs and two outputs, with delays of up to six samples."""
    rng = np.random.default_rng(0)
    U = rng.normal(size=(samples, 2))
    first = lfilter([0] * 6 + [1], [1, -0.8], np.tanh(U[:, 0])) + lfilter([0, 1], [2, -1], U[:, 1])
    Y = np.column_stack([first, lfilter([0, 0, 1], [1, -0.6], U[:, 1]) + 0.3 * first])
    return sid.Data(U, Y + 0.03 * rng.normal(size=Y.shape), 0.1)


@cache
def cases():
    """By name, a model and a record that it has not seen."""
    u = sid.excitation.gaussian(3000, rng=0)
    cascade = sid.plants.WienerHammerstein(([1, 0.5], [1, -0.6]), np.tanh, ([0, 0, 2], [1, -0.5]))
    late = sid.plants.WienerHammerstein(([1, 0.5], [1, -0.6]), np.tanh, ([0] * 12 + [2], [1, -0.5]))
    duffing = sid.plants.duffing().simulate(0.8 * np.repeat(u[:1000], 3), 0.02, rng=0)
    short, delayed = (plant.simulate(u, 0.02, rng=0) for plant in (cascade, late))
    fits = {
        "NARX": (duffing, lambda data: sid.identify(data, 2, [1])),
        "hidden state": (short, lambda data: sid.identify(data, order=2)),
        "cascade": (short, sid.identify_wiener_hammerstein),
        "NARX, 2 × 2, delays": (two_by_two(3000), lambda data: sid.identify(data, family="narx")),
        "hidden state, 2 × 2, delays": (two_by_two(3000), lambda data: sid.identify(data, order=3)),
        "cascade, delay": (delayed, sid.identify_wiener_hammerstein),
    }
    return {name: (fit(data[:2000]), data[2000:]) for name, (data, fit) in fits.items()}


def exported_code():
    """The largest difference from the native free run, as a share of the output's range."""
    for name, (model, test) in cases().items():
        x, outputs = model.state(test[:50]), len(model.outputs)
        U, native = test.U[50:], model.system.run(x, test.U[50:]).Y
        runs = {"C": run_c(model, U, x, ["-O2"]), "CasADi": run_casadi(model, U, x)}
        if OCTAVE:
            runs["Octave"] = run_octave(model, U, x)
        with contextlib.suppress(ValueError):  # an empty cell where it is refused
            runs["C, single"] = run_c(model, U, x, ["-O2"], precision="single")
        errors = {key: abs(run[:, :outputs] - native) for key, run in runs.items()}
        shares = {key: (error / np.ptp(native, axis=0)).max() for key, error in errors.items()}
        yield {"model": name, "states": len(x)} | shares


def deployed_speed():
    """CPU time for one sample, the best of seven."""
    for name, (model, test) in cases().items():
        if len(model.outputs) > 1:
            continue
        samples = np.column_stack([test.u, test.y])
        step, update = run_c(model, samples, None, ["-O2"], STOPWATCH, estimator=True)[0]
        estimator, times = model.estimator(), []
        for _ in range(7):
            start = time.process_time()
            for u, y in samples.tolist():
                _ = estimator.update(u, y).state
            times.append((time.process_time() - start) / len(samples))
        yield {
            "model": name,
            "states": len(model.system.states),
            "basis functions": len(model.system.f.functions),
            "C step, ns": step,
            "C update, ns": update,
            "Python update, µs": 1e6 * min(times),
        }


class NoisyPlant(NamedTuple):
    """x(t+1) = step(x, u) + push · w and y = output(x) + noise · v, with unit normal w and v."""

    step: Callable
    output: Callable
    push: np.ndarray
    noise: float
    feedback: float = 0.0  # the gain of a proportional controller, where one is needed
    hold: int = 1  # samples for which the excitation keeps each value

    def record(self, samples, rng):
        x, U, Y = np.zeros(len(self.push)), [], []
        for drive in np.repeat(rng.normal(size=samples), self.hold)[:samples]:
            y = self.output(x)
            Y.append(y + self.noise * rng.normal(size=len(y)))
            U.append(drive - self.feedback * Y[-1][0])
            x = self.step(x, U[-1]) + self.push @ rng.normal(size=self.push.shape[1])
        return sid.Data(np.array(U), np.array(Y))

    def oracle(self, data):
        """The predictions of a textbook Kalman filter, extended, that knows all this."""

        def jacobian(function, x, *more):
            nudges = 1e-6 * np.eye(len(x))
            changes = [function(x + h, *more) - function(x - h, *more) for h in nudges]
            return np.transpose(changes) / 2e-6

        x, P, predictions = np.zeros(len(self.push)), np.eye(len(self.push)), []
        for u, y in zip(data.u, data.Y, strict=True):
            predictions.append(self.output(x))
            C = jacobian(self.output, x)
            gain = P @ C.T @ np.linalg.inv(C @ P @ C.T + self.noise**2 * np.eye(len(y)))
            x, P = x + gain @ (y - predictions[-1]), P - gain @ C @ P
            A = jacobian(self.step, x, u)
            x, P = self.step(x, u), A @ (P + P.T) @ A.T / 2 + self.push @ self.push.T
        return np.array(predictions)


def _first(x):
    return x[:1]


def _duffing(x, u):
    speed = x[1] + 0.25 * (0.5 * u - 0.3 * x[1] - x[0] - x[0] ** 3)
    return np.array([x[0] + 0.25 * speed, speed])


def _resonance(x, u):
    return np.array([[0.8, 0.4, 0], [-0.4, 0.8, 0.3], [0, 0, 0.7]]) @ x + [0, 0.2 * u, 0.5 * u]


PLANTS = {
    "linear, third order": NoisyPlant(_resonance, _first, 0.05 * np.eye(3), 0.05),
    "linear, two outputs": NoisyPlant(_resonance, lambda x: x[::2], 0.05 * np.eye(3), 0.05),
    "tanh in a loop": NoisyPlant(
        lambda x, u: 0.6 * x + 0.5 * np.tanh(1.5 * u - x), _first, np.array([[0.05]]), 0.03
    ),
    "Duffing": NoisyPlant(_duffing, _first, np.array([[0.005], [0.02]]), 0.01, hold=3),
    "saturating sensor": NoisyPlant(
        _resonance, lambda x: np.tanh(x[:1] / 2), 0.03 * np.eye(3), 0.02
    ),
    "integrator, closed loop": NoisyPlant(
        lambda x, u: x + 0.3 * np.tanh(u), _first, np.array([[0.03]]), 0.03, feedback=1
    ),
    "unstable, closed loop": NoisyPlant(
        lambda x, u: 1.1 * x + 0.5 * u, _first, np.array([[0.03]]), 0.03, feedback=1
    ),
}


def error_of(predicted, data):
    """Each output's rms error once a filter has settled."""
    return np.sqrt(np.mean((predicted.reshape(data.Y.shape) - data.Y)[SETTLING:] ** 2, axis=0))


def against_oracle(seed, name, samples=2000):
    """One-step error on fresh samples over the oracle's, for the output where that is worst."""
    plant = PLANTS[name]
    data = plant.record(2 * samples, np.random.default_rng(seed))
    model, test = sid.identify(data[:samples]), data[samples:]
    best = error_of(plant.oracle(test), test)
    return [
        (error_of(model.estimator(disturbance=constant).follow(test), test) / best).max()
        for constant in (False, True)
    ]


def estimator_accuracy(seeds=range(100_000, 100_005)):
    for name in PLANTS:
        plain, constant = np.transpose([against_oracle(seed, name) for seed in seeds])
        yield {
            "plant": name,
            "runs": len(seeds),
            "median": np.median(plain),
            "worst": plain.max(),
            "worst with disturbance": constant.max(),
        }


def estimator_on_tanks():
    training, (test,), warmup = public_records.tanks()
    model = sid.identify(training)
    one_step = error_of(model.estimator().follow(test), test).item()
    free_run = float(sid.validate(model, test, warmup).rmse)
    return [{"one step, V": one_step, "free run, V": free_run, "ratio": one_step / free_run}]


def predictive_control():
    import matplotlib

    matplotlib.use("Agg")
    with contextlib.redirect_stdout(io.StringIO()), warnings.catch_warnings(action="ignore"):
        example = runpy.run_path(str(Path(__file__).parents[1] / "mpc.py"))
    for name, (level, _) in example["runs"].items():
        yield {
            "controller's model": name,
            "rms error once settled, m": example["errors"][name],
            "highest level, m": level.max(),
            "offset after the leak, m": example["offsets"][name],
        }
