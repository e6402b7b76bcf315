"""The ways to run a LangChain tool that do not pass through `BaseTool.run`."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any

from casewright.runtime.intercept.capture import Capture

#: What does a tool's work. LangChain itself calls these only from `run` and `arun`.
BODIES = frozenset({"func", "coroutine", "_run", "_arun"})
#: What leads to `run` or `arun`, unless a subclass has its own.
ENTRIES = frozenset({"invoke", "ainvoke", "run", "arun"})
_PLUMBING = ("self", "config", "run_manager", "callbacks")


def skips_base_class(method: Any) -> bool:
    """Whether this is a subclass's own entry, which does not call `super()`."""
    code = getattr(inspect.unwrap(getattr(method, "__func__", method)), "__code__", None)
    is_langchains = str(getattr(method, "__module__", "")).startswith("langchain_core.")
    return code is not None and not is_langchains and "super" not in code.co_names


def named_arguments(function: Any, args: Any, kwargs: dict[str, Any]) -> dict[str, Any]:
    signature = inspect.signature(function)
    named: dict[str, Any] = {}
    for name, value in signature.bind_partial(*args, **kwargs).arguments.items():
        is_rest = signature.parameters[name].kind is inspect.Parameter.VAR_KEYWORD
        named |= value if is_rest else {name: value}
    return {name: value for name, value in named.items() if name not in _PLUMBING}


class Bypass:
    """One such call: how it is captured, and what its caller gets in place of a real result."""

    def capturing(self) -> AbstractContextManager[Capture | None]:
        raise NotImplementedError

    def replayed(self, call: Capture) -> Any:
        raise NotImplementedError


def captured(function: Any, begin: Callable[[Any, dict[str, Any]], Bypass]) -> Any:
    """`function`, with each call recorded or replayed. `begin` gets the call's arguments."""

    def plain(*args: Any, **kwargs: Any) -> Any:
        with (bypass := begin(args, kwargs)).capturing() as call:
            if call and call.replays:
                return bypass.replayed(call)
            result = function(*args, **kwargs)
            return call.returned(result) if call else result

    async def awaiting(*args: Any, **kwargs: Any) -> Any:
        with (bypass := begin(args, kwargs)).capturing() as call:
            if call and call.replays:
                return bypass.replayed(call)
            result = await function(*args, **kwargs)
            return call.returned(result) if call else result

    return functools.wraps(function)(awaiting if inspect.iscoroutinefunction(function) else plain)
