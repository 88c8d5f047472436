import cascades
import control
import numpy as np
import pytest
from scipy.signal import lfilter

import sysid_subspace as sid


@pytest.mark.parametrize("by_the_papers_route", [False, True])
def test_the_papers_example_from_150_samples(by_the_papers_route):
    data = sid.plants.paper_wiener_hammerstein().simulate(sid.excitation.gaussian(150, rng=5))
    filters = sid.filters_from_subspace(sid.decompose(sid.regressors(data, 0, 3)).M)
    model = sid.identify_wiener_hammerstein(data, filters=filters if by_the_papers_route else None)
    np.testing.assert_allclose(model.front.b / model.front.b[0], [1, 0.4], rtol=1e-3)
    np.testing.assert_allclose(model.back.b / model.back.b[0], [1, 0, 0.55], atol=1e-3)
    assert model.nonlinearity(2.0) == pytest.approx(8 * model.nonlinearity(1.0), rel=1e-4)
    assert "a cubic" in repr(model)


@pytest.mark.parametrize("seed", range(0, len(cascades.SHAPES), 2))
def test_random_plants(seed):
    run = cascades.recovery(seed)
    assert run["within 2 degrees"]
    assert run["called adequate"]


def test_the_blocks_keep_the_convention_and_compose_to_the_model(cascade, cascade_data):
    assert (cascade.orders, cascade.delay, cascade.offset) == (((1, 1), (0, 1)), 2, 0)
    for block in (cascade.input_filter, cascade.output_filter):
        response = control.forced_response(block, U=np.eye(1, 200)[0]).y[0]
        assert (np.linalg.norm(response), response.max()) == pytest.approx((1, abs(response).max()))
    hidden = control.forced_response(cascade.input_filter, U=cascade_data.u).outputs
    np.testing.assert_allclose(
        hidden, lfilter(cascade.front.b, cascade.front.a, cascade_data.u), atol=1e-12
    )
    np.testing.assert_allclose(hidden[80:], cascade.rho(cascade_data)[80:], atol=1e-9)
    y = control.forced_response(cascade.output_filter, U=cascade.nonlinearity(hidden)).outputs
    np.testing.assert_allclose(y[80:], cascade.simulate(cascade_data.u)[80:], atol=1e-9)


def test_the_plots_show_f_and_both_filters(cascade):
    curve, gain, phase = cascade.plot()
    rho, f = curve.lines[0].get_data()
    np.testing.assert_allclose(f, cascade.nonlinearity(rho))
    hertz, decibels = gain.lines[1].get_data()
    response = cascade.output_filter(np.exp(2j * np.pi * hertz * 0.1))
    np.testing.assert_allclose(10 ** (decibels / 20), abs(response))
    assert len(phase.lines) == 2


LAG = [0, 1], [1, -0.7]


@pytest.mark.parametrize(
    ("form", "blocks"),
    [
        ("Wiener", (LAG, np.tanh, [1])),
        ("Hammerstein", ([1], np.tanh, LAG)),
        ("linear", (LAG, np.positive, [1, 0.5])),
        ("static", ([1], np.square, [1])),
    ],
)
def test_simpler_plants_come_out_as_such(form, blocks):
    data = sid.plants.WienerHammerstein(*blocks).simulate(
        sid.excitation.gaussian(1000, rng=0), 0.03, rng=0
    )
    model = sid.identify_wiener_hammerstein(data)
    assert (model.form, model.adequate) == (form, True)
    assert sid.validate(model, data).rmse < 0.033


@pytest.mark.parametrize(
    ("plant", "std"), [(sid.plants.duffing(), 1), (sid.plants.sine_feedback(4), 1.7)]
)
def test_a_plant_of_another_form_is_called_so(plant, std):
    data = plant.simulate(sid.excitation.gaussian(2000, std, rng=0), 0.002, rng=0)
    assert "not of Wiener-Hammerstein form" in repr(sid.identify_wiener_hammerstein(data))


def test_given_orders_and_delay_are_kept(cascade_data):
    model = sid.identify_wiener_hammerstein(
        [cascade_data[:700], cascade_data[700:]], ((2, 1), (1, 2)), 1
    )
    assert (model.orders, model.delay) == (((2, 1), (1, 2)), 1)
    assert sid.validate(model, cascade_data).rmse < 0.022


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"orders": (3, 3)}, "orders must be"),
        ({"orders": ((99, 0), (1, 0))}, "limits"),
        ({"delay": -1}, "delay"),
    ],
)
def test_bad_options_name_their_cause(cascade_data, options, cause):
    with pytest.raises(ValueError, match=cause):
        sid.identify_wiener_hammerstein(cascade_data, **options)


def test_where_a_record_is_cut_does_not_matter():
    """Equal inputs at the start do not mean that the plant is at rest."""
    plant = sid.plants.WienerHammerstein(([0, 0.1], [1, -0.9]), np.tanh, ([0.1], [1, -0.9]))
    u = 2 * np.repeat(sid.excitation.gaussian(400, rng=0), 4)
    model = sid.identify_wiener_hammerstein(plant.simulate(u, 0.002, rng=0)[400:900])
    assert sid.validate(model, plant.simulate(u)[1100:]).rmse < 0.001


def test_a_level_shift_is_no_nonlinearity():
    u, noise = np.random.default_rng(0).normal(size=(2, 1000))
    y = lfilter([0, 0.1, 0.08], [1, -1.5, 0.7], u) + 0.02 * noise + 0.5 * (np.arange(1000) > 600)
    model = sid.identify_wiener_hammerstein(sid.Data(u, y))
    assert model.form == "linear"
    assert "level shift" in repr(model)


def test_a_static_model_predicts_with_no_history():
    u, noise = np.random.default_rng(0).normal(size=(2, 200))
    data = sid.Data(u, np.tanh(u) + 0.01 * noise)
    model = sid.identify_wiener_hammerstein(data)
    assert model.memory == 0
    np.testing.assert_allclose(model.predict(data), np.tanh(u), atol=0.02)
