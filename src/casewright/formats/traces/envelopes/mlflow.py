"""MLflow 2 and 3 traces."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from casewright.core import Trace
from casewright.formats.traces.assembly import trace_from_spans
from casewright.formats.traces.envelopes.span_rows import read_span
from casewright.formats.traces.spans import RunMetadata
from casewright.formats.traces.values import (
    as_map,
    dig,
    label,
    nanoseconds,
    pick,
)


def recognise(record: dict[str, Any]) -> str | None:
    record = _trace(record)
    has_id = pick(record.get("info"), "trace_id", "request_id")
    return "mlflow" if has_id and "data" in record else None


def _trace(record: dict[str, Any]) -> dict[str, Any]:
    """Return the trace, which a row of `search_traces` holds in a column."""
    return as_map(record.get("trace")) or record


def read(record: dict[str, Any]) -> Iterator[Trace]:
    record = _trace(record)
    info = record["info"]
    metadata = as_map(pick(info, "trace_metadata", "request_metadata"))
    tags = as_map(info.get("tags"))
    run = RunMetadata(
        trace_id=pick(info, "trace_id", "request_id"),
        name=label(tags.get("mlflow.traceName")),
        session_id=label(metadata.get("mlflow.trace.session")),
        start_ns=nanoseconds(pick(info, "request_time", "timestamp_ms")),
        usage=metadata.get("mlflow.trace.tokenUsage"),
        scores=[
            (pick(entry, "assessment_name", "name"), dig(entry, "feedback", "value"))
            for entry in info.get("assessments") or ()
            # An assessment that someone overrode stays in the list.
            if entry.get("valid") is not False
        ],
        metadata={key: value for key, value in tags.items() if not key.startswith("mlflow.")},
    )
    trace = trace_from_spans(map(read_span, record["data"].get("spans") or ()), run)
    state = pick(info, "state", "status")
    if state in ("ERROR", "IN_PROGRESS") and not trace.error:
        trace = trace.replace(error=f"the trace's state is {state}")
    yield trace
