"""OpenTelemetry's GenAI events: one a message, on the span or as log records."""

from __future__ import annotations

import re
from itertools import takewhile
from typing import Any

from casewright.files.json_text import parse_structured
from casewright.formats.traces.messages import blocks_in
from casewright.formats.traces.spans import Span, SpanFacts
from casewright.formats.traces.values import as_list, as_map, dig, first, pick

_MESSAGE = re.compile(r"gen_ai\.(system|user|assistant|tool)\.message")


def read(span: Span) -> SpanFacts | None:
    # Pydantic AI's first format keeps them all in one attribute.
    listed = as_list(span.attributes.get("events"))
    events = [*span.events, *((str(dig(event, "event.name")), event) for event in listed)]
    prompt, choices = [], []
    for name, fields in events:
        fields = as_map(fields.get("gen_ai.event.content")) or fields if as_map(fields) else {}
        if match := _MESSAGE.fullmatch(name):
            prompt.append({**fields, "role": match[1], "tool_call_id": fields.get("id")})
        elif name == "gen_ai.choice":
            choices.append(pick(fields, "message", "content"))
    if not (prompt or choices):
        return None
    if "gen_ai.tool.name" in span.attributes:
        # Strands: the tool message holds the arguments, and the choice holds the result.
        arguments = prompt[0].get("content") if prompt else None
        return SpanFacts(input=arguments, output=parse_structured(first(*choices)))
    reply = first(*choices)
    # Logfire's events for the OpenAI Agents SDK have no choice: they end with the reply.
    if listed and not choices and (replies := list(takewhile(_is_reply, reversed(prompt)))):
        prompt = prompt[: -len(replies)]
        calls = [call for message in replies[::-1] for call in message.get("tool_calls") or ()]
        reply = {"content": first(*(m.get("content") for m in replies)), "tool_calls": calls}
    if reply is not None:
        reply = reply if isinstance(reply, dict) else {"content": blocks_in(reply)}
        reply = {"role": "assistant", **reply}
    return SpanFacts(
        # With no span to say otherwise, log records of messages are a model's.
        kind=None if span.name else "model",
        input=[{**message, "content": _content(message)} for message in prompt] or None,
        output=reply,
    )


def _content(message: dict[str, Any]) -> Any:
    """Return a message's text or blocks. Google's instrumentation logs a whole `Content`."""
    content = message.get("content")
    return first(dig(content, "parts"), blocks_in(content))


def _is_reply(message: dict[str, Any]) -> bool:
    return bool(message["role"] == "assistant")
