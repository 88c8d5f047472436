import pkgutil
import subprocess
import sys

import pytest

import sysid_subspace as sid


def run(code):
    return subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, timeout=60)


def test_public_names_are_documented_and_share_no_modules_name():
    modules = {
        info.name.rpartition(".")[2]
        for info in pkgutil.walk_packages(sid.__path__, "sysid_subspace.")
    }
    for name in sid.__all__:
        assert getattr(sid, name).__doc__
        assert not (callable(getattr(sid, name)) and name in modules)


def test_heavy_libraries_load_only_on_first_use_and_the_library_is_silent():
    result = run(
        "import sys, sysid_subspace as sid\n"
        "data = sid.plants.tanh_feedback().simulate(sid.excitation.gaussian(200), 0.1)\n"
        "repr(sid.decompose(sid.regressors(data, 1, 1)))\n"
        "print({'control', 'matplotlib', 'numba', 'pandas'} & set(sys.modules))"
    )
    assert (result.stdout, result.stderr) == ("set()\n", "")


@pytest.mark.skipif(sys.platform != "linux", reason="needs a cap on address space")
@pytest.mark.parametrize(
    "call",
    [
        "sid.identify(sid.Data(*np.ones((2, 5_000_001))))",
        "sid.identify_wiener_hammerstein(sid.Data(*np.ones((2, 2_000_001))))",
        "sid.regressors(sid.Data(*np.ones((2, 2_000_000))), 90, 90)",
        "sid.decompose(np.ones((1000, 201)), np.ones(1000))",
        "sid.decompose(np.ones((10**6, 2)), np.ones(10**6), method='hessian')",
        "sid.excitation.gaussian(10**12)",
    ],
)
def test_input_past_a_limit_is_refused_under_a_cap_on_memory(call):
    cap = "import resource; resource.setrlimit(resource.RLIMIT_AS, (2 << 30, 2 << 30))"
    error = run(f"{cap}\nimport numpy as np, sysid_subspace as sid\n{call}").stderr.splitlines()[-1]
    assert error.startswith("ValueError")
    assert "limit" in error or "at most" in error
