"""Equation (1) of the paper, where the states are measured."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._arrays import Array, as_names
from ..regression.nonlinearity import Nonlinearity
from ..signals.labels import labels
from ..structure.decomposition import Decomposition


@dataclass(frozen=True, eq=False)
class _StateEquations:
    """A z + f(M z) as python-control calls it. Unlike closures, methods pickle."""

    A: Array
    M: Array
    f: Nonlinearity

    def update(self, t: float, x: Array, u: Array, params: Any) -> Array:
        z = np.concatenate([x, u])
        return self.A @ z + self.f.values(self.M[None] @ z)[0]

    def jacobian(self, z: Array) -> Array:
        slopes = self.A + self.f.gradients(self.M[None] @ z)[0] @ self.M
        return np.vstack([slopes, np.eye(*self.A.shape)])


def state_model(decomposition: Decomposition, states: int | Sequence[str], dt: float) -> Any:
    """A python-control system whose outputs are its states, from a decomposition over z = (x, r).

    Parameters
    ----------
    decomposition : Decomposition
        Of the next states, or of the states' derivatives. The states come first in z.
    states : int or list of str
        Their number, or their names.
    dt : float
        The sampling time in seconds, or 0 for continuous time.

    Returns
    -------
    control.NonlinearIOSystem
        Its inputs are the rest of z, and its ``linearize`` uses the derivatives of f.

    Examples
    --------
    >>> points = np.random.default_rng(0).normal(size=(50, 2))
    >>> found = sid.decompose_function(lambda z: z[1] - np.sin(z[0]), points)
    >>> sid.state_model(found, states=1, dt=0).linearize(0, 0).A.round(3)
    array([[-1.]])
    """
    from .export import ExactSystem

    A = np.atleast_2d(decomposition.A)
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

    equations = _StateEquations(A, decomposition.M, decomposition.f)
    named = labels(dt, states=names, outputs=names, inputs=decomposition.names[n:])
    return ExactSystem(equations.update, None, equations.jacobian, **named)
