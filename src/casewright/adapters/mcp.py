"""An MCP client: its calls are captured on their way to the server."""

from __future__ import annotations

import json
from contextlib import suppress
from typing import Any

from mcp import Client, ClientSession, MCPError
from mcp.types import REQUEST_TIMEOUT, CallToolResult

from casewright.adapters.calls import (
    LIVE_KEY,
    FrameworkTool,
    ToolError,
    capturing,
    is_part_of_a_tool,
    marked_kind,
    observe,
    served_tools,
)
from casewright.runtime.intercept.declarations import declare_unknown_tools
from casewright.runtime.intercept.recorder import current
from casewright.runtime.intercept.replay import SnapshotMiss
from casewright.runtime.patching import wrap
from casewright.runtime.values import to_json

#: Attributes of a client: that it was instrumented, and the tools that its server has listed.
_INSTRUMENTED, _LISTED = "casewright", "casewright_tools"


def declare(client: Any) -> None:
    declare_unknown_tools()
    vars(client)[_INSTRUMENTED] = True
    if recorder := current():
        recorder.mark_calls_visible()


def hook() -> None:
    for kind in (Client, ClientSession):
        wrap(kind, "list_tools", _list_tools)
        wrap(kind, "call_tool", _call_tool)
    wrap(ClientSession, "send_request", _send_request)


async def _list_tools(send: Any, client: Any, *args: Any, **kwargs: Any) -> Any:
    listing = await send(client, *args, **kwargs)
    vars(client).setdefault(_LISTED, {}).update((tool.name, tool) for tool in listing.tools)
    served_tools.update(tool.name for tool in listing.tools)
    if _INSTRUMENTED in vars(client):
        for tool in listing.tools:
            _spec(client, tool.name)
        if recorder := current():
            recorder.mark_calls_visible()
    return listing


def _spec(client: Any, name: str) -> _MCPTool:
    listed = vars(client).get(_LISTED, {}).get(name)
    if listed is None:
        return _MCPTool(name)
    spec = _MCPTool(name, listed.input_schema, kind=marked_kind(listed.annotations))
    spec.declared_output = listed.output_schema
    return spec


async def _call_tool(
    send: Any, client: Any, name: str, arguments: Any = None, *args: Any, **kwargs: Any
) -> Any:
    is_own_call = _INSTRUMENTED in vars(client) or not is_part_of_a_tool()
    if not (is_own_call and current(for_tool=True)):
        return await send(client, name, arguments, *args, **kwargs)
    try:
        with capturing(_spec(client, name), arguments or {}) as call:
            if call and call.replays:
                return await call.delayed(call.replay())
            result = await send(client, name, arguments, *args, **kwargs)
            if call and (failure := _failure(result)) is not None:
                call.raised(ToolError(failure))
            elif call:
                result = await call.delayed(call.returned(result))
            return result
    except (ToolError, SnapshotMiss) as error:
        return _result(str(error), is_error=True)


async def _send_request(send: Any, session: Any, request: Any, *args: Any, **kwargs: Any) -> Any:
    if getattr(request, "method", None) == "tools/call" and not is_part_of_a_tool():
        observe(request.params.name, request.params.arguments, "it was not sent by `call_tool`")
    return await send(session, request, *args, **kwargs)


class _MCPTool(FrameworkTool):
    signals = (MCPError,)

    def as_failure(self, error: Exception, *, timed_out: bool) -> Exception:
        # The client raises when it gives up waiting. The server makes a result of an exception.
        if isinstance(error, MCPError | ToolError):
            return error
        return MCPError(REQUEST_TIMEOUT, str(error)) if timed_out else ToolError(str(error))

    def encode(self, result: Any) -> Any:
        if not isinstance(result, CallToolResult):
            return {LIVE_KEY: f"a {type(result).__name__}"}
        dumped = result.model_dump(mode="json", by_alias=True, exclude_none=True)
        return to_json({key: dumped[key] for key in _KEPT if key in dumped})

    def decode(self, recorded: Any) -> Any:
        value = super().decode(recorded)
        if isinstance(value, dict) and isinstance(value.get("content"), list):
            with suppress(ValueError):
                return CallToolResult.model_validate(value)
        # From a trace, which has only what the model was told.
        if isinstance(value, str):
            return _result(value)
        return _result(json.dumps(value, ensure_ascii=False), structured_content=value)


_KEPT = ("content", "structuredContent", "isError")


def _result(text: str, **fields: Any) -> CallToolResult:
    return CallToolResult.model_validate({"content": [{"type": "text", "text": text}], **fields})


def _failure(result: Any) -> str | None:
    """Return the message of a result that says only that the tool failed."""
    if getattr(result, "is_error", False) and result.structured_content is None:
        kinds = [block.type for block in result.content]
        return result.content[0].text if kinds == ["text"] else None
    return None
