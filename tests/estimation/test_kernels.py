"""The compiled products with a Jacobian, against numpy's."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sysid_subspace.estimation.kernels import products


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@settings(max_examples=60, deadline=None, derandomize=True)
@given(
    lengths=st.lists(st.integers(1, 250), min_size=1, max_size=5),
    size=st.integers(0, 70),
    states=st.integers(0, 9),
    cuts=st.tuples(st.floats(0, 0.5), st.floats(0.5, 1)),
)
def test_products_agree_with_numpy_for_any_shape_and_any_part(dtype, lengths, size, states, cuts):
    edges, rng = np.cumsum([0, *lengths]), np.random.default_rng(0)
    first, last = (int(share * edges[-1]) for share in cuts)
    ends = np.column_stack([edges[:-1], edges[1:]]) - first
    J = rng.normal(size=(last - first, size + states)).astype(dtype)
    residuals = rng.normal(size=len(J))

    gram, by_span = products(J, residuals, ends, size)

    tolerance = 1e4 * np.finfo(dtype).eps
    np.testing.assert_allclose(gram, J[:, :size].T @ J[:, :size], atol=tolerance)
    for (begin, end), own in zip(ends.clip(0), by_span, strict=True):
        left = np.column_stack([J[:, size:], residuals])[begin:end]
        np.testing.assert_allclose(own, left.T @ J[begin:end], atol=tolerance)
