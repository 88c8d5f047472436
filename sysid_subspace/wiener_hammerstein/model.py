"""The model: an input filter, a static nonlinearity and an output filter."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from .._arrays import Array
from ..dynamics import writing
from ..dynamics.initial_state import Start
from ..dynamics.model import Model, Section
from ..dynamics.system import System
from ..regression.nonlinearity import Nonlinearity
from ..signals.data import Records
from ..signals.lags import lag_name
from ..structure.wording import Table, plural, table_text
from .rational import Filter


@dataclass(frozen=True, eq=False, repr=False)
class WienerHammerstein(Model):
    """y = output_filter(nonlinearity(input_filter(u))). Its rho is the hidden signal.

    The data cannot share gain, offset and delay among the blocks, so by convention each filter's
    impulse response has unit norm with its largest sample positive, the nonlinearity holds the
    gain and the offset, and the output filter holds the delay.
    """

    family: ClassVar[str] = "wiener-hammerstein"

    front: Filter  #: the input filter as ``b`` and ``a`` for ``scipy.signal.lfilter``
    back: Filter  #: the output filter likewise, without the delay
    delay: int
    nonlinearity: Nonlinearity
    offset: float  #: added to y; zero unless the output filter blocks constants
    adequate: bool  #: False where the residual shows that the plant is not of this form
    trials: Table  #: the error to be expected of each form
    rho_sample: Array
    linear: Model | None  #: the baseline, where that is another model

    @property
    def input_filter(self) -> Any:
        """A ``control.TransferFunction``."""
        return self._transfer_function(self.front)

    @property
    def output_filter(self) -> Any:
        """A ``control.TransferFunction``, with the delay."""
        return self._transfer_function(self._delayed)

    @property
    def orders(self) -> tuple[tuple[int, int], tuple[int, int]]:
        """The degrees ((nb, na), (nb, na)) of the two filters, without the delay."""
        return self.front.orders, self.back.orders

    @property
    def form(self) -> str:
        """One of "linear", "static", "Wiener", "Hammerstein" and "Wiener-Hammerstein"."""
        return form_of(self.front, self.back, len(self.nonlinearity.functions) > 0)

    @property
    def memory(self) -> int:
        return len(self.system.states)

    @property
    def baseline(self) -> Model:
        return self.linear or self

    @property
    def rho_names(self) -> list[str]:
        return ["rho"]

    @property
    def _delayed(self) -> Filter:
        return Filter(np.pad(self.back.b, (self.delay, 0)), self.back.a)

    def _transfer_function(self, block: Filter) -> Any:
        import control

        return control.tf(*_one_length(block), self.dt)

    @cached_property
    def system(self) -> System:
        return cascade(self.front, self.nonlinearity, self._delayed, self.offset)

    def _start(self, U: Array, Y: Array) -> Start:
        state = self._resting_state(U[0]) if self.memory else np.zeros(0)
        return Start(0, state, np.diag(self.coverage.scale[:-1]))

    def verdict(self) -> str:
        if not self.adequate:
            return (
                "The plant is not of Wiener-Hammerstein form: the residual still depends "
                f"nonlinearly on the past. Try identify(). The nearest model is {self.form}."
            )
        return {
            "linear": "A linear plant: no nonlinearity was found.",
            "static": "A static nonlinearity, with no filter on either side.",
            "Wiener": "A Wiener plant: a filter, then a static nonlinearity.",
            "Hammerstein": "A Hammerstein plant: a static nonlinearity, then a filter.",
            "Wiener-Hammerstein": "A Wiener-Hammerstein plant: filter, nonlinearity, filter.",
        }[self.form]

    def equations(self) -> str:
        (u,), (y,) = self.inputs, self.outputs
        level = self.offset * self.back.a.sum()
        return "\n".join(
            [
                _difference_equation(self.front, u, "rho", 0.0),
                *writing.function(self.nonlinearity, ["rho(t)"], ["f(t)"]),
                _difference_equation(self._delayed, "f", y, level),
            ]
        )

    def evidence(self) -> str:
        return table_text(self.trials)

    def shape(self) -> list[str]:
        lines = [f"f is {self.nonlinearity!r}."] if len(self.nonlinearity.functions) else []
        for name, block in (("input", self.front), ("output", self.back)):
            if not block.is_gain:
                zeros, poles = map(plural, block.orders, ("zero", "pole"), strict=True)
                lines.append(f"The {name} filter has {zeros} and {poles}.")
        return lines

    def facts(self) -> dict[str, Any]:
        return {
            "form": self.form,
            "adequate": self.adequate,
            "orders": self.orders,
            "delay": self.delay,
            "input_filter": {"b": self.front.b.tolist(), "a": self.front.a.tolist()},
            "output_filter": {"b": self._delayed.b.tolist(), "a": self.back.a.tolist()},
            "f": repr(self.nonlinearity),
            "evidence": self.trials,
        }

    def plot(self, ax: Any = None) -> Any:
        """Draw f, and the filters' gain and phase.

        Parameters
        ----------
        ax : three axes, optional
            With one axes, f is drawn alone.

        Returns
        -------
        ndarray of axes, or the one that was given
        """
        from ..plotting.panels import axes_for

        if ax is not None and np.size(ax) == 1:
            return self.plot_f(ax)
        axes = axes_for(ax, 1, 3)
        self.plot_f(axes[0]), self.plot_filters(axes[1:])
        return axes

    def plot_f(self, ax: Any = None) -> Any:
        """Draw f against the hidden signal, above a histogram of where the record went.

        Parameters
        ----------
        ax : axes, optional

        Returns
        -------
        axes
        """
        from ..dynamics.analysis.pictures import nonlinearity

        return nonlinearity(ax, self.nonlinearity, self.rho_sample[:, None], ["rho"], ["f"])[0]

    def plot_filters(self, ax: Any = None) -> Any:
        """Draw both filters' Bode diagrams.

        Parameters
        ----------
        ax : two axes, optional

        Returns
        -------
        ndarray of axes
        """
        from scipy.signal import freqz

        from ..plotting.panels import bode

        cycles = np.geomspace(min(1e-3, 10 / self.coverage.samples), 0.499, 1500)
        blocks = {"input filter": self.front, "output filter": self._delayed}
        responses = {name: freqz(f.b, f.a, 2 * np.pi * cycles)[1] for name, f in blocks.items()}
        return bode(ax, cycles, self.dt, responses)

    def sections(self, data: Records) -> list[Section]:
        convention = (
            "Each filter's impulse response has unit norm; f holds the gain and the offset, "
            "and the output filter holds the delay."
        )
        evidence = "A block is kept only where it clearly lowers the error to be expected."
        return [
            Section(
                "f against rho",
                "The grey bars show where the training record went.",
                draw=self.plot_f,
            ),
            Section("The filters", convention, draw=self.plot_filters),
            Section("Equations", fixed=self.equations()),
            Section("Evidence for the form", evidence, table_text(self.trials)),
        ]


def form_of(front: Filter, back: Filter, bends: bool) -> str:
    if not bends:
        return "linear"
    return (
        "-".join(["Wiener"] * (not front.is_gain) + ["Hammerstein"] * (not back.is_gain))
        or "static"
    )


def _difference_equation(block: Filter, source: str, result: str, constant: float) -> str:
    inputs = [(factor, lag_name(source, lag)) for lag, factor in enumerate(block.b)]
    earlier = [(-factor, lag_name(result, lag)) for lag, factor in enumerate(block.a) if lag]
    return writing.equation(lag_name(result, 0), [*earlier, *inputs, (constant, "")])


def _one_length(block: Filter) -> tuple[Array, Array]:
    size = max(len(block.b), len(block.a))
    return np.pad(block.b, (0, size - len(block.b))), np.pad(block.a, (0, size - len(block.a)))


def _realisation(block: Filter) -> Array:
    """[[A, B], [C, D]] in the transposed direct form that lfilter uses."""
    b, a = _one_length(block)
    n = len(b) - 1
    output = np.append(np.eye(1, n)[0], b[0])
    return np.vstack([np.column_stack([np.eye(n, k=1), b[1:]]) - np.outer(a[1:], output), output])


def cascade(front: Filter, f: Nonlinearity, back: Filter, offset: float) -> System:
    first, second = _realisation(front), _realisation(back)
    n, m = len(first) - 1, len(second) - 1
    into_first = np.delete(np.eye(n + m + 1), slice(n, n + m), axis=0)
    return System(
        linear=np.vstack([first[:n] @ into_first, np.pad(second[:, :m], ((0, 0), (n, 1)))]),
        injection=np.pad(second[:, m:], ((n, 0), (0, 0))),
        selection=first[n:] @ into_first,
        offset=np.append(np.zeros(n + m), offset),
        f=f,
        states=[f"input_filter[{i}]" for i in range(n)] + [f"output_filter[{i}]" for i in range(m)],
    )
