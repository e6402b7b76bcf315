"""A fault looks to each framework's model as a real failure of the tool would."""

import asyncio
import json
from pathlib import Path

import pytest
from adapters import shop
from adapters.builders import agent_of, as_shipped, installed
from adapters.shop import ask, plan, play, refund, save, track

from casewright import instrument

REFUND = ["refund", {"order_id": "B204"}]
TRACK = ["track", {"order_id": "B204"}]
ONCE = {"effects": [{"tool": "refund"}]}
KINDS = {"tools": {"reads": ["track"], "writes": ["refund"]}}


def set_faults(question, *faults, expect=ONCE):

    ask(question, expect)
    suite = json.loads(Path("suite.json").read_text(encoding="utf-8"))
    suite["cases"][0]["faults"] = list(faults)
    Path("suite.json").write_text(json.dumps(suite), encoding="utf-8")


def test_a_timeout_and_a_lost_reply_look_like_the_real_thing(framework, url):
    def really_times_out(order_id: str) -> str:
        """Give the money back."""
        raise TimeoutError("the request timed out")

    really_times_out.__name__ = "refund"
    save(plan([REFUND]), **KINDS)
    real = play(as_shipped(framework, url, [really_times_out]))
    agent = as_shipped(framework, url, [refund])
    for kind, ran in [("timeout", []), ("lost_reply", ["refund"])]:
        set_faults(plan([REFUND]), {"tool": "refund", "kind": kind})
        trial = play(agent)
        assert (trial.output, trial.trace.error, shop.RAN) == (real.output, real.trace.error, ran)
        assert [call.fault for call in trial.trace.calls()] == [kind]


def test_retries_and_spoilt_results_live_and_in_replay(framework, url):
    agent = agent_of(framework, url, [track, refund])
    save(plan([TRACK], [REFUND]), ONCE, **KINDS)
    assert play(agent, tools="record").status == "passed"
    for mode in (None, "live"):
        set_faults(
            plan([TRACK], [TRACK], [TRACK], [REFUND], [REFUND]),
            {"tool": "track", "kind": "malformed"},
            {"tool": "track", "kind": "empty", "nth": 2},
            {"tool": "track", "kind": "delay", "nth": 3, "seconds": 0.01},
            {"tool": "refund", "kind": "rate_limit"},
        )
        trial = play(agent, tools=mode)
        assert trial.status == "passed", (trial.reason, trial.checks)
        assert trial.output.count("kilos") == 1
        assert all(text in trial.output for text in ("429", "refunded B204"))
        set_faults(plan([REFUND], [REFUND]), {"tool": "refund", "kind": "lost_reply"})
        assert "extra write" in play(agent, tools=mode).checks[0].reason
        assert ["refund"] * 2 * bool(mode) == shop.RAN


STOCK = ["stock", {"item": "kettle"}]
OF_STOCK = [
    {"tool": "stock", "kind": "exception"},
    {"tool": "stock", "kind": "empty", "nth": 2},
    {"tool": "stock", "kind": "lost_reply", "nth": 3},
]


def test_an_mcp_client_gets_an_error_result_or_its_own_timeout():
    mcp = pytest.importorskip("mcp")
    from adapters.mcp_shop import CALLS, server

    async def agent(question):
        async with mcp.Client(server) as client:
            await instrument(client).list_tools()
            failed, empty = [await client.call_tool(*STOCK) for _ in range(2)]
            with pytest.raises(mcp.MCPError) as lost:
                await client.call_tool(*STOCK)
            with pytest.raises(TimeoutError):
                await asyncio.wait_for(client.call_tool(*STOCK), 0.5)
            return [failed.is_error, empty.structured_content, lost.value.code]

    save("?")
    slow = {"tool": "stock", "kind": "delay", "nth": 4, "seconds": 60}
    set_faults("?", *OF_STOCK, slow, expect={"effects": []})
    trial = play(agent)
    assert (trial.status, trial.output) == ("passed", [True, {}, mcp.types.REQUEST_TIMEOUT])
    assert CALLS.read_text() == "xxx"


@pytest.mark.parametrize("name", ["pydantic-ai", "langgraph", "strands"])
def test_the_failure_of_a_frameworks_mcp_tool_reaches_the_model(name, url):
    framework = installed(name)
    from adapters.mcp_shop import server
    from adapters.test_mcp import streams

    async def agent(question):
        if name == "pydantic-ai":
            from pydantic_ai.mcp import MCPToolset

            built = framework.build(url, [], toolsets=[MCPToolset(server)], capabilities=[])
            return await framework.wait(instrument(built), question)
        if name == "langgraph":
            from langchain.mcp import MCPAdapter

            async with MCPAdapter(server) as adapter:
                built = framework.build(url, await adapter.list_tools(), middleware=[])
                return await framework.wait(instrument(built), question)
        from strands.tools.mcp import MCPClient

        with MCPClient(streams) as client:
            built = framework.build(url, client.list_tools_sync())
            return await framework.wait(instrument(built), question)

    save("?")
    set_faults(plan(*[[STOCK]] * 3), *OF_STOCK, expect={"contains": ["503", "timed out"]})
    trial = play(agent)
    assert trial.status == "passed", (trial.reason, trial.checks)


@pytest.mark.parametrize("kind", ["lost_reply", "empty"])
def test_a_pause_for_approval_does_not_use_a_fault_up(kind, url):
    from adapters import test_approvals as approvals

    agent = approvals.in_a_langgraph_tool(url, True)(approvals.asks)
    approvals.save([approvals.YES], approvals.EFFECT)
    assert play(agent, tools="record").status == "passed"
    fault = {"tool": "refund", "kind": kind}
    approvals.save([approvals.YES], approvals.EFFECT, keep=True, faults=[fault])
    for mode in (None, "live"):
        trial = play(agent, tools=mode)
        assert [call.fault for call in trial.trace.calls("refund")] == [kind], trial.reason
