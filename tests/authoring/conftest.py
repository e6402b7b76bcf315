import json
import sys
from contextlib import ExitStack

import pytest
from model_server import ModelServer

AGENT = """
import os, pathlib, time
import casewright

@casewright.tool
def bill(customer_id: str) -> dict:
    with open("calls.txt", "a") as log:
        log.write(f"{customer_id}\\n")
    return {"total": 42, "email": "ana.silva@shop.test"}

def run(text, history, params):
    casewright.record_usage(input_tokens=10, output_tokens=2, model="gpt-4o-mini")
    if text == "raise":
        raise ValueError("no good")
    if text == "crash":
        os._exit(7)
    if text == "hang":
        pathlib.Path("hanging").write_text(str(os.getpid()))
        time.sleep(600)
    if text == "pid":
        return os.getpid()
    if text == "history":
        return [message["content"] for message in history]
    if "parcel" in text:
        return "Sure! Which order do you mean?"
    if "bill" in text:
        found = bill(params.get("customer_id", "0"))
        return f"It was ${found['total']}, sent to {found['email']}."
    return f"You said {text}"
"""


@pytest.fixture
def suite(write):
    """A suite file for a small billing agent, whose tool logs each real call in calls.txt."""
    write("billing.py", AGENT)
    yield write("suite.yaml", "format: 1\nname: billing\nagent: billing:run\ncases: []\n")
    sys.modules.pop("billing", None)


@pytest.fixture
def model():
    """Starts a scripted model, in which a dict stands for its JSON. `.spec` names it."""
    pytest.importorskip("pydantic_ai")

    def as_text(entry):
        if callable(entry):
            return lambda body: as_text(entry(body))
        return json.dumps(entry) if isinstance(entry, dict) else entry

    def start(*script, **settings):
        server = stack.enter_context(ModelServer(*map(as_text, script)))
        server.spec = {"model": "scripted", "base_url": server.openai_url, "retries": 0} | settings
        return server

    with ExitStack() as stack:
        yield start
