"""``identify``: from records to a model, with nothing to tune."""

from collections.abc import Iterator
from functools import partial
from typing import Any

from ._arrays import Seed, as_count
from ._runtime import single_threaded
from .dynamics.model import Model
from .estimation import decimation, probing
from .estimation.cleaning import without_outliers
from .estimation.data import EstimationData, on_grid
from .estimation.finishing import Finish
from .estimation.fit import Fit
from .estimation.focus import best_selection
from .estimation.score import Candidate
from .estimation.search import searching
from .estimation.selection import MOST_DIRECTIONS, Family, Selection
from .narx import finishing as narx
from .narx.lag_space import MOST_REGRESSORS, Given, LagSpace
from .narx.model import NARX
from .narx.starts import NARXFamily
from .narx.structure import Autoregression
from .signals.data import Data, Records, as_records
from .signals.lags import LagChoice, as_lags, check_size
from .state_space import finishing as state_space
from .state_space import rate
from .state_space.model import HiddenState
from .state_space.starts import StateSpaceFamily
from .state_space.structure import MOST_ORDER
from .structure.methods import check_dimension
from .structure.wording import Table, as_table

MAX_SAMPLES = 5_000_000
MAX_SIGNALS = 20
LEAST_SAMPLES = 20
SEARCH_SAMPLES = 6000  # enough to see a gain of 2%; the final fit uses every sample
FAMILIES = ("auto", "narx", "state_space")
FOCUSES = ("auto", "simulation", "prediction")


@single_threaded
def identify(
    data: Records,
    y_lags: LagChoice | None = None,
    u_lags: LagChoice | None = None,
    dimension: int | None = None,
    rng: Seed = 0,
    *,
    family: str = "auto",
    order: int | None = None,
    focus: str = "auto",
    stable: bool | None = None,
) -> NARX | HiddenState:
    """Identify a simulation model, nonlinear in a few combinations rho = M z, from records.

    Whatever is not given is chosen by the error to be expected on fresh inputs: the family, its
    lags or order, the delays, the dimension, the kind of f and the noise model. Left to choose, it
    keeps u(t) only where that clearly wins, and never where the record shows feedback.

    Parameters
    ----------
    data : Data, or a list of them
    y_lags, u_lags : optional, as in :func:`regressors`
        Either implies ``family="narx"``.
    dimension : int, optional
        The number of nonlinear directions; 0 gives a linear model.
    rng : seeds the search, so that a call repeats exactly
    family : "auto", "narx" or "state_space"
        Whether z holds lagged outputs and inputs, or a hidden state and the inputs.
    order : int, optional
        The number of hidden states, up to 40. It implies ``family="state_space"``.
    focus : "auto", "simulation" or "prediction"
        Whether to minimise the free run's error, or that of predictions under a noise model.
    stable : bool, optional
        True rules out integrators and unstable models. Otherwise they must be earned.

    Returns
    -------
    NARX or HiddenState

    Examples
    --------
    >>> import sysid_subspace as sid
    >>> u = sid.excitation.gaussian(500, 1.7, rng=0)
    >>> sid.identify(sid.plants.tanh_feedback().simulate(u, noise=0.05, rng=0)).dimension
    1
    """
    records = as_records(data)
    record, samples = records[0], sum(map(len, records))
    family = _checked_family(family, order, focus, stable, (y_lags, u_lags) != (None, None))
    given = _given_lags(record, y_lags, u_lags)
    if samples > MAX_SAMPLES or len(given) > MAX_SIGNALS:
        raise ValueError(
            f"{samples:,} samples of {len(given)} signals pass the limits of {MAX_SAMPLES:,} "
            f"and {MAX_SIGNALS}: use part of the record"
        )
    fixed = sum(len(lags or ()) for lags in given)
    check_size(samples, fixed + (None in given))
    regressors = MOST_REGRESSORS if None in given else fixed
    check_dimension(dimension, regressors if order is None else order + len(record.inputs))

    least = max(LEAST_SAMPLES, 2 * fixed + 5 * len(given), 2 * len(given) * (order or 0))
    reach = max((lags[-1] for lags in given if lags), default=0)
    records, notes = probing.screened_records(records)
    size = 1 if family == "narx" else decimation.factor(records)
    coarse = [decimation.decimated(own, size) for own in records if len(own) > 2 * size]
    searched, delays, remarks = probing.prepared(
        coarse if size > 1 else records, least, reach, bool(stable)
    )
    notes += remarks
    if dimension is None and searched.barely_excited:
        dimension = 0  # one step cannot tell a nonlinearity from dynamics

    with searching(rng) as search:
        search.floor *= searched.briskness
        if size > 1:
            scale = searched.scale[: searched.outputs]
            search.floor += on_grid(decimation.negligible(records) / scale)

        def fitted(whole: EstimationData) -> tuple[tuple[Selection, Fit], Fit]:
            data = whole.excerpt(SEARCH_SAMPLES)
            wanted, rivals = _families(data, family, given, order, delays, size > 1)
            select = partial(Selection.of_linear, wanted, rivals, dimension)
            selection = best_selection(search, select, focus, data)
            fit, linear = selection.final_fits(whole)
            search.effort.inherit(selection.search.effort)  # in case outliers call for another
            return (selection, linear), fit

        (selection, linear), fit = without_outliers(searched, fitted, notes)

        is_linear = selection.chosen is selection.baseline
        if size > 1:
            fit = rate.refitted(fit, size, records)
            linear = fit if is_linear else rate.refitted(linear, size, records)
            if dimension is None and not is_linear and not rate.still_gains(fit, linear):
                selection.best = [{0: selection.baseline}]
                fit, is_linear = linear, True
        baseline = None
        if not is_linear:
            table = _table(selection, [selection.baseline])
            baseline = _finished(Finish(linear, search.anew(), record), table, [], None)
        notes = [*_remarks(selection, baseline), *_limits(selection, order), *notes]
        return _finished(
            Finish(fit, selection.search, record),
            _table(selection, selection.candidates),
            notes,
            baseline,
        )


def _families(
    data: EstimationData,
    family: str,
    given: Given,
    order: int | None,
    delays: list[int],
    decimated: bool,
) -> tuple[list[Family], list[Family]]:
    """Those that the model may come from, and those that only its baseline may."""
    space = LagSpace(given, data.outputs, data.history, data.feedback)
    wanted: list[Family] = []
    rivals: list[Family] = []
    if not decimated:  # lags cannot be brought back to the record's own rate
        if family != "state_space":
            wanted.append(NARXFamily(data, space, delays))
        if family == "state_space" or not space.free.all():
            rivals.append(NARXFamily(data, space.unbound(), delays))
    if family != "narx":
        wanted.append(StateSpaceFamily(data, delays, order))
    if family == "narx" or order is not None:
        rivals.append(StateSpaceFamily(data, delays, None))
    return wanted, rivals


def _checked_family(family: str, order: int | None, focus: str, stable: Any, lags: bool) -> str:
    for name, value, allowed in (("family", family, FAMILIES), ("focus", focus, FOCUSES)):
        if value not in allowed:
            raise ValueError(
                f"{name} must be one of {', '.join(map(repr, allowed))}, not {value!r}"
            )
    if stable not in (None, True, False):
        raise ValueError(f"stable must be True, False or None, not {stable!r}")
    if order is not None and as_count(order, "order", 1) > MOST_ORDER:
        raise ValueError(f"an order of {order} passes the limit of {MOST_ORDER}")
    implied = {family, "narx" if lags else "auto", "auto" if order is None else "state_space"}
    if len(implied := implied - {"auto"}) > 1:
        raise ValueError(
            'lags belong to family="narx" and order to family="state_space": give one or the other'
        )
    return implied.pop() if implied else "auto"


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


def _finished(
    finish: Finish, trials: Table, notes: list[str], baseline: Model | None
) -> NARX | HiddenState:
    family = narx if isinstance(finish.fit.plant, Autoregression) else state_space
    return family.finished(finish, trials, notes, baseline)


def _table(selection: Selection, candidates: list[Candidate]) -> Table:
    """What each direction buys against the best linear model."""
    rows, chosen, data = {}, selection.chosen, selection.chosen.fit.data
    horizon = "one-step" if chosen.fit.noise.filters else "free-run"
    label, unit = ("RMSE", data.scale[0]) if data.outputs == 1 else ("NRMSE", 1.0)
    for best in candidates:
        verdict = None if best.dimension < chosen.dimension else "no clear gain"
        if best is chosen:
            verdict = "chosen" if selection.dimension is None else "given"
        rows[best.dimension] = {
            f"expected {horizon} {label}": unit * best.error,
            "% below best linear": round(100 * (1 - best.error / selection.baseline.error), 1),
            "family": best.fit.plant.family,
            "verdict": verdict,
        }
    return as_table(rows)


def _remarks(selection: Selection, baseline: NARX | HiddenState | None) -> list[str]:
    remarks = []
    if baseline is not None and selection.baseline is not selection.candidates[0]:
        bent = min(selection.candidates, key=lambda candidate: candidate.score)
        if not selection.compare(selection.baseline, bent).useful:
            rival = "as well as a nonlinearity" if bent.dimension else "better"
            kind = f"order={baseline.order}"
            if isinstance(baseline, NARX):
                kind = f"y_lags={baseline.y_lags}, u_lags={baseline.u_lags}"
            remarks.append(
                "The given structure is too narrow: a linear model with other states or more lags "
                f"does {rival} ({kind}; see .baseline)."
            )
    return remarks


def _limits(selection: Selection, order: int | None) -> Iterator[str]:
    """Where the search ended only because it may go no further."""
    plant = selection.chosen.fit.plant
    if selection.search.is_exhausted:
        yield (
            "The search reached its limit of effort: a higher order or dimension, if you give "
            "one, may fit better."
        )
    if selection.dimension is None and plant.dimension == MOST_DIRECTIONS:
        yield (
            f"The search reached its limit of {MOST_DIRECTIONS} directions: give a larger "
            "dimension to try more."
        )
    if isinstance(plant, Autoregression):
        if plant.space.is_at_limit(plant.lags):
            yield (
                "The search reached its limit of lags, so the order may be too low: give more "
                'y_lags, or try family="state_space".'
            )
    elif order is None and plant.layout.states >= MOST_ORDER - 1:
        yield f"The search reached its limit of order {MOST_ORDER}: the plant may have more modes."
