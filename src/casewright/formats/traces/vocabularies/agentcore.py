"""Bedrock AgentCore, which moves what a span said into a log record's input and output."""

from __future__ import annotations

from typing import Any

from casewright.files.json_text import parse_structured
from casewright.formats.traces.messages import blocks_in
from casewright.formats.traces.spans import Span, SpanFacts
from casewright.formats.traces.values import as_map, dig, pick


def read(span: Span) -> SpanFacts | None:
    bodies = (fields for _, fields in span.events)
    body = next(
        (b for b in bodies if dig(b, "input", "messages") or dig(b, "output", "messages")), None
    )
    if body is None:
        return None
    asked, answered = (dig(body, side, "messages") or [] for side in ("input", "output"))
    if "gen_ai.tool.name" in span.attributes:
        return SpanFacts(
            input=_content(asked[0]) if asked else None,
            output=parse_structured(_content(answered[-1])) if answered else None,
        )
    if not any(isinstance(message.get("content"), dict) for message in [*asked, *answered]):
        # Other frameworks' values are passed on as the text of one message.
        if len(asked) != 1:
            return SpanFacts(input=asked or None, output=answered or None)
        return SpanFacts(
            input=_value(asked[0], "inputs"),
            output=_value(answered[-1], "outputs") if answered else None,
        )
    # The assistant's earlier messages are listed as output. Each came before one of the input's.
    earlier = [message for message in answered if dig(message, "content", "content")]
    prompt: list[Any] = []
    for message in reversed(asked):
        prompt += [message, earlier.pop()] if earlier and message["role"] != "system" else [message]
    replies = [message for message in answered if dig(message, "content", "message")]
    return SpanFacts(
        input=[_message(message) for message in reversed(prompt)] or None,
        output=_message(replies[-1]) if replies else None,
    )


def _content(message: dict[str, Any]) -> Any:
    content = message.get("content")
    return pick(content, "content", "message") if isinstance(content, dict) else content


def _message(message: dict[str, Any]) -> dict[str, Any]:
    return {"role": message["role"], "content": blocks_in(_content(message))}


def _value(message: dict[str, Any], key: str) -> Any:
    return as_map(message.get("content")).get(key, message.get("content"))
