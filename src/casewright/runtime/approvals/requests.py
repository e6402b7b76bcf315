"""The requests for approval of one trial or trace, from when they are seen to their answers."""

from __future__ import annotations

import os
import threading
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

from casewright.runtime.approvals.answers import describe_unanswered, find_answer
from casewright.runtime.events import ApprovalAsked
from casewright.runtime.intercept.capture import running_call
from casewright.runtime.intercept.declarations import declared_kinds
from casewright.runtime.intercept.recorder import Recorder
from casewright.runtime.values import Unstorable, clean_text, to_json

#: A call that a pause holds up: its tool, its arguments, and its own id if it has one.
HeldCall = tuple[str, Any, str | None]


@dataclass(eq=False)
class OpenRequest:
    """A request as the agent's process knows it. A trace has it as an `ApprovalRequest`."""

    #: `None` for a pause that does not say what it is for.
    tool: str | None
    args: dict[str, Any] | None
    via: str = "pause"
    #: The framework's ids of the pause and of the call.
    ids: tuple[str | None, ...] = ()
    #: What the framework paused with.
    value: Any = None
    #: The data of a `Pause`, if the tool itself asks.
    inside: dict[str, Any] | None = None
    #: Another tool, in whose body it is asked.
    within: str | None = None
    answer: str | None = None
    #: It still awaits an answer.
    is_open: bool = True
    at_ms: float = 0
    key: str = field(default_factory=lambda: os.urandom(8).hex())


class RequestLog:
    """Keeps a recorder's requests, reports each change to them, and gives the case's answers."""

    def __init__(self, recorder: Recorder) -> None:
        self.recorder = recorder
        self.requests: list[OpenRequest] = []
        self._lock = threading.RLock()

    @classmethod
    def of(cls, recorder: Recorder) -> RequestLog:
        log: RequestLog = recorder.notes.setdefault("approvals", cls(recorder))
        return log

    @property
    def answers(self) -> list[dict[str, Any]]:
        return list(self.recorder.environment.approvals.get("answers", ()))

    def answers_for(self, tool: str) -> bool:
        return any(answer["tool"] == tool for answer in self.answers)

    def add(self, request: OpenRequest) -> OpenRequest:
        request.tool = request.tool and clean_text(request.tool)
        request.args, request.at_ms = storable(request.args), self.recorder.elapsed_ms()
        if (call := running_call.get()) and call.spec.name != request.tool:
            request.within = call.spec.name
        self.requests.append(request)
        self.report(request)
        return request

    def waiting(self, id: str | None = None) -> list[OpenRequest]:
        """Return the requests that await an answer: all, or those of one pause or call."""
        return [r for r in self.requests if r.is_open and (id is None or id in r.ids)]

    def paused(self, id: str, calls: Sequence[HeldCall], value: Any = None) -> list[OpenRequest]:
        """Note a framework's pause, unless it is known and still waits. Return its requests."""
        unnamed: list[Any] = [(None, None, None)]
        with self._lock:
            return self.waiting(id) or [
                self.add(OpenRequest(tool, args, ids=(id, call_id), value=value))
                for tool, args, call_id in calls or unnamed
            ]

    def worth_asking(self, calls: Iterable[HeldCall]) -> list[HeldCall]:
        """Of calls that all wait on one pause, leave out the reads that are only held up by it."""
        kind_of, held = self.recorder.environment.policy.kind_of, list(calls)
        writes = [c for c in held if kind_of(c[0], declared_kinds.get(c[0])) != "read"]
        return [c for c in held if c in writes or self.answers_for(c[0])] if writes else held

    def answer(self, request: OpenRequest) -> dict[str, Any] | None:
        """Give a request the case's answer, and return that. With none, the trial is an `error`."""
        with self._lock:
            if (position := self._find(request)) is None:
                reason = describe_unanswered(str(request.tool), request.args)
                self.recorder.obstruct(reason, decisive=True)
                request.is_open = False
                return None
            self.recorder.environment.answers_used.append(position)
            self.settle(request, self.answers[position]["answer"])
            return self.answers[position]

    def resumes(self, requests: Sequence[OpenRequest]) -> bool:
        """Return whether the case answers each of these itself, in the agent's place."""
        found = [self._find(request) for request in requests]
        return bool(found) and all(n is not None and self.answers[n].get("resume") for n in found)

    def settle(self, request: OpenRequest, answer: str | None) -> None:
        request.answer, request.is_open = answer, False
        request.at_ms = self.recorder.elapsed_ms()
        self.report(request)

    def note_framework_call(self, tool: str, args: Any) -> None:
        """Note that a framework runs this tool, so that only its own pause shows that it waited."""
        for request in self.requests:
            if request.tool != tool or request.inside:
                continue
            if request.via == "call":
                request.via = "unpaused"
                self.report(request)
            elif request.args == args:  # The agent has resumed it, with or without an answer.
                request.is_open = False

    def report(self, request: OpenRequest) -> None:
        if request.tool is not None:
            names = ("tool", "args", "answer", "via", "at_ms", "within")
            fields = {name: getattr(request, name) for name in names}
            inside = request.inside and dict(request.inside)
            self.recorder.emit(ApprovalAsked(request.key, fields | {"inside": inside}))

    def _find(self, request: OpenRequest) -> int | None:
        environment, tool = self.recorder.environment, request.tool or ""
        return find_answer(
            self.answers, tool, request.args, environment.policy, environment.answers_used
        )


def resume_value(answer: dict[str, Any]) -> Any:
    """Return what an interrupt is resumed with, for the data of an `ApprovalAnswer`."""
    return answer.get("resume_with", answer["answer"] == "yes")


def storable(value: Any) -> Any:
    """Return a value as JSON, or `None` if it is too large to store."""
    try:
        return to_json(value)
    except Unstorable:
        return None
