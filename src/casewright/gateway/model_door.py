"""The gateway's door for models: a base URL that replays a request, or streams it through."""

from __future__ import annotations

import asyncio
import re
from collections.abc import Mapping
from functools import cached_property
from http.cookiejar import CookieJar, DefaultCookiePolicy
from urllib.parse import unquote

import httpx
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.types import Send

from casewright.gateway.providers import base_url_of, upstream_url
from casewright.gateway.trial import Refusal, RemoteTrial
from casewright.limits import MAX_TRACE_BYTES, MB
from casewright.runtime.model_calls.call import WatchedCall
from casewright.runtime.model_calls.decisions import ModelAnswer
from casewright.runtime.model_calls.request import ModelRequest, model_request

_CONNECT_TIMEOUT_S = 10
#: Every provider's request gives a tool's name under this key.
_NAME = re.compile(rb'"name"\s*:\s*"([^"]+)"')
_KEY_HEADERS = ("authorization", "x-api-key", "x-goog-api-key", "api-key")
#: Headers that describe one connection or one encoding of a body.
_NOT_PASSED = frozenset(
    {
        *(b"host", b"connection", b"keep-alive", b"transfer-encoding", b"te", b"upgrade"),
        *(b"expect", b"content-length", b"accept-encoding", b"proxy-authorization"),
    }
)
#: Also, the body is passed on decoded, and a redirect would lead the agent round the gateway.
_NOT_RETURNED = _NOT_PASSED | {b"content-encoding", b"date", b"location"}


class _ProxiedCall(WatchedCall):
    """A request that is followed for the trace's steps and outages, and for the recording."""

    def __init__(self, trial: RemoteTrial, method: str, url: str, body: bytes) -> None:
        request = model_request(method, url, body, wrapped=False)
        recorders = [trial.recorder] if request else []
        super().__init__(request or ModelRequest(0, billed=False), recorders, recorders)
        self._trial, self._request_body = trial, body

    def close(self) -> None:
        super().close()
        if self.reply.tools:
            names = _NAME.findall(self._request_body)
            self._trial.note_asked(self.reply.tools, {n.decode(errors="replace") for n in names})


class ModelDoor:
    def __init__(self, named: Mapping[str, str]) -> None:
        self._base_urls = {provider: base_url_of(provider, url) for provider, url in named.items()}

    @cached_property
    def _client(self) -> httpx.AsyncClient:
        return httpx.AsyncClient(
            timeout=httpx.Timeout(None, connect=_CONNECT_TIMEOUT_S),  # Each trial has its own.
            limits=httpx.Limits(max_connections=None),
            cookies=CookieJar(DefaultCookiePolicy(allowed_domains=[])),  # Trials share it.
        )

    async def close(self) -> None:
        if "_client" in vars(self):
            await self._client.aclose()

    async def serve(
        self,
        trial: RemoteTrial,
        provider: str,
        path: str,
        request: Request,
        body: bytes,
        send: Send,
    ) -> None:
        url, method = self._url_for(provider, path), request.method
        for name in _KEY_HEADERS:
            trial.keep_secret(request.headers.get(name, "").rpartition(" ")[2], f"[{name}]")
        trial.keep_secret(request.query_params.get("key", ""), "[key]")
        trial.calls += 1
        calls = trial.recorder.environment.model_calls
        if calls and request.headers.get("content-encoding", "identity") != "identity":
            raise Refusal("a compressed request to a model cannot be matched; turn that off")
        decision = calls.decide(method, url, body) if calls else None
        if decision is None and calls and calls.mode == "replay":
            raise Refusal(
                f"replay has no answer for {method} /{path[:80]}, which is not a call to a model; "
                "make that request in a tool, or use `--model-calls reuse`"
            )
        trial.saw_model |= bool(decision or model_request(method, url, body, wrapped=False))
        call = trial.context.copy().run(_ProxiedCall, trial, method, url, body)
        if isinstance(decision, ModelAnswer):
            call.answered(decision.status, decision.content_type)
            call.feed(decision.body)
            call.close()
            headers = {"content-type": decision.content_type, "x-should-retry": "false"}
            reply = Response(decision.body, decision.status, headers)
            return await reply(request.scope, request.receive, send)
        call.forwarding = decision
        query = request.scope["query_string"].decode("latin-1")
        outgoing = httpx.Request(
            method,
            f"{url}?{query}" if query else url,
            headers=[pair for pair in request.headers.raw if pair[0] not in _NOT_PASSED],
            content=(decision and decision.body) or body,
            extensions={"timeout": self._client.timeout.as_dict()},
        )
        await self._forward_until_hang_up(outgoing, call, request, send)

    def _url_for(self, provider: str, path: str) -> str:
        if provider not in self._base_urls:
            raise Refusal(
                f"the agent called {provider}, which the suite does not name; add "
                f"`{provider}: default` under `gateway.models`",
                403,
            )
        if ".." in unquote(path).replace("\\", "/").split("/"):
            raise Refusal(f"the agent asked for a path outside the base URL of {provider}", 403)
        return upstream_url(provider, self._base_urls[provider], path)

    async def _forward_until_hang_up(
        self, outgoing: httpx.Request, call: WatchedCall, request: Request, send: Send
    ) -> None:
        """Forward a request, and stop the provider's work if the agent stops listening."""
        forwarding = asyncio.ensure_future(self._forward(outgoing, call, request, send))
        hang_up = asyncio.ensure_future(request.receive())
        try:
            await asyncio.wait([forwarding, hang_up], return_when=asyncio.FIRST_COMPLETED)
        finally:
            hang_up.cancel()
            forwarding.cancel()
            await asyncio.wait([forwarding])
        if not forwarding.cancelled():
            forwarding.result()

    async def _forward(
        self, outgoing: httpx.Request, call: WatchedCall, request: Request, send: Send
    ) -> None:
        try:
            with call.sending():
                response = await self._client.send(outgoing, stream=True)
        except httpx.TransportError as error:
            message = f"the gateway cannot reach the provider: {type(error).__name__}"
            reply = JSONResponse({"error": {"type": "api_error", "message": message}}, 502)
            return await reply(request.scope, request.receive, send)
        try:
            await _pass_on(response, call, send)
        except httpx.RequestError as error:
            call.raised(error)  # To return now breaks the agent's connection off too.
        finally:
            await response.aclose()


async def _pass_on(response: httpx.Response, call: WatchedCall, send: Send) -> None:
    """Send each piece as it arrives, once `call` has seen it."""
    call.answered(response.status_code, response.headers.get("content-type", ""))
    headers = [pair for pair in response.headers.raw if pair[0].lower() not in _NOT_RETURNED]
    await send({"type": "http.response.start", "status": response.status_code, "headers": headers})
    size = 0
    async for piece in response.aiter_bytes():
        if (size := size + len(piece)) > MAX_TRACE_BYTES:
            raise Refusal(f"a model's reply is larger than {MAX_TRACE_BYTES // MB} MB", 413)
        call.feed(piece)
        await send({"type": "http.response.body", "body": piece, "more_body": True})
    call.close()
    await send({"type": "http.response.body"})
