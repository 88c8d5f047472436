"""One record of inputs and outputs."""

from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._arrays import Array, as_columns, as_names, squeeze
from .._runtime import READING

Names = str | Sequence[str] | None

_SPARSE = 0.55  # a signal with values in at most this share of the samples may be a slower one
DT_ROUNDING = 0.01  # sampling times that differ by a smaller share are the same


@dataclass(frozen=True, eq=False, init=False, repr=False)
class Data:
    """An evenly sampled record, in which NaN marks a gap. Slices by sample.

    Parameters
    ----------
    u, y : (N,) or (N, channels)
        Inputs and outputs. They are copied.
    dt : float or True
        The sampling time in seconds. True, as in python-control, counts in samples.
    inputs, outputs : str or list of str, optional
    notes : list of str, optional
        What was skipped or assumed in making the record. They are printed with it.
    resampled : bool
        Whether the signals were filtered without delay, which mixes later samples into each.

    Examples
    --------
    >>> data = sid.Data([0, 1, 1, 1], [0, 0, 0.5, 0.75], dt=0.1, inputs="volts", outputs="angle")
    >>> data[1:]
    Record of 3 samples, every 0.1 s: volts -> angle
    """

    U: Array  #: the inputs, always (N, channels)
    Y: Array  #: the outputs, always (N, channels)
    dt: float
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]
    notes: tuple[str, ...] = ()
    resampled: bool = False

    def __init__(
        self,
        u: ArrayLike,
        y: ArrayLike,
        dt: float = 1.0,
        inputs: Names = None,
        outputs: Names = None,
        *,
        notes: Sequence[str] = (),
        resampled: bool = False,
    ) -> None:
        U = as_columns(u, "u", _count(inputs), gaps=True).copy()
        Y = as_columns(y, "y", _count(outputs), gaps=True).copy()
        if len(U) != len(Y):
            raise ValueError(f"u has {len(U)} samples but y has {len(Y)}: the lengths must agree")
        if not isinstance(dt, Real) or not 0 < dt < np.inf:
            raise ValueError(f"dt must be a positive number of seconds, not {dt!r}")
        inputs, outputs = as_names(inputs, U.shape[1], "u"), as_names(outputs, Y.shape[1], "y")
        if shared := set(inputs) & set(outputs):
            raise ValueError(f"{shared.pop()!r} names both an input and an output")
        dt = True if dt is True else float(dt)
        notes = tuple(dict.fromkeys(notes))  # each is said once
        vars(self).update(U=U, Y=Y, dt=dt, inputs=inputs, outputs=outputs)
        vars(self).update(notes=notes, resampled=resampled)

    @property
    def u(self) -> Array:
        """The inputs: (N,) for one, (N, channels) for several."""
        return squeeze(self.U)

    @property
    def y(self) -> Array:
        """The outputs: (N,) for one, (N, channels) for several."""
        return squeeze(self.Y)

    @property
    def time(self) -> Array:
        """(N,): seconds from the first sample, or sample numbers where ``dt`` is True."""
        return np.arange(len(self)) * float(self.dt)

    @classmethod
    def from_frame(
        cls,
        frame: Any,
        inputs: Any,
        outputs: Any,
        time: str | int | None = None,
        dt: float | None = None,
        *,
        time_unit: str | float | None = None,
        resample: float | None = None,
    ) -> Data:
        """A record from the columns of a pandas DataFrame, by the rules of :func:`read`.

        Parameters
        ----------
        frame : pandas.DataFrame
            An index that has a name, or holds times, counts as a last column.
        inputs, outputs : a column or a list of them
            By name, or by 0-based number.
        time, dt, time_unit, resample : optional
            As in :func:`read`.

        Returns
        -------
        Data

        Examples
        --------
        >>> import pandas as pd
        >>> frame = pd.DataFrame({"time_ms": [0, 20, 40], "u": [0, 1, 1], "y": [0, 0, 0.5]})
        >>> sid.Data.from_frame(frame, "u", "y").dt
        0.02
        """
        from .assembly import Request, assemble
        from .tables import Table

        request = Request(inputs, outputs, time, dt, time_unit, resample)
        with READING:
            return assemble([Table.of_frame(frame)], request)

    @classmethod
    def from_response(cls, response: Any) -> Data:
        """A record from one trace of a python-control simulation.

        Parameters
        ----------
        response : control.TimeResponseData
            With its inputs, on evenly spaced times, as ``control.forced_response`` gives it.

        Returns
        -------
        Data
            With the response's names.
        """
        if response.u is None or response.ntraces > 1:
            raise ValueError("the response must hold one trace, with its inputs")
        steps = np.diff(response.t)
        if len(steps) == 0 or not np.allclose(steps, steps.mean(), rtol=1e-6, atol=0):
            raise ValueError("the response's time points are not evenly spaced")
        u, y = (signal.reshape(-1, len(response.t)).T for signal in (response.u, response.y))
        return cls(u, y, float(steps.mean()), response.input_labels, response.output_labels)

    def resample(self, dt: float) -> Data:
        """The record at another sampling time, filtered against aliasing.

        Inputs and outputs pass through the same filter, which has no delay, so the frequency
        response between them is kept. Gaps stay gaps. A signal that has a value only every so
        many samples is taken as logged at a slower rate.

        Parameters
        ----------
        dt : float
            The new sampling time in seconds, longer or shorter than the old one. For a record
            that counts in samples, a whole number of them.

        Returns
        -------
        Data
            It starts at the same instant.

        Examples
        --------
        >>> slow = sid.Data(np.zeros(1001), np.ones(1001), dt=0.001).resample(0.01)
        >>> len(slow), slow.dt
        (101, 0.01)
        """
        from .resampling import Signal, resampled

        time, counted = self.time, self.dt is True
        signals = [
            Signal(name, time, values, name in self.inputs) for name, values in self._signals()
        ]
        values, notes = resampled(signals, dt, counted)
        U, Y = np.hsplit(values, [len(self.inputs)])
        notes = [*self.notes, *notes]
        dt = True if counted else dt
        return Data(U, Y, dt, self.inputs, self.outputs, notes=notes, resampled=True)

    def plot(self, ax: Any = None) -> Any:
        """Draw each signal against time, inputs first, with gaps left blank.

        Parameters
        ----------
        ax : matplotlib axes, optional
            One for each signal, or a single one to divide up. By default, a new figure.

        Returns
        -------
        (signals,) array of axes
        """
        from ..plotting.records import Strip, strips

        signals = [
            Strip(name, self.time, values, "C1" if name in self.inputs else "C0")
            for name, values in self._signals()
        ]
        return strips(ax, signals, "sample" if self.dt is True else "time (s)")

    def _signals(self) -> list[tuple[str, Array]]:
        return list(zip(self.inputs + self.outputs, [*self.U.T, *self.Y.T], strict=True))

    def __len__(self) -> int:
        return len(self.Y)

    def __getitem__(self, samples: slice) -> Data:
        if not isinstance(samples, slice):
            raise TypeError("a record is cut with a slice of samples, such as data[:1000]")
        step = samples.step or 1
        if step < 0 or len(self.Y[samples]) == 0:
            raise ValueError(f"{samples} picks nothing, in time order, of {len(self)} samples")
        dt = self.dt if self.dt is True else self.dt * step
        cut = self.U[samples], self.Y[samples], dt, self.inputs, self.outputs
        return Data(*cut, notes=self.notes, resampled=self.resampled)

    def __repr__(self) -> str:
        clock = "counted in samples (no sampling time given)"
        if self.dt is not True:
            clock = f"every {self.dt:.6g} s"
        missing = int(np.isnan(np.hstack([self.U, self.Y])).any(axis=1).sum())
        return (
            f"Record of {len(self):,} samples, {clock}: "
            f"{', '.join(self.inputs)} -> {', '.join(self.outputs)}"
            + (f"; {missing:,} samples lie in gaps" if missing else "")
            + "".join(f"\n  {note}." for note in [*self.notes, *slow_signals(self._signals())])
        )


Records = Data | Sequence[Data]


def _count(names: Names) -> int | None:
    return None if names is None else 1 if isinstance(names, str) else len(names)


def as_records(data: Records) -> list[Data]:
    """One or several records as a list, checked to have the same signals and sampling time."""
    records: list[Any] = list(data) if isinstance(data, list | tuple) else [data]
    if not records or not all(isinstance(record, Data) for record in records):
        raise TypeError("expected a Data or a list of them; wrap arrays as Data(u, y)")
    first = records[0]
    for record in records[1:]:
        if (record.inputs, record.outputs) != (first.inputs, first.outputs):
            raise ValueError(f"the records have different signals: {first!r}; {record!r}")
        if abs(record.dt / first.dt - 1) > DT_ROUNDING:
            raise ValueError(f"the records' dt differ by more than 1%: {first.dt}, {record.dt}")
    return records


def stretches(values: Array) -> list[slice]:
    """The unbroken runs of rows, in (N, channels) values, that hold no NaN."""
    edges = np.flatnonzero(np.diff(~np.isnan(values).any(axis=1), prepend=False, append=False))
    return [slice(start, stop) for start, stop in edges.reshape(-1, 2).tolist()]


def slow_signals(signals: Sequence[tuple[str, Array]]) -> list[str]:
    """A note on each named signal that has a value only every so many samples."""
    notes = []
    for name, values in signals:
        known = np.flatnonzero(~np.isnan(values))
        if 2 < len(known) <= _SPARSE * len(values) and np.median(np.diff(known)) > 1:
            notes.append(
                f"{name} is empty in {1 - len(known) / len(values):.0%} of the samples, as if "
                "logged at a slower rate; resample brings all signals to one"
            )
    return notes


def require_variation(records: Sequence[Data]) -> None:
    """Refuse records in which some signal is missing throughout, or never moves."""
    values = np.vstack([np.hstack([record.U, record.Y]) for record in records])
    for name, column in zip(records[0].inputs + records[0].outputs, values.T, strict=True):
        known = column[~np.isnan(column)]
        if len(known) == 0:
            raise ValueError(f"{name} has no values: it is NaN throughout")
        if np.ptp(known) == 0:
            raise ValueError(f"{name} is constant, so nothing can be learnt from it")
