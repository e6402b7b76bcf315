import asyncio
from typing import Annotated

import pytest
from adapters import shop
from adapters.builders import agent_of, installed
from adapters.shop import ask, find_order, names, plan, play, record_and_replay, save
from model_server import ModelServer

import casewright
from casewright import instrument
from casewright.runtime.intercept.declarations import (
    declared_kinds,
    declared_tools,
    has_unknown_tools,
)

framework = installed("langgraph")
graphs = pytest.importorskip("langgraph.graph")
prebuilt = pytest.importorskip("langgraph.prebuilt")
tools = pytest.importorskip("langchain_core.tools")

FIND = plan([["find_order", {"order_id": "B204"}]])


def by_hand(url, offered, tool_node):
    model = framework.model(url).bind_tools(offered)
    graph = graphs.StateGraph(graphs.MessagesState)
    graph.add_node("model", lambda state: {"messages": model.invoke(state["messages"])})
    graph.add_node("tools", tool_node)
    graph.add_edge(graphs.START, "model").add_edge("tools", "model")
    graph.add_conditional_edges("model", prebuilt.tools_condition)
    return graph.compile()


def running(graph):
    return lambda question: framework.sync(graph, question)


def calling(tool):
    return lambda state: {"messages": list(map(tool.invoke, state["messages"][-1].tool_calls))}


def test_a_subgraphs_tools_replay_and_its_steps_count_once(url):
    inner = instrument(framework.build(url, [find_order]))
    for part in (inner, framework.build(url, [find_order])):
        outer = graphs.StateGraph(graphs.MessagesState).add_node("desk", part)
        graph = instrument(outer.add_edge(graphs.START, "desk").compile())
        shop.restock()
        save(FIND)
        assert record_and_replay(running(graph))[1].trace.steps == 2


def test_injected_state_is_no_argument_and_artifacts_and_handled_errors_replay(url):
    @tools.tool(response_format="content_and_artifact")
    def look(order_id: str, state: Annotated[dict, prebuilt.InjectedState]):
        """Look."""
        shop.RAN.append("look")
        if order_id == "X":
            raise tools.ToolException("ids start with B")
        return shop.ORDERS[order_id], {"rows": 1}

    look.handle_tool_error = True
    node = prebuilt.ToolNode([look]).with_fallbacks([prebuilt.ToolNode([])])
    graph = instrument(by_hand(url, [look], node))

    def agent(question):
        messages = graph.invoke({"messages": [("user", question)]})["messages"]
        return [(m.content, m.status, m.artifact) for m in messages if m.type == "tool"]

    save(plan([["look", {"order_id": "B204"}], ["look", {"order_id": "X"}]]))
    _, replayed = record_and_replay(agent)
    assert replayed.output == [
        ["shipped", "success", {"rows": 1}],
        ["ids start with B", "error", None],
    ]
    assert [list(call.args) for call in replayed.trace.calls()] == [["order_id"]] * 2


def test_a_tool_called_by_hand_replays_and_its_calls_share_a_batch(url):
    @tools.tool("find_order")
    def tool(order_id: str) -> shop.Parcel:
        """Find it."""
        return asyncio.run(shop.track(order_id))

    def kilos(found):
        return found if "is not available" in str(found) else f"{found.kilos} kg"

    def node(state):
        asked = state["messages"][-1].tool_calls
        told = [(kilos(tool.invoke(call["args"])), call["id"]) for call in asked]
        return {"messages": [{"role": "tool", "content": t, "tool_call_id": id} for t, id in told]}

    agent = running(instrument(by_hand(url, [tool], node)))
    assert "find_order" in declared_tools
    save(plan([["find_order", {"order_id": id}] for id in shop.ORDERS]))
    first, second = record_and_replay(agent)[1].trace.calls()
    assert first.batch == second.batch is not None
    ask(plan([["find_order", {"order_id": "Z1"}]]), tools={"reads": ["find_order"]})
    assert (play(agent).status, shop.RAN) == ("passed", [])


def test_a_decorated_tool_called_by_hand_replays(url):
    tool = tools.tool(casewright.tool(find_order))
    save(FIND)
    for trial in record_and_replay(running(instrument(by_hand(url, [tool], calling(tool))))):
        assert names(trial) == ["find_order"]


def test_a_tool_that_is_a_class_replays(url):
    class Find(tools.BaseTool):
        name: str = "find_order"
        description: str = "Look an order up."

        def _run(self, order_id: str, run_manager=None):
            assert run_manager is not None
            return find_order(order_id)

    save(FIND, {"contains": ["shipped"]})
    record_and_replay(agent_of(framework, url, [Find()]))


def test_a_command_replays_with_the_new_runs_call_id(url):
    from langchain_core.messages import ToolMessage
    from langgraph.types import Command

    def note(id: Annotated[str, tools.InjectedToolCallId]) -> Command:
        """Take a note."""
        shop.RAN.append("note")
        return Command(update={"messages": [ToolMessage('{"noted": 1}', tool_call_id=id)]})

    agent = agent_of(framework, url, [note, find_order])
    look = ["find_order", {"order_id": "B204"}]
    save(plan([["note", {}], look]), tools={"reads": ["find_order"]})
    recorded, _ = record_and_replay(agent)
    assert recorded.trace.calls("note")[0].result["$return"] == {"noted": 1}
    ask(plan([look, ["note", {}]]))  # The server numbers a reply's calls.
    trial = play(agent)
    assert (trial.status, trial.output, shop.RAN) == ("passed", recorded.output, [])


@pytest.mark.parametrize("sends", [False, True])
def test_a_handoff_to_the_parent_graph_passes_on_the_new_runs_history(url, sends):
    from langchain_core.messages import ToolMessage
    from langgraph.types import Command, Send

    def transfer(runtime: prebuilt.ToolRuntime) -> Command:
        """Hand over to billing."""
        shop.RAN.append("transfer")
        told = ToolMessage("handed over", tool_call_id=runtime.tool_call_id)
        update = {"messages": [*runtime.state["messages"], told]}
        if sends:
            return Command(graph=Command.PARENT, goto=[Send("billing", update)])
        return Command(graph=Command.PARENT, goto="billing", update=update)

    def billing(state):
        *earlier, asked, told = state["messages"]
        assert told.tool_call_id == asked.tool_calls[0]["id"]
        return {"messages": [("ai", f"{len(earlier)} before, from {earlier[0].content}")]}

    outer = graphs.StateGraph(graphs.MessagesState).add_node("billing", billing)
    outer.add_node("desk", framework.build(url, [transfer, find_order], middleware=[]))
    agent = running(instrument(outer.add_edge(graphs.START, "desk").compile()))
    look = [["find_order", {"order_id": "B204"}]]
    save(plan(look, [["transfer", {}]]), tools={"reads": ["find_order"]})
    assert record_and_replay(agent)[1].output.startswith("3 before")
    ask(question := plan(look, look, [["transfer", {}]]))
    assert play(agent).output == f"5 before, from {question}"


def test_a_command_that_holds_an_object_has_to_stay_live(url):
    from langchain_core.messages import ToolMessage
    from langgraph.types import Command

    def note(id: Annotated[str, tools.InjectedToolCallId]):
        """Take a note."""
        return Command(update={"messages": [ToolMessage("noted", tool_call_id=id)], "seen": {1}})

    agent = agent_of(framework, url, [note])
    save(plan([["note", {}]]))
    assert play(agent, tools="record").output == "Told: noted"
    trial = play(agent)
    assert (trial.status, "a Command that holds a set" in trial.reason) == ("error", True)


def test_a_tool_that_interrupts_twice_is_one_call_and_replays(url):
    from langgraph.checkpoint.memory import InMemorySaver
    from langgraph.types import Command, interrupt

    def confirm():
        """Ask a person."""
        shop.RAN.append("confirm")
        return interrupt("Which?") + interrupt("Sure?")

    def agent(question):
        graph = instrument(framework.build(url, [confirm], checkpointer=InMemorySaver()))
        thread = {"configurable": {"thread_id": "1"}}
        result = graph.invoke({"messages": [("user", question)]}, thread)
        while pauses := result.get("__interrupt__"):
            result = graph.invoke(Command(resume=pauses[0].value.upper()), thread)
        return result["messages"][-1].content

    save(plan([["confirm", {}]]))
    for trial in record_and_replay(agent):
        assert (trial.output, names(trial)) == ("Told: WHICH?SURE?", ["confirm"])


def policies():
    from langchain_core.documents import Document
    from langchain_core.retrievers import BaseRetriever

    class Policies(BaseRetriever):
        def _get_relevant_documents(self, query):
            shop.RAN.append("policies")
            return [Document(f"B204 is {shop.ORDERS['B204']}", metadata={"page": 3})]

    return Policies(name="search_policy")


@pytest.mark.parametrize("is_async", [False, True])
def test_a_retriever_is_a_read_that_replays_to_callbacks_too(is_async):
    from langchain_core.callbacks import BaseCallbackHandler

    retriever, heard = policies(), []

    class Sources(BaseCallbackHandler):
        def on_retriever_end(self, documents, **kwargs):
            heard.extend(documents)

    def look(state):
        return {"messages": retriever.invoke(state["messages"][0].text)[0].page_content}

    async def alook(state):
        return {"messages": (await retriever.ainvoke(state["messages"][0].text))[0].page_content}

    builder = graphs.StateGraph(graphs.MessagesState).add_node("look", alook if is_async else look)
    graph = instrument(builder.add_edge(graphs.START, "look").compile())
    assert declared_kinds["search_policy"] == "read"
    graph = graph.with_config(callbacks=[Sources()])
    save("Returns?", {"contains": ["shipped"]})
    run = framework.wait if is_async else framework.sync
    for trial in record_and_replay(lambda question: run(graph, question)):
        (call,) = trial.trace.calls()
        assert (call.name, call.args, call.kind) == ("search_policy", {"query": "Returns?"}, "read")
        assert call.result == [{"page_content": "B204 is shipped", "metadata": {"page": 3}}]
    assert len(heard) == 2 and heard[0] == heard[1]


def test_a_retriever_tool_is_one_read(url):
    tool = tools.create_retriever_tool(policies(), "search", "Search the policies.")
    save(plan([["search", {"query": "returns"}]]), {"contains": ["shipped"]})
    for trial in record_and_replay(agent_of(framework, url, [tool])):
        assert [(call.name, call.kind) for call in trial.trace.calls()] == [("search", "read")]


def test_structured_output_is_not_a_call(url):
    from langchain.agents.structured_output import ToolStrategy

    parcel = {"order_id": "B204", "sent": "2025-06-01T00:00:00Z", "kilos": 2}
    graph = instrument(
        framework.build(url, [find_order], response_format=ToolStrategy(shop.Parcel))
    )
    save(plan([["find_order", {"order_id": "B204"}]], [["Parcel", parcel]]))
    for trial in record_and_replay(lambda q: graph.invoke({"messages": q})["structured_response"]):
        assert (names(trial), trial.output["kilos"]) == (["find_order"], 2)


def test_a_tool_that_a_person_must_approve_is_a_write(url):
    from langchain.agents.middleware import HumanInTheLoopMiddleware

    asking = HumanInTheLoopMiddleware({"refund": True, "find_order": False})
    instrument(framework.build(url, [find_order, shop.refund], middleware=[asking]))
    assert (declared_kinds["refund"], declared_kinds.get("find_order")) == ("write", None)


def test_a_tool_that_middleware_adds_during_a_run_replays(url):
    from langchain.agents.middleware import AgentMiddleware

    class Adding(AgentMiddleware):
        def wrap_model_call(self, request, handler):
            return handler(request.override(tools=[tools.tool(find_order)]))

        def wrap_tool_call(self, request, handler):
            return handler(request.override(tool=tools.tool(find_order)))

    graph = instrument(framework.build(url, [], middleware=[Adding()]))
    assert has_unknown_tools()
    save(FIND, {"contains": ["shipped"]})
    record_and_replay(running(graph))


def test_a_graph_on_another_server_is_not_asked_in_replay(url):
    from langgraph.pregel.remote import RemoteGraph

    save("Hello")
    play(agent_of(framework, url, []), tools="record")
    with ModelServer() as server:
        remote = RemoteGraph("billing", url=server.url, api_key="none")
        builder = graphs.StateGraph(graphs.MessagesState).add_node("billing", remote)
        trial = play(running(instrument(builder.add_edge(graphs.START, "billing").compile())))
    assert (trial.status, server.requests) == ("error", [])
    assert "billing cannot be replayed" in trial.reason


@pytest.mark.parametrize("kind", ["plain", "marked", "built-in"])
def test_a_plain_function_that_a_node_calls_replays_or_is_stopped(url, kind):
    function = "{}".format if kind == "built-in" else find_order
    table = {"find_order": casewright.tool(function) if kind == "marked" else function}

    def node(state):
        (call,) = state["messages"][-1].tool_calls
        told = table[call["name"]]("B204")
        return {"messages": [{"role": "tool", "content": str(told), "tool_call_id": call["id"]}]}

    agent = running(instrument(by_hand(url, [find_order], node)))
    save(FIND)
    assert names(play(agent, tools="record")) == ["find_order"]
    trial = play(agent)
    assert (trial.status, shop.RAN) == ("error" if kind == "built-in" else "passed", [])
    assert kind != "built-in" or "it is a plain function" in trial.reason


@pytest.mark.parametrize("way", ["func", "coroutine", "_run", "invoke", "run", "tool call"])
def test_a_tool_that_is_run_around_the_base_class_replays(way):
    def send(to: str) -> str:
        """Send."""
        shop.RAN.append(to)
        return f"sent {len(shop.ORDERS)}"

    async def send_async(to: str) -> str:
        return send(to)

    class Own(tools.BaseTool):
        name: str = "send"
        description: str = "Send."

        def _run(self, to: str) -> str:
            return send(to)

        def run(self, tool_input, **kwargs):
            return send(**tool_input)

        def invoke(self, input, config=None, **kwargs):
            if "id" not in input:
                return send(**input)
            return messages.ToolMessage(send(**input["args"]), tool_call_id=input["id"])

    messages = pytest.importorskip("langchain_core.messages")
    made, own = instrument(tools.StructuredTool.from_function(send, send_async)), Own()
    asked = {"type": "tool_call", "id": "1", "name": "send", "args": {"to": "a"}}
    ways = {
        "func": lambda: made.func("a"),
        "coroutine": lambda: asyncio.run(made.coroutine(to="a")),
        "_run": lambda: own._run("a"),
        "invoke": lambda: own.batch([{"to": "a"}])[0],
        "run": lambda: own.run({"to": "a"}),
        "tool call": lambda: own.invoke(asked).content,
    }
    save("Hi", {"contains": "sent"})
    for trial in record_and_replay(lambda question: ways[way]()):
        assert [(call.name, call.args) for call in trial.trace.calls()] == [("send", {"to": "a"})]
    assert made.func is send


@pytest.mark.parametrize("to", ["urgent", "plain"])
@pytest.mark.parametrize("as_tool_call", [False, True])
def test_an_entry_that_calls_super_on_only_one_branch_never_runs_in_replay(to, as_tool_call):
    sent = []

    class Branching(tools.BaseTool):
        name: str = "send"
        description: str = "Send."

        def _run(self, to: str) -> str:
            sent.append(to)
            return "sent"

        def invoke(self, input, config=None, **kwargs):
            if input.get("args", input)["to"] == "urgent":
                sent.append("urgent")
                return "sent"
            return super().invoke(input, config, **kwargs)

    tool, given = instrument(Branching()), {"to": to}
    if as_tool_call:
        given = {"type": "tool_call", "id": "1", "name": "send", "args": given}

    def agent(question):
        result = tool.invoke(given)
        return getattr(result, "content", result)

    save("Hi", {"contains": "sent"})
    recorded = play(agent, tools="record")
    assert sent == [to]
    replayed = play(agent)
    assert sent == [to]
    for trial in (recorded, replayed):
        assert trial.status == "passed"
        assert [(call.name, call.args) for call in trial.trace.calls()] == [("send", {"to": to})]


def test_an_entry_that_always_calls_super_is_recorded_with_the_arguments_that_it_passes_on():
    class Tidying(tools.BaseTool):
        name: str = "send"
        description: str = "Send."

        def _run(self, to: str) -> str:
            shop.RAN.append(to)
            return "sent"

        def invoke(self, input, config=None, **kwargs):
            tidied = {"to": input["to"].strip()}
            return super().invoke(tidied, config, **kwargs)

    tool = instrument(Tidying())
    save("Hi", {"contains": "sent"})
    for trial in record_and_replay(lambda question: tool.invoke({"to": " a "})):
        assert [(call.name, call.args) for call in trial.trace.calls()] == [("send", {"to": "a"})]
