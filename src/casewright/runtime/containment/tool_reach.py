"""Which tools a piece of code may call, judged by the names that it uses."""

from __future__ import annotations

import functools
import inspect
from collections import deque
from collections.abc import Iterable, Iterator
from types import CodeType, CoroutineType, FrameType, FunctionType, MethodType, ModuleType
from typing import Any

from casewright.runtime.intercept.declarations import TOOL_MARK, declared_tools
from casewright.runtime.intercept.reachable import is_library, names_in, reachable

_FRAMEWORKS = ("langchain", "langgraph", "pydantic_ai", "agents.", "strands")
_MOST_STEPS = 5000
#: A value, and the names used by the code that holds it.
_Lead = tuple[Any, frozenset[str]]


def tools_in_reach(roots: Iterable[Any]) -> set[str]:
    """Return the tools that `roots`, which are functions, frames and arguments, may call.

    Unlike `reachable`, this follows only the attributes that the code names, so an object's
    heartbeat does not reach the tools that are its other methods.
    """
    found: set[str] = set()
    seen: dict[tuple[int, frozenset[str]], Any] = {}
    roots = list(roots)
    codes = (getattr(root, "__code__", None) for root in roots if inspect.isroutine(root))
    used = frozenset(name for code in codes if code for name in names_in(code))
    leads = deque((root, used) for root in roots)
    while leads and len(seen) < _MOST_STEPS:
        value, names = leads.popleft()
        if isinstance(value, str | int | float | bytes | None) or (id(value), names) in seen:
            continue
        seen[id(value), names] = value
        if name := _name_as_tool(value):
            found.add(name)
        elif _is_a_frameworks(value):
            found.update(filter(None, map(_name_as_tool, reachable(value, _may_hold_tools))))
        else:
            leads += _leads_from(value, names)
    return found


def _leads_from(value: Any, names: frozenset[str]) -> Iterator[_Lead]:
    if isinstance(value, CoroutineType):
        yield value.cr_frame, names
    elif isinstance(value, FrameType):
        yield from _used_by(value.f_code, value.f_globals, list(value.f_locals.values()))
    elif isinstance(value, MethodType):
        yield value.__func__, names
        if code := getattr(value.__func__, "__code__", None):
            yield value.__self__, frozenset(names_in(code))
    elif isinstance(value, FunctionType):
        held = [value.__closure__ and _cells(value), value.__defaults__, value.__kwdefaults__]
        yield from _used_by(value.__code__, value.__globals__, held)
    elif isinstance(value, functools.partial):
        yield from ((part, names) for part in (value.func, value.args, value.keywords))
    elif isinstance(value, dict | list | tuple | set):
        items = list(value.values() if isinstance(value, dict) else value)
        yield from ((item, names) for item in items[:200])
    elif not is_library(_module_of(value)):
        yield from ((part, names) for part in _attributes(value, names))


def _used_by(code: CodeType, scope: dict[str, Any], held: list[Any]) -> Iterator[_Lead]:
    names = frozenset(names_in(code))
    if not is_library(scope.get("__name__")):
        held = [*held, *map(scope.get, names)]
    return ((value, names) for value in held)


def _cells(function: FunctionType) -> list[Any]:
    try:
        return [cell.cell_contents for cell in function.__closure__ or ()]
    except ValueError:  # One is not yet filled.
        return []


def _attributes(value: Any, names: frozenset[str]) -> Iterator[Any]:
    kind = value if isinstance(value, type) else type(value)
    for owner in (value, *kind.__mro__[:-1]):
        for name, part in list(getattr(owner, "__dict__", {}).items()):
            if name in names or name == "__call__" or "getattr" in names:
                if isinstance(part, staticmethod | classmethod):
                    yield part.__func__
                else:
                    is_method = owner is not value and isinstance(part, FunctionType)
                    yield MethodType(part, value) if is_method else part


def _module_of(value: Any) -> str:
    if isinstance(value, ModuleType):
        return value.__name__
    return str((value if isinstance(value, type) else type(value)).__module__)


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
