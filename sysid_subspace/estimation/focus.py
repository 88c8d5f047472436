"""Which error to minimise: the free run's, or the predictions' under a noise model."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from ..dynamics.validation import residual_tests
from ..regression.held_out import CLEAR_GAIN, best_of, correlation_time, rms
from . import disturbances
from .feedback import holds_under_its_controller
from .fit import Fit
from .noise import Noise
from .predictor import FLOOR
from .score import Candidate, assessed
from .search import Search
from .selection import Selection
from .stability import persists

QUIET = 0.02  # of the output's deviation: a free-run error below this hides no disturbance
POOR = 0.7  # and one above this says nothing of the plant


def best_selection(
    search: Search,
    select: Callable[[Search, Noise, list[Candidate]], Selection],
    focus: str,
    outputs: int,
) -> Selection:
    noises = disturbances.first_guesses(outputs)
    if focus == "prediction":
        return select(replace(search, disturbed=True, floor=FLOOR), noises, None)
    free = select(replace(search, may_fit_rates=focus == "auto"), [Noise()], None)
    chosen = free.chosen
    data, error = chosen.fit.data, rms(chosen.fit.errors).max()
    if focus == "simulation" or _is_beyond_doubt(chosen, free.candidates[0], free.search):
        return free
    disturbed = replace(search, disturbed=True, floor=FLOOR)
    misled = error > POOR or holds_under_its_controller(chosen.fit) is False
    probe = None
    if not misled and len(chosen.fit.plant.basis):
        probe = disturbed.descended(chosen, moves=[disturbances.neighbours])
        if not is_noise(probe.fit, 0.1):
            return free
    observed = select(disturbed, noises, free)
    if probe is not None and probe.score < observed.chosen.score:
        observed.offer(probe)
    rival = observed.chosen
    if rival.score > chosen.score:
        return free
    if misled:
        return observed
    # The same structure fitted to its free run gains only by chance, if it is right.
    run = rival.fit.under(rival.fit.noise.white()).optimised(4, "offsets")
    if not np.isfinite(run.point.cost) or rms(run.errors).max() > 10:
        return free if error < 0.3 else observed
    refitted = free.search.finished(run)
    gain = np.log(rms(run.errors) / rms(refitted.fit.errors)).mean()
    chance = np.log(assessed(run, search.floor).inflation)
    excess = np.log(rms(run.errors) * rival.inflation / rms(chosen.errors)).mean()
    noise = is_noise(rival.fit, 0.02)
    if excess < 0.03:
        return observed
    if len(chosen.fit.plant.basis) and not len(rival.fit.plant.basis):
        unsupported = best_of(observed.candidates).score > rival.score - CLEAR_GAIN / 2
        return (
            observed if noise and (unsupported or holds_under_its_controller(rival.fit)) else free
        )
    if noise and (holds_under_its_controller(rival.fit) or gain < 0.03 + min(chance, 0.5)):
        return observed
    if not rival.fit.noise.has_events and refitted.score < chosen.score + 0.1:
        free.offer(refitted)
    return free


def _is_beyond_doubt(chosen: Candidate, linear: Candidate, search: Search) -> bool:
    """Whether no disturbance can have shaped a model that was fitted to its free run."""
    errors = rms(chosen.fit.errors)
    if (errors <= search.floor).all():
        return True
    if persists(chosen.fit) or holds_under_its_controller(chosen.fit) is False:
        return False
    if errors.max() < QUIET and (errors < rms(linear.fit.errors) / 4).all():
        return True
    white = all(correlation_time(own.fit.errors) < 1.2 for own in (chosen, linear))
    return white and linear.inflation < 1.03 and not chosen.fit.data.feedback


def diag(fit):
    errors = fit.errors.clip(
        *(np.array([-3, 3])[:, None, None] * np.sqrt(fit.point.variances)[:, None])
    )
    out = []
    for e in (errors, abs(errors)):
        own, cross, band, cross_band = residual_tests(
            e.T, np.resize(fit.data.values[fit.data.rows], (e.shape[1], fit.data.values.shape[1]))
        )
        out += [abs(own).max() - band, (abs(cross[len(own) + 1 :]) - cross_band).max()]
    return np.round(out, 3)


def is_noise(fit: Fit, slack: float) -> bool:
    """Whether errors are white, and their sizes too: a model's own errors come in bursts."""
    return bool(diag(fit).max() < slack)
