import numpy as np
import pandas as pd
import pytest
import scipy.io
from hypothesis import given
from hypothesis import strategies as st

import sysid_subspace as sid

U, Y = np.random.default_rng(0).normal(size=(2, 30)).round(4)
T = np.arange(30) * 0.25
HEADER = ["time", "volts", "angle"]
BODY = [list(row) for row in zip(T.tolist(), U.tolist(), Y.tolist(), strict=True)]
MOMENTS = pd.Timestamp("2024-02-01 23:59:57") + pd.to_timedelta(T, "s")


def timed(header, times):
    return [[header, *HEADER[1:]], *([t, *row[1:]] for t, row in zip(times, BODY, strict=True))]


LAYOUTS = {
    "clean": [HEADER, *BODY],
    "title": [["Rig 4, run 2"], [], ["Gain", 5], HEADER, *BODY],
    "units": [HEADER, ["s", "V", "deg"], *BODY],
    "dashes for units": [HEADER, ["-", "-", "-"], *BODY],
    "blank rows": [[], HEADER, [], *BODY[:9], [], ["", "", ""], *BODY[9:], []],
    "trailing separators": [[*row, ""] for row in [HEADER, *BODY]],
    "letter case": [["TIME", " Volts ", "ANGLE"], *BODY],
    "units in names": [["Time (s)", "volts [V]", "angle (°)"], *BODY],
    "milliseconds": timed("time_ms", 1000 * T),
    "milliseconds in the units": [HEADER, ["ms", "V", "rad"], *timed("", 1000 * T)[1:]],
    "timestamps": timed("time", MOMENTS.strftime("%Y-%m-%d %H:%M:%S.%f")),
    "day first": timed("time", MOMENTS.strftime("%d/%m/%Y %H:%M:%S.%f")),
    "month first": timed("time", MOMENTS.strftime("%m/%d/%Y %H:%M:%S.%f")),
    "text column": [[*row, "ok"] for row in [HEADER, *BODY]],
    "footer": [HEADER, *BODY, ["Total", 1.5, 2.5], ["End of log"]],
}
DIALECTS = [(",", "."), (";", "."), (";", ","), ("\t", "."), ("\t", ","), ("|", "."), (", ", ".")]


def write(path, rows, separator=",", decimal=".", newline="\n", encoding="utf-8"):
    def text(cell):
        return str(cell).replace(".", decimal) if isinstance(cell, float) else str(cell)

    lines = (separator.join(map(text, row)) + newline for row in rows)
    path.write_bytes("".join(lines).encode(encoding))
    return path


def assert_clean(data, dt=0.25):
    np.testing.assert_array_equal([data.u, data.y], [U, Y])
    assert data.dt == dt


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_in_every_dialect_and_as_a_workbook(tmp_path, layout):
    for dialect in DIALECTS:
        path = write(tmp_path / "a.csv", LAYOUTS[layout], *dialect)
        assert_clean(sid.read(path, "volts", "angle"))
    pd.DataFrame([dict(enumerate(row)) for row in LAYOUTS[layout]]).to_excel(
        tmp_path / "a.xlsx", header=False, index=False
    )
    assert_clean(sid.read(tmp_path / "a.xlsx", "volts", "angle", time=0))


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("newline", ["\r", "\r\n"])
def test_encodings_and_line_ends(tmp_path, encoding, newline):
    path = write(tmp_path / "a.txt", LAYOUTS["units in names"], "\t", ".", newline, encoding)
    assert_clean(sid.read(path, "volts", "angle (°)", "time"))


@pytest.mark.parametrize(("separator", "decimal"), [*DIALECTS, ("  ", "."), (" ", ",")])
def test_no_header(tmp_path, separator, decimal):
    path = write(tmp_path / "a.dat", BODY, separator, decimal)
    assert_clean(sid.read(path, 1, 2, time=0))
    assert sid.read(path, 1, 2).dt is True
    assert "counted in samples" in repr(sid.read(path, 1, 2))


def test_what_numpy_and_pandas_write(tmp_path):
    np.savetxt(tmp_path / "a.txt", BODY, header="t volts angle")
    assert_clean(sid.read(tmp_path / "a.txt", "volts", "angle"))
    pd.DataFrame(BODY).to_csv(tmp_path / "b.csv", index=False)
    assert_clean(sid.read(tmp_path / "b.csv", "1", "2", "0"))
    pd.DataFrame(BODY, columns=HEADER).to_csv(tmp_path / "c.csv", decimal=",")
    assert_clean(sid.read(tmp_path / "c.csv", "volts", "angle"))


@given(
    st.lists(st.floats(-1e30, 1e30), min_size=8, max_size=40),
    st.sampled_from(DIALECTS),
    st.floats(1e-6, 1e3),
)
def test_any_numbers_come_back_exactly(tmp_path_factory, values, dialect, dt):
    rows = [HEADER, *([k * dt, value, 0.5 * k] for k, value in enumerate(values))]
    data = sid.read(write(tmp_path_factory.mktemp("any") / "a.csv", rows, *dialect), 1, 2)
    assert (data.u.tolist(), data.dt) == (values, pytest.approx(dt))


def test_jitter_is_accepted_and_a_skip_becomes_a_gap(tmp_path):
    times = T + np.random.default_rng(0).uniform(-0.03, 0.03, 30)
    times[5] += 0.14  # one late sample is no gap
    rows = timed("time", times.tolist())
    data = sid.read(write(tmp_path / "a.csv", rows[:11] + rows[14:]), "volts", "angle")
    assert np.flatnonzero(np.isnan(data.y)).tolist() == [10, 11, 12]
    assert data.dt == pytest.approx(0.25, rel=0.02)


def test_a_written_nan_is_a_gap_but_a_blank_row_is_not(tmp_path):
    rows = [["u", "y"], [1.5, 2.5], [], ["NaN", "nan"], [3.5, ""], [4.5, 5.5]]
    data = sid.read(write(tmp_path / "a.csv", rows), "u", "y")
    np.testing.assert_array_equal(data.y, [2.5, np.nan, np.nan, 5.5])


def test_a_flaw_deep_in_a_long_file_is_found_and_a_nan_there_is_a_gap(tmp_path):
    rows = [["u", "y"], *[[0.5, 1.5]] * 300_000]
    data = sid.read(write(tmp_path / "a.csv", [*rows, [2.5, "NaN"], [1.5, 3.5]], ";", ","), 0, 1)
    np.testing.assert_array_equal(data.y[[0, -3, -2, -1]], [1.5, 1.5, np.nan, 3.5])
    with pytest.raises(ValueError, match="row 300002"):
        sid.read(write(tmp_path / "a.csv", [*rows, [2.5, "oops"], [1.5, 3.5]]), 0, 1)


def edited(row, column, cell):
    rows = [list(line) for line in LAYOUTS["clean"]]
    rows[row - 1][column] = cell
    return rows


@pytest.mark.parametrize(
    ("rows", "dialect", "cause"),
    [
        (edited(12, 0, 1.0), (",", "."), "runs backwards at row 12"),
        (edited(12, 0, 2.25), (",", "."), "stands still at row 12"),
        (edited(2, 1, "#DIV/0!"), (",", "."), "row 2 of column volts"),
        (edited(2, 0, "#DIV/0!"), (",", "."), "row 2 of column time"),
        (edited(20, 2, "1.5"), (";", ","), "row 20 of column angle"),
        (edited(20, 2, "inf"), (",", "."), "row 20.*infinite"),
        (edited(20, 1, ""), (" ", "."), "row 20 has another number of cells"),
        (edited(20, 1, "1,5"), (",", "."), "row 20 has another number of cells"),
        (edited(1, 2, "speed"), (",", "."), "the columns are 'time', 'volts', 'speed'"),
        (edited(1, 0, "volts"), (",", "."), "pick one by number"),
        (edited(1, 0, "time (ticks)"), (",", "."), "no known unit"),
        (LAYOUTS["clean"], (",", ","), "both separator and decimal mark"),
        ([*LAYOUTS["clean"], *LAYOUTS["clean"]], (",", "."), "row 32"),
        (timed("time", (T**2).tolist()), (",", "."), "not evenly sampled"),
        (timed("time", (45000 + 4 * T / 86400).tolist()), (",", "."), "spreadsheet dates"),
        ([HEADER, [0, 999, 1], [1, "1,234", 2], [2, 7, 3]], (";", "."), "decimal or thousands"),
        ([HEADER], (",", "."), "no table"),
        ([], (",", "."), "empty"),
    ],
)
def test_a_flawed_or_ambiguous_file_names_its_cause(tmp_path, rows, dialect, cause):
    with pytest.raises(ValueError, match=cause):
        sid.read(write(tmp_path / "a.csv", rows, *dialect), "volts", "angle")


def test_mat_files_with_structs_and_npz(tmp_path):
    scipy.io.savemat(tmp_path / "a.mat", {"rig": {"volts": U, "angle": Y[:, None]}, "Ts": 0.25})
    assert_clean(sid.read(tmp_path / "a.mat", "rig.volts", "angle"))
    np.savez(tmp_path / "a.npz", t=T, drive=np.column_stack([U, -U]), angle=Y)
    assert_clean(sid.read(tmp_path / "a.npz", "drive[0]", "angle"))
    assert sid.read(tmp_path / "a.npz", "drive", "angle").u.shape == (30, 2)


def test_mat_version_7_3(tmp_path):
    import h5py

    with h5py.File(tmp_path / "a.mat", "w", userblock_size=512) as file:
        rig = file.create_group("rig")
        rig.attrs["MATLAB_class"] = np.bytes_("struct")
        for name, values in {"time": T, "volts": U, "angle": Y}.items():
            rig.create_dataset(name, data=values[None]).attrs["MATLAB_class"] = np.bytes_("double")
    with (tmp_path / "a.mat").open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\x00\x02IM")
    assert_clean(sid.read(tmp_path / "a.mat", "volts", "angle"))


def test_the_sheet_is_found_or_asked_for(tmp_path):
    frame = pd.DataFrame(BODY, columns=HEADER)
    with pd.ExcelWriter(tmp_path / "a.xlsx") as book:
        pd.DataFrame({"gain": [1, 2]}).to_excel(book, sheet_name="notes")
        frame.to_excel(book, sheet_name="one", index=False)
        frame.rename(columns={"angle": "speed"}).to_excel(book, sheet_name="two", index=False)
    assert_clean(sid.read(tmp_path / "a.xlsx", "volts", "speed"))
    assert_clean(sid.read(tmp_path / "a.xlsx", 1, 2, sheet="two"))
    with pytest.raises(ValueError, match="give sheet"):
        sid.read(tmp_path / "a.xlsx", 1, 2)


@pytest.mark.parametrize("name", ["a.mat", "a.xlsx", "a.npz", "a.csv"])
def test_a_damaged_file_is_a_value_error(tmp_path, name):
    (tmp_path / name).write_bytes(bytes(range(256)))
    with pytest.raises(ValueError, match=f"cannot read {name}"):
        sid.read(tmp_path / name, 0, 1)


@pytest.mark.parametrize(
    ("name", "columns", "samples", "dt"),
    [
        ("logs/dados_14_drone.csv", ("u_pct", "angulo_deg"), 17537, 0.01),
        ("logs/tclab_heaters.txt", (["Heater 1", "Heater 2"], ["Temperature 1", 4]), 201, 3),
        ("logs/data_step_test.xlsx", (1, 2, 0), 571, 1),
        ("logs/gas-furnace.csv", ("InputGasRate", "CO2"), 296, 1),
        ("logs/scope_2.csv", ("1", "2"), 2000, 5e-6),
        ("logs/short.lvm", ("Excitation", "Response"), 10, 1 / 25600),
        ("logs/SATURATION_ANGLE.mat", (1, 3, 0), 2501, 0.002),
        ("daisy/exchanger.dat", (1, 2, 0), 4000, 1),
        ("daisy/winding.dat", (range(5), [5, 6]), 2500, 1),
        ("silverbox/SNLS80mV.csv", ("V1", "V2"), 131072, 1),
        ("cascaded_tanks/dataBenchmark.csv", ("uEst", "yEst"), 1024, 4),
        ("coupled_drives/DATAUNIF.MAT", ("u11", "z11"), 500, 1),
        ("emps/DATA_EMPS.mat", ("vir", "qm"), 24841, 0.001),
        (
            "wiener_hammerstein/WienerHammerBenchMark.mat",
            ("uBenchMark", "yBenchMark"),
            188000,
            1 / 51200,
        ),
    ],
)
def test_the_measured_files(measured, name, columns, samples, dt):
    data = sid.read(measured / name, *columns)
    assert (len(data), data.dt) == (samples, pytest.approx(dt, rel=0.005))
    assert np.isfinite(data.Y).all()


@pytest.mark.parametrize(
    ("stem", "u", "y"),
    [("silverbox/SNLS80mV", "V1", "V2"), ("cascaded_tanks/dataBenchmark", "uVal", "yVal")],
)
def test_the_csv_copies_agree_with_the_mat_files(measured, stem, u, y):
    rounded, exact = (sid.read(measured / f"{stem}.{kind}", u, y) for kind in ("csv", "mat"))
    np.testing.assert_allclose([rounded.u, rounded.y], [exact.u, exact.y], rtol=1e-4)
