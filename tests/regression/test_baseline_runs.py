import json
import subprocess
import sys
import threading
from collections import Counter
from pathlib import Path

import pytest

from casewright import (
    CasewrightError,
    RunStore,
    Selection,
    Suite,
    compare,
    evaluate,
    gate,
    load_report,
    run_suite,
)
from casewright.cli.main import dispatch
from casewright.runs.run import RunOptions, execute

LATER = {"reason": "known", "until": "2999-01-01"}


def suite_of(ids="abcdef", name="s", **changes):
    cases = [{"id": id, "input": id} | changes.get(id, {}) for id in ids]
    return Suite(name=name, expect={"contains": ["ok"]}, cases=cases, concurrency=1)


class Agent:
    """Each case plays its letters, Pass or Fail, and then repeats the last. Others pass."""

    def __init__(self, **scripts):
        self.scripts, self.calls = scripts, Counter()

    def answer(self, id):
        script = self.scripts.get(id, "P")
        self.calls[id] += 1
        passes = script[min(self.calls[id], len(script)) - 1] == "P"
        return f"{'ok' if passes else 'no'}, says {id}@shop.com"


def run(suite=None, scripts=None, **options):
    return run_suite(suite or suite_of(), agent=Agent(**scripts or {}).answer, **options)


def findings(report):
    return {change.case: change.finding for change in report.comparison.cases}


@pytest.fixture
def main():
    return run(repetitions=3, name="main", save="main.json")


def test_an_unchanged_agent_passes_with_no_extra_trial_and_says_what_it_could_see(main):
    report = run(baseline="main")
    assert (report.exit_code, report.comparison.verdict) == (0, "no_regression")
    assert len(report.trials) == 6
    assert 0.2 < report.comparison.detectable_drop < 1
    assert "smallest drop" in report.comparison.notes[-1]


@pytest.mark.parametrize("repetitions", [1, 2, 3, 12])
@pytest.mark.parametrize("ids", ["a", "ab", "abcdefghij"])
def test_a_deterministic_suite_with_one_broken_case_fails(ids, repetitions):
    failing = dict.fromkeys(ids[3:], "F")
    old = run(suite_of(ids), failing, repetitions=repetitions, run_history=False)
    report = run(suite_of(ids), failing | {"a": "F"}, baseline=old, run_history=False)
    assert (report.exit_code, report.comparison.regressed_cases) == (1, ["a"])


def test_a_failure_that_does_not_repeat_is_noise_and_still_counts_in_the_pass_rate(main):
    report = run(scripts={"a": "FFP"}, baseline="main")
    assert (report.exit_code, findings(report)) == (0, {"a": "worse"})
    assert [trial.repetition for trial in report.trials_of("a") if trial.extra][:2] == [1, 2]
    assert report.summary.pass_rate == report.comparison.metrics[0].new == 5 / 6
    assert RunStore().runs()[0].counts == {"passed": 5, "failed": 1}


def test_a_broad_drop_fails_though_no_case_is_dead():
    ids = [f"c{n}" for n in range(30)]
    old = run(suite_of(ids), repetitions=3)
    scripts = {id: ["FP", "PFP", "PPF"][n % 3] for n, id in enumerate(ids[:9])}
    report = run(suite_of(ids), scripts, baseline=old)
    assert (report.exit_code, report.comparison.regressed_cases) == (1, [])
    assert report.run.extra_rounds and report.comparison.delta == pytest.approx(-0.1)


def test_a_case_that_already_failed_does_not_block_or_cost():
    report = run(scripts={"a": "F"}, baseline=run(scripts={"a": "F"}, repetitions=3))
    assert (report.exit_code, findings(report)) == (0, {"a": "still_failing"})
    assert len(report.trials) == 6


@pytest.mark.parametrize(("script", "code"), [("P", 0), ("F", 1)])
def test_new_and_changed_cases_are_judged_by_themselves(script, code):
    old = run(scripts={"a": "F"}, repetitions=3)
    changed = run(suite_of(a={"expect": {"contains": ["ok,"]}}), {"a": script}, baseline=old)
    added = run(suite_of("abcdefg"), {"a": "F", "g": script}, baseline=old)
    assert (changed.exit_code, added.exit_code) == (code, code)
    assert changed.comparison.paired == 5 and changed.comparison.regressed_cases == []


@pytest.mark.parametrize("budget", [0, 2])
def test_a_spent_budget_is_inconclusive(budget):
    old = run(scripts={"b": "PFP"}, repetitions=3)
    report = run(scripts={"a": "F"}, baseline=old, max_extra_trials=budget)
    assert (report.exit_code, report.comparison.extra_trials) == (3, budget)
    assert "--max-extra-trials" in report.comparison.reasons[0]


def test_one_baseline_trial_of_a_noisy_agent_needs_a_long_streak_and_says_so():
    report = run(scripts={"a": "F", "c": "FP"}, baseline=run(scripts={"b": "F"}))
    assert (report.exit_code, findings(report)["a"]) == (1, "regressed")
    assert len(report.trials_of("a")) > 15
    assert "--repetitions 3" in " ".join(report.comparison.notes)


@pytest.mark.parametrize("suite", [suite_of("abcde"), suite_of(f={"disabled": True})])
def test_losing_a_case_that_passed_is_not_green_unless_allowed(main, suite):
    report = run(suite, baseline="main")
    assert (report.exit_code, findings(report)) == (3, {"f": "missing"})
    allowed = run(suite, baseline="main", allow_removed=True)
    assert allowed.exit_code == 0 and allowed.comparison.notes[0].endswith(": f.")


def test_a_filter_or_a_new_id_loses_no_case_but_a_filter_hides_no_loss():
    tagged = {id: {"tags": ["smoke"]} for id in "ab"}
    old, smoke = run(suite_of(**tagged)), Selection(tags=["smoke"])
    assert run(suite_of(**tagged), baseline=old, select=smoke).exit_code == 0
    assert run(suite_of("abcdeg", g={"input": "f"}), baseline=old).exit_code == 0
    assert run(suite_of("acdef", **tagged), baseline=old, select=smoke).exit_code == 3


def test_quarantine_and_pass_rules_hold(main):
    report = run(suite_of(a={"quarantine": LATER}), {"a": "F"}, baseline="main")
    assert (report.exit_code, len(report.trials)) == (0, 6)
    everything = suite_of(**{id: {"quarantine": LATER} for id in "abcdef"})
    assert run(everything, baseline="main").exit_code == 3
    ruled = suite_of(a={"pass_rule": {"passes": 2, "of": 3}})
    assert run(ruled, {"a": "FP"}, baseline="main").exit_code == 0
    assert run(ruled, {"a": "F"}, baseline=run(ruled, {"a": "FP"})).exit_code != 0


def samples(outcomes):
    output = {"P": "ok", "F": "no"}
    return [{"case_id": id, "output": output[o]} for id, own in outcomes.items() for o in own]


def test_evaluate_has_no_extra_trials_and_counts_errors_for_neither_side(main):
    def code(**outcomes):
        given = samples(dict.fromkeys("abcdef", "P") | outcomes)
        return evaluate(suite_of(), given, baseline="main").exit_code

    assert (code(), code(a="F"), code(a="FFF"), code(a="")) == (0, 3, 1, 3)
    assert code(a="", b="FFF") == 1


def test_a_case_whose_baseline_trials_all_errored_is_judged_by_itself():
    old = evaluate(suite_of(), samples(dict.fromkeys("bcdef", "P")))
    assert findings(run(scripts={"a": "F"}, baseline=old)) == {"a": "failed"}


def test_a_masked_report_is_a_baseline_with_no_history_and_examples_are_masked(main):
    assert "@shop.com" not in Path("main.json").read_text()
    report = run(scripts={"a": "F"}, baseline="main.json", run_history=False, save="new.json")
    assert report.comparison.regressed_cases == ["a"]
    run(scripts={"a": "F"}, baseline="main", save="new.json", html="new.html")
    assert "@shop.com" not in Path("new.json").read_text() + Path("new.html").read_text()
    assert load_report("new.json").exit_code == RunStore().report("s-2").exit_code == 1
    assert compare("main", "new.json").regressed_cases == ["a"]


def test_the_set_baseline_and_a_name_that_the_run_takes_over(main):
    with pytest.raises(CasewrightError, match="has no baseline"):
        run(baseline=True)
    RunStore().set_baseline("main")
    assert run(scripts={"a": "F"}, baseline="main", name="main").exit_code == 1
    assert run(scripts={"a": "F"}, baseline=True).exit_code == 1


def stopped(agent, after, **options):
    stop = threading.Event()

    def progress(trial, done, total):
        if done >= after:
            stop.set()

    options = RunOptions(agent=agent.answer, progress=progress, **options)
    return execute(suite_of(), options, stop=stop)


@pytest.mark.parametrize("after", [2, 6, 8])
@pytest.mark.parametrize("again", [None, "main"])
def test_a_run_is_unfinished_until_its_doubts_are_settled_and_resumes(main, after, again):
    agent = Agent(a="F")
    first = stopped(agent, after, baseline="main", name="main", save="new.json")
    assert not first.complete and first.comparison is None
    assert not gate("new.json", min_pass_rate=0)
    report = run_suite(suite_of(), agent=agent.answer, resume=True, baseline=again)
    assert report.complete and report.comparison.regressed_cases == ["a"]
    repetitions = [trial.repetition for trial in report.trials_of("a")]
    assert len(set(repetitions)) == len(repetitions) and report.summary.total == 6


def test_a_run_cannot_resume_against_another_baseline(main):
    stopped(Agent(), 2, baseline="main")
    with pytest.raises(CasewrightError, match="the baseline has changed"):
        run(resume=True, baseline="main.json")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (lambda: {"baseline": "nope"}, "no run 'nope'"),
        (lambda: {"baseline": "nope.json"}, "nope.json"),
        (lambda: {"baseline": ""}, "is empty"),
        (lambda: {"baseline": run(suite_of(name="t"))}, "is of suite 't'"),
        (lambda: {"baseline": stopped(Agent(), 2)}, "is unfinished"),
        (lambda: {"baseline": run(suite_of("xy"))}, "no case in common"),
        (lambda: {"baseline": evaluate(suite_of("abx"), samples({"x": "P"}))}, "no judged trial"),
        (lambda: {"baseline": "main.json", "save": "main.json"}, "would overwrite"),
        (lambda: {"baseline": "main", "max_extra_trials": -1}, "0 or more"),
        (lambda: {"max_extra_trials": 5}, "need `baseline="),
        (lambda: {"baseline": "main", "rerun": ["failed"]}, "cannot go with --baseline"),
        (lambda: {"resume": True, "rerun": ["failed"]}, "cannot go with --resume"),
    ],
)
def test_bad_input_is_refused_before_any_trial(main, options, message):
    options, agent = options(), Agent()
    stored = len(RunStore().runs())
    with pytest.raises(CasewrightError, match=message):
        run_suite(suite_of(), agent=agent.answer, **options)
    assert not agent.calls and len(RunStore().runs()) == stored


def test_a_rerun_never_stands_for_a_whole_run():
    run(scripts={"a": "F"}, name="whole")
    again = run(rerun=["failed"], name="again", save="again.json")
    assert (list(again.by_case()), again.exit_code) == (["a"], 0)
    assert gate("again.json").exit_code == 1
    assert not gate(evaluate(suite_of(), "again", select=Selection(cases=["a"])))
    for use in (
        lambda: RunStore().set_baseline("again"),
        lambda: run(baseline="again.json"),
        lambda: compare("whole", "again"),
    ):
        with pytest.raises(CasewrightError, match="repeats only"):
            use()


@pytest.fixture
def files(write):
    write("bot.py", "import os\ndef run(q): return 'no' if q == os.getenv('BROKEN') else 'ok'")
    write("suite.json", json.dumps(suite_of().to_data() | {"agent": "bot:run"}))


def test_the_commands(cli, files, capsys):
    cli("run", "suite.json", "--repetitions", 3, "--name", "main")
    assert dispatch(["baseline", "main"]) == 0
    outputs = "--junit", "j.xml", "--markdown", "m.md", "--save", "new.json"
    result = cli("run", "suite.json", "--baseline", *outputs, env={"BROKEN": "c"}, code=1)
    assert "REGRESSED c" in result.stdout and "<failure" in Path("j.xml").read_text()
    assert dispatch(["gate", "new.json", "--no-regression"]) == 1
    assert dispatch(["gate", "main", "--baseline", "main"]) == 0
    capsys.readouterr()
    assert dispatch(["compare", "main", "new.json", "--json"]) == 1
    data = json.loads(capsys.readouterr().out)
    assert (data["verdict"], data["regressed_cases"]) == ("regressed", ["c"])
    assert data["interval"][0] < data["delta"] < data["interval"][1]
    assert "1 passed, 0 failed" in cli("run", "suite.json", "--failed", "--errors").stdout


def test_a_plain_run_and_gate_import_no_statistics(files):
    code = """import sys, casewright
assert casewright.gate(casewright.run_suite("suite.json"))
assert not {"scipy", "casewright.regression.sequential_test"} & sys.modules.keys()"""
    subprocess.run([sys.executable, "-c", code], check=True)
