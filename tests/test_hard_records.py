"""Awkward records end in a sound model, or in a message that names the cause."""

import numpy as np
import pytest
from scipy.signal import lfilter

import sysid_subspace as sid

ESTIMATORS = pytest.mark.parametrize("estimate", [sid.identify, sid.identify_wiener_hammerstein])
RNG = np.random.default_rng(0)
U, FRESH, NOISE = RNG.normal(size=(3, 1200))


def plant(u, pole=0.8, delay=1):
    y = lfilter([0] * delay + [1], [1, -pole], np.tanh(u))
    return y * np.sqrt(1 - pole**2) / 0.63  # of about unit variance


Y = plant(U) + 0.02 * NOISE
SPIKES = 30 * (RNG.random(1200) < 0.01)
HOLES = np.where(RNG.random(1200) < 0.1, np.nan, 0)


@ESTIMATORS
@pytest.mark.parametrize(
    ("u", "y", "truth", "error"),
    [
        pytest.param(U[:60], Y[:60], plant(FRESH), 0.15, id="short"),
        pytest.param(U, np.round(4 * Y) / 4, plant(FRESH), 0.03, id="quantised"),
        pytest.param(U, Y + np.linspace(-0.3, 0.3, 1200), plant(FRESH), 0.03, id="drift"),
        pytest.param(U, Y + SPIKES, plant(FRESH), 0.02, id="outliers"),
        pytest.param(U, Y + HOLES, plant(FRESH), 0.02, id="missing outputs"),
        pytest.param(
            U, plant(U, delay=90) + 0.02 * NOISE, plant(FRESH, delay=90), 0.02, id="long delay"
        ),
        pytest.param(U, plant(U, 0.99) + 0.02 * NOISE, plant(FRESH, 0.99), 0.03, id="oversampled"),
    ],
)
@pytest.mark.filterwarnings("ignore:rho leaves")
def test_a_sound_model(estimate, u, y, truth, error):
    run = estimate(sid.Data(u, y)).simulate(FRESH, truth[:150])
    assert np.sqrt(np.mean((run - truth)[150:] ** 2)) < error


@ESTIMATORS
def test_a_step_gives_the_step_response_and_says_how_little_that_is(estimate):
    u = 1.0 * (np.arange(200) >= 10)
    model = estimate(sid.Data(u, plant(u) + 0.02 * NOISE[:200]))
    assert "little excitation" in repr(model)
    assert model.baseline is model
    np.testing.assert_allclose(model.simulate(u), plant(u), atol=0.06)


@ESTIMATORS
def test_unrelated_signals_give_no_confident_answer(estimate):
    model = estimate(sid.Data(U, NOISE))
    assert model.baseline is model
    assert "next to nothing" in repr(model)


@ESTIMATORS
@pytest.mark.parametrize(
    ("u", "y", "cause"),
    [
        (U[:12], Y[:12], "too few samples"),
        (0 * U, Y, "u is constant"),
        (U, 0 * Y, "y is constant"),
        (U, np.nan * Y, "y has no values"),
        (np.sin(0.3 * np.arange(1200)), Y, "single sine"),
        (np.where(np.arange(1200) % 3, U, np.nan), Y, "too few samples"),
        (np.column_stack([U, 2 * U]), Y, "linearly dependent|one input"),
    ],
)
def test_a_named_cause(estimate, u, y, cause):
    with pytest.raises(ValueError, match=cause):
        estimate(sid.Data(u, y))


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"y_lags": [0, 1]}, "at least 1"),
        ({"u_lags": []}, "no lag"),
        ({"y_lags": 1, "u_lags": [1], "dimension": 3}, "dimension 3"),
        ({"y_lags": 150, "u_lags": 150}, "limit"),
    ],
)
def test_bad_options_name_their_cause(options, cause):
    with pytest.raises(ValueError, match=cause):
        sid.identify(sid.Data(U, Y), **options)
