"""Equation (1) of the paper, where the states are measured."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from .._arrays import Array, as_names
from ..structure.decomposition import Decomposition


def state_model(decomposition: Decomposition, states: int | Sequence[str], dt: float) -> Any:
    """A python-control system whose outputs are its states, from a decomposition over z = (x, r).

    Parameters
    ----------
    decomposition
        Of the next states, or of the states' derivatives. The states come first in z.
    states : their number, or their names
    dt : the sampling time, or 0 for continuous time
    """
    from .export import ExactSystem, labels

    A, M = np.atleast_2d(decomposition.A), decomposition.M
    if isinstance(states, int | np.integer):
        n, names = int(states), decomposition.names[:states]
    else:
        names = as_names(states, n := 1 if isinstance(states, str) else len(states), "states")
    if not n == len(A) <= A.shape[1]:
        raise ValueError(
            f"{n} states need {n} outputs and at least as many regressors, "
            f"but the decomposition has {len(A)} and {A.shape[1]}"
        )
    if not 0 <= dt < np.inf:
        raise ValueError(f"dt must be a sampling time, or 0 for continuous time, not {dt!r}")

    def update(t: float, x: Array, u: Array, params: Any) -> Array:
        z = np.concatenate([x, u])
        return A @ z + decomposition.f.values(M[None] @ z)[0]

    def jacobian(z: Array) -> Array:
        return np.vstack([A + decomposition.f.gradients(M[None] @ z)[0] @ M, np.eye(*A.shape)])

    named = labels(dt, states=names, outputs=names, inputs=decomposition.names[n:])
    return ExactSystem(update, None, jacobian, **named)
