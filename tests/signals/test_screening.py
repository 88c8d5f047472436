import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.signal import lfilter

import sysid_subspace as sid
from sysid_subspace.signals.screening import screened

U, NOISE = np.random.default_rng(0).normal(size=(2, 600))
Y = lfilter([0, 0.2], [1, -0.8], U) + 0.02 * NOISE


@given(st.sampled_from([-999, 9999, -9999.9, 32767, 9.9e37]), st.integers(0, 599), st.booleans())
def test_a_loggers_code_becomes_a_gap(code, row, in_input):
    u, y = U.copy(), Y.copy()
    (u if in_input else y)[row] = code
    record, (note,) = screened(sid.Data(u, y))
    assert np.flatnonzero(np.isnan(record.u if in_input else record.y)).tolist() == [row]
    assert f"row {row}" in note


@pytest.mark.parametrize(
    ("u", "y"),
    [
        pytest.param(np.repeat(U[:10], 60), Y, id="long holds"),
        pytest.param(U, Y.clip(-0.2, 0.2), id="a clipped sensor"),
        pytest.param(U, np.round(4 * Y), id="a coarse sensor"),
        pytest.param(5.0 * (np.arange(600) % 150 == 0), Y, id="rare pulses"),
        pytest.param(255.0 * (U > 0), Y, id="full scale"),
    ],
)
def test_real_signal_is_kept(u, y):
    data = sid.Data(u, y)
    assert screened(data) == (data, [])


def test_a_frozen_sensor_is_set_aside():
    y = Y.copy()
    y[200:280] = y[200]
    record, (note,) = screened(sid.Data(U, y))
    assert np.flatnonzero(np.isnan(record.y)).tolist() == list(range(201, 280))
    assert "frozen at rows 200:280" in note


def test_an_input_that_froze_with_it_is_set_aside_too():
    u, y = np.repeat(U[:40], 15), Y.copy()
    u[200:280], y[200:280] = u[200], y[200]
    record, _ = screened(sid.Data(u, y))
    assert np.flatnonzero(np.isnan(record.u)).tolist() == list(range(201, 280))


def test_signals_at_different_rates():
    record, (note,) = screened(sid.Data(U, np.repeat(Y[::5], 5)))
    np.testing.assert_array_equal(record.y[~np.isnan(record.y)], Y[::5])
    assert "every 5 samples" in note
    with pytest.raises(ValueError, match=r"u is empty in 80%.*resample"):
        screened(sid.Data(np.where(np.arange(600) % 5, np.nan, U), Y))
