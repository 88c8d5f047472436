import control
import numpy as np
import pytest

import sysid_subspace as sid

POINTS = np.random.default_rng(0).normal(size=(60, 4))
ROWS = np.array([[1.0, -1, 0, 0], [0, 0, 2, 1]])


def vector(z):
    return [np.sin(z[0] - z[1]) + 1e3 * z[3], 1e-6 * (2 * z[2] + z[3]) ** 3]


def test_a_vector_function_is_split_exactly():
    found = sid.decompose_function(vector, POINTS)
    assert found.dimension == 2
    assert sid.subspace_angle(found.M, ROWS) < 1e-4
    np.testing.assert_allclose(found(POINTS), [vector(z) for z in POINTS], rtol=1e-6, atol=1e-10)
    np.testing.assert_allclose(found.f.gradients(found.M[None] @ found.z0), 0, atol=1e-6)


@pytest.mark.parametrize(
    ("F", "dimension"),
    [
        (lambda z: z @ [1e6, 2, 3, 4] + 1e9, 0),
        (lambda z: abs(z[0] + z[1]), 1),
        (lambda z: z[0] + 1e-5 * z[1] ** 2, 1),
        (lambda z: np.exp(3 * z[0]) + 1e-3 * z[1] * z[2], 3),
        (lambda z: z @ z, 4),
    ],
)
def test_dimensions(F, dimension):
    assert sid.decompose_function(F, POINTS).dimension == dimension


def test_one_point_gives_the_hessians_rank_and_a_rare_corner_is_seen():
    assert sid.decompose_function(lambda z: z[0] * z[1], POINTS[:1]).dimension == 2
    many = np.random.default_rng(0).normal(size=(3000, 2))
    assert sid.decompose_function(lambda z: max(z[0], 3), many).dimension == 1


def test_the_lemma():
    assert sid.is_minimal(vector, [[1, 2], [3, 4]] @ ROWS, POINTS)
    for wrong in (np.eye(4), ROWS[:1], np.eye(4)[:2], [ROWS[0], ROWS[0]], np.zeros((0, 4))):
        assert not sid.is_minimal(vector, wrong, POINTS)


@pytest.mark.parametrize("dt", [0, 0.1])
def test_a_system_gives_its_scheduling_variable_and_comes_back(dt):
    def update(t, x, u, params):
        return np.array([x[1], -np.sin(x[0]) - 0.1 * x[1] + u[0]])

    pendulum = control.nlsys(update, states=["angle", "rate"], inputs="torque", dt=dt)
    found = sid.decompose_function(pendulum, POINTS[:, :3])
    assert found.equations()[0] == "rho = 1 angle"
    again = sid.state_model(found, 2, dt)
    assert (again.dt, again.state_labels, again.input_labels) == (dt, ["angle", "rate"], ["torque"])
    np.testing.assert_allclose(again.dynamics(0, [1, 2], [3]), update(0, [1, 2], [3], {}))
    np.testing.assert_allclose(
        again.linearize([1, 0], 0).A, [[0, 1], [-np.cos(1), -0.1]], atol=1e-7
    )


def test_a_jump_or_a_hole_is_refused():
    with pytest.raises(ValueError, match="jump"):
        sid.decompose_function(lambda z: np.sign(z[0]), POINTS)
    with pytest.raises(ValueError, match="not finite"):
        sid.decompose_function(lambda z: np.nan if z[0] < 0 else z[0], POINTS)
