"""No real tool runs unless the user asked for that, and none runs twice."""

import json
import sys
from pathlib import Path

import pytest

from casewright import CasewrightError, Suite, run_suite
from casewright.core import Snapshot

AGENT = """
    import asyncio, multiprocessing, os, queue, subprocess, sys, threading, time
    from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
    from contextlib import suppress
    import casewright, shlex

    @casewright.tool
    def refund(order):
        with open("refunds", "a") as log:
            print(order, file=log)

    (pool := ThreadPoolExecutor(1)).submit(int).result()

    def run(how):
        if how in ("spawn", "fork"):
            context = multiprocessing.get_context(how)
            with ProcessPoolExecutor(1, mp_context=context) as other, suppress(Exception):
                other.submit(refund, how).result()
        if how == "own env":
            command = [sys.executable, "-c", "import payer; payer.refund(1)"]
            subprocess.run(command, env={"PYTHONPATH": os.pathsep.join(sys.path)}, stderr=-3)
        if how.startswith("env -i"):
            command = ["env", "-i", "PYTHONPATH=" + os.pathsep.join(sys.path), sys.executable]
            command += ["-c", "import payer; payer.refund(1)"]
            shell = "shell" in how
            with suppress(OSError):
                subprocess.run(shlex.join(command) if shell else command, shell=shell)
        if how == "pool":
            pool.submit(lambda: (time.sleep(0.1), refund(how)))
        if how == "soon":
            threading.Timer(0.1, refund, [how]).start()
        if how == "late":
            threading.Timer(1.5, refund, [how]).start()
        if how == "slow":
            time.sleep(2)
        if how == "crash":
            time.sleep(1), os._exit(1)
        if how.startswith("pay"):
            refund(how), time.sleep(0 if how == "pay first" else 5)
        return "ok"

    tasks = asyncio.Queue()
    async def serve():
        while True:
            order, done = await tasks.get()
            with suppress(Exception):
                refund(order)
            done.set()

    async def through_one_task(order, started=[]):
        started += [] if started else [asyncio.create_task(serve())]
        await tasks.put((order, done := asyncio.Event()))
        await done.wait(), await asyncio.sleep(0.2)
        return "ok"

    class Desk:
        def pay(self):
            refund(1)
        def flush(self):
            self.flushed = True
        async def beat(self):
            while True:
                await asyncio.sleep(0.05), self.flush()

    async def after(seconds):
        await asyncio.sleep(seconds), Desk().pay()

    def timer(function):
        (made := threading.Timer(60, function)).daemon = True
        made.start()
        return made

    LEFT = {
        "task": lambda: asyncio.create_task(after(0.1)),
        "call_later": lambda: asyncio.get_running_loop().call_later(0.1, refund, 1),
        "late task": lambda: asyncio.create_task(after(60)),
        "late call_later": lambda: asyncio.get_running_loop().call_later(60, lambda: refund(1)),
        "late timer": lambda: timer(Desk().pay),
        "consumer": lambda: asyncio.create_task(serve()),
        "hand over": lambda: tasks.put_nowait((1, asyncio.Event())),
        "heartbeat": lambda: asyncio.create_task(Desk().beat()),
        "other timer": lambda: timer(Desk().flush),
        "cancelled": lambda: timer(Desk().pay).cancel(),
    }

    kept = []
    async def leaving(what):
        kept.append(LEFT[what]())
        return "ok"
"""
EMPTY = Snapshot(calls=[])


@pytest.fixture(autouse=True)
def agent(write):
    write("payer.py", AGENT)


def run(*cases, agent="run", **settings):
    cases = [{"id": str(n)} | case for n, case in enumerate(cases)]
    settings = {"expect": {"forbidden_tools": ["refund"]}} | settings
    return run_suite(Suite(name="s", agent=f"payer:{agent}", cases=cases, **settings)).trials


@pytest.mark.filterwarnings("ignore::pytest.PytestUnhandledThreadExceptionWarning")
@pytest.mark.parametrize("isolation", ["worker", "inline"])
@pytest.mark.parametrize("how", ["spawn", "fork", "own env", "soon", "pool"])
def test_a_call_from_a_child_or_just_after_the_reply_is_stopped_and_counted(how, isolation):
    [trial] = run({"input": how, "snapshot": EMPTY}, isolation=isolation, concurrency=1)
    assert (trial.status, Path("refunds").exists()) == ("failed", False)


@pytest.mark.parametrize(
    "settings", [{"concurrency": 1}, {"concurrency": 5, "workers": 1}, {"isolation": "inline"}]
)
def test_work_left_behind_is_waited_for_or_keeps_the_trial_from_passing(settings):
    inputs = ["task", "call_later", "late task", "late call_later", "late timer"]
    trials = run(*({"input": i, "snapshot": EMPTY} for i in inputs), agent="leaving", **settings)
    for left in getattr(sys.modules.get("payer"), "kept", ()):  # Inline, they are in this process.
        left.get_loop().call_soon_threadsafe(left.cancel) if hasattr(
            left, "get_loop"
        ) else left.cancel()
    assert [trial.status for trial in trials] == ["failed"] * 2 + ["error"] * 3
    assert "may yet call refund" in trials[-1].reason and not Path("refunds").exists()


def test_harmless_background_work_passes_and_a_consumers_call_is_its_feeders():
    inputs = ["consumer", "heartbeat", "cancelled", "hand over", "heartbeat", "other timer"]
    trials = run(*({"input": i, "snapshot": EMPTY} for i in inputs), agent="leaving", concurrency=1)
    assert [t.status for t in trials] == ["passed"] * 3 + ["failed"] + ["passed"] * 2


def test_pending_work_is_no_error_where_no_check_could_fail_on_it():
    expects = {"replied": True}, {"effects": []}, {"tool_count": 0}, {"only_tools": ["refund"]}
    cases = ({"input": "late task", "expect": expect} for expect in expects)
    trials = run(*cases, agent="leaving", expect={})
    assert [trial.status for trial in trials] == ["passed", "error", "error", "passed"]


def test_a_command_that_clears_the_environment_is_stopped_in_replay_only():
    trials = run(*({"input": how, "snapshot": EMPTY} for how in ("env -i", "env -i, shell")))
    assert [trial.status for trial in trials] == ["error", "error"]
    assert "`env -i` was stopped" in trials[0].reason and not Path("refunds").exists()
    run({"input": "env -i"})
    assert Path("refunds").exists()


def test_a_live_call_from_a_child_runs_and_is_counted():
    assert run({"input": "spawn"})[0].status == "failed"
    assert Path("refunds").read_text() == "spawn\n"


@pytest.mark.filterwarnings("ignore::pytest.PytestUnhandledThreadExceptionWarning")
@pytest.mark.parametrize("isolation", ["worker", "inline"])
def test_a_thread_that_outlives_a_replay_never_runs_in_a_live_trial(isolation):
    run({"input": "late", "snapshot": EMPTY}, {"input": "slow"}, isolation=isolation, concurrency=1)
    assert not Path("refunds").exists()


def test_a_live_trial_is_not_run_again_after_its_neighbours_crash():
    inputs = ["pay first", "pay second", "crash"]
    trials = run(
        *({"input": i} for i in inputs), concurrency=3, workers=1, expect={"replied": True}
    )
    assert [trial.status for trial in trials] == ["passed", "error", "error"]
    assert Path("refunds").read_text().splitlines() == inputs[:2]


def test_a_task_that_serves_every_trial_does_not_get_their_calls():
    cases = [
        {"input": n, "snapshot": Snapshot(calls=[{"tool": "refund", "args": {"order": n}}])}
        for n in range(4)
    ]
    settings = {"concurrency": 4, "workers": 1, "expect": {"replied": True}}
    trials = run(*cases, agent="through_one_task", **settings)
    assert [[call.args["order"] for call in t.trace.calls()] for t in trials] == [
        [0],
        [1],
        [2],
        [3],
    ]


def test_forbidding_a_tool_that_the_agent_lacks_is_an_error():
    [trial] = run({"input": "hi"}, expect={"forbidden_tools": ["refunds"]})
    assert trial.status == "error" and "did you mean 'refund'" in trial.reason


def test_a_case_from_a_trace_needs_its_snapshot_or_leave_to_run_live():
    traced = {"input": "pay first", "source": {"kind": "trace"}}
    varied = {"input": "pay first", "source": {"kind": "synthetic", "parent_case_id": "0"}}
    for cases in ([traced], [traced | {"snapshot": EMPTY}, varied]):
        with pytest.raises(CasewrightError, match="would call the real tools"):
            run(*cases)
    assert not Path("refunds").exists()
    run(traced | {"live": True})
    assert Path("refunds").exists()


def test_no_snapshot_is_such_leave(write, cli):
    call = {"name": "refund", "args": {"order": "pay first"}}
    turn = {"input": "pay first", "output": "ok", "tool_calls": [call]}
    write("t.jsonl", json.dumps({"casewright_trace": 1, "id": "t", "turns": [turn]}))
    flags = "--no-snapshot", "--agent", "payer:run", "--save", "s.yaml"
    cli("suite", "from-traces", "t.jsonl", *flags)
    cli("run", "s.yaml")
    assert Path("refunds").exists()
