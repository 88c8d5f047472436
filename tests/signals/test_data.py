import control
import numpy as np
import pandas as pd
import pytest

import sysid_subspace as sid


def test_shapes_follow_the_one_rule_and_integers_become_floats():
    data = sid.Data(np.arange(10)[:, None], np.ones((10, 2), int))
    assert (data.u.shape, data.y.shape) == ((10,), (10, 2))
    assert data.u.dtype == data.y.dtype == np.float64
    assert (data.inputs, data.outputs) == (("u",), ("y1", "y2"))


def test_a_record_keeps_its_own_copy():
    u = np.arange(5.0)
    data = sid.Data(u, u)
    u[0] = 9
    assert data.u[0] == 0


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ((np.ones((1, 9)), np.ones(9)), "transpose"),
        ((np.ones(8), np.ones(9)), "lengths"),
        (([1, np.inf], [1, 2]), "infinite.*row 1"),
        (([1j, 2], [1, 2]), "real numbers"),
        ((["a", "b"], [1, 2]), "real numbers"),
        (([1, 2], [1, 2], 0), "dt"),
        (([1, 2], [1, 2], 1, "x", "x"), "both an input and an output"),
    ],
)
def test_bad_input_names_its_cause(arguments, cause):
    with pytest.raises(ValueError, match=cause):
        sid.Data(*arguments)


def test_slices_keep_names_and_stretch_dt():
    data = sid.Data(np.arange(10), np.arange(10), 0.5, "a", "b")[2::2]
    assert (data.u.tolist(), data.dt, data.inputs) == ([2, 4, 6, 8], 1.0, ("a",))


def test_from_frame_takes_the_time_from_the_index():
    index = pd.date_range("2024-01-01", periods=4, freq="250ms")
    frame = pd.DataFrame({"V": [1, 2, 3, 4], "x": [5, 6, 7, 8]}, index)
    data = sid.Data.from_frame(frame, "V", "x")
    assert (data.dt, data.y.tolist()) == (0.25, [5, 6, 7, 8])


def test_from_response():
    system = control.ss(0.5, 1, 1, 0, 0.1, inputs="drive", outputs="speed")
    response = control.forced_response(system, U=np.arange(6.0))
    data = sid.Data.from_response(response)
    assert (data.inputs, data.outputs, data.dt) == (("drive",), ("speed",), pytest.approx(0.1))
    np.testing.assert_array_equal(data.y, response.outputs)
