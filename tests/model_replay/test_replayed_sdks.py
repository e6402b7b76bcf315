"""Each SDK's calls are recorded at the wire, and replayed with no server."""

import json
import os
import re
import urllib.request

import pytest
from model_clients import (
    CHAT,
    CLIENTS,
    CONVERSE,
    MESSAGE,
    NOVA,
    SONNET,
    aws_client,
    aws_options,
    gemini_client,
    openai_chat,
    openai_client,
)
from model_server import ModelServer, Reply
from replayed_shop import forbid_connections, recorded, trial

import casewright

SAID = "Write to ines.duarte@fastmail.com or ring Ines Duarte today"


def boto3_invoke(url):
    body = aws_client(url).invoke_model(modelId=SONNET, body=json.dumps(MESSAGE))["body"]
    return json.loads(body.read())["content"][0]["text"]


def plain_urllib(url):
    request = urllib.request.Request(f"{url}/v1/chat/completions", json.dumps(CHAT).encode())
    with urllib.request.urlopen(request) as response:
        return json.load(response)["choices"][0]["message"]["content"]


def wrapped(url):
    reply = casewright.wrap_llm(openai_client(url)).responses.create(model="gpt-4o", input="Hi")
    return reply.output_text


async def gemini_by_aiohttp(url):
    async with gemini_client(url).aio as client:
        return (await client.models.generate_content(model="gemini-2.5-flash", contents="Hi")).text


def gemini_chat_stream(url):
    """Its second request holds each piece of the first reply."""
    client = gemini_client(url)
    chat = client.chats.create(model="gemini-2.5-flash")
    list(chat.send_message_stream("Hi"))
    return "".join(part.text or "" for part in chat.send_message_stream("And?"))


EVERY = [*CLIENTS, boto3_invoke, plain_urllib, wrapped, gemini_by_aiohttp, gemini_chat_stream]


@pytest.mark.parametrize("client", EVERY, ids=lambda client: client.__name__)
def test_a_call_replays_masked_with_no_connection(client, monkeypatch):
    with ModelServer(SAID) as server:
        live = trial(lambda _: client(server.url), "record")
    assert (live.status, live.output) == ("passed", SAID)
    assert not re.search("ines|Ines|Duarte|made-up", recorded())
    tried = forbid_connections(monkeypatch)

    # Another host, as well.
    replayed = trial(lambda _: client(server.url.replace("127.0.0.1", "localhost")), "replay")

    assert replayed.status == "passed", replayed.reason
    assert replayed.output.startswith("Write to user-") and replayed.output.endswith(" today")
    assert replayed.trace.tokens == live.trace.tokens == replayed.model_calls.saved_tokens
    assert (replayed.model_calls.replayed, replayed.model_calls.live) == (len(server.requests), 0)
    assert not tried


@pytest.mark.parametrize("client", EVERY[:4] + EVERY[-5:], ids=lambda client: client.__name__)
def test_a_miss_reaches_the_agent_as_its_sdks_own_error(client, monkeypatch):
    with ModelServer() as server:
        trial(
            lambda _: openai_client(server.url).embeddings.create(model="e", input="x").model,
            "record",
        )
    tried = forbid_connections(monkeypatch)
    missed = trial(lambda _: client(server.url), "replay")
    assert missed.status == "error"
    assert 'at endpoint: recorded "embeddings"' in missed.reason
    assert "connect" not in (missed.trace.error or "").lower() and not tried


def test_sdks_start_with_no_key_and_do_not_retry_a_miss(monkeypatch, project):
    import anthropic
    import boto3
    import openai
    from google import genai

    def agent(text):
        url = server.url
        gemini = genai.Client(http_options={"base_url": url})
        bedrock = boto3.Session().client(
            "bedrock-runtime", endpoint_url=aws_options(url)["endpoint_url"]
        )
        said = [{"role": "user", "content": text}]
        calls = [
            lambda: openai.OpenAI(base_url=f"{url}/v1").chat.completions.create(
                **CHAT | {"messages": said}
            ),
            lambda: anthropic.Anthropic(base_url=url).messages.create(
                **MESSAGE | {"messages": said}
            ),
            lambda: anthropic.Anthropic(base_url=url).messages.count_tokens(
                model="c", messages=said
            ),
            lambda: gemini.models.generate_content(model="gemini-2.5-flash", contents=text),
            lambda: bedrock.converse(**CONVERSE, system=[{"text": text}]),
        ]
        for call in calls:
            try:
                call()
            except Exception as error:
                errors.append(str(error))
        return "Fine"

    errors = []
    names = ("OPENAI_API_KEY", "ANTHROPIC_API_KEY", "GOOGLE_API_KEY", "AWS_SECRET_ACCESS_KEY")
    for name in [name for name in os.environ if name.startswith(("AWS_", "GEMINI_", "ANTHROPIC_"))]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    monkeypatch.setenv("HOME", str(project))
    with ModelServer() as server, monkeypatch.context() as keys:
        for name in (*names, "AWS_ACCESS_KEY_ID"):
            keys.setenv(name, "planted-key-000111")
        keys.setenv("AWS_DEFAULT_REGION", "us-east-1")
        assert trial(agent, "record").model_calls.live == 5
    assert "planted" not in recorded() and NOVA in recorded()
    for name in names:
        monkeypatch.setenv(name, "")  # As a fork's secrets are.
    tried = forbid_connections(monkeypatch)

    assert trial(agent, "replay").model_calls.replayed == 5
    assert not errors and os.environ["OPENAI_API_KEY"] == ""

    swallowed = trial(lambda _: agent("Changed"), "replay")
    assert (swallowed.status, swallowed.output) == ("error", "Fine")
    assert [f"model call {n}:" in error for n, error in enumerate(errors, 1)] == [True] * 5
    assert not tried


def test_a_replayed_request_to_bedrock_is_not_signed():
    def agent(_):
        client = aws_client(server.url)
        client.meta.events.register("before-sign", lambda **_: signed.append(True))
        return client.converse(**CONVERSE)["stopReason"]

    signed = []
    with ModelServer() as server:
        trial(agent, "record")
    assert trial(agent, "replay").status == "passed" and len(signed) == 1


def test_an_sdks_retries_leave_one_step():
    def agent(_):
        client = openai_client(server.url, max_retries=2)
        return client.chat.completions.create(**CHAT).choices[0].message.content

    with ModelServer(Reply(status=429, retry_after=0.001), "Second try") as server:
        assert trial(agent, "record").status == "passed"
    assert recorded().count('"endpoint"') == 1
    assert trial(agent, "replay").output == "Second try"


@pytest.mark.parametrize(
    ("first", "is_kept"),
    [(Reply("too long", status=400), True), (Reply(status=503), False)],
    ids=["rejected", "down"],
)
def test_a_failure_that_the_agent_handles_is_kept_only_if_it_would_last(first, is_kept):
    def agent(_):
        try:
            return openai_chat(server.url)
        except Exception:
            return wrapped(server.url)

    with ModelServer(first, "Fallback") as server:
        trial(agent, "record")
    assert bool(recorded()) == is_kept
    assert not is_kept or trial(agent, "replay").output == "Fallback"


def test_reuse_spells_out_a_conversation_that_the_provider_may_have_forgotten():
    def agent(_):
        create = openai_client(server.url).responses.create
        first = create(model="gpt-4o", input="Hi", instructions="Be kind")
        return create(model="gpt-4o", input=second, previous_response_id=first.id).output_text

    second = "And?"
    with ModelServer("One", "Two", "Three") as server:
        trial(agent, "record")
        assert trial(agent, "reuse").output == "Two"
        second = "Why?"
        assert trial(agent, "reuse").output == "Three"
    sent = server.requests[-1].body
    assert len(server.requests) == 3 and "previous_response_id" not in sent
    assert [item["role"] for item in sent["input"]] == ["user", "assistant", "user"]
    assert "One" in json.dumps(sent["input"][1]) and "id" not in sent["input"][1]
