import numpy as np
import pytest
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, ConstantKernel, WhiteKernel

from sysid_subspace import gp

RNG = np.random.default_rng(0)
Z = RNG.normal(size=(80, 2)) * [1, 5] + [0, 20]
Y = np.sin(Z[:, 0] + 0.2 * Z[:, 1]) + 0.1 * RNG.normal(size=80)
POINTS = np.array([[0.3, 19.0], [-0.5, 22.0]])
PROCESS = gp.GaussianProcess(Z, Y, np.array([1.5, 30.0]), 0.8, 0.01)


def test_posterior_and_likelihood_agree_with_scikit_learn():
    kernel = ConstantKernel(0.8) * RBF(np.sqrt(PROCESS.alpha))
    peer = GaussianProcessRegressor(kernel, alpha=0.01, optimizer=None).fit(Z, Y)
    mean, covariance = peer.predict(POINTS, return_cov=True)
    np.testing.assert_allclose([PROCESS.values(POINTS).mean, PROCESS(POINTS)], [mean, mean])
    np.testing.assert_allclose(PROCESS.values(POINTS).covariance, covariance, atol=1e-12)
    assert PROCESS.log_likelihood == pytest.approx(peer.log_marginal_likelihood_value_)


def test_the_fit_reaches_the_likelihood_of_scikit_learn():
    peer = GaussianProcessRegressor(ConstantKernel() * RBF([1, 5]) + WhiteKernel(0.1)).fit(Z, Y)
    assert gp.fit(Z, Y).log_likelihood == pytest.approx(
        peer.log_marginal_likelihood_value_, abs=0.01
    )


def test_the_joint_posterior_of_derivatives_agrees_with_finite_differences():
    h = 0.02
    grid = h * (np.array(list(np.ndindex(3, 3))) - 1)
    stencils = np.array([[0, 1, 0], [-0.5 / h, 0, 0.5 / h], [h**-2, -2 * h**-2, h**-2]])
    counts = [(0, 0), (1, 0), (0, 1), (2, 0), (1, 1), (1, 1), (0, 2)]
    differences = np.kron(np.eye(2), [np.kron(stencils[i], stencils[j]) for i, j in counts])
    values = PROCESS.values((POINTS[:, None] + grid).reshape(-1, 2))
    joint = PROCESS.joint(POINTS)
    np.testing.assert_allclose(joint.mean.ravel(), differences @ values.mean, atol=3e-4)
    covariance = differences @ values.covariance @ differences.T
    np.testing.assert_allclose(joint.covariance.reshape(14, 14), covariance, rtol=5e-3, atol=3e-7)
    np.testing.assert_allclose(PROCESS.gradients(POINTS).mean, joint.mean[:, 1:3])
    np.testing.assert_allclose(PROCESS.hessians(POINTS).std.reshape(2, 4), joint.std[:, 3:])


@pytest.mark.parametrize("rows", [5, 80])
def test_few_or_noise_free_rows_are_interpolated(rows):
    y = Z[:rows, 0] ** 2
    np.testing.assert_allclose(gp.fit(Z[:rows], y)(Z[:rows]), y, atol=0.2 if rows == 5 else 1e-3)


def test_too_many_rows_are_refused_with_the_alternative():
    with pytest.raises(ValueError, match="evidence"):
        gp.fit(np.ones((50_000, 2)), np.ones(50_000))
