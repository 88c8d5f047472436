"""The normal equations of a predictor, with each span's initial state eliminated."""

from collections.abc import Callable
from functools import cached_property

import numpy as np
from scipy.linalg import lapack

from .._arrays import Array
from ..regression.least_squares import ridged, solve
from .predictor import Point, Predictor

PROBE = 0.1  # of a step: where the errors' second derivative along it is sampled
RESOLUTION = 1e-11  # of a parameter's own curvature: what is left below that is rounding
LEAST_STIFFNESS = 0.01  # of the median curvature
MOST_BEND = 1.5  # a geodesic correction larger than this, beside its step, is not trusted


class GaussNewton:
    """The Hessian is an arrow: theta's block, and for each span its own and a cross block.

    So the cost is linear in the number of spans. A step holds theta, then each initial state.
    """

    def __init__(self, predictor: Predictor, point: Point, least_gain: float = 0.0) -> None:
        self.predictor, self.point, self.least_gain = predictor, point, least_gain
        self.scale = predictor.scale(point)
        self.residuals = point.errors * self.scale
        (spans, states), size = point.starts.shape, len(point.theta)
        self.hessian, self.descent = np.zeros((size, size)), np.zeros(size)
        local, self.local_descent = np.zeros((spans, states, size + states)), point.starts * 0
        for part, J in predictor.jacobians(point, self.scale):
            for span, rows in self._within(part):
                flat = _flat(J[rows])
                gram, descent = flat.T @ flat, self.residuals[part][rows].ravel() @ flat
                self.hessian += gram[:size, :size]
                self.descent += descent[:size]
                local[span] += gram[size:]
                self.local_descent[span] += descent[size:]
        self.J = J if len(J) == len(self.scale) else None  # kept only if it is whole
        self.cross, self.local = local[:, :, :size], local[:, :, size:] + predictor.start_precision
        self.hessian.flat[:: size + 1] += predictor.precision
        self.descent -= predictor.shrinkage * point.theta
        self.local_descent -= (point.starts - predictor.start_mean) @ predictor.start_precision
        self.finite = bool(np.isfinite(self.hessian.sum() + local.sum()))

    def _within(self, part: slice) -> list[tuple[int, slice]]:
        """The spans that a block of samples reaches, each with its rows in the block."""
        ends = (self.predictor.spans - part.start).clip(0, part.stop - part.start).tolist()
        return [(span, slice(a, b)) for span, (a, b) in enumerate(ends) if a < b]

    @cached_property
    def _stiffness(self) -> Array:
        """What the damping multiplies. A parameter with next to no effect must not leap."""
        diagonal = self.hessian.diagonal()
        return diagonal + LEAST_STIFFNESS * np.median(diagonal) if len(diagonal) else diagonal

    def _eliminated(self, damping: float) -> tuple[Array, Array, Array]:
        """The local blocks' inverses, those times the cross blocks, and what is left for theta."""
        states = self.local.shape[1]
        inverses = np.linalg.inv(self.local * (1 + max(damping, 1e-14) * np.eye(states)))
        following = inverses @ self.cross
        reduced = ridged(self.hessian, damping * self._stiffness)
        rows = self.cross.shape[0] * self.cross.shape[1], len(reduced)
        return inverses, following, reduced - self.cross.reshape(rows).T @ following.reshape(rows)

    def _solver(self, damping: float) -> Callable[[Array, Array], Array]:
        inverses, following, reduced = self._eliminated(damping)
        factor, failed = lapack.dpotrf(reduced, lower=1) if len(reduced) else (reduced, True)

        def solver(descent: Array, local_descent: Array) -> Array:
            right = descent - np.einsum("snp,sn->p", following, local_descent)
            step = solve(reduced, right) if failed else lapack.dpotrs(factor, right, lower=1)[0]
            local = np.einsum("snk,sk->sn", inverses, local_descent) - following @ step
            return np.concatenate([step, local.ravel()])

        return solver

    def step(self, damping: float) -> tuple[Array, float] | None:
        """A damped step, bent to follow a curved valley (geodesic acceleration).

        One that promises less than ``least_gain`` is not worth the run that bending takes.
        """
        if not self.finite:
            return None
        solver = self._solver(damping)
        step = solver(self.descent, self.local_descent)
        diagonal = np.append(self._stiffness, self.local.diagonal(axis1=1, axis2=2))
        length = step**2 @ diagonal
        promised = (step @ np.append(self.descent, self.local_descent) + damping * length) / 2
        if self.J is not None and promised > self.least_gain:
            probed = self.predictor.errors(*self.predictor.stepped(self.point, PROBE * step))
            slope = (probed * self.scale - self.residuals) / PROBE
            bend = solver(*self._transposed(2 / PROBE * (slope + self._applied(step))))
            if bend**2 @ diagonal < MOST_BEND**2 * length:
                step = step + bend / 2
        return step, promised

    def _applied(self, step: Array) -> Array:
        """J times a step, in the shape of the errors."""
        assert self.J is not None
        size, result = len(self.descent), np.empty(self.scale.shape)
        locals_ = step[size:].reshape(self.local_descent.shape)
        for (first, last), local in zip(self.predictor.spans.tolist(), locals_, strict=True):
            flat = _flat(self.J[first:last])
            result[first:last] = (flat @ np.append(step[:size], local)).reshape(last - first, -1)
        return result

    def _transposed(self, errors: Array) -> tuple[Array, Array]:
        """J's transpose times errors: theta's part, and each span's."""
        assert self.J is not None
        spans, size = self.predictor.spans.tolist(), len(self.descent)
        sums = np.array([errors[a:b].ravel() @ _flat(self.J[a:b]) for a, b in spans])
        return sums[:, :size].sum(axis=0), sums[:, size:]

    @cached_property
    def _undamped(self) -> tuple[Array, Array, Array]:
        return self._eliminated(RESOLUTION)

    @property
    def following(self) -> Array:
        """(spans, states, theta): how far each best initial state falls as theta rises."""
        return self._undamped[1]

    @cached_property
    def root(self) -> Array:
        """It times its transpose is theta's covariance, if the errors are white."""
        return _inverse_root(self._undamped[2])

    @cached_property
    def local_roots(self) -> list[Array]:
        """Likewise for each initial state, given theta."""
        return list(map(_inverse_root, self.local))

    @cached_property
    def reduced(self) -> tuple[Array, Array]:
        """theta's Hessian and negative gradient, with the initial states at their best."""
        moved = np.einsum("snp,sn->p", self.following, self.local_descent)
        return self._undamped[2], self.descent - moved

    @cached_property
    def degrees_of_freedom(self) -> float:
        """The effective number of parameters, with the initial states."""
        local = self.local_descent.size - (self._undamped[0] * self.predictor.start_precision).sum()
        return self.determined + float(local)

    @cached_property
    def determined(self) -> float:
        """The effective number of parameters in theta."""
        prior = self.predictor.precision + RESOLUTION * self.hessian.diagonal()
        return float(len(prior) - (self.root**2).sum(axis=1) @ prior)

    def whole_jacobian(self) -> Array:
        if self.J is not None:
            return self.J
        return np.concatenate([J for _, J in self.predictor.jacobians(self.point, self.scale)])


def _inverse_root(matrix: Array) -> Array:
    """R with R Rᵀ the inverse of a matrix that only rounding keeps from being positive definite."""
    scale = np.sqrt(abs(matrix.diagonal())) + 1e-150
    values, axes = np.linalg.eigh(matrix / scale / scale[:, None])
    return axes / np.sqrt(np.maximum(abs(values), RESOLUTION)) / scale[:, None]


def _flat(J: Array) -> Array:
    return J.reshape(J.shape[0] * J.shape[1], J.shape[2])
