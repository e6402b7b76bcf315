"""What this process knows of the agent's tools, from `@tool` and from the framework adapters."""

from __future__ import annotations

from casewright.runtime.intercept.policy import Kind

#: The attribute of a decorated function that holds its name as a tool.
TOOL_MARK = "__casewright_tool__"
#: The tools that this process has declared. If there are any, an agent's calls are visible.
declared_tools: set[str] = set()
#: Whether each reads or writes, if the tool or its framework says so.
declared_kinds: dict[str, Kind] = {}
#: Those that are declared to use nothing but a case's copy of the data.
declared_inside: set[str] = set()
_has_unknown_tools = False


def declare_unknown_tools() -> None:
    """Note that the agent may have tools beyond `declared_tools`, such as an MCP server's."""
    global _has_unknown_tools
    _has_unknown_tools = True


def has_unknown_tools() -> bool:
    return _has_unknown_tools
