"""A LangChain tool whose calls are captured, wherever it is run from."""

from __future__ import annotations

import functools
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, NamedTuple

from langchain_core.messages import ToolMessage
from langchain_core.messages.tool import ToolOutputMixin
from langchain_core.tools import BaseTool, ToolException
from langchain_core.tools.base import _format_output, _handle_tool_error

from casewright.adapters.calls import LIVE_KEY, FrameworkTool, NotReplayable, ToolError, capturing
from casewright.adapters.subclassing import is_instrumented, subclass
from casewright.runtime.capture import Capture
from casewright.runtime.recorder import current
from casewright.runtime.tools import declared_tools
from casewright.runtime.values import to_json


class _Asked(NamedTuple):
    name: str
    input: Any
    call_id: str | None


#: The instrumented tool that is being run here.
_asked: ContextVar[_Asked | None] = ContextVar("casewright_asked", default=None)
_INTERRUPTS = ("GraphInterrupt", "ParentCommand")


def instrument(tool: Any) -> None:
    declared_tools.add(tool.name)
    if not is_instrumented(tool):
        object.__setattr__(tool, "__class__", _capturing_class(tool.__class__))


def is_being_captured(name: str) -> bool:
    asked = _asked.get()
    return asked is not None and asked.name == name


class _Tool(FrameworkTool):
    signals = (ToolException,)

    def __init__(self, tool: Any) -> None:
        function = getattr(tool, "func", None) or getattr(tool, "coroutine", None)
        super().__init__(tool.name, None, function or tool._run)
        self._tool = tool
        self._has_artifact = tool.response_format == "content_and_artifact"

    def parameters(self) -> Any:
        return self._tool.args

    def shown(self, result: Any) -> Any:
        return _format_output(result, None, "id", self.name, "success").content  # type: ignore[union-attr]

    def encode(self, result: Any) -> Any:
        content, artifact = result if self._has_artifact else (result, None)
        if isinstance(content, ToolMessage) and content.status == "success":
            artifact, content = content.artifact, content.content
        for part in content if isinstance(content, list) else [content]:
            if isinstance(part, ToolOutputMixin):
                return {LIVE_KEY: f"a {type(part).__name__}, which steers the graph"}
        value = super().encode(content)
        if artifact is None or not self._has_artifact:
            return value
        return {"$return": value, "artifact": to_json(artifact)}

    def decode(self, recorded: Any) -> Any:
        value, artifact = super().decode(recorded), None
        if isinstance(value, dict) and "$return" in value:
            value, artifact = value["$return"], value.get("artifact")
        return (value, artifact) if self._has_artifact else value


@functools.cache
def _capturing_class(kind: Any) -> type:
    """`run` knows the arguments as given, and `_run` is inside the tool's own spans."""

    def run(self: Any, tool_input: Any, *args: Any, **kwargs: Any) -> Any:
        with _asking(_Asked(self.name, tool_input, kwargs.get("tool_call_id"))):
            return kind.run(self, tool_input, *args, **kwargs)

    async def arun(self: Any, tool_input: Any, *args: Any, **kwargs: Any) -> Any:
        with _asking(_Asked(self.name, tool_input, kwargs.get("tool_call_id"))):
            return await kind.arun(self, tool_input, *args, **kwargs)

    @functools.wraps(kind._run)
    def _run(self: Any, *args: Any, **kwargs: Any) -> Any:
        try:
            with _capturing(self) as call:
                if call and call.replays:
                    return call.replay()
                result = kind._run(self, *args, **kwargs)
                return call.returned(result) if call else result
        except ToolError as error:
            return _error_message(self, error)

    @functools.wraps(kind._arun)
    async def _arun(self: Any, *args: Any, **kwargs: Any) -> Any:
        try:
            with _capturing(self) as call:
                if call and call.replays:
                    return call.replay()
                result = await kind._arun(self, *args, **kwargs)
                return call.returned(result) if call else result
        except ToolError as error:
            return _error_message(self, error)

    own_arun = {} if kind._arun is BaseTool._arun else {"_arun": _arun}
    return subclass(kind, run=run, arun=arun, _run=_run, **own_arun)


@contextmanager
def _asking(asked: _Asked) -> Iterator[None]:
    token = _asked.set(asked)
    try:
        yield
    finally:
        _asked.reset(token)


@contextmanager
def _capturing(tool: BaseTool) -> Iterator[Capture | None]:
    asked = _asked.get()
    if asked is None or current(for_tool=True) is None:
        yield None
        return
    if isinstance(asked.input, dict):
        args = tool._filter_injected_args(asked.input)
    else:
        args = {next(iter(tool.args), "input"): asked.input}
    with capturing(_Tool(tool), args, asked.call_id) as call:
        try:
            yield call
        except ToolException as error:
            if not (call and tool.handle_tool_error):
                raise
            # A handler may read more of an exception than a snapshot keeps, so its words are kept.
            content: Any = _handle_tool_error(error, flag=tool.handle_tool_error)
            told = ToolError(ToolMessage(content, tool_call_id="").text)
            vars(told)["content"] = content
            raise told from error
        except Exception as error:
            if call and call.replays and type(error).__name__ in _INTERRUPTS:
                raise NotReplayable("it interrupts the graph") from None
            raise


def _error_message(tool: BaseTool, error: ToolError) -> Any:
    asked = _asked.get()
    content = vars(error).get("content", str(error))
    message = _format_output(content, None, asked and asked.call_id, tool.name, "error")
    return (message, None) if tool.response_format == "content_and_artifact" else message
