"""An agent with no framework, which runs the tools that its model asks for."""

import pytest
from adapters.shop import find_order, play, refund, save
from model_server import ModelServer, Reply

import casewright

ASKED = [("find_order", {"order_id": "B204"}), ("refund", {"order_id": "B204"})]


def ask_model(api, server, stream):
    said = [{"role": "user", "content": "Refund it"}]
    if api == "messages":
        sdk = pytest.importorskip("anthropic", reason="anthropic is not installed")
        client = sdk.Anthropic(base_url=server.url, api_key="none")
        reply = client.messages.create(model="m", max_tokens=9, messages=said, stream=stream)
    else:
        client = pytest.importorskip("openai").OpenAI(base_url=server.openai_url, api_key="none")
        if api == "chat":
            reply = client.chat.completions.create(model="m", messages=said, stream=stream)
        else:
            reply = client.responses.create(model="m", input=said, stream=stream)
    return list(reply) if stream else reply


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("api", ["chat", "responses", "messages"])
@pytest.mark.parametrize("at_once", [False, True])
def test_only_the_calls_of_one_reply_have_no_order(api, stream, at_once):
    tools = {tool.__name__: casewright.tool(tool) for tool in (find_order, refund)}
    replies = [ASKED[::-1]] if at_once else [[call] for call in ASKED[::-1]]

    def agent(question):
        for calls in replies:
            ask_model(api, server, stream)
            for name, args in calls:
                tools[name](**args)
        return "Done"

    save("Refund it", {"tool_order": ["find_order", "refund"]})
    with ModelServer(*(Reply("", calls) for calls in replies)) as server:
        trial = play(agent)
    assert trial.status == ("passed" if at_once else "failed")
    assert len(trial.trace.calls()) == 2
