"""The objects that an agent can get at, found by following the names that its code uses."""

from __future__ import annotations

import functools
import sys
from collections import deque
from collections.abc import Callable, Iterator
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

from casewright.runtime.intercept.declarations import TOOL_MARK

_MOST_OBJECTS = 20_000
_LIBRARY_FOLDERS = ("site-packages", "dist-packages")


def reachable(root: Any, opens: Callable[[Any], bool] = lambda value: True) -> Iterator[Any]:
    """Yield what `root` leads to, nearest first. `opens` picks the instances to look inside."""
    seen: dict[int, Any] = {}
    pending = deque([root])
    while pending and len(seen) < _MOST_OBJECTS:
        value = pending.popleft()
        if id(value) in seen or isinstance(value, str | int | float | bytes | ModuleType):
            continue
        seen[id(value)] = value
        yield value
        if not (isinstance(value, FunctionType) and TOOL_MARK in vars(value)):
            pending += _referred_to_by(value, opens)


def _referred_to_by(value: Any, opens: Callable[[Any], bool]) -> Iterator[Any]:
    if isinstance(value, FunctionType):
        names = set(names_in(value.__code__))
        used = [_contents(cell) for cell in value.__closure__ or ()]
        if not is_library(value.__module__):
            used += (value.__globals__.get(name) for name in names)
        for module in [item for item in used if isinstance(item, ModuleType)]:
            if not is_library(module.__name__):
                used += vars(module).values()
        yield from (*used, value.__defaults__, value.__kwdefaults__)
    elif isinstance(value, MethodType):
        yield from (value.__func__, value.__self__)
    elif isinstance(value, functools.partial):
        yield from (value.func, value.args, value.keywords)
    elif isinstance(value, dict | list | tuple | set):
        yield from list(value.values() if isinstance(value, dict) else value)[:1000]
    elif isinstance(value, type):
        for kind in value.__mro__:
            yield from () if is_library(kind.__module__) else vars(kind).values()
    elif opens(value):
        yield type(value)
        try:
            yield object.__getattribute__(value, "__dict__")
        except AttributeError:
            return


def _contents(cell: Any) -> Any:
    try:
        return cell.cell_contents
    except ValueError:
        return None


def names_in(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from names_in(constant)


def is_library(module: str | None) -> bool:
    package = (module or "").partition(".")[0]
    # A namespace package has no file of its own.
    files = (getattr(sys.modules.get(name), "__file__", None) for name in (package, module or ""))
    file = next(filter(None, files), "")
    is_installed = any(folder in file for folder in _LIBRARY_FOLDERS)
    return is_installed or package == "casewright" or package in sys.stdlib_module_names
