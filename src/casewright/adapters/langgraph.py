"""LangGraph: finding a graph's tools. The hooks on LangChain capture their calls."""

from __future__ import annotations

from typing import Any

from langchain_core.retrievers import BaseRetriever
from langchain_core.runnables import Runnable, RunnableBinding
from langchain_core.tools import BaseTool
from langgraph.pregel import Pregel
from langgraph.pregel._read import PregelNode

from casewright.adapters import langchain
from casewright.adapters.calls import observe_remote, watching
from casewright.adapters.hooks import wrap, wrap_if_loaded
from casewright.adapters.hosted import WELL_KNOWN, hosted_in
from casewright.runtime.reachable import is_library, reachable
from casewright.runtime.tools import declare_unknown_tools, declared_tools


def instrument(graph: Any) -> None:
    langchain.hook()
    for name in ("stream", "astream"):
        wrap(Pregel, name, _start)
        wrap_if_loaded("langgraph.pregel.remote", "RemoteGraph", name, _start_remote)
    parts = list(reachable(graph, _may_hold_tools))
    for part in parts:
        _declare(part)
    for part in parts:  # Once it is known which of them need approval.
        if isinstance(part, BaseTool | BaseRetriever):
            langchain.instrument(part)


def _start(stream: Any, *args: Any, **kwargs: Any) -> Any:
    watching()
    return stream(*args, **kwargs)


def _start_remote(stream: Any, graph: Any, input: Any, *args: Any, **kwargs: Any) -> Any:
    observe_remote(graph.get_name(), input)
    return stream(graph, input, *args, **kwargs)


def _is_middleware(part: Any) -> bool:
    return any(kind.__name__ == "AgentMiddleware" for kind in type(part).__mro__)


def _may_hold_tools(part: Any) -> bool:
    """Whether to look inside an object. A client or a store is large, and has no tools."""
    return (
        isinstance(part, Runnable | PregelNode)
        or _is_middleware(part)
        or not is_library(type(part).__module__)
    )


def _declare(part: Any) -> None:
    if isinstance(part, dict) and "type" in part:
        for hosted in hosted_in([part]):
            if hosted.name in WELL_KNOWN or hosted.is_server:  # A schema has a `type` too.
                hosted.declare()
    elif isinstance(part, RunnableBinding):
        for tool in part.kwargs.get("tools") or ():
            if isinstance(tool, dict) and (name := tool.get("function", tool).get("name")):
                declared_tools.add(name)
    elif _is_middleware(part):
        langchain.needing_approval.update(getattr(part, "interrupt_on", ()))
        # Only by wrapping a call can middleware run a tool that the graph was not given.
        for name in ("wrap_tool_call", "awrap_tool_call"):
            if not _is_langchains(getattr(type(part), name)):
                declare_unknown_tools()
    elif type(part).__name__ == "RemoteGraph":
        declare_unknown_tools()


def _is_langchains(method: Any) -> bool:
    """Not so what `@wrap_tool_call` makes of a function of the user's."""
    return method.__module__.startswith("langchain.") and "<locals>" not in method.__qualname__
