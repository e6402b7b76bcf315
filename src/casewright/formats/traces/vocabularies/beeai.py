"""BeeAI under OpenInference, which makes a span of each event of a tool call."""

from __future__ import annotations

from casewright.formats.traces.spans import Span, SpanFacts
from casewright.formats.traces.values import error_text, label, pick


def read(span: Span) -> SpanFacts | None:
    attributes = span.attributes
    path, _, event = str(attributes.get("target")).rpartition(".")
    if not path.startswith("tool.") or event != attributes.get("name"):
        return None
    if event not in ("success", "error"):
        return SpanFacts(kind="other")
    return SpanFacts(
        kind="tool",
        name=label(attributes.get("tool.name")) or path.rpartition(".")[2],
        input=pick(attributes, "tool.parameters"),
        error=error_text(None, attributes.get("exception.message")) if event == "error" else None,
    )
