import json
import os
from contextlib import ExitStack

import pytest
from model_server import ModelServer

from casewright import Case, Suite, evaluate

_PROVIDERS = ("OPENAI_", "ANTHROPIC_", "GOOGLE_", "GEMINI_", "OLLAMA_", "AWS_")


@pytest.fixture(autouse=True)
def no_real_provider(monkeypatch):
    pytest.importorskip("pydantic_ai")
    for name in [name for name in os.environ if name.startswith(_PROVIDERS)]:
        monkeypatch.delenv(name)


@pytest.fixture
def serve():
    """Start a scripted model. A map in its script is sent as JSON, and `.spec` names it."""

    def as_entry(entry):
        if callable(entry):
            return lambda body: as_entry(entry(body))
        return json.dumps(entry) if isinstance(entry, dict) else entry

    def serve(*script, **settings):
        server = servers.enter_context(ModelServer(*map(as_entry, script)))
        server.spec = {"model": "scripted", "base_url": server.openai_url} | settings
        return server

    with ExitStack() as servers:
        yield serve


@pytest.fixture
def judged():
    """The trial of one case whose agent gave `replies`, one for each turn."""

    def judged(server, expect, *replies, turns=None, **sample):
        replies = replies or ["It was 42 dollars."]
        script = turns or [{"input": f"Question {n + 1}"} for n in range(len(replies))]
        suite = Suite(
            name="s", judge=server.spec, cases=[Case(id="c", turns=script, expect=expect)]
        )
        said = [reply if isinstance(reply, dict) else {"output": reply} for reply in replies]
        samples = [{"case_id": "c", "turns": said, **sample}]
        return evaluate(suite, samples, run_history=False, cache=False).trials[0]

    return judged
