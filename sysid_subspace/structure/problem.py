"""Rows Z and Y, checked and brought to the coordinates that every method works in."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._arrays import Array, as_columns, as_names
from ..regression.expansion import Expansion
from ..regression.varpro import Fit, Rows, direction_error
from ..regression.whitening import Whitening, unit_rows
from ..signals.lags import Regressors, check_size
from .decomposition import Decomposition, in_user_units
from .evidence import GROSS, detrended, linear_fit, without_outliers
from .wording import Table, plural

SPARE_ROWS = 3  # beyond one for each regressor: the offset, and two to show a noise level
ROUNDING = 1e-20  # the variance of standardised Y that is rounding error
HINT_WORK = 2_000_000  # regressors tried alone, times rows
INVOLVED = 1e-4  # the least weight of a regressor that is named as part of a dependence


@dataclass(frozen=True, eq=False)
class Problem:
    Z: Array
    Y: Array  # (N, outputs)
    names: tuple[str, ...]
    outputs: tuple[str, ...]
    whitening: Whitening
    rows: Rows  # whitened Z, and what the linear fit leaves of standardised Y
    linear: Array  # that fit's coefficients
    centre: Array  # of Y
    spread: Array  # of Y

    @classmethod
    def of(cls, Z: Any, Y: Any = None, names: Sequence[str] | None = None) -> Problem:
        outputs: Sequence[str] | None = None
        if isinstance(Z, Regressors):
            if Y is not None:
                raise TypeError("the result of regressors() holds Y already; leave Y out")
            outputs = [f"{name}(t)" for name in Z.outputs]
            Z, Y, names = Z.Z, Z.Y, Z.names if names is None else names
        if Y is None:
            raise TypeError("give Z and Y, or the result of regressors(data, y_lags, u_lags)")
        Z, Y = as_columns(Z, "Z"), as_columns(Y, "Y")
        if len(Z) != len(Y):
            raise ValueError(f"Z has {len(Z)} rows but Y has {len(Y)}: the lengths must agree")
        names = as_names(names, Z.shape[1], "z")
        whitening = checked_whitening(Z, names)

        centre = np.median(Y, axis=0)
        spread = np.where(np.ptp(Y, axis=0) > 0, abs(Y - centre).mean(axis=0), 1)
        rows = Rows(whitening(Z), ((Y - centre) / spread).T.copy(), np.full(len(spread), ROUNDING))
        rows, linear = detrended(rows, without_outliers(rows, linear_fit(rows))[1])
        outputs = as_names(outputs, Y.shape[1], "y")
        return cls(Z, Y, names, outputs, whitening, rows, linear, centre, spread)

    @property
    def hints(self) -> Array:
        """Whitened directions that physics favours: the linear term, and each regressor alone."""
        alone = self.whitening.directions(np.eye(len(self.names)))
        return np.vstack([unit_rows(self.linear[1:].T), alone[: HINT_WORK // len(self.Z)]])

    @property
    def hint_names(self) -> list[str]:
        """What each row of :attr:`hints` is."""
        linear = [f"the linear part of {name}" for name in self.outputs]
        if len(linear) == 1:
            linear = ["the linear part"]
        return [*linear, *self.names][: len(self.hints)]

    def decomposition(
        self, fit: Fit, kept: Array, method: str, trials: Table, notes: Sequence[str] = ()
    ) -> Decomposition:
        rows, shape = self.rows[kept], fit.expansion
        coefficients = shape.with_linear(self.linear).coefficients * self.spread
        coefficients[0] += self.centre
        if outliers := int((~kept).sum()):
            aside = f"Set aside {plural(outliers, 'row')} beyond {GROSS} robust deviations"
            notes = [*notes, f"{aside}, as gross outliers."]
        return in_user_units(
            Expansion(shape.W, shape.functions, coefficients),
            self.whitening,
            self.Z[kept] if outliers else self.Z,
            fit.residuals(rows).T * self.spread,
            direction_error(rows, fit) if shape.dimension else (np.zeros(0), np.zeros((0, 0))),
            self.names,
            outputs=self.outputs,
            method=method,
            trials=trials,
            notes=tuple(notes),
        )


def checked_whitening(Z: Array, names: Sequence[str]) -> Whitening:
    """Whiten regressors, after refusing those that could not tell directions apart."""
    check_size(*Z.shape)
    if len(Z) < Z.shape[1] + SPARE_ROWS:
        raise ValueError(
            f"too few rows: {plural(Z.shape[1], 'regressor')} need at least "
            f"{Z.shape[1] + SPARE_ROWS}, and there are {len(Z)}"
        )
    for name, span in zip(names, np.ptp(Z, axis=0), strict=True):
        if span == 0:
            raise ValueError(f"the regressor {name} is constant: leave it out, or excite it")
    whitening = Whitening.of(Z)
    if len(whitening.dependences):
        involved = abs(whitening.dependences).max(axis=0) > INVOLVED
        raise ValueError(
            f"the regressors {', '.join(np.array(names)[involved])} are linearly dependent "
            "(duplicated or collinear): drop one, use fewer lags, or excite the plant more richly"
        )
    return whitening
