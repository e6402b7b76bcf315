"""Finding the adapter for an object, without importing any framework that is not in use."""

from __future__ import annotations

import inspect
from contextlib import suppress
from importlib import import_module
from typing import Any, TypeVar
from weakref import WeakSet

from casewright.adapters.hooks import hook_frameworks_in_use
from casewright.errors import CasewrightError
from casewright.runtime.intercept.declarations import declare_unknown_tools
from casewright.runtime.intercept.reachable import is_library, reachable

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
_OF_AGENTS = ("pydantic_ai", "langgraph", "openai_agents", "strands")
_GRAPH_MAKERS = ("create_agent", "create_react_agent")
_searched: WeakSet[Any] = WeakSet()


def instrument(target: T) -> T:
    """Record an agent's tool calls and usage in trials and traces, and replay its tools.

    `target` is a pydantic-ai, OpenAI Agents SDK or Strands agent, a compiled LangGraph graph or
    a LangChain tool or retriever, an MCP client session, or an OpenTelemetry tracer provider,
    which is only observed. It is returned. Every other agent that runs in the same trial or trace
    is covered too. Outside a trial or a trace, all work as before.
    """
    if name := _adapter_for(type(target)):
        import_module(f"casewright.adapters.{name}").instrument(target)
        if name == "langchain":  # One tool says nothing of the agent's others.
            declare_unknown_tools()
        hook_frameworks_in_use()
        return target
    raise CasewrightError(
        f"casewright.instrument cannot take this {type(target).__name__}",
        "give it a pydantic-ai, OpenAI Agents SDK or Strands agent, a compiled LangGraph graph, "
        "an MCP client session or an OpenTelemetry tracer provider, or mark each tool with "
        "@casewright.tool",
    )


def declare_agents_in(function: Any) -> None:
    """Declare the tools of the agents that a tool's own code uses."""
    function = getattr(function, "__func__", function)
    if not inspect.isfunction(function) or function in _searched:
        return
    _searched.add(function)
    if is_library((function := inspect.unwrap(function)).__module__):
        return
    for part in reachable(function, lambda part: not is_library(type(part).__module__)):
        if isinstance(part, type):
            makes_agents = part.__name__ == "StateGraph" or _adapter_for(part) in _OF_AGENTS
        else:
            makes_agents = inspect.isfunction(part) and part.__name__ in _GRAPH_MAKERS
        name = _adapter_for(type(part))
        if makes_agents or name == "mcp":
            declare_unknown_tools()
        elif name in (*_OF_AGENTS, "langchain"):
            with suppress(ImportError, AttributeError):  # A release that we do not know.
                import_module(f"casewright.adapters.{name}").instrument(part)


def _adapter_for(kind: type) -> str | None:
    keys = ((str(each.__module__).partition(".")[0], each.__name__) for each in kind.__mro__)
    return next((_ADAPTERS[key] for key in keys if key in _ADAPTERS), None)
