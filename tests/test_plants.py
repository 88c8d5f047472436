import control
import numpy as np
import pytest
from scipy.integrate import solve_ivp

import sysid_subspace as sid

PLANTS = [
    sid.plants.tanh_feedback(),
    sid.plants.sine_feedback(4),
    sid.plants.duffing(),
    sid.plants.paper_wiener_hammerstein(),
    sid.plants.WienerHammerstein(control.tf([1, 0.5], [1, 0, 0], 1), np.sin, [1, 0.5]),
]
U = sid.excitation.gaussian(400, rng=0)


@pytest.mark.parametrize("plant", PLANTS)
def test_the_stated_structure_and_the_export_match_the_simulation(plant):
    data = plant.simulate(U)
    response = control.input_output_response(plant.to_control(), data.time, U)
    np.testing.assert_allclose(response.outputs, data.y, atol=1e-9)
    found = sid.decompose(sid.regressors(data, plant.y_lags, plant.u_lags))
    assert found.dimension == plant.dimension
    assert sid.subspace_angle(found.M, plant.M) < 0.1


def test_duffing_follows_its_differential_equation():
    data = sid.plants.duffing(dt=0.002).simulate(np.ones(2500))

    def rates(t, x):
        return x[1], 1 - 0.2 * x[1] - x[0] - x[0] ** 3

    exact = solve_ivp(rates, (0, 5), [0, 0], t_eval=data.time, rtol=1e-8).y[0]
    np.testing.assert_allclose(data.y, exact, atol=0.003)


def test_the_seed_of_the_input_does_not_make_the_noise_its_copy():
    plant = PLANTS[0]
    noise = plant.simulate(U, 0.1, rng=0).y - plant.simulate(U).y
    assert abs(np.corrcoef(noise, U)[0, 1]) < 0.2
    assert noise.std() == pytest.approx(0.1, rel=0.1)
    y = plant.simulate(U, process_noise=0.1, rng=0).y
    assert np.std(y[1:] - list(map(plant.law, y[:-1], U[:-1], strict=True))) == pytest.approx(
        0.1, rel=0.1
    )
