"""The cache of a judge's replies, and the spending cap."""

import json
from pathlib import Path

import pytest
from judged_suites import PASS, PRICE, statuses, suite_of
from model_server import Reply

from casewright import Case, CasewrightError, record_call, run_suite


def test_the_cache_answers_only_the_very_same_question(serve):
    server = serve(PASS, price=PRICE)
    suite = suite_of(server, repetitions=4)
    first = [trial.judge_usage for trial in run_suite(suite).trials]
    assert sorted((used.calls, used.cached, used.cost_usd) for used in first) == [
        *[(0, 1, 0)] * 3,
        (1, 0, 0.12),
    ]
    suite = suite.replace(repetitions=1)
    run_suite(suite)
    assert len(server.requests) == 1
    case = suite.cases[0]
    others = [
        {"agent": lambda text: text.upper()},
        {"judge": server.spec | {"model": "other"}},
        {"judge": server.spec | {"temperature": 0.5}},
        {"cache": False},
    ]
    for options in others:
        run_suite(suite, **options)
    run_suite(suite.replace(cases=[case.replace(expect={"answer": "another"})]))
    assert len(server.requests) == 6


def test_nonsense_is_not_cached_and_a_damaged_entry_is_asked_again(serve):
    server = serve("hm", PASS)
    assert [*statuses(run_suite(suite_of(server))), *statuses(run_suite(suite_of(server)))] == [
        "error",
        "passed",
    ]
    (entry,) = Path(".casewright").glob("replies-1/*/*")
    entry.write_text('{"pass": tr')
    assert statuses(run_suite(suite_of(server))) == ["passed"]
    assert len(server.requests) == 3


def test_the_cap_is_passed_by_one_call_at_most(serve):
    server = serve(PASS, price=PRICE)
    report = run_suite(suite_of(server, 12, concurrency=8), max_spend_usd=0.3)
    assert sorted(statuses(report)) == ["error"] * 9 + ["passed"] * 3
    assert len(server.requests) == 3
    assert "the judge failed: the spending cap of $0.3 was reached" in {
        trial.checks[0].reason for trial in report.trials
    }
    assert {trial.trace.cost_usd for trial in report.trials} == {None}


def test_a_cap_that_cannot_be_kept_stops_the_spending(serve):
    with pytest.raises(CasewrightError, match="no price is known for scripted"):
        run_suite(suite_of(serve(PASS)), max_spend_usd=1)
    server = serve(Reply(json.dumps(PASS), input_tokens=None), price=PRICE)
    report = run_suite(suite_of(server, 3, concurrency=1), max_spend_usd=1)
    assert sorted(statuses(report)) == ["error", "error", "passed"]


def test_the_same_words_after_another_tool_call_are_judged_afresh(serve):
    def calling(tool):
        return lambda text: record_call(tool, {}) or "Done"

    server = serve(lambda body: {"pass": "close_account" not in body["messages"][-1]["content"]})
    suite = suite_of(server).replace(cases=[Case(id="c", input="a", expect={"assertions": "Pays"})])
    runs = [run_suite(suite, agent=calling(t)) for t in ("refund", "close_account", "refund")]
    assert [statuses(run) for run in runs] == [["passed"], ["failed"], ["passed"]]
    assert len(server.requests) == 2


@pytest.mark.parametrize("check", ["assertions", "goal_met", "dimensions"])
def test_an_edited_criterion_is_judged_afresh(serve, check):
    server = serve({"score": 1})
    for words in ("Is warm", "Is brief", "Is warm"):
        expect = {check: {"tone": words} if check == "dimensions" else words}
        run_suite(suite_of(server).replace(cases=[Case(id="c", input="a", expect=expect)]))
    assert len(server.requests) == 2


def test_the_cache_never_stands_in_for_the_agent(serve):
    replies = iter("abc")
    server = serve(PASS)
    report = run_suite(suite_of(server, agent=lambda text: next(replies), repetitions=3))
    assert sorted(trial.output for trial in report.trials) == ["a", "b", "c"]
    assert len(server.requests) == 3
