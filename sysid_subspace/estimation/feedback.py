"""Closed loops: whether a record has one, its controller, and whether a model holds under that."""

import numpy as np

from .._arrays import Array, spread
from ..dynamics.flow import UNMEASURED, FlowGraph
from ..dynamics.system import run_of
from ..regression.held_out import robust_deviation
from ..regression.least_squares import remainder, ridged, solve
from ..signals.data import Data
from .data import Controller, EstimationData
from .fit import Fit

ROWS = 20_000
OUTPUT_LAGS, INPUT_LAGS = 4, 20
WEAK = 0.015  # in the log of an input's unexplained variance: a smaller gain is no feedback
OBEYED = 0.3  # of what an input's own past leaves: a law that leaves less is a controller's
EXACT = 0.02  # and one that leaves less than this has no outside excitation
UNSTABLE_LOOP = 100.0  # a mean squared error, in variances of the output
CHANCE = 1.5  # times BIC's penalty: a smaller gain is no feedback either
ROWS_PER_COEFFICIENT = 5
TRIMMINGS = 4  # refits of a law, each without the samples that disobeyed the last
CALM = 0.7  # the share of a run that is taken to be clear of set-point steps
JUMP = 5  # deviations from the law, which a set-point step exceeds
MOST = 0.9  # of the samples obey a law, and of what it leaves lies in the others
INTEGRAL = 0.01  # a law with a pole this near to 1 has integral action
LINEARISATIONS = 9  # along a run, at which the loop is tested
STILL = 1e-8  # deviations: an input that its own past predicts so well shows no law


def has_feedback(data: EstimationData, resampled: bool) -> bool:
    """Whether an input obeys a control law between set-point steps, or follows the outputs.

    Resampling mixes later inputs into each output, which would look like the second.
    """
    if any(_Law(data, source).has_set_point_steps for source in range(data.inputs)):
        return True
    return not resampled and _follows_past_outputs(data)


def _follows_past_outputs(data: EstimationData) -> bool:
    """Whether they predict an input beyond the inputs' own past (Granger's test)."""
    own = range(
        1, min(data.history, INPUT_LAGS, len(data) // (ROWS_PER_COEFFICIENT * data.inputs)) + 1
    )
    past, now = data.lagged([own[:OUTPUT_LAGS]] * data.outputs + [own] * data.inputs, ROWS)
    added = data.outputs * len(own[:OUTPUT_LAGS])
    without = remainder(now[:, data.outputs :], past[:, added:]).var(axis=0) + 1e-10
    with_outputs = remainder(now[:, data.outputs :], past).var(axis=0) + 1e-10
    chance = CHANCE * added * np.log(len(now)) / len(now)
    return bool((np.log(without / with_outputs) > max(chance, WEAK)).any())


class _Law:
    """One input against the outputs up to now and its own past, fitted between its jumps."""

    def __init__(self, data: EstimationData, source: int) -> None:
        lags = range(min(data.history, OUTPUT_LAGS) + 1)
        self.Y, now = data.lagged([lags] * data.outputs, ROWS)
        self.U, _ = data.lagged([range(0)] * (data.outputs + source) + [lags[1:]], ROWS)
        self.u, self.y = now[:, data.outputs + source], now[:, : data.outputs]
        X = np.column_stack([self.Y, self.U, np.ones(len(now))])
        # A jump among the lags would bend the law, and then look as if it obeyed.
        moves = abs(np.diff(np.column_stack([self.u, self.U]))).max(axis=1)
        kept = moves <= np.quantile(moves, CALM)
        self.determined = len(X) > ROWS_PER_COEFFICIENT * X.shape[1]
        for _ in range(TRIMMINGS):
            gram = ridged(X[kept].T @ X[kept], 1e-12 * len(X))
            self.coefficients = solve(gram, X[kept].T @ self.u[kept])
            self.left = self.u - X @ self.coefficients
            usual = max(JUMP * robust_deviation(self.left)[0], np.quantile(abs(self.left), MOST))
            kept = abs(self.left) <= usual
        self.kept, self.unexplained = kept, remainder(self.u, self.U)

    @property
    def is_obeyed(self) -> bool:
        own = remainder(self.u[self.kept], self.U[self.kept]).std()
        return bool(self.determined and own > STILL and self.left[self.kept].std() < OBEYED * own)

    @property
    def is_a_controller(self) -> bool:
        """A law that is unstable by itself has taken in the motion of a smooth set point."""
        poles = np.roots(np.append(1, -self.coefficients[self.Y.shape[1] : -1]))
        return self.is_obeyed and float(abs(poles).max(initial=0)) < 1 + INTEGRAL

    @property
    def has_set_point_steps(self) -> bool:
        """Whether the law fails only where the input jumps by itself.

        A plant with feedthrough also ties u(t) to y(t), but does so at the jumps too.
        """
        jumps = self.left[~self.kept] @ self.left[~self.kept]
        shared = self.left[~self.kept] @ self.unexplained[~self.kept]
        # The jumps are most of what the input does, or the law has integral action.
        integrates = abs(self.coefficients[self.Y.shape[1] : -1].sum() - 1) < INTEGRAL
        whole = jumps if integrates else self.unexplained @ self.unexplained
        return bool(self.is_obeyed and jumps > MOST * self.left @ self.left and shared > whole / 2)

    @property
    def is_all_there_is(self) -> bool:
        """Whether the input is a controller's answer and nothing more.

        A noise-free plant with feedthrough obeys an exact law too, but not one that opposes the
        output statically or with integral action.
        """
        least, depth = EXACT * self.unexplained.std(), self.U.shape[1] + 1
        laws = [(self.u, np.hstack([self.Y[:, np.arange(self.Y.shape[1]) % depth > 0], self.U]))]
        if (self.unexplained @ remainder(self.y, self.U) < 0).any():
            laws += [
                (self.u, self.Y),
                (self.u - self.U[:, 0], np.hstack([self.Y, np.diff(self.U)])),
            ]
        return bool(
            self.determined
            and least > 100 * STILL
            and any(remainder(*law).std() < least for law in laws)
            and self._holds_a_level
        )

    @property
    def _holds_a_level(self) -> bool:
        """Whether the law ties an output's level to a constant, more closely than a plant could.

        A law between the changes alone holds under any smooth set point too.
        """
        lags = self.Y.reshape(len(self.Y), self.y.shape[1], -1)
        changes, past = (part.reshape(len(lags), -1) for part in (np.diff(lags), lags[:, :, 1:]))
        set_points = remainder(self.y, np.column_stack([changes, self.u, self.U]))
        innovations = remainder(self.y, np.hstack([past, self.U]))
        return bool((set_points.std(axis=0) < OBEYED * innovations.std(axis=0)).any())


def require_outside_excitation(data: EstimationData, record: Data) -> None:
    for source, name in enumerate(record.inputs):
        if _Law(data, source).is_all_there_is:
            raise ValueError(
                f"{name} follows from the outputs exactly, as under feedback at a constant set "
                "point. With no outside excitation the record shows only the controller: move the "
                "set point, or add a test signal to the input"
            )


def controller_of(data: EstimationData) -> Controller | None:
    """The law that the inputs obey between set-point steps, if there is one."""
    laws = [_Law(data, source) for source in range(data.inputs if data.feedback else 0)]
    if not any(law.is_a_controller for law in laws):
        return None
    gains = np.array([law.is_a_controller * law.coefficients[:-1] for law in laws])
    on_outputs, on_itself = np.hsplit(gains, [laws[0].Y.shape[1]])
    return Controller(on_outputs.reshape(data.inputs, data.outputs, -1), on_itself)


def replay_error(fit: Fit) -> float:
    """The rms error of the loop that made the record, run again with this plant in it.

    The inputs are the logged ones, plus the law's answer to the errors. Without a law it is zero.
    """
    data, plant = fit.data, fit.plant
    if (controller := data.controller) is None:
        return 0.0
    at, matrix, held = plant.unrolled(np.zeros(data.inputs, dtype=int))
    graph, rows = FlowGraph.of(at, matrix, plant.f.table), data.rows[data.longest][:ROWS]
    past = [data.values[rows[0] - lag, data.outputs + source] for source, lag in held]
    x = np.append(fit.signals[data.longest.start, plant.layout.x], past)
    on_errors, on_own = controller.on_outputs.reshape(data.inputs, -1), controller.on_itself
    depth, total = on_own.shape[1], 0.0
    errors, changes = np.zeros((data.outputs, depth + 1)), np.zeros((data.inputs, depth))
    for y, u in zip(*np.hsplit(data.values[rows], [data.outputs]), strict=True):
        error = run_of(graph, x, u[None], UNMEASURED).Y[0] - y  # u(t) does not reach y(t)
        errors = np.column_stack([error, errors[:, :-1]])
        change = on_errors @ errors.ravel() + (on_own * changes).sum(axis=1)
        changes = np.column_stack([change, changes[:, :-1]])
        x, total = run_of(graph, x, (u + change)[None], UNMEASURED).end, total + error @ error
        if not total < UNSTABLE_LOOP * len(rows):
            return np.inf
    return float(np.sqrt(total / len(rows)))


def holds_under_its_controller(fit: Fit) -> bool | None:
    """Whether the loop that made the record is stable with this plant in it, along most of its run.

    None where the record shows no control law.
    """
    data, plant = fit.data, fit.plant
    if (controller := data.controller) is None:
        return None
    at, matrix, _ = plant.unrolled(np.zeros(data.inputs, dtype=int))
    gradients = plant.f.gradients(
        fit.rho.T[spread(len(data), LINEARISATIONS if plant.dimension else 1)]
    )
    radii = []
    for gradient in np.nan_to_num(gradients):
        local = matrix + matrix[:, at.w] @ (matrix[at.w, at.rho] + gradient) @ matrix[at.rho]
        loop = _closed_loop(local[at.x, at.x], local[at.x, at.u], local[at.y, at.x], controller)
        radii.append(abs(np.linalg.eigvals(loop)).max())
    return bool(np.quantile(radii, CALM) < 1 + 1 / len(data))


def _closed_loop(A: Array, B: Array, C: Array, controller: Controller) -> Array:
    """The transition matrix of the plant's state, then the past outputs, then the past inputs."""
    (outputs, n), depth = C.shape, controller.on_itself.shape[1]
    states = np.eye(n + depth * (outputs + B.shape[1]))
    past = states[n:].reshape(-1, depth, len(states))
    y = np.concatenate([(C @ states[:n])[:, None], past[:outputs]], axis=1)
    u = np.einsum("iol,ols->is", controller.on_outputs, y)
    u += np.einsum("il,ils->is", controller.on_itself, past[outputs:])
    shifted = [y[:, :-1], np.concatenate([u[:, None], past[outputs:, :-1]], axis=1)]
    return np.vstack([A @ states[:n] + B @ u, *np.concatenate(shifted)])
