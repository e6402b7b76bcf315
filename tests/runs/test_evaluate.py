import csv
import json

import pytest

from casewright import CasewrightError, Suite, evaluate, record_call, run_suite


def suite(expect, **case):
    case = case or {"input": "q"}
    return Suite(name="s", cases=[{"id": "a", "expect": expect, **case}])


def statuses(report):
    return [trial.status for trial in report.trials]


@pytest.mark.parametrize(
    ("expect", "sample", "status"),
    [
        ({"forbidden_tools": "x"}, {}, "error"),
        ({"forbidden_tools": "x"}, {"trace": {"trace_id": "t"}}, "error"),
        ({"forbidden_tools": "x"}, {"trace": {"spans": []}}, "passed"),
        ({"forbidden_tools": "x"}, {"tool_calls": []}, "passed"),
        ({"forbidden_tools": "x"}, {"tool_calls": ["x"]}, "failed"),
        (
            {"tool_args": {"x": {"a": 1}}},
            {"trace": {"spans": [{"tool_name": "x", "attributes": {"tool_args": {"a": 1}}}]}},
            "passed",
        ),
        ({"max_latency_ms": 5}, {"trace": {"total_latency_ms": 0.0}}, "error"),
        ({"max_latency_ms": 5}, {"trace": {"total_latency_ms": 6}}, "failed"),
        ({"max_cost_usd": 1}, {"trace": {"estimated_cost_usd": 0.5}}, "passed"),
        (
            {"max_cost_usd": 1},
            {"usage": {"model": "gpt-4o", "input_tokens": 9, "output_tokens": 9}},
            "passed",
        ),
        ({"max_steps": 3}, {"usage": {"input_tokens": 9}}, "error"),
        ({"max_steps": 1}, {"usage": [{}, {}]}, "failed"),
        ({"max_turns": 2}, {}, "error"),
        ({"max_turns": 2}, {"trace": {"metadata": {"turn_count": 3}}}, "failed"),
        ({"equals": "ok"}, {"error": "it crashed"}, "failed"),
        ({"no_error": True}, {"trace": {"status": "failed"}}, "failed"),
        ({"equals": "ok"}, {"trace": {"error_type": "Timeout"}}, "failed"),
        ({"no_error": True}, {"trace": {"status": "running"}}, "passed"),
        (
            {"no_error": True},
            {"trace": {"spans": [{"tool_name": "x", "error_type": "KeyError"}]}},
            "failed",
        ),
    ],
)
def test_a_sample_is_evidence_only_for_what_it_recorded(expect, sample, status):
    assert statuses(evaluate(suite(expect), [{"case_id": "a", "output": "ok", **sample}])) == [
        status
    ]


def test_a_conversation_needs_each_reply_for_checks_that_read_them():
    talk = suite({"not_contains": "x"}, turns=[{"input": 1}, {"input": 2, "expect": {"equals": 2}}])
    last_only = evaluate(talk, [{"case_id": "a", "output": 2}]).trials[0]
    assert [check.status for check in last_only.checks] == ["passed", "error"]
    whole = {"case_id": "a", "turns": [{"output": 1}, {"output": 2}]}
    assert statuses(evaluate(talk, [whole])) == ["passed"]
    with pytest.raises(CasewrightError, match="the case has 2 turns, and the sample 1"):
        evaluate(talk, [{"case_id": "a", "turns": [{"output": 1}]}])


def test_a_missing_sample_is_an_error_and_a_wrong_one_is_refused(write, cli):
    write(
        "s.yaml", "name: s\nexpect: {equals: ok}\ncases: [{id: one, input: 1}, {id: two, input: 1}]"
    )
    write("good.jsonl", '{"case_id": "one", "output": "ok"}')
    result = cli("evaluate", "s.yaml", "good.jsonl", "--strict-evidence", code=3)
    assert "1 passed, 0 failed, 1 error of 2 trials" in result.stdout
    write("bad.jsonl", '{"case_id": "one", "output": "ok"}\n{"case_id": "twoo", "output": "ok"}')
    assert cli("evaluate", "s.yaml", "bad.jsonl", code=2).stderr == (
        "bad.jsonl:2:13: [1].case_id: the suite has no case 'twoo'; did you mean 'two'?\n"
    )


def test_a_stored_run_is_scored_again_without_the_agent():
    def agent(text):
        calls.append(text)
        record_call("search")
        return "write to ana@shop.test"

    calls = []
    run_suite(suite({"tools": "search"}), agent=agent, name="main", repetitions=2, save="r.json")
    stricter = suite({"not_contains": "@shop.test"})
    assert statuses(evaluate(stricter, "main")) == ["failed", "failed"]
    # In the file that address is masked, and the check would pass.
    assert statuses(evaluate(stricter, "r.json")) == ["error", "error"]
    assert statuses(evaluate(suite({"tools": "search"}, input="other"), "main")) == ["error"] * 2
    assert len(calls) == 2


def test_scoring_an_unfinished_run_again_does_not_complete_it():
    report = run_suite(suite({"equals": "q"}), agent=str, repetitions=3)
    half = report.replace(trials=report.trials[:2])
    assert statuses(evaluate(suite({"equals": "q"}), half)) == ["passed", "passed", "error"]


def test_pass_k_is_tau_benchs_published_figure(data, write, cli):
    with (data / "tau" / "airline_rewards.csv").open() as file:
        rows = list(csv.DictReader(file))
    cases = [{"id": id, "input": id} for id in dict.fromkeys(row["task_id"] for row in rows)]
    write("s.json", json.dumps({"name": "tau", "expect": {"equals": "1.0"}, "cases": cases}))
    samples = [{"case_id": row["task_id"], "output": row["reward"]} for row in rows]
    write("samples.json", json.dumps({"samples": samples}))
    summary = json.loads(cli("evaluate", "s.json", "samples.json", "--json", code=1).stdout)[
        "summary"
    ]
    rounded = {k: round(value, 3) for k, value in summary["pass_k"].items()}
    assert rounded == {"1": 0.42, "2": 0.273, "3": 0.22, "4": 0.2}
