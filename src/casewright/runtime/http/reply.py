"""Finding the answer, the tool calls and the usage in an HTTP agent's reply."""

from __future__ import annotations

import json
import re
from typing import TYPE_CHECKING, Any, NamedTuple

from casewright.runtime.event_stream import EventStream, ServerEvent, stream_for
from casewright.runtime.model_calls.outages import outage_in_text
from casewright.runtime.model_calls.provider_usage import billing_of, step_from
from casewright.runtime.values import parse_json, value_at

if TYPE_CHECKING:
    import httpx
from casewright.runtime.intercept.recorder import Unanswered, Undecided

_ABSENT: Any = object()
# How OpenAI, Anthropic, the AI SDK, AG-UI, A2A and agent frameworks say that a run has failed.
# An error of one tool, which the agent may get past, is not among them.
_ERROR_KIND = re.compile(
    r"(?i)((run|team_?run|workflow|response|stream)[._-]?)?(error|failed)|abort"
)
_ERROR_PATHS = ("error", "errorCode", "error_code")
_ERROR_VALUES = (
    ("finishReason", "error"),
    ("choices.0.finish_reason", "error"),
    ("result.status.state", "failed"),
    ("statusUpdate.status.state", "TASK_STATE_FAILED"),
    ("result.statusUpdate.status.state", "TASK_STATE_FAILED"),
)
#: An event that shows a stream's dialect, and the events with which that dialect ends.
_ENDINGS = {
    "RUN_STARTED": ("RUN_FINISHED",),
    "text-start": ("finish", "text-end"),
    "response.created": ("response.completed", "response.incomplete"),
    "content_block_start": ("message_stop",),
}


class BadReply(Unanswered):
    """The endpoint failed, or answered in another shape than the suite says. The trial fails."""


class Reply(NamedTuple):
    output: Any
    #: The fields of `Call`s, and of `Step`s. `None` if the reply does not list them.
    calls: list[dict[str, Any]] | None = None
    steps: list[dict[str, Any]] | None = None


def read_reply(response: httpx.Response, options: dict[str, Any]) -> Reply:
    form, paths = options["format"], options["reply"]
    is_stream = "text/event-stream" in response.headers.get("content-type", "")
    if form == "text":
        check_stream(_events_in_text(response))
        return Reply(response.text)
    if form == "events" or (form == "openai" and is_stream):
        stream = EventStream()
        events = [*stream.feed(response.content), *stream.close()]
        check_stream(events)
        return _from_events(events, paths) if form == "events" else _from_chat_chunks(events)
    if (data := parse_json(response.content, _ABSENT)) is _ABSENT:
        hint = "events" if is_stream else "text"
        raise BadReply(f"expected a JSON reply; if it is right as it is, use `format: {hint}`")
    if (error := value_at(data, "error")) and outage_in_text(text := json.dumps(error)):
        raise failure(f"the reply reported an error: {text}")
    if form == "openai":
        if value_at(data, "choices.0.finish_reason") == "error":
            raise failure(f"the reply reported an error: {response.text}")
        if not isinstance(message := value_at(data, "choices.0.message"), dict):
            raise BadReply(f"expected a chat completion with `choices`, found {_shape(data)}")
        return _chat_reply(message.get("content"), message.get("tool_calls"), data)
    return reply_in(data, paths)


def reply_in(data: Any, paths: dict[str, Any]) -> Reply:
    """Read a reply that is JSON. `paths` are the data of `ReplyPaths`."""
    if (output := value_at(data, paths["output"], _ABSENT)) is _ABSENT:
        raise BadReply(
            f"expected the answer at `{paths['output']}`, found {_shape(data)}; "
            "say where it is with `reply: {output: ...}`"
        )
    steps = _steps(value_at(data, paths["usage"]), data)
    return Reply(output, _calls(value_at(data, paths["tool_calls"])), steps)


def failure(message: str) -> Exception:
    """Return the agent's failure, or `Undecided` if `message` quotes a provider's outage."""
    kind = outage_in_text(message)
    return Undecided(f"{kind}; {message}") if kind else BadReply(message)


def check_stream(events: list[ServerEvent]) -> None:
    """Raise if a stream reports an error, or stops before its dialect's last event."""
    kinds = set[str]()
    for event in events:
        data = parse_json(event.data)
        own = {event.name, *(str(value_at(data, key, "")) for key in ("type", "event"))}
        if (
            any(_ERROR_KIND.fullmatch(kind) for kind in own)
            or any(value_at(data, path) for path in _ERROR_PATHS)
            or any(value_at(data, path) == value for path, value in _ERROR_VALUES)
        ):
            raise failure(f"the stream reported an error: {event.data}")
        kinds |= own
    for first, endings in _ENDINGS.items():
        if first in kinds and kinds.isdisjoint(endings) and events[-1].data != "[DONE]":
            raise BadReply(f"the stream broke off before its `{endings[0]}` event")


def _events_in_text(response: httpx.Response) -> list[ServerEvent]:
    """Return the events of a reply that is taken whole as text, if it says that it is a stream."""
    if "x-vercel-ai-data-stream" in response.headers:  # A line's number is its kind.
        lines = response.text.split("\n")
        return [ServerEvent("error", line[2:]) for line in lines if line.startswith("3:")]
    stream = stream_for(response.headers.get("content-type", ""))
    return [*stream.feed(response.content), *stream.close()] if stream else []


def _from_events(events: list[ServerEvent], paths: dict[str, Any]) -> Reply:
    pieces, calls, steps, totals = [], list[Any](), list[Any](), None
    calls_are_listed = False
    for event in events:
        if event.data == "[DONE]":
            continue
        data = parse_json(event.data)
        if (listed := value_at(data, paths["tool_calls"])) is not None:
            calls += _calls([listed] if isinstance(listed, dict) else listed) or ()
            calls_are_listed = True
        if isinstance(usage := value_at(data, paths["usage"]), dict):
            totals = _steps(usage, data)
        else:
            steps += _steps(usage, data) or ()
        if paths["event"] in (None, event.name):
            piece = event.data if paths["output"] == "." else value_at(data, paths["output"])
            if piece is not None:
                pieces.append(piece)
    if not pieces:
        named = f" named {paths['event']!r}" if paths["event"] else ""
        raise BadReply(
            f"expected server-sent events{named} with the answer at `{paths['output']}`, and "
            f"none of {len(events)} had it; say where it is with `reply: {{output: ...}}`"
        )
    if paths["pieces"] == "last":
        output = pieces[-1]
    elif all(isinstance(piece, str) for piece in pieces):
        output = "".join(pieces)
    else:
        raise BadReply("expected pieces of text to join; for whole values, use `pieces: last`")
    return Reply(output, calls if calls_are_listed else None, steps or totals)


def _from_chat_chunks(events: list[ServerEvent]) -> Reply:
    text, calls, counted, finished = [], dict[str, dict[str, str]](), None, False
    for event in events:
        chunk = parse_json(event.data)
        finished |= event.data == "[DONE]" or bool(value_at(chunk, "choices.0.finish_reason"))
        counted = chunk if value_at(chunk, "usage") else counted
        text.append(str(value_at(chunk, "choices.0.delta.content") or ""))
        for part in value_at(chunk, "choices.0.delta.tool_calls") or ():
            key = str(value_at(part, "index", value_at(part, "id")))
            call = calls.setdefault(key, {"name": "", "arguments": ""})
            for field in call:
                call[field] += str(value_at(part, f"function.{field}") or "")
    if not finished:
        raise BadReply("expected chat chunks that end with a `finish_reason` or [DONE]")
    return _chat_reply("".join(text), list(calls.values()), counted)


def _chat_reply(content: Any, calls: Any, data: Any) -> Reply:
    # Such servers send `tool_calls: []` whatever tools they ran themselves, so it proves nothing.
    return Reply(content, _calls(calls or None), _steps(value_at(data, "usage"), data))


def _calls(listed: Any) -> list[dict[str, Any]] | None:
    if listed is not None and not isinstance(listed, list):
        raise BadReply(f"expected the tool calls as a list, found {_shape(listed)}")
    return listed and [_call(call) for call in listed]


def _call(listed: Any) -> dict[str, Any]:
    given = listed if isinstance(listed, dict) else {"name": listed}
    if isinstance(given.get("function"), dict):
        given = given | given["function"]
    name, args = _first(given, "name", "tool"), _first(given, "args", "arguments", "input")
    if not (name and isinstance(name, str)):
        raise BadReply(f"expected each tool call to have a `name`, found {_shape(listed)}")
    if isinstance(args, str) and isinstance(parsed := parse_json(args or "{}"), dict):
        args = parsed
    return {
        "name": name,
        "args": args if args is None or isinstance(args, dict) else {"input": args},
        "result": _first(given, "result", "output"),
        "has_result": "result" in given or "output" in given,
        "error": str(given["error"]) if given.get("error") else None,
    }


def _steps(usage: Any, reply: Any) -> list[dict[str, Any]] | None:
    model = value_at(reply, "model")
    try:
        if isinstance(usage, dict):
            billing = billing_of(reply) if isinstance(reply, dict) else None
            return [step_from(usage, model, billing) | {"total": True}]
        return None if usage is None else [step_from(each, model) for each in usage]
    except (TypeError, KeyError, AttributeError):
        raise BadReply("expected the usage as a map of token counts, or a list of them") from None


def _first(given: dict[str, Any], *keys: str) -> Any:
    return next((given[key] for key in keys if key in given), None)


def _shape(value: Any) -> str:
    if isinstance(value, dict):
        return f"a map with the keys {', '.join(list(value)[:12])}" if value else "an empty map"
    return "a list" if isinstance(value, list) else "a single value"
