import numpy as np
import pytest

import sysid_subspace as sid

RAMP = sid.Data(100 + np.arange(8), np.arange(8))


def test_lag_k_is_the_sample_k_steps_back():
    rows = sid.regressors(RAMP, 2, 1)
    assert rows.names == ["y(t-1)", "y(t-2)", "u(t)", "u(t-1)"]
    assert (rows.Z[0].tolist(), rows.Y[0], rows.dropped) == ([1, 0, 102, 101], 2, 2)


def test_four_inputs_take_unequal_lags():
    data = sid.Data(np.arange(40).reshape(10, 4), np.arange(10))
    rows = sid.regressors(data, 0, {"u1": [3, 1], "u2": 0, "u3": [], "u4": [2]})
    assert rows.names == ["u1(t-1)", "u1(t-3)", "u2(t)", "u4(t-2)"]
    assert rows.Z[0].tolist() == [8, 0, 13, 7]


def test_no_row_spans_a_gap_or_a_join():
    broken = sid.Data(RAMP.u, np.where(RAMP.y == 3, np.nan, RAMP.y))
    rows = sid.regressors([broken, RAMP[:4]], [2], [0])
    assert (rows.Y.tolist(), rows.dropped) == ([2, 6, 7, 2, 3], 7)


@pytest.mark.parametrize(
    ("y_lags", "u_lags", "cause"),
    [
        ([0, 1], 1, "y_lags.*at least 1"),
        (1, -1, "at least 0"),
        (1.5, 1, "whole number"),
        (0, [], "no regressors"),
        (9, 1, "too few samples"),
        (1, {"v": 1}, "each of \\['u'\\]"),
        (10**9, 1, "limit"),
        (150, 150, "limit"),
    ],
)
def test_bad_lags_name_their_cause(y_lags, u_lags, cause):
    with pytest.raises(ValueError, match=cause):
        sid.regressors(RAMP, y_lags, u_lags)


def test_records_must_share_their_rate():
    with pytest.raises(ValueError, match="1%"):
        sid.regressors([RAMP, sid.Data(RAMP.u, RAMP.y, 1.02)], 1, 1)
