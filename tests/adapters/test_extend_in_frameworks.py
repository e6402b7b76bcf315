"""`--tools extend` through the framework adapters, on a masked case."""

import json
import re
import sys
from pathlib import Path
from typing import Annotated

import pytest
from adapters.builders import agent_of, installed
from model_server import ModelServer, Reply

import casewright

EMAIL = "ana.silva@gmail.com"
ASKED = []


def get_order(order_id: str) -> dict:
    """Look an order up."""
    ASKED.append(order_id)
    return {"order_id": order_id, "email": EMAIL, "price": 42.5}


def get_customer(email: str) -> dict:
    """Look a customer up."""
    ASKED.append(email)
    return {EMAIL: {"email": EMAIL, "name": "Ana Silva", "tier": "gold"}}[email]


def issue_refund(order_id: str, amount: float) -> str:
    """Refund an order."""
    ASKED.append("WRITE")
    return "paid"


def model(body):
    """Reads the order, then the customer if that tool is on offer, and refunds."""
    told = [str(m["content"]) for m in body["messages"] if m["role"] == "tool"]
    steps = [lambda: ("get_order", {"order_id": "B204"})]
    if "get_customer" in {tool["function"]["name"] for tool in body["tools"]}:
        steps.append(lambda: ("get_customer", {"email": re.search(r"[\w.-]+@[\w.]+", told[0])[0]}))
    steps.append(lambda: ("issue_refund", {"order_id": "B204", "amount": 42.5}))
    return Reply("", [steps[len(told)]()]) if len(told) < len(steps) else Reply(" ".join(told))


@pytest.fixture
def server():
    with ModelServer(model) as server:
        yield server


def play(agent, **options):
    ASKED.clear()
    return casewright.run_suite("suite.json", agent=agent, **options)


def record(framework, url):
    effect = {"tool": "issue_refund", "args": {"order_id": "B204", "amount": 42.5}}
    case = {"id": "one", "input": "Refund B204", "expect": {"effects": [effect]}}
    suite = {"name": "shop", "tools": {"reads": ["get_order"]}, "cases": [case]}
    Path("suite.json").write_text(json.dumps(suite))
    assert play(agent_of(framework, url, [get_order, issue_refund]), tools="record")


@pytest.mark.parametrize(
    ("name", "how"),
    [
        ("langgraph", "sync"),
        ("langgraph", "wait"),
        ("pydantic-ai", "wait"),
        ("openai-agents", "wait"),
    ],
)
def test_the_tool_gets_the_real_value_and_the_model_a_look_alike(name, how, server):
    record(framework := installed(name), server.openai_url)
    agent = agent_of(framework, server.openai_url, [get_order, get_customer, issue_refund], how)
    server.requests.clear()
    extended = play(agent, tools="extend", reads=["get_customer"])
    assert extended and ASKED == [EMAIL]
    assert "gold" in extended.trials[0].output
    assert not re.search("ana.silva|Silva", str(server.requests) + extended.model_dump_json())
    assert play(agent).trials[0].output == extended.trials[0].output and not ASKED


def test_a_framework_that_cannot_unmask_runs_nothing(server):
    record(framework := installed("strands"), server.openai_url)
    agent = agent_of(framework, server.openai_url, [get_order, get_customer, issue_refund])
    report = play(agent, tools="extend", reads=["get_customer"])
    assert not ASKED and "cannot run it" in " ".join(report.run.warnings)


def test_injected_state_is_unmasked_for_the_tool_alone(server):
    record(framework := installed("langgraph"), server.openai_url)
    from langgraph.prebuilt import InjectedState

    def get_customer(email: str, state: Annotated[dict, InjectedState]) -> dict:
        """Look a customer up."""
        ASKED.append(str(state["messages"]))
        return {"tier": "gold"}

    agent = agent_of(framework, server.openai_url, [get_order, get_customer, issue_refund])
    server.requests.clear()
    assert play(agent, tools="extend", reads=["get_customer"])
    assert EMAIL in ASKED[0] and "example.com" not in ASKED[0]
    assert EMAIL not in str(server.requests)


def test_a_graph_in_a_worker_is_extended_and_then_refreshed(server, write):
    record(installed("langgraph"), server.openai_url)
    sys.path.append(str(Path(__file__).parent.parent))
    source = f"""
        from adapters import test_extend_in_frameworks as shop
        from adapters.builders import LangGraph, agent_of

        tools = [shop.get_order, shop.get_customer, shop.issue_refund]
        run = agent_of(LangGraph(), {server.openai_url!r}, tools, "sync")
    """
    write("graph.py", source)
    report = play("graph:run", tools="extend", reads=["get_customer"], refresh=["get_order"])
    assert report and "added 1 read of get_customer" in " ".join(report.run.warnings)
    assert EMAIL not in "".join(file.read_text() for file in Path("snapshots").iterdir())
