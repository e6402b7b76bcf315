"""Traces in protobuf, in the Collector's files and in Parquet read as they do in JSON."""

import gzip
import json
import random
import sys
from pathlib import Path

import pyarrow as pa
import pytest
import zstandard
from formats.traces.recordings import (
    ANSWER,
    ARGS,
    EPOCH_NS,
    QUESTION,
    RESULT,
    TRACE_ID,
    agent,
    asks,
    model,
    otlp,
    read,
    returns,
    says,
    span,
    tool,
    trace_of,
    user,
)
from opentelemetry._logs import LogRecord
from opentelemetry.exporter.otlp.proto.common._log_encoder import encode_logs
from opentelemetry.exporter.otlp.proto.common.trace_encoder import encode_spans
from opentelemetry.proto.metrics.v1.metrics_pb2 import MetricsData
from opentelemetry.sdk._logs import LoggerProvider
from opentelemetry.sdk._logs.export import InMemoryLogRecordExporter, SimpleLogRecordProcessor
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from pyarrow import parquet

from casewright.errors import CasewrightError
from casewright.formats.traces.containers.otlp_protobuf import parse_otlp

STEPS = [
    model([user()], asks("a")),
    tool(),
    model([user(), asks("a"), returns("a")], says()),
]
ROWS = [span(1, 0, 0, 9, agent()), *(span(n, 1, n, n + 1, s) for n, s in enumerate(STEPS, 2))]


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def exported(content_in_logs=False):
    """Run the SDK, and return a message for each span, and one for the log records."""
    spans, logs = InMemorySpanExporter(), InMemoryLogRecordExporter()
    tracers, loggers = TracerProvider(), LoggerProvider()
    tracers.add_span_processor(SimpleSpanProcessor(spans))
    loggers.add_log_record_processor(SimpleLogRecordProcessor(logs))
    tracer = tracers.get_tracer("shop")
    with tracer.start_as_current_span("run", attributes=agent()):
        for step in STEPS:
            moved = {k: json.loads(v) for k, v in step.items() if k.endswith(".messages")}
            kept = {k: v for k, v in step.items() if not (content_in_logs and k in moved)}
            with tracer.start_as_current_span("work", attributes=kept):
                if moved:
                    name = "gen_ai.client.inference.operation.details"
                    loggers.get_logger("shop").emit(LogRecord(event_name=name, attributes=moved))
    messages = [encode_spans([each]).SerializeToString() for each in spans.get_finished_spans()]
    return messages, encode_logs(logs.get_finished_logs()).SerializeToString()


def framed(messages, pack=bytes):
    return b"".join(len(data).to_bytes(4) + data for data in map(pack, messages))


def read_bytes(*files):
    for number, data in enumerate(files):
        Path(f"{number}.bin").write_bytes(data)
    return read(*(f"{number}.bin" for number in range(len(files))))


def assert_whole(found):
    (trace,), problems = found
    assert (problems, trace.incomplete) == ([], None)
    assert (trace.input, trace.output, trace.tokens) == (QUESTION, ANSWER, 24)
    assert [(c.name, c.args, c.result) for c in trace.calls()] == [("find_order", ARGS, RESULT)]


@pytest.mark.parametrize(
    "write",
    [
        b"".join,
        framed,
        lambda messages: gzip.compress(b"".join(messages)),
        lambda messages: gzip.compress(framed(messages)),
        lambda messages: framed(messages, zstandard.compress),
        lambda messages: b"".join(zstandard.compress(framed([each])) for each in messages),
        lambda messages: framed(
            [json.dumps(parse_otlp(each)).encode() for each in messages], zstandard.compress
        ),
        lambda messages: zstandard.compress(
            "\n".join(json.dumps(parse_otlp(each)) for each in messages).encode()
        ),
    ],
)
def test_each_way_of_storing_otlp_gives_the_same_trace(write):
    assert_whole(read_bytes(write(exported()[0])))


def test_messages_may_come_as_log_records_in_another_file_or_beside_metrics():
    spans, logs = exported(content_in_logs=True)
    metrics = MetricsData()
    metrics.resource_metrics.add().scope_metrics.add().metrics.add(name="tokens")
    assert_whole(read_bytes(framed(spans), logs))
    assert_whole(read_bytes(framed([logs, metrics.SerializeToString(), *spans])))


def test_a_damaged_message_is_reported_and_spoils_its_trace():
    spans, _ = exported()
    (trace,), [problem] = read_bytes(framed([spans[0], spans[1][:-9], *spans[2:]]))
    assert (problem.line, problem.message) == (2, "this is not a whole OTLP message")
    assert trace.incomplete


@pytest.mark.parametrize("pack", [bytes, zstandard.compress, gzip.compress])
def test_a_file_that_is_cut_anywhere_says_so(pack):
    spans, _ = exported()
    whole = pack(framed(spans))
    ends = {len(framed(spans[:n])) for n in range(len(spans))}
    for end in set(random.Random(1).sample(range(8, len(whole)), 25)) - ends:
        try:
            assert read_bytes(whole[:end])[1]
        except CasewrightError as error:
            assert error.problems[0].file == "0.bin"


def test_json_that_opens_like_protobuf_is_still_json():
    assert_whole(read_bytes(b"\n" + json.dumps(otlp(*ROWS), indent=0).encode()))


@pytest.mark.parametrize(
    ("module", "data", "extra"),
    [
        ("pyarrow", b"PAR1", "parquet"),
        ("zstandard", zstandard.compress(b"{}"), "collect"),
        ("opentelemetry.proto.logs.v1.logs_pb2", framed([b"\n\0"]), "collect"),
    ],
)
def test_a_missing_library_names_its_extra(monkeypatch, module, data, extra):
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(CasewrightError, match=rf"0\.bin.*install '\.\[{extra}\]'"):
        read_bytes(data)


def read_table(table):
    parquet.write_table(table, "rows.parquet")
    return read("rows.parquet")


def test_parquet_of_nested_otlp_loses_the_nulls_that_its_schema_adds():
    assert_whole(read_table(pa.Table.from_pylist([otlp(*ROWS)])))


def test_parquet_of_spans_with_typed_times_binary_ids_and_maps():
    attributes = [agent(), *STEPS]
    times = pa.timestamp("ns", "UTC")
    table = {
        "trace_id": pa.array([bytes.fromhex(TRACE_ID)] * 4, pa.binary(16)),
        "span_id": [bytes(7) + bytes([n]) for n in (1, 2, 3, 4)],
        "parent_span_id": [None, *[bytes(7) + b"\1"] * 3],
        "name": pa.array(["work"] * 4).dictionary_encode(),
        "start_time": pa.array([EPOCH_NS + n for n in range(4)], times),
        "end_time": pa.array([EPOCH_NS + n for n in (9, 2, 3, 4)], times),
        "events": pa.array([[{"at": EPOCH_NS + 1}]] * 4, pa.list_(pa.struct({"at": times}))),
        "score": [float("nan")] * 4,
        "attributes": pa.array(
            [[(k, str(v)) for k, v in each.items()] for each in attributes],
            pa.map_(pa.string(), pa.string()),
        ),
    }
    assert_whole(found := read_table(pa.table(table)))
    assert (found[0][0].id, found[0][0].latency_ms) == (TRACE_ID, 9e-6)


def test_parquet_of_chats_as_lists_or_as_json_text():
    messages = [user(), asks("a"), returns("a"), says()]
    expected = trace_of({"messages": messages}).turns
    for column in (messages, json.dumps(messages)):
        (trace,), problems = read_table(pa.table({"messages": [column]}))
        assert (trace.turns, problems) == (expected, [])


def test_a_cut_parquet_file_is_refused_by_name():
    read_table(pa.Table.from_pylist([otlp(*ROWS)]))
    with pytest.raises(CasewrightError, match=r"0\.bin.*cut short or damaged"):
        read_bytes(Path("rows.parquet").read_bytes()[:-20])
