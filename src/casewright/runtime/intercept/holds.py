"""In a server, keeping work that a replayed request may have handed over from the real tools.

A job in a thread pool is known to be a replay's, or not to be. A queue's consumer is not, so the
threads and the looping tasks that were there during a replay are held, as are start-up's tasks.
"""

from __future__ import annotations

import sys
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from contextvars import ContextVar
from typing import Any
from weakref import WeakSet

from casewright.runtime.context import setting

#: Other requests cannot end a hold that is younger than this.
_SHORTEST_S = 60
_since: float | None = None
_threads: WeakSet[threading.Thread] = WeakSet()
_tasks: WeakSet[Any] = WeakSet()
#: In a request that is no trial's: what is set once it has been answered.
_answered: ContextVar[threading.Event | None] = ContextVar("casewright_answered", default=None)
_in_start_up: ContextVar[bool] = ContextVar("casewright_start_up", default=False)
#: In a pool's job: whether it was a replay, or held code, that submitted it.
_job_is_held: ContextVar[bool | None] = ContextVar("casewright_job", default=None)


def begin(looping_tasks: Iterable[Any]) -> None:
    """Hold the threads and looping tasks that exist as a replayed request ends."""
    global _since
    _since = time.monotonic()
    _tasks.update(looping_tasks)
    _threads.update(set(threading.enumerate()) - {threading.main_thread()})


def end_if_old() -> None:
    """Release an old hold, for a request that may need those threads to run real tools."""
    global _since
    if _since is not None and time.monotonic() - _since > _SHORTEST_S:
        _since = None
        _threads.clear()
        _tasks.clear()


def hold_thread(thread: threading.Thread) -> None:
    _threads.add(thread)


def is_held_job() -> bool:
    return bool(_job_is_held.get())


def is_held() -> bool:
    if (known := _job_is_held.get()) is not None:
        return known
    is_start_ups = _since is not None and _in_start_up.get()
    return is_start_ups or threading.current_thread() in _threads or _is_held_task()


def is_held_after_its_request() -> bool:
    """Return whether this is a consumer that an ordinary request started, and that outlived it."""
    return bool((answered := _answered.get()) and answered.is_set() and _is_held_task())


def _is_held_task() -> bool:
    with suppress(RuntimeError):  # No loop is running.
        return bool(_tasks) and sys.modules["asyncio"].current_task() in _tasks
    return False


def wrap_job(function: Callable[..., Any], *, by_replay: bool) -> Callable[..., Any]:
    """Wrap a pool's job, so that it is held only if the code that submits it is."""
    held = by_replay or is_held()
    if not held and _since is None:
        return function

    def job(*args: Any, **kwargs: Any) -> Any:
        with setting(_job_is_held, held):
            return function(*args, **kwargs)

    return job


def starting_up() -> AbstractContextManager[None]:
    return setting(_in_start_up, True)


@contextmanager
def other_request() -> Iterator[None]:
    """Mark the block as a request that is no trial's, so the work that it starts is not held."""
    end_if_old()
    answered = threading.Event()
    try:
        with setting(_job_is_held, False), setting(_answered, answered):
            yield
    finally:
        answered.set()
