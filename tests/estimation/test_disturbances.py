"""What a real log holds besides the plant."""

import control
import disturbed
import numpy as np
import pytest
from scipy.signal import lfilter

import sysid_subspace as sid
from sysid_subspace.estimation import probing

U, NOISE = np.random.default_rng(0).normal(size=(2, 800))
Y = lfilter([0, 0.2], [1, -0.8], U) + 0.02 * NOISE


def gain(model):
    return model.linearize(u=0).dcgain()


@pytest.mark.parametrize(
    "flaw", ["coloured noise", "load step", "wandering sensor", "noisy logged input", "PID control"]
)
def test_a_disturbed_linear_plant_stays_linear(flaw):
    run = disturbed.trial(1, flaw)
    assert run["right dimension"]
    assert run["gain within 5%"]
    assert not run["10% worse than its baseline"]


def test_a_saturation_is_still_found():
    assert disturbed.trial(1, "PI control", saturates=True)["right dimension"]


@pytest.mark.parametrize(
    ("data", "words"),
    [
        (sid.Data(U, Y + np.linspace(0, 0.5, 800)), "steady drift of 0.5"),
        (sid.Data(U, Y + 0.3 * (np.arange(800) >= 500)), "level shift of 0.3 in y near sample 500"),
        ([sid.Data(U, Y)[:400], sid.Data(U, Y + 0.4)[400:]], "different offsets, up to 0.4"),
        (sid.Data(np.where(np.arange(800) == 300, -999, U), Y), "row 300"),
    ],
)
def test_the_summary_says_what_was_found(data, words):
    model = sid.identify(data)
    assert words in repr(model)
    assert gain(model) == pytest.approx(1, rel=0.03)


def test_an_integrator_is_announced_or_ruled_out():
    data = sid.Data(U, lfilter([0, 0.1], [1, -1], U) + 0.02 * NOISE)
    assert "The model integrates" in repr(sid.identify(data))
    model = sid.identify(data, stable=True, dimension=0)
    assert abs(model.linearize(rho=[]).poles()).max() < 1 - 1 / 800


def test_a_response_beyond_the_longest_delay_is_named():
    model = sid.identify(sid.Data(U, lfilter([0] * 200 + [1], [1, -0.5], U)))
    assert "after about 200 samples" in repr(model)


def loop(reference):
    """The plant 0.2 / (z − 0.8) under PI control, with a disturbed output."""
    controller, plant = control.tf([1.7, -1.5], [1, -1], True), control.tf(0.2, [1, -0.8], True)
    disturbance = lfilter([0.02], [1, -0.9], NOISE)
    u = control.forced_response(control.feedback(controller, plant), U=reference - disturbance)
    y = control.forced_response(plant, U=u.outputs).outputs + disturbance
    return sid.Data(u.outputs, y), controller


def test_feedback_is_noticed_however_much_the_disturbance_moves_the_input():
    for seed in range(20):
        rng = np.random.default_rng(seed)
        u, y = disturbed.closed_loop(rng, disturbed.random_plant(rng), np.tanh, 1200, seed % 2)
        assert probing.prepared([sid.Data(u, y)], 20, 0, False)[0].feedback
    assert not probing.prepared([sid.Data(U, U.clip(-2, 2))], 20, 0, False)[0].feedback


def test_a_loop_without_outside_excitation_is_refused():
    with pytest.raises(ValueError, match="shows only the controller"):
        sid.identify(loop(np.zeros(800))[0])


def test_the_closed_loop_replay():
    reference = np.repeat(U[:20], 40)
    data, controller = loop(reference)
    model = sid.identify(data)
    assert "closed loop" in repr(model)
    scores = sid.validate(model, data, controller=controller, reference=reference)
    closed = control.feedback(model.linearize(u=0) * controller, 1)
    expected = control.forced_response(closed, U=reference).outputs
    np.testing.assert_allclose(scores.replayed[120:], expected[120:], atol=1e-3)
    assert scores.closed_loop_fit > 95
    assert "closed-loop fit" in repr(scores)
    assert "replay" in scores.plot()[0].get_legend().get_texts()[-1].get_text()

    both = control.ss(controller) * np.array([[1, -1]])  # from r and y
    again = sid.validate(model, [data], controller=both, reference=[reference])
    assert again.closed_loop_fit == pytest.approx(scores.closed_loop_fit)
    wild = sid.validate(model, data, controller=10 * controller, reference=reference)
    assert "not stable under this controller" in repr(wild)
    for options, cause in [
        ({"controller": controller}, "both controller and reference"),
        ({"controller": "PI", "reference": reference}, "python-control system"),
        ({"controller": controller, "reference": reference[1:]}, "each sample"),
    ]:
        with pytest.raises((TypeError, ValueError), match=cause):
            sid.validate(model, data, **options)


def test_an_oversampled_record_keeps_its_rate_and_its_fit():
    assert disturbed.oversampled(0, 100)["within 2 points"]
