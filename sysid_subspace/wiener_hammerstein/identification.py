"""``identify_wiener_hammerstein``: both filters and the nonlinearity, from the record alone."""

from dataclasses import replace
from typing import Any

import numpy as np

from .._arrays import Array, Seed, as_count
from .._runtime import progress, single_threaded
from ..dynamics import probing
from ..dynamics.cleaning import cleanly_fitted
from ..dynamics.training import Training
from ..regression.held_out import best_of, compare, rms
from ..regression.units import AXIS, curve
from ..signals.data import Data, Records, as_records
from ..structure.wording import Table
from . import starts
from .banded import Filters
from .blocks import Blocks
from .finishing import finished, is_adequate
from .model import WienerHammerstein, form_of
from .rational import Filter
from .search import FINEST, MOST_POLES, MOST_TAPS, Candidate, Orders, Search, refiltered

SEARCH_SAMPLES = 6000
MAX_SAMPLES = 2_000_000
LEAST_SAMPLES = 30


@single_threaded
def identify_wiener_hammerstein(
    data: Records,
    orders: Orders | None = None,
    delay: int | None = None,
    filters: Filters | None = None,
    rng: Seed = 0,
) -> WienerHammerstein:
    """Take a plant with one input and one output apart into filter, nonlinearity and filter.

    Wiener, Hammerstein and linear plants come out as such. Whatever is not given is chosen on
    held-out samples, and all three blocks are then fitted together to every sample.

    Parameters
    ----------
    data : Data, or a list of them
    orders : ((nb, na), (nb, na)), optional
        The degrees of the input and output filters' numerators and denominators. A filter has
        nb + 1 taps, and is finite where na = 0.
    delay : int, optional
        In samples, from input to output.
    filters : the result of :func:`filters_from_subspace`, optional
        Keep its structure and search no further: the paper's route.
    rng : seeds the search, so that a call repeats exactly
    """
    records = as_records(data)
    _check(records, orders, delay, filters)
    record, length = records[0], probing.typical_length(records)
    onset = delay if filters is None else filters.taps[0]
    if onset is None:
        onset = probing.delays(Training.of(records, probing.longest_delay(length), LEAST_SAMPLES))[
            0
        ]
    training = Training.of(records, onset + int(np.clip(length // 20, 6, 250)), LEAST_SAMPLES)
    notes = probing.excitation_notes(training, record)
    if probing.has_feedback(training):
        notes.append("The input responds to past outputs: in closed loop, noise biases this fit.")
    generator = np.random.default_rng(rng)

    # Trials that run away are part of the search, and lose on their scores.
    with progress("Identifying") as bar, np.errstate(all="ignore"):
        search = Search(delay, bar)

        def fitted(
            training: Training,
        ) -> tuple[tuple[Blocks, dict[str, Candidate], Candidate], Array]:
            forms = _forms(search, training, onset, orders, filters, generator)
            chosen = _chosen(forms) if orders is None and filters is None else forms["given"]
            blocks = chosen.blocks
            if len(blocks.units) and blocks.training is not training:
                blocks = search.with_finer_f(blocks.on(training.excerpt(16 * SEARCH_SAMPLES)))
            blocks = blocks.on(training).refined(40, 1e-5)
            return (blocks, forms, chosen), blocks.errors_by_sample

        blocks, forms, chosen = cleanly_fitted(training, fitted, notes)
        if blocks.variance == np.inf:
            raise ValueError(
                "no stable model of these orders was found: try others, or leave them free"
            )
        trials = _table(forms, chosen, training)
        baseline = None
        if len(blocks.units):
            linear = forms["linear"].blocks.on(blocks.training).refined(20, 1e-5)
            baseline = finished(
                linear,
                record,
                _table({"linear": forms["linear"]}, forms["linear"], training),
                [],
                True,
                None,
            )
        if blocks.variance > 0.8:
            notes.append("The model explains next to nothing: the input may not drive the output.")
        return finished(blocks, record, trials, notes, is_adequate(blocks, generator), baseline)


def _check(records: list[Data], orders: Any, delay: int | None, filters: Filters | None) -> None:
    record, samples = records[0], sum(map(len, records))
    if len(record.inputs) != 1 or len(record.outputs) != 1:
        raise ValueError(
            f"a Wiener-Hammerstein model has one input and one output, unlike: {record!r}"
        )
    if samples > MAX_SAMPLES:
        raise ValueError(
            f"{samples:,} samples pass the limit of {MAX_SAMPLES:,}: use part of the record"
        )
    if delay is not None and as_count(delay, "delay") > probing.MOST_DELAY:
        raise ValueError(f"a delay of {delay} passes the limit of {probing.MOST_DELAY} samples")
    if filters is not None and (orders, delay) != (None, None):
        raise ValueError("filters fixes the orders and the delay: leave them out")
    if orders is not None:
        if np.shape(np.array(orders, dtype=object)) != (2, 2):
            raise ValueError(f"orders must be ((nb, na), (nb, na)), not {orders!r}")
        for nb, na in orders:
            if (
                as_count(nb, "each nb in orders") >= MOST_TAPS
                or as_count(na, "each na in orders") > MOST_POLES
            ):
                raise ValueError(
                    f"orders pass the limits of nb = {MOST_TAPS - 1} and na = {MOST_POLES}"
                )


def _forms(
    search: Search,
    whole: Training,
    onset: int,
    orders: Orders | None,
    filters: Filters | None,
    rng: np.random.Generator,
) -> dict[str, Candidate]:
    """The best model found of each form, and that of a given structure."""
    training = whole.excerpt(SEARCH_SAMPLES)
    delays = {max(onset - 2, 0), onset} if search.delay is None else {onset}
    ladder = [model for lag in delays for model in search.linear_models(training, lag, range(9))]
    forms = {"linear": search.with_best_orders(best_of(ladder))}
    if filters is not None:
        return forms | {
            "given": search.with_best_f(search.judged(starts.from_filters(training, filters), 20))
        }

    if training.barely_excited and orders is None:
        return forms  # one step cannot tell a nonlinearity from dynamics
    guesses = [
        *starts.from_nonlinear_part(training, onset, rng),
        *starts.from_subspace(training, onset, rng),
    ]
    # A nonlinearity is noise to a linear model, so its roots are taken from many samples.
    longer = whole.excerpt(8 * SEARCH_SAMPLES)
    linears = [forms["linear"], *search.linear_models(longer, min(delays), [6])]
    for linear in (candidate.blocks for candidate in linears):
        guesses += starts.from_splits(linear.on(training), 4, rng)
    if search.delay is not None:
        guesses = [_with_delay(guess, search.delay) for guess in guesses]
    guesses = sorted(
        (guess.refined(5, 1e-3) for guess in guesses), key=lambda blocks: blocks.variance
    )
    ranked = sorted((search.judged(guess, 20) for guess in guesses[:5]), key=lambda c: c.score)
    best = ranked[0]
    if best.score < forms["linear"].score:
        # A supple f while the orders are chosen, so that no filter has to make up for it.
        supple = curve(
            AXIS, best.blocks.hidden[None], int(np.clip(len(training.times) // 30, 3, 16))
        )
        best = search.with_best_orders(search.judged(best.blocks.with_f(supple), 20))
        best = search.with_best_orders(search.with_best_f(best))
    blocks, unit = best.blocks, Filter.finite([1])
    joined = Filter(
        np.convolve(blocks.front.b, blocks.back.b), np.convolve(blocks.front.a, blocks.back.a)
    )
    candidates = [
        best,
        *(search.judged(refiltered(blocks, *pair)) for pair in ((joined, unit), (unit, joined))),
    ]
    for candidate in sorted(candidates, key=lambda candidate: -candidate.score):
        forms[form_of(candidate.blocks.front, candidate.blocks.back, True)] = candidate
    if orders is not None:
        nearest = best_of(search.with_orders(start.blocks, orders) for start in [best, *ranked[:2]])
        forms["given"] = search.with_best_f(nearest)
    return forms


def _with_delay(blocks: Blocks, delay: int) -> Blocks:
    shed, (nb, na) = delay - blocks.delay, blocks.back.orders
    return replace(blocks, delay=delay, back=blocks.back.reduced(max(nb - shed, 0), na, shed))


def _chosen(forms: dict[str, Candidate]) -> Candidate:
    best = best_of(forms.values())
    return best if compare(forms["linear"].errors, best.errors, FINEST).useful else forms["linear"]


def _table(forms: dict[str, Candidate], chosen: Candidate, training: Training) -> Table:
    errors = (
        np.array([rms(candidate.errors)[0] for candidate in forms.values()]) * training.scale[0]
    )
    return {
        "form": list(forms),
        "held-out free-run RMSE": [
            float(error) if np.isfinite(error) else None for error in errors
        ],
        "verdict": ["chosen" if candidate is chosen else None for candidate in forms.values()],
    }
