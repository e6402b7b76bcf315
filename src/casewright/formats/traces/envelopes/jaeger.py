"""One trace of a Jaeger download."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from casewright.formats.traces.envelopes.span_rows import attributes_of, span_error
from casewright.formats.traces.span_parts import span_part
from casewright.formats.traces.spans import Span
from casewright.formats.traces.spool import TracePart
from casewright.formats.traces.values import (
    dig,
    first,
    label,
)


def recognise(record: dict[str, Any]) -> str | None:
    is_trace = "traceID" in record and ("spans" in record or "operationName" in record)
    return "jaeger" if is_trace else None


def read(record: dict[str, Any]) -> Iterator[TracePart]:
    for row in record.get("spans", [record]):
        yield from span_part(record["traceID"], _span, row, record.get("processes"))


def _span(row: dict[str, Any], processes: Any) -> Span:
    tags = attributes_of(row.get("tags"))
    logs = (attributes_of(log.get("fields")) for log in row.get("logs") or ())
    events = [(str(fields.get("event")), fields) for fields in logs]
    failed = tags.get("error") in (True, "true") or tags.get("otel.status_code") == "ERROR"
    parents = [r["spanID"] for r in row.get("references") or () if r["refType"] == "CHILD_OF"]
    process = row.get("process") or dig(processes, row.get("processID", ""))
    start = int(row["startTime"]) * 1000
    return Span(
        trace_id=row["traceID"],
        span_id=row["spanID"],
        parent_id=first(*parents, row.get("parentSpanID")),
        name=row["operationName"],
        start_ns=start,
        end_ns=start + int(row["duration"]) * 1000,
        attributes=tags,
        events=events,
        error=span_error(tags.get("otel.status_description"), events) if failed else None,
        service=label(dig(process, "serviceName")),
        dropped=any(tags.get(f"otel.dropped_{what}_count") for what in ("attributes", "events")),
    )
