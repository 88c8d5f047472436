"""Quick linear looks at a record before any model is fitted: delay, feedback and excitation."""

from dataclasses import replace

import numpy as np

from .._arrays import Array, spread
from ..regression.held_out import robust_deviation
from ..regression.least_squares import ridged, solve
from ..signals.data import Data, stretches
from ..signals.lags import columns, lagged
from ..signals.screening import screened
from ..structure.wording import plural
from .data import EstimationData

MOST_DELAY = 300
MOST_NOTES = 6
ROWS = 6000
WEAK_FEEDBACK, CLEAR_FEEDBACK = 0.015, 0.2  # in the log of an input's unexplained variance
EXACT = 0.02  # of what an input's own past leaves unexplained
WINDOW = 4  # lags


def screened_records(records: list[Data]) -> tuple[list[Data], list[str]]:
    """The records without what only a logger put there, and what was set aside."""
    results = list(map(screened, records))
    notes = [
        note if len(records) == 1 else f"Record {index}: {note}"
        for index, (_, own) in enumerate(results)
        for note in own
    ]
    if len(notes) > MOST_NOTES:
        notes[MOST_NOTES:] = [f"{len(notes) - MOST_NOTES} more flaws like these were set aside."]
    return [record for record, _ in results], notes


def prepared(
    records: list[Data], least: int, reach: int, stable: bool, lead_in: int = 0
) -> tuple[EstimationData, list[int], list[str]]:
    """The records as estimation data, each input's first lag, and what a user should be told.

    The data have at least ``least`` samples, and history for lags up to ``reach``, with
    ``lead_in`` samples more.
    """
    length = typical_length(records)
    probe = EstimationData.of(records, longest_delay(length), least)
    lags, feedback = delays(probe), has_feedback(probe)
    # Every run of the model may need this much history, so short records get short lags.
    history = max(max(lags) + min(length // 10, 6), min(length // 40, 10), reach, 3)
    history = max(history, max(*lags, reach) + lead_in)
    data = replace(EstimationData.of(records, history, least), feedback=feedback, stable=stable)
    notes = excitation_notes(data, records[0])
    require_outside_excitation(data, records[0])
    if feedback:
        notes.append("The inputs respond to past outputs, as in closed loop.")
    return data, lags, notes


def _rows(data: EstimationData, lags: list[range], rows: int = ROWS) -> tuple[Array, Array]:
    times = data.rows[spread(len(data.rows), rows)]
    return lagged(data.values, times, *columns(lags)), data.values[times]


def _remainder(target: Array, known: Array) -> Array:
    """The part of the target's columns that a constant and ``known`` do not explain."""
    known = np.column_stack([np.ones(len(known)), known])
    for _ in range(2):
        target = target - known @ solve(ridged(known.T @ known), known.T @ target)
    return target


def delays(data: EstimationData) -> list[int]:
    """For each input, the first lag of the few that best explain the outputs, up to the history.

    Squares are tried too, since an even nonlinearity hides from a linear fit.
    """
    outputs, signals = data.outputs, data.values.shape[1]
    window = min(WINDOW, data.history)
    lags = [range(1, window + 1)] * signals
    for source in range(outputs, signals):
        others, now = _rows(data, [*lags[:source], range(0), *lags[source + 1 :]])
        U, _ = _rows(data, [range(0)] * source + [range(data.history + 1)])
        left = _remainder(np.hstack([U, U * U, now[:, :outputs]]), others)
        gram, rows = left.T @ left, len(left)

        def misfit(first: int, last: int, gram: Array = gram, rows: int = rows) -> float:
            used = np.r_[first:last, first + data.history + 1 : last + data.history + 1]
            cross = gram[used, -outputs:]
            explained = (cross * solve(ridged(gram[np.ix_(used, used)]), cross)).sum(axis=0)
            totals = gram.diagonal()[-outputs:]
            return rows / 2 * np.log((totals - explained).clip(0) + 1e-6 * totals + 1e-20).sum()

        price = outputs * np.log(rows)
        starts = range(data.history + 2 - window)
        first = int(np.argmin([misfit(d, d + window) + 3 * price * (d > 1) for d in starts]))
        last, best = first + window, misfit(first, first + window)
        while first + 1 < last and misfit(first + 1, last) < best + price:
            first += 1
        lags[source] = range(first, min(first + window, data.history + 1))
    return [chosen.start for chosen in lags[outputs:]]


def has_feedback(data: EstimationData) -> bool:
    """Whether past outputs predict an input beyond the inputs' own past (Granger's test).

    A set point's steps swamp the rest of what a controller does, so it is tried without them too.
    """
    past, now, added = _controller_rows(data)
    chance = 1.5 * added * np.log(len(now)) / len(now)
    for u in now[:, data.outputs :].T:
        kept = np.ones(len(u), dtype=bool)
        for least in (WEAK_FEEDBACK, np.inf, CLEAR_FEEDBACK):
            without, left = (_remainder(u[kept], own[kept]) for own in (past[:, added:], past))
            if np.log((without.var() + 1e-10) / (left.var() + 1e-10)) > max(chance, least):
                return True
            kept[kept] = abs(left) <= max(5 * robust_deviation(left)[0], np.quantile(abs(left), 0.9))
    return False


def _controller_rows(data: EstimationData) -> tuple[Array, Array, int]:
    """Past outputs and then past inputs; the present values; and how many of the first."""
    own = range(1, min(data.history, 20, len(data) // (5 * data.inputs)) + 1)
    past, now = _rows(data, [own[:WINDOW]] * data.outputs + [own] * data.inputs, 20_000)
    return past, now, data.outputs * len(own[:WINDOW])


def require_outside_excitation(data: EstimationData, record: Data) -> None:
    """Refuse an input that is a controller's answer to the outputs and nothing more.

    A noise-free plant with feedthrough obeys such a law too, but has no integral action in it.
    """
    lags = range(1, min(data.history, WINDOW) + 1)
    for source, name in enumerate(record.inputs, data.outputs):
        Y, now = _rows(data, [range(lags.stop)] * data.outputs)
        U, _ = _rows(data, [range(0)] * source + [lags])
        u, earlier = now[:, source], np.arange(Y.shape[1]) % lags.stop > 0
        least = EXACT * _remainder(u, U).std()
        if least < 1e-8 or len(u) < 5 * (Y.shape[1] + U.shape[1]):
            continue
        opposes = _remainder(u, U) @ _remainder(now[:, : data.outputs], U) < 0
        laws = [(u, np.hstack([Y[:, earlier], U]))]
        if opposes.any():
            laws += [(u, Y), (u - U[:, 0], np.hstack([Y, np.diff(U)]))]
        if any(_remainder(*law).std() < least for law in laws):
            raise ValueError(
                f"{name} follows from the outputs exactly, as under feedback at a constant set "
                "point. With no outside excitation the record shows only the controller: move the "
                "set point, or add a test signal to the input"
            )


def excitation_notes(data: EstimationData, record: Data) -> list[str]:
    """Refuse an input that cannot tell any two models apart, and say where one is poor."""
    notes = []
    for source, name in enumerate(record.inputs, data.outputs):
        U, _ = _rows(data, [range(0)] * source + [range(data.history + 1)])
        u = data.values[:, source]
        changes = int(np.count_nonzero(np.delete(np.diff(u), data.edges[1:-1] - 1)))
        if changes == 0 and data.inputs == 1:
            raise ValueError(
                f"{name} is constant within each record, so no record shows how the plant responds "
                "to a change: log the samples before each step too"
            )
        held = changes < len(u) / 2  # the rows that were picked may have missed every change
        unexplained = np.inf if held else _remainder(U[:, 0], U[:, 1:3]).std()
        if unexplained < 1e-7 * u.std() and data.history > 1:
            raise ValueError(
                f"{name} is a single sine or a ramp, which is too little excitation to identify "
                "dynamics: use a multisine, a chirp, steps or noise"
            )
        if changes <= 2:
            notes.append(
                f"{name} changes only {plural(changes, 'time')}: "
                "too little excitation to show a nonlinearity."
            )
        elif not held and data.history > 8 and np.sort(np.linalg.eigvalsh(U.T @ U))[-3] < 1e-3 * len(U):
            notes.append(f"{name} has a narrow band: the model holds only for such inputs.")
        if changes > 2 and np.isin(u, [u.min(), u.max()]).all():
            notes.append(f"{name} takes two values: a nonlinearity between them cannot show.")
    inputs = data.values[:, data.outputs :]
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
