"""Splitting a list of messages into turns, and pairing tool calls with their results."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterable
from typing import Any

from casewright.core import Call, Message, Trace, TraceTurn
from casewright.formats.traces.messages import TextMessage
from casewright.formats.traces.structured_output import delivered_reply, output_tools
from casewright.formats.traces.tool_marks import Mark, apply_marks
from casewright.formats.traces.values import elapsed_ms, first, iso_time

_NO_REQUEST = "it has a tool's result, but not the message that asked for it"


def trace_from_messages(messages: list[TextMessage], **fields: Any) -> Trace:
    earlier: list[TextMessage] = []
    turns: list[tuple[list[TextMessage], list[TextMessage]]] = []
    for message in messages:
        if message.role == "system" or not (turns or message.is_input):
            earlier.append(message)
        elif not message.is_input:
            turns[-1][1].append(message)
        elif message.results and turns:
            # Text beside a tool's result: the result closes this turn, and the text opens the next.
            turns[-1][1].append(
                TextMessage("tool", results=message.results, time_ns=message.time_ns)
            )
            turns.append(([message], []))
        elif turns and not turns[-1][1]:
            turns[-1][0].append(message)
        else:
            turns.append(([message], []))
    marks = {name: mark for message in messages for name, mark in message.marks.items()}
    origin = next((message.time_ns for message in messages if message.time_ns), None)
    replies = [message for _, done in turns for message in done]
    lack = _NO_REQUEST if _lacks_a_request(earlier, replies) else None
    return Trace(
        history=history_of(earlier),
        turns=[_turn(asked, done, marks, origin) for asked, done in turns],
        **{"started_at": iso_time(origin), "incomplete": lack, **fields},
    )


def _lacks_a_request(earlier: list[TextMessage], replies: list[TextMessage]) -> bool:
    """Return whether there are more results than requests. A result may be logged twice."""
    results = [result for message in replies for result in message.results]
    distinct = {result.id or n for n, result in enumerate(results)}
    return len(distinct) > sum(len(message.requests) for message in (*earlier, *replies))


def history_of(messages: Iterable[TextMessage]) -> list[Message]:
    history = []
    for message in messages:
        history += [Message(role="tool", content=result.value) for result in message.results]
        if message.content not in (None, ""):
            history.append(Message.from_data({"role": message.role, "content": message.content}))
    return history


def join_contents(contents: list[Any]) -> Any:
    """Join several messages from one speaker."""
    if len(contents) == 1:
        return contents[0]
    if all(isinstance(content, str) for content in contents):
        return "\n\n".join(contents)
    parts: list[Any] = []
    for content in contents:
        content = {"type": "text", "text": content} if isinstance(content, str) else content
        parts += content if isinstance(content, list) else [content]
    return parts


def final_reply(done: list[TextMessage]) -> Any:
    """Return what the assistant said after its last use of a tool, or `None`."""
    replies: list[Any] = []
    for message in done:
        if message.requests or message.results:
            replies.clear()
        # A provider's own tools run inside one message, which goes on to answer.
        waiting = len(message.requests) > len(message.results)
        if message.role == "assistant" and message.content is not None and not waiting:
            replies.append(message.content)
    return join_contents([reply for reply in replies if reply != ""] or [""]) if replies else None


def _turn(
    asked: list[TextMessage], done: list[TextMessage], marks: dict[str, Mark], origin: int | None
) -> TraceTurn:
    calls = [call for _, call in pair_calls(done, origin)]
    outputs = output_tools(calls)
    reply = first(final_reply(done), delivered_reply(calls, outputs))
    replies = [message for message in done if message.role == "assistant" and not message.same_step]
    steps = [message.step for message in replies if message.step]
    return TraceTurn(
        input=join_contents([message.content for message in asked]),
        output=reply,
        answered=reply is not None,
        tool_calls=apply_marks([c for c in calls if c.name not in outputs], marks),
        steps=steps if steps and len(steps) == len(replies) else None,
        latency_ms=None if reply is None else elapsed_ms(asked[-1].time_ns, done[-1].time_ns),
    )


def pair_calls(
    messages: list[TextMessage], origin: int | None = None
) -> list[tuple[str | None, Call]]:
    """Return each request's id and call. A result goes by id, else to the oldest waiting."""
    calls: list[tuple[str | None, dict[str, Any]]] = []
    by_id: dict[str | None, deque[dict[str, Any]]] = {}
    latest: deque[tuple[str | None, dict[str, Any]]] = deque()
    batches = 0
    for message in messages:
        now = elapsed_ms(origin, message.time_ns)
        if message.requests:
            latest.clear()
            if len(message.requests) > 1:
                batches += 1
            for request in message.requests:
                by_id.pop(request.id, None)
        for request in message.requests:
            call: dict[str, Any] = {"name": request.name, "args": request.args, "has_result": False}
            call |= {"start_ms": now, "batch": batches if len(message.requests) > 1 else None}
            calls.append((request.id, call))
            latest.append((request.id, call))
            by_id.setdefault(request.id, deque()).append(call)
        for result in message.results:
            if result.id and result.id in by_id:
                waiting: Iterable[dict[str, Any]] = by_id[result.id]
            else:
                waiting = (
                    call
                    for call_id, call in latest
                    if not (call_id and result.id) and result.name in (None, call["name"])
                )
            if found := next((call for call in waiting if "end_ms" not in call), None):
                found |= {"end_ms": now, "error": result.error, "has_result": not result.error}
                found["result"] = None if result.error else result.value
            while latest and "end_ms" in latest[0][1]:
                latest.popleft()
    return [(call_id, Call(**call)) for call_id, call in calls]
