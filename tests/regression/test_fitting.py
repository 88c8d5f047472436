import numpy as np
import pytest
from scipy.signal import lfilter
from scipy.stats import multivariate_normal

from sysid_subspace.regression import functions
from sysid_subspace.regression.expansion import Design, Expansion
from sysid_subspace.regression.held_out import compare, correlation_time
from sysid_subspace.regression.least_squares import Quadratic, minimise
from sysid_subspace.regression.relevance import relevance
from sysid_subspace.regression.whitening import unit_rows


def test_minimise_solves_rosenbrock():
    def evaluate(x):
        error, J = (
            np.array([10 * (x[1] - x[0] ** 2), 1 - x[0]]),
            np.array([[-20 * x[0], 10], [-1, 0]]),
        )
        return error @ error / 2, lambda: Quadratic(J.T @ J, -J.T @ error)

    np.testing.assert_allclose(minimise(np.array([-1.2, 1]), evaluate, np.add, 100, 1e-16)[0], 1)


def test_derivatives_of_every_unit_agree_with_finite_differences():
    rng = np.random.default_rng(0)
    X, W = rng.normal(size=(4, 50)), unit_rows(rng.normal(size=(2, 4)))
    offered = functions.curve(np.array([1.0, 0]), W @ X, 4) + functions.cross_terms(W @ X, 3)
    for shape in (functions.STEP, functions.CORNER):
        offered += functions.group(np.array([[0.0, 1]]), shape, 0.3, 0.5)
    shape = Expansion(W, offered, rng.normal(size=(5 + len(offered), 1)))
    numeric = [(shape.moved(h, 10**6)(X) - shape.moved(-h, 10**6)(X))[0] for h in 1e-6 * np.eye(12)]
    exact = Design(shape, X).by_shape(shape.weights[:, 0])
    np.testing.assert_allclose(exact, np.array(numeric) / 2e-6, atol=1e-6)
    rho = (W @ X).T
    numeric = np.transpose([shape.f(rho + h) - shape.f(rho - h) for h in 1e-6 * np.eye(2)]) / 2e-6
    np.testing.assert_allclose(shape.f.gradients(rho)[:, 0], numeric, atol=1e-6)


def test_relevance_finds_the_group_in_use_and_its_marginal_likelihood():
    rng = np.random.default_rng(0)
    features = rng.normal(size=(6, 100))
    y = features[:3].sum(axis=0) + 0.3 * rng.normal(size=100)
    found = relevance(features @ features.T, features @ y, y @ y, np.repeat([0, 1], 3), 100)
    assert found.log_bayes_factors[0] > 100
    assert found.log_bayes_factors[3] < 1
    shape = np.eye(100) + features.T / found.penalty @ features
    exact = multivariate_normal(cov=shape * (y @ np.linalg.solve(shape, y)) / 100).logpdf(y)
    assert -2 <= found.evidence - 50 * np.log(2 * np.pi * np.e) - exact <= -0.99


def test_a_gain_must_be_both_clear_and_large():
    errors = np.random.default_rng(0).normal(size=(2, 1, 1000))
    assert compare(errors[0], 0.9 * errors[0]).useful
    assert not compare(errors[0], 0.99 * errors[0]).useful
    assert not compare(errors[0], errors[1]).significant
    assert not compare(errors[0], np.inf * errors[0]).useful


def test_correlation_time_of_an_autoregression():
    series = lfilter([1], [1, -0.8], np.random.default_rng(0).normal(size=(1, 50_000)))
    assert correlation_time(series) == pytest.approx(1.8 / 0.2, rel=0.1)
