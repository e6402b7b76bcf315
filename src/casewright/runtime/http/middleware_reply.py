"""The middleware's reply to the runner, which may begin while the app is still at work.

`send_early` may be called from any thread. It does nothing once the runner has gone.
"""

from __future__ import annotations

import asyncio
import threading
from collections.abc import Callable
from contextlib import suppress
from http import HTTPStatus
from typing import Any

from casewright.runtime.http import envelope


class ASGIReply:
    def __init__(self, send: Any) -> None:
        self._send = send
        self._loop = asyncio.get_running_loop()
        self._sending: asyncio.Task[None] | None = None

    def send_early(self, line: bytes) -> None:
        with suppress(RuntimeError):  # The loop has closed.
            self._loop.call_soon_threadsafe(self._queue, line)

    async def end(self, status: int, body: bytes) -> None:
        await asyncio.sleep(0)  # Lets the last early line into the queue.
        if self._sending:
            await self._sending
        else:
            await self._start(status, body)
        await self._send({"type": "http.response.body", "body": body})

    def _queue(self, line: bytes) -> None:
        self._sending = self._loop.create_task(self._send_after(self._sending, line))

    async def _send_after(self, earlier: asyncio.Task[None] | None, line: bytes) -> None:
        with suppress(OSError, RuntimeError):
            await (earlier or self._start(200, None))
            await self._send({"type": "http.response.body", "body": line, "more_body": True})

    async def _start(self, status: int, body: bytes | None) -> None:
        headers = [(name.encode(), value.encode()) for name, value in _headers(body)]
        await self._send({"type": "http.response.start", "status": status, "headers": headers})


class WSGIReply:
    def __init__(self, start_response: Any) -> None:
        self._start_response = start_response
        self._lock = threading.Lock()
        self._write: Callable[[bytes], Any] | None = None

    def send_early(self, line: bytes) -> None:
        with self._lock, suppress(OSError):
            self._write = write = self._write or self._start_response("200 OK", _headers(None))
            write(line)

    def end(self, status: int, body: bytes) -> list[bytes]:
        with self._lock:
            if self._write is None:
                self._start_response(f"{status} {HTTPStatus(status).phrase}", _headers(body))
            self._write = lambda line: None  # For a thread that outlives the request.
        return [body]


def _headers(body: bytes | None) -> list[tuple[str, str]]:
    headers = [
        (envelope.HEADER, envelope.PROTOCOL),
        ("content-type", envelope.CONTENT_TYPE),
        ("cache-control", "no-store"),
    ]
    return headers if body is None else [*headers, ("content-length", str(len(body)))]
