"""Hooks that tell a trial of the background work that it starts. They import no library."""

from __future__ import annotations

import functools
import os
import sys
import threading
from collections.abc import Callable
from typing import Any

from casewright.runtime.containment.work import PoolJob, ScheduledCall, TaskWork, ThreadWork, Work
from casewright.runtime.intercept import holds
from casewright.runtime.intercept.recorder import (
    Recorder,
    own_recorder,
    possible_trials,
    replay_threads,
)

_Method = Callable[..., Any]
_hooked: set[tuple[Any, str]] = set()
_lock = threading.Lock()
#: Work that trials started, and that was not over when it was last looked at.
_started: set[Work] = set()


def unfinished() -> list[Work]:
    _started.difference_update([work for work in list(_started) if work.is_over()])
    return list(_started)


def forget(trial: Recorder) -> None:
    """Drop an ended trial's work, except for tasks that a later trial may hand something to."""
    for work in unfinished():
        if work.owner is trial:
            work.owner = None
            is_task = trial.alone and isinstance(work, TaskWork)
            if not (is_task and (work.tools or (work.is_users() and work.is_idle()))):
                _started.discard(work)


def _trial() -> Recorder | None:
    trials = possible_trials()
    is_known = len(trials) == 1 and (trials[0].alone or trials[0] is own_recorder())
    return trials[0] if is_known else None


def _note(work: Work, trial: Recorder) -> None:
    work.owner = trial
    _started.add(work)


def _start(start: _Method, thread: threading.Thread) -> None:
    if holds.is_held():
        holds.hold_thread(thread)
    trial = None if thread.name == "casewright" else _trial()
    # A pool's thread serves others too, so it is each job that is held.
    is_pools = getattr(vars(thread).get("_target"), "__module__", "") == "concurrent.futures.thread"
    if _is_replays(trial) and not (is_pools or thread.name == "casewright"):
        replay_threads.add(thread)
    start(thread)
    if trial:
        _note(ThreadWork(thread), trial)


def _is_replays(trial: Recorder | None) -> bool:
    """Whether the code that runs here was started by a replayed trial."""
    if recorder := trial or own_recorder():
        return recorder.environment.replays
    return threading.current_thread() in replay_threads


def _submit(submit: _Method, pool: Any, function: Any, /, *args: Any, **kwargs: Any) -> Any:
    job = holds.handed_over(function, by_replay=_is_replays(_trial()))
    future = submit(pool, job, *args, **kwargs)
    if trial := _trial():
        _note(PoolJob(future, [function, *args, kwargs]), trial)
    return future


def _create_task(create: _Method, loop: Any, *args: Any, **kwargs: Any) -> Any:
    task = create(loop, *args, **kwargs)
    if trial := _trial():
        frame = getattr(task.get_coro(), "cr_frame", None)
        if not (frame and frame.f_globals.get("__name__") in _OWN_TASKS):
            _note(TaskWork(task), trial)
    return task


def _call_later(
    schedule: _Method, loop: Any, when: float, callback: Any, *args: Any, **kwargs: Any
) -> Any:
    is_sleep = getattr(callback, "__module__", None) == "asyncio.futures"
    if is_sleep or isinstance(callback, ScheduledCall) or not (trial := _trial()):
        return schedule(loop, when, callback, *args, **kwargs)
    call = ScheduledCall(loop, callback, args)
    call.handle = schedule(loop, when, call, *args, **kwargs)
    _note(call, trial)
    return call.handle


_OWN_TASKS = ("casewright.runtime.worker.async_agent", "casewright.runtime.http.middleware_reply")
_LOOP: dict[str, _Method] = {
    "create_task": _create_task,
    "call_later": _call_later,
    "call_at": _call_later,
}
_HOOKS: dict[tuple[str, str], dict[str, _Method]] = {
    ("threading", "Thread"): {"start": _start},
    ("concurrent.futures.thread", "ThreadPoolExecutor"): {"submit": _submit},
    ("asyncio.base_events", "BaseEventLoop"): _LOOP,
    ("uvloop", "Loop"): _LOOP,
}


def install() -> None:
    """Hook those of the classes that are loaded. Outside a trial, a hook changes nothing."""
    for key, hooks in _HOOKS.items():
        if key not in _hooked and (owner := getattr(sys.modules.get(key[0]), key[1], None)):
            with _lock:
                for name, hook in () if key in _hooked else hooks.items():
                    setattr(owner, name, _through(hook, getattr(owner, name)))
                _hooked.add(key)


def _through(hook: _Method, method: _Method) -> _Method:
    return functools.wraps(method)(lambda *args, **kwargs: hook(method, *args, **kwargs))


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_started.clear)
