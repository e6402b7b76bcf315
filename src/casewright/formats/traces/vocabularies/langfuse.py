"""Langfuse's observations, under the attribute names that its SDKs send."""

from __future__ import annotations

import re
from typing import Any

from casewright.core import Step
from casewright.files.json_text import parse_if_json, parse_structured
from casewright.formats.traces.spans import Kind, Span, SpanFacts
from casewright.formats.traces.usage import read_step
from casewright.formats.traces.values import (
    as_int,
    as_list,
    as_map,
    dig,
    error_text,
    first,
    label,
    pick,
)

_KINDS: dict[str, Kind] = {
    **dict.fromkeys(("span", "chain"), "chain"),
    "agent": "agent",
    "generation": "model",
    "tool": "tool",
    "retriever": "retriever",
}
_TOOL_PREFIX = re.compile(r"^(running tool: |execute_tool |ai\.toolCall |Tool: )")


def read(span: Span) -> SpanFacts | None:
    attributes = span.attributes
    if not (written := attributes.get("langfuse.observation.type")):
        return None

    def value(key: str) -> Any:
        return decode_value(attributes.get(f"langfuse.observation.{key}"))

    kind = _KINDS.get(str(written).lower(), "other")
    facts = SpanFacts(
        # A plain span may be a tool's, which its other attributes would say.
        kind=None if str(written).lower() == "span" else kind,
        input=first(value("input"), decode_value(attributes.get("langfuse.trace.input"))),
        output=first(value("output"), decode_value(attributes.get("langfuse.trace.output"))),
        session_id=label(attributes.get("langfuse.session.id")),
        tags=as_list(attributes.get("langfuse.trace.tags")),
    )
    if value("level") == "ERROR":
        facts.error = error_text(None, value("status_message"))
    if kind == "tool":
        name = label(pick(attributes, "gen_ai.tool.name", "tool.name", "ai.toolCall.name"))
        facts.name = name or _TOOL_PREFIX.sub("", span.name)
        if not name and span.name.startswith("handoff"):
            facts.kind = "handoff"
    elif kind == "model":
        cost = dig(value("cost_details"), "total")
        facts.step = _step(as_map(value("usage_details")), value("model.name"), cost)
    return facts


def decode_value(value: Any) -> Any:
    """Parse a download's value: text is held as JSON, and the rest as JSON once or twice."""
    is_quoted = isinstance(value, str) and value.startswith('"')
    return parse_structured(parse_if_json(value) if is_quoted else value)


def _step(usage: dict[str, Any], model: Any, cost: Any) -> Step:
    """Read the usage. Counts do not overlap, so each side is the sum of the keys naming it."""
    if "input" not in usage:
        return read_step(usage, model, cost or None)

    def total(*words: str) -> int | None:
        counts = [as_int(n) or 0 for key, n in usage.items() if any(word in key for word in words)]
        return sum(counts) if counts else None

    # Its total adds up every key, also one that is only a detail of another.
    parts = sum(as_int(n) or 0 for key, n in usage.items() if key != "total")
    unnamed = max((as_int(usage.get("total")) or 0) - parts, 0) + (total("thoughts") or 0)
    counts = {
        "input_tokens": total("input"),
        "output_tokens": total("output"),
        "total_tokens": (total("input", "output") or 0) + unnamed,
        "cache_read_input_tokens": total("cache_read", "cached"),
        "cache_creation_input_tokens": total("cache_creation", "cache_write"),
    }
    # Langfuse prices only the tokens that it has a name for.
    cost = None if unnamed and total("input", "output") else cost
    # With no price for a model, or no count from it, Langfuse writes zero.
    return read_step(counts if total("input", "output") else {}, model, cost or None)
