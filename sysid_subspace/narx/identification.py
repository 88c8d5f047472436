"""``identify``: from records to a NARX model, with nothing to tune."""

from typing import Any

import numpy as np

from .._arrays import Array, Seed
from .._runtime import progress, single_threaded
from ..dynamics import probing
from ..dynamics.cleaning import cleanly_fitted
from ..dynamics.training import Training
from ..regression.held_out import compare, rms
from ..signals.data import Data, Records, as_records
from ..signals.lags import LagChoice, as_lags, check_size
from ..structure.methods import check_dimension
from ..structure.wording import Table, as_table
from . import committee
from .criteria import best_search
from .finishing import finished, on_all_samples
from .lag_space import MOST_REGRESSORS, Given, LagSpace
from .model import NARX
from .predictor import Predictor
from .search import SEARCH_SAMPLES, Candidate, Outcome, Search

MAX_SAMPLES = 5_000_000
MAX_SIGNALS = 20
LEAST_SAMPLES = 20


@single_threaded
def identify(
    data: Records,
    y_lags: LagChoice | None = None,
    u_lags: LagChoice | None = None,
    dimension: int | None = None,
    rng: Seed = 0,
) -> NARX:
    """Identify a simulation model y(t) = A z + f(M z) from one or several records.

    Whatever is not given is chosen on held-out samples: the lags and delay, the dimension, the
    kind of f, and whether to fit the free run or the predictions. Left to choose, it keeps u(t)
    only where that clearly wins, and never where the record shows feedback.

    Parameters
    ----------
    data : Data, or a list of them
    y_lags, u_lags : optional, as in :func:`regressors`
    dimension : int, optional
        The number of nonlinear directions; 0 gives a linear model.
    rng : seeds the search, so that a call repeats exactly
    """
    records = as_records(data)
    record, samples = records[0], sum(map(len, records))
    given = _given_lags(record, y_lags, u_lags)
    if samples > MAX_SAMPLES or len(given) > MAX_SIGNALS:
        raise ValueError(
            f"{samples:,} samples of {len(given)} signals pass the limits of {MAX_SAMPLES:,} "
            f"and {MAX_SIGNALS}: use part of the record"
        )
    fixed = sum(len(lags or ()) for lags in given)
    check_size(samples, fixed + (None in given))
    check_dimension(dimension, MOST_REGRESSORS if None in given else fixed)

    length, least = probing.typical_length(records), max(LEAST_SAMPLES, 2 * fixed + 5 * len(given))
    probe = Training.of(records, probing.longest_delay(length), least)
    delays, feedback = probing.delays(probe), probing.has_feedback(probe)
    # Every run of the model will need this much history, so short records get short lags.
    strided = probe.strides.max() > 1 and not feedback
    reach = min(length // 20, 50) if strided else min(length // 40, 20)
    fixed_reach = max((lags[-1] for lags in given if lags), default=0)
    history = max(max(delays) + min(length // 10, 6), reach, fixed_reach, 3)
    training = Training.of(records, history, least)
    notes = probing.excitation_notes(training, record)
    if dimension is None and training.barely_excited:
        dimension = 0  # one step cannot tell a nonlinearity from dynamics
    if feedback:
        notes.append("The inputs respond to past outputs, as in closed loop.")

    # Trials that run away are part of the search, and lose on their scores.
    with progress("Identifying") as bar, np.errstate(all="ignore"):

        def fitted(training: Training) -> tuple[tuple[Outcome, Predictor], Array]:
            space = LagSpace(training.excerpt(SEARCH_SAMPLES), given, delays, feedback)
            outcome = best_search(Search(space, np.random.default_rng(rng), bar), dimension)
            predictor = on_all_samples(outcome.chosen.predictor, training)
            return (outcome, predictor), predictor.run[0]

        outcome, predictor = cleanly_fitted(training, fitted, notes)
        training = predictor.frame.training
        if committee.is_unsteady(outcome):
            predictor = committee.steadied(outcome, np.random.default_rng(rng))
            if predictor is not outcome.chosen.predictor:
                notes.append(
                    "The record holds few independent samples, so near rivals steady the fit."
                )
        if not predictor.bounded:
            raise ValueError("no stable model was found: try other lags, or fewer directions")
        baseline, linear = None, outcome.linear or outcome.baseline
        if linear is not outcome.chosen:
            baseline = finished(
                on_all_samples(linear.predictor, training), record, _linear_table(linear), [], None
            )
    notes = _remarks(outcome, baseline) + notes
    return finished(predictor, record, _table(outcome, dimension is not None), notes, baseline)


def _given_lags(record: Data, y_lags: Any, u_lags: Any) -> Given:
    given: list[tuple[int, ...] | None] = []
    for choice, names, kind in ((y_lags, record.outputs, "y"), (u_lags, record.inputs, "u")):
        given += (
            [None] * len(names)
            if choice is None
            else map(tuple, as_lags(choice, names, kind).values())
        )
    if all(lags == () for lags in given[len(record.outputs) :]):
        raise ValueError("u_lags holds no lag, so no input would drive the model")
    return tuple(given)


def _held_out_error(candidate: Candidate) -> dict[str, float]:
    training = candidate.predictor.frame.training
    horizon = "one-step" if candidate.predictor.observes else "free-run"
    error = np.exp(np.log(rms(candidate.errors) + 1e-300).mean())
    if training.outputs > 1:
        return {f"held-out {horizon} NRMSE": error}
    return {f"held-out {horizon} RMSE": error * training.scale[0]}


def _linear_table(baseline: Candidate) -> Table:
    return as_table({0: _held_out_error(baseline) | {"verdict": "the best linear model"}})


def _table(outcome: Outcome, given: bool) -> Table:
    """What each direction buys against the best linear model, on held-out samples."""
    rows, chosen = {}, outcome.chosen.dimension
    for q, (best, comparison) in enumerate(zip(outcome.best, outcome.comparisons, strict=True)):
        verdicts = None, "given" if given else "chosen", "no clear gain"
        rows[q] = _held_out_error(best) | {
            "% below best linear": round(
                100 * compare(outcome.baseline.errors, best.errors).gain, 1
            ),
            "held-out t": comparison and round(comparison.t, 1) + 0.0,
            "verdict": verdicts[1 + np.sign(q - chosen)],
        }
    return as_table(rows)


def _remarks(outcome: Outcome, baseline: NARX | None) -> list[str]:
    remarks, search = [], outcome.search
    if baseline is not None and outcome.baseline is not outcome.best[0]:
        bent = min(outcome.best, key=lambda candidate: candidate.score)
        if not search.compare(outcome.baseline, bent).useful:
            rival = "as well as a nonlinearity" if bent.dimension else "better"
            remarks.append(
                f"The given lags are too few: a linear model with more lags does {rival} "
                f"(y_lags={baseline.y_lags}, u_lags={baseline.u_lags}; see .baseline)."
            )
    if rms(outcome.chosen.errors).min() > 0.9:
        remarks.append("The model explains next to nothing: the inputs may not drive the outputs.")
    return remarks
