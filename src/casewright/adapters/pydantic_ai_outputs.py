"""pydantic-ai's output functions. The model chooses them and their arguments, so they are tools."""

from __future__ import annotations

import functools
import inspect
from types import SimpleNamespace
from typing import Any

from pydantic_ai import ModelRetry, _output
from pydantic_ai.output import NativeOutput, PromptedOutput, TextOutput, ToolOutput, _ChoicesActions

from casewright.adapters.calls import FrameworkTool, arun_or_replay, capturing
from casewright.runtime.intercept.declarations import TOOL_MARK
from casewright.runtime.intercept.recorder import current
from casewright.runtime.intercept.tool_spec import ToolSpec
from casewright.runtime.patching import wrap
from casewright.runtime.values import to_json


def hook() -> None:
    wrap(_output, "execute_output_function", _execute_function)
    wrap(_output, "execute_choice_action", _execute_action)


def declare(agent: Any) -> None:
    pending: list[tuple[Any, str | None]] = [(agent.output_type, None)]
    while pending:
        output, name = pending.pop()
        if isinstance(output, list | tuple):
            pending += ((each, None) for each in output)
        elif isinstance(output, ToolOutput):
            pending.append((output.output, output.name))
        elif isinstance(output, NativeOutput | PromptedOutput):
            pending.append((output.outputs, None))
        elif isinstance(output, TextOutput):
            pending.append((output.output_function, None))
        elif choices := _ChoicesActions.of(output):
            for action in filter(callable, choices.values.values()):
                _Function(action)
        elif inspect.isroutine(output):
            _Function(output, name)


class _Function(FrameworkTool):
    """An output function. Its result goes to the agent's code, so it is rebuilt as its type."""

    signals = (ModelRetry,)
    replay_warning = ToolSpec.replay_warning

    def __init__(self, function: Any, tool_name: str | None = None, schema: Any = None) -> None:
        if not tool_name or tool_name.startswith("final_result"):
            tool_name = getattr(getattr(function, "func", function), "__name__", "output")
        super().__init__(tool_name, schema, function)

    def encode(self, result: Any) -> Any:
        return self._decorated.encode(result) if self._decorated else to_json(result)

    def decode(self, recorded: Any) -> Any:
        return self.as_returned(recorded)


async def _execute_function(execute: Any, schema: Any, **options: Any) -> Any:
    if hasattr(schema.function, TOOL_MARK) or not (recorder := current(for_tool=True)):
        return await execute(schema, **options)

    async def call(args: dict[str, Any], ctx: Any) -> Any:
        spec = _Function(schema.function, ctx.tool_name, schema.json_schema)
        run = functools.partial(schema.call, args, ctx)
        if not ctx.partial_output:
            with capturing(spec, args, ctx.tool_call_id) as captured:
                return await arun_or_replay(captured, run)
        if recorder.environment.forbids(spec.name):
            raise ModelRetry("only the whole output is recorded")  # A stream skips this part.
        return await run()

    return await execute(SimpleNamespace(call=call), **options)


async def _execute_action(execute: Any, action: Any) -> Any:
    if hasattr(action, TOOL_MARK) or not current(for_tool=True):
        return await execute(action)
    by_position = {str(n): value for n, value in enumerate(getattr(action, "args", ()))}
    args = by_position | getattr(action, "keywords", {})
    with capturing(_Function(action), args) as call:
        return await arun_or_replay(call, execute, action)
