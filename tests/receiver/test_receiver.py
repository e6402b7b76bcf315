import gzip
import json
import random
import shutil
import socket
import sqlite3
import subprocess
import threading
import time
import zlib
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress
from itertools import count

import grpc
import httpx
import pytest
from google.rpc.status_pb2 import Status
from node_packages import node_folder
from opentelemetry.exporter.otlp.proto.grpc import _log_exporter as grpc_logs
from opentelemetry.exporter.otlp.proto.grpc import trace_exporter as grpc_traces
from opentelemetry.exporter.otlp.proto.http import Compression
from opentelemetry.exporter.otlp.proto.http import _log_exporter as http_logs
from opentelemetry.exporter.otlp.proto.http import trace_exporter as http_traces
from opentelemetry.sdk._logs import LoggerProvider
from opentelemetry.sdk._logs.export import SimpleLogRecordProcessor
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor
from otlp_spans import protobuf, request, run, trace_id

import casewright
from casewright import CasewrightError
from casewright.formats.traces.stored import read_stored
from casewright.limits import MAX_EXPORT_BYTES, MAX_EXPORT_ITEMS
from casewright.receiver import writer
from casewright.receiver.access import allowed_address
from casewright.receiver.otlp import SIGNALS, decode_protobuf
from casewright.receiver.requests import RequestRefused
from casewright.trace_store.store import TraceStore
from casewright.traces.sampling import rating_of

PROTOBUF = {"Content-Type": "application/x-protobuf"}
JSON = {"Content-Type": "application/json"}
TOKEN = "a-token-of-some-length"
client = httpx.Client(trust_env=False, timeout=60, verify=False)


@pytest.fixture
def told():
    return []


@pytest.fixture
def receiver(told):
    with casewright.collect(port=0, notify=told.append) as receiver:
        yield receiver


def stored():
    with TraceStore() as store:
        return list(read_stored(store))


def post(receiver, body, headers=PROTOBUF, path="/v1/traces"):
    return client.post(receiver.url + path, content=body, headers=headers)


def call(receiver, body, **options):
    with grpc.insecure_channel(receiver.grpc_url.removeprefix("http://")) as channel:
        try:
            channel.unary_unary(SIGNALS["traces"].grpc_method)(body, timeout=60, **options)
        except grpc.RpcError as error:
            return error.code().name
    return "OK"


def trace_a_run(exporter, logs=None):
    provider = TracerProvider(shutdown_on_exit=False)
    provider.add_span_processor(BatchSpanProcessor(exporter))
    tracer, kind = provider.get_tracer("shop"), "openinference.span.kind"
    if logs:
        chat = {"gen_ai.operation.name": "chat"}
        with tracer.start_as_current_span("chat", attributes=chat):
            logger = logs.get_logger("shop")
            said = {
                f"gen_ai.{side}.messages": [
                    {"role": role, "parts": [{"type": "text", "content": text}]}
                ]
                for side, role, text in [("input", "user", "Hello"), ("output", "assistant", "Hi")]
            }
            logger.emit(event_name="gen_ai.client.inference.operation.details", attributes=said)
    else:
        agent = {kind: "AGENT", "input.value": "Where is B204?", "output.value": "It has shipped."}
        with tracer.start_as_current_span("support", attributes=agent):
            tool = {kind: "TOOL", "input.value": '{"order_id": "B204"}', "output.value": "{}"}
            tracer.start_span("get_order", attributes=tool).end()
    provider.shutdown()


def assert_whole(trace):
    assert (trace.input, trace.output, trace.incomplete) == (
        "Where is B204?",
        "It has shipped.",
        None,
    )
    assert [(c.name, c.args) for c in trace.seen_calls] == [("get_order", {"order_id": "B204"})]


def test_pythons_exporters_feed_it(receiver):
    for compression in Compression:
        url = f"{receiver.url}/v1/traces"
        trace_a_run(http_traces.OTLPSpanExporter(url, compression=compression))
    for compression in grpc.Compression:
        trace_a_run(grpc_traces.OTLPSpanExporter(receiver.grpc_url, compression=compression))
    found = stored()
    assert len(found) == len(Compression) + len(grpc.Compression)
    for each in found:
        assert_whole(each.trace)


def test_messages_that_come_as_log_records_join_their_span(receiver, told):
    for exporter in (
        http_logs.OTLPLogExporter(f"{receiver.url}/v1/logs"),
        grpc_logs.OTLPLogExporter(receiver.grpc_url),
    ):
        logs = LoggerProvider(shutdown_on_exit=False)
        logs.add_log_record_processor(SimpleLogRecordProcessor(exporter))
        trace_a_run(http_traces.OTLPSpanExporter(f"{receiver.url}/v1/traces"), logs)
        logs.get_logger("shop").emit(body="started")
        logs.shutdown()
    assert [(each.trace.input, each.trace.output) for each in stored()] == [("Hello", "Hi")] * 2
    assert told == ["part of a batch was left out: a log record has no valid trace id"]


@pytest.mark.parametrize("protocol", ["http", "proto", "grpc"])
def test_nodes_exporters_feed_it(receiver, protocol):
    url = receiver.grpc_url if protocol == "grpc" else f"{receiver.url}/v1/traces"
    subprocess.run(["node", node_folder() / "export_spans.js", protocol, url], check=True)
    [found] = stored()
    assert_whole(found.trace)


def test_a_span_is_kept_once_however_it_is_sent_again(receiver):
    spans = run(1)
    upper = [span | {"traceId": span["traceId"].upper(), "future": 1} for span in spans]
    assert post(receiver, protobuf(spans[:2])).content == b""
    assert stored()[0].trace.incomplete
    assert post(receiver, json.dumps(request(upper)), JSON).json() == {}
    assert call(receiver, protobuf(spans)) == "OK"
    [found] = stored()
    assert_whole(found.trace)
    with TraceStore() as store:
        cursor = store.cursor
        assert post(receiver, protobuf(spans), path="/api/otel/v1/traces").status_code == 200
        assert (len(store.records(found.id)), store.cursor) == (3, cursor)


def test_an_empty_request_succeeds(receiver):
    for body, headers in [(b"", PROTOBUF), (b"{}", JSON), (b'{"resourceSpans": []}', JSON)]:
        assert post(receiver, body, headers).status_code == 200


def test_broken_text_in_one_span_costs_only_that_span_and_marks_its_trace(receiver):
    spans = run(1) + run(2, result={"note": "café"}) + run(3)
    spans[4]["name"] = "café"
    reply = post(receiver, protobuf(spans).replace("é".encode(), b"\xff\xff"))
    partial = SIGNALS["traces"].response.FromString(reply.content).partial_success
    assert (reply.status_code, partial.rejected_spans) == (200, 1)
    assert [s.trace.incomplete for s in stored()] == [None, "a span could not be decoded", None]


@pytest.mark.parametrize(
    "bad",
    [7, None, {}, *({**run(2)[0], **change} for change in (
        {"traceId": "0" * 32}, {"traceId": "\ud800"}, {"spanId": "xyz"}, {"attributes": 3},
    ))],
)  # fmt: skip
def test_a_bad_span_in_json_costs_only_itself(receiver, bad):
    reply = post(receiver, json.dumps(request([bad, *run(1)])), JSON)
    assert reply.json()["partialSuccess"]["rejectedSpans"] == "1"
    assert_whole(stored()[-1].trace)


def test_text_that_was_cut_inside_a_character_is_still_read(receiver):
    post(receiver, json.dumps(request(run(1, answer="Shipped \ud83d"))), JSON)
    assert stored()[0].trace.output.startswith("Shipped ")
    assert stored()[0].trace.model_dump_json()


def test_damaged_protobuf_is_refused_or_read_and_never_raises():
    chance, whole = random.Random(1), protobuf(run(1) + run(2))
    outcomes = set()
    for _ in range(2000):
        body = bytearray(whole[: chance.choice([None, chance.randrange(1, len(whole))])])
        body[chance.randrange(len(body))] = chance.randrange(256)
        try:
            outcomes.add(min(1, decode_protobuf(bytes(body), SIGNALS["traces"]).rejected))
        except RequestRefused as refusal:
            outcomes.add(refusal.status)
    assert outcomes == {0, 1, 400}


def test_what_cannot_be_read_is_refused_in_kind(receiver):
    whole = protobuf(run(1))
    for status, body, headers, path in [
        (400, whole[:-9], PROTOBUF, "/v1/traces"),
        (400, gzip.compress(whole)[:-9], PROTOBUF | {"Content-Encoding": "gzip"}, "/v1/traces"),
        (400, zlib.compress(whole)[:-2], PROTOBUF | {"Content-Encoding": "deflate"}, "/v1/traces"),
        (400, b"[" * 100_000, JSON, "/v1/traces"),
        (400, json.dumps(request(run(1))), JSON, "/v1/logs"),
        (400, b'{"resourceSpans": [3]}', JSON, "/v1/traces"),
        (404, whole, PROTOBUF, "/v1/metrics"),
        (404, whole, PROTOBUF, "/"),
        (415, whole, PROTOBUF | {"Content-Encoding": "br"}, "/v1/traces"),
        (415, whole, PROTOBUF, "/v1/feedback"),
    ]:
        reply = post(receiver, body, headers, path)
        assert reply.status_code == status
        assert reply.headers["content-type"] == headers["Content-Type"]
        assert (
            reply.json()["message"] if headers is JSON else Status.FromString(reply.content).message
        )
    assert call(receiver, whole[:-9]) == "INVALID_ARGUMENT"
    assert stored() == []


def test_the_limit_is_on_the_body_after_decompression(receiver):
    large = bytes(MAX_EXPORT_BYTES + 1)
    packed = gzip.compress(large, 1)
    assert post(receiver, packed, PROTOBUF | {"Content-Encoding": "gzip"}).status_code == 413
    assert call(receiver, large, compression=grpc.Compression.Gzip) == "RESOURCE_EXHAUSTED"
    many = json.dumps(request([0] * (MAX_EXPORT_ITEMS + 1)))
    assert post(receiver, many, JSON).status_code == 413
    assert post(receiver, iter([bytes(600_000)] * 2), JSON, "/v1/feedback").status_code == 413


def test_no_web_page_may_post(receiver):
    body = json.dumps(request(run(1)))
    for origin in ("https://shop.example", "null", receiver.url):
        assert post(receiver, body, JSON | {"Origin": origin}).status_code == 403
    assert post(receiver, body, {"Content-Type": "text/plain"}).status_code == 415
    preflight = client.options(f"{receiver.url}/v1/traces", headers={"Origin": "null"})
    assert not any(name.startswith("access-control") for name in preflight.headers)
    assert stored() == []


def test_any_address_but_loopback_needs_a_token(monkeypatch, project):
    monkeypatch.setattr(socket, "create_server", None)  # Nothing may listen, even by a fault.
    assert allowed_address("0.0.0.0", TOKEN).is_unspecified
    for host, text in [("0.0.0.0", "other machines"), ("::", "other machines"), ("", "IP address")]:
        with pytest.raises(CasewrightError, match=text), casewright.collect(host=host, port=0):
            pass
    monkeypatch.setenv("CASEWRIGHT_COLLECT_TOKEN", "short")
    with pytest.raises(CasewrightError, match="at least 16"), casewright.collect(port=0):
        pass
    assert not list(project.iterdir())


def test_with_a_token_only_its_holders_are_heard(monkeypatch, told):
    monkeypatch.setenv("CASEWRIGHT_COLLECT_TOKEN", TOKEN)
    with casewright.collect(port=0, notify=told.append) as receiver:
        for wrong in ("Bearer", f"Bearer {TOKEN}x", TOKEN):
            headers = JSON | {"Authorization": wrong}
            for path in ("/v1/traces", "/v1/logs", "/v1/feedback"):
                assert post(receiver, b"{}", headers, path).status_code == 401
            metadata = [("authorization", wrong)]
            assert call(receiver, protobuf(run(1)), metadata=metadata) == "UNAUTHENTICATED"
        assert post(receiver, protobuf(run(1))).status_code == 401 and stored() == []
        monkeypatch.setenv("OTEL_EXPORTER_OTLP_HEADERS", f"authorization=Bearer%20{TOKEN}")
        trace_a_run(http_traces.OTLPSpanExporter(f"{receiver.url}/v1/traces"))
        trace_a_run(grpc_traces.OTLPSpanExporter(receiver.grpc_url))
    assert len(stored()) == 2 and told and TOKEN not in str(told)


def test_a_port_that_is_taken_is_refused(receiver):
    http, rpc = (int(url.rpartition(":")[2]) for url in (receiver.url, receiver.grpc_url))
    for ports, flag in [({"port": http}, "`port="), ({"port": 0, "grpc_port": rpc}, "`grpc_port=")]:
        with pytest.raises(CasewrightError, match=flag), casewright.collect(**ports):
            pass


def test_feedback_joins_its_trace_and_a_changed_mind_replaces_it(receiver):
    def say(*records):
        return post(receiver, json.dumps(records), JSON, "/v1/feedback")

    ines = {"trace_id": trace_id(1).upper(), "submitted_by": "ines"}
    assert say(ines | {"rating": "positive"}).json() == {"accepted": 1}
    post(receiver, protobuf(run(1)))
    assert rating_of(stored()[0].trace) == "positive"
    say(ines | {"corrected_output": "On Monday."})
    [found] = stored()
    assert rating_of(found.trace) == "negative"
    assert [each.corrected_output for each in found.feedback] == ["On Monday."]
    refused = say(ines | {"score": 1}, {"rating": "positive"}, ines | {"score": 7}, ines)
    assert refused.status_code == 400 and refused.json()["message"].count("\n") == 2
    say(ines | {"feedback_id": 12, "score": 0.2, "comment": "\ud83d"})
    assert [each.feedback_id for each in stored()[0].feedback] == [
        found.feedback[0].feedback_id,
        "12",
    ]


def test_overload_is_answered_so_that_exporters_retry(receiver, monkeypatch):
    monkeypatch.setattr(writer, "_LONGEST_WAIT_S", 0.05)
    with closing(sqlite3.connect(TraceStore().path)) as other, ThreadPoolExecutor(30) as pool:
        other.execute("BEGIN IMMEDIATE")
        sent = []
        for number in range(1, 30):
            sent.append(pool.submit(post, receiver, protobuf(run(number))))
            time.sleep(0.1)
            if any(each.done() for each in sent):
                break
        early = [each.result() for each in sent if each.done()]
        assert {(r.status_code, r.headers["retry-after"]) for r in early} == {(503, "1")}
        assert call(receiver, protobuf(run(99))) == "UNAVAILABLE"
        other.rollback()
    taken = [trace_id(n) for n, each in enumerate(sent, 1) if each.result().status_code == 200]
    assert taken and sorted(each.id for each in stored()) == taken


def test_bodies_in_memory_are_limited_and_the_room_is_given_back(receiver, monkeypatch):
    body = protobuf(run(1))
    monkeypatch.setattr(writer, "_MOST_HELD_BYTES", len(body))
    statuses = [post(receiver, each).status_code for each in (body, body * 2, body, body)]
    assert statuses == [200, 503, 200, 200]


def listening(start, *flags):
    process = start("collect", "--port", 0, *flags)
    url, grpc_url = (process.stdout.readline().split()[1] for _ in range(2))
    return process, type("Addresses", (), {"url": url, "grpc_url": grpc_url})


def test_a_full_disk_loses_nothing_and_the_exporter_gets_through_afterwards(start):
    resource = pytest.importorskip("resource")
    process, receiver = listening(start)
    unlimited = resource.prlimit(process.pid, resource.RLIMIT_FSIZE)
    resource.prlimit(process.pid, resource.RLIMIT_FSIZE, (1_000_000, unlimited[1]))
    bodies = (protobuf(run(number, answer="word " * 20_000)) for number in range(1, 30))
    statuses = [post(receiver, body).status_code for body in bodies]
    assert set(statuses) == {200, 503} and len(stored()) == statuses.count(200)
    while post(receiver, protobuf(run(len(statuses) + 1))).status_code == 200:
        statuses.append(200)
    exporter = http_traces.OTLPSpanExporter(f"{receiver.url}/v1/traces", timeout=60)
    threading.Timer(0.5, resource.prlimit, (process.pid, resource.RLIMIT_FSIZE, unlimited)).start()
    trace_a_run(exporter)
    found = stored()
    assert len(found) == statuses.count(200) + 1
    assert_whole(found[-1].trace)
    process.terminate()
    assert process.wait(60) == 0
    assert process.stderr.read().count("asked to try again") == 1


def test_after_kill_9_under_load_each_acknowledged_span_is_there_once(start):
    numbers, acknowledged, unsure = count(1), [], []

    def send(receiver, over_grpc):
        """Send until the receiver dies, beginning with what an exporter would send again."""
        while True:
            try:
                batch = unsure.pop()
            except IndexError:
                batch = [next(numbers) for _ in range(10)]
            body, is_taken = protobuf([span for n in batch for span in run(n)]), False
            with suppress(httpx.TransportError):
                is_taken = (
                    call(receiver, body) == "OK" if over_grpc else post(receiver, body).is_success
                )
            if not is_taken:
                return unsure.append(batch)
            acknowledged.extend(batch)

    for goal in (300, 700):
        process, receiver = listening(start)
        with ThreadPoolExecutor(4) as pool, ExitStack() as stack:
            stack.callback(process.kill)
            senders = [pool.submit(send, receiver, index % 2) for index in range(4)]
            while len(acknowledged) < goal and not any(sender.done() for sender in senders):
                time.sleep(0.005)
        assert len(acknowledged) >= goal and unsure
        with TraceStore() as store:
            assert {len(store.records(trace_id(number))) for number in acknowledged} == {3}
            assert {len(store.records(id)) for id in store.ids()} == {3}


def test_a_store_that_is_deleted_while_it_runs_is_made_again(told):
    with casewright.collect(port=0, keep_days=400, notify=told.append) as receiver:
        post(receiver, protobuf(run(1)))
        shutil.rmtree(".casewright")
        assert post(receiver, protobuf(run(2))).status_code == 200
    assert [each.id for each in stored()] == [trace_id(2)] and "was deleted" in told[0]
    with TraceStore() as store:
        assert store.retention().keep_days == 400


def test_it_prunes_as_it_goes_and_the_store_remembers_its_limits():
    with casewright.collect(port=0, max_mb=1, keep_days=400) as receiver:
        for number in range(1, 41):
            post(receiver, protobuf(run(number, answer="word " * 10_000)))
    assert 20 < receiver.received.pruned_traces == 40 - len(stored())
    with casewright.collect(port=0) as again:
        assert again.retention == receiver.retention
    with pytest.raises(CasewrightError, match="above 0"), casewright.collect(port=0, max_mb=0):
        pass
