"""The default method: grow M one direction at a time, while evidence and held-out rows agree."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from .._arrays import Array, spread
from .._runtime import progress
from ..regression.expansion import Expansion
from ..regression.functions import AXIS, curve
from ..regression.held_out import FOLDS, compare, correlation_time, rms, robust_deviation
from ..regression.varpro import CLEAR_EVIDENCE, ROUND, Fit, Rows, enriched, fit, pruned
from .starts import candidate_directions

MAX_DIMENSION = 12
FIRST_ROWS = 2000  # the search starts on this many rows
GROWTH = 8  # and goes on with this many times more
FINEST = 1e-4  # of the linear fit's error: finer detail is not modelled, even without noise

GROSS = 8  # robust deviations: Gaussian noise never gets so far
LEAST_DEVIATION = 100  # times the finest detail: f's own misfit on exact data makes no outliers
RHO_SHIFT = 0.1  # of rho's deviation: a row that this explains lies on a flank of f
LEAST_KEPT = 0.8  # of the rows; if more stand out, the fit is wrong and not the rows
OUTLIER_PASSES = 4
SETTLED = 20  # the passes end once no more than one in so many outliers changes

STARTS, STARTS_WHEN_LONG = 4, 2  # for a new direction; with many rows, the first is seldom wrong
LONG = 10 * FIRST_ROWS
TRIAL_KNOTS, TRIAL_ITERATIONS = 8, 2  # a coarse fit is enough to rank the starts
RIVALS = 3  # times that the fit without the new direction may catch up
LOOK_AHEAD = 2  # directions
OVERWHELMING = 10  # times the gain that chance brings: no cross-validation is needed
CURVE_PARAMETERS = 10  # about the degrees of freedom of one output's curve


def linear_fit(rows: Rows) -> Fit:
    return fit(rows, Expansion.linear(np.zeros((1 + len(rows.X), len(rows.Y)))))


def _inliers(rows: Rows, current: Fit) -> Array:
    """The mask of rows that are no gross outliers, or would be none after a slight shift of rho."""
    shape, residuals = current.expansion, current.residuals(rows)
    least = np.sqrt(rows.floor)[:, None] * (LEAST_DEVIATION if shape.dimension else 1)
    excess = abs(residuals - np.median(residuals, axis=1)[:, None])
    excess -= GROSS * np.maximum(robust_deviation(residuals), least)
    far = np.flatnonzero((excess > 0).any(axis=0))
    rho = (shape.W @ rows.X[:, far]).T
    shifts = RHO_SHIFT * np.vstack([np.eye(shape.dimension), -np.eye(shape.dimension)])
    reach = [abs(shape.f.values(rho + shift) - shape.f.values(rho)).T for shift in shifts]
    excess[:, far] -= np.max(reach, axis=0) if reach else 0
    near = (excess <= 0).all(axis=0)
    return near if near.mean() > LEAST_KEPT else np.ones(len(rows), dtype=bool)


def without_outliers(rows: Rows, current: Fit, turn: bool = True) -> tuple[Fit, Array]:
    """A fit with f enriched, on all rows but gross outliers, and the mask of those rows.

    Where some rows stand out, f also gets the chance to reach them all, so that the tail of a real
    nonlinearity is not taken for outliers.
    """

    def settled(kept: Array) -> tuple[Fit, Array]:
        for remaining in reversed(range(OUTLIER_PASSES)):
            trial = enriched(rows[kept], fit(rows[kept], current.expansion, 2 * ROUND, turn), turn)
            found = _inliers(rows, trial)
            if not remaining or (found != kept).sum() <= (~kept).sum() // SETTLED:
                break
            kept = found
        return trial, kept

    def robust_loss(result: tuple[Fit, Array]) -> float:
        residuals = result[0].residuals(rows)
        scale = robust_deviation(residuals) + np.sqrt(rows.floor)[:, None]
        return float(np.sum(np.log(scale) + np.log1p((residuals / (2 * scale)) ** 2)))

    kept = _inliers(rows, current)
    cautious = settled(kept)
    if cautious[1].all() or not current.expansion.dimension:
        return cautious
    return min(cautious, settled(np.ones(len(rows), dtype=bool)), key=robust_loss)


def detrended(rows: Rows, kept: Array | None = None) -> tuple[Rows, Array]:
    """What the linear fit to the ``kept`` rows leaves of Y, and that fit's coefficients."""
    kept = np.ones(len(rows), dtype=bool) if kept is None else kept
    linear = np.zeros((1 + len(rows.X), len(rows.Y)))
    for _ in range(2):  # the second pass removes the first one's rounding
        step = linear_fit(rows[kept])
        linear += step.expansion.coefficients
        rows = replace(rows, Y=step.residuals(rows))
    return replace(rows, floor=rows.floor + FINEST**2 * rows.Y[:, kept].var(axis=1)), linear


def widened(
    rows: Rows, current: Fit, hints: Array, rng: np.random.Generator, always: bool = False
) -> Fit:
    """The best fit with one more direction. A hopeless one is optimised only if ``always``."""
    residuals = replace(rows, Y=current.residuals(rows))
    blank = linear_fit(residuals)

    def along(direction: Array, iterations: int) -> Fit:
        functions = curve(AXIS, direction[None] @ rows.X, TRIAL_KNOTS)
        return fit(residuals, blank.expansion.widened(direction, functions), iterations)

    count = STARTS if len(rows) <= LONG else STARTS_WHEN_LONG
    starts = candidate_directions(rows.X, residuals.Y, hints, count, rng)
    best = max(
        (along(start, TRIAL_ITERATIONS) for start in starts), key=lambda trial: trial.evidence
    )
    # Hopeless: it does not even win back half of BIC's penalty on the direction.
    hopeless = best.evidence - blank.evidence < -len(rows.X) * np.log(len(rows)) / 4
    if hopeless and not always:
        evidence = current.evidence + best.evidence - blank.evidence
        return replace(current, evidence=evidence)
    direction = along(best.expansion.W[0], ROUND).expansion.W[0]
    functions = curve(AXIS, direction[None] @ rows.X)
    return fit(rows, current.expansion.widened(direction, functions), 3 * ROUND)


@dataclass
class Search:
    """The state of one search. ``hints`` are unit rows worth trying as directions."""

    hints: Array
    rng: np.random.Generator
    wanted: int | None = None
    most: int = MAX_DIMENSION
    trials: dict[int, dict[str, Any]] = field(default_factory=dict)

    def run(self, rows: Rows) -> tuple[Fit, Array]:
        """The final fit, and the mask of the rows that it was made on."""
        most = min(len(rows.X), self.most) if self.wanted is None else self.wanted
        sizes = [len(rows)]
        while sizes[0] > 2 * FIRST_ROWS:
            sizes.insert(0, max(sizes[0] // GROWTH, FIRST_ROWS))
        order = self.rng.permutation(len(rows))
        current = linear_fit(rows[np.sort(order[: sizes[0]])])
        self.trials[0] = _trial(None, None, "the start")
        with progress("Searching directions") as bar:
            for size in sizes:
                some = rows[np.sort(order[:size])]
                current, kept = without_outliers(some, current)
                while current.expansion.dimension < most:
                    bar.update()
                    wider = self._grown(some[kept], current, last=size == len(rows))
                    if wider is None and not kept.all():  # f may live in the "outliers" alone
                        wider = self._grown(some, fit(some, current.expansion), trusted=False)
                    if wider is None:
                        break
                    current, kept = without_outliers(some, wider)
        return pruned(rows[kept], current), kept

    def _grown(
        self, rows: Rows, current: Fit, last: bool = False, trusted: bool = True
    ) -> Fit | None:
        """A fit with one more direction, if that direction passes its tests."""
        q = current.expansion.dimension + 1
        forced = self.wanted is not None and last
        if not forced and (rms(current.residuals(rows)) ** 2 < rows.floor).all():
            self.trials[q] = _trial(None, None, "nothing left to explain")
            return None
        for _ in range(RIVALS):
            wider = widened(rows, current, self.hints, self.rng, forced)
            if q == 1 or wider.evidence < current.evidence + CLEAR_EVIDENCE:
                break
            # The gain may come from more basis functions rather than from the new direction.
            narrowed = wider.expansion.narrowed(rows.X[:, spread(len(rows), FIRST_ROWS)])
            rival = fit(rows, narrowed, ROUND)
            current = max(current, rival, key=lambda trial: trial.evidence)
            if wider.evidence > current.evidence + CLEAR_EVIDENCE:
                break
        gain, t, verdict = wider.evidence - current.evidence, None, "too little evidence"
        if forced:
            verdict = "given"
        elif gain > CLEAR_EVIDENCE:
            if not (trusted and _overwhelming(rows, current, wider)):
                comparison = compare(*self._cross_validated(rows, current), np.sqrt(rows.floor))
                t = comparison.t
            verdict = "kept" if t is None or comparison.significant else "fails on held-out rows"
            if verdict != "kept" and trusted and self._leads_on(rows, current, wider):
                verdict = "kept with the next"
        accepted = verdict.startswith(("kept", "given"))
        if trusted or accepted:
            self.trials[q] = _trial(gain, t, verdict)
        return wider if accepted else None

    def _leads_on(self, rows: Rows, current: Fit, wider: Fit) -> bool:
        """Whether the next directions, which so far acted as noise, put this one beyond doubt."""
        for _ in range(min(LOOK_AHEAD, len(rows.X) - wider.expansion.dimension)):
            before, wider = wider, widened(rows, wider, self.hints, self.rng)
            if wider.evidence < before.evidence + CLEAR_EVIDENCE:
                return False
            if _overwhelming(rows, current, wider) and _overwhelming(rows, before, wider):
                return True
        return False

    def _cross_validated(self, rows: Rows, current: Fit) -> tuple[Array, Array]:
        """Residuals over contiguous folds, without and with a direction searched afresh in each."""
        without, with_new = [], []
        for fold in np.array_split(np.arange(len(rows)), FOLDS):
            estimation = rows[np.delete(np.arange(len(rows)), fold)]
            narrow = fit(estimation, current.expansion)
            without.append(narrow.residuals(rows[fold]))
            with_new.append(widened(estimation, narrow, self.hints, self.rng).residuals(rows[fold]))
        return np.hstack(without), np.hstack(with_new)


def _overwhelming(rows: Rows, narrow: Fit, wide: Fit) -> bool:
    """Whether a gain is far beyond what heavy tails and autocorrelation could fake."""
    before, after = narrow.residuals(rows), wide.residuals(rows)
    least = np.sqrt(rows.floor)
    gain = np.log((abs(before).mean(axis=1) + least) / (abs(after).mean(axis=1) + least)).sum()
    chance = (len(rows.X) + CURVE_PARAMETERS * len(rows.Y)) / 2
    return len(rows) * gain / correlation_time(after) > OVERWHELMING * chance


def _trial(gain: float | None, t: float | None, verdict: str) -> dict[str, Any]:
    return {"log evidence gained": gain, "held-out t": t, "verdict": verdict}
