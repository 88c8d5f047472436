from dataclasses import dataclass, fields
from pathlib import Path

import numpy as np
import pytest

import sysid_subspace as sid
from sysid_subspace.dynamics.coverage import Coverage
from sysid_subspace.dynamics.noise import NoiseModel
from sysid_subspace.dynamics.system import System
from sysid_subspace.narx.model import NARX
from sysid_subspace.regression.functions import CORNER, BasisFunctions
from sysid_subspace.regression.nonlinearity import Nonlinearity

SAVED = Path(__file__).parents[1] / "saved"


@dataclass(frozen=True, eq=False, repr=False)
class Given(NARX):
    """A model whose equations are given and not fitted."""

    equations_given: System = None

    @property
    def system(self):
        return self.equations_given


def as_model(system, noise=0.05, gain=None, arma=None, V=None):
    """``V`` holds the rows [x, u] of its supposed training record: by default, unit normal ones."""
    at, saved = system.layout, sid.load(SAVED / "narx-1.json")
    V = np.random.default_rng(0).normal(size=(500, at.v.stop)) if V is None else V
    white = NoiseModel.white(at.states, at.outputs)
    values = {field.name: getattr(saved, field.name) for field in fields(saved)} | {
        "inputs": tuple(f"u{i}" for i in range(at.inputs)),
        "outputs": tuple(f"y{i}" for i in range(at.outputs)),
        "dt": True,
        "noise": np.full(at.outputs, noise),
        "noise_model": NoiseModel(
            white.gain if gain is None else np.array(gain, float),
            white.arma if arma is None else np.array(arma, float),
        ),
        "coverage": Coverage.of(
            V, V @ system.selection.T, V[:, at.u], system.at(V)[:, at.states :]
        ),
    }
    return Given(**values, equations_given=system)


@pytest.fixture(scope="session")
def linear_model():
    """Makes the model x(t+1) = A x + B u, y = C x."""

    def make(A, B, C, **options):
        A, B, C = (np.array(matrix, float, ndmin=2) for matrix in (A, B, C))
        linear = np.block([[A, B], [C, np.zeros((len(C), B.shape[1]))]])
        f = Nonlinearity(BasisFunctions.none(0), np.zeros((0, 0)), np.zeros((0, 0)), np.zeros(0))
        names = [f"x{i}" for i in range(len(A))]
        system = System(linear, linear[:, :0], linear[:0], np.zeros(len(linear)), f, names)
        return as_model(system, **options)

    return make


@pytest.fixture(scope="session")
def model_of():
    return as_model


@pytest.fixture(scope="session")
def random_model():
    """Makes a stable model of any shape from a seed: static, linear, delayed, with any noise."""

    def make(seed):
        rng = np.random.default_rng(seed)
        n, q, order = rng.integers(0, [4, 3, 3])
        inputs, outputs, channels = rng.integers(1, 3, size=3)
        count = rng.integers(6) if q else 0
        shapes = rng.integers(4, size=count)
        functions = BasisFunctions(
            np.where(shapes <= CORNER, 0.5, 0.05)[:, None] * rng.normal(size=(count, q)),
            0.3 * rng.normal(size=count),
            rng.uniform(0.2, 1, count),
            shapes,
            np.arange(count),
        )
        sizes = (count, channels), (q, channels), channels
        f = Nonlinearity(functions, *(0.1 * rng.normal(size=size) for size in sizes))
        linear = rng.normal(size=(n + outputs, n + inputs))
        linear[:n, :n] = 0.5 * np.linalg.qr(linear[:n, :n])[0]
        sizes = (n + outputs, channels), (q, n + inputs), n + outputs
        parts = (0.5 * rng.normal(size=size) for size in sizes)
        system = System(linear, *parts, f, [f"x{i}" for i in range(n)])
        system = system.delayed(rng.choice([0, 0, 1, 6], inputs).tolist(), ("a", "b"))
        gain = np.zeros((len(system.states), outputs))
        gain[:n] = 0.05 * rng.normal(size=(n, outputs)) * rng.integers(2)
        return as_model(system, gain=gain, arma=rng.uniform(-0.3, 0.3, (2, outputs, order)))

    return make


@pytest.fixture(scope="session")
def hidden_state(cascade_data):
    return sid.identify(cascade_data[:400], order=2, dimension=1, focus="simulation")


@pytest.fixture(params=["narx", "hidden_state", "cascade"])
def family(request):
    """A model of each family, with fresh samples of its plant."""
    data = request.getfixturevalue("tanh_data" if request.param == "narx" else "cascade_data")
    return request.getfixturevalue(request.param), data[1000:]


@pytest.fixture(params=["narx-1", "wiener-hammerstein-1"])
def old_model(request):
    return sid.load(SAVED / f"{request.param}.json")
