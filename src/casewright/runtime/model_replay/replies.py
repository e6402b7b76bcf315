"""A model's reply as JSON that can be read, masked and stored, and as bytes again.

A stored reply has a `body`, or else `events`, each a name and its data. The pieces of a streamed
text are joined in the first of their events, so that no value is split where masking would miss it.
"""

from __future__ import annotations

import base64
import json
from collections.abc import Iterator
from typing import Any

from casewright.runtime.event_stream import aws_frame, stream_for
from casewright.runtime.model_calls.decisions import ModelAnswer
from casewright.runtime.model_replay.prompts import DATA_KEYS, LABELS

JSON = "application/json"
_SSE = "text/event-stream"
#: Stands for a part of the request that OpenAI's Responses API sends back in every reply.
_ECHO = "[as requested]"
_ECHOED = ("instructions", "tools", *LABELS)
_PIECE_KEYS = frozenset(
    (
        *("content", "text", "delta", "refusal", "arguments", "partial_json", "input"),
        *("thinking", "reasoning", "reasoning_content", "transcript", "summary"),
        *("response", "generation", "completion", "outputText"),
    )
)
_POSITION_KEYS = (
    *("index", "thought", "contentBlockIndex"),
    *("output_index", "content_index", "summary_index"),
)
_PADDING = ("obfuscation", "p")
_COUNTERS = ("sequence_number", "created", "created_at")


def stored_reply(status: int, content_type: str, content: bytes) -> dict[str, Any]:
    """Parse a reply. Raises `ValueError` for one that is neither JSON nor text, such as sound."""
    kind = content_type.partition(";")[0].strip() or JSON
    if content.startswith((b"data:", b"event:")):
        kind = _SSE
    reply: dict[str, Any] = {} if status == 200 else {"status": status}
    if kind != JSON:
        reply["type"] = kind
    if (stream := stream_for(kind)) is None:
        body = _parsed(content.decode())
        if isinstance(body, list):  # Gemini's stream, without `alt=sse`.
            return reply | {"body": [data for _, data in _merged([["", each] for each in body])]}
        return reply | {"body": _without_echo(body)}
    events = []
    for name, text in (*stream.feed(content), *stream.close()):
        data = _parsed(text)
        if isinstance(data, dict):
            if name == "chunk" and "bytes" in data:  # Bedrock, around the model's own event.
                data = _parsed(base64.b64decode(data["bytes"]).decode())
            data = {key: value for key, value in data.items() if key not in _PADDING}
            _without_echo(data.get("response"))
        events.append(["" if name == "message" else name, data])
    last = events[-1][1] if events else None
    if isinstance(last, dict) and last.get("object") == "chat.completion.chunk":
        events.append(["", "[DONE]"])  # The call ends with its usage, before this is read.
    return reply | {"events": _merged(events)}


def answer_from(reply: dict[str, Any], fields: dict[str, Any]) -> ModelAnswer:
    """Write a stored reply out, for the request whose body has these `fields`."""
    kind = reply.get("type", JSON)
    if "events" not in reply:
        content = _written(_with_echo(reply["body"], fields))
    else:
        write = _sse_event if kind == _SSE else _aws_event if "amazon" in kind else _json_line
        content = b"".join(
            write(name, _written(_with_echo(data, fields))) for name, data in reply["events"]
        )
    return ModelAnswer(reply.get("status", 200), kind, content)


def values_in(reply: dict[str, Any]) -> list[Any]:
    """Return a stored reply's body, or the data of each of its events."""
    return [data for _, data in reply["events"]] if "events" in reply else [reply["body"]]


def _parsed(text: str) -> Any:
    try:
        value = json.loads(text, parse_constant=lambda _: None)
    except ValueError:
        return text
    return value if isinstance(value, dict | list) else text


def _written(value: Any) -> bytes:
    return value.encode() if isinstance(value, str) else json.dumps(value).encode()


def _without_echo(body: Any) -> Any:
    if isinstance(body, dict) and body.get("object") == "response":
        body |= {key: _ECHO for key in _ECHOED if body.get(key)}
    return body


def _with_echo(data: Any, fields: dict[str, Any]) -> Any:
    if not isinstance(data, dict):
        return data
    if isinstance(data.get("response"), dict):
        return data | {"response": _with_echo(data["response"], fields)}
    if data.get("object") != "response":
        return data
    given = {"tools": [], **fields}
    return data | {key: given.get(key) for key in _ECHOED if data.get(key) == _ECHO}


def _pieces(
    value: Any, place: tuple[Any, ...], calls: dict[Any, Any]
) -> Iterator[tuple[Any, dict[str, Any], str]]:
    """Yield each piece of text in an event: which text it is part of, its map and its key.

    `calls` has the id of the latest tool call at each place, as some servers give all one index.
    """
    if isinstance(value, list):
        for item in value:
            yield from _pieces(item, place, calls)
    elif isinstance(value, dict):
        is_call = place[-1] == "tool_calls"
        place = (*place, *(str(value.get(key) or "") for key in _POSITION_KEYS))
        if is_call:
            calls[place] = str(value.get("id") or calls.get(place))
            place = (*place, calls[place])
        for key, item in value.items():
            if isinstance(item, str):
                if key in _PIECE_KEYS and item:
                    yield (*place, key), value, key
            elif key not in DATA_KEYS:
                yield from _pieces(item, (*place, key), calls)


def _merged(events: list[list[Any]]) -> list[list[Any]]:
    """Move each text into its first piece, and drop the events that then only repeat another."""
    texts: dict[Any, tuple[dict[str, Any], str, list[str]]] = {}
    kept, shapes, calls = [], set(), dict[Any, Any]()
    for name, data in events:
        kind = str(data.get("type", "")) if isinstance(data, dict) else ""
        is_whole = kind.startswith("response.") and not kind.endswith(".delta")
        pieces = [] if is_whole else list(_pieces(data, (name, kind), calls))
        is_first = any(place not in texts for place, _, _ in pieces)
        for place, holder, key in pieces:
            texts.setdefault(place, (holder, key, []))[2].append(holder[key])
            holder[key] = ""
        if pieces and isinstance(data, dict):
            shape = repr([item for item in data.items() if item[0] not in _COUNTERS])
            if shape in shapes and not is_first and "functionCall" not in shape:
                continue
            shapes.add(shape)
        kept.append([name, data])
    for holder, key, parts in texts.values():
        holder[key] = "".join(parts)
    return kept


def _sse_event(name: str, data: bytes) -> bytes:
    head = f"event: {name}\n".encode() if name else b""
    return b"%sdata: %s\n\n" % (head, data.replace(b"\n", b"\ndata: "))


def _json_line(name: str, data: bytes) -> bytes:
    return data + b"\n"


def _aws_event(name: str, data: bytes) -> bytes:
    is_wrapped = name == "chunk"
    return aws_frame(name, b'{"bytes": "%s"}' % base64.b64encode(data) if is_wrapped else data)
