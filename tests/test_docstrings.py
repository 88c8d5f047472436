"""Every public name is documented in numpydoc's form, and every example runs."""

import doctest
import functools
import inspect
import pkgutil
import re
from pathlib import Path

import numpy as np
import pytest

import sysid_subspace as sid

REFERENCE = (Path(__file__).parents[1] / "docs" / "reference.md").read_text("utf-8")
PACKAGE = Path(sid.__file__).parent


def public():
    """By name: what the package exports, what the reference lists, and their members."""
    # A class with () after it is a result, which a user never constructs.
    listed = re.findall(r"autoclass:: (sysid_subspace\.[\w.]+)", REFERENCE)
    results = {name.rpartition(".")[2] for name in re.findall(r"autoclass:: (\S+)\(\)", REFERENCE)}
    found = {name.rpartition(".")[2]: pkgutil.resolve_name(name) for name in listed}
    for name in sid.__all__:
        item = getattr(sid, name)
        if inspect.ismodule(item):
            found |= {f"{name}.{inner}": getattr(item, inner) for inner in item.__all__}
        else:
            found[name] = item
    for name, item in found.items():
        yield pytest.param(item, name not in {*results, "gp.Posterior"}, id=name)
        for inner, member in vars(item).items() if inspect.isclass(item) else ():
            if inner.startswith("_") and inner != "__call__":
                continue
            if ":meta private:" in (inspect.getdoc(getattr(item, inner, None)) or ""):
                continue
            if isinstance(member, property | functools.cached_property):
                member = next(
                    (
                        own
                        for base in item.__mro__
                        if (own := vars(base).get(inner)) and own.__doc__
                    ),
                    member,
                )
                yield pytest.param(member, False, id=f"{name}.{inner}")
            elif inspect.isroutine(member):
                yield pytest.param(getattr(item, inner), True, id=f"{name}.{inner}")


def sections(text):
    _, *parts = re.split(r"^(\w[\w ]*)\n-{3,}\n", text, flags=re.M)
    return dict(zip(parts[::2], parts[1::2], strict=True))


@pytest.mark.parametrize(("item", "is_called"), list(public()))
def test_a_docstring_names_each_parameter_and_what_is_returned(item, is_called):
    assert inspect.getdoc(item)
    # Editors ask for signatures too, which fails if an annotation names what was never imported.
    signature = inspect.signature(item) if callable(item) else None
    if not is_called:
        return
    found = sections(inspect.getdoc(item))
    entries = re.findall(r"^\S[^:\n]*", found.get("Parameters", ""), re.M)
    documented = {name.strip("* ") for entry in entries for name in entry.split(",")}
    assert documented == set(signature.parameters) - {"self"}
    if not inspect.isclass(item) and signature.return_annotation not in (None, "None"):
        assert found.keys() & {"Returns", "Yields"}


@pytest.mark.parametrize(
    "module",
    [
        ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts).removesuffix(".__init__")
        for path in sorted(PACKAGE.rglob("*.py"))
        if ">>> " in path.read_text("utf-8")
    ],
)
def test_the_examples_run(module, tmp_path, monkeypatch, narx, tanh_data):
    """They may take ``sid`` and ``np`` as imported, and the tanh plant's ``data`` and ``model``."""
    monkeypatch.chdir(tmp_path)
    failed, attempted = doctest.testmod(
        pkgutil.resolve_name(module),
        globs={"sid": sid, "np": np, "model": narx, "data": tanh_data},
        verbose=False,
    )
    assert attempted
    assert not failed
