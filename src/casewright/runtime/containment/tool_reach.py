"""Which tools a piece of code may call, judged by the names that it uses."""

from __future__ import annotations

from collections.abc import Iterable
from types import FunctionType
from typing import Any

from casewright.runtime.intercept.declarations import TOOL_MARK, declared_tools
from casewright.runtime.intercept.reachable import (
    is_library,
    reachable,
    reachable_by_name,
)

_FRAMEWORKS = ("langchain", "langgraph", "pydantic_ai", "agents.", "strands")


def tools_in_reach(roots: Iterable[Any]) -> set[str]:
    """Return the tools that `roots`, which are functions, frames and arguments, may call."""
    found: set[str] = set()
    for value in reachable_by_name(roots, lambda v: not (_name_as_tool(v) or _is_a_frameworks(v))):
        if name := _name_as_tool(value):
            found.add(name)
        elif _is_a_frameworks(value):
            found.update(filter(None, map(_name_as_tool, reachable(value, _may_hold_tools))))
    return found


def _is_a_frameworks(value: Any) -> bool:
    module = str(type(value).__module__)
    return module.startswith(_FRAMEWORKS) and is_library(module)


def _may_hold_tools(value: Any) -> bool:
    return _is_a_frameworks(value) or not is_library(type(value).__module__)


def _name_as_tool(value: Any) -> str | None:
    if isinstance(value, FunctionType):
        return vars(value).get(TOOL_MARK)
    if any("Tool" in kind.__name__ for kind in type(value).__mro__):
        for key in ("name", "_tool_name"):
            name = getattr(value, "__dict__", {}).get(key)
            if isinstance(name, str) and name in declared_tools:
                return name
    return None
