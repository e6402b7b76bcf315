"""Connecting to a real MCP server."""

from __future__ import annotations

import asyncio
import os
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from typing import Any

import anyio
import httpx2
from mcp import Client
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.message import SessionMessage
from mcp.types import jsonrpc_message_adapter

from casewright.errors import CasewrightError
from casewright.gateway.process import SupervisedProcess, folder_for
from casewright.limits import MAX_TRACE_BYTES
from casewright.runtime.http.secrets import Secrets
from casewright.runtime.values import describe_error

_CONNECT_TIMEOUT_S = 10
_EXIT_GRACE_S = 1.0
_MOST_PAGES = 1000


@asynccontextmanager
async def connect(
    server: dict[str, Any],
    folders: Sequence[str],
    variables: Mapping[str, str],
    log: Callable[[str], None],
) -> AsyncIterator[Client]:
    """Connect to the server that an `McpServer`'s data describes. A command gets `variables`."""
    async with AsyncExitStack() as stack:
        transport: Any
        if command := server["command"]:
            transport = _stdio(command, folder_for(command, folders), variables, log)
        else:
            secrets = Secrets(server["url"], server["headers"])
            timeout = httpx2.Timeout(None, connect=_CONNECT_TIMEOUT_S)
            http = httpx2.AsyncClient(headers=secrets.headers, timeout=timeout)
            transport = streamable_http_client(
                secrets.url,
                http_client=await stack.enter_async_context(http),
                max_sse_event_size=MAX_TRACE_BYTES,
            )
        yield await stack.enter_async_context(Client(transport, cache=None))


async def read_listing(client: Client) -> dict[str, Any]:
    """Return the server's instructions and all of its tools, as it sends them."""
    tools, cursor = [], None
    for _ in range(_MOST_PAGES):
        page = await client.list_tools(cursor=cursor)
        tools += [t.model_dump(mode="json", by_alias=True, exclude_none=True) for t in page.tools]
        if (cursor := page.next_cursor) is None:
            return {"instructions": client.instructions, "tools": tools}
    raise RuntimeError("its list of tools does not end")


def why_unreachable(error: BaseException, server: dict[str, Any]) -> str:
    """Describe a failure of the connection, without the server's credentials."""
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    if isinstance(error, CasewrightError):
        return error.problems[0].message
    text = describe_error(error)
    with suppress(CasewrightError):
        text = Secrets(server["url"] or "", server["headers"]).hide(text)
    return text


@asynccontextmanager
async def _stdio(
    command: list[str], folder: str, variables: Mapping[str, str], log: Callable[[str], None]
) -> AsyncIterator[Any]:
    """The stdio transport. The `mcp` package's own would leave the server behind on `kill -9`."""
    # Its calls are seen at the gateway, so `@casewright.tool` in it must not report them again.
    environment = {**os.environ, **variables, "CASEWRIGHT_PARENT": ""}
    process = SupervisedProcess(command, folder, environment, log, keeps_output=True)
    to_client, received = anyio.create_memory_object_stream[SessionMessage | Exception]()
    sent, from_client = anyio.create_memory_object_stream[SessionMessage]()
    loop, lines = asyncio.get_running_loop(), asyncio.StreamReader(MAX_TRACE_BYTES)

    async def read() -> None:
        with to_client, suppress(anyio.BrokenResourceError):
            async for line in lines:
                try:
                    message = jsonrpc_message_adapter.validate_json(line, by_name=False)
                except ValueError:
                    log(line.decode(errors="replace"))
                else:
                    await to_client.send(SessionMessage(message))

    async def write(pipe: asyncio.WriteTransport) -> None:
        with from_client:
            async for each in from_client:
                text = each.message.model_dump_json(by_alias=True, exclude_unset=True)
                if not pipe.is_closing():
                    pipe.write(f"{text}\n".encode())

    async with AsyncExitStack() as stack:
        stack.callback(process.stop)
        protocol = asyncio.StreamReaderProtocol(lines)
        output, _ = await loop.connect_read_pipe(lambda: protocol, process.output)
        stack.callback(output.close)
        pipe, _ = await loop.connect_write_pipe(asyncio.Protocol, process.input)
        stack.push_async_callback(_let_exit, process, pipe)
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(read)
            tasks.start_soon(write, pipe)
            with received, sent:
                yield received, sent
            tasks.cancel_scope.cancel()


async def _let_exit(process: SupervisedProcess, pipe: asyncio.WriteTransport) -> None:
    """End the server's input, and give it a moment to save its work."""
    pipe.close()
    with anyio.move_on_after(_EXIT_GRACE_S):
        while process.child.poll() is None:
            await anyio.sleep(0.005)
