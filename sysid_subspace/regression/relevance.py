"""How much each group of units may bend f, chosen by marginal likelihood (MacKay's updates)."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import lapack

from .._arrays import Array
from .least_squares import ridged, solve


@dataclass(frozen=True, eq=False)
class Relevance:
    penalty: Array  # (K,): the ratio of the noise variance to each weight's prior variance
    evidence: float  # the log marginal likelihood, less one for each group in use
    worth: Array  # (K,): the log evidence that would be lost without each unit's group


def relevance(
    gram: Array, moment: Array, total: float, groups: Array, count: float, floor: float = 0.0
) -> Relevance:
    """Weigh the groups of a linear regression on ``count`` independent samples.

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
    lowest, ratio = 1e-12, np.full(len(size), 1e-5)
    for remaining in reversed(range(12)):
        penalty = (ratio * size) @ members
        while (factor := lapack.dpotrf(G + np.diag(penalty), lower=1))[1] and lowest < 1:
            lowest *= 100  # rounding left G indefinite
            ratio = np.maximum(ratio, lowest)
            penalty = (ratio * size) @ members
        root = lapack.dtrtri(factor[0], lower=1)[0]
        projected = root @ b
        weights = projected @ root
        squares = max(total - projected @ projected, 0) + least
        used = (members @ (1 - penalty * (root * root).sum(axis=0))).clip(1e-9)
        update = squares / count * used / (members @ weights**2 + 1e-200) / size
        update = update.clip(lowest, 1e4)
        if not remaining or (abs(np.log(update / ratio)) * used.clip(max=1)).max() < 0.15:
            break
        ratio = update

    occam = np.log(penalty).sum() / 2 + np.log(root.diagonal()).sum() - used.clip(max=1).sum()
    worth = np.empty(len(groups))
    for member in members:  # the Savage–Dickey ratio at zero weights
        covariance = ridged(root[:, member].T @ root[:, member])
        fit = weights[member] @ solve(covariance, weights[member]) * count / squares
        worth[member] = (fit + np.linalg.slogdet(covariance * penalty[member])[1]) / 2
    return Relevance(penalty, -count / 2 * np.log(squares / count) + occam, worth)
