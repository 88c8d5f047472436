"""The paper's experiments, and the values that it prints for them."""

from dataclasses import dataclass

import numpy as np

from .. import plants
from .._arrays import Array
from ..signals import excitation
from ..signals.lags import Regressors, regressors


@dataclass(frozen=True, eq=False)
class Experiment:
    """``printed`` and ``truth`` have the columns of :func:`regressors`: (y, r), not (r, y)."""

    title: str
    plant: plants.Plant
    samples: int
    input_std: float
    noise: float
    printed: Array
    truth: Array  # for the sine variant, the direction that it has at y = 0

    def rows(self, seed: int) -> Regressors:
        u = excitation.gaussian(self.samples, self.input_std, rng=seed)
        data = self.plant.simulate(u, self.noise, rng=seed)
        return regressors(data, self.plant.y_lags, self.plant.u_lags)


def _feedback(
    title: str, a: float, samples: int, std: float, noise: float, r: float, y: float
) -> Experiment:
    plant, truth = plants.sine_feedback(a), plants.tanh_feedback().M
    return Experiment(title, plant, samples, std, noise, np.array([[y, r]]), truth)


TANH = _feedback("Section 3.2 (i), tanh feedback", 0, 300, 3**0.5, 0.1, 0.697, -0.717)
CASCADE = Experiment(
    "Section 3.2 (ii), Wiener-Hammerstein",
    plant := plants.paper_wiener_hammerstein(),
    samples=150,
    input_std=1.0,
    noise=0.0,
    printed=np.array([[0.9292, 0.3694, -0.0008, 0.0018], [-0.0015, 0.0040, 0.9282, 0.3719]]),
    truth=plant.M,
)
SINE = _feedback(
    "Section 4.1 (ii), sine variant, whole region", 1, 300, 3**0.5, 0.01, 0.756, -0.655
)
SINE_NEAR_ZERO = _feedback("Section 4.1 (ii), near the origin", 1, 300, 0.5, 0.01, 0.708, -0.703)
ESTIMATES = TANH, CASCADE, SINE, SINE_NEAR_ZERO

#: Table 1: for each dimension, −2 ln η̄ and the χ² threshold
TABLE_1 = {1: (99.92, 360), 0: (5963.46, 684)}


def for_figure_3(a: float) -> Experiment:
    return _feedback(f"a = {a:g}", a, 1000, 3**0.5, 0.01, 0.756, -0.655)
