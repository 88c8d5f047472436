"""The choice of criterion, the effort, and what must not change a result."""

import numpy as np
import pytest
from scipy.signal import lfilter

import sysid_subspace as sid
from sysid_subspace import _cores
from sysid_subspace.estimation import search

U, NOISE = np.random.default_rng(11).normal(size=(2, 1000))


def lag(u):
    return lfilter([0, 0.3], [1, -0.7], u)


@pytest.mark.parametrize(("pole", "criterion"), [(0, "free run"), (0.9, "prediction")])
def test_a_noise_model_is_used_only_for_a_disturbance(pole, criterion):
    model = sid.identify(sid.Data(U, lag(U) + lfilter([0.03], [1, -pole], NOISE)))
    assert (model.criterion, model.dimension) == (criterion, 0)


def test_the_models_own_shortfall_is_not_taken_for_a_disturbance():
    """One direction is given for a plant with two, so its errors are coloured but no noise."""
    y = np.tanh(2 * lag(U)) + lfilter([0, 0.1], [1, -0.9], U**2) + 1e-3 * NOISE
    assert sid.identify(sid.Data(U, y)[:500], order=2, dimension=1).criterion == "free run"


def test_a_predictor_that_diverges_does_not_displace_a_fair_free_run(measured):
    """In closed loop a poor model's unstable poles go unpunished by the predictions."""
    data = sid.read(measured / "daisy/CD_player_arm.dat", [0, 1], [2, 3])
    assert (sid.validate(sid.identify(data[:910]), data[910:1365], 30).rmse < 0.13).all()


def test_where_a_record_is_cut_leaves_the_model():
    data = sid.Data(U, lfilter([0, 0.03], [1, -0.97], 3 + U) + 0.002 * NOISE)
    parts = data, data[37:], [data[:450], data[450:]]
    gains = [sid.identify(part, focus="simulation").describe().gain for part in parts]
    assert gains == pytest.approx([1, 1, 1], abs=0.01)


def test_the_result_is_the_same_on_any_number_of_cores(monkeypatch):
    rng = np.random.default_rng(0)
    u = rng.normal(size=(9000, 2))
    y = np.column_stack([lag(np.tanh(u[:, 0])), lag(u @ [1, 2])]) + 0.02 * rng.normal(size=u.shape)
    texts = []
    for cores in (1, 3):
        monkeypatch.setattr(_cores, "cores", lambda cores=cores: cores)
        texts.append(sid.identify(sid.Data(u, y), 1, [1], 1).equations())
    assert texts[0] == texts[1]


def test_the_progress_bar_names_the_stage_and_the_best_model(monkeypatch, capsys):
    from tqdm import tqdm

    monkeypatch.setattr(search, "progress", lambda name: tqdm(desc=name, mininterval=0, miniters=1))
    sid.identify(sid.Data(U, lag(np.tanh(U)) + 0.02 * NOISE)[:300])
    shown = capsys.readouterr().err
    for part in ("Linear models", "Dimension 1", "best: narx, order 1, dimension 1, error"):
        assert part in shown


def test_an_echo_is_found_beyond_the_orders_that_gain_nothing():
    echo = lfilter([0, 1, *[0] * 15, 0.6], [1, -0.2], U)
    model = sid.identify(sid.Data(U, echo + 0.05 * NOISE))
    assert np.std(model.simulate(U) - echo) < 0.02
