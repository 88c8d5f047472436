"""Work that is shared among the cores, with the same result on any number of them."""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from itertools import pairwise

MOST_CORES = 8
SHARED_WORK = 3e7  # multiplications: for fewer, waking a thread takes longer than it saves
PARTS = 4


def cores() -> int:
    return min(os.process_cpu_count() or 1, MOST_CORES)


class _Team:
    """Threads, and a count of the cores that none of them is using."""

    def __init__(self) -> None:
        # A thread that waits for its helpers lends its core, so threads outnumber cores.
        self.pool = ThreadPoolExecutor(2 * cores())
        self.idle, self._lock = cores() - 1, threading.Lock()

    def take(self, most: int) -> int:
        with self._lock:
            taken = max(min(most, self.idle), 0)
            self.idle -= taken
        return taken

    def give(self, count: int) -> None:
        with self._lock:
            self.idle += count


_TEAM: ContextVar[_Team | None] = ContextVar("team", default=None)


@contextmanager
def workers() -> Iterator[None]:
    """Within this block, :func:`in_parallel` may use every core."""
    team = _Team()
    token = _TEAM.set(team)
    try:
        yield
    finally:
        _TEAM.reset(token)
        team.pool.shutdown()


def free_workers() -> int:
    """How many items :func:`in_parallel` would now take at once."""
    return 1 if (team := _TEAM.get()) is None else 1 + max(team.idle, 0)


def in_parallel[Item, Result](
    function: Callable[[Item], Result], items: Sequence[Item]
) -> list[Result]:
    """The function of each item, with the help of whichever cores are idle. Calls may nest."""
    team = _TEAM.get()
    if team is None or len(items) < 2 or not (count := team.take(len(items) - 1)):
        return list(map(function, items))
    waiting = deque([*range(len(items)), *[None] * (count + 1)])
    results: dict[int, Result] = {}
    failed = threading.Event()

    def work() -> None:
        try:
            while not failed.is_set() and (index := waiting.popleft()) is not None:
                results[index] = function(items[index])
        except BaseException:
            failed.set()
            raise
        finally:
            team.give(1)

    # The context carries the team, and numpy's handling of errors.
    helpers = [team.pool.submit(copy_context().run, work) for _ in range(count)]
    try:
        work()
        for helper in helpers:
            if not helper.cancel():
                helper.result()
    finally:
        team.give(sum(helper.cancelled() for helper in helpers) - 1)
    return [results[index] for index in range(len(items))]


def in_parts[Result](function: Callable[[slice], Result], rows: int, work: float) -> list[Result]:
    """The function of some slices of the rows, which depend only on the multiplications of work."""
    count = PARTS if work > SHARED_WORK else 1
    edges = [rows * part // count for part in range(count + 1)]
    return in_parallel(function, [slice(*ends) for ends in pairwise(edges)])
