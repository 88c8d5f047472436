"""The normal equations of a predictor, with each span's initial state eliminated."""

from collections.abc import Callable
from functools import cached_property, reduce

import numpy as np
from scipy.linalg import lapack

from .._arrays import Array
from .._cores import in_parts
from ..dynamics.flow import whole
from ..regression.least_squares import Step
from .predictor import Point, Predictor

BLOCK = 6e6  # entries of a Jacobian that are held at once
PROBE = 0.1  # of a step: where the errors' second derivative along it is sampled
RESOLUTION = 1e-11  # of a parameter's own curvature: what is left below that is rounding
# The least damping, which keeps the equations positive definite in each precision:
ROUNDING: dict[type, float] = {np.float64: 1e-13, np.float32: 1e-7}
MOST_RAISES = 14  # tenfold, of that damping
# Single precision saves about a third of a step. It serves where the Jacobian has so many entries,
# and the errors this mean square, in variances of the outputs: finer fits have narrower valleys.
LARGE, COARSE = 5e4, 1e-3
LEAST_STIFFNESS = 0.01  # of the median curvature
READING = 20  # multiplications that take as long as to read a number from memory
MOST_BEND = 1.5  # a geodesic correction larger than this, beside its step, is not trusted


class GaussNewton:
    """The Hessian is an arrow: theta's block, and for each span its own and a cross block.

    So the cost is linear in the number of spans. A step holds theta, then each initial state.
    """

    def __init__(
        self,
        predictor: Predictor,
        point: Point,
        least_gain: float = 0.0,
        dtype: type = np.float64,
        block: float = BLOCK,
    ) -> None:
        self.predictor, self.point, self.least_gain = predictor, point, least_gain
        self.scale, self.dtype = predictor.scale(point), dtype
        self.residuals = point.errors * self.scale
        (spans, states), size, outputs = point.starts.shape, len(point.theta), self.scale.shape[1]
        gram, by_span = np.zeros((size, size)), np.zeros((spans, states + 1, size + states))
        for part, J in predictor.jacobians(point, self.scale, dtype, block):
            ends = (predictor.spans - part.start) * outputs
            own, local = _products(_flat(J), self.residuals[part].ravel(), ends, size)
            gram += own
            by_span += local
        self.J = J if len(J) == len(self.scale) else None  # kept only if it is whole
        self.finite = bool(np.isfinite(gram.sum() + by_span.sum()))

        parameters, shifts = predictor.parameters, point.starts - predictor.start_mean
        self.hessian = gram + np.diag(parameters.precision)
        self.cross = by_span[:, :states, :size].copy()
        self.local = by_span[:, :states, size:] + predictor.start_precision
        self.descent = by_span[:, states, :size].sum(axis=0) - parameters.shrinkage * point.theta
        self.local_descent = by_span[:, states, size:] - shifts @ predictor.start_precision

        # What the damping multiplies. A parameter with next to no effect must not leap.
        diagonal = self.hessian.diagonal()
        least = LEAST_STIFFNESS * np.sort(diagonal)[size // 2] if size else 0.0
        local = self.local.diagonal(axis1=1, axis2=2)
        self._stiffness = np.concatenate([diagonal + least, local.ravel()])
        self._local_stiffness = self.local * np.identity(states)

    def _eliminated(self, damping: float) -> tuple[Array, Array, Array]:
        """The local blocks' inverses, those times the cross blocks, and what is left for theta."""
        (spans, states, size), damping = self.cross.shape, damping + ROUNDING[self.dtype]
        inverses = np.linalg.inv(self.local + damping * self._local_stiffness)
        following, shape = inverses @ self.cross, (spans * states, size)
        reduced = self.hessian - self.cross.reshape(shape).T @ following.reshape(shape)
        reduced.ravel()[:: size + 1] += damping * self._stiffness[:size]
        return inverses, following, reduced

    def _solver(self, damping: float) -> Callable[[Array], Array]:
        """The step that a right-hand side calls for."""
        spans, states, size = self.cross.shape
        for _ in range(MOST_RAISES):  # until rounding no longer makes the equations indefinite
            inverses, following, reduced = self._eliminated(damping)
            factor, failed = lapack.dpotrf(reduced, lower=1, clean=0) if size else (reduced, False)
            if not failed:
                break
            damping = 10 * max(damping, ROUNDING[self.dtype])
        following = following.reshape(spans * states, size)

        def solver(descent: Array) -> Array:
            right = descent[:size] - descent[size:] @ following
            step = lapack.dpotrs(factor, right, lower=1)[0] if size else right
            alone = inverses @ descent[size:].reshape(spans, states, 1)
            return np.concatenate([step, alone.ravel() - following @ step])

        return solver

    def step(self, damping: float) -> Step | None:
        """A damped step, bent to follow a curved valley (geodesic acceleration).

        One that promises less than ``least_gain`` is not worth the run that bending takes.
        """
        from .kernels import back_projected

        if not self.finite:
            return None
        predictor, solver = self.predictor, self._solver(damping)
        descent = np.concatenate([self.descent, self.local_descent.ravel()])
        step = solver(descent)
        length = step * step @ self._stiffness
        promised = (step @ descent + damping * length) / 2
        if self.J is not None and promised > self.least_gain:
            probed = predictor.errors(*predictor.stepped(self.point, PROBE * step))
            slope = (probed * self.scale - self.residuals).ravel() / PROBE
            J, ends, size = _flat(self.J), predictor.spans * probed.shape[1], len(self.descent)

            def part(rows: slice) -> Array:
                return back_projected(J[rows], slope[rows], ends - rows.start, step, size)

            bend = solver(reduce(np.add, in_parts(part, len(J), READING * J.size))) * (2 / PROBE)
            if bend * bend @ self._stiffness < MOST_BEND**2 * length:
                return Step(step, promised, bend / 2)
        return Step(step, promised)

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
        prior = self.predictor.parameters.precision + RESOLUTION * self.hessian.diagonal()
        return float(len(prior) - (self.root**2).sum(axis=1) @ prior)


def precision_for_steps(point: Point) -> type:
    """The errors and the cost are always in double precision, so a step is only ever tried."""
    entries = point.errors.size * (len(point.theta) + point.starts.shape[1])
    return np.float32 if entries > LARGE and point.variances.min() > COARSE else np.float64


def _products(J: Array, residuals: Array, ends: Array, size: int) -> tuple[Array, Array]:
    """As ``kernels.products``, on all cores."""
    from .kernels import products

    def part(rows: slice) -> tuple[Array, Array]:
        return products(J[rows], residuals[rows], ends - rows.start, size)

    grams, by_span = zip(*in_parts(part, len(J), J.size * J.shape[1]), strict=True)
    return reduce(np.add, grams), reduce(np.add, by_span)


def gram_of(J: Array) -> Array:
    """Jᵀ J."""
    return _products(np.ascontiguousarray(J), np.zeros(len(J)), whole(len(J)), J.shape[1])[0]


def _inverse_root(matrix: Array) -> Array:
    """R with R Rᵀ the inverse of a matrix that only rounding keeps from being positive definite."""
    scale = np.sqrt(abs(matrix.diagonal())) + 1e-150
    values, axes = np.linalg.eigh(matrix / scale / scale[:, None])
    return axes / np.sqrt(np.maximum(abs(values), RESOLUTION)) / scale[:, None]


def _flat(J: Array) -> Array:
    return J.reshape(J.shape[0] * J.shape[1], J.shape[2])
