"""The spans that AgenticLens exports as OTLP."""

from __future__ import annotations

from casewright.formats.traces.spans import Meaning, Span
from casewright.formats.traces.usage import read_step
from casewright.formats.traces.values import (
    label,
    unflatten,
)


def read(span: Span) -> Meaning | None:
    if not (written := span.attributes.get("agenticlens.span_type")):
        return None
    fields = unflatten(span.attributes, "agenticlens")
    if written == "tool_call":
        return Meaning(kind="tool", name=label(fields.get("tool_name")))
    if written == "model_call":
        return Meaning(kind="model", step=read_step(fields, fields.get("model_name")))
    return Meaning(kind="chain")
