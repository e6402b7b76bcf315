"""pydantic-ai: hooks where any run or realtime session calls a tool or an output function."""

from __future__ import annotations

import copy
import functools
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import pydantic_ai.agent
from pydantic_ai import Agent, ApprovalRequired, CallDeferred, ModelRetry, ToolFailed, toolsets
from pydantic_ai.capabilities import AbstractCapability, CapabilityOrdering
from pydantic_ai.messages import (
    NativeToolCallPart,
    NativeToolReturnPart,
    ToolReturn,
    ToolReturnPart,
)
from pydantic_ai.native_tools import AbstractNativeTool, MCPServerTool
from pydantic_ai.tool_manager import ToolManager
from pydantic_ai.toolsets._definition_gate import gate_group_of

from casewright.adapters import pydantic_ai_approvals, pydantic_ai_outputs
from casewright.adapters.calls import (
    LIVE_KEY,
    FrameworkTool,
    ModelCall,
    NotReplayable,
    begin_run,
    capturing,
    mark_usage_unknown,
    marked_kind,
    note_batch,
    observe,
    reading_reply,
)
from casewright.adapters.hosted import Hosted, check_hosted, mark_unseen, observe_hosted
from casewright.runtime.intercept.capture import Capture
from casewright.runtime.intercept.declarations import declare_unknown_tools, declared_tools
from casewright.runtime.intercept.decorator import decorated_tools
from casewright.runtime.intercept.recorder import Recorder, current
from casewright.runtime.intercept.replay import SnapshotMiss
from casewright.runtime.model_calls.provider_usage import token_counts
from casewright.runtime.patching import wrap
from casewright.runtime.values import to_json

_DEFERRED = "it is deferred to the agent's own code"
_STEERING_KINDS = ("capability-load", "tool-search")
#: Native tools that a function of the agent carries out, or that only steer the model.
_NOT_HOSTED = ("memory", "computer", "tool_search")


def declare(agent: Any) -> None:
    while hasattr(agent, "wrapped"):
        agent = agent.wrapped
    if not isinstance(agent, Agent):
        declare_unknown_tools()
        return
    for toolset in agent.toolsets:
        for name, tool in _tools_of(toolset):
            _PydanticAITool(name, None, tool.function, _kind(tool.tool_def))
    pydantic_ai_outputs.declare(agent)
    for hosted in _hosted(agent._cap_native_tools):
        hosted.declare()
    agent.root_capability.apply(_declare_capability)


def hook() -> None:
    wrap(Agent, "iter", _iter)
    wrap(ToolManager, "for_run_step", _for_run_step)
    wrap(ToolManager, "_raw_execute", _execute)
    wrap(pydantic_ai.agent, "_resolve_realtime_native_tools", _realtime_native_tools)
    pydantic_ai_outputs.hook()
    pydantic_ai_approvals.hook()


def _is_the_frameworks(thing: Any) -> bool:
    return type(thing).__module__.startswith("pydantic_ai.")


def _declare_capability(capability: Any) -> None:
    """Allow for unknown tools if a capability wraps the toolsets, or is replaced for each run."""
    changes = (
        getattr(type(capability), name) is not getattr(AbstractCapability, name)
        for name in ("get_wrapper_toolset", "for_run")
    )
    if type(capability).__name__ == "DynamicCapability" or (
        not _is_the_frameworks(capability) and any(changes)
    ):
        declare_unknown_tools()


def _tools_of(toolset: Any) -> Iterator[tuple[str, Any]]:
    """Yield the tools that are known before a run, under the names that the model uses."""
    if isinstance(toolset, toolsets.FunctionToolset):
        yield from toolset.tools.items()
    elif isinstance(toolset, toolsets.CombinedToolset):
        for inner in toolset.toolsets:
            yield from _tools_of(inner)
    elif isinstance(toolset, toolsets.PrefixedToolset):
        yield from ((f"{toolset.prefix}_{n}", tool) for n, tool in _tools_of(toolset.wrapped))
    elif isinstance(toolset, toolsets.RenamedToolset):
        renamed = {old: new for new, old in toolset.name_map.items()}
        yield from ((renamed.get(n, n), tool) for n, tool in _tools_of(toolset.wrapped))
    elif isinstance(toolset, toolsets.WrapperToolset) and _is_the_frameworks(toolset):
        yield from _tools_of(toolset.wrapped)
    else:
        declare_unknown_tools()


def _kind(definition: Any, was_approved: bool = False) -> Any:
    needs_approval = was_approved or definition.kind == "unapproved"
    return marked_kind(definition.annotations, needs_approval=needs_approval)


def _hosted(native_tools: Any) -> Iterator[Hosted]:
    for tool in native_tools:
        if isinstance(tool, MCPServerTool):
            yield Hosted(tool.id, True, tool.allowed_tools or ())
        elif not isinstance(tool, AbstractNativeTool):  # A function that makes one for each run.
            declare_unknown_tools()
        elif tool.kind not in _NOT_HOSTED:
            yield Hosted(tool.kind)


class _PydanticAITool(FrameworkTool):
    signals = (ModelRetry, ToolFailed, ApprovalRequired, CallDeferred)
    #: For an MCP server's tool, the `tool_error_behavior` of its toolset.
    on_error: str | None = None

    def as_failure(self, error: Exception, *, timed_out: bool) -> Exception:
        if self.on_error in (None, "error") or isinstance(error, self.signals):
            return error
        return (ToolFailed if self.on_error == "failed" and not timed_out else ModelRetry)(
            str(error)
        )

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


def _iter(start: Any, agent: Any, *args: Any, **options: Any) -> Any:
    """Add our listener to a run. Every run but a realtime session comes through here."""
    if recorder := begin_run():
        given = list(options.get("capabilities") or ())
        if not any(isinstance(capability, _ModelListener) for capability in given):
            options["capabilities"] = [*given, _ModelListener(recorder)]
    return start(agent, *args, **options)


async def _for_run_step(prepare: Any, manager: Any, *args: Any, **kwargs: Any) -> Any:
    prepared = await prepare(manager, *args, **kwargs)
    if begin_run():
        tools = prepared.tools or {}
        declared_tools.update(name for name in tools if tools[name].tool_def.kind != "output")
    return prepared


async def _realtime_native_tools(resolve: Any, *args: Any, **kwargs: Any) -> Any:
    tools = await resolve(*args, **kwargs)
    if recorder := begin_run():
        mark_usage_unknown(recorder)
        check_hosted(recorder, hosted := list(_hosted(tools)))
        mark_unseen(recorder, hosted)
    return tools


async def _execute(execute: Any, manager: Any, validated: Any, **options: Any) -> Any:
    if current(for_tool=True):
        manager = copy.copy(manager)
        manager.toolset = _CapturingToolset(manager.toolset, validated.call)
    return await execute(manager, validated, **options)


def _source_of(tool: Any) -> Any:
    while hasattr(tool, "source_tool"):
        tool = tool.source_tool
    return tool


def _on_error(tool: Any) -> str | None:
    toolset = _source_of(tool).toolset
    while hasattr(toolset, "wrapped"):
        toolset = toolset.wrapped
    return getattr(toolset, "tool_error_behavior", None)


def _function_of(tool: Any) -> Any:
    schema = getattr(getattr(_source_of(tool), "call_func", None), "__self__", None)
    return getattr(schema, "function", None)


@dataclass
class _CapturingToolset(toolsets.WrapperToolset[Any]):
    #: It has the arguments as the model gave them. A toolset gets them with defaults added.
    asked: Any

    async def call_tool(self, name: str, tool_args: dict[str, Any], ctx: Any, tool: Any) -> Any:
        run = functools.partial(self.wrapped.call_tool, name, tool_args, ctx, tool)
        definition, function = tool.tool_def, _function_of(tool)
        if gate_group_of(tool) or (definition.tool_kind in _STEERING_KINDS and not function):
            return await run()  # It only finds a tool, or passes a call on to one.
        pydantic_ai_approvals.pause_if_required(self.wrapped, tool_args, ctx, tool)
        kind = _kind(definition, ctx.tool_call_approved)
        spec = _PydanticAITool(name, definition.parameters_json_schema, function, kind)
        spec.declared_output = None if function else definition.return_schema
        spec.on_error = _on_error(tool)
        try:
            with capturing(spec, self.asked.args_as_dict(), ctx.tool_call_id) as call:
                if call:
                    pydantic_ai_approvals.note_run(call, ctx)
                if call and call.replays:
                    return await _replay(call, self.wrapped.call_tool, name, tool_args, ctx, tool)
                return await call.delayed(call.returned(await run())) if call else await run()
        except SnapshotMiss as miss:
            raise ToolFailed(str(miss)) from miss  # Unlike `ModelRetry`, this has no limit.


async def _replay(call: Capture, call_tool: Any, name: str, args: Any, ctx: Any, tool: Any) -> Any:
    async def run(ctx: Any, /, **args: Any) -> Any:
        return await call_tool(name, args, ctx, tool)

    try:
        return await call.aanswer(run, ctx, **args)
    except CallDeferred as deferral:
        call.raised(deferral)
        raise NotReplayable(_DEFERRED) from None


@dataclass
class _ModelListener(AbstractCapability[Any]):
    recorder: Recorder

    def get_ordering(self) -> CapabilityOrdering:
        # So that it sees each request as it is sent, whatever the other capabilities do.
        return CapabilityOrdering(position="innermost")

    async def before_model_request(self, ctx: Any, request_context: Any) -> Any:
        check_hosted(self.recorder, _hosted(request_context.model_request_parameters.native_tools))
        if (request_context.model_settings or {}).get("claude_agent_inherit_mcp_servers"):
            check_hosted(self.recorder, inherited := [Hosted("inherited_mcp_servers", True)])
            mark_unseen(self.recorder, inherited)
        return request_context

    async def wrap_model_request(self, ctx: Any, *, request_context: Any, handler: Any) -> Any:
        call = ModelCall(self.recorder)
        response = await handler(request_context)
        call.ended(
            response.model_name or request_context.model.model_name, token_counts(response.usage)
        )
        note_batch(self.recorder, [part.tool_call_id for part in response.tool_calls])
        with reading_reply(self.recorder):
            _observe_native_calls(self.recorder, response.parts)
        tools = request_context.model_request_parameters.function_tools
        external = {tool.name for tool in tools if tool.kind == "external"} - set(decorated_tools)
        for part in response.tool_calls:
            if part.tool_name in external:
                observe(part.tool_name, part.args, _DEFERRED, part.tool_call_id)
        return response


def _observe_native_calls(recorder: Recorder, parts: Any) -> None:
    results = {p.tool_call_id: p.content for p in parts if isinstance(p, NativeToolReturnPart)}
    for part in parts:
        if not isinstance(part, NativeToolCallPart) or part.tool_kind in _STEERING_KINDS:
            continue
        result = results.get(part.tool_call_id)
        kind, _, server = part.tool_name.partition(":")
        if kind != MCPServerTool.kind:
            observe_hosted(recorder, part.tool_name, part.args, result)
        elif (args := part.args_as_dict()).get("action") != "list_tools":
            observe_hosted(recorder, args["tool_name"], args.get("tool_args"), result, server)
