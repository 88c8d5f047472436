"""How work is run: compiled loops, threads, progress bars and files written whole."""

import os
import secrets
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache, wraps
from pathlib import Path
from typing import Any, ParamSpec, TypeVar

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")
PathLike = str | os.PathLike[str]


def compiled(function: Callable[..., Any], inline: bool = False) -> Callable[..., Any]:
    """Compile with numba on first call, caching on disk wherever a folder is writable."""
    import numba

    options: dict[str, Any] = {
        "error_model": "numpy",
        "fastmath": {"contract", "reassoc", "arcp"},  # keeps NaN and infinity meaningful
        "inline": "always" if inline else "never",
    }
    try:
        return numba.njit(function, cache=True, **options)
    except RuntimeError:  # neither the package's folder nor the user's cache can be written
        return numba.njit(function, **options)


@cache
def _thread_pools() -> Any:
    import scipy.linalg  # noqa: F401  (loads the second BLAS, so that it is found too)
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()


def single_threaded(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Hold BLAS to one thread during a call.

    The matrices here are small, and numpy's and scipy's thread pools slow each other down.
    """

    @wraps(function)
    def limited(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
        with _thread_pools().limit(limits=1):
            return function(*args, **kwargs)

    return limited


def progress(description: str, total: int | None = None) -> Any:
    """A tqdm bar that shows after two seconds, in a terminal or a notebook only."""
    from tqdm import tqdm

    hidden = False if "ipykernel" in sys.modules else None  # None: hidden unless a terminal
    return tqdm(desc=description, total=total, unit=" steps", delay=2, leave=False, disable=hidden)


@contextmanager
def replacing(path: PathLike) -> Iterator[Path]:
    """Give a temporary path that replaces ``path`` only once the block has succeeded."""
    target = Path(path).resolve()
    if not target.parent.is_dir():
        raise FileNotFoundError(f"cannot write {path}: its folder does not exist")
    temporary = target.with_name(f".{secrets.token_hex(4)}.{target.name}")
    try:
        yield temporary
        temporary.replace(target)
    finally:
        temporary.unlink(missing_ok=True)
