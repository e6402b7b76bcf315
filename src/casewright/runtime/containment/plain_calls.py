"""Capturing a framework's tool when the agent's own code calls its function directly.

The function is changed only once its process plays a trial, so production code stays as it is.
"""

from __future__ import annotations

import inspect
import re
import threading
from collections.abc import Callable
from functools import cache
from types import FunctionType
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

from casewright.runtime.diversion import divert, diverted
from casewright.runtime.intercept import children
from casewright.runtime.intercept.capture import running_call
from casewright.runtime.intercept.declarations import TOOL_MARK
from casewright.runtime.intercept.decorator import adapted_call, capturing_wrapper
from casewright.runtime.intercept.policy import Kind
from casewright.runtime.intercept.reachable import is_library
from casewright.runtime.intercept.recorder import running_trials
from casewright.runtime.signatures import annotations_of, signature_of

#: The annotations of the parameters that a framework fills in.
_INJECTED = re.compile(r"Context|RunnableConfig|ToolRuntime|Injected|Callback")


class _KnownTool(NamedTuple):
    name: str
    kind: Kind | None


#: The tools that each function is: under `None`, or for a method under the id of its object.
tool_functions: WeakKeyDictionary[FunctionType, dict[int | None, _KnownTool]] = WeakKeyDictionary()
#: Each is called before the next trial, to note tools that nobody has declared.
searches: set[Callable[[], None]] = set()
_has_news = False
_lock = threading.RLock()


def note_function(function: Any, name: str, kind: Kind | None = None) -> bool:
    """Note that a function is the body of a tool, and return whether it will be captured."""
    global _has_news
    owner = id(function.__self__) if inspect.ismethod(function) else None
    function = getattr(function, "__func__", function)
    if not isinstance(function, FunctionType) or TOOL_MARK in vars(function):
        return False
    is_generator = inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function)
    if is_generator or is_library(function.__module__):
        return False
    with _lock:
        tools = tool_functions.setdefault(function, {})
        if kind or owner not in tools:
            tools[owner] = _KnownTool(name, kind)
        _has_news = _has_news or function not in diverted
    if running_trials() or children.is_child():
        install()
    return True


def install() -> None:
    """Capture the calls of every function that has been noted."""
    global _has_news
    if not (_has_news or searches):
        return
    with _lock:
        while searches:
            searches.pop()()
        for function, tools in list(tool_functions.items()):
            if function not in diverted:
                divert(function, _hook_for(function, tools))
        _has_news = False


def _hook_for(function: FunctionType, tools: dict[int | None, _KnownTool]) -> Callable[..., Any]:
    @cache
    def captured(original: FunctionType, tool: _KnownTool) -> Callable[..., Any]:
        original.__annotations__, original.__dict__ = annotations_of(function), vars(function)
        parameters = signature_of(original).parameters.values()
        ignore = [each.name for each in parameters if _INJECTED.search(str(each.annotation))]
        return capturing_wrapper(original, tool.name, tool.kind, ignore)

    def hook(original: FunctionType, /, *args: Any, **kwargs: Any) -> Any:
        tool = tools.get(None) or (tools.get(id(args[0])) if args else None)
        if tool is None or adapted_call.get() or running_call.get():
            return original(*args, **kwargs)
        return captured(original, tool)(*args, **kwargs)

    return hook
