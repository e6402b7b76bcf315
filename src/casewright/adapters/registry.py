"""The table of adapters, and `instrument`, which finds the one for an object.

An adapter is a module of this package with two functions, and a line in `_ADAPTERS`:

- `hook()` wraps the framework's own classes, so that agents made during a run are covered too.
  Outside a trial or a trace, each hook only calls what it replaced.
- `declare(target)` declares the tools of an object that was given to `instrument`.

No framework is imported until it is in use.
"""

from __future__ import annotations

import inspect
import sys
import threading
from contextlib import suppress
from importlib import import_module
from types import ModuleType
from typing import Any, NamedTuple, TypeVar
from weakref import WeakSet

from casewright.errors import CasewrightError
from casewright.runtime.intercept.declarations import declare_unknown_tools
from casewright.runtime.intercept.reachable import is_library, reachable

T = TypeVar("T")


class _Adapter(NamedTuple):
    module: str
    #: The framework's package, and the classes in it whose instances `instrument` takes.
    package: str
    classes: tuple[str, ...]
    #: A module that is loaded once the framework is in use. It is then hooked unasked.
    in_use: str | None = None
    #: Its objects are whole agents, and not single tools, clients or tracers.
    is_agent: bool = True

    def load(self) -> ModuleType:
        return import_module(f"casewright.adapters.{self.module}")

    def instrument(self, target: Any) -> None:
        self.load().hook()
        self.load().declare(target)


_ADAPTERS = (
    _Adapter(
        "langchain",
        "langchain_core",
        ("BaseTool", "BaseRetriever"),
        "langchain_core.tools.base",
        is_agent=False,
    ),
    _Adapter("langgraph", "langgraph", ("Pregel",)),
    _Adapter("pydantic_ai", "pydantic_ai", ("AbstractAgent",), "pydantic_ai.tool_manager"),
    _Adapter("openai_agents", "agents", ("AgentBase",), "agents.run_internal.turn_resolution"),
    _Adapter("strands", "strands", ("Agent", "BidiAgent", "Graph", "Swarm"), "strands.middleware"),
    _Adapter("mcp", "mcp", ("ClientSession", "Client"), "mcp.client.client", is_agent=False),
    _Adapter("opentelemetry", "opentelemetry", ("TracerProvider",), is_agent=False),
)
_BY_CLASS = {(adapter.package, name): adapter for adapter in _ADAPTERS for name in adapter.classes}
_GRAPH_MAKERS = ("create_agent", "create_react_agent")
_searched: WeakSet[Any] = WeakSet()
_hooked: set[_Adapter] = set()
_lock = threading.RLock()


def instrument(target: T) -> T:
    """Record an agent's tool calls and usage in trials and traces, and replay its tools.

    `target` is a pydantic-ai, OpenAI Agents SDK or Strands agent, a compiled LangGraph graph or
    a LangChain tool or retriever, an MCP client session, or an OpenTelemetry tracer provider,
    which is only observed. It is returned. Every other agent that runs in the same trial or trace
    is covered too. Outside a trial or a trace, all work as before.
    """
    if adapter := _adapter_for(type(target)):
        adapter.instrument(target)
        if adapter.module == "langchain":  # One tool says nothing of the agent's others.
            declare_unknown_tools()
        hook_frameworks_in_use()
        return target
    raise CasewrightError(
        f"casewright.instrument cannot take this {type(target).__name__}",
        "give it a pydantic-ai, OpenAI Agents SDK or Strands agent, a compiled LangGraph graph, "
        "an MCP client session or an OpenTelemetry tracer provider, or mark each tool with "
        "@casewright.tool",
    )


def hook_frameworks_in_use() -> None:
    """Hook each framework that is loaded, since one's tool may start an agent of another."""
    with _lock:
        for adapter in _ADAPTERS:
            if adapter.in_use in sys.modules and adapter not in _hooked:
                _hooked.add(adapter)
                # A release that we do not know may be loaded for something other than the agent.
                with suppress(ImportError, AttributeError):
                    adapter.load().hook()


def declare_agents_in(function: Any) -> None:
    """Declare the tools of the agents that a tool's own code uses."""
    function = getattr(function, "__func__", function)
    if not inspect.isfunction(function) or function in _searched:
        return
    _searched.add(function)
    if is_library((function := inspect.unwrap(function)).__module__):
        return
    for part in reachable(function, lambda part: not is_library(type(part).__module__)):
        adapter = _adapter_for(type(part))
        if _makes_agents(part) or (adapter and adapter.module == "mcp"):
            declare_unknown_tools()
        elif adapter and (adapter.is_agent or adapter.module == "langchain"):
            with suppress(ImportError, AttributeError):  # A release that we do not know.
                adapter.instrument(part)


def _makes_agents(value: Any) -> bool:
    if isinstance(value, type):
        adapter = _adapter_for(value)
        return value.__name__ == "StateGraph" or bool(adapter and adapter.is_agent)
    return inspect.isfunction(value) and value.__name__ in _GRAPH_MAKERS


def _adapter_for(kind: type) -> _Adapter | None:
    keys = ((str(each.__module__).partition(".")[0], each.__name__) for each in kind.__mro__)
    return next((_BY_CLASS[key] for key in keys if key in _BY_CLASS), None)
