"""Coordinates in which regressors are uncorrelated and of unit variance."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from .._arrays import Array
from .nonlinearity import chunks

INDEPENDENT = 1e-9  # a combination of standardised regressors that varies less is a dependence


@dataclass(frozen=True, eq=False)
class Whitening:
    """x = matrix · (z − mean). It is the same x whatever the units, offsets and order of z."""

    mean: Array
    scale: Array  # the standard deviations of z
    matrix: Array  # (rank, p)
    dependences: Array  # (p − rank, p): combinations of standardised z that never vary

    @classmethod
    def of(cls, Z: Array) -> Whitening:
        mean = Z[0] + sum((Z[part] - Z[0]).sum(axis=0) for part in chunks(len(Z))) / len(Z)
        triangle: Any = np.zeros((Z.shape[1], Z.shape[1]))
        for part in chunks(len(Z)):
            triangle = np.linalg.qr(np.vstack([triangle, Z[part] - mean]), mode="r")
        triangle /= np.sqrt(len(Z))
        scale = np.linalg.norm(triangle, axis=0)
        scale[scale == 0] = 1
        _, spreads, axes = np.linalg.svd(triangle / scale)
        rounding = np.finfo(float).eps * abs(axes) @ abs(mean / scale)
        varies = spreads > INDEPENDENT + 2 * rounding
        matrix = axes[varies] / spreads[varies, None] / scale
        head = Z[:1000] - mean
        signs = np.where(matrix @ (np.cos(np.arange(len(head)) ** 2) @ head) < 0, -1, 1)
        return cls(mean, scale, matrix * signs[:, None], axes[~varies])

    def __call__(self, Z: Array) -> Array:
        """x as columns, (rank, N), from rows of z."""
        X = np.empty((len(self.matrix), len(Z)))
        for part in chunks(len(Z)):
            X[:, part] = self.matrix @ (Z[part] - self.mean).T
        return X

    def directions(self, M: Array) -> Array:
        """The unit rows W for which W x is proportional to M (z − mean)."""
        return unit_rows((M * self.scale) @ np.linalg.pinv(self.matrix * self.scale))


def unit_rows(matrix: Array) -> Array:
    return matrix / np.maximum(np.linalg.norm(matrix, axis=-1, keepdims=True), 1e-300)
