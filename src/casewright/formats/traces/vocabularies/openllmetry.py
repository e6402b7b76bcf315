"""OpenLLMetry, from Traceloop."""

from __future__ import annotations

from typing import Any

from casewright.files.json_text import parse_structured
from casewright.formats.traces.messages import blocks_in
from casewright.formats.traces.spans import Kind, Span, SpanFacts
from casewright.formats.traces.values import label, pick, unflatten

_KINDS: dict[str, Kind] = {"workflow": "chain", "task": "chain", "agent": "agent", "tool": "tool"}
_SESSION = tuple(
    f"traceloop.association.properties.{name}"
    for name in ("session_id", "thread_id", "conversation_id", "chat_id")
)


def read(span: Span) -> SpanFacts:
    attributes = span.attributes
    facts = SpanFacts(
        kind=_KINDS.get(str(attributes.get("traceloop.span.kind"))),
        name=label(attributes.get("traceloop.entity.name")),
        input=_without_callback_fields(attributes.get("traceloop.entity.input")),
        output=_without_callback_fields(attributes.get("traceloop.entity.output")),
        session_id=label(pick(attributes, *_SESSION)),
    )
    if attributes.get("llm.request.type") in ("embedding", "rerank"):
        facts.kind = "other"
    elif pick(attributes, "gen_ai.prompt.0.content", "gen_ai.prompt.0.role", "gen_ai.prompt"):
        facts.kind = facts.kind or "model"
        facts.input = _messages(unflatten(attributes, "gen_ai.prompt"), "user")
        facts.output = _messages(unflatten(attributes, "gen_ai.completion"), "assistant")
    return facts


def _messages(found: Any, role: str) -> Any:
    if not isinstance(found, list):
        return found
    return [
        {**message, "role": message.get("role") or role, "content": _content(message)}
        for message in found
    ]


def _content(message: dict[str, Any]) -> Any:
    content = message.get("content")
    return None if content in ('""', "null") else blocks_in(content)


def _without_callback_fields(value: Any) -> Any:
    """Pick the data out of the arguments of one of LangChain's callbacks."""
    value = parse_structured(value)
    if isinstance(value, dict) and "kwargs" in value and "args" not in value and "lc" not in value:
        return pick(value, "inputs", "input_str", "outputs", "output")
    return value
