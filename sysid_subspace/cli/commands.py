"""What each command does."""

import csv
import json
import sys
from argparse import Namespace
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, TextIO

import numpy as np

import sysid_subspace as sid

from .._arrays import Array
from .._runtime import replacing
from ..dynamics.model import Model
from ..dynamics.validation import Validation, validate
from ..signals.data import Data


def demo(arguments: Namespace) -> None:
    _check_destinations([arguments.save, arguments.report], [])
    plant = sid.plants.tanh_feedback()
    data = plant.simulate(sid.excitation.gaussian(1500, 3**0.5, rng=0), noise=0.1, rng=0)
    if not arguments.json:
        print("The plant: y(t) = 0.5 tanh(rho) + 0.005 rho, where rho = u(t-1) - y(t-1).")
        print(
            "The record: 1,000 samples with noise of 0.1 on y, and 500 more to test on.\n",
            flush=True,
        )
    _present(arguments, sid.identify(data[:1000]), [data[1000:]], True, "The demo plant")


def identify(arguments: Namespace) -> None:
    _fit(
        arguments,
        lambda data: sid.identify(data, arguments.y_lags, arguments.u_lags, arguments.dimension),
    )


def wiener_hammerstein(arguments: Namespace) -> None:
    _fit(
        arguments,
        lambda data: sid.identify_wiener_hammerstein(data, arguments.orders, arguments.delay),
    )


def simulate(arguments: Namespace) -> None:
    from ..signals.files import tables_in

    path = arguments.file[0]
    _check_destinations([arguments.out], [arguments.model, path])
    model = sid.load(arguments.model)
    inputs, outputs = arguments.input or model.inputs, arguments.output or model.outputs
    tables = tables_in(path, arguments.sheet)
    if not arguments.output and not any(table.has(outputs) for table in tables.values()):
        outputs = ()
    record = _read(arguments, path, inputs, outputs, tables)[arguments.rows]
    if outputs:
        scores = validate(model, record, arguments.warmup)
        run = scores.simulated
    else:
        model.matched(Data(record.U, np.zeros((len(record), len(model.outputs))), record.dt))
        scores, run = None, model.simulate(record.U)
    run = run.reshape(len(record), -1)
    dt = model.dt if record.dt is True else record.dt
    if arguments.out:
        with (
            replacing(arguments.out) as temporary,
            temporary.open("w", newline="", encoding="utf-8") as file,
        ):
            _write_run(file, model.outputs, dt, run)
    if arguments.json:
        simulated = dict(zip(model.outputs, run.T.tolist(), strict=True))
        _print_json({"validation": scores and _scores(scores), "simulated": simulated})
    elif scores:
        print(scores)
    elif not arguments.out:
        _write_run(sys.stdout, model.outputs, dt, run)


def paper(arguments: Namespace) -> None:
    from ..paper.figures import FIGURES
    from ..paper.tables import results
    from ..plotting.panels import off_screen

    for block in results(arguments.seeds):
        print(block, end="\n\n", flush=True)
    folder = Path(arguments.figures)
    folder.mkdir(parents=True, exist_ok=True)
    for name, draw in FIGURES.items():
        with replacing(folder / f"{name}.png") as temporary:
            off_screen(draw).savefig(temporary, dpi=130)
    print(f"Figures 1 to 3 are in {folder}")


def _read(
    arguments: Namespace,
    path: str,
    inputs: Sequence[str],
    outputs: Sequence[str],
    tables: Any = None,
) -> Data:
    from ..signals.files import record_in, tables_in
    from ..signals.tables import NameOrIndex

    time = arguments.time and NameOrIndex(arguments.time)
    columns = ([NameOrIndex(name) for name in names] or None for names in (inputs, outputs))
    return record_in(
        tables or tables_in(path, arguments.sheet), Path(path).name, *columns, time, arguments.dt
    )


def _fit(arguments: Namespace, estimate: Callable[[list[Data]], Model]) -> None:
    _check_destinations([arguments.save, arguments.report], [*arguments.file, arguments.test])
    columns = arguments.input, arguments.output
    records = test = [_read(arguments, path, *columns)[arguments.rows] for path in arguments.file]
    if arguments.test:
        test = [_read(arguments, arguments.test, *columns)]
    elif arguments.hold_out:
        cuts = [round(len(record) * (1 - arguments.hold_out)) for record in records]
        test = [record[cut:] for record, cut in zip(records, cuts, strict=True)]
        records = [record[:cut] for record, cut in zip(records, cuts, strict=True)]
    if not arguments.json:
        print(*records, "", sep="\n", flush=True)
    title = ", ".join(Path(path).name for path in arguments.file)
    _present(arguments, estimate(records), test, test is not records, title)


def _present(
    arguments: Namespace, model: Model, test: list[Data], held_out: bool, title: str
) -> None:
    if arguments.save:  # first, so that no later error loses the model
        model.save(arguments.save)
    if not arguments.json:
        print(model, end="\n\n")
    scores = validate(model, test)
    if arguments.json:
        facts: dict[str, Any] = {
            "family": model.family,
            "verdict": model.verdict(),
            "notes": model.notes,
        }
        facts |= {
            "inputs": model.inputs,
            "outputs": model.outputs,
            "dt": None if model.dt is True else model.dt,
        }
        _print_json(
            facts | model.facts() | {"validation": _scores(scores) | {"held_out": held_out}}
        )
    else:
        print(scores)
        if not held_out:
            print("These are the fitted samples; --hold-out 0.3 or --test FILE scores fresh ones.")
    if arguments.report:
        sid.write_report(model, test, arguments.report, title, arguments.save, held_out)
    for path in filter(None, (arguments.save, arguments.report)):
        print(f"Wrote {path}", file=sys.stderr)


def _check_destinations(destinations: list[str | None], sources: list[str | None]) -> None:
    """Refuse, before the work, to write where that must fail or would destroy a file in use."""
    taken = [Path(source).resolve() for source in filter(None, sources)]
    for name in filter(None, destinations):
        path = Path(name).resolve()
        if path in taken:
            raise ValueError(f"{name} is named twice, and writing it would destroy the other")
        if path.is_dir() or not path.parent.is_dir():
            raise ValueError(f"cannot write {name}: it is a folder, or its folder does not exist")
        taken.append(path)


def _scores(scores: Validation) -> dict[str, Any]:
    numbers = {
        name: getattr(scores, name).tolist()
        for name in ("rmse", "fit", "baseline_rmse", "baseline_fit")
    }
    return numbers | {
        "warmup": scores.warmup,
        "white": scores.white,
        "independent": scores.independent,
        "notes": scores.notes,
    }


def _print_json(document: dict[str, Any]) -> None:
    strict = json.loads(json.dumps(document), parse_constant=lambda _: None)  # JSON has no NaN
    print(json.dumps(strict, indent=2))


def _write_run(file: TextIO, names: Sequence[str], dt: float, run: Array) -> None:
    writer = csv.writer(file, lineterminator="\n")
    # A spreadsheet would run a name that starts like a formula.
    labels = ["'" * name.lstrip().startswith(("=", "+", "-", "@")) + name for name in names]
    writer.writerow(["sample" if dt is True else "time (s)", *labels])
    writer.writerows([f"{t * dt:.12g}", *row] for t, row in enumerate(run.tolist()))
