"""`trace()`: recording one production request. Nothing here may break that request."""

from __future__ import annotations

import math
import os
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, suppress
from copy import copy
from datetime import UTC, datetime
from typing import Any, Self

from casewright.limits import MAX_TRACE_BYTES, MB
from casewright.runtime.events import (
    ApprovalAsked,
    CallBegan,
    CallEnded,
    Event,
    ModelCalled,
    Obstructed,
    Replied,
)
from casewright.runtime.intercept.declarations import declared_tools
from casewright.runtime.intercept.recorder import OutsideTrial, Recorder, current
from casewright.runtime.production.trace_files import append, warn_once
from casewright.runtime.trace_builder import TraceBuilder
from casewright.runtime.values import Unstorable, describe_error, to_json

#: The key in a trace's metadata under which `assign` leaves its stamps.
ARMS_KEY = "casewright_arms"

_UNSET: Any = object()
_ROLES = ("system", "user", "assistant", "tool")


class RequestRecorder(Recorder):
    """Builds the trace as it goes, and passes its events on to a trace around it."""

    def __init__(self, input: Any, outer: Recorder | None) -> None:
        super().__init__(self._apply)
        self.builder = TraceBuilder([{"input": input}])
        self.builder.turns()  # Begins the turn, so that threads do not race to.
        #: Why the calls and steps are not all there.
        self.gap: str | None = None
        self.stamps: dict[str, Any] = {}
        self._room = MAX_TRACE_BYTES
        self._outer = outer
        self._offset_ms = outer.elapsed_ms() if outer else 0.0
        if outer:
            self.call_numbers = outer.call_numbers

    def stamp(self, experiment: str, stamp: dict[str, Any]) -> None:
        self.stamps[experiment] = stamp
        if isinstance(self._outer, RequestRecorder):
            self._outer.stamp(experiment, stamp)

    def _apply(self, event: Event) -> None:
        if isinstance(event, ApprovalAsked | CallBegan | CallEnded | ModelCalled):
            self._room -= len(repr(event))
        if self._room < 0:
            self.gap = f"the calls are larger than the limit of {MAX_TRACE_BYTES // MB} MB"
        elif isinstance(event, Obstructed):
            self.gap = "a framework's record of the calls could not be read"
        if not self.gap or isinstance(event, Replied):
            self.builder.apply(event)
        if self._outer is None or isinstance(event, Replied):
            return
        if isinstance(event, CallBegan) and event.start_ms is not None:
            start_ms, event = event.start_ms + self._offset_ms, copy(event)
            event.start_ms = start_ms
        elif isinstance(event, CallEnded) and (end_ms := event.fields["end_ms"]) is not None:
            event = CallEnded(event.number, event.fields | {"end_ms": end_ms + self._offset_ms})
        elif isinstance(event, ApprovalAsked):
            at_ms = event.fields["at_ms"] + self._offset_ms
            event = ApprovalAsked(event.key, event.fields | {"at_ms": at_ms})
        self._outer.emit(event)


class TracedRequest:
    """What `with casewright.trace(...) as request` gives."""

    def __init__(self, given: dict[str, Any], folder: str | os.PathLike[str] | None) -> None:
        #: The trace's id, to keep beside feedback that arrives later.
        self.id = os.urandom(16).hex()
        self._given, self._folder = given, folder
        self._output = _UNSET
        self._scores: dict[str, float] = {}
        self._left_out: list[str] = []
        self._recorder: RequestRecorder | None = None
        self._active = ExitStack()
        self._ended = False

    @property
    def output(self) -> Any:
        """The agent's answer. Set it before the block ends."""
        return None if self._output is _UNSET else self._output

    @output.setter
    def output(self, answer: Any) -> None:
        self._warn_if_ended()
        self._output = answer

    def score(self, name: str, value: float) -> None:
        """Attach feedback, as a number or as true or false, before the block ends."""
        self._warn_if_ended()
        with suppress(Exception):
            if math.isfinite(number := float(value)):
                self._scores[to_json(str(name))] = number
                return
        self._leave_out("a score is not a number")

    def __enter__(self) -> Self:
        try:
            outer = current(for_tool=True)
            if outer is None or isinstance(outer, RequestRecorder):
                self._begin(outer)
        except OutsideTrial:
            pass  # A trial's leftover thread, whose tools must go on being refused.
        except Exception as error:
            warn_once(f"a request was not traced ({type(error).__name__})")
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        recorder, self._recorder = self._recorder, None
        if recorder is None:
            return
        self._ended = True
        # A streamed response may end in another context than the one that it began in.
        with suppress(ValueError):
            self._active.close()
        try:
            if os.getpid() == self._process:  # A child that was forked in the block ends it too.
                append(self._record(recorder, error), self._folder)
        except Exception as fault:
            cause = fault.strerror if isinstance(fault, OSError) else type(fault).__name__
            warn_once(f"a trace could not be written ({cause})")

    async def __aenter__(self) -> Self:
        return self.__enter__()

    async def __aexit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        self.__exit__(kind, error, traceback)

    def _begin(self, outer: Recorder | None) -> None:
        # Copied now, because an agent may add to the very list that it was given.
        given = {key: self._to_json_or(key, value) for key, value in self._given.items()}
        self._fields: dict[str, Any] = {
            "casewright_trace": 1,
            "id": self.id,
            "name": _text(given["name"]),
            "session_id": _text(given["session_id"]),
            "started_at": datetime.now(UTC).isoformat(),
            "params": given["params"] if isinstance(given["params"], dict) else {},
            "history": self._messages(given["history"]),
            "metadata": given["metadata"] or {},
        }
        if not isinstance(given["params"], dict | None):
            self._leave_out("params is not a map")
        self._process = os.getpid()
        self._recorder = RequestRecorder(given["input"], outer)
        self._active.enter_context(self._recorder.active(trial=False))

    def _record(self, recorder: RequestRecorder, error: BaseException | None) -> dict[str, Any]:
        is_set = self._output is not _UNSET
        output = self._to_json_or("output", self._output, _UNSET) if is_set else _UNSET
        answered = output is not _UNSET
        recorder.emit(Replied(output if answered else None, recorder.elapsed_ms()))
        recorder.builder.visible |= bool(declared_tools)
        turn = recorder.builder.turns()[0] | {"answered": answered}
        if recorder.gap:
            self._leave_out(recorder.gap)
            turn |= {"tool_calls": None, "steps": None}
        if recorder.stamps:
            self._fields["metadata"][ARMS_KEY] = recorder.stamps
        if self._left_out:
            self._fields["metadata"]["left_out"] = self._left_out
        failure = None if error is None else describe_error(error)
        return self._fields | {"turns": [turn], "error": failure, "scores": self._scores}

    def _to_json_or(self, what: str, value: Any, otherwise: Any = None) -> Any:
        try:
            return to_json(value)
        except Unstorable as error:
            # Only the limit is named: the text of a cause could hold personal data.
            self._leave_out(f"{what} {str(error).partition(' (')[0]}")
            return otherwise

    def _messages(self, history: Any) -> list[dict[str, Any]]:
        if isinstance(history, list) and all(
            isinstance(message, dict) and message.get("role") in _ROLES for message in history
        ):
            return [{"role": m["role"], "content": m.get("content")} for m in history]
        if history is not None:
            self._leave_out("history is not a list of {role, content} messages")
        return []

    def _leave_out(self, reason: str) -> None:
        self._left_out.append(reason)
        warn_once(f"part of a trace was left out: {reason}")

    def _warn_if_ended(self) -> None:
        if self._ended:
            warn_once("an output or a score came after its trace was written, and is not in it")


def trace(
    name: str | None = None,
    *,
    input: Any = None,
    session_id: object = None,
    params: Mapping[str, Any] | None = None,
    history: Sequence[Mapping[str, Any]] | None = None,
    to: str | os.PathLike[str] | None = None,
    **metadata: Any,
) -> TracedRequest:
    """Record one request, with its tool calls and usage, for `suite from-traces`.

        with casewright.trace("support", input=question) as request:
            request.output = agent(question)

    `async with` works too. The trace is one line of a file in the folder `to`, else in
    `CASEWRIGHT_TRACES`, else in `.casewright/traces`. It is not masked. An exception passes
    through and marks the trace as failed. If the trace cannot be written, that is logged once and
    the request goes on. In a trial, nothing is written.
    """
    given = {"name": name, "input": input, "session_id": session_id, "params": params}
    return TracedRequest(given | {"history": history, "metadata": metadata}, to)


def _text(value: Any) -> str | None:
    return None if value is None else str(value)
