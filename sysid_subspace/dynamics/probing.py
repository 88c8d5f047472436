"""Quick linear looks at a record before any model is fitted: delay, feedback and excitation."""

import numpy as np

from .._arrays import Array, spread
from ..regression.held_out import correlation_time
from ..regression.least_squares import ridged, solve
from ..signals.data import Data, stretches
from ..signals.lags import columns, lagged
from ..structure.wording import plural
from .training import Training

MOST_DELAY = 300
ROWS = 6000
WINDOW = 4  # lags


def _rows(training: Training, lags: list[range], rows: int = ROWS) -> tuple[Array, Array]:
    times = training.times[spread(len(training.times), rows)]
    return lagged(training.values, times, *columns(lags)), training.values[times]


def _remainder(target: Array, known: Array) -> Array:
    """The part of the target's columns that a constant and ``known`` do not explain."""
    known = np.column_stack([np.ones(len(known)), known])
    for _ in range(2):
        target = target - known @ solve(ridged(known.T @ known), known.T @ target)
    return target


def delays(training: Training) -> list[int]:
    """For each input, the first lag of the few that best explain the outputs, up to the history.

    Squares are tried too, since an even nonlinearity hides from a linear fit.
    """
    outputs, signals = training.outputs, training.values.shape[1]
    window = min(WINDOW, training.history)
    lags = [range(1, window + 1)] * signals
    for source in range(outputs, signals):
        others, now = _rows(training, [*lags[:source], range(0), *lags[source + 1 :]])
        U, _ = _rows(training, [range(0)] * source + [range(training.history + 1)])
        left = _remainder(np.hstack([U, U * U, now[:, :outputs]]), others)
        gram, rows = left.T @ left, len(left)

        def misfit(first: int, last: int, gram: Array = gram, rows: int = rows) -> float:
            used = np.r_[first:last, first + training.history + 1 : last + training.history + 1]
            cross = gram[used, -outputs:]
            explained = (cross * solve(ridged(gram[np.ix_(used, used)]), cross)).sum(axis=0)
            totals = gram.diagonal()[-outputs:]
            return rows / 2 * np.log((totals - explained).clip(0) + 1e-6 * totals + 1e-20).sum()

        price = outputs * np.log(rows)
        starts = range(training.history + 2 - window)
        first = int(np.argmin([misfit(d, d + window) + 3 * price * (d > 1) for d in starts]))
        last, best = first + window, misfit(first, first + window)
        while first + 1 < last and misfit(first + 1, last) < best + price:
            first += 1
        lags[source] = range(first, min(first + window, training.history + 1))
    return [chosen.start for chosen in lags[outputs:]]


def has_feedback(training: Training) -> bool:
    """Whether past outputs predict an input beyond the inputs' own past (Granger's test)."""
    outputs, inputs = training.outputs, training.values.shape[1] - training.outputs
    own = range(1, min(training.history, 20, len(training.times) // (5 * inputs)) + 1)
    past, now = _rows(training, [own[:WINDOW]] * outputs + [own] * inputs, 20_000)
    added = outputs * len(own[:WINDOW])
    without = _remainder(now[:, outputs:], past[:, added:]).var(axis=0) + 1e-10
    with_outputs = _remainder(now[:, outputs:], past).var(axis=0) + 1e-10
    chance = 1.5 * added * np.log(len(now)) / len(now)
    return bool((np.log(without / with_outputs) > max(chance, 0.015)).any())


def drift(training: Training) -> Array:
    """How far each output rises over a single record, beyond all doubt and for no reason in the
    inputs; otherwise zero. A plant as slow as the record cannot be told from a drift."""
    outputs, inputs = training.outputs, training.values.shape[1] - training.outputs
    count = min(training.history, len(training.times) // (20 * inputs), 30)
    if len(training.spans) > 1 or training.barely_excited or training.wanders or count < 5:
        return np.zeros(outputs)
    U, now = _rows(training, [range(0)] * outputs + [range(count + 1)] * inputs)
    ramp = training.times[spread(len(training.times), ROWS)] / len(training.values)
    left = _remainder(np.column_stack([ramp, now[:, :outputs]]), np.hstack([U, U * U, np.tanh(U)]))
    ramp, Y = left[:, 0], left[:, 1:]
    rise = ramp @ Y / (ramp @ ramp)
    errors = Y - np.outer(ramp, rise)
    error = errors.std(axis=0) * np.sqrt(correlation_time(errors.T) / (ramp @ ramp))
    return rise * (abs(rise) > np.maximum(6 * error, 0.02))


def excitation_notes(training: Training, record: Data) -> list[str]:
    """Refuse an input that cannot tell any two models apart, and say where one is poor."""
    notes = []
    for source, name in enumerate(record.inputs, training.outputs):
        U, _ = _rows(training, [range(0)] * source + [range(training.history + 1)])
        u = training.values[:, source]
        unexplained = _remainder(U[:, 0], U[:, 1:3]).std()
        changes = int(np.count_nonzero(np.diff(u)))
        if unexplained < 1e-7 * U[:, 0].std() and training.history > 1:
            raise ValueError(
                f"{name} is a single sine or a ramp, which is too little excitation to identify "
                "dynamics: use a multisine, a chirp, steps or noise"
            )
        if changes <= 2:
            notes.append(
                f"{name} changes only {plural(changes, 'time')}: "
                "too little excitation to show a nonlinearity."
            )
        elif training.history > 8 and np.sort(np.linalg.eigvalsh(U.T @ U))[-3] < 1e-3 * len(U):
            notes.append(f"{name} has a narrow band: the model holds only for such inputs.")
        if changes > 2 and np.isin(u, [u.min(), u.max()]).all():
            notes.append(f"{name} takes two values: a nonlinearity between them cannot show.")
    inputs = training.values[:, training.outputs :]
    if len(record.inputs) > 1 and np.linalg.eigvalsh(np.corrcoef(inputs.T))[0] < 1e-10:
        raise ValueError(
            f"the inputs {', '.join(record.inputs)} are linearly dependent: drop one, "
            "or excite them separately"
        )
    return notes


def typical_length(records: list[Data]) -> int:
    """The length of the unbroken stretch of inputs that the median sample lies in."""
    spans = [span for record in records for span in stretches(record.U)]
    lengths = np.sort([0, *(span.stop - span.start for span in spans)])
    return int(lengths[np.searchsorted(lengths.cumsum(), lengths.sum() / 2)])


def longest_delay(length: int) -> int:
    return int(np.clip(length // 6, 1, MOST_DELAY))
