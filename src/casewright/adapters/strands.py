"""Strands: middleware around each model call and each tool."""

from __future__ import annotations

import json
from collections.abc import AsyncGenerator
from typing import Any

from strands import Agent
from strands.middleware import ExecuteToolStage, InvokeModelStage, ModelStopReason, ToolResultEvent
from strands.multiagent.graph import Graph
from strands.multiagent.swarm import Swarm
from strands.tools import PythonAgentTool

from casewright.adapters.calls import (
    FrameworkTool,
    ToolError,
    arguments,
    asked_at_once,
    capturing,
    guarded,
    watching,
)
from casewright.adapters.steps import ModelCall
from casewright.files.json_text import as_text
from casewright.runtime.capture import Capture
from casewright.runtime.recorder import current
from casewright.runtime.replay import SnapshotMiss
from casewright.runtime.tools import declared_tools
from casewright.runtime.values import to_json

_HANDOFF = "handoff_to_agent"


def instrument(target: Any) -> None:
    if isinstance(target, Graph | Swarm):
        for node in target.nodes.values():
            instrument(node.executor)
    elif isinstance(target, Agent) and "casewright" not in vars(target):
        vars(target)["casewright"] = True
        declared_tools.update(target.tool_names)
        target.add_middleware(InvokeModelStage, _around_model)
        target.add_middleware(ExecuteToolStage, _around_tool)
        for tool in target.tool_registry.registry.values():
            if tool.tool_type == "agent":
                instrument(getattr(tool, "agent", None))


async def _around_model(context: Any, proceed: Any) -> AsyncGenerator[Any, None]:
    recorder = watching()
    call = recorder and ModelCall(recorder)
    async for event in proceed(context):
        if call and isinstance(event, ModelStopReason):
            with guarded(call.recorder):
                _report(call, context.model.get_config(), event.usage)
                uses = (block.get("toolUse") for block in event.message["content"])
                asked_at_once(call.recorder, [use["toolUseId"] for use in uses if use])
        yield event


def _report(call: ModelCall, config: Any, usage: Any) -> None:
    read, written = usage.get("cacheReadInputTokens"), usage.get("cacheWriteInputTokens")
    # Some providers leave cached tokens out of the input, but none out of the total.
    is_apart = usage["inputTokens"] + usage["outputTokens"] != usage["totalTokens"]
    call.ended(
        config.get("model_id") if isinstance(config, dict) else None,
        input_tokens=usage["inputTokens"] + ((read or 0) + (written or 0) if is_apart else 0),
        output_tokens=usage["outputTokens"],
        cache_read_tokens=read,
        cache_write_tokens=written,
    )


class _Tool(FrameworkTool):
    """Its results are lists of content blocks."""

    def __init__(self, tool: Any) -> None:
        schema = tool.tool_spec["inputSchema"]
        function = getattr(tool, "_tool_func", None)
        super().__init__(tool.tool_name, schema.get("json", schema), function)
        self.steers = tool.tool_name == _HANDOFF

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
    last = None
    use = context.tool_use
    with capturing(_Tool(tool), arguments(use.get("input")), use.get("toolUseId")) as call:
        if call and call.replays:
            context = context.replace(tool=_stand_in(tool, call))
        async for event in proceed(context):
            if isinstance(event, ToolResultEvent):
                last = event
            else:
                yield event
        if call and last and not call.replays:
            result = last.tool_result
            if result["status"] == "error":
                call.raised(ToolError("\n".join(map(_text, result["content"]))))
            else:
                call.returned(result["content"])
    if last:
        yield last


def _stand_in(tool: Any, call: Capture) -> PythonAgentTool:
    """Answering as a tool keeps the call in Strands' own spans and metrics."""
    try:
        status, content = "success", call.replay()
    except Exception as error:
        if not isinstance(error, SnapshotMiss):
            call.raised(error)
        status, content = "error", [{"text": _error_text(error)}]

    async def answer(use: Any, **kwargs: Any) -> Any:
        return {"toolUseId": use["toolUseId"], "status": status, "content": content}

    return PythonAgentTool(tool.tool_name, tool.tool_spec, answer)


def _error_text(error: Exception) -> str:
    """As Strands words it, for an exception that was recorded some other way."""
    if isinstance(error, ToolError) or type(error) is Exception:
        return str(error)
    kind = "" if isinstance(error, ValueError) else f"{type(error).__name__} - "
    return f"Error: {kind}{error}"


def _text(block: Any) -> str:
    return block.get("text") or json.dumps(block.get("json", block), default=str)
