"""A provider's outage is never a failure and never a pass. An agent's own fault still fails."""

import asyncio
import inspect
import json
import socket
import time
import urllib.request
from contextlib import suppress

import httpx
import model_clients as clients
import openai
import pytest
from model_clients import CHAT, CLIENTS, STREAMS, openai_chat, openai_client, trial_of
from model_server import ModelServer, Reply

from casewright import tool
from casewright.runtime.model_calls.outages import find_outage, outage_in_status

pytestmark = pytest.mark.filterwarnings("ignore:.*deprecated")


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    with ModelServer() as server:
        yield server


@pytest.fixture
def nobody():
    """An address that refuses connections."""
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{deaf.getsockname()[1]}"


def run(client, url):
    reply = client(url)
    return asyncio.run(reply) if inspect.isawaitable(reply) else reply


def apologiser(client, url):
    def agent(input):
        try:
            return run(client, url)
        except Exception:
            return "Sorry"

    return agent


def error_of(client, url):
    with pytest.raises(Exception) as raised:
        run(client, url)
    return raised.value


@pytest.mark.parametrize("client", CLIENTS)
def test_an_apology_for_an_outage_is_an_error_on_every_client(server, client):
    trial = trial_of(apologiser(client, server.url), {"equals": "Hello there", "max_cost_usd": 1})
    assert (trial.status, trial.trace.steps, trial.trace.tokens) == ("passed", 1, 120)
    for status, expected in {429: "error", 503: "error", 401: "error", 400: "failed"}.items():
        server.script = [Reply(status=status)]
        trial = trial_of(apologiser(client, server.url), {"contains": "Hello"})
        assert (status, trial.status) == (status, expected)


@pytest.mark.parametrize("client", STREAMS)
def test_a_stream_that_breaks_off_never_passes(server, client):
    for midway in ("drop", "end", "error"):
        server.script = [Reply(midway=midway)]
        trial = trial_of(apologiser(client, server.url))
        assert (midway, trial.status, trial.trace.cost_usd) == (midway, "error", None)
        assert "the model provider" in trial.reason


@pytest.mark.parametrize("client", [openai_chat, clients.gemini, clients.boto3_converse])
def test_a_provider_that_cannot_be_reached_is_an_error(nobody, client):
    trial = trial_of(apologiser(client, nobody))
    assert (trial.status, trial.trace.seen_steps) == ("error", [])


@pytest.mark.parametrize("client", [c for c in CLIENTS if c is not clients.plain_requests])
def test_the_exception_alone_tells_an_outage_from_a_bad_request(server, client):
    for status in (429, 503, 401, 400):
        server.script = [Reply(status=status)]
        assert (status, bool(find_outage(error_of(client, server.url)))) == (status, status != 400)


def test_an_outage_is_found_in_a_chain_and_anywhere_in_a_group(nobody):
    wrapper = RuntimeError("the step failed")
    wrapper.__cause__ = ExceptionGroup("", [KeyError(), error_of(clients.gemini, nobody)])
    wrapper.__context__ = wrapper
    assert "ConnectError" in find_outage(ExceptionGroup("", [ValueError(), wrapper]))


@pytest.mark.parametrize("words", ["API key not valid.", "Your credit balance is too low"])
def test_a_bad_key_that_comes_as_a_400_is_an_error(server, words):
    server.script = [Reply(words, status=400)]
    assert "key" in trial_of(apologiser(clients.gemini, server.url)).reason
    assert "key" in find_outage(error_of(clients.gemini, server.url))


def through_urllib(url):
    with urllib.request.urlopen(f"{url}/v1/chat/completions", json.dumps(CHAT).encode()) as reply:
        return json.load(reply)["choices"][0]["message"]["content"]


def test_a_model_call_through_urllib_is_seen(server, nobody):
    trial = trial_of(apologiser(through_urllib, server.url), {"equals": "Hello there"})
    assert (trial.status, trial.trace.tokens) == ("passed", 120)
    for status, expected in {429: "error", 400: "failed"}.items():
        server.script = [Reply(status=status)]
        assert trial_of(lambda input: through_urllib(server.url)).status == expected
    assert trial_of(apologiser(through_urllib, nobody)).status == "error"


@pytest.mark.parametrize("client", [openai_chat, through_urllib])
def test_a_gateways_spent_budget_is_an_error(server, client):
    server.script = [Reply("Budget has been exceeded! Current cost: 11", status=400)]
    assert trial_of(apologiser(client, server.url)).status == "error"


def test_a_413_is_an_outage_only_if_it_is_a_rate_limit():
    assert outage_in_status(413, '{"error": {"code": "rate_limit_exceeded"}}')
    assert not outage_in_status(413, '{"error": {"type": "request_too_large"}}')


def test_a_missing_key_is_an_error(server, monkeypatch):
    monkeypatch.delenv("OPENAI_API_KEY", raising=False)
    assert trial_of(lambda input: openai.OpenAI(base_url=server.openai_url)).status == "error"
    bedrock = clients.aws_client(server.url)
    bedrock._request_signer._credentials = None
    agent = apologiser(lambda url: bedrock.converse(**clients.CONVERSE), server.url)
    assert "NoCredentialsError" in trial_of(agent).reason


def test_the_errors_of_the_agents_own_services_are_its_failures(server, nobody):
    server.script = [Reply(status=503)]
    own = [
        lambda input: httpx.post(f"{nobody}/orders", json={}),
        lambda input: httpx.post(f"{server.url}/v1/messages", json={"to": 1}).raise_for_status(),
        lambda input: clients.aws_client(server.url, "dynamodb").list_tables(),
        lambda input: clients.aws_client(nobody, "dynamodb").list_tables(),
    ]
    assert [trial_of(agent).status for agent in own] == ["failed"] * 4


def test_a_tools_connection_error_inside_a_framework_is_the_agents_failure(server, nobody):
    from pydantic_ai import Agent
    from pydantic_ai.models.test import TestModel

    @tool
    def find_order() -> str:
        return httpx.get(nobody).text

    trial = trial_of(lambda input: Agent(TestModel(), tools=[find_order]).run_sync(input).output)
    assert (trial.status, "ConnectError" in trial.reason) == ("failed", True)


def test_a_bug_after_a_retry_that_worked_is_the_agents_failure(server):
    server.script = [Reply(status=429), Reply()]

    def agent(input):
        try:
            return openai_chat(server.url)
        except openai.RateLimitError:
            return openai_chat(server.url) + 1

    assert trial_of(agent).status == "failed"


@pytest.mark.parametrize(("wanted", "status"), [("Hello", "passed"), ("Goodbye", "error")])
def test_an_agent_that_goes_on_without_a_call_can_pass_but_not_fail(server, wanted, status):
    server.script = [Reply(status=503), Reply()]

    def agent(input):
        with suppress(openai.APIError):
            return openai_chat(server.url)
        return clients.anthropic_stream(server.url)

    assert trial_of(agent, {"contains": wanted}).status == status


def test_an_error_in_a_stream_that_blames_the_request_does_not_pass(server):
    server.script = [Reply(midway="invalid")]
    agent = apologiser(clients.anthropic_stream, server.url)
    assert [trial_of(agent, {"equals": text}).status for text in ("Sorry", "Hi")] == [
        "error",
        "failed",
    ]


def test_the_wait_before_a_retry_is_not_latency(server):
    server.script = [Reply(status=429, retry_after=0.3), Reply()]
    client, took = openai_client(server.url, max_retries=1), []

    def agent(input):
        began = time.perf_counter()
        client.chat.completions.create(**CHAT)
        took.append((time.perf_counter() - began) * 1000)

    assert trial_of(agent).trace.latency_ms < took[0] - 200


@pytest.mark.parametrize(
    ("reply", "status"),
    [(Reply(hang=True), "error"), (Reply(status=429), "error"), (Reply(), "failed")],
)
def test_whose_fault_a_timeout_is(server, reply, status):
    server.script = [reply]
    client = httpx.Client()

    def agent(input):
        with suppress(httpx.HTTPError):
            client.post(f"{server.openai_url}/chat/completions", json=CHAT)
        server.closing.wait()

    trial = trial_of(agent, timeout_s=1.5)
    assert (trial.status, trial.trace.cost_usd) == (status, None)
    assert "timed out" in trial.reason


def test_a_library_that_a_worker_imports_in_a_trial_is_watched(server, write):
    server.script = [Reply(status=429)]
    source = f"""
        def run(message):
            import httpx
            httpx.post("{server.openai_url}/chat/completions", json={CHAT})
            return "Sorry"
        """
    write("late.py", source)
    assert "HTTP 429" in trial_of("late:run").reason
