"""One span or log record, as SDKs, ClickHouse, CloudWatch, Phoenix and Zipkin write them."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from casewright.errors import CasewrightError
from casewright.formats.traces.damage import is_cut_data
from casewright.formats.traces.span_parts import part_of, span_part
from casewright.formats.traces.spans import RunMetadata, Span
from casewright.formats.traces.spool import TracePart
from casewright.formats.traces.values import (
    as_list,
    as_map,
    decode,
    dig,
    error_text,
    first,
    label,
    nanoseconds,
    number,
    pick,
    present_fields,
)

_TRACE_ID = ("traceId", "trace_id", "traceID", "TraceId", "context.trace_id")
_SPAN_ID = ("spanId", "span_id", "spanID", "SpanId", "context.span_id")
_PARENT = ("parentSpanId", "parent_span_id", "parent_id", "parentId", "ParentSpanId")
_START = ("startTimeUnixNano", "start_time_unix_nano", "start_time", "startTime", "Timestamp")
_END = ("endTimeUnixNano", "end_time_unix_nano", "end_time", "endTime")
_LOG_TIME = ("timeUnixNano", "time_unix_nano", "observedTimeUnixNano", "timestamp", "Timestamp")
_LOG_MARKS = ("body", "Body", "message", "severityNumber", "severity_number", *_LOG_TIME[:3])
_DROPPED = (
    *("droppedAttributesCount", "dropped_attributes_count"),
    *("droppedEventsCount", "dropped_events_count", "dropped_attributes", "dropped_events"),
    *("otel.dropped_attributes_count", "otel.dropped_events_count"),
)
_WRAPPERS = ("raw_otel_json", "@message")


def recognise(record: dict[str, Any]) -> str | None:
    if "raw_otel_json" in record or "traceId" in as_map(record.get("@message")):
        return "cloudwatch"
    if "TraceId" in record and "SpanId" in record:
        return "clickhouse"
    if _is_any_agent(record):
        return "spans"
    if "localEndpoint" in record and "traceId" in record:
        return "zipkin"
    has_id = pick(record, *_SPAN_ID) is not None or dig(record, "context", "span_id") is not None
    return "spans" if has_id and record.keys() & {*_TRACE_ID, "context"} else None


def _is_any_agent(record: dict[str, Any]) -> bool:
    return record.keys() == {"spans", "final_output"}


def read(record: dict[str, Any]) -> Iterator[TracePart]:
    if _is_any_agent(record):
        for row in record["spans"]:
            yield from row_part(row)
        yield part_of(RunMetadata(_trace_id(record["spans"][0]), output=record["final_output"]))
    else:
        yield from row_part(as_map(pick(record, *_WRAPPERS)) or record)


def row_part(row: Any, resource: Any = None) -> Iterator[TracePart]:
    is_log = not pick(row, "name", "SpanName") and pick(row, *_LOG_MARKS) is not None
    return span_part(_trace_id(row), _read_log if is_log else read_span, row, resource)


def _trace_id(row: Any) -> Any:
    return first(pick(row, *_TRACE_ID), dig(row, "context", "trace_id"))


def read_span(row: dict[str, Any], resource: Any = None) -> Span:
    trace_id = _trace_id(row)
    span_id = first(pick(row, *_SPAN_ID), dig(row, "context", "span_id"), row.get("id"))
    if label(trace_id) is None or label(span_id) is None:
        raise CasewrightError("a span has no trace id or no span id")
    attributes = attributes_of(pick(row, "attributes", "SpanAttributes", "tags"))
    columns = (item for item in row.items() if item[0].startswith("attributes."))
    attributes |= attributes_of(
        {key[len("attributes.") :]: v for key, v in columns if v is not None}
    )
    scope = dig(pick(row, "scope", "instrumentationScope"), "name")
    attributes |= present_fields(
        **{"otel.scope.name": scope or pick(row, "ScopeName", "otel_scope_name")}
    )
    if row.get("span_kind"):
        attributes.setdefault("openinference.span.kind", row["span_kind"])
    start, end = _time(pick(row, *_START, "timestamp")), _time(pick(row, *_END))
    if start and not end and (lasted := pick(row, "Duration", "durationNano", "duration")):
        end = start + int(lasted) * (1000 if "localEndpoint" in row else 1)
    events = _events(row)
    return Span(
        trace_id=trace_id,
        span_id=span_id,
        parent_id=first(
            pick(row, *_PARENT),
            dig(pick(row, "parent", "parentSpanContext"), "span_id"),
            dig(row, "parentSpanContext", "spanId"),
        ),
        name=label(pick(row, "name", "SpanName")) or "span",
        start_ns=start,
        end_ns=end,
        attributes=attributes,
        events=events,
        error=_error(row, events),
        service=_service(row, resource),
        dropped=any(map(_has_dropped, [row, attributes, *as_list(row.get("events"))])),
    )


def _has_dropped(row: Any) -> bool:
    return any(number(row.get(key)) for key in _DROPPED if key in row)


def _read_log(row: dict[str, Any], resource: Any) -> Span | None:
    """Read a log record as an event of its span. An ordinary log line gives `None`."""
    attributes = attributes_of(pick(row, "attributes", "LogAttributes"))
    name = pick(row, "eventName", "event_name", "EventName") or attributes.get("event.name") or ""
    written = _any_value(pick(row, "body", "Body"))
    body = as_map(written)
    trace_id, span_id = pick(row, *_TRACE_ID), pick(row, *_SPAN_ID)
    is_content = name.startswith("gen_ai.") or body.keys() & {"input", "output"}
    if not (trace_id and span_id and is_content):
        return None
    if is_cut_data(written):
        raise CasewrightError("a log record's body was cut short")
    return Span(
        trace_id,
        span_id,
        start_ns=first(*(nanoseconds(row.get(key)) for key in _LOG_TIME)),
        attributes=present_fields(**{"session.id": attributes.get("session.id")}),
        events=[(name, attributes | body)],
        service=_service(row, resource),
        dropped=_has_dropped(row),
    )


def attributes_of(written: Any) -> dict[str, Any]:
    """Flatten OTLP's list of pairs, or a map that may be nested, into one map."""
    written = decode(written)
    if isinstance(written, list):
        return {pair["key"]: _any_value(pair.get("value")) for pair in written}
    flat: dict[str, Any] = {}
    for key, value in (written or {}).items():
        if isinstance(value, dict) and "." not in key and key != "metadata":
            flat |= _flattened(key, value)
        else:
            flat[key] = value
    return flat


def _flattened(prefix: str, nested: dict[str, Any]) -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for key, value in nested.items():
        is_data = key in ("value", "arguments", "args", "result") or not isinstance(value, dict)
        flat |= {f"{prefix}.{key}": value} if is_data else _flattened(f"{prefix}.{key}", value)
    return flat


def _any_value(value: Any) -> Any:
    """Remove OTLP's typed wrapping from a value."""
    if not isinstance(value, dict) or len(value) > 1:
        return value
    for kind, inner in value.items():
        match kind.replace("_v", "V"):
            case "stringValue" | "boolValue" | "bytesValue":
                return inner
            case "intValue":
                return int(inner)
            case "doubleValue":
                return number(inner)
            case "arrayValue":
                return [_any_value(item) for item in inner.get("values") or ()]
            case "kvlistValue":
                return attributes_of(inner.get("values") or [])
    return value or None


def _service(row: dict[str, Any], resource: Any) -> str | None:
    attributes = attributes_of(dig(resource or row.get("resource"), "attributes"))
    return label(attributes.get("service.name") or row.get("ServiceName"))


def _time(value: Any) -> int | None:
    # JavaScript's SDK writes seconds and nanoseconds as a pair.
    return value[0] * 10**9 + value[1] if isinstance(value, list) else nanoseconds(value)


def _events(row: dict[str, Any]) -> list[tuple[str, dict[str, Any]]]:
    if "Events.Name" in row:
        pairs = zip(
            as_list(row["Events.Name"]), as_list(row.get("Events.Attributes")), strict=False
        )
        return [(str(name), as_map(fields)) for name, fields in pairs]
    return [
        (
            str(pick(event, "name", "event_name", "Name")),
            attributes_of(pick(event, "attributes", "Attributes")) | as_map(event.get("body")),
        )
        for event in as_list(pick(row, "events", "span_events", "Events"))
    ]


def _error(row: dict[str, Any], events: list[tuple[str, dict[str, Any]]]) -> str | None:
    status = row.get("status")
    code = first(
        pick(status, "code", "status_code"), pick(row, "status_code", "StatusCode"), status
    )
    if not (str(code).upper().endswith("ERROR") or code in (2, "2") or dig(row, "tags", "error")):
        return None
    message = pick(status, "message", "description") or pick(row, "status_message", "StatusMessage")
    return span_error(message, events)


def span_error(message: Any, events: list[tuple[str, dict[str, Any]]]) -> str:
    raised: dict[str, Any] = next(
        (fields for name, fields in reversed(events) if name == "exception"), {}
    )
    return error_text(raised.get("exception.type"), raised.get("exception.message") or message)
