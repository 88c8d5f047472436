"""Table 1 and each M: the paper's value, ours for one seed, and the spread over many."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from .._arrays import Array, as_count
from .._runtime import progress
from ..structure.decomposition import Decomposition
from ..structure.local import pointwise
from ..structure.methods import decompose
from ..structure.subspaces import subspace_angle
from ..structure.wording import cell_text, table_text
from .experiments import ESTIMATES, TABLE_1, TANH, Experiment, for_figure_3

METHODS = "hessian", "evidence"
MAX_SEEDS = 1000


def results(seeds: int) -> Iterator[str]:
    """One block of text after another. "Ours" is seed 0; a spread is over seeds 0 and up."""
    if as_count(seeds, "seeds", 1) > MAX_SEEDS:
        raise ValueError(f"{seeds:,} seeds pass the limit of {MAX_SEEDS:,}")
    yield (
        "Leith, Leithead and Murray-Smith (2006), made again.\n"
        f'"Ours" is seed 0. A spread is the median [10%, 90%] over {seeds} seeds.\n'
        '"hessian" is the paper\'s procedure, and "evidence" this package\'s default.'
    )
    for experiment in ESTIMATES:
        runs: dict[str, list[tuple[Decomposition, Array]]] = {method: [] for method in METHODS}
        with progress(experiment.title, seeds) as bar:
            for seed in range(seeds):
                for method in METHODS:
                    runs[method].append(_estimate(experiment, seed, method))
                bar.update()
        if experiment is TANH:
            yield _table_1(
                [found for found, _ in runs["hessian"]], [found for found, _ in runs["evidence"]]
            )
        yield _estimates(experiment, runs)
    yield _uniformity(seeds)


def _estimate(experiment: Experiment, seed: int, method: str) -> tuple[Decomposition, Array]:
    """The decomposition with the dimension left free, and M at the paper's dimension."""
    rows, q = experiment.rows(seed), len(experiment.printed)
    found = decompose(rows, method=method)
    return found, (found if found.dimension == q else decompose(rows, dimension=q, method=method)).M


def _spread(values: Any) -> str:
    low, middle, high = np.percentile(values, [10, 50, 90])
    return f"{middle:.3g} [{low:.3g}, {high:.3g}]"


def _table_1(hessian: list[Decomposition], evidence: list[Decomposition]) -> str:
    def column(runs: list[Decomposition], label: str, dimension: int) -> list[Any]:
        tables = (
            dict(zip(run.trials["dimension"], run.trials[label], strict=True)) for run in runs
        )
        return [table[dimension] for table in tables if dimension in table] or [np.nan]

    rows = [
        {
            "dimension": dimension,
            "paper": printed,
            "paper's chi2": threshold,
            "ours": column(hessian[:1], "-2 ln eta_bar", dimension)[0],
            "spread": _spread(column(hessian, "-2 ln eta_bar", dimension)),
            "rank": column(hessian[:1], "rank", dimension)[0],
            "chi2(rank)": column(hessian[:1], "chi2(rank)", dimension)[0],
        }
        for dimension, (printed, threshold) in TABLE_1.items()
    ]
    gains = [
        f"direction {q}: {cell_text(values[0])}, spread {_spread(values)}"
        for q in (1, 2)
        if (values := column(evidence, "log evidence gained", q))
    ]
    return (
        f"Table 1: -2 ln eta_bar against the dimension, in example (i)\n{_text(rows)}\n"
        f"The default method's log evidence for {'; for '.join(gains)}."
    )


def _estimates(experiment: Experiment, runs: dict[str, list[tuple[Decomposition, Array]]]) -> str:
    feedback = experiment.printed.shape[1] == 2

    def row(source: str, M: Array) -> dict[str, Any]:
        shown = M[:, ::-1] * np.sign(M[0, 1]) if feedback else M
        matrix = "; ".join(
            " ".join(f"{entry + 0:7.4f}" for entry in line) for line in shown.round(4)
        )
        return {
            "source": source,
            "M": f"[{matrix}]",
            "degrees off": f"{subspace_angle(M, experiment.truth):.3g}",
        }

    rows = [row("paper", experiment.printed) | {"spread": None, "dimensions found": None}]
    for method, results in runs.items():
        counts = np.bincount([found.dimension for found, _ in results])
        rows.append(
            row(f"ours, {method}", results[0][1])
            | {
                "spread": _spread([subspace_angle(M, experiment.truth) for _, M in results]),
                "dimensions found": ", ".join(f"{q} in {n}" for q, n in enumerate(counts) if n),
            }
        )
    columns = "(r, y); angles are from r - y" if feedback else "r(t), ..., r(t-3)"
    return f"{experiment.title}: M over {columns}\n{_text(rows)}"


def _uniformity(seeds: int) -> str:
    rows = []
    with progress("Uniformity", 5 * seeds) as bar:
        for a in (0, 0.1, 1, 2, 4):
            p_values = []
            for seed in range(seeds):
                data = for_figure_3(a).rows(seed)
                check = pointwise(
                    data, decomposition=decompose(data, dimension=1), points=data.Z[:1]
                )
                p_values.append((check.p_value, check.uniform))
                bar.update()
            alarms = sum(not uniform for _, uniform in p_values)
            rows.append(
                {
                    "a": f"{a:g}",
                    "p-value, ours": p_values[0][0],
                    "one M is rejected in": f"{alarms} of {seeds}",
                }
            )
    title = "Section 4: does one direction fit the sine variant? (1,000 samples; a = 0 is tanh)"
    return f"{title}\n{_text(rows)}"


def _text(rows: list[dict[str, Any]]) -> str:
    return table_text({label: [row[label] for row in rows] for label in rows[0]})
