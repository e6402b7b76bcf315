"""An MCP client: its calls are captured on their way to the server."""

from __future__ import annotations

import functools
import json
from typing import Any

from mcp import MCPError
from mcp.types import CallToolResult

from casewright.adapters.calls import LIVE_KEY, FrameworkTool, ToolError, capturing
from casewright.runtime.recorder import current
from casewright.runtime.tools import declared_tools
from casewright.runtime.values import to_json


def instrument(session: Any) -> None:
    if recorder := current():
        recorder.calls_are_visible()
    if hasattr(session.call_tool, "casewright"):
        return
    send, send_listing = session.call_tool, session.list_tools
    schemas: dict[str, Any] = {}

    @functools.wraps(send_listing)
    async def list_tools(*args: Any, **kwargs: Any) -> Any:
        listing = await send_listing(*args, **kwargs)
        schemas.update((tool.name, tool.input_schema) for tool in listing.tools)
        declared_tools.update(schemas)
        if recorder := current():
            recorder.calls_are_visible()
        return listing

    @functools.wraps(send)
    async def call_tool(name: str, arguments: Any = None, *args: Any, **kwargs: Any) -> Any:
        try:
            with capturing(_Tool(name, schemas.get(name)), arguments or {}) as call:
                if call and call.replays:
                    return call.replay()
                result = await send(name, arguments, *args, **kwargs)
                if call and (failure := _failure(result)) is not None:
                    call.raised(ToolError(failure))
                elif call:
                    call.returned(result)
                return result
        except ToolError as error:
            return _result(str(error), is_error=True)

    vars(call_tool)["casewright"] = True
    session.call_tool, session.list_tools = call_tool, list_tools


class _Tool(FrameworkTool):
    signals = (MCPError,)

    def encode(self, result: Any) -> Any:
        if not isinstance(result, CallToolResult):
            return {LIVE_KEY: f"a {type(result).__name__}"}
        dumped = result.model_dump(mode="json", by_alias=True, exclude_none=True)
        return to_json({key: dumped[key] for key in _KEPT if key in dumped})

    def decode(self, recorded: Any) -> Any:
        value = super().decode(recorded)
        if isinstance(value, dict) and isinstance(value.get("content"), list):
            try:
                return CallToolResult.model_validate(value)
            except ValueError:
                pass
        # From a trace, which has only what the model was told.
        if isinstance(value, str):
            return _result(value)
        return _result(json.dumps(value, ensure_ascii=False), structured_content=value)


_KEPT = ("content", "structuredContent", "isError")


def _result(text: str, **fields: Any) -> CallToolResult:
    return CallToolResult.model_validate({"content": [{"type": "text", "text": text}], **fields})


def _failure(result: Any) -> str | None:
    """The message of a result that says only that the tool failed."""
    if getattr(result, "is_error", False) and result.structured_content is None:
        kinds = [block.type for block in result.content]
        return result.content[0].text if kinds == ["text"] else None
    return None
