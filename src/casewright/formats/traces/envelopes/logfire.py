"""Rows of Logfire's `records` table, as its query API and its Explore view give them."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from casewright.formats.traces.envelopes.span_rows import read_span
from casewright.formats.traces.span_parts import span_part
from casewright.formats.traces.spans import Span
from casewright.formats.traces.spool import TracePart
from casewright.formats.traces.values import as_map, dig, error_text, label, present_fields


def recognise(record: dict[str, Any]) -> str | None:
    names = _columns(record) or record
    return "logfire" if names.keys() >= {"trace_id", "span_id", "span_name"} else None


def _columns(record: dict[str, Any]) -> dict[str, list[Any]]:
    """Return the values by column, which is how the query API answers unless asked for rows."""
    columns = record.get("columns")
    return {
        str(dig(column, "name")): column["values"]
        for column in (columns if isinstance(columns, list) else ())
        if isinstance(dig(column, "values"), list)
    }


def read(record: dict[str, Any]) -> Iterator[TracePart]:
    columns = _columns(record)
    rows = (dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True))
    for row in rows if columns else [record]:
        yield from span_part(row["trace_id"], _span, row)


def _span(row: dict[str, Any]) -> Span | None:
    if row.get("kind") == "span_event":  # It repeats one of its span's `otel_events`.
        return None
    renamed = present_fields(
        name=row["span_name"],
        start_time=row.get("start_timestamp"),
        end_time=row.get("end_timestamp"),
        events=row.get("otel_events"),
        status_code=row.get("otel_status_code"),
        status_message=row.get("otel_status_message"),
    )
    # `duration` is in seconds, and the attributes hold data, which must not be flattened.
    span = read_span({**row, "attributes": None, "duration": None, "tags": None, **renamed})
    span.attributes |= as_map(row.get("attributes"))
    span.attributes |= present_fields(
        **{"logfire.msg": row.get("message"), "logfire.span_type": row.get("kind")}
    )
    span.service = label(row.get("service_name"))
    if row.get("exception_type") and (span.error or "otel_status_code" not in row):
        span.error = error_text(row["exception_type"], row.get("exception_message"))
    return span
