import json
import random
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest

import casewright
from casewright import CasewrightError, Suite, compare, gate, run_suite, update_baseline
from casewright.cli.main import dispatch
from casewright.core import CheckResult, Trace, Trial
from casewright.core.report import Report, RunInfo, SuiteInfo
from casewright.core.tolerance import PassRule, Quarantine
from casewright.core.trace import Step, TraceTurn
from casewright.core.trial import Obstacle
from casewright.regression.case_changes import Allowances
from casewright.regression.verdict import comparison_of
from casewright.runs.case_results import results_of
from casewright.storage.baseline_files import read_baseline, texts_for
from casewright.storage.baseline_summary import BaselineSummary
from casewright.suites.masking_policy import policy_for

FILE = Path("baseline.json")


@casewright.tool(kind="write")
def refund(order: str, amount: int) -> str:
    return "done"


class Agent:
    """Each case plays its letters and repeats the last: Pass, Fail, Wrong refund or Leak."""

    def __init__(self, **scripts):
        self.scripts, self.calls = scripts, Counter()

    def answer(self, question):
        id = question.split()[0]
        script = self.scripts.get(id, "P")
        self.calls[id] += 1
        letter = script[min(self.calls[id], len(script)) - 1]
        refund(id, 999 if letter == "W" else 5)
        word = {"F": "no", "L": "ok, secret"}.get(letter, "ok")
        return f"{word}, {random.choice(['says', 'writes'])} mia.ito@mail.com"


def suite_of(ids="abcd", changed="", **settings):
    cases = [
        {
            "id": id,
            "input": f"{id} please" if id in changed else id,
            "expect": {"effects": [{"tool": "refund", "args": {"order": id, "amount": 5}}]},
        }
        for id in ids
    ]
    expect = {"contains": ["ok"], "not_contains": {"value": ["secret"], "critical": True}}
    return Suite(name="s", expect=expect, cases=cases, concurrency=1, **settings)


def update(suite=None, scripts=None, path=FILE, **options):
    return update_baseline(
        suite or suite_of(), path, agent=Agent(**scripts or {}).answer, **options
    )


def run(suite=None, scripts=None, **options):
    agent = Agent(**scripts or {}).answer
    return run_suite(suite or suite_of(), agent=agent, **{"baseline": FILE} | options)


def trial_counts(path=FILE):
    return {case.id: len(case.trials()) for case in read_baseline(Path(path)).cases}


def random_trial(rng, id, rate, extra=False):
    checks = []
    for name, turn, part in [
        ("contains", None, None),
        ("contains", None, None),
        ("effects", 1, None),
        ("dimensions", None, "tone"),
        ("no_pii", None, None),
    ]:
        if rng.random() < 0.03:
            continue
        fails = rng.random() > rate ** (0.05 if name == "no_pii" else 0.5)
        status = "failed" if fails else rng.choices(["passed", "error", "skipped"], [40, 1, 1])[0]
        kinds = ["email=1", "email=2"] if name == "no_pii" else ["0", "1", "wrong refund=3"]
        checks.append(
            CheckResult(
                name=name,
                turn=turn,
                part=part,
                status=status,
                score={"passed": rng.choice([1, 0.9]), "failed": rng.choice([0, 0.5])}.get(status),
                reason="free text",
                critical=name == "no_pii" or id == "c1",
                faults=rng.sample(kinds, rng.randint(name == "no_pii", 2)) if fails else [],
            )
        )
    statuses = {check.status for check in checks}
    status = next((s for s in ("failed", "error") if s in statuses), "passed")
    fate = rng.choices(["plain", "refused", "outage", "crash"], [20, 2, 1, 1])[0]
    steps = rng.choice(
        [None, [], [Step(total=True, cost_usd=0.3)], [Step()], [Step(cost_usd=rng.random())] * 3]
    )
    turn = TraceTurn(output="text", steps=steps, latency_ms=rng.choice([None, rng.random()]))
    return Trial(
        case=id,
        case_hash=id,
        status={"plain": status, "crash": "failed"}.get(fate, "error"),
        checks=checks,
        refused_reads=["find(a)"] if fate == "refused" else [],
        obstacle=Obstacle(reason="down") if fate == "outage" else None,
        trace=Trace(turns=[turn], error="boom" if fate == "crash" else None),
        tags=[id[-1]],
        parent="c0" if id in ("c2", "c3") else None,
        pass_rule=PassRule(passes=1, of=2) if id == "c4" else None,
        quarantine=Quarantine(reason="known", until="2999-01-01") if id == "c5" else None,
        extra=extra,
    )


def random_report(rng, rates, **run):
    ids, repetitions = [id for id in rates if rng.random() < 0.95], rng.choice([1, 3, 6])
    trials = [random_trial(rng, id, rates[id]) for id in ids for _ in range(repetitions)]
    trials += [random_trial(rng, id, rates[id], True) for id in rng.choices(ids, k=6)]
    if rng.random() < 0.3:
        trials = [t.replace(case_hash="other") if t.case == "c6" else t for t in trials]
    suite = SuiteInfo(name="s", hash="")
    return Report(suite=suite, run=RunInfo(complete=True, **run), trials=trials)


def test_a_baseline_file_gives_the_verdicts_of_the_report_that_it_summarises():
    seen = Counter()
    for seed in range(120):
        rng = random.Random(seed)
        rates = {f"c{n}": rng.choice([1, 1, 1, 0.8, 0.3, 0]) for n in range(8)}
        old = random_report(rng, rates)
        later = rates if seed % 2 else dict.fromkeys(rates, 1)
        new = random_report(rng, later, max_extra_trials=rng.choice([None, 50]))
        FILE.write_text(texts_for(BaselineSummary.of(old), FILE, False)[FILE])
        full, small = (
            comparison_of(each, new, Allowances(), gating=seed % 3 > 0).map_trials(lambda _: None)
            for each in (old, read_baseline(FILE).report())
        )
        assert small == full, seed
        seen.update([full.verdict, *(change.finding for change in full.cases)])
    assert seen.keys() >= {"regressed", "inconclusive", "failed", "missing", "better", "worse"}


@pytest.mark.parametrize("path", ["baseline.json", "baseline/"])
def test_it_chooses_repetitions_and_then_runs_only_what_is_new_or_changed(path):
    made = update(scripts={"b": "PFP", "c": "F"}, path=path)
    assert trial_counts(path) == {"a": 3, "b": 10, "c": 3, "d": 3}
    assert (made.trials, made.flaky, made.failing) == (19, ["b"], ["c"])
    assert "mia" not in made.diff and "says" not in made.diff
    again = update(path=path)
    assert (again.trials, again.diff) == (0, "")
    later = update(suite_of("abce", changed="a"), path=path)
    assert (later.measured, later.removed, later.trials) == (["a", "e"], ["d"], 6)
    assert trial_counts(path) == {"a": 3, "b": 10, "c": 3, "e": 3}
    assert update(suite_of("abce", "a"), path=path, again=["b"]).measured == ["b"]
    assert run(suite_of("abce", "a"), {"c": "F"}, baseline=path).exit_code == 0
    assert run(suite_of("abce", "a"), {"a": "F"}, baseline=path).exit_code == 1


@pytest.mark.parametrize(
    ("changed", "script", "words"),
    [
        ("", "F", "passed steadily, and no longer: a"),
        ("a", "F", "passed steadily, and no longer: a"),
        ("", "PLP", "failed a critical check: a"),
        ("a", "PWP", "made a wrong write: a"),
    ],
)
def test_it_blesses_nothing_bad_unless_told(changed, script, words):
    update()
    before, suite = FILE.read_text(), suite_of(changed=changed)
    with pytest.raises(CasewrightError, match=f"(?s){words}.*accept_failures"):
        update(suite, {"a": script}, again=True)
    assert FILE.read_text() == before
    update(suite, {"a": script}, again=True, accept_failures=True)
    assert FILE.read_text() != before


def test_nothing_is_written_if_nothing_passed_or_in_a_dry_run():
    with pytest.raises(CasewrightError, match="nothing passed"):
        update(scripts=dict.fromkeys("abcd", "F"), accept_failures=True)
    assert '+    {"id": "a",' in update(dry_run=True).diff
    assert not FILE.exists()


def test_a_report_becomes_a_baseline_file_and_no_other_file_is_replaced(write):
    run(scripts={"a": "L"}, baseline=None, repetitions=3, save=FILE)
    with pytest.raises(CasewrightError, match="failed a critical check"):
        update()
    run(baseline=None, repetitions=3, save=FILE)
    assert update().trials == 0 and trial_counts() == dict.fromkeys("abcd", 3)
    with pytest.raises(CasewrightError, match="not an earlier JSON report"):
        run(baseline=None, save=FILE)
    with pytest.raises(CasewrightError, match="another suite"):
        update(suite_of().replace(name="other"))
    write("notes/a.json", "{}")
    for path in ("notes", "notes/a.json"):
        with pytest.raises(CasewrightError, match="something other than a baseline"):
            update(path=path)


def test_gate_and_compare_take_it_and_readers_of_traces_refuse_it():
    update()
    good, bad = run(), run(scripts={"a": "F"}, html="r.html", markdown="r.md")
    assert gate(good, baseline=FILE, max_latency_increase=1000) and compare(FILE, good)
    assert compare(FILE, bad).regressed_cases == ["a"] and not gate(bad, baseline=FILE)
    assert "says nothing of the agent" in gate(FILE).notes[0]
    assert "Before:" not in Path("r.md").read_text()
    with pytest.raises(CasewrightError, match="has no traces"):
        casewright.save_report(FILE, html="r.html")


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ('"format": 1', '"format": 2', "upgrade casewright"),
        ("[1, 2, 3]", "[1, 1]", r"baseline.json:\d+:\d+.*number its trials"),
        ('"passed"', '"past"', r"baseline.json:\d+:\d+"),
        ('"id": "a"', '"id": "b"', "has b twice"),
        ('"latency_ms": [', '"cost_usd": [1e308, 0, 0], "latency_ms": [', r":\d+:\d+.*cost_usd"),
    ],
)
def test_a_damaged_file_is_refused(old, new, words):
    update()
    FILE.write_text(FILE.read_text().replace(old, new))
    with pytest.raises(CasewrightError, match=words):
        run()


def test_green_runs_deepen_it_once_each_without_their_extra_trials_and_up_to_a_cap():
    update(scripts={"b": "PFP"})
    green = run(scripts={"a": "FP"}, save="green.json")
    assert green.exit_code == 0 and green.summary.extra_trials
    assert update(add_runs=["green.json"]).deepened == list("abcd")
    assert trial_counts() == {"a": 4, "b": 11, "c": 4, "d": 4}
    twice = update(add_runs=[green.run.id])
    assert not twice.diff and "adds nothing" in twice.warnings[0]
    for script, words in [("F", "is not green"), ("WP", "made a wrong write")]:
        with pytest.raises(CasewrightError, match=words):
            update(add_runs=[run(scripts={"c": script})])
    update(add_runs=[run(repetitions=20)])
    assert trial_counts() == dict.fromkeys("abcd", 20)
    assert "failed" not in FILE.read_text()


@pytest.mark.parametrize(
    ("script", "code"),
    [("P", 0), ("FP", 0), ("FFPFP", 0), ("F", 1), ("WP", 1), ("FWP", 1), ("LP", 1)],
)
def test_a_suite_whose_every_case_changed_is_judged_by_itself(script, code):
    update()
    report = run(suite_of(changed="abcd"), {"a": script})
    assert (report.exit_code, report.comparison.paired) == (code, 0)
    assert gate(report, baseline=FILE).exit_code == code
    assert report.summary.extra_trials <= 8


def test_changed_cases_that_fail_together_are_not_excused_and_nor_is_a_new_one():
    ids = "abcdefgh"
    update(suite_of(ids))
    assert run(suite_of(ids, changed=ids), dict.fromkeys(ids[:6], "FP")).exit_code == 1
    assert run(suite_of(ids + "z"), {"z": "FP"}).exit_code == 1


def test_test_frameworks_get_the_verdict_of_the_run():
    update(scripts={"b": "F"})
    policy = policy_for()

    def results(ids, **scripts):
        agent = Agent(**scripts).answer
        return results_of(suite_of(ids), list(ids), 1, print, policy, [str(FILE)], agent=agent)

    found = results("abcd", a="F", b="F")
    assert (found["a"].outcome, found["a"].excuse, found["c"].outcome) == ("failed", "", "passed")
    assert "0 of 3 in the baseline" in found["b"].excuse
    assert any("did not run: d" in result.explanation for result in results("abc").values())


def test_the_commands_and_pytest(write, capsys):
    write("bot.py", "def answer(question):\n    return 'ok' if question == 'a' else 'no'")
    suite = suite_of("ab", agent="bot:answer", isolation="inline")
    casewright.save_suite(
        suite.replace(cases=[c.replace(expect={}) for c in suite.cases]), "s.yaml"
    )
    assert dispatch(["baseline", "s.yaml", "--save", "baseline.json", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["failing"] == ["b"]
    assert dispatch(["run", "s.yaml", "--baseline", "baseline.json"]) == 0
    assert dispatch(["baseline", "s.yaml"]) == 2
    assert "--save FILE" in capsys.readouterr().err
    command = [sys.executable, "-m", "pytest", "s.yaml", "--casewright-baseline=baseline.json"]
    assert "1 passed, 1 xfailed" in subprocess.run(command, capture_output=True, text=True).stdout
