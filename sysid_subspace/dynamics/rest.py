"""Where a model comes to rest."""

from dataclasses import dataclass

import numpy as np

from .._arrays import Array, squeeze
from .coverage import Coverage, within
from .system import System

# In deviations of the signals:
FAR_AWAY = 1e12  # a search that got this far found nothing
SETTLED = 1e-7  # a step of Newton's method, and a mismatch
SAME = 1e-4  # two rests
NEAR = 0.25  # a rest this close to a sample was visited

INTEGRATOR = 1e-6  # a pole nearer to 1 is one: rounding splits a double one by less
REMOTE = 3  # times as far from the record as another rest: the other is preferred
STEPS = 60
SHARES = 0.25 ** np.arange(8)  # of a step, which are tried at once
PROGRESS = 0.999  # of the squared mismatch: a step that leaves more ends a search


@dataclass(frozen=True, eq=False, repr=False)
class Equilibrium:
    """A point of rest. A single input, output or rho is a number."""

    state: Array  #: (states,), in the states of ``to_control()``
    u: Array  #: (inputs,)
    y: Array  #: (outputs,)
    rho: Array  #: (dimension,)
    stable: bool  #: whether the model returns to it under that constant input

    @classmethod
    def at(cls, system: System, v: Array) -> Equilibrium:
        """At a row v = [x, u].

        :meta private:
        """
        n = len(system.states)
        parts = v[n:], system.at(v[None])[0, n:], system.selection @ v
        u, y, rho = (squeeze(part)[()] for part in parts)
        return cls(v[:n], u, y, rho, bool((abs(poles_at(system, v[None])) < 1).all()))

    def __repr__(self) -> str:
        u, y = (np.array2string(np.asarray(value), precision=5) for value in (self.u, self.y))
        return f"{'Stable' if self.stable else 'Unstable'} equilibrium at u = {u}, y = {y}"


def poles_at(system: System, V: Array) -> Array:
    """(rows, states)."""
    x = system.layout.x
    return np.linalg.eigvals(system.jacobians(V @ system.selection.T)[:, x, x])


@dataclass(frozen=True, eq=False)
class Balance:
    """The equations of rest at given inputs, or at given outputs with the inputs free."""

    system: System
    coverage: Coverage
    of_output: bool

    @property
    def _scales(self) -> tuple[Array, Array]:
        """Of the equations, and of the unknowns."""
        scale = self.coverage.scale
        states = scale[self.system.layout.x]
        return (
            (np.append(states, self.coverage.y_scale), scale) if self.of_output else (states,) * 2
        )

    def mismatch(self, V: Array, values: Array) -> Array:
        wanted, scale = np.hstack([V[:, self.system.layout.x], values]), self._scales[0]
        return (self.system.at(V)[:, : len(scale)] - wanted[:, : len(scale)]) / scale

    def steps(self, V: Array, mismatch: Array) -> Array:
        """Newton's, for each row v. Where there is no single one, it is the shortest."""
        (rows, columns), system = self._scales, self.system
        jacobians = system.jacobians(V @ system.selection.T)[:, : len(rows), : len(columns)]
        jacobians[:, system.layout.x, system.layout.x] -= np.eye(len(system.states))
        jacobians = np.nan_to_num(jacobians * columns / rows[:, None], posinf=0, neginf=0)
        try:
            steps = np.linalg.solve(jacobians, -mismatch[..., None])
        except np.linalg.LinAlgError:
            steps = np.linalg.pinv(jacobians) @ -mismatch[..., None]
        result = np.zeros((*mismatch.shape[:-1], V.shape[1]))
        result[..., : len(columns)] = steps[..., 0] * columns
        return result

    def solved(self, V: Array, values: Array) -> Array:
        """The rest that each row v leads to, at that row of the values; NaN where there is none."""
        V, scale = V.copy(), self.coverage.scale
        if not self.of_output:
            V[:, self.system.layout.u] = values
        found, active = np.zeros(len(V), dtype=bool), np.arange(len(V))
        with np.errstate(all="ignore"):
            for _ in range(STEPS):
                own, wanted = V[active], values[active]
                error = self.mismatch(own, wanted)
                steps, sizes = self.steps(own, error), abs(own / scale).max(axis=1)
                left = abs(np.hstack([steps / scale, error])).max(axis=1)
                found[active] = (left < SETTLED * (1 + 1e-6 * sizes)) & (sizes < FAR_AWAY)
                trials = own + SHARES[:, None, None] * steps
                errors = self.mismatch(np.vstack(trials), np.tile(wanted, (len(SHARES), 1)))
                costs = np.nan_to_num((errors**2).sum(axis=1), nan=np.inf).reshape(len(SHARES), -1)
                gaining = costs.min(axis=0) < PROGRESS * (error**2).sum(axis=1)
                V[active[gaining]] = trials[costs.argmin(axis=0), range(len(own))][gaining]
                if not len(active := active[gaining & ~found[active]]):
                    break
        return np.where(found[:, None], V, np.nan)

    def rests(self, values: Array, however_slow: bool = False) -> list[Array]:
        """For each row of values, the distinct rests v that the record's points lead to.

        At a given input an integrator rests anywhere or nowhere, which counts as no rest. A pole
        too slow to settle within the record is an integrator for all we know, unless rests are
        wanted ``however_slow``.
        """
        coverage = self.coverage
        starts = coverage.points[: None if len(self.system.f.functions) else 1]
        V = self.solved(np.tile(starts, (len(values), 1)), values.repeat(len(starts), axis=0))
        found = []
        for own in V.reshape(len(values), len(starts), -1):
            own = own[np.isfinite(own).all(axis=1)]
            same = abs((own - own[:, None]) / coverage.scale).max(axis=2, initial=0) < SAME
            own = own[~np.tril(same, -1).any(axis=1)]
            if not self.of_output:
                slowest = abs(1 - poles_at(self.system, own)).min(axis=1, initial=1)
                own = own[slowest > (INTEGRATOR if however_slow else 1 / coverage.samples)]
            found.append(own)
        return found

    def preferred(self, V: Array, guess: Array | None = None) -> Array:
        """The rest nearest to a ``guess`` at the free signals, or those that the record visited.

        Rests within the range of rho hide those outside it, where f is a guess. So do those within
        the range of the signals, and those far nearer to a sample.
        """
        if len(V) < 2:
            return V
        system, inputs = self.system, self.system.layout.inputs
        terminals, visited = system.terminals(V), self.coverage.visited(system)
        scale = self.coverage.terminal_scale
        if guess is not None:
            free = slice(inputs) if self.of_output else slice(inputs, None)
            distances = np.linalg.norm((terminals[:, free] - guess) / scale[free], axis=1)
            return V[[distances.argmin()]]
        kept = np.ones(len(V), dtype=bool)
        for inside in (
            self.coverage.covers(V @ system.selection.T),
            within(terminals, visited.min(axis=0), visited.max(axis=0)),
        ):
            kept = kept & inside if (kept & inside).any() else kept
        distances = np.linalg.norm((terminals[:, None] - visited) / scale, axis=2).min(axis=1)
        return V[kept & (distances <= max(REMOTE * distances[kept].min(), NEAR))]


def resting_state(system: System, coverage: Coverage, u: Array) -> Array:
    """The state that a run starts from: a rest under u, or else the record's own start.

    Of several rests it is a stable one, nearest to that start.
    """
    balance = Balance(system, coverage, of_output=False)
    if not len(V := balance.preferred(balance.rests(u[None])[0])):
        return coverage.points[0, system.layout.x]
    if len(V) > 1 and (stable := (abs(poles_at(system, V)) < 1).all(axis=1)).any():
        V = V[stable]
    return V[abs((V - coverage.points[0]) / coverage.scale).sum(axis=1).argmin(), system.layout.x]


def only_rest(balance: Balance, V: Array, value: Array) -> Array:
    """The one row of V, or an error that says why there is none or how to choose."""
    name, other = ("y", "u") if balance.of_output else ("u", "y")
    if not len(V):
        hint = "" if balance.of_output else "it integrates, so give y instead, or "
        raise ValueError(
            f"no equilibrium at {name} = {squeeze(value)}: {hint}the model cannot rest there"
        )
    if len(V) > 1:
        points = "; ".join(repr(Equilibrium.at(balance.system, v)) for v in V)
        raise ValueError(
            f"several equilibria at {name} = {squeeze(value)}: {points}. "
            f"Give a guess at {other} to pick the nearest"
        )
    return V[0]
