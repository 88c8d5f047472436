"""The engine's runs and derivatives, against finite differences and the model's own system."""

from dataclasses import replace

import numpy as np
import pytest

import sysid_subspace as sid
from sysid_subspace import _cores
from sysid_subspace.dynamics.flow import Layout
from sysid_subspace.estimation import gauss_newton
from sysid_subspace.estimation.data import EstimationData
from sysid_subspace.estimation.finishing import in_units
from sysid_subspace.estimation.fit import Fit
from sysid_subspace.estimation.noise import Noise
from sysid_subspace.estimation.structure import Basis
from sysid_subspace.regression import functions
from sysid_subspace.state_space.structure import StateSpace

NOISES = {
    "white": Noise(),
    "observer": Noise(corrects=True),
    "everything": Noise(True, np.full((2, 2, 2), 0.3), True, (40,), np.array([0.1, -0.2])),
}


def random_fit(noise, delays=(0, 2)):
    """Three states, two inputs and outputs, and every shape of basis function, on two records."""
    rng = np.random.default_rng(0)
    records = [sid.Data(*(3 + 2 * rng.normal(size=(2, n, 2)))) for n in (90, 30)]
    records[0].Y[20, 0] = np.nan
    at, basis = Layout(3, 2, 2, 2, 2), Basis.none().over(np.zeros((0, 2)))
    for channel, shape in (
        (0, functions.STEP),
        (0, functions.CORNER),
        (1, 3),
        (1, functions.CORNER),
    ):
        direction = rng.normal(size=(1, 2)) * [1, channel]
        basis = basis.plus(functions.group(direction, shape, 0.2, 0.7), channel, 0.1)
    matrix = np.zeros((at.size, at.size))
    for rows, columns in ((at.rho, at.v), (at.y, at.v), (at.y, at.w), (at.x, at.v), (at.x, at.w)):
        matrix[rows, columns] = 0.2 * rng.normal(size=matrix[rows, columns].shape)
    matrix[at.x, at.e] = 0.1 * noise.corrects
    plant = StateSpace.of(at, matrix, basis, np.array(delays), True, False)
    return Fit.of(EstimationData.of(records, 3, 10), plant, noise)


@pytest.mark.parametrize("noise", NOISES)
def test_the_normal_equations_agree_with_finite_differences(noise):
    fit = random_fit(NOISES[noise])
    problem, point, equations = fit.predictor, fit.point, fit.linearised()
    size, states = len(point.theta), point.starts.shape[1]

    def errors(step):
        return problem.errors(*problem.stepped(point, step)) * equations.scale

    steps = 1e-6 * np.eye(size + point.starts.size)
    numeric = np.stack([(errors(-h) - errors(h)) / 2e-6 for h in steps], axis=2)
    exact = np.zeros(numeric.shape)
    exact[..., :size] = equations.J[..., :size]
    for span, (first, last) in enumerate(fit.spans):
        exact[first:last, :, size + span * states :][..., :states] = equations.J[
            first:last, :, size:
        ]
    np.testing.assert_allclose(exact, numeric, atol=1e-6)

    # The initial states are eliminated span by span, which must give the step of the whole.
    J = numeric.reshape(-1, len(steps))
    prior = np.zeros((len(steps), len(steps)))
    prior[:size, :size] = np.diag(problem.parameters.precision)
    prior[size:, size:] = np.kron(np.eye(len(fit.spans)), problem.start_precision)
    descent = equations.residuals.ravel() @ J
    descent[:size] -= problem.parameters.shrinkage * point.theta
    equations.least_gain = np.inf
    np.testing.assert_allclose(
        equations.step(0)[0], np.linalg.solve(J.T @ J + prior, descent), rtol=1e-3, atol=1e-3
    )


@pytest.mark.parametrize("noise", NOISES)
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(("block", "shared"), [(1000, 0), (1000, np.inf), (10**6, 0)])
def test_the_normal_equations_do_not_depend_on_how_they_are_summed(
    noise, dtype, block, shared, monkeypatch
):
    fit = random_fit(NOISES[noise])
    whole = fit.linearised()
    monkeypatch.setattr(_cores, "SHARED_WORK", shared)
    other = gauss_newton.GaussNewton(fit.predictor, fit.point, dtype=dtype, block=block)
    for name in ("hessian", "cross", "local", "descent", "local_descent"):
        expected = getattr(whole, name)
        tolerance = 100 * np.finfo(dtype).eps * abs(expected).max()
        np.testing.assert_allclose(getattr(other, name), expected, atol=tolerance)


@pytest.mark.parametrize("noise", ["white", "observer"])
def test_the_adjoint_agrees_with_finite_differences(noise):
    fit = random_fit(NOISES[noise])
    at, forcing = fit.plant.layout, np.random.default_rng(1).normal(size=fit.point.errors.shape)
    forcing *= fit.data.present
    for row in np.r_[at.x, at.rho, at.w, at.y]:
        pushed = fit.having(fit.plant.having(row, at.one, fit.plant.matrix[row, at.one] + 1e-7))
        change = np.vdot(forcing, fit.point.errors - pushed.point.errors) / 1e-7
        assert fit.adjoint(forcing)[:, row].sum() == pytest.approx(change, rel=1e-4, abs=1e-4)


def test_the_fitted_recursion_is_that_of_the_system_in_the_users_units():
    fit = random_fit(Noise(), delays=(0, 0))
    data, at, rows = fit.data, fit.plant.layout, slice(*fit.spans[0])
    U = (data.values * data.scale + data.mean)[data.rows[rows], 2:]
    run = in_units(fit.plant, data, np.zeros(2, dtype=int)).run(fit.starts[0], U)
    np.testing.assert_allclose(run.Y, fit.signals[rows, at.y] * data.scale[:2] + data.mean[:2])


@pytest.mark.parametrize("noise", NOISES)
def test_a_change_of_coordinates_leaves_the_errors(noise):
    fit = random_fit(NOISES[noise])
    np.testing.assert_allclose(fit.conditioned().point.errors, fit.point.errors, atol=1e-8)


def test_the_optimiser_says_why_it_stopped():
    fit = random_fit(Noise())
    assert fit.optimised(1).stopped == "iteration limit"
    assert fit.optimised(1).point.cost < fit.point.cost
    assert fit.optimised(50, "offsets").stopped == "converged"
    wild = replace(fit.plant, matrix=1e3 * fit.plant.matrix)
    with np.errstate(all="ignore"):
        assert fit.having(wild).optimised(5).stopped == "diverged"
