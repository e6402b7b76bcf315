import pytest
from frameworks import shop
from frameworks.builders import agent_of, installed
from frameworks.shop import find_order, plan, play, record_and_replay, save

from casewright import instrument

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


def test_a_tool_that_the_provider_runs_is_seen_and_cannot_replay():
    from pydantic_ai.messages import ModelResponse, NativeToolCallPart, TextPart
    from pydantic_ai.models.function import FunctionModel

    parts = [NativeToolCallPart("web_search", {"query": "kettle"}), TextPart("Found")]
    built = instrument(pydantic_ai.Agent(FunctionModel(lambda *_: ModelResponse(parts))))
    save("Search", {"tools": ["web_search"]})
    assert play(lambda q: framework.sync(built, q), tools="record").status == "passed"
    trial = play(lambda q: framework.sync(built, q))
    assert trial.status == "error"
    assert "the model's provider runs it" in trial.reason
