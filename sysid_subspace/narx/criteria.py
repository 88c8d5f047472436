"""Which error to minimise, and whether to hold an integrator: the data choose among searches."""

from dataclasses import replace

from .._arrays import Array
from ..dynamics.validation import residual_tests
from ..regression.held_out import best_of, compare, correlation_time, rms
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
        settled = error < (0.3 if free.chosen.dimension else 0.1) and not _is_noise(observer, 0.1)
        undisturbed = not compare(chosen.errors, observer.errors).useful
        if undisturbed or (settled and _free_run_gain(chosen, observer) > 0.05):
            return free
    observed = _with_or_without_integrator(replace(search, observes=True, floor=FLOOR), dimension)
    observer = observed.chosen.predictor
    if not compare(free.chosen.errors, observed.chosen.errors).useful:
        return free
    if feedback and (error > 0.7 or _is_white(observer, observer.errors, 0.1)):
        return observed
    # A free run can learn to follow one draw of a disturbance, so a right model may lose by far.
    right = _is_noise(observer, 0.01) and observed.chosen.dimension >= min(free.chosen.dimension, 1)
    if _free_run_gain(chosen, observer) > (0.7 if right else 0.03):
        return free
    # In open loop, the linear model to beat is still the one that free-runs best.
    same = feedback or not observed.chosen.dimension
    return observed if same else replace(observed, linear=free.linear or free.baseline)


def _with_or_without_integrator(search: Search, dimension: int | None) -> Outcome:
    """Where outputs are as slow as the record is long, try an exact integrator as well."""
    training = search.training
    slow = max(len(training.longest) / 30, 20)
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
    better = exact if exact.chosen.score < plain.chosen.score + 0.05 else plain
    linear = best_of([plain.baseline, exact.baseline])
    return replace(better, linear=linear) if better.chosen.dimension else better


def _free_run_gain(free: Predictor, observer: Predictor) -> float:
    """The share by which a model fitted to its free run beats an observer's model at that."""
    return compare(observer.running_free().refined(3, hold="model").errors, free.errors).gain


def _is_noise(observer: Predictor, slack: float) -> bool:
    """Whether its errors are white, and their sizes too: a model's own errors come in bursts."""
    errors = observer.errors
    return _is_white(observer, errors, slack) and _is_white(observer, abs(errors), slack)


def _is_white(observer: Predictor, errors: Array, slack: float) -> bool:
    """Whether errors are free of their past and of past signals, within bands widened by slack."""
    training = observer.frame.training
    signals = training.values[training.times]
    own, cross, band, cross_band = residual_tests(errors.T, signals)
    past = abs(cross[len(own) + 1 :])
    return bool(abs(own).max() < band + slack and (past < cross_band + slack).all())
