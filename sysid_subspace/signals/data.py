"""One record of inputs and outputs."""

from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._arrays import Array, as_columns, as_names, squeeze

Names = str | Sequence[str] | None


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
    """

    U: Array  #: the inputs, always (N, channels)
    Y: Array  #: the outputs, always (N, channels)
    dt: float
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]

    def __init__(
        self,
        u: ArrayLike,
        y: ArrayLike,
        dt: float = 1.0,
        inputs: Names = None,
        outputs: Names = None,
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
        vars(self).update(U=U, Y=Y, dt=dt, inputs=inputs, outputs=outputs)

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
        """Seconds from the first sample, or sample numbers where ``dt`` is True."""
        return np.arange(len(self)) * float(self.dt)

    @classmethod
    def from_frame(
        cls,
        frame: Any,
        inputs: Any,
        outputs: Any,
        time: str | int | None = None,
        dt: float | None = None,
    ) -> "Data":
        """A record from the columns of a pandas DataFrame, by the rules of :func:`read`."""
        from .tables import Table

        return cls(*Table.of_frame(frame).signals(inputs, outputs, time, dt))

    @classmethod
    def from_response(cls, response: Any) -> "Data":
        """A record from one trace of a python-control ``TimeResponseData``."""
        if response.u is None or response.ntraces > 1:
            raise ValueError("the response must hold one trace, with its inputs")
        steps = np.diff(response.t)
        if len(steps) == 0 or not np.allclose(steps, steps.mean(), rtol=1e-6, atol=0):
            raise ValueError("the response's time points are not evenly spaced")
        u, y = (signal.reshape(-1, len(response.t)).T for signal in (response.u, response.y))
        return cls(u, y, float(steps.mean()), response.input_labels, response.output_labels)

    def __len__(self) -> int:
        return len(self.Y)

    def __getitem__(self, samples: slice) -> "Data":
        if not isinstance(samples, slice):
            raise TypeError("a record is cut with a slice of samples, such as data[:1000]")
        step = samples.step or 1
        if step < 0 or len(self.Y[samples]) == 0:
            raise ValueError(f"{samples} picks nothing, in time order, of {len(self)} samples")
        dt = self.dt if self.dt is True else self.dt * step
        return Data(self.U[samples], self.Y[samples], dt, self.inputs, self.outputs)

    def __repr__(self) -> str:
        clock = "counted in samples (no sampling time given)"
        if self.dt is not True:
            clock = f"every {self.dt:.6g} s"
        missing = int(np.isnan(np.hstack([self.U, self.Y])).any(axis=1).sum())
        return (
            f"Record of {len(self):,} samples, {clock}: "
            f"{', '.join(self.inputs)} -> {', '.join(self.outputs)}"
            + (f"; {missing:,} samples lie in gaps" if missing else "")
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
        if abs(record.dt / first.dt - 1) > 0.01:
            raise ValueError(f"the records' dt differ by more than 1%: {first.dt}, {record.dt}")
    return records


def stretches(values: Array) -> list[slice]:
    """The unbroken runs of rows, in (N, channels) values, that hold no NaN."""
    edges = np.flatnonzero(np.diff(~np.isnan(values).any(axis=1), prepend=False, append=False))
    return [slice(start, stop) for start, stop in edges.reshape(-1, 2).tolist()]


def require_variation(records: Sequence[Data]) -> None:
    """Refuse records in which some signal is missing throughout, or never moves."""
    values = np.vstack([np.hstack([record.U, record.Y]) for record in records])
    for name, column in zip(records[0].inputs + records[0].outputs, values.T, strict=True):
        known = column[~np.isnan(column)]
        if len(known) == 0:
            raise ValueError(f"{name} has no values: it is NaN throughout")
        if np.ptp(known) == 0:
            raise ValueError(f"{name} is constant, so nothing can be learnt from it")
