"""The gateway's door for MCP: a server that stands in front of a real one."""

from __future__ import annotations

import asyncio
import json
import os
import time
from collections.abc import Sequence
from concurrent.futures import CancelledError
from contextlib import suppress
from functools import partial
from typing import Any

from mcp import Client, MCPError, types
from mcp.server import Server
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager

from casewright.adapters.calls import ToolError, marked_kind
from casewright.gateway.calls import CallCancelled, RemoteTool, message_of, start_call
from casewright.gateway.mcp_client import connect, why_unreachable
from casewright.gateway.trial import RemoteTrial
from casewright.limits import MAX_TRACE_BYTES
from casewright.runtime.intercept.recorder import unrecorded

#: The parts of a result that are stored, as the adapter for Python's MCP client stores them.
_KEPT = ("content", "structuredContent", "isError")


class _ListedTool(RemoteTool):
    def __init__(self, listed: dict[str, Any]) -> None:
        kind = marked_kind(listed.get("annotations"))
        super().__init__(
            listed["name"], kind, listed.get("inputSchema"), listed.get("outputSchema")
        )

    def decode(self, recorded: Any) -> Any:
        if isinstance(recorded, dict) and isinstance(recorded.get("content"), list):
            with suppress(ValueError):
                types.CallToolResult.model_validate(recorded)
                return recorded
        # From a stub or a trace, which has only the value.
        text = recorded if isinstance(recorded, str) else json.dumps(recorded, ensure_ascii=False)
        structured = self._structured(recorded)
        return _text_result(text) | (
            {} if structured is None else {"structuredContent": structured}
        )

    def _structured(self, value: Any) -> dict[str, Any] | None:
        """Shape a bare value as the output schema does, since a client then demands one."""
        schema = self.output_schema()
        # Python's servers put whatever is not a map under this key.
        is_wrapped = list(schema.get("properties") or ()) == ["result"]
        if isinstance(value, dict) and (not is_wrapped or "result" in value):
            return value
        if is_wrapped:
            return {"result": value}
        return {} if schema and value in (None, "", []) else None

    def exceptions(self) -> Sequence[Any]:
        return ToolError, MCPError

    def as_failure(self, error: Exception, *, timed_out: bool) -> Exception:
        if isinstance(error, MCPError | ToolError):
            return error
        return MCPError(types.REQUEST_TIMEOUT, str(error)) if timed_out else ToolError(str(error))

    def replay_warning(self, stored: Any, result: Any) -> str | None:
        return None


def _text_result(text: str) -> dict[str, Any]:
    return {"content": [{"type": "text", "text": text}]}


class RealServer:
    """One trial's connection to a real server. It is made for the first call that must be real."""

    def __init__(self, door: McpDoor, trial: RemoteTrial) -> None:
        self._door, self._trial = door, trial
        self._loop = asyncio.get_running_loop()
        self._client: asyncio.Future[Client | None] = self._loop.create_future()
        self._holder: asyncio.Task[None] | None = None
        self._ended = asyncio.Event()

    def call(self, tool: str, /, **args: Any) -> dict[str, Any]:
        """Call the real tool, from a thread other than the gateway's."""
        with unrecorded():
            pending = asyncio.run_coroutine_threadsafe(self._call(tool, args), self._loop)
        try:
            result = pending.result()
        except CancelledError:
            result = None
        if result is None:
            raise CallCancelled
        if result.is_error and result.structured_content is None:
            match result.content:
                case [types.TextContent(text=text)]:
                    raise ToolError(text)
        # The agent gets only what replay can give it, or its next prompt would differ there.
        dumped = result.model_dump(mode="json", by_alias=True, exclude_none=True)
        return {key: dumped[key] for key in _KEPT if key in dumped}

    async def _call(self, tool: str, args: dict[str, Any]) -> types.CallToolResult | None:
        if self._ended.is_set():
            return None
        self._holder = self._holder or asyncio.create_task(self._hold())
        if (client := await asyncio.shield(self._client)) is None:
            return None
        try:
            return await client.call_tool(tool, args)
        except Exception as error:
            if isinstance(error, MCPError) and error.code != types.CONNECTION_CLOSED:
                raise
            self._give_up(error)
            return None

    async def _hold(self) -> None:
        """Keep the connection, which must be closed by the task that opened it."""
        door, trial, began = self._door, self._trial, time.perf_counter()
        calls = trial.recorder.environment.model_calls
        variables = trial.kept_from_models(os.environ) if calls and calls.mode == "replay" else {}
        try:
            async with connect(door.server, door.folders, variables, trial.log) as client:
                # In production the server is running already, so this is not latency.
                trial.recorder.waited_s += time.perf_counter() - began
                self._client.set_result(client)
                await self._ended.wait()
        except Exception as error:
            self._give_up(error)
        finally:
            if not self._client.done():
                self._client.set_result(None)

    def _give_up(self, error: Exception) -> None:
        why = why_unreachable(error, self._door.server)
        self._trial.give_up(
            f"the real MCP server {self._door.name!r} did not answer ({why}); start it, or check "
            "`gateway.mcp`"
        )

    async def close(self) -> None:
        self._ended.set()
        if self._holder:
            if not self._client.done():
                self._holder.cancel()
            await asyncio.wait([self._holder])


class McpDoor:
    """Serves one server's tools to every trial. Each request's scope has its trial."""

    def __init__(
        self, name: str, server: dict[str, Any], listing: dict[str, Any], folders: Sequence[str]
    ) -> None:
        self.name, self.server, self.folders = name, server, folders
        self._listing = types.ListToolsResult.model_validate({"tools": listing["tools"]})
        self._tools = {listed["name"]: _ListedTool(listed) for listed in listing["tools"]}
        self._real: dict[RemoteTrial, RealServer] = {}
        front: Server[Any] = Server(
            name,
            version="1",
            instructions=listing.get("instructions"),
            on_list_tools=self._list_tools,
            on_call_tool=self._call_tool,
        )
        self.sessions = StreamableHTTPSessionManager(
            front, json_response=True, stateless=True, max_request_body_size=MAX_TRACE_BYTES
        )

    def declare_to(self, trial: RemoteTrial) -> None:
        trial.declare({name: tool.kind for name, tool in self._tools.items()}, self.name)

    async def disconnect(self, trial: RemoteTrial) -> None:
        if real := self._real.pop(trial, None):
            await real.close()

    async def _list_tools(self, context: Any, params: Any) -> types.ListToolsResult:
        return self._listing

    async def _call_tool(
        self, context: Any, params: types.CallToolRequestParams
    ) -> types.CallToolResult:
        trial: RemoteTrial = context.request.scope["trial"]
        if not trial.is_open:
            raise MCPError(types.INVALID_REQUEST, "the trial has ended")
        if trial not in self._real:
            self._real[trial] = RealServer(self, trial)
        tool = self._tools.get(params.name) or _ListedTool({"name": params.name})
        run = partial(self._real[trial].call, params.name)
        result, error = await start_call(trial, tool, params.arguments or {}, run)
        if isinstance(error, MCPError):
            raise error
        if error is not None:
            result = _text_result(message_of(error)) | {"isError": True}
        return types.CallToolResult.model_validate(result)
