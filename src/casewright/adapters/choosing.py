"""Finding the adapter for an object, without importing any framework that is not in use."""

from __future__ import annotations

from importlib import import_module
from typing import TypeVar

from casewright.adapters.hooks import hook_frameworks_in_use
from casewright.errors import CasewrightError

T = TypeVar("T")

#: By the package and the name of a class that the object is an instance of.
_ADAPTERS = {
    ("pydantic_ai", "AbstractAgent"): "pydantic_ai",
    ("langgraph", "Pregel"): "langgraph",
    ("langchain_core", "BaseTool"): "langchain",
    ("langchain_core", "BaseRetriever"): "langchain",
    ("agents", "AgentBase"): "openai_agents",
    ("strands", "Agent"): "strands",
    ("strands", "BidiAgent"): "strands",
    ("strands", "Graph"): "strands",
    ("strands", "Swarm"): "strands",
    ("mcp", "ClientSession"): "mcp",
    ("mcp", "Client"): "mcp",
    ("opentelemetry", "TracerProvider"): "opentelemetry",
}


def instrument(target: T) -> T:
    """Record an agent's tool calls and usage in trials and traces, and replay its tools.

    `target` is a pydantic-ai, OpenAI Agents SDK or Strands agent, a compiled LangGraph graph or
    a LangChain tool or retriever, an MCP client session, or an OpenTelemetry tracer provider,
    which is only observed. It is returned. Every other agent that runs in the same trial or trace
    is covered too. Outside a trial or a trace, all work as before.
    """
    for kind in type(target).__mro__:
        if name := _ADAPTERS.get((kind.__module__.partition(".")[0], kind.__name__)):
            import_module(f"casewright.adapters.{name}").instrument(target)
            if name != "opentelemetry":
                hook_frameworks_in_use()
            return target
    raise CasewrightError(
        f"casewright.instrument cannot take this {type(target).__name__}",
        "give it a pydantic-ai, OpenAI Agents SDK or Strands agent, a compiled LangGraph graph, "
        "an MCP client session or an OpenTelemetry tracer provider, or mark each tool with "
        "@casewright.tool",
    )
