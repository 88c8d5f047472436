"""The public records on their official splits. SYSID_DATA names the folder that holds them."""

import os
import time
from pathlib import Path

import numpy as np
from scipy.io import loadmat

import sysid_subspace as sid


def read(name, *columns):
    return sid.read(Path(os.environ["SYSID_DATA"], name), *columns)


def silverbox():
    data = read("silverbox/SNLS80mV.mat", "V1", "V2")
    return data[40650:105712], [data[105712:127400], data[100:40575], data[100:32100]], 50


def emps():
    training, test = (read(f"emps/DATA_EMPS{end}.mat", "vir", "qm") for end in ("", "_PULSES"))
    return training, [test], 20


def tanks():
    name = "cascaded_tanks/dataBenchmark.mat"
    return read(name, "uEst", "yEst"), [read(name, "uVal", "yVal")], 50


def drives():
    both = [read("coupled_drives/DATAUNIF.MAT", f"u{k}", f"z{k}") for k in (11, 12)]
    both = [sid.Data(record.u, record.y, 0.02) for record in both]
    return [record[:400] for record in both], [record[400:] for record in both], 10


def daisy(name, inputs, outputs):
    data = read(f"daisy/{name}.dat", inputs, outputs)
    return data[: 2 * len(data) // 3], [data[2 * len(data) // 3 :]], 50


def circuit():
    data = read("wiener_hammerstein/WienerHammerBenchMark.mat", "uBenchMark", "yBenchMark")
    return data[5200:105200], [data[105200:184000]], 50


def bouc_wen():
    def test(kind):
        files = [Path(os.environ["SYSID_DATA"], f"bouc_wen/{s}val_{kind}.mat") for s in "uy"]
        both = sid.read(files, f"uval_{kind}", f"yval_{kind}")
        return sid.Data(both.u, both.y, 1 / 750)

    training = read("bouc_wen/train.h5", "multisine/u", "multisine/y")
    return sid.Data(training.u, training.y, 1 / 750), [test("multisine"), test("sinesweep")], 50


def f16():
    def level(name):
        columns = loadmat(Path(os.environ["SYSID_DATA"], f"f16/F16Data_FullMSine_Level{name}.mat"))
        return sid.Data(columns["Force"][0], columns["Acceleration"].T, 1 / 400)[:16384]

    return [level(3), level(5)], [level("4_Validation")], 400


RECORDS = {  # name: (split, the unit's factor, estimator's name)
    "Silverbox, mV": (silverbox, 1e3, "identify"),
    "EMPS, mm": (emps, 1e3, "identify"),
    "Cascaded Tanks, V": (tanks, 1, "identify"),
    "Coupled drives": (drives, 1, "identify"),
    "Bouc–Wen, µm": (bouc_wen, 1e6, "identify"),
    "Circuit, mV": (circuit, 1e3, "identify"),
    "Circuit as a cascade, mV": (circuit, 1e3, "identify_wiener_hammerstein"),
    "F-16": (f16, 1, "identify"),
    "DaISy CD player's arm": (lambda: daisy("CD_player_arm", [0, 1], [2, 3]), 1, "identify"),
    "DaISy heat exchanger": (lambda: daisy("exchanger", 1, 2), 1, "identify"),
    "DaISy winding": (lambda: daisy("winding", range(5), [5, 6]), 1, "identify"),
    "DaISy steam generator": (lambda: daisy("steamgen", [1, 2, 3, 4], [5, 6, 7, 8]), 1, "identify"),
}


def _described(model, test):
    if not hasattr(model, "form"):
        return f"{model.family}, order {model.order}, dimension {model.dimension}"
    hertz = np.arange(3000, 9000)
    gain = abs(model.output_filter(np.exp(2j * np.pi * hertz * test.dt)))
    return f"orders {model.orders}, notch at {hertz[gain.argmin()]:,} Hz"


def scores(seed, name):
    split, factor, estimator = RECORDS[name]
    training, tests, warmup = split()
    start = time.process_time()
    model = getattr(sid, estimator)(training, rng=seed)
    seconds = time.process_time() - start
    results = [sid.validate(model, test, warmup) for test in tests]
    return {
        "model": _described(model, tests[0]),
        "test RMSE": factor * np.ravel([result.rmse for result in results]),
        "linear baseline": factor * np.ravel([result.baseline_rmse for result in results]),
        "% in the band": np.array([100 * result.within_band for result in results]),
        "CPU s": seconds,
    }


def summary(name, runs):
    """The median over some seeds' scores, with the first one's model."""
    medians = {key: np.median([run[key] for run in runs], axis=0) for key in list(runs[0])[1:]}
    worst = np.max([run["test RMSE"] / medians["test RMSE"] for run in runs])
    row = {"record": name, "seeds": len(runs), "model": runs[0]["model"]}
    return row | medians | {"worst seed over median": worst}
