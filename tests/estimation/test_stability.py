"""What a plant pays for being near to running away."""

import numpy as np
import pytest

import sysid_subspace as sid
from sysid_subspace.estimation import stability
from sysid_subspace.estimation.data import EstimationData
from sysid_subspace.estimation.noise import Noise
from sysid_subspace.narx.lag_space import LagSpace
from sysid_subspace.narx.starts import OneStep
from sysid_subspace.narx.structure import Autoregression


def fitted(bend):
    rng = np.random.default_rng(0)
    u, y = np.repeat(rng.uniform(-1, 1, 60), 10), np.zeros(600)
    for t in range(1, 600):
        y[t] = 0.5 * y[t - 1] + bend * y[t - 1] ** 3 + 0.5 * u[t - 1]
    data = EstimationData.of([sid.Data(u, y + 1e-3 * rng.normal(size=600))], 3, 10)
    lags = ((1,), (1,))
    plant = Autoregression.of(data, LagSpace(lags, 1, 3, False), lags)
    return next(OneStep(data, plant, rng).starts(1, Noise())).optimised(10)


@pytest.mark.parametrize(("bend", "runs_away"), [(-0.07, False), (0.07, True)])
def test_only_a_softening_spring_is_brittle(bend, runs_away):
    """With the positive sign, no rest exists for inputs beyond 1.03."""
    fit = fitted(bend)
    assert stability.instability(fit) == 0
    assert (stability.brittleness(fit) > 0) == runs_away
