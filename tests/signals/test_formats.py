"""Binary formats, and records from several files."""

import sys

import h5py
import numpy as np
import pandas as pd
import pytest
import scipy.io

import sysid_subspace as sid

U, Y = np.random.default_rng(0).normal(size=(2, 40))
T = 0.25 * np.arange(40)


def assert_whole(data, dt=0.25):
    np.testing.assert_array_equal([data.u, data.y], [U, Y])
    assert data.dt == dt


def structs(*elements):
    """A MATLAB struct array."""
    return np.array([tuple(e.values()) for e in elements], [(name, object) for name in elements[0]])


@pytest.fixture
def mat(tmp_path):
    def save(**variables):
        scipy.io.savemat(tmp_path / "a.mat", variables)
        return tmp_path / "a.mat"

    return save


def version_7_3(path, arrays, objects=()):
    with h5py.File(path, "w", userblock_size=512) as file:
        for name, values in arrays.items():
            file.create_dataset(name, data=values[None]).attrs["MATLAB_class"] = np.bytes_("double")
        for name in objects:
            handle = file.create_dataset(name, data=np.uint32([[0xDD000000, 2, 1, 1, 1, 1]]))
            handle.attrs.update(MATLAB_class=np.bytes_("timeseries"), MATLAB_object_decode=3)
            file[f"#subsystem#/{name}"] = T
    with path.open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\x00\x02IM")
    return path


def test_version_7_3_numbers_its_columns_alphabetically(tmp_path):
    path = version_7_3(tmp_path / "a.mat", {name: U + k for k, name in enumerate("hgfedcba")})
    assert sid.read(path, range(7), 7).inputs == tuple("abcdefg")


def test_an_object_is_named_and_never_taken_for_data(tmp_path):
    path = version_7_3(tmp_path / "a.mat", {"u": U, "y": Y}, ["run/speed"])
    assert_whole(sid.read(path, 0, 1), True)
    with pytest.raises(ValueError, match=r"run.speed \(timeseries\)"):
        sid.read(path, "u", "speed")
    with pytest.raises(ValueError, match="timeseries"):
        sid.read(version_7_3(tmp_path / "b.mat", {}, ["u", "y"]), 0, 1)


def test_an_object_in_an_older_file_is_named(mat, monkeypatch):
    fields = [(name, object) for name in ("s0", "s1", "s2", "arr")]
    handle = np.array([(b"speed", b"MCOS", b"timeseries", np.uint32([0xDD000000, 2, 1]))], fields)
    path = mat(u=U)  # scipy reads objects, but cannot write them
    loaded = {"u": U, "None": scipy.io.matlab.MatlabOpaque(handle)}
    monkeypatch.setattr(scipy.io, "loadmat", lambda *_, **__: loaded)
    with pytest.raises(ValueError, match=r"speed \(timeseries\)"):
        sid.read(path, "u", "speed")


def test_iddata_with_its_names_and_time_unit(mat):
    names = np.array(["valve", "heater"], dtype=object)
    z = {"InputData": np.c_[U, -U], "InputName": names, "OutputData": Y, "OutputName": "level"}
    path = mat(z=z | {"Ts": 0.5, "TimeUnit": "minutes"})
    assert_whole(sid.read(path, "valve", "OutputData"), 30)
    data = sid.read(path, "InputData", "level")
    assert (data.inputs, data.notes) == (("valve", "heater"), ())


def test_simulinks_structures_each_with_its_own_time(mat):
    signals = structs({"values": U, "label": "drive"}, {"values": Y, "label": "<speed>"})
    other = {"time": 2 * T, "signals": {"values": np.c_[U, Y], "label": "pair"}}
    path = mat(other=other, scope={"time": T, "signals": signals})
    assert_whole(sid.read(path, "drive", "speed"))
    assert_whole(sid.read(path, "scope.signals.values[0]", "scope.signals.values[1]"))
    assert_whole(sid.read(path, "pair[0]", "pair[1]"), 0.5)
    assert_whole(sid.read(path, "other.signals.values[0]", "other.signals.values[1]"), 0.5)


def test_dspaces_channels_by_block_each_on_its_raster(mat):
    times = structs({"Data": T[::4], "Raster": "slow"}, {"Data": T, "Raster": "fast"})
    signals = structs(
        {"Name": "In1", "Path": "Model Root/drive", "Data": U, "Raster": "fast"},
        {"Name": "In1", "Path": "Model Root/speed", "Data": Y, "Raster": "fast"},
        {"Name": "heat", "Path": "Model Root", "Data": T[::4] ** 2, "Raster": "slow"},
    )
    path = mat(run={"X": times, "Y": signals})
    assert_whole(sid.read(path, "drive", "speed/In1"))
    with pytest.raises(ValueError, match="alike"):
        sid.read(path, "In1", "heat")
    with pytest.raises(ValueError, match="give resample"):
        sid.read(path, "drive", "heat")
    np.testing.assert_allclose(
        sid.read(path, "drive", "heat", resample=0.25).y, T[:37] ** 2, atol=1e-9
    )


def test_hdf5_groups_each_with_its_own_setting(tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.update({"one/u": U.astype(">f8"), "one/y": Y[:, None], "one/fs": 4.0, "note": "text"})
        file.update({"two/u": U, "two/y": Y, "three/u": U, "three/y": Y, "three/t": 1000 * T})
        file["two"].attrs["dt"] = 0.5
        file["three/t"].attrs["units"] = "ms"
    assert_whole(sid.read(tmp_path / "a.h5", "one.u", "one.y"))
    assert_whole(sid.read(tmp_path / "a.h5", "/two/u", "two/y"), 0.5)
    assert_whole(sid.read(tmp_path / "a.h5", "three/u", "three/y"))


def test_hdf5_past_the_limit_is_refused_unread(tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.create_dataset("u", (10**10,), float, compression="gzip")
    with pytest.raises(ValueError, match="limit"):
        sid.read(tmp_path / "a.h5", 0, 1)


def test_tdms(tmp_path):
    nptdms = pytest.importorskip("nptdms")
    waveform = {"wf_increment": 0.25, "wf_start_time": np.datetime64("2024-01-01T10:00:00")}
    with nptdms.TdmsWriter(tmp_path / "a.tdms") as file:
        for part in (slice(20), slice(20, None)):
            pairs = (("u", U), ("y", Y))
            file.write_segment(
                [nptdms.ChannelObject("rig", n, v[part], waveform) for n, v in pairs]
            )
    assert_whole(sid.read(tmp_path / "a.tdms", "u", "rig/y"))


def test_parquet(tmp_path):
    pytest.importorskip("pyarrow")
    index = pd.date_range("2024-01-01", periods=40, freq="250ms", tz="UTC")
    pd.DataFrame({"u": U, "y": Y}, index).to_parquet(tmp_path / "a.parquet")
    assert_whole(sid.read(tmp_path / "a.parquet", "u", "y"))


@pytest.mark.parametrize(("name", "library"), [("a.tdms", "nptdms"), ("a.parquet", "pyarrow")])
def test_a_missing_extra_gives_the_line_to_install_it(saved, monkeypatch, name, library):
    monkeypatch.setitem(sys.modules, library, None)
    with pytest.raises(ModuleNotFoundError, match=f"pip install {library}"):
        sid.read(saved(["x"], name), 0, 1)


@pytest.fixture
def files(tmp_path):
    def save(**frames):
        for name, columns in frames.items():
            pd.DataFrame(columns).to_csv(tmp_path / f"{name}.csv", index=False)
        return [tmp_path / f"{name}.csv" for name in frames]

    return save


def test_several_files_share_the_one_clock(files, mat):
    assert_whole(sid.read([mat(u=U), *files(b={"t": T, "y": Y})], "u", "y"))
    assert_whole(sid.read([mat(u=U, fs=4), *files(b={"y": Y})], 0, 1))
    same_names = files(a={"t": T, "volts": U}, b={"t": T, "volts": Y})
    assert_whole(sid.read(same_names, "a.volts", "b.volts"))
    assert_whole(sid.read(same_names, 1, 3))


def test_several_files_are_paired_by_their_times_and_not_their_rows(files):
    paths = files(a={"t": T[:35], "u": U[:35]}, b={"t": T[5:], "y": Y[5:]})
    data = sid.read(paths, "u", "y")
    np.testing.assert_array_equal([data.u, data.y], [U[5:35], Y[5:35]])
    assert "Only the 30 samples" in repr(data)


@pytest.mark.parametrize(
    ("first", "second", "cause"),
    [
        ({"u": U}, {"y": Y[1:]}, "lengths differ: u 40, y 39"),
        ({"t": T, "u": U}, {"y": Y[1:]}, "lengths differ"),
        ({"t": T, "u": U}, {"t": 2 * T, "y": Y}, "give resample"),
        ({"t": T, "u": U}, {"t": T + 0.1, "y": Y}, "give resample"),
        ({"t": T, "u": U}, {"t": T + 100, "y": Y}, "do not overlap"),
        ({"u": U, "y": Y}, {"u": U, "y": Y}, "alike"),
    ],
)
def test_files_that_do_not_pair_say_why(files, first, second, cause):
    with pytest.raises(ValueError, match=cause):
        sid.read(files(a=first, b=second), "u", "y")
