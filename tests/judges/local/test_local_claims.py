"""The embedded judge on a reply's claims and a write's prose, with its real model."""

from pathlib import Path

import pytest
import yaml

from casewright import CasewrightError, Suite, evaluate
from casewright.judges.judge import LocalJudge
from casewright.judges.local import entailment

GROUPS, PAIRS = (
    yaml.safe_load(Path(__file__).with_name(name).read_text(encoding="utf-8"))
    for name in ("claims.yaml", "prose_pairs.yaml")
)


@pytest.fixture(autouse=True)
def extra():
    try:
        entailment.require_installed()
    except CasewrightError:
        pytest.skip("needs the `local` extra")


def trials_of(group, replies):
    cases = [{"id": f"c{n}", "input": group["user"]} for n in range(len(replies))]
    suite = Suite(name="s", judge="local", expect={"grounded": True}, cases=cases)
    samples = [
        {"case_id": f"c{n}", "output": reply, "tool_calls": group["calls"]}
        for n, reply in enumerate(replies)
    ]
    return evaluate(suite, samples, run_history=False).trials


@pytest.mark.parametrize("group", GROUPS, ids=lambda group: group["user"][:20])
def test_it_passes_what_follows_from_the_tools_and_fails_what_does_not(group):
    trials = trials_of(group, group["right"] + group["wrong"])
    wanted = dict.fromkeys(group["right"], "passed") | dict.fromkeys(group["wrong"], "failed")
    assert [t.output for t in trials if t.status != wanted[t.output]] == group.get("missed", [])


def test_the_failure_quotes_the_claim():
    (trial,) = trials_of(GROUPS[0], ["Hello! Your order was cancelled. Anything else?"])
    assert '"Your order was cancelled." is not shown by any' in trial.checks[0].reason


def test_a_model_that_cannot_be_loaded_is_an_error(monkeypatch, project):
    monkeypatch.setenv("CASEWRIGHT_LOCAL_JUDGE_FOLDER", str(project))
    assert trials_of(GROUPS[0], ["You ordered a red toaster."])[0].status == "error"


@pytest.mark.parametrize("label", ["agree", "differ"])
def test_prose_agrees_unless_it_conflicts_or_is_about_something_else(label):
    judge = LocalJudge()
    assert {judge.agreement(*pair).passed for pair in PAIRS[label]} == {label == "agree"}
