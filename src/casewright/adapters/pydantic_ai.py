"""pydantic-ai: one more capability on each run that is in a trial or a trace."""

from __future__ import annotations

import functools
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

from pydantic_ai import ApprovalRequired, CallDeferred, ModelRetry, ToolFailed
from pydantic_ai.capabilities import AbstractCapability, CapabilityOrdering
from pydantic_ai.messages import NativeToolCallPart, ToolReturn, ToolReturnPart
from pydantic_ai.toolsets import FunctionToolset, WrapperToolset

from casewright.adapters.calls import (
    LIVE_KEY,
    FrameworkTool,
    asked_at_once,
    captured,
    observe_hosted,
    watching,
)
from casewright.adapters.steps import ModelCall
from casewright.runtime.recorder import Recorder
from casewright.runtime.tools import declared_tools
from casewright.runtime.values import to_json

#: The arguments as the model gave them. A toolset gets them validated, with defaults added.
_asked: ContextVar[dict[str, Any]] = ContextVar("casewright_asked")
_STEERING_KINDS = ("capability-load", "tool-search")


def instrument(agent: Any) -> None:
    declared_tools.update(_functions(agent.toolsets))
    if "iter" in vars(agent) and hasattr(agent.iter, "casewright"):
        return
    start = agent.iter  # Every way of running an agent comes through here.

    @functools.wraps(start)
    def iter(*args: Any, **options: Any) -> Any:
        if recorder := watching():
            given = list(options.get("capabilities") or ())
            if not any(isinstance(capability, _Capturing) for capability in given):
                options["capabilities"] = [*given, _Capturing(recorder)]
        return start(*args, **options)

    vars(iter)["casewright"] = True
    agent.iter = iter


def _functions(toolsets: Any) -> dict[str, Any]:
    leaves: list[Any] = []
    for toolset in toolsets:
        toolset.apply(leaves.append)
    known = (leaf.tools.items() for leaf in leaves if isinstance(leaf, FunctionToolset))
    return {name: tool.function for tools in known for name, tool in tools}


class _Tool(FrameworkTool):
    signals = (ModelRetry, ToolFailed, ApprovalRequired, CallDeferred)

    def shown(self, result: Any) -> Any:
        return ToolReturnPart(self.name, result, "").model_response_str()

    def encode(self, result: Any) -> Any:
        whole = result if isinstance(result, ToolReturn) else ToolReturn(result)
        has_files = ToolReturnPart(self.name, whole.return_value, "").files
        extra = [] if isinstance(whole.content, str | None) else whole.content
        if has_files or not all(isinstance(part, str) for part in extra):
            return {LIVE_KEY: "a file"}
        value = super().encode(whole.return_value)
        if whole is not result:
            return value
        rest = {"content": whole.content, "metadata": whole.metadata, "tools": whole.tools}
        return {"$return": value, **to_json(rest)}

    def decode(self, recorded: Any) -> Any:
        value = super().decode(recorded)
        if isinstance(value, dict) and "$return" in value:
            return ToolReturn(value.pop("$return"), **value)
        return value


@dataclass
class _Tools(WrapperToolset[Any]):
    async def call_tool(self, name: str, tool_args: dict[str, Any], ctx: Any, tool: Any) -> Any:
        definition = tool.tool_def
        function = _functions([self.wrapped]).get(name)
        spec = _Tool(name, definition.parameters_json_schema, function)
        spec.steers = definition.tool_kind in _STEERING_KINDS
        run = functools.partial(self.wrapped.call_tool, name, tool_args, ctx, tool)
        return await captured(spec, _asked.get(tool_args), run, ctx.tool_call_id)


@dataclass
class _Capturing(AbstractCapability[Any]):
    recorder: Recorder

    def get_ordering(self) -> CapabilityOrdering:
        # So that the agent's other capabilities treat a replayed result as they did the real one.
        return CapabilityOrdering(position="innermost")

    def get_wrapper_toolset(self, toolset: Any) -> _Tools:
        return _Tools(toolset)

    async def wrap_tool_execute(
        self, ctx: Any, *, call: Any, tool_def: Any, args: Any, handler: Any
    ) -> Any:
        token = _asked.set(call.args_as_dict())
        try:
            return await handler(args)
        finally:
            _asked.reset(token)

    async def wrap_model_request(self, ctx: Any, *, request_context: Any, handler: Any) -> Any:
        call = ModelCall(self.recorder)
        response = await handler(request_context)
        call.ended(
            response.model_name or request_context.model.model_name,
            input_tokens=response.usage.input_tokens,
            output_tokens=response.usage.output_tokens,
            cache_read_tokens=response.usage.cache_read_tokens,
            cache_write_tokens=response.usage.cache_write_tokens,
        )
        asked_at_once(self.recorder, [part.tool_call_id for part in response.tool_calls])
        for part in response.parts:
            if isinstance(part, NativeToolCallPart) and part.tool_kind not in _STEERING_KINDS:
                observe_hosted(self.recorder, part.tool_name, part.args)
        return response
