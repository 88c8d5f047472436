"""Which error to minimise: the free run's, or the predictions' under a noise model."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from .._arrays import Array
from ..dynamics.validation import residual_tests
from ..regression.held_out import compare, correlation_time, rms
from . import disturbances
from .fit import Fit
from .noise import Noise
from .score import Candidate, assessed
from .search import Search
from .selection import Selection
from .stability import persists

QUIET = 0.02  # of the output's deviation: a free-run error below this hides no disturbance
STRONG_FEEDBACK = 0.1
POOR = 0.7  # and one above this says nothing of the plant


def best_selection(
    search: Search, select: Callable[[Search, Noise, list[Candidate]], Selection], focus: str
) -> Selection:
    if focus == "prediction":
        return select(replace(search, disturbed=True), Noise(corrects=True), None)
    free = select(replace(search), Noise(), None)
    chosen = free.chosen
    data, error = chosen.fit.data, rms(chosen.fit.errors).max()
    search.note(f"free {error:.3f} fb {data.feedback} share {feedback_share(chosen.fit):.3f}", chosen, chosen)
    if focus == "simulation" or _is_beyond_doubt(chosen, free.candidates[0], free.search):
        return free
    disturbed = replace(search, disturbed=True)
    misled = error > POOR or (data.feedback and feedback_share(chosen.fit) > STRONG_FEEDBACK)
    if not misled and len(chosen.fit.plant.basis):
        probe = disturbed.descended(chosen, moves=[disturbances.neighbours])
        search.note(f"probe {diag(probe.fit)}", chosen, probe)
        if not is_noise(probe.fit, 0.1):
            return free
    observed = select(disturbed, Noise(corrects=True), free)
    return observed if _is_better(observed.chosen, chosen, search, misled) else free


def _is_beyond_doubt(chosen: Candidate, linear: Candidate, search: Search) -> bool:
    """Whether no disturbance can have shaped a model that was fitted to its free run."""
    errors = rms(chosen.fit.errors)
    if (errors <= search.floor).all():
        return True
    if persists(chosen.fit):
        return False
    if errors.max() < QUIET and (errors < rms(linear.fit.errors) / 4).all():
        return True
    white = all(correlation_time(own.fit.errors) < 1.2 for own in (chosen, linear))
    return white and linear.inflation < 1.03 and not chosen.fit.data.feedback


def feedback_share(fit: Fit) -> float:
    """The largest share of an input's variance that the free run's past errors explain."""
    data, errors = fit.data, np.nan_to_num(fit.point.errors).clip(-1e3, 1e3)
    past = np.hstack([np.roll(errors, lag, axis=0) for lag in range(10)])
    U = data.values[data.rows, data.outputs :]
    explained = past @ np.linalg.lstsq(past, U - U.mean(axis=0), rcond=1e-6)[0]
    return float((explained.var(axis=0) / U.var(axis=0)).max())


def _is_better(disturbed: Candidate, free: Candidate, search: Search, misled: bool) -> bool:
    fit = disturbed.fit
    run = fit.under(fit.noise.white()).optimised(3, "none")
    loss = np.log(rms(run.errors) / rms(free.fit.errors)).mean() if np.isfinite(run.point.cost) else np.inf
    chance = assessed(run, search.floor).optimism
    noise = is_noise(fit, 0.02)
    excess = loss + np.log(disturbed.inflation / free.inflation)
    search.note(f"loss {loss:.3f} exc {excess:.3f} chance {chance:.3f} noise {noise} {diag(fit)} mis {misled}", free, disturbed)
    if disturbed.score > free.score:
        return False
    if not loss < 3:
        return bool(rms(free.fit.errors).max() > 0.3)
    if misled or excess < 0.03:
        return True
    if not noise:
        return False
    simpler = len(free.fit.plant.basis) and not len(fit.plant.basis)
    return bool(simpler or excess < 2 * chance)


def diag(fit):
    errors = fit.errors.clip(*(np.array([-3, 3])[:, None, None] * np.sqrt(fit.point.variances)[:, None]))
    out = []
    for e in (errors, abs(errors)):
        own, cross, band, cross_band = residual_tests(e.T, np.resize(fit.data.values[fit.data.rows], (e.shape[1], fit.data.values.shape[1])))
        out += [abs(own).max() - band, (abs(cross[len(own) + 1 :]) - cross_band).max()]
    return np.round(out, 3)


def is_noise(fit: Fit, slack: float) -> bool:
    """Whether errors are white, and their sizes too: a model's own errors come in bursts."""
    return bool(diag(fit).max() < slack)
