import json

import model_server
import pytest
from frameworks import shop
from frameworks.builders import agent_of, client, installed
from frameworks.shop import find_order, names, plan, play, record_and_replay, refund, save

from casewright import instrument

framework = installed("openai-agents")
agents = pytest.importorskip("agents")

FIND = ["find_order", {"order_id": "B204"}]


def running(built):
    return lambda question: framework.wait(built, question)


@pytest.fixture
def fresh_call_ids(monkeypatch):
    """The SDK refuses an id that an earlier reply used."""
    chat = model_server._APIS["completions"]

    def renumbered(reply, body):
        text = json.dumps(chat(reply, body))
        return json.loads(text.replace('"call-', f'"call-{len(body["messages"])}-'))

    monkeypatch.setitem(model_server._APIS, "completions", renumbered)


@pytest.mark.usefixtures("fresh_call_ids")
@pytest.mark.parametrize("explicit", [False, True])
def test_a_handoff_is_a_call_that_stays_live_and_its_targets_tools_replay(url, explicit):
    desk = framework.build(url, [find_order], name="desk")
    front = framework.build(url, [refund], handoffs=[agents.handoff(desk) if explicit else desk])
    desk.handoffs.append(front)
    save(plan([["transfer_to_desk", {}]], [FIND]), {"contains": ["shipped"]})
    for trial in record_and_replay(running(instrument(front))):
        assert (names(trial), trial.trace.steps) == (["transfer_to_desk", "find_order"], 3)


@pytest.mark.parametrize("live", [[], ["ask_desk"]])
def test_an_agent_as_a_tool_replays_whole_or_call_by_call(url, live):
    desk = framework.build(url, [find_order]).as_tool("ask_desk", "Ask the desk.")
    save(plan([["ask_desk", {"input": plan([FIND])}]]), tools={"live": live})
    recorded, replayed = record_and_replay(agent_of(framework, url, [desk]))
    assert names(recorded) == ["ask_desk", "find_order"]
    assert replayed.trace.steps == (4 if live else 2)


def test_a_clone_is_captured_and_the_agents_own_hooks_still_run(url):
    heard = []

    class Hooks(agents.AgentHooks):
        async def on_llm_end(self, *args):
            heard.append("model")

        async def on_tool_end(self, *args):
            heard.append("tool")

    clone = instrument(framework.build(url, [])).clone(
        tools=[agents.function_tool(find_order)], hooks=Hooks()
    )
    save(plan([FIND]))
    assert record_and_replay(running(clone))[1].trace.steps == 2
    assert heard == ["model", "tool", "model"] * 2


def test_a_call_that_needs_approval_replays_once_it_is_approved(url):
    built = instrument(
        framework.build(url, [agents.function_tool(find_order, needs_approval=True)])
    )

    async def agent(question):
        paused = await agents.Runner.run(built, question)
        state = paused.to_state()
        state.approve(*paused.interruptions)
        return await framework.wait(built, state)

    save(plan([FIND]), {"contains": ["shipped"]})
    assert names(record_and_replay(agent)[1]) == ["find_order"]


def test_a_tool_made_by_hand_replays(url):
    async def invoke(context, arguments):
        return find_order("B204")

    schema = {"type": "object", "properties": {"order_id": {"type": "string"}}}
    save(plan([FIND]), {"contains": ["shipped"]})
    tool = agents.FunctionTool("find_order", "Look.", schema, invoke)
    record_and_replay(agent_of(framework, url, [tool]))


@pytest.mark.parametrize("how", ["wait", "stream"])
@pytest.mark.parametrize("wrapped", [False, True])
def test_the_responses_api(how, wrapped):
    def reply(body):
        last = body["input"][-1]
        return last["output"] if "output" in last else model_server.Reply("", [FIND])

    save("Where is B204?", {"contains": ["shipped"]})
    with model_server.ModelServer(reply) as server:
        url = server.openai_url
        model = agents.OpenAIResponsesModel("gpt-4o-mini", client(url, wrapped))
        for trial in record_and_replay(agent_of(framework, url, [find_order], how, model=model)):
            assert (trial.trace.steps, trial.trace.tokens) == (2, 240)


def answering(*items):
    from openai.types.responses import ResponseOutputMessage

    text = {"type": "output_text", "text": "Done", "annotations": []}
    done = ResponseOutputMessage(
        id="m", type="message", role="assistant", status="completed", content=[text]
    )

    class Scripted(agents.Model):
        stream_response = None

        async def get_response(self, system_instructions, input, *args, **kwargs):
            output = [*items, done] if len(input) == 1 else [done]
            return agents.ModelResponse(output, agents.Usage(), None)

    return Scripted()


def test_a_hosted_tool_is_seen_and_cannot_replay(url):
    from openai.types.responses import ResponseFunctionWebSearch

    action = {"type": "search", "query": "kettle"}
    search = ResponseFunctionWebSearch(
        id="s", type="web_search_call", status="completed", action=action
    )
    agent = agent_of(framework, url, [agents.WebSearchTool()], model=answering(search))
    save("Search", {"tool_args": {"web_search": {"query": "kettle"}}})
    assert play(agent, tools="record").status == "passed"
    trial = play(agent)
    assert trial.status == "error"
    assert "web_search cannot be replayed" in trial.reason


def test_a_local_tool_of_another_kind_is_stopped_in_replay(url):
    from openai.types.responses import ResponseCustomToolCall

    tool = agents.CustomTool("wipe", "Wipe.", lambda context, text: refund(text))
    call = ResponseCustomToolCall(type="custom_tool_call", call_id="c", name="wipe", input="B204")
    agent = agent_of(framework, url, [tool], model=answering(call))
    save("Wipe", {"tool_args": {"wipe": {"input": "B204"}}})
    assert (play(agent, tools="record").status, shop.RAN) == ("passed", ["refund"])
    assert (play(agent).status, shop.RAN) == ("error", [])
