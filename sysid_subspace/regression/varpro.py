"""Variable projection: fit an expansion to rows, with its smoothness chosen by evidence."""

from dataclasses import dataclass, replace

import numpy as np

from .._arrays import Array, spread
from .expansion import Design, Expansion
from .functions import BasisFunctions, cross_terms, sharp_features, surface
from .held_out import correlation_time, long_run_covariance
from .least_squares import Evaluation, Quadratic, minimise, ridged, solve
from .nonlinearity import CHUNK
from .relevance import relevance

CLEAR_EVIDENCE = 3.0  # the log Bayes factor that a larger model needs: odds of 20 to 1
LEAST_EVIDENCE = 1.0  # and that a group of basis functions needs to stay
MOST_FREE_UNITS = 4  # steps and corners, for each direction
ROUND = 6  # Gauss–Newton iterations between updates of the penalties
ROUND_GAIN = 10  # in log evidence: with less, the penalties stand and the fit ends
TOLERANCE = 0.1  # in log likelihood, far below what a choice turns on
SCORE_TEST_ROWS = 20_000  # enough to place a step or a corner
MOST_LEVERAGE = 0.9  # so that no row's residual is inflated more than about threefold
WINDOW_TIMES = 4  # correlation times in Bartlett's window
FEWEST_WINDOWS = 10  # in the rows; with fewer, the sandwich itself is too uncertain


@dataclass(frozen=True, eq=False)
class Rows:
    X: Array  # (p, N), whitened
    Y: Array  # (m, N)
    floor: Array  # (m,): the least noise variance worth modelling

    def __len__(self) -> int:
        return self.X.shape[1]

    def __getitem__(self, chosen: Array) -> Rows:
        if chosen.dtype == bool:
            chosen = np.flatnonzero(chosen)
        if len(chosen) == len(self):
            return self
        return Rows(self.X.take(chosen, axis=1), self.Y.take(chosen, axis=1), self.floor)


@dataclass(frozen=True, eq=False)
class Fit:
    expansion: Expansion
    penalty: Array  # (m, 1 + p + K)
    evidence: float  # the log marginal likelihood, less BIC's penalty on the shape
    log_bayes_factors: Array  # (K,): for each basis function's group

    def residuals(self, rows: Rows) -> Array:
        return rows.Y - self.expansion(rows.X)


class _Solution:
    """The best coefficients for one shape, and the cost and its derivatives there."""

    def __init__(self, rows: Rows, shape: Expansion, penalty: Array | None = None) -> None:
        self.rows, self.shape = rows, shape
        self.cached = list(shape.designs(rows.X)) if len(rows) <= 2 * CHUNK else None
        size = len(shape.coefficients)
        self.gram, self.moments = np.zeros((size, size)), np.zeros((len(rows.Y), size))
        for part, design in self.cached or shape.designs(rows.X):
            self.gram += design.features @ design.features.T
            self.moments += rows.Y[:, part] @ design.features.T
        self.totals = np.einsum("on,on->o", rows.Y, rows.Y)
        if penalty is not None:
            self.penalise(penalty)

    def penalise(self, penalty: Array) -> None:
        self.matrices = [ridged(self.gram, row) for row in penalty]
        self.coefficients = np.array(list(map(solve, self.matrices, self.moments, strict=True)))
        explained = (self.coefficients * self.moments).sum(axis=1)
        self.variances = (self.totals - explained).clip(0) / len(self.rows) + self.rows.floor

    def with_relevance(self) -> Fit:
        """Choose the penalties by evidence."""
        shape, count = self.shape, len(self.rows)
        outputs = [
            relevance(self.gram, moment, total, shape.functions.groups, count, floor)
            for moment, total, floor in zip(self.moments, self.totals, self.rows.floor, strict=True)
        ]
        penalty = np.pad([one.penalty for one in outputs], ((0, 0), (shape.affine, 0)))
        self.penalise(penalty)
        q, p = shape.W.shape
        bic_penalty = (q * (p - q) + q + len(shape.functions.free)) * np.log(count) / 2
        return Fit(
            replace(shape, coefficients=self.coefficients.T),
            penalty,
            sum(one.evidence for one in outputs) - bic_penalty,
            np.sum([one.log_bayes_factors.clip(0) for one in outputs], axis=0),
        )

    def normal_equations(self) -> tuple[Array, Array]:
        """The Gauss–Newton Hessian and the negative gradient for the shape (Kaufman's form)."""
        size = self.shape.W.size + 2 * len(self.shape.functions.free)
        outputs = len(self.rows.Y)
        own, descent = np.zeros((outputs, size, size)), np.zeros((outputs, size))
        self.cross = np.zeros((outputs, len(self.gram), size))
        for part, design in self.cached or self.shape.designs(self.rows.X):
            residuals = self.rows.Y[:, part] - self.coefficients @ design.features
            for o, coefficients in enumerate(self.coefficients):
                jacobian = design.by_shape(coefficients[self.shape.affine :])
                own[o] += jacobian @ jacobian.T
                self.cross[o] += design.features @ jacobian.T
                descent[o] += jacobian @ residuals[o]
        for o, cross in enumerate(self.cross):
            own[o] -= cross.T @ solve(self.matrices[o], cross)
        return np.tensordot(1 / self.variances, own, 1), (1 / self.variances) @ descent


def fit(rows: Rows, start: Expansion, iterations: int = 0, turn: bool = True) -> Fit:
    """Fit the coefficients, and for some iterations the shape. W is held unless ``turn``."""
    solution = _Solution(rows, start)
    result = solution.with_relevance()
    held = 0 if turn else start.W.size
    if iterations == 0 or start.W.size + len(start.functions.free) == held:
        return result

    def evaluate(point: _Solution) -> Evaluation:
        def linearise() -> Quadratic:
            hessian, descent = point.normal_equations()
            return Quadratic(hessian[held:, held:], descent[held:])

        return len(rows) / 2 * np.log(point.variances).sum(), linearise

    def move(point: _Solution, step: Array) -> _Solution:
        shape = point.shape.moved(np.append(np.zeros(held), step), len(rows))
        return _Solution(rows, shape, result.penalty)

    while iterations > 0:  # a large gain lowers the noise, which calls for other penalties
        solution = minimise(solution, evaluate, move, min(iterations, ROUND), TOLERANCE).point
        before, result = result.evidence, solution.with_relevance()
        iterations = iterations - ROUND if result.evidence > before + ROUND_GAIN else 0
    return result


def enriched(rows: Rows, current: Fit, turn: bool = True) -> Fit:
    """Add cross terms, a surface, steps and corners to f for as long as the evidence rises."""
    q = current.expansion.dimension
    if q > 1:
        rho = current.expansion.W @ rows.X
        for terms in (cross_terms(rho, 3), surface(rho, min(5 * q - 2, 24), 7)):
            if (
                fit(rows, current.expansion.plus(terms)).evidence
                > current.evidence + CLEAR_EVIDENCE
            ):
                current = fit(rows, current.expansion.plus(terms), 2 * ROUND, turn)
    while len(current.expansion.functions.free) < MOST_FREE_UNITS * q:
        feature = _sharpest_feature(rows, current)
        if feature is None:
            break
        richer = fit(rows, current.expansion.plus(feature), 3 * ROUND, turn)
        if (
            richer.evidence < current.evidence + CLEAR_EVIDENCE
            or richer.expansion.functions.crowded
        ):
            break
        current = richer
    return current


def _sharpest_feature(rows: Rows, current: Fit) -> BasisFunctions | None:
    """The step or corner with the highest score test, if any passes it."""
    rows = rows[spread(len(rows), SCORE_TEST_ROWS)]
    solution = _Solution(rows, current.expansion, current.penalty)
    rho = current.expansion.W @ rows.X
    best, best_gain = None, 2 * CLEAR_EVIDENCE
    for axis in np.eye(len(rho)):
        features = sharp_features(axis, rho)
        cross = np.zeros((len(solution.gram), len(features)))
        squares, moments = np.zeros(len(features)), np.zeros((len(rows.Y), len(features)))
        for part, design in solution.cached or current.expansion.designs(rows.X):
            values = features.values(features.arguments(design.rho))
            cross += design.features @ values.T
            squares += np.einsum("kn,kn->k", values, values)
            moments += (rows.Y[:, part] - solution.coefficients @ design.features) @ values.T
        new = [squares - (cross * solve(A, cross)).sum(axis=0) for A in solution.matrices]
        gains = (1 / solution.variances) @ (moments**2 / (np.abs(new) + 1e-9 * squares)) / 2
        if gains.max() > best_gain:
            best, best_gain = features[gains.argmax(keepdims=True)], gains.max()
    return best


def pruned(rows: Rows, current: Fit) -> Fit:
    """Drop the groups of basis functions that the evidence can do without, the weakest first."""
    while (
        len(groups := current.expansion.functions.groups)
        and current.log_bayes_factors.min() < LEAST_EVIDENCE
    ):
        kept = groups != groups[current.log_bayes_factors.argmin()]
        directions = current.expansion.functions.directions[kept]
        if not kept.any() or np.linalg.matrix_rank(directions) < current.expansion.dimension:
            break
        current = fit(rows, current.expansion.only(kept))
    return current


def direction_error(rows: Rows, current: Fit) -> tuple[Array, Array]:
    """The mean and covariance of the true W less the fitted one, flattened.

    The covariance is a sandwich, so it allows for noise that is uneven or autocorrelated.
    """
    shape = current.expansion
    solution = _Solution(rows, shape, current.penalty)
    hessian, descent = solution.normal_equations()
    inverse = _shape_inverse(hessian, shape.W)
    residuals = current.residuals(rows)
    window = covariance_window(residuals)
    explained = list(map(solve, solution.matrices, solution.cross, strict=True))
    covariance = np.zeros((shape.W.size, shape.W.size))
    for start in range(0, len(rows), size := max(CHUNK, FEWEST_WINDOWS * window)):
        design = Design(shape, rows.X[:, start : start + size])
        influence = np.zeros((len(hessian), design.X.shape[1]))
        for o, variance in enumerate(solution.variances):
            jacobian = design.by_shape(shape.weights[:, o]) - explained[o].T @ design.features
            leverage = (jacobian * (inverse @ jacobian)).sum(axis=0) / variance
            leverage += (design.features * solve(solution.matrices[o], design.features)).sum(0)
            scaled = residuals[o, start : start + size] / np.sqrt(
                1 - leverage.clip(0, MOST_LEVERAGE)
            )
            influence += jacobian * scaled / variance
        covariance += long_run_covariance(inverse[: shape.W.size] @ influence, window)
    return inverse[: shape.W.size] @ descent, covariance


def _shape_inverse(hessian: Array, W: Array) -> Array:
    """Invert a Gauss–Newton matrix whose first parameters are W, a set of unit rows."""
    prior = np.full(len(hessian), 1e-6)
    prior[: W.size] = 1  # no entry of a unit row can be out by much more than one
    return solve(ridged(hessian, prior), np.eye(len(hessian)))


def covariance_window(residuals: Array) -> int:
    """Over how many samples a sandwich should let the residuals correlate."""
    window = round(WINDOW_TIMES * (correlation_time(residuals) - 1))
    return max(1, min(window, residuals.shape[1] // FEWEST_WINDOWS))
