"""What every model family must do."""

import json
import subprocess
import sys
from pathlib import Path

import control
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import sysid_subspace as sid


def test_the_free_run_needs_only_a_history_and_reaches_the_noise(fitted):
    model, data = fitted
    run = model.simulate(data.u, data.y[: model.memory])
    assert run.shape == data.y.shape
    assert np.std(run - data.y) < 1.15 * model.noise[0] < 0.06
    with pytest.raises(ValueError, match="memory"):
        model.simulate(data.u, data.y[: model.memory - 1])


def test_the_default_start_is_at_rest(fitted):
    model, _ = fitted
    rest = model.equilibrium(u=0.4)
    np.testing.assert_allclose(model.simulate(np.full(20, 0.4)), rest.y, atol=1e-9)
    assert rest.stable
    assert model.equilibrium(y=rest.y).u == pytest.approx(0.4)


def test_the_longest_horizon_is_the_free_run(fitted):
    model, data = fitted
    free = model.simulate(data.u, data.y[: model.memory])
    np.testing.assert_allclose(model.predict(data, len(data)), free)
    assert [len(run) for run in model.predict([data[:50], data[50:]])] == [50, 450]


@pytest.mark.parametrize("family", ["narx", "hidden", "cascade"])
def test_the_export_runs_as_the_model_does(request, family):
    model = request.getfixturevalue(family)

    @given(st.integers(0, 2**32), st.integers(0, 30))
    def check(seed, more):
        u, n = np.random.default_rng(seed).uniform(-1, 1, 80), model.memory + more
        history = sid.Data(u[:n], model.simulate(u)[:n] + 0.01 * u[:n], model.dt)
        system = model.to_control()
        response = control.input_output_response(
            system, np.arange(80 - n) * model.dt, u[n:], model.state(history)
        )
        np.testing.assert_allclose(response.outputs, model.simulate(u, history.y)[n:], atol=1e-9)

    check()


def test_the_export_has_names_dt_and_rho(fitted):
    model, data = fitted
    system = model.to_control(rho_outputs=True)
    assert (system.input_labels, system.output_labels) == ([*model.inputs], [*model.outputs, "rho"])
    assert system.dt == 0.1
    rho = system.output(0, model.state(data[:100]), data.U[100])[1]
    assert rho == pytest.approx(model.rho(data)[100], abs=0.15)


def test_linearisation_is_exact_and_in_the_exported_states(fitted):
    model, _ = fitted
    rest, system = model.equilibrium(u=0.5), model.to_control()
    numeric = control.NonlinearIOSystem.linearize(system, rest.state, rest.u, eps=1e-7)
    exact = model.linearize(u=0.5), model.linearize(y=rest.y), model.linearize(rho=rest.rho)
    for local in (*exact, control.linearize(system, rest.state, rest.u)):
        for name in "ABCD":
            np.testing.assert_allclose(getattr(local, name), getattr(numeric, name), atol=1e-5)
    slope = (model.equilibrium(u=0.501).y - model.equilibrium(u=0.499).y) / 0.002
    assert control.dcgain(exact[0]) == pytest.approx(slope, rel=1e-4)
    with pytest.raises(TypeError, match="exactly one"):
        model.linearize(u=1, y=1)


def test_a_pi_loop_closes_around_the_export(fitted):
    model, _ = fitted
    (u,), (y,) = model.inputs, model.outputs
    pi = control.tf([0.03, -0.01], [1, -1], 0.1, inputs="e", outputs=u)
    error = control.summing_junction(["r", f"-{y}"], "e", dt=0.1)
    loop = control.interconnect([model.to_control(), pi, error], inputs="r", outputs=y)
    response = control.input_output_response(loop, 0.1 * np.arange(1000), 0.2)
    assert response.outputs[-1] == pytest.approx(0.2, abs=0.002)


def test_leaving_the_training_range_warns(fitted):
    model, data = fitted
    with pytest.warns(UserWarning, match="leaves the training range at sample"):
        model.simulate(10 * data.u)
    assert "training range" in repr(sid.validate(model, sid.Data(10 * data.u, data.y, 0.1)))


def test_validation_scores_the_free_run_beside_the_baseline(fitted):
    model, data = fitted
    scores = sid.validate(model, data, warmup=20)
    error = (data.y - model.simulate(data.u, data.y[:20]))[20:]
    assert scores.rmse == pytest.approx(np.sqrt(np.mean(error**2)))
    assert scores.fit == pytest.approx(100 * (1 - scores.rmse / data.y[20:].std()))
    assert scores.baseline_rmse == sid.validate(model.baseline, data, 20).rmse > 2 * scores.rmse
    assert scores.white
    assert scores.independent
    assert "Free run" in repr(scores)
    (ax,) = scores.plot()
    np.testing.assert_array_equal(ax.lines[-1].get_ydata(), scores.simulated)
    assert f"{scores.fit:.1f}%" in ax.get_legend().get_texts()[-1].get_text()
    np.testing.assert_array_equal(
        scores.plot_residuals()[0].lines[0].get_ydata(), scores.autocorrelation[:, 0]
    )


def test_residual_tests_see_a_missed_response(fitted):
    model, data = fitted
    missed = sid.Data(data.u, data.y + 0.1 * np.convolve(data.u, [0, 0, 0, 0, 1, 1])[:500], 0.1)
    scores = sid.validate(model, missed)
    assert not scores.white
    assert not scores.independent


def test_gaps_and_other_records(fitted):
    model, data = fitted
    u, y = data.u.copy(), data.y.copy()
    u[200:210] = y[300:320] = np.nan
    broken = sid.Data(u, y, 0.1)
    assert sid.validate(model, [broken, broken]).rmse == pytest.approx(
        sid.validate(model, data).rmse, rel=0.1
    )
    assert np.flatnonzero(np.isnan(model.predict(broken))).tolist() == list(range(200, 210))
    with pytest.raises(ValueError, match="NaN at row 200"):
        model.simulate(u)
    with pytest.raises(ValueError, match="dt"):
        sid.validate(model, sid.Data(u, y, 0.2))


def test_a_saved_model_is_whole_in_a_fresh_process(fitted, tmp_path):
    model, data = fitted
    model.save(tmp_path / "a.json")
    code = "import sys, sysid_subspace as sid; sid.load(sys.argv[1]).save(sys.argv[2])"
    subprocess.run(
        [sys.executable, "-c", code, tmp_path / "a.json", tmp_path / "b.json"], check=True
    )
    again = sid.load(tmp_path / "b.json")
    assert (tmp_path / "a.json").read_text() == (tmp_path / "b.json").read_text()
    assert (repr(again), repr(again.baseline)) == (repr(model), repr(model.baseline))
    np.testing.assert_array_equal(again.simulate(data.u), model.simulate(data.u))


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda text: text[:-100], "damaged"),
        (lambda text: text.replace('"dt": 0.1', '"dt": 0.2'), "damaged"),
        (lambda text: text.replace('"narx"', '"other"'), "damaged"),
        (lambda text: text.replace('"version": 2', '"version": 3'), "newer release"),
        (lambda text: "[1, 2]", "no saved model"),
    ],
)
def test_a_damaged_or_newer_file_is_refused(narx, tmp_path, damage, cause):
    narx.save(path := tmp_path / "a.json")
    path.write_text(damage(path.read_text()))
    with pytest.raises(ValueError, match=cause):
        sid.load(path)


def test_an_interrupted_save_keeps_the_old_file(narx, tmp_path, monkeypatch):
    (path := tmp_path / "a.json").write_text("old")

    def fail(self, *_, **__):
        self.write_bytes(b"half")
        raise KeyboardInterrupt

    monkeypatch.setattr(Path, "write_text", fail)
    with pytest.raises(KeyboardInterrupt):
        narx.save(path, force=True)
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [("a.json", "old")]


@pytest.mark.parametrize("family", ["narx", "wiener-hammerstein"])
def test_files_of_format_version_1_still_open_whole(family, tmp_path):
    """Never write these files again: they stand for those that users have saved."""
    saved = Path(__file__).parents[1] / "saved"
    expected = json.loads((saved / "runs.json").read_text())[family]
    model = sid.load(saved / f"{family}-1.json")
    np.testing.assert_allclose(model.simulate(expected["u"]), expected["y"], atol=1e-9)
    np.testing.assert_allclose(
        model.baseline.simulate(expected["u"]), expected["baseline"], atol=1e-9
    )
    assert len(model.plot()) == 3


@pytest.mark.parametrize("family", ["narx", "state_space", "wiener-hammerstein"])
def test_files_of_format_version_2_still_open_whole(family):
    """Never write these files again either."""
    saved = Path(__file__).parents[1] / "saved"
    expected = json.loads((saved / "runs-2.json").read_text())[family]
    model = sid.load(saved / f"{family}-2.json")
    np.testing.assert_allclose(model.simulate(expected["u"]), expected["y"], atol=1e-9)
    assert model.baseline is not model
    assert model.describe().gain_interval[0] < model.describe().gain


@pytest.mark.parametrize("name", ["narx-1", "narx-2", "state_space-2", "wiener-hammerstein-1"])
def test_the_order_of_a_files_keys_does_not_matter(name, tmp_path):
    original = Path(__file__).parents[1] / f"saved/{name}.json"
    (path := tmp_path / "a.json").write_text(
        json.dumps(json.loads(original.read_text()), sort_keys=True)
    )
    model, again, u = sid.load(original), sid.load(path), np.sin(np.arange(50))
    assert repr(again) == repr(model)
    np.testing.assert_array_equal(again.simulate(u), model.simulate(u))


def test_a_model_that_loses_to_its_baseline_says_so(narx, tanh_data):
    linear = sid.Data(tanh_data.u, narx.baseline.simulate(tanh_data.u), 0.1)
    assert "worse than its own linear baseline" in repr(sid.validate(narx, linear))
    assert "worse than" not in repr(sid.validate(narx, tanh_data))


def test_state_model_from_measured_states():
    rng = np.random.default_rng(0)
    Z = rng.normal(size=(400, 3))
    rates = np.column_stack([Z[:, 1], Z[:, 2] - Z[:, 0] ** 3 - 0.5 * Z[:, 1]])
    system = sid.state_model(sid.decompose(Z, rates, names=["x.1", "v", "force"]), 2, dt=0)
    assert (system.isctime(strict=True), system.output_labels) == (True, ["x_1", "v"])
    response = control.input_output_response(system, np.linspace(0, 60, 50), 1.0)
    np.testing.assert_allclose(response.outputs[:, -1], [1, 0], atol=0.01)
    np.testing.assert_allclose(system.linearize([1, 0], 1).A, [[0, 1], [-3, -0.5]], atol=1e-5)
    with pytest.raises(ValueError, match="3 states"):
        sid.state_model(sid.decompose(Z, rates), 3, 0.1)
