"""Writing a model as C or MATLAB code."""

import re
from contextlib import ExitStack
from functools import cache
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING, Any

import jinja2
import numpy as np

from ..._arrays import Array
from ..._runtime import Kind, PathLike, replacing
from ...regression.functions import CORNER, STEP
from . import design as settings
from .design import FilterDesign
from .equations import Equations, Shift, sums, with_shifts
from .precision import require_single_precision
from .source import Syntax, comment, identifiers

if TYPE_CHECKING:
    from ..model import Model

SIGNATURE = "Exported by sysid-subspace"
EXPORT = Kind("export", rb"(/\*|function [^\n]*\n%) " + SIGNATURE.encode())
ROUNDING = 1e-14  # of a state's deviation: a smaller starting value is written as zero
AT_REST = 1e-6  # of a state's deviation: the most that it moves in one step
PRECISIONS = ("double", "single")
# The keywords of MATLAB and Octave, and the names that the exported function uses itself.
RESERVED_IN_MATLAB = re.compile(
    "break|case|catch|classdef|continue|do|else|elseif|end|for|function|global|if|otherwise|parfor"
    "|persistent|return|spmd|switch|try|until|while|unwind_protect(_cleanup)?|end_try_catch"
    "|end_unwind_protect|end(arguments|classdef|enumeration|events|for|function|if|methods|parfor"
    "|properties|spmd|switch|while)|nargin|sqrt|tanh|zeros"
)


def write_code(
    model: Model, path: PathLike, precision: str, estimator: bool, disturbance: bool, force: bool
) -> None:
    """Write every file of an export, or none. The arguments are those of ``Model.export``."""
    if precision not in PRECISIONS:
        raise ValueError(f'precision must be "double" or "single", not {precision!r}')
    paths, single, estimator = files_of(path), precision == "single", estimator or disturbance
    if paths[0].suffix == ".c":
        texts = _c_files(model, paths[1], single, estimator, disturbance)
    elif single or estimator:
        raise ValueError("single precision and the estimator are exported to C only, not to MATLAB")
    else:
        texts = [_matlab_file(model, paths[0].stem)]
    with ExitStack() as stack:
        for target, text in zip(paths, texts, strict=True):
            temporary = stack.enter_context(replacing(target, None if force else EXPORT))
            temporary.write_text(text, encoding="utf-8", newline="\n")


def files_of(path: PathLike) -> list[Path]:
    """The files that an export to ``path`` writes."""
    path = Path(path)
    if path.suffix not in (".c", ".m"):
        raise ValueError(f"cannot export to {path}: the name must end in .c, or in .m for MATLAB")
    return [path, path.with_suffix(".h")] if path.suffix == ".c" else [path]


def _c_files(
    model: Model, header: Path, single: bool, estimator: bool, disturbance: bool
) -> list[str]:
    """The source and its header."""
    if not re.fullmatch(r"[\w .,+=()-]+", header.stem) or header.name.lower() == "math.h":
        raise ValueError(f"C cannot include a header named {header.name!r}: choose a plainer name")
    name = "_".join(re.findall("[A-Za-z0-9_]+", header.stem)).strip("_")
    if not name[:1].isalpha():
        name = f"model_{name}".rstrip("_")
    if single:
        require_single_precision(model)
    values = _common_values(model) | {
        "name": name,
        "NAME": name.upper(),
        "header": header.name,
        "real": "float" if single else "double",
        "suffix": "f" if single else "",
        "filter": None,
    }
    if estimator:
        values |= _filter_values(FilterDesign.of(model, disturbance))
    syntax = Syntax("{}[{}]", 0, "", single)
    return [_render(f"model.{kind}.jinja", syntax, values) for kind in "ch"]


def _matlab_file(model: Model, name: str) -> str:
    if not re.fullmatch("[A-Za-z][A-Za-z0-9_]{0,62}", name) or RESERVED_IN_MATLAB.fullmatch(name):
        raise ValueError(
            f"MATLAB calls a function by its file's name, and {name!r} cannot be one: use a letter "
            "and then letters, digits or underscores, and none of the language's own words"
        )
    values = _common_values(model)
    groups, first = [], 1
    for shape, run in groupby(values["equations"].basis, lambda one: one.shape):
        last = first + len(list(run)) - 1
        groups.append((shape, f"{first}:{last}" if last > first else f"{first}"))
        first = last + 1
    values |= {"name": name, "groups": groups}
    return _render("model.m.jinja", Syntax("{}({})", 1, " ..."), values)


def _common_values(model: Model) -> dict[str, Any]:
    equations, (u, state) = Equations.of(model.system), _starting_point(model)
    at = model.system.layout
    next_state = model.system.at(np.append(state, u)[None])[0, at.x]
    return {
        "model": model,
        "at": at,
        "equations": equations,
        "following": with_shifts(equations.following),
        "start": state,
        "resting_input": ", ".join(f"{value:.6g}" for value in u),
        "rests": np.allclose((next_state - state) / model.coverage.scale[at.x], 0, atol=AT_REST),
    }


def _starting_point(model: Model) -> tuple[Array, Array]:
    """Each input at zero if the record went there, or else at its median; and the state of rest."""
    U = model.coverage.points[:, model.system.layout.u]
    u = np.where((U.min(axis=0) <= 0) & (U.max(axis=0) >= 0), 0.0, np.median(U, axis=0))
    state = model._resting_state(u)
    return u, np.where(abs(state) < ROUNDING * model.coverage.scale[: len(state)], 0.0, state)


def _filter_values(design: FilterDesign) -> dict[str, Any]:
    """The C filter runs the plant's own step, and adds what its disturbances' states d give."""
    n, at, entries = design.plant_states, design.system.layout, design.entries
    held = sums(design.held.offset, u=design.held.gain)
    linear, injection, selection = design.jacobian_parts
    if not len(design.system.f.functions):
        linear = linear + injection @ design.system.f.slope.T @ selection
    return {
        "filter": design,
        "settings": settings,
        "jacobian": {"linear": linear, "injection": injection, "selection": selection},
        "drifts": [row for row in sums(np.zeros(n), d=entries[:n]) if row.terms],
        "held": [row._replace(entry=design.held.places[row.entry]) for row in held],
        "offsets": sums(np.zeros(at.outputs), d=entries[n:]),
        "disturbances": sums(np.zeros(at.states - n), d=design.transition),
    }


def _render(template: str, syntax: Syntax, values: dict[str, Any]) -> str:
    environment = _environment(syntax)
    summary = environment.get_template("summary.jinja").render(values).splitlines()
    return environment.get_template(template).render(values, summary=summary)


@cache
def _environment(syntax: Syntax) -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters |= {
        "number": syntax.number,
        "numbers": syntax.numbers,
        "listed": syntax.listed,
        "expression": syntax.expression,
        "entry": syntax.entry,
        "comment": comment,
        "identifiers": identifiers,
    }
    environment.tests["shift"] = lambda statement: isinstance(statement, Shift)
    environment.globals.update(STEP=STEP, CORNER=CORNER, signature=SIGNATURE, zip=zip)
    return environment
