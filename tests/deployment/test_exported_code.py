import re
import shutil
import sys
from dataclasses import replace

import numpy as np
import pytest
from deployment import OCTAVE, run_c, run_casadi, run_octave
from hypothesis import example, given, settings
from hypothesis import strategies as st

import sysid_subspace as sid
from sysid_subspace.dynamics.deployment.source import comment, identifiers
from sysid_subspace.dynamics.system import System
from sysid_subspace.regression.functions import CORNER, group
from sysid_subspace.regression.nonlinearity import Nonlinearity

needs_c = pytest.mark.skipif(not shutil.which("cc"), reason="needs a C compiler")
needs_octave = pytest.mark.skipif(not OCTAVE, reason="needs Octave")
seeds = st.integers(0, 10_000)
AWKWARD = ["a */ oops /* b ??/", "Temp °C\noops\r%{ \\"], ["*\\\n/ oops", "*/ OOPS\u202e\0"]


def trial(model, samples=40):
    """Inputs, a starting state, and the native run's rows of y, rho and the next x."""
    rng, at = np.random.default_rng(0), model.system.layout
    U, x = rng.normal(size=(samples, at.inputs)), rng.normal(size=at.states)
    run = model.system.run(x, U, states=True)
    return U, x, np.hstack([run.Y, run.rho, np.vstack([run.X[1:], run.end])])


def assert_matches(found, native, share=1e-9):
    found = found[:, : native.shape[1]]
    assert (abs(found - native) <= share * np.ptp(native, axis=0) + 1e-14).all()


@pytest.mark.parametrize(
    "run",
    [pytest.param(run_c, marks=needs_c), pytest.param(run_octave, marks=needs_octave), run_casadi],
)
def test_every_family_continues_a_history_as_python_does(family, run):
    model, data = family
    native = model.simulate(data.u[:200], data.y[:50])[50:, None]
    assert_matches(run(model, data.U[50:200], model.state(data[:50])), native)


@needs_c
@settings(max_examples=12)
@given(seeds)
def test_c_runs_a_model_of_any_shape(random_model, seed):
    model = random_model(seed)
    U, x, native = trial(model)
    assert_matches(run_c(model, U, x), native)


@needs_octave
@settings(max_examples=6)
@given(seeds)
def test_octave_runs_a_model_of_any_shape(random_model, seed):
    model = random_model(seed)
    U, x, native = trial(model)
    assert_matches(run_octave(model, U, x), native)


@given(seeds)
def test_casadi_gives_the_step_and_its_exact_derivatives(random_model, seed):
    import casadi

    model = random_model(seed)
    (u, *_), x, _ = trial(model)
    v, system = np.append(x, u), model.system
    symbols = casadi.SX.sym("v", len(v))
    step = model.to_casadi()(x=symbols[: len(x), 0], u=symbols[len(x) :, 0])
    both = casadi.vertcat(step["x_next"], step["y"])
    value, jacobian = casadi.Function("f", [symbols], [both, casadi.jacobian(both, symbols)])(v)
    assert value.full().ravel() == pytest.approx(system.at(v[None])[0], abs=1e-12)
    assert jacobian.full() == pytest.approx(
        system.jacobians(system.selection[None] @ v)[0], abs=1e-12
    )


def test_missing_casadi_gives_the_line_to_install_it(narx, monkeypatch):
    monkeypatch.setitem(sys.modules, "casadi", None)
    with pytest.raises(ModuleNotFoundError, match="pip install casadi"):
        narx.to_casadi()


@pytest.mark.parametrize(
    "run", [pytest.param(run_c, marks=needs_c), pytest.param(run_octave, marks=needs_octave)]
)
def test_the_starting_state_is_at_rest(old_model, run):
    y = run(old_model, np.zeros((5, 1)))[:, 0]
    assert y == pytest.approx(old_model.equilibrium(u=0).y, abs=1e-9)


@needs_c
@settings(max_examples=8)
@given(seeds, st.booleans(), st.booleans())
def test_the_estimator_in_c_is_the_one_in_python(random_model, seed, disturbance, known):
    model = random_model(seed)
    U, x, native = trial(model, 60)
    rng, outputs = np.random.default_rng(seed), len(model.outputs)
    Y = native[:, :outputs] + 0.05 * rng.normal(size=(60, outputs)) + (np.arange(60) > 30)[:, None]
    Y[rng.random(Y.shape) < 0.2] = np.nan
    estimator, start = model.estimator(disturbance=disturbance), x if known else None
    estimator.reset(start)
    expected = []
    for now in map(estimator.update, U, Y, strict=True):
        variance, forecast = np.atleast_2d(now.predicted_covariance).diagonal(), now.forecast(3)
        expected.append(
            np.r_[0, now.predicted, variance, now.disturbance, now.state, forecast.ravel()]
        )
    found = run_c(model, np.hstack([U, Y]), start, estimator=True, disturbance=disturbance)
    assert found == pytest.approx(np.array(expected), rel=1e-7, abs=1e-9)


@needs_c
def test_the_estimator_in_c_follows_a_load_and_reports_trouble(linear_model):
    load = run_c(
        linear_model(1, 1, 1), np.c_[np.zeros(300), 0.1 * np.arange(300)], disturbance=True
    )
    assert load[-1, 1] == pytest.approx(29.9, abs=1e-4)
    samples = np.array([[np.nan, 0], [0, np.inf], [0, 1], *[[0, np.nan]] * 25, [0, 1], [0, 1]])
    rows = run_c(linear_model(2, 1, 1), samples, estimator=True)
    assert rows[:3, 0].tolist() == [1, 1, 0]
    assert 2 in rows[:, 0]
    assert np.isfinite(rows).all()


@needs_c
def test_single_precision_is_within_a_thousandth_and_holds_no_doubles(family):
    model, data = family
    x, flags = model.state(data[:50]), ["-O2", "-Wdouble-promotion", "-Wconversion"]
    native = model.simulate(data.u, data.y[:50])[50:, None]
    assert_matches(run_c(model, data.U[50:], x, flags, precision="single"), native, 1e-3)


@needs_c
def test_the_estimator_serves_in_single_precision(hidden_state, cascade_data):
    data, flags = cascade_data[1000:], ["-Wdouble-promotion", "-Wconversion"]
    options = {"precision": "single", "disturbance": True}
    found = run_c(hidden_state, np.c_[data.u, data.y], None, flags, **options)
    assert_matches(
        found[:, 1:], hidden_state.estimator(disturbance=True).follow(data)[:, None], 1e-3
    )


def test_single_precision_is_refused_with_the_cause(linear_model, model_of, tmp_path):
    level = np.random.default_rng(0).normal(size=(500, 1))
    a = np.poly([0.995] * 3)
    slow = np.vstack([-a[1:], np.eye(2, 3)]), [[a.sum()], [0], [0]], [1, 0, 0]
    corners = group(np.ones((2, 1)), CORNER, np.array([0, 1e-6]))
    f = Nonlinearity(corners, np.array([[1e6], [-1e6]]), np.zeros((1, 1)), np.zeros(1))
    one = np.ones((1, 1))
    models = {
        "slow or unstable poles": linear_model(*slow, V=np.tile(level, 4)),
        "the mean of [uy]0": linear_model(0.5, 0.5, 1, V=1e5 + np.tile(level, 2)),
        "which cancel": model_of(System(0 * one, one, one, np.zeros(1), f, [])),
        "other units": linear_model(0.5, 0.5, 1, V=1e-20 * np.tile(level, 2)),
    }
    for cause, model in models.items():
        with pytest.raises(ValueError, match=cause):
            model.export(tmp_path / "rig.c", precision="single")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    "run", [pytest.param(run_c, marks=needs_c), pytest.param(run_octave, marks=needs_octave)]
)
def test_signal_names_stay_text(linear_model, run):
    model = linear_model(0.5 * np.eye(2), np.eye(2), np.eye(2))
    system = replace(model.system, states=AWKWARD[0])
    model = replace(model, inputs=AWKWARD[0], outputs=AWKWARD[1], equations_given=system)
    U, x, native = trial(model)
    assert_matches(run(model, U, x), native)


@settings(max_examples=100)
@given(st.lists(st.text("*/?\\ \n\r\x85\u2028aA_1é\0°"), max_size=4))
@example(["a", "A", "a 1", "A_1"])
def test_any_names_give_safe_comments_and_distinct_identifiers(names):
    for text in map(comment, names):
        assert text.isprintable()
        assert not re.search(r"\*/|/\*|\?\?|\\ *$", text)
    words = identifiers(names)
    assert len(set(words)) == len(names)
    assert all(re.fullmatch("[A-Z0-9_]+", word) for word in words)


def test_a_delay_line_is_a_loop_and_the_file_names_the_functions(model_of, linear_model, tmp_path):
    model = model_of(linear_model(0.5, 1, 1).system.delayed([300], ("u",)))
    model.export(tmp_path / "2nd rig.c")
    source = (tmp_path / "2nd rig.c").read_text()
    assert "void model_2nd_rig_step(double x[], const double u[], double y[])" in source
    assert "next[i] = x[i - 1];" in source
    assert source.count("next[") < 10


def test_an_export_replaces_only_an_export(narx, cascade, tmp_path):
    source, header, script = (tmp_path / f"rig.{kind}" for kind in "chm")
    for own, target in ((header, source), (script, script)):
        own.write_text("/* my own */")
        with pytest.raises(FileExistsError, match="no earlier export"):
            narx.export(target)
        assert (own.read_text(), target.exists()) == ("/* my own */", own == target)
        narx.export(target, force=True)
        assert "volts" in own.read_text()
        cascade.export(target)
        assert "volts" not in own.read_text()
    assert set(tmp_path.iterdir()) == {source, header, script}


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("rig.py", {}, "must end in .c"),
        ("rig.c", {"precision": "half"}, "precision must be"),
        ("rig.m", {"estimator": True}, "C only"),
        ("rig.m", {"precision": "single"}, "C only"),
        ("my rig.m", {}, "cannot be one"),
        ("tanh.m", {}, "cannot be one"),
        ('a"b.c', {}, "plainer name"),
        ("math.c", {}, "plainer name"),
    ],
)
def test_a_bad_request_is_refused_and_writes_nothing(narx, tmp_path, name, options, message):
    with pytest.raises(ValueError, match=message):
        narx.export(tmp_path / name, **options)
    assert not list(tmp_path.iterdir())


def test_a_saved_model_exports_the_same_code(hidden_state, tmp_path):
    hidden_state.save(tmp_path / "m.json")
    texts = []
    for model in (hidden_state, sid.load(tmp_path / "m.json")):
        model.export(tmp_path / "rig.c")
        texts.append((tmp_path / "rig.c").read_text())
    assert texts[0] == texts[1]
