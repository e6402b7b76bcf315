"""An answer, as the response that each HTTP library would have made of it. None opens a socket."""

from __future__ import annotations

import io
import sys
from datetime import timedelta
from types import SimpleNamespace
from typing import Any

from casewright.runtime.model_calls.decisions import ModelAnswer
from casewright.runtime.patching import Function


def _headers(answer: ModelAnswer) -> dict[str, str]:
    return {"content-type": answer.content_type, "content-length": str(len(answer.body))}


def _on_the_wire(answer: ModelAnswer) -> bytes:
    from http.client import responses

    lines = [f"HTTP/1.1 {answer.status} {responses.get(answer.status, '')}"]
    lines += (f"{name}: {value}" for name, value in _headers(answer).items())
    return "\r\n".join([*lines, "connection: close", "", ""]).encode() + answer.body


def _urllib3_response(answer: ModelAnswer) -> Any:
    body, headers = io.BytesIO(answer.body), _headers(answer)
    return sys.modules["urllib3"].HTTPResponse(body, headers, answer.status, preload_content=False)


def httpx_of(request: Any) -> Any:
    """Return the library that made a request, which may be httpx or its fork."""
    return sys.modules[type(request).__mro__[-2].__module__.partition(".")[0]]


def for_httpx(answer: ModelAnswer, request: Any) -> Any:
    httpx = httpx_of(request)
    stream = httpx.ByteStream(answer.body)
    response = httpx.Response(answer.status, headers=_headers(answer), stream=stream)
    response.request, response.elapsed = request, timedelta()
    return response


def for_requests(answer: ModelAnswer, adapter: Any, request: Any) -> Any:
    return adapter.build_response(request, _urllib3_response(answer))


def for_urllib(answer: ModelAnswer, request: Any) -> Any:
    from http.client import HTTPResponse

    file = io.BufferedReader(io.BytesIO(_on_the_wire(answer)))
    connection: Any = SimpleNamespace(makefile=lambda mode: file)
    response: Any = HTTPResponse(connection)
    response.begin()
    response.url, response.msg = request.full_url, response.reason
    return response


def for_botocore(answer: ModelAnswer, request: Any) -> Any:
    headers, raw = _headers(answer), _urllib3_response(answer)
    return sys.modules["botocore.awsrequest"].AWSResponse(request.url, answer.status, headers, raw)


async def for_aiohttp(
    answer: ModelAnswer, send: Function, method: Any, url: Any, raise_for_status: Any
) -> Any:
    """Have aiohttp parse the answer itself, since its responses cannot be made in another way."""
    import asyncio

    aiohttp: Any = sys.modules["aiohttp"]

    class Discarding(asyncio.Transport):
        def is_closing(self) -> bool:
            return False

        def write(self, *data: Any) -> None:
            pass

        writelines = close = abort = write  # type: ignore[assignment]
        pause_reading = resume_reading = write

    class Answering(aiohttp.BaseConnector):  # type: ignore[misc]
        async def _create_connection(self, *args: Any, **kwargs: Any) -> Any:
            protocol = self._factory()
            protocol.connection_made(Discarding())
            protocol.data_received(_on_the_wire(answer))  # It waits for the request.
            return protocol

    connector = Answering(force_close=True)
    session = aiohttp.ClientSession(connector=connector, read_bufsize=len(answer.body) + 1)
    try:
        return await send(session, method, url, raise_for_status=raise_for_status)
    finally:
        session.detach()
