"""Quick linear looks at a record before any model is fitted: delay, feedback and excitation."""

from dataclasses import replace

import numpy as np

from .._arrays import Array
from ..regression.least_squares import remainder, ridged, solve
from ..signals.data import Data, stretches
from ..signals.screening import screened
from ..structure.wording import plural
from .data import EstimationData
from .feedback import controller_of, has_feedback, require_outside_excitation
from .input_noise import without_input_noise

MOST_DELAY = 300
MOST_NOTES = 6
ROWS = 6000
WINDOW = 4  # lags
NARROW_LAGS, NARROW = 8, 1e-3  # an input has a narrow band if two sines leave less of so many lags
DEPENDENT = 1e-10  # the least eigenvalue of the inputs' correlations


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
    lags, feedback = delays(probe), has_feedback(probe, records[0].resampled)
    # Every run of the model may need this much history, so short records get short lags.
    history = max(max(lags) + min(length // 10, 6), min(length // 40, 10), reach, 3)
    history = max(history, max(*lags, reach) + lead_in)
    data = replace(EstimationData.of(records, history, least), feedback=feedback, stable=stable)
    notes = excitation_notes(data, records[0])
    require_outside_excitation(data, records[0])
    data = without_input_noise(replace(data, controller=controller_of(data)), lags)
    for name, size in zip(records[0].inputs, data.input_noise, strict=False):
        if size > 0:
            size *= data.scale[data.outputs + records[0].inputs.index(name)]
            notes.append(
                f"Took out noise of {size:.2g} from {name}, which the plant does not follow."
            )
    if feedback:
        notes.append("The inputs respond to past outputs, as in closed loop.")
    return data, lags, notes


def delays(data: EstimationData) -> list[int]:
    """For each input, the first lag of the few that best explain the outputs, up to the history.

    Squares are tried too, since an even nonlinearity hides from a linear fit.
    """
    outputs, signals = data.outputs, data.values.shape[1]
    window = min(WINDOW, data.history)
    lags = [range(1, window + 1)] * signals
    for source in range(outputs, signals):
        others, now = data.lagged([*lags[:source], range(0), *lags[source + 1 :]], ROWS)
        U, _ = data.lagged([range(0)] * source + [range(data.history + 1)], ROWS)
        left = remainder(np.hstack([U, U * U, now[:, :outputs]]), others)
        gram, rows = left.T @ left, len(left)

        def misfit(first: int, last: int, gram: Array = gram, rows: int = rows) -> float:
            used = np.r_[first:last, first + data.history + 1 : last + data.history + 1]
            cross = gram[used, -outputs:]
            explained = (cross * solve(ridged(gram[np.ix_(used, used)]), cross)).sum(axis=0)
            totals = gram.diagonal()[-outputs:]
            return rows / 2 * np.log((totals - explained).clip(0) + 1e-6 * totals + 1e-20).sum()

        penalty = outputs * np.log(rows)
        starts = range(data.history + 2 - window)
        first = int(np.argmin([misfit(d, d + window) + 3 * penalty * (d > 1) for d in starts]))
        last, best = first + window, misfit(first, first + window)
        while first + 1 < last and misfit(first + 1, last) < best + penalty:
            first += 1
        lags[source] = range(first, min(first + window, data.history + 1))
    return [chosen.start for chosen in lags[outputs:]]


def excitation_notes(data: EstimationData, record: Data) -> list[str]:
    """Refuse an input that cannot tell any two models apart, and say where one is poor."""
    notes = []
    for source, name in enumerate(record.inputs, data.outputs):
        U, _ = data.lagged([range(0)] * source + [range(data.history + 1)], ROWS)
        u = data.values[:, source]
        changes = int(np.count_nonzero(np.delete(np.diff(u), data.edges[1:-1] - 1)))
        if changes == 0 and data.inputs == 1:
            raise ValueError(
                f"{name} is constant within each record, so no record shows how the plant responds "
                "to a change: log the samples before each step too"
            )
        held = changes < len(u) / 2  # the rows that were picked may have missed every change
        unexplained = np.inf if held else remainder(U[:, 0], U[:, 1:3]).std()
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
        elif (
            not held
            and data.history > NARROW_LAGS
            and np.sort(np.linalg.eigvalsh(U.T @ U))[-3] < NARROW * len(U)
        ):
            notes.append(f"{name} has a narrow band: the model holds only for such inputs.")
        if changes > 2 and np.isin(u, [u.min(), u.max()]).all():
            notes.append(f"{name} takes two values: a nonlinearity between them cannot show.")
    inputs = data.values[:, data.outputs :]
    if len(record.inputs) > 1 and np.linalg.eigvalsh(np.corrcoef(inputs.T))[0] < DEPENDENT:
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
