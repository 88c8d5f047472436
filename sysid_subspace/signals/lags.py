"""Lagged signals as rows of regressors. Lag k is the sample at t − k."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from .._arrays import Array, as_count, squeeze
from .data import Records, as_records

LagList = int | Iterable[int]
LagChoice = LagList | Mapping[str, LagList]
Lags = dict[str, list[int]]

MAX_LAG = 2000
MAX_REGRESSORS = 200
MAX_ENTRIES = 200_000_000


@dataclass(frozen=True, eq=False, repr=False)
class Regressors:
    """Rows z(t) beside the outputs y(t) that they are to explain."""

    Z: Array  #: (rows, p)
    Y: Array  #: (rows,) or (rows, outputs)
    names: list[str]  #: of the columns of Z
    outputs: tuple[str, ...]
    dropped: int  #: samples that gave no row, for lack of history or because of a gap

    def __repr__(self) -> str:
        return (
            f"{len(self.Z):,} rows ({self.dropped:,} dropped at starts and gaps): "
            f"{', '.join(self.names)} -> {', '.join(self.outputs)}"
        )


def regressors(data: Records, y_lags: LagChoice, u_lags: LagChoice) -> Regressors:
    """Arrange one or several records as a regression of y(t) on lagged signals.

    Parameters
    ----------
    data : Data or list of Data
        No row spans a gap or two records.
    y_lags, u_lags : int, list of int, or a mapping from signal names to those
        An integer n means lags 1..n of each output, or 0..n of each input. A list gives exactly
        those lags.

    Returns
    -------
    Regressors
        The columns of Z, (rows, p), hold outputs, then inputs, by signal, lags ascending.

    Examples
    --------
    >>> sid.regressors(sid.Data(np.arange(10), np.ones(10)), y_lags=2, u_lags=[1])
    8 rows (2 dropped at starts and gaps): y(t-1), y(t-2), u(t-1) -> y
    """
    records = as_records(data)
    first = records[0]
    lags = as_lags(y_lags, first.outputs, "y") | as_lags(u_lags, first.inputs, "u")
    signal, lag = columns(lags.values())
    samples = sum(map(len, records))
    check_size(samples, len(lag))
    memory = int(lag.max())
    blocks, targets = [], []
    for record in records:
        values = np.hstack([record.Y, record.U])
        gaps = np.concatenate([[0], np.isnan(values).any(axis=1).cumsum()])
        times = np.arange(memory, len(record))
        times = times[gaps[times + 1] == gaps[times - memory]]
        blocks.append(lagged(values, times, signal, lag))
        targets.append(record.Y[times])
    Z, Y = np.vstack(blocks), np.vstack(targets)
    if len(Z) == 0:
        raise ValueError(f"too few samples: lag {memory} needs {memory + 1} in a row with no gap")
    return Regressors(Z, squeeze(Y), column_names(lags), first.outputs, samples - len(Z))


def as_lags(choice: LagChoice, signals: Sequence[str], kind: str) -> Lags:
    """The ascending lags of each signal, where ``kind`` is "y" for outputs or "u" for inputs."""
    if not isinstance(choice, Mapping):
        return dict.fromkeys(signals, _expand(choice, kind))
    if set(choice) != set(signals):
        raise ValueError(
            f"{kind}_lags names {list(choice)}, but must name each of {list(signals)}; "
            "give [] to leave a signal out"
        )
    return {name: _expand(choice[name], kind) for name in signals}


def _expand(choice: LagList, kind: str) -> list[int]:
    first = 1 if kind == "y" else 0
    lags: Sequence[int]
    if isinstance(choice, Iterable):
        lags = sorted({as_count(lag, f"each lag in {kind}_lags", first) for lag in choice})
    else:
        lags = range(first, as_count(choice, f"{kind}_lags") + 1)
    if lags and lags[-1] > MAX_LAG:
        raise ValueError(f"{kind}_lags reaches {lags[-1]:,}; the limit is {MAX_LAG:,}")
    return list(lags)


def check_size(rows: int, width: int) -> None:
    """Refuse an empty table of regressors, or one past the limits, before it is built."""
    if width == 0:
        raise ValueError("there are no regressors: give at least one lag")
    if width > MAX_REGRESSORS:
        raise ValueError(f"{width:,} regressors are too many; the limit is {MAX_REGRESSORS}")
    if rows * width > MAX_ENTRIES:
        raise ValueError(
            f"{rows:,} rows of {width} regressors pass the limit of {MAX_ENTRIES:,} entries; "
            "use part of the record"
        )


def columns(lags: Iterable[Sequence[int]]) -> tuple[Array, Array]:
    """For each regressor, the position of its signal in ``lags``, and its lag."""
    pairs = [(signal, lag) for signal, chosen in enumerate(lags) for lag in chosen]
    signal, lag = np.array(pairs, dtype=np.int64).reshape(-1, 2).T.copy()
    return signal, lag


def column_names(lags: Lags) -> list[str]:
    return [lag_name(name, lag) for name, chosen in lags.items() for lag in chosen]


def lag_name(name: str, lag: int) -> str:
    return f"{name}(t-{lag})" if lag else f"{name}(t)"


def lagged(values: Array, times: Array, signal: Array, lag: Array) -> Array:
    """The rows z(t) at ``times``, from (N, signals) values. The first sample precedes itself."""
    Z = np.empty((len(lag), len(times)))
    for row, source, back in zip(Z, signal, lag, strict=True):
        row[:] = values[:, source].take(times - back, mode="clip")
    return Z.T
