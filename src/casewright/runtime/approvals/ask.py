"""`ask_approval`: the place in an agent where a person is asked."""

from __future__ import annotations

import inspect
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from contextvars import ContextVar
from typing import Any

from casewright.runtime.approvals.answers import read_reply
from casewright.runtime.approvals.inside import asked_inside, note_reply
from casewright.runtime.approvals.requests import OpenRequest, RequestLog, storable
from casewright.runtime.intercept.arguments import canonical_json
from casewright.runtime.intercept.capture import Capture, running_call
from casewright.runtime.intercept.declarations import declared_tools
from casewright.runtime.intercept.recorder import current
from casewright.runtime.production.tracing import RequestRecorder

#: The id of the request that a framework is putting to a callback here, as a text.
prompted_for: ContextVar[str | None] = ContextVar("casewright_prompted_for", default=None)

_UNKNOWN = (
    "ask_approval cannot tell which call is to be approved; give it the tool's name and its "
    "arguments, or the request of a framework whose agent was given to casewright.instrument"
)
_MIXED = (
    "one pause holds several calls, and the case says yes to some and no to others; call "
    "ask_approval for each of them, with its tool's name and its arguments"
)


def ask_approval(
    request: Any, args: Mapping[str, Any] | None = None, *, otherwise: Callable[[], Any]
) -> Any:
    """In a trial, return whether the case approves a call. Anywhere else, return `otherwise()`.

        if casewright.ask_approval("refund", {"order_id": id}, otherwise=ask_a_person):
            refund(id)

    `request` is a tool's name, with the call's `args`, or what a framework paused with: an
    interrupt, or a call that awaits approval. If `otherwise` is an async function, await the
    result. A request that the case does not answer gets `False`, and its trial is an `error`.
    """
    if not callable(otherwise):
        raise TypeError("ask_approval: `otherwise` must be a function that asks a person")
    # As for a tool: a thread that a replayed trial left behind must not reach a real person.
    if (recorder := current(for_tool=True)) is None:
        return otherwise()
    log = RequestLog.of(recorder)
    if isinstance(recorder, RequestRecorder):
        return _ask_and_record(log, request, args, otherwise)
    is_yes = _answer(log, _requests_meant(log, request, args))
    return _ready(is_yes) if inspect.iscoroutinefunction(otherwise) else is_yes


async def _ready(value: bool) -> bool:
    return value


def _answer(log: RequestLog, requests: list[OpenRequest]) -> bool:
    if not requests or any(request.tool is None for request in requests):
        log.recorder.obstruct(_UNKNOWN, decisive=True)
        return False
    for request in requests:
        if request.is_open:
            log.answer(request)
    answers = {request.answer for request in requests}
    if {"yes", "no"} <= answers:
        log.recorder.obstruct(_MIXED, decisive=True)
    _note_replies(requests, is_yes := answers == {"yes"})
    return is_yes


def _ask_and_record(log: RequestLog, request: Any, args: Any, otherwise: Callable[[], Any]) -> Any:
    requests: list[OpenRequest] = []
    with suppress(Exception):  # Tracing never breaks a request in production.
        requests = _requests_meant(log, request, args)

    def record(reply: Any) -> Any:
        with suppress(Exception):
            for each in requests:
                log.settle(each, read_reply(reply))
            _note_replies(requests, read_reply(reply) == "yes")
        return reply

    async def awaiting(pending: Awaitable[Any]) -> Any:
        return record(await pending)

    reply = otherwise()
    return awaiting(reply) if inspect.isawaitable(reply) else record(reply)


def _note_replies(requests: list[OpenRequest], is_yes: bool) -> None:
    for request in requests:
        if request.inside and request.via == "call" and (call := running_call.get()):
            note_reply(call, request, is_yes)


def _requests_meant(log: RequestLog, given: Any, args: Any) -> list[OpenRequest]:
    """Return the requests that the arguments of `ask_approval` stand for."""
    for name in ("tool_call_id", "call_id", "id"):
        id = given.get(name) if isinstance(given, Mapping) else getattr(given, name, None)
        if isinstance(id, str) and (known := [r for r in log.requests if id in r.ids]):
            return log.waiting(id) or known[-1:]  # Asked twice, it gets the same answer.
    if isinstance(given, str) and (id := prompted_for.get()) and log.waiting(id):
        return log.waiting(id)
    if args is None and (same := [r for r in log.waiting() if _is_value_of(r, given)]):
        return [request for request in same if request.ids[0] == same[0].ids[0]]
    if isinstance(given, Mapping) and isinstance(given.get("name"), str):
        given, args = given["name"], given.get("args")
    return [_request_named(log, given, storable(args))] if isinstance(given, str) else []


def _is_value_of(request: OpenRequest, given: Any) -> bool:
    is_data = isinstance(given, str | dict | list)
    return request.value is not None and (
        request.value is given or (is_data and request.value == given)
    )


def _request_named(log: RequestLog, tool: str, args: Any) -> OpenRequest:
    """Return the pause that waits for this call, or else a request of the agent's own."""
    if not isinstance(args, dict | None):
        raise TypeError("ask_approval: `args` must be a map of the call's arguments by name")
    waiting = [request for request in log.waiting() if request.tool == tool]
    for request in reversed(waiting):
        if args is not None and canonical_json(args) == canonical_json(request.args):
            return request
    if waiting:  # What the framework holds up counts, whatever the agent says that it is.
        return waiting[0]
    if (call := running_call.get()) and call.spec.name == tool:
        return asked_inside(call, "ask_approval", None)
    if unnamed := [request for request in log.waiting() if request.tool is None]:
        unnamed[-1].tool, unnamed[-1].args = tool, args
        log.report(unnamed[-1])
        return unnamed[-1]
    if call and tool not in declared_tools and not isinstance(log.recorder, RequestRecorder):
        # With no call of that name to check, the step could be removed unnoticed.
        name = call.spec.name
        reason = f"{name} asks for approval of {tool!r}, which is no tool; have it ask for {name!r}"
        log.recorder.obstruct(reason, decisive=True)
    return log.add(OpenRequest(tool, args, "call"))


def ask_for_tool(call: Capture, value: Any) -> bool:
    """Ask in the place of a replayed tool, whose own body did."""
    return _answer(RequestLog.of(call.recorder), [asked_inside(call, "ask_approval", value)])
