"""Each framework's tools are held to their recordings."""

import pytest
from adapters.builders import agent_of
from adapters.shop import ask, plan, play, save
from pydantic import BaseModel

import casewright
from casewright.core import Case, RecordedCall, Snapshot, Suite


class Before(BaseModel):
    id: str
    price: float


class After(BaseModel):
    id: str
    total: float


def tools(result=Before, renamed=False):
    def get_order(order_id: str) -> result:
        """Look an order up."""
        return Before(id=order_id, price=42.5)

    def refund(order_id: str, amount: float) -> str:
        """Pay."""
        return "paid"

    def renamed_refund(order: str, amount: float) -> str:
        """Pay."""
        raise AssertionError("it ran")

    renamed_refund.__name__ = "refund"
    return [get_order, renamed_refund if renamed else refund]


def question(name="order_id", amount=42.5):
    return plan(
        [["get_order", {"order_id": "B204"}]], [["refund", {name: "B204", "amount": amount}]]
    )


def test_a_changed_result_and_a_renamed_argument_are_found(framework, url):
    effects = [{"tool": "refund", "args": {"order_id": "B204", "amount": 42.5}}]
    save(question(), {"effects": effects}, tools={"reads": ["get_order"]})
    assert play(agent_of(framework, url, tools()), tools="record").status == "passed"
    assert play(agent_of(framework, url, tools())).status == "passed"

    trial = play(agent_of(framework, url, tools(After)))
    assert trial.status == "error"
    assert "get_order no longer gives result.price, now always gives result.total" in trial.reason

    renamed = agent_of(framework, url, tools(renamed=True))
    ask(question("order"))
    trial = play(renamed)
    assert (trial.status, trial.retryable) == ("error", False)
    assert "refund takes order in place of order_id" in trial.reason
    ask(question("order", 425))
    assert play(renamed).status == "failed"


@pytest.mark.parametrize(
    ("args", "result", "reason"),
    [
        ({"id": "B204"}, {"content": [], "structuredContent": {"id": "B204", "total": 1}}, None),
        ({"id": "B204"}, "It costs 1", None),
        ({"id": "B204"}, {"content": [], "structuredContent": {"id": "B204", "price": 1}}, "price"),
        ({"id": "B204"}, '{"id": "B204", "price": 1}', "now always gives result.total"),
        ({"order_id": "B204"}, "It costs 1", "takes id in place of order_id"),
    ],
)
def test_an_mcp_tool_is_held_to_its_two_schemas(args, result, reason):
    mcp = pytest.importorskip("mcp")
    from mcp.server.mcpserver import MCPServer

    server = MCPServer("shop", log_level="CRITICAL")

    @server.tool()
    def get_order(id: str) -> After:
        raise AssertionError("it ran")

    async def agent(message):
        async with casewright.instrument(mcp.Client(server)) as client:
            await client.list_tools()
            return str((await client.call_tool("get_order", {"id": "B204"})).content)

    snapshot = Snapshot(calls=[RecordedCall(tool="get_order", args=args, result=result)])
    case = Case(id="a", input="hi", expect={"looked_up": ["get_order"]}, snapshot=snapshot)
    trial = play(agent, Suite(name="shop", cases=[case], tools={"reads": ["get_order"]}))
    assert trial.status == ("error" if reason else "passed")
    assert (reason or "") in (trial.reason or "")
