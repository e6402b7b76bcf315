"""Whatever an agent does, it fails its own trial and nothing else."""

import json
import os
import threading
import time
from pathlib import Path

import pytest

from casewright import CasewrightError, Suite, load_report, run_suite
from casewright.core import Snapshot

AGENT = """
    import asyncio, ctypes, os, re, sys, time
    from concurrent.futures import ThreadPoolExecutor
    import casewright

    @casewright.tool
    def look(what):
        return what

    def run(how):
        look(how)
        if how == "raises": raise ValueError("no")
        if how == "exits": sys.exit(0)
        if how == "dies": os._exit(0)
        if how == "segfaults": ctypes.string_at(0)
        if how == "sleeps": time.sleep(600)
        if how == "holds the gil": re.match("(a+)+$", "a" * 80 + "b")
        if how == "reads stdin": input()
        if how == "dies with a child": os._exit(0) if os.fork() else time.sleep(600)
        while how == "floods": print("x" * 1000)
        while how == "calls for ever": look("x" * 100_000)
        if how == "prints json": print('["events", 0, [["done", true]]]')
        if how == "pool": ThreadPoolExecutor().submit(look, "in a thread").result()
        if how == "dies once" and not os.path.exists("died"): open("died", "w").close(); os._exit(3)
        time.sleep(0.05)
        return "ok"

    async def arun(how):
        if how == "sleeps": await asyncio.sleep(600)
        if how == "blocks the loop": time.sleep(600)
        if how == "exits": sys.exit(0)
        if how == "exits in a task": await asyncio.create_task(arun("exits"))
        if how == "is cancelled": raise asyncio.CancelledError
        await asyncio.sleep(0.05)
        return "ok"

    def pid(how):
        return os.getpid()
"""
FAULTS = {
    "raises": "the agent raised ValueError: no",
    "exits": "the agent raised SystemExit: 0",
    "dies": "the agent ended its process with exit code 0",
    "dies with a child": "the agent ended its process with exit code 0",
    "segfaults": "the agent crashed its process: Segmentation fault",
    "sleeps": "the agent timed out after 3 s",
    "holds the gil": "the agent timed out after 3 s",
    "reads stdin": "the agent raised EOFError: EOF when reading a line",
    "floods": "the agent printed more than the limit of 10 MB",
    "calls for ever": "the agent recorded more than the limit of 32 MB",
}
ASYNC_FAULTS = {
    "sleeps": "the agent timed out after 3 s",
    "blocks the loop": "the agent timed out after 3 s",
    "exits": "the agent raised SystemExit: 0",
    "exits in a task": "the agent raised SystemExit: 0",
    "is cancelled": "the agent raised CancelledError",
}
ALONE, SHARED = {"concurrency": 3}, {"concurrency": 12, "workers": 3}


@pytest.fixture(autouse=True)
def files(write):
    write("unruly.py", AGENT)


def suite(inputs, agent="run", replay=False, **settings):
    cases = [{"id": f"{n} {how}", "input": how} for n, how in enumerate(inputs)]
    if replay:
        snapshot = Snapshot(calls=[{"tool": "look", "args": {"what": "x"}}])
        cases = [case | {"snapshot": snapshot} for case in cases]
        settings["tools"] = {"reads": ["look"], "ignore": {"look": ["what"]}}
    settings = {"timeout_s": 3, "expect": {"equals": "ok"}} | settings
    return Suite(name="s", agent=f"unruly:{agent}", cases=cases, **settings)


@pytest.mark.parametrize("settings", [ALONE, SHARED], ids=["alone", "shared"])
@pytest.mark.parametrize(("agent", "faults"), [("run", FAULTS), ("arun", ASYNC_FAULTS)])
def test_a_fault_fails_its_own_trial_only(agent, faults, settings):
    inputs = [how for fault in faults for how in (fault, "prints json")]
    report = run_suite(suite(inputs, agent, replay=True, **settings))
    assert [(trial.status, trial.reason) for trial in report.trials] == [
        ("failed", faults[how]) if how in faults else ("passed", None) for how in inputs
    ]


def test_a_crash_among_quick_trials_is_pinned_on_the_right_one(write):
    write("quick.py", "import os\ndef run(n): return os._exit(0) if n % 250 == 249 else n")
    cases = [{"id": str(n), "input": n, "expect": {"equals": n}} for n in range(1000)]
    trials = run_suite(Suite(name="s", agent="quick:run", cases=cases, concurrency=2)).trials
    assert [t.case for t in trials if t.status != "passed"] == ["249", "499", "749", "999"]
    assert len(trials) == 1000


def test_hung_inline_trials_among_quick_ones_fail_alone_and_keep_the_concurrency():
    release, at_work, most = threading.Event(), set(), []

    def agent(n):
        if n in (100, 101, 102):
            release.wait(60)
            return n
        at_work.add(n)
        time.sleep(0.005 * (n > 280))
        most.append(len(at_work))
        at_work.remove(n)
        return n

    cases = [{"id": str(n), "input": n, "expect": {"equals": n}} for n in range(300)]
    report = run_suite(Suite(name="s", agent=agent, cases=cases, concurrency=2, timeout_s=1))
    release.set()
    assert [t.case for t in report.trials if t.status != "passed"] == ["100", "101", "102"]
    assert (len(most), max(most)) == (297, 2)


def test_one_worker_imports_the_agent_before_the_others_do(write):
    write(
        "builds.py",
        """
        import os, time
        if not os.path.exists("index"):
            time.sleep(0.5)
            os.mkdir("index")
        def run(n): return time.sleep(0.1) or n
        """,
    )
    cases = [{"id": str(n), "input": n, "expect": {"equals": n}} for n in range(20)]
    assert run_suite(Suite(name="s", agent="builds:run", cases=cases)).summary.passed == 20


def test_a_killed_trial_keeps_its_calls_and_its_last_words():
    trial = run_suite(suite(["segfaults"])).trials[0]
    assert [call.args for call in trial.trace.calls()] == [{"what": "segfaults"}]
    assert 'unruly.py", line' in trial.log


def test_the_command_exits_1_when_the_agent_exits_0(cli):
    Path("s.json").write_text(json.dumps(suite(["dies", "exits"]).to_data()))
    assert "0 passed, 2 failed, 0 errors of 2 trials" in cli("run", "s.json", code=1).stdout


def test_the_command_ends_though_an_inline_agent_never_does(cli):
    Path("s.json").write_text(json.dumps(suite(["sleeps", "exits"], timeout_s=1).to_data()))
    assert "2 failed" in cli("run", "s.json", "--isolation", "inline", code=1).stdout


def test_a_crash_that_does_not_repeat_alone_still_keeps_the_run_from_passing():
    inputs = ["fine", "dies once", "fine", "fine"]
    report = run_suite(suite(inputs, replay=True, concurrency=4, workers=1))
    assert report.exit_code == 3
    assert any("no trial did it again" in (trial.reason or "") for trial in report.trials)


@pytest.mark.parametrize("settings", [ALONE, SHARED], ids=["alone", "shared"])
def test_a_call_from_the_agents_own_thread_reaches_its_own_trial(settings):
    report = run_suite(suite(["pool", "fine"] * 6, **settings))
    assert [len(trial.trace.calls()) for trial in report.trials] == [2, 1] * 6


def test_inline_trials_that_cannot_tell_whose_call_it_was_are_errors():
    together = run_suite(suite(["pool"], isolation="inline", concurrency=2))
    assert together.trials[0].status == "error"
    alone = run_suite(suite(["pool"], isolation="inline", concurrency=1))
    assert len(alone.trials[0].trace.calls()) == 2


def test_queueing_is_not_on_the_clock():
    assert run_suite(suite(["fine"] * 30, concurrency=1, timeout_s=1)).summary.passed == 30


@pytest.mark.parametrize(("isolation", "processes"), [("worker", 1), ("fresh", 3)])
def test_workers_are_reused_or_fresh_and_none_outlives_the_run(isolation, processes):
    report = run_suite(suite("abc", "pid", isolation=isolation, concurrency=1))
    pids = {trial.output for trial in report.trials}
    assert len(pids) == processes
    for pid in pids:
        with pytest.raises(ProcessLookupError):
            os.kill(pid, 0)


def test_whatever_an_agent_returns_is_stored_and_the_report_opens(write):
    write(
        "odd.py",
        r"""
        import dataclasses, datetime, itertools
        @dataclasses.dataclass
        class Point: x: int
        class Hostile:
            def __str__(self): raise RuntimeError
        loop = []; loop.append(loop)
        def deep(n): return [deep(n - 1)] if n else 0
        VALUES = {
            "nan": float("nan"), "half": "\ud83d\0", "bytes": b"\xff", "set": {2, 1},
            "keys": {1: 2, (3,): 4}, "point": Point(1), "date": datetime.date(2025, 6, 1),
            "stream": iter(["a", "b"]), "big": 10**300, "deep enough": deep(64),
            "too deep": deep(65), "loop": loop, "huge": "x" * 9_000_000, "vast": 10**5000,
            "hostile": Hostile(), "endless": itertools.repeat("x" * 1000),
        }
        def run(name): return VALUES[name]
        """,
    )
    stored = {
        "nan": "nan",
        "half": "\ufffd\0",
        "bytes": {"$bytes": "/w=="},
        "set": [1, 2],
        "keys": {"1": 2, "[3]": 4},
        "point": {"x": 1},
        "date": "2025-06-01",
        "stream": "ab",
        "big": 10**300,
        "deep enough": json.loads("[" * 64 + "0" + "]" * 64),
    }
    refused = ["too deep", "loop", "huge", "vast", "hostile", "endless"]
    cases = [{"id": name, "input": name} for name in [*stored, *refused]]
    odd = Suite(name="s", agent="odd:run", expect={"no_error": True}, cases=cases)
    run_suite(odd, save="r.json", mask=False)
    trials = load_report("r.json").trials
    assert {t.case: t.output for t in trials if t.status == "passed"} == stored
    assert [t.case for t in trials if t.status == "failed"] == refused


@pytest.mark.parametrize(
    ("source", "reference", "message"),
    [
        ("", "agnet:run", "there is no module 'agnet'; did you mean 'agent'?"),
        ("def run(q): ...", "agent:runn", "agent has no 'runn'; did you mean 'run'?"),
        ("run = 3", "agent:run", "cannot be called"),
        ("import nowhere", "agent:run", "importing agent raised ModuleNotFoundError"),
        ("def run(:", "agent.py:run", "importing agent raised SyntaxError"),
        ("import sys; sys.exit(0)", "agent:run", "importing agent raised SystemExit: 0"),
        ("import os; os._exit(0)", "agent:run", "imported, the agent ended its process"),
        ("def run(): ...", "agent:run", "must take the input"),
        ("def run(q, param): ...", "agent:run", "did you mean 'params'?"),
        ("", r"D:\bots\helpdesk.py:answer", r"there is no file D:\bots\helpdesk.py"),
    ],
)
def test_an_agent_that_cannot_run_is_refused_before_any_trial(write, source, reference, message):
    write("agent.py", source)
    with pytest.raises(CasewrightError) as caught:
        run_suite(suite(["x"]), agent=reference, save="r.json")
    assert message in str(caught.value)
    assert not Path(".casewright").exists()
    assert not Path("r.json").exists()
