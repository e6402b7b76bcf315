"""A reply of an odd shape reaches the agent as it is. Watching it raises nothing in the agent."""

import json
import urllib.request
from http.server import BaseHTTPRequestHandler, HTTPServer
from threading import Thread

import pytest

import casewright
from casewright.runtime.event_stream import aws_frame

AWS = "application/vnd.amazon.eventstream"


@pytest.mark.parametrize("mode", ["live", "record"])
@pytest.mark.parametrize(
    ("kind", "body"),
    [
        ("application/json", b'{"content": [{"type": "tool_use", "name": {"a": 1}}]}'),
        (AWS, aws_frame("chunk", b'{"bytes": 5}')),
        (AWS, aws_frame("chunk", b'{"bytes": "SGk="}')),
    ],
    ids=["a name that is a map", "bytes that are a number", "bytes that are no event"],
)
def test_the_agent_gets_it(mode, kind, body):
    class Provider(BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers["content-length"]))
            self.wfile.write(
                b"HTTP/1.0 200 OK\r\ncontent-type: %s\r\n\r\n%s" % (kind.encode(), body)
            )

    def agent(text):
        url = f"http://127.0.0.1:{server.server_port}/model/anthropic.m/invoke"
        with urllib.request.urlopen(url, json.dumps({"messages": [text]}).encode()) as reply:
            return reply.read().hex()

    case = casewright.Case(id="a", input="Hi", expect={"equals": body.hex()})
    suite = casewright.Suite(name="s", agent=agent, cases=[case])
    with HTTPServer(("127.0.0.1", 0), Provider) as server:
        Thread(target=server.handle_request, daemon=True).start()
        [trial] = casewright.run_suite(suite, model_calls=mode, run_history=False).trials
    assert trial.status == "passed", trial.reason
