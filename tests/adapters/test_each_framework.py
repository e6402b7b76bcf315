import asyncio
import json
from pathlib import Path

import pytest
from adapters import shop
from adapters.builders import FRAMEWORKS, agent_of, as_shipped, installed
from adapters.shop import (
    ask,
    find_order,
    names,
    plan,
    play,
    record_and_replay,
    refund,
    save,
    track,
)
from model_server import ModelServer, Reply

import casewright
from casewright import instrument
from casewright.adapters.calls import batch_of, marked_kind, note_batch
from casewright.cases.recordings import order_of
from casewright.formats.traces import read_traces
from casewright.runtime.intercept.declarations import declared_tools, has_unknown_tools
from casewright.runtime.intercept.recorder import Recorder

TOOLS = [find_order, track, refund]
FIND = ["find_order", {"order_id": "B204"}]
TRACK = ["track", {"order_id": "B204"}]
REFUND = ["refund", {"order_id": "B204"}]


@pytest.mark.parametrize("how", ["sync", "wait", "stream"])
def test_a_recording_replays_on_changed_data_and_fails_when_a_tool_is_skipped(framework, url, how):
    question = plan([FIND, TRACK, ["find_order", {"order_id": "C17"}]])
    save(question, {"tools": ["find_order", "track"], "contains": ["shipped", "packed"]})

    for trial in record_and_replay(agent_of(framework, url, TOOLS, how)):
        calls = sorted((call.name, *call.args.items()) for call in trial.trace.calls())
        assert calls == [
            ("find_order", ("order_id", "B204")),
            ("find_order", ("order_id", "C17")),
            ("track", ("order_id", "B204")),
        ]
        steps = [(s.model, s.input_tokens, s.output_tokens) for s in trial.trace.seen_steps]
        assert steps == [("gpt-4o-mini", 100, 20), ("gpt-4o-mini", 200, 20)]
        assert trial.trace.seen_steps[0].cache_read_tokens == 40
        assert trial.trace.cost_usd > 0

    skipping = play(agent_of(framework, url, [find_order], how))
    assert skipping.status == "failed"
    assert "track" in next(c.reason for c in skipping.checks if c.name == "tools")


def test_the_model_is_told_the_same_with_the_line_as_without(framework, url):
    question = plan([FIND, TRACK, REFUND, ["find_order", {"order_id": "X"}]])
    plain = asyncio.run(framework.wait(framework.build(url, TOOLS), question))
    agent = agent_of(framework, url, TOOLS)
    assert asyncio.run(agent(question)) == plain
    assert not Path(".casewright").exists()
    save(question)
    assert record_and_replay(agent)[1].output == plain


def test_a_masked_recording_replays(framework, url):
    def profile(email: str) -> dict:
        """Look a customer up."""
        shop.RAN.append("profile")
        return {"email": email, "first_name": "Marisol", "plan": "gold"}

    agent = agent_of(framework, url, [profile])
    save(plan([["profile", {"email": "marisol.vega@fastmail.com"}]]), {"contains": ["gold"]})
    casewright.run_suite("suite.json", agent=agent, tools="record")
    trial = play(agent)
    assert (trial.status, shop.RAN) == ("passed", [])
    assert "marisol" not in trial.output.lower()


def test_an_exception_replays(framework, url):
    save(plan([["find_order", {"order_id": "D9"}]]), {"contains": ["no order is called D9"]})
    for trial in record_and_replay(agent_of(framework, url, TOOLS)):
        assert "no order is called D9" in trial.trace.calls()[0].error


@pytest.mark.parametrize("how", ["sync", "stream"])
def test_a_miss_is_an_error_though_the_framework_swallows_it(framework, url, how):
    save(plan([FIND, REFUND]))
    play(agent_of(framework, url, [find_order]), tools="record")
    trial = play(agent_of(framework, url, TOOLS, how))
    assert trial.status == "error"
    assert "no recording of refund" in trial.reason
    assert shop.RAN == []


def test_a_refused_read_is_a_tool_error_however_often_and_the_agent_goes_on(framework, url):
    agent = as_shipped(framework, url, [casewright.tool(find_order, kind="read")])
    save(plan([FIND]), {"contains": ["shipped"]})
    play(agent, tools="record")
    ask(plan(*([["find_order", {"order_id": f"Z{n}"}]] for n in range(3)), [FIND]))
    trial = play(agent)
    assert (trial.status, shop.RAN) == ("passed", []), trial.reason
    calls = [(call.kind, call.unrecorded) for call in trial.trace.calls()]
    assert calls == [("read", True)] * 3 + [("read", False)]
    assert "snapshot" not in trial.output


@pytest.mark.parametrize("inner", ["the same", "strands"])
def test_an_agent_that_a_tool_starts_needs_no_line_of_its_own(framework, url, inner):
    inner = framework if inner == "the same" else installed(inner)
    desk = inner.build(url, [])  # Loads the framework, as a module's imports do.

    async def ask_desk(question: str) -> str:
        """Ask the desk."""
        nonlocal desk
        desk = inner.build(url, [find_order])
        return await inner.wait(desk, question)

    question = plan([["ask_desk", {"question": plan([FIND])}]])
    save(question, {"contains": ["shipped"]}, tools={"live": ["ask_desk"]})
    agent = agent_of(framework, url, [ask_desk])
    for trial in record_and_replay(agent):
        assert (names(trial), trial.trace.steps) == (["ask_desk", "find_order"], 4)


def test_a_sub_agent_that_was_recorded_whole_replays_call_by_call(framework, url):
    desk = framework.build(url, [find_order])

    async def ask_desk(question: str) -> str:
        """Ask the desk."""
        getattr(desk, "messages", []).clear()
        return await framework.wait(desk, question)

    declared_tools.clear()
    instrument(framework.build(url, [ask_desk]))
    assert (declared_tools, has_unknown_tools()) == ({"ask_desk", "find_order"}, False)
    save(question := plan([["ask_desk", {"question": plan([FIND])}]]), {"contains": ["shipped"]})
    recorded, whole = record_and_replay(agent := agent_of(framework, url, [ask_desk]))
    ask(question, tools={"live": ["ask_desk"]})
    by_call = play(agent)
    assert (by_call.status, shop.RAN) == ("passed", []), by_call.reason
    assert names(recorded) == names(whole) == names(by_call) == ["ask_desk", "find_order"]
    assert [trial.trace.steps for trial in (recorded, whole, by_call)] == [4, 2, 4]


def test_the_tools_of_an_agent_that_a_tool_will_make_are_unknown(framework, url):
    installed("pydantic-ai")
    from pydantic_ai import Agent

    def ask_desk(question: str) -> str:
        """Ask the desk."""
        return Agent("test", tools=[refund]).run_sync(question).output

    instrument(framework.build(url, [ask_desk]))
    assert has_unknown_tools()


def test_a_check_may_use_the_framework_while_other_trials_run(framework, url, write):
    write(
        "judging.py",
        f"""
        import asyncio
        import casewright
        from adapters.builders import {type(framework).__name__} as Framework

        @casewright.check
        def judged(trace, *, value: bool):
            judge = Framework()
            return "Told" in asyncio.run(judge.wait(judge.build({url!r}, []), "Is it right?"))
        """,
    )
    save(plan([FIND]), {"judged": True}, imports=["judging"], repetitions=6, concurrency=2)
    report = casewright.run_suite("suite.json", agent=agent_of(framework, url, TOOLS))
    assert [(t.status, t.trace.steps) for t in report.trials] == [("passed", 2)] * 6


def test_every_tool_is_known_before_a_run(framework, url):
    declared_tools.clear()
    instrument(framework.build(url, TOOLS))
    assert (declared_tools, has_unknown_tools()) == ({"find_order", "track", "refund"}, False)


@pytest.mark.parametrize(
    ("annotations", "needs_approval", "kind"),
    [
        ({"readOnlyHint": True}, False, "read"),
        ({"readOnlyHint": True, "destructiveHint": True}, False, "read"),
        ({"readOnlyHint": True}, True, "write"),
        ({"read_only_hint": False, "destructive_hint": False}, False, "write"),
        ({"read_only": None, "destructive": True}, False, "write"),
        ({"readOnlyHint": "false"}, False, None),
        ({"title": "Stock", 7: True}, False, None),
        (None, False, None),
    ],
)
def test_the_kind_that_marks_show(annotations, needs_approval, kind):
    assert marked_kind(annotations, needs_approval=needs_approval) == kind


def test_no_call_is_visible_as_none(framework, url):
    save(plan(), {"effects": []})
    assert play(agent_of(framework, url, [])).status == "passed"
    save(plan([REFUND]), {"forbidden_tools": ["refund"]})
    assert play(agent_of(framework, url, TOOLS)).status == "failed"


@pytest.mark.parametrize("how", ["wait", "stream"])
def test_a_wrapped_client_does_not_count_twice(framework, url, how):
    save(plan([FIND]))
    trace = play(agent_of(framework, url, TOOLS, how, wrapped=True)).trace
    assert (trace.steps, trace.tokens) == (2, 340)


def test_usage_that_the_provider_left_out_is_unknown(framework):
    save("Hello", {"max_tokens": 10})
    with ModelServer(Reply(input_tokens=None)) as server:
        trial = play(agent_of(framework, server.openai_url, []))
    assert (trial.status, trial.trace.steps, trial.trace.tokens) == ("error", 1, None)


@pytest.mark.parametrize("name", ["find_order", "look_up"])
@pytest.mark.parametrize("live", [[], ["find_order"]])
def test_a_decorated_tool_counts_once(framework, url, name, live):
    save(plan([FIND]), tools={"live": live})
    agent = agent_of(framework, url, [casewright.tool(find_order, name=name)])
    for mode in ("record", "replay"):
        trial = play(agent, tools=mode)
        assert (trial.status, names(trial)) == ("passed", ["find_order"])
    assert live == shop.RAN


def test_the_line_twice_is_the_line_once(framework, url):
    async def agent(question):
        built = framework.build(url, TOOLS)
        assert instrument(instrument(built)) is built
        return await framework.wait(built, question)

    save(plan([FIND]))
    trial = play(agent)
    assert (names(trial), trial.trace.steps) == (["find_order"], 2)


def test_concurrent_trials_each_replay_their_own(framework, url):
    cases = [
        {"id": id, "input": plan([["find_order", {"order_id": id}]]), "expect": {"contains": [to]}}
        for id, to in shop.ORDERS.items()
    ]
    save("", cases=cases, repetitions=3, concurrency=6)
    agent = agent_of(framework, url, TOOLS)
    for mode in ("record", "replay"):
        report = casewright.run_suite("suite.json", agent=agent, tools=mode)
        assert [(t.status, t.trace.steps) for t in report.trials] == [("passed", 2)] * 6
        shop.ORDERS.clear()


@pytest.mark.parametrize("how", ["sync", "wait", "stream"])
def test_calls_asked_for_at_once_have_no_order_even_if_they_do_not_overlap(framework, url, how):
    reverse = {"value": ["refund", "find_order", "track", "track", "find_order"], "mode": "exact"}
    save(plan([FIND, REFUND], [TRACK], [FIND, TRACK]), {"tool_order": reverse})

    for trial in record_and_replay(agent_of(framework, url, TOOLS, how)):
        (turn,) = trial.trace.turns
        untimed = [call.replace(start_ms=None, end_ms=None) for call in turn.tool_calls]
        order = order_of([turn.replace(tool_calls=untimed)])
        assert order == [["find_order", "refund"], "track", ["find_order", "track"]]


def test_a_lone_call_that_reuses_an_id_is_not_in_the_earlier_batch():
    recorder = Recorder(lambda event: None)
    note_batch(recorder, ["call_0", "call_1"])
    assert batch_of(recorder, "call_0") == batch_of(recorder, "call_1") is not None
    note_batch(recorder, ["call_0"])
    assert batch_of(recorder, "call_0") is None


def test_a_production_trace_becomes_a_case_that_replays(framework, url, cli):
    agent, question = agent_of(framework, url, TOOLS), plan([FIND, REFUND])

    async def serve():
        async with casewright.trace("shop", input=question, to="traces") as request:
            request.output = await agent(question)
        return request.output

    answer = asyncio.run(serve())
    cli("suite", "from-traces", "traces", "--save", "suite.yaml", "--name", "shop")
    shop.ORDERS.clear()
    trial = play(agent, "suite.yaml")
    assert (trial.output, shop.RAN, trial.trace.tokens) == (answer, [], 340)
    assert all(check.status == "passed" for check in trial.checks if "latency" not in check.name)


@pytest.mark.parametrize("name", FRAMEWORKS)
def test_the_frameworks_own_trace_replays(name, data):
    from casewright.cases.recordings import snapshot_of

    def get_balance(customer_id: str, currency: str = "EUR") -> dict:
        """Say what a customer has."""
        raise AssertionError("the real tool ran")

    framework = installed(name)
    (found,) = read_traces([data / "traces" / "frameworks" / f"{name}.otlp.json"])
    (call,) = found.trace.calls()
    snapshot = snapshot_of(found.trace.turns)
    case = casewright.Case(id="one", input="Hi", snapshot=snapshot, expect={"no_error": True})
    asks = Reply("", [("get_balance", {**call.args, "currency": "EUR"})])
    with ModelServer(asks, shop.model) as server:
        agent = agent_of(framework, server.openai_url, [get_balance])
        trial = play(agent, casewright.Suite(name="bank", cases=[case]))
    assert trial.status == "passed", trial.reason
    told = server.requests[-1].body["messages"][-1]
    values = call.result.values() if isinstance(call.result, dict) else [call.result]
    assert all(str(value) in shop._text(told) for value in values)


@pytest.mark.parametrize("name", FRAMEWORKS)
def test_a_worker_replays_and_knows_the_tools(name, url, write, cli):
    framework = installed(name)
    save(plan([FIND, TRACK]), {"contains": ["shipped"], "forbidden_tools": ["refund"]})
    play(agent_of(framework, url, TOOLS), tools="record")
    ask(plan([FIND, TRACK]), {"contains": ["shipped"], "forbidden_tools": ["refnud"]})
    write(
        "app.py",
        f"""
        from adapters.builders import FRAMEWORKS, instrument
        from adapters.shop import find_order, refund, track

        framework = FRAMEWORKS[{name!r}]
        agent = instrument(framework.build({url!r}, [find_order, track, refund]))

        def run(question):
            return framework.sync(agent, question)
        """,
    )
    tests = str(Path(__file__).parent.parent)
    result = cli(
        "run", "suite.json", "--agent", "app:run", "--json", env={"PYTHONPATH": tests}, code=3
    )
    (trial,) = json.loads(result.stdout)["trials"]
    assert (trial["status"], {check["status"] for check in trial["checks"]}) == (
        "error",
        {"passed"},
    )
    assert "did you mean 'refund'" in trial["reason"]


def test_anything_else_is_refused():
    with pytest.raises(casewright.CasewrightError, match="cannot take this dict"):
        instrument({})
