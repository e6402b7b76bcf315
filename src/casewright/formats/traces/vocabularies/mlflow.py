"""MLflow's span attributes, each of which is JSON."""

from __future__ import annotations

from typing import Any

from casewright.files.json_text import parse_if_json
from casewright.formats.traces.spans import Kind, Span, SpanFacts
from casewright.formats.traces.usage import read_step
from casewright.formats.traces.values import (
    dig,
)

_KINDS: dict[str, Kind] = {
    **dict.fromkeys(("CHAT_MODEL", "LLM"), "model"),
    **dict.fromkeys(("CHAIN", "UNKNOWN", "WORKFLOW", "TASK"), "chain"),
    "AGENT": "agent",
    "TOOL": "tool",
    "RETRIEVER": "retriever",
}


def read(span: Span) -> SpanFacts | None:
    if "mlflow.spanType" not in span.attributes:
        return None

    def value(key: str) -> Any:
        return parse_if_json(span.attributes.get(key))

    kind = _KINDS.get(str(value("mlflow.spanType") or "UNKNOWN"), "other")
    inputs, outputs = value("mlflow.spanInputs"), value("mlflow.spanOutputs")
    facts = SpanFacts(kind=kind, input=inputs, output=outputs)
    if kind == "model":
        usage = value("mlflow.chat.tokenUsage") or dig(outputs, "usage")
        model = value("mlflow.llm.model") or dig(inputs, "model")
        facts.step = read_step(usage, model, dig(value("mlflow.llm.cost"), "total_cost"))
    return facts
