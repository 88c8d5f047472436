"""A logged closed loop, run again with the model in the place of the plant."""

from typing import Any

import control
import numpy as np

from .._arrays import Array
from ..signals.data import DT_ROUNDING, Data
from .model import Model

SETTLED = 5  # samples at the end of the warm-up that give the controller's bias
AT_LIMIT = 5  # samples at an input's extreme that show an actuator's limit
LOOP_PASSES = 50  # where the model has feedthrough, so that the loop is algebraic


class Loop:
    """The controller's inputs are the errors r − y, or the references and then the outputs."""

    def __init__(self, model: Model, controller: Any, U: Array) -> None:
        if not isinstance(controller, control.InputOutputSystem):
            raise TypeError(f"controller must be a python-control system, not {controller!r}")
        inputs, outputs = len(model.inputs), len(model.outputs)
        if controller.noutputs != inputs or controller.ninputs not in (outputs, 2 * outputs):
            raise ValueError(
                f"the controller must have {inputs} outputs, and as inputs the {outputs} errors "
                "r − y, or the references and then the outputs"
            )
        self.model, self.plant, self.controller = (
            model,
            model.to_control(),
            _sampled(controller, model),
        )
        self.low, self.high = (
            np.where((extreme == U).sum(axis=0) >= AT_LIMIT, extreme, none)
            for extreme, none in ((np.nanmin(U, axis=0), -np.inf), (np.nanmax(U, axis=0), np.inf))
        )

    def _fed(self, r: Array, y: Array) -> Array:
        return r - y if self.controller.ninputs == len(y) else np.append(r, y)

    def replayed(self, U: Array, Y: Array, R: Array, warmup: int) -> Array:
        """The outputs of one stretch. Its warm-up starts the model and the controller."""
        model, controller = self.model, self.controller
        x = model.state(Data(U[:warmup], Y[:warmup], model.dt, model.inputs, model.outputs))
        history = np.where(np.isnan(Y[:warmup]), R[:warmup], Y[:warmup])
        state, biases = np.zeros(controller.nstates), []
        for r, y, u in zip(R, history, U, strict=False):
            biases.append(u - controller.output(0, state, self._fed(r, y)))
            state = controller.dynamics(0, state, self._fed(r, y))
        bias, u, run = np.median(biases[-SETTLED:], axis=0), U[warmup - 1], Y.copy()
        with np.errstate(all="ignore"):
            for t in range(warmup, len(U)):
                y = self.plant.output(0, x, u)
                for _ in range(LOOP_PASSES):
                    fed = self._fed(R[t], y)
                    u = (controller.output(0, state, fed) + bias).clip(self.low, self.high)
                    before, y = y, self.plant.output(0, x, u)
                    if not (abs(y - before) > 1e-9 * model.coverage.y_scale).any():
                        break
                run[t], x = y, self.plant.dynamics(0, x, u)
                state = controller.dynamics(0, state, fed)
        return run


def _sampled(controller: Any, model: Model) -> Any:
    """As a system with states, at the model's sampling time."""
    if isinstance(controller, control.LTI):
        if controller.isctime(strict=True) and model.dt is not True:
            controller = controller.sample(model.dt, "bilinear")
        controller = _realised(controller)
    if controller.isctime(strict=True):
        raise ValueError("the controller is in continuous time: sample it at the record's rate")
    known = not any(dt is True or dt is None for dt in (controller.dt, model.dt))
    if known and abs(controller.dt / model.dt - 1) > DT_ROUNDING:
        raise ValueError(
            f"the controller's dt is {controller.dt:g} s, but the model's is {model.dt:g} s"
        )
    return controller


def _realised(system: Any) -> Any:
    """Entry by entry, since python-control needs Slycot for a matrix of transfer functions."""
    if isinstance(system, control.StateSpace):
        return system
    rows, columns = np.eye(system.noutputs), np.eye(system.ninputs)
    entries = np.ndindex(system.noutputs, system.ninputs)
    first, *others = (rows[:, [i]] * control.ss(system[i, j]) * columns[[j]] for i, j in entries)
    return sum(others, first)
