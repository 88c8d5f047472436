"""F(z) = A z + f(M z): the result of every method, in the user's units."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._arrays import Array, as_numbers, spread, squeeze
from ..regression.expansion import Expansion
from ..regression.nonlinearity import Nonlinearity
from ..regression.whitening import Whitening
from .subspaces import complement, readable_basis, signed_unit_rows
from .wording import Table, equation, table_text, verdict

PLOTTED_ROWS = 1000
JUMP = 5  # deviations of f for each of z: a slope further from the usual one is a jump's


@dataclass(frozen=True, eq=False, repr=False)
class Decomposition:
    """F(z) = A z + f(M z), with as few rows in M as the data ask for. Call it to evaluate F."""

    M: Array  #: (q, p): unit rows, in the sparsest basis found
    A: Array  #: (p,) for one output or (outputs, p): the Jacobian of F at ``z0``
    f: Nonlinearity  #: holds the offset, and has zero slope at ``M @ z0``
    z0: Array  #: the mean row, or a typical one where the mean sits on a jump in f
    scale: Array  #: (p,): the standard deviations of the regressors
    names: tuple[str, ...]  #: of the regressors
    outputs: tuple[str, ...]
    method: str
    trials: Table  #: the columns of :attr:`table`
    notes: tuple[str, ...]  #: what else a user should know of the fit
    rho_sample: Array  #: (n, q): rho at some of the rows
    residual_sample: Array  #: (n, outputs): what F leaves unexplained there
    angle_quantiles: Array  #: of the angle to the true subspace, at levels from 0 to 1

    @property
    def dimension(self) -> int:
        """q, the number of combinations of z that F is nonlinear in."""
        return len(self.M)

    @property
    def V(self) -> Array:
        """(p, p − q): an orthonormal basis of the subspace along which F is linear."""
        return complement(self.M)

    @property
    def table(self) -> Any:
        """The evidence for each dimension tried, as a pandas DataFrame."""
        import pandas as pd

        return pd.DataFrame(self.trials)

    @property
    def rho_names(self) -> list[str]:
        """One for each row of M."""
        return ["rho"] if self.dimension == 1 else [f"rho{i + 1}" for i in range(self.dimension)]

    def __call__(self, Z: ArrayLike) -> Array:
        """Evaluate F.

        Parameters
        ----------
        Z : (N, p), or one point (p,)

        Returns
        -------
        (N,) or (N, outputs); for one point, a number or (outputs,)
        """
        Z = as_numbers(Z, "Z", gaps=True)
        p = len(self.names)
        if p == 1 and Z.ndim == 1 and len(Z) > 1:
            Z = Z[:, None]
        if Z.ndim not in (1, 2) or Z.shape[-1] != p:
            raise ValueError(f"Z must have shape (N, {p}), not {Z.shape}")
        rows = np.atleast_2d(Z)
        values = squeeze(rows @ np.atleast_2d(self.A).T + self.f.values(rows @ self.M.T))
        return values if Z.ndim == 2 else values[0]

    def angle_bound(self, level: float = 0.95) -> float:
        """The angle within which the true subspace lies, given the dimension.

        Parameters
        ----------
        level : float
            The probability that it does.

        Returns
        -------
        float
            In degrees, with each regressor scaled to unit variance.
        """
        if not 0 < level < 1:
            raise ValueError(f"level must lie between 0 and 1, not {level}")
        levels = np.linspace(0, 1, len(self.angle_quantiles))
        return float(np.interp(level, levels, self.angle_quantiles))

    def equations(self) -> list[str]:
        """Each rho, then each output, written in the signals' names.

        Returns
        -------
        list of str
        """
        rows = zip(self.rho_names, self.M, strict=True)
        lines = [f"{name} = {equation(row, self.names, self.scale)}" for name, row in rows]
        offsets = self.f.values(self.M[None] @ self.z0)[0]
        for name, row, offset in zip(self.outputs, np.atleast_2d(self.A), offsets, strict=True):
            rest = f"+ f({', '.join(self.rho_names)})"
            if self.dimension == 0:
                rest = f"{'-' if offset < 0 else '+'} {abs(offset):.5g}"
            lines.append(f"{name} = {equation(row, self.names, self.scale)} {rest}")
        return lines

    def remarks(self) -> list[str]:
        """The kind of f, the bound on the angle and the notes, as sentences.

        :meta private:
        """
        lines = [f"f is {self.f!r}."] if self.dimension else []
        if 0 < self.dimension < len(self.names) and self.angle_quantiles.any():
            lines.append(
                f"With 95% confidence the subspace is within {self.angle_bound():.3g} degrees "
                "(regressors at unit variance)."
            )
        return lines + list(self.notes)

    def __repr__(self) -> str:
        equations = [f"  {line}" for line in self.equations()]
        head = verdict(self.dimension, len(self.names))
        return "\n".join([head, *equations, *self.remarks(), "", table_text(self.trials)])

    def plot(self, ax: Any = None) -> Any:
        """Draw the evidence, M and f.

        Parameters
        ----------
        ax : three axes, optional
            With one axes, f is drawn alone.

        Returns
        -------
        ndarray of axes, or the one that was given
        """
        from ..plotting.panels import axes_for

        if ax is not None and np.size(ax) == 1:
            return self.plot_f(ax)
        axes = axes_for(ax, 1, 3)
        self.plot_evidence(axes[0]), self.plot_directions(axes[1]), self.plot_f(axes[2])
        return axes

    def plot_evidence(self, ax: Any = None) -> Any:
        """Draw the table's first measure against the dimension.

        Parameters
        ----------
        ax : axes, optional

        Returns
        -------
        axes
        """
        from ..plotting.panels import evidence

        label = list(self.trials)[1]
        return evidence(ax, self.trials["dimension"], self.trials[label], label, self.dimension)

    def plot_directions(self, ax: Any = None) -> Any:
        """Draw each row of M, with the regressors scaled to unit variance.

        Parameters
        ----------
        ax : axes, optional

        Returns
        -------
        axes
        """
        from ..plotting.panels import directions

        return directions(ax, self.M * self.scale, self.rho_names, self.names)

    def plot_f(self, ax: Any = None) -> Any:
        """Draw f along each rho with the others held at z0, and the data moved to match.

        Parameters
        ----------
        ax : axes, optional

        Returns
        -------
        axes
        """
        from ..plotting.panels import curves

        traces = {}
        for j, name in enumerate(self.rho_names):
            along = self.rho_sample[:, j]
            grid = np.linspace(along.min(), along.max(), 400)
            rho = np.tile(self.M @ self.z0, (len(grid) + len(along), 1))
            rho[:, j] = np.concatenate([grid, along])
            line, data = np.split(self.f.values(rho), [len(grid)])
            for o, output in enumerate(self.outputs):
                label = name if len(self.outputs) == 1 else f"{name}: {output}"
                traces[label] = grid, line[:, o], along, data[:, o] + self.residual_sample[:, o]
        return curves(ax, traces, ", ".join(self.rho_names), "f")


def in_user_units(
    expansion: Expansion,
    whitening: Whitening,
    Z: Array,
    residuals: Array,
    error: tuple[Array, Array],
    names: Sequence[str],
    sparsest: bool = True,
    **labels: Any,
) -> Decomposition:
    """The decomposition of an expansion of whitened Z whose outputs are in the user's units.

    ``residuals`` is (N, outputs), and ``error`` the mean and covariance of the error in W.
    M is the ``sparsest`` basis of W's span, or else W's own rows.
    """
    shown = spread(len(Z), PLOTTED_ROWS)
    raw = expansion.W @ whitening.matrix
    M = readable_basis(raw, whitening.scale) if sparsest else signed_unit_rows(raw)
    mixing = (raw * whitening.scale) @ np.linalg.pinv(M * whitening.scale)
    linear = expansion.coefficients[1 : expansion.affine].T @ whitening.matrix
    functions = expansion.functions.over(mixing, -raw @ whitening.mean)
    offset = expansion.coefficients[0] - linear @ whitening.mean
    f = Nonlinearity(functions, expansion.weights, expansion.f.slope, offset)
    z0 = _anchor(f, M, Z[shown], whitening.mean)
    slope = f.gradients(M[None] @ z0)[0]
    return Decomposition(
        M=M,
        A=squeeze((linear + slope @ M).T).T,
        f=Nonlinearity(functions, expansion.weights, -slope.T, offset),
        z0=z0,
        scale=whitening.scale,
        names=tuple(names),
        rho_sample=Z[shown] @ M.T,
        residual_sample=residuals[shown],
        angle_quantiles=_angle_quantiles(expansion.W, error, whitening),
        **labels,
    )


def _anchor(f: Nonlinearity, M: Array, Z: Array, mean: Array) -> Array:
    """z0. On a jump, such as friction at rest, the slope would swamp both A and f."""
    points = np.vstack([mean, Z])
    gradients = f.gradients(points @ M.T) @ M
    rise = (gradients - np.median(gradients, axis=0)) * Z.std(axis=0)
    unusual = np.linalg.norm(rise, axis=2) / (f.values(Z @ M.T).std(axis=0) + 1e-300)
    return mean if unusual[0].max() < JUMP else points[unusual.max(axis=1).argmin()]


def _angle_quantiles(W: Array, error: tuple[Array, Array], whitening: Whitening) -> Array:
    q, p = W.shape
    if q in (0, p):
        return np.zeros(2)
    variances, axes = np.linalg.eigh(error[1])
    normal = np.random.default_rng(0).normal(size=(1001, W.size))
    changes = (error[0] + normal @ (axes * np.sqrt(variances.clip(0))).T).reshape(-1, q, p)
    standardised = whitening.matrix * whitening.scale
    drawn = np.linalg.qr(np.swapaxes((W + changes) @ standardised, 1, 2))[0]
    outside = complement(W @ standardised).T @ drawn
    sines = np.sqrt(np.linalg.eigvalsh(np.swapaxes(outside, 1, 2) @ outside)[:, -1].clip(0, 1))
    return np.sort(np.degrees(np.arcsin(sines)))
