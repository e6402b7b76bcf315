import json
import os
import signal
import sqlite3
import subprocess
import time
from pathlib import Path

import pytest

from casewright import CasewrightError, RunStore, Suite, gate, load_report, run_suite

AGENT = """
    import os, re, time
    def run(n, model=None):
        with open("calls", "a") as calls:
            print(n, os.getpid(), file=calls)
        if n == 3 and os.path.exists("hold"):
            re.match("(a+)+$", "a" * 80 + "b")
        return n
"""
SUITE = "name: s\nagent: counting:run\nconcurrency: 1\ncases:\n" + "".join(
    f"- {{id: c{n}, input: {n}, expect: {{equals: {n}}}}}\n" for n in range(6)
)


@pytest.fixture(autouse=True)
def files(write):
    write("counting.py", AGENT), write("s.yaml", SUITE)


def calls():
    return [line.split() for line in Path("calls").read_text().splitlines()]


def until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def is_running(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", pid], capture_output=True, text=True)
    return state.stdout.strip()[:1] not in ("", "Z")


def git(*arguments):
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.com"]
    return subprocess.check_output(["git", *identity, *arguments], text=True).strip()


def stuck_run(start, *arguments):
    """A run that has stored three trials, and whose agent now holds the GIL."""
    Path("hold").touch()
    process = start("run", "s.yaml", *arguments)
    until(lambda: [run.counts for run in RunStore().runs(limit=1)] == [{"passed": 3}])
    until(lambda: calls()[-1][0] == "3")
    return process


def interrupted_run(**options):
    def interrupt(trial, done, total):
        if done == 3:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        run_suite("s.yaml", progress=interrupt, **options)


@pytest.mark.parametrize(("how", "code"), [(signal.SIGINT, 130), (signal.SIGKILL, -9)])
def test_a_stopped_run_keeps_its_results_fails_the_gate_and_resumes(cli, start, how, code):
    run_suite("s.yaml", save="r.json")
    Path("calls").unlink()
    process = stuck_run(start, "--save", "r.json")
    process.send_signal(how)
    assert process.wait(60) == code
    until(lambda: not is_running(calls()[-1][1]))
    # The earlier run's green report must not be what the gate reads.
    assert "unfinished" in cli("gate", "r.json", "--min-pass-rate", "0", code=1).stdout
    assert not gate("2", min_pass_rate=0)

    Path("hold").unlink()
    cli("run", "s.yaml", "--resume", "--save", "r.json")
    assert [n for n, _ in calls()] == list("0123345")
    assert [trial.case for trial in load_report("r.json").trials] == [f"c{n}" for n in range(6)]
    assert gate("r.json")
    assert "no unfinished run" in cli("run", "s.yaml", "--resume", code=2).stderr


def test_a_run_that_is_still_going_cannot_be_resumed(start):
    stuck_run(start)
    with pytest.raises(CasewrightError, match="still going"):
        run_suite("s.yaml", resume=True)


def test_resuming_takes_up_the_settings_of_the_run():
    interrupted_run(repetitions=2, model="m", name="nightly")
    report = run_suite("s.yaml", resume=True)
    assert (report.run.name, report.run.model, report.summary.passed) == ("nightly", "m", 12)


@pytest.mark.parametrize("what", ["suite", "model", "git commit", "number of repetitions"])
def test_resuming_is_refused_after_a_change(write, what):
    git("init", "-q"), git("commit", "-q", "--allow-empty", "-m", "one")
    interrupted_run(model="m")
    if what == "suite":
        write("s.yaml", SUITE.replace("equals: 5", "equals: 6"))
    elif what == "git commit":
        git("commit", "-q", "--allow-empty", "-m", "two")
    options = {"model": {"model": "other"}, "number of repetitions": {"repetitions": 2}}
    with pytest.raises(CasewrightError, match=f"the {what} has changed"):
        run_suite("s.yaml", resume=True, **options.get(what, {}))


def test_a_run_records_where_it_came_from_and_git_ignores_the_history(cli, monkeypatch):
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")
    git("init", "-q"), git("add", "."), git("commit", "-q", "-m", "one")
    cli("run", "s.yaml", "--name", "main", "--model", "m", "--config", "prompt=v1")
    [stored] = json.loads(cli("runs", "--json").stdout)["runs"]
    assert (
        stored["suite"]["hash"]
        == json.loads(cli("check", "s.yaml", "--json").stdout)["suite"]["hash"]
    )
    assert (
        stored["run"].items()
        >= {
            "name": "main",
            "git_sha": git("rev-parse", "HEAD"),
            "git_dirty": False,
            "model": "m",
            "config": {"prompt": "v1"},
            "complete": True,
        }.items()
    )
    assert git("status", "--porcelain") == "?? calls"
    assert "agent  4" in cli("runs", "main", "--case", "c4").stdout
    assert "did you mean 'main'" in cli("runs", "mian", code=2).stderr


def test_a_suite_has_one_baseline_and_it_is_a_finished_run(cli):
    with RunStore() as store:
        for name in ("old", "new"):
            run_suite("s.yaml", name=name)
            store.set_baseline(name)
        assert [stored.run.name for stored in store.baselines()] == ["new"]
        cli("baseline", "old")
        assert store.baseline("s").run.name == "old"
        interrupted_run(name="half")
        assert "unfinished" in cli("baseline", "half", code=2).stderr
        cli("baseline", "--clear", "--suite", "s")
        assert store.baseline("s") is None


def test_runs_that_start_together_share_a_new_store(start):
    processes = [start("run", "s.yaml", "--repetitions", 10, "--concurrency", 2) for _ in range(4)]
    assert [process.wait(120) for process in processes] == [0] * 4
    assert [stored.counts for stored in RunStore().runs()] == [{"passed": 60}] * 4


def test_a_reader_that_holds_a_transaction_does_not_stop_a_run():
    run_suite("s.yaml", run_history="runs.db")
    reader = sqlite3.connect("runs.db")
    reader.execute("BEGIN").execute("SELECT * FROM trials").fetchone()
    report = run_suite("s.yaml", run_history="runs.db")
    assert RunStore("runs.db").report(2) == report
    assert reader.execute("PRAGMA journal_mode").fetchone() == ("wal",)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda: Path("runs.db").write_bytes(os.urandom(9000)), "move the file away"),
        (lambda: sqlite3.connect("runs.db").execute("PRAGMA user_version = 99"), "upgrade"),
        (lambda: sqlite3.connect("runs.db").execute("PRAGMA application_id = 1"), "not a run"),
    ],
)
def test_a_history_that_cannot_be_used_says_why(damage, message):
    suite = Suite(name="s", agent=str, cases=[{"id": "a", "input": 1}])
    run_suite(suite, run_history="runs.db")
    damage()
    with pytest.raises(CasewrightError, match=message):
        run_suite(suite, run_history="runs.db")
