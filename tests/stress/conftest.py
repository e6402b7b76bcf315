"""A small project, and ways to run the command on a machine that lets it down."""

import json
import os
import textwrap
from pathlib import Path

import pytest

from casewright import run_suite


@pytest.fixture
def shop(write):
    """Two suites, files to make more from, and one green run named `one`."""
    write("echo.py", "def run(text):\n    return text\n")
    write(
        "s.yaml",
        """
        name: s
        version: 1
        agent: echo:run
        isolation: inline
        cases:
          - {id: a, input: hello tea@example.com, expect: {contains: hello}}  # kept
          - {id: b, input: bye, expect: {contains: bye}}
        """,
    )
    write("t.yaml", "name: t\nagent: echo:run\ncases: []\n")
    write("cases.csv", "id,input,expected_contains\nc,one,one\nd,two,two\n")
    write("labels.csv", "input,output,passed\nq1,x,yes\nq2,y,no\n")
    call = {"id": "1", "type": "function", "function": {"name": "find", "arguments": "{}"}}
    messages = [
        {"role": "user", "content": "Where is it? I am tea@example.com"},
        {"role": "assistant", "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "1", "content": "here"},
        {"role": "assistant", "content": "Here."},
    ]
    write("chats.jsonl", json.dumps({"id": "chat", "messages": messages}))
    run_suite("s.yaml", name="one", save="r.json")


@pytest.fixture
def machine(tmp_path_factory):
    """The environment for a command whose Python runs `code` first."""

    def machine(code):
        folder = tmp_path_factory.mktemp("machine")
        (folder / "sitecustomize.py").write_text(textwrap.dedent(code))
        return {"PYTHONPATH": str(folder)}

    return machine


@pytest.fixture
def files(project):
    """The bytes of each file that a user sees, by its name."""

    def files():
        found = (Path(os.path.relpath(p, project)) for p in project.rglob("*") if p.is_file())
        return {
            str(path): path.read_bytes()
            for path in found
            if not any(part.startswith((".", "__pycache__")) for part in path.parts)
        }

    return files
