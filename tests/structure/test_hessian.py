import numpy as np
import paper_examples
import pytest

import sysid_subspace as sid
from sysid_subspace.structure.hessian import HessianPosterior


@pytest.mark.parametrize(
    ("example", "method", "degrees"),
    [
        ("i", "hessian", 5),
        ("i", "svd", 6),
        ("ii", "hessian", 0.3),
        ("ii", "svd", 1),
        ("ii", "evidence", 0.027),
    ],
)
def test_the_papers_examples(example, method, degrees):
    runs = [paper_examples.example(seed, example, method) for seed in range(8)]
    assert all(run["right dimension"] for run in runs)
    assert np.median([run["angle"] for run in runs]) < degrees


def test_outputs_share_one_subspace_and_a_linear_map_has_none():
    rng = np.random.default_rng(0)
    Z = rng.normal(size=(200, 3))
    Y = np.column_stack([np.sin(Z[:, 0] + Z[:, 1]), Z[:, 2] ** 2]) + 0.05 * rng.normal(
        size=(200, 2)
    )
    found = sid.decompose(Z, Y, method="hessian")
    assert sid.subspace_angle(found.M, [[1, 1, 0], [0, 0, 1]]) < 2
    assert found.dimension == 2
    assert sid.decompose(Z, Z.sum(axis=1), method="hessian").dimension == 0
    assert sid.decompose(Z, Y, 3, "svd").dimension == 3


def test_the_statistic_and_its_gradient_follow_from_the_posterior():
    rng = np.random.default_rng(0)
    Z = rng.normal(size=(60, 2))
    process = sid.gp.GaussianProcess(Z, np.sin(Z[:, 0]) * Z[:, 1], np.array([1.0, 2]), 1.0, 0.1)
    posterior = HessianPosterior(process, Z[:2])
    hessians, v = process.hessians(Z[:2]), np.array([0.6, 0.8])
    mean = (hessians.mean @ v).ravel()
    covariance = np.einsum("kijlmn,j,n->kilm", hessians.covariance, v, v).reshape(4, 4)
    test = posterior.test(v[:, None])
    assert test.eta_bar == pytest.approx(mean @ np.linalg.solve(covariance, mean), rel=0.01)
    assert (test.rank, test.eta > test.eta_bar) == (4, True)
    numeric = [
        posterior.cost_along(v - h)[0] - posterior.cost_along(v + h)[0] for h in 1e-6 * np.eye(2)
    ]
    np.testing.assert_allclose(posterior.cost_along(v)[1]()[1], np.array(numeric) / 2e-6, rtol=1e-5)


def test_a_large_problem_is_refused_with_the_alternative():
    with pytest.raises(ValueError, match='method="evidence"'):
        sid.decompose(np.ones((50_000, 3)), np.ones(50_000), method="hessian")
