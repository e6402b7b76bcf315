import json
import socket
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from model_server import ModelServer, Reply

from casewright import Case, CasewrightError, Suite, run_suite
from casewright.core import HttpAgent
from casewright.limits import MAX_TRACE_BYTES

SECRET = "sk-made-up-0123456789"
SSE = {"content-type": "text/event-stream"}


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        script = self.server.script
        self.server.requests.append((self.headers, body))
        entry = script.pop(0) if len(script) > 1 else script[0]
        entry = entry(body) if callable(entry) else entry
        status, content, headers = entry if isinstance(entry, tuple) else (200, entry, {})
        self.send_response(status)
        for header in headers.items():
            self.send_header(*header)
        self.end_headers()
        with suppress(ConnectionError):
            self.wfile.write(
                (content if isinstance(content, str) else json.dumps(content)).encode()
            )

    def log_message(self, *arguments):
        pass


class Server(ThreadingHTTPServer):
    request_queue_size = 256


@pytest.fixture
def server():
    with Server(("127.0.0.1", 0), Handler) as server:
        server.script, server.requests = [{"output": "Hi"}], []
        server.url = f"http://127.0.0.1:{server.server_port}/chat"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def run(url, case=None, expect=None, settings=None, **options):
    cases = [Case(id="a", expect=expect or {"no_error": True}, **(case or {"input": "Hi"}))]
    suite = Suite(name="s", agent={"url": url, **options}, cases=cases, timeout_s=30)
    return run_suite(suite, isolation="inline", **(settings or {}))


def trial_of(*arguments, **options):
    return run(*arguments, **options).trials[0]


def test_the_default_request_and_reply(server):
    openai_call = {"type": "function", "function": {"name": "b", "arguments": '{"n": 2}'}}
    calls = [{"name": "a", "args": {"n": 1}, "result": 5}, openai_call, "c"]
    usage = [{"input_tokens": 9, "output_tokens": 2}, {"prompt_tokens": 4, "completion_tokens": 1}]
    server.script = [{"output": {"ok": 1}, "tool_calls": calls, "usage": usage}]
    trial = trial_of(server.url, {"input": "${HOME} {{x}}", "params": {"id": 7}})
    body = server.requests[0][1]
    assert body.pop("session_id")
    assert body == {"input": "${HOME} {{x}}", "history": [], "params": {"id": 7}, "model": None}
    assert (trial.output, trial.trace.steps, trial.trace.tokens) == ({"ok": 1}, 2, 16)
    seen = [(call.name, call.args, call.has_result) for call in trial.trace.calls()]
    assert seen == [("a", {"n": 1}, True), ("b", {"n": 2}, False), ("c", None, False)]


@pytest.mark.parametrize(("more", "status"), [({}, "error"), ({"tool_calls": []}, "passed")])
def test_calls_are_visible_only_if_listed(server, more, status):
    server.script = [{"output": "Hi", **more}]
    assert trial_of(server.url, expect={"forbidden_tools": ["refund"]}).status == status


def test_totals_are_not_one_step_and_a_silent_turn_is_not_free(server):
    server.script = [{"output": 1, "usage": {"input_tokens": 9, "output_tokens": 2}}, {"output": 2}]
    trace = trial_of(server.url, {"turns": [{"input": "a"}, {"input": "b"}]}).trace
    assert (trace.turn(0).tokens, trace.turn(0).steps, trace.tokens) == (11, None, None)


def test_fitting_an_existing_endpoint(server):
    server.script = [{"data": [{"text": "No"}, {"text": "Yes"}]}]
    report = run(
        server.url,
        {"input": "Hi", "params": {"id": 7}},
        request={"input": "query.text"},
        body={"query": {"lang": "en"}},
        reply={"output": "data.-1.text"},
    )
    assert server.requests[0][1] == {"query": {"lang": "en", "text": "Hi"}}
    assert report.trials[0].output == "Yes"
    assert "`params` is set" in json.dumps(report.to_data())


@pytest.mark.parametrize(
    ("options", "content", "output"),
    [
        ({"format": "text"}, "Grüße", "Grüße"),
        ({"reply": {"output": "."}}, "data: 4\n\ndata:  2\n\ndata: [DONE]\n\n", "4 2"),
        ({}, 'data: {"output": "a"}\r\n\r\ndata: {}\r\n\r\ndata: {"output": "b"}', "ab"),
        ({"reply": {"pieces": "last"}}, 'data: {"output": 1}\n\ndata: {"output": 2}\n\n', 2),
        ({"reply": {"event": "t", "output": "."}}, "data: x\n\nevent: t\ndata: y\n\n", "y"),
    ],
)
def test_text_and_events(server, options, content, output):
    server.script = [(200, content, SSE)]
    assert trial_of(server.url, **{"format": "events", **options}).output == output


@pytest.mark.parametrize("stream", [False, True])
def test_an_openai_chat(stream):
    body = {"model": "gpt-4o-mini", "stream": stream, "stream_options": {"include_usage": True}}
    with ModelServer("One two", Reply("Three", tool_calls=[("find", {"id": 7})])) as model:
        turns = {"turns": [{"input": "a"}, {"input": "b"}]}
        url = f"{model.openai_url}/chat/completions"
        trace = trial_of(url, turns, format="openai", body=body).trace
    assert [m["content"] for m in model.requests[1].body["messages"]] == ["a", "One two", "b"]
    assert (trace.output, trace.tokens, trace.calls()[0].args) == ("Three", 240, {"id": 7})
    assert trace.cost_usd > 0


@pytest.mark.parametrize(
    ("reply", "options", "status", "reason", "requests"),
    [
        ((429, "", {"retry-after": "0"}), {}, "error", "lower `concurrency`", 4),
        ((429, "", {"retry-after": "3600"}), {}, "error", "429", 1),
        ((503, "", {"retry-after": "Mon, 01 Jan 2001 00:00:00 GMT"}), {}, "error", "503", 4),
        ((504, "", {"retry-after": "0"}), {}, "error", "idempotent", 1),
        ((504, "", {"retry-after": "0"}), {"idempotent": True, "retries": 1}, "error", "504", 2),
        ((401, "", {}), {}, "error", "credentials", 1),
        ((404, "", {}), {}, "error", "check the path", 1),
        ((307, "", {"location": "/chat/"}), {}, "error", "to /chat/", 1),
        ((500, "Oops", {}), {}, "failed", "500 Internal Server Error, where 200", 1),
        ("<html>", {}, "failed", "expected a JSON reply", 1),
        ({"answer": 1}, {}, "failed", "at `output`, found a map with the keys answer", 1),
        ({"output": 1, "tool_calls": [{}]}, {}, "failed", "have a `name`", 1),
        ({"output": 1, "usage": 7}, {}, "failed", "expected the usage", 1),
        ((200, "event: error\ndata: x\n\n", SSE), {"format": "events"}, "failed", "an error", 1),
        ((200, "data: {}\n\n", SSE), {"format": "openai"}, "failed", "finish_reason", 1),
        (lambda body: "x" * (MAX_TRACE_BYTES + 1), {}, "failed", "larger than", 1),
    ],
)
def test_whose_fault_it_is(server, reply, options, status, reason, requests):
    server.script = [reply]
    trial = trial_of(server.url, **options)
    assert (trial.status, len(server.requests)) == (status, requests)
    assert reason in trial.reason and "raised" not in trial.reason


def test_a_rate_limit_is_waited_out(server):
    server.script = [(429, "", {"retry-after": "0.01"}), (429, "", {}), {"output": "Hi"}]
    assert trial_of(server.url).status == "passed"


def test_a_refused_connection_is_an_error():
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        trial = trial_of(f"http://127.0.0.1:{unheard.getsockname()[1]}")
    assert (trial.status, "start the server" in trial.reason) == ("error", True)


def test_cookies_last_for_one_session(server):
    server.script = [(200, {"output": "Hi"}, {"set-cookie": "id=1"})]
    turns = [{"input": "a"}, {"input": "b"}, {"input": "c", "new_session": True}]
    run(server.url, {"turns": turns}, settings={"repetitions": 2, "concurrency": 1})
    assert [headers["cookie"] for headers, _ in server.requests] == [None, "id=1", None] * 2


def test_no_pool_caps_concurrency(server):
    barrier = threading.Barrier(110, timeout=25)
    server.script = [lambda body: {"output": barrier.wait()}]
    report = run(server.url, settings={"repetitions": 110, "concurrency": 110})
    assert report.summary.passed == 110


def test_a_secret_is_sent_and_never_stored(server, write, cli, project):
    echo = {"output": SECRET, "tool_calls": [{"name": "a", "args": {"key": SECRET}}]}
    server.script = [echo, (500, f"bad key {SECRET}", {})]
    agent = {"url": server.url + "?code=${KEY}", "headers": {"Authorization": "Bearer ${KEY}"}}
    case = {"id": "a", "input": "Hi", "expect": {"no_error": True}}
    write("s.json", json.dumps({"name": "s", "agent": agent, "repetitions": 2, "cases": [case]}))
    assert "KEY is not set" in cli("run", "s.json", code=2).stderr
    assert not server.requests
    arguments = ["run", "s.json", "--concurrency", "1", "--save", "r.json", "--no-mask"]
    result = cli(*arguments, env={"KEY": SECRET}, code=1)
    assert server.requests[0][0]["authorization"] == f"Bearer {SECRET}"
    assert "bad key ${KEY}" in result.stdout
    assert SECRET not in result.stdout + result.stderr
    assert not [f for f in project.rglob("*") if f.is_file() and SECRET.encode() in f.read_bytes()]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"url": "localhost:8000"}, "http or https address"),
        ({"url": "http://localhost:port"}, "http or https address"),
        ({"url": "${URL}/chat"}, "only the query"),
        ({"headers": {"X-Key": "$KEY"}}, "as ${NAME}"),
        ({"headers": {"X-Key": "a\nb"}}, "one line"),
        ({"reply": {"output": "choices[0]"}}, "joined by dots"),
        ({"reply": {"event": "token"}}, "format: events"),
        ({"format": "text", "reply": {"output": "a"}}, "no parts"),
        ({"request": {"model": "m"}}, "`input` or `messages`"),
        ({"request": {"input": "a", "model": "a.b"}}, "same place"),
        ({"request": {"input": "."}, "body": {"a": 1}}, "whole body"),
    ],
)
def test_options_that_cannot_work_are_refused(options, message):
    with pytest.raises(CasewrightError) as raised:
        HttpAgent(**{"url": "http://localhost", **options})
    assert message in str(raised.value)


def streamed(*events):
    return 200, "".join(f"data: {json.dumps(event)}\n\n" for event in events), SSE


@pytest.mark.parametrize("options", [{"format": "events"}, {"format": "text"}])
@pytest.mark.parametrize(
    ("first", "last", "status"),
    [
        ({}, {"type": "error", "errorText": "the database is down"}, "failed"),
        ({}, {"type": "finish", "finishReason": "error"}, "failed"),
        ({}, {"type": "abort"}, "failed"),
        ({}, {"type": "RUN_ERROR", "message": "oops"}, "failed"),
        ({}, {"type": "response.failed", "response": {}}, "failed"),
        ({}, {"event": "RunError", "content": "oops"}, "failed"),
        ({}, {"errorCode": "MALFORMED_FUNCTION_CALL"}, "failed"),
        ({}, {"result": {"status": {"state": "failed"}}}, "failed"),
        ({}, {"choices": [{"finish_reason": "error"}]}, "failed"),
        ({"type": "RUN_STARTED"}, {}, "failed"),
        ({"type": "text-start"}, {}, "failed"),
        ({"type": "response.created"}, {}, "failed"),
        ({}, {"type": "error", "errorText": "Overloaded"}, "error"),
        ({}, {"type": "RUN_ERROR", "message": "Error code: 429 - {}"}, "error"),
        ({}, {"error": {"code": "insufficient_quota"}}, "error"),
        ({"type": "RUN_STARTED"}, {"type": "RUN_FINISHED"}, "passed"),
        ({"type": "tool-output-error", "errorText": "no such order"}, {"error": None}, "passed"),
    ],
)
def test_a_stream_that_reports_an_error_or_stops_early_never_passes(
    server, options, first, last, status
):
    server.script = [streamed(first, {"output": "Let me look"}, last)]
    assert trial_of(server.url, **options).status == status


@pytest.mark.parametrize(
    ("content", "headers"),
    [
        ('0:"Let me look"\n3:"oops"\n', {"x-vercel-ai-data-stream": "v1"}),
        ('{"text": "Let me look"}\n{"error": "oops"}', {"content-type": "application/x-ndjson"}),
    ],
)
def test_an_error_in_a_stream_of_lines_fails(server, content, headers):
    server.script = [(200, content, headers)]
    assert "oops" in trial_of(server.url, format="text").reason


@pytest.mark.parametrize(
    ("code", "content", "status"),
    [
        (500, {"detail": "openai.RateLimitError: slow down"}, "error"),
        (500, {"error": "Error code: 401 - {}"}, "error"),
        (529, "", "error"),
        (200, {"output": "Sorry", "error": {"type": "overloaded_error"}}, "error"),
        (500, {"detail": "ConnectError: the orders database refused"}, "failed"),
        (200, {"output": "A RateLimitError means that you should wait"}, "passed"),
    ],
)
def test_an_endpoint_that_passes_on_its_providers_outage_is_not_to_blame(
    server, code, content, status
):
    server.script = [(code, content, {})]
    assert trial_of(server.url).status == status


@pytest.mark.parametrize(
    ("value", "stored"), [("s_4f9a1c77b2e04d6a8c31", "${GIVEN}"), ("acme-tenant-2",) * 2]
)
def test_a_value_that_looks_like_a_key_is_hidden_under_any_name(server, monkeypatch, value, stored):
    monkeypatch.setenv("GIVEN", value)
    server.script = [{"output": value}]
    assert trial_of(server.url, headers={"X-Shop": "${GIVEN}"}).output == stored


def test_the_clock_of_another_process_cannot_be_moved(server):
    cases = [Case(id="a", input="Hi", now="2026-01-01", expect={"no_error": True})]
    with pytest.raises(CasewrightError, match="HTTP agent's clock"):
        run_suite(Suite(name="s", agent={"url": server.url}, clock="process", cases=cases))
