"""Under `replay`, a call that cannot be answered is not sent, and its trial does not pass."""

import http.client
import os
import socket
from contextlib import suppress

import pytest
from model_server import ModelServer
from replayed_shop import ask, run, suite_of, trial

from casewright.runtime.model_calls.keys import PLACEHOLDER, using_variables

AGENT = """
import json, multiprocessing, os, subprocess, sys, urllib.request

def ask(url):
    body = json.dumps({"model": "m", "messages": [{"role": "user", "content": "Hi"}]}).encode()
    urllib.request.urlopen(f"{url}/chat/completions", body).read()

def run(how):
    ask(url := os.environ["URL"])
    if not os.environ.get("ALSO"):
        return "alone"
    if how in ("fork", "spawn"):
        (child := multiprocessing.get_context(how).Process(target=ask, args=(url,))).start()
        child.join()
    else:
        code = {
            "imports": f"import casewright, agent; agent.ask({url!r})",
            "stranger": "import agent, os; agent.ask(os.environ['OPENAI_BASE_URL'])",
            "harmless": "pass",
        }[how]
        kept = ("PYTHONPATH", "OPENAI_BASE_URL")
        subprocess.run([sys.executable, "-c", code], env={k: os.environ.get(k, "") for k in kept})
    return os.environ["OPENAI_API_KEY"]
"""


def test_no_child_process_reaches_the_model(write, monkeypatch):
    write("agent.py", AGENT)
    kinds = "fork", "spawn", "imports", "stranger", "harmless"
    suite = suite_of("agent:run", *kinds, concurrency=1)
    with ModelServer() as server:
        for name in ("URL", "OPENAI_BASE_URL"):
            monkeypatch.setenv(name, server.openai_url)
        monkeypatch.setenv("OPENAI_API_KEY", "planted-key-000111")
        assert run(suite, "record")
        monkeypatch.setenv("ALSO", "1")
        *stopped, harmless = run(suite, "replay").trials
    assert ["a child process asked" in each.reason for each in stopped] == [True] * 4
    assert {each.status for each in stopped} == {"error"} and len(server.requests) == len(kinds)
    assert (harmless.status, harmless.output) == ("passed", PLACEHOLDER)


def over_grpc(port, method="/google.cloud.aiplatform.v1.PredictionService/GenerateContent"):
    import grpc

    with grpc.insecure_channel(f"127.0.0.1:{port}") as channel:
        channel.unary_unary(method)(b"", timeout=0.2)


def over_a_websocket(port, path="/v1/realtime?model=m"):
    from websockets.sync.client import connect

    with connect(f"ws://127.0.0.1:{port}{path}", open_timeout=0.05, proxy=None):
        pass


def over_a_bare_connection(port, path="/v1/chat/completions"):
    connection = http.client.HTTPConnection("127.0.0.1", port)
    try:
        connection.request("POST", path, "{}")
    finally:
        connection.close()


@pytest.mark.parametrize("send", [over_grpc, over_a_websocket, over_a_bare_connection])
def test_no_other_transport_reaches_the_model(send, monkeypatch):
    def agent(_):
        ask(server.openai_url, "Hi")
        with suppress(Exception):
            also()
        return os.environ["OPENAI_API_KEY"]

    pytest.importorskip({over_grpc: "grpc", over_a_websocket: "websockets"}.get(send, "http"))
    monkeypatch.setenv("OPENAI_API_KEY", "planted-key-000111")
    also = lambda: None  # noqa: E731
    with ModelServer() as server:
        trial(agent, "record")
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.setblocking(False)
        also = lambda: send(listener.getsockname()[1])  # noqa: E731
        stopped = trial(agent, "replay")
        assert stopped.status == "error" and "never sends" in stopped.reason
        with pytest.raises(BlockingIOError):
            listener.accept()
        also = lambda: send(listener.getsockname()[1], "/shop.Orders/Find")  # noqa: E731
        other = trial(agent, "replay")
        listener.accept()[0].close()
    assert (other.status, other.output) == ("passed", PLACEHOLDER)
    assert os.environ["OPENAI_API_KEY"] == "planted-key-000111"


def test_a_key_comes_back_after_runs_that_overlap(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "real")
    first, second = (using_variables({"OPENAI_API_KEY": PLACEHOLDER}) for _ in range(2))
    first.__enter__(), second.__enter__()
    first.__exit__(None, None, None)
    assert os.environ["OPENAI_API_KEY"] == PLACEHOLDER
    second.__exit__(None, None, None)
    assert os.environ["OPENAI_API_KEY"] == "real"
