"""A model this small judges no better than chance, so only the shape of its work is checked."""

import json

import pytest

from casewright import load_report, load_suite

AGENT = """
import casewright

@casewright.tool
def last_bill() -> int:
    return 42

def run(text):
    return f"Your last bill was ${last_bill()}."
"""


@pytest.fixture
def suite(write, real_model):
    def suite(*cases):
        write("billing.py", AGENT)
        models = {"judge": real_model, "simulator": real_model, "concurrency": 1}
        data = {"format": 1, "name": "billing", "agent": "billing:run", "cases": cases} | models
        return write("suite.json", json.dumps(data))

    return suite


@pytest.fixture
def run(start):
    """The one trial of a suite, which may pass or fail."""

    def run(path):
        process = start("run", path, "--save", "report.json")
        output = process.communicate(timeout=900)
        assert process.returncode in (0, 1), output
        report = load_report("report.json")
        return report, *report.trials

    return run


def test_every_judged_check_gets_a_verdict_a_score_and_a_reason(suite, run):
    expect = {
        "answer": "It was $42.",
        "assertions": ["Looks the bill up"],
        "dimensions": ["clarity"],
        "goal_met": "Learn the last bill",
    }
    report, trial = run(suite({"id": "bill", "input": "What was my bill?", "expect": expect}))
    assert {result.name for result in trial.checks} == set(expect)
    for result in trial.checks:
        assert result.status in ("passed", "failed"), result.reason
        assert 0 <= result.score <= 1
        assert result.reason
    assert "smollm2" in report.run.judge
    assert trial.judge_usage.calls == 4
    assert trial.judge_usage.input_tokens > 0
    assert trial.trace.tokens is None


def test_a_simulated_user_takes_its_turn_and_the_ending_is_recorded(suite, run):
    user = {"persona": "A curt customer", "goal": "Learn why the bill is high", "max_turns": 2}
    case = {"id": "why", "input": "What was my bill?", "simulate": user}
    _, trial = run(suite(case | {"expect": {"tools": ["last_bill"]}}))
    assert trial.status == "passed"
    assert trial.simulator_usage.calls == 1
    assert trial.simulator_usage.output_tokens > 0
    assert trial.trace.simulation.ended in ("stop", "gave_up", "no_message", "max_turns")
    assert len(trial.trace.turns) <= 2
    assert all(
        turn.input and turn.output == "Your last bill was $42." for turn in trial.trace.turns
    )


def test_generate_saves_the_agents_own_answers_to_proposed_questions(suite, cli):
    about = "Tells customers about their phone bills"
    told = json.loads(cli("generate", suite(), "--describe", about, "--count", 2, "--json").stdout)
    assert told["simulator_usage"]["output_tokens"] > 0
    cases = [case for added in told["suites"] for case in load_suite(added["path"]).cases]
    assert 1 <= len(cases) <= 2
    for case in cases:
        assert (case.review_status, case.source.kind) == ("needs_review", "generated")
        assert case.input.strip()
        assert "Your last bill was $42." in json.dumps(case.to_data())
        assert [call.tool for call in case.snapshot.load().calls] == ["last_bill"]
