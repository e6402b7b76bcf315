import asyncio
import json
import logging
import queue
import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from contextvars import copy_context

import httpx
import pytest
from model_server import ModelServer, Reply

import casewright
from casewright import Case, CasewrightError, Suite, run_suite
from casewright.core import Snapshot, SnapshotRef
from casewright.middleware import ASGIMiddleware, WSGIMiddleware
from casewright.runtime.intercept import holds
from casewright.runtime.intercept.recorder import running_trials

VARIABLE, TOKEN = "CASEWRIGHT_MIDDLEWARE_TOKEN", "made-up-0123456789abcdef"
reached, live_calls = [], []
jobs = queue.SimpleQueue()


@casewright.tool
def order_status(id):
    live_calls.append(id)
    return f"live {len(live_calls)}"


def ask_until_answered(url, tries):
    for _ in range(tries):
        if httpx.post(f"{url}/chat/completions", json={"model": "m", "messages": []}).is_success:
            return "Done"
        time.sleep(0.05)
    return "Sorry"


async def look_later():
    await asyncio.sleep(0.1)
    order_status("A")


def answer(body):
    reached.append(body)
    casewright.record_usage(input_tokens=9, output_tokens=2)
    if "model_url" in body:
        return {"output": ask_until_answered(body["model_url"], body["tries"])}
    if body["input"] == "time":
        return {"output": casewright.now().isoformat()}
    if body["input"] == "thread":
        with ThreadPoolExecutor() as pool, suppress(Exception):
            pool.submit(order_status, "A").result()
        return {"output": "Done"}
    if body["input"] == "hang":
        order_status("A")
        return {"output": jobs.get()}
    if body["input"] == "later":
        if body.get("is_async"):
            reached.append(asyncio.create_task(look_later()))
        else:
            threading.Timer(0.1, copy_context().run, [order_status, "A"]).start()
        return {"output": "Done"}
    if body["input"] == "listed":
        return {"output": order_status("A"), "tool_calls": ["log_in", "order_status", "log_out"]}
    return {"output": order_status(body["input"])}


def events(body):
    for letter in answer(body)["output"]:
        yield f"data: {json.dumps({'output': letter})}\n\n"


def serve_asgi(stack):
    import uvicorn
    from starlette.applications import Starlette
    from starlette.responses import JSONResponse, StreamingResponse
    from starlette.routing import Route

    async def chat(request):
        body = await request.json()
        if body.get("stream"):
            return StreamingResponse(events(body), media_type="text/event-stream")
        if "model_url" in body or body["input"] == "hang":
            return JSONResponse(await asyncio.to_thread(answer, body))
        return JSONResponse(answer(body | {"is_async": True} if body["input"] == "later" else body))

    app = ASGIMiddleware(
        Starlette(routes=[Route("/chat", chat, methods=["POST"])]), stub_functions=[fake_status]
    )
    listener = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
    server = uvicorn.Server(uvicorn.Config(app, log_config=None, ws="none"))
    (thread := threading.Thread(target=server.run, args=([listener],), daemon=True)).start()
    stack.callback(thread.join)
    stack.callback(setattr, server, "should_exit", True)
    return listener.getsockname()[1]


def serve_wsgi(stack):
    import flask
    from werkzeug.serving import make_server

    app = flask.Flask("shop")

    @app.post("/chat")
    def chat():
        body = flask.request.get_json()
        return events(body) if body.get("stream") else answer(body)

    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    server = make_server(
        "127.0.0.1", 0, WSGIMiddleware(app, stub_functions=[fake_status]), threaded=True
    )
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    stack.callback(server.shutdown)
    return server.port


@pytest.fixture(params=[serve_asgi, serve_wsgi])
def serve(request, monkeypatch):
    def serve(server=TOKEN, runner=TOKEN):
        monkeypatch.setenv(VARIABLE, server)
        port = request.param(stack)
        monkeypatch.setenv(VARIABLE, runner)
        return f"http://127.0.0.1:{port}/chat"

    reached.clear()
    live_calls.clear()
    with ExitStack() as stack:
        yield serve


def snapshot(*results):
    calls = [{"tool": "order_status", "args": {"id": "A"}, "result": result} for result in results]
    return SnapshotRef.of(Snapshot.from_data({"calls": calls}))


def trials_of(agent, repetitions=1, **case):
    agent = agent if isinstance(agent, dict) else {"url": agent}
    cases = [Case(id="a", expect={"no_error": True}, **case)]
    suite = Suite(name="s", agent=agent, cases=cases, repetitions=repetitions, timeout_s=30)
    return run_suite(suite, isolation="inline").trials


@pytest.mark.parametrize("options", [{}, {"format": "events", "body": {"stream": True}}])
def test_replay_keeps_its_order_across_turns(serve, options):
    recorded = snapshot("packed", "sent", "x" * 3_000_000)
    turns = [{"input": "A"}, {"input": "A"}]
    for trial in trials_of({"url": serve(), **options}, 4, turns=turns, snapshot=recorded):
        assert (trial.status, trial.trace.replies) == ("passed", ["packed", "sent"])
        assert [call.replayed for call in trial.trace.calls()] == [True, True]
        assert (trial.trace.steps, trial.trace.tokens) == (2, 22)
    assert not live_calls
    assert reached[0].keys() - {"stream"} == {"input", "history", "session_id", "params", "model"}


@pytest.mark.parametrize(("input", "reason"), [("B", "no recording"), ("thread", "copy_context")])
def test_a_call_that_cannot_replay_is_an_error_and_never_live(serve, input, reason):
    [trial] = trials_of(serve(), input=input, snapshot=snapshot("sent"))
    assert (trial.status, live_calls) == ("error", [])
    assert reason in trial.reason


@pytest.mark.parametrize("input", ["later", "hang"])
def test_a_forbidden_call_is_seen_after_the_reply_or_before_a_timeout(serve, input):
    expect = {"forbidden_tools": ["order_status"]}
    cases = [Case(id="a", input=input, expect=expect, snapshot=snapshot("sent"))]
    suite = Suite(name="s", agent={"url": serve()}, cases=cases, timeout_s=1.5)
    [trial] = run_suite(suite, isolation="inline").trials
    if input == "hang":
        jobs.put("Done")
        while running_trials():  # The server's side of the turn.
            time.sleep(0.01)
    assert [(check.name, check.status) for check in trial.checks] == [("forbidden_tools", "failed")]
    assert (trial.status, live_calls) == ("failed", [])


def test_a_standing_thread_is_held_until_another_request_may_need_it(serve, monkeypatch):
    asked, done = queue.SimpleQueue(), queue.SimpleQueue()

    def consume():
        while id := asked.get():
            with suppress(RuntimeError):
                order_status(id)
            done.put(id)

    def hand_over(id):
        asked.put(id)
        done.get()

    threading.Thread(target=consume, daemon=True).start()
    trials_of(url := serve(), input="A", snapshot=snapshot("sent"))
    httpx.post(url, json={"input": "thread"})
    monkeypatch.setattr(holds, "_SHORTEST_S", 0)
    hand_over("held")
    order_status("the host's")
    httpx.post(url, json={"input": "time"})
    hand_over("free")
    asked.put(None)
    assert live_calls == ["A", "the host's", "free"]


def test_now_is_pinned(serve):
    [trial] = trials_of(serve(), input="time", now="2025-06-01")
    assert trial.output.startswith("2025-06-01T00:00")


def test_listed_calls_are_merged_with_captured_ones(serve):
    [trial] = trials_of(serve(), input="listed", snapshot=snapshot("sent"))
    assert [call.name for call in trial.trace.calls()] == ["log_in", "order_status", "log_out"]
    assert (trial.status, "log_in ran for real" in trial.reason) == ("error", True)


@pytest.mark.parametrize(
    ("server", "runner", "reason"),
    [("", TOKEN, "not acknowledge"), (TOKEN, "", "not set here"), (TOKEN, TOKEN * 2, "differs")],
)
def test_without_an_acknowledgement_the_endpoint_is_not_called(serve, server, runner, reason):
    url = serve(server, runner)
    for need in ({"snapshot": snapshot("sent")}, {"now": "2025-06-01"}):
        [trial] = trials_of(url, input="A", **need)
        assert (trial.status, reason in trial.reason, reached) == ("error", True, [])


def test_other_requests_are_untouched_and_a_bad_envelope_is_refused(serve):
    url = serve()
    assert httpx.post(url, json={"input": "A"}).json() == {"output": "live 1"}
    assert httpx.post(url, content=b"[]", headers={"x-casewright": TOKEN}).status_code == 400


def test_a_short_token_is_refused(monkeypatch):
    monkeypatch.setenv(VARIABLE, "1")
    with pytest.raises(CasewrightError, match="16 or more"):
        WSGIMiddleware(None)


def test_recording_then_replaying(serve, write):
    case = {"id": "a", "input": "A", "expect": {"equals": "live 1"}}
    path = write("s.json", json.dumps({"name": "s", "agent": {"url": serve()}, "cases": [case]}))
    assert run_suite(path, tools="record").trials[0].status == "passed"
    assert run_suite(path).trials[0].status == "passed"
    assert live_calls == ["A"]


@pytest.mark.parametrize(
    ("script", "tries", "timeout_s", "status"),
    [
        ([Reply(status=429), Reply()], 2, 30, "passed"),
        ([Reply(status=429)], 1, 30, "error"),
        ([Reply(status=429)], 1000, 2, "error"),
    ],
)
def test_an_outage_behind_the_endpoint_is_seen_even_in_a_timeout(
    serve, script, tries, timeout_s, status
):
    with ModelServer(*script) as model:
        agent = {"url": serve(), "body": {"model_url": model.openai_url, "tries": tries}}
        cases = [Case(id="a", input="Hi", expect={"equals": "Done"})]
        suite = Suite(name="s", agent=agent, cases=cases, timeout_s=timeout_s)
        [trial] = run_suite(suite, isolation="inline").trials
        model.script = [Reply()]
    assert trial.status == status
    assert trial.trace.tokens == 131 if status == "passed" else "HTTP 429" in trial.reason


def test_an_ordinary_request_with_a_streamed_body_is_no_part_of_a_trial(monkeypatch):
    def app(environ, start_response):
        yield order_status("A").encode()

    def agent(input):
        with ThreadPoolExecutor() as pool:
            return pool.submit(lambda: len(list(WSGIMiddleware(app)({}, None)))).result()

    monkeypatch.setenv(VARIABLE, TOKEN)
    cases = [Case(id="a", input="Hi", expect={"equals": 1})]
    [trial] = run_suite(Suite(name="s", agent=agent, cases=cases, concurrency=1)).trials
    assert (trial.status, trial.trace.seen_calls) == ("passed", [])


def fake_status(id):
    return f"fake {id}"


def test_stubs_answer_and_only_a_listed_function_is_called(serve):
    url, turns = serve(), [{"input": "A"}, {"input": "B"}]
    stubs = [
        {"tool": "order_status", "args": {"id": "A"}, "result": "written"},
        {"tool": "order_status", "function": "tests/test_middleware.py:fake_status"},
    ]
    (trial,) = trials_of(url, turns=turns, stubs=stubs)
    assert (trial.status, trial.trace.replies) == ("passed", ["written", "fake B"])
    (trial,) = trials_of(url, input="A", stubs=[stubs[1] | {"function": "json:JSONDecoder"}])
    assert trial.status == "error"
    assert "stub_functions" in trial.reason
    (trial,) = trials_of(serve(runner=""), input="A", stubs=stubs, live=True)
    assert "has stubs, which needs the middleware" in trial.reason
    assert not live_calls
