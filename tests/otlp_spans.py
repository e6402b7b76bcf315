"""Spans of a small shop agent in OTLP JSON, for the tests of the trace store and what fills it."""

import json
from base64 import b64encode

from casewright.trace_store.records import StoreRecord

START = 1_790_000_000 * 10**9
RESOURCE = {"attributes": [{"key": "service.name", "value": {"stringValue": "shop"}}]}


def trace_id(number):
    return f"{0xABC << 116 | number:032x}"


def span(number, index, name, attributes, start=START):
    return {
        "traceId": trace_id(number),
        "spanId": f"{number << 8 | index:016x}",
        "parentSpanId": f"{number << 8 | 1:016x}" if index > 1 else "",
        "name": name,
        "startTimeUnixNano": str(start + index * 10**6),
        "endTimeUnixNano": str(start + (index + 1 if index > 1 else 9) * 10**6),
        "attributes": [{"key": k, "value": {"stringValue": v}} for k, v in attributes.items()],
    }


def run(number, asked="Where is B204?", answer="It has shipped.", result=None, start=START):
    """A model call, a tool call, and last the agent's span, as an exporter sends them."""
    kind = "openinference.span.kind"
    model = {kind: "LLM", "llm.model_name": "small"}
    tool = {
        kind: "TOOL",
        "tool.name": "get_order",
        "input.value": '{"order_id": "B204"}',
        "output.value": json.dumps(result or {"status": "shipped"}),
    }
    agent = {kind: "AGENT", "input.value": asked, "output.value": answer}
    parts = [(2, "chat", model), (3, "get_order", tool), (1, "support", agent)]
    return [span(number, *part, start) for part in parts]


def request(spans):
    return {"resourceSpans": [{"resource": RESOURCE, "scopeSpans": [{"spans": spans}]}]}


def records(spans):
    context = json.dumps({"resource": RESOURCE})
    return [StoreRecord(s["traceId"], s["spanId"], "span", json.dumps(s), context) for s in spans]


def protobuf(spans):
    """The request in protobuf, whose own JSON has ids in base64."""
    from google.protobuf.json_format import ParseDict
    from opentelemetry.proto.trace.v1.trace_pb2 import TracesData

    ids = ("traceId", "spanId", "parentSpanId")
    spans = [s | {key: b64encode(bytes.fromhex(s[key])).decode() for key in ids} for s in spans]
    return ParseDict(request(spans), TracesData()).SerializeToString()
