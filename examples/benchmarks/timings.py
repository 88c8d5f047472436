"""Times through Python and the command line, how they scale, and the peers beside them."""

import ctypes
import json
import os
import subprocess
import sys
import tempfile
import time
import tracemalloc
import warnings
from dataclasses import replace
from functools import partial
from pathlib import Path

import control
import disturbed
import hidden_states
import numpy as np
import pandas as pd
import peers
import public_records
import static_maps
from scipy.linalg import block_diag
from scipy.signal import dlsim, lfilter

import sysid_subspace as sid

CASCADE = sid.plants.WienerHammerstein(([1, 0.4], [1, -0.5, 0.3]), np.arctan, ([0, 1], [1, -0.7]))
PENDULUM = sid.plants.Feedback(
    lambda y1, y2, u: 1.7 * y1 - 0.8 * y2 - 0.1 * np.sin(2 * y1) + 0.2 * u, np.eye(1, 3)
)


def seconds(call, repeats=3):
    """The best of a few calls, or one call where that takes over a second."""
    best = np.inf
    for _ in range(repeats):
        start = time.perf_counter()
        with warnings.catch_warnings(action="ignore"):
            call()
        best = min(best, time.perf_counter() - start)
        if best > 1:
            break
    return best


def python(*arguments, **environment):
    run = subprocess.run(
        [sys.executable, *map(str, arguments)],
        env=os.environ | environment,
        check=True,
        capture_output=True,
    )
    return run.stdout


def records(samples, folder):
    u = sid.excitation.gaussian(samples, rng=77)
    data, cascade = (plant.simulate(u, 0.02, rng=77) for plant in (PENDULUM, CASCADE))
    pd.DataFrame({"time": data.time, "u": u, "y": data.y, "w": cascade.y}).to_csv(folder / "a.csv")
    return data, cascade


def calls(samples, folder):
    data, cascade = records(samples, folder)
    rows, model = sid.regressors(data, 2, [1]), sid.identify(data)
    found, file, saved = sid.decompose(rows), folder / "a.csv", folder / "m.json"
    small = sid.regressors(data[:3000], 2, [1])
    command = "-m", "sysid_subspace"
    return {
        "read": lambda: sid.read(file, "u", "y"),
        "regressors": lambda: sid.regressors(data, 2, 2),
        "decompose": lambda: sid.decompose(rows),
        "decompose, hessian (3,000 rows at most)": lambda: sid.decompose(small, method="hessian"),
        "decompose_function": lambda: sid.decompose_function(lambda z: PENDULUM.law(*z), rows.Z),
        "pointwise": lambda: sid.pointwise(rows, decomposition=found),
        "filters_from_subspace": lambda: sid.filters_from_subspace(found.M),
        "identify": lambda: sid.identify(data),
        "identify_wiener_hammerstein": lambda: sid.identify_wiener_hammerstein(cascade),
        "simulate": lambda: model.simulate(data.u),
        "predict, 10 steps": lambda: model.predict(data, 10),
        "validate": lambda: sid.validate(model, data),
        "band": lambda: model.band(data.u),
        "describe": model.describe,
        "static_curve": model.static_curve,
        "the printed summary": lambda: repr(replace(model)),
        "frequency_response": lambda: sid.frequency_response(data),
        "linearize": lambda: model.linearize(y=0.2),
        "save and load": lambda: (model.save(saved), sid.load(saved)),
        "write_report": lambda: sid.write_report(model, data, folder / "r.html"),
        "command identify": lambda: python(*command, "identify", file, "-u", "u", "-y", "y"),
        "command wiener-hammerstein": lambda: python(
            *command, "wiener-hammerstein", file, "-u", "u", "-y", "w"
        ),
        "command simulate": lambda: python(*command, "simulate", saved, file),
    }


def interfaces():
    with tempfile.TemporaryDirectory() as folder:
        columns = {
            f"{samples:,} samples, s": {
                name: seconds(call) for name, call in calls(samples, Path(folder)).items()
            }
            for samples in (300, 100_000)
        }
    return pd.DataFrame(columns).rename_axis("call").reset_index().to_dict("records")


def classroom():
    """Records of 1,000 samples: clean ones of five kinds of plant, and ones with a flaw."""

    def clean(rng, index):
        u = np.repeat(rng.normal(size=1000), 1 + index % 2)[:1000]
        y = hidden_states.respond(rng, list(hidden_states.PLACES)[index % 5], u)
        return sid.Data(u, y + 0.05 * y.std() * rng.normal(size=1000))

    def flawed(rng, index):
        bend = np.tanh if index < len(disturbed.FLAWS) else np.positive
        flaw = disturbed.FLAWS[index % len(disturbed.FLAWS)]
        return disturbed.records(rng, disturbed.random_plant(rng), bend, flaw, 8, 1002)

    for name, make in {"nonlinear, order 2 to 6": clean, "with a flaw": flawed}.items():
        made = [make(np.random.default_rng(77 + index), index) for index in range(20)]
        times = [seconds(lambda data=data: sid.identify(data), 1) for data in made]
        yield {"records": name, "runs": 20, "median, s": np.median(times), "worst, s": max(times)}


def ten_by_ten(rng):
    u = rng.normal(size=(1000, 10))
    drives = np.column_stack([np.tanh(2 * u[:, 0]), u[:, 1:]]) @ rng.normal(size=(10, 10))
    y = np.transpose([lfilter([0, 0.3], [1, -0.5 - 0.04 * j], drives[:, j]) for j in range(10)])
    return sid.Data(u, y + 0.05 * y.std(axis=0) * rng.normal(size=y.shape))


def fourteen_modes(rng):
    poles = rng.uniform(0.95, 0.99, 14) * np.exp(1j * np.linspace(0.1, 1.8, 14))
    A = block_diag(*([[pole.real, pole.imag], [-pole.imag, pole.real]] for pole in poles))
    u, plant = rng.normal(size=(25_000, 3)), (A, rng.normal(size=(28, 3)), rng.normal(size=(3, 28)))
    _, y, _ = dlsim((*plant, np.zeros((3, 3)), 1), np.column_stack([np.tanh(u[:, 0]), u[:, 1:]]))
    return sid.Data(u, y + 0.02 * y.std(axis=0) * rng.normal(size=y.shape))


def short_records(rng, count):
    u = rng.normal(size=(count, 8))
    y = lfilter([0, 0.5], [1, -0.6], np.tanh(u)) + 0.01 * rng.normal(size=u.shape)
    return list(map(sid.Data, u, y, strict=True))


def on_cores(cores, call):
    """The seconds that a call takes with the process held to so many cores."""
    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, sorted(allowed)[:cores])
    try:
        return seconds(call, 1)
    finally:
        os.sched_setaffinity(0, allowed)


def wide_records():
    rng = np.random.default_rng(77)
    cases = {
        "10 inputs and 10 outputs, 1,000 samples": ten_by_ten(rng),
        "Order 28, 3 inputs and 3 outputs, 25,000 samples": fourteen_modes(rng),
        **{
            name: public_records.RECORDS[name][0]()[0] for name in ("DaISy steam generator", "F-16")
        },
    }
    for name, data in cases.items():
        one, two = (on_cores(cores, partial(sid.identify, data)) for cores in (1, 2))
        yield {"record": name, "one core, s": one, "two cores, s": two, "ratio": one / two}


def many_records():
    sid.identify(short_records(np.random.default_rng(0), 20))  # start_up times the first call
    for count in (150, 1500):
        data = short_records(np.random.default_rng(77), count)
        took = seconds(lambda data=data: sid.identify(data))
        yield {"records of 8 samples": f"{count:,}", "identify, s": took}


def start_up():
    command = "-m", "sysid_subspace"
    with tempfile.TemporaryDirectory() as folder:
        runs = {
            "import control": ("-c", "import control"),
            "import sysid_subspace": ("-c", "import sysid_subspace"),
            "--help": (*command, "--help"),
            "demo, with no compiled cache": (*command, "demo"),
            "demo": (*command, "demo"),
            "paper, 20 seeds": (*command, "paper", "--figures", folder),
        }
        for name, run in runs.items():
            yield {
                "fresh process": name,
                "s": seconds(lambda run=run: python(*run, NUMBA_CACHE_DIR=folder)),
            }


def traced_megabytes(call):
    """The peak of Python's and numpy's allocations, which misses those of pandas' parser."""
    tracemalloc.start()
    seconds(call, 1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


def resident_megabytes(call):
    """How far the process's resident memory rises, on Linux with glibc."""
    ctypes.CDLL(None).malloc_trim(0)
    Path("/proc/self/clear_refs").write_text("5")  # resets the peak
    before = peers.peak_megabytes()
    seconds(call, 1)
    return peers.peak_megabytes() - before


def scaling():
    names = "read", "decompose", "identify", "identify_wiener_hammerstein", "simulate", "band"
    measured = {name: [] for name in names}
    for samples in (100_000, 1_000_000):
        with tempfile.TemporaryDirectory() as folder:
            available = calls(samples, Path(folder))
            for name in names:
                measures = seconds, traced_megabytes, resident_megabytes
                measured[name].append([measure(available[name]) for measure in measures])
    for name, (small, large) in measured.items():
        yield {
            "call": name,
            "1,000,000 samples, s": large[0],
            "resident MB": large[2],
            "time over 100,000's": large[0] / small[0],
            "traced memory, likewise": large[1] / small[1],
            "resident memory, likewise": large[2] / small[2],
        }


def wide_maps():
    """``decompose`` on the reference problem in a process of its own, on one and on two threads."""
    code = (
        "import numpy, peers, sys, time, static_maps, sysid_subspace as sid\n"
        "Z, y, *_ = static_maps.reference(numpy.random.default_rng(77), int(sys.argv[1]), 20)\n"
        "start = time.perf_counter(); sid.decompose(Z, y)\n"
        "print(time.perf_counter() - start, peers.peak_megabytes())"
    )
    for rows in (100_000, 1_000_000):
        here = str(Path(__file__).parent)
        runs = [
            python("-c", code, rows, PYTHONPATH=here, OPENBLAS_NUM_THREADS=n).split() for n in "12"
        ]
        yield {
            "rows of 20 regressors": f"{rows:,}",
            "one thread, s": float(runs[0][0]),
            "two threads, s": float(runs[1][0]),
            "whole process, MB": float(runs[0][1]),
        }


def peer(job, variable="SYSID_PEERS", **arrays):
    """One job of peers.py, run by the Python that an environment variable names."""
    interpreter = sys.executable if job == "ours" else os.environ[variable]
    with tempfile.TemporaryDirectory() as folder:
        np.savez(path := Path(folder, "arrays.npz"), **arrays)
        command = [interpreter, Path(__file__).with_name("peers.py"), job, path]
        return json.loads(subprocess.run(command, check=True, capture_output=True).stdout)


def gaussian_processes():
    for rows, p in ((1000, 8), (2000, 10)):
        Z, y, *_ = static_maps.reference(np.random.default_rng(77), rows, p)
        size = {"rows, regressors": f"{rows:,}, {p}"}
        for name, job in {"scikit-learn": "scikit_learn", "GPy": "gpy", "gp.fit": "ours"}.items():
            yield size | {"call": name} | peer(job, Z=Z, y=y)
        yield size | {"call": "decompose", "seconds": seconds(lambda Z=Z, y=y: sid.decompose(Z, y))}


def polynomial_narx():
    training, (test, *_), _ = public_records.silverbox()
    theirs = peer(
        "sysidentpy", u=training.u, y=training.y, test_u=test.u, test_y=test.y, lags=6, terms=50
    )
    models = []
    yield _row(
        "Silverbox, 6 lags: SysIdentPy",
        theirs["seconds"],
        theirs["RMSE"],
        len(test) / theirs["free run seconds"],
    )
    for name, dimension in {"identify, dimension 1": 1, "identify": None}.items():
        fit = seconds(lambda q=dimension: models.append(sid.identify(training, 6, 6, q)))
        run = seconds(lambda: models[-1].simulate(test.u, test.y[:50]))
        rmse = sid.validate(models[-1], test).rmse
        yield _row(f"Silverbox, 6 lags: {name}", fit, rmse, len(test) / run)

    training, (test,), _ = public_records.circuit()
    theirs = peer(
        "sysidentpy", u=training.u, y=training.y, test_u=test.u, test_y=test.y, lags=8, terms=60
    )
    fit = seconds(lambda: models.append(sid.identify_wiener_hammerstein(training)))
    run = seconds(lambda: models[-1].simulate(test.u, test.y[:50]))
    yield _row(
        "Circuit: SysIdentPy",
        theirs["seconds"],
        theirs["RMSE"],
        len(test) / theirs["free run seconds"],
    )
    yield _row(
        "Circuit: identify_wiener_hammerstein",
        fit,
        sid.validate(models[-1], test).rmse,
        len(test) / run,
    )

    trivial = control.nlsys(lambda t, x, u, params: 0.5 * x + u, states=1, inputs=1, dt=True)
    for name, system in {
        "A trivial control.nlsys": trivial,
        "Silverbox: to_control()": models[0].to_control(),
    }.items():
        run = seconds(
            lambda s=system: control.input_output_response(s, np.arange(5000), np.zeros(5000))
        )
        yield {"job": name, "free run, samples/s": 5000 / run}


def neural_state_space():
    """One fit of jax-sysid, with the order given and on fewer samples, beside the whole call."""
    for name, states, samples in (("Bouc–Wen, µm", 3, 8192), ("Circuit, mV", 6, 20_000)):
        training = public_records.RECORDS[name][0]()[0]
        part = training[:samples]
        theirs = peer("jax_sysid", "SYSID_JAX", u=part.u, y=part.y, states=states)
        yield {
            "record": name.partition(",")[0],
            "jax-sysid, s": theirs["seconds"],
            "its samples": f"{samples:,}",
            "identify, s": seconds(lambda training=training: sid.identify(training)),
            "samples": f"{len(training):,}",
        }


def _row(job, fit, rmse, speed):
    return {"job": job, "fit, s": fit, "test RMSE, mV": 1e3 * rmse, "free run, samples/s": speed}
