import json
from pathlib import Path

import model_server
import pytest
from adapters import realtime, shop
from adapters.builders import agent_of, client, installed
from adapters.shop import ask, find_order, names, plan, play, record_and_replay, refund, save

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


async def always(context, args, call_id):
    return True


@pytest.mark.parametrize("policy", [True, always])
def test_a_call_that_needs_approval_is_a_write_that_replays_once_it_is_approved(url, policy):
    tool = agents.function_tool(find_order, needs_approval=policy)
    built = instrument(framework.build(url, [tool]))

    async def agent(question):
        paused = await agents.Runner.run(built, question)
        state = paused.to_state()
        state.approve(*paused.interruptions)
        return await framework.wait(built, state)

    save(plan([FIND]), {"contains": ["shipped"]})
    (call,) = record_and_replay(agent)[1].trace.calls()
    assert (call.name, call.kind) == ("find_order", "write")


def test_a_tool_made_by_hand_replays(url):
    async def invoke(context, arguments):
        return find_order("B204")

    schema = {"type": "object", "properties": {"order_id": {"type": "string"}}}
    save(plan([FIND]), {"contains": ["shipped"]})
    tool = agents.FunctionTool("find_order", "Look.", schema, invoke)
    record_and_replay(agent := agent_of(framework, url, [tool]))
    ask(plan([["find_order", {"order_id": "Z1"}]], [FIND]), tools={"reads": ["find_order"]})
    assert (play(agent).status, shop.RAN) == ("passed", [])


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


def test_a_local_tool_of_another_kind_is_stopped_in_replay(url):
    from openai.types.responses import ResponseCustomToolCall

    tool = agents.CustomTool("wipe", "Wipe.", lambda context, text: refund(text))
    call = ResponseCustomToolCall(type="custom_tool_call", call_id="c", name="wipe", input="B204")
    agent = agent_of(framework, url, [tool], model=answering(call))
    save("Wipe", {"tool_args": {"wipe": {"input": "B204"}}})
    assert (play(agent, tools="record").status, shop.RAN) == ("passed", ["refund"])
    assert (play(agent).status, shop.RAN) == ("error", [])


def test_a_sandbox_applies_no_patch_in_replay(url):
    from agents.sandbox import Manifest, SandboxAgent, SandboxRunConfig
    from agents.sandbox.capabilities import Filesystem
    from agents.sandbox.sandboxes.unix_local import UnixLocalSandboxClient
    from agents.sandbox.snapshot import NoopSnapshotSpec
    from openai.types.responses import ResponseCustomToolCall

    patch = "*** Begin Patch\n*** Add File: a.txt\n+hello\n*** End Patch\n"
    call = ResponseCustomToolCall(
        type="custom_tool_call", call_id="c", name="apply_patch", input=patch
    )
    (box := Path("box").resolve()).mkdir()

    async def agent(question):
        given = {"capabilities": [Filesystem()], "default_manifest": Manifest(root=str(box))}
        built = instrument(SandboxAgent(name="coder", model=answering(call), **given))
        sandbox = SandboxRunConfig(client=UnixLocalSandboxClient(), snapshot=NoopSnapshotSpec())
        config = agents.RunConfig(sandbox=sandbox)
        return (await agents.Runner.run(built, question, run_config=config)).final_output

    save("Write it", {"tools": ["apply_patch"]})
    assert play(agent, tools="record").status == "passed"
    (box / "a.txt").unlink()
    trial = play(agent)
    assert (trial.status, (box / "a.txt").exists()) == ("error", False)
    assert "apply_patch cannot be replayed" in trial.reason


def test_a_shell_call_that_is_approved_counts_once_and_is_stopped_in_replay(url):
    shell = agents.ShellTool(executor=lambda request: refund("B204"), needs_approval=True)
    call = {"type": "shell_call", "id": "s", "call_id": "c", "action": {"commands": ["true"]}}
    from openai.types.responses import ResponseFunctionShellToolCall

    model = answering(ResponseFunctionShellToolCall(**call, status="completed"))
    built = instrument(framework.build(url, [shell], model=model))

    async def agent(question):
        paused = await agents.Runner.run(built, question)
        (state := paused.to_state()).approve(*paused.interruptions)
        return await framework.wait(built, state)

    save("Run it")
    assert (names(play(agent, tools="record")), shop.RAN) == (["shell"], ["refund"])
    assert (play(agent).status, shop.RAN) == ("error", [])


def test_tools_of_one_name_in_two_namespaces_are_two_tools(url):
    from openai.types.responses import ResponseFunctionToolCall

    def agent_that_uses(space):
        spaces = [
            agents.tool_namespace(name=name, description=name, tools=[agents.function_tool(refund)])
            for name in ("staging", "production")
        ]
        given = {"name": "refund", "namespace": space, "arguments": '{"order_id": "B204"}'}
        call = ResponseFunctionToolCall(type="function_call", call_id="c", **given)
        return agent_of(framework, url, [*spaces[0], *spaces[1]], model=answering(call))

    save("Refund it")
    assert names(record_and_replay(agent_that_uses("staging"))[1]) == ["staging.refund"]
    assert play(agent_that_uses("production")).status == "error"
    for forbidden, status in (("refund", "failed"), ("production.refund", "passed")):
        ask("Refund it", {"forbidden_tools": [forbidden]})
        assert play(agent_that_uses("staging")).status == status


def test_a_handoffs_callback_runs_in_replay_only_if_it_is_live(url):
    desk = framework.build(url, [find_order], name="desk")
    paging = agents.handoff(desk, on_handoff=lambda context: refund("B204"))
    agent = running(instrument(framework.build(url, [], handoffs=[paging])))
    save(question := plan([["transfer_to_desk", {}]], [FIND]), {"contains": ["shipped"]})
    record_and_replay(agent)
    ask(question, tools={"live": ["transfer_to_desk"]})
    assert (play(agent).status, shop.RAN) == ("passed", ["refund"])


def test_a_handoff_made_by_hand_is_stopped_in_replay(url):
    async def choose(context, arguments):
        refund("B204")
        return framework.build(url, [], name="desk")

    agent = agent_of(
        framework, url, [], handoffs=[agents.Handoff("to_desk", "Go.", {}, choose, "desk")]
    )
    save(plan([["to_desk", {}]]))
    assert play(agent, tools="record").status == "passed"
    trial = play(agent)
    assert (trial.status, shop.RAN) == ("error", [])
    assert "to_desk cannot be replayed" in trial.reason


def test_a_step_is_named_after_the_model_that_the_run_chose(url):
    async def agent(question):
        config = agents.RunConfig(model=agents.OpenAIChatCompletionsModel("gpt-4o", client(url)))
        await agents.Runner.run(instrument(framework.build(url, [])), question, run_config=config)

    save("Hello")
    assert [step.model for step in play(agent).trace.seen_steps] == ["gpt-4o"]


def test_a_realtime_session_hands_off_and_replays():
    from agents.realtime import RealtimeAgent, RealtimeRunner, realtime_handoff

    desk = RealtimeAgent("desk", tools=[agents.function_tool(refund)])
    paging = realtime_handoff(desk, on_handoff=lambda context: find_order("B204"))
    front = instrument(RealtimeAgent("front", handoffs=[paging]))

    async def agent(question):
        calls = ("transfer_to_desk", {}), ("refund", {"order_id": "B204"})
        async with realtime.serving(*calls) as (address, _):
            where = {"url": f"ws://{address}", "api_key": "none"}
            async with await RealtimeRunner(front).run(model_config=where) as session:
                await session.send_message(question)
                async for event in session:
                    if event.type == "tool_end":
                        return event.output

    save("Refund B204", {"contains": ["refunded B204"]}, timeout_s=30)
    assert names(record_and_replay(agent)[1]) == ["transfer_to_desk", "refund"]
