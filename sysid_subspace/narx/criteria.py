"""Which error to minimise, and whether to hold an integrator: the data choose among searches."""

from dataclasses import replace

import numpy as np

from ..dynamics.validation import residual_tests
from ..regression.held_out import compare, correlation_time, rms
from .predictor import FLOOR, Predictor
from .search import Outcome, Search

QUIET = 0.02  # of the output's deviation: a free-run error below this hides no disturbance


def best_search(search: Search, dimension: int | None) -> Outcome:
    """Search by free-run error, and again by prediction error where the record is disturbed.

    Predictions make the most of a record with process noise, and feedback does not bias them. But
    where the errors are the model's own they give a poorer free run, and that decides.
    """
    free = _with_or_without_integrator(search, dimension)
    chosen, feedback = free.chosen.predictor, search.space.feedback
    error = rms(free.chosen.errors).max()
    if error < QUIET:
        return free
    if not feedback and error < 0.7:
        observer = chosen.observing(hold="")
        settled = error < (0.3 if free.chosen.dimension else 0.1)
        undisturbed = not compare(chosen.errors, observer.errors).useful
        if undisturbed or (settled and _free_run_gain(chosen, observer) > 0.05):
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
    margin = 0.06 if error > 0.3 and _explains_all(observer) else 0.03
    if _free_run_gain(chosen, observer) > margin:
        return free
    # In open loop, the linear model to beat is still the one that free-runs best.
    return (
        observed
        if feedback or not observed.chosen.dimension
        else replace(observed, linear=free.baseline)
    )


def _with_or_without_integrator(search: Search, dimension: int | None) -> Outcome:
    """Where outputs are as slow as the record is long, try an exact integrator as well."""
    training = search.training
    slow = max(max(last - first for first, last in training.spans) / 30, 20)
    outputs = tuple(
        o
        for o, y in enumerate(training.values.T[: training.outputs])
        if search.space.given[o] != () and correlation_time(y[None]) > slow
    )
    plain = replace(search).run(dimension)
    # Feedback hides an integrator's drift, so there a quicker pole still leaves it open.
    least = slow if search.space.feedback else 10 * slow
    if not outputs or abs(1 - plain.baseline.predictor.poles()).min() > 1 / least:
        return plain
    exact = replace(search, space=replace(search.space, integrates=outputs), frames={}).run(
        dimension
    )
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
