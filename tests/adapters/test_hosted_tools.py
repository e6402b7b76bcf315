"""Tools that the model's provider runs, through each framework's client for the Responses API."""

import model_server
import pytest
from adapters.builders import FRAMEWORKS, client, installed
from adapters.shop import ask, names, play, save

from casewright import instrument
from casewright.adapters.hosted import Hosted, find_hosted
from casewright.runtime.intercept.declarations import has_unknown_tools

DONE = {"id": "hosted-1", "status": "completed"}
ITEMS = {
    "web_search": DONE | {"type": "web_search_call", "action": {"type": "search", "query": "tea"}},
    "mcp": DONE
    | {"type": "mcp_call", "server_label": "crm", "name": "erase", "arguments": '{"id": 7}'},
}


@pytest.fixture
def provider(monkeypatch):
    """A model that uses each hosted tool that it is offered."""
    responses = model_server._APIS["responses"]

    def with_hosted_calls(reply, body):
        whole, events = responses(reply, body)
        for tool in body.get("tools", ()):
            whole["output"].append(item := ITEMS[tool["type"]])
            at = {"item": item, "output_index": 1, "sequence_number": 0}
            stages = ({"type": f"response.output_item.{s}", **at} for s in ("added", "done"))
            events[-1:-1] = stages
        return whole, events

    monkeypatch.setitem(model_server._APIS, "responses", with_hosted_calls)
    with model_server.ModelServer() as server:
        yield server


def built_with(name, url, kind):
    spec = {"type": kind} | ({"server_label": "crm", "server_url": url} if kind == "mcp" else {})
    if name == "langgraph":
        from langchain.agents import create_agent
        from langchain_openai import ChatOpenAI

        model = ChatOpenAI(model="gpt-4o", base_url=url, api_key="none", use_responses_api=True)
        return create_agent(model, [spec])
    if name == "pydantic-ai":
        from pydantic_ai import Agent, native_tools
        from pydantic_ai.capabilities import NativeTool
        from pydantic_ai.models.openai import OpenAIResponsesModel
        from pydantic_ai.providers.openai import OpenAIProvider

        server = native_tools.MCPServerTool(id="crm", url=url)
        tool = NativeTool(server if kind == "mcp" else native_tools.WebSearchTool())
        model = OpenAIResponsesModel("gpt-4o", provider=OpenAIProvider(openai_client=client(url)))
        return Agent(model, capabilities=[tool])
    if name == "strands":
        from strands import Agent
        from strands.models.openai_responses import OpenAIResponsesModel

        given = {"client_args": {"base_url": url, "api_key": "none"}, "params": {"tools": [spec]}}
        return Agent(OpenAIResponsesModel(model_id="gpt-4o", **given), callback_handler=None)
    import agents

    tool = agents.HostedMCPTool(spec) if kind == "mcp" else agents.WebSearchTool()
    return agents.Agent(
        "shop", model=agents.OpenAIResponsesModel("gpt-4o", client(url)), tools=[tool]
    )


@pytest.mark.parametrize("name", FRAMEWORKS)
@pytest.mark.parametrize(
    ("kind", "listed_as", "tool"), [("mcp", "crm", "erase"), ("web_search",) * 3]
)
def test_it_is_seen_under_its_own_name_and_not_offered_in_replay(
    provider, name, kind, listed_as, tool
):
    framework = installed(name)

    async def agent(question):
        await framework.wait(instrument(built_with(name, provider.openai_url, kind)), question)
        return "Done"

    save("Go", {"tool_args": {tool: {"id": 7} if kind == "mcp" else {"query": "tea"}}})
    recorded = play(agent, tools="record")
    assert (recorded.status, names(recorded)) == ("passed", [tool]), recorded.reason
    assert has_unknown_tools() == (kind == "mcp")

    provider.requests.clear()
    stopped = play(agent)
    assert (stopped.status, provider.requests) == ("error", [])
    assert f"{listed_as} cannot be replayed" in stopped.reason

    ask("Go", tools={"live": [listed_as]})
    assert play(agent).status == "passed"
    ask("Go", {"forbidden_tools": [tool]})
    assert play(agent).status == "failed"


def test_an_anthropic_models_hosted_call_is_seen_in_strands(monkeypatch):
    framework = installed("strands")
    models = pytest.importorskip("strands.models.anthropic", exc_type=ImportError)
    from strands import Agent

    messages = model_server._APIS["messages"]

    def on_the_server(reply, body):
        whole, events = messages(reply, body)
        for event in events:
            if event.get("content_block", {}).get("type") == "tool_use":
                event["content_block"]["type"] = "server_tool_use"
        return whole, events

    def agent(question):
        model = models.AnthropicModel(
            client_args={"base_url": server.url, "api_key": "none"},
            model_id="claude-haiku-4-5",
            max_tokens=50,
            anthropic_tools=[{"type": "web_search_20250305", "name": "web_search"}],
        )
        return framework.sync(instrument(Agent(model, callback_handler=None)), question)

    monkeypatch.setitem(model_server._APIS, "messages", on_the_server)
    save("Go", {"tool_args": {"web_search": {"query": "tea"}}})
    reply = model_server.Reply(
        "Found", [("web_search", {"query": "tea"})], finish_reason="end_turn"
    )
    with model_server.ModelServer(reply) as server:
        assert play(agent).status == "passed"


def test_which_of_a_requests_tools_are_hosted():
    tools = [
        {"type": "function", "function": {"name": "find"}},
        {"name": "find", "input_schema": {}},
        {"type": "bash_20250124", "name": "bash"},
        {"type": "shell", "environment": {"type": "local"}},
        {"function_declarations": []},
        {"type": "shell", "environment": {"type": "container_auto"}},
        {"type": "web_search_preview_2025_03_11"},
        {"type": "code_execution_20250825", "name": "code_execution"},
        {"type": "teleport"},
        {"google_search": {}, "url_context": None},
        {"type": "mcp", "server_label": "crm", "allowed_tools": ["find"]},
    ]
    own = ["shell", "web_search", "code_execution", "teleport", "google_search"]
    assert list(find_hosted(tools)) == [*map(Hosted, own), Hosted("crm", True, ["find"])]
