import control
import dynamic_plants
import numpy as np
import pytest
import rigs
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.signal import lfilter

import sysid_subspace as sid
from sysid_subspace.estimation.data import EstimationData


def test_the_tanh_plant(narx, tanh_data):
    assert (narx.y_lags, narx.u_lags, narx.dimension) == ([1], [1], 1)
    assert sid.subspace_angle(narx.decomposition.M, [1, -1]) < 1.5
    assert "angle(t-1)" in repr(narx)
    assert "% below best linear" in narx.evidence()
    assert narx.pointwise(tanh_data).uniform


def test_noise_in_lagged_outputs_leaves_no_bias():
    run = dynamic_plants.tanh_plant(0, 30_000)
    assert run["right dimension"]
    assert run["angle"] < 0.5
    assert not run["pointwise alarm"]


def test_process_noise_is_fitted_by_prediction():
    u = sid.excitation.gaussian(800, 1, rng=0)
    plant = sid.plants.duffing()
    model = sid.identify(plant.simulate(u, process_noise=0.02, rng=0))
    assert (model.criterion, model.dimension) == ("prediction", 1)
    np.testing.assert_allclose(model.noise, 0.02, rtol=0.05)


@pytest.mark.parametrize("excitation", dynamic_plants.INPUTS)
def test_a_noisy_linear_plant_stays_linear(excitation):
    assert all(
        dynamic_plants.linear_plant(seed, excitation)["right dimension"] for seed in range(2)
    )


@pytest.mark.parametrize("pole", [0.8, 1, 1.2])
def test_stable_integrating_and_unstable_plants_in_closed_loop(pole):
    assert all(dynamic_plants.closed_loop(0, pole).values())


def test_predictions_at_each_horizon(narx, tanh_data):
    data, F = tanh_data[:40], narx.decomposition
    rows = sid.regressors(data, narx.y_lags, narx.u_lags)
    np.testing.assert_allclose(narx.rho(data)[1:], rows.Z @ F.M[0])
    for steps in (1, 2, 7):
        for t in (steps, 20, 39):
            run = narx.simulate(data.u[: t + 1], data.y[: t - steps + 1])
            assert narx.predict(data, steps)[t] == pytest.approx(run[-1], abs=1e-4)


def test_noise_free_data_give_back_the_transfer_function():
    u, b, a = sid.excitation.gaussian(400, rng=0), [0, 0, 1, 0.5], [1, -1.2, 0.5]
    model = sid.identify(sid.Data(u, lfilter(b, a, u), True))
    assert (model.y_lags, model.u_lags, model.dimension) == ([1, 2], [2, 3], 0)
    assert model.baseline is model
    assert model.to_control().dt is True
    response = control.forced_response(model.linearize(u=0), U=u)
    np.testing.assert_allclose(response.outputs, lfilter(b, a, u), atol=1e-5)


def test_feedthrough_is_kept_where_it_is_real():
    u = sid.excitation.gaussian(500, rng=0)
    model = sid.identify(sid.Data(u, np.tanh(u) + 0.02 * sid.excitation.gaussian(500, rng=1)))
    assert (model.y_lags, model.u_lags, model.dimension) == ([], [0], 1)
    assert model.simulate([0.5, 1]) == pytest.approx(np.tanh([0.5, 1]), abs=0.01)


def test_a_chaotic_map_is_predicted_though_it_cannot_be_simulated():
    u, y = sid.excitation.gaussian(300, rng=0), np.full(300, 0.3)
    for t in range(1, 300):
        y[t] = 3.8 * y[t - 1] * (1 - y[t - 1]) + 0.002 * u[t - 1]
    model = sid.identify(sid.Data(u, y))
    assert (model.dimension, model.criterion) == (1, "prediction")
    assert np.std(model.predict(sid.Data(u, y)) - y) < 1e-3


def test_too_few_lags_are_told_from_a_nonlinearity():
    u = sid.excitation.prbs(1000, hold=4, rng=0)
    y = lfilter([0, 1], [1, -1.5, 0.7], u) + 0.05 * sid.excitation.gaussian(1000, rng=1)
    model = sid.identify(sid.Data(u, y), y_lags=1, u_lags=[1])
    assert (model.dimension, model.y_lags, model.baseline.y_lags) == (0, [1], [1, 2])
    assert "more lags" in repr(model)


def test_several_inputs_outputs_and_records_with_gaps():
    rng = np.random.default_rng(0)

    def record(samples):
        u, y = rng.normal(size=(samples, 2)), np.zeros((samples, 2))
        for t in range(2, samples):
            bend = np.tanh(2 * (u[t - 1, 0] - y[t - 1, 1]))
            y[t] = 0.6 * y[t - 1, 0] + bend, 0.3 * y[t - 1].sum() + 0.5 * u[t - 2, 1]
        y += 0.03 * rng.normal(size=y.shape)
        y[50:53, 0] = u[120, 1] = np.nan
        return sid.Data(u, y, inputs=["a", "b"], outputs=["p", "q"])

    model, test = sid.identify([record(400), record(300)]), record(300)
    assert model.dimension == 1
    np.testing.assert_allclose(sid.validate(model, test).rmse, 0.03, rtol=0.2)
    swapped = sid.Data(test.u[:, ::-1], test.y, inputs=["b", "a"], outputs=["p", "q"])
    np.testing.assert_array_equal(model.predict(swapped), model.predict(test))
    upper = sid.Data(swapped.u, test.y, inputs=["B", "a"], outputs=["p", "q"])
    np.testing.assert_array_equal(model.predict(upper), model.predict(test))
    with pytest.raises(ValueError, match="order is in doubt"):
        model.predict(sid.Data(test.u, test.y, inputs=["b", "c"], outputs=["p", "q"]))
    np.testing.assert_allclose(model.equilibrium(y=model.equilibrium(u=[0.2, 0.1]).y).u, [0.2, 0.1])


@settings(max_examples=3)
@given(st.floats(-9, 9), st.floats(-9, 9), st.floats(-1e4, 1e4))
def test_units_and_offsets_do_not_matter(
    narx, tanh_data, tmp_path_factory, u_power, y_power, shift
):
    u, y = (tanh_data.u + shift) * 10**u_power, (tanh_data.y - shift) * 10**y_power
    sid.identify(sid.Data(u, y)[:1000]).save(path := tmp_path_factory.mktemp("units") / "a.json")
    model = sid.load(path)
    np.testing.assert_allclose(
        model.simulate(u) / 10**y_power + shift, narx.simulate(tanh_data.u), atol=1e-3
    )
    gain = control.dcgain(model.linearize(u=shift * 10**u_power)) * 10 ** (u_power - y_power)
    assert gain == pytest.approx(control.dcgain(narx.linearize(u=0)), rel=0.01)


@pytest.mark.parametrize(("factor", "shift"), [(1e3, 0), (1e-6, 0), (1.8, 32), (np.pi / 180, 1)])
def test_the_search_sees_the_same_bits_in_any_unit(tanh_data, factor, shift):
    other = sid.Data(tanh_data.u / factor, tanh_data.y * factor + shift)
    first, second = (EstimationData.of([record], 5, 20) for record in (tanh_data, other))
    np.testing.assert_array_equal(first.values, second.values)


def test_an_integrator_has_no_equilibrium_at_a_given_input():
    u = sid.excitation.gaussian(1500, rng=3)
    y = lfilter([0, 0.1], [1, -1], u) + 0.01 * sid.excitation.gaussian(1500, rng=4)
    model = sid.identify(sid.Data(u, y))
    with pytest.raises(ValueError, match=r"no equilibrium.*integrates"):
        model.equilibrium(u=0.5)
    assert model.equilibrium(y=y.mean()).u == pytest.approx(0, abs=0.01)
    assert np.std(model.simulate(u) - y) < 0.03


def test_several_equilibria_and_divergence_are_errors():
    well = sid.plants.Feedback(lambda y, u: 1.3 * y - 0.2 * y**3 + 0.3 * u, np.array([[1.0, 0]]))
    model = sid.identify(well.simulate(sid.excitation.gaussian(800, rng=0)), 1, [1], 1)
    with pytest.raises(ValueError, match="several equilibria"):
        model.linearize(u=0)
    with pytest.raises(ValueError, match=r"diverges at sample \d+"):
        model.simulate(np.full(50, 100.0))
    wild = sid.validate(model, sid.Data(np.full(50, 100.0), np.sin(np.arange(50))))
    assert wild.rmse == np.inf
    assert "diverges" in repr(wild)


@pytest.mark.parametrize(("rig", "share"), [("oscillator", 0.1), ("rectifier", 0.3)])
def test_simulated_rigs_beat_their_linear_baselines(rig, share):
    run = rigs.free_run(0, rig)
    assert run["RMSE"] < share * run["linear RMSE"]
