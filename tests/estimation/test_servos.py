"""A mass under position control, which tracks smooth moves."""

import numpy as np
import pytest
from servos import Servo, speed_error

import sysid_subspace as sid
from sysid_subspace.estimation import probing

SERVO = Servo(dt=0.01, lag=0.3, friction=0.4, load=0.005, noise=1e-6, bandwidth=15)


@pytest.mark.filterwarnings("ignore:rho leaves")
def test_friction_is_found_and_not_mimicked_by_more_states():
    rng = np.random.default_rng(0)
    model = sid.identify(SERVO.run(rng, 1500)[0])
    assert model.dimension == 1
    assert speed_error(model, SERVO, rng, 1500) < 0.05
    assert speed_error(model.baseline, SERVO, rng, 1500) > 0.1


@pytest.mark.parametrize("seed", range(4))
def test_a_smooth_set_point_is_neither_refused_nor_taken_for_the_controller(seed):
    """The sensor's noise makes nearly all of the drive's quick changes."""
    data, _ = SERVO._replace(dt=0.004, noise=1e-4).run(np.random.default_rng(seed), 4000)
    prepared = probing.prepared([data], 20, 0, False)[0]
    assert prepared.feedback
    assert prepared.controller is None
