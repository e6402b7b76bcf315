import pytest
from adapters import shop
from adapters.builders import agent_of, installed
from adapters.shop import ask, find_order, names, plan, play, record_and_replay, save
from model_server import ModelServer, Reply

from casewright import instrument
from casewright.runtime.intercept.declarations import has_unknown_tools

framework = installed("strands")

FIND = ["find_order", {"order_id": "B204"}]


@pytest.mark.parametrize("live", [[], ["desk"]])
def test_an_agent_as_a_tool_replays_whole_or_call_by_call(url, live):
    def agent(question):
        desk = framework.build(url, [find_order], name="desk", description="Knows orders.")
        return framework.sync(instrument(framework.build(url, [desk.as_tool()])), question)

    save(plan([["desk", {"input": plan([FIND])}]]), tools={"live": live})
    recorded, replayed = record_and_replay(agent)
    assert names(recorded) == ["desk", "find_order"]
    assert replayed.trace.steps == (4 if live else 2)


def test_a_swarm_hands_off_for_real_and_its_tools_replay():
    from strands.multiagent import Swarm

    def model(body):
        if body["messages"][-1]["role"] == "tool":
            return shop._text(body["messages"][-1])
        is_desk = any(tool["function"]["name"] == "find_order" for tool in body["tools"])
        handoff = ("handoff_to_agent", {"agent_name": "desk", "message": "Yours"})
        return Reply("", [FIND if is_desk else handoff])

    def agent(question):
        front = framework.build(server.openai_url, [], name="front")
        desk = framework.build(server.openai_url, [find_order], name="desk")
        return str(instrument(Swarm([front, desk]))(question).results["desk"].result)

    save("Where is B204?", {"contains": ["shipped"]})
    with ModelServer(model) as server:
        assert names(record_and_replay(agent)[1]) == ["handoff_to_agent", "find_order"]


def test_structured_output_is_not_a_tool_call():
    parcel = {"order_id": "B204", "sent": "2025-06-01T00:00:00Z", "kilos": 2}

    def agent(question):
        built = instrument(framework.build(server.openai_url, []))
        return built(question, structured_output_model=shop.Parcel).structured_output.kilos

    save("Weigh it")
    with ModelServer(Reply("", [("Parcel", parcel)])) as server:
        play(agent, tools="record")
        trial = play(agent, tools="replay")
    assert (trial.output, names(trial)) == (2, [])


def test_a_streaming_tool_and_one_with_several_blocks_replay(url):
    async def watch():
        """Watch."""
        yield "looking"
        yield find_order("B204")

    def both():
        """Both."""
        return {"status": "success", "content": [{"text": "one"}, {"json": find_order("C17")}]}

    save(plan([["watch", {}], ["both", {}]]), {"contains": ["shipped", "packed"]})
    record_and_replay(agent_of(framework, url, [watch, both]))


def test_a_tool_that_only_shares_the_name_of_a_swarms_handoff_replays(url):
    def handoff_to_agent(order_id: str):
        """Page a person."""
        return shop.refund(order_id)

    save(plan([["handoff_to_agent", {"order_id": "B204"}]]))
    record_and_replay(agent_of(framework, url, [handoff_to_agent]))


def test_the_tools_that_a_subagent_inherits_are_seen_and_replay(url):
    from strands.vended_tools.subagent import subagent

    question = plan([["subagent", {"task": plan([FIND])}]])
    save(question, {"tools": ["find_order"]}, tools={"live": ["subagent"]})
    agent = agent_of(framework, url, [find_order, subagent])
    record_and_replay(agent)
    assert has_unknown_tools()
    ask(question, {"forbidden_tools": ["find_order"]})
    assert play(agent).status == "failed"


def test_the_stop_tool_still_stops_a_replayed_run(url):
    from strands.vended_tools.stop import stop

    save(plan([FIND], [["stop", {"message": "Bye"}]], [FIND]))
    for trial in record_and_replay(agent_of(framework, url, [find_order, stop])):
        assert names(trial) == ["find_order", "stop"]


def test_a_tool_that_the_agents_own_code_calls_replays(url):
    from strands import tool

    def agent(question):
        built = instrument(framework.build(url, [find_order, repay := tool(shop.refund)]))
        return [built.tool.find_order(order_id="B204")["content"], repay("B204")]

    save("Go", {"tools": ["find_order", "refund"]})
    record_and_replay(agent)
