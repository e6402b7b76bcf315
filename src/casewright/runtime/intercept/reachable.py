"""The objects that an agent can get at, found by following the names that its code uses."""

from __future__ import annotations

import functools
import inspect
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextvars import ContextVar
from types import CodeType, CoroutineType, FrameType, FunctionType, MethodType, ModuleType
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


def reachable_by_name(
    roots: Iterable[Any], opens: Callable[[Any], bool] = lambda value: True
) -> Iterator[Any]:
    """Yield the objects and texts that `roots`, which are functions, frames and arguments, use.

    Unlike `reachable`, this follows only the attributes that the code names, so an object's
    heartbeat does not reach the tools that are its other methods.
    """
    seen: dict[tuple[int, frozenset[str]], Any] = {}
    roots = list(roots)
    codes = (getattr(root, "__code__", None) for root in roots if inspect.isroutine(root))
    used = frozenset(name for code in codes if code for name in names_in(code))
    leads = deque((root, used) for root in roots)
    while leads and len(seen) < _MOST_STEPS:
        value, names = leads.popleft()
        if isinstance(value, str):
            yield value
        elif not isinstance(value, int | float | bytes | None) and (id(value), names) not in seen:
            seen[id(value), names] = value
            yield value
            if opens(value):
                leads += _leads_from(value, names)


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


_MOST_STEPS = 5000


#: A value, and the names used by the code that holds it.
_Lead = tuple[Any, frozenset[str]]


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
    elif isinstance(value, ContextVar):
        yield value.get(None), names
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
