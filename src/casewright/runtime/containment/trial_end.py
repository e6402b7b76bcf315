"""Accounting for what an agent hands to other threads and processes, as its trial ends."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from typing import Any

from casewright.errors import suggest
from casewright.runtime.containment import plain_calls, work_hooks
from casewright.runtime.containment.work import TaskWork, ThreadWork, Work
from casewright.runtime.events import (
    BackingOff,
    CallBegan,
    CallEnded,
    LeftPending,
    LeftRunning,
    StrayCall,
)
from casewright.runtime.intercept import children
from casewright.runtime.intercept.declarations import (
    declared_kinds,
    declared_tools,
    has_unknown_tools,
)
from casewright.runtime.intercept.decorator import has_tool_name
from casewright.runtime.intercept.recorder import (
    Recorder,
    replay_threads,
    running_trials,
)
from casewright.runtime.model_calls import http_hooks

#: How long a trial waits, after its last reply, for the work that it started.
_GRACE_S = 1.0
_PAUSE_S = 0.005
#: For so many pauses, any task that is ready to run is waited for.
_FIRST_PAUSES = 4


@contextmanager
def contained(
    recorder: Recorder, pause: Callable[[float], None] | None = time.sleep
) -> Iterator[None]:
    """Wrap the agent's part of a trial, inside `recorder.active()`, and account for its work.

    `pause` lets time pass. With none, the block itself must go through `grace_pauses`.
    """
    http_hooks.install()
    work_hooks.install()
    plain_calls.install()
    earlier = set(threading.enumerate())
    children.set_replaying(any(trial.environment.withholds_tools for trial in running_trials()))
    try:
        yield
    finally:
        if pause:
            for seconds in grace_pauses(recorder):
                pause(seconds)
        work_hooks.forget(recorder)
        if (
            recorder.environment.withholds_tools and recorder.alone
        ):  # Even those that C code started.
            started = set(threading.enumerate()) - earlier
            replay_threads.update(
                thread
                for thread in started
                if thread.name != "casewright" and not ThreadWork(thread).is_spare()
            )
        for tool in children.take_calls():
            _record_in_child(tool, recorder)


def grace_pauses(recorder: Recorder) -> Iterator[float]:
    """Yield pauses for as long as the trial's background work may yet call a tool."""
    if not (work_hooks.unfinished() and declared_tools) or recorder.abandoned:
        return
    wait, pauses = _GracePeriod(recorder), 0
    while (busy := wait.busy(pauses < _FIRST_PAUSES)) and wait.left_s > 0:
        began = time.monotonic()
        yield _PAUSE_S
        pauses += 1
        recorder.emit(BackingOff(time.monotonic() - began))
    pending = [work for work in wait.own() if not work.repeats() and work.tools]
    policy = recorder.environment.policy
    for work in pending:
        kinds = {tool: policy.kind_of(tool, declared_kinds.get(tool)) for tool in work.tools}
        recorder.emit(LeftPending(work.what, kinds))
    if recorder.alone and (pending or any(isinstance(work, ThreadWork) for work in busy)):
        recorder.emit(LeftRunning())


class _GracePeriod:
    """Decides which work is worth waiting for."""

    def __init__(self, recorder: Recorder) -> None:
        self._recorder = recorder
        self._deadline = time.monotonic() + _GRACE_S
        #: What each task of an earlier trial was first seen to await.
        self._first_waits: dict[Work, Any] = {}

    @property
    def left_s(self) -> float:
        return self._deadline - time.monotonic()

    def own(self) -> list[Work]:
        started = work_hooks.unfinished()
        return [work for work in started if work.owner is self._recorder and not work.is_idle()]

    def busy(self, is_early: bool) -> list[Work]:
        busy = [work for work in self.own() if self._may_call_soon(work, is_early)]
        if self._recorder.alone:
            tasks = (work for work in work_hooks.unfinished() if isinstance(work, TaskWork))
            earlier = (task for task in tasks if task.owner is not self._recorder)
            busy += (task for task in earlier if self._was_handed_work(task, is_early))
        return busy

    def _may_call_soon(self, work: Work, is_early: bool) -> bool:
        if is_early and work.is_ready():
            return True
        if (work.due_in() or 0) > max(self.left_s, 0):
            return False
        if isinstance(work, ThreadWork) and self._recorder.alone:
            return True
        # Code may get at a tool in ways that its names do not show.
        return bool(work.tools) or (work.runs_user_code() and not work.repeats())

    def _was_handed_work(self, task: TaskWork, is_early: bool) -> bool:
        """Return whether to wait for an earlier trial's consumer. It gets a turn and one sleep."""
        if task.is_ready():
            return is_early or self._first_waits.get(task, task) is task.waiter
        if (due_s := task.due_in()) is None or due_s > self.left_s or not task.tools:
            return False
        return self._first_waits.setdefault(task, task.waiter) is task.waiter


def _record_in_child(tool: str, recorder: Recorder) -> None:
    if len(trials := running_trials()) > 1:
        for trial in trials:
            trial.emit(StrayCall())
        return
    if tool == children.MODEL_CALL:
        recorder.obstruct(children.MODEL_CALL_REFUSED, decisive=True)
        return
    if tool == children.UNWATCHABLE:
        why = f"a command with {tool} was stopped, since replay could not stop its tools"
        recorder.obstruct(f"{why}; mark the function that runs it as a tool", decisive=True)
        return
    number = next(recorder.call_numbers)
    recorder.emit(CallBegan(number, tool, None, None))
    recorder.emit(CallEnded(number, {"has_result": False, "end_ms": None}))
    if recorder.environment.withholds_tools:
        recorder.obstruct(
            f"{tool} was called in another process, which cannot replay, so it was stopped; "
            "mark the function that hands it over as the tool",
            decisive=True,
        )


def require_tools(names: Collection[str], recorder: Recorder) -> None:
    """Keep the trial from passing if a check forbids or limits a tool that the agent lacks."""
    if not declared_tools or has_unknown_tools():
        return
    for name in names:
        if not any(has_tool_name(tool, name) for tool in declared_tools):
            hint = suggest(name, declared_tools) or f"it has {', '.join(sorted(declared_tools))}"
            answers = recorder.environment.approvals.get("answers", ())
            is_answered = any(answer["tool"] == name for answer in answers)
            keys = "`approvals`" if is_answered else "`forbidden_tools` or `tool_count`"
            recorder.obstruct(
                f"{keys} names {name!r}, which the agent does not have, "
                f"so that check could never fail; {hint}"
            )
