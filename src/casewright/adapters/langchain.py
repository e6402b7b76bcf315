"""LangChain's tools and retrievers are captured, wherever they are run from."""

from __future__ import annotations

import ast
import copy
import functools
import inspect
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from types import CodeType
from typing import Any

from langchain_core.messages import ToolMessage
from langchain_core.messages.tool import ToolOutputMixin
from langchain_core.tools import BaseTool, StructuredTool, Tool, ToolException
from langchain_core.tools.base import _format_output, _handle_tool_error

from casewright.adapters import langchain_models, langchain_retrievers
from casewright.adapters.calls import (
    LIVE_KEY,
    FrameworkTool,
    NotReplayable,
    ToolError,
    arun_or_replay,
    capturing,
    marked_kind,
    run_or_replay,
)
from casewright.runtime.containment import plain_calls
from casewright.runtime.context import setting
from casewright.runtime.intercept.capture import Capture
from casewright.runtime.intercept.declarations import TOOL_MARK
from casewright.runtime.intercept.decorator import adapted_call, named_arguments
from casewright.runtime.intercept.reachable import is_library
from casewright.runtime.intercept.recorder import current, own_recorder, running_trials
from casewright.runtime.intercept.refusals import COMMAND_KEY
from casewright.runtime.intercept.replay import SnapshotMiss
from casewright.runtime.patching import hooked, originals, wrap
from casewright.runtime.signatures import annotations_of, signature_of
from casewright.runtime.values import to_json, value_at

#: The tools that a graph's middleware asks a person about.
needing_approval: set[str] = set()
#: What does a tool's work. LangChain itself calls these only from `run` and `arun`.
_BODIES = frozenset({"func", "coroutine", "_run", "_arun"})
#: What leads to `run` or `arun`, unless a subclass has its own.
_ENTRIES = frozenset({"invoke", "ainvoke", "run", "arun"})
_WAYS_IN = _BODIES | _ENTRIES
_PLUMBING = ("self", "config", "run_manager", "callbacks")
#: These look at a tool's functions, and call them only inside `run`.
_INSIDERS = ("langchain_core.", "langgraph.", "casewright.", "pydantic.", "inspect")
_INTERRUPTS = ("GraphInterrupt", "ParentCommand")


def declare(target: Any) -> None:
    if isinstance(target, BaseTool):
        _LangChainTool(target)
    else:
        langchain_retrievers.Retriever(target.get_name())


def hook() -> None:
    if (BaseTool, "run", _run_tool) not in originals:
        plain_calls.searches.add(_note_functions)
    wrap(BaseTool, "run", _run_tool)
    wrap(BaseTool, "arun", _run_tool)
    wrap(BaseTool, "__getattribute__", _get_attribute)
    langchain_retrievers.hook()
    langchain_models.hook()


def _note_functions() -> None:
    """Note the functions of the user's global tools, as `tool.func` may be taken at import."""
    own = [module for name, module in list(sys.modules.items()) if not is_library(name)]
    for tool in [value for module in own for value in getattr(module, "__dict__", {}).values()]:
        if type(tool) in (StructuredTool, Tool):
            for function in (vars(tool).get("func"), vars(tool).get("coroutine")):
                plain_calls.note_function(function, tool.name)


class _LangChainTool(FrameworkTool):
    signals = (ToolException,)

    def __init__(self, tool: Any, call_id: str | None = None, given: Any = None) -> None:
        """`call_id` and the tool's `given` input are those of one call, for a `Command`."""
        self._call = call_id, given
        function = getattr(tool, "func", None) or getattr(tool, "coroutine", None)
        marks = value_at(tool.metadata, "mcp.tool.annotations")
        # The MCP adapters that are a package of their own put the annotations at the top.
        kind = marked_kind(marks or tool.metadata, needs_approval=tool.name in needing_approval)
        self.retrieves = getattr(function, "__module__", None) == "langchain_core.tools.retriever"
        super().__init__(tool.name, None, function or tool._run, "read" if self.retrieves else kind)
        plain_calls.note_function(getattr(tool, "coroutine", None), self.name, self.kind)
        self._tool = tool
        self._has_artifact = tool.response_format == "content_and_artifact"

    def as_failure(self, error: Exception, *, timed_out: bool) -> Exception:
        # LangChain's MCP adapter tells the model of a failure, even one on the way to the server.
        module = getattr(getattr(self._tool, "coroutine", None), "__module__", None) or ""
        return ToolError(str(error)) if module.startswith("langchain.mcp.") else error

    def parameters(self) -> Any:
        return self._tool.args

    def input_schema(self) -> dict[str, Any]:
        if self._tool.args_schema is None and hasattr(self._tool, "func"):
            return {}  # It takes one text, under any name.
        schema = self._tool.tool_call_schema
        with suppress(Exception):  # A parameter's type may have no JSON Schema.
            return schema if isinstance(schema, dict) else dict(schema.model_json_schema())
        return {}

    def shown(self, result: Any) -> Any:
        return _format_output(result, None, "id", self.name, "success").content  # type: ignore[union-attr]

    def encode(self, result: Any) -> Any:
        content, artifact = result if self._has_artifact else (result, None)
        if isinstance(content, ToolMessage) and content.status == "success":
            artifact, content = content.artifact, content.content
        for part in content if isinstance(content, list) else [content]:
            if type(part).__name__ == "Command":
                return self._encode_command(content)
        for part in content if isinstance(content, list) else [content]:
            if isinstance(part, ToolOutputMixin):
                return {LIVE_KEY: f"a {type(part).__name__}, which steers the graph"}
        value = super().encode(content)
        if artifact is None or not self._has_artifact:
            return value
        return {"$return": value, "artifact": to_json(artifact)}

    def _encode_command(self, command: Any) -> Any:
        from casewright.adapters.langgraph_commands import CommandCodec, UnstorableCommand

        try:
            return CommandCodec(*self._call).encode(command)
        except UnstorableCommand as part:
            return {LIVE_KEY: f"a Command that holds a {part}"}

    def output_schema(self) -> dict[str, Any]:
        returns = annotations_of(self.function).get("return")
        return {} if "Command" in str(returns) else super().output_schema()

    def decode(self, recorded: Any) -> Any:
        value, artifact = super().decode(recorded), None
        if isinstance(value, dict) and COMMAND_KEY in value:
            from casewright.adapters.langgraph_commands import CommandCodec

            try:
                value = CommandCodec(*self._call).decode(value)
            except (LookupError, TypeError, ValueError):
                raise NotReplayable("its Command does not fit the graph's state") from None
        elif isinstance(value, dict) and "$return" in value:
            value, artifact = value["$return"], value.get("artifact")
        return (value, artifact) if self._has_artifact else value


class _CalledByHand(_LangChainTool):
    """A tool whose result goes to the agent's own code, and not straight to a model."""

    def shown(self, result: Any) -> Any:
        return to_json(result)

    def decode(self, recorded: Any) -> Any:
        value = super().decode(recorded)
        is_command = isinstance(recorded, dict) and COMMAND_KEY in recorded
        return value if self._has_artifact or is_command else self.as_returned(value)


def _run_tool(run: Any, tool: Any, tool_input: Any, *args: Any, **kwargs: Any) -> Any:
    if current(for_tool=True):
        tool = _ToolRun(tool, tool_input, kwargs.get("tool_call_id")).stand_in()
    return run(tool, tool_input, *args, **kwargs)


def _get_attribute(get: Any, tool: Any, name: str) -> Any:
    """In a trial, capture a function that would run the tool without `BaseTool.run`."""
    found = get(tool, name)
    if name not in _WAYS_IN or not callable(found) or not (own_recorder() or running_trials()):
        return found
    if hasattr(found, TOOL_MARK) or tool.name in adapted_call.get():
        return found
    if name in _ENTRIES:
        return _captured(found, tool, _OwnEntry) if _skips_base_class(found) else found
    if str(sys._getframe(2).f_globals.get("__name__")).startswith(_INSIDERS):
        return found
    return _captured(found, tool, _DirectCall)


def _skips_base_class(method: Any) -> bool:
    """Return whether this is a subclass's own entry, which may end without calling `super()`."""
    code = getattr(inspect.unwrap(getattr(method, "__func__", method)), "__code__", None)
    is_langchains = str(getattr(method, "__module__", "")).startswith("langchain_core.")
    return code is not None and not is_langchains and not _always_calls_super(code)


@functools.cache
def _always_calls_super(code: CodeType) -> bool:
    """Return whether a method reaches `super()` outside any branch, and before it can return."""
    try:
        # Under `if`, so that an indented method parses whatever its strings hold.
        source = inspect.getsource(code)
        [parsed] = ast.parse(f"if 1:\n{source}" if source[0].isspace() else source).body
    except (OSError, SyntaxError, ValueError):
        return False
    method = parsed.body[0] if isinstance(parsed, ast.If) else parsed
    for statement in getattr(method, "body", ()):
        nodes = list(ast.walk(statement))
        if any(isinstance(node, ast.Name) and node.id == "super" for node in nodes):
            is_simple = isinstance(statement, ast.Return | ast.Assign | ast.AnnAssign | ast.Expr)
            return is_simple and not any(isinstance(n, ast.IfExp | ast.BoolOp) for n in nodes)
        if any(isinstance(node, ast.Return) for node in nodes):
            return False
    return False


def _captured(function: Any, tool: Any, kind: type[_DirectCall | _OwnEntry]) -> Any:
    """Wrap a function that bypasses `BaseTool.run`, so that its calls are recorded or replayed."""

    def plain(function: Any, /, *args: Any, **kwargs: Any) -> Any:
        bypass = kind(tool, function, args, kwargs)
        with capturing(bypass.spec, bypass.args, bypass.call_id) as call:
            if call and call.replays and isinstance(bypass, _OwnEntry):
                return bypass.replay(call)
            return run_or_replay(call, function, *args, **kwargs)

    async def awaiting(function: Any, /, *args: Any, **kwargs: Any) -> Any:
        bypass = kind(tool, function, args, kwargs)
        with capturing(bypass.spec, bypass.args, bypass.call_id) as call:
            if call and call.replays and isinstance(bypass, _OwnEntry):
                return bypass.replay(call)
            return await arun_or_replay(call, function, *args, **kwargs)

    return hooked(function, awaiting if inspect.iscoroutinefunction(function) else plain)


def _is_recorded_interrupt(error: Exception) -> bool:
    """Return whether an exception only looks like the graph's, as it was rebuilt from JSON."""
    pauses = error.args[0] if error.args and isinstance(error.args[0], tuple) else None
    return type(error).__name__ in _INTERRUPTS and not pauses


def _arguments_by_name(tool: Any, given: Any) -> Any:
    if isinstance(given, dict):
        return tool._filter_injected_args(given)
    return {next(iter(tool.args), "input"): given}


class _DirectCall:
    """A call such as `tool.func(...)`."""

    def __init__(self, tool: Any, function: Any, args: Any, kwargs: dict[str, Any]) -> None:
        named = named_arguments(signature_of(function).bind_partial(*args, **kwargs))
        self.args = _arguments_by_name(tool, {k: v for k, v in named.items() if k not in _PLUMBING})
        self.call_id = langchain_models.find_call_id(tool.name, self.args)
        self.spec = _CalledByHand(tool, self.call_id, named)


class _OwnEntry:
    """A call of a subclass's own `invoke` or `run`."""

    def __init__(self, tool: Any, function: Any, args: Any, kwargs: dict[str, Any]) -> None:
        given = args[0] if args else kwargs.get("input", kwargs.get("tool_input", kwargs))
        self.call_id = kwargs.get("tool_call_id")
        if isinstance(given, dict) and given.get("type") == "tool_call":
            given, self.call_id = given["args"], given["id"]
        self.args = _arguments_by_name(tool, given)
        self.spec = (_LangChainTool if self.call_id else _CalledByHand)(tool, self.call_id, given)
        self.spec._has_artifact = False  # An entry returns no pair.

    def replay(self, call: Capture) -> Any:
        try:
            return _format_output(call.replay(), None, self.call_id, self.spec.name, "success")
        except SnapshotMiss as miss:
            if self.call_id is None or isinstance(miss, NotReplayable):
                raise
            return _format_output(str(miss), None, self.call_id, self.spec.name, "error")


class _ToolRun:
    """One call of `run`, with the arguments as given. It is captured inside the tool's spans."""

    def __init__(self, tool: Any, given: Any, call_id: str | None) -> None:
        self._tool, self._call_id = tool, call_id
        self._args = _arguments_by_name(tool, given)
        #: That of the model's call, even if a node of the user's own left it out.
        self._model_call_id = call_id or langchain_models.find_call_id(tool.name, self._args)
        self._spec = (_LangChainTool if call_id else _CalledByHand)(
            tool, self._model_call_id, given
        )

    def stand_in(self) -> Any:
        """Return a copy of the tool whose `_run` and `_arun` are captured."""
        tool = self._tool

        @functools.wraps(tool._run)
        def run(*args: Any, **kwargs: Any) -> Any:
            try:
                with self._capturing() as call:
                    return run_or_replay(call, tool._run, *args, **kwargs)
            except (ToolError, SnapshotMiss) as error:
                return self._error_message(error)

        @functools.wraps(tool._arun)
        async def arun(*args: Any, **kwargs: Any) -> Any:
            try:
                with self._capturing() as call:
                    return await arun_or_replay(call, tool._arun, *args, **kwargs)
            except (ToolError, SnapshotMiss) as error:
                return self._error_message(error)

        made = copy.copy(tool)
        vars(made)["_run"] = run
        if type(tool)._arun is not BaseTool._arun:  # That one calls `_run`.
            vars(made)["_arun"] = arun
        return made

    @contextmanager
    def _capturing(self) -> Iterator[Capture | None]:
        tool = self._tool
        with (
            capturing(self._spec, self._args, self._model_call_id) as call,
            setting(langchain_retrievers.retrieving, self._spec.retrieves),
        ):
            try:
                yield call
            except ToolException as error:
                if not (call and tool.handle_tool_error):
                    raise
                # A handler may read more of an exception than a snapshot keeps.
                content: Any = _handle_tool_error(error, flag=tool.handle_tool_error)
                told = ToolError(ToolMessage(content, tool_call_id="").text)
                vars(told)["content"] = content
                raise told from error
            except Exception as error:
                if call and call.replays and _is_recorded_interrupt(error):
                    raise NotReplayable("its recording holds an interrupt as an error") from None
                raise

    def _error_message(self, error: Exception) -> Any:
        if isinstance(error, SnapshotMiss) and self._model_call_id is None:
            raise error  # No model asked, and the code that did would take a message for data.
        content = vars(error).get("content", str(error))
        message = _format_output(content, None, self._call_id, self._tool.name, "error")
        return (message, None) if self._tool.response_format == "content_and_artifact" else message
