"""``identify``: from records to a NARX model, with nothing to tune."""

from dataclasses import replace
from typing import Any

import numpy as np

from .._arrays import Array, Seed
from .._runtime import progress, single_threaded
from ..dynamics import probing
from ..dynamics.cleaning import cleanly_fitted
from ..dynamics.training import Training
from ..dynamics.validation import residual_tests
from ..regression.held_out import compare, correlation_time, rms
from ..signals.data import Data, Records, as_records
from ..signals.lags import LagChoice, as_lags, check_size
from ..structure.methods import check_dimension
from ..structure.wording import Table, as_table
from . import committee
from .finishing import finished, observing, on_all_samples
from .model import NARX
from .predictor import FLOOR, Predictor
from .search import MOST_REGRESSORS, Outcome, Search

SEARCH_SAMPLES = 12_000  # enough to see a gain of 2%; the final fit uses every sample
MAX_SAMPLES = 5_000_000
MAX_SIGNALS = 20
LEAST_SAMPLES = 20
QUIET = 0.02  # of the output's deviation: a free-run error below this hides no disturbance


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

    longest, least = max(map(len, records)), max(LEAST_SAMPLES, 2 * fixed + 5 * len(given))
    probe = Training.of(records, probing.longest_delay(records), least)
    delays, feedback = probing.delays(probe), probing.has_feedback(probe)
    # Every run of the model will need this much history, so short records get short lags.
    reach = (
        min(longest // 20, 50)
        if probe.strides.max() > 1 and not feedback
        else min(longest // 40, 20)
    )
    history = max(
        max(delays) + min(longest // 10, 6), reach, 3, *(lags[-1] for lags in given if lags)
    )
    training = Training.of(records, history, least)
    notes = probing.excitation_notes(training, record)
    if dimension is None and training.barely_excited:
        dimension = 0  # one step cannot tell a nonlinearity from dynamics
    if feedback:
        notes.append("The inputs respond to past outputs, as in closed loop.")

    # Trials that run away are part of the search, and lose on their scores.
    with progress("Identifying") as bar, np.errstate(all="ignore"):

        def fitted(training: Training) -> tuple[tuple[Outcome, Predictor], Array]:
            excerpt = training.excerpt(SEARCH_SAMPLES)
            search = Search(
                excerpt, False, given, delays, int(feedback), np.random.default_rng(rng), bar
            )
            outcome = _by_best_criterion(search, dimension, feedback)
            predictor = on_all_samples(outcome.chosen.predictor, training)
            return (outcome, predictor), predictor.run[0]

        outcome, predictor = cleanly_fitted(training, fitted, notes)
        training = predictor.frame.training
        if committee.is_unsteady(outcome):
            predictor = committee.steadied(outcome, np.random.default_rng(rng))
            notes.append(
                "The record is short for its slow errors, so the fit leans on the average of near rivals."
            )
        if not predictor.bounded:
            raise ValueError(
                "no stable model or predictor was found: try other lags, or fewer directions"
            )
        baseline = None
        if outcome.baseline is not outcome.chosen:
            linear = on_all_samples(outcome.baseline.predictor, training)
            baseline = finished(linear, record, _table(outcome, 0), [], None)
    notes = _remarks(outcome, baseline, dimension) + notes
    return finished(predictor, record, _table(outcome), notes, baseline)


def _given_lags(record: Data, y_lags: Any, u_lags: Any) -> tuple[tuple[int, ...] | None, ...]:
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


def _by_best_criterion(search: Search, dimension: int | None, feedback: bool) -> Outcome:
    """Search by free-run error, and again by prediction error where the record is disturbed.

    Predictions make the most of a record with process noise, and feedback does not bias them. But
    where the errors are the model's own they give a poorer free run, and that decides.
    """
    free = _with_or_without_integrator(search, dimension)
    chosen = free.chosen.predictor
    error = rms(free.chosen.errors).max()
    if error < QUIET:
        return free
    if not feedback and error < 0.7:
        observer = observing(chosen, hold="")
        undisturbed = not compare(chosen.errors, observer.errors).useful
        if undisturbed or (error < 0.1 and _free_run_gain(chosen, observer) > 0.05):
            return free
    observed = _with_or_without_integrator(replace(search, observes=True, floor=FLOOR), dimension)
    observer = observed.chosen.predictor
    if (
        observed.chosen.score == np.inf
        or not compare(free.chosen.errors, observed.chosen.errors).useful
    ):
        return free
    if feedback and (error > 0.7 or _explains_all(observer)):
        return observed
    # Under heavy disturbances the best free run is not the plant's own, and wins a little unfairly.
    margin = 0.15 if error > 0.3 and _explains_all(observer) else 0.05
    return free if _free_run_gain(chosen, observer) > margin else observed


def _with_or_without_integrator(search: Search, dimension: int | None) -> Outcome:
    """Where outputs are as slow as the record is long, try an exact integrator as well."""
    training = search.training
    slow = max(max(last - first for first, last in training.spans) / 30, 20)
    outputs = tuple(
        o
        for o, y in enumerate(training.values.T[: training.outputs])
        if search.given[o] != () and correlation_time(y[None]) > slow
    )
    plain = replace(search).run(dimension)
    # Feedback hides an integrator's drift, so there a quicker pole still leaves it open.
    least = slow if search.earliest else 10 * slow
    if not outputs or plain.baseline.predictor.time_constant() < least:
        return plain
    exact = replace(search, integrates=outputs, frames={}).run(dimension)
    return exact if exact.chosen.score < plain.chosen.score + 0.05 else plain


def _free_run_gain(free: Predictor, observer: Predictor) -> float:
    """The share by which a model fitted to its free run beats an observer's model at that."""
    return compare(observer.running_free().refined(3, hold="model").errors, free.errors).gain


def _explains_all(observer: Predictor) -> bool:
    """Whether its errors are nearly white, and nearly free of the past inputs."""
    training = observer.frame.training
    U = training.values[training.times, training.outputs :]
    own, cross, band, cross_band = residual_tests(observer.errors.T, U)
    return bool(
        abs(own).max() < band + 0.1 and (abs(cross[len(own) + 1 :]) < cross_band + 0.1).all()
    )


def _table(outcome: Outcome, most: int | None = None) -> Table:
    """What each direction buys against the best linear model, on held-out samples."""
    training = outcome.search.training
    horizon = "one-step" if outcome.search.observes else "free-run"
    scale = training.scale[0] if training.outputs == 1 else 1.0
    label = f"held-out {horizon} {'RMSE' if training.outputs == 1 else 'NRMSE'}"
    rows = {}
    for q, (best, comparison) in enumerate(zip(outcome.best, outcome.comparisons, strict=True)):
        if most is not None:
            best = outcome.baseline
        verdict = (
            "chosen"
            if q == outcome.chosen.dimension
            else ""
            if q < outcome.chosen.dimension
            else "no clear gain"
        )
        rows[q] = {
            label: np.exp(np.log(rms(best.errors) + 1e-300).mean()) * scale,
            "% below best linear": round(
                100 * compare(outcome.baseline.errors, best.errors).gain, 1
            ),
            "held-out t": comparison and round(comparison.t, 1),
            "verdict": "chosen" if most is not None else verdict or None,
        }
        if q == most:
            break
    return as_table(rows)


def _remarks(outcome: Outcome, baseline: NARX | None, dimension: int | None) -> list[str]:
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
