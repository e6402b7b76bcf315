"""The spans that AgenticLens exports as OTLP."""

from __future__ import annotations

from casewright.formats.traces.spans import Span, SpanFacts
from casewright.formats.traces.usage import read_step
from casewright.formats.traces.values import (
    label,
    unflatten,
)


def read(span: Span) -> SpanFacts | None:
    if not (written := span.attributes.get("agenticlens.span_type")):
        return None
    fields = unflatten(span.attributes, "agenticlens")
    if written == "tool_call":
        return SpanFacts(kind="tool", name=label(fields.get("tool_name")))
    if written == "model_call":
        return SpanFacts(kind="model", step=read_step(fields, fields.get("model_name")))
    return SpanFacts(kind="chain")
