"""A structure, a noise model and initial states on some data; and their optimisation."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from .._arrays import Array, spread
from ..regression.least_squares import Evaluation, minimise
from .data import EstimationData
from .gauss_newton import BLOCK, GaussNewton, precision_for_steps
from .noise import Noise
from .parameters import Parameters
from .predictor import Point, Predictor
from .structure import Structure

TOLERANCE = 2e-4  # a step that lowers the RMSE by a smaller share ends a fit
# The first damping is this share of the mean squared error, since a finer fit has narrower valleys.
DAMPING_SHARE, MOST_FIRST_DAMPING = 0.1, 1e-3
MOST_DAMPING = 1e-2  # that one optimisation takes over from the last
SLOPE_ROWS = 300
RUNAWAY = 1e8  # deviations: no coordinates are taken from a run that gets this far


@dataclass(eq=False)
class Fit:
    """Never changed once made: what follows from its fields is worked out on first use."""

    data: EstimationData
    plant: Structure
    noise: Noise
    starts: Array  # (spans, the plant's states)
    noise_starts: Array  # (spans, the noise model's states)
    stopped: str = "not fitted"
    damping: float | None = None
    # Of the optimisation that ended here:
    iterations: int = 0
    trials: int = 0

    @classmethod
    def of(cls, data: EstimationData, plant: Structure, noise: Noise) -> Fit:
        """Starting from the most likely states."""
        starts = plant.start_prior(data, data.rows[noise.spans(data)[:, 0]])[0]
        return cls(data, plant, noise, starts, np.zeros((len(starts), noise.states(data.outputs))))

    def on(self, data: EstimationData) -> Fit:
        """The same model on other samples, with its initial states fitted there.

        Where this run passed through those samples, they start from its states.
        """
        if data is self.data:
            return self
        fit, own = Fit.of(data, self.plant, self.noise), self.data.places[self.data.rows]
        places = data.places[data.rows[fit.spans[:, 0]]]
        rows = np.searchsorted(own, places).clip(0, len(own) - 1)
        is_known = (own[rows] == places) & np.isfinite(self.point.cost)
        starts = np.where(is_known[:, None], self.signals[rows, self.plant.layout.x], fit.starts)
        return replace(fit, starts=starts).optimised(5, "none")

    def having(self, plant: Structure, states: Array | None = None) -> Fit:
        """With another plant. ``states``, (rows, states), is its run, if its states are others."""
        starts = self.starts if states is None else states[self.spans[:, 0]]
        return Fit(self.data, plant, self.noise, starts, self.noise_starts)

    def under(self, noise: Noise) -> Fit:
        """With another noise model, and the plant's run and the levels as they were."""
        first, outputs = noise.spans(self.data)[:, 0], self.data.outputs
        plant = self.plant
        if not noise.corrects:
            plant = plant.having(plant.layout.x, plant.layout.e, 0)
        noise_starts = np.zeros((len(first), noise.states(outputs)))
        if noise.levels and self.noise.levels:
            span = np.searchsorted(self.spans[:, 0], first, side="right") - 1
            noise_starts[:, -outputs:] = self.noise_starts[span, -outputs:]
        return Fit(self.data, plant, noise, self.signals[first, plant.layout.x], noise_starts)

    def bare(self) -> Fit:
        """Without the runs and derivatives that this one holds on to."""
        fit = replace(self)
        fit.misfit, fit.variances, fit.parameters = self.misfit, self.variances, self.parameters
        return fit

    @cached_property
    def misfit(self) -> float:
        """The negative log likelihood of each error."""
        return self.point.misfit / self.data.counts.sum()

    @cached_property
    def variances(self) -> Array:
        return self.point.variances

    @cached_property
    def spans(self) -> Array:
        return self.noise.spans(self.data)

    @cached_property
    def parameters(self) -> int:
        """About how many the data must determine."""
        noise, outputs = self.noise, self.data.outputs
        gain = self.plant.gain_pattern.sum() if noise.corrects else 0
        ramp = 0 if noise.ramp is None else outputs
        starts = self.starts.size + self.noise_starts.size
        return int(self.plant.parameters + gain + noise.arma.size + ramp + starts)

    @cached_property
    def predictor(self) -> Predictor:
        return self._predictor("all")

    @cached_property
    def point(self) -> Point:
        return self._point(self.predictor)

    @cached_property
    def signals(self) -> Array:
        """(rows, signals): the run, in the plant's layout."""
        own, joint = self.plant.layout, self.predictor.parameters.joint.layout
        wanted = np.r_[own.x, joint.u.start : joint.u.start + own.inputs, joint.one : joint.size]
        return self.predictor.signals(self.point.theta, self.point.starts, wanted)

    @property
    def rho(self) -> Array:
        """(directions, rows)."""
        return self.signals[:, self.plant.layout.rho].T

    @cached_property
    def errors(self) -> Array:
        """(outputs, n). Those of an output with more gaps than others are repeated to fill n."""
        errors, present = self.point.errors.T, self.data.present.T > 0
        if present.all():
            return errors
        rows = zip(errors, present, strict=True)
        return np.array([np.resize(row[kept], int(self.data.counts.max())) for row, kept in rows])

    @cached_property
    def mean_gradient(self) -> Array:
        """Of the basis functions' sums along the run, (channels, directions)."""
        if not self.plant.dimension:
            return np.zeros((0, 0))
        return self.plant.f.gradients(self.rho.T[spread(len(self.data), SLOPE_ROWS)]).mean(axis=0)

    @cached_property
    def growth_rate(self) -> float:
        """The log of the largest pole's size, with f at its mean slope."""
        return self.plant.growth_rate(self.mean_gradient)

    @property
    def may_leak(self) -> bool:
        """Whether an integrator may become a slow pole. A rate of change cannot tell."""
        return not (self.noise.is_random_walk and self.plant.dimension)

    def _predictor(self, fitting: str) -> Predictor:
        return Predictor(self.data, Parameters(self.plant, self.noise, fitting, len(self.data)))

    def _point(self, predictor: Predictor) -> Point:
        starts = np.concatenate([self.starts, self.noise_starts], axis=1)
        return predictor.at(predictor.parameters.theta, starts)

    def _posed(self, fitting: str) -> tuple[Predictor, Point]:
        if fitting == "all":
            return self.predictor, self.point
        predictor = self._predictor(fitting)
        return predictor, self._point(predictor)

    def linearised(self, fitting: str = "all", whole: bool = False) -> GaussNewton:
        """The normal equations here. With ``whole``, they keep the Jacobian however large."""
        return GaussNewton(*self._posed(fitting), block=np.inf if whole else BLOCK)

    def adjoint(self, forcing: Array) -> Array:
        """As :meth:`FlowGraph.adjoint`, in the plant's layout."""
        own, joint = self.plant.layout, self.predictor.parameters.joint.layout
        gradients = self.plant.f.gradients(self.rho.T)
        pushes = self.predictor.parameters.graph.adjoint(
            self.spans, gradients, self.data.present, forcing
        )
        return pushes[:, np.r_[own.x, joint.u.stop - own.inputs : joint.size]]

    def optimised(self, iterations: int, fitting: str = "all", tolerance: float = TOLERANCE) -> Fit:
        """After damped Gauss–Newton steps in what ``fitting`` names: see :class:`Parameters`.

        A linear free run that is stable stays so, since it would follow no other record. Where the
        plant is known to be stable, no model may come near the limit.
        """
        if self.data.stable or fitting != "all":
            return self._minimum(iterations, fitting, tolerance, guarded=fitting == "all")
        fit = self._minimum(iterations, fitting, tolerance, guarded=False)
        is_plain = not (self.noise.filters or self.plant.dimension or self.plant.integrators)
        if is_plain and fit.growth_rate > 0 > self.growth_rate:
            return self._minimum(iterations, fitting, tolerance, guarded=True)
        return fit

    def _minimum(self, iterations: int, fitting: str, tolerance: float, guarded: bool) -> Fit:
        predictor, start = self._posed(fitting)
        first = np.fmin(DAMPING_SHARE * start.variances.min(), MOST_FIRST_DAMPING)
        least_gain, damping = (
            tolerance * self.data.counts.sum(),
            min(self.damping or first, MOST_DAMPING),
        )

        def evaluate(point: Point) -> Evaluation:
            cost = point.cost
            if guarded and cost < start.cost:
                rate = predictor.parameters.at(point.theta).plant.growth_rate(self.mean_gradient)
                if rate > max(2 * self.data.slowest_decay, self.growth_rate):
                    cost = np.inf
            return cost, lambda: GaussNewton(
                predictor, point, least_gain, precision_for_steps(point)
            )

        best = minimise(start, evaluate, predictor.moved, iterations, least_gain, damping)
        predictor, states = predictor.around(best.point), self.plant.layout.states
        plant, noise = predictor.parameters.plant, predictor.parameters.noise
        starts = best.point.starts[:, :states], best.point.starts[:, states:]
        fit = Fit(
            self.data,
            plant,
            noise,
            *starts,
            best.stopped,
            best.damping,
            best.iterations,
            best.trials,
        )
        if fitting == "all":
            fit.predictor, fit.point = predictor, best.point
        return fit

    def conditioned(self) -> Fit:
        """The same model, in coordinates that suit the optimiser and the priors."""
        if not abs(self.signals).max() < RUNAWAY:
            return self
        fit = self.plant.conditioned(self)
        return replace(fit, stopped=self.stopped, damping=self.damping)
