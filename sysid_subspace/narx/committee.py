"""Steady a model of a short record by the consensus of its near rivals.

Where the errors wander slowly, a record holds few independent samples. Many models then fit it
about equally well and disagree under any other input. Their average is better than the best of
them, so the chosen structure is refitted to the record together with that average's response to
fresh inputs of the same kind.
"""

from dataclasses import replace
from itertools import pairwise

import numpy as np

from .._arrays import Array
from ..dynamics.training import Training
from ..regression.held_out import correlation_time, rms
from .predictor import Predictor
from .search import Outcome

FEW = 150  # independent samples
LESSON = 5000  # fresh samples
NEAR = 0.5  # in score: rivals beyond this have no vote


def is_unsteady(outcome: Outcome) -> bool:
    errors, search = outcome.chosen.predictor.errors, outcome.search
    slowness = correlation_time(errors)
    open_loop = not (search.observes or search.space.feedback or search.space.integrates)
    wanders = slowness > 4 and errors.shape[1] / slowness < FEW and errors.std() > 0.01
    return bool(open_loop and wanders and outcome.chosen.dimension and search.rivals)


def steadied(outcome: Outcome, rng: np.random.Generator) -> Predictor:
    training, chosen = outcome.search.training, outcome.chosen
    rivals = [r for r in outcome.search.rivals if r.score < chosen.score + NEAR] or [chosen]
    fresh = _fresh_inputs(training, rng)
    low, high = np.nanmin(training.measured, axis=0), np.nanmax(training.measured, axis=0)
    runs = (rival.predictor.on(fresh).run[2][:, : training.outputs] for rival in rivals)
    consensus = np.mean([np.nan_to_num(run).clip(low, high) for run in runs], axis=0)
    lesson = training.extended(
        np.hstack([consensus, fresh.values[:, training.outputs :]]), fresh.spans
    )

    alike = [
        rival
        for rival in rivals
        if rival.dimension == chosen.dimension
        and outcome.search.space.admits(rival.lags, chosen.lags)
    ]
    pupils = (pupil.predictor.on(lesson).refined(12) for pupil in [chosen, *alike[2::4][:4]])
    best = min(pupils, key=lambda pupil: pupil.cost).refined(10)
    best = best.on(training).refined(3, hold="model")
    # The consensus may cost some fit to the record, but not the fit itself.
    faithful = best.bounded and (rms(best.errors) < 2 * rms(chosen.errors)).all()
    return best if faithful else chosen.predictor


def _fresh_inputs(training: Training, rng: np.random.Generator) -> Training:
    """Inputs with the spectra and the amplitudes of the training ones, in random phases."""
    pieces: list[Array] = []
    while sum(map(len, pieces)) < LESSON:
        first, last = training.spans[len(pieces) % len(training.spans)]
        U = training.values[first - training.history : last, training.outputs :]
        spectrum = np.fft.rfft(U, axis=0)
        spectrum *= np.exp(2j * np.pi * rng.random((len(spectrum), 1)))
        ranks = np.fft.irfft(spectrum, len(U), axis=0).argsort(axis=0).argsort(axis=0)
        pieces.append(np.take_along_axis(np.sort(U, axis=0), ranks, axis=0))
    edges = np.cumsum([0, *map(len, pieces)]).tolist()
    return replace(
        training,
        values=np.pad(np.vstack(pieces), ((0, 0), (training.outputs, 0))),
        measured=np.full((edges[-1], training.outputs), np.nan),
        spans=[(first + training.history, last) for first, last in pairwise(edges)],
    )
