import json
from itertools import combinations
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

import casewright
from casewright import CasewrightError, Suite, evaluate, gate, save_report
from casewright.core.summary import pass_k

OUTPUTS = {"P": "a b", "F": "a"}


def report(outcomes, **sample):
    """A case for each letter: Passed, Failed with half the score, or Error. One is tagged."""
    cases = [{"id": str(n), "input": 1, "tags": ["smoke"] * (n == 0)} for n in range(len(outcomes))]
    samples = [
        {"case_id": str(n), "output": OUTPUTS[outcome], **sample}
        for n, outcome in enumerate(outcomes)
        if outcome != "E"
    ]
    suite = Suite(name="s", expect={"contains": ["a", "b"]}, cases=cases)
    return evaluate(suite, samples, run_history=False)


@pytest.mark.parametrize(
    ("outcomes", "limits", "code"),
    [
        ("PP", {}, 0),
        ("PF", {}, 1),
        ("PPEEE", {}, 3),
        ("PFE", {}, 1),
        ("PPPF", {"min_pass_rate": 0.75}, 0),
        ("PPPE", {"min_pass_rate": 0.75}, 0),
        ("PPPF", {"min_pass_rate": 0.76}, 1),
        ("PPPF", {"max_failed_cases": 1}, 0),
        ("PPFF", {"max_failed_cases": 1}, 1),
        ("PPFE", {"max_failed_cases": 1}, 3),
        ("PF", {"min_tag_pass_rate": {"smoke": 1}}, 1),
        ("PF", {"min_tag_pass_rate": {"smoke": 1}, "min_pass_rate": 0}, 0),
        ("FP", {"min_tag_pass_rate": {"smoke": 1}, "min_pass_rate": 0}, 1),
        ("PF", {"min_check_pass_rate": {"contains": 0.6}, "min_pass_rate": 0}, 1),
        ("PF", {"min_score": {"contains": 0.75}, "min_pass_rate": 0}, 0),
        ("PF", {"min_score": {"contains": 0.76}, "min_pass_rate": 0}, 1),
        ("PEEE", {"min_score": {"contains": 0.9}}, 3),
        ("PF", {"min_average_score": 0.8, "min_pass_rate": 0}, 1),
        ("PE", {"min_tag_pass_rate": {"smoke": 1}}, 3),
        ("PP", {"max_total_cost_usd": 99}, 3),
        ("PP", {"max_average_latency_ms": 99}, 3),
    ],
)
def test_limits(outcomes, limits, code):
    result = gate(report(outcomes), **limits)
    assert (result.exit_code, bool(result)) == (code, code == 0)


def test_latency_and_cost_limits_are_inclusive():
    measured = report("PPP", latency_ms=100, usage={"cost_usd": 0.1})
    assert gate(measured, max_average_latency_ms=100, max_total_cost_usd=0.3)
    assert gate(measured, max_average_latency_ms=99, max_total_cost_usd=0.29).reasons == [
        "max_average_latency_ms: the average is 100 ms; the maximum is 99",
        "max_total_cost_usd: the total is 0.3 USD; the maximum is 0.29",
    ]


def test_the_command_says_which_limit_broke_and_flags_win_over_the_file(write, cli):
    save_report(report("FPPP"), "r.json")
    write("gate.yaml", "min_pass_rate: 0.9\nmin_tag_pass_rate: {smoke: 1}")
    result = cli("gate", "r.json", "--config", "gate.yaml", "--min-pass-rate", "0.5", code=1)
    assert result.stdout.splitlines() == [
        "held      min_pass_rate: 3 of 4 passed (75.0%); the minimum is 50.0%",
        "broken    min_tag_pass_rate.smoke: 0 of 1 passed (0.0%); the minimum is 100.0%",
        "The gate failed.",
    ]
    one_limit = cli("gate", "r.json", "--min-score", "contains=0.5", code=1)
    assert "broken    min_pass_rate" in one_limit.stdout


@pytest.mark.parametrize(
    ("limits", "message"),
    [
        ({"min_tag_pass_rate": {"smoek": 1}}, "did you mean 'smoke'"),
        ({"min_score": {"contain": 1}}, "did you mean 'contains'"),
        ({"min_pass_rat": 1}, "did you mean 'min_pass_rate'"),
        ({"min_pass_rate": 95}, "less than or equal to 1"),
        ({"min_pass_rate": float("nan")}, "finite"),
    ],
)
def test_a_limit_that_would_check_nothing_is_refused(limits, message):
    with pytest.raises(CasewrightError, match=message):
        gate(report("P"), **limits)


def test_the_gate_counts_the_trials_and_does_not_trust_the_summary():
    save_report(report("PF"), "r.json")
    data = json.loads(Path("r.json").read_text())
    data["summary"] |= {"failed": 0, "pass_rate": 1}
    Path("r.json").write_text(json.dumps(data))
    assert not gate("r.json")
    Path("r.json").write_text(json.dumps(data | {"trials": data["trials"][:1]}))
    assert not gate("r.json")


@given(st.lists(st.lists(st.booleans(), min_size=1, max_size=5), min_size=1, max_size=5))
def test_pass_k_is_the_share_of_draws_in_which_every_trial_passed(cases):
    found = pass_k((sum(trials), len(trials)) for trials in cases)
    assert len(found) == min(map(len, cases))
    for k, value in found.items():
        draws = [[all(draw) for draw in combinations(trials, int(k))] for trials in cases]
        assert value == pytest.approx(sum(sum(d) / len(d) for d in draws) / len(cases))


def test_a_result_is_true_only_if_its_command_would_exit_0():
    def run(agent, **expect):
        cases = [{"id": "a", "input": "a", "expect": expect}]
        return casewright.run_suite(
            casewright.Suite(name="s", agent=agent, cases=cases), repetitions=3
        )

    good, bad = run(lambda text: "a", equals="a"), run(lambda text: "b", equals="a")
    unjudged = run(lambda text: "a", tools=["unseen"])
    assert [bool(report) for report in (good, bad, unjudged)] == [True, False, False]
    assert casewright.compare(good, good) and not casewright.compare(good, bad)
    assert not casewright.audit(
        casewright.Suite(name="s", cases=[{"id": "a", "input": "a", "expect": {"no_error": True}}]),
        report=run(lambda text: "a", no_error=True),
        min_strength=0.5,
    )


@pytest.mark.parametrize(
    ("case", "limits", "code"),
    [
        ({}, {}, 0),
        ({}, {"min_check_pass_rate": {"idle": 1}}, 3),
        ({}, {"min_score": {"idle": 1}}, 3),
        ({"target_error": "it crashed"}, {}, 1),
        ({"sample_available": False}, {}, 3),
    ],
)
def test_a_pass_in_another_tools_report_needs_evidence(write, case, limits, code):
    score = {"name": "used", "value": 1, "passed": True}
    scores = [score, score | {"name": "idle", "skipped": True}]
    cases = [{"case_id": "a", "passed": True, "scores": scores, **case}]
    theirs = {"suite_name": "s", "suite_version": "1", "summary": {"total_cases": 1}}
    write("theirs.json", json.dumps(theirs | {"cases": cases}))
    assert gate("theirs.json", **limits).exit_code == code
