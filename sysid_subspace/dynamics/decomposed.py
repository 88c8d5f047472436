"""What the models that :func:`identify` returns have in common: a decomposition over some z."""

import sys
from abc import abstractmethod
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._arrays import Array, spread
from ..regression.nonlinearity import Nonlinearity
from ..signals.data import Records
from ..signals.lags import Regressors
from ..structure.decomposition import Decomposition
from ..structure.wording import table_text, verdict
from . import writing
from .model import Model, Section

REPORTED_ROWS = 2000  # of the pointwise check in a report
BEYOND_THE_MODEL = (
    " This test sees bends far smaller than are worth modelling: a further direction pays only "
    "if it clearly lowers the error on fresh inputs."
)


@dataclass(frozen=True, eq=False, repr=False)
class Decomposed(Model):
    """A model of the form A z + f(M z)."""

    decomposition: Decomposition

    @property
    def dimension(self) -> int:
        """The number of combinations of z that the plant is nonlinear in."""
        return self.decomposition.dimension

    @property
    def rho_names(self) -> list[str]:
        return self.decomposition.rho_names

    @property
    @abstractmethod
    def _f(self) -> Nonlinearity:
        """f with an output for each place where it acts."""

    @abstractmethod
    def _results(self, channels: list[str]) -> list[str]:
        """The equations that follow those of rho and f."""

    @abstractmethod
    def _structure(self) -> dict[str, Any]:
        """The family's own facts."""

    @abstractmethod
    def _pointwise_rows(self, V: Array, run: Array, errors: Array) -> tuple[Array, Array]:
        """z and a noisy function of it, from the observer's [x, u], outputs and innovations."""

    def pointwise(self, data: Records, points: ArrayLike | None = None) -> Any:
        """Check on a record whether one M fits the whole region, as :func:`pointwise` does.

        Noise in z would look like a bend, so z comes from the model's own estimate of its state.

        Parameters
        ----------
        data : Data, or a list of them
        points : (K, p), optional
            Values of z at which to estimate M; by default 50 across the record.

        Returns
        -------
        Pointwise
        """
        return self._pointwise(data, points, sys.maxsize)

    def _pointwise(self, data: Records, points: ArrayLike | None, most: int) -> Any:
        """On at most so many rows."""
        from ..structure.local import pointwise

        blocks = []
        for record in self.matched(data):
            for span in self.spans(record, self.memory + 1):
                U, Y = record.U[span], record.Y[span]
                run = self._require_bounded(self._observed(U, Y, states=True))
                first = len(U) - len(run.X)
                V = np.hstack([run.X[:, : len(self.system.states)], U[first:]])
                own = self.system.at(V)[:, -len(self.outputs) :]
                Z, target = self._pointwise_rows(V, own, (Y - run.Y)[first:])
                known = ~np.isnan(target).any(axis=1)
                blocks.append((Z[known], target[known]))
        if not blocks:
            raise ValueError(f"too few samples: the model needs more than {self.memory} in a row")
        Z, target = map(np.vstack, zip(*blocks, strict=True))
        Z, target = (part[spread(len(part), most)] for part in (Z, target))
        names = tuple(f"y{i + 1}" for i in range(target.shape[1]))
        rows = Regressors(Z, target, list(self.decomposition.names), names, 0)
        return pointwise(rows, decomposition=self.decomposition, points=points)

    def verdict(self) -> str:
        return verdict(self.dimension, len(self.decomposition.names))

    def equations(self) -> str:
        found, channels = self.decomposition, writing.channel_names(self._f.shape[1])
        rows = zip(self.rho_names, found.M, strict=True)
        lines = [writing.equation(name, writing.terms(row, found.names)) for name, row in rows]
        if self.dimension:
            lines += writing.function(self._f, self.rho_names, channels)
        return "\n".join([*lines, *self._results(channels)])

    def _explanations(self) -> list[str]:
        """What the evidence and the equations need said."""
        return self.decomposition.remarks()[min(self.dimension, 1) :]  # the first is on f

    def evidence(self) -> str:
        return "\n".join([table_text(self.decomposition.trials), *self._explanations()])

    def facts(self) -> dict[str, Any]:
        found = self.decomposition
        return {
            "dimension": self.dimension,
            **self._structure(),
            "regressors": list(found.names),
            "M": found.M.tolist(),
            "A": found.A.tolist(),
            "equations": self.equations().splitlines(),
            "f": repr(found.f),
            "angle_bound": found.angle_bound(),
            "criterion": self.criterion,
            "evidence": found.trials,
        }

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
            self.plot_f(ax)
            return ax
        axes, found = axes_for(ax, 1, 3), self.decomposition
        found.plot_evidence(axes[0]), found.plot_directions(axes[1]), self.plot_f(axes[2])
        return axes

    def plot_f(self, ax: Any = None) -> Any:
        """Draw each output of f against its rho, above a histogram of where the record went.

        Parameters
        ----------
        ax : axes, optional

        Returns
        -------
        ndarray of axes
        """
        from .analysis.pictures import nonlinearity

        names = writing.channel_names(self._f.shape[1])
        return nonlinearity(ax, self._f, self.decomposition.rho_sample, self.rho_names, names)

    def sections(self, data: Records) -> list[Section]:
        sections = []
        if self.dimension:
            prose = (
                "f is what the plant adds to its linear terms, which hold the slope at a central "
                "point. The grey bars show where the training record went."
            )
            sections.append(Section("f against rho", prose, "\n".join(self.shape()), self.plot_f))
        prose = "A direction is kept only where it clearly lowers the error to be expected."
        sections += [
            Section("Equations", fixed=self.equations()),
            Section(
                "Evidence for the dimension",
                " ".join([prose, *self._explanations()]),
                table_text(self.decomposition.trials),
            ),
        ]
        try:
            check = self._pointwise(data, None, REPORTED_ROWS)
        except ValueError as error:
            prose = f"It cannot be made on this record: {error}."
            return [*sections, Section("Pointwise check", prose)]
        prose = repr(check) if check.uniform else repr(check) + BEYOND_THE_MODEL
        return [*sections, Section("Pointwise check", prose, draw=check.plot)]
