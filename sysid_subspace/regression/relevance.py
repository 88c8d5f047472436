"""Relevance determination: a ridge penalty for each group of basis functions, by MacKay's rule."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import lapack

from .._arrays import Array
from .least_squares import ridged, solve

# Of a group's penalty over its features' sum of squares: from rounding error to switched off.
LEAST_RATIO, FIRST_RATIO, MOST_RATIO = 1e-12, 1e-5, 1e4
ITERATIONS = 12
TOLERANCE = 0.15  # in the log of a penalty; the evidence is flat on this scale


@dataclass(frozen=True, eq=False)
class Relevance:
    penalty: Array  # (K,): the ratio of the noise variance to each weight's prior variance
    evidence: float  # the log marginal likelihood, less one for each group in use
    log_bayes_factors: Array  # (K,): the log evidence lost without each basis function's group


def relevance(
    gram: Array, moment: Array, total: float, groups: Array, count: float, floor: float = 0.0
) -> Relevance:
    """Choose the penalties of a linear regression on ``count`` independent samples.

    It is given by Φ Φᵀ, Φ y and yᵀy. The features with a flat prior come first, then those in
    ``groups``. The noise variance is taken to be at least ``floor``.
    """
    flat = len(gram) - len(groups)
    gram = np.vstack([np.column_stack([gram, moment]), np.append(moment, total)])
    explained = solve(ridged(gram[:flat, :flat]), gram[:flat, flat:])
    gram = gram[flat:, flat:] - gram[flat:, :flat] @ explained
    G, b, total = gram[:-1, :-1], gram[:-1, -1], max(gram[-1, -1], 0)
    least = count * floor + 1e-14 * total + 1e-300
    if len(groups) == 0:
        return Relevance(b, -count / 2 * np.log((total + least) / count), b)

    members = groups == np.unique(groups)[:, None]
    size = members @ abs(G.diagonal()) + 1e-9 * count
    lowest, ratio = LEAST_RATIO, np.full(len(size), FIRST_RATIO)
    for remaining in reversed(range(ITERATIONS)):
        penalty = (ratio * size) @ members
        while (factor := lapack.dpotrf(G + np.diag(penalty), lower=1))[1] and lowest < 1:
            lowest *= 100  # rounding left G indefinite
            ratio = np.maximum(ratio, lowest)
            penalty = (ratio * size) @ members
        root = lapack.dtrtri(factor[0], lower=1)[0]
        projected = root @ b
        weights = projected @ root
        squares = max(total - projected @ projected, 0) + least
        degrees = (members @ (1 - penalty * (root * root).sum(axis=0))).clip(1e-9)
        update = squares / count * degrees / (members @ weights**2 + 1e-200) / size
        update = update.clip(lowest, MOST_RATIO)
        if not remaining or (abs(np.log(update / ratio)) * degrees.clip(max=1)).max() < TOLERANCE:
            break
        ratio = update

    occam = np.log(penalty).sum() / 2 + np.log(root.diagonal()).sum() - degrees.clip(max=1).sum()
    factors = np.empty(len(groups))
    for member in members:  # the Savage–Dickey ratio at zero weights
        covariance = ridged(root[:, member].T @ root[:, member])
        fit = weights[member] @ solve(covariance, weights[member]) * count / squares
        factors[member] = (fit + np.linalg.slogdet(covariance * penalty[member])[1]) / 2
    return Relevance(penalty, -count / 2 * np.log(squares / count) + occam, factors)
