"""Checks that need no judge, and ask the suite's if it has one: `grounded` and `effects`."""

import json

import pytest
from model_server import Reply

from casewright import Suite, evaluate
from casewright.core import digest
from casewright.judges import prompts
from casewright.runs.models import lacking_models

PASS, FAIL = {"reason": "Fine.", "pass": True}, {"reason": "It was delivered.", "pass": False}
LOOK = {"name": "get_order", "args": {"id": "A100"}, "result": {"status": "delivered"}}
GROUNDED = {"grounded": True}


def material(server):
    return json.loads(server.requests[-1].body["messages"][1]["content"])


def report_of(judge, expect, calls, **settings):
    case = {"id": "c", "input": "Hi", "expect": expect}
    suite = Suite(name="s", judge=judge, cases=[case], **settings)
    sample = {"case_id": "c", "output": "Your order was cancelled.", "tool_calls": calls}
    return evaluate(suite, [sample], run_history=False)


def test_the_judge_decides_the_claims_and_is_recorded_metered_and_cached(serve):
    server = serve(FAIL)
    first, again = (report_of(server.spec, {"grounded": {"known": "$5"}}, [LOOK]) for _ in "12")
    assert first.trials[0].checks[0].reason == "the reply is not grounded: It was delivered."
    assert material(server)["known"] == ["$5"]
    assert material(server)["turns"][0]["tool_calls"][0]["result"] == LOOK["result"]
    assert "scripted" in first.run.judge
    assert (first.trials[0].judge_usage.calls, again.trials[0].judge_usage.cached) == (1, 1)


@pytest.mark.parametrize("judge", [None, "local"])
def test_no_hosted_judge_is_needed(judge):
    case = {"id": "c", "input": "Hi", "expect": GROUNDED | {"effects": []}}
    suite = Suite(name="s", judge=judge, cases=[case])
    assert list(lacking_models(suite, suite.cases)) == []


def test_an_invented_value_fails_without_a_request(serve, judged):
    server = serve(PASS)
    assert judged(server, GROUNDED, {"output": "It is $9.", "tool_calls": []}).status == "failed"
    assert server.requests == []


@pytest.mark.parametrize("reply", [Reply(status=500), "Looks fine.", {"verdict": "unknown"}])
def test_a_judge_that_fails_or_cannot_tell_gives_an_error(serve, reply):
    assert report_of(serve(reply, retries=0).spec, GROUNDED, [LOOK]).trials[0].status == "error"


def test_a_turns_claims_are_judged_with_the_calls_of_earlier_turns(serve, judged):
    server = serve(PASS | {"turns": [2]})
    turns = [{"input": "Look"}, {"input": "And?", "expect": GROUNDED}, {"input": "Bye"}]
    replies = [{"output": "Yes", "tool_calls": calls} for calls in ([LOOK], [], [])]
    assert judged(server, {}, *replies, turns=turns).status == "passed"
    assert (material(server)["first_turn"], len(material(server)["turns"])) == (2, 2)


def notes(judge, expected, made):
    effects = [{"tool": "note", "args": {"text": text}} for text in expected]
    calls = [{"name": "note", "args": {"text": text}, "result": "ok"} for text in made]
    tools = {"writes": ["note"], "ignore": {"note": ["text"]}}
    return report_of(judge, {"effects": effects}, calls, tools=tools).trials[0]


@pytest.mark.parametrize(
    ("reply", "status"), [(PASS, "passed"), (FAIL, "failed"), (Reply(status=500), "error")]
)
def test_a_writes_prose_is_compared_by_meaning(serve, reply, status):
    server = serve(reply, retries=0)
    assert notes(server.spec, ["The lid is cracked"], ["It came broken"]).status == status
    assert material(server) == {"expected": "The lid is cracked", "actual": "It came broken"}


def test_writes_that_differ_only_in_prose_may_come_in_any_order(serve):
    server, texts = serve(FAIL), ["The lid is cracked", "Call back on Monday"]
    assert notes(server.spec, texts, texts[::-1]).status == "passed"
    assert server.requests == []


def test_a_judges_identity_covers_every_prompt():
    """If either of these two is reworded, add both to `VERSION`, and delete this test."""
    assert digest([prompts.CLAIMS, prompts.AGREEMENT])[:8] == "74f5f06b"
