import tracemalloc

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import sysid_subspace as sid


def record(times, name="time", **options):
    """A record on these times, whose input counts the rows."""
    rows = np.arange(len(times), dtype=float)
    return sid.Data.from_frame(
        pd.DataFrame({name: times, "u": rows, "y": -rows}), "u", "y", **options
    )


def assert_even(data, count, dt):
    np.testing.assert_array_equal(data.u, np.arange(count))
    assert data.dt == pytest.approx(dt, rel=1e-8)


@given(st.integers(10**9, 2 * 10**9), st.sampled_from([0, 3, 6, 9]), st.integers(1, 99))
def test_unix_time_in_any_unit(start, digits, step):
    times = start * 10**digits + step * 10 ** max(digits - 3, 0) * np.arange(40)
    data = record(times, "timestamp")
    assert_even(data, 40, step / 1000 if digits else step)
    assert "Unix time" in repr(data)


@pytest.mark.parametrize(("start", "step"), [(8_000_000, 4000), (0, 250), (1_700_000_000, 4000)])
def test_a_counter_in_doubt_asks_for_its_unit(start, step):
    times = start + step * np.arange(30)
    with pytest.raises(ValueError, match="time_unit"):
        record(times)
    assert_even(record(times, time_unit="us"), 30, step * 1e-6)
    assert_even(record(times, time_unit=1 / 32768), 30, step / 32768)
    assert_even(record(times, time="time", dt=0.5), 30, 0.5)


@pytest.mark.parametrize("step", [0.02, 1, 10, 60, 300, 3600, 250.0])
def test_assumed_seconds_are_said_once(step):
    data = record(step * np.arange(30))
    assert_even(data, 30, step)
    assert repr(data[5:]).count("seconds are assumed") == 1
    assert record(step * np.arange(30), "time (s)").notes == ()


def test_time_unit_is_checked():
    with pytest.raises(ValueError, match="time_unit must be"):
        record(np.arange(9), time_unit="fortnights")
    with pytest.raises(ValueError, match="name it with time"):
        record(np.arange(9), "x", time_unit="ms")
    with pytest.raises(ValueError, match="contradicts"):
        record(np.arange(9), time_unit="ms", dt=1)
    assert_even(record(45000 + np.arange(30) / 1440, time_unit="days"), 30, 60)


@pytest.mark.parametrize(
    "form",
    [
        "%y/%m/%d %H:%M:%S",
        "%y-%m-%d %H:%M:%S",
        "%d.%m.%y %H:%M:%S",
        "%m/%d/%y %I:%M:%S %p",
        "%d-%b-%y %H:%M:%S",
        "%Y/%m/%d %H:%M:%S,%f",
        "%Y-%m-%d %H:%M:%S UTC",
        "%d/%m/%Y %H:%M:%S+01:00",
        "%a %b %d %H:%M:%S %Y",
        "%Y%m%d%H%M%S",
        "%y%m%d%H%M%S",
        "%Y%m%dT%H%M%S",
        "%Y%m%d_%H%M%S",
        "%Y%m%d %H:%M:%S",
        "%H:%M:%S",
        "%I:%M:%S %p",
        "%H%M%S",
    ],
)
def test_stamps_across_midnight(saved, form):
    stamps = pd.date_range("2024-03-05 23:55", periods=120, freq="5s").strftime(form)
    path = saved(["time;u;y", *(f"{stamp};{k};0.5" for k, stamp in enumerate(stamps))])
    assert_even(sid.read(path, "u", "y"), 120, 5)


def test_months_are_not_taken_for_days():
    data = record(pd.date_range("2024-01-01", periods=49, freq="MS").strftime("%d/%m/%Y"))
    assert (len(data), data.dt) == (49, pytest.approx(365.25 / 12 * 86400, rel=0.005))
    assert "dates are read" in repr(record([f"01/{k:02}/2024" for k in range(1, 9)]))


def test_a_date_column_beside_the_time_of_day(saved):
    stamps = pd.date_range("2024-03-05 20:00", periods=40, freq="10min").strftime("%d/%m/%Y,%H:%M")
    path = saved(["Date,Time,u,y", *(f"{stamp},{k},0.5" for k, stamp in enumerate(stamps))])
    assert_even(sid.read(path, "u", "y"), 40, 600)


def test_the_time_indexes_of_pandas(tmp_path):
    frame = pd.DataFrame(
        {"u": np.arange(20), "y": 0.5}, pd.period_range("2024", periods=20, freq="min")
    )
    assert_even(sid.Data.from_frame(frame, "u", "y"), 20, 60)
    frame.index = pd.to_timedelta(np.arange(20) / 4, "s").rename("time")
    frame.to_csv(tmp_path / "a.csv")
    assert_even(sid.read(tmp_path / "a.csv", "u", "y"), 20, 0.25)


@given(st.integers(0, 1000), st.sampled_from([0.01, 0.004, 1 / 30, 2.5]), st.floats(0.01, 0.24))
def test_jitter_leaves_the_round_sampling_time(seed, dt, jitter):
    times = dt * (np.arange(600) + np.random.default_rng(seed).uniform(-jitter, jitter, 600))
    data = record(times)
    assert (len(data), data.dt) == (600, dt)


def test_a_clock_that_is_truly_off_is_not_rounded():
    times = 0.010015 * np.arange(9000) + np.random.default_rng(0).uniform(0, 0.002, 9000)
    assert record(times).dt == pytest.approx(0.010015, rel=1e-4)


def with_events():
    times = np.arange(600.0)
    return np.sort(np.append(times, times[::40] + 1e-9))


@pytest.mark.parametrize(
    "times",
    [
        np.cumsum(np.tile(np.repeat([0.5, 1.0], [70, 130]), 3)),
        np.cumsum(np.tile(np.repeat([0.8, 1.0], 50), 6)),
        np.cumsum(1 + 0.3 * np.sin(np.arange(600) / 8)),
        np.cumsum(np.random.default_rng(0).uniform(0.45, 1.55, 2000)),
        with_events(),
    ],
    ids=["two steps", "two close steps", "smooth", "random", "events"],
)
def test_a_variable_step_is_refused_and_resample_reads_it(times):
    frame = pd.DataFrame({"t": times, "u": np.sin(times / 9), "y": np.cos(times / 7)})
    with pytest.raises(ValueError, match=r"not evenly sampled.*resample"):
        sid.Data.from_frame(frame, "u", "y")
    data = sid.Data.from_frame(frame, "u", "y", resample=1.0)
    np.testing.assert_allclose(data.y[5:-5], np.cos((times[0] + data.time[5:-5]) / 7), atol=2e-3)


def test_a_slow_wander_is_said():
    assert "wanders" in repr(record(np.cumsum(1 + 0.03 * np.sin(np.arange(900) / 50))))


@pytest.mark.parametrize(
    ("times", "dt"),
    [
        ([float(f"{t:.2e}") for t in -0.025 + 2.5e-5 * np.arange(2000)], 2.5e-5),
        (np.arange(3, 300) // 10, 0.1),
    ],
    ids=["three digits", "whole seconds"],
)
def test_a_clock_too_coarse_for_its_samples(times, dt):
    assert_even(record(times), len(times), dt)
    assert len(record(times, resample=2 * dt)) == (len(times) + 1) // 2


def test_a_coarse_clock_with_a_pause_is_not_taken_as_even():
    with pytest.raises(ValueError, match="stands still"):
        record(np.r_[:100, 300:400] // 10)


def test_a_stale_first_row_and_a_cut_last_one_are_skipped_and_said():
    data = record([2.4, *np.arange(1, 39) / 10, 3.0], "time (s)")
    assert (data.u.tolist(), data.dt, len(data.notes)) == (list(range(1, 39)), 0.1, 2)


def test_a_long_clock_in_seconds_is_not_spelled_out_as_times_of_day(tmp_path):
    """Its first rows would pass for 00:00:00 and so on. Spelling all takes far more memory."""
    peaks = []
    for step in (0.02, 0.25):  # only the second reaches five digits
        times = step * np.arange(50_000)
        np.savetxt(
            tmp_path / "a.csv", np.c_[times, times % 3, times % 7], "%.2f", header="time u y"
        )
        sid.read(tmp_path / "a.csv", "u", "y")
        tracemalloc.start()
        assert sid.read(tmp_path / "a.csv", "u", "y").dt == step
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 1.1 * peaks[0]
