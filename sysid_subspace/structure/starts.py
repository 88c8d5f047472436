"""Directions along which a residual looks nonlinear: where the search for one more begins."""

import numpy as np

from .._arrays import Array
from ..regression.nonlinearity import chunks
from ..regression.whitening import unit_rows

RANDOM_WORK = 400_000  # random starts times rows


def promising_directions(
    X: Array, residuals: Array, hints: Array, count: int, rng: np.random.Generator
) -> Array:
    """Up to ``count`` distinct unit rows, the best first, for whitened X, (p, N).

    A function of w · x puts peaks along w in the residual's Fourier transform, whether it is odd,
    even or oscillating. Many starts climb that transform at once: the residual's second and third
    moments, the ``hints``, and random directions.
    """
    p, rows = X.shape
    peaks, heights = [], []
    for residual in residuals:
        residual = residual / (np.linalg.norm(residual) + 1e-300)
        second = sum((X[:, part] * residual[part]) @ X[:, part].T for part in chunks(rows))
        curvatures, axes = np.linalg.eigh(second)
        third = X @ (residual * np.einsum("pn,pn->n", X, X))
        informed = unit_rows(np.vstack([axes.T[np.argsort(-abs(curvatures))[:3]], third, hints]))
        draws = min(RANDOM_WORK // rows // len(residuals), 4 * p * p)
        random = unit_rows(rng.normal(size=(draws, p))) * rng.uniform(1.5, 3, (draws, 1))
        peak, height = _climb(X, residual, np.vstack([1.6 * informed, 2.6 * informed, random]))
        peaks.append(peak)
        heights.append(height)
    chosen: list[Array] = []
    for direction in unit_rows(np.vstack(peaks))[np.argsort(-np.concatenate(heights))]:
        if all(abs(direction @ other) < 0.95 for other in chosen):
            chosen.append(direction)
    return np.array(chosen[:count])


def _climb(X: Array, residual: Array, frequencies: Array) -> tuple[Array, Array]:
    """Climb |Σ r exp(i ω·x)| from each ω, dropping the lowest climbers on the way."""
    for _ in range(8):
        cosines, sines = np.zeros((2, len(frequencies), 1 + len(X)))
        for part in chunks(len(residual)):  # single precision is ample, and several times quicker
            x, r = X[:, part].astype(np.float32), residual[part].astype(np.float32)
            phase = frequencies.astype(np.float32) @ x
            weighted = np.vstack([r, r * x]).T
            cosines += np.cos(phase) @ weighted
            sines += np.sin(phase, out=phase) @ weighted
        heights = cosines[:, 0] ** 2 + sines[:, 0] ** 2 + 1e-30
        # Newton's step for the log of a peak of unit width.
        steps = (sines[:, :1] * cosines[:, 1:] - cosines[:, :1] * sines[:, 1:]) / heights[:, None]
        steps /= np.maximum(np.linalg.norm(steps, axis=1, keepdims=True), 1.3)
        best = np.argsort(-heights)[: max(int(0.6 * len(heights)), 8)]
        frequencies, heights = (frequencies + steps)[best], heights[best]
    return frequencies, heights
