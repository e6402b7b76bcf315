"""LangSmith's runs."""

from __future__ import annotations

from typing import Any

from casewright.formats.traces.spans import Kind, Span, SpanFacts
from casewright.formats.traces.usage import read_step
from casewright.formats.traces.values import (
    as_list,
    as_map,
    dig,
    first,
    label,
    pick,
    unflatten,
)

_KINDS: dict[str, Kind] = {
    "chain": "chain",
    "llm": "model",
    "chat_model": "model",
    "tool": "tool",
    "retriever": "retriever",
}


def read(span: Span) -> SpanFacts | None:
    attributes = span.attributes
    if not (written := attributes.get("langsmith.span.kind")):
        return None
    kind = _KINDS.get(str(written).lower(), "other")
    inputs, outputs = attributes.get("langsmith.inputs"), attributes.get("langsmith.outputs")
    metadata = as_map(unflatten(attributes, "langsmith.metadata"))
    facts = SpanFacts(
        kind=kind,
        input=inputs,
        output=outputs,
        # LangSmith's own `session_id` is the project. Only the one in the metadata is a thread.
        session_id=label(pick(metadata, "thread_id", "session_id", "conversation_id")),
    )
    if not span.parent_id:
        facts.tags = as_list(attributes.get("langsmith.span.tags"))
    if kind == "tool":
        facts.input, facts.output = _only(inputs, "input"), _only(outputs, "output")
    elif kind == "model" and (outputs or "gen_ai.request.model" not in attributes):
        generations = as_list(dig(outputs, "generations"))
        generation = first(*(as_list(generations[0]) or generations)) if generations else None
        usage = (
            pick(outputs, "usage_metadata", "usage")
            or dig(generation, "message", "kwargs", "usage_metadata")
            or dig(outputs, "llm_output", "token_usage")
            or attributes.get("langsmith.usage")
        )
        cost = dig(attributes.get("langsmith.usage"), "total_cost")
        facts.step = read_step(usage, metadata.get("ls_model_name"), cost)
        if generation and not generation.get("message"):
            facts.output = generation.get("text")
    return facts


def _only(value: Any, key: str) -> Any:
    return value[key] if isinstance(value, dict) and value.keys() == {key} else value
