"""Google's Agent Development Kit."""

from __future__ import annotations

from casewright.files.json_text import parse_structured
from casewright.formats.traces.spans import Span, SpanFacts
from casewright.formats.traces.values import as_map

_PREFIX = "gcp.vertex.agent."


def read(span: Span) -> SpanFacts | None:
    attributes = span.attributes
    if attributes.get("gen_ai.tool.name") == "(merged tools)":
        return SpanFacts(kind="other")
    if (arguments := attributes.get(_PREFIX + "tool_call_args")) is not None:
        result = parse_structured(attributes.get(_PREFIX + "tool_response"))
        # With content capture off, both are written as empty maps.
        if arguments == "{}" and result == {}:
            return SpanFacts(kind="tool")
        return SpanFacts(kind="tool", input=arguments, output=result)
    if _PREFIX + "llm_request" in attributes:
        return SpanFacts(
            kind="model",
            input=as_map(attributes[_PREFIX + "llm_request"]) or None,
            output=as_map(attributes.get(_PREFIX + "llm_response")) or None,
        )
    return None
