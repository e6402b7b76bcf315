"""Hooks on a framework's own classes, so that no agent of that framework gets past them.

An agent hands work to agents that it makes as it goes, which nobody could instrument one by one.
Outside a trial or a trace, each hook only calls what it replaced.
"""

from __future__ import annotations

import functools
import inspect
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from importlib import import_module
from typing import Any

#: For each adapter, a module that is loaded once its framework is in use.
_IN_USE = {
    "langchain": "langchain_core.tools.base",
    "pydantic_ai": "pydantic_ai.tool_manager",
    "openai_agents": "agents.run_internal.turn_resolution",
    "strands": "strands.middleware",
    "mcp": "mcp.client.client",
}
_originals: dict[tuple[Any, str], Any] = {}
_tried: set[str] = set()
_lock = threading.RLock()


def wrap(owner: Any, name: str, hook: Callable[..., Any]) -> None:
    """Send calls of a class's or module's function to `hook(original, *args, **kwargs)`, once."""
    with _lock:
        if (owner, name) in _originals:
            return
        found = inspect.getattr_static(owner, name)
        original = found.__func__ if isinstance(found, classmethod) else found

        def plain(*args: Any, **kwargs: Any) -> Any:
            return hook(original, *args, **kwargs)

        async def awaiting(*args: Any, **kwargs: Any) -> Any:
            return await hook(original, *args, **kwargs)

        wrapper = awaiting if inspect.iscoroutinefunction(original) else plain
        functools.update_wrapper(wrapper, original)
        setattr(owner, name, wrapper if found is original else classmethod(wrapper))
        _originals[owner, name] = found


def wrap_if_loaded(module: str, kind: str, name: str, hook: Callable[..., Any]) -> None:
    """`wrap`, for a part of a framework that is costly to import and seldom used."""
    if owner := getattr(sys.modules.get(module), kind, None):
        wrap(owner, name, hook)


def hook_frameworks_in_use() -> None:
    """A tool of one framework's agent may start an agent of another."""
    with _lock:
        for adapter, module in _IN_USE.items():
            if module in sys.modules and adapter not in _tried:
                _tried.add(adapter)
                # A release that we do not know may be loaded for something other than the agent.
                with suppress(ImportError, AttributeError):
                    import_module(f"casewright.adapters.{adapter}").hook()


def remove_hooks() -> None:
    """Leave the frameworks as they were before anything was instrumented."""
    with _lock:
        for (owner, name), original in _originals.items():
            setattr(owner, name, original)
        _originals.clear()
        _tried.clear()
