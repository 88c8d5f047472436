import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import signal

import sysid_subspace as sid
from sysid_subspace.estimation import probing
from sysid_subspace.signals.frozen import frozen_stretches

DT = 0.001
TIME = DT * np.arange(3001)


@given(st.floats(0.3, 12), st.floats(0.001, 0.2))
def test_a_sine_keeps_its_size_and_its_phase(ratio, cycles):
    hertz = cycles / (DT * max(ratio, 1))
    wave = np.sin(2 * np.pi * hertz * TIME + 1)
    data = sid.Data(wave, 1e6 + wave, DT).resample(ratio * DT)
    assert data.dt == ratio * DT
    assert TIME[-1] - data.dt < data.time[-1] <= TIME[-1] + 1e-8
    truth = np.sin(2 * np.pi * hertz * data.time + 1)
    np.testing.assert_allclose(data.u[10:-10], truth[10:-10], atol=0.01)
    np.testing.assert_allclose(data.y - 1e6, data.u, atol=1e-6)


@pytest.mark.parametrize("ratio", [2.5, 4, 10])
@pytest.mark.parametrize("cycles", [0.52, 0.85, 1.0])
def test_what_the_new_rate_cannot_hold_does_not_alias(ratio, cycles):
    wave = np.cos(2 * np.pi * cycles / (ratio * DT) * TIME)
    assert abs(sid.Data(wave, wave, DT).resample(ratio * DT).y[10:-10]).max() < 0.003


def test_the_ends_keep_their_slope():
    np.testing.assert_allclose(
        sid.Data(TIME, TIME, DT).resample(0.0075).y, 0.0075 * np.arange(401), atol=1e-6
    )


@pytest.mark.parametrize("ratio", [2.5, 8])
def test_the_frequency_response_is_kept(ratio):
    b, a = signal.butter(2, 0.2 / ratio)
    u = np.random.default_rng(0).normal(size=100_000)
    data = sid.Data(u, signal.lfilter(b, a, u), DT).resample(ratio * DT)
    hertz, cross = signal.csd(data.u, data.y, 1 / data.dt, nperseg=512)
    band = (hertz > 0) & (hertz <= 0.2 / data.dt)
    response = cross / signal.welch(data.u, 1 / data.dt, nperseg=512)[1]
    _, truth = signal.freqz(b, a, hertz[band], fs=1 / DT)
    np.testing.assert_allclose(response[band], truth, rtol=0.02)


def test_a_plant_identified_after_resampling_has_the_same_response():
    b, a = signal.butter(2, 0.03)
    u = np.random.default_rng(0).normal(size=8000)
    noise = 1e-4 * np.random.default_rng(1).normal(size=8000)
    data = sid.Data(u, signal.lfilter(b, a, u) + noise, DT).resample(5 * DT)
    plant = sid.identify(data, y_lags=4, u_lags=4, dimension=0).linearize(u=0.0)
    hertz = np.linspace(0.01, 0.2, 20) / data.dt
    _, truth = signal.freqz(b, a, hertz, fs=1 / DT)
    np.testing.assert_allclose(plant(np.exp(2j * np.pi * hertz * data.dt)), truth, rtol=0.02)


def test_the_filter_is_not_taken_for_feedback():
    rng = np.random.default_rng(0)
    u = np.repeat(rng.normal(size=1000), 15)
    y = signal.lfilter([0, 0.05], [1, -0.95], u) + 0.01 * rng.normal(size=len(u))
    data = sid.Data(u, y, DT).resample(10 * DT)[:1400]
    assert not probing.prepared([data], 20, 0, False)[0].feedback


def test_gaps_stay_gaps():
    u, y = np.sin(9 * TIME), np.cos(9 * TIME)
    y[:12] = y[1001:1100] = u[2002] = np.nan
    data = sid.Data(u, y, DT).resample(0.01)
    assert np.flatnonzero(np.isnan(data.y)).tolist() == [0, 1, *range(101, 110)]
    assert np.flatnonzero(np.isnan(data.u)).tolist() == [200]
    np.testing.assert_allclose(
        data.y[~np.isnan(data.y)], np.cos(9 * data.time)[~np.isnan(data.y)], atol=0.01
    )


def test_a_pause_in_an_uneven_clock_is_a_gap():
    times = np.cumsum(np.random.default_rng(0).exponential(size=500))
    times[250:] += 100
    frame = pd.DataFrame({"t": times, "u": np.sin(times / 20), "y": np.cos(times / 20)})
    data = sid.Data.from_frame(frame, "u", "y", resample=2)
    at = times[0] + data.time
    np.testing.assert_array_equal(np.isnan(data.y), (at > times[249]) & (at < times[250]))


def test_a_solvers_step_at_an_event_does_not_ring():
    times = np.sort(np.r_[:100, 50 + 1e-9, 70])
    frame = pd.DataFrame({"t": times, "u": 1.0 * (times > 50), "y": times})
    data = sid.Data.from_frame(frame, "u", "y", resample=0.5)
    assert -0.1 < data.u.min() < data.u.max() < 1.1


def test_a_slow_input_is_held_if_it_jumps_and_interpolated_if_it_is_smooth(saved):
    levels = np.repeat(np.random.default_rng(0).normal(size=60), 5)
    smooth = np.sin(np.arange(300) / 20)
    lines = [
        f"{k / 10},{levels[k]},{smooth[k]},{k}" if k % 5 == 0 else f"{k / 10},,,{k}"
        for k in range(300)
    ]
    path = saved(["t,levels,smooth,y", *lines])
    assert "levels is empty in 80% of the samples" in repr(sid.read(path, "levels", "y"))
    for data in (
        sid.read(path, ["levels", "smooth"], "y", resample=0.1),
        sid.read(path, ["levels", "smooth"], "y").resample(0.1),
    ):
        np.testing.assert_allclose(data.u[:, 0], levels, atol=1e-9)
        np.testing.assert_allclose(data.u[:296, 1], smooth[:296], atol=1e-3)
        assert "empty in" not in repr(data)


def test_an_input_logged_only_when_it_changes(saved):
    changes = saved(["t,u", "0,1.5", "0.7,-1.5", "1.0,2.5", "2.2,0.5"], "u.csv")
    fast = saved(["t,y", *(f"{k / 10},{k}" for k in range(30))], "y.csv")
    data = sid.read([changes, fast], "u", "y", resample=0.1)
    np.testing.assert_allclose(data.u, np.repeat([1.5, -1.5, 2.5, 0.5], [7, 3, 12, 8]), atol=1e-9)


def test_files_at_different_rates_meet_with_no_delay(saved):
    def log(name, times):
        stamps = 1_700_000_000_000 + times
        lines = (f"{s},{np.sin(t / 200)}" for s, t in zip(stamps, times, strict=True))
        return saved([f"timestamp,{name}", *lines], f"{name}.csv")

    data = sid.read(
        [log("u", np.arange(0, 5000, 4)), log("y", np.arange(133, 6000, 30))],
        "u",
        "y",
        resample=0.02,
    )
    truth = np.sin((0.133 + data.time) / 0.2)
    np.testing.assert_allclose([data.u[:-1], data.y[:-1]], [truth[:-1]] * 2, atol=2e-3)


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        (1.0, 0, "positive"),
        (1.0, 500, "less than one step"),
        (1.0, 1e-9, "limit"),
        (True, 0.1, "counts in samples"),
    ],
)
def test_a_bad_sampling_time_names_its_cause(old, new, cause):
    with pytest.raises(ValueError, match=cause):
        sid.Data(np.arange(99), np.arange(99), old).resample(new)


def test_the_plot_shows_every_signal_and_samples_that_stand_alone():
    u = np.where(np.arange(50) % 5, np.nan, np.arange(50))
    axes = sid.Data(u, np.c_[TIME[:50], -TIME[:50]], 0.5, "$u$", ["a", "b"]).plot()
    assert [ax.get_ylabel() for ax in axes] == [r"\$u\$", "a", "b"]
    np.testing.assert_array_equal(axes[0].lines[1].get_ydata(), np.arange(0, 50, 5))
    np.testing.assert_array_equal(
        axes[2].lines[0].get_xydata(), np.c_[np.arange(50) / 2, -TIME[:50]]
    )


@given(st.integers(0, 400), st.integers(12, 90))
def test_a_frozen_stretch_is_found_exactly(start, length):
    values = np.random.default_rng(start).normal(size=500)
    values[start : start + length] = values[start]
    assert frozen_stretches(values) == [slice(start, start + length)]


def test_steps_coarse_sensors_and_gaps_are_not_frozen():
    rng = np.random.default_rng(0)
    assert frozen_stretches(np.repeat(rng.normal(size=40), rng.integers(5, 80, 40))) == []
    assert frozen_stretches(np.round(20 * np.sin(np.arange(2000) / 100))) == []
    assert frozen_stretches(np.r_[rng.normal(size=200), np.full(50, np.nan)]) == []
