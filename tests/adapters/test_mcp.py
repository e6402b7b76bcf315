import sys
from contextlib import asynccontextmanager
from pathlib import Path

import pytest
from adapters.builders import installed
from adapters.shop import names, plan, play, save

from casewright import instrument
from casewright.runtime.intercept.declarations import has_unknown_tools

mcp = pytest.importorskip("mcp", reason="mcp is not installed")
mcp_shop = pytest.importorskip("adapters.mcp_shop", reason="mcp is older than version 2")

QUESTION = plan([["stock", {"item": "kettle"}], ["stock", {"item": "unicorn"}]])


def replays_without_the_server(agent, kind="read"):
    save(QUESTION, {"contains": ["kettle", "we do not sell those"]})
    recorded = play(agent, tools="record")
    assert recorded.status == "passed", (recorded.reason, recorded.checks, recorded.log)
    replayed = play(agent)
    assert (replayed.status, replayed.output) == ("passed", recorded.output)
    assert names(recorded) == names(replayed) == ["stock", "stock"]
    assert Path("calls").read_text() == "xx"
    assert {call.kind for call in replayed.trace.calls()} == {kind}
    return replayed


@asynccontextmanager
async def streams():
    import anyio
    from mcp.shared.memory import create_client_server_memory_streams

    server = mcp_shop.server._lowlevel_server
    pipes = create_client_server_memory_streams()
    async with pipes as (ours, theirs), anyio.create_task_group() as tasks:
        tasks.start_soon(server.run, *theirs, server.create_initialization_options())
        yield ours
        tasks.cancel_scope.cancel()


async def ask(session, items=("kettle", "unicorn"), **more):
    results = [await session.call_tool("stock", {"item": item, **more}) for item in items]
    return repr([(r.content[0].text, r.structured_content, r.is_error) for r in results])


def test_a_session_replays_results_and_errors():
    async def agent(question):
        async with streams() as (read, write), mcp.ClientSession(read, write) as session:
            instrument(session)
            await session.initialize()
            return await ask(session)

    failed = replays_without_the_server(agent, kind=None).trace.calls()[1]
    assert "we do not sell those" in failed.error


def test_a_client_fills_in_defaults_and_misses_without_calling():
    def agent_that_asks(*items, **more):
        async def agent(question):
            async with mcp.Client(mcp_shop.server) as client:
                await instrument(client).list_tools()
                instrument(client.session)
                return await ask(client, items, **more)

        return agent

    replays_without_the_server(agent_that_asks("kettle", "unicorn"))
    assert play(agent_that_asks("kettle", "unicorn", store="main")).status == "passed"
    missed = play(agent_that_asks("toaster"))
    assert (missed.status, Path("calls").read_text()) == ("error", "xx")
    assert "stock is not available" in missed.output
    assert play(agent_that_asks(), tools="live").trace.calls() == []


def test_pydantic_ai_toolset(url):
    framework = installed("pydantic-ai")
    toolsets = pytest.importorskip("pydantic_ai.mcp", exc_type=ImportError)

    async def agent(question):
        built = framework.build(url, [], toolsets=[toolsets.MCPToolset(mcp_shop.server)])
        return await framework.wait(instrument(built), question)

    replays_without_the_server(agent)


def test_langchain_adapter(url):
    framework = installed("langgraph")
    adapters = pytest.importorskip("langchain.mcp", exc_type=ImportError)

    async def agent(question):
        async with adapters.MCPAdapter(mcp_shop.server) as adapter:
            built = framework.build(url, await adapter.list_tools())
            return await framework.wait(instrument(built), question)

    replays_without_the_server(agent)


def test_openai_agents_server(url):
    framework = installed("openai-agents")
    from agents.mcp import MCPServerStdio

    async def agent(question):
        command = {"command": sys.executable, "args": [mcp_shop.__file__]}
        async with MCPServerStdio(command, client_session_timeout_seconds=120) as server:
            built = framework.build(url, [], mcp_servers=[server])
            return await framework.wait(instrument(built), question)

    replays_without_the_server(agent)


def test_strands_client(url):
    framework = installed("strands")
    from strands.tools.mcp import MCPClient

    def agent(question):
        with MCPClient(streams) as client:
            built = framework.build(url, client.list_tools_sync())
            return framework.sync(instrument(built), question)

    replays_without_the_server(agent)


def test_a_call_that_the_agents_own_code_sends_to_a_server_replays(url):
    framework = installed("strands")
    from strands.tools.mcp import MCPClient

    def agent(question):
        instrument(framework.build(url, []))
        with MCPClient(streams) as client:
            items = ("kettle", "unicorn")
            return repr([client.call_tool_sync("1", "stock", {"item": item}) for item in items])

    save(QUESTION, {"contains": ["kettle", "we do not sell those"]})
    assert play(agent, tools="record").status == play(agent).status == "passed"
    assert Path("calls").read_text() == "xx"


def test_a_request_made_by_hand_is_stopped_in_replay():
    async def agent(question):
        async with mcp.Client(mcp_shop.server) as client:
            params = mcp.types.CallToolRequestParams(name="stock", arguments={"item": "kettle"})
            request = mcp.types.CallToolRequest(params=params)
            await instrument(client).session.send_request(request, mcp.types.CallToolResult)

    save(QUESTION, {"tools": ["stock"]})
    assert play(agent, tools="record").status == "passed"
    assert has_unknown_tools()
    trial = play(agent)
    assert (trial.status, Path("calls").read_text()) == ("error", "x")
    assert "stock cannot be replayed" in trial.reason


@pytest.mark.parametrize("name", ["pydantic-ai", "strands"])
def test_a_prefix_does_not_hide_a_forbidden_tool(url, name):
    framework = installed(name)

    async def agent(question):
        if name == "pydantic-ai":
            from pydantic_ai.mcp import MCPToolset

            built = framework.build(
                url, [], toolsets=[MCPToolset(mcp_shop.server).prefixed("shop")]
            )
            return await framework.wait(instrument(built), question)
        from strands.tools.mcp import MCPClient

        with MCPClient(streams, prefix="shop") as client:
            built = framework.build(url, client.list_tools_sync())
            return await framework.wait(instrument(built), question)

    save(plan([["shop_stock", {"item": "kettle"}]]), {"forbidden_tools": ["stock"]})
    trial = play(agent)
    assert (trial.status, names(trial)) == ("error", ["shop_stock"])
