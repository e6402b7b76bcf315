"""The gateway: an HTTP server on loopback, on a thread of the process that plays the trials.

Every path starts with a trial's token, so a request reaches that trial or none.
"""

from __future__ import annotations

import asyncio
import json
import logging
import socket
import threading
from collections.abc import Coroutine, Sequence
from concurrent.futures import Future
from contextlib import AsyncExitStack, suppress
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import uvicorn
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response
from starlette.types import Receive, Scope, Send

from casewright.gateway.model_door import ModelDoor
from casewright.gateway.providers import PROVIDERS
from casewright.gateway.tool_door import ToolDoor
from casewright.gateway.trial import Refusal, RemoteTrial
from casewright.limits import MAX_TRACE_BYTES, MB
from casewright.runtime.events import CalledLate, Notice
from casewright.runtime.intercept.recorder import Recorder, unrecorded
from casewright.runtime.values import clean_text, describe_error, parse_json, value_at

if TYPE_CHECKING:
    from casewright.gateway.mcp_door import McpDoor

_NO_TRIAL = "this address belongs to no running trial; each trial gives the agent a new one"
_LATE = (
    "the agent used a trial's address after that trial had ended, and was refused; finish its work "
    "before the reply, and make its clients anew for each request"
)
_LATE_CALL = (
    "the agent called {} after {} had ended, so that call was refused and no check saw it; finish "
    "its work before the reply, and make its clients anew for each request"
)
#: So many ended trials are kept. The oldest of them takes the blame for any before it.
_MOST_ENDED = 1000
_CLOSE_TIMEOUT_S = 5
#: Longer than any client keeps an idle connection, so that none is closed as it is being reused.
_KEEP_ALIVE_S = 3600


@dataclass
class _Served:
    trial: RemoteTrial
    tools: ToolDoor
    requests: set[asyncio.Task[Any]] = field(default_factory=set)


class Gateway:
    def __init__(
        self, settings: dict[str, Any], listings: dict[str, Any], folders: Sequence[str]
    ) -> None:
        """Start serving. `settings` are the data of `GatewaySettings`."""
        self._served: dict[str, _Served] = {}
        #: The tokens of the trials that ended with a reply, and the recorders of the latest.
        self._answered: set[str] = set()
        self._ended: dict[str, Recorder] = {}
        self._models = ModelDoor(settings["models"])
        self._mcp: dict[str, McpDoor] = {}
        for name, server in settings["mcp"].items():
            from casewright.gateway.mcp_door import McpDoor  # Importing `mcp` takes a second.

            self._mcp[name] = McpDoor(name, server, listings[name], folders)
        self._listener = socket.create_server(("127.0.0.1", 0), backlog=2048)
        # Headers and body are sent apart, and the second would wait 40 ms for an acknowledgement.
        self._listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._address = f"http://127.0.0.1:{self._listener.getsockname()[1]}"
        config = uvicorn.Config(
            self._handle,
            interface="asgi3",
            lifespan="off",
            ws="none",
            log_config=None,
            proxy_headers=False,
            server_header=False,
            timeout_keep_alive=_KEEP_ALIVE_S,
            timeout_graceful_shutdown=1,
        )
        self._server = uvicorn.Server(config)
        started: Future[asyncio.AbstractEventLoop] = Future()
        self._thread = threading.Thread(None, self._run, "casewright", (started,), daemon=True)
        self._thread.start()
        self._loop = started.result()

    def _run(self, started: Future[asyncio.AbstractEventLoop]) -> None:
        async def serve() -> None:
            async with AsyncExitStack() as stack:
                stack.push_async_callback(self._models.close)
                for door in self._mcp.values():
                    await stack.enter_async_context(door.sessions.run())
                started.set_result(asyncio.get_running_loop())
                await self._server.serve([self._listener])

        def is_others(record: logging.LogRecord) -> bool:
            return record.thread != self._thread.ident

        # Our paths hold tokens, and what goes wrong is reported in its trial.
        loggers = [logging.getLogger(n) for n in ("uvicorn.error", "uvicorn.access", "httpx")]
        try:
            for logger in loggers:
                logger.addFilter(is_others)
            with unrecorded():
                asyncio.run(serve())
        except BaseException as error:
            if not started.done():
                started.set_exception(error)
        finally:
            for logger in loggers:
                logger.removeFilter(is_others)

    def admit(self, trial: RemoteTrial) -> None:
        """Serve a trial until it closes, at the `url` that this gives it."""
        trial.url = f"{self._address}/{trial.token}"
        served = self._served[trial.token] = _Served(trial, ToolDoor(trial))
        trial.on_close.append(lambda: self._wait_for(self._dismiss(served)))

    def _wait_for(self, work: Coroutine[Any, Any, None]) -> None:
        with unrecorded(), suppress(Exception):  # The gateway may have closed.
            asyncio.run_coroutine_threadsafe(work, self._loop).result(_CLOSE_TIMEOUT_S)
        with suppress(ValueError, RuntimeError):
            work.close()

    async def _dismiss(self, served: _Served) -> None:
        del self._served[served.trial.token]
        if served.trial.is_answered:
            self._answered.add(served.trial.token)
            self._ended[served.trial.token] = served.trial.recorder
            if len(self._ended) > _MOST_ENDED:
                del self._ended[next(iter(self._ended))]
        for request in served.requests:
            request.cancel()
        await asyncio.gather(*(door.disconnect(served.trial) for door in self._mcp.values()))

    def close(self) -> None:
        self._server.should_exit = True

    async def _handle(self, scope: Scope, receive: Receive, send: Send) -> None:
        token, _, path = scope["raw_path"].decode("latin-1").removeprefix("/").partition("/")
        served = self._served.get(token)
        if served is None or not served.trial.is_open or served.trial.recorder.abandoned:
            if served or token in self._answered:
                with suppress(Refusal, ClientDisconnect):
                    self._note_late(token, path, await _read_body(Request(scope, receive)))
            return await _refusal(_NO_TRIAL, 403)(scope, receive, send)
        task = asyncio.current_task()
        assert task is not None
        served.requests.add(task)
        try:
            with unrecorded():
                await self._route(served, path, Request(scope, receive), send)
        except Refusal as refusal:
            served.trial.give_up(str(refusal))
            await _refusal(str(refusal), refusal.status)(scope, receive, send)
        except ClientDisconnect:
            pass
        except asyncio.CancelledError:
            with suppress(RuntimeError):  # Its reply has begun.
                await _refusal(_NO_TRIAL, 403)(scope, receive, send)
        except Exception as error:
            served.trial.give_up(f"the gateway raised {describe_error(error)}")
            raise
        finally:
            served.requests.discard(task)

    def _note_late(self, token: str, path: str, body: bytes) -> None:
        """Keep a trial that has ended from passing, if this request of its agent calls a tool."""
        served = self._served.get(token)
        recorder = served.trial.recorder if served else self._ended.get(token)
        if tool := _tool_called(path, body):
            reason = _LATE_CALL.format(tool, "the trial" if recorder else "an earlier trial")
            (recorder or next(iter(self._ended.values()))).emit(CalledLate(reason))
        elif not served and (running := next(iter(self._served.values()), None)):
            running.trial.recorder.emit(Notice(_LATE))

    async def _route(self, served: _Served, path: str, request: Request, send: Send) -> None:
        trial, body = served.trial, await _read_body(request)
        door, _, rest = path.partition("/")
        if not trial.is_open:
            self._note_late(trial.token, path, body)
            raise Refusal(_NO_TRIAL, 403)
        if door in PROVIDERS:
            return await self._models.serve(trial, door, rest, request, body, send)
        answer: dict[str, Any] = {}
        match request.method, door, rest.removesuffix("/"):
            case "POST", "tools", "":
                for name in served.tools.declare(body):
                    self._mcp_door(name).declare_to(trial)
            case "POST", "calls", "":
                answer = await served.tools.begin(body)
            case "POST", "calls", id:
                answer = await served.tools.resume(id, body)
            case "POST", "mcp", name:
                return await self._serve_mcp(self._mcp_door(name), trial, request, body, send)
            case _, "mcp", _:  # Clients ask for a stream of notifications, and do without one.
                return await Response(None, 405, {"allow": "POST"})(
                    request.scope, request.receive, send
                )
            case _:
                raise Refusal(f"the agent asked the gateway for /{door[:80]}, which it lacks", 404)
        reply = Response(json.dumps(answer), media_type="application/json")
        await reply(request.scope, request.receive, send)

    def _mcp_door(self, name: str) -> McpDoor:
        if name not in self._mcp:
            raise Refusal(
                f"the agent asked for the MCP server {name[:80]!r}, which the suite does not "
                "name; add it under `gateway.mcp`",
                403,
            )
        return self._mcp[name]

    async def _serve_mcp(
        self, door: McpDoor, trial: RemoteTrial, request: Request, body: bytes, send: Send
    ) -> None:
        unread = [{"type": "http.request", "body": body}]

        async def receive() -> Any:
            return unread.pop() if unread else await request.receive()

        if (method := value_at(parse_json(body), "method")) in ("resources/read", "prompts/get"):
            raise Refusal(
                f"the agent sent {method} to the MCP server {door.name!r}, and the gateway serves "
                "only tools; fetch it in a tool of the agent's own"
            )
        door.declare_to(trial)
        await door.sessions.handle_request({**request.scope, "trial": trial}, receive, send)


def _tool_called(path: str, body: bytes) -> str | None:
    """Name the tool that a request calls, if it calls one."""
    sent = parse_json(body)
    if path.startswith("mcp/") and value_at(sent, "method") == "tools/call":
        sent = value_at(sent, "params")
    elif path.removesuffix("/") != "calls":
        return None
    return clean_text(str(value_at(sent, "name"))[:80])


async def _read_body(request: Request) -> bytes:
    too_large = Refusal(f"a request to the gateway is over {MAX_TRACE_BYTES // MB} MB", 413)
    if int(request.headers.get("content-length", 0)) > MAX_TRACE_BYTES:
        raise too_large
    body = bytearray()
    async for piece in request.stream():
        body += piece
        if len(body) > MAX_TRACE_BYTES:
            raise too_large
    return bytes(body)


def _refusal(message: str, status: int) -> Response:
    """Return an error in a shape that the SDKs of all three providers show."""
    error = {"type": "casewright", "status": "FAILED_PRECONDITION", "code": status}
    body = {"type": "error", "error": error | {"message": message}}
    return JSONResponse(body, status, {"x-should-retry": "false"})
