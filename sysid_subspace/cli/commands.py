"""What each command does."""

import json
import sys
from argparse import Namespace
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

import sysid_subspace as sid

from .._arrays import as_count
from .._runtime import MODEL_FILE, PICTURE, REPORT_PAGE, replacing
from ..dynamics.analysis.description import Description
from ..dynamics.model import Model
from ..dynamics.validation import Validation, validate
from ..signals.data import Data
from .inputs import records_in, request
from .outputs import check_destinations, run_kind, write_run


def demo(arguments: Namespace) -> None:
    _check_results(arguments, [])
    plant = sid.plants.tanh_feedback()
    data = plant.simulate(sid.excitation.gaussian(1500, 3**0.5, rng=0), noise=0.1, rng=0)
    if not arguments.json:
        print("The plant: y(t) = 0.5 tanh(rho) + 0.005 rho, where rho = u(t-1) - y(t-1).")
        print(
            "The record: 1,000 samples with noise of 0.1 on y, and 500 more to test on.\n",
            flush=True,
        )
    _present(arguments, sid.identify(data[:1000]), [data[1000:]], True, "The demo plant")


def inspect(arguments: Namespace) -> None:
    from ..signals.files import tables_in
    from ..signals.overview import overview

    check_destinations([(arguments.plot, PICTURE)], [arguments.file], arguments.force)
    tables = tables_in(arguments.file, arguments.sheet)
    views = [
        overview(
            table, f"{table.source}, sheet {sheet}" if sheet else table.source, request(arguments)
        )
        for sheet, table in tables.items()
    ]
    print(*views, sep="\n\n")
    if arguments.plot:
        fullest = max(views, key=lambda view: sum(len(one.values) for one in view.channels))
        _save_picture(fullest.plot, arguments.plot)
        print(f"Wrote {arguments.plot}", file=sys.stderr)


def identify(arguments: Namespace) -> None:
    options = {name: getattr(arguments, name) for name in ("family", "order", "focus", "stable")}
    given = {name: value for name, value in options.items() if value is not None}
    structure = arguments.y_lags, arguments.u_lags, arguments.dimension
    _fit(arguments, lambda data: sid.identify(data, *structure, **given))


def wiener_hammerstein(arguments: Namespace) -> None:
    _fit(
        arguments,
        lambda data: sid.identify_wiener_hammerstein(data, arguments.orders, arguments.delay),
    )


def simulate(arguments: Namespace) -> None:
    from ..signals.files import record_in, sheets_for, tables_in

    model = sid.load(arguments.model)
    sources = [arguments.model, *arguments.file]
    check_destinations([(arguments.out, run_kind(model.outputs))], sources, arguments.force)
    inputs, outputs = arguments.input or model.inputs, arguments.output or model.outputs
    files = [tables_in(path, arguments.sheet) for path in arguments.file]
    if not arguments.output and not sheets_for(files, request(arguments, outputs=outputs)):
        outputs = ()
    record = record_in(files, request(arguments, inputs, outputs))[arguments.rows]
    _print_notes([record])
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
            write_run(file, model.outputs, dt, run)
    if arguments.json:
        simulated = dict(zip(model.outputs, run.T.tolist(), strict=True))
        _print_json({"validation": scores and _scores(scores), "simulated": simulated})
    elif scores:
        print(scores)
    elif not arguments.out:
        write_run(sys.stdout, model.outputs, dt, run)


def export(arguments: Namespace) -> None:
    from ..dynamics.deployment.code import EXPORT, files_of

    model, paths = sid.load(arguments.model), files_of(arguments.out)
    check_destinations([(str(path), EXPORT) for path in paths], [arguments.model], arguments.force)
    options = ("precision", "estimator", "disturbance", "force")
    model.export(arguments.out, **{name: getattr(arguments, name) for name in options})
    print(f"Wrote {' and '.join(map(str, paths))}", file=sys.stderr)


def paper(arguments: Namespace) -> None:
    from ..paper.figures import FIGURES
    from ..paper.tables import results

    seeds = as_count(arguments.seeds, "seeds", 1)
    folder = Path(arguments.figures)
    folder.mkdir(parents=True, exist_ok=True)
    pictures = {str(folder / f"{name}.png"): draw for name, draw in FIGURES.items()}
    check_destinations([(path, PICTURE) for path in pictures], [], arguments.force)
    for block in results(seeds):
        print(block, end="\n\n", flush=True)
    for path, draw in pictures.items():
        _save_picture(draw, path)
    print(f"Figures 1 to 3 are in {folder}")


def _save_picture(draw: Callable[[], Any], path: str) -> None:
    from ..plotting.panels import off_screen

    figure = off_screen(draw)
    with replacing(path) as temporary, temporary.open("wb") as file:
        figure.savefig(file, format=Path(path).suffix[1:] or "png", dpi=130)


def _print_notes(records: list[Data]) -> None:
    """Where a record's summary is not printed, what was skipped or assumed is still said."""
    for note in dict.fromkeys(note for record in records for note in record.notes):
        print(f"sysid-subspace: note: {note}", file=sys.stderr)


def _check_results(arguments: Namespace, sources: list[str]) -> None:
    results = [(arguments.save, MODEL_FILE), (arguments.report, REPORT_PAGE)]
    check_destinations(results, sources, arguments.force)


def _fit(arguments: Namespace, estimate: Callable[[list[Data]], Model]) -> None:
    _check_results(arguments, [*arguments.file, *(arguments.test or [])])
    records = test = [record[arguments.rows] for record in records_in(arguments, arguments.file)]
    if arguments.test:
        test = records_in(arguments, arguments.test)
    elif arguments.hold_out:
        cuts = [round(len(record) * (1 - arguments.hold_out)) for record in records]
        test = [record[cut:] for record, cut in zip(records, cuts, strict=True)]
        records = [record[:cut] for record, cut in zip(records, cuts, strict=True)]
    if arguments.json:
        _print_notes(records + test)
    else:
        tests = [f"To test on: {record}" for record in test] if arguments.test else []
        print(*records, *tests, "", sep="\n", flush=True)
    title = ", ".join(Path(path).name for path in arguments.file)
    _present(arguments, estimate(records), test, test is not records, title)


def _present(
    arguments: Namespace, model: Model, test: list[Data], held_out: bool, title: str
) -> None:
    if arguments.save:  # first, so that no later error loses the model
        with replacing(arguments.save) as temporary:  # its kind has been checked, or is forced
            model.save(temporary)
    if not arguments.json:
        details = [model.equations(), model.evidence()] if arguments.details else []
        print(model, *details, sep="\n\n", end="\n\n")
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
            facts
            | model.facts()
            | {"description": _description(model.describe())}
            | {"validation": _scores(scores) | {"held_out": held_out}}
        )
    else:
        print(scores)
        if not held_out:
            print("These are the fitted samples; --hold-out 0.3 or --test FILE scores fresh ones.")
    if arguments.report:
        sid.write_report(
            model, test, arguments.report, title, arguments.save, held_out, force=arguments.force
        )
    for path in filter(None, (arguments.save, arguments.report)):
        print(f"Wrote {path}", file=sys.stderr)


def _description(found: Description) -> dict[str, Any]:
    names = ["u", "y", "stable", "integrators"]
    names += [name + end for name in ("gain", "rate", "delay") for end in ("", "_interval")]
    modes = [asdict(mode) | {"pole": [mode.pole.real, mode.pole.imag]} for mode in found.modes]
    return {name: np.asarray(getattr(found, name)).tolist() for name in names} | {"modes": modes}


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
