import pickle

import numpy as np
import pytest
from deployment import PLANTS, error_of
from hypothesis import given
from hypothesis import strategies as st
from scipy.linalg import solve_discrete_are

import sysid_subspace as sid
from sysid_subspace.dynamics.system import System, run_of
from sysid_subspace.regression.functions import STEP, group
from sysid_subspace.regression.nonlinearity import Nonlinearity

LINEAR = {  # A, B and C
    "stable": (0.8, 0.2, 1),
    "slow": (0.995, 0.05, 1),
    "integrator": (1, 0.1, 1),
    "double integrator": ([[1, 0.1], [0, 1]], [[0.005], [0.1]], [1, 0]),
    "unstable": (1.1, 0.5, 1),
    "blocks constants": ([[0.5, 0], [1, 0]], [[1], [0]], [1, -1]),
    "two outputs, one integrates": (np.diag([1, 0.7]), [[0.1, 0.05], [0, 0.3]], [[1, 0], [1, 1]]),
}


def matrices(name):
    return (np.array(matrix, float, ndmin=2) for matrix in LINEAR[name])


def controlled(A, B, C, x, samples=400, noise=0.05):
    """A record under state feedback and a random drive, and the true next states."""
    rng, P = np.random.default_rng(0), solve_discrete_are(A, B, np.eye(len(A)), np.eye(B.shape[1]))
    feedback, rows = np.linalg.solve(np.eye(B.shape[1]) + B.T @ P @ B, B.T @ P @ A), []
    for _ in range(samples):
        u, y = rng.normal(size=B.shape[1]) - feedback @ x, C @ x + noise * rng.normal(size=len(C))
        x = A @ x + B @ u
        rows.append((u, y, x))
    U, Y, X = map(np.array, zip(*rows, strict=True))
    return sid.Data(U, Y), X


def test_every_family_settles_on_the_models_own_predictor(family):
    model, data = family
    estimator = model.estimator()
    estimates = list(map(estimator.update, data.u, data.y, strict=True))
    noise, last = model.noise[0], estimates[-1]
    predicted = np.array([estimate.predicted for estimate in estimates])
    assert error_of(predicted, data) < 1.02 * error_of(model.predict(data), data)
    assert last.state == pytest.approx(model.state(data), abs=3 * noise)
    rho = np.array([estimate.rho for estimate in estimates])
    assert np.std((rho - model.rho(data))[50:]) < 0.05 * rho.std()
    assert last.predicted_covariance == pytest.approx(noise**2, rel=0.25)
    assert 0 < last.rho_covariance < noise**2
    assert last.covariance.shape == (len(last.state),) * 2
    assert "±" in repr(last)


def test_a_file_of_the_first_format_gives_a_filter(old_model):
    u = sid.excitation.gaussian(200, 0.5, rng=0)
    y = old_model.simulate(u)
    predicted = old_model.estimator().follow(sid.Data(u, y)[20:])
    assert predicted[-50:] == pytest.approx(y[-50:], abs=1e-3 * y.std())


@pytest.mark.parametrize("name", ["linear, two outputs", "unstable, closed loop"])
def test_an_identified_model_comes_close_to_the_filter_that_knows_the_plant(name):
    data = PLANTS[name].record(1600, np.random.default_rng(0))
    model, test = sid.identify(data[:1000], dimension=0, order=len(PLANTS[name].push)), data[1000:]
    best = error_of(PLANTS[name].oracle(test), test)
    assert (error_of(model.estimator().follow(test), test) < 1.1 * best).all()


def test_the_tanks_are_followed_far_closer_than_in_a_free_run(measured):
    training, test = (
        sid.read(measured / "cascaded_tanks/dataBenchmark.mat", f"u{part}", f"y{part}")
        for part in ("Est", "Val")
    )
    model = sid.identify(training, 2, 2, dimension=1, focus="simulation")
    assert error_of(model.estimator().follow(test), test) < 0.4 * sid.validate(model, test, 50).rmse


@given(st.integers(0, 10_000))
def test_a_model_that_is_right_is_predicted_to_its_innovations(random_model, seed):
    model, rng = random_model(seed), np.random.default_rng(seed)
    graph = model.noise_model.predictor(model.system)
    at = graph.layout
    U, E = rng.normal(size=(150, at.inputs)), 0.05 * rng.normal(size=(150, at.outputs))
    x, Y = rng.normal(size=at.states), np.empty(E.shape)
    for t in range(150):
        Y[t] = run_of(graph, x, U[t, None], np.full((1, at.outputs), np.nan)).Y + E[t]
        x = run_of(graph, x, U[t, None], Y[t, None]).end
    data = sid.Data(U, Y)
    assert error_of(model.estimator().follow(data), data) == pytest.approx(
        error_of(Y - E, data), rel=0.05
    )


def test_gaps_are_bridged_as_by_the_exact_kalman_filter(linear_model):
    plant = PLANTS["linear, third order"]
    A = np.transpose([plant.step(x, 0) for x in np.eye(3)])
    B, C, R = plant.step(np.zeros(3), 1)[:, None], np.eye(1, 3), plant.noise**2
    Q = plant.push @ plant.push.T
    P = solve_discrete_are(A.T, C.T, Q, R)
    variance = P[0, 0] + R
    model = linear_model(A, B, C, noise=variance**0.5, gain=A @ P @ C.T / variance)
    data, estimator = plant.record(200, np.random.default_rng(0)), model.estimator()
    estimator.follow(data)
    x = estimator.update(0, np.nan).state
    for _ in range(6):
        P, estimate = A @ P @ A.T + Q, estimator.update(1, np.nan)
        assert estimate.predicted == pytest.approx(x[0])
        assert 1 < estimate.predicted_covariance / (P[0, 0] + R) < 1.15  # noise is added
        x = A @ x + B[:, 0]


@pytest.mark.parametrize("name", LINEAR)
def test_a_white_noise_model_finds_a_far_state_and_recovers_from_a_kick(linear_model, name):
    A, B, C = matrices(name)
    estimator = linear_model(A, B, C).estimator()
    for start in (5.0, -3.0):  # the filter is not told of the second
        data, X = controlled(A, B, C, np.full(len(A), start))
        states = np.array(
            [estimate.state for estimate in map(estimator.update, data.U, data.Y, strict=True)]
        )
        assert abs(states - X)[60:].max() < 0.15
        assert np.std((states - X)[200:]) < 0.03


def test_the_filter_leaves_the_wrong_well_of_a_bistable_plant(model_of):
    f = Nonlinearity(group(np.ones((1, 1)), STEP), np.ones((1, 1)), np.zeros((1, 1)), np.zeros(1))
    linear = np.array([[0.5, 0.1], [1, 0]])
    model = model_of(System(linear, np.eye(2, 1), np.eye(1, 2), np.zeros(2), f, ["x"]))
    rest = model.system.run(np.ones(1), np.zeros((100, 1))).end
    estimator = model.estimator()
    estimator.reset(-rest)
    assert estimator.follow(sid.Data(np.zeros(30), np.full(30, rest)))[-1] == pytest.approx(
        rest[0], abs=0.01
    )


@pytest.mark.parametrize("name", [name for name in LINEAR if name != "blocks constants"])
@pytest.mark.parametrize("gain", [0, 0.5])
def test_a_controller_on_the_estimate_leaves_no_offset(linear_model, name, gain):
    """The plant has another gain than the model, a load at its input and a biased sensor."""
    A, B, C = matrices(name)
    n, inputs = B.shape
    model = linear_model(A, B, C, gain=gain * np.linalg.pinv(C))
    estimator = model.estimator(disturbance=True)
    P = solve_discrete_are(A, B, np.eye(n), np.eye(inputs))
    feedback = np.linalg.solve(np.eye(inputs) + B.T @ P @ B, B.T @ P @ A)
    at_rest = np.linalg.inv(np.block([[A - np.eye(n), B], [C, np.zeros((len(C), inputs))]]))
    x, u = np.zeros(n), np.zeros(inputs)
    for _ in range(400):
        y = C @ x + 0.4
        x, now = A @ x + 1.1 * B @ (u + 0.5), estimator.update(u, y)
        state, drive = np.split(at_rest @ np.append(-now.drift, 1 - now.disturbance), [n])
        u = drive - feedback @ (now.state - state)
    assert y == pytest.approx(1, abs=1e-3)


def test_the_disturbance_is_the_sensors_bias_or_the_integrators_load(linear_model):
    for name, load, bias in (("blocks constants", 0, 0.7), ("double integrator", 0.7, 0)):
        A, B, C = matrices(name)
        data, X = controlled(A, B, C, np.zeros(len(A)), noise=0)
        estimator = linear_model(A, B, C).estimator(disturbance=True)
        *_, last = map(estimator.update, data.u - load, data.y + bias, strict=True)
        assert last.disturbance == pytest.approx(bias, abs=1e-3)
        assert last.drift == pytest.approx(load * B[:, 0], abs=1e-4)
        assert last.state == pytest.approx(X[-1], abs=1e-3)


@given(st.integers(0, 10_000))
def test_the_state_and_the_forecast_give_what_the_filter_expects_unaided(random_model, seed):
    model, rng = random_model(seed), np.random.default_rng(seed)
    U, Y = (rng.normal(size=(10, len(names))) for names in (model.inputs, model.outputs))
    estimator = model.estimator(disturbance=True)
    *_, now = map(estimator.update, U, Y, strict=True)
    ahead = model.system.run(now.state, U).Y.ravel() + now.forecast(10).ravel()
    assert estimator.follow(sid.Data(U, np.nan * Y)).ravel() == pytest.approx(ahead)


def test_an_integrator_that_no_input_moves_still_gets_a_disturbance(linear_model):
    estimator = linear_model(np.diag([1, 0.5]), [[0], [1]], [1, 1]).estimator(disturbance=True)
    ramp = 0.01 * np.arange(600)
    assert estimator.follow(sid.Data(0 * ramp, ramp))[-1] == pytest.approx(ramp[-1], abs=1e-4)


def test_a_known_state_starts_the_filter_exactly(cascade, cascade_data):
    estimator, history, later = cascade.estimator(), cascade_data[:100], cascade_data[100:110]
    estimator.reset(cascade.state(history))
    unseen = sid.Data(later.u, np.full(10, np.nan), later.dt)
    free_run = cascade.simulate(cascade_data.u[:110], history.y)[100:]
    assert estimator.follow(unseen) == pytest.approx(free_run, abs=1e-9)


def test_earlier_inputs_are_taken_to_equal_the_first(linear_model, model_of):
    estimator = model_of(linear_model(0.5, 0.5, 1).system.delayed([30], ("u",))).estimator()
    predicted = estimator.follow(sid.Data(np.full(20, 2.0), np.full(20, 2.0)))
    assert predicted[1:] == pytest.approx(2, abs=0.01)


def test_a_runaway_restarts_the_filter_with_a_warning(linear_model):
    estimator = linear_model(2, 1, 1).estimator()
    with pytest.warns(UserWarning, match="starts afresh"):
        estimator.follow(sid.Data(np.ones(40), np.full(40, np.nan)))
    assert estimator.follow(sid.Data(-np.ones(20), np.ones(20)))[-1] == pytest.approx(1, abs=1e-3)


@pytest.mark.parametrize(
    ("u", "y", "message"),
    [
        (np.nan, 0, "u must be finite"),
        (0, np.inf, "y finite or NaN"),
        ([1, 2], 0, "u must hold 1"),
        (0, np.zeros(2), "y must hold 1"),
        ("high", 0, "real numbers"),
    ],
)
def test_a_bad_sample_is_refused_and_changes_nothing(narx, u, y, message):
    estimator = narx.estimator()
    first = estimator.update(1, 0.2)
    state, twin = first.state, pickle.loads(pickle.dumps(estimator))
    with pytest.raises(ValueError, match=message):
        estimator.update(u, y)
    assert (estimator.update(np.float32(1), [0.3]).state == twin.update(1, 0.3).state).all()
    assert (first.state == state).all()


def test_a_bad_start_is_refused(narx, tanh_data):
    with pytest.raises(ValueError, match="state must hold"):
        narx.estimator().reset(np.zeros(17))
    with pytest.raises(ValueError, match="u is NaN at row 1"):
        narx.estimator().follow(sid.Data([0, np.nan, 1], [0, 0, 1], narx.dt))
    with pytest.raises(ValueError, match="one record at a time"):
        narx.estimator().follow([tanh_data, tanh_data])
