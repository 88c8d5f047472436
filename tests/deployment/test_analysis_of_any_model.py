"""Models of any shape, static and delayed ones too, can be described."""

import control
import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from sysid_subspace.dynamics.analysis.summary import numbers


def test_the_gain_is_that_of_the_linearisation(random_model):
    @given(st.integers(0, 10_000))
    def check(seed):
        model = random_model(seed)
        found = model.describe()
        if found.at_rest and not found.extrapolated:
            rest = model.equilibrium(u=found.u, guess=found.y)
            local = model.to_control().linearize(rest.state, np.atleast_1d(rest.u))
            np.testing.assert_allclose(found.gain, control.dcgain(local), atol=1e-6)
        assert "gain" in "".join(numbers(found))

    check()
