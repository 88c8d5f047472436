"""Gains, modes, static curves, bands and equations, against plants that are known."""

import re
from dataclasses import replace
from pathlib import Path

import control
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.signal import lfilter
from scipy.stats import norm

import sysid_subspace as sid
from sysid_subspace.dynamics.uncertainty import interval
from sysid_subspace.structure.wording import rounded

RNG = np.random.default_rng(5)
U, FRESH, NOISE = RNG.normal(size=(3, 800))


def holds(ends, truth):
    return np.all((ends[0] <= truth) & (truth <= ends[1]))


@pytest.fixture(scope="module")
def lag():
    """A gain of 2, a time constant of 5 s and a delay of 3 s."""
    pole = np.exp(-0.5 / 5)
    y = 7 + lfilter([0] * 6 + [2 * (1 - pole)], [1, -pole], U) + 0.03 * NOISE
    return sid.identify(sid.Data(U, y, 0.5, "heat", "temperature"))


@pytest.fixture(scope="module")
def servo():
    y = lfilter([0, 0.02], np.poly([1, 0.8]), U) + 0.01 * NOISE
    return sid.identify(sid.Data(U, y, 0.1))


@pytest.fixture(scope="module")
def two_by_two():
    u = np.column_stack([U, FRESH])
    y = [lfilter([0, 0.2], [1, -0.8], u @ [1, 0.5]), lfilter([0, 0.5], [1, -0.5], u @ [0, -3])]
    return sid.identify(sid.Data(u, np.transpose(y) + 0.02 * RNG.normal(size=u.shape)))


def test_a_lag_is_told_as_an_engineer_would(lag):
    found = lag.describe(level=0.999)
    (mode,) = found.modes
    assert (found.stable, found.integrators, found.delay) == (True, 0, 3)
    assert holds(found.gain_interval, 2)
    assert holds(mode.time_constant_interval, 5)
    assert np.ptp(lag.describe().gain_interval) < np.ptp(found.gain_interval) < 0.15
    text = repr(lag)
    assert re.search(r"Stable.*gain +[12].*time constant +[45].* s.*delay +3 .*s", text, re.S)
    assert len(text.splitlines()) < 15


def test_the_description_agrees_with_python_control(fitted):
    model, _ = fitted
    found, local = model.describe(u=0.3), model.linearize(u=0.3)
    assert found.gain == pytest.approx(control.dcgain(local))
    assert found.y == pytest.approx(model.equilibrium(u=0.3).y)
    assert model.describe(y=found.y).u == pytest.approx(0.3)
    for mode in found.modes:
        assert abs(local.poles() - mode.pole).min() < 1e-7
    step, gain, _ = found.plot()
    time, response = step.lines[0].get_data()
    np.testing.assert_allclose(response, control.step_response(local, time).outputs, atol=1e-9)
    hertz, decibels = gain.lines[0].get_data()
    np.testing.assert_allclose(10 ** (decibels / 20), abs(local(np.exp(0.2j * np.pi * hertz))))


def test_a_resonance_has_its_frequency_and_damping(hidden):
    (mode,) = hidden.describe(level=0.999).modes
    rate = np.log(np.roots([1, -1.4, 0.6])[0]) / 0.1
    assert holds(mode.frequency_interval, abs(rate) / (2 * np.pi))
    assert holds(mode.damping_interval, -rate.real / abs(rate))


def test_an_integrator_has_a_rate_and_a_vertical_curve(servo):
    found = servo.describe(level=0.999)
    assert (found.stable, found.integrators, found.gain) == (False, 1, np.inf)
    assert holds(found.rate_interval, 0.02 / 0.2 / 0.1)
    assert found.time_constants == pytest.approx([-0.1 / np.log(0.8)], rel=0.05)
    assert "Integrating" in repr(servo)
    curve = servo.static_curve(0.999)
    assert holds((curve.u_low, curve.u_high), 0)
    assert not curve.stable.any()
    with pytest.raises(ValueError, match="it integrates, so give y"):
        servo.linearize(u=1)


def test_several_signals_give_matrices_and_a_curve_for_each_input(two_by_two):
    found, curve = two_by_two.describe(level=0.9999), two_by_two.static_curve(0.9999)
    gain = np.array([[1, 0.5], [0, -3]])
    assert found.gain.shape == found.delay.shape == (2, 2)
    assert holds(found.gain_interval, gain)
    assert set(curve.varied) == {0, 1}
    assert holds((curve.low, curve.high), curve.u @ gain.T)
    assert (len(curve.plot()), len(found.plot())) == (4, 6)
    assert "from u2" in repr(two_by_two)


def test_the_static_curve_of_the_tanh_plant(narx):
    curve = narx.static_curve()
    rho = curve.u - curve.y
    slope = 0.5 / np.cosh(rho) ** 2 + 0.005
    true = curve.y + (0.5 * np.tanh(rho) + 0.005 * rho - curve.y) / (1 + slope)
    assert np.mean((curve.low < true) & (true < curve.high)) > 0.7
    assert abs(curve.y - true).max() < 0.02
    assert curve.u[0] < -4 < 4 < curve.u[-1]
    assert "stable" in repr(curve)


def test_a_double_well_has_a_folded_curve_and_takes_a_guess():
    u, y = np.repeat(RNG.uniform(-1, 1, 200), 5), np.zeros(1001)
    for t, drive in enumerate(u):
        y[t + 1] = y[t] + 0.3 * (y[t] - y[t] ** 3 + drive)
    model = sid.identify(sid.Data(u, y[:-1] + 0.005 * RNG.normal(size=1000)), 1, [1])
    curve = model.static_curve()
    np.testing.assert_allclose(curve.u, curve.y**3 - curve.y, atol=0.03)
    assert (curve.stable == (abs(curve.y) > 3**-0.5)).mean() > 0.95
    with pytest.raises(ValueError, match=r"several equilibria.*guess at y"):
        model.linearize(u=0)
    assert model.equilibrium(u=0, guess=-0.8).y == pytest.approx(-1, abs=0.01)
    assert not model.describe(u=0, guess=0.1).stable


def test_a_rest_far_outside_the_logged_inputs_is_passed_over():
    u = RNG.uniform(0, 1, 500)
    model = sid.identify(
        sid.Data(u, lfilter([0, 0.5], [1, -0.5], u - 0.42 * u**2) + 1e-3 * NOISE[:500])
    )
    assert model.equilibrium(y=0.5).u == pytest.approx((1 - 0.16**0.5) / 0.84, abs=0.02)


def test_the_band_holds_fresh_measurements_and_is_no_wider_than_the_noise(fitted):
    model, data = fitted
    run, (low, high) = model.simulate(data.u, data.y[:20]), model.band(data.u, data.y[:20])
    assert 0.91 < np.mean((low < data.y) & (data.y < high)) < 0.98
    own = model.band(data.u, data.y[:20], noise=False)
    assert holds(own, run)
    assert np.mean(own[1] - own[0]) < 0.3 * np.mean(high - low)
    assert sid.validate(model, data, 20).within_band == pytest.approx(0.95, abs=0.04)
    with pytest.raises(ValueError, match="level"):
        model.band(data.u, level=95)


def test_the_plants_own_band_is_that_of_least_squares():
    X = np.column_stack([np.ones(800), np.roll(U, 1), np.roll(U, 2)])
    model = sid.identify(sid.Data(U, X @ [0, 1, 0.5] + 0.2 * NOISE), 0, [1, 2], 0)
    fresh = np.column_stack([np.ones(800), np.roll(FRESH, 1), np.roll(FRESH, 2)])
    exact = 0.2 * np.sqrt(np.einsum("ni,ij,nj->n", fresh, np.linalg.inv(X.T @ X), fresh))
    low, high = model.band(FRESH, noise=False)
    np.testing.assert_allclose((high - low)[2:] / 2, 1.96 * exact[2:], rtol=0.3)


def test_an_integrators_band_widens_with_time(servo):
    low, high = servo.band(np.zeros(2000), np.zeros(20), noise=False)
    assert (high - low)[-1] > 1.5 * (high - low)[1000] > 0


@given(st.floats(-5, 5), st.floats(0.01, 0.5), st.floats(0.5, 0.99))
def test_an_interval_holds_its_share_of_the_mixture(rival, weight, level):
    low, high = interval(np.array(0.0), np.array(1.0), [rival], np.array([weight]), level)
    held = [(1 - weight) * norm.cdf(end) + weight * norm.cdf(end - rival) for end in (low, high)]
    assert held[1] - held[0] >= level - 1e-6
    assert held[0] == pytest.approx((1 - level) / 2) or low == 0


def test_numbers_are_printed_to_the_digits_that_they_have():
    assert rounded(2.03456, 1.98123, 2.08789) == "2.03 (1.98 to 2.09)"
    assert rounded(1234.5, 900.0, np.inf) == "1200 (900 to inf)"
    assert rounded(1.23456, np.nan, np.nan) == "1.235"


def typed_in(text, model, u, samples):
    """Run the equations as someone would who has nothing but the text. Signals start at zero."""
    text = re.sub(r"\n +", " ", text).replace("^", "**")
    text = re.sub(r"\b(x\d+)\b(?!\()", r"\1(t)", text)
    values = {(model.inputs[0], t): value for t, value in enumerate(u)}
    text = re.sub(r"(\w+)\((t[-+\d]*)\)", r"values['\1', \2]", text)
    values = type("Signals", (dict,), {"__missing__": lambda *_: 0.0})(values)
    for t in range(samples):
        exec(text, {"values": values, "t": t, "tanh": np.tanh, "sqrt": np.sqrt})
    return [values[model.outputs[0], t] for t in range(samples)]


def test_the_equations_are_the_whole_model(fitted):
    model, data = fitted
    run = typed_in(model.equations(), model, data.u, 200)
    np.testing.assert_allclose(run[150:], model.simulate(data.u)[150:200], atol=1e-8)


def test_a_model_of_format_1_says_that_it_has_no_intervals():
    model = sid.load(Path(__file__).parents[1] / "saved/narx-1.json")
    found = model.describe(u=0)
    assert found.gain == pytest.approx(control.dcgain(model.linearize(u=0)))
    assert np.isnan(found.gain_interval).all()
    for result in (model, found, model.static_curve()):
        assert "no bands or intervals" in " ".join(repr(result).split())
    with pytest.raises(ValueError, match="no bands"):
        model.band(np.zeros(10))


def test_extrapolation_warns_everywhere(narx, tanh_data):
    large = sid.Data(5 * tanh_data.u, tanh_data.y, 0.1)
    for call in (narx.linearize, narx.describe, lambda _: narx.predict(large), narx.band):
        with pytest.warns(UserWarning, match="training range") as caught:
            call(np.full(20, 50.0) if call == narx.band else 50)
        assert caught[0].filename == __file__


def test_the_heaters_are_stable_and_no_gain_is_surely_negative(measured):
    names = ["Heater 1", "Heater 2"], ["Temperature 1", "Temperature 2"]
    model = sid.identify(sid.read(measured / "logs/tclab_heaters.txt", *names))
    assert model.describe().stable
    assert (model.describe().gain_interval[1] > 0).all()
    assert "undetermined" in repr(model)


def test_a_wandering_noise_model_does_not_take_an_integrators_start(servo):
    """A disturbance with a double pole at 1 could stand in for both the position and the speed."""
    arma = np.array([[[2.0, -1.0]], [[2.0, -1.0]]])
    wandering = replace(
        servo,
        noise_model=replace(servo.noise_model, arma=arma),
        noise=np.array([1e-7]),
        expected_error=np.array([1.0]),
    )
    measured = 1.2 * servo.simulate(U)[100:150]  # of a plant that the model does not quite fit
    run = wandering.simulate(U[100:], measured)
    assert run[0] == pytest.approx(measured[0], abs=0.01)
    assert abs(run[50] - measured[-1]) < 0.3 * np.ptp(measured)
