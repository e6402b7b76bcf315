"""Putting a hook inside a function, for callers that already hold the function itself.

Wrapping cannot reach a reference that was taken earlier, so the function's code is replaced. Its
signature, defaults, source and the names that it uses look as they did.
"""

from __future__ import annotations

import inspect
from collections.abc import Callable
from functools import partial
from types import CodeType, FunctionType
from typing import Any
from weakref import WeakKeyDictionary

from casewright.runtime.intercept.reachable import names_in
from casewright.runtime.signatures import signature_of

#: The code that each diverted function had.
diverted: WeakKeyDictionary[FunctionType, CodeType] = WeakKeyDictionary()

_HOOK = "the hook"
_FORWARDER = """
def enclosing({cells}):
    {kind} forward({parameters}):
        ({cells}) if False else None
        return {wait} ({hook!r} if True else None)({arguments})
    return forward
"""


def divert(function: FunctionType, hook: Callable[..., Any]) -> None:
    """Send each call of a plain or async function to `hook(original, *args, **kwargs)`."""
    code = diverted.setdefault(function, function.__code__)
    original = FunctionType(code, function.__globals__, None, None, function.__closure__)
    original.__defaults__, original.__kwdefaults__ = function.__defaults__, function.__kwdefaults__
    forwarder = _forwarder_for(original)
    constants = (partial(hook, original) if c == _HOOK else c for c in forwarder.co_consts)
    function.__code__ = forwarder.replace(
        co_consts=tuple(constants),
        co_names=tuple(names_in(code)),
        co_name=code.co_name,
        co_qualname=code.co_qualname,
        co_filename=code.co_filename,
        co_firstlineno=code.co_firstlineno,
    )


def _forwarder_for(function: FunctionType) -> CodeType:
    """Compile code with the function's parameters and as many cells, which hands its call on."""
    parameters = signature_of(function).parameters.values()
    bare = [each.replace(default=each.empty) for each in parameters]
    is_async = inspect.iscoroutinefunction(function)
    source = _FORWARDER.format(
        cells="".join(f"{name}, " for name in function.__code__.co_freevars),
        kind="async def" if is_async else "def",
        parameters=str(inspect.Signature(bare))[1:-1],
        wait="await" if is_async else "",
        hook=_HOOK,
        arguments=", ".join(f"{p}={p}" if p.kind is p.KEYWORD_ONLY else str(p) for p in bare),
    )
    scope: dict[str, Any] = {}
    exec(source, scope)
    made: FunctionType = scope["enclosing"](*function.__code__.co_freevars)
    return made.__code__
