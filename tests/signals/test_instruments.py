"""Text as instruments write it. The layouts are theirs, and the numbers are made up."""

import numpy as np
import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import sysid_subspace as sid

N, DT = 40, 0.002
U, Y = np.random.default_rng(0).normal(size=(2, N)).round(4)
T = DT * np.arange(N) - 0.01


def rows(form, times=T):
    return [
        form.format(k=k, t=t, u=u, y=y) for k, (t, u, y) in enumerate(zip(times, U, Y, strict=True))
    ]


def beside(panel, lines, blank=",,"):
    panel = panel + [blank] * (len(lines) - len(panel))
    return [f"{left},{right}" for left, right in zip(panel, lines, strict=True)]


def tektronix(source, form):
    panel = ["Record Length,4.0e+01,Points", "Sample Interval,2.0e-03,s", ",,", f"Source,{source},"]
    return beside([*panel, "Vertical Units,V,", "Yzero,0.0e+00,"], rows("{t:.6f}," + form + ","))


def assert_whole(data, dt=DT):
    np.testing.assert_array_equal([data.u, data.y], [U, Y])
    assert data.dt == dt


STAMPS = [f"2024-05-20 08:{minute:02}:00" for minute in range(N)]
SCOPES = {
    "Rigol, with an increment": [
        "X,CH1,CH2,Start,Increment,",
        "Sequence,Volt,Volt,-1.000000e-02,2.000000e-03",
        *rows("{k},{u:e},{y:e},"),
    ],
    "Rigol, with tInc": ["CH1,CH2,t0 = -0.01s, tInc = 2.0e-03,", *rows("{u},{y},,")],
    "Rigol, with two clocks": [
        "X(CH1),CH1,X(CH2),CH2",
        "Second,Volt,Second,Volt",
        *rows("{t:e},{u},{t:e},{y}"),
    ],
    "Rigol, with an empty corner": [",CH1,CH2,", "Second,Volt,Volt,", *rows("{t:e},{u},{y},")],
    "Siglent, with a panel": beside(
        ["Record Length,40,", "Sample Interval,CH1:0.002 CH2:0.002,", "Vertical Scale,2.00,"],
        ["Source,CH1,CH2", "Second,Volt,Volt", *rows("{t:.5f},{u},{y}")],
    ),
    "Siglent, with a preamble": [
        "Record Length,Analog:40",
        "Vertical Scale,CH1:1.0,CH2:0.5",
        "Model Number,ABC",
        "Source,CH1,CH2",
        "Second,Value,Value",
        *rows("{t:e},{u},{y}"),
    ],
    "Tektronix, with a preamble": [
        "Model,ABC",
        "",
        "Sample Interval,0.002,0.002",
        "Record Length,40,40",
        "Vertical Units,V,A",
        "Vertical Scale,0.5,0.25",
        "Label,,",
        "TIME,CH1,CH2",
        *rows("{t:e},{u},{y}"),
    ],
    "Tektronix, with a panel for each channel": [
        left + right
        for left, right in zip(tektronix("CH1", "{u}"), tektronix("CH2", "{y}"), strict=True)
    ],
    "Keysight": ["x-axis,CH1,CH2", "second,Volt,Volt", *rows("{t:+E},{u:+E},{y:+E}")],
    "a sparse header": [
        "CH1,,,,CH2,,,,fs",
        *beside(rows("{u},1,2,3,{y},4,5,6"), ["500", *[""] * 39]),
    ],
}


@pytest.mark.parametrize("scope", SCOPES)
def test_a_scopes_export_as_text_and_as_a_workbook(saved, tmp_path, scope):
    assert_whole(sid.read(saved(SCOPES[scope]), "CH1", "CH2"))
    book = openpyxl.Workbook()
    for line in SCOPES[scope]:
        book.active.append(line.split(","))
    book.save(tmp_path / "a.xlsx")
    assert_whole(sid.read(tmp_path / "a.xlsx", "CH1", "CH2"))


def test_a_file_for_each_channel(saved):
    paths = [saved(tektronix("CH1", "{u}"), "a.csv"), saved(tektronix("CH2", "{y}"), "b.csv")]
    assert_whole(sid.read(paths, "CH1", "CH2"))
    assert_whole(sid.read(paths, 4, 9, time=3))


@pytest.mark.parametrize(
    "header",
    [
        ["Time,FV101,TT102", ",Steam valve,Outlet temperature", ",%,C"],
        ["Plant export", "Tag,FV101,TT102", "Description,Steam valve,", "Units,%,degC"],
        ["Time,FV101,TT102", "Units,kg/h,C", "Min,0.0,-10.5", "Max,100.0,250.5"],
        ['Time,FV101,"TT102\n(C)"', ',"Steam\nvalve",Outlet', ",%,C"],
        [",FV101,TT102", ",Steam valve,Outlet temperature", ",Nm3/h,mbar"],
    ],
)
def test_a_historians_header_rows(saved, header):
    path = saved([*header, *rows("{t},{u},{y}", STAMPS)])
    assert_whole(sid.read(path, "FV101", "TT102"), 60)
    assert sid.read(path, 1, 2).inputs == ("FV101",)


def test_a_historians_tags_each_with_its_own_stamps(saved):
    later = [f"{left},{right}" for left, right in zip(STAMPS[2:], Y[2:], strict=True)] + [","] * 2
    path = saved(["Timestamp,u,Timestamp,y", *beside(rows("{t},{u}", STAMPS), later)])
    for time in (None, "Timestamp"):
        data = sid.read(path, "u", "y", time)
        np.testing.assert_array_equal([data.u, data.y], [U[2:], Y[2:]])


@pytest.mark.parametrize(
    "start",
    [
        ["5,7"],
        ["3.1.25,0.5,1.5"],
        ["", "\x1b[0m boot v1.2", "Calibrating, please wait", "Offset: 12"],
        ["ready", "2.5"],
    ],
)
def test_whatever_comes_before_a_serial_log_is_skipped_and_said(saved, start):
    data = sid.read(saved([*start, *rows("{u},{y},25.5")]), 0, 1, dt=DT)
    assert_whole(data)
    assert repr(data).count("Skipped") == 1


@pytest.mark.parametrize("separator", [",", " ", "\t"])
@pytest.mark.parametrize("at", [1, 2, 17, N - 1])
@pytest.mark.parametrize("message", ["sensor ready", "Error: lost 3 bytes and will try again"])
def test_a_message_is_a_gap_unless_the_clock_shows_none(saved, separator, at, message):
    lines = rows(separator.join(["{t:.3f}", "{u}", "{y}"]))
    path = saved([*lines[:at], message, message, *lines[at:]])
    assert_whole(sid.read(path, 1, 2, time=0))
    data = sid.read(path, 1, 2, dt=DT)
    np.testing.assert_array_equal(data.y, np.insert(Y, at, np.nan))
    assert f"row {at + 1}" in repr(data)


def test_a_long_message_deep_in_a_log(saved):
    lines = ["u y", *["0.5 1.5"] * 1200, "the sensor has been started again", "2.5 3.5"]
    np.testing.assert_array_equal(sid.read(saved(lines), "u", "y").y[-3:], [1.5, np.nan, 3.5])


def test_runs_that_follow_each_other_are_refused_by_their_line(saved):
    run = rows("{t:.3f}\t{u}\t{y}")
    lines = ["time\tV(in)\tV(out)", "Step Information: R=1k", *run, "Step Information: R=2k", *run]
    with pytest.raises(ValueError, match="row 43, 'Step Information: R=2k', starts another run"):
        sid.read(saved(lines), "V(in)", "V(out)")
    assert_whole(sid.read(saved(lines[:42]), "V(in)", "V(out)"))


@pytest.mark.parametrize(
    "form",
    [
        "pwm: {u}%, speed: {y}rpm, supply: 12.1V",
        "pwm:{u}\tspeed:{y}",
        "{k} pwm={u} speed={y}",
        "pwm = {u} V speed = {y} rad/s",
        "motor load: 3 pwm: {u} other thing: 1 speed: {y}",
        "pwm: {u}\nspeed: {y}",
        '{{"pwm": {u}, "speed": {y}}}',
    ],
)
def test_labelled_lines(saved, form):
    data = sid.read(saved(["eed: 0.25", "Starting v1.2 now", *rows(form)]), "pwm", "speed", dt=DT)
    assert_whole(data)
    assert "Skipped 2 lines" in repr(data)


def test_labelled_lines_with_a_message_and_a_clock(saved):
    lines = rows("t: {k}ms, pwm: {u}, speed: {y}")
    path = saved([*lines[:9], "restarting", *lines[9:]])
    assert_whole(sid.read(path, "pwm", "speed"), 0.001)
    assert np.isnan(sid.read(path, "pwm", "speed", dt=1).y[9])


@pytest.mark.parametrize(
    ("header", "form"), [("pwm,speed", "{u},{y}"), ("hello", "pwm: {u} speed: {y}")]
)
def test_a_serial_monitors_stamps_are_the_clock(saved, header, form):
    lines = [f"12:00:00.000 -> {header}", *rows("12:00:{k:02}.250 -> " + form)]
    assert_whole(sid.read(saved(lines), "pwm", "speed"), 1)


@given(
    st.dictionaries(
        st.integers(0, N - 1), st.sampled_from(['"', '"6 in', '6" pipe', '"a, b"', '"two\nlines"'])
    ),
    st.booleans(),
)
def test_no_quote_swallows_a_row(tmp_path_factory, remarks, first):
    path = tmp_path_factory.mktemp("quotes") / "a.csv"
    form = "{2},{0},{1}\n" if first else "{0},{1},{2}\n"
    lines = [
        form.format(u, y, remarks.get(k, "ok")) for k, (u, y) in enumerate(zip(U, Y, strict=True))
    ]
    path.write_text(form.format("u", "y", "note") + "".join(lines))
    assert_whole(sid.read(path, "u", "y"), True)


def test_a_workbooks_errors_are_those_of_its_csv_copy(tmp_path):
    book = openpyxl.Workbook()
    for row in [("u", "y"), *zip(U, Y, strict=True)]:
        book.active.append(row)
    book.active["A10"] = book.active["B10"] = "#N/A"
    book.save(tmp_path / "a.xlsx")
    data = sid.read(tmp_path / "a.xlsx", "u", "y")
    np.testing.assert_array_equal(data.y, np.where(np.arange(N) == 8, np.nan, Y))
    book.active["B20"] = "#DIV/0!"
    book.save(tmp_path / "a.xlsx")
    with pytest.raises(ValueError, match="row 20 of column y holds '#DIV/0!'"):
        sid.read(tmp_path / "a.xlsx", "u", "y")


@pytest.mark.parametrize("names", [("Δp", "θ"), ("Ток", "Угол"), ("Höhe", "µ"), ("流量", "温度")])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_names_in_any_script(saved, names, encoding):
    path = saved([",".join(["t [μs]", *names]), *rows("{k},{u},{y}")], encoding=encoding)
    assert_whole(sid.read(path, *names), 1e-6)


def test_a_header_behind_a_comment_mark_is_found_as_written(saved):
    assert_whole(sid.read(saved(["%time,u,y", *rows("{t:.3f},{u},{y}")]), "u", "y", time="%time"))


def lvm(x_columns, *segments):
    head = [
        "LabVIEW Measurement\t",
        "Separator\tTab",
        "Decimal_Separator\t.",
        f"X_Columns\t{x_columns}",
    ]
    return [*head, "***End_of_Header***\t", *(line for part in segments for line in part)]


def segment(lines, steps=(DT, DT), start=0.0, second=0.0, names=("u", "y")):
    def each(label, value):
        return "\t".join([label, *[str(value)] * len(steps), ""])

    return [
        "\t",
        f"Channels\t{len(steps)}" + "\t" * len(steps),
        each("Date", "2024/02/01"),
        each("Time", f"10:00:{second:09.6f}"),
        each("X0", start),
        "\t".join(["Delta_X", *map(str, steps), ""]),
        "***End_of_Header***\t\t",
        "\t".join(["X_Value", *names, "Comment"]),
        *lines,
    ]


def test_labviews_times_outrank_its_step(saved):
    lines = lvm("One", segment(rows("{t:.6f}\t{u}\t{y}"), steps=(1, 1)))
    assert_whole(sid.read(saved(lines, "a.lvm"), "u", "y"))


def test_labviews_step_for_each_channel(saved):
    lines = [*rows("\t1.5\t{u}\t{y}"), *["\t2.5"] * 40]
    path = saved(lvm("No", segment(lines, (0.001, DT, DT), names=("fast", "u", "y"))), "a.lvm")
    assert_whole(sid.read(path, "u", "y"))
    with pytest.raises(ValueError, match="give resample"):
        sid.read(path, "fast", "y")
    np.testing.assert_allclose(sid.read(path, "fast", "y", resample=DT).y, Y)


@pytest.mark.parametrize("placed_by", ["X_Value", "X0", "Time"])
def test_labviews_segments_are_joined_and_a_pause_is_a_gap(saved, placed_by):
    places = np.r_[:20, 25:45]
    timed = placed_by == "X_Value"
    lines = rows("{t:.6f}\t{u}\t{y}" if timed else "\t{u}\t{y}", DT * places)
    segments = [
        segment(lines[k : k + 10], **{"start" if placed_by == "X0" else "second": DT * places[k]})
        for k in range(0, N, 10)
    ]
    data = sid.read(saved(lvm("One" if timed else "No", *segments), "a.lvm"), "u", 2)
    assert (len(data), data.dt) == (45, DT)
    np.testing.assert_array_equal([data.u[places], data.y[places]], [U, Y])
