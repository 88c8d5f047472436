import control
import hidden_states
import numpy as np
import pytest
from scipy.signal import lfilter

import sysid_subspace as sid


def test_a_state_behind_a_bent_sensor(hidden, hidden_data):
    assert (hidden.family, hidden.order, hidden.dimension) == ("state_space", 2, 1)
    poles = hidden.linearize(u=0.5).poles()
    np.testing.assert_allclose(np.poly(poles[abs(poles) > 0.1]), [1, -1.4, 0.6], atol=0.01)
    assert "acts at the output" in repr(hidden)
    assert hidden.decomposition.names[:2] == ("x1", "x2")
    assert hidden.pointwise(hidden_data).uniform
    with pytest.raises(AttributeError, match='family="narx"'):
        _ = hidden.y_lags


def test_the_decomposition_is_the_models_step(hidden):
    system, found = hidden.to_control(), hidden.decomposition
    z = found.z0 + found.scale
    assert hidden.delays == (0,)
    step = np.append(system.dynamics(0, z[:2], z[2:]), system.output(0, z[:2], z[2:]))
    np.testing.assert_allclose(found(z[None])[0], step, atol=1e-9)


@pytest.mark.parametrize("place", ["input", "feedback", "output"])
def test_random_plants(place):
    run = hidden_states.nonlinear_plant(0, place, 1000)
    assert run["right dimension"]
    assert run["under half the noise"]


def test_a_linear_plant_of_high_order_stays_linear():
    run = hidden_states.linear_plant(13)
    assert run["right dimension"]
    assert run["error over noise"] < 0.3


@pytest.mark.parametrize("noise", ["output error", "ARMAX"])
def test_predictions_are_as_good_as_can_be(noise):
    run = hidden_states.prediction(1, noise)
    assert run["within 5%"]
    assert run["no horizon 5% worse"]


def test_a_delay_is_no_part_of_the_order_and_where_f_acts_is_said():
    u, noise = np.random.default_rng(0).normal(size=(2, 800))
    y = lfilter([0] * 30 + [0.3], [1, -0.7], np.tanh(2 * u)) + 0.01 * noise
    model = sid.identify(sid.Data(u, y), order=1)
    assert (model.order, model.delays, model.dimension) == (1, (29,), 1)
    assert "rho is close to u(t-29)" in repr(model)
    assert "acts at the input" in repr(model)
    assert sid.validate(model, sid.Data(u, y)[400:]).rmse < 0.011
    assert control.dcgain(model.linearize(u=0)) == pytest.approx(2, rel=0.03)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"family": "hidden"}, "family must be one of"),
        ({"order": 41}, "limit of 40"),
        ({"order": 2, "y_lags": 2}, "one or the other"),
        ({"focus": "fast"}, "focus must be one of"),
        ({"stable": "yes"}, "stable must be"),
    ],
)
def test_bad_options_name_their_cause(hidden_data, options, cause):
    with pytest.raises(ValueError, match=cause):
        sid.identify(hidden_data, **options)
