"""Section 3 of the paper: the linear subspace as the directions v for which H(z) v = 0."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.linalg import cholesky, lapack, solve_triangular
from scipy.special import chdtri

from .._arrays import Array, spread
from ..regression import gp
from ..regression.least_squares import Evaluation, Quadratic, minimise
from ..regression.varpro import Rows
from ..regression.whitening import unit_rows
from .problem import Problem
from .subspaces import complement

MAX_ROWS, MAX_REGRESSORS, MAX_OUTPUTS = 3000, 12, 6
LEVEL = 0.01  # of every test, as in the paper
CONSTRAINTS = 300  # points times regressors; more points hardly raise the rank
ZERO = 1e-4  # of its prior variance: a second derivative this small counts as zero
INFORMED = 1e-3  # the data must remove this share of a combination's variance for it to count
NOISE_FLOOR = 1e-2  # standard deviations of y; without noise the statistic has no bound
ITERATIONS, TOLERANCE = 15, 0.01  # in log density, far below any threshold


@dataclass(frozen=True)
class Test:
    """The test of H(z) V = 0 at all of a posterior's points."""

    eta_bar: float  # −2 ln η̄
    eta: float  # −2 ln η
    rank: int  # how many combinations of the H(z) V the data say anything about

    @property
    def threshold(self) -> float:
        return float(chdtri(max(self.rank, 1), LEVEL))


class HessianPosterior:
    """One output's posterior of the Hessians at K points, each packed as h entries."""

    def __init__(self, process: gp.GaussianProcess, points: Array) -> None:
        p = points.shape[1]
        counts = gp.hessian_counts(p)
        self.innovations = process.innovations
        self.explained = process.explained(points, counts)  # (K, h, N)
        self.prior = process.prior(points, counts)  # (K, h, K, h)
        flat = self.prior.reshape(len(points) * len(counts), -1)
        flat.flat[:: len(flat) + 1] += ZERO * (flat.diagonal() + ZERO * flat.diagonal().max())
        self.unpack = np.zeros((p, p, len(counts)))  # H = unpack @ packed
        rows, columns = np.triu_indices(p)
        self.unpack[rows, columns] = self.unpack[columns, rows] = np.eye(len(counts))
        self.hessians = (self.explained @ self.innovations) @ self.unpack.reshape(p * p, -1).T

    def _select(self, selection: Array) -> tuple[Array, Array, Array]:
        """For rows of combinations of the packed entries: the prior with its right side
        selected, the prior with both, and the covariance with the innovations."""
        points, size = self.prior.shape[:2]
        half = (self.prior.reshape(-1, size) @ selection.T).reshape(points, size, -1)
        explained = (selection @ self.explained).reshape(half.shape[2], -1)
        return half, (selection @ half).reshape(len(explained), -1), explained

    def test(self, V: Array) -> Test:
        basis = np.hstack([V, complement(V.T)])
        entries = np.einsum("ia,jb,ijh->abh", V, basis, self.unpack)
        _, prior, explained = self._select(entries[np.triu_indices(V.shape[1], m=len(V))])
        whitened = solve_triangular(cholesky(prior, lower=True), explained, lower=True)
        _, roots, axes = np.linalg.svd(whitened, full_matrices=False)
        learnt = (roots**2).clip(max=1 - 1e-12)
        squares = (axes @ self.innovations) ** 2 / (1 - learnt)
        informed = learnt > INFORMED
        return Test(learnt @ squares, squares[informed].sum(), int(informed.sum()))

    def cost_along(self, v: Array) -> tuple[float, Callable[[], Quadratic]]:
        """−ln of the posterior density of H v = 0, over its prior density (as in η)."""
        p = len(v)
        half, prior, explained = self._select(v @ self.unpack)
        factors = [cholesky(c, lower=True) for c in (prior - explained @ explained.T, prior)]
        stacked = self.hessians.reshape(-1, p)
        weighted = lapack.dpotrs(factors[0], stacked @ v, lower=1)[0]
        log_determinant = np.log(factors[0].diagonal() / factors[1].diagonal()).sum()
        cost = stacked @ v @ weighted / 2 + log_determinant

        def linearise() -> Quadratic:
            after, before = (_inverse(factor) for factor in factors)
            gauss_newton = stacked.T @ after @ stacked
            after -= np.outer(weighted, weighted)
            by_entry = (after - before).reshape(len(half), p, -1) @ half.transpose(0, 2, 1)
            by_entry -= (after @ explained).reshape(len(half), p, -1) @ self.explained.transpose(
                0, 2, 1
            )
            by_covariance = np.einsum("ih,ijh->j", by_entry.sum(axis=0), self.unpack)
            gradient = weighted @ stacked + by_covariance
            return Quadratic(gauss_newton, -gradient)

        return cost, linearise

    def special_case(self) -> Array:
        """WᵀW of eq. (6), with the covariance of H v taken as its mean over the axes v."""
        selected = [self._select(selection) for selection in self.unpack]
        covariance = sum(prior - explained @ explained.T for _, prior, explained in selected)
        factor = cholesky(covariance / len(selected), lower=True)
        W = solve_triangular(factor, self.hessians.reshape(len(factor), -1), lower=True)
        return W.T @ W


def _inverse(factor: Array) -> Array:
    lower = lapack.dpotri(factor, lower=1)[0]
    return lower + np.tril(lower, -1).T


def linear_directions(
    posteriors: Sequence[HessianPosterior], iterate: bool
) -> Iterator[tuple[Array, Test]]:
    """V with one more column each time, and the test of all its columns together.

    Each column starts from the SVD special case. With ``iterate`` it is then the most likely
    direction among those left: step 2 of the paper's procedure.
    """
    gram = np.sum([posterior.special_case() for posterior in posteriors], axis=0)
    V = np.empty((len(gram), 0))
    while (left := complement(V.T)).size:
        v = left @ np.linalg.eigh(left.T @ gram @ left)[1][:, 0]
        if iterate and left.shape[1] > 1:
            v = _most_likely(posteriors, V, v)
        V = np.column_stack([V, v])
        tests = [posterior.test(V) for posterior in posteriors]  # the outputs are independent
        totals = np.sum([(test.eta_bar, test.eta, test.rank) for test in tests], axis=0)
        yield V, Test(totals[0], totals[1], int(totals[2]))


def _most_likely(posteriors: Sequence[HessianPosterior], V: Array, start: Array) -> Array:
    def tangent(v: Array) -> Array:
        return complement(np.vstack([V.T, v]))

    def evaluate(v: Array) -> Evaluation:
        costs, linearisers = zip(
            *(posterior.cost_along(v) for posterior in posteriors), strict=True
        )

        def linearise() -> Quadratic:
            hessian, descent = map(sum, zip(*(one() for one in linearisers), strict=True))
            T = tangent(v)
            return Quadratic(T.T @ hessian @ T, T.T @ descent)

        return sum(costs), linearise

    def move(v: Array, step: Array) -> Array:
        return unit_rows(v + tangent(v) @ step)

    return minimise(start, evaluate, move, ITERATIONS, TOLERANCE).point


def processes(X: Array, rows: Rows) -> list[gp.GaussianProcess]:
    """A process for what the linear fit leaves of each output, with the noise floored.

    The linear term has no Hessian, and left in, it stretches the length scales and biases M.
    """
    dither = np.sqrt(rows.floor)[:, None] * np.random.default_rng(0).normal(size=rows.Y.shape)
    fits = [gp.fit(X, y / y.std()) for y in rows.Y + dither]  # rounding error is no signal
    return [replace(fit, beta=max(fit.beta, NOISE_FLOOR**2)) for fit in fits]


def check_affordable(shape: tuple[int, ...], outputs: int = 1) -> None:
    rows, p = (*shape, 1, 1)[:2]
    if rows > MAX_ROWS or p > MAX_REGRESSORS or outputs > MAX_OUTPUTS:
        raise ValueError(
            f"the paper's method takes at most {MAX_ROWS:,} rows, {MAX_REGRESSORS} regressors "
            f"and {MAX_OUTPUTS} outputs, not {rows:,}, {p} and {outputs}; "
            'the default, method="evidence", costs time linear in the rows'
        )


def hessian_subspace(
    problem: Problem, dimension: int | None, iterate: bool
) -> tuple[Array, dict[int, dict[str, Any]]]:
    """M in the user's units, and the test of each dimension down to the first that is rejected."""
    check_affordable(problem.Z.shape, len(problem.outputs))
    p, scale = len(problem.names), problem.whitening.scale
    X = (problem.Z - problem.whitening.mean) / scale
    points = X[spread(len(X), CONSTRAINTS // p)]
    posteriors = [HessianPosterior(process, points) for process in processes(X, problem.rows)]

    M, trials = np.eye(p), {p: _trial(None, 0)}
    for V, test in linear_directions(posteriors, iterate):
        q = p - V.shape[1]
        trials[q] = _trial(test, V.shape[1] * len(points) * len(posteriors))
        if test.eta_bar > test.threshold if dimension is None else q < dimension:
            break
        M = complement(V.T).T
    return M / scale, trials


def _trial(test: Test | None, rK: int) -> dict[str, Any]:
    labels = "-2 ln eta_bar", "-2 ln eta", "rank", "chi2(rank)", "chi2(rK)", "verdict"
    if test is None:
        return dict.fromkeys(labels) | {"verdict": "the start"}
    verdict = "rejected" if test.eta_bar > test.threshold else "accepted"
    cells = (
        test.eta_bar,
        test.eta,
        test.rank,
        test.threshold,
        chdtri(rK, LEVEL),
        verdict,
    )
    return dict(zip(labels, cells, strict=True))
