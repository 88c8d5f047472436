"""A resonance that outlasts the record is kept only if its start can be told early."""

import numpy as np
import pytest
from scipy.linalg import block_diag
from scipy.signal import lfilter

import sysid_subspace as sid
from sysid_subspace.dynamics.flow import Layout
from sysid_subspace.estimation.data import EstimationData
from sysid_subspace.estimation.fit import Fit
from sysid_subspace.estimation.noise import Noise
from sysid_subspace.estimation.ringing import without_false_ringing
from sysid_subspace.estimation.structure import Basis
from sysid_subspace.state_space.structure import StateSpace

T = np.arange(1000)
U, NOISE = np.random.default_rng(0).normal(size=(2, len(T)))
LAG = lfilter([0, 1], [1, -0.8], U) + 0.05 * NOISE


def poles_fitted_to(y):
    """The sizes of a lag's pole and of a resonance's, from 0.2 and 0.99."""
    data, at = EstimationData.of([sid.Data(U, y)], 3, 10), Layout(3, 1, 0, 0, 1)
    turn = np.array([[np.cos(0.5), np.sin(0.5)], [-np.sin(0.5), np.cos(0.5)]])
    matrix = np.zeros((at.size, at.size))
    matrix[at.x, at.x], matrix[at.x, at.u], matrix[at.y, at.x] = (
        block_diag(0.2, 0.99 * turn),
        0.1,
        1,
    )
    plant = StateSpace.of(at, matrix, Basis.none(), np.zeros(1, int), False, False).masked([1, 2])
    fit = without_false_ringing(Fit.of(data, plant, Noise()), lambda start: start.optimised(60))
    assert (fit.plant.free == plant.free).all()
    return np.sort(abs(fit.plant.poles()))[:2]


def test_a_mode_that_follows_a_late_line_of_the_errors_is_damped():
    lag, resonance = poles_fitted_to(LAG + np.sin(0.5 * T) * (T > 150))
    assert lag == pytest.approx(0.8, abs=0.02)
    assert resonance == pytest.approx(np.exp(-4 / len(T)), abs=1e-4)


def test_a_real_resonance_keeps_its_light_damping_though_it_rings_from_the_start():
    a = [1, -2 * 0.9995 * np.cos(0.5), 0.9995**2]
    y, _ = lfilter([0, 0.05, 0], a, U, zi=[2, -1])
    lag, resonance = poles_fitted_to(LAG + y)
    assert lag == pytest.approx(0.8, abs=0.02)
    assert resonance == pytest.approx(0.9995, abs=1e-4)
