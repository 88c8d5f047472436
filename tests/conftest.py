import os
from pathlib import Path

import matplotlib
import numpy as np
import pytest
from hypothesis import settings
from scipy.signal import lfilter

import sysid_subspace as sid

matplotlib.use("Agg")
settings.register_profile("quick", max_examples=20, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def measured():
    """The folder of public records, which the project does not carry."""
    if "SYSID_DATA" not in os.environ:
        pytest.skip("set SYSID_DATA to the folder of measured records")
    return Path(os.environ["SYSID_DATA"])


@pytest.fixture(autouse=True)
def close_figures():
    yield
    import matplotlib.pyplot as plt

    plt.close("all")


@pytest.fixture(scope="session")
def tanh_data():
    u = sid.excitation.gaussian(1500, 3**0.5, rng=1)
    data = sid.plants.tanh_feedback().simulate(u, 0.05, rng=1)
    return sid.Data(data.u, data.y, 0.1, "volts", "angle")


@pytest.fixture(scope="session")
def narx(tanh_data):
    return sid.identify(tanh_data[:1000])


@pytest.fixture(scope="session")
def cascade_plant():
    return sid.plants.WienerHammerstein(([1, 0.5], [1, -0.6]), np.tanh, ([0, 0, 2], [1, -0.5]), 0.1)


@pytest.fixture(scope="session")
def cascade_data(cascade_plant):
    return cascade_plant.simulate(0.3 + sid.excitation.gaussian(1500, 0.7, rng=2), 0.02, rng=2)


@pytest.fixture(scope="session")
def cascade(cascade_data):
    return sid.identify_wiener_hammerstein(cascade_data[:1000])


@pytest.fixture(scope="session")
def hidden_data():
    """A resonance, read by a sensor with a bent curve."""
    u = sid.excitation.gaussian(1500, 0.6, rng=3)
    x = lfilter([0, 0.2], [1, -1.4, 0.6], u)
    y = x + 0.4 * x**2 + 0.02 * sid.excitation.gaussian(1500, rng=4)
    return sid.Data(u, y, 0.1)


@pytest.fixture(scope="session")
def hidden(hidden_data):
    return sid.identify(hidden_data[:1000])


@pytest.fixture(params=["narx", "hidden", "cascade"])
def fitted(request):
    """A model of each family, with fresh samples of its plant."""
    data = "tanh_data" if request.param == "narx" else f"{request.param}_data"
    return request.getfixturevalue(request.param), request.getfixturevalue(data)[1000:]
