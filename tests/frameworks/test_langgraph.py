from typing import Annotated

import pytest
from frameworks import shop
from frameworks.builders import agent_of, installed
from frameworks.shop import find_order, names, plan, play, record_and_replay, save

import casewright
from casewright import instrument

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


def test_a_tool_called_by_hand_is_seen_and_stopped_until_it_is_instrumented(url):
    tool = tools.tool(find_order)
    agent = running(instrument(by_hand(url, [tool], calling(tool))))
    save(FIND)
    assert names(play(agent, tools="record")) == ["find_order"]
    stopped = play(agent)
    assert (stopped.status, shop.RAN) == ("error", [])
    assert "not in a ToolNode" in stopped.reason
    instrument(tool)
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


def test_a_command_has_to_stay_live(url):
    from langchain_core.messages import ToolMessage
    from langgraph.types import Command

    def note(id: Annotated[str, tools.InjectedToolCallId]):
        """Take a note."""
        return Command(update={"messages": [ToolMessage("noted", tool_call_id=id)]})

    agent = agent_of(framework, url, [note])
    save(plan([["note", {}]]))
    assert play(agent, tools="record").output == "Told: noted"
    trial = play(agent)
    assert trial.status == "error"
    assert "it returned a Command" in trial.reason
    save(plan([["note", {}]]), tools={"live": ["note"]})
    play(agent, tools="record")
    assert play(agent, tools="replay").output == "Told: noted"


def test_an_interrupt_has_to_stay_live(url):
    from langgraph.checkpoint.memory import InMemorySaver
    from langgraph.types import Command, interrupt

    def confirm():
        """Ask a person."""
        return interrupt("Sure?")

    def agent(question):
        graph = instrument(framework.build(url, [confirm], checkpointer=InMemorySaver()))
        thread = {"configurable": {"thread_id": "1"}}
        graph.invoke({"messages": [("user", question)]}, thread)
        return graph.invoke(Command(resume="yes"), thread)["messages"][-1].content

    save(plan([["confirm", {}]]))
    assert play(agent, tools="record").output == "Told: yes"
    trial = play(agent)
    assert trial.status == "error"
    assert "it interrupts the graph" in trial.reason
