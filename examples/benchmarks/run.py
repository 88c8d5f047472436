"""Measure every figure in the docs, and print each table in Markdown.

Usage: python run.py [--write] [--runs N] [TABLE ...]

SYSID_DATA names the folder of public records, SYSID_PEERS a Python that has the peers, and
SYSID_JAX one that has jax-sysid. Tables that need one of them are skipped without it. --write
updates the tables in the docs.
"""

import argparse
import os
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

os.environ["OPENBLAS_NUM_THREADS"] = os.environ["OMP_NUM_THREADS"] = "1"

import cascades
import deployment
import disturbed
import dynamic_plants
import hidden_states
import intervals
import numpy as np
import paper_examples
import public_records
import servos
import static_maps
import timings

FIRST_SEED = 100_000  # the defaults were settled on seeds below 1,000


def each_seed(first, runs, function, *arguments):
    seeds = range(first, first + min(runs, int(os.environ.get("SYSID_RUNS", runs))))
    with ProcessPoolExecutor() as pool:
        return list(pool.map(function, seeds, *([argument] * runs for argument in arguments)))


def monte_carlo(case, runs, function, *arguments):
    """The share of runs for each yes-or-no result, and the median of each number."""
    results = each_seed(FIRST_SEED, runs, function, *arguments)
    row = {"case": case, "runs": len(results)}
    for key in results[0]:
        values = np.array([result[key] for result in results])
        row[key] = f"{100 * values.mean():.3g}%" if values.dtype == bool else np.median(values)
    return row


def accuracy():
    for correlated in (False, True):
        for rows, p in ((300, 6), (1000, 10), (1000, 20), (10_000, 20)):
            case = f"{rows:,} × {p}, {'correlated' if correlated else 'white'}"
            row = monte_carlo(case, 300, static_maps.accuracy, rows, p, correlated)
            yield row | {"ratio": row["angle"] / row["oracle's angle"]}


def breadth():
    return [monte_carlo(name, 100, static_maps.breadth, name) for name in static_maps.SHAPES]


def honesty():
    for noise in static_maps.NOISES:
        yield monte_carlo(f"linear, {noise}", 500, static_maps.honesty, noise)
    for noise in ("Gaussian", "1% outliers"):
        yield monte_carlo(f"0.05 rho², {noise}", 200, static_maps.honesty, noise, 0.05)


def paper():
    for number in ("i", "ii"):
        for method in ("hessian", "svd", "evidence"):
            yield monte_carlo(
                f"example ({number}), {method}", 100, paper_examples.example, number, method
            )


def uniformity():
    return [monte_carlo(f"a = {a}", 100, paper_examples.uniformity, a) for a in (0, 0.1, 1, 2, 4)]


def tanh_plant():
    for samples, runs in ((300, 100), (3000, 60), (30_000, 40)):
        yield monte_carlo(
            f"{samples:,} samples, output noise", runs, dynamic_plants.tanh_plant, samples
        )
    for samples in (300, 3000):
        yield monte_carlo(
            f"{samples:,} samples, process noise", 40, dynamic_plants.tanh_plant, samples, 0, 0.1
        )


def linear_plants():
    for name in dynamic_plants.INPUTS:
        yield monte_carlo(f"{name} input", 100, dynamic_plants.linear_plant, name)
    yield monte_carlo("wandering sensor", 60, dynamic_plants.linear_plant, "Gaussian", 1000, 0.03)
    for pole in (0.8, 1, 1.2):
        yield monte_carlo(f"closed loop, pole {pole}", 20, dynamic_plants.closed_loop, pole)


def random_plants():
    return [monte_carlo("random plants", 100, dynamic_plants.random_plant)]


def random_cascades():
    return [monte_carlo("random plants", 100, cascades.recovery)]


def hidden_state_plants():
    for place in hidden_states.PLACES:
        yield monte_carlo(place, 40, hidden_states.nonlinear_plant, place)
    yield monte_carlo("linear, order 1 to 20", 100, hidden_states.linear_plant)


def predictions():
    for noise in ("output error", "ARMAX"):
        yield monte_carlo(noise, 40, hidden_states.prediction, noise)


def disturbed_linear():
    return [monte_carlo(flaw, 40, disturbed.trial, flaw) for flaw in disturbed.FLAWS]


def disturbed_saturation():
    return [monte_carlo(flaw, 40, disturbed.trial, flaw, True) for flaw in disturbed.FLAWS]


def oversampling():
    return [monte_carlo(f"{n} times", 40, disturbed.oversampled, n) for n in (10, 100, 500)]


def servos_in_closed_loop():
    for case, sticks in {"with friction": True, "linear": False}.items():
        yield monte_carlo(case, 30, servos.trial, sticks)


def bands():
    return intervals.pooled(each_seed(FIRST_SEED, 210, intervals.trial))


def drone():
    for case, rows in {"whole": slice(None), "rows 1500:9000": slice(1500, 9000)}.items():
        yield {"case": case} | disturbed.drone(rows)


def records():
    for name in public_records.RECORDS:
        yield public_records.summary(name, each_seed(0, 5, public_records.scores, name))


TABLES = {  # each with the environment variables that it needs
    **dict.fromkeys([accuracy, breadth, honesty, paper, uniformity], ()),
    **dict.fromkeys([tanh_plant, linear_plants, random_plants, random_cascades], ()),
    **dict.fromkeys([hidden_state_plants, predictions, oversampling], ()),
    **dict.fromkeys([disturbed_linear, disturbed_saturation, servos_in_closed_loop, bands], ()),
    **dict.fromkeys([records, drone, deployment.estimator_on_tanks], ("SYSID_DATA",)),
    **dict.fromkeys([deployment.exported_code, deployment.deployed_speed], ()),
    **dict.fromkeys([deployment.estimator_accuracy, deployment.predictive_control], ()),
    **dict.fromkeys([timings.classroom, timings.many_records], ()),
    timings.wide_records: ("SYSID_DATA",),
    timings.neural_state_space: ("SYSID_DATA", "SYSID_JAX"),
    timings.gaussian_processes: ("SYSID_PEERS",),
    timings.polynomial_narx: ("SYSID_DATA", "SYSID_PEERS"),
    **dict.fromkeys([timings.interfaces, timings.start_up, timings.wide_maps, timings.scaling], ()),
}


def text(cell):
    if isinstance(cell, np.ndarray):
        return " / ".join(map(text, cell))
    if isinstance(cell, float):
        return f"{cell:,.0f}" if abs(cell) >= 1000 else f"{cell:.3g}"
    return str(cell)


def markdown(rows):
    labels = list(dict.fromkeys(label for row in rows for label in row))
    cells = [[text(row.get(label, "")) for label in labels] for row in rows]
    return "".join(f"| {' | '.join(line)} |\n" for line in [labels, ["---"] * len(labels), *cells])


def write(name, table):
    """Put a table between its marks in the docs."""
    for page in (Path(__file__).parents[2] / "docs").glob("*.md"):
        before, mark, rest = page.read_text("utf-8").partition(f"<!-- {name} -->\n")
        if mark:
            after = rest[rest.index("<!-- end -->") :]
            page.write_text(f"{before}{mark}\n{table}\n{after}", "utf-8")


if __name__ == "__main__":
    named = {table.__name__: table for table in TABLES}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("tables", nargs="*", metavar="TABLE", help=", ".join(named))
    parser.add_argument("--runs", help="at most this many runs of each case")
    parser.add_argument("--write", action="store_true")
    options = parser.parse_args()
    if options.runs:
        os.environ["SYSID_RUNS"] = options.runs
    for name in options.tables or named:
        if missing := [key for key in TABLES[named[name]] if key not in os.environ]:
            print(f"## {name}: skipped, for want of {' and '.join(missing)}\n")
            continue
        table = markdown(list(named[name]()))
        print(f"## {name}\n\n{table}", flush=True)
        if options.write:
            write(name, table)
