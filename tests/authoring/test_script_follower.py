"""With a simulator, a real conversation's script is followed only while it fits."""

import json

import pytest

import casewright
from casewright import Suite, run_suite
from casewright.core import RecordedCall, Snapshot

REFUND = {"order_id": "B204", "amount": 42.5}
TURNS = [
    {"input": "I want a refund", "expect": {"effects": []}},
    {"input": "It is B204, and the lid is cracked", "expect": {"contains": ["Shall I"]}},
    {"input": "Yes", "expect": {"contains": ["Refunded"], "effects": [{"tool": "refund"}]}},
]
EFFECTS = {"effects": [{"tool": "refund", "args": REFUND}]}


@casewright.tool(kind="write")
def refund(order_id, amount):
    raise AssertionError("it ran")


def agent_that(*asks, amount=42.5):
    def agent(message, history):
        if (number := len(history) // 2) < len(asks):
            return asks[number]
        refund("B204", amount)
        return "Refunded."

    return agent


AS_RECORDED = "Which order?", "Shall I?"
ASKS_MORE = "Which order?", "What is wrong with it?", "Shall I?"
ANSWERS = {"Which order?": "B204", "What is wrong with it?": "The lid", "Shall I?": "Go on"}


def customer(body):
    """Judges the fit by the agent's last words, and off the script answers each question."""
    system, last = body["messages"][0]["content"], json.loads(body["messages"][-1]["content"])
    if "next" in last:
        heard = last["conversation"][-1]["agent"]
        fitting = {"Which order?": TURNS[1]["input"], "Shall I?": "Yes"}
        return {"fits": fitting.get(heard, heard if heard.endswith("?") else None) == last["next"]}
    assert "the lid is cracked" in system
    message = ANSWERS.get(last["agent"], "")
    return {"reasoning": "I answer", "message": message, "stop": not message}


def play(server, agent, turns=TURNS, expect=EFFECTS, **keys):
    snapshot = Snapshot(calls=[RecordedCall(tool="refund", args=REFUND, result="ok")])
    case = {"id": "a", "turns": turns, "expect": expect, "snapshot": snapshot}
    cases = [case | {"source": {"kind": "trace"}} | keys]
    suite = Suite(name="s", agent=agent, simulator=server and server.spec, cases=cases)
    return run_suite(suite, run_history=False).trials[0]


def inputs(trial):
    return [turn.input for turn in trial.trace.turns]


@pytest.fixture
def server(model):
    return model(customer)


def test_a_script_that_fits_is_sent_word_for_word_with_all_its_checks(server):
    trial = play(server, agent_that(*AS_RECORDED))
    assert inputs(trial) == [turn["input"] for turn in TURNS]
    assert (trial.status, trial.trace.simulation, len(trial.checks)) == ("passed", None, 5)


def test_a_right_agent_that_asks_something_else_passes_and_a_wrong_one_fails(server):
    trial = play(server, agent_that(*ASKS_MORE))
    assert inputs(trial)[1:] == [TURNS[1]["input"], "The lid", "Go on"]
    assert [turn.reasoning for turn in trial.trace.turns] == [None, None, "I answer", "I answer"]
    assert trial.status == "passed"
    assert play(server, agent_that(*ASKS_MORE, amount=425)).status == "failed"
    assert play(server, agent_that(*ASKS_MORE, "No.")).status == "failed"


def test_a_question_after_the_last_scripted_turn_is_answered(server):
    trial = play(server, agent_that(*AS_RECORDED, "Shall I?"))
    assert (trial.status, inputs(trial)[2:]) == ("passed", ["Yes", "Go on"])


def test_leaving_the_script_does_not_excuse_the_turn_that_caused_it(server):
    assert play(server, agent_that()).status == "failed"  # It pays before it is told the order.
    turns = [TURNS[0], TURNS[1] | {"expect": {"contains": ["$42.50"]}}, TURNS[2]]
    assert play(server, agent_that(*ASKS_MORE), turns).status == "failed"


def test_what_can_no_longer_be_checked_is_not_a_pass(server):
    agent = agent_that(*ASKS_MORE)
    assert play(server, agent, expect={"replied": True}).status == "error"
    forbids = {"not_contains": {"value": ["Refunded"], "critical": True}}
    assert play(server, agent, [*TURNS[:2], TURNS[2] | {"expect": forbids}]).status == "error"


def test_other_cases_keep_to_their_scripts(server):
    agent = agent_that(*ASKS_MORE)
    for trial in (
        play(None, agent),
        play(server, agent, fixed_script=True),
        play(server, agent, source=None),
    ):
        assert (trial.status, inputs(trial)) == ("failed", [turn["input"] for turn in TURNS])
    assert not server.requests


def test_a_simulator_that_talks_nonsense_makes_an_error(model):
    trial = play(model({"verdict": "maybe"}), agent_that(*AS_RECORDED))
    assert trial.status == "error" and "the simulated user failed" in trial.reason


def test_endless_questions_cannot_pass(server):
    agent = agent_that(*["What is wrong with it?"] * 20)
    trial = play(server, agent, [{"input": t["input"]} for t in TURNS], {"replied": True})
    assert (trial.status, len(trial.trace.turns)) == ("error", 10)
