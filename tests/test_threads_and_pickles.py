import pickle
import threading
import warnings
from concurrent.futures import ThreadPoolExecutor

import control
import numpy as np
import scipy.io
from threadpoolctl import threadpool_info

import sysid_subspace as sid
from sysid_subspace._runtime import _set_thread_counts, _thread_counts, single_threaded


def blas_threads():
    return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}


def test_calls_that_overlap_give_blas_its_threads_back():
    entered, released = threading.Event(), threading.Event()

    @single_threaded
    def first():
        entered.set()
        released.wait(10)

    @single_threaded
    def second(other):
        released.set()
        other.result()
        return blas_threads()

    _set_thread_counts([2] * len(original := _thread_counts()))
    try:
        before = blas_threads()
        with ThreadPoolExecutor(1) as pool:  # its thread outlives the call
            other = pool.submit(first)
            entered.wait(10)
            assert second(other) == {1}
            assert blas_threads() == before
    finally:
        _set_thread_counts(original)


def test_reading_in_threads_leaves_the_warning_filters_alone(tmp_path):
    scipy.io.savemat(tmp_path / "a.mat", {"u": np.arange(9.0), "y": np.arange(9.0)})
    lines = (f"13/02/24 10:00:{k:02},{k},{k}\n" for k in range(9))
    (tmp_path / "a.csv").write_text("time,u,y\n" + "".join(lines))
    paths = [tmp_path / "a.mat", tmp_path / "a.csv"]
    assert [len(sid.read(path, "u", "y")) for path in paths] == [9, 9]
    before = list(warnings.filters)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda path: sid.read(path, "u", "y"), paths * 10))
    assert warnings.filters == before


def test_an_exported_system_pickles(fitted):
    model, data = fitted
    plant = model.to_control(rho_outputs=True)
    copy = pickle.loads(pickle.dumps(plant))
    runs = [
        control.input_output_response(one, U=data.u[:30], T=data.time[:30]) for one in (plant, copy)
    ]
    np.testing.assert_array_equal(runs[0].outputs, runs[1].outputs)
    x = runs[0].states[:, -1]
    np.testing.assert_array_equal(copy.linearize(x, np.array(0.1)).B, plant.linearize(x, [0.1]).B)


def test_a_model_of_measured_states_pickles():
    Z = np.random.default_rng(0).normal(size=(300, 2))
    decomposition = sid.decompose(Z, np.tanh(Z[:, 0] - Z[:, 1]), dimension=1)
    copy = pickle.loads(pickle.dumps(sid.state_model(decomposition, 1, 0.1)))
    np.testing.assert_allclose(copy.dynamics(0, [0.5], [0.2]), np.tanh(0.3), atol=0.01)
