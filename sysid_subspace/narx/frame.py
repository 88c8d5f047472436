"""The coordinates that a predictor works in."""

from dataclasses import replace

import numpy as np

from .._arrays import Array, spread
from ..dynamics.training import Training
from ..regression.varpro import Rows
from ..regression.whitening import Whitening
from ..signals.lags import columns, lagged

LagSets = tuple[tuple[int, ...], ...]  # for each output, then each input

FITTED_STARTS = 12  # stretches whose first state is fitted; any others start as measured


class Frame:
    """One choice of lags on one training set.

    An output that ``integrates`` does so exactly: its latest lag is carried over, and only its
    changes enter x.
    """

    def __init__(
        self,
        training: Training,
        lags: LagSets,
        integrates: tuple[int, ...] = (),
        whitening: Whitening | None = None,
    ):
        self.training, self.lags, self.integrates = training, lags, integrates
        self.signal, self.lag = columns(lags)
        self.fed_back = int((self.signal < training.outputs).sum())  # the first columns of z
        self.depth = int(self.lag[: self.fed_back].max(initial=0))
        self.carried = np.zeros((training.outputs, len(self.lag)))
        changes = np.eye(len(self.lag))
        for output in integrates:
            own = self.signal == output
            self.carried[output, own.argmax()] = 1
            changes[own] -= self.carried[output]
        if whitening is None:
            Z = self.measured_rows(training.times)
            whitening = Whitening.of(Z @ changes.T if integrates else Z)
            matrix = whitening.matrix @ changes
            whitening = replace(
                whitening, mean=Z.mean(axis=0), scale=Z.std(axis=0) + 1e-12, matrix=matrix
            )
        self.whitening = whitening
        # A start differs from the measured outputs by their noise at most. The prior is
        # stiffened because the errors of a slow run count each of its samples many times over.
        self.start_precision = training.slowness / training.roughness**2
        longest = np.argsort([first - last for first, last in training.spans], kind="stable")
        self.started = {int(span): i for i, span in enumerate(longest[:FITTED_STARTS])}

    def measured_rows(self, times: Array) -> Array:
        return lagged(self.training.values, times, self.signal, self.lag)

    def rows(self, Z: Array, Y: Array) -> Rows:
        return Rows(self.whitening(Z), Y.T - self.carried @ Z.T, np.full(Y.shape[1], 1e-20))

    def one_step_rows(self, most: int) -> Rows:
        times = self.training.times[spread(len(self.training.times), most)]
        return self.rows(self.measured_rows(times), self.training.measured[times])
