"""The signal-flow graph that every model is run as, and the derivatives of its runs."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import accumulate, pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from .._arrays import Array
from .._cores import free_workers, in_parallel

UNMEASURED = np.empty((0, 0))
SHARED_ROWS = 2000  # a thread is woken for no fewer samples
SHARED_COLUMNS = 48  # nor for fewer derivatives, since each thread repeats the run itself


@dataclass(frozen=True)
class Layout:
    """How many signals of each kind there are, and where they lie: x, u, 1, rho, w, y, e."""

    states: int
    inputs: int
    directions: int
    channels: int
    outputs: int

    @cached_property
    def edges(self) -> tuple[int, ...]:
        """Where each kind of signal ends."""
        counts = self.states, self.inputs, 1, self.directions, self.channels
        return tuple(accumulate(map(int, (*counts, self.outputs, self.outputs))))

    @cached_property
    def size(self) -> int:
        return self.edges[-1]

    @cached_property
    def x(self) -> slice:
        return slice(0, self.edges[0])

    @cached_property
    def u(self) -> slice:
        return slice(*self.edges[0:2])

    @cached_property
    def v(self) -> slice:
        """The states and the inputs together."""
        return slice(0, self.edges[1])

    @cached_property
    def one(self) -> int:
        return self.edges[1]

    @cached_property
    def rho(self) -> slice:
        return slice(*self.edges[2:4])

    @cached_property
    def w(self) -> slice:
        return slice(*self.edges[3:5])

    @cached_property
    def y(self) -> slice:
        return slice(*self.edges[4:6])

    @cached_property
    def e(self) -> slice:
        return slice(*self.edges[5:7])

    @property
    def predictions(self) -> Array:
        """What to ask of :meth:`FlowGraph.run` for the predictions, which are no signals."""
        return np.arange(-self.outputs, 0)


class Derivatives(NamedTuple):
    """The parameters of a graph to differentiate by.

    Each is an entry of the matrix, or a number in f's table whose function adds to one channel.
    """

    rows: Array = np.zeros(0, dtype=np.uint32)  # the signal that each acts on
    #: the entry's column, or the count of signals plus the number's place in the flattened table.
    #: A width is taken by its logarithm.
    sources: Array = np.zeros(0, dtype=np.uint32)


class FlowGraph(NamedTuple):
    """Signals that are each a weighted sum of earlier ones, by the rows of a sparse matrix.

    Each w also gets its channel of f(rho). The rows of e give the predictions, and e itself is the
    measurement less that, or zero without one. The rows of x give the next state.
    """

    layout: Layout
    ends: Array
    columns: Array
    entries: Array
    table: Array  # of f, as ``Nonlinearity.table``

    @classmethod
    def of(cls, layout: Layout, matrix: Array, table: Array, kept: Any = False) -> FlowGraph:
        """From a square matrix. Entries under the mask ``kept`` get a place even if zero."""
        rows, columns = np.nonzero((matrix != 0) | kept)
        ends = np.searchsorted(rows, np.arange(len(matrix) + 1)).astype(np.uint32)
        return cls(layout, ends, columns.astype(np.uint32), matrix[rows, columns], table)

    @property
    def packed(self) -> tuple[Any, ...]:
        return *self[1:], self.layout.edges

    def run(
        self, X: Array, spans: Array, U: Array, measured: Array, wanted: Array
    ) -> tuple[Array, Array]:
        """From each state X[i] through the samples spans[i], in turn.

        Gives the ``wanted`` signals, (N, wanted), and the state after each span.
        """
        from .kernels import run

        X, recorded = np.array(X, float, order="C"), np.empty((len(U), len(wanted)))
        drive = *self.packed, _plain(U), _plain(measured)

        def run_spans(own: slice) -> None:
            run(*drive, spans[own], X[own], wanted, recorded)

        in_parallel(run_spans, _shares(spans[:, 0], len(U)))
        return recorded, X

    def jacobians(
        self,
        X: Array,
        spans: Array,
        U: Array,
        measured: Array,
        scale: Array,
        by: Derivatives,
        block: int,
        dtype: DTypeLike = float,
    ) -> Iterator[tuple[slice, Array]]:
        """The predictions' derivatives times ``scale``, for ``block`` samples at a time.

        Each is (samples, outputs, parameters + states): the last columns are by the initial state
        of the span that a sample lies in. The spans must follow on from each other.
        """
        from .kernels import sensitivities, zeros

        layout, U, measured, scale = self.layout, _plain(U), _plain(measured), _plain(scale)
        size = len(by.rows) + layout.states
        restarts, X = _restarts(spans, len(U)), _plain(X)

        # The columns are independent, so each worker carries some of them along the whole run.
        shares = min(free_workers(), size // SHARED_COLUMNS) if len(U) >= SHARED_ROWS / 4 else 1
        cuts = [*range(0, len(by.rows), -(-size // max(shares, 1)) or 1)] or [0]
        like, carried = np.empty((0, 0, 0), dtype), []
        for begin, end in pairwise([*cuts, size]):
            own = Derivatives(by.rows[begin:end], by.sources[begin:end])
            signals = np.zeros(layout.size + self.table.size)
            ds = zeros(layout.size + layout.states, end - begin, like)
            carried.append((*own, begin, end, signals, ds))

        def fill(rows: slice, J: Array, share: tuple[Any, ...]) -> None:
            drive = U[rows], measured[rows], restarts[rows], X, scale[rows]
            sensitivities(*self.packed, *drive, *share, J)

        for first in range(0, len(U), block):
            rows = slice(first, min(first + block, len(U)))
            J = np.empty((rows.stop - first, layout.outputs, size), dtype)
            in_parallel(partial(fill, rows, J), carried)
            yield rows, J

    def adjoint(self, spans: Array, gradients: Array, known: Array, forcing: Array) -> Array:
        """The derivatives of Σ ``forcing`` · predictions by a push on each row, (N, signals)."""
        from .kernels import adjoint

        L = np.zeros((len(forcing), self.layout.size))
        L[:, self.layout.e] = forcing
        matrix, restarts = self[1:4], _restarts(spans, len(L))
        adjoint(*matrix, self.layout.edges, _plain(gradients), _plain(known), restarts, L)
        return L


def whole(count: int) -> Array:
    """The spans of a single run through ``count`` samples."""
    return np.array([[0, count]])


def _shares(begins: Array, rows: int) -> list[slice]:
    """Spans that begin at these rows, in about equal groups for the free workers."""
    if rows < 2 * SHARED_ROWS or (count := min(free_workers(), rows // SHARED_ROWS)) == 1:
        return [slice(0, len(begins))]
    cuts = {int(abs(begins - rows * share / count).argmin()) for share in range(count)}
    return [slice(*ends) for ends in pairwise(sorted({*cuts, len(begins)}))]


def _restarts(spans: Array, count: int) -> Array:
    restarts = np.full(count, -1)
    restarts[spans[:, 0]] = np.arange(len(spans))
    return restarts


def _plain(array: Array) -> Array:
    """In the one memory layout that the kernels are compiled for."""
    return (
        array if array.flags.carray and array.dtype == float else np.array(array, float, order="C")
    )
