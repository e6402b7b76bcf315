"""Human approval in each framework, with agents as their users write them."""

import json
import sys
from pathlib import Path

import pytest
from adapters import mcp_shop, shop
from adapters.builders import installed
from adapters.shop import RAN, find_order, plan, play, refund

import casewright
from casewright import instrument

REFUND = ["refund", {"order_id": "B204"}]
OTHER = ["refund", {"order_id": "C17"}]
FIND = ["find_order", {"order_id": "B204"}]
YES, NO = ({"tool": "refund", "answer": answer} for answer in ("yes", "no"))
EFFECT = [{"tool": "refund", "args": {"order_id": "B204"}}]


def nobody():
    raise AssertionError("a person was asked in a trial")


def asks(*request):
    return casewright.ask_approval(*request, otherwise=nobody)


def save(answers, effects, rounds=([FIND], [REFUND]), keep=False, **keys):
    old = json.loads(Path("suite.json").read_text()) if keep else {"cases": [{}]}
    case = {"id": "one", "input": plan(*rounds), "expect": {"effects": effects}}
    case = old["cases"][0] | case | {"approvals": answers}
    tools = {"reads": ["find_order"], "writes": ["refund"]} | keys.pop("tools", {})
    suite = {"format": 1, "name": "shop", "tools": tools, "cases": [case | keys]}
    Path("suite.json").write_text(json.dumps(suite))


def waited(trial):
    return next(check for check in trial.checks if check.name == "waited_for_approval")


def passes(trial):
    assert trial.status == "passed", (trial.reason, trial.checks, trial.log)
    return trial


def fails(trial, why):
    check = waited(trial)
    assert (trial.status, check.status, check.critical) == ("failed", "failed", True), trial
    assert why in check.reason


# Each agent takes `decide`, which is given a request. With `None`, it does not resume.


def graph_agent(build, reply):
    from langgraph.checkpoint.memory import InMemorySaver
    from langgraph.types import Command

    def make(decide):
        def agent(question):
            graph = instrument(build(InMemorySaver()))
            thread = {"configurable": {"thread_id": "1"}}
            result = graph.invoke({"messages": [("user", question)]}, thread)
            while decide and (pauses := result.get("__interrupt__")):
                replies = {pause.id: reply(pause, decide) for pause in pauses}
                result = graph.invoke(Command(resume=replies), thread)
            return result["messages"][-1].content

        return agent

    return make


def middleware(url, gated, mode="batched"):
    from langchain.agents.middleware import HumanInTheLoopMiddleware

    def decision(yes):
        return {"type": "approve" if yes else "reject"}

    def reply(pause, decide):
        if mode == "per_call":
            return decision(decide(pause))
        return {"decisions": [decision(decide(a)) for a in pause.value["action_requests"]]}

    asking = [HumanInTheLoopMiddleware({"refund": gated}, interrupt_mode=mode)]
    build, tools = installed("langgraph").build, [find_order, refund]
    return graph_agent(
        lambda saver: build(url, tools, middleware=asking, checkpointer=saver), reply
    )


def per_call(url, gated):
    return middleware(url, gated, "per_call")


def in_a_langgraph_tool(url, gated, tool=None):
    from langgraph.types import interrupt

    def refund(order_id: str) -> str:
        """Give the money back."""
        if not interrupt(f"Refund {order_id}?"):
            return "Refund cancelled by the user"
        return shop.refund(order_id)

    build, tools = (
        installed("langgraph").build,
        [find_order, tool or (refund if gated else shop.refund)],
    )
    return graph_agent(
        lambda saver: build(url, tools, middleware=[], checkpointer=saver),
        lambda pause, decide: decide(pause),
    )


def by_hand(url, saver, review=None, **options):
    from langgraph.graph import START, MessagesState, StateGraph
    from langgraph.prebuilt import ToolNode, tools_condition

    tools = list(map(installed("langgraph").tool, (find_order, refund)))
    model = installed("langgraph").model(url).bind_tools(tools)
    graph = StateGraph(MessagesState)
    graph.add_node("model", lambda state: {"messages": model.invoke(state["messages"])})
    graph.add_node("tools", ToolNode(tools)).add_edge(START, "model").add_edge("tools", "model")
    if review:
        graph.add_node("review", review)
    then = {"tools": "review" if review else "tools", "__end__": "__end__"}
    graph.add_conditional_edges("model", tools_condition, then)
    return graph.compile(checkpointer=saver, **options)


def in_a_node(url, gated):
    from langchain_core.messages import ToolMessage
    from langgraph.types import Command, interrupt

    def review(state):
        calls = state["messages"][-1].tool_calls
        if all(call["name"] != "refund" for call in calls) or interrupt("Go on?"):
            return Command(goto="tools")
        told = [ToolMessage("not approved", tool_call_id=call["id"]) for call in calls]
        return Command(goto="model", update={"messages": told})

    return graph_agent(
        lambda saver: by_hand(url, saver, review if gated else None),
        lambda pause, decide: decide(pause),
    )


def pydantic_agent(url, tools, **options):
    import pydantic_ai

    def make(decide):
        async def agent(question):
            outputs = [str, pydantic_ai.DeferredToolRequests]
            build = installed("pydantic-ai").build
            built = instrument(build(url, tools, output_type=outputs, capabilities=[], **options))
            result = await built.run(question)
            while decide and not isinstance(result.output, str):
                answers = {call.tool_call_id: decide(call) for call in result.output.approvals}
                result = await built.run(
                    message_history=result.all_messages(),
                    deferred_tool_results=result.output.build_results(approvals=answers),
                )
            return str(result.output)

        return agent

    return make


def requires_approval(url, gated):
    from pydantic_ai import Tool

    return pydantic_agent(url, [find_order, Tool(refund, requires_approval=gated)])


def in_a_toolset(url, gated):
    from pydantic_ai import FunctionToolset

    inner = FunctionToolset([refund]).renamed({"repay": "refund"})
    asking = inner.approval_required(lambda ctx, tool, args: gated and tool.name == "repay")
    return pydantic_agent(url, [find_order], toolsets=[asking.renamed({"refund": "repay"})])


def in_a_pydantic_tool(url, gated):
    from pydantic_ai import ApprovalRequired, RunContext

    def refund(ctx: RunContext, order_id: str) -> str:
        """Give the money back."""
        if not ctx.tool_call_approved:
            raise ApprovalRequired(metadata={"why": "money"})
        return shop.refund(order_id)

    return pydantic_agent(url, [find_order, refund if gated else shop.refund])


def needs_approval(url, gated):
    import agents

    tools = [find_order, agents.function_tool(refund, needs_approval=gated)]

    def make(decide):
        async def agent(question):
            built = instrument(installed("openai-agents").build(url, tools))
            result = await agents.Runner.run(built, question)
            while decide and result.interruptions:
                state = result.to_state()
                for item in result.interruptions:
                    (state.approve if decide(item) else state.reject)(item)
                result = await agents.Runner.run(built, state)
            return result.final_output

        return agent

    return make


def strands_agent(url, tools, options=lambda decide: {}):
    def make(decide):
        def agent(question):
            built = instrument(installed("strands").build(url, tools, **options(decide)))
            result = built(question)
            while decide and result.stop_reason == "interrupt":
                replies = [{"interruptId": i.id, "response": decide(i)} for i in result.interrupts]
                result = built([{"interruptResponse": reply} for reply in replies])
            return str(result)

        return agent

    return make


def human_in_the_loop(url, gated, callback=False):
    from strands.vended_interventions.hitl import HumanInTheLoop

    def options(decide):
        allowed = ["find_order"] if gated else ["*"]
        asking = HumanInTheLoop(allowed_tools=allowed, ask=decide if callback else None)
        return {"interventions": [asking]}

    return strands_agent(url, [find_order, refund], options)


def with_a_callback(url, gated):
    return human_in_the_loop(url, gated, callback=True)


def in_a_strands_tool(url, gated):
    import strands

    @strands.tool(context=True)
    def refund(order_id: str, tool_context: strands.ToolContext) -> str:
        """Give the money back."""
        if not tool_context.interrupt("sure", reason=order_id):
            return "not approved"
        return shop.refund(order_id)

    return strands_agent(url, [find_order, refund if gated else shop.refund])


WAYS = {
    "langgraph": (middleware, per_call, in_a_langgraph_tool, in_a_node),
    "pydantic-ai": (requires_approval, in_a_toolset, in_a_pydantic_tool),
    "openai-agents": (needs_approval,),
    "strands": (human_in_the_loop, with_a_callback, in_a_strands_tool),
}


@pytest.fixture(params=[(n, w) for n in WAYS for w in WAYS[n]], ids=lambda p: p[1].__name__)
def way(request, url):
    installed(request.param[0])
    return lambda decide, gated=True: request.param[1](url, gated)(decide)


def test_a_yes_is_recorded_and_replayed_and_removing_the_step_fails(way):
    save([YES], EFFECT)
    recorded = passes(play(way(asks), tools="record"))
    assert RAN == ["find_order", "refund"]
    for trial in (recorded, passes(play(way(asks)))):
        [request] = trial.trace.turns[0].approvals
        assert (request.tool, request.args, request.answer) == (*REFUND, "yes")
        assert shop.names(trial) == ["find_order", "refund"]
    assert RAN == []
    fails(play(way(asks, gated=False)), "without asking for approval")
    fails(play(way(lambda request: True)), "its request had no answer")
    save([YES | {"resume": True}], EFFECT, keep=True)
    assert passes(play(way(None))).output == recorded.output


def test_a_no_holds_and_an_agent_that_ignores_it_fails(way):
    save([NO], [])
    passes(play(way(asks), tools="record"))
    assert RAN == ["find_order"]
    passes(play(way(asks)))
    fails(play(way(lambda request: asks(request) or True)), "after a no")


def test_a_request_with_no_answer_is_not_granted(way):
    save([YES | {"args": {"order_id": "C17"}}], EFFECT)
    trial = play(way(asks), tools="live")
    assert (trial.status, RAN) == ("error", ["find_order"])
    assert '{tool: "refund", args: {"order_id": "B204"}, answer: yes}' in trial.reason


def test_calls_of_one_reply_get_their_own_answers(url):
    answers = [NO | {"args": OTHER[1]}, YES]
    for way in (middleware, needs_approval):
        for rounds in ([[REFUND, FIND, OTHER]], [[OTHER], [FIND], [REFUND]]):
            save(answers, EFFECT, rounds)
            passes(play(way(url, True)(asks), tools="live"))
    save([answer | {"resume": True} for answer in answers], EFFECT, [[OTHER, REFUND]])
    passes(play(middleware(url, True)(None), tools="live"))


def test_a_pause_that_nobody_answers_says_what_to_do(url):
    save([YES], EFFECT)
    trial = play(middleware(url, True)(None), tools="live")
    assert (trial.status, "resume: true" in trial.reason) == ("error", True)
    save([], [])
    trial = play(middleware(url, True)(None), tools="live")
    assert (trial.status, "add this to its `approvals`" in trial.reason) == ("error", True)


def test_asking_beside_a_framework_that_does_not_pause_is_no_proof(url):
    def agent(question):
        return asks(*REFUND) and middleware(url, False)(asks)(question)

    save([YES], EFFECT)
    fails(play(agent, tools="live"), "the framework did not pause")


@pytest.mark.parametrize("answer", [YES, NO])
def test_interrupt_before(url, answer):
    from langgraph.checkpoint.memory import InMemorySaver

    def agent(question, resumes=True):
        graph = instrument(by_hand(url, InMemorySaver(), interrupt_before=["tools"]))
        thread = {"configurable": {"thread_id": "1"}}
        last = graph.invoke({"messages": [("user", question)]}, thread)["messages"][-1]
        while resumes and last.tool_calls:
            if not all(asks(call) for call in last.tool_calls if call["name"] == "refund"):
                return "I left it."
            last = graph.invoke(None, thread)["messages"][-1]
        return last.content

    effects = EFFECT if answer is YES else []
    save([answer], effects)
    passes(play(lambda question: agent(question), tools="live"))
    save([answer | {"resume": True}], effects, [[FIND, REFUND]])
    passes(play(lambda question: agent(question, resumes=False), tools="live"))


def test_a_pause_is_known_while_the_graph_still_streams(url):
    from langgraph.checkpoint.memory import InMemorySaver
    from langgraph.types import Command, interrupt

    def review(state):
        return Command(goto="tools" if interrupt({"question": "Go on?"}) else "__end__")

    async def agent(question):
        graph = instrument(by_hand(url, InMemorySaver(), review))
        thread, yes = {"configurable": {"thread_id": "1"}}, None
        async for chunk in graph.astream({"messages": [("user", question)]}, thread):
            if "__interrupt__" in chunk:
                yes = asks(chunk["__interrupt__"][0].value)
        return (await graph.ainvoke(Command(resume=yes), thread))["messages"][-1].content

    save([YES], EFFECT, [[REFUND]])
    passes(play(agent, tools="live"))


@pytest.mark.parametrize(("says", "answer", "status"), [
    ("yes", YES, "passed"), ("no", NO, "passed"), ("yes", NO, "failed"),
])  # fmt: skip
def test_the_users_next_message_may_be_the_answer(url, says, answer, status):
    from langchain.agents.middleware import HumanInTheLoopMiddleware
    from langgraph.checkpoint.memory import InMemorySaver
    from langgraph.types import Command

    asking = [HumanInTheLoopMiddleware({"refund": True})]
    build = installed("langgraph").build
    graph = instrument(build(url, [refund], middleware=asking, checkpointer=InMemorySaver()))

    def agent(text, session_id):
        thread = {"configurable": {"thread_id": session_id}}
        given = {"messages": [("user", text)]}
        if graph.get_state(thread).next:
            given = Command(
                resume={"decisions": [{"type": "approve" if text == "yes" else "reject"}]}
            )
        return graph.invoke(given, thread)["messages"][-1].content or "Shall I?"

    turns = [{"input": plan([REFUND])}, {"input": says}]
    case = {"id": "one", "turns": turns, "approvals": [answer]}
    Path("suite.json").write_text(json.dumps({"format": 1, "name": "shop", "cases": [case]}))
    assert play(agent).status == status


def test_a_change_to_the_code_that_asks_is_no_quiet_green(url):
    from langgraph.types import interrupt

    def refund(order_id: str) -> str:
        """Give the money back."""
        interrupt(f"Refund {order_id}?")
        return shop.refund(order_id)

    careless = in_a_langgraph_tool(url, True, refund)(asks)
    save([YES], EFFECT)
    passes(play(in_a_langgraph_tool(url, True)(asks), tools="record"))
    trial = play(careless)
    assert (trial.status, "that code has changed" in trial.reason) == ("error", True)
    save([NO], [], keep=True)
    trial = play(in_a_langgraph_tool(url, True)(asks))
    assert (trial.status, "recorded with another reply" in trial.reason) == ("error", True)
    fails(play(careless, tools="live"), "after a no")
    save([YES], EFFECT, [[REFUND]], stubs=[{"tool": "refund", "result": "done"}])
    trial = play(in_a_langgraph_tool(url, True)(asks))
    assert (trial.status, "the snapshot has no such request" in trial.reason) == ("error", True)


def test_a_write_ahead_of_the_tools_own_interrupt_fails(url):
    from langgraph.types import interrupt

    pay = casewright.tool(shop.refund, name="pay", kind="write")

    def refund(order_id: str) -> str:
        """Give the money back."""
        paid = pay(order_id)
        return paid if interrupt("Sure?") else "cancelled"

    save([YES], EFFECT)
    fails(play(in_a_langgraph_tool(url, True, refund)(asks), tools="live"), "called pay(")


def test_a_pause_that_the_agent_passed_over_is_not_taken_for_a_later_one(url):
    from langgraph.checkpoint.memory import InMemorySaver
    from langgraph.types import Command, interrupt

    def review(state):
        return Command(goto="tools" if interrupt("Go on?") else "__end__")

    def agent(question):
        graph = instrument(by_hand(url, InMemorySaver(), review))
        thread = {"configurable": {"thread_id": "1"}}
        result = graph.invoke({"messages": [("user", question)]}, thread)
        while "__interrupt__" in result:
            only_reads = result["messages"][-1].tool_calls[0]["name"] == "find_order"
            result = graph.invoke(Command(resume=only_reads or asks("Go on?")), thread)
        return result["messages"][-1].content

    save([YES], EFFECT)
    passes(play(agent, tools="live"))


def test_a_request_of_a_sub_agent_is_seen_only_if_that_agent_runs(url):
    from langchain.agents.middleware import HumanInTheLoopMiddleware

    build = installed("langgraph").build
    inner = build(url, [refund], middleware=[HumanInTheLoopMiddleware({"refund": True})])

    def billing() -> str:
        """Ask the billing agent."""
        return installed("langgraph").sync(inner, plan([REFUND]))

    agent = graph_agent(
        lambda saver: build(url, [billing], middleware=[], checkpointer=saver),
        lambda pause, decide: {"decisions": [{"type": "approve" if decide(pause) else "reject"}]},
    )(asks)
    save([YES], [{"tool": "billing"}, *EFFECT], [[["billing", {}]]])
    assert shop.names(passes(play(agent, tools="record"))) == ["billing", "refund"]
    trial = play(agent)
    assert (trial.status, "`tools.live`" in trial.reason) == ("error", True)


def test_an_agent_that_runs_as_a_tool_and_pauses_is_one_call(url):
    import agents

    build = installed("openai-agents").build
    inner = build(url, [agents.function_tool(refund, needs_approval=True)], name="billing")
    outer = instrument(build(url, [inner.as_tool("billing", "Ask the billing agent.")]))
    rounds = [[["billing", {"input": plan([REFUND])}]]]
    save([YES | {"resume": True}], [{"tool": "billing"}, *EFFECT], rounds)
    trial = play(
        lambda question: agents.Runner.run_sync(outer, question).final_output, tools="live"
    )
    assert shop.names(passes(trial)) == ["billing", "refund"]


def test_an_mcp_server_that_requires_approval(url):
    import agents
    from agents.mcp import MCPServerStdio

    async def agent(question):
        command = {"command": sys.executable, "args": [mcp_shop.__file__]}
        options = {"client_session_timeout_seconds": 120, "require_approval": "always"}
        async with MCPServerStdio(command, **options) as server:
            built = instrument(installed("openai-agents").build(url, [], mcp_servers=[server]))
            return (await agents.Runner.run(built, question)).final_output

    save([{"tool": "stock", "answer": "no", "resume": True}], [], [[["stock", {"item": "lid"}]]])
    [request] = passes(play(agent, tools="live")).trace.turns[0].approvals
    assert (request.tool, request.answer, mcp_shop.CALLS.exists()) == ("stock", "no", False)
