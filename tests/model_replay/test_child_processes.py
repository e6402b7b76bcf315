"""Under `replay`, a child that has its own address reaches no model, and all else as usual."""

import json
import os
import shutil
import socket
import subprocess
import sys
import threading
from contextlib import closing, contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from wsgiref.simple_server import make_server

import pytest
from model_server import ModelServer
from replayed_shop import ask, run, suite_of

from casewright.core.environment.snapshot import Snapshot, SnapshotRef
from casewright.middleware import WSGIMiddleware
from casewright.runtime.model_calls import unseen
from casewright.runtime.model_calls.child_variables import filtered_variables, start_filter
from casewright.runtime.model_calls.keys import PLACEHOLDER

BODY = json.dumps({"model": "m", "messages": [{"role": "user", "content": "Hi"}]})
POSTS = (
    "from sys import argv as a; import urllib.request as r; print(*r.urlopen(a[1], a[2].encode()))"
)
FETCHES = "fetch(process.argv[1], {method: 'POST', body: process.argv[2]}).then(r => r.text())"
REPLAYS = {"snapshot": SnapshotRef.of(Snapshot(calls=[]))}
CLIENTS = {
    "python": lambda url: [sys.executable, "-S", "-c", POSTS, url, BODY],
    "curl": lambda url: ["curl", "-s", "-m", "20", "-d", BODY, url],
    "node": lambda url: ["node", "-e", f"{FETCHES}.then(console.log)", url, BODY],
}


@pytest.fixture(autouse=True)
def own_surroundings(monkeypatch):
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    unseen._childrens_filter.cache_clear()


def command_of(client, url):
    if not shutil.which((command := CLIENTS[client](url))[0]):
        pytest.skip(f"needs {client}")
    return command


@contextmanager
def service():
    """Yield the port of a server that is no model, and the requests that it gets."""
    seen = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers.get("content-length", 0))).decode()
            seen.append((self.path, body, self.headers["proxy-authorization"]))
            self.send_response(200)
            self.end_headers()
            self.wfile.write(b"served")

        do_CONNECT = do_POST

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server.server_port, seen
        server.shutdown()


def replayed(then, model, case=None, **settings):
    """Return the replayed trial of an agent that asks its model, and now also does `then`."""

    def agent(_):
        ask(model.openai_url, "Hi")
        return also()

    also = lambda: "alone"  # noqa: E731
    suite = suite_of(agent, **settings)
    suite = suite.replace(cases=[suite.cases[0].replace(**case or {})])
    assert run(suite, "record")
    also = then
    return run(suite, "replay").trials[0]


def output_of(command, **options):
    return subprocess.run(command, capture_output=True, text=True, timeout=60, **options).stdout


@pytest.mark.parametrize(
    "client, path",
    [("python", "model/m/converse"), ("node", "chat/completions"), ("node", "messages")],
)
def test_a_child_with_its_own_address_is_stopped(client, path):
    with ModelServer() as model:
        command = command_of(client, f"{model.openai_url}/{path}")
        trial = replayed(lambda: output_of(command) and "asked", model)
    assert trial.status == "error" and "a child process asked" in trial.reason
    assert len(model.requests) == 1


def test_so_is_one_from_os_system():
    with ModelServer() as model:
        line = " ".join(f"'{word}'" for word in command_of("curl", f"{model.url}/v1/messages"))
        trial = replayed(lambda: os.system(f"{line} >/dev/null; exit 3"), model)
    assert (trial.status, trial.output, len(model.requests)) == ("error", 3 << 8, 1)


def test_so_is_a_servers_behind_the_middleware(monkeypatch):
    def app(environ, start_response):
        ask(model.openai_url, "Hi")
        output = [output_of(command) for command in commands]
        start_response("200 OK", [("content-type", "application/json")])
        return [json.dumps({"output": output}).encode()]

    monkeypatch.setenv("CASEWRIGHT_MIDDLEWARE_TOKEN", "0123456789abcdef")
    monkeypatch.setenv("GROQ_API_KEY", "real")
    commands = []
    with ModelServer() as model, make_server("127.0.0.1", 0, WSGIMiddleware(app)) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        suite = suite_of({"url": f"http://127.0.0.1:{server.server_port}/"}, isolation="inline")
        assert run(suite, "record")
        commands += ["printenv", "GROQ_API_KEY"], command_of("curl", f"{model.url}/v1/messages")
        [trial] = run(suite, "replay").trials
        server.shutdown()
    assert trial.status == "error" and "a child process asked" in trial.output[1]
    assert (trial.output[0].strip(), len(model.requests)) == (PLACEHOLDER, 1)


@pytest.mark.parametrize("client", CLIENTS)
def test_an_encrypted_request_is_known_by_its_host(client, monkeypatch):
    with ModelServer() as model, socket.create_server(("127.0.0.1", 0)) as listener:
        url = f"https://127.0.0.1:{listener.getsockname()[1]}"
        monkeypatch.setenv("ANTHROPIC_BASE_URL", url)
        command = command_of(client, f"{url}/anything")
        trial = replayed(lambda: output_of(command), model)
        listener.setblocking(False)
        with pytest.raises(BlockingIOError):
            listener.accept()
    assert trial.status == "error" and "a child process asked" in trial.reason


@pytest.mark.parametrize("client", CLIENTS)
def test_a_child_still_reaches_any_other_service(client):
    with ModelServer() as model, service() as (port, seen):
        command = command_of(client, f"http://127.0.0.1:{port}/orders?id=7")
        trial = replayed(lambda: output_of(command), model)
    assert trial.status == "passed" and "served" in trial.output
    assert seen == [("/orders?id=7", BODY, None)]


def test_tunnels_and_the_users_own_proxy_still_work(monkeypatch):
    def curl(*options):
        with closing(start_filter(pytest.fail)) as filter:
            command = [*command_of("curl", f"http://localhost:{port}/orders"), *options]
            return output_of(command, env=filtered_variables(os.environ, filter))

    with service() as (port, seen), service() as (proxy_port, proxied):
        assert curl("--proxytunnel") == "served"
        monkeypatch.setenv("http_proxy", f"http://me:pw@127.0.0.1:{proxy_port}")
        assert curl() == "served"
        monkeypatch.setenv("no_proxy", "localhost")
        assert curl() == "served"
    assert seen == [("/orders", BODY, None)] * 2
    assert proxied == [(f"http://localhost:{port}/orders", BODY, "Basic bWU6cHc=")]


@pytest.mark.parametrize(
    "case, live, key",
    [(REPLAYS, [], PLACEHOLDER), (REPLAYS, ["upload"], "real"), ({}, [], "real")],
)
def test_a_child_has_aws_credentials_only_where_a_real_tool_may_run(case, live, key, monkeypatch):
    def keys():
        return [output_of(["printenv", name]).strip(), os.environ[name]]

    monkeypatch.setenv(name := "AWS_SECRET_ACCESS_KEY", "real")
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "real")
    with ModelServer() as model:
        assert replayed(keys, model, case, tools={"live": live}).output == [key, "real"]
