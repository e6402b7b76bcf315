import json
import os
import shutil
import sys
import textwrap

import pytest
from lean_process import lean_process, one_certificate  # noqa: F401

import casewright

#: A command agent with no library. A test gives the body of `answer`.
PYTHON_AGENT = """
import http.client, json, os, sys, time

def post(path, value, gateway=None, method="POST", **headers):
    host, _, token = (gateway or os.environ["CASEWRIGHT_GATEWAY"])[7:].partition("/")
    connection = http.client.HTTPConnection(host)
    connection.request(method, f"/{token}/{path}", json.dumps(value), headers)
    return connection.getresponse()

def ask(path, value, gateway=None):
    return json.load(post(path, value, gateway))

def rpc(method, server="shop", **params):
    message = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
    headers = {"content-type": "application/json", "accept": "application/json, text/event-stream"}
    reply = json.load(post(f"mcp/{server}", message, **headers))
    return reply.get("result", reply)

def chat(text="Hi", path="openai/v1/chat/completions", headers={}, **more):
    body = {"model": "gpt-4o-mini", "messages": [{"role": "user", "content": text}], **more}
    return post(path, body, **headers)

def reply(**fields):
    with open(os.environ["CASEWRIGHT_REPLIES"], "a") as replies:
        replies.write(json.dumps(fields) + "\\n")

def answer(turn, input):
BODY

for line in sys.stdin:
    turn = json.loads(line)
    if (output := answer(turn, turn["input"])) is not ...:
        reply(id=turn["id"], output=output)
"""


@pytest.fixture(autouse=True)
def no_real_provider(monkeypatch):
    for name in list(os.environ):
        if name.startswith(("OPENAI_", "ANTHROPIC_", "GOOGLE_", "GEMINI_")):
            monkeypatch.delenv(name)


@pytest.fixture
def python_agent(write):
    """Write a command agent whose `answer` has this body, and return its command."""

    def python_agent(body):
        indented = textwrap.indent(textwrap.dedent(body).strip("\n"), "    ")
        write("agent.py", PYTHON_AGENT.replace("BODY", indented))
        return [sys.executable, "-I", "-S", "agent.py"]

    return python_agent


@pytest.fixture
def node_agent(write):
    """Write a Node program that has the client as `cw`, and return its command."""
    if shutil.which("node") is None:
        pytest.skip("needs node on the PATH")

    def node_agent(code):
        casewright.write_js_client()
        head = 'import * as cw from "./casewright.mjs";\nimport * as fs from "node:fs";\n'
        write("agent.mjs", head + textwrap.dedent(code))
        return ["node", "agent.mjs"]

    return node_agent


@pytest.fixture
def play(write):
    """Write a suite for an agent, run it, and return its trials. With no cases, run it again."""

    def play(agent=None, *cases, settings=None, **options):
        if cases:
            named = [{"id": f"c{n}", "input": "Hi", **case} for n, case in enumerate(cases)]
            suite = {"name": "s", "agent": agent, "timeout_s": 30, "cases": named}
            write("s.json", json.dumps(suite | (settings or {})))
        play.report = casewright.run_suite("s.json", **{"run_history": False} | options)
        return list(play.report.trials)

    return play
