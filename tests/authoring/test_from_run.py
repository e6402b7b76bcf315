import pytest

from casewright import CasewrightError, Selection, Suite, load_suite, run_suite, save_suite
from casewright.cli.main import dispatch
from casewright.core import Snapshot
from casewright.curate import Destination, suite_from_run


def ran(path, case, **settings):
    settings = {"agent": "billing:run", "isolation": "inline"} | settings
    save_suite(Suite(name="s", cases=[{"id": "a", **case}], **settings), path, force=True)
    return run_suite(path, name="first", save="report.json")


def frozen_trial(path):
    case = load_suite(path).cases[-1]
    return case, run_suite(path, select=Selection(cases=[case.id]), run_history=False).trials[0]


def test_a_simulated_trial_becomes_a_script_that_needs_no_simulator(suite, model, project):
    user = model({"message": "My bill", "stop": True, "reasoning": "private"})
    judge = model({"reason": "Yes.", "verdict": "pass", "turns": [2]})
    case = {
        "input": "Hi",
        "simulate": {"persona": "Ana", "goal": "Learn the bill"},
        "split": "test",
        "expect": {"goal_met": True, "tools": ["bill"]},
    }
    ran(suite, case, simulator=user.spec, judge=judge.spec)
    for _ in range(2):
        assert dispatch(["suite", "from-run", "first", "--case", "a", "--into", str(suite)]) == 0
    assert len(load_suite(suite).cases) == 2
    case, trial = frozen_trial(suite)
    assert [turn.input for turn in case.turns] == ["Hi", "My bill"]
    assert case.turns[0].expect == {"answer": "You said Hi"}
    outcome = {"effects": [{"tool": "bill", "args": {"customer_id": "0"}}], "grounded": True}
    assert case.expect == {"goal_met": "Learn the bill", "tools": ["bill"], **outcome}
    assert (case.simulate, case.split, case.lineage) == (None, "test", "a")
    assert (trial.status, len(user.requests)) == ("passed", 1)
    assert (project / "calls.txt").read_text() == "0\n"
    assert not any(word in suite.read_text() for word in ("private", "silva"))


def test_a_failed_trial_keeps_failing_and_its_answers_are_not_learnt(suite):
    report = ran(suite, {"input": "My bill"}, expect={"contains": "$40"})
    saved = suite_from_run(report, "a", Destination(save="new.yaml"), suite=suite)
    assert "did not pass" in saved.warnings[0]
    case, trial = frozen_trial("new.yaml")
    assert (case.expect, trial.status) == ({}, "failed")
    suite_from_run(report, "a", Destination(save="bare.yaml"))
    assert frozen_trial("bare.yaml")[1].status == "error"


@pytest.mark.parametrize(
    "script",
    [
        {"input": "Hi", "recorded": {"tokens": 5}},
        {"turns": [{"input": "Hi", "recorded": {"tokens": 5}}]},
        {"turns": [{"input": text, "recorded": {"tokens": 5}} for text in ("Hi", "More")]},
    ],
)
def test_a_trial_that_broke_a_relative_budget_does_not_become_its_own_measure(suite, script):
    report = ran(suite, script | {"expect": {"max_tokens": "+20%"}})
    suite_from_run(report, "a", Destination(into=suite))
    case, trial = frozen_trial(suite)
    assert (case.id != "a", trial.status) == (True, "failed")


def test_the_answers_that_made_a_user_give_up_are_not_learnt(suite, model):
    user = model({"message": "", "stop": True, "gave_up": True})
    case = {"input": "Hi", "simulate": {"persona": "Ana", "goal": "A refund"}}
    report = ran(suite, case, simulator=user.spec, expect={"no_error": True})
    assert "gave up" in suite_from_run(report, "a", Destination(into=suite)).warnings[0]
    assert load_suite(suite).cases[-1].expect == {}


def test_a_trial_that_missed_its_snapshot_never_comes_to_run_real_tools(suite, project):
    case = {"input": "My bill", "snapshot": Snapshot(calls=[]), "expect": {"no_error": True}}
    report = ran(suite, case)
    with pytest.raises(CasewrightError, match="snapshot=False"):
        suite_from_run(report, "a", Destination(save="bare.yaml"))
    suite_from_run(report, "a", Destination(into=suite), id="b")
    assert "no recording of bill" in frozen_trial(suite)[1].reason
    assert not (project / "calls.txt").exists()


def test_turns_that_the_trial_never_reached_are_said_to_be_missing(suite):
    report = ran(suite, {"turns": [{"input": "raise"}, {"input": "Hi"}]}, expect={"no_error": True})
    assert "lacks 1 turn" in suite_from_run(report, "a", Destination(into=suite)).warnings[0]


def test_all_that_the_agent_was_given_is_kept(suite):
    case = {
        "now": "2025-06-01",
        "params": {"customer_id": "1"},
        "history": [{"role": "user", "content": "Earlier"}],
        "turns": [
            {"input": "history"},
            {"input": "My bill", "params": {"customer_id": "2"}, "new_session": True},
            {"input": "raise"},
        ],
        "expect": {"no_error": True},
    }
    ran(suite, case)
    suite_from_run("first", "a", Destination(into=suite), id="b")
    original, frozen = load_suite(suite).cases
    assert frozen.replace(snapshot=None).stimulus() == original.stimulus()
    assert frozen.recorded is None
    assert "no good" in frozen_trial(suite)[1].reason


def test_a_masked_trial_and_one_that_is_not_there_are_refused(suite):
    ran(suite, {"input": "My bill", "expect": {"no_error": True}})
    for run, case, how, told in [
        ("report.json", "a", {}, "masking changed"),
        ("first", "a", {"repetition": 4}, "no such repetition"),
        ("first", "z", {}, "'z'"),
    ]:
        with pytest.raises(CasewrightError, match=told):
            suite_from_run(run, case, Destination(into=suite), **how)
    assert len(load_suite(suite).cases) == 1
