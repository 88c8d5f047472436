"""Directions along which a residual looks nonlinear: where the search for one more begins."""

import numpy as np

from .._arrays import Array
from ..regression.nonlinearity import chunks
from ..regression.whitening import unit_rows

RANDOM_WORK = 400_000  # random starts times rows
RANDOM_STARTS = 4  # at most, times p²
EIGENVECTORS = 3  # of the residual's second moment, as starts
# Frequencies in radians per deviation. A square peaks near 1.4, a cube near 1.7, sharper f beyond.
LOW, HIGH, RANDOM_RANGE = 1.6, 2.6, (1.5, 3)
DISTINCT = 0.95  # the cosine, of 18°, above which two peaks are one
ITERATIONS, SURVIVING, FEWEST = 8, 0.6, 8  # each drops the lower starts, down to a few
DAMPING = 1.3  # shortens Newton's step, as the peaks are not all of unit width


def candidate_directions(
    X: Array, residuals: Array, hints: Array, count: int, rng: np.random.Generator
) -> Array:
    """Up to ``count`` distinct unit rows, the best first, for whitened X, (p, N).

    A function of w · x puts peaks along w in the residual's Fourier transform, whether it is odd,
    even or oscillating. It is maximised from many starts at once: the residual's second and
    third moments, the ``hints``, and random directions.
    """
    p, rows = X.shape
    peaks, heights = [], []
    for residual in residuals:
        residual = residual / (np.linalg.norm(residual) + 1e-300)
        second = sum((X[:, part] * residual[part]) @ X[:, part].T for part in chunks(rows))
        eigenvalues, axes = np.linalg.eigh(second)
        third = X @ (residual * np.einsum("pn,pn->n", X, X))
        leading = axes.T[np.argsort(-abs(eigenvalues))[:EIGENVECTORS]]
        informed = unit_rows(np.vstack([leading, third, hints]))
        draws = min(RANDOM_WORK // rows // len(residuals), RANDOM_STARTS * p * p)
        random = unit_rows(rng.normal(size=(draws, p))) * rng.uniform(*RANDOM_RANGE, (draws, 1))
        peak, height = _maximise(X, residual, np.vstack([LOW * informed, HIGH * informed, random]))
        peaks.append(peak)
        heights.append(height)
    chosen: list[Array] = []
    for direction in unit_rows(np.vstack(peaks))[np.argsort(-np.concatenate(heights))]:
        if all(abs(direction @ other) < DISTINCT for other in chosen):
            chosen.append(direction)
    return np.array(chosen[:count])


def _maximise(X: Array, residual: Array, frequencies: Array) -> tuple[Array, Array]:
    """Maximise |Σ r exp(i ω·x)| from each ω, dropping the lowest on the way."""
    for _ in range(ITERATIONS):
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
        steps /= np.maximum(np.linalg.norm(steps, axis=1, keepdims=True), DAMPING)
        best = np.argsort(-heights)[: max(int(SURVIVING * len(heights)), FEWEST)]
        frequencies, heights = (frequencies + steps)[best], heights[best]
    return frequencies, heights
