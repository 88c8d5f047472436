"""A model's step as a CasADi function."""

from importlib.util import find_spec
from typing import Any

from ..system import System
from .equations import Equations


def step_function(system: System) -> Any:
    """The function from ``x`` and ``u`` to ``x_next`` and ``y``."""
    if find_spec("casadi") is None:
        raise ModuleNotFoundError(
            "to_casadi needs the extra sysid-subspace[casadi]: pip install casadi"
        )
    import casadi

    x, u = casadi.SX.sym("x", system.layout.states), casadi.SX.sym("u", system.layout.inputs)
    results = Equations.of(system).evaluate(x, u, casadi, casadi.SX)
    columns = [casadi.vertcat(casadi.SX(0, 1), *entries) for entries in results]
    return casadi.Function("step", [x, u], columns, ["x", "u"], ["x_next", "y"])
