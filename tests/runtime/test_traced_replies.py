"""One recording of a trace answers each provider's real SDK, streamed or not."""

import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from formats.traces.recordings import (
    ANSWER,
    QUESTION,
    agent,
    asks,
    model,
    otlp,
    returns,
    save,
    says,
    span,
    user,
)
from pydantic_ai import Agent
from pydantic_ai.exceptions import ModelHTTPError

from casewright.formats.traces import read_traces
from casewright.formats.traces.model_calls import MODEL_CALLS
from casewright.runtime.events import Notice
from casewright.runtime.model_replay.calls import ModelCalls

SYSTEM = {"role": "system", "content": "Be brief.\nBe kind."}
ASKS = says("Let me look.") | {
    "tool_calls": [*asks("a")["tool_calls"], *asks("b", args={"order": 8})["tool_calls"]]
}
SEEN = [SYSTEM, user(), ASKS, returns("b", "lost"), returns("a", '{"days": 2}')]
SETTINGS = {"gen_ai.request.model": "m", "gen_ai.request.max_tokens": 99}


def steps_of(*calls):
    spans = [span(n, 1, n, n + 1, call | SETTINGS) for n, call in enumerate(calls, 2)]
    (found,) = read_traces([save("log", otlp(span(1, 0, 0, 9, agent()), *spans))], model_calls=True)
    return found.trace.metadata.get(MODEL_CALLS)


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["content-length"]))
        answer = self.server.calls.decide("POST", self.path, body)
        self.send_response(answer.status)
        self.send_header("content-type", answer.content_type)
        self.send_header("content-length", str(len(answer.body)))
        self.end_headers()
        self.wfile.write(answer.body)

    def log_message(self, *args):
        pass


@pytest.fixture(scope="module")
def listening():
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def server(listening):
    steps = steps_of(model([SYSTEM, user()], ASKS), model(SEEN, says()))
    plan = {"mode": "replay", "keep": False, "recorded_at": "2025-06-15T00:00:00+00:00"}
    listening.calls, listening.events = ModelCalls(plan | {"steps": steps}), []
    listening.calls.emit = listening.events.append
    return listening


def model_for(api, server):
    url = f"http://127.0.0.1:{server.server_port}"
    if api in ("chat", "responses"):
        from pydantic_ai.models.openai import OpenAIChatModel, OpenAIResponsesModel
        from pydantic_ai.providers.openai import OpenAIProvider

        kind = OpenAIChatModel if api == "chat" else OpenAIResponsesModel
        return kind("m", provider=OpenAIProvider(f"{url}/v1", "none"))
    if api == "anthropic":
        from pydantic_ai.models.anthropic import AnthropicModel
        from pydantic_ai.providers.anthropic import AnthropicProvider

        return AnthropicModel("m", provider=AnthropicProvider(api_key="none", base_url=url))
    if api == "gemini":
        from pydantic_ai.models.google import GoogleModel
        from pydantic_ai.providers.google import GoogleProvider

        return GoogleModel("m", provider=GoogleProvider(api_key="none", base_url=url))
    import boto3
    from pydantic_ai.models.bedrock import BedrockConverseModel
    from pydantic_ai.providers.bedrock import BedrockProvider

    keys = {"aws_access_key_id": "none", "aws_secret_access_key": "none"}
    client = boto3.client("bedrock-runtime", "us-east-1", endpoint_url=url, **keys)
    return BedrockConverseModel("m", provider=BedrockProvider(bedrock_client=client))


def ask(api, server, streamed=False, prompt=SYSTEM["content"], days=2, **settings):
    def find_order(order: int):
        return {"days": days} if order == 7 else "lost"

    async def listen(context, events):
        async for _ in events:
            pass

    made = Agent(model_for(api, server), instructions=prompt, tools=[find_order])
    return made.run_sync(
        QUESTION,
        model_settings={"max_tokens": 99} | settings,
        event_stream_handler=listen if streamed else None,
    )


@pytest.mark.parametrize("streamed", [False, True])
@pytest.mark.parametrize("api", ["chat", "responses", "anthropic", "gemini", "converse"])
def test_the_reply_is_in_the_shape_of_the_api_that_asks(server, api, streamed):
    result = ask(api, server, streamed)
    assert (result.output, result.usage.total_tokens) == (ANSWER, 24)


@pytest.mark.parametrize(
    ("change", "place"),
    [
        ({"prompt": "Be brief.\nBe rude."}, "system, line 2"),
        ({"days": 3}, "response.value.days: recorded 2, but sent 3"),
        ({"max_tokens": 5}, "max_tokens"),
    ],
)
def test_a_change_to_what_the_trace_holds_is_named(server, change, place):
    with pytest.raises(ModelHTTPError, match=place):
        ask("chat", server, **change)


def test_what_could_not_be_compared_is_said_once(server):
    ask("chat", server, temperature=0.5, presence_penalty=1)
    [notice] = [event for event in server.events if isinstance(event, Notice)]
    assert "a change to `presence_penalty`, `temperature`, the tools;" in notice.text


@pytest.mark.parametrize(
    ("prompt", "why"),
    [
        ([{"role": "system", "content": "__REDACTED__"}, user()], "hid"),
        ([{"role": "system", "content": "Be... [truncated]"}, user()], "cut short"),
        ([user([{"type": "image", "url": "a.png"}]), says("A cat."), user()], "more than text"),
    ],
)
def test_a_prompt_that_is_not_whole_gives_a_reason_and_no_steps(prompt, why):
    assert why in steps_of(model(prompt, says()))
