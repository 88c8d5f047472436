"""Every example and every snippet in the docs runs."""

import re
import runpy
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import matplotlib.pyplot as plt
import pandas as pd
import pytest

from sysid_subspace.cli import main

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


@pytest.fixture
def run(monkeypatch):
    """Runs an example, and gives its variables."""
    monkeypatch.setattr(plt, "show", lambda: None)

    def script(name, *arguments):
        monkeypatch.setattr(sys, "argv", [name, *map(str, arguments)])
        return runpy.run_path(str(ROOT / "examples" / name))

    return script


def test_the_papers_examples(run):
    assert run("paper_tanh.py")["found"].dimension == 1
    assert run("paper_wiener_hammerstein.py")["filters"].taps == (0, 2)
    assert not run("paper_pointwise.py")["check"].uniform


@pytest.mark.parametrize("lab", sorted(path.name for path in (ROOT / "examples/labs").glob("*.py")))
def test_a_labs_answers_hold(run, lab):
    assert "sid" in run(f"labs/{lab}")  # each answer carries its own assertion


def test_scheduling_beats_the_fixed_controller(run):
    errors = run("gain_scheduling.py")["errors"]
    assert errors["scheduled"] < errors["fixed at y = 0"]


def test_silverbox(run, measured):
    result = run("silverbox.py", measured)
    assert result["likeness"] > 0.99
    assert result["scores"].rmse < 5e-4


def test_emps(run, measured):
    result = run("emps.py", measured)
    assert result["likeness"] > 0.99
    assert result["scores"].fit > 80


def test_circuit(run, measured):
    result = run("circuit.py", measured)
    assert result["scores"].rmse < 0.28e-3
    assert result["notch"] == pytest.approx(5750, rel=0.02)


def test_the_benchmark_command():
    command = [sys.executable, ROOT / "examples/benchmarks/run.py", "--runs", "2", "honesty"]
    assert "| linear, Gaussian | 2 | 100% |" in subprocess.check_output(command, encoding="utf-8")


@pytest.mark.parametrize(
    "page", [p for p in PAGES if "```python" in p.read_text("utf-8")], ids=lambda p: p.name
)
def test_a_pages_snippets_run_in_order(page, tmp_path, monkeypatch, tanh_data, request):
    if 'read("drone_steps.csv"' in page.read_text("utf-8"):
        shutil.copy(request.getfixturevalue("measured") / "logs/drone_steps.csv", tmp_path)
    monkeypatch.chdir(tmp_path)
    columns = {"t": tanh_data.time, "volts": tanh_data.u, "angle": tanh_data.y}
    pd.DataFrame(columns).to_csv("rig.csv", index=False)
    names = {}
    for language, code in re.findall(r"```(python|sh)\n(.*?)```", page.read_text("utf-8"), re.S):
        if language == "python":
            exec(code, names)
        for line in re.findall(r"^sysid-subspace (.*rig\.csv.*)", code, re.M):
            assert main(shlex.split(line)) == 0
