"""Strands: middleware around each model call and each tool."""

from __future__ import annotations

import functools
import json
from collections.abc import AsyncGenerator
from typing import Any

from strands.interrupt import InterruptException
from strands.middleware import ExecuteToolStage, InvokeModelStage, ModelStopReason, ToolResultEvent
from strands.middleware._registry import MiddlewareRegistry
from strands.tools import PythonAgentTool
from strands.tools.decorator import DecoratedFunctionTool
from strands.types._events import ToolInterruptEvent

from casewright.adapters import strands_approvals, strands_hosted
from casewright.adapters.calls import (
    FrameworkTool,
    ModelCall,
    ToolError,
    arguments,
    begin_run,
    capturing,
    mark_usage_unknown,
    marked_kind,
    note_batch,
    observe_remote,
    reading_reply,
    served_tools,
)
from casewright.files.json_text import as_text
from casewright.runtime.intercept.capture import Capture
from casewright.runtime.intercept.declarations import (
    TOOL_MARK,
    declare_unknown_tools,
    declared_tools,
)
from casewright.runtime.intercept.decorator import tool as casewright_tool
from casewright.runtime.intercept.recorder import current
from casewright.runtime.intercept.replay import SnapshotMiss
from casewright.runtime.patching import wrap, wrap_if_loaded
from casewright.runtime.values import to_json

#: The modules of Strands' own tools that do nothing but steer a run.
_STEERING = (
    "strands.multiagent.swarm",
    "strands.vended_tools.stop.",
    "strands.vended_tools.handoff_to_user.",
)
#: The modules of those that make agents, or call servers, as they go.
_OPEN_ENDED = tuple(
    f"strands.vended_tools.{name}." for name in ("subagent", "graph", "swarm", "mcp_router")
)


def hook() -> None:
    strands_approvals.hook()
    wrap(MiddlewareRegistry, "compose", _compose)
    wrap(DecoratedFunctionTool, "__call__", _call_as_function)
    wrap_if_loaded("strands.agent.a2a_agent", "A2AAgent", "_send_message", _ask_remote_agent)
    wrap_if_loaded("strands.bidi.agent.agent", "BidiAgent", "start", _start_session)


def declare(target: Any, seen: set[int] | None = None) -> None:
    seen = seen or set()
    if id(target) in seen:
        return
    seen.add(id(target))
    if hasattr(target, "nodes"):  # A graph or a swarm.
        for node in target.nodes.values():
            declare(node.executor, seen)
    elif hasattr(target, "tool_registry"):
        for tool in target.tool_registry.registry.values():
            _StrandsTool(tool)
            if tool.tool_type == "agent":
                declare(getattr(tool, "agent", None), seen)
            elif _module_of(tool).startswith(_OPEN_ENDED):
                declare_unknown_tools()
        if getattr(target, "load_tools_from_directory", False):
            declare_unknown_tools()
        for hosted in strands_hosted.tools_of(target.model):
            hosted.declare()
    else:
        declare_unknown_tools()


def _module_of(tool: Any) -> str:
    function = getattr(tool, "_tool_func", None)
    return getattr(function or tool, "__module__", None) or ""


def _compose(compose: Any, registry: Any, stage: Any, terminal: Any) -> Any:
    """Add the innermost middleware. Any agent's model calls and tools come through here."""
    if stage is InvokeModelStage:
        terminal = functools.partial(_around_model, proceed=terminal)
    elif stage is ExecuteToolStage:
        terminal = functools.partial(_around_tool, proceed=terminal)
    return compose(registry, stage, terminal)


def _call_as_function(call: Any, tool: Any, *args: Any, **kwargs: Any) -> Any:
    if hasattr(tool._tool_func, TOOL_MARK) or not current(for_tool=True):
        return call(tool, *args, **kwargs)
    return casewright_tool(tool._tool_func, name=tool.tool_name)(*args, **kwargs)


def _ask_remote_agent(send: Any, agent: Any, prompt: Any, *args: Any, **kwargs: Any) -> Any:
    observe_remote(agent.name or "a2a_agent", prompt)
    return send(agent, prompt, *args, **kwargs)


async def _start_session(start: Any, agent: Any, *args: Any, **kwargs: Any) -> Any:
    if recorder := begin_run():
        mark_usage_unknown(recorder)
    return await start(agent, *args, **kwargs)


async def _around_model(context: Any, proceed: Any) -> AsyncGenerator[Any, None]:
    recorder = begin_run()
    call = recorder and ModelCall(recorder)
    if recorder:
        tools = context.agent.tool_registry.registry.values()
        declared_tools.update(tool.tool_name for tool in tools)
    with strands_hosted.reading_hosted_calls(recorder, context.model):
        async for event in proceed(context):
            if call and isinstance(event, ModelStopReason):
                with reading_reply(call.recorder):
                    config = context.model.get_config()
                    model = config.get("model_id") if isinstance(config, dict) else None
                    call.ended(model, dict(event.usage))
                    uses = (block.get("toolUse") for block in event.message["content"])
                    note_batch(call.recorder, [use["toolUseId"] for use in uses if use])
            yield event


class _StrandsTool(FrameworkTool):
    """A Strands tool, whose results are lists of content blocks."""

    def __init__(self, tool: Any) -> None:
        schema = tool.tool_spec["inputSchema"]
        function = getattr(tool, "_tool_func", None)
        kind = marked_kind(tool.tool_spec.get("annotations"))
        super().__init__(tool.tool_name, schema.get("json", schema), function, kind)
        self._is_served = hasattr(tool, "mcp_tool")
        if self._is_served:
            served_tools.add(tool.mcp_tool.name)
        self.steers = _module_of(tool).startswith(_STEERING)

    def output_schema(self) -> dict[str, Any]:
        schema = super().output_schema()
        # Strands takes apart a dict with a `status` and `content`, and only its content is kept.
        choices = schema.get("anyOf", [schema])
        fields = (c.get("properties", ["content"]) for c in choices if c.get("type") == "object")
        return {} if any("content" in names for names in fields) else schema

    def as_failure(self, error: Exception, *, timed_out: bool) -> Exception:
        if not self._is_served:
            return error
        return ToolError(f"Tool execution failed: {error}" if timed_out else str(error))

    def shown(self, result: Any) -> Any:
        return as_text(result)

    def encode(self, result: Any) -> Any:
        if [list(block) for block in result] == [["text"]]:
            return super().encode(result[0]["text"])
        return {"$content": to_json(result)}

    def decode(self, recorded: Any) -> Any:
        value = super().decode(recorded)
        if isinstance(value, dict) and "$content" in value:
            return value["$content"]
        return [{"text": self.shown(value)}]


async def _around_tool(context: Any, proceed: Any) -> AsyncGenerator[Any, None]:
    tool = context.tool
    if tool is None or tool.tool_type == "structured_output" or not current(for_tool=True):
        async for event in proceed(context):
            yield event
        return
    last: Any = None
    use = context.tool_use
    with capturing(_StrandsTool(tool), arguments(use.get("input")), use.get("toolUseId")) as call:
        if call and call.replays:
            call.context = context
            context = context.replace(tool=_stand_in(tool, call))
        async for event in proceed(context):
            if isinstance(event, ToolResultEvent | ToolInterruptEvent):
                last = event
            else:
                yield event
        if call and isinstance(last, ToolInterruptEvent):
            call.withdraw()
        elif call and last and not call.replays:
            result = last.tool_result
            if result["status"] == "error":
                call.raised(ToolError("\n".join(map(_text, result["content"]))))
            else:
                last = await _returned(call, last)
    if last:
        yield last


async def _returned(call: Capture, event: ToolResultEvent) -> ToolResultEvent:
    """Record a real tool's result, and return its event, or the one that a fault makes of it."""
    result = event.tool_result
    try:
        content = await call.delayed(call.returned(result["content"]))
    except Exception as error:
        call.raised(error)
        return ToolResultEvent(
            {**result, "status": "error", "content": [{"text": _error_text(error)}]}
        )
    if content is result["content"]:
        return event
    return ToolResultEvent(
        {"toolUseId": result["toolUseId"], "status": "success", "content": content}
    )


def _stand_in(tool: Any, call: Capture) -> PythonAgentTool:
    """Return a tool that gives the replayed answer, so that Strands' spans still have the call."""
    try:
        status, content = "success", call.replay()
    except InterruptException:
        raise
    except Exception as error:
        if not isinstance(error, SnapshotMiss):
            call.raised(error)
        status, content = "error", [{"text": _error_text(error)}]

    async def answer(use: Any, **kwargs: Any) -> Any:
        await call.delayed(None)
        return {"toolUseId": use["toolUseId"], "status": status, "content": content}

    return PythonAgentTool(tool.tool_name, tool.tool_spec, answer)


def _error_text(error: Exception) -> str:
    """Word an exception as Strands would, for one that was recorded some other way."""
    if isinstance(error, ToolError | SnapshotMiss) or type(error) is Exception:
        return str(error)
    kind = "" if isinstance(error, ValueError) else f"{type(error).__name__} - "
    return f"Error: {kind}{error}"


def _text(block: Any) -> str:
    return block.get("text") or json.dumps(block.get("json", block), default=str)
