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
from .._cores import free_workers, in_parts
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
    J, root = equations.J, equations.root
    assert J is not None
    rows, outputs, states = len(J), J.shape[1], J.shape[2] - size
    is_few = len(spans) <= MOST_SPANS and len(spans) * states <= MOST_STARTS
    starts = len(spans) * states if is_few else 0

    # Columns that are orthonormal, but for the priors: theta's, and then each initial state's.
    # So from here on single precision serves.
    basis = np.zeros((fft.next_fast_len(rows, real=True), outputs, size + starts), np.float32)

    def fill(part: slice) -> None:
        for span, (first, last) in enumerate(spans):
            own = slice(max(first, part.start), min(last, part.stop))
            if own.start < own.stop:
                flat = J[own].reshape((own.stop - own.start) * outputs, size + states)
                turned = basis[own].reshape(len(flat), size + starts)
                turned[:, :size] = flat @ np.vstack([root, -equations.following[span] @ root])
                if starts:
                    local = flat[:, size:] @ equations.local_roots[span]
                    turned[:, size + span * states :][:, :states] = local

    in_parts(fill, rows, J.size * size)
    basis = fft.dct(basis, axis=0, norm="ortho", overwrite_x=True, workers=free_workers())
    errors = fft.dct(equations.residuals, n=len(basis), axis=0, norm="ortho").ravel()
    basis, total = basis.reshape(len(errors), size + starts), errors @ errors + 1e-300

    # What one more step would take from the errors is no sign of leverage, so it is set apart.
    steps = [equations.reduced[1] @ root]
    if starts:
        steps += map(np.matmul, equations.local_descent, equations.local_roots, strict=True)
    errors = errors - basis @ np.concatenate(steps, dtype=np.float32)
    unfinished = max(total - errors @ errors, 0)

    leverage = np.einsum("fk,fk->f", basis, basis).astype(float)
    if not starts:
        leverage += (equations.degrees_of_freedom - equations.determined) / len(leverage)
    kept = 1 - leverage.clip(0, MOST_LEVERAGE)
    left_out = errors / kept
    power = uniform_filter1d((left_out**2).reshape(-1, outputs), smoothing, axis=0).clip(0)
    basis *= np.sqrt(power, dtype=np.float32).reshape(-1, 1)  # each component's influence
    prior = root.T @ (equations.predictor.parameters.precision[:, None] * root)
    covariance = root @ (gram_of(basis)[:size, :size] + prior) @ root.T
    noise, variance = errors @ left_out + unfinished, (1 - kept) @ left_out**2
    return CrossValidation(noise / total, variance / total, covariance)
