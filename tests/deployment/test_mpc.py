import runpy
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np


def test_the_example_keeps_its_limits_leaves_no_offset_and_beats_the_baseline(monkeypatch):
    monkeypatch.setattr(plt, "show", lambda: None)
    example = runpy.run_path(str(Path(__file__).parents[2] / "examples/mpc.py"))
    errors, noise = example["errors"], example["NOISE"]
    level, valve = example["runs"]["nonlinear model"]
    assert errors["nonlinear model"] < 0.5 * errors["linear baseline"]
    assert abs(example["offsets"]["nonlinear model"]) < noise
    assert level.max() < example["HIGHEST"] + 5 * noise
    assert 0.3 - 1e-6 < valve.min() < valve.max() < 1 + 1e-6
    assert abs(np.diff(valve)).max() < example["MOST_MOVE"] + 1e-6
