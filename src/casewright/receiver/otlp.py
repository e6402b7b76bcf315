"""OTLP export requests, in protobuf or JSON, as records for the store, and the replies to them."""

from __future__ import annotations

import base64
import json
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from hashlib import blake2b
from typing import Any, Literal, NamedTuple

from google.protobuf.message import DecodeError
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceResponse
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceResponse
from opentelemetry.proto.common.v1.common_pb2 import InstrumentationScope
from opentelemetry.proto.logs.v1.logs_pb2 import LogRecord
from opentelemetry.proto.resource.v1.resource_pb2 import Resource
from opentelemetry.proto.trace.v1.trace_pb2 import Span

from casewright.formats.traces.containers import otlp_protobuf
from casewright.formats.traces.values import pick
from casewright.limits import MAX_EXPORT_ITEMS
from casewright.receiver.requests import DecodedRequest, bad_request, over_limit
from casewright.receiver.wire import delimited_fields
from casewright.trace_store.records import StoreRecord, fault_record, to_json

_HEX = re.compile(r"[0-9a-fA-F]+")
_NOT_DECODED = "could not be decoded"


class OtlpSignal(NamedTuple):
    """Spans or log records, and how each encoding names their parts."""

    kind: Literal["span", "log"]
    noun: str
    #: The JSON keys of resources, scopes and items.
    levels: tuple[str, str, str]
    parse: Callable[[bytes], dict[str, Any]]
    #: The numbers of an item's fields for its trace's id and its span's.
    id_fields: tuple[int, int]
    response: Any
    rejected_field: str
    grpc_method: str


SIGNALS = {
    "traces": OtlpSignal(
        "span",
        "span",
        ("resourceSpans", "scopeSpans", "spans"),
        lambda data: otlp_protobuf.span_record(Span.FromString(data)),
        (1, 2),
        ExportTraceServiceResponse,
        "rejected_spans",
        "/opentelemetry.proto.collector.trace.v1.TraceService/Export",
    ),
    "logs": OtlpSignal(
        "log",
        "log record",
        ("resourceLogs", "scopeLogs", "logRecords"),
        lambda data: otlp_protobuf.log_record(LogRecord.FromString(data)),
        (9, 10),
        ExportLogsServiceResponse,
        "rejected_log_records",
        "/opentelemetry.proto.collector.logs.v1.LogsService/Export",
    ),
}


class _Item(NamedTuple):
    """A span or a log record. One that could not be decoded holds only the ids that show."""

    row: dict[str, Any]
    context: str
    is_whole: bool = True


def decode_protobuf(body: bytes, signal: OtlpSignal) -> DecodedRequest:
    try:
        return _to_records(_protobuf_items(memoryview(body), signal), signal)
    except ValueError:
        raise bad_request("the body is not an OTLP request in protobuf") from None


def decode_json(body: bytes, signal: OtlpSignal) -> DecodedRequest:
    try:
        request = json.loads(body.decode("utf-8-sig", "surrogateescape") or "{}")
        return _to_records(_json_items(request, signal), signal)
    except (ValueError, RecursionError):
        raise bad_request(f"the body is not JSON with a list `{signal.levels[0]}`") from None


def response_to(decoded: DecodedRequest, signal: OtlpSignal) -> Any:
    """Return the protobuf message that acknowledges a request."""
    if not decoded.rejected:
        return signal.response()
    partial = {signal.rejected_field: decoded.rejected, "error_message": decoded.reason}
    return signal.response(partial_success=partial)


def _protobuf_items(request: memoryview, signal: OtlpSignal) -> Iterator[_Item]:
    for resource_part in delimited_fields(request, 1):
        resource = otlp_protobuf.resource_record(_header(resource_part, Resource))
        for scope_part in delimited_fields(resource_part, 2):
            scope = otlp_protobuf.scope_record(_header(scope_part, InstrumentationScope))
            context = to_json({"resource": resource, "scope": scope})
            for data in delimited_fields(scope_part, 2):
                try:
                    yield _Item(signal.parse(bytes(data)), context)
                except DecodeError:
                    yield _Item(_ids_in(data, signal), context, is_whole=False)


def _header(part: memoryview, message: Any) -> Any:
    """Parse a resource or a scope. Its spans are worth keeping without it."""
    try:
        return message.FromString(b"".join(delimited_fields(part, 1)))
    except DecodeError:
        return message()


def _ids_in(damaged: memoryview, signal: OtlpSignal) -> dict[str, Any]:
    ids = {}
    for name, number in zip(("traceId", "spanId"), signal.id_fields, strict=True):
        with suppress(ValueError, StopIteration):
            ids[name] = next(delimited_fields(damaged, number)).hex()
    return ids


def _json_items(request: Any, signal: OtlpSignal) -> Iterator[_Item]:
    resources, scopes, items = signal.levels
    # Unknown fields are to be ignored, but a body of nothing else was meant for some other place.
    if request and pick(request, resources, _snake_case(resources)) is None:
        raise ValueError("no resources")
    for resource in _listed(request, resources):
        for scope in _listed(resource, scopes):
            rows = _listed(scope, items)
            context = to_json({"resource": resource.get("resource"), "scope": scope.get("scope")})
            for row in rows:
                if not isinstance(row, dict):
                    yield _Item({}, context, is_whole=False)
                else:
                    lists = (row.get(key) or [] for key in ("attributes", "events"))
                    yield _Item(row, context, all(isinstance(each, list) for each in lists))


def _listed(holder: Any, key: str) -> list[Any]:
    found = pick(holder, key, _snake_case(key)) or []
    if not (isinstance(holder, dict) and isinstance(found, list)):
        raise ValueError("no list")
    return found


def _snake_case(key: str) -> str:
    return re.sub("([A-Z])", r"_\1", key).lower()


def _hex_id(written: Any, size: int) -> str | None:
    """Return a valid id of so many bytes in hex. Protobuf's own JSON writes it in base64."""
    if not isinstance(written, str):
        return None
    if len(written) != 2 * size or not _HEX.fullmatch(written):
        try:
            written = base64.b64decode(written, validate=True).hex()
        except ValueError:
            return None
    return written.lower() if len(written) == 2 * size and written.strip("0") else None


def _to_records(items: Iterator[_Item], signal: OtlpSignal) -> DecodedRequest:
    decoded = DecodedRequest()
    for row, context, is_whole in items:
        if decoded.accepted + decoded.rejected >= MAX_EXPORT_ITEMS:
            raise over_limit(f"{MAX_EXPORT_ITEMS:,} {signal.noun}s")
        trace_id = _hex_id(row.get("traceId") or row.get("trace_id"), 16)
        span_id = _hex_id(row.get("spanId") or row.get("span_id"), 8)
        body = to_json(row | {"traceId": trace_id})
        # A log record has no id of its own.
        key = span_id if signal.kind == "span" else None
        if trace_id and is_whole and (key or signal.kind == "log"):
            record = StoreRecord(trace_id, key or _digest(body), signal.kind, body, context)
            decoded.records.append(record)
            decoded.accepted += 1
            continue
        fault = f"has no valid {'span' if trace_id else 'trace'} id" if is_whole else _NOT_DECODED
        reason = f"a {signal.noun} {fault}"
        decoded.rejected += 1
        decoded.reason = decoded.reason or reason
        if trace_id:  # Without this part, the trace would show a run that never happened.
            decoded.records.append(fault_record(trace_id, key or _digest(body), reason))
    return decoded


def _digest(body: str) -> str:
    return blake2b(body.encode(), digest_size=16).hexdigest()
