import json
import subprocess

import pytest
from scipy.stats import binomtest

from casewright import Case, RunStore, Suite, case_histories, evaluate, run_suite, save_suite
from casewright.core.case_history import RunOutcomes
from casewright.core.report import RunInfo
from casewright.stats.flakiness import verdict_of
from casewright.storage.history import writing

STATUSES = {".": "passed", "F": "failed", "E": "error"}


def verdict(text, **last):
    """`a:.F b:..` is a run at commit a, and one at commit b. `last` changes the final run."""
    words, runs = [word.split(":") for word in text.split()], []
    for id, (sha, marks) in enumerate(words, 1):
        run = RunInfo(id=id, complete=True, git_sha=sha or None, git_dirty=False, agent="a:b")
        run = run.replace(**last) if id == len(words) else run
        runs.append(RunOutcomes(run, [STATUSES[mark] for mark in marks]))
    return verdict_of(runs)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("", "unknown"),
        ("a:EE", "unknown"),
        ("a:.E. b:.", "passing"),
        ("a:F b:EF", "failing"),
        ("a:.F", "flaky"),
        ("a:. a:F", "flaky"),
        ("a:. b:. a:F", "flaky"),
        ("a:... b:FFF", "broke"),
        ("a:FFF b:...", "fixed"),
        ("a:. b:F c:.", "varies"),
        (":. :F", "broke"),
        (":. :F :.", "varies"),
        (":.F.", "flaky"),
        ("a:.F.F b:...", "flaky"),
        ("a:.F.F b:" + "." * 15, "fixed"),
        ("a:.........F b:FFFFF", "broke"),
        ("a:.........F b:" + "." * 15, "flaky"),
        ("a:.F a:" + "." * 50, "flaky"),
    ],
)
def test_verdicts(text, expected):
    assert verdict(text) == expected


@pytest.mark.parametrize(
    "change",
    [
        {"model": "another"},
        {"judge": "another"},
        {"agent": "another:agent"},
        {"tools": "live"},
        {"config": {"prompt": 2}},
        {"git_dirty": True},
    ],
)
def test_a_change_other_than_a_commit_is_not_chance(change):
    assert verdict("a:. a:F", **change) == "broke"


def shop(expected="ok"):
    cases = [Case(id=id, input=id, expect={"equals": expected}) for id in ("steady", "shaky")]
    return Suite(name="shop", cases=cases, concurrency=1)


def play(suite, *answers):
    left = list(answers)
    return run_suite(
        suite, agent=lambda input: left.pop(0) if input == "shaky" else "ok", repetitions=len(left)
    )


def git(*arguments):
    identity = ["-c", "user.name=Test", "-c", "user.email=test@example.com"]
    subprocess.run(["git", *identity, *arguments], check=True, capture_output=True)


def test_commits_tell_a_break_from_chance():
    git("init")
    git("commit", "--allow-empty", "-m", "one")
    play(shop(), "ok")
    git("commit", "--allow-empty", "-m", "two")
    play(shop(), "no")
    assert [one.verdict for one in case_histories(shop())] == ["broke", "passing"]
    play(shop(), "ok")
    shaky, _ = case_histories(shop())
    assert (shaky.case, shaky.verdict, shaky.passed, shaky.failed) == ("shaky", "flaky", 2, 1)
    assert shaky.interval == pytest.approx(tuple(binomtest(2, 3).proportion_ci(method="wilson")))
    assert case_histories(shop(), runs=1)[0].verdict == "passing"


def test_only_real_trials_of_the_present_case_count():
    play(shop("earlier"), "no", "no")
    report = play(shop(), "ok", "no")
    evaluate(shop(), report)
    with writing(RunStore(), report.suite, report.run) as writer:
        writer.add(99, report.trials[-1].replace(extra=True))
        writer.add(100, report.trials[-1].replace(status="error"))
    for suite in (shop(), "shop", None):
        (shaky,) = case_histories(suite, case="shaky")
        assert (shaky.passed, shaky.failed, shaky.errors, shaky.pass_rate) == (1, 1, 1, 0.5)
        assert [run.statuses for run in shaky.runs] == [["passed", "failed", "error"]]
    edited = case_histories(shop("later"))
    assert [(one.verdict, one.pass_rate, one.interval) for one in edited] == [
        ("unknown", None, None)
    ] * 2


def test_the_command(command, project):
    save_suite(shop(), "shop.yaml")
    assert "No case has run" in command("flaky").out
    assert json.loads(command("flaky", "--json").out) == {"cases": []}
    assert not (project / ".casewright" / "history.db").exists()
    play(shop(), "ok", "no", "ok", "ok")
    out = command("flaky", "shop.yaml").out
    assert " ".join(out.splitlines()[1].split()) == "shaky flaky 3 of 4 75.0% 30.1% to 95.4% .F.."
    assert "steady" not in out and "2 cases: 1 flaky, 1 passing" in out
    assert "steady" in command("flaky", "shop", "--all").out
    first = json.loads(command("flaky", "--json").out)["cases"][0]
    assert (first["case"], first["pass_rate"]) == ("shaky", 0.75)
    assert first["runs"][0]["name"] == "shop-1"
    assert "did you mean 'shop'?" in command("flaky", "shpo", code=2).err
    assert "did you mean 'shaky'?" in command("flaky", "--case", "shakey", code=2).err
    assert "missing.yaml" in command("flaky", "missing.yaml", code=2).err
