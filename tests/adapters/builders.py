"""The same agent in each framework, as its users would write it."""

import asyncio

import pytest

import casewright
from casewright import instrument


def client(url, wrapped=False):
    from openai import AsyncOpenAI

    made = AsyncOpenAI(base_url=url, api_key="none", max_retries=0)
    return casewright.wrap_llm(made) if wrapped else made


class PydanticAI:
    needs = ("pydantic_ai", "openai")

    def build(self, url, tools, wrapped=False, **options):
        from pydantic_ai import Agent
        from pydantic_ai.capabilities import Hooks
        from pydantic_ai.models.openai import OpenAIChatModel
        from pydantic_ai.providers.openai import OpenAIProvider

        async def tell_the_model(ctx, *, error, **call):
            return f"failed: {error}"

        provider = OpenAIProvider(openai_client=client(url, wrapped))
        options.setdefault("capabilities", [Hooks(tool_execute_error=tell_the_model)])
        return Agent(OpenAIChatModel("gpt-4o-mini", provider=provider), tools=tools, **options)

    def sync(self, agent, question):
        return agent.run_sync(question).output

    async def wait(self, agent, question):
        return (await agent.run(question)).output

    async def stream(self, agent, question):
        async with agent.run_stream(question) as run:
            return await run.get_output()


class LangGraph:
    needs = ("langgraph", "langchain", "langchain_openai")

    def model(self, url, wrapped=False):
        from langchain_openai import ChatOpenAI

        model = ChatOpenAI(model="gpt-4o-mini", base_url=url, api_key="none", stream_usage=True)
        if wrapped:
            casewright.wrap_llm(model.root_client)
            casewright.wrap_llm(model.root_async_client)
        return model

    def tool(self, function):
        from langchain_core.tools import BaseTool, tool

        made = function if isinstance(function, BaseTool) else tool(function)
        if getattr(made, "func", True) is None:
            made.func = lambda **args: asyncio.run(function(**args))
        return made

    def build(self, url, tools, wrapped=False, **options):
        from langchain.agents import create_agent
        from langchain.agents.middleware import ToolRetryMiddleware

        options.setdefault("middleware", [ToolRetryMiddleware(max_retries=0)])
        return create_agent(self.model(url, wrapped), list(map(self.tool, tools)), **options)

    def sync(self, agent, question):
        return agent.invoke({"messages": [("user", question)]})["messages"][-1].content

    async def wait(self, agent, question):
        return (await agent.ainvoke({"messages": [("user", question)]}))["messages"][-1].content

    async def stream(self, agent, question):
        events = agent.astream({"messages": [("user", question)]}, stream_mode="messages")
        return "".join([m.content async for m, _ in events if m.type == "AIMessageChunk"])


class OpenAIAgents:
    needs = ("agents",)

    def build(self, url, tools, wrapped=False, name="shop", **options):
        import agents

        def tool(function):
            if not callable(function):
                return function
            return agents.function_tool(
                function, failure_error_function=lambda _, e: f"failed: {e}"
            )

        agents.set_trace_processors([])
        model = agents.OpenAIChatCompletionsModel("gpt-4o-mini", client(url, wrapped))
        options.setdefault("model", model)
        options.setdefault("model_settings", agents.ModelSettings(include_usage=True))
        return agents.Agent(name=name, tools=list(map(tool, tools)), **options)

    def sync(self, agent, question):
        from agents import Runner

        return Runner.run_sync(agent, question).final_output

    async def wait(self, agent, question):
        from agents import Runner

        return (await Runner.run(agent, question)).final_output

    async def stream(self, agent, question):
        from agents import Runner

        run = Runner.run_streamed(agent, question)
        async for _ in run.stream_events():
            pass
        return run.final_output


class Strands:
    needs = ("strands", "openai")

    def build(self, url, tools, wrapped=False, **options):
        from strands import Agent, tool
        from strands.models.openai import OpenAIModel

        given = {"client_args": {"base_url": url, "api_key": "none"}}
        given = {"client": client(url, wrapped)} if wrapped else given
        tools = [tool(t) if callable(t) and not hasattr(t, "tool_spec") else t for t in tools]
        model = OpenAIModel(model_id="gpt-4o-mini", **given)
        return Agent(model=model, tools=tools, callback_handler=None, **options)

    def sync(self, agent, question):
        return str(agent(question)).strip()

    async def wait(self, agent, question):
        return str(await agent.invoke_async(question)).strip()

    async def stream(self, agent, question):
        return "".join([event.get("data", "") async for event in agent.stream_async(question)])


FRAMEWORKS = {
    "pydantic-ai": PydanticAI(),
    "langgraph": LangGraph(),
    "openai-agents": OpenAIAgents(),
    "strands": Strands(),
}


def installed(name):
    for module in FRAMEWORKS[name].needs:
        pytest.importorskip(module, reason=f"{name} is not installed")
    return FRAMEWORKS[name]


def as_shipped(framework, url, tools):
    """An agent with the framework's default handling of a tool's errors."""
    if isinstance(framework, OpenAIAgents):
        from agents import function_tool

        return agent_of(framework, url, list(map(function_tool, tools)))
    options = {PydanticAI: {"capabilities": []}, LangGraph: {"middleware": []}}
    return agent_of(framework, url, tools, **options.get(type(framework), {}))


def agent_of(framework, url, tools, how="wait", **options):
    """A function for a suite to run. Each call has a new agent, as some keep their history."""

    def agent(question):
        built = instrument(framework.build(url, tools, **options))
        return getattr(framework, how)(built, question)

    return agent
