"""OTLP in protobuf, as the records that OTLP JSON would hold."""

from __future__ import annotations

import math
import re
from base64 import b64encode
from contextlib import suppress
from typing import Any, Literal

from casewright.errors import CasewrightError, missing_extra

Signal = Literal["traces", "logs"]

#: A span begins with its trace's id and its own. In a log record they are fields 9 and 10.
_IDS = re.compile(rb"\n\x10(.{16})\x12\x08|J\x10(.{16})R\x08", re.DOTALL)
#: The first field of a message, and that of the resource in it.
_OPENING = re.compile(rb"\n[\x80-\xff]{0,4}[\x01-\x7f][\n\x12]")
_NOT_OTLP = "this is not a whole OTLP message"


def is_otlp(head: bytes) -> bool:
    """Return whether a file that begins so is one OTLP message."""
    # JSON may open with the same bytes, but has no control character such as this tag.
    return bool(_OPENING.match(head)) and b"\x12" in head


def trace_ids_in(damaged: bytes) -> list[str]:
    """Return the ids of the traces that can still be seen in a message that does not parse."""
    return list(dict.fromkeys((span or log).hex() for span, log in _IDS.findall(damaged)))


def parse_otlp(data: bytes, signal: Signal | None = None) -> dict[str, Any]:
    """Parse an export request as OTLP JSON, with ids in hex.

    With no `signal`, the content tells spans from logs, and metrics give a record of no spans.
    Raises `CasewrightError` if it is not such a message.
    """
    try:
        from google.protobuf.message import DecodeError
        from opentelemetry.proto.logs.v1.logs_pb2 import LogsData
        from opentelemetry.proto.metrics.v1.metrics_pb2 import MetricsData
        from opentelemetry.proto.trace.v1.trace_pb2 import TracesData
    except ImportError:
        raise missing_extra("reading OTLP in protobuf", "collect") from None
    # A message does not say which it is, and one kind often parses as another.
    if signal != "logs":
        with suppress(DecodeError):
            traces = TracesData.FromString(data)
            spans = (s for r in traces.resource_spans for c in r.scope_spans for s in c.spans)
            if signal or any(len(s.trace_id) == 16 and len(s.span_id) == 8 for s in spans):
                return otlp_record(traces)
    if signal != "traces":
        with suppress(DecodeError):
            logs = LogsData.FromString(data)
            rows = (g for r in logs.resource_logs for c in r.scope_logs for g in c.log_records)
            if signal or any(row.time_unix_nano or row.observed_time_unix_nano for row in rows):
                return otlp_record(logs)
    if signal is None and not trace_ids_in(data):
        with suppress(DecodeError):
            MetricsData.FromString(data)
            return {"resourceSpans": []}
    raise CasewrightError(_NOT_OTLP, "export it again")


def otlp_record(message: Any) -> dict[str, Any]:
    """Return a parsed request of spans or of logs as OTLP JSON.

    Protobuf's own conversion is several times slower, and writes ids in base64.
    """
    if hasattr(message, "resource_spans"):
        resources = [
            {
                "resource": resource_record(resource.resource),
                "scopeSpans": [
                    {
                        "scope": scope_record(scope.scope),
                        "spans": [span_record(span) for span in scope.spans],
                    }
                    for scope in resource.scope_spans
                ],
            }
            for resource in message.resource_spans
        ]
        return {"resourceSpans": resources}
    resources = [
        {
            "resource": resource_record(resource.resource),
            "scopeLogs": [
                {
                    "scope": scope_record(scope.scope),
                    "logRecords": [log_record(r) for r in scope.log_records],
                }
                for scope in resource.scope_logs
            ],
        }
        for resource in message.resource_logs
    ]
    return {"resourceLogs": resources}


def resource_record(resource: Any) -> dict[str, Any]:
    return {"attributes": _pairs(resource.attributes)}


def scope_record(scope: Any) -> dict[str, Any]:
    return _set_fields({"name": scope.name, "version": scope.version})


def span_record(span: Any) -> dict[str, Any]:
    status = span.status
    return _set_fields(
        {
            "traceId": span.trace_id.hex(),
            "spanId": span.span_id.hex(),
            "parentSpanId": span.parent_span_id.hex(),
            "name": span.name,
            "kind": span.kind,
            "startTimeUnixNano": _time(span.start_time_unix_nano),
            "endTimeUnixNano": _time(span.end_time_unix_nano),
            "attributes": _pairs(span.attributes),
            "droppedAttributesCount": span.dropped_attributes_count,
            "events": [_event(event) for event in span.events],
            "droppedEventsCount": span.dropped_events_count,
            "links": [
                {"traceId": link.trace_id.hex(), "spanId": link.span_id.hex()}
                for link in span.links
            ],
            "status": _set_fields({"code": status.code, "message": status.message}),
        }
    )


def _event(event: Any) -> dict[str, Any]:
    return _set_fields(
        {
            "name": event.name,
            "timeUnixNano": _time(event.time_unix_nano),
            "attributes": _pairs(event.attributes),
            "droppedAttributesCount": event.dropped_attributes_count,
        }
    )


def log_record(row: Any) -> dict[str, Any]:
    return _set_fields(
        {
            "traceId": row.trace_id.hex(),
            "spanId": row.span_id.hex(),
            "timeUnixNano": _time(row.time_unix_nano),
            "observedTimeUnixNano": _time(row.observed_time_unix_nano),
            "severityNumber": row.severity_number,
            "eventName": row.event_name,
            "attributes": _pairs(row.attributes),
            "droppedAttributesCount": row.dropped_attributes_count,
        }
    ) | {"body": _value(row.body)}


def _time(nanoseconds: int) -> str | None:
    return str(nanoseconds) if nanoseconds else None


def _set_fields(fields: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value}


def _pairs(attributes: Any) -> list[dict[str, Any]]:
    return [{"key": pair.key, "value": _value(pair.value)} for pair in attributes]


def _value(value: Any) -> dict[str, Any]:
    match value.WhichOneof("value"):
        case "string_value":
            return {"stringValue": value.string_value}
        case "int_value":
            return {"intValue": str(value.int_value)}
        case "bool_value":
            return {"boolValue": value.bool_value}
        case "double_value":
            number = value.double_value
            return {"doubleValue": number if math.isfinite(number) else str(number)}
        case "array_value":
            return {"arrayValue": {"values": [_value(item) for item in value.array_value.values]}}
        case "kvlist_value":
            return {"kvlistValue": {"values": _pairs(value.kvlist_value.values)}}
        case "bytes_value":
            return {"bytesValue": b64encode(value.bytes_value).decode()}
    return {}
