"""A calibrated test of whether one M fits the whole region.

Pointwise estimates are correlated in space even when one M fits, so their pattern is no test.
Instead, a score test asks if the terms that a bend would add explain the regional fit's residual.
"""

from collections.abc import Iterator

import numpy as np
from scipy.special import chdtrc

from .._arrays import Array
from ..regression.expansion import Design
from ..regression.functions import cross_terms, curve
from ..regression.held_out import long_run_covariance, rms
from ..regression.varpro import Fit, Rows, covariance_window
from ..regression.whitening import unit_rows
from .starts import candidate_directions
from .subspaces import complement

NEGLIGIBLE = 3e-3  # of the nonlinear part: a smaller bend is not told from the error in f
WITHIN_M = 0.02  # the sine of the angle below which a direction is M's own, and so no bend
REACH = 3  # standard deviations; rows further out would otherwise decide alone


def bend_test(
    rows: Rows, regional: Fit, hints: Array, rng: np.random.Generator
) -> tuple[Array, Array]:
    """The p-value of "one M fits" along each direction tried, and those directions.

    They are the ``hints``, then two that are searched for. The p-values are corrected for their
    number, so the least is that of the whole test; they are not yet capped at 1.
    """
    shape = regional.expansion
    residuals = regional.residuals(rows)
    suspects = list(_suspects(rows, residuals, hints, rng))
    outside = complement(shape.W)
    rich = shape
    for axis in np.eye(shape.dimension):  # misfit within the subspace is no bend
        rich = rich.plus(curve(axis, shape.W @ rows.X))
    if shape.dimension > 1:
        rich = rich.plus(cross_terms(shape.W @ rows.X, 3))
    design = Design(rich, rows.X)
    p_values = np.ones(len(suspects))
    for o, residual in enumerate(residuals):
        weights = rich.weights[:, o]
        explained = _span(np.vstack([design.features, design.by_shape(weights)]))
        residual = residual - (explained @ residual) @ explained
        window = covariance_window(residual[None])
        floor = rows.floor[o] + NEGLIGIBLE**2 * rms(rows.Y[o]) ** 2
        slopes = design.by_rho(weights)
        for i, (direction, used) in enumerate(suspects):
            if np.linalg.norm(direction @ outside) < WITHIN_M:
                continue
            terms = _bends(direction @ rows.X, slopes, design.rho) * used
            terms = _span(terms - (terms @ explained.T) @ explained) * used
            score = terms @ residual
            if len(terms) and score @ score > floor * used.sum():
                covariance = long_run_covariance(terms * residual, window)
                statistic = score @ np.linalg.pinv(covariance, hermitian=True) @ score
                p_values[i] = min(p_values[i], chdtrc(len(terms), statistic))
    tests = len(suspects) * len(residuals)  # Bonferroni's correction
    return tests * p_values, np.array([direction for direction, _ in suspects])


def _suspects(
    rows: Rows, residuals: Array, hints: Array, rng: np.random.Generator
) -> Iterator[tuple[Array, Array]]:
    """Directions to bend along, each with the rows that it may be tested on.

    A direction that was searched for on one half of the rows is tested on the other.
    """
    for direction in hints:
        yield direction, np.ones(len(rows))
    first = np.arange(len(rows)) < len(rows) // 2
    for half in (first, ~first):
        found = candidate_directions(rows.X[:, half], residuals[:, half], hints, 1, rng)
        yield found[0], (~half).astype(float)


def _bends(s: Array, slopes: Array, rho: Array) -> Array:
    """To first order, what F gains if rho bends along s, or if F itself curves along it."""
    s = REACH * np.tanh(s / REACH)
    return np.vstack([slopes * s**2, slopes * s**3, s**2, s**3, np.tanh(rho) * s])


def _span(rows: Array) -> Array:
    """Orthonormal rows with the same span, less what is lost in rounding."""
    rows = unit_rows(rows)
    for least in (1e-13, 1e-3):  # the second pass restores the orthogonality
        variances, axes = np.linalg.eigh(rows @ rows.T)
        rows = (axes[:, variances > least] / np.sqrt(variances[variances > least])).T @ rows
    return rows
