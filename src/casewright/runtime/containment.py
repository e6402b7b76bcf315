"""Accounting for what an agent hands to other threads and processes, as its trial ends."""

from __future__ import annotations

import sys
import threading
import time
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from typing import Any

from casewright.errors import suggest
from casewright.runtime import children
from casewright.runtime.environment import has_unknown_tools
from casewright.runtime.events import BackingOff, CallBegan, CallEnded, LeftRunning, StrayCall
from casewright.runtime.recorder import Recorder, in_this_trial, replay_threads, running_trials
from casewright.runtime.tools import declared_tools, is_called

#: How long a trial waits, after its last reply, for the threads that it started.
_GRACE_S = 1.0
_WAITING_IN = ("threading", "queue", "selectors", "concurrent.futures.thread")


@contextmanager
def contained(recorder: Recorder) -> Iterator[None]:
    """Wraps the agent's part of a trial, inside `recorder.active()`."""
    earlier = set(threading.enumerate())
    children.set_replaying(any(trial.environment.replays for trial in running_trials()))
    try:
        yield
    finally:
        started = [
            thread for thread in set(threading.enumerate()) - earlier if thread.name != "casewright"
        ]
        if started and declared_tools and recorder.alone and not recorder.abandoned:
            _wait_for(started, recorder)
        if recorder.environment.replays:
            replay_threads.update(thread for thread in started if not _is_spare(thread))
        for tool in children.calls_heard():
            _record_in_child(tool, recorder)


def _wait_for(threads: list[threading.Thread], recorder: Recorder) -> None:
    """A tool call that comes just after the reply is still this trial's."""
    if not any(map(_is_at_work, threads)):
        return
    recorder.emit(BackingOff(_GRACE_S))
    deadline = time.monotonic() + _GRACE_S
    while any(map(_is_at_work, threads)):
        if time.monotonic() > deadline:
            return recorder.emit(LeftRunning())
        time.sleep(0.005)


def _module_running_in(thread: threading.Thread) -> str | None:
    frame = sys._current_frames().get(thread.ident or 0)
    return frame.f_globals.get("__name__", "") if frame else None


def _is_at_work(thread: threading.Thread) -> bool:
    """A thread that waits for work, as a pool's or an event loop's does, is not."""
    if not thread.is_alive():
        return False
    return isinstance(thread, threading.Timer) or _module_running_in(thread) not in _WAITING_IN


def _is_spare(thread: threading.Thread) -> bool:
    return _module_running_in(thread) == "concurrent.futures.thread"


def _record_in_child(tool: str, recorder: Recorder) -> None:
    if len(trials := running_trials()) > 1:
        for trial in trials:
            trial.emit(StrayCall())
        return
    number = next(recorder.call_numbers)
    recorder.emit(CallBegan(number, tool, None, None))
    recorder.emit(CallEnded(number, {"has_result": False, "end_ms": None}))
    if recorder.environment.replays:
        recorder.obstacle(
            f"{tool} was called in another process, which cannot replay, so it was stopped; "
            "mark the function that hands it over as the tool",
            decisive=True,
        )


def carry_trials_into_threads() -> None:
    """For a shared worker: a new thread, or a task for a pool, is the trial's that started it."""
    from concurrent.futures import ThreadPoolExecutor

    start, submit = threading.Thread.start, ThreadPoolExecutor.submit

    def start_in_trial(thread: threading.Thread) -> None:
        vars(thread)["run"] = in_this_trial(thread.run)
        start(thread)

    def submit_in_trial(pool: Any, function: Any, /, *args: Any, **kwargs: Any) -> Any:
        return submit(pool, in_this_trial(function), *args, **kwargs)

    threading.Thread.start = start_in_trial  # type: ignore[method-assign, assignment]
    ThreadPoolExecutor.submit = submit_in_trial  # type: ignore[method-assign]


def require_tools(names: Collection[str], recorder: Recorder) -> None:
    """To forbid a tool that the agent is known to lack is a check that cannot fail."""
    if not declared_tools or has_unknown_tools():
        return
    for name in names:
        if not any(is_called(tool, name) for tool in declared_tools):
            hint = suggest(name, declared_tools) or f"it has {', '.join(sorted(declared_tools))}"
            recorder.obstacle(
                f"`forbidden_tools` names {name!r}, which the agent does not have, so that check "
                f"could never fail; {hint}"
            )
