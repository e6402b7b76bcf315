"""agentlens traces, one a line."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from casewright.core import Step, Trace
from casewright.formats.traces.assembly import trace_from_spans
from casewright.formats.traces.spans import RunMetadata, Span
from casewright.formats.traces.usage import read_step
from casewright.formats.traces.values import (
    dig,
    error_text,
    first,
    label,
    nanoseconds,
)

_KINDS = {"agent_step": "CHAIN", "llm_call": "LLM", "tool_call": "TOOL"}


def recognise(record: dict[str, Any]) -> str | None:
    spans = record.get("spans")
    if "name" not in record or not isinstance(spans, list):
        return None
    kinds = (*_KINDS, "retrieval", "custom")
    return "agentlens" if all(dig(span, "kind") in kinds for span in spans[:1]) else None


def read(record: dict[str, Any]) -> Iterator[Trace]:
    rows, metadata = record["spans"], record.get("metadata") or {}
    start, end = nanoseconds(record.get("start_time")), nanoseconds(record.get("end_time"))
    whole_run = Span(
        "", "#run", None, record["name"], start, end, {"openinference.span.kind": "AGENT"}
    )
    run = RunMetadata(
        trace_id=record.get("id") or "",
        name=record["name"],
        session_id=label(metadata.get("session_id")),
        error=error_text(None, record["error"]) if record.get("error") else None,
        metadata=metadata,
    )
    trace = trace_from_spans([whole_run, *map(_span, rows)], run)
    # The trace holds the very values that the agent took and gave, so none is unwrapped.
    turn = trace.turns[0].replace(
        input=record.get("input"),
        output=record.get("output"),
        answered="output" in record and not run.error,
        steps=_steps(rows),
    )
    yield trace.replace(turns=[turn], history=[], error=run.error)


def _span(row: dict[str, Any]) -> Span:
    attributes: dict[str, Any] = {"openinference.span.kind": _KINDS.get(row["kind"], "OTHER")}
    if row["kind"] == "tool_call":
        attributes |= {"tool.name": row["name"], "output.mime_type": "text/plain"}
        attributes |= {"input.value": row.get("input"), "output.value": row.get("output")}
    elif row["kind"] == "retrieval" and None not in (row.get("input"), row.get("output")):
        attributes["openinference.span.kind"] = "RETRIEVER"
        attributes |= {"input.value": row["input"], "output.value": row["output"]}
    return Span(
        trace_id="",
        span_id=row.get("id") or "",
        parent_id=row.get("parent_id") or "#run",
        name=row["name"],
        start_ns=nanoseconds(row.get("start_time")),
        end_ns=nanoseconds(row.get("end_time")),
        attributes=attributes,
        error=error_text(None, row["error"]) if row.get("error") else None,
    )


def _steps(rows: list[dict[str, Any]]) -> list[Step] | None:
    """Read the usage. A model call with no cost makes it unknown; other such spans are free."""
    priced = any(dig(row, "usage", "cost_usd") is not None for row in rows)
    steps = []
    for row in rows:
        usage = row.get("usage") or {}
        if (is_model := row["kind"] == "llm_call") or any(usage.values()):
            cost = first(usage.get("cost_usd"), 0 if priced and not is_model else None)
            step = read_step(usage, dig(row, "attributes", "model"), cost)
            steps.append(step.replace(total=not is_model))
    return steps or None
