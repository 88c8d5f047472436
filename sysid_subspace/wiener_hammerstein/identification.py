"""``identify_wiener_hammerstein``: both filters and the nonlinearity, from the record alone."""

from typing import Any

import numpy as np

from .._arrays import Seed, as_count
from .._runtime import single_threaded
from ..estimation import probing
from ..estimation.cleaning import without_outliers
from ..estimation.data import EstimationData
from ..estimation.final_fit import on_all_samples
from ..estimation.finishing import Finish
from ..estimation.fit import Fit
from ..estimation.focus import best_selection
from ..estimation.score import Candidate
from ..estimation.search import searching
from ..regression.held_out import rms
from ..signals.data import Data, Records, as_records
from ..structure.wording import Table
from .banded import Filters
from .finishing import finished, is_adequate
from .forms import Forms, Request
from .model import WienerHammerstein
from .neighbours import MOST_POLES, MOST_TAPS, Orders

MAX_SAMPLES = 2_000_000
LEAST_SAMPLES = 30
LONGEST_LEAD_IN = 250  # samples before each stretch, in which a sketch's filters settle


@single_threaded
def identify_wiener_hammerstein(
    data: Records,
    orders: Orders | None = None,
    delay: int | None = None,
    filters: Filters | None = None,
    rng: Seed = 0,
) -> WienerHammerstein:
    """Take a plant with one input and one output apart into filter, nonlinearity and filter.

    Wiener, Hammerstein and linear plants come out as such. Whatever is not given is chosen by the
    error to be expected on fresh inputs. All three blocks are then fitted together to every sample.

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

    Returns
    -------
    ~sysid_subspace.wiener_hammerstein.model.WienerHammerstein

    Examples
    --------
    >>> plant = sid.plants.WienerHammerstein([1], np.tanh, ([0, 1], [1, -0.5]))
    >>> record = plant.simulate(sid.excitation.gaussian(300, rng=0), noise=0.02, rng=0)
    >>> sid.identify_wiener_hammerstein(record).form
    'Hammerstein'
    """
    records = as_records(data)
    _check(records, orders, delay, filters)
    record, onset = records[0], delay if filters is None else filters.taps[0]
    lead_in = int(np.clip(probing.typical_length(records) // 20, 6, LONGEST_LEAD_IN))
    records, notes = probing.screened_records(records)
    whole, lags, remarks = probing.prepared(records, LEAST_SAMPLES, onset or 0, True, lead_in)
    notes += remarks

    with searching(rng) as search:

        def fitted(whole: EstimationData) -> tuple[Forms, Fit]:
            request = Request(
                whole, lags[0] if onset is None else onset, delay is not None, orders, filters
            )
            forms = best_selection(search, request.linear, "auto", request.data)
            return forms, on_all_samples(forms.search, forms.chosen, whole)

        forms, fit = without_outliers(whole, fitted, notes)
        if not (np.isfinite(fit.point.cost) and fit.growth_rate < 0):
            raise ValueError("no stable model was found: try other orders, or leave them free")
        baseline, linear = None, forms.found["linear"]
        if forms.chosen is not linear:
            finish = Finish(on_all_samples(forms.search, linear, fit.data), search.anew(), record)
            baseline = finished(finish, _table({"linear": linear}, linear), [], True, None)
        trials, adequate = _table(forms.found, forms.chosen), is_adequate(fit, search.rng)
        return finished(Finish(fit, forms.search, record), trials, notes, adequate, baseline)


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


def _table(forms: dict[str, Candidate], chosen: Candidate) -> Table:
    scale, horizon = (
        chosen.fit.data.scale[0],
        "one-step" if chosen.fit.noise.filters else "free-run",
    )
    errors = [float(rms(candidate.errors)[0] * scale) for candidate in forms.values()]
    return {
        "form": list(forms),
        f"expected {horizon} RMSE": [error if np.isfinite(error) else None for error in errors],
        "verdict": ["chosen" if candidate is chosen else None for candidate in forms.values()],
    }
