"""Logs of requests and responses, in which one conversation takes many lines."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from typing import Any

from casewright.core import Step, Trace, digest
from casewright.files.json_text import parse_structured
from casewright.formats.traces.conversation import trace_from_messages
from casewright.formats.traces.envelopes import chat
from casewright.formats.traces.messages import TextMessage, ToolRequest, ToolResult, read_messages
from casewright.formats.traces.model_calls import TracedCall, with_model_calls
from casewright.formats.traces.payloads import reply_in
from casewright.formats.traces.span_parts import SHAPE_ERRORS, problem_of
from casewright.formats.traces.spool import Link
from casewright.formats.traces.streams import whole_reply
from casewright.formats.traces.tool_marks import marks_in
from casewright.formats.traces.usage import response_step
from casewright.formats.traces.values import (
    as_map,
    dig,
    error_text,
    first,
    iso_time,
    label,
    nanoseconds,
    pick,
)

_REQUEST = ("request", "request_body", "body")
_RESPONSE = ("response", "response_body", "completion")
_NOT_SETTINGS = (*_RESPONSE, "system", "instructions", "choices", "output")
_PARAMETERS = {
    *("model", "messages", "input", "system", "instructions", "tools", "tool_choice", "stream"),
    *("max_tokens", "max_completion_tokens", "temperature", "top_p", "n", "response_format"),
}


def _body(value: Any) -> Any:
    value = parse_structured(value)
    value = parse_structured(first(pick(value, "body", "parsed_body"), value))
    try:
        return whole_reply(value)
    except SHAPE_ERRORS as error:  # So that its conversation does not pass for whole.
        return {"error": {"message": problem_of(error).message}}


def _request(record: dict[str, Any]) -> dict[str, Any]:
    return as_map(_body(pick(record, *_REQUEST))) or record


def _response(record: dict[str, Any]) -> Any:
    is_flat = "choices" in record or (record.get("output") is not None and "model" in record)
    return first(_body(pick(record, *_RESPONSE)), record if is_flat else None)


def _key(request: dict[str, Any]) -> str | None:
    is_responses = "model" in request and isinstance(request.get("input"), str | list)
    return chat.messages_key(request) or ("input" if is_responses else None)


def recognise(record: dict[str, Any]) -> str | None:
    request = _request(record)
    if not (key := _key(request)):
        return None
    # A body with nothing but the API's parameters is a request whose answer was not logged.
    is_bare = "model" in record and record.keys() <= _PARAMETERS
    if is_bare and isinstance(request[key], list):
        is_bare = any(dig(last, "role") != "assistant" for last in request[key][-1:])
    if request is record and _response(record) is None and not is_bare:
        return None
    if dig(_response(record), "type") == "message":
        return "anthropic"
    return chat.dialect_of(request, request[key])


def read(record: dict[str, Any]) -> Iterator[Link]:
    request, response = _request(record), _response(record)
    key = _key(request) or ""
    asked = request[key]
    asked = [TextMessage("user", asked)] if isinstance(asked, str) else read_messages(asked)
    system = chat.system_of(request) + [message for message in asked if message.role == "system"]
    asked = [message for message in asked if message.role != "system"]
    failure = dig(response, "error") or record.get("error")
    reply = [] if failure else _reply(response, request, record)
    if asked and reply and _prefix_hashes(asked[-1:], None) == _prefix_hashes(reply, None):
        asked.pop()  # The logger added the reply to the request's list before writing both.

    outer = {
        k: v for k, v in record.items() if k not in (*_REQUEST, *_RESPONSE, "choices", "output")
    }
    fields = chat.fields_of({"metadata": request.get("metadata"), **outer}, key)
    thread = request.get("conversation")
    thread = label(dig(thread, "id") or thread)
    fields["session_id"] = fields["session_id"] or thread
    if created := nanoseconds(pick(response, "created", "created_at")):
        fields.setdefault("started_at", iso_time(created))
    error = (
        error_text(dig(failure, "type"), dig(failure, "message") or failure) if failure else None
    )

    # A request carries on from the longest conversation that it repeats, or from one that it names.
    marks = _prefix_hashes([*asked, *reply], fields["session_id"])
    repeats = {m: n + 1 for n in reversed(range(len(asked))) for m in marks[n]}
    named = [f"response {request.get('previous_response_id')}", f"thread {thread}"]
    ends = list(marks[-1]) if marks else []
    if asked and not reply and not failure:
        repeats = {mark: length for mark, length in repeats.items() if length < len(asked)}
    ends += [f"response {response['id']}"] if dig(response, "id") else []
    ends += [f"thread {thread}"] if thread else []

    def data(end: str | None) -> Any:
        new = [*([] if end else system), *asked[repeats.get(end or "", 0) :], *reply]
        call = {
            "system": [message.content for message in system],
            "request": {k: v for k, v in request.items() if k not in (key, *_NOT_SETTINGS)},
            "replies": len(reply),
        }
        return {"said": list(map(_to_data, new)), "fields": fields, "error": error, "call": call}

    yield Link(_build, [*named, *repeats], ends, data)


def _reply(response: Any, request: dict[str, Any], record: dict[str, Any]) -> list[TextMessage]:
    if dig(response, "output") == [] or response is None:
        return []
    if response is record and isinstance(record.get("output"), str):
        response = record["output"]
    elif response is record:
        response = {key: value for key, value in record.items() if key not in ("messages", "input")}
    elif isinstance(response, dict) and "content" in response:
        response = {"role": "assistant", **response}
    reply = reply_in(response)
    body = {
        "model": pick(request, "model", "modelId"),
        "usage": record.get("usage"),
        **as_map(response),
    }
    if reply:
        reply[0].step = response_step(body)
        reply[0].marks |= marks_in(request.get("tools"))
    for message in reply[1:]:
        message.same_step = True
    return reply


def _prefix_hashes(messages: list[TextMessage], session: str | None) -> list[tuple[str, str]]:
    """Hash the conversation up to each message, with the ids of its calls and without.

    Some clients make up the ids that a response left out.
    """
    marks, mark = [], str(session)
    for message in messages:
        content = message.content.strip() if isinstance(message.content, str) else message.content
        calls = [request[1:] for request in message.requests]
        results = [result.value for result in message.results]
        mark = digest([mark, message.role, content or None, calls, results])[:32]
        marks.append((mark + str([request.id for request in message.requests]), mark))
    return marks


def _to_data(message: TextMessage) -> dict[str, Any]:
    return vars(message) | {"step": message.step and message.step.to_data()}


def _build(parts: list[Any]) -> list[Trace]:
    messages = [
        TextMessage(
            stored["role"],
            stored["content"],
            [ToolRequest(*request) for request in stored["requests"]],
            [ToolResult(*result) for result in stored["results"]],
            None if stored["step"] is None else Step(**stored["step"]),
            same_step=stored["same_step"],
            marks=stored["marks"],
        )
        for part in parts
        for stored in part["said"]
    ]
    trace = trace_from_messages(messages, error=parts[-1]["error"], **parts[0]["fields"])
    return [with_model_calls(trace, partial(_model_calls, parts, messages))]


def _model_calls(parts: list[Any], messages: list[TextMessage]) -> Iterator[TracedCall]:
    end = 0
    for part in parts:
        call, end = part["call"], end + len(part["said"])
        if part["error"] and part is not parts[-1]:
            continue  # It was tried again.
        start = end - call["replies"]
        prompt = [TextMessage("system", text) for text in call["system"]]
        prompt += (message for message in messages[:start] if message.role != "system")
        reply = messages[start:end]
        yield TracedCall(prompt, reply, call["request"], reply[0].step if reply else None)
