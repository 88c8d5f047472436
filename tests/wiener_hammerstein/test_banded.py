import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import sysid_subspace as sid


def test_the_papers_printed_estimate():
    printed = [[0.9292, 0.3694, -0.0008, 0.0018], [-0.0015, 0.0040, 0.9282, 0.3719]]
    filters = sid.filters_from_subspace(printed)
    np.testing.assert_allclose(filters.coefficients, [0.929, 0.371], atol=5e-4)
    assert (filters.taps, filters.fits) == ((0, 2), True)


@given(st.integers(1, 8), st.sets(st.integers(0, 25), min_size=1, max_size=12), st.integers(0, 3))
def test_any_basis_of_a_banded_subspace(length, taps, spare):
    rng = np.random.default_rng(length)
    a = rng.uniform(0.3, 1, length) * rng.choice([-1, 1], length)
    banded = [np.roll(np.pad(a, (0, max(taps) + spare)), tap) for tap in taps]
    filters = sid.filters_from_subspace(rng.normal(size=(len(taps), len(taps))) @ banded)
    assert filters.taps == tuple(sorted(taps))
    assert sid.subspace_angle(filters.coefficients, a) + filters.misfit < 1e-3


def test_a_subspace_without_the_structure_is_reported():
    filters = sid.filters_from_subspace(np.random.default_rng(0).normal(size=(3, 8)))
    assert not filters.fits
    assert "no Wiener-Hammerstein structure" in repr(filters)
    with pytest.raises(ValueError, match="independent"):
        sid.filters_from_subspace([[1, 2, 3], [2, 4, 6]])
