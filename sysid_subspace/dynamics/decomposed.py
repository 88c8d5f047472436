"""What the models that :func:`identify` returns have in common: a decomposition over some z."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._arrays import Array
from ..signals.data import Records
from ..signals.lags import Regressors
from ..structure.decomposition import Decomposition
from ..structure.wording import table_text, verdict
from .model import Model, Section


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

    @abstractmethod
    def equations(self) -> list[str]: ...

    @abstractmethod
    def _structure(self) -> dict[str, Any]:
        """The family's own facts."""

    @abstractmethod
    def _pointwise_rows(self, V: Array, run: Array, errors: Array) -> tuple[Array, Array]:
        """z and a noisy function of it, from the observer's [x, u], outputs and innovations."""

    def pointwise(self, data: Records, points: ArrayLike | None = None) -> Any:
        """The pointwise check of M, as :func:`pointwise`, on a record with noisy outputs.

        Noise in z would look like a bend, so z comes from the model's own estimate of its state.
        """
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
        names = tuple(f"y{i + 1}" for i in range(target.shape[1]))
        rows = Regressors(Z, target, list(self.decomposition.names), names, 0)
        return pointwise(rows, decomposition=self.decomposition, points=points)

    def verdict(self) -> str:
        return verdict(self.dimension, len(self.decomposition.names))

    def _findings(self) -> list[str]:
        return self.decomposition.remarks()

    def _written(self) -> list[str]:
        """The equations that the summary has room for."""
        return self.equations()

    def __repr__(self) -> str:
        equations = [f"  {line}" for line in self._written()]
        remarks = [*self.notes, *self._findings(), *self._remarks()]
        table = table_text(self.decomposition.trials)
        return "\n".join([self.verdict(), *equations, *remarks, "", table])

    def facts(self) -> dict[str, Any]:
        found = self.decomposition
        return {
            "dimension": self.dimension,
            **self._structure(),
            "regressors": list(found.names),
            "M": found.M.tolist(),
            "A": found.A.tolist(),
            "equations": self.equations(),
            "f": repr(found.f),
            "angle_bound": found.angle_bound(),
            "criterion": self.criterion,
            "evidence": found.trials,
        }

    def plot(self, ax: Any = None) -> Any:
        """Draw the evidence, M and f on three axes; with one axes given, draw f alone."""
        return self._drawn.plot(ax)

    @property
    def _drawn(self) -> Decomposition:
        return self.decomposition

    def sections(self, data: Records) -> list[Section]:
        found, prose = self._drawn, " ".join([*self._findings(), *self._remarks()])
        sections = [Section("Equations", prose, "\n".join(self.equations()))]
        if self.dimension:
            prose = (
                "The line is f; the dots are training samples, less the linear terms. "
                "Those hold the slope at a central point, so f is flat there."
            )
            sections.append(Section("f against rho", prose, draw=found.plot_f))
        prose = "A direction is kept only where it clearly lowers the error to be expected."
        table = table_text(found.trials)
        sections.append(Section("Evidence for the dimension", prose, table, found.plot_evidence))
        try:
            check = self.pointwise(data)
            sections.append(Section("Pointwise check", repr(check), draw=check.plot))
        except ValueError as error:
            prose = f"It cannot be made on this record: {error}."
            sections.append(Section("Pointwise check", prose))
        return sections
