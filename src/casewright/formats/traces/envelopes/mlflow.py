"""MLflow 2 and 3 traces."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from casewright.formats.traces.envelopes.span_rows import read_span
from casewright.formats.traces.span_parts import part_of, span_part
from casewright.formats.traces.spans import FAILED_UNEXPLAINED, RunMetadata, Span
from casewright.formats.traces.spool import TracePart
from casewright.formats.traces.users import USER_KEY
from casewright.formats.traces.values import (
    as_map,
    dig,
    label,
    nanoseconds,
    number,
    pick,
)

_SIZES = "mlflow.trace.sizeStats"


def recognise(record: dict[str, Any]) -> str | None:
    record = _trace(record)
    has_id = pick(record.get("info"), "trace_id", "request_id")
    return "mlflow" if has_id and "data" in record else None


def _trace(record: dict[str, Any]) -> dict[str, Any]:
    """Return the trace, which a row of `search_traces` holds in a column."""
    return as_map(record.get("trace")) or record


def read(record: dict[str, Any]) -> Iterator[TracePart]:
    record = _trace(record)
    info = record["info"]
    metadata = as_map(pick(info, "trace_metadata", "request_metadata"))
    tags = as_map(info.get("tags"))
    state = pick(info, "state", "status")
    run = RunMetadata(
        trace_id=pick(info, "trace_id", "request_id"),
        name=label(tags.get("mlflow.traceName")),
        session_id=label(metadata.get("mlflow.trace.session")),
        start_ns=nanoseconds(pick(info, "request_time", "timestamp_ms")),
        usage=metadata.get("mlflow.trace.tokenUsage"),
        span_count=int(number(as_map(metadata.get(_SIZES)).get("num_spans")) or 0) or None,
        is_running=state == "IN_PROGRESS",
        error=FAILED_UNEXPLAINED if state == "ERROR" else None,
        scores=[
            (
                pick(entry, "assessment_name", "name"),
                dig(entry, "feedback", "value"),
                entry.get("assessment_id"),
            )
            for entry in info.get("assessments") or ()
            # An assessment that someone overrode stays in the list.
            if entry.get("valid") is not False
        ],
        metadata={key: value for key, value in tags.items() if not key.startswith("mlflow.")}
        | ({USER_KEY: user} if (user := label(metadata.get("mlflow.trace.user"))) else {}),
    )
    # A later export may have more of the same trace.
    yield part_of(run)
    rows = record["data"].get("spans") or ()
    names = {dig(row, "name") for row in rows}
    for row in rows:
        yield from span_part(run.trace_id, _span, row, run.trace_id, names)


def _span(row: dict[str, Any], trace_id: str, names: set[Any]) -> Span:
    span = read_span(row)
    span.trace_id = trace_id
    # Where spans share a name, MLflow numbers them from 1.
    name, _, count = span.name.rpartition("_")
    if count.isdecimal() and {f"{name}_1", f"{name}_2"} <= names:
        span.name = name
    return span
