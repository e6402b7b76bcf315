"""LangGraph: finding a graph's tools. The hooks on LangChain capture their calls."""

from __future__ import annotations

import inspect
from itertools import chain
from typing import Any

from langchain_core.retrievers import BaseRetriever
from langchain_core.runnables import Runnable, RunnableBinding
from langchain_core.tools import BaseTool
from langgraph.pregel import Pregel
from langgraph.pregel._read import PregelNode

from casewright.adapters import langchain, langchain_models, langgraph_approvals
from casewright.adapters.calls import begin_run, observe_remote
from casewright.adapters.hosted import WELL_KNOWN, find_hosted
from casewright.runtime.containment.plain_calls import note_function
from casewright.runtime.intercept.declarations import (
    TOOL_MARK,
    declare_unknown_tools,
    declared_tools,
)
from casewright.runtime.intercept.decorator import decorated_tools
from casewright.runtime.intercept.reachable import is_library, reachable
from casewright.runtime.patching import wrap, wrap_if_loaded
from casewright.runtime.values import class_names


def hook() -> None:
    langchain.hook()
    langgraph_approvals.hook()
    for name in ("stream", "astream"):
        wrap(Pregel, name, _start)
        wrap_if_loaded("langgraph.pregel.remote", "RemoteGraph", name, _start_remote)


def declare(graph: Any) -> None:
    parts = list(reachable(graph, _may_hold_tools))
    for part in parts:
        _declare_part(part)
    for part in parts:  # Once it is known which of them need approval.
        if isinstance(part, BaseTool | BaseRetriever):
            langchain.declare(part)
    offered = {name for part in parts for name in _bound_to(part)}
    declared_tools.update(offered)
    captured = {part.name for part in parts if isinstance(part, BaseTool)}
    others = offered - captured - set(decorated_tools)
    plain = {n for n, each in _plain_functions(parts, others) if not note_function(each, n)}
    langchain_models.plain_functions.difference_update(captured)
    langchain_models.plain_functions.update(plain)


def _bound_to(part: Any) -> list[str]:
    """Return the names of the tools that `bind_tools` gave to a model."""
    tools = part.kwargs.get("tools") or () if isinstance(part, RunnableBinding) else ()
    names = (tool.get("function", tool).get("name") for tool in tools if isinstance(tool, dict))
    return list(filter(None, names))


def _plain_functions(parts: list[Any], names: set[str]) -> list[tuple[str, Any]]:
    """Return the unmarked functions that have these names, or these keys in a table."""
    tables = (part.items() for part in parts if isinstance(part, dict))
    named = [(getattr(part, "__name__", None), part) for part in parts if inspect.isroutine(part)]
    return [
        (name, value)
        for name, value in chain(named, *tables)
        if name in names and inspect.isroutine(value) and not hasattr(value, TOOL_MARK)
    ]


def _start(stream: Any, *args: Any, **kwargs: Any) -> Any:
    begin_run()
    return stream(*args, **kwargs)


def _start_remote(stream: Any, graph: Any, input: Any, *args: Any, **kwargs: Any) -> Any:
    observe_remote(graph.get_name(), input)
    return stream(graph, input, *args, **kwargs)


def _may_hold_tools(part: Any) -> bool:
    """Return whether to look inside an object. A client or a store is large, and has no tools."""
    return (
        isinstance(part, Runnable | PregelNode)
        or "AgentMiddleware" in class_names(part)
        or not is_library(type(part).__module__)
    )


def _declare_part(part: Any) -> None:
    if isinstance(part, dict) and "type" in part:
        for hosted in find_hosted([part]):
            if hosted.name in WELL_KNOWN or hosted.is_server:  # A schema has a `type` too.
                hosted.declare()
    elif "AgentMiddleware" in class_names(part):
        langchain.needing_approval.update(getattr(part, "interrupt_on", ()))
        # Only by wrapping a call can middleware run a tool that the graph was not given.
        for name in ("wrap_tool_call", "awrap_tool_call"):
            if not _is_langchains(getattr(type(part), name)):
                declare_unknown_tools()
    elif type(part).__name__ == "RemoteGraph":
        declare_unknown_tools()


def _is_langchains(method: Any) -> bool:
    """Return whether LangChain wrote this method, and did not make it from a user's function."""
    return method.__module__.startswith("langchain.") and "<locals>" not in method.__qualname__
