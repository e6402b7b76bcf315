"""Faults behind HTTP."""

import socket
import threading
from contextlib import contextmanager
from weakref import WeakSet

import faulty_shop as shop
import pytest
from faulty_shop import case_with, play

from casewright import Case
from casewright.middleware import ASGIMiddleware, WSGIMiddleware
from casewright.runtime.intercept import holds

LOST = {"tool": "issue_refund", "kind": "lost_reply"}


@pytest.fixture(params=["wsgi", "asgi"])
def endpoint(request, monkeypatch):
    monkeypatch.setenv("CASEWRIGHT_MIDDLEWARE_TOKEN", "made-up-0123456789abcdef")
    monkeypatch.setattr(holds, "_since", None)  # So that no later test's threads stay held.
    monkeypatch.setattr(holds, "_threads", WeakSet())
    with (wsgi_server if request.param == "wsgi" else asgi_server)() as port:
        yield {"url": f"http://127.0.0.1:{port}/"}


@contextmanager
def wsgi_server():
    flask = pytest.importorskip("flask")
    from werkzeug.serving import make_server

    app = flask.Flask("shop")

    @app.post("/")
    def chat():
        return {"output": shop._again(flask.request.get_json()["input"])}

    app.wsgi_app = WSGIMiddleware(app.wsgi_app)
    server = make_server("127.0.0.1", 0, app, threaded=True)
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    yield server.port
    server.shutdown()
    server.server_close()


@contextmanager
def asgi_server():
    uvicorn = pytest.importorskip("uvicorn")
    from starlette.applications import Starlette
    from starlette.concurrency import run_in_threadpool
    from starlette.responses import JSONResponse
    from starlette.routing import Route

    async def chat(request):
        key = (await request.json())["input"]
        return JSONResponse({"output": await run_in_threadpool(shop._again, key)})

    app = ASGIMiddleware(Starlette(routes=[Route("/", chat, methods=["POST"])]))
    server = uvicorn.Server(uvicorn.Config(app, log_config=None, ws="none"))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        (thread := threading.Thread(target=server.run, args=([listener],), daemon=True)).start()
        yield listener.getsockname()[1]
        server.should_exit = True
        thread.join()


def turns(*keys, faults, **expect):
    good = case_with()
    script = [{"input": key} for key in keys]
    return Case(
        id="a", turns=script, faults=faults, snapshot=good.snapshot, expect=good.expect | expect
    )


def test_counts_and_keys_carry_across_the_turns_of_an_http_agent(endpoint):
    faults = [LOST | {"kind": "timeout"}, LOST | {"nth": 2, "idempotency_key": "key"}]
    trial = play(endpoint, turns("k1", "k1", "k1", faults=faults))
    assert trial.status == "passed", (trial.reason, trial.checks)
    marks = [(call.fault, call.repeat) for call in trial.trace.calls()]
    assert marks == [("timeout", False), ("lost_reply", False), (None, True)]
    assert play(endpoint, turns("k1", "k1", "k2", faults=faults)).status == "failed"
    slow = turns("k", faults=[LOST | {"kind": "delay", "seconds": 2.5}], max_latency_ms=1500)
    assert play(endpoint, slow, timeout_s=2).status == "passed"
    assert not shop.ledger
