"""Table 1 and each M: the paper's value, ours for one draw of the noise, and the spread."""

import textwrap
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from .._arrays import Array, as_count
from .._runtime import progress
from ..structure.decomposition import Decomposition
from ..structure.local import pointwise
from ..structure.methods import decompose
from ..structure.subspaces import subspace_angle
from ..structure.wording import plural, table_text
from .experiments import ESTIMATES, TABLE_1, TANH, Experiment, for_figure_3

METHODS = {"hessian": "ours, paper's method", "evidence": "ours, default method"}
MAX_SEEDS = 1000
WIDTH = 96  # of a paragraph
BENDS = 0, 0.1, 1, 2, 4  # the values of a in the sine variant


class Run(NamedTuple):
    """One method on one draw."""

    free: Decomposition  # with the dimension left to the method
    M: Array  # at the paper's dimension


def results(seeds: int) -> Iterator[str]:
    """One block of text after another. "Ours" is seed 0; a spread is over seeds 0 and up."""
    if as_count(seeds, "seeds", 1) > MAX_SEEDS:
        raise ValueError(f"{seeds:,} seeds pass the limit of {MAX_SEEDS:,}")
    yield _block(
        "Leith, Leithead and Murray-Smith (2006), made again",
        "Each plant has an input r and an output y, and is nonlinear only in a few combinations "
        "of their samples z, rho = M z. The task is to find M and its number of rows, the "
        "dimension, from a simulated record.",
        "The paper shows one random draw of each record, so no number can match exactly. Ours "
        "are for the first draw (seed 0), and a spread is the median [10%, 90%] over "
        f'{plural(seeds, "draw")}. The paper\'s method is decompose(method="hessian"), and '
        'the default is method="evidence".',
    )
    for experiment in ESTIMATES:
        runs: dict[str, list[Run]] = {method: [] for method in METHODS}
        with progress(experiment.title, seeds) as bar:
            for seed in range(seeds):
                for method in METHODS:
                    runs[method].append(_run(experiment, seed, method))
                bar.update()
        yield _estimates(experiment, runs)
        if experiment is TANH:
            yield _table_1([run.free for run in runs["hessian"]])
    yield _uniformity(seeds)


def _run(experiment: Experiment, seed: int, method: str) -> Run:
    rows, q = experiment.rows(seed), len(experiment.printed)
    free = decompose(rows, method=method)
    held = free if free.dimension == q else decompose(rows, dimension=q, method=method)
    return Run(free, held.M)


def _estimates(experiment: Experiment, runs: dict[str, list[Run]]) -> str:
    rows = _matrix_rows("paper", experiment.printed, experiment, {})
    for method, draws in runs.items():
        angles = [subspace_angle(run.M, experiment.truth) for run in draws]
        counts = np.bincount([run.free.dimension for run in draws])
        found = [f"{q} ({n} of {plural(len(draws), 'draw')})" for q, n in enumerate(counts) if n]
        more = {"spread": _spread(angles), "dimension found": ", ".join(found)}
        rows += _matrix_rows(METHODS[method], draws[0].M, experiment, more)
    return _block(experiment.title, experiment.description, rows)


def _matrix_rows(
    source: str, M: Array, experiment: Experiment, more: dict[str, str]
) -> list[dict[str, Any]]:
    """A line of the table for each row of M, in the paper's order of columns."""
    shown = M[:, ::-1] * np.sign(M[0, 1]) if experiment.plant.y_lags else M
    # Adding zero turns −0 into 0.
    first, *others = (" ".join(f"{entry + 0:7.4f}" for entry in row) for row in shown.round(4))
    angle = f"{subspace_angle(M, experiment.truth):.2f}"
    head = {"source": source, "M": first, "degrees off": angle, **more}
    return [head, *({"M": row} for row in others)]


def _table_1(draws: list[Decomposition]) -> str:
    def trial(found: Decomposition, dimension: int) -> dict[str, Any]:
        """The test of one dimension; empty if the procedure stopped before it."""
        lines = zip(*found.trials.values(), strict=True)
        trials = (dict(zip(found.trials, line, strict=True)) for line in lines)
        return next((one for one in trials if one["dimension"] == dimension), {})

    rows = []
    for dimension, (misfit, threshold) in TABLE_1.items():
        tests = [test for found in draws if (test := trial(found, dimension))]
        ours = trial(draws[0], dimension)
        rows += [
            {
                "dimension": str(dimension),
                "source": "paper",
                "misfit": f"{misfit:.2f}",
                "threshold": str(threshold),
                "verdict": "rejected" if misfit > threshold else "accepted",
            },
            {
                "dimension": str(dimension),
                "source": "ours",
                "misfit": f"{ours['-2 ln eta_bar']:.2f}",
                "threshold": f"{ours['chi2(rank)']:.0f}",
                "verdict": ours["verdict"],
                "spread of the misfit": _spread([test["-2 ln eta_bar"] for test in tests]),
            },
        ]
    return _block(
        "Table 1: how many directions does example (i) need?",
        "The misfit, -2 ln eta_bar, measures the curvature that a dimension leaves unexplained. "
        "A dimension is rejected if its misfit passes the 1% point of a chi-squared distribution.",
        rows,
        "The verdicts are the paper's: one direction is enough, and a linear model is not. The "
        "numbers are not. Our thresholds are lower because the paper counts a degree of freedom "
        "for each sample and direction, 300 and 600, and we count only those that the data inform. "
        "Our misfits are several times lower, by more than they vary between draws, and we have "
        "not found why.",
    )


def _uniformity(seeds: int) -> str:
    rows = []
    with progress("Uniformity", len(BENDS) * seeds) as bar:
        for a in BENDS:
            checks = []
            for seed in range(seeds):
                data = for_figure_3(a).rows(seed)
                found = decompose(data, dimension=1)
                checks.append(pointwise(data, decomposition=found, points=data.Z[:1]))
                bar.update()
            seen = sum(not check.uniform for check in checks)
            rows.append(
                {
                    "a": f"{a:g}",
                    "p-value, first draw": f"{checks[0].p_value:.2g}",
                    "bend detected (p < 0.01)": f"in {seen} of {plural(seeds, 'draw')}",
                }
            )
    return _block(
        "Section 4 and Figure 3: does one M fit the whole region?",
        "The sine variant, rho = r - sin(a y) / a, on 1,000 samples. At a = 0 rho is r - y, so one "
        "M fits and a detection is a false alarm. As a grows, rho bends and no one M fits. The "
        "paper judges this by eye; the test is ours.",
        rows,
    )


def _spread(values: list[float]) -> str:
    low, middle, high = np.percentile(values, [10, 50, 90])
    return f"{middle:.2f} [{low:.2f}, {high:.2f}]"


def _block(title: str, *parts: str | list[dict[str, Any]]) -> str:
    """An underlined title, then paragraphs and tables. A table's rows may leave cells out."""
    texts = []
    for part in parts:
        if isinstance(part, str):
            texts.append(textwrap.fill(part, WIDTH, break_on_hyphens=False))
        else:
            labels = dict.fromkeys(label for row in part for label in row)
            table = {label: [row.get(label, "") for row in part] for label in labels}
            texts.append(textwrap.indent(table_text(table), "  "))
    return f"{title}\n{'-' * len(title)}\n" + "\n\n".join(texts)
