"""What the command line accepts."""

import argparse
from typing import Any, NoReturn

_FORMATS = "text, Excel, MAT, NPZ, HDF5, TDMS or Parquet"


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: error: {message} (see --help)\n")


class _Version(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_: Any) -> NoReturn:
        from importlib.metadata import version

        print(version("sysid-subspace"))
        parser.exit()


def lags(text: str) -> int | list[int]:
    if text.isdecimal():
        return int(text)
    ranges = (part.split("-", 1) for part in text.split(",") if part)
    return [lag for ends in ranges for lag in range(int(ends[0]), int(ends[-1]) + 1)[:10_000]]


def rows(text: str) -> slice:
    start, stop = (int(end) if end else None for end in text.split(":"))
    return slice(start, stop)


def share(text: str) -> float:
    value = float(text[:-1]) / 100 if text.endswith("%") else float(text)
    if not 0 <= value < 1:
        raise argparse.ArgumentTypeError(f"{text} is no share from 0 to below 1")
    return value


def orders(text: str) -> tuple[tuple[int, int], tuple[int, int]]:
    front_b, front_a, back_b, back_a = map(int, text.split(","))
    return (front_b, front_a), (back_b, back_a)


def time_unit(text: str) -> str | float:
    return text if text.isalpha() else float(text)


def parser() -> argparse.ArgumentParser:
    top = _Parser(
        prog="sysid-subspace",
        description="Find the few combinations of signals that a plant is nonlinear in, "
        "and make a simulation model of it for python-control.",
        epilog="Start with: sysid-subspace demo",
    )
    top.add_argument("--version", action=_Version, nargs=0, help="show the version and exit")
    commands = top.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, summary: str, example: str) -> argparse.ArgumentParser:
        epilog = f"example: sysid-subspace {name} {example}"
        return commands.add_parser(
            name, help=summary, description=f"{summary[0].upper()}{summary[1:]}.", epilog=epilog
        )

    _results(
        command(
            "demo", "identify a built-in plant, and compare with the truth", "--report demo.html"
        )
    )

    inspect = command(
        "inspect",
        "list a file's columns, clock, gaps and frozen stretches",
        "rig.csv --plot rig.png",
    )
    inspect.add_argument("file", metavar="FILE", help=_FORMATS)
    _clock(inspect.add_argument)
    inspect.add_argument("--plot", metavar="PICTURE.png", help="draw the signals")
    _force(inspect.add_argument)

    narx = command(
        "identify",
        "identify a model y = A z + f(M z) from a record",
        "rig.csv -u volts -y angle --report rig.html",
    )
    add = _estimating(narx).add_argument
    add(
        "--family",
        choices=["auto", "narx", "state_space"],
        help="past outputs or hidden states; lags imply the first, and --order the second",
    )
    add("--order", type=int, metavar="N", help="the number of hidden states")
    add(
        "--focus",
        choices=["auto", "simulation", "prediction"],
        help="fit the free run, or the prediction one step ahead",
    )
    add("--stable", action="store_true", default=None, help="rule out integrators and instability")
    add("--y-lags", type=lags, metavar="LAGS", help="n for lags 1..n, or a list such as 1,2,5-7")
    add(
        "--u-lags",
        type=lags,
        metavar="LAGS",
        help="n for lags 0..n, or a list; '3,' is lag 3 alone",
    )
    add("--dimension", type=int, metavar="Q", help="the number of nonlinear directions")

    cascade = command(
        "wiener-hammerstein",
        "take a plant apart into filter, nonlinearity and filter",
        "circuit.mat -u in -y out",
    )
    add = _estimating(cascade).add_argument
    add(
        "--orders",
        type=orders,
        metavar="NB,NA,NB,NA",
        help="degrees of the input, then the output filter",
    )
    add("--delay", type=int, metavar="SAMPLES", help="from input to output")

    simulate = command(
        "simulate",
        "run a saved model freely on a file's inputs",
        "model.json test.csv --out run.csv",
    )
    simulate.add_argument("model", metavar="MODEL", help="a file written by --save")
    _record(simulate, required=False)
    add = simulate.add_argument
    add(
        "--warmup",
        type=int,
        metavar="N",
        help="measured outputs that start the run (default: up to 50)",
    )
    add(
        "--out",
        metavar="CSV",
        help="write the run here (default: print it, if there is nothing to score)",
    )
    add("--json", action="store_true", help="print the scores and the run as JSON")
    _force(add)

    add = command(
        "export", "write a saved model as C or MATLAB code", "model.json rig.c --estimator"
    ).add_argument
    add("model", metavar="MODEL", help="a file written by --save")
    add("out", metavar="OUT", help="NAME.c, which comes with NAME.h; or NAME.m")
    add(
        "--precision",
        choices=["double", "single"],
        default="double",
        help="of the C; single is refused where it would be off by over 0.1%%",
    )
    add("--estimator", action="store_true", help="add the extended Kalman filter to the C")
    add("--disturbance", action="store_true", help="add it with a constant disturbance to estimate")
    _force(add)

    add = command(
        "paper", "make the paper's table, figures and estimates again", "--seeds 5"
    ).add_argument
    add("--seeds", type=int, default=20, metavar="N", help="draws for each spread (default: 20)")
    add(
        "--figures",
        default="paper-figures",
        metavar="FOLDER",
        help="where the figures go (default: %(default)s)",
    )
    _force(add)
    return top


def _estimating(command: argparse.ArgumentParser) -> Any:
    """Add what both estimators take, and give the group for the structure of each."""
    _record(command, required=True)
    structure = command.add_argument_group("structure (chosen from the data unless given)")
    _testing(command)
    _results(command)
    return structure


def _record(command: argparse.ArgumentParser, required: bool) -> None:
    several = "files that each hold some of the columns make one record"
    if required:
        several += ", and others are separate records"
    command.add_argument("file", metavar="FILE", nargs="+", help=f"{_FORMATS}; {several}")
    add = command.add_argument_group("columns (a name, or else a 0-based number)").add_argument
    default = "" if required else " (default: the model's own names)"
    for flags, noun in ((("-u", "--input"), "an input"), (("-y", "--output"), "an output")):
        add(
            *flags,
            action="append",
            required=required,
            metavar="NAME",
            help=f"{noun}; repeat it for several{default}",
        )
    _clock(add)
    add(
        "--resample",
        type=float,
        metavar="SECONDS",
        help="bring the signals to this sampling time; serves uneven clocks and mixed rates too",
    )
    add(
        "--rows",
        type=rows,
        default=slice(None),
        metavar="START:STOP",
        help="use these samples only, counted from 0 after any resampling",
    )


def _clock(add: Any) -> None:
    add("-t", "--time", metavar="NAME", help="the column of times (default: one named as such)")
    add(
        "--time-unit",
        type=time_unit,
        metavar="UNIT",
        help="of the times: ns, us, ms, s, min, h, days, or the seconds in one tick",
    )
    add("--dt", type=float, metavar="SECONDS", help="the sampling time, where the file has none")
    add("--sheet", metavar="NAME", help="the sheet of a workbook")


def _force(add: Any) -> None:
    add("--force", action="store_true", help="replace a file that is no earlier output of its kind")


def _testing(command: argparse.ArgumentParser) -> None:
    add = (
        command.add_argument_group("validation (default: on the fitted samples)")
        .add_mutually_exclusive_group()
        .add_argument
    )
    add(
        "--test",
        action="append",
        metavar="FILE",
        help="score the model on this file, which has the same columns; repeat it for several",
    )
    add(
        "--hold-out",
        type=share,
        default=0.0,
        metavar="SHARE",
        help="score it on this last share of each record, such as 0.3",
    )


def _results(command: argparse.ArgumentParser) -> None:
    add = command.add_argument_group("results").add_argument
    add("--save", metavar="MODEL.json", help="save the model")
    add("--report", metavar="PAGE.html", help="write a self-contained report")
    add("--details", action="store_true", help="print the equations and the evidence too")
    add("--json", action="store_true", help="print JSON instead of text")
    _force(add)
