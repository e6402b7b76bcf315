"""One model call through each SDK and framework, none of them wrapped and none retrying.

Each function takes a server's address, and returns the reply's text or a coroutine of it.
"""

import json

import openai

import casewright

SAID = [{"role": "user", "content": "Hi"}]
CHAT = {"model": "gpt-4o-mini", "messages": SAID}
MESSAGE = {"model": "claude-sonnet-4-5", "messages": SAID, "max_tokens": 50}
SONNET = "us.anthropic.claude-sonnet-4-5-20250929-v1:0"
NOVA = "amazon.nova-lite-v1:0"
CONVERSE = {"modelId": NOVA, "messages": [{"role": "user", "content": [{"text": "Hi"}]}]}
AWS = {"aws_access_key_id": "made-up", "aws_secret_access_key": "made-up"}


def openai_client(url, name="OpenAI", **options):
    options = {"api_key": "none", "max_retries": 0} | options
    return getattr(openai, name)(base_url=f"{url}/v1", **options)


def openai_chat(url):
    return openai_client(url).chat.completions.create(**CHAT).choices[0].message.content


def openai_stream(url):
    options = {"stream": True, "stream_options": {"include_usage": True}}
    chunks = openai_client(url).chat.completions.create(**CHAT, **options)
    return "".join(choice.delta.content or "" for chunk in chunks for choice in chunk.choices)


def responses_stream(url):
    events = openai_client(url).responses.create(model="gpt-4o-mini", input="Hi", stream=True)
    return "".join(getattr(event, "delta", "") for event in events)


def anthropic_stream(url):
    from anthropic import Anthropic

    with Anthropic(base_url=url, api_key="none", max_retries=0).messages.stream(**MESSAGE) as reply:
        return "".join(reply.text_stream)


def anthropic_bedrock_stream(url):
    from anthropic import AnthropicBedrock

    keys = {"aws_access_key": "made-up", "aws_secret_key": "made-up", "aws_region": "us-east-1"}
    client = AnthropicBedrock(base_url=url, max_retries=0, **keys)
    with client.messages.stream(**MESSAGE | {"model": SONNET}) as reply:
        return "".join(reply.text_stream)


def gemini_client(url):
    from google import genai

    return genai.Client(api_key="none", http_options={"base_url": url})


def gemini(url):
    client = gemini_client(url)
    return client.models.generate_content(model="gemini-2.5-flash", contents="Hi").text


async def gemini_stream_by_aiohttp(url):
    async with gemini_client(url).aio as client:
        parts = await client.models.generate_content_stream(model="gemini-2.5-flash", contents="Hi")
        return "".join([part.text or "" async for part in parts])


def aws_options(url):
    from botocore.config import Config

    return {"endpoint_url": url, "config": Config(retries={"total_max_attempts": 1})}


def aws_client(url, service="bedrock-runtime"):
    import boto3

    return boto3.client(service, "us-east-1", **aws_options(url), **AWS)


def boto3_converse(url):
    return aws_client(url).converse(**CONVERSE)["output"]["message"]["content"][0]["text"]


def boto3_stream(url):
    events = aws_client(url).converse_stream(**CONVERSE)["stream"]
    return "".join(
        e["contentBlockDelta"]["delta"]["text"] for e in events if "contentBlockDelta" in e
    )


def boto3_invoke_stream(url):
    request = {"modelId": SONNET, "body": json.dumps(MESSAGE)}
    chunks = aws_client(url).invoke_model_with_response_stream(**request)["body"]
    events = (json.loads(chunk["chunk"]["bytes"]) for chunk in chunks)
    return "".join(event.get("delta", {}).get("text", "") for event in events)


def plain_requests(url):
    import requests

    reply = requests.post(f"{url}/v1/chat/completions", json=CHAT, timeout=30).json()
    return reply["choices"][0]["message"]["content"]


def langchain(url):
    from langchain.agents import create_agent
    from langchain_openai import ChatOpenAI

    model = ChatOpenAI(model="gpt-4o-mini", base_url=f"{url}/v1", api_key="none", max_retries=0)
    return (
        casewright.instrument(create_agent(model)).invoke({"messages": SAID})["messages"][-1].text
    )


async def pydantic_ai_stream(url):
    from anthropic import AsyncAnthropic
    from pydantic_ai import Agent
    from pydantic_ai.models.anthropic import AnthropicModel
    from pydantic_ai.providers.anthropic import AnthropicProvider

    client = AsyncAnthropic(base_url=url, api_key="none", max_retries=0)
    model = AnthropicModel("claude-sonnet-4-5", provider=AnthropicProvider(anthropic_client=client))
    async with casewright.instrument(Agent(model)).run_stream("Hi") as result:
        return await result.get_output()


async def openai_agents_stream(url):
    from agents import Agent, OpenAIResponsesModel, RunConfig, Runner

    model = OpenAIResponsesModel("gpt-4o-mini", openai_client(url, "AsyncOpenAI"))
    agent = casewright.instrument(Agent(name="a", model=model))
    result = Runner.run_streamed(agent, "Hi", run_config=RunConfig(tracing_disabled=True))
    async for _ in result.stream_events():
        pass
    return result.final_output


async def strands_stream(url):
    import boto3
    from strands import Agent
    from strands.models import BedrockModel

    session, config = boto3.Session(region_name="us-east-1", **AWS), aws_options(url)["config"]
    model = BedrockModel(
        model_id=NOVA, boto_session=session, endpoint_url=url, boto_client_config=config
    )
    agent = casewright.instrument(Agent(model=model, callback_handler=None, retry_strategy=None))
    return str(await agent.invoke_async("Hi")).strip()


STREAMS = [
    openai_stream,
    responses_stream,
    anthropic_stream,
    anthropic_bedrock_stream,
    gemini_stream_by_aiohttp,
    boto3_stream,
    boto3_invoke_stream,
    pydantic_ai_stream,
    openai_agents_stream,
    strands_stream,
]
CLIENTS = [openai_chat, gemini, boto3_converse, plain_requests, langchain, *STREAMS]


def trial_of(agent, expect=None, **settings):
    cases = [casewright.Case(id="a", input="Hi", expect=expect or {"no_error": True})]
    suite = casewright.Suite(name="s", agent=agent, cases=cases, **{"timeout_s": 120} | settings)
    return casewright.run_suite(suite, run_history=False).trials[0]
