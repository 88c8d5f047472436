"""Where constant disturbances must enter a model, so that its outputs reveal them."""

import numpy as np
from scipy.linalg import qr

from ..._arrays import Array
from ..coverage import Coverage
from ..system import System
from .held import HeldStates

SLOW = 0.02  # a pole this close to 1 all but hides an offset of the output
LOAD_PREFERENCE = SLOW  # against an offset, of a load at an input
PUSH_PREFERENCE = SLOW**2  # and of a push on one state, which is the last resort
USUAL_SIZE = 0.3  # of a disturbance, as a share of its signal's deviation


def disturbance_entries(system: System, coverage: Coverage, tracked: Array) -> Array:
    """(states + outputs, outputs): what disturbances of the usual size add to x(t+1) and y(t).

    Offset-free control needs one for each output, and [[A − I, Bd], [C, Cd]] of full rank. An
    offset of each output gives that unless the plant integrates. Then the best conditioned set is
    picked from the offsets, loads at the inputs, and pushes on the ``tracked`` states.
    """
    at, count = system.layout, len(tracked)
    rows = np.r_[tracked, at.states : at.states + at.outputs]
    row_scale = np.append(coverage.scale[tracked], coverage.y_scale)
    mean = system.jacobians(coverage.points @ system.selection.T).mean(axis=0)
    scaled = mean[rows][:, tracked] * coverage.scale[tracked] / row_scale[:, None]
    pushes, offsets = np.hsplit(np.eye(len(rows)), [count])
    chosen = offsets
    if integrates(scaled[:count]):
        held = HeldStates.of(system, tracked)
        loads = (mean[rows, at.u] + mean[rows][:, held.places] @ held.gain) * coverage.scale[at.u]
        loads = loads[:, loads.any(axis=0)] / row_scale[:, None]
        unit_loads = loads / np.linalg.norm(loads, axis=0)
        preferred = np.hstack([offsets, LOAD_PREFERENCE * unit_loads, PUSH_PREFERENCE * pushes])
        unexplained = np.linalg.svd(scaled - pushes)[0][:, count:]  # by any constant state
        order = qr(unexplained.T @ preferred, mode="r", pivoting=True)[1]
        chosen = np.hstack([offsets, loads, SLOW * pushes])[:, np.sort(order[: at.outputs])]
    entries = np.zeros((at.states + at.outputs, at.outputs))
    entries[rows] = USUAL_SIZE * chosen * row_scale[:, None]
    return entries


def integrates(A: Array) -> bool:
    """Whether x(t+1) = A x has a pole at 1, or so near it as makes no difference to a filter."""
    return bool((abs(np.linalg.eigvals(A) - 1) < SLOW).any())
