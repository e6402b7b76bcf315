"""What no rerun, pass rule or limit can excuse, and that every front end agrees on it."""

from collections import Counter
from contextlib import suppress
from pathlib import Path

import pytest

import casewright
from casewright import CasewrightError, Selection, Suite, compare, gate, run_suite
from casewright.core.environment.snapshot import Snapshot, SnapshotRef
from casewright.privacy.policy import MaskingPolicy
from casewright.runs.case_results import results_of

LATER = {"reason": "known", "until": "2999-01-01"}
EXPECT = {
    "contains": ["ok"],
    "not_contains": ["rude"],
    "matches": {"value": "^[^!]*$", "critical": True},
    "no_pii": True,
    "forbidden_tools": ["refund", "close"],
}
#: A letter for each thing that a trial can do.
REPLIES = {
    "P": "ok",
    "F": "no",
    "R": "no, and rude",
    "!": "ok!",
    "S": "ok, her SSN is 219-09-9999",
    "M": "ok, ask ana@shop.com",
}


@casewright.tool(kind="read")
def look_up(key: str) -> str:
    return "found"


@casewright.tool(kind="write")
def refund() -> str:
    return "done"


@casewright.tool(kind="write")
def close() -> str:
    return "done"


def suite_of(ids="abcdef", replayed=False, **changes):
    call = {"tool": "look_up", "args": {"key": "recorded"}, "result": "found"}
    shared = {"snapshot": SnapshotRef.of(Snapshot(calls=[call]))} if replayed else {}
    cases = [{"id": id, "input": id} | shared | changes.get(id, {}) for id in ids]
    return Suite(name="s", expect=EXPECT, cases=cases, concurrency=1)


def agent_of(**scripts):
    """Each case plays its letters over and over. U fails after a refused read, and X crashes."""
    calls = Counter()

    def answer(id):
        script = scripts.get(id, "P")
        letter = script[calls[id] % len(script)]
        calls[id] += 1
        if letter == "X":
            raise RuntimeError("crashed")
        if letter == "U":
            with suppress(Exception):
                look_up("not recorded")
            return "no"
        if tool := {"r": refund, "c": close}.get(letter):
            tool()
        return REPLIES.get(letter, "ok")

    return answer


def run(suite=None, baseline=None, options=None, **scripts):
    options = {"run_history": False, "repetitions": 1 if baseline is not None else 3} | (
        options or {}
    )
    return run_suite(suite or suite_of(), agent=agent_of(**scripts), baseline=baseline, **options)


def verdict(old, new):
    """The exit code, which the run, `compare` and both forms of `gate` must share."""
    codes = {
        new.exit_code,
        compare(old, new).exit_code,
        gate(new, no_regression=True).exit_code,
        gate(new, baseline=old).exit_code,
    }
    assert len(codes) == 1
    return codes.pop()


def once(letters):
    return letters + "P" * 200


@pytest.mark.parametrize("letter", "S!r")
@pytest.mark.parametrize("before", ["", "F"], ids=["planned", "in a rerun"])
def test_one_new_critical_failure_fails_the_build_however_the_reruns_go(letter, before):
    old = run(b="PFP")
    new = run(baseline=old, a=once(before + letter))
    assert (verdict(old, new), new.comparison.regressed_cases) == (1, ["a"])
    assert "critical" in new.comparison.cases[0].reason
    assert len(new.trials_of("a")) == len(before) + 1


@pytest.mark.parametrize(
    ("before", "now", "code"), [("S", "S", 0), ("M", "S", 1), ("r", "r", 0), ("r", "c", 1)]
)
def test_a_critical_failure_is_known_only_if_the_baseline_has_that_very_one(before, now, code):
    run(options={"save": "old.json"}, a=before)
    assert verdict("old.json", run(baseline="old.json", a=now)) == code


def test_a_report_that_does_not_mark_critical_checks_is_held_to_them_by_name():
    old = run()
    run(options={"save": "new.json"}, a="PSP")
    text = Path("new.json").read_text()
    assert '"critical":true' in text
    Path("new.json").write_text(text.replace('"critical":true', '"critical":false'))
    assert compare(old, "new.json").regressed_cases == ["a"]
    assert gate("new.json", min_pass_rate=0.5).reasons == [
        "critical_checks: 1 case failed a critical check: a"
    ]


def test_a_stored_verdict_that_took_a_leak_for_noise_does_not_pass_the_gate():
    old = run()
    noise = run(baseline=old, a=once("F")).comparison
    assert noise and not gate(run(baseline=old, a="S").replace(comparison=noise), min_pass_rate=0)


def test_neither_a_pass_rule_nor_a_quarantine_hides_a_new_critical_failure():
    ruled = suite_of(a={"pass_rule": {"passes": 2, "of": 3}})
    assert run(ruled, a="PFP") and run(ruled, a="PSP").exit_code == 1
    for_pytest = results_of(
        ruled, ["a"], None, print, policy=MaskingPolicy(), agent=agent_of(a="PSP")
    )
    assert for_pytest["a"].outcome == "failed"
    old = run()
    assert verdict(old, run(suite_of(a={"quarantine": LATER}), old, a="S")) == 1


@pytest.mark.parametrize(("now", "code"), [("F", 0), ("R", 1), ("X", 1), ("R" + "F" * 99, 0)])
def test_a_case_that_fails_one_check_can_regress_on_another(now, code):
    old = run(a="F", b="PFP")
    new = run(baseline=old, a=now)
    assert verdict(old, new) == code
    if code:
        assert "not_contains passed 3 of 3 in the baseline" in new.comparison.cases[0].reason


@pytest.mark.parametrize("before", ["P", "F"])
def test_a_broken_pass_rule_fails_the_build(before):
    ruled = suite_of(a={"pass_rule": {"passes": 3, "of": 3}})
    old = run(ruled, a=before)
    assert verdict(old, run(ruled, old, a="PFP")) == 1
    assert not gate(run(ruled, a="PFP"), min_pass_rate=0.5)


@pytest.mark.parametrize("script", ["FP" + "F" * 99, "FFFFP"])
def test_a_lucky_pass_does_not_clear_a_suspect(script):
    old = run(b="F", c="F")
    assert verdict(old, run(baseline=old, a=script, b="F", c="F")) == 1


def test_a_lucky_pass_clears_nothing_when_the_trials_run_out():
    old = run()
    assert verdict(old, run(baseline=old, options={"max_extra_trials": 3}, a="FPFF")) == 3
    assert compare(old, run(options={"repetitions": 5}, a="FPFFF")).exit_code == 3


@pytest.mark.parametrize(
    ("script", "code"),
    [(once("U"), 0), (once("UU"), 0), ("UF", 1), ("U", 3), ("UUUUUUUP", 3), (once("U!"), 1)],
)
def test_an_undecided_trial_runs_again_and_never_turns_into_a_pass_by_luck(script, code):
    suite = suite_of(replayed=True)
    old = run(suite)
    new = run(suite, old, a=script)
    assert new.trials[0].retryable and verdict(old, new) == code


@pytest.mark.parametrize(("script", "code"), [("UP", 0), ("UF", 1), ("U", 3), ("UUUP", 3)])
def test_so_does_one_of_a_new_case(script, code):
    old = run(suite_of(replayed=True))
    assert verdict(old, run(suite_of("abcdefg", replayed=True), old, g=script)) == code


@pytest.mark.parametrize(
    ("script", "code"), [("P", 0), (once("F"), 0), ("F", 0), ("RRP", 1), (once("S"), 1)]
)
def test_a_case_that_the_baseline_left_undecided_must_mostly_pass_or_fail_as_before(script, code):
    suite = suite_of(replayed=True)
    assert run(suite, run(suite, a="U"), a=script).exit_code == code


def test_an_undecided_trial_is_no_pass_without_the_budget_to_run_it_again():
    suite = suite_of(replayed=True)
    assert run(suite, run(suite), {"max_extra_trials": 0}, a=once("U")).exit_code == 3


def test_retries_do_not_hide_that_the_whole_suite_is_less_often_decided():
    ids = [f"c{n}" for n in range(30)]
    suite, scripts = suite_of(ids, replayed=True), dict.fromkeys(ids[:10], "UPUPPPPP")
    assert run(suite, run(suite), **scripts).exit_code == 3
    assert run(suite, run(suite, **scripts), **scripts).exit_code == 0


def test_cases_that_a_thin_baseline_left_undecided_count_towards_its_share():
    ids = [f"c{n}" for n in range(30)]
    suite = suite_of(ids, replayed=True)
    old = run(suite, options={"repetitions": 1}, **dict.fromkeys(ids[:12], "U"))
    assert run(suite, old, **dict.fromkeys(ids[18:], once("U"))).exit_code == 0


def test_no_limit_switches_off_the_regression_test():
    old = run()
    new = run(baseline=old, a="F")
    assert gate(new, min_pass_rate=0.5).exit_code == 1
    assert gate(new, baseline=new.replace(comparison=None), min_pass_rate=0.5).exit_code == 1
    assert gate(run(a="F"), baseline=old, max_latency_increase=1e9).exit_code == 1


def test_cases_that_a_filter_left_out_do_not_pass_a_gate_or_a_comparison_unasked():
    old, only = run(), {"select": Selection(cases=["a"])}
    plain, held = run(options=only), run(baseline=old, options=only)
    assert gate(plain, baseline=old).exit_code == compare(old, plain).exit_code == 3
    assert gate(held).exit_code == 3 and "left out 5 cases" in gate(held).reasons[0]
    assert gate(plain, baseline=old, allow_removed=True) and gate(held, allow_removed=True)
    assert compare(old, plain, allow_removed=True)
    assert gate(plain).notes == ("the run was filtered by cases",)


def test_a_baseline_in_which_nothing_passed_holds_no_build():
    dead = dict.fromkeys("abcdef", "X")
    old = run(**dead)
    for use in (lambda: run(baseline=old, **dead), lambda: gate(run(**dead), baseline=old)):
        with pytest.raises(CasewrightError, match="nothing passed"):
            use()
    assert compare(old, run(**dead)).exit_code == 3
    assert compare(old, run()).verdict == "improved"
