"""How a model's measurements differ from its plant's outputs."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import block_diag

from .._arrays import Array
from .flow import FlowGraph
from .system import System


@dataclass(frozen=True, eq=False, repr=False)
class NoiseModel:
    """The innovations form: e is the part of a measurement that the past does not predict.

    The plant's next state gets ``gain`` · e, and each output an ARMA disturbance driven by its own
    e. With neither, the noise is white and every prediction is the free run.
    """

    gain: Array  #: (states, outputs), in the states of ``to_control()``
    #: a and k of d(t) = Σ a_i d(t − i) + Σ k_i e(t − i) from i = 1, shaped (2, outputs, order)
    arma: Array

    @classmethod
    def white(cls, states: int, outputs: int) -> NoiseModel:
        """No gain and no disturbance.

        :meta private:
        """
        return cls(np.zeros((states, outputs)), np.zeros((2, outputs, 0)))

    @property
    def states(self) -> int:
        """How many the disturbances have."""
        return self.arma[0].size

    def predictor(self, system: System) -> FlowGraph:
        """The system with this noise, whose states follow its own.

        :meta private:
        """
        n, own = len(system.states), system.flow_matrix()
        at = replace(system.layout, states=n + self.states)
        matrix, old, new = (
            np.zeros((at.size, at.size)),
            np.r_[:n, at.states : at.size],
            slice(n, at.states),
        )
        matrix[old[:, None], old], matrix[:n, at.e] = own, self.gain
        matrix[new, new], matrix[new, at.e], matrix[at.e, new] = disturbance_filter(self.arma)
        return FlowGraph.of(at, matrix, system.f.table)

    def disturbance_root(self, innovation: Array, samples: int, most: Array) -> Array:
        """A root of the covariance that the disturbances' states reach within some samples.

        The innovations have the deviation ``innovation``, and no disturbance one above ``most``.

        :meta private:
        """
        roots = []
        for a, k, size, limit in zip(*self.arma, innovation, most, strict=True):
            A, K, _ = disturbance_filter(np.array([[a], [k]]))
            root = K.T * size
            for _ in range(samples.bit_length() if len(a) else 0):  # each pass doubles the horizon
                longer = np.array(np.linalg.qr(np.vstack([root, root @ A.T]), mode="r"))
                if not abs(longer[0, 0]) < limit:
                    break
                root, A = longer, A @ A
            roots.append(root)
        return block_diag(*roots)

    def __repr__(self) -> str:
        parts = []
        if self.gain.any():
            parts.append("noise that drives the plant's state")
        if self.states:
            parts.append(f"a coloured disturbance of order {self.arma.shape[2]} on each output")
        return " and ".join(parts) or "white noise on each output"


def disturbance_filter(arma: Array) -> tuple[Array, Array, Array]:
    """A, K and C of the outputs' disturbances: s(t+1) = A s + K e, and d = C s."""
    _, outputs, order = arma.shape
    rows = np.arange(outputs * order).reshape(outputs, order)
    A, K = np.zeros((rows.size, rows.size)), np.zeros((rows.size, outputs))
    C, own = np.zeros((outputs, rows.size)), np.arange(outputs)[:, None]
    A[rows[:, :-1], rows[:, 1:]] = C[own, rows[:, :1]] = 1
    A[rows, rows[:, :1]], K[rows, own] = arma
    return A, K, C
