"""The `@tool` decorator."""

from __future__ import annotations

import functools
import inspect
from collections.abc import AsyncIterator, Callable, Collection, Generator, Iterable, Mapping
from contextlib import suppress
from contextvars import ContextVar
from typing import Any, Literal, TypedDict, TypeVar, Unpack, get_args, get_type_hints, overload

from casewright.runtime.intercept.capture import Capture
from casewright.runtime.intercept.declarations import (
    TOOL_MARK,
    declared_inside,
    declared_kinds,
    declared_tools,
)
from casewright.runtime.intercept.python_schemas import parameters_schema, result_schema
from casewright.runtime.intercept.rebuild import rebuild_value
from casewright.runtime.intercept.recorder import current
from casewright.runtime.intercept.tool_spec import ToolSpec
from casewright.runtime.signatures import signature_of
from casewright.runtime.values import Unstorable, to_json

F = TypeVar("F", bound=Callable[..., Any])
Codec = tuple[Callable[[Any], Any], Callable[[Any], Any]]

#: The tools that have the decorator, by name.
decorated_tools: dict[str, ToolSpec] = {}
#: The names of the call that a framework adapter is recording here.
adapted_call: ContextVar[Collection[str]] = ContextVar("casewright_adapted", default=())
_NAMESPACE_MARKS = (".", "__", ":", "/")


def has_tool_name(tool: str, name: str) -> bool:
    """Return whether `name` is that of the tool, with or without its namespace."""
    return tool == name or tool.endswith(tuple(mark + name for mark in _NAMESPACE_MARKS))


def named_arguments(bound: inspect.BoundArguments) -> dict[str, Any]:
    """Return a call's arguments by name, with those of `**kwargs` among the rest."""
    named: dict[str, Any] = {}
    for name, value in bound.arguments.items():
        is_rest = bound.signature.parameters[name].kind is inspect.Parameter.VAR_KEYWORD
        named |= value if is_rest else {name: value}
    return named


class _FunctionSpec(ToolSpec):
    def __init__(
        self,
        function: Callable[..., Any],
        name: str,
        ignore: Collection[str],
        raises: Collection[type[Exception]],
        codec: Codec | None,
        kind: Literal["read", "write"] | None,
    ) -> None:
        super().__init__(name)
        self.kind = kind
        self.function, self._raises, self._codec = function, raises, codec
        self._signature = signature_of(function)
        first = list(self._signature.parameters)[:1]
        self.ignore = {*ignore, *(name for name in first if name in ("self", "cls"))}
        self.yields = inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function)

    def begin(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Capture | None:
        """Return the capture of a call, or `None` if the function is simply to be called."""
        if (recorder := current(for_tool=True, tool=self.name)) is None:
            return None
        if self.name in adapted_call.get():
            return None  # A framework adapter is recording this very call.
        try:
            bound = self._signature.bind(*args, **kwargs)
        except TypeError:
            # The call is sure to raise before the tool's body runs, and it still counts.
            with Capture(recorder, self, kwargs, observed=True):
                raise
        bound.apply_defaults()
        named = named_arguments(bound)
        return Capture(recorder, self, {k: v for k, v in named.items() if k not in self.ignore})

    @functools.cached_property
    def defaults(self) -> Mapping[str, Any]:
        found = {}
        for name, parameter in self._signature.parameters.items():
            if parameter.default is not parameter.empty:
                with suppress(Unstorable):
                    found[name] = to_json(parameter.default)
        return found

    @functools.cached_property
    def _returns(self) -> Any:
        # Only the return annotation: a parameter's may name a type that was never imported.
        def stub() -> None: ...

        stub.__annotations__ = {"return": self._signature.return_annotation}
        try:
            hint = get_type_hints(stub, self._globals)["return"]
        except Exception:
            return None
        if hint is self._signature.empty:
            return None
        return list[next(iter(get_args(hint)), Any)] if self.yields else hint  # type: ignore[misc]

    @property
    def _globals(self) -> dict[str, Any]:
        return getattr(inspect.unwrap(self.function), "__globals__", {})

    def input_schema(self) -> dict[str, Any]:
        return self._parameters

    @functools.cached_property
    def _parameters(self) -> dict[str, Any]:
        return parameters_schema(self.function, self._signature)

    def output_schema(self) -> dict[str, Any]:
        return {} if self._codec else result_schema(self.function)

    def encode(self, result: Any) -> Any:
        return to_json(self._codec[0](result) if self._codec else result)

    def decode(self, recorded: Any) -> Any:
        if self._codec:
            return self._codec[1](super().decode(recorded))
        return rebuild_value(recorded, self._returns)

    def exceptions(self) -> Iterable[Any]:
        return *self._raises, *self._globals.values()


class _ToolOptions(TypedDict, total=False):
    name: str | None
    kind: Literal["read", "write"] | None
    inside: bool
    ignore: Collection[str]
    raises: Collection[type[Exception]]
    codec: Codec | None


@overload
def tool(function: F, /, **options: Unpack[_ToolOptions]) -> F: ...
@overload
def tool(**options: Unpack[_ToolOptions]) -> Callable[[F], F]: ...
def tool(
    function: Any = None,
    /,
    *,
    name: str | None = None,
    kind: Literal["read", "write"] | None = None,
    inside: bool = False,
    ignore: Collection[str] = (),
    raises: Collection[type[Exception]] = (),
    codec: Codec | None = None,
) -> Any:
    """Mark a function as one of the agent's tools.

    In a trial its calls are recorded, or answered from the case's snapshot. Anywhere else it is
    simply called.

    `kind` says whether the tool only looks something up, or changes the world. With `inside`, it
    uses nothing but what `casewright.data` gives, so it really runs in a case that has data.
    `ignore` names arguments that are neither recorded nor matched, such as a connection.
    `raises` lists exception classes to rebuild in replay, beyond those that are built in or
    named in the tool's module. `codec` is a pair of functions, result to JSON and back, for a
    result that its return annotation cannot rebuild.
    """
    if kind not in (None, "read", "write"):
        raise ValueError(f'@casewright.tool: kind must be "read" or "write", not {kind!r}')
    if function is None:
        return functools.partial(
            tool, name=name, ignore=ignore, raises=raises, codec=codec, kind=kind, inside=inside
        )
    if not callable(function):
        raise TypeError("@casewright.tool goes directly above a function; to name it, use name=")
    name = name or getattr(function, "__name__", type(function).__name__)
    ignore = [ignore] if isinstance(ignore, str) else ignore
    spec = _FunctionSpec(function, str(name), ignore, raises, codec, kind)
    declared_tools.add(spec.name)
    decorated_tools[spec.name] = spec
    (declared_inside.add if inside else declared_inside.discard)(spec.name)
    if kind:
        declared_kinds[spec.name] = kind
    else:
        declared_kinds.pop(spec.name, None)
    wrapper = functools.update_wrapper(_wrapper_for(function, spec), function)
    setattr(wrapper, TOOL_MARK, spec.name)
    return wrapper


def capturing_wrapper(
    function: Any, name: str, kind: Literal["read", "write"] | None, ignore: Collection[str]
) -> Callable[..., Any]:
    """Wrap a function as `@tool` does, without declaring it."""
    return _wrapper_for(function, _FunctionSpec(function, name, ignore, (), None, kind))


def _wrapper_for(function: Any, spec: _FunctionSpec) -> Callable[..., Any]:
    if inspect.isasyncgenfunction(function):
        make = _async_generator
    elif inspect.isgeneratorfunction(function):
        make = _generator
    elif any(map(inspect.iscoroutinefunction, (function, type(function).__call__))):
        make = _coroutine
    else:
        make = _plain
    wrapper: Callable[..., Any] = make(function, spec)
    return wrapper


def _plain(function: Any, spec: _FunctionSpec) -> Any:
    def wrapper(*args: Any, **kwargs: Any) -> Any:
        if (call := spec.begin(args, kwargs)) is None:
            return function(*args, **kwargs)
        if call.replays and inspect.iscoroutinefunction(inspect.unwrap(function)) and _in_loop():
            return _answer_async(call, function, args, kwargs)
        with call:
            if call.replays:
                return call.answer(function, *args, **kwargs)
            # A plain decorator over an async function hands its coroutine on.
            result = function(*args, **kwargs)
            return call.awaited(result) if inspect.iscoroutine(result) else call.returned(result)

    return wrapper


def _in_loop() -> bool:
    """Return whether an event loop is running, where no decorator can block on a coroutine."""
    import asyncio

    with suppress(RuntimeError):
        return asyncio.get_running_loop().is_running()
    return False


async def _answer_async(call: Capture, function: Any, args: Any, kwargs: Any) -> Any:
    with call:
        return await call.aanswer(function, *args, **kwargs)


def _coroutine(function: Any, spec: _FunctionSpec) -> Any:
    async def wrapper(*args: Any, **kwargs: Any) -> Any:
        if (call := spec.begin(args, kwargs)) is None:
            return await function(*args, **kwargs)
        with call:
            return await call.aanswer(function, *args, **kwargs)

    return wrapper


# In a trial, a generator is run to its end before its first item is handed on.


def _generator(function: Any, spec: _FunctionSpec) -> Any:
    @functools.wraps(function)
    def collect(*args: Any, **kwargs: Any) -> list[Any]:
        return [*function(*args, **kwargs)]

    def wrapper(*args: Any, **kwargs: Any) -> Generator[Any, Any, Any]:
        if (call := spec.begin(args, kwargs)) is None:
            return (yield from function(*args, **kwargs))
        with call:
            items = call.answer(collect, *args, **kwargs)
        yield from items if isinstance(items, list) else [items]
        return None

    return wrapper


def _async_generator(function: Any, spec: _FunctionSpec) -> Any:
    @functools.wraps(function)
    async def collect(*args: Any, **kwargs: Any) -> list[Any]:
        return [item async for item in function(*args, **kwargs)]

    async def wrapper(*args: Any, **kwargs: Any) -> AsyncIterator[Any]:
        if (call := spec.begin(args, kwargs)) is None:
            async for item in function(*args, **kwargs):
                yield item
            return
        with call:
            items = await call.aanswer(collect, *args, **kwargs)
        for item in items if isinstance(items, list) else [items]:
            yield item

    return wrapper
