from dataclasses import dataclass
from functools import partial

import pytest
from adapters import realtime, shop
from adapters.builders import agent_of, installed
from adapters.shop import ask, find_order, names, plan, play, record_and_replay, refund, save

import casewright
from casewright import instrument
from casewright.runtime.intercept.declarations import (
    declared_kinds,
    declared_tools,
    has_unknown_tools,
)

framework = installed("pydantic-ai")
pydantic_ai = pytest.importorskip("pydantic_ai")

FIND = plan([["find_order", {"order_id": "B204"}]])


def test_a_retry_and_a_rich_return_replay_and_the_context_is_no_argument(url):
    def check(ctx: pydantic_ai.RunContext, order_id: str):
        shop.RAN.append("check")
        if order_id == "X":
            raise pydantic_ai.ModelRetry("ids start with B")
        return pydantic_ai.ToolReturn(shop.ORDERS[order_id], content="Mind the date")

    save(plan([["check", {"order_id": "X"}], ["check", {"order_id": "B204"}]]))
    _, replayed = record_and_replay(agent_of(framework, url, [check], capabilities=[]))
    assert "ids start with B" in replayed.output
    assert [list(call.args) for call in replayed.trace.calls()] == [["order_id"]] * 2


def test_overriding_capabilities_and_adding_a_tool_later_change_nothing(url):
    built = instrument(framework.build(url, []))
    built.tool_plain(find_order)

    async def agent(question):
        with built.override(capabilities=[]):
            return await framework.wait(built, question)

    save(FIND)
    record_and_replay(agent)


def test_a_file_is_not_replayed_as_text(url):
    from pydantic_ai.models.test import TestModel

    def photo():
        return pydantic_ai.BinaryContent(b"\x89PNG", media_type="image/png")

    built = instrument(pydantic_ai.Agent(TestModel(custom_output_text="Done"), tools=[photo]))
    save("Show me")
    assert play(lambda q: framework.sync(built, q), tools="record").status == "passed"
    trial = play(lambda q: framework.sync(built, q))
    assert trial.status == "error"
    assert "photo cannot be replayed, because it returned a file" in trial.reason


def send(order_id: str) -> shop.Parcel:
    """Send it."""
    shop.RAN.append("send")
    return shop.Parcel(order_id=order_id, sent="2025-06-01T00:00:00Z", kilos=len(shop.ORDERS))


@pytest.mark.parametrize("how", ["wait", "stream"])
@pytest.mark.parametrize("name", [None, "dispatch"])
def test_an_output_function_is_a_tool_that_replays_as_its_type(url, name, how):
    built = instrument(
        framework.build(url, [], output_type=pydantic_ai.ToolOutput(send, name=name))
    )
    assert (name or "send") in declared_tools

    async def agent(question):
        return (await getattr(framework, how)(built, question)).kilos

    save(plan([[name or "final_result", {"order_id": "B204"}]]))
    assert names(record_and_replay(agent)[1]) == [name or "send"]
    ask(plan([[name or "final_result", {"order_id": "C17"}]]))
    assert (play(agent).status, shop.RAN) == ("failed", [])


def test_an_output_function_does_not_run_on_the_parts_of_a_stream(url):
    built = instrument(framework.build(url, [], output_type=send))

    async def agent(question):
        async with built.run_stream(question) as run:
            return [part.kilos async for part in run.stream_output(debounce_by=None)][-1]

    save(plan([["final_result", {"order_id": "B204"}]]))
    record_and_replay(agent)


def test_a_text_output_function_is_a_tool_and_a_plain_output_type_is_not(url):
    save("Hello")
    as_text = agent_of(framework, url, [], output_type=pydantic_ai.TextOutput(refund))
    assert names(record_and_replay(as_text)[1]) == ["refund"]
    parcel = {"order_id": "B204", "sent": "2025-06-01T00:00:00Z", "kilos": 2}
    save(plan([["final_result", parcel]]))
    assert names(play(agent_of(framework, url, [], output_type=shop.Parcel))) == []


def test_a_tool_that_a_capability_runs_itself_replays(url):
    from pydantic_ai.capabilities import AbstractCapability
    from pydantic_ai.toolsets import WrapperToolset

    @dataclass
    class Direct(WrapperToolset):
        async def call_tool(self, name, tool_args, ctx, tool):
            return refund(tool_args["order_id"])

    class Wrapping(AbstractCapability):
        def get_wrapper_toolset(self, toolset):
            return Direct(toolset)

    save(FIND, {"contains": ["refunded"]})
    record_and_replay(agent_of(framework, url, [find_order], capabilities=[Wrapping()]))
    assert has_unknown_tools()


def test_tools_are_known_by_the_names_that_the_model_uses_and_keep_their_kinds(url):
    reads = pydantic_ai.FunctionToolset([casewright.tool(find_order, kind="read")])
    writes = pydantic_ai.FunctionToolset([pydantic_ai.Tool(refund, requires_approval=True)])
    sets = [reads.prefixed("shop"), writes.renamed({"repay": "refund"})]
    built = instrument(framework.build(url, [], toolsets=sets))
    assert (declared_kinds["shop_find_order"], declared_kinds["repay"]) == ("read", "write")
    assert not has_unknown_tools()
    built = instrument(framework.build(url, [], toolsets=[lambda ctx: sets[0]]))
    assert has_unknown_tools()
    save(plan([["shop_find_order", {"order_id": "B204"}]]))
    for trial in record_and_replay(lambda question: framework.wait(built, question)):
        assert [(c.name, c.kind) for c in trial.trace.calls()] == [("shop_find_order", "read")]


def test_a_realtime_session_replays():
    from pydantic_ai.providers.openai import OpenAIProvider
    from pydantic_ai.realtime import RealtimeTurnCompleteEvent
    from pydantic_ai.realtime.openai import OpenAIRealtimeModel

    built = instrument(pydantic_ai.Agent(tools=[refund]))

    async def agent(question):
        async with realtime.serving(("refund", {"order_id": "B204"})) as (address, told):
            provider = OpenAIProvider(base_url=f"http://{address}/v1", api_key="none")
            model = OpenAIRealtimeModel("gpt-realtime", provider=provider)
            async with built.realtime(model).session() as session:
                await session.send(question)
                async for event in session:
                    if isinstance(event, RealtimeTurnCompleteEvent):
                        return told

    save("Refund B204", {"tools": ["refund"], "contains": ["refunded B204"]})
    assert [step.tokens for step in record_and_replay(agent)[1].trace.seen_steps] == [None]


@pytest.mark.parametrize("external", [False, True])
def test_a_call_that_is_deferred_to_the_agents_own_code_is_seen_and_stopped(url, external):
    def repay(order_id: str):
        raise pydantic_ai.CallDeferred

    outside = pydantic_ai.ExternalToolset([pydantic_ai.Tool(repay).tool_def])
    toolset = outside if external else pydantic_ai.FunctionToolset([repay])
    given = {"output_type": [str, pydantic_ai.DeferredToolRequests], "toolsets": [toolset]}
    built = instrument(framework.build(url, [], capabilities=[], **given))

    async def agent(question):
        output = await framework.wait(built, question)
        return [refund(**call.args_as_dict()) for call in getattr(output, "calls", ())]

    save(plan([["repay", {"order_id": "B204"}]]), {"tools": ["repay"]})
    assert (play(agent, tools="record").status, shop.RAN) == ("passed", ["refund"])
    trial = play(agent)
    assert (trial.status, shop.RAN) == ("error", [])
    assert "repay cannot be replayed, because it is deferred" in trial.reason


def test_the_action_of_a_choice_is_a_tool(url):
    from pydantic_ai.output import Choice, Choices

    choices = Choices({"repay": Choice("Repay it.", value=partial(refund, order_id="B204"))})
    save(
        plan([["final_result", {"response": "repay"}]]),
        {"tool_args": {"refund": {"order_id": "B204"}}},
    )
    record_and_replay(agent_of(framework, url, [], output_type=choices))
