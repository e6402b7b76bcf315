"""The gateway in front of a real MCP server, which here speaks HTTP."""

import asyncio
import json
import socket
import sys
import threading
from pathlib import Path
from types import SimpleNamespace

import pytest
import uvicorn
from mcp import Client, MCPError, StdioServerParameters, types
from mcp.server import Server
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from model_server import ModelServer

from casewright import CasewrightError
from casewright.runtime.intercept.recorder import unrecorded

ORDER = {
    "name": "order",
    "description": "Look an order up.",
    "inputSchema": {"type": "object", "properties": {"id": {"type": "string"}}},
    "outputSchema": {"type": "object", "properties": {"total": {"type": "number"}}},
    "annotations": {"readOnlyHint": True, "title": "Order"},
}
# Named like a read, so only its annotation says that it writes.
CLAIM = {"name": "get_coupon", "inputSchema": {"type": "object"}}
CLAIM["annotations"] = {"readOnlyHint": False}
CALLS = """
    rpc("tools/list")
    steps = [step.split() for step in os.environ.get("STEPS", input).split(",")]
    return [rpc("tools/call", name=name, arguments={"id": id}) for name, id in steps]
"""
STDIO_SERVER = """
import json, os, sys
path = os.environ["SHOP"]
open("opened", "a").write(path + "\\n")
for line in sys.stdin:
    asked = json.loads(line)
    if asked["method"] == "tools/call":
        was = json.load(open(path))["status"]
        json.dump({"status": "refunded" if was == "open" else "twice"}, open(path, "w"))
    hello = {"capabilities": {}, "serverInfo": {"name": "s", "version": "1"}}
    result = {
        "initialize": hello | {"protocolVersion": "2025-06-18"},
        "tools/list": {"tools": [{"name": "refund", "inputSchema": {"type": "object"}}]},
        "tools/call": {"content": [{"type": "text", "text": os.environ.get("GROQ_API_KEY", "")}]},
    }.get(asked["method"], {})
    if "id" in asked:
        print(json.dumps({"jsonrpc": "2.0", "id": asked["id"], "result": result}))
"""
NO_EFFECT = {"expect": {"effects": []}}


@pytest.fixture
def real(monkeypatch):
    monkeypatch.setenv("SHOP_TOKEN", "s3cret" * 3)
    real = SimpleNamespace(tools=[ORDER, CLAIM], calls=[], keys=set())

    async def list_tools(context, params):
        at = int((params and params.cursor) or 0)
        more = {"nextCursor": str(at + 1)} if at + 1 < len(real.tools) else {}
        return types.ListToolsResult.model_validate({"tools": [real.tools[at]], **more})

    async def call_tool(context, params):
        real.calls.append(f"{params.name} {(id := params.arguments['id'])}")
        real.keys.add(context.request.headers["authorization"])
        if id == "bad":
            raise MCPError(types.INVALID_PARAMS, "not an id")
        result = {"isError": True} if id == "gone" else {"structuredContent": {"total": 5}}
        content = [{"type": "text", "text": f"about {id}"}]
        return types.CallToolResult.model_validate({"content": content, **result})

    front = Server(
        "real", instructions="Be kind.", on_list_tools=list_tools, on_call_tool=call_tool
    )
    sessions, listener = StreamableHTTPSessionManager(front), socket.create_server(("127.0.0.1", 0))
    config = uvicorn.Config(
        sessions.handle_request, interface="asgi3", lifespan="off", log_config=None
    )
    server = uvicorn.Server(config)

    async def serve():
        async with sessions.run():
            await server.serve([listener])

    def stop():
        server.should_exit = True
        thread.join()

    url = f"http://127.0.0.1:{listener.getsockname()[1]}/mcp"
    (thread := threading.Thread(target=asyncio.run, args=(serve(),), daemon=True)).start()
    real.stop = stop
    real.described = {"url": url, "headers": {"Authorization": "Bearer ${SHOP_TOKEN}"}}
    real.agent = lambda command: {"command": command, "gateway": {"mcp": {"shop": real.described}}}
    yield real
    stop()


def test_replay_gives_the_same_listing_and_results_with_the_server_stopped(
    real, python_agent, play, monkeypatch
):
    body = CALLS.replace("return [", "return [rpc('tools/list'), hello['instructions']] + [")
    hello = """
    client = {"name": "c", "version": "1"}
    hello = rpc("initialize", protocolVersion="2025-06-18", capabilities={}, clientInfo=client)"""
    case = {"input": "order A,order gone,order bad", **NO_EFFECT}
    (live,) = play(real.agent(python_agent(hello + body)), case, tools="record")
    assert live.status == "passed", live.reason
    assert real.keys == {"Bearer " + "s3cret" * 3}
    real.stop()
    monkeypatch.delenv("SHOP_TOKEN")
    (replayed,) = play()
    assert replayed.status == "passed" and replayed.trace.output == live.trace.output
    listing, instructions, found, gone, bad = replayed.trace.output
    assert (listing["tools"], instructions) == ([ORDER, CLAIM], "Be kind.")
    assert found["structuredContent"] == {"total": 5} and gone["isError"]
    assert bad["error"]["code"] == types.INVALID_PARAMS
    assert any("those kept in mcp-tools/shop.json" in w for w in play.report.run.warnings)
    assert not any("s3cret" in path.read_text() for path in Path().rglob("*.json"))
    (unreached,) = play(tools="live")
    assert unreached.status == "error" and "SHOP_TOKEN is not set" in unreached.reason


def test_kinds_come_from_annotations_and_extending_runs_only_reads(
    real, python_agent, play, monkeypatch
):
    play(real.agent(python_agent(CALLS)), {"input": "order A", **NO_EFFECT}, tools="record")
    monkeypatch.setenv("STEPS", "order B,get_coupon A")
    assert play(tools="extend")[0].status == "failed"
    assert real.calls == ["order A", "order B"]


def test_a_stub_becomes_structured_content_and_a_fault_an_error(real, python_agent, play):
    case = {"input": "order A,order A", "stubs": [{"tool": "order", "result": {"total": 9}}]}
    case["faults"] = [{"tool": "order", "kind": "timeout"}]
    (trial,) = play(real.agent(python_agent(CALLS)), case | NO_EFFECT)
    failed, stubbed = trial.trace.output
    assert "error" in failed and stubbed["structuredContent"] == {"total": 9} and not real.calls


def test_each_kind_of_fault_reaches_a_client_in_a_shape_that_it_accepts(real, python_agent, play):
    kinds = ["exception", "rate_limit", "lost_reply", "empty", "malformed"]
    faults = [{"tool": "order", "args": {"id": name}, "kind": name} for name in kinds]
    case = {"input": ",".join(f"order {name}" for name in kinds), "faults": faults}
    retried = {
        "input": "get_coupon A,get_coupon A",
        "expect": {"effects": [{"tool": "get_coupon"}]},
    }
    lost, refused = (
        retried | {"faults": [{"tool": "get_coupon", "kind": k}]} for k in ("lost_reply", "timeout")
    )
    trials = play(real.agent(python_agent(CALLS)), case | NO_EFFECT, lost, refused, concurrency=1)
    assert [trial.status for trial in trials] == ["passed", "failed", "passed"]
    down, limited, lost, empty, malformed = trials[0].trace.output
    assert down["isError"] and limited["isError"] and "error" in lost
    assert not (empty.get("isError") or malformed.get("isError") or empty["structuredContent"])
    with pytest.raises(json.JSONDecodeError):
        json.loads(malformed["content"][0]["text"])
    assert real.calls == [f"order {name}" for name in kinds[2:]] + ["get_coupon A"] * 3


def test_a_bare_value_is_wrapped_as_the_output_schema_says(real, python_agent, play):
    real.tools[0] = ORDER | {"outputSchema": {"type": "object", "properties": {"result": {}}}}
    case = {"input": "order A,order A", "stubs": [{"tool": "order", "result": [7]}]}
    case["faults"] = [{"tool": "order", "kind": "empty"}]
    (trial,) = play(real.agent(python_agent(CALLS)), case | NO_EFFECT)
    assert [each["structuredContent"]["result"] for each in trial.trace.output] == [[], [7]]


def test_replay_notices_that_the_real_server_has_changed(real, python_agent, play):
    play(real.agent(python_agent(CALLS)), {"input": "order A", **NO_EFFECT}, tools="record")
    changed = {"type": "object", "properties": {"sum": {"type": "number"}}, "required": ["sum"]}
    real.tools[0] = ORDER | {"outputSchema": changed}
    (trial,) = play()
    assert trial.status == "error" and "stale" in trial.reason
    assert json.loads(Path("mcp-tools/shop.json").read_text())["tools"] == real.tools


def test_an_agent_that_never_connects_cannot_pass(real, python_agent, play):
    (trial,) = play(real.agent(python_agent("return 'done'")), NO_EFFECT)
    assert trial.status == "error" and "never connected" in trial.reason


def test_a_listing_with_personal_data_is_not_kept(real, python_agent, play):
    real.tools[1] = CLAIM | {"description": "Acts as marta.lindqvist@fastmail.com."}
    (trial,) = play(real.agent(python_agent(CALLS)), {"input": "order A", **NO_EFFECT})
    assert trial.status == "passed" and not Path("mcp-tools").exists()
    assert any("has personal data" in warning for warning in play.report.run.warnings)


def test_a_run_is_refused_with_no_listing_a_damaged_one_or_a_tool_named_twice(real, play, write):
    dying = [sys.executable, "-I", "-S", "-c", "raise SystemExit('no database')"]
    agent = {"command": ["true"], "gateway": {"mcp": {"shop": {"command": dying}}}}
    with pytest.raises(CasewrightError, match=r"did not list its tools.*no database"):
        play(agent, NO_EFFECT)
    write("mcp-tools/shop.json", '{"tools": [{"name": 1}]}')
    with pytest.raises(CasewrightError, match=r"shop\.json.*not an MCP tool"):
        play()
    agent["gateway"]["mcp"] = {"shop": real.described, "other": real.described}
    with pytest.raises(CasewrightError, match="both have 'order'"):
        play(agent, NO_EFFECT)


@pytest.mark.parametrize("transport", ["http", "stdio"])
def test_the_official_client_can_use_the_gateway(transport, real, python_agent, play):
    """The client is in this process, to save importing it in the agent's."""
    command = python_agent("""
        os.symlink(os.environ["CASEWRIGHT_GATEWAY"], "address")
        while not os.path.exists("done"):
            time.sleep(0.02)
    """)
    results = []

    async def use():
        while not Path("address").is_symlink():
            await asyncio.sleep(0.02)
        address = str(Path("address").readlink()).replace("http:/", "http://")
        arguments, env = ["-m", "casewright", "mcp", "shop"], {"CASEWRIGHT_GATEWAY": address}
        stdio = StdioServerParameters(command=sys.executable, args=arguments, env=env)
        try:
            async with Client(stdio if transport == "stdio" else f"{address}/mcp/shop") as client:
                results.append(await client.call_tool("order", {"id": "A"}))
        finally:
            Path("done").touch()

    def use_as_another_process():
        with unrecorded():  # An earlier test may have hooked the client's class.
            asyncio.run(use())

    threading.Thread(target=use_as_another_process, daemon=True).start()
    (trial,) = play(real.agent(command), {"expect": {"tools": ["order"]}}, isolation="inline")
    assert trial.status == "passed" and results[0].structured_content == {"total": 5}


def test_a_server_that_is_a_command_only_ever_sees_a_copy_of_the_data(
    python_agent, play, write, monkeypatch
):
    write("server.py", STDIO_SERVER)
    monkeypatch.setenv("SHOP", str(shop := write("shop.json", '{"status": "open"}')))
    mcp = {"shop": {"command": [sys.executable, "-I", "-S", "-u", "server.py"]}}
    settings = {"data": {"shop": {"path": "shop.json", "env": "SHOP"}}}
    settings["tools"] = {"inside": ["refund"], "writes": ["refund"]}
    case = {"input": "refund A", "expect": {"state": {"query": "status", "rows": [["refunded"]]}}}
    agent = {"command": python_agent(CALLS), "gateway": {"mcp": mcp}}
    lost = {"input": "refund A,refund A", "faults": [{"tool": "refund", "kind": "lost_reply"}]}
    trial, retried = play(agent, case, case | lost, settings=settings)
    assert trial.status == "passed", (trial.reason, trial.checks)
    assert retried.status == "failed" and "twice" in retried.checks[0].reason
    opened = Path("opened").read_text().split()
    assert len(opened) == 3 and str(shop) not in opened and "open" in shop.read_text()


def test_under_replay_a_real_server_gets_no_key_that_works(python_agent, play, write, monkeypatch):
    write("server.py", STDIO_SERVER)
    monkeypatch.setenv("SHOP", str(write("shop.json", '{"status": "open"}')))
    monkeypatch.setenv("GROQ_API_KEY", "real")
    mcp = {"shop": {"command": [sys.executable, "-I", "-S", "-u", "server.py"]}}
    command = python_agent("    chat().read()" + CALLS)
    with ModelServer() as model:
        agent = {
            "command": command,
            "gateway": {"mcp": mcp, "models": {"openai": model.openai_url}},
        }
        case = {"input": "refund A", "expect": {"no_error": True}}
        trials = play(agent, case, model_calls="record") + play(model_calls="replay")
    keys = [trial.trace.output[0]["content"][0]["text"] for trial in trials]
    assert keys == ["real", "casewright-replay"]


def test_a_server_at_an_address_cannot_stay_inside_a_copy(real, play, write):
    write("shop.json", "{}")
    settings = {"data": {"shop": {"path": "shop.json", "env": "SHOP"}}}
    settings["tools"] = {"inside": ["get_coupon"]}
    with pytest.raises(CasewrightError, match=r"get_coupon.* would run on the real data"):
        play(real.agent(["true"]), NO_EFFECT, settings=settings)
