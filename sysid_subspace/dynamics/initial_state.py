"""The state that a run starts from, estimated from the first measured outputs."""

from typing import NamedTuple

import numpy as np

from .._arrays import Array
from ..regression.least_squares import Evaluation, Quadratic, minimise
from .flow import Derivatives, FlowGraph, whole

FINALISTS = 4  # among several guesses


class Start(NamedTuple):
    """What is known of the state at sample ``time`` before any later output is seen."""

    time: int
    state: Array
    root: Array  # (k, states): the state is off by these rows, each times a unit normal number
    others: Array = np.zeros((0, 0))  # more guesses, where f may leave several states that fit


def fitted_state(graph: FlowGraph, start: Start, U: Array, Y: Array, deviation: Array) -> Array:
    """The most probable state, where the prediction errors along U and Y have this deviation."""
    root = start.root[start.root.any(axis=1)]
    if len(U) == 0 or len(root) == 0:
        return start.state
    spans, scale = whole(len(U)), ~np.isnan(Y) / deviation
    wanted = np.arange(graph.layout.size)[graph.layout.e]

    def evaluate(shift: Array) -> Evaluation:
        state = (start.state + shift @ root)[None]
        errors = (graph.run(state, spans, U, Y, wanted)[0] * scale).ravel()

        def linearise() -> Quadratic:
            _, J = next(graph.jacobians(state, spans, U, Y, scale, Derivatives(), len(U)))
            J = J.reshape(len(errors), -1) @ root.T
            return Quadratic(J.T @ J + np.eye(len(root)), errors @ J - shift)

        return (errors @ errors + shift @ shift) / 2, linearise

    shifts = [np.zeros(len(root))]
    if len(start.others):
        others = (start.others - start.state) @ np.linalg.pinv(root)
        with np.errstate(all="ignore"):
            costs = [evaluate(shift)[0] for shift in others]
        shifts += list(others[np.argsort(costs)[:FINALISTS]])
    minima = (minimise(shift, evaluate, np.add, 30, 0.01) for shift in shifts)
    return (
        start.state
        + min(minima, key=lambda found: np.nan_to_num(found.cost, nan=np.inf)).point @ root
    )
