import json

import numpy as np
import pandas as pd
import pytest

import sysid_subspace as sid
from sysid_subspace.cli import main


@pytest.fixture
def run(tmp_path, monkeypatch, capsys, tanh_data):
    """Runs a command in a folder that holds rig.csv, and gives its status, output and errors."""
    monkeypatch.chdir(tmp_path)
    columns = {"time": tanh_data.time, "2": tanh_data.u, "=angle": tanh_data.y}
    pd.DataFrame(columns)[:600].to_csv("rig.csv", index=False)

    def command(line):
        try:
            status = main(line.split())
        except SystemExit as stop:
            status = stop.code
        return status, *capsys.readouterr()

    return command


def test_demo(run):
    status, output, _ = run("demo")
    assert status == 0
    assert "(dimension 1)" in output


def test_identify_save_report_and_simulate(run, tmp_path):
    options = "-u 2 -y =angle --y-lags 1 --u-lags 1, --rows 100: --hold-out 20% --json"
    status, output, _ = run(f"identify rig.csv {options} --save m.json --report r.html")
    result = json.loads(output)
    assert (status, result["dimension"], result["u_lags"], result["dt"]) == (0, 1, [1], 0.1)
    assert result["validation"]["held_out"]
    assert "sid.load(&#39;m.json&#39;)" in (tmp_path / "r.html").read_text(encoding="utf-8")

    model, data = sid.load("m.json"), sid.read("rig.csv", 1, 2)
    assert result["validation"]["rmse"] == sid.validate(model, data[500:]).rmse
    assert "RMSE" in run("simulate m.json rig.csv --out run.csv")[1]
    written = pd.read_csv("run.csv")
    assert list(written) == ["time (s)", "'=angle"]
    np.testing.assert_allclose(written.iloc[:, 1], model.simulate(data.u, data.y[:50]))

    (tmp_path / "plan.csv").write_text("volts\n" + "0.5\n" * 5)
    simulated = json.loads(run("simulate m.json plan.csv -u volts --json")[1])["simulated"]
    assert simulated["=angle"] == pytest.approx([model.equilibrium(u=0.5).y] * 5)
    assert len(run("simulate m.json plan.csv -u 0")[1].splitlines()) == 6


def test_wiener_hammerstein_with_a_test_file(run, cascade_data):
    for name, part in (("a.npz", cascade_data[:1000]), ("b.npz", cascade_data[1000:])):
        np.savez(name, u=part.u, y=part.y)
    status, output, _ = run(
        "wiener-hammerstein a.npz -u u -y y --orders 1,1,0,1 --test b.npz --json"
    )
    result = json.loads(output)
    assert (status, result["delay"], result["dt"]) == (0, 2, None)
    assert result["validation"]["rmse"] < 0.025


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("identify none.csv -u a -y b", "none.csv: No such file"),
        ("identify rig.csv -u volts -y 2", "the columns are 'time', '2', '=angle'"),
        ("identify rig.csv -u 2", "required: -y"),
        ("identify rig.csv -u 2 -y =angle --y-lags x", "invalid lags"),
        ("identify rig.csv -u 2 -y =angle --hold-out 2", "no share"),
        ("identify rig.csv -u 2 -y =angle --rows 900:", "600 samples"),
        ("identify rig.csv -u 2 -y =angle --save rig.csv", "destroy"),
        ("identify rig.csv -u 2 -y =angle --report no/r.html", "folder does not exist"),
        ("simulate rig.csv rig.csv", "no saved model"),
        ("paper --seeds 0", "at least 1"),
    ],
)
def test_an_error_is_one_line(run, line, cause):
    status, output, error = run(line)
    assert status in (1, 2)
    assert (output, error.count("\n")) == ("", 1)
    assert cause in error


def test_ctrl_c_is_clean(run, monkeypatch, tmp_path):
    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(sid, "identify", interrupt)
    status, _, error = run("demo --save m.json")
    assert (status, error.count("\n")) == (130, 1)
    assert not (tmp_path / "m.json").exists()
