"""The score and the covariance, against what fresh records show."""

import control
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.signal import lfilter

import sysid_subspace as sid
from sysid_subspace.estimation.data import EstimationData
from sysid_subspace.estimation.fit import Fit
from sysid_subspace.estimation.noise import Noise
from sysid_subspace.estimation.score import assessed
from sysid_subspace.narx.lag_space import LagSpace
from sysid_subspace.narx.structure import Autoregression


def finite_response(u, y, taps):
    data, lags = EstimationData.of([sid.Data(u, y)], 30, 10), ((), tuple(range(1, taps + 1)))
    plant = Autoregression.of(data, LagSpace(lags, 1, 30, False), lags)
    return assessed(Fit.of(data, plant, Noise()).optimised(5), 1e-9)


@pytest.mark.parametrize("pole", [0, 0.8])
def test_the_expected_error_is_that_on_fresh_records(pole):
    """With 25 taps on 200 samples the fitted error is far too low, more so in coloured noise."""
    rng, expected, fitted, fresh = np.random.default_rng(0), [], [], []
    for _ in range(30):
        u, noise = lfilter([1], [1, -pole], rng.normal(size=(2, 5000)))
        y = lfilter([0, 1, 0.5], 1, u) + 0.3 * noise
        candidate = finite_response(u[:230], y[:230], 25)
        data = candidate.fit.data
        rest = EstimationData.of([sid.Data(u, y)], 30, 10)
        rest.values[:] = (np.column_stack([y, u]) - data.mean) / data.scale
        fitted.append(candidate.fit.point.variances[0])
        expected.append(np.mean(candidate.errors**2))
        fresh.append(Fit.of(rest, candidate.fit.plant, Noise()).point.variances[0])
    assert np.mean(fitted) < 0.8 * np.mean(fresh)
    assert np.mean(expected) == pytest.approx(np.mean(fresh), rel=0.2)


def test_the_score_is_lowest_at_the_true_size():
    u, noise = np.random.default_rng(0).normal(size=(2, 500))
    y = lfilter([0, 1, 0.5, 0.3], 1, u) + 0.2 * noise
    assert np.argmin([finite_response(u, y, taps).score for taps in range(1, 10)]) == 2


def test_the_covariance_gives_the_spread_of_the_gain():
    def gain(system):
        n, local = len(system.states), system.jacobians(np.zeros((1, 0)))[0]
        return control.ss(local[:n, :n], local[:n, n:], local[n:, :n], local[n:, n:], True).dcgain()

    u, noise = np.random.default_rng(0).normal(size=(2, 1000))
    model = sid.identify(sid.Data(u, lfilter([0, 0.2], [1, -0.8], u) + 0.1 * noise))
    # The Cramér–Rao bound, from the derivatives by the pole and the static gain.
    by_gain = lfilter([0, 0.2], [1, -0.8], u)
    J = np.column_stack([by_gain, lfilter([0, 1], [1, -0.8], by_gain - u), np.ones(1000)])
    bound = 0.1 * np.sqrt(np.linalg.inv(J.T @ J)[0, 0])
    assert model.uncertainty.standard_error(gain) == pytest.approx(bound, rel=0.3)
    assert model.stopped == "converged"


@given(st.integers(1, 2000), st.integers(6, 40))
def test_fresh_inputs_are_like_those_of_any_number_of_records(count, length):
    rng = np.random.default_rng(0)
    records = [sid.Data(*rng.normal(size=(2, length))) for _ in range(count + 10)]
    fresh = EstimationData.of(records, 3, 10).fresh
    assert len(fresh) > 1000
    assert fresh.values[fresh.rows, 1].std() == pytest.approx(1, abs=0.4)
