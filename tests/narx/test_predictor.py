from dataclasses import replace

import numpy as np
import pytest
from sysid_subspace.dynamics.training import Training
from sysid_subspace.narx.frame import Frame
from sysid_subspace.narx.predictor import Predictor

import sysid_subspace as sid
from sysid_subspace.regression import units
from sysid_subspace.regression.expansion import Expansion
from sysid_subspace.regression.whitening import unit_rows


@pytest.mark.parametrize(("gain", "integrates"), [(None, ()), (0.5, ()), (0.5, (1,))])
def test_sensitivities_agree_with_finite_differences(gain, integrates):
    rng = np.random.default_rng(0)
    records = [sid.Data(rng.normal(size=n), rng.normal(size=(n, 2))) for n in (2100, 30)]
    records[0].Y[20, 0] = np.nan
    frame = Frame(Training.of(records, 3, 10), ((1, 3), (1, 2), (0, 2)), integrates)
    p = len(frame.whitening.matrix)
    offered = units.group(np.ones((1, 1)), units.STEP, 0.2, 0.7)
    shape = Expansion(
        unit_rows(rng.normal(size=(1, p))), offered, 0.1 * rng.normal(size=(p + 2, 2))
    )
    predictor = Predictor.of(frame, shape, gain)
    size = len(predictor.normal_equations()[1])
    exact = np.zeros((2130, 2, size))
    for part, where, J in predictor.jacobians():
        exact[part, :, where] = J * np.sqrt(predictor.variances)[:, None]
    numeric = [predictor.moved(-h).run[0] - predictor.moved(h).run[0] for h in 1e-6 * np.eye(size)]
    np.testing.assert_allclose(exact, np.moveaxis(numeric, 0, 2) / 2e-6, atol=1e-6)
    assert replace(predictor).refined(5).cost < predictor.cost
