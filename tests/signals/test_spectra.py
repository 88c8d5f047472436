import pickle

import control
import matplotlib.pyplot as plt
import numpy as np
import pytest
from scipy import signal

import sysid_subspace as sid

N = 4000
TIME = np.arange(N)
WHITE = sid.excitation.gaussian(N, rng=0)
STEPS = np.repeat(WHITE[:20], N // 20)
FAST = [0, 0.5], [1, -0.5]
SLOW = [0, 0.01], [1, -0.99]
RESONANT = [0, 0.1], [1, -2 * 0.998 * np.cos(0.4), 0.998**2]  # a damping of 0.005
INTEGRATING = [0, 0.01], np.convolve([1, -1], [1, -0.9])
DELAYED = [*[0] * 200, 0.1], [1, -0.9]


def record(plant, u, noise=0.01):
    y = signal.lfilter(*plant, u)
    return sid.Data(u, 5 + y + noise * y.std() * sid.excitation.gaussian(len(u), rng=1))


def errors(response, plant):
    """Relative, in gain and phase together, wherever the coherence claims a good estimate."""
    true = signal.freqz(*plant, response.omega * response.dt)[1]
    return abs(response.frdata[0, 0] / true - 1)[response.coherence > 0.9]


@pytest.mark.parametrize(
    ("plant", "u", "least"),
    [
        (SLOW, WHITE, 200),
        (RESONANT, WHITE, 150),
        (INTEGRATING, WHITE, 80),
        (DELAYED, WHITE, 200),
        (SLOW, STEPS, 40),
        (INTEGRATING, STEPS, 15),
        (DELAYED, STEPS, 80),
        (SLOW, np.heaviside(TIME - 60, 0), 60),
        (RESONANT, sid.excitation.chirp(N, (0, 0.2)), 150),
        (FAST, WHITE[:100], 30),
    ],
)
def test_known_plants_are_matched_where_the_coherence_is_high(plant, u, least):
    response = sid.frequency_response(record(plant, u))
    found = errors(response, plant)
    assert len(found) >= least
    assert np.median(found) < 0.05
    assert found.max() < 0.35
    assert ((response.coherence >= 0) & (response.coherence <= 1)).all()


@pytest.mark.parametrize("u", [WHITE, STEPS])
def test_the_frequencies_reach_below_a_slow_plants_corner(u):
    assert sid.frequency_response(record(SLOW, u)).magnitude[0] == pytest.approx(0.93, abs=0.06)


def test_a_light_damping_is_resolved():
    peak = abs(signal.freqz(*RESONANT, [0.4])[1][0])
    assert sid.frequency_response(record(RESONANT, WHITE)).magnitude.max() > 0.85 * peak


def test_a_multisine_gives_the_band_or_the_lines_that_it_excites():
    u = sid.excitation.multisine(2 * N, (0.02, 0.1), rng=0)[:N]
    response = sid.frequency_response(record(RESONANT, u))
    assert response.omega[[0, -1]] / (2 * np.pi) == pytest.approx([0.02, 0.1], rel=0.1)
    assert errors(response, RESONANT).max() < 0.1

    lines = 2 * np.pi * np.array([7, 17, 41, 97, 211]) / 1000
    response = sid.frequency_response(record(FAST, np.sin(np.outer(TIME, lines) + 1).sum(axis=1)))
    assert abs(response.omega[:, None] - lines).min(axis=0).max() < 2 * np.pi / N
    assert errors(response, FAST).max() < 0.1


def test_leakage_is_not_taken_for_excitation():
    response = sid.frequency_response(record(FAST, np.sin(0.3 * TIME)))
    assert response.omega == pytest.approx(0.3, abs=0.01)
    u = np.tile(sid.excitation.multisine(200, rng=0), 10)
    assert sid.frequency_response(record(FAST, u)).omega[0] == pytest.approx(np.pi / 100, rel=0.01)


def test_it_agrees_with_welchs_method_on_a_noisy_record():
    data = record(FAST, sid.excitation.gaussian(50_000, rng=0), noise=0.7)
    response = sid.frequency_response(data)
    f, cross = signal.csd(data.u, data.y, fs=2 * np.pi)
    gain = np.interp(response.omega, f, cross / signal.welch(data.u, fs=2 * np.pi)[1])
    coherence = np.interp(response.omega, *signal.coherence(data.u, data.y, fs=2 * np.pi))
    high = response.omega > 0.1
    assert len(response.omega) <= 400
    assert np.median(abs(response.frdata[0, 0] / gain - 1)[high]) < 0.08
    assert abs(np.mean((response.coherence - coherence)[high])) < 0.02


def test_an_unrelated_output_has_no_coherence():
    response = sid.frequency_response(sid.Data(WHITE, sid.excitation.gaussian(N, rng=1)))
    assert response.coherence.mean() < 0.05


def test_correlated_inputs_with_their_own_delays_and_units_are_told_apart():
    other = 1e6 * (0.7 * WHITE + sid.excitation.gaussian(N, rng=2))
    plants = [[FAST, DELAYED], [RESONANT, SLOW], [DELAYED, FAST]]
    Y = [signal.lfilter(*a, WHITE) + signal.lfilter(*b, other) / 1e6 for a, b in plants]
    response = sid.frequency_response(sid.Data(np.c_[WHITE, other], np.transpose(Y)))
    assert response.coherence.shape == (3, len(response.omega))
    true = np.array([[signal.freqz(*p, response.omega)[1] for p in row] for row in plants])
    found = response.frdata * np.array([1, 1e6])[:, None]
    assert np.median(abs(found / true - 1), axis=-1).max() < 0.02


def test_gaps_codes_and_several_records_are_taken():
    whole = record(RESONANT, WHITE)
    y = whole.y.copy()
    y[::37], y[1000:1100], y[-3:] = np.nan, -9999, np.nan
    pieces = [whole[start : start + 100] for start in range(0, N, 100)]
    for data in sid.Data(WHITE, y), [*pieces, whole[:5]]:
        found = errors(sid.frequency_response(data), RESONANT)
        assert len(found) > 10
        assert found.max() < 0.2


def test_a_slower_logger_limits_the_frequencies():
    y = np.where(TIME % 10 == 0, record(SLOW, STEPS).y, np.nan)
    response = sid.frequency_response(sid.Data(STEPS, y))
    assert response.omega[-1] < np.pi / 10
    assert np.median(errors(response, SLOW)) < 0.03


@pytest.mark.parametrize("dt", [0.01, True])
def test_python_control_takes_it_and_it_pickles(dt):
    data = sid.Data(WHITE[:300], record(FAST, WHITE[:300]).y, dt, "rig.volts", "angle")
    response = pickle.loads(pickle.dumps(sid.frequency_response(data)))
    assert isinstance(response, control.FrequencyResponseData)
    assert (response.input_labels, response.output_labels) == (["rig_volts"], ["angle"])
    assert repr(response.dt) == repr(dt)
    assert response.coherence.shape == response.omega.shape
    assert errors(response, FAST).max() < 0.05
    plot = control.bode_plot(response)
    assert plot.lines[0, 0][0].get_ydata() == pytest.approx(response.magnitude)
    plt.close(plot.figure)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (record(FAST, WHITE[:44]), "has 44, and 45 would do"),
        ([record(FAST, WHITE[:8])] * 150, "too few samples"),
        (sid.Data(np.ones(N), WHITE), "u is constant"),
        ([sid.Data(np.full(99, level), WHITE[:99]) for level in (0, 1)], "within each stretch"),
        (sid.Data(np.c_[WHITE, 2 * WHITE], STEPS), "u1, u2 move together"),
    ],
)
def test_a_record_that_shows_no_response_is_refused(data, message):
    with pytest.raises(ValueError, match=message):
        sid.frequency_response(data)
