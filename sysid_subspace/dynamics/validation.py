"""How well a model free-runs on a record, and what its residuals still hold."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import ndtri

from .._arrays import MAX_MAGNITUDE, Array, as_columns, as_count, squeeze
from ..regression.held_out import correlation
from ..signals.data import Data, Records
from ..signals.screening import without_codes
from ..structure.wording import table_text
from .analysis.band import half_width
from .model import Model
from .simulator import Divergence

LAGS = 25
WARMUP = 50
SIGHTINGS = 3
LEVEL = 0.01
WORSE = 1.05  # times the baseline's RMSE
UNSTABLE = 3.0  # deviations of the output


@dataclass(frozen=True, eq=False, repr=False)
class Validation:
    """Free-run scores, each a number for one output or (outputs,), and residual tests.

    A run that diverges scores an infinite RMSE. The residuals are one-step prediction errors that
    allow for the noise in the training record, so a right model leaves them white.
    """

    rmse: Array
    fit: Array  #: 100 (1 − RMSE / standard deviation)
    baseline_rmse: Array
    baseline_fit: Array
    warmup: int  #: samples that start each run and are not scored
    autocorrelation: Array  #: (lags 1 to L, outputs)
    cross_correlation: Array  #: (lags −L to L, outputs, inputs): of residual(t) with u(t − lag)
    autocorrelation_band: float  #: a white residual stays inside at every lag 99% of the time
    cross_correlation_band: Array  #: (outputs, inputs), likewise
    data: Data  #: the records, end to end
    simulated: Array
    baseline_simulated: Array
    notes: tuple[str, ...]
    _runs: tuple[Model, list[slice]]  # the model, and the stretches that it ran along
    closed_loop_rmse: Array | None = None  #: of the replay, where a controller was given
    closed_loop_fit: Array | None = None
    replayed: Array | None = None

    @property
    def white(self) -> bool:
        """Whether the residuals' autocorrelation stays within its band."""
        return bool((abs(self.autocorrelation) <= self.autocorrelation_band).all())

    @property
    def independent(self) -> bool:
        """Whether the residuals are uncorrelated with past inputs. Feedback shows at other lags."""
        past = self.cross_correlation[len(self.autocorrelation) + 1 :]
        return bool((abs(past) <= self.cross_correlation_band).all())

    @cached_property
    def band(self) -> Array | None:
        """(2, N) or (2, N, outputs): the free run's 95% band for a measurement, if it has one."""
        (model, spans), data = self._runs, self.data
        if model.uncertainty is None or not np.isfinite(self.rmse).all():
            return None
        run, widths = self.simulated.reshape(data.Y.shape), np.full(data.Y.shape, np.nan)
        for span in spans:
            history = data.Y[span][: max(self.warmup, model.memory)]
            widths[span] = half_width(model, data.U[span], history, run[span], 0.95, noise=True)
        return squeeze(np.array([run - widths, run + widths]))

    @property
    def within_band(self) -> float:
        """The share of the scored measurements that the :attr:`band` holds; NaN without one."""
        if self.band is None:
            return np.nan
        (low, high), y = self.band, self.data.y.copy()
        for span in self._runs[1]:
            y[span][: self.warmup] = np.nan
        return float(np.mean((low <= y) & (y <= high), where=np.isfinite(y + low)))

    def scores(self) -> dict[str, list[Any]]:
        """The free-run scores as a table.

        Returns
        -------
        dict
            Columns by their labels, with a row for each output.
        """
        columns = {
            "RMSE": self.rmse,
            "fit %": self.fit,
            "linear RMSE": self.baseline_rmse,
            "linear fit %": self.baseline_fit,
        }
        if self.closed_loop_fit is not None:
            columns["closed-loop fit %"] = self.closed_loop_fit
        named: dict[str, list[Any]] = {"output": list(self.data.outputs)}
        return named | {label: np.atleast_1d(value).tolist() for label, value in columns.items()}

    def residual_verdict(self) -> str:
        """What the residual tests found.

        :meta private:
        """
        past = "uncorrelated with past inputs."
        if not self.independent:
            past = "correlated with past inputs: some of the response is not modelled."
        return f"The one-step residuals are {'white' if self.white else 'not white'}, and {past}"

    def heading(self) -> str:
        """What was scored.

        :meta private:
        """
        return f"Free run over {len(self.data):,} samples, scored after the first {self.warmup}."

    def __repr__(self) -> str:
        return "\n".join(
            [self.heading(), table_text(self.scores()), *self.notes, self.residual_verdict()]
        )

    def plot(self, ax: Any = None) -> Any:
        """Draw the free run in its band, beside the measurement and the baseline.

        Parameters
        ----------
        ax : axes, one for each output, optional

        Returns
        -------
        ndarray of axes
        """
        from ..plotting.panels import axes_for, trace

        data = self.data
        axes = axes_for(ax, len(data.outputs), 1, wide=True)
        for o, (axis, name) in enumerate(zip(axes, data.outputs, strict=True)):
            lines = {"measured": data.Y[:, o]}
            for label, fit, run in (
                ("linear", self.baseline_fit, self.baseline_simulated),
                ("model", self.fit, self.simulated),
            ):
                label += f": free-run fit {np.atleast_1d(fit)[o]:.1f}%"
                lines[label] = run.reshape(data.Y.shape)[:, o]
            if self.replayed is not None and self.closed_loop_fit is not None:
                label = f"closed-loop replay: fit {np.atleast_1d(self.closed_loop_fit)[o]:.1f}%"
                lines[label] = self.replayed.reshape(data.Y.shape)[:, o]
            band = None if self.band is None else self.band.reshape(2, *data.Y.shape)[..., o]
            trace(axis, data.time, data.dt, name, lines, band)
        return axes

    def plot_residuals(self, ax: Any = None) -> Any:
        """Draw the autocorrelations and the cross-correlations, with their 99% bands.

        Parameters
        ----------
        ax : two axes, optional

        Returns
        -------
        ndarray of axes
        """
        from ..plotting.panels import axes_for, correlations

        outputs, inputs, lags = self.data.outputs, self.data.inputs, len(self.autocorrelation)
        axes = axes_for(ax, 1, 2)
        own = dict(zip(outputs, self.autocorrelation.T, strict=True))
        correlations(axes[0], np.arange(1, lags + 1), own, self.autocorrelation_band, "itself")
        pairs = [f"{y} with {u}" for y in outputs for u in inputs]
        cross = dict(zip(pairs, self.cross_correlation.reshape(2 * lags + 1, -1).T, strict=True))
        band = self.cross_correlation_band.max()
        correlations(axes[1], np.arange(-lags, lags + 1), cross, band, "the input")
        return axes


def validate(
    model: Model,
    data: Records,
    warmup: int | None = None,
    *,
    controller: Any = None,
    reference: Any = None,
) -> Validation:
    """Score a model's free run on one or several records, beside its linear baseline.

    Parameters
    ----------
    model : any model
    data : Data, or a list of them
    warmup : int, optional
        How many outputs of each unbroken stretch start the run and are not scored. The default is
        50, or a tenth of a shorter record, and more for a long delay or a high order.
    controller : a python-control system, optional
        Replay the closed loop with it too. Its inputs are the errors r − y, or the references and
        then the outputs. It starts bumplessly, and keeps to limits that the logged inputs show.
    reference : (N,) or (N, outputs), or a list of them for a list of records
        The logged set point, which a controller needs.

    Returns
    -------
    Validation

    Examples
    --------
    >>> scores = sid.validate(model, data)
    >>> print(scores.fit > scores.baseline_fit, scores.white)
    True True
    """
    if (controller is None) != (reference is None):
        raise TypeError("a closed-loop replay needs both controller and reference")
    screened = [without_codes(record) for record in model.matched(data)]
    records, notes = [own for own, _ in screened], [note for _, own in screened for note in own]
    if warmup is None:
        warmup = max(_warmup(own, max(map(len, records))) for own in (model, model.baseline))
    as_count(warmup, "warmup (the model's memory)", model.memory)
    longer = max(model, model.baseline, key=lambda candidate: candidate.memory)
    offsets = np.cumsum([0, *map(len, records)])
    spans = [
        slice(offset + span.start, offset + span.stop)
        for offset, record in zip(offsets, records, strict=False)
        for span in longer.spans(record, max(warmup, longer.memory) + 1)
    ]
    U, Y = np.vstack([r.U for r in records]), np.vstack([r.Y for r in records])
    scored, residuals = np.full((2, *Y.shape), np.nan)
    for span in spans:
        scored[span][warmup:] = Y[span][warmup:]
        residuals[span][warmup:] = model.innovations(U[span], Y[span])[warmup:]
    known = ~np.isnan(scored)
    if known.sum(axis=0).min() < 2:
        raise ValueError(f"too few samples to score after a warm-up of {warmup}")

    runs, errors = [], []
    for candidate, name in ((model, "The model"), (model.baseline, "The linear baseline")):
        run = np.full(Y.shape, np.nan)
        cautions = []
        try:
            for span in spans:
                history = Y[span][: max(warmup, candidate.memory)]
                run[span], caution = candidate.simulation(U[span], history)
                cautions += [caution] if caution else []
            errors.append(np.sqrt(np.nanmean((scored - run) ** 2, axis=0)))
        except Divergence as error:
            notes.append(f"{name}: {error}.")
            errors.append(np.full(Y.shape[1], np.inf))
        notes += [f"{name}: {caution}." for caution in cautions[:1]]
        runs.append(squeeze(run))
    if np.log(errors[0] + 1e-150).mean() > np.log(WORSE * errors[1] + 1e-150).mean():
        notes.append(
            "On this record the model is worse than its own linear baseline: prefer "
            "model.baseline, or identify again from a record like this one."
        )
    replayed = None
    if controller is not None:
        from .replay import Loop

        loop, R = Loop(model, controller, U), _references(reference, data, records)
        replayed = np.full(Y.shape, np.nan)
        for span in spans:
            replayed[span] = loop.replayed(U[span], Y[span], R[span], max(warmup, 1))
        missed = np.nan_to_num(abs(scored - replayed), nan=np.inf).clip(0, MAX_MAGNITUDE)
        errors.append(np.sqrt(np.mean(missed**2, axis=0, where=known)))
        if (errors[2] > UNSTABLE * np.nanstd(scored, axis=0)).any():
            notes.append("The replay runs away: the model is not stable under this controller.")
    fits = [100 * (1 - error / (np.nanstd(scored, axis=0) + 1e-150)) for error in errors]
    rows = known.all(axis=1) & (abs(residuals) < MAX_MAGNITUDE).all(axis=1)
    if not rows.any():  # the predictor diverged, and predicts nothing of the outputs
        residuals, rows = np.nan_to_num(scored), known.any(axis=1)
    own, cross, band, cross_band = residual_tests(residuals[rows], U[rows])
    return Validation(
        rmse=squeeze(errors[0])[()],
        fit=squeeze(fits[0])[()],
        baseline_rmse=squeeze(errors[1])[()],
        baseline_fit=squeeze(fits[1])[()],
        warmup=warmup,
        autocorrelation=own,
        cross_correlation=cross,
        autocorrelation_band=band,
        cross_correlation_band=cross_band,
        data=Data(U, Y, records[0].dt, model.inputs, model.outputs),
        simulated=runs[0],
        baseline_simulated=runs[1],
        notes=tuple(notes),
        _runs=(model, spans),
        closed_loop_rmse=None if replayed is None else squeeze(errors[2])[()],
        closed_loop_fit=None if replayed is None else squeeze(fits[2])[()],
        replayed=None if replayed is None else squeeze(replayed),
    )


def _warmup(model: Model, samples: int) -> int:
    """Enough to show each state a few times over, once the delayed inputs are known."""
    more = min(SIGHTINGS * len(model.system.states), samples // 5)
    return max(min(WARMUP, samples // 10), model.memory + more)


def _references(reference: Any, data: Records, records: list[Data]) -> Array:
    """(N, outputs), end to end."""
    parts = [reference] if isinstance(data, Data) else list(reference)
    parts = [as_columns(part, "reference", len(records[0].outputs)) for part in parts]
    if list(map(len, parts)) != list(map(len, records)):
        raise ValueError("reference must have a value for each sample of each record")
    return np.vstack(parts)


def residual_tests(residuals: Array, U: Array) -> tuple[Array, Array, float, Array]:
    """The auto- and cross-correlations of (N, outputs) residuals, and their bands."""
    rows, lags = len(U), int(np.clip(len(U) // 4, 1, LAGS))
    own = np.array([correlation(e, e, lags) for e in residuals.T])
    drive = np.array([correlation(u, u, lags) for u in U.T])
    cross = np.array([[correlation(e, u, lags) for u in U.T] for e in residuals.T])
    # Bonferroni's correction over the lags, and Bartlett's variance for coloured signals.
    band = -ndtri(LEVEL / 2 / lags / len(own)) / np.sqrt(rows)
    cross_band = -ndtri(LEVEL / 2 / lags / len(own) / len(drive)) / np.sqrt(rows)
    cross_band *= np.sqrt((own @ drive.T).clip(1))
    return own[:, lags + 1 :].T, cross.transpose(2, 0, 1), float(band), cross_band
