"""Where a model comes to rest, and the region that its training record covered."""

from dataclasses import dataclass

import numpy as np

from .._arrays import Array, spread, squeeze
from .system import Run, System

MARGIN = 0.2  # of rho's range: this far beyond the training data still counts as covered
RUNAWAY = 1e12  # deviations: a search that got this far found nothing
STARTS = 16


@dataclass(frozen=True, eq=False)
class Coverage:
    points: Array  # rows v = [x, u] along the training record; the first is its start
    scale: Array  # the standard deviations of v
    y_mean: Array
    y_scale: Array
    rho_low: Array
    rho_high: Array
    samples: int

    @classmethod
    def of(cls, V: Array, Y: Array, rho: Array, samples: int) -> "Coverage":
        """From rows v, the first at the record's start, and all the outputs and rho."""
        scale = np.where(np.ptp(V, axis=0) > 0, V.std(axis=0), 1)
        points, y = V[spread(len(V), STARTS)], (np.nanmean(Y, axis=0), np.nanstd(Y, axis=0))
        return cls(points, scale, *y, rho.min(axis=0), rho.max(axis=0), samples)

    def covers(self, rho: Array) -> Array:
        margin = MARGIN * (self.rho_high - self.rho_low)
        return ((self.rho_low - margin <= rho) & (rho <= self.rho_high + margin)).all(axis=-1)

    def typical_rho(self, system: System) -> list[float]:
        """The median over the stored points, rounded for print."""
        return [
            float(f"{value:.6g}") for value in np.median(self.points @ system.selection.T, axis=0)
        ]

    def diverged(self, run: Run) -> int | None:
        """The first sample at which the outputs have run away, if there is one."""
        bounded = abs(run.Y - self.y_mean) < 1e9 * self.y_scale
        return None if bounded.all() else int(bounded.all(axis=1).argmin())


@dataclass(frozen=True, eq=False, repr=False)
class Equilibrium:
    """A point of rest. A single input, output or rho is a number."""

    state: Array  #: in the states of ``to_control()``
    u: Array
    y: Array
    rho: Array
    stable: bool

    def __repr__(self) -> str:
        u, y = (np.array2string(np.asarray(value), precision=5) for value in (self.u, self.y))
        return f"{'Stable' if self.stable else 'Unstable'} equilibrium at u = {u}, y = {y}"


def equilibria(
    system: System, coverage: Coverage, value: Array, of_output: bool
) -> list[Equilibrium]:
    """The isolated points of rest at a given input or output, by Newton's method from many starts.

    Those within the training range hide any outside it, where f is a guess.
    """
    n = len(system.states)
    V = coverage.points[: None if len(system.f.units) else 1].copy()
    if of_output:
        target, scale = value, np.concatenate([coverage.scale[:n], coverage.y_scale])
    else:
        V[:, n:], target, scale = value, value[:0], coverage.scale[:n]
    size = len(scale)
    identity = np.diag(np.arange(size) < n)

    def mismatch(V: Array) -> Array:
        wanted = np.hstack([V[:, :n], np.tile(target, (len(V), 1))])
        return (system.at(V)[:, :size] - wanted) / scale

    with np.errstate(all="ignore"):
        error = mismatch(V)
        for _ in range(60):
            jacobians = system.jacobians(V @ system.selection.T)[:, :size, :size] - identity
            jacobians *= coverage.scale[:size] / scale[:, None]
            steps = np.linalg.solve(jacobians + 1e-14 * np.eye(size), -error[..., None])[..., 0]
            settled = abs(steps).max(axis=1, initial=0) < 1e-7 + 1e-13 * abs(
                V / coverage.scale
            ).max(1)
            trials = np.repeat(V[None], 8, axis=0)
            trials[..., :size] += (
                0.25 ** np.arange(8)[:, None, None] * steps * coverage.scale[:size]
            )
            errors = mismatch(trials.reshape(-1, V.shape[1])).reshape(8, len(V), size)
            best = np.nan_to_num((errors**2).sum(axis=2), nan=np.inf).argmin(axis=0), range(len(V))
            gaining = (errors[best] ** 2).sum(axis=1) < 0.999 * (error**2).sum(axis=1)
            V, error = np.where(gaining[:, None], trials[best], V), errors[best]
            if (settled | ~gaining).all():
                break
    V = V[settled & (abs(V / coverage.scale).max(axis=1) < RUNAWAY)]
    if (inside := coverage.covers(V @ system.selection.T)).any():
        V = V[inside]
    found: list[Array] = []
    for v in V:
        if all(abs((v - other) / coverage.scale).max() > 1e-4 for other in found):
            found.append(v)
    points = []
    for v in found:
        rho = system.selection @ v
        poles = np.linalg.eigvals(system.jacobians(rho[None])[0, :n, :n])
        # A pole too slow to settle within the training record is an integrator for all we know.
        if of_output or (abs(1 - poles) > 1 / coverage.samples).all():
            u, y, rho = (squeeze(a)[()] for a in (v[n:], system.at(v[None])[0, n:], rho))
            points.append(Equilibrium(v[:n], u, y, rho, bool((abs(poles) < 1).all())))
    return points
