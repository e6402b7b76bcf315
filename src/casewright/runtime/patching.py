"""Putting a hook in place of another library's function.

A hook is called as `hook(original, *args, **kwargs)`, and decides whether to call the original.
"""

from __future__ import annotations

import functools
import inspect
import sys
import threading
from collections.abc import Callable
from typing import Any

Function = Callable[..., Any]

#: What each hook replaced, by its owner, the function's name and the hook.
originals: dict[tuple[Any, str, Function], Any] = {}
_lock = threading.Lock()


def hooked(original: Function, hook: Function) -> Function:
    """Return a function that looks like `original`, and sends each call through `hook`."""

    def plain(*args: Any, **kwargs: Any) -> Any:
        return hook(original, *args, **kwargs)

    async def awaiting(*args: Any, **kwargs: Any) -> Any:
        return await hook(original, *args, **kwargs)

    return functools.wraps(original)(awaiting if inspect.iscoroutinefunction(original) else plain)


def wrap(owner: Any, name: str, hook: Function) -> None:
    """Hook a function of a class or a module, unless it has this hook already."""
    if (owner, name, hook) in originals:
        return
    with _lock:
        if (owner, name, hook) not in originals:
            found = inspect.getattr_static(owner, name)
            if isinstance(found, classmethod):
                setattr(owner, name, classmethod(hooked(found.__func__, hook)))
            else:
                setattr(owner, name, hooked(getattr(owner, name), hook))
            originals[owner, name, hook] = found


def wrap_if_loaded(module: str, class_name: str, name: str, hook: Function) -> None:
    """Hook a method of a class, if the program has imported its module."""
    if owner := getattr(sys.modules.get(module), class_name, None):
        wrap(owner, name, hook)
