import asyncio
import inspect
import json
import subprocess
import sys
from contextlib import suppress

import anthropic
import openai
import pytest
from genai_prices import extract_usage
from hypothesis import given
from hypothesis import strategies as st
from model_server import ModelServer, Reply, aws_frame
from pydantic import BaseModel

from casewright import Case, Suite, run_suite, wrap_llm
from casewright.runtime.event_stream import AwsEventStream, EventStream
from casewright.runtime.intercept.recorder import Recorder

SAID = [{"role": "user", "content": "Hi"}]
CHAT = {"model": "gpt-4o-mini", "messages": SAID}
COUNTED = CHAT | {"stream_options": {"include_usage": True}}
RESPONSE = {"model": "gpt-4o-mini", "input": "Hi"}
MESSAGE = {"model": "claude-haiku-4-5", "messages": SAID, "max_tokens": 50}
#: The SDK, the resource, and its arguments.
APIS = {
    "chat": ("OpenAI", "chat.completions", CHAT),
    "azure": ("AzureOpenAI", "chat.completions", CHAT),
    "responses": ("OpenAI", "responses", RESPONSE),
    "messages": ("Anthropic", "messages", MESSAGE),
    "beta": ("Anthropic", "beta.messages", MESSAGE),
}
WAYS = ["create", "parse", "chunks", "stream", "raw", "raw chunks", "lazy", "lazy lines"]


@pytest.fixture
def server():
    with ModelServer(Reply(cached_tokens=30, cache_write_tokens=10)) as server:
        yield server


def client_of(server, name="OpenAI", **options):
    options = {"api_key": "none", "max_retries": 0} | options
    if "Azure" in name:
        return getattr(openai, name)(azure_endpoint=server.url, api_version="1", **options)
    if "OpenAI" in name:
        return getattr(openai, name)(base_url=server.openai_url, **options)
    return getattr(anthropic, name)(base_url=server.url, **options)


async def settled(value):
    return await value if inspect.isawaitable(value) else value


async def collected(items):
    return [item async for item in items] if hasattr(items, "__aiter__") else list(items)


async def within(manager, read):
    if hasattr(manager, "__aenter__"):
        async with manager as entered:
            return await settled(read(entered))
    with manager as entered:
        return await settled(read(entered))


async def ask(client, api, way):
    """One model call, through a sync or an async client."""
    _, path, given = APIS[api]
    resource = client
    for name in path.split("."):
        resource = getattr(resource, name)
    streamed = COUNTED if given is CHAT else given
    if way in ("create", "parse"):
        return await settled(getattr(resource, way)(**given))
    if way == "chunks":
        return await collected(await settled(resource.create(**streamed, stream=True)))
    if way == "stream":
        return await within(resource.stream(**streamed), collected)
    if way == "raw":
        return await settled((await settled(resource.with_raw_response.create(**given))).parse())
    if way == "raw chunks":
        raw = await settled(resource.with_raw_response.create(**streamed, stream=True))
        return await collected(await settled(raw.parse()))
    lazy = resource.with_streaming_response
    if way == "lazy":
        return await within(lazy.create(**given), lambda raw: raw.parse())
    return await within(lazy.create(**streamed, stream=True), lambda r: collected(r.iter_lines()))


def trial_of(agent, expect=None, **case):
    case = case or {"input": "Hi"}
    cases = [Case(id="a", expect=expect or {"no_error": True}, **case)]
    return run_suite(Suite(name="s", agent=agent, cases=cases, timeout_s=30)).trials[0]


def counts(step):
    return step.input_tokens, step.output_tokens, step.cache_read_tokens, step.cache_write_tokens


@pytest.mark.parametrize("prefix", ["", "Async"])
@pytest.mark.parametrize("api", APIS)
def test_every_way_to_call_is_one_step_and_changes_nothing(server, api, prefix):
    async def compare():
        plain = client_of(server, prefix + APIS[api][0])
        wrapped = wrap_llm(plain.with_options())
        assert isinstance(wrapped, type(plain))
        for way in WAYS:
            events = []
            with Recorder(events.append).active(trial=False):
                expected = await ask(plain, api, way)
                assert not events
                assert repr(await ask(wrapped, api, way)) == repr(expected), way
                assert server.requests[-1] == server.requests[-2]
            [event] = events
            assert event.step == {
                "model": APIS[api][2]["model"],
                "input_tokens": 100,
                "output_tokens": 20,
                "cache_read_tokens": 30,
                "cache_write_tokens": 10,
                "cost_usd": None,
            }, way
            assert repr(await ask(wrapped, api, way)) == repr(expected)
            assert len(events) == 1
        await settled(plain.close())

    asyncio.run(compare())


@pytest.mark.parametrize("api", ["chat", "azure", "messages"])
def test_copies_record_and_wrapping_twice_counts_once(server, api):
    client = wrap_llm(wrap_llm(client_of(server, APIS[api][0])))
    clients = [client, client.with_options(timeout=9), wrap_llm(client.copy().copy())]

    async def agent(input):
        return [bool(await ask(each, api, "create")) for each in clients]

    assert trial_of(agent).trace.steps == 3


@pytest.mark.parametrize(
    ("api", "provider", "flavor", "usage"),
    [
        ("chat", "openai", "chat", {}),
        ("responses", "openai", "responses", {}),
        ("messages", "anthropic", "default", {}),
        ("messages", "anthropic", "default", {"server_tool_use": {"web_search_requests": 2}}),
        ("messages", "anthropic", "default", {"cache_creation": {"ephemeral_1h_input_tokens": 10}}),
    ],
)
def test_the_cost_is_what_genai_prices_makes_of_the_same_reply(
    server, api, provider, flavor, usage
):
    server.script[0].usage = usage
    client = wrap_llm(client_of(server, APIS[api][0]))

    async def agent(input):
        return (await ask(client, api, "create")).to_dict()

    trial = trial_of(agent)
    price = extract_usage(trial.output, provider_id=provider, api_flavor=flavor).calc_price()
    assert trial.trace.cost_usd == pytest.approx(float(price.total_price))
    assert trial.trace.cost_usd > 0


def test_a_copy_keeps_credentials_from_a_provider(server):
    def credentials(**options):
        raise AssertionError("no request is made")

    client = wrap_llm(client_of(server, "Anthropic", api_key=None, credentials=credentials))
    assert client.with_options(timeout=9).credentials is credentials


def test_compaction_tokens_count(server):
    compaction = {"type": "compaction", "input_tokens": 1000, "output_tokens": 50}
    server.script = [Reply(usage={"iterations": [compaction, {"type": "message"}]})]
    client = wrap_llm(client_of(server, "Anthropic"))
    assert trial_of(lambda input: client.beta.messages.create(**MESSAGE).id).trace.tokens == 1170


@pytest.mark.parametrize("read", [0, 1])
@pytest.mark.parametrize("api", ["chat", "responses", "messages"])
def test_an_abandoned_stream_is_a_step_of_its_own_turn_with_unknown_tokens(server, api, read):
    server.script = [Reply(midway="hang")]
    client, kept = wrap_llm(client_of(server, APIS[api][0])), []
    resource = client.chat.completions if api == "chat" else getattr(client, api)

    def agent(input):
        kept.append(resource.create(**APIS[api][2], stream=True))
        return [next(kept[-1]) for _ in range(read)]

    trial = trial_of(agent, {"max_tokens": 10_000}, turns=[{"input": "a"}, {"input": "b"}])
    assert [[step.tokens for step in turn.steps] for turn in trial.trace.turns] == [[None], [None]]
    assert trial.status == "error"


def test_a_stream_without_usage_has_unknown_tokens(server):
    client = wrap_llm(client_of(server))
    trial = trial_of(lambda input: len(list(client.chat.completions.create(**CHAT, stream=True))))
    assert [counts(step) for step in trial.trace.seen_steps] == [(None,) * 4]
    assert "stream_options" not in server.requests[0].body


def test_a_reply_that_does_not_parse_was_still_paid_for(server):
    class Answer(BaseModel):
        total: int

    client = wrap_llm(client_of(server))
    trial = trial_of(lambda input: client.chat.completions.parse(**CHAT, response_format=Answer))
    assert (trial.status, trial.trace.steps, trial.trace.tokens) == ("failed", 1, 120)


def test_counting_tokens_is_no_step(server):
    client = wrap_llm(client_of(server, "Anthropic"))
    trial = trial_of(lambda input: client.messages.count_tokens(model="m", messages=SAID))
    assert (trial.status, trial.trace.seen_steps) == ("passed", [])


def test_a_cancelled_call_is_a_step_with_unknown_tokens(server):
    server.script = [Reply(hang=True)]
    client = wrap_llm(client_of(server, "AsyncOpenAI"))

    async def agent(input):
        with suppress(TimeoutError):
            await asyncio.wait_for(client.chat.completions.create(**CHAT), 0.2)

    trace = trial_of(agent).trace
    assert (trace.steps, trace.tokens) == (1, None)


def apologiser(client, api, way="create", attempts=1):
    async def agent(input):
        for _ in range(attempts):
            with suppress(openai.APIError, anthropic.APIError):
                return bool(await ask(client, api, way))
        return "Sorry"

    return agent


@pytest.mark.parametrize("api", ["chat", "messages"])
@pytest.mark.parametrize(
    ("reply", "way", "status"),
    [
        (Reply(status=429), "create", "error"),
        (Reply(status=529), "chunks", "error"),
        (Reply(midway="drop"), "chunks", "error"),
        (Reply(midway="error"), "stream", "error"),
        (Reply(status=400), "create", "passed"),
    ],
)
def test_a_swallowed_outage_is_an_error(server, api, reply, way, status):
    server.script = [reply]
    trial = trial_of(apologiser(wrap_llm(client_of(server, APIS[api][0])), api, way))
    assert (trial.output, trial.status) == ("Sorry", status)
    assert status == "passed" or "the model provider" in trial.reason


def test_a_later_success_clears_the_outage(server):
    server.script = [Reply(status=503), Reply()]
    trial = trial_of(apologiser(wrap_llm(client_of(server)), "chat", attempts=2))
    assert (trial.status, trial.trace.steps, trial.trace.tokens) == ("passed", 1, 120)


@pytest.mark.parametrize("prefix", ["", "Async"])
@pytest.mark.parametrize("api", ["chat", "messages"])
def test_the_back_off_of_the_sdk_is_waiting(server, api, prefix):
    server.script = [Reply(status=429, retry_after=0.05)] * 2 + [Reply()]
    client, events = wrap_llm(client_of(server, prefix + APIS[api][0], max_retries=2)), []
    with Recorder(events.append).active(trial=False):
        asyncio.run(ask(client, api, "create"))
    assert [type(event).__name__ for event in events] == ["BackingOff"] * 2 + ["ModelCalled"]
    assert events[0].seconds == pytest.approx(0.05)


def test_waits_side_by_side_count_once():
    recorder = Recorder(lambda event: None)
    for _ in range(3):
        recorder.exclude_shared_wait(1000)
    assert round(recorder.waited_s, -2) == 1000


@pytest.mark.parametrize("wrong", [object(), openai, openai.OpenAI, None])
def test_another_kind_of_client_is_refused(wrong):
    with pytest.raises(TypeError, match=r"OpenAI or Anthropic client.*record_usage"):
        wrap_llm(wrong)


def test_importing_it_loads_no_library():
    code = "import sys, casewright; casewright.wrap_llm; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"openai", "anthropic", "httpx", "pydantic", "genai_prices"} & set(loaded)


@given(st.lists(st.text(), max_size=4), st.sampled_from(["\n", "\r\n", "\r"]), st.integers(1, 9))
def test_events_are_the_same_however_the_bytes_arrive(texts, end, size):
    sent = [json.dumps(text, ensure_ascii=False) for text in texts]
    raw = "".join(f": hi{end}event: e{end}data: {data}{end}data:x{end}{end}" for data in sent)
    raw, stream = raw.encode(), EventStream()
    events = [e for at in range(0, len(raw), size) for e in stream.feed(raw[at : at + size])]
    assert [*events, *stream.close()] == [("e", f"{data}\nx") for data in sent]


@given(st.lists(st.text(), max_size=4), st.integers(1, 40))
def test_bedrock_frames_are_the_same_however_the_bytes_arrive(texts, size):
    raw, stream = b"".join(aws_frame({"note": text}) for text in texts), AwsEventStream()
    events = [e for at in range(0, len(raw), size) for e in stream.feed(raw[at : at + size])]
    assert events == [("note", json.dumps(text)) for text in texts]
