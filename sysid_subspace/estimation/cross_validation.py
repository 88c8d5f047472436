"""A fit cross-validated in frequency: each component of the errors is left out in turn.

Coloured errors are far from independent in time, but their cosine components nearly are. So
leaving out one at a time shows what the parameters took from the errors by chance, even where a
slow or repeating record has only a few components that matter. It is done to first order.
"""

from typing import NamedTuple

import numpy as np
from scipy import fft
from scipy.ndimage import uniform_filter1d

from .._arrays import Array
from .._runtime import free_workers
from .gauss_newton import GaussNewton, gram_of

MOST_LEVERAGE = 0.99
MOST_SPANS, MOST_STARTS = (
    20,
    200,
)  # the initial states of more are taken to weigh evenly on all frequencies


class CrossValidation(NamedTuple):
    """The first two are in units of the fitted mean squared error."""

    noise: float  # the mean squared error that the best parameters would leave
    variance: float  # what the parameters' errors add to that, under the record's own inputs
    covariance: Array  # of theta: a sandwich, which allows for coloured errors


def cross_validated(equations: GaussNewton, smoothing: int = 1) -> CrossValidation:
    """For the covariance, the errors' power is averaged over ``smoothing`` frequencies."""
    spans, size = equations.predictor.spans.tolist(), len(equations.descent)
    J, root = equations.whole_jacobian(), equations.root
    rows, outputs, states = len(J), J.shape[1], J.shape[2] - size
    is_few = len(spans) <= MOST_SPANS and len(spans) * states <= MOST_STARTS
    starts = len(spans) * states if is_few else 0

    # Columns that are orthonormal, but for the priors: theta's, and then each initial state's.
    basis = np.zeros((size + starts, outputs, fft.next_fast_len(rows, real=True)))
    for span, (first, last) in enumerate(spans):
        turn = np.vstack([root, -equations.following[span] @ root])
        part = J[first:last].transpose(1, 2, 0)
        basis[:size, :, first:last] = (turn.T @ part).transpose(1, 0, 2)
        if starts:
            own = slice(size + span * states, size + (span + 1) * states)
            local = equations.local_roots[span].T @ part[:, size:]
            basis[own, :, first:last] = local.transpose(1, 0, 2)
    basis = fft.dct(basis, norm="ortho", overwrite_x=True, workers=free_workers())
    errors = fft.dct(equations.residuals.T, n=basis.shape[2], norm="ortho").ravel()
    basis, total = basis.reshape(len(basis), len(errors)), errors @ errors + 1e-300

    # What one more step would take from the errors is no sign of leverage, so it is set apart.
    steps = [equations.reduced[1] @ root]
    if starts:
        steps += map(np.matmul, equations.local_descent, equations.local_roots)
    errors = errors - np.concatenate(steps) @ basis
    unfinished = max(total - errors @ errors, 0)

    leverage = np.einsum("kf,kf->f", basis, basis)
    if not starts:
        leverage += (equations.degrees_of_freedom - equations.determined) / len(leverage)
    kept = 1 - leverage.clip(0, MOST_LEVERAGE)
    left_out = errors / kept
    power = (left_out**2).reshape(outputs, -1)
    influence = basis[:size] * np.sqrt(uniform_filter1d(power, smoothing).clip(0)).ravel()
    prior = root.T @ (equations.predictor.parameters.precision[:, None] * root)
    covariance = root @ (gram_of(influence.T) + prior) @ root.T
    noise, variance = errors @ left_out + unfinished, (1 - kept) @ left_out**2
    return CrossValidation(noise / total, variance / total, covariance)
