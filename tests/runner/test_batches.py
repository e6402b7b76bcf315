"""A worker gets quick trials several at a time, and each still answers only for itself."""

import time
from pathlib import Path

import pytest

from casewright import Suite, run_suite
from casewright.runner.pools.worker_process import WorkerProcess

AGENT = """
import os, stat, threading, time
import casewright

@casewright.tool(kind="read")
def look(): return 1

def run(text):
    with open("calls", "a") as calls:
        calls.write(f"{text} {os.getpid()}\\n")
    print("printed by", text)
    if text == "exit":
        look()
        os._exit(3)
    if text.startswith("real"):
        look()
    if text == "raise":
        raise ValueError(text)
    if text == "hang":
        time.sleep(60)
    if text == "linger":
        threading.Timer(60, look).start()
    if text == "scribble":
        for descriptor in range(3, 100):
            if os.path.exists(path := f"/dev/fd/{descriptor}"):
                if stat.S_ISSOCK(os.stat(path).st_mode):
                    os.write(descriptor, b"nonsense\\n")
    return text
"""


@pytest.fixture(autouse=True)
def batched(write, monkeypatch):
    """The ids of the cases that were sent behind another."""
    write("quick_agent.py", AGENT)
    ids, add = [], WorkerProcess.add_to_batch

    def noting(worker, attempt):
        ids.append(attempt.job.case_id)
        add(worker, attempt)

    monkeypatch.setattr(WorkerProcess, "add_to_batch", noting)
    yield ids
    assert ids


def among_quick_ones(*texts):
    rounds = enumerate([*texts, "last"])
    return [each for n, text in rounds for each in (*(f"q{n}-{i}" for i in range(40)), text)]


def run(texts, stubbed=(), progress=None, **settings):
    cases = [
        {"id": text, "input": text, "expect": {"equals": text}}
        | ({"stubs": [{"tool": "look", "result": 2}]} if text in stubbed else {})
        for text in texts
    ]
    suite = Suite(name="s", agent="quick_agent:run", cases=cases, **settings)
    return {trial.case: trial for trial in run_suite(suite, progress=progress).trials}


def calls():
    return [line.split() for line in Path("calls").read_text().splitlines()]


@pytest.mark.parametrize("concurrency", [1, 3])
def test_a_fault_is_charged_to_its_own_trial_and_none_runs_twice(concurrency):
    texts = among_quick_ones("exit", "raise", "hang")
    trials = run(texts, concurrency=concurrency, timeout_s=2)
    failed = {id: trial for id, trial in trials.items() if trial.status != "passed"}
    assert {id: trial.reason for id, trial in failed.items()} == {
        "exit": "the agent ended its process with exit code 3",
        "raise": "the agent raised ValueError: raise",
        "hang": "the agent timed out after 2 s",
    }
    for id, trial in failed.items():
        assert [line for line in trial.log.split("\n") if "printed" in line] == [f"printed by {id}"]
    assert [call.name for call in failed["exit"].trace.calls()] == ["look"]
    assert sorted(text for text, _ in calls()) == sorted(texts)


def test_one_at_a_time_keeps_the_order_and_replay_has_its_own_worker():
    texts = among_quick_ones("a", "b")
    stubbed = {"a", *texts[50:70]}
    assert {trial.status for trial in run(texts, stubbed, concurrency=1).values()} == {"passed"}
    assert [text for text, _ in calls()] == texts
    replaying = {process for text, process in calls() if text in stubbed}
    assert replaying.isdisjoint(process for text, process in calls() if text not in stubbed)


def test_no_trial_follows_one_that_left_work_running():
    texts = among_quick_ones("linger")
    run(texts, concurrency=1)
    processes = dict(calls())
    assert processes["q1-0"] != processes["linger"] == processes["q0-39"]


def test_a_trial_that_began_before_its_worker_was_killed_is_not_run_again():
    def lag(trial, done, total):  # The worker is through its batch before the runner looks.
        time.sleep(0.005)

    texts = among_quick_ones("scribble")
    trials = run(texts, progress=lag, concurrency=1)
    assert trials.pop("scribble").reason == "the agent wrote to the runner's private socket"
    assert len(dict(calls())) == len(calls())
    for trial in trials.values():
        assert trial.status == "passed" or (trial.status, trial.obstacle.decisive) == (
            "error",
            True,
        )


def test_a_worker_does_not_run_ahead_through_trials_that_use_real_tools():
    def interrupt(trial, done, total):
        if trial.case == "q0-39":
            time.sleep(0.3)
            raise KeyboardInterrupt

    texts = [*among_quick_ones(), *(f"real-{n}" for n in range(30))]
    with pytest.raises(KeyboardInterrupt):
        run(texts, progress=interrupt, concurrency=1)
    assert sum(text.startswith("real") for text, _ in calls()) <= 1
