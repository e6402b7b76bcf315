"""The receiver's HTTP side: OTLP in protobuf and JSON, and users' feedback."""

from __future__ import annotations

import asyncio
import gzip
import io
import zlib
from collections.abc import Callable
from functools import partial
from http import HTTPStatus

from google.protobuf.json_format import MessageToDict
from opentelemetry.proto.trace.v1.trace_pb2 import Status
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response
from starlette.types import Receive, Scope, Send

from casewright.limits import MAX_EXPORT_BYTES, MAX_FEEDBACK_BYTES
from casewright.receiver.access import NO_TOKEN, is_authorised
from casewright.receiver.feedback import decode_feedback
from casewright.receiver.otlp import SIGNALS, decode_json, decode_protobuf, response_to
from casewright.receiver.requests import (
    DecodedRequest,
    RequestRefused,
    bad_request,
    over_limit,
    unavailable,
)
from casewright.receiver.writer import GroupWriter

_PROTOBUF, _JSON = "application/x-protobuf", "application/json"
_ENCODINGS = ("identity", "gzip", "deflate")
_BODY_TIMEOUT_S = 60
_HEADERS = {
    # Python's exporter drops a batch if the wait is longer than what is left of its ten seconds.
    HTTPStatus.SERVICE_UNAVAILABLE: {"Retry-After": "1"},
    HTTPStatus.UNAUTHORIZED: {"WWW-Authenticate": "Bearer"},
    HTTPStatus.METHOD_NOT_ALLOWED: {"Allow": "POST"},
}


class ReceiverApp:
    """An ASGI application that answers 200 only for what is on disk."""

    def __init__(self, writer: GroupWriter, token: str | None) -> None:
        self._writer, self._token = writer, token

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope, receive)
        media = request.headers.get("content-type", "").partition(";")[0].strip().lower()
        try:
            response = await self._answer(request, media)
        except ClientDisconnect:
            return
        except RequestRefused as refusal:
            if request.method == "POST":  # A reason about feedback may quote it.
                is_feedback = scope["path"].rstrip("/").endswith("feedback")
                why = f"feedback, with status {refusal.status}" if is_feedback else refusal
                self._writer.tell(f"a request was refused: {why}")
            response = _refusal_response(refusal, media)
        await response(scope, receive, send)

    async def _answer(self, request: Request, media: str) -> Response:
        # A browser names the page's origin in every POST, also after DNS rebinding.
        if "origin" in request.headers:
            reason = "a web page may not post here; send it through your own server"
            raise RequestRefused(HTTPStatus.FORBIDDEN, reason)
        if not is_authorised(request.headers.get("authorization", ""), self._token):
            raise RequestRefused(HTTPStatus.UNAUTHORIZED, NO_TOKEN)
        name = _endpoint_of(request)
        accepted = (_PROTOBUF, _JSON) if name in SIGNALS else (_JSON,)
        if media not in accepted:
            reason = f"send `Content-Type: {'` or `'.join(accepted)}`"
            raise RequestRefused(HTTPStatus.UNSUPPORTED_MEDIA_TYPE, reason)
        if not (signal := SIGNALS.get(name)):
            decoded = await self._store(request, decode_feedback, MAX_FEEDBACK_BYTES)
            return JSONResponse({"accepted": decoded.accepted})
        decode = partial(decode_json if media == _JSON else decode_protobuf, signal=signal)
        reply = response_to(await self._store(request, decode, MAX_EXPORT_BYTES), signal)
        if media == _JSON:
            return JSONResponse(MessageToDict(reply))
        return Response(reply.SerializeToString(), media_type=_PROTOBUF)

    async def _store(
        self, request: Request, decode: Callable[[bytes], DecodedRequest], limit: int
    ) -> DecodedRequest:
        encoding = request.headers.get("content-encoding", "").lower() or "identity"
        if encoding not in _ENCODINGS:
            raise RequestRefused(HTTPStatus.UNSUPPORTED_MEDIA_TYPE, "compress with gzip, or not")
        if int(request.headers.get("content-length", 0)) > limit:
            raise over_limit(limit)
        with self._writer.holding() as hold:
            body = await _read_body(request, limit, hold)
            stored = self._writer.submit(lambda: decode(_decompress(body, encoding, limit)))
            return await asyncio.wrap_future(stored)


def _endpoint_of(request: Request) -> str:
    # Vendors' SDKs put a prefix of their own before the standard path.
    _, found, name = str(request.scope["path"]).rstrip("/").rpartition("/v1/")
    if name == "metrics":
        reason = "metrics are not kept; set OTEL_METRICS_EXPORTER=none"
        raise RequestRefused(HTTPStatus.NOT_FOUND, reason)
    if not found or name not in (*SIGNALS, "feedback"):
        raise RequestRefused(HTTPStatus.NOT_FOUND, "post to /v1/traces, /v1/logs or /v1/feedback")
    if request.method != "POST":
        raise RequestRefused(HTTPStatus.METHOD_NOT_ALLOWED, "only POST is taken here")
    return name


async def _read_body(request: Request, limit: int, hold: Callable[[int], None]) -> bytes:
    body = io.BytesIO()
    try:
        async with asyncio.timeout(_BODY_TIMEOUT_S):
            async for chunk in request.stream():
                if body.tell() + len(chunk) > limit:
                    raise over_limit(limit)
                hold(len(chunk))
                body.write(chunk)
    except TimeoutError:
        raise unavailable("the body came too slowly") from None
    return body.getvalue()


def _decompress(body: bytes, encoding: str, limit: int) -> bytes:
    if encoding == "identity":
        return body
    try:
        if encoding == "gzip":
            data, is_whole = gzip.GzipFile(fileobj=io.BytesIO(body)).read(limit + 1), True
        else:
            stream = zlib.decompressobj()
            data, is_whole = stream.decompress(body, limit + 1), stream.eof
    except (OSError, EOFError, zlib.error):
        data, is_whole = b"", False
    if len(data) > limit:
        raise over_limit(limit)
    if not is_whole:
        raise bad_request(f"the body is not whole {encoding} data")
    return data


def _refusal_response(refusal: RequestRefused, media: str) -> Response:
    message = str(refusal).encode(errors="replace").decode()
    headers = _HEADERS.get(refusal.status)
    if media != _PROTOBUF:
        return JSONResponse({"message": message}, refusal.status, headers)
    # A span's status has its message in the same field as `google.rpc.Status`, which OTLP asks for.
    body = Status(message=message).SerializeToString()
    return Response(body, refusal.status, headers, _PROTOBUF)
