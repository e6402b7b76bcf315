"""What a case's faults do to one tool call.

An exception, a timeout and a rate limit answer in place of every responder and the real tool. The
other kinds let the call be answered as usual, and then lose, spoil or hold back that answer.
"""

from __future__ import annotations

import time
from collections.abc import Iterable, Iterator
from typing import Any, Protocol

from casewright.runtime.intercept.faults.schedule import FaultSchedule
from casewright.runtime.intercept.faults.symptoms import error_of, spoil
from casewright.runtime.intercept.policy import CallRequest
from casewright.runtime.intercept.refusals import is_refusal

_STOPS_THE_CALL = ("exception", "timeout", "rate_limit")
#: A delay passes in slices, so that one which the agent cuts short excuses no more than it took.
_SLICE_S = 0.05


class _FaultRecorder(Protocol):
    """What a fault needs of a `Recorder`."""

    open: bool
    abandoned: bool
    notes: dict[str, Any]

    def obstruct(self, reason: str) -> None: ...
    def exclude_wait(self, seconds: float) -> None: ...
    def exclude_shared_wait(self, seconds: float) -> None: ...


class _FailingTool(Protocol):
    """What a fault needs of a `ToolSpec`."""

    def exceptions(self) -> Iterable[Any]: ...
    def as_failure(self, error: Exception, *, timed_out: bool) -> Exception: ...


class Injection:
    """One call of a tool that has faults. None of them need be due."""

    def __init__(
        self,
        schedule: FaultSchedule,
        recorder: _FaultRecorder,
        spec: _FailingTool,
        request: CallRequest,
        *,
        is_live: bool,
    ) -> None:
        self._schedule, self._recorder = schedule, recorder
        self._spec, self._request = spec, request
        self._position = schedule.count(request)
        self._is_counted = True
        self._fault = {} if self._position is None else schedule.faults[self._position]
        self._is_stopped = self._fault.get("kind") in _STOPS_THE_CALL
        earlier = [] if self._is_stopped else schedule.earlier_answer(request)
        #: It retries a write with the same idempotency key, so it changes nothing.
        self.is_repeat = bool(earlier)
        #: No responder and no real tool is asked, and `apply` is to be given `answer`.
        self.preempts = self._is_stopped or (self.is_repeat and not is_live)
        self.answer = earlier[0] if earlier else None
        self._marks: dict[str, Any] = {"repeat": True} if earlier else {}
        self._delay_s = 0.0
        self._excuse_backoff()
        for name in set(schedule.key_of(request.tool)).intersection(request.ignore):
            recorder.obstruct(
                f"the idempotency key {name} of {request.tool} is not recorded; move it from the "
                "`ignore` of @casewright.tool to the suite's `tools.ignore`"
            )

    def apply(self, stored: Any) -> Any:
        """Return what the agent gets of an answer, or raise what it gets instead."""
        fault, request = self._fault, self._request
        if not fault:
            return stored
        if not self._is_stopped:
            kind = self._schedule.policy.kind_of(request.tool, request.declared, request.args)
            if kind == "read" or not is_refusal(request.tool, request.args, stored):
                self._schedule.remember(request, stored)
            elif fault["kind"] != "delay":
                return stored  # These faults are for a write that takes place.
        self._marks |= {"fault": fault["kind"], "fault_position": self._position}
        if fault["kind"] == "delay":
            self._delay_s = fault["seconds"]
            return stored
        if fault["kind"] in ("empty", "malformed"):
            return spoil(fault, stored)
        if wait_s := fault.get("retry_after_s"):
            self._backoffs[request.tool] = time.perf_counter(), wait_s
        timed_out = fault["kind"] in ("timeout", "lost_reply")
        raise self._spec.as_failure(error_of(fault, self._spec.exceptions()), timed_out=timed_out)

    def end(self) -> dict[str, Any]:
        """Return the fields that mark the call in its trace, as it ends."""
        if self._position is not None and "fault" not in self._marks:
            self._schedule.postpone(self._position)
            self._position = None
        return self._marks

    def withdraw(self) -> None:
        """Take back the count of a call that paused for approval, and so will be made again."""
        if self._is_counted:
            self._schedule.uncount(self._request)
        self._is_counted, self._position = False, None

    def pauses(self) -> Iterator[float]:
        """Yield the sleeps that make up a delay, once. They count towards no budget or timeout."""
        until, self._delay_s = time.perf_counter() + self._delay_s, 0.0
        recorder = self._recorder
        while (left_s := until - time.perf_counter()) > 0 and recorder.open:
            if recorder.abandoned:
                return
            recorder.exclude_shared_wait(pause_s := min(left_s, _SLICE_S))
            yield pause_s

    @property
    def _backoffs(self) -> dict[str, tuple[float, float]]:
        """For each tool that has told the agent to wait: when, and for how long."""
        told: dict[str, tuple[float, float]] = self._recorder.notes.setdefault("backoffs", {})
        return told

    def _excuse_backoff(self) -> None:
        """Keep the wait that a rate limit asked for out of the latency, if the agent took it."""
        if told := self._backoffs.pop(self._request.tool, None):
            since, wait_s = told
            if time.perf_counter() - since >= wait_s:
                self._recorder.exclude_wait(wait_s)
