"""How work is run: BLAS's threads, progress bars and files written whole."""

import os
import re
import secrets
import stat
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache, wraps
from pathlib import Path
from typing import Any, NamedTuple

PathLike = str | os.PathLike[str]


@cache
def _thread_pools() -> Any:
    import scipy.linalg  # noqa: F401  (loads the second BLAS, so that it is found too)
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")


def _thread_counts() -> list[int]:
    return [pool.num_threads for pool in _thread_pools().lib_controllers]


def _set_thread_counts(counts: list[int]) -> None:
    if counts != _thread_counts():
        for pool, count in zip(_thread_pools().lib_controllers, counts, strict=True):
            pool.set_num_threads(count)
        # threadpoolctl now reserves the counts to this thread, until it leaves such a block.
        with _thread_pools().limit():
            pass


class _ThreadLimit:
    """The first call in notes BLAS's thread counts, and the last one out puts them back."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._calls = 0
        self._original: list[int] = []
        self._per_thread = False  # some builds of BLAS keep a count for each calling thread

    @contextmanager
    def held(self) -> Iterator[None]:
        with self._lock:
            found = _thread_counts()
            lowers = max(found, default=1) > 1
            if self._calls == 0:
                self._original, self._per_thread = found, False
            elif lowers:
                self._per_thread = True
            self._calls += 1
            _set_thread_counts([1] * len(found))
        try:
            yield
        finally:
            with self._lock:
                self._calls -= 1
                if self._calls == 0 or (self._per_thread and lowers):
                    _set_thread_counts(self._original)


_THREAD_LIMIT = _ThreadLimit()
# pandas saves and restores the process's warning filters as it works. Two threads that do so at
# once leave warnings silenced, so tables are read by one at a time.
READING = threading.RLock()


def single_threaded[**Arguments, Result](
    function: Callable[Arguments, Result],
) -> Callable[Arguments, Result]:
    """Hold BLAS to one thread during a call.

    The matrices here are small, and numpy's and scipy's thread pools slow each other down.
    """

    @wraps(function)
    def limited(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
        with _THREAD_LIMIT.held():
            return function(*args, **kwargs)

    return limited


def progress(description: str, total: int | None = None) -> Any:
    """A tqdm bar that shows after two seconds, in a terminal or a notebook only."""
    from tqdm import tqdm

    hidden = False if "ipykernel" in sys.modules else None  # None: hidden unless a terminal
    return tqdm(desc=description, total=total, unit=" steps", delay=2, leave=False, disable=hidden)


class Kind(NamedTuple):
    """A kind of output, and the pattern that the first bytes of such a file match."""

    name: str
    pattern: bytes


MODEL_FILE = Kind("saved model", rb'\s*\{.*"format":\s*"sysid-subspace model"')
REPORT_PAGE = Kind("report", rb"<!DOCTYPE html>.*default-src 'none'; img-src data:")
PICTURE = Kind("plot", rb"(\x89PNG|<\?xml).*Matplotlib")
_HEAD_BYTES = 4096  # every kind shows itself within these


def is_stream(path: PathLike) -> bool:
    """Whether this is a pipe, a device or an open descriptor: written to, and never replaced."""
    if os.path.abspath(path).startswith(("/dev/std", "/dev/fd/")):
        return True
    return os.path.exists(path) and not (os.path.isfile(path) or os.path.isdir(path))


def check_destination(path: PathLike, kind: Kind | None = None) -> None:
    """Refuse a path that cannot be written, or that holds anything but an output of ``kind``."""
    if is_stream(path):
        return
    target = Path(os.path.realpath(path))
    if not target.parent.is_dir():
        raise FileNotFoundError(f"cannot write {path}: its folder does not exist")
    if target.is_dir():
        raise IsADirectoryError(f"cannot write {path}: it is a folder")
    if target.exists():
        # The mode is looked at too, since the administrator has access to everything.
        if not (os.access(target, os.W_OK) and target.stat().st_mode & stat.S_IWUSR):
            raise PermissionError(f"cannot write {path}: it is read-only")
        if kind is not None and not _is_empty_or(kind, target):
            raise FileExistsError(
                f"{path} exists and is no earlier {kind.name}, so it is kept: choose "
                "another name, or replace it with force=True (--force)"
            )
    try:
        with suppress(FileNotFoundError):
            target.stat()  # fails for a loop of links, or a name that is too long
        _new_file_beside(target).unlink()
    except OSError as error:
        raise type(error)(f"cannot write {path}: {error.strerror}") from None


def _is_empty_or(kind: Kind, path: Path) -> bool:
    with path.open("rb") as file:
        head = file.read(_HEAD_BYTES)
    return not head or re.match(kind.pattern, head, re.DOTALL) is not None


def _new_file_beside(target: Path) -> Path:
    """An empty file with the target's suffix, which tells some writers the format."""
    temporary = target.with_name(f".{secrets.token_hex(4)}{target.suffix}")
    temporary.touch(exist_ok=False)
    return temporary


@contextmanager
def replacing(path: PathLike, kind: Kind | None = None) -> Iterator[Path]:
    """Give a temporary path that replaces ``path`` only once the block has succeeded.

    A file that is replaced keeps its mode. With ``kind``, it must be empty or of that kind.
    """
    if is_stream(path):
        yield Path(path)
        return
    check_destination(path, kind)
    target = Path(os.path.realpath(path))
    temporary = _new_file_beside(target)
    try:
        if target.exists():
            temporary.chmod(stat.S_IMODE(target.stat().st_mode))
        yield temporary
        temporary.replace(target)
    finally:
        temporary.unlink(missing_ok=True)
