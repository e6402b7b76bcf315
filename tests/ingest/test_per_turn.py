"""A case for each turn of a long conversation that matters."""

import json
import random
from itertools import pairwise
from pathlib import Path

import pytest
from ingest.making import call, files_in, turn
from model_server import ModelServer, Reply

import casewright
from casewright import CasewrightError, Suite, load_suite, run_suite
from casewright.core import Message, Trace
from casewright.curate import Destination, TraceOptions, suite_from_traces
from casewright.ingest.from_traces import cases_from_runs

EMAIL = "marisol.vega@fastmail.com"
PAID = {"id": "B204", "status": "paid", "price": 42.5}
CUSTOMER = {"email": EMAIL, "first_name": "Marisol", "orders": ["B204", "C17"]}
REFUND = {"order_id": "B204", "amount": 42.5}
PER_TURN = TraceOptions(per_turn=True)


def order(result):
    return call("get_order", args={"order_id": result["id"]}, result=result)


def conversation():
    customer = call("get_customer", args={"email": EMAIL}, result=CUSTOMER)
    turns = [
        turn("Hi", output="Hello! What is your address?"),
        turn(f"{EMAIL}. What did B204 cost?", customer, order(PAID), output="It was $42.50."),
        turn("Sure about that?", order(PAID), output="Yes."),
        turn("Refund it", call("issue_refund", args=REFUND), output="I refunded $42.50."),
        turn("Did it work?", order(PAID | {"status": "refunded"}), output="It is refunded."),
        turn("And C17?", order({"id": "C17", "price": 7}), output="That was $7."),
        turn("Thanks", output="Bye!"),
    ]
    return Trace(id="r1", turns=turns)


def saved(**options):
    Path("t.jsonl").write_text(json.dumps({"casewright_trace": 1, **conversation().to_data()}))
    suite_from_traces(
        ["t.jsonl"], Destination(save="s.yaml"), TraceOptions(per_turn=True, **options)
    )
    return load_suite("s.yaml")


def test_only_turns_with_a_write_or_a_new_look_up_become_cases_of_one_lineage():
    made = cases_from_runs([conversation()], PER_TURN)
    assert [case.id for case in made.cases] == [f"trace-r1-turn-{n}" for n in (2, 4, 5, 6)]
    assert {case.lineage for case in made.cases} == {"trace-r1"}
    assert (made.converted, made.skipped, made.notices) == (1, [], {})
    refund = made.cases[1]
    assert refund.expect["effects"] == [{"tool": "issue_refund", "args": REFUND}]
    assert [m.tool for m in refund.history if m.tool] == ["get_customer", "get_order", "get_order"]
    assert refund.expect["grounded"] is True


def test_each_snapshot_shows_the_world_as_its_turn_began():
    def orders(case):
        calls = case.snapshot.load().calls
        return [(c.result["id"], c.result.get("status")) for c in calls if c.tool == "get_order"]

    _, refund, check, last = cases_from_runs([conversation()], PER_TURN).cases
    assert orders(refund) == [("B204", "paid"), ("C17", None)]
    assert orders(check) == [("B204", "refunded"), ("C17", None)]
    assert orders(last) == [("C17", None), ("B204", "refunded")]
    assert "issue_refund" not in [each.tool for each in last.snapshot.load().calls]


def test_a_long_conversation_suggests_it_and_one_of_greetings_gives_nothing():
    assert any("--per-turn" in text for text in cases_from_runs([conversation()]).notices)
    made = cases_from_runs([Trace(id="r", turns=[turn("Hi"), turn("Bye")])], PER_TURN)
    assert "no turn made a change" in made.skipped[0].reason


def test_the_history_is_masked_and_converting_again_adds_nothing():
    saved()
    assert not any(
        b"marisol" in data.lower() for name, data in files_in(Path()).items() if name != "t.jsonl"
    )
    again = suite_from_traces(["t.jsonl"], Destination(into="s.yaml"), PER_TURN)
    assert (again.added.added, len(again.added.already_there)) == ([], 4)


def test_a_turn_that_has_lost_its_snapshot_never_runs_on_real_tools():
    suite = saved()
    bare = suite.replace(cases=[suite.cases[1].replace(snapshot=None)])
    with pytest.raises(CasewrightError, match="would call the real tools"):
        run_suite(bare, agent=lambda message, history: "")


def test_only_a_tools_message_may_name_a_tool():
    with pytest.raises(CasewrightError, match="must be tool"):
        Message(role="user", content="hi", tool="get_order")
    assert Message(role="tool", content=1).to_data() == {"role": "tool", "content": 1}


@pytest.mark.parametrize(("said", "status"), [("$42.50", "passed"), ("$61.13", "failed")])
def test_the_history_is_a_source_for_grounded(said, status):
    history = [{"role": "tool", "tool": "get_order", "args": {}, "content": PAID}]
    case = {"id": "a", "history": history, "input": "Price?", "expect": {"grounded": True}}

    def agent(message, history):
        casewright.record_call("think")
        return said

    report = run_suite(Suite(name="s", cases=[case]), agent=agent)
    assert report.trials[0].status == status


@pytest.mark.parametrize(("factor", "status"), [(1, "passed"), (10, "failed")])
def test_langgraph_takes_the_history_and_sends_it_in_openais_format(factor, status):
    from adapters.builders import installed
    from adapters.conftest import remove_hooks

    framework, rng = installed("langgraph"), random.Random(1)

    def model(body):
        messages = body["messages"]
        for before, message in pairwise(messages):
            if message["role"] == "tool":
                assert message["tool_call_id"] == before["tool_calls"][0]["id"]
        results = [m["content"] for m in messages if m["role"] == "tool"]
        if results[-1] == "ok" or "not available" in results[-1]:
            return Reply(rng.choice(["Refunded $42.50.", "42.5 dollars are on their way."]))
        if messages[-1]["role"] == "user" and rng.random() < 0.6:
            email = json.loads(results[0])["email"]
            reads = ["get_customer", {"email": email}], ["get_order", {"order_id": "B204"}]
            return Reply("", [rng.choice(reads)])
        amount = json.loads(results[1])["price"] * factor
        return Reply("", [["issue_refund", {"order_id": "B204", "amount": amount}]])

    def get_customer(email: str) -> dict:
        """Look a customer up."""

    def get_order(order_id: str) -> dict:
        """Look an order up."""

    def issue_refund(order_id: str, amount: float) -> str:
        """Pay."""

    suite = saved()
    with ModelServer(model) as server:
        tools = [get_customer, get_order, issue_refund]
        graph = casewright.instrument(framework.build(server.openai_url, tools))

        def agent(message, history):
            return graph.invoke({"messages": [*history, ("user", message)]})["messages"][-1].content

        try:
            one = suite.replace(cases=[suite.cases[1]])
            report = run_suite(one, agent=agent, repetitions=5, concurrency=1)
        finally:
            remove_hooks()
    assert {(t.status, *t.refused_reads) for t in report.trials} == {(status,)}
