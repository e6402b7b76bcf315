"""Braintrust's rows, one a span, as its API, its BTQL and its downloads give them."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from casewright.formats.traces.span_parts import part_of, span_part
from casewright.formats.traces.spans import RunMetadata, Span
from casewright.formats.traces.spool import TracePart
from casewright.formats.traces.values import (
    as_list,
    as_map,
    dig,
    error_text,
    first,
    label,
    nanoseconds,
    present_fields,
)
from casewright.formats.traces.vocabularies.langfuse import decode_value


def recognise(record: dict[str, Any]) -> str | None:
    return "braintrust" if label(record.get("root_span_id")) and "span_id" in record else None


def read(record: dict[str, Any]) -> Iterator[TracePart]:
    trace_id = record["root_span_id"]
    yield from span_part(trace_id, _span, record)
    scores = as_map(record.get("scores")).items()
    run = RunMetadata(trace_id, scores=[(n, v, f"{record['span_id']} {n}") for n, v in scores])
    if not as_list(record.get("span_parents")):
        run.metadata = present_fields(tags=as_list(record.get("tags")))
    if run.scores or run.metadata:
        yield part_of(run)


def _span(row: dict[str, Any]) -> Span:
    about, metrics = as_map(row.get("span_attributes")), as_map(row.get("metrics"))
    fields = {
        "type": "score" if about.get("purpose") == "scorer" else about.get("type"),
        "input": decode_value(row.get("input")),
        "output": decode_value(row.get("output")),
        "metadata": as_map(row.get("metadata")) or None,
    }
    # The SDK sends a span in several rows, each with only some of its metrics.
    fields |= {f"metrics.{name}": value for name, value in metrics.items()}
    error = decode_value(row.get("error"))
    if error:
        error = error_text(None, dig(error, "message") or error)
        error = error.partition("Traceback (most recent")[0].strip() or error
    is_update = row.get("_is_merge") and not about
    return Span(
        trace_id=row["root_span_id"],
        span_id=row["span_id"],
        parent_id=first(*as_list(row.get("span_parents"))),
        name="" if is_update else label(about.get("name")) or "span",
        start_ns=nanoseconds(metrics.get("start") or (None if is_update else row.get("created"))),
        end_ns=nanoseconds(metrics.get("end")),
        attributes={"braintrust.span": True}
        | {f"braintrust.{key}": value for key, value in fields.items() if value is not None},
        error=error or None,
    )
