"""Hooks that tell a trial of the background work that it starts. They import no library."""

from __future__ import annotations

import os
import sys
import threading
from typing import Any

from casewright.runtime.containment.work import PoolJob, ScheduledCall, TaskWork, ThreadWork, Work
from casewright.runtime.intercept import holds
from casewright.runtime.intercept.recorder import (
    Recorder,
    in_this_trial,
    own_recorder,
    possible_trials,
    replay_threads,
)
from casewright.runtime.patching import Function, wrap

#: The modules whose tasks are ours, and not the agent's.
_OWN_TASKS = ("casewright.runtime.worker.async_agent", "casewright.runtime.http.middleware_reply")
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
            if not (is_task and (work.tools or (work.runs_user_code() and work.is_idle()))):
                _started.discard(work)


def _trial() -> Recorder | None:
    trials = possible_trials()
    is_known = len(trials) == 1 and (trials[0].alone or trials[0] is own_recorder())
    return trials[0] if is_known else None


def _track(work: Work, trial: Recorder) -> None:
    work.owner = trial
    _started.add(work)


def _start(start: Function, thread: threading.Thread) -> None:
    if holds.is_held():
        holds.hold_thread(thread)
    trial = None if thread.name == "casewright" else _trial()
    # A pool's thread serves others too, so it is each job that is held.
    is_pools = getattr(vars(thread).get("_target"), "__module__", "") == "concurrent.futures.thread"
    if _started_by_replay(trial) and not (is_pools or thread.name == "casewright"):
        replay_threads.add(thread)
    start(thread)
    if trial:
        _track(ThreadWork(thread), trial)


def _started_by_replay(trial: Recorder | None) -> bool:
    """Return whether the code that runs here was started by a replayed trial."""
    if recorder := trial or own_recorder():
        return recorder.environment.withholds_tools
    return threading.current_thread() in replay_threads


def _submit(submit: Function, pool: Any, function: Any, /, *args: Any, **kwargs: Any) -> Any:
    job = holds.wrap_job(function, by_replay=_started_by_replay(_trial()))
    future = submit(pool, job, *args, **kwargs)
    if trial := _trial():
        _track(PoolJob(future, [function, *args, kwargs]), trial)
    return future


def _create_task(create: Function, loop: Any, *args: Any, **kwargs: Any) -> Any:
    task = create(loop, *args, **kwargs)
    if trial := _trial():
        frame = getattr(task.get_coro(), "cr_frame", None)
        if not (frame and frame.f_globals.get("__name__") in _OWN_TASKS):
            _track(TaskWork(task), trial)
    return task


def _call_later(
    schedule: Function, loop: Any, when: float, callback: Any, *args: Any, **kwargs: Any
) -> Any:
    is_sleep = getattr(callback, "__module__", None) == "asyncio.futures"
    if is_sleep or isinstance(callback, ScheduledCall) or not (trial := _trial()):
        return schedule(loop, when, callback, *args, **kwargs)
    call = ScheduledCall(loop, callback, args)
    call.handle = schedule(loop, when, call, *args, **kwargs)
    _track(call, trial)
    return call.handle


def carry_trials_into_threads() -> None:
    """In a shared worker, give each new thread and pool job to the trial that starts it."""
    from concurrent.futures import ThreadPoolExecutor

    def start_in_trial(start: Function, thread: threading.Thread) -> None:
        vars(thread)["run"] = in_this_trial(thread.run)
        start(thread)

    def submit_in_trial(submit: Function, pool: Any, job: Any, /, *args: Any, **kw: Any) -> Any:
        return submit(pool, in_this_trial(job), *args, **kw)

    wrap(threading.Thread, "start", start_in_trial)
    wrap(ThreadPoolExecutor, "submit", submit_in_trial)


_LOOP_HOOKS: dict[str, Function] = {
    "create_task": _create_task,
    "call_later": _call_later,
    "call_at": _call_later,
}
_HOOKS: list[tuple[str, str, dict[str, Function]]] = [
    ("threading", "Thread", {"start": _start}),
    ("concurrent.futures.thread", "ThreadPoolExecutor", {"submit": _submit}),
    ("asyncio.base_events", "BaseEventLoop", _LOOP_HOOKS),
    ("uvloop", "Loop", _LOOP_HOOKS),
]
_hooked: set[type] = set()


def install() -> None:
    """Hook those of the classes that are loaded. Outside a trial, a hook changes nothing."""
    for module, class_name, hooks in _HOOKS:
        if (owner := getattr(sys.modules.get(module), class_name, None)) and owner not in _hooked:
            for name, hook in hooks.items():
                wrap(owner, name, hook)
            _hooked.add(owner)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_started.clear)
