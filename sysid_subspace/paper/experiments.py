"""The paper's experiments, and the values that it prints for them."""

from dataclasses import dataclass, replace

import numpy as np

from .. import plants
from .._arrays import Array
from ..signals import excitation
from ..signals.lags import Regressors, regressors


@dataclass(frozen=True, eq=False)
class Experiment:
    """``printed`` and ``truth`` have the columns of :func:`regressors`: (y, r), not (r, y)."""

    title: str
    description: str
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


TANH = Experiment(
    "Example (i), section 3.2: a tanh in a feedback loop",
    "y(t+1) = 0.5 (tanh rho + 0.01 rho), with rho = r(t) - y(t); 300 samples, noise of 0.1. "
    'M is over (r, y). The true one is (0.7071, -0.7071), of dimension 1, and "degrees off" is '
    "the angle to it.",
    plants.tanh_feedback(),
    samples=300,
    input_std=3**0.5,
    noise=0.1,
    printed=np.array([[-0.717, 0.697]]),
    truth=plants.tanh_feedback().M,
)
CASCADE = Experiment(
    "Example (ii), section 3.2: a cube between two filters",
    "y(t) = 0.3 rho(t)^3 + 0.165 rho(t-2)^3, with rho(t) = 0.9184 r(t) + 0.3674 r(t-1); 150 "
    "samples, no noise. M is over r(t), ..., r(t-3). The true dimension is 2: a row for rho(t), "
    "and one for rho(t-2).",
    plants.paper_wiener_hammerstein(),
    samples=150,
    input_std=1.0,
    noise=0.0,
    printed=np.array([[0.9292, 0.3694, -0.0008, 0.0018], [-0.0015, 0.0040, 0.9282, 0.3719]]),
    truth=plants.paper_wiener_hammerstein().M,
)
SINE = replace(
    TANH,
    title="The sine variant, section 4.1: the whole region",
    description="Example (i) with rho = r - sin y, and noise of 0.01. Strictly the dimension is 2, "
    "but sin y is so close to y that 300 samples seldom show it. M is the best single direction "
    "over (r, y), and its angle is to r - y.",
    plant=plants.sine_feedback(1),
    noise=0.01,
    printed=np.array([[-0.655, 0.756]]),
)
SINE_NEAR_ZERO = replace(
    SINE,
    title="The sine variant, section 4.1: near the origin",
    description="The same with a small input. There sin y is y, so M should come closer to r - y.",
    input_std=0.5,
    printed=np.array([[-0.703, 0.708]]),
)
ESTIMATES = TANH, CASCADE, SINE, SINE_NEAR_ZERO

#: Table 1: for each dimension, −2 ln η̄ and the χ² threshold
TABLE_1 = {1: (99.92, 360), 0: (5963.46, 684)}


def for_figure_3(a: float) -> Experiment:
    """The sine variant with enough samples for estimates at single points."""
    return replace(SINE, plant=plants.sine_feedback(a), samples=1000)
