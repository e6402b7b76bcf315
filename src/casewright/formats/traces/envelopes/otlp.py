"""OTLP JSON, spans and logs alike, and Tempo's older names for its levels."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from casewright.formats.traces.envelopes.span_rows import row_part
from casewright.formats.traces.spool import TracePart
from casewright.formats.traces.values import (
    first,
    pick,
)

_RESOURCES = ("resourceSpans", "resource_spans", "batches", "resourceLogs", "resource_logs")
_SCOPES = ("scopeSpans", "scope_spans", "instrumentationLibrarySpans", "scopeLogs", "scope_logs")


def _resources(record: dict[str, Any]) -> Any:
    return first(pick(record, *_RESOURCES), pick(pick(record, "trace", "result"), *_RESOURCES))


def recognise(record: dict[str, Any]) -> str | None:
    return "otlp" if isinstance(_resources(record), list) else None


def read(record: dict[str, Any]) -> Iterator[TracePart]:
    for resource in _resources(record):
        for scope in first(*(resource.get(key) for key in _SCOPES), ()):
            for row in pick(scope, "spans", "logRecords", "log_records") or ():
                row = {"scope": scope.get("scope"), **row} if isinstance(row, dict) else row
                yield from row_part(row, resource.get("resource"))
