"""A cost is right or unknown, never too low, and each model call is counted once."""

import asyncio
import json
from concurrent.futures import ThreadPoolExecutor

import model_clients as clients
import pytest
from model_clients import CHAT, openai_chat, openai_client, trial_of
from model_server import ModelServer, Reply

from casewright import Case, Suite, record_usage, run_suite, wrap_llm
from casewright.core import Step, Trace, TraceTurn
from casewright.runtime.model_calls.provider_usage import step_from
from casewright.scoring.pricing import priced

pytestmark = pytest.mark.filterwarnings("ignore:.*deprecated")

#: Of the scripted reply's 100 and 20 tokens, from gpt-4o-mini.
PLAIN = (100 * 0.15 + 20 * 0.6) / 1e6
SEARCH = {"type": "web_search_call", "id": "w", "action": {"type": "search", "query": "q"}}
HOUR = {"cache_creation": {"ephemeral_1h_input_tokens": 100}}


@pytest.fixture
def server():
    with ModelServer() as server:
        yield server


def responses(url):
    return openai_client(url).responses.create(model="gpt-4o-mini", input="Hi").id


def pydantic_ai(url):
    return asyncio.run(clients.pydantic_ai_stream(url))


@pytest.mark.parametrize(
    ("client", "reply", "cost"),
    [
        (openai_chat, Reply(usage={"total_tokens": 1120}), PLAIN + 1000 * 0.6 / 1e6),
        (openai_chat, Reply(usage={"cost": 0.5}), 0.5),
        (openai_chat, Reply(extra={"service_tier": "default"}), PLAIN),
        (openai_chat, Reply(extra={"service_tier": "priority"}), (100 * 0.25 + 20 * 1) / 1e6),
        (openai_chat, Reply(extra={"service_tier": "unheard-of"}), None),
        (openai_chat, Reply(input_tokens=None), None),
        (responses, Reply(extra={"output": [SEARCH, SEARCH]}), PLAIN + 0.02),
        (responses, Reply(extra={"output": [{"type": "image_generation_call"}]}), None),
        (responses, Reply(extra={"output": [{"type": "code_interpreter_call"}]}), None),
        (pydantic_ai, Reply(cache_write_tokens=100, usage=HOUR), (100 * 6 + 20 * 15) / 1e6),
        (pydantic_ai, Reply(usage={"inference_geo": "us"}), None),
        (clients.gemini, Reply(usage={"thoughtsTokenCount": 80}), (100 * 0.3 + 100 * 2.5) / 1e6),
    ],
)
def test_all_that_is_billed_is_in_the_cost_or_the_budget_cannot_pass(server, client, reply, cost):
    server.script = [reply]
    trial = trial_of(lambda input: client(server.url), {"max_cost_usd": 10})
    assert trial.trace.cost_usd == (cost and pytest.approx(cost))
    assert (trial.status, trial.trace.steps) == ("passed" if cost else "error", 1)


def test_a_call_beside_those_that_are_reported_is_counted(server):
    def agent(input):
        record_usage(input_tokens=5, output_tokens=5, cost_usd=1)
        wrap_llm(openai_client(server.url)).chat.completions.create(**CHAT)
        return openai_chat(server.url)

    trace = trial_of(agent).trace
    assert (trace.steps, trace.cost_usd) == (3, pytest.approx(1 + 2 * PLAIN))


@pytest.mark.parametrize(
    ("calls", "usage", "cost"),
    [
        (1, {"input_tokens": 100, "output_tokens": 20}, PLAIN),
        (1, {"cost_usd": 3}, 3),
        (2, {"input_tokens": 200, "output_tokens": 40, "model": "gpt-4o-mini"}, 2 * PLAIN),
    ],
)
def test_a_call_that_the_agent_reports_itself_is_counted_once(server, calls, usage, cost):
    def agent(input):
        for _ in range(calls):
            openai_chat(server.url)
        record_usage(**usage)

    trace = trial_of(agent).trace
    assert (trace.tokens, trace.cost_usd) == (120 * calls, pytest.approx(cost))


def test_embeddings_have_a_cost_and_are_not_a_step(server):
    def agent(input):
        openai_client(server.url).embeddings.create(model="text-embedding-3-small", input="Hi")
        return openai_chat(server.url)

    trial = trial_of(agent, {"max_steps": 1})
    assert (trial.status, trial.trace.cost_usd) == ("passed", pytest.approx(PLAIN + 2e-6))


def test_a_call_from_a_thread_of_no_known_trial_makes_the_cost_unknown(server):
    def agent(input):
        openai_chat(server.url)
        with ThreadPoolExecutor() as pool:
            return pool.submit(openai_chat, server.url).result()

    cases = [Case(id=id, input="Hi", expect={"contains": "Hello"}) for id in "ab"]
    report = run_suite(Suite(name="s", agent=agent, cases=cases, concurrency=2), run_history=False)
    assert [(t.status, t.trace.cost_usd) for t in report.trials] == [("passed", None)] * 2


@pytest.mark.parametrize(
    ("address", "billing", "is_priced"),
    [
        ("https://api.deepseek.com/chat/completions", {"provider": "deepseek"}, True),
        ("https://api.groq.com/openai/v1/chat/completions", {"provider": "groq"}, False),
        ("https://gateway.shop.test/v1/chat/completions", None, True),
    ],
)
def test_the_price_is_that_of_the_provider_that_served_the_call(address, billing, is_priced):
    step = Step(
        model="deepseek-chat", input_tokens=9, output_tokens=9, billing={"provider": address}
    )
    [step] = priced(Trace(turns=[TraceTurn(steps=[step])])).seen_steps
    assert (step.billing, step.cost_usd is not None) == (billing, is_priced)


def test_a_call_that_is_reported_before_its_stream_ends_is_counted_once(server):
    def agent(input):
        import anthropic

        openai_chat(server.url)
        client = anthropic.Anthropic(base_url=server.url, api_key="none")
        client.messages.create(**clients.MESSAGE, stream=True).response.read()
        stream = client.messages.create(**clients.MESSAGE, stream=True)
        record_usage(input_tokens=7, output_tokens=3)
        return len(list(stream))

    server.script = [Reply(), Reply(), Reply(input_tokens=7, output_tokens=3)]
    assert [step.tokens for step in trial_of(agent).trace.seen_steps] == [10, 120, 120]


def test_the_body_of_a_bedrock_invocation_has_its_cost(server):
    server.script = [Reply(cache_write_tokens=100, usage=HOUR)]
    request = {"modelId": clients.SONNET, "body": json.dumps(clients.MESSAGE)}
    client = clients.aws_client(server.url)
    trial = trial_of(lambda input: json.load(client.invoke_model(**request)["body"])["content"])
    assert trial.output[0]["text"] == "Hello there"
    assert trial.trace.cost_usd == pytest.approx(1.1 * (100 * 6 + 20 * 15) / 1e6)


def test_langchain_counts_cache_writes_by_their_lifetime():
    details = {"cache_creation": 0, "ephemeral_5m_input_tokens": 6, "ephemeral_1h_input_tokens": 3}
    step = step_from({"input_tokens": 10, "output_tokens": 1, "input_token_details": details}, "m")
    assert (step["cache_write_tokens"], step["billing"]) == (9, {"cache_write_1h_tokens": 3})
