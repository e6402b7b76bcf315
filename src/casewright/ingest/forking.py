"""Spreading independent work over the cores, in forked copies of this process.

A copy needs nothing sent to it, and starts with every list and pattern that was loaded. Results
come back through sockets, so nothing is written to a file.
"""

from __future__ import annotations

import gc
import os
import signal
import sys
import threading
from collections.abc import Callable, Generator, Sequence
from contextlib import ExitStack, suppress
from typing import TYPE_CHECKING, TypeVar

if TYPE_CHECKING:
    from multiprocessing.connection import Connection

Item = TypeVar("Item")
Result = TypeVar("Result")

_CHUNK = 4
#: These are done first and here, so that what they load is loaded once.
_WARM_UP = 8
_FEWEST_EACH = 16
#: The process that takes their results could not keep up with more.
_MOST_WORKERS = 16


def usable_cores() -> int:
    """Return how many processes may work at once: one, where forking is not safe.

    A lock that another thread holds would stay locked in the copy, and macOS's own libraries do
    not survive a fork.
    """
    if sys.platform != "linux" or threading.active_count() > 1:
        return 1
    return min(len(os.sched_getaffinity(0)), _MOST_WORKERS)


def forked_map(
    function: Callable[[Item], Result], items: Sequence[Item], may_fork: bool = True
) -> Generator[Result, None, None]:
    """Yield what `map` would, on every core if there are enough items. Close it to stop the work.

    `function` must be safe to repeat, and change nothing that the caller reads. Whatever a worker
    does not deliver is done here, so an error is raised here too, at its own item.
    """
    yield from map(function, items[:_WARM_UP])
    rest = items[_WARM_UP:]
    count = min(usable_cores(), len(rest) // _FEWEST_EACH) if may_fork else 1
    if count < 2:
        yield from map(function, rest)
        return
    chunks = [rest[start : start + _CHUNK] for start in range(0, len(rest), _CHUNK)]
    with ExitStack() as stack:
        workers: list[Connection] = []
        with suppress(OSError):  # There may be no memory or process to spare.
            for number in range(count):
                workers.append(_start(function, chunks[number::count], workers, stack))
        delivering = dict(enumerate(workers))
        for number, chunk in enumerate(chunks):
            results = None
            if worker := delivering.get(number % count):
                try:
                    results = worker.recv()
                except (EOFError, OSError):
                    del delivering[number % count]
            yield from map(function, chunk) if results is None else results


def _start(
    function: Callable[[Item], Result],
    chunks: Sequence[Sequence[Item]],
    others: Sequence[Connection],
    stack: ExitStack,
) -> Connection:
    """Fork a worker, which ends with `stack`, and return the connection that has its results."""
    from multiprocessing import Pipe

    ours, theirs = map(stack.enter_context, Pipe())
    # It stays blocked in the worker: Ctrl-C is for this process to act on.
    blocked = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    try:
        if not (pid := os.fork()):
            try:
                gc.freeze()
                # With no reader left, sending fails, so a worker does not outlive a killed parent.
                for connection in (ours, *others):
                    connection.close()
                for chunk in chunks:
                    theirs.send(list(map(function, chunk)))
            finally:
                os._exit(0)
        stack.callback(_stop, pid)
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, blocked)
    theirs.close()
    return ours


def _stop(pid: int) -> None:
    with suppress(ProcessLookupError, ChildProcessError):
        os.kill(pid, signal.SIGKILL)
        os.waitpid(pid, 0)
