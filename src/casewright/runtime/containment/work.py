"""The threads, tasks, timers and pool jobs that a trial starts, and whether each is at work."""

from __future__ import annotations

import functools
import sys
import threading
from collections.abc import Iterator
from types import FrameType
from typing import Any

from casewright.runtime.intercept.reachable import is_library
from casewright.runtime.intercept.recorder import Recorder

_POOL = "concurrent.futures.thread"
_THREAD_WAITS = ("threading", "queue", "selectors", _POOL)
_BLOCKING = ("wait", "join", "_wait_for_tstate_lock")
_TASK_WAITS = ("asyncio.queues", "asyncio.locks", "anyio.streams.memory")


class Work:
    """Something that may call a tool after the reply."""

    #: How a message names it.
    what: str
    #: The recorder of the trial that started it.
    owner: Recorder | None = None

    def is_over(self) -> bool:
        raise NotImplementedError

    def is_idle(self) -> bool:
        """Return whether it will go on only if something else wakes it."""
        return False

    def is_ready(self) -> bool:
        """Return whether it only needs a turn of its event loop."""
        return False

    def due_in(self) -> float | None:
        """Return the seconds until it wakes, if it is known to sleep."""
        return None

    def frames(self) -> list[FrameType]:
        """Return its stack, outermost first."""
        return []

    def roots(self) -> list[Any]:
        """Return the values from which to look for the tools that it may call."""
        return list(self._user_frames())

    def runs_user_code(self) -> bool:
        return any(self._user_frames())

    def repeats(self) -> bool:
        """Return whether it is in a `while` loop of the agent's, as a heartbeat or consumer is."""
        return any(map(_is_in_while_loop, self._user_frames()))

    @functools.cached_property
    def tools(self) -> set[str]:
        """The tools that it may call."""
        from casewright.runtime.containment.tool_reach import tools_in_reach

        try:
            return tools_in_reach(self.roots())
        except Exception:  # The agent's objects may change as they are read, or refuse to be.
            return set()

    def _user_frames(self) -> Iterator[FrameType]:
        return (frame for frame in self.frames() if not is_library(_module(frame)))


class ThreadWork(Work):
    def __init__(self, thread: threading.Thread) -> None:
        self.thread = thread
        self.what = "a timer" if isinstance(thread, threading.Timer) else "a thread"

    def is_over(self) -> bool:
        is_cancelled = (
            isinstance(self.thread, threading.Timer)
            and self.thread.finished.is_set()
            and not self.runs_user_code()
        )
        return is_cancelled or not self.thread.is_alive()

    def is_idle(self) -> bool:
        if isinstance(self.thread, threading.Timer) or not (frames := self.frames()):
            return False
        last = frames[-1]
        if _module(last) == "threading" and last.f_code.co_name not in _BLOCKING:
            return False
        if _module(last) == "threading" and last.f_locals.get("timeout") is not None:
            return self.repeats() or not self.tools
        return _module(last) in _THREAD_WAITS

    def is_spare(self) -> bool:
        """Return whether it is a pool's thread, and has no job."""
        return [_module(frame) for frame in self.frames()[-1:]] == [_POOL]

    def frames(self) -> list[FrameType]:
        frames, frame = [], sys._current_frames().get(self.thread.ident or 0)
        while frame:
            frames.append(frame)
            frame = frame.f_back
        return frames[::-1]

    def roots(self) -> list[Any]:
        given = vars(self.thread)
        target, args = given.get("function", given.get("_target")), given.get("args")
        args, kwargs = args or given.get("_args"), given.get("kwargs", given.get("_kwargs"))
        return [target, args, kwargs, *super().roots()]


class TaskWork(Work):
    what = "an asyncio task"

    def __init__(self, task: Any) -> None:
        self._task = task

    @property
    def waiter(self) -> Any:
        """The future that it awaits."""
        return getattr(self._task, "_fut_waiter", None)

    def is_over(self) -> bool:
        return bool(self._task.done() or self._task.get_loop().is_closed())

    def is_ready(self) -> bool:
        return (waiter := self.waiter) is None or bool(waiter.done())

    def is_idle(self) -> bool:
        waiter, frames = self.waiter, self.frames()
        if waiter is None or waiter.done() or not frames:
            return False
        last = _module(frames[-1])
        # A future that a thread or another task will complete has their callback, or their type.
        is_bare = type(waiter).__name__ == "Future" and len(waiter._callbacks or ()) == 1
        return last in _TASK_WAITS or (is_bare and not is_library(last))

    def due_in(self) -> float | None:
        for frame in self.frames()[-1:]:
            is_sleep = (_module(frame), frame.f_code.co_name) == ("asyncio.tasks", "sleep")
            if is_sleep and hasattr(handle := frame.f_locals.get("h"), "when"):
                return float(handle.when() - self._task.get_loop().time())  # type: ignore[union-attr]
        return None

    def frames(self) -> list[FrameType]:
        frames, step = [], self._task.get_coro()
        while frame := getattr(step, "cr_frame", None):
            frames.append(frame)
            step = step.cr_await
        return frames

    def roots(self) -> list[Any]:
        return [*self.frames()[:1], *super().roots()]


class ScheduledCall(Work):
    """Stands in for the callback of an event loop's `call_later` or `call_at`."""

    what = "a `call_later`"

    def __init__(self, loop: Any, callback: Any, args: tuple[Any, ...]) -> None:
        self._loop, self._callback, self._args = loop, callback, args
        self.handle: Any = None
        self._has_run = False

    def __call__(self, *args: Any) -> None:
        try:
            self._callback(*args)
        finally:
            self._has_run = True

    def is_over(self) -> bool:
        return bool(self._has_run or self.handle.cancelled() or self._loop.is_closed())

    def due_in(self) -> float:
        return float(self.handle.when() - self._loop.time()) if hasattr(self.handle, "when") else 0

    def roots(self) -> list[Any]:
        return [self._callback, *self._args]


class PoolJob(Work):
    what = "a job in a thread pool"

    def __init__(self, future: Any, call: list[Any]) -> None:
        self._future, self._call = future, call

    def is_over(self) -> bool:
        return bool(self._future.done())

    def repeats(self) -> bool:
        code = getattr(self._call[0], "__code__", None)
        return bool(code and _while_loops(code))

    def roots(self) -> list[Any]:
        return self._call


def _module(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__", ""))


def _is_in_while_loop(frame: FrameType) -> bool:
    return any(start <= (frame.f_lineno or 0) <= end for start, end in _while_loops(frame.f_code))


def _while_loops(code: Any) -> list[tuple[int, int]]:
    """Return the lines that each `while` and `async for` loop spans. A `for` loop ends."""
    last = max(line or 0 for _, _, line in code.co_lines())
    return [span for span in _loops_in(code.co_filename) if code.co_firstlineno < span[0] <= last]


@functools.lru_cache(256)
def _loops_in(file: str) -> list[tuple[int, int]]:
    import ast
    import linecache

    try:
        nodes = ast.walk(ast.parse("".join(linecache.getlines(file))))
    except (SyntaxError, ValueError):
        return []
    loops = (node for node in nodes if isinstance(node, ast.While | ast.AsyncFor))
    return [(loop.lineno, loop.end_lineno or loop.lineno) for loop in loops]
