import os
from pathlib import Path

import matplotlib
import pytest
from hypothesis import settings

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
