"""Which error to minimise: the free run's, or the predictions' under a noise model.

Where the errors are noise, a noise model keeps them from shaping the plant. Where they are the
model's own shortfall, a noise model would hide them, and the plant would simulate worse.
"""

from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Protocol

import numpy as np

from ..regression.held_out import CLEAR_GAIN, best_of, rms
from . import disturbances
from .data import EstimationData
from .effort import step_cost
from .feedback import holds_under_its_controller
from .fit import Fit
from .noise import Noise
from .residuals import ROUGH_SLACK, SLACK, comes_in_bursts, leaves_noise
from .score import Candidate, assessed
from .search import COSTLY_STEP, OUT_OF_REACH, Search
from .stability import persists

# Free-run errors, in deviations of the output:
QUIET = 0.02  # one below this hides no disturbance
FAIR = 0.25  # one below this is a model worth keeping
POOR = 0.7  # one above this says nothing of the plant
USELESS = 10.0  # one above this has run away

WELL_DETERMINED = 1.05  # the inflation of such a model's error on fresh inputs
NOISE_STATES = 4  # that a search under a noise model starts with, beyond those of the free run
SAME_ERROR = 0.03  # in log RMSE
LEARNT = 0.2  # in log RMSE: the most that a free run gains by following plain noise
MOST_CHANCE = 0.5  # likewise, by its parameters' variance
PROBE_EFFORT = 2.0  # seconds


class Findings(Protocol):
    """What a search under one criterion found."""

    @property
    def search(self) -> Search: ...

    @property
    def candidates(self) -> list[Candidate]:
        """The linear one first."""

    @property
    def chosen(self) -> Candidate: ...

    def grow(self) -> None:
        """Go on from the linear models to nonlinear ones."""

    def offer(self, candidate: Candidate) -> None: ...


def best_selection[Found: Findings](
    search: Search, select: Callable[[Search, list[Noise]], Found], focus: str, data: EstimationData
) -> Found:
    """``select`` finds the linear models, from some first guesses at the noise."""
    noises, search = disturbances.first_guesses(data), search.anew()
    disturbed = search.anew(disturbed=True)
    if focus == "prediction":
        return _grown(select(disturbed, noises))
    free = select(replace(search, may_fit_rates=focus == "auto"), [Noise()])
    if focus == "simulation":
        return _grown(free)

    # The search under a noise model goes first where the linear models point to it.
    linear, observed = free.candidates[0], None
    disturbed.most_order = max(linear.fit.plant.layout.states, 2 * data.outputs) + NOISE_STATES
    if may_drift := _may_mimic_a_drift(linear.fit):  # no single move leads from there to a ramp
        noises.append(Noise(ramp=np.zeros(data.outputs)))
    is_biased = holds_under_its_controller(linear.fit) is False
    if is_biased or _is_disturbed(linear, disturbed):
        observed = _grown(select(disturbed, noises))
        fit = observed.chosen.fit
        if _is_explained(fit) or (is_biased and holds_under_its_controller(fit)):
            return observed

    chosen = _grown(free).chosen
    if _is_beyond_doubt(chosen, linear, free.search):
        return free

    # A noise model on the free run's own plant shows whether a search under one could pay.
    misled = rms(chosen.fit.errors).max() > POOR or holds_under_its_controller(chosen.fit) is False
    probe = None
    is_costly = step_cost(chosen.fit) > COSTLY_STEP
    if is_costly and not misled and (chosen.is_white or comes_in_bursts(chosen.fit)):
        return free
    if _bends(chosen):
        probe = disturbed.descended(chosen, 1, [disturbances.neighbours], PROBE_EFFORT)
        may_drift |= _may_mimic_a_drift(chosen.fit)
        is_suspect = misled or probe.fit.noise.has_events or may_drift or data.feedback
        is_needless = chosen.is_white and probe.score >= chosen.score
        if not is_suspect and (is_needless or not leaves_noise(probe.fit, ROUGH_SLACK)):
            return free
    if observed is None:
        disturbed.effort.inherit(search.effort)
        observed = _grown(select(disturbed, noises))
    if probe is not None and probe.score < observed.chosen.score:
        observed.offer(probe)
    if observed.chosen.score > chosen.score:
        return free
    return observed if misled or _is_to_be_believed(observed, free) else free


def _is_disturbed(linear: Candidate, disturbed: Search) -> bool:
    """Whether a linear model shows a drift, levels or a ramp, or only a known loop's noise."""
    if step_cost(linear.fit) > COSTLY_STEP:
        return False
    if _may_mimic_a_drift(linear.fit) and not linear.fit.noise.is_random_walk:
        return True
    if linear.is_white:
        return False
    fit = disturbed.descended(linear, moves=[_gaussian], effort=PROBE_EFFORT).fit
    return fit.noise.has_events or _is_explained(fit)


def _grown[Found: Findings](found: Found) -> Found:
    found.grow()
    return found


def _gaussian(fit: Fit) -> Iterable[Fit]:
    """Other noise models, until heavy tails show that there is more than plain noise."""
    return disturbances.neighbours(fit) if fit.noise.tail == np.inf else ()


def _is_explained(fit: Fit) -> bool:
    """Whether a search by free run could add nothing.

    A noise filter may be hiding a nonlinearity, unless the record's own controller bears it out.
    """
    may_hide = fit.noise.filters and not holds_under_its_controller(fit)
    return fit.noise.tail == np.inf and not may_hide and leaves_noise(fit, SLACK)


def _may_mimic_a_drift(fit: Fit) -> bool:
    nearest = abs(1 - fit.plant.poles(fit.mean_gradient)).min(initial=1)
    return bool(nearest < fit.data.slow_pole) and not fit.data.feedback


def _bends(candidate: Candidate) -> bool:
    return len(candidate.fit.plant.basis) > 0


def _is_beyond_doubt(chosen: Candidate, linear: Candidate, search: Search) -> bool:
    """Whether no disturbance can have shaped a model that was fitted to its free run."""
    fit, errors = chosen.fit, rms(chosen.fit.errors)
    if (errors <= search.floor).all():
        return True
    if errors.max() > POOR or persists(fit) or holds_under_its_controller(fit) is False:
        return False
    if errors.max() < QUIET and (errors < rms(linear.fit.errors) / 4).all():
        return True
    # White errors leave nothing to a disturbance, unless a slow or doubtful part mimics one.
    inflation = chosen.inflation * (1 - fit.starts.size / fit.data.counts.sum())
    is_sure = fit.growth_rate < -fit.data.slow_pole and inflation < WELL_DETERMINED
    is_sure = is_sure and not (_bends(chosen) and _may_mimic_a_drift(linear.fit))  # f can latch
    return is_sure and chosen.is_white and not fit.data.feedback


def _is_to_be_believed(observed: Findings, free: Findings) -> bool:
    """Whether the noise model gives the better plant. If not, ``free`` learns from it."""
    rival, chosen = observed.chosen, free.chosen
    is_noise, holds = leaves_noise(rival.fit, SLACK), holds_under_its_controller(rival.fit)
    # A free run learns some of any Gaussian disturbance: by chance, or from a loop's inputs.
    flattens = _bends(chosen) and not _bends(rival)
    is_plain = is_noise and rival.fit.noise.tail == np.inf and not flattens
    if (is_noise and holds) or (is_plain and not rival.fit.data.feedback):
        return True
    run = rival.fit.under(rival.fit.noise.white()).optimised(4, "offsets")
    is_fair = bool(np.log(rms(chosen.fit.errors)).mean() < np.log(FAIR))
    if not rms(run.errors).max() < USELESS:
        return is_noise and not is_fair
    if chosen.fit.noise.is_random_walk:
        return is_noise
    excess = np.log(rms(run.errors) * rival.inflation / rms(chosen.errors)).mean()
    if excess < SAME_ERROR or (is_plain and (excess < LEARNT or not is_fair)):
        return True
    if flattens:
        return is_noise and best_of(observed.candidates).score > rival.score - CLEAR_GAIN / 2
    # The same structure fitted to its free run gains only by chance, if it is right.
    refitted = free.search.finished(run)
    gain = np.log(rms(run.errors) / rms(refitted.fit.errors)).mean()
    chance = min(np.log(assessed(run, free.search.floor).inflation), MOST_CHANCE)
    if is_noise and gain < SAME_ERROR + chance:
        return True
    if not rival.fit.noise.has_events and refitted.score < chosen.score + OUT_OF_REACH:
        free.offer(refitted)
    return False
