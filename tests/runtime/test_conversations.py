import asyncio
import threading
from pathlib import Path

import pytest

import casewright
from casewright import CasewrightError, Selection, Suite, arun_suite, run_suite


@casewright.tool
def find_order(order_id, full=False):
    return {"id": order_id}


def one(agent, case=None, **settings):
    case = {"id": "a", "input": "q"} if case is None else {"id": "a", **case}
    settings = {"expect": {"no_error": True}} | settings
    return run_suite(Suite(name="s", agent=agent, cases=[case], **settings), run_history=False)


def test_an_agent_is_given_history_sessions_and_params():
    def agent(text, history, session_id, params):
        seen = {"history": [m["content"] for m in history], "params": dict(params)}
        sessions.append(session_id)
        history.clear(), params.clear()
        return seen if text == "show" else text.upper()

    sessions = []
    case = {
        "history": [{"role": "user", "content": "given"}],
        "params": {"a": 1, "b": 1},
        "turns": [
            {"input": "hi"},
            {"input": "show", "params": {"b": 2}},
            {"input": "show", "new_session": True},
        ],
    }
    assert one(agent, case).trials[0].trace.replies == [
        "HI",
        {"history": ["given", "hi", "HI"], "params": {"a": 1, "b": 2}},
        {"history": [], "params": {"a": 1, "b": 1}},
    ]
    assert sessions[0] == sessions[1] != sessions[2]


def test_a_check_on_a_turn_sees_that_turn_alone():
    case = {
        "turns": [
            {"input": "A", "expect": {"tool_args": {"find_order": {"order_id": "A"}}}},
            {"input": "B", "expect": {"tool_args": {"find_order": {"order_id": "A"}}}},
        ],
        "expect": {"tools": ["find_order", "find_order"]},
    }
    checks = one(lambda text: find_order(text), case, expect={}).trials[0].checks
    assert [(c.turn, c.status) for c in checks] == [(1, "passed"), (2, "failed"), (None, "passed")]


def test_a_case_replaces_or_drops_the_suites_checks_by_name():
    shared = {"contains": "x", "equals": "x", "no_error": True}
    case = {"input": "q", "expect": {"contains": "q"}, "without": ["equals"]}
    trial = one(lambda text: text, case, expect=shared).trials[0]
    assert (trial.status, [c.name for c in trial.checks]) == ("passed", ["contains", "no_error"])


def test_half_a_conversation_passes_no_check():
    case = {"turns": [{"input": 1, "expect": {"equals": 1}}, {"input": 0}]}
    trial = one(lambda n: 1 // n, case, expect={"max_turns": 5}).trials[0]
    assert (trial.status, [c.status for c in trial.checks]) == ("failed", ["passed", "error"])


def test_a_case_that_checks_nothing_cannot_pass():
    trial = one(str, expect={}).trials[0]
    assert (trial.status, trial.reason) == ("error", "this case checks nothing, so it cannot pass")


def test_the_model_is_the_arguments_then_the_suites_then_the_environments(monkeypatch):
    suite = Suite(
        name="s",
        agent=lambda text, model="own": model,
        cases=[{"id": "a", "input": 1, "expect": {"no_error": True}}],
    )
    assert run_suite(suite).trials[0].output == "own"
    monkeypatch.setenv("CASEWRIGHT_MODEL", "env")
    assert run_suite(suite).trials[0].output == "env"
    assert run_suite(suite.replace(model="suite")).trials[0].output == "suite"
    report = run_suite(suite.replace(model="suite"), model="argument")
    assert report.trials[0].output == report.run.model == "argument"


def test_another_agents_tools_do_not_make_this_ones_calls_visible():
    def with_tools(text):
        return find_order(text) if text == "never" else "ok"

    expect = {"forbidden_tools": ["find_order"]}
    assert one(lambda text: "ok", expect=expect).trials[0].status == "error"
    assert one(with_tools, expect=expect).trials[0].status == "passed"


def test_what_an_agent_will_never_be_given_is_pointed_out():
    report = one(lambda text: text, {"input": 1, "params": {"a": 1}}, model="m")
    assert [warning.split()[:2] for warning in report.run.warnings] == [
        ["the", "model"],
        ["`params`", "is"],
    ]


def test_calls_and_usage_are_recorded_and_priced():
    def agent(text):
        find_order("B204")
        casewright.record_call("search", {"q": "x"}, error=TimeoutError("slow"))
        casewright.record_usage(input_tokens=1000, output_tokens=100, model="openai:gpt-4o-mini")
        casewright.record_usage(input_tokens=1, output_tokens=1, cost_usd=0.5)

    trace = one(agent).trials[0].trace
    assert [(c.name, c.args, c.result, c.error) for c in trace.calls()] == [
        ("find_order", {"order_id": "B204", "full": False}, {"id": "B204"}, None),
        ("search", {"q": "x"}, None, "TimeoutError: slow"),
    ]
    assert (trace.steps, trace.tokens, trace.cost_usd) == (2, 1102, 0.50021)
    assert trace.metadata | {"run": 0} == {"suite": "s", "run": 0, "case_id": "a", "repetition": 0}


@pytest.mark.parametrize("usage", [{"model": "my-llama"}, {"input_tokens": "many"}])
def test_a_cost_that_cannot_be_worked_out_is_unknown(usage):
    usage = {"input_tokens": 5, "output_tokens": 5, "model": "gpt-4o"} | usage
    report = one(lambda text: casewright.record_usage(**usage), expect={"max_cost_usd": 1})
    assert report.trials[0].status == "error"


def test_outside_a_trial_nothing_is_touched():
    casewright.record_call("x")
    casewright.record_usage(input_tokens=1)
    assert find_order("B204") == {"id": "B204"}
    assert list(Path().iterdir()) == []


def cases(number):
    return [{"id": str(n), "input": n, "expect": {"equals": n}} for n in range(number)]


def test_exactly_concurrency_trials_run_at_once():
    barrier, lock, running, peak = threading.Barrier(5), threading.Lock(), set(), []

    def agent(n):
        with lock:
            running.add(n), peak.append(len(running))
        barrier.wait(20)
        running.discard(n)
        return n

    report = run_suite(Suite(name="s", agent=agent, cases=cases(20)), concurrency=5)
    assert (report.summary.passed, max(peak)) == (20, 5)


def test_progress_hears_of_every_trial_and_disabled_cases_are_not_counted():
    heard = []
    suite = Suite(name="s", agent=int, cases=[*cases(2), {"id": "x", "input": 1, "disabled": True}])
    report = run_suite(suite, repetitions=2, progress=lambda trial, *counts: heard.append(counts))
    assert heard == [(n, 5) for n in range(1, 6)]
    assert (report.summary.passed, report.summary.skipped, report.summary.pass_rate) == (4, 1, 1)
    with pytest.raises(CasewrightError, match="nothing would be evaluated"):
        run_suite(suite, select=Selection(cases="x"))


def test_both_entry_points_work_inside_a_running_loop():
    async def agent(n):
        loops.add(asyncio.get_running_loop())
        await asyncio.to_thread(find_order, n)
        return n

    async def notebook():
        suite = Suite(name="s", agent=agent, expect={"tools": "find_order"}, cases=cases(6))
        assert (await arun_suite(suite)).summary.passed == 6
        assert loops == {asyncio.get_running_loop()}
        assert run_suite(suite).summary.passed == run_suite(suite).summary.passed == 6
        assert len(loops) == 2

    loops = set()
    asyncio.run(notebook())


def test_a_late_answer_changes_nothing_and_reaches_no_tool():
    def agent(text):
        release.wait(20)
        try:
            return find_order("late")
        except RuntimeError:
            refused.set()

    release, refused = threading.Event(), threading.Event()
    [trial] = one(agent, timeout_s=0.1).trials
    release.set()
    assert refused.wait(20)
    assert (trial.status, trial.trace.seen_calls) == ("failed", [])


HOOKS = """
    import os, time, casewright
    def note(text): open("notes", "a").write(text + " ")
    @casewright.tool
    def reset(): ...
    def before(case_id):
        note("setup"); reset()
        if case_id == "setup raises": raise OSError("no database")
        if case_id == "setup hangs": time.sleep(600)
    async def after(case_id):
        note("teardown")
        if case_id.startswith("teardown"): raise OSError("still there")
    def run(text):
        note("agent")
        if text == "agent dies": os._exit(1)
        return "wrong" if "wrong" in text else "ok"
"""


@pytest.mark.parametrize(
    ("id", "status", "reason", "notes"),
    [
        ("fine", "passed", None, "setup agent teardown"),
        ("setup raises", "error", "setup raised OSError: no database", "setup teardown"),
        ("setup hangs", "error", "setup timed out after 2 s", "setup teardown"),
        ("teardown", "error", "teardown raised OSError: still there", "setup agent teardown"),
        ("teardown, wrong", "failed", None, "setup agent teardown"),
        (
            "agent dies",
            "failed",
            "the agent ended its process with exit code 1",
            "setup agent teardown",
        ),
    ],
)
def test_hooks_run_around_each_trial(write, id, status, reason, notes):
    write("hooked.py", HOOKS)
    hooks = {"setup": "hooked:before", "teardown": "hooked:after", "timeout_s": 2}
    expect = {"equals": "ok", "forbidden_tools": "reset"}
    trial = one("hooked:run", {"id": id, "input": id}, expect=expect, **hooks).trials[0]
    assert (trial.status, trial.reason) == (status, reason)
    assert Path("notes").read_text().strip() == notes
