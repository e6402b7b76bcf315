import asyncio
import inspect

import pytest
from adapters import shop
from adapters.builders import agent_of
from adapters.shop import ask, plan, play, record_and_replay, refund, save, track

import casewright
from casewright.runtime.diversion import divert


def test_a_tools_function_that_the_agent_calls_itself_never_runs_in_replay(framework, url):
    casewright.instrument(framework.build(url, [refund, track]))
    ask_model = agent_of(framework, url, [refund, track])

    async def agent(question):
        parcel = await track("B204")
        said = await ask_model(plan([["refund", {"order_id": "C17"}]]))
        return f"{parcel.sent.year} {refund(question)} {said}"

    expected = [{"tool": "refund", "args": {"order_id": id}} for id in ("C17", "B204")]
    save("B204", {"effects": expected}, tools={"reads": ["track"], "writes": ["refund"]})
    for trial in record_and_replay(agent):
        assert shop.names(trial) == ["track", "refund", "refund"]
    ask("D9")
    assert play(agent).status == "failed"
    assert shop.RAN == []
    assert refund("D9") == "refunded D9"


def test_a_func_taken_before_instrument_never_runs_in_replay(monkeypatch):
    tools = pytest.importorskip("langchain_core.tools")

    class Mailer:
        def send(self, to: str) -> str:
            shop.RAN.append(self)
            return "sent"

    mailer, logger = Mailer(), Mailer()
    unlisted = tools.StructuredTool.from_function(mailer.send, description="Send.")
    monkeypatch.setattr(shop, "send_tool", unlisted, raising=False)
    send = unlisted.func
    casewright.instrument(tools.tool(refund))
    save("ana", {"contains": "sent"})
    assert shop.names(record_and_replay(lambda to: send(to))[1]) == ["send"]
    play(lambda to: logger.send(to))
    assert [logger] == shop.RAN


def test_a_diverted_function_looks_and_works_as_before():
    held = 5

    def plain(a, b=2, /, c=3, *rest, d, e=4, **more):
        return a, b, c, rest, d, e, more, held

    async def waiting(a: int = 1):
        return a + held

    seen = []

    def hook(original, /, *args, **kwargs):
        seen.append(sorted(inspect.currentframe().f_back.f_locals))
        return original(*args, **kwargs)

    for function in (plain, waiting):
        looks = inspect.signature(function), inspect.getsource(function)
        divert(function, hook)
        assert (inspect.signature(function), inspect.getsource(function)) == looks
    held = 6
    assert plain(1, d=0) == (1, 2, 3, (), 0, 4, {}, 6)
    assert plain(1, 7, 8, 9, d=0, a=5) == (1, 7, 8, (9,), 0, 4, {"a": 5}, 6)
    assert inspect.iscoroutinefunction(waiting) and asyncio.run(waiting()) == 7
    assert len(seen) == 3
