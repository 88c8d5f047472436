import os
import stat
import sys

import numpy as np
import pandas as pd
import pytest

import sysid_subspace as sid
from sysid_subspace.cli import main

FIT = "identify -u volts -y angle"
posix = pytest.mark.skipif(sys.platform == "win32", reason="needs modes, links and pipes")


@pytest.fixture
def fits(monkeypatch, narx):
    """The calls of identify, which gives a ready model."""
    calls = []
    monkeypatch.setattr(sid, "identify", lambda data, *_, **k: calls.append((data, k)) or narx)
    return calls


@pytest.fixture
def run(tmp_path, monkeypatch, capsys, tanh_data, fits):
    """Runs a command beside a.csv and b.csv, and u.csv and y.csv with one signal each."""
    monkeypatch.chdir(tmp_path)
    frame = pd.DataFrame({"time (s)": tanh_data.time, "volts": tanh_data.u, "angle": tanh_data.y})
    for name, columns in {"a": [0, 1, 2], "b": [0, 1, 2], "u": [0, 1], "y": [0, 2]}.items():
        frame.iloc[:300, columns].to_csv(f"{name}.csv", index=False)
    return lambda line: (main(line.split()), *capsys.readouterr())


@pytest.mark.parametrize(
    "line",
    [
        f"{FIT} --save y.csv b.csv",
        f"{FIT} --report y.csv b.csv",
        "simulate m.json b.csv --out y.csv",
        "inspect b.csv --plot y.csv",
    ],
)
def test_a_measurement_is_never_replaced(run, fits, narx, tmp_path, line):
    narx.save("m.json")
    before = (tmp_path / "y.csv").read_bytes()
    status, _, error = run(line)
    assert (status, fits, (tmp_path / "y.csv").read_bytes()) == (1, [], before)
    assert "--force" in error


def test_an_output_replaces_its_own_kind_and_another_only_by_force(run, tmp_path):
    for _ in range(2):
        assert run(f"{FIT} a.csv --save m.json")[0] == 0
        assert run("simulate m.json a.csv --out run.csv")[0] == 0
    assert run("simulate m.json a.csv --out m.json --force")[0] == 1
    assert run(f"{FIT} a.csv --save run.csv")[0] == 1
    assert run(f"{FIT} a.csv --save run.csv --force")[0] == 0
    assert (tmp_path / "run.csv").read_text() == (tmp_path / "m.json").read_text()


def test_a_report_replaces_only_a_report(narx, tanh_data, tmp_path, monkeypatch):
    monkeypatch.setattr("sysid_subspace.report._picture", lambda _: ("", 1))
    page = tmp_path / "index.html"
    page.write_text("<!DOCTYPE html><title>My own page</title>")
    with pytest.raises(FileExistsError, match="force=True"):
        sid.write_report(narx, tanh_data[:300], page)
    sid.write_report(narx, tanh_data[:300], page, force=True)
    sid.write_report(narx, tanh_data[:300], page, "Again")
    assert "Again" in page.read_text("utf-8")


@posix
def test_modes_are_kept_and_what_cannot_be_written_is_found_before_the_fit(run, fits, tmp_path):
    run(f"{FIT} a.csv --save m.json")
    os.chmod("m.json", 0o600)
    os.symlink("m.json", "link.json")
    assert run(f"{FIT} a.csv --save link.json")[0] == 0
    assert (stat.S_IMODE(os.stat("m.json").st_mode), os.path.islink("link.json")) == (0o600, True)
    os.chmod("m.json", 0o444)
    os.symlink("loop", "loop")
    fits.clear()
    for path, cause in {
        "m.json": "read-only",
        "loop": "links",
        ".": "folder",
        "x" * 300: "long",
    }.items():
        status, _, error = run(f"{FIT} a.csv --force --save {path}")
        assert (status, error.count("\n"), cause in error) == (1, 1, True)
    assert fits == []
    assert not list(tmp_path.glob(".*"))


@posix
def test_a_pipe_is_written_to(run, narx):
    narx.save("m.json")
    os.mkfifo("pipe")
    with open(os.open("pipe", os.O_RDONLY | os.O_NONBLOCK)) as reader:
        assert run("simulate m.json a.csv --out pipe")[0] == 0
        assert len(reader.readlines()) == 301
    assert stat.S_ISFIFO(os.stat("pipe").st_mode)


def test_files_that_each_hold_some_columns_make_one_record(run, fits, narx):
    assert run(f"{FIT} u.csv y.csv a.csv y.csv u.csv --test u.csv --test y.csv")[0] == 0
    records, _ = fits[0]
    whole = sid.read("a.csv", "volts", "angle")
    np.testing.assert_array_equal([[one.u, one.y] for one in records], [[whole.u, whole.y]] * 3)
    assert "u.csv: no column is named 'angle'" in run(f"{FIT} u.csv a.csv")[2]
    narx.save("m.json")
    assert run("simulate m.json u.csv y.csv")[1] == run("simulate m.json a.csv")[1]


def test_the_clocks_options_and_notes(run, fits, tmp_path):
    pd.read_csv("a.csv").assign(t=50_000 * np.arange(300))[["t", "volts", "angle"]].to_csv("c.csv")
    assert "time_unit" in run(f"{FIT} c.csv")[2]
    status, _, error = run(f"{FIT} c.csv --time-unit us --resample 0.1 --json")
    (record,), _ = fits[0]
    assert (status, len(record), record.dt, error.count("Resampled")) == (0, 150, 0.1, 1)


def test_the_estimators_options_are_passed_only_if_given(run, fits):
    run(f"{FIT} a.csv")
    run(f"{FIT} a.csv --family state_space --order 3 --focus simulation --stable")
    given = {"family": "state_space", "order": 3, "focus": "simulation", "stable": True}
    assert [options for _, options in fits] == [{}, given]


def test_inspect(run, tmp_path):
    level = np.sin(np.arange(200.0))
    level[120:150] = level[120]
    frame = pd.DataFrame(
        {"t [ms]": 20 * np.arange(200), "flow (l/s)": np.arange(200) / 4, "level": level}
    )
    frame.assign(**{"state\x1b[2J": "ok"}).drop(range(50, 55)).to_csv("c.csv", index=False)
    for _ in range(2):
        status, output, _ = run("inspect c.csv --plot c.png")
        assert status == 0
    assert "1 flow (l/s) l/s 195 0 0 49.75" in " ".join(output.split())
    for finding in (
        "every 0.02 s (50 Hz)",
        "5 of the samples, at 50:55",
        "level is frozen: 30 of the samples, at 120:150",
    ):
        assert finding in output
    assert "\x1b" not in output
    assert (tmp_path / "c.png").read_bytes().startswith(b"\x89PNG")


def test_inspect_points_to_an_unnamed_clock(run):
    np.savetxt("c.dat", np.c_[np.sin(np.arange(30)), np.arange(30) / 8])
    assert "If it is the time, give -t 1" in run("inspect c.dat")[1]
    assert "every 0.125 s" in run("inspect c.dat -t 1")[1]


def test_inspect_describes_a_file_that_read_refuses(run, tmp_path):
    lines = [f"{k**2},{k},{'oops' if k == 7 else -k}\n" for k in range(30)]
    (tmp_path / "c.csv").write_text("time,u,y\n" + "".join(lines))
    status, output, _ = run("inspect c.csv")
    assert status == 0
    assert "not evenly sampled" in output
    assert "row 9 of column y holds 'oops'" in output
