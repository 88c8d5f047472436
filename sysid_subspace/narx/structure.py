"""The NARX model's parameters, and the structures next to one."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from .._arrays import Array, block_diag, spread
from ..dynamics.flow import Layout
from ..estimation.basis_functions import ROWS, standardised
from ..estimation.data import EstimationData
from ..estimation.fit import Fit
from ..estimation.structure import Basis, Placement, Structure, Taps, blank
from ..regression.held_out import CLEAR_GAIN
from ..regression.least_squares import ridged, solve
from ..signals.lags import columns, lagged
from .lag_space import LagSets, LagSpace

FAINTEST = 1e-6  # of a signal's deviation: a combination of its lags is not scaled up further
START_LEVEL = 0.3  # of an output's deviation: how far a disturbance may have moved its history


@dataclass(frozen=True, eq=False)
class Autoregression(Structure):
    """The states are the past outputs and the inputs are the lagged ones, each signal's whitened.

    An output that ``integrates`` does so exactly: its latest lag is carried over, and only the
    changes from there enter z.
    """

    family = "narx"

    space: LagSpace
    lags: LagSets
    integrates: tuple[int, ...]
    whitening: Array  # from each output's lags 1, 2, ... up to its deepest, to the states
    reads: Array  # the mask of the signals that make up z

    @classmethod
    def of(
        cls, data: EstimationData, space: LagSpace, lags: LagSets, integrates: tuple[int, ...] = ()
    ) -> Autoregression:
        """The linear model whose coefficients are all zero."""
        outputs = data.outputs
        blocks = [
            _whitening(data, signal, chosen, signal in integrates)
            for signal, chosen in enumerate(lags)
        ]
        depths = [max(chosen, default=0) for chosen in lags[:outputs]]
        signal, lag = _past_outputs(lags[:outputs])
        chosen = np.array([k in lags[o] for o, k in zip(signal, lag, strict=True)], dtype=bool)
        whitening = np.eye(len(lag))
        whitening[np.ix_(chosen, chosen)] = block_diag(*blocks[:outputs])
        taps = Taps(*columns(lags[outputs:]), block_diag(*blocks[outputs:]))
        at, to_raw = Layout(len(lag), len(taps.lags), 0, 0, outputs), np.linalg.inv(whitening)

        matrix, free = blank(at)
        shift = block_diag(*(np.eye(depth, k=-1) for depth in depths))
        matrix[at.x, at.x] = whitening @ shift @ to_raw
        matrix[at.x, at.y] = whitening @ (
            (signal[:, None] == np.arange(outputs)) & (lag[:, None] == 1)
        )
        reads = np.append(chosen, np.ones(at.inputs, dtype=bool))
        for output in integrates:
            latest = np.flatnonzero(chosen & (signal == output))[0]
            reads[latest], matrix[at.y.start + output, at.x] = False, to_raw[latest]
        free[at.y, at.v], free[at.y, at.one] = reads, True
        own = space, lags, integrates, whitening, reads
        return cls(at, matrix, free, Basis.none(), taps, len(integrates), *own)

    @cached_property
    def past(self) -> tuple[Array, Array]:
        """For each state before whitening, its output and its lag."""
        return _past_outputs(self.lags[: self.layout.outputs])

    @property
    def penalty(self) -> float:
        """u(t) makes a control loop algebraic, so it must clearly win."""
        return CLEAR_GAIN * (0 in self.taps.lags)

    @property
    def gain_pattern(self) -> Array:
        return self.past[0][:, None] == np.arange(self.layout.outputs)

    @property
    def replacing_gain(self) -> Array:
        """The gain that puts each measured output in place of the predicted one."""
        return self.matrix[self.layout.x, self.layout.y]

    def start_prior(self, data: EstimationData, rows: Array) -> tuple[Array, Array]:
        """The measured outputs, give or take their noise and a common level."""
        signal, _ = self.past
        covariance = np.diag(data.roughness[signal] ** 2)
        covariance += START_LEVEL**2 * (signal[:, None] == signal)
        precision = np.linalg.inv(self.whitening @ covariance @ self.whitening.T)
        return self.states(data.values, rows), precision

    def states(self, values: Array, rows: Array) -> Array:
        """The states before these samples, where the outputs have these values."""
        return lagged(values, rows, *self.past) @ self.whitening.T

    def placements(self) -> list[Placement]:
        reads, pushes = np.zeros((2, self.layout.size), dtype=bool)
        reads[self.layout.v], pushes[self.layout.y] = self.reads, True
        return [Placement(reads, pushes)] if self.reads.sum() > self.dimension else []

    def conditioned(self, fit: Fit) -> Fit:
        return standardised(fit)

    def neighbours(self, fit: Fit, rng: np.random.Generator) -> Iterator[Fit]:
        for lags in self.space.neighbours(self.lags):
            yield from self._relagged(fit, lags, self.integrates)
        yield from self.other_integrators(fit)

    def other_integrators(self, fit: Fit) -> Iterator[Fit]:
        slow = fit.data.may_integrate(self.poles())
        for output in range(self.layout.outputs):
            if fit.may_leak if output in self.integrates else slow:
                yield from self._relagged(
                    fit, self.lags, tuple(sorted({*self.integrates} ^ {output}))
                )

    def _relagged(self, fit: Fit, lags: LagSets, integrates: tuple[int, ...]) -> Iterator[Fit]:
        room = sum(map(len, lags)) - len(integrates)
        if room >= self.dimension and all(lags[output] for output in integrates):
            yield relagged(fit, lags, integrates)

    def on_lags(self, rows: Array) -> dict[tuple[int, int], Array]:
        """Rows over the signals, as the coefficients of each (signal, lag)."""
        at = self.layout
        raw = np.hstack([rows[:, at.x] @ self.whitening, rows[:, at.u] @ self.taps.mixing])
        signal = np.append(self.past[0], at.outputs + self.taps.inputs)
        pairs = zip(signal.tolist(), np.append(self.past[1], self.taps.lags).tolist(), strict=True)
        return dict(zip(pairs, raw.T, strict=True))


def _past_outputs(lags: LagSets) -> tuple[Array, Array]:
    return columns(range(1, max(chosen, default=0) + 1) for chosen in lags)


def _whitening(data: EstimationData, signal: int, lags: tuple[int, ...], integrates: bool) -> Array:
    """Gram–Schmidt on one signal's lags. After an integrator's latest come only its changes."""
    count, first = len(lags), int(integrates)
    changes = np.eye(count)
    changes[1:, :first] = -1
    rows = data.rows[spread(len(data), 2 * ROWS)]
    Z = lagged(data.values, rows, np.full(count, signal), np.array(lags, dtype=int))
    Z = (Z @ changes[first:].T) / np.sqrt(len(rows))
    root = np.array(np.linalg.qr(np.vstack([Z, FAINTEST * np.eye(count - first)]), mode="r"))
    return block_diag(np.eye(first), np.linalg.inv(root.T)) @ changes


def relagged(fit: Fit, lags: LagSets, integrates: tuple[int, ...]) -> Fit:
    """The start with other lags that is nearest to a fit along its run."""
    old, data = fit.plant, fit.data
    assert isinstance(old, Autoregression)
    was, new = old.layout, Autoregression.of(data, old.space, lags, integrates)
    new = new.extended("rho", was.directions).extended("w", was.channels)
    new = replace(new, basis=old.basis)
    at, matrix, free = new.layout, new.matrix, new.free
    matrix[at.w, at.one :] = old.matrix[was.w, was.one :]
    matrix[at.y, at.w], free[at.y, at.w] = old.matrix[was.y, was.w], old.free[was.y, was.w]
    free[at.rho, at.v] = new.reads

    gain = np.linalg.solve(old.whitening, old.matrix[was.x, was.e])
    by_lag = dict(zip(zip(*old.past, strict=True), gain, strict=True))
    kept = [by_lag.get(pair, np.zeros(data.outputs)) for pair in zip(*new.past, strict=True)]
    matrix[at.x, at.e] = new.whitening @ np.reshape(kept, (at.states, data.outputs))
    run = data.values.copy()
    run[data.rows, : data.outputs] = fit.signals[:, was.y]
    run[data.rows, : data.outputs] += fit.signals[:, was.e] * gain[old.past[1] == 1].sum(axis=0)
    states = new.states(run, data.rows)

    # Keep the coefficients of the lags that stay, and let them all make up for the others.
    rows, old_rows = np.r_[at.rho, at.y], np.r_[was.rho, was.y]
    coefficients, zero = old.on_lags(old.matrix[old_rows]), np.zeros(len(rows))
    raw = np.array([coefficients.get(pair, zero) for pair in new.on_lags(matrix[rows])])
    whitened = np.linalg.solve(block_diag(new.whitening, new.taps.mixing).T, raw).T
    read = np.append(np.flatnonzero(new.reads), at.one)
    matrix[rows[:, None], read[:-1]] = whitened[:, new.reads]
    V = np.column_stack([states, new.taps.drive(data), np.ones(len(data))])
    target = fit.signals[:, : was.one + 1] @ old.matrix[old_rows, : was.one + 1].T
    X, missing = V[:, read], target - V @ matrix[rows, : at.one + 1].T
    matrix[rows[:, None], read] += solve(ridged(X.T @ X, 1e-8 * len(X)), X.T @ missing).T
    return fit.having(new, states)
