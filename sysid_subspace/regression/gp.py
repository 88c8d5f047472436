"""The Gaussian process of the paper's appendix, with derivatives of any order."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations_with_replacement, pairwise

import numpy as np
from numpy.polynomial.hermite_e import hermevander
from numpy.typing import ArrayLike
from scipy.linalg import lapack, solve_triangular

from .._arrays import Array, as_columns, as_numbers
from .._runtime import single_threaded
from .least_squares import Evaluation, Quadratic, minimise

__all__ = ["GaussianProcess", "Posterior", "fit"]

MAX_ROWS = 5000
MAX_JOINT = 8000  # entries of one joint posterior
LEAST_NOISE = 1e-10  # of gamma: keeps the covariance matrix positive definite
MOST_NOISE = 1e4  # of gamma: y is then all noise
SHORTEST, LONGEST = 0.01, 1e5  # length scales, in deviations: from a row's spacing to no effect
FIRST_LENGTHS, FIRST_NOISE = (0.4, 1, 3), 0.02  # the starts: times √p, and of gamma
FIRST_ROWS, FIRST_ROWS_PER_REGRESSOR = 400, 20  # at most, while several starts run
ITERATIONS, TOLERANCE = 60, 0.003  # in log likelihood
SECANTS = 3  # the latest steps that correct the Hessian
LEAST_SECANT = 1e-3  # of the Hessian along a step: with less, the correction is ill-conditioned


@dataclass(frozen=True, eq=False, repr=False)
class Posterior:
    """A Gaussian distribution. ``covariance`` has the shape of ``mean``, twice over."""

    mean: Array
    covariance: Array

    @property
    def std(self) -> Array:
        """The standard deviations, in the shape of ``mean``."""
        variances = self.covariance.reshape(self.mean.size, -1).diagonal()
        return np.sqrt(variances.clip(0)).reshape(self.mean.shape)

    def __repr__(self) -> str:
        return f"Gaussian posterior over an array of shape {self.mean.shape}"


@dataclass(frozen=True, eq=False, repr=False)
class GaussianProcess:
    """The zero-mean prior of eqs. (11) and (12), conditioned on rows. Call it for its mean.

    Parameters
    ----------
    Z : (N, p)
    y : (N,)
    alpha : float or (p,)
    gamma, beta : float
        As the attributes of these names. :func:`fit` chooses all three.
    """

    Z: Array
    y: Array
    alpha: Array  #: (p,): the squared length scales
    gamma: float  #: the prior variance of the function
    beta: float  #: the variance of the noise

    def __post_init__(self) -> None:
        Z, y = _checked(self.Z, self.y)
        alpha = np.broadcast_to(as_numbers(self.alpha, "alpha"), Z.shape[1])
        if min(alpha.min(), self.gamma) <= 0 or self.beta < 0:
            raise ValueError("alpha and gamma must be positive, and beta not negative")
        vars(self).update(Z=Z, y=y, alpha=alpha)

    @cached_property
    def _factor(self) -> Array:
        X = (self.Z - self.Z.mean(axis=0)) / np.sqrt(self.alpha)
        factor = _cholesky(X, max(self.beta / self.gamma, LEAST_NOISE))
        factor *= np.sqrt(self.gamma)
        return factor

    @cached_property
    def innovations(self) -> Array:
        """(N,): y, whitened by its prior covariance."""
        return solve_triangular(self._factor, self.y, lower=True, check_finite=False)

    @property
    def log_likelihood(self) -> float:
        """The log marginal likelihood of y."""
        squares = self.innovations @ self.innovations + len(self.y) * np.log(2 * np.pi)
        return float(-squares / 2 - np.log(self._factor.diagonal()).sum())

    def __call__(self, points: ArrayLike) -> Array:
        """The posterior mean of the function.

        Parameters
        ----------
        points : (K, p)

        Returns
        -------
        (K,) array
        """
        points = as_columns(points, "points", self.Z.shape[1])
        weights = solve_triangular(self._factor, self.innovations, lower=True, trans="T")
        centre, lengths = self.Z.mean(axis=0), np.sqrt(self.alpha)
        parts = np.array_split((points - centre) / lengths, 1 + len(points) // 1000)
        means = [_kernel(part, (self.Z - centre) / lengths) @ weights for part in parts]
        return self.gamma * np.concatenate(means)

    def values(self, points: ArrayLike) -> Posterior:
        """The posterior of the function.

        Parameters
        ----------
        points : (K, p)

        Returns
        -------
        Posterior
            With a mean of shape (K,).
        """
        return self._of_order(points, 0)

    def gradients(self, points: ArrayLike) -> Posterior:
        """The posterior of the first derivatives, by eqs. (9) and (10).

        Parameters
        ----------
        points : (K, p)

        Returns
        -------
        Posterior
            With a mean of shape (K, p).
        """
        return self._of_order(points, 1)

    def hessians(self, points: ArrayLike) -> Posterior:
        """The posterior of the second derivatives.

        Parameters
        ----------
        points : (K, p)

        Returns
        -------
        Posterior
            With a mean of shape (K, p, p).
        """
        return self._of_order(points, 2)

    def joint(self, points: ArrayLike, orders: Sequence[int] = (0, 1, 2)) -> Posterior:
        """The joint posterior of values, gradients and flattened Hessians, side by side.

        Parameters
        ----------
        points : (K, p)
        orders : sequence of int
            Of the derivatives, where 0 is the function itself.

        Returns
        -------
        Posterior
            With p to the power of each order as columns: by default, a mean of (K, 1 + p + p²).
        """
        points = as_columns(points, "points", self.Z.shape[1])
        p = points.shape[1]
        if (size := len(points) * sum(p**order for order in orders)) > MAX_JOINT:
            raise ValueError(f"a joint posterior of {size:,} entries passes {MAX_JOINT:,}")
        axes = [index for order in orders for index in np.ndindex((p,) * order)]
        counts = np.array([np.bincount(np.array(index, int), minlength=p) for index in axes])
        explained = self.explained(points, counts)
        covariance = self.prior(points, counts) - np.tensordot(explained, explained, (2, 2))
        return Posterior(explained @ self.innovations, covariance)

    def _of_order(self, points: ArrayLike, order: int) -> Posterior:
        flat = self.joint(points, [order])
        shape = (len(flat.mean), *[self.Z.shape[1]] * order)
        return Posterior(flat.mean.reshape(shape), flat.covariance.reshape(shape * 2))

    def prior(self, points: Array, counts: Array) -> Array:
        """The prior covariance of some derivatives.

        Parameters
        ----------
        points : (K, p) array
        counts : (d, p) array of int
            How often each derivative is taken along each axis.

        Returns
        -------
        (K, d, K, d) array
        """
        return self._covariance(points, counts, points, counts)

    def explained(self, points: Array, counts: Array) -> Array:
        """The covariance of some derivatives with the :attr:`innovations`.

        Parameters
        ----------
        points : (K, p) array
        counts : (d, p) array of int
            As in :meth:`prior`.

        Returns
        -------
        (K, d, N) array
        """
        cross = self._covariance(points, counts, self.Z, 0 * counts[:1]).reshape(-1, len(self.Z))
        whitened = solve_triangular(self._factor, cross.T, lower=True, check_finite=False)
        return whitened.T.reshape(len(points), len(counts), -1)

    def _covariance(self, first: Array, by_first: Array, second: Array, by_second: Array) -> Array:
        """The kernel is a product over axes, and each derivative brings a Hermite polynomial."""
        lengths = np.sqrt(self.alpha)
        centre = self.Z.mean(axis=0)
        first, second = (first - centre) / lengths, (second - centre) / lengths
        orders = by_first[:, None] + by_second
        distinct, which = np.unique(orders.reshape(-1, len(lengths)), axis=0, return_inverse=True)
        table = np.tile(self.gamma * _kernel(first, second), (len(distinct), 1, 1))
        for axis, length in enumerate(lengths):
            hermite = hermevander(first[:, axis, None] - second[:, axis], distinct.max())
            for order in range(1, distinct.max() + 1):
                table[distinct[:, axis] == order] *= hermite[..., order] / length**order
        covariance = table[which.reshape(orders.shape[:2])]
        covariance[by_first.sum(axis=1) % 2 == 1] *= -1
        return np.ascontiguousarray(covariance.transpose(2, 0, 3, 1))

    def __repr__(self) -> str:
        lengths = ", ".join(f"{length:.3g}" for length in np.sqrt(self.alpha))
        return (
            f"Gaussian process on {len(self.y):,} rows: length scales {lengths}; "
            f"signal {self.gamma**0.5:.3g}, noise {self.beta**0.5:.3g} (standard deviations); "
            f"log likelihood {self.log_likelihood:.6g}"
        )


@single_threaded
def fit(Z: ArrayLike, y: ArrayLike) -> GaussianProcess:
    """The process whose alpha, gamma and beta maximise the marginal likelihood of y.

    Several starts run on a few rows. The best is carried to ever more, so that only a handful
    of steps pay for the whole N × N matrix.

    Parameters
    ----------
    Z : (N, p)
        At most 5,000 rows.
    y : (N,)

    Returns
    -------
    GaussianProcess

    Examples
    --------
    >>> z = np.linspace(-3, 3, 50)
    >>> sid.gp.fit(z, np.sin(z)).gradients([0.0]).mean.round(2)
    array([[1.]])
    """
    Z, y = _checked(Z, y)
    if not y.any():
        raise ValueError("y is zero throughout, so there is nothing to fit")
    scale = np.where(np.ptp(Z, axis=0) > 0, Z.std(axis=0), 1)
    X, p = (Z - Z.mean(axis=0)) / scale, Z.shape[1]
    order = np.random.default_rng(0).permutation(len(y))
    sizes = [len(y)]
    while sizes[0] > max(FIRST_ROWS, FIRST_ROWS_PER_REGRESSOR * p):
        sizes.insert(0, sizes[0] // 2)
    starts = [np.log([*[factor * p**0.5] * p, FIRST_NOISE]) for factor in FIRST_LENGTHS]
    for size in sizes:
        results = [_maximise(X[order[:size]], y[order[:size]], start) for start in starts]
        starts = [min(results, key=lambda result: result[1])[0]]
    lengths, ratio = np.exp(starts[0][:-1]), np.exp(starts[0][-1])
    gamma = float(y @ lapack.dpotrs(_cholesky(X / lengths, ratio), y, lower=1)[0] / len(y))
    return GaussianProcess(Z, y, (lengths * scale) ** 2, gamma, gamma * ratio)


def hessian_counts(p: int) -> Array:
    """The counts by axis of the distinct second derivatives, in ``np.triu_indices`` order."""
    pairs = combinations_with_replacement(range(p), 2)
    return np.array([np.bincount(pair, minlength=p) for pair in pairs])


def _checked(Z: ArrayLike, y: ArrayLike) -> tuple[Array, Array]:
    Z, y = as_columns(Z, "Z"), as_columns(y, "y", 1)[:, 0]
    if len(Z) != len(y):
        raise ValueError(f"Z has {len(Z)} rows but y has {len(y)}: the lengths must agree")
    if len(Z) > MAX_ROWS:
        raise ValueError(
            f"the exact Gaussian process takes at most {MAX_ROWS:,} rows, not {len(Z):,}; "
            'decompose(method="evidence") has no such limit'
        )
    return Z, y


def _kernel(first: Array, second: Array) -> Array:
    """Eq. (11) with gamma = 1, for rows in units of the length scales."""
    exponent = first @ second.T.copy()
    exponent -= (first * first).sum(axis=1)[:, None] / 2
    exponent -= (second * second).sum(axis=1) / 2
    return np.exp(exponent.clip(-100, 0, out=exponent), out=exponent)  # no slow subnormals


def _cholesky(X: Array, ratio: float) -> Array:
    matrix = _kernel(X, X)
    matrix.flat[:: len(X) + 1] = 1 + ratio
    factor, failed = lapack.dpotrf(matrix.T, lower=1, overwrite_a=1)
    return _cholesky(X, 10 * ratio) if failed else factor


def _maximise(X: Array, y: Array, start: Array) -> tuple[Array, float]:
    """Average-information steps in the logs of the length scales and of beta / gamma."""
    rows, p = X.shape
    low = np.log([*[SHORTEST] * p, LEAST_NOISE])
    high = np.log([*[LONGEST] * p, MOST_NOISE])
    visited: list[tuple[Array, Array]] = []

    def evaluate(theta: Array) -> Evaluation:
        S, ratio = X / np.exp(theta[:-1]), np.exp(theta[-1])
        factor = _cholesky(S, ratio)
        weights = lapack.dpotrs(factor, y, lower=1)[0]
        gamma = y @ weights / rows + 1e-300

        def linearise() -> Quadratic:
            inverse = lapack.dpotri(factor, lower=1, overwrite_c=1)[0].T  # its upper triangle
            moments = np.column_stack([np.ones(rows), S, S * S])
            products, traces = np.empty_like(moments), np.zeros(p)
            for part in np.array_split(np.arange(rows), 1 + rows // 100):
                block = _kernel(S[part], S)
                products[part] = block @ (moments * weights[:, None])
                block *= inverse[part]
                traces += 2 * _by_squared_distance(block @ moments, S[part]).sum(axis=0)
            # The derivative of the covariance matrix by each parameter, times the weights.
            slopes = np.column_stack([_by_squared_distance(products, S), ratio * weights])
            descent = (weights @ slopes / gamma - np.append(traces, ratio * inverse.trace())) / 2
            half = slopes.T @ (inverse @ slopes)
            information = half + half.T - (slopes.T * inverse.diagonal()) @ slopes
            information -= np.outer(weights @ slopes, weights @ slopes) / (y @ weights)
            free = np.where(descent > 0, theta < high, theta > low)
            # A gradient with little information behind it moves a parameter by about one at most.
            hessian = information / (2 * gamma) * np.outer(free, free)
            hessian += np.diag(np.maximum(abs(descent) - hessian.diagonal(), 1e-6))
            visited.append((theta, descent * free))
            for (before, old), (after, new) in pairwise(visited[-SECANTS - 1 :]):
                step, change = after - before, old - new
                expected = hessian @ step
                if step @ change > LEAST_SECANT * (step @ expected):
                    hessian += np.outer(change, change) / (step @ change)  # BFGS's correction
                    hessian -= np.outer(expected, expected) / (step @ expected)
            return Quadratic(hessian, descent * free)

        return rows / 2 * np.log(gamma) + np.log(factor.diagonal()).sum(), linearise

    def move(theta: Array, step: Array) -> Array:
        return (theta + step / max(1, abs(step).max() / 2)).clip(low, high)

    return minimise(start, evaluate, move, ITERATIONS, TOLERANCE)[:2]


def _by_squared_distance(sums: Array, S: Array) -> Array:
    """Σ_j B_ij (s_i − s_j)² on each axis, from the sums of B with [1, s, s²]."""
    p = S.shape[1]
    return S * S * sums[:, :1] - 2 * S * sums[:, 1 : 1 + p] + sums[:, 1 + p :]
