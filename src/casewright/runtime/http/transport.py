"""Getting one turn to an HTTP agent and back, and deciding whose fault it is if that fails."""

from __future__ import annotations

import time
from http.cookiejar import CookieJar
from typing import Any

import httpx

from casewright.limits import MAX_TRACE_BYTES, MB
from casewright.runtime.backoff import backoff_s, read_retry_after
from casewright.runtime.events import BackingOff, Event
from casewright.runtime.http import envelope
from casewright.runtime.http.gateway_trial import GatewayTrial
from casewright.runtime.http.reply import BadReply, failure
from casewright.runtime.http.secrets import Secrets
from casewright.runtime.intercept.recorder import Recorder, Undecided, unrecorded

_LONGEST_WAIT_S = 60
_BUSY = (429, 502, 503, 504, 529)
_HINTS = {
    401: "check the credentials in `headers`",
    403: "check the credentials in `headers`",
    404: "check the path in `url`",
    405: "check the path in `url`, which must take a POST",
    407: "check the proxy's credentials",
}


class Endpoint:
    def __init__(self, options: dict[str, Any], timeout_s: float) -> None:
        self.secrets = Secrets(options["url"], options["headers"])
        self._token = envelope.shared_token()
        self._retries, self._idempotent = options["retries"], options["idempotent"]
        # The runner keeps the trial's time. Reading gives up later, only to free the thread.
        self._timeout = httpx.Timeout(timeout_s + 5, connect=min(10, timeout_s / 2))
        self._tls = httpx.create_ssl_context()
        accept = {"accept": "text/event-stream"} if options["format"] == "events" else {}
        self._headers = httpx.Headers(
            {"content-type": "application/json", "accept-encoding": "identity", **accept}
        )
        self._headers.update(self.secrets.headers)

    def client(self, cookies: CookieJar) -> httpx.Client:
        """Make a turn's own client, so that no pool limits concurrency or goes stale."""
        return httpx.Client(
            headers=self._headers, cookies=cookies, timeout=self._timeout, verify=self._tls
        )

    def has_middleware(self, client: httpx.Client, recorder: Recorder) -> bool:
        """Ask with OPTIONS, which runs no agent. Raise if the case needs it and it is absent."""
        why = f"{envelope.TOKEN_VARIABLE} is not set here"
        if self._token:
            hello = {envelope.HEADER: envelope.HELLO}
            response = self._send(client, recorder, "OPTIONS", b"", hello)
            if response.headers.get(envelope.HEADER) == envelope.PROTOCOL:
                return True
            if envelope.HEADER in response.headers:
                raise Undecided("the server has another casewright; install the same on both sides")
            why = f"the server did not acknowledge it (OPTIONS gave {response.status_code})"
        calls = recorder.environment.model_calls
        for_model = calls and calls.mode == "replay" and "replays its model calls"
        if need := recorder.environment.needs or for_model:
            raise Undecided(
                f"this case {need}, which needs the middleware, and {why}; wrap the app in "
                f"casewright.middleware and set {envelope.TOKEN_VARIABLE} on both sides"
            )
        return False

    def require_gateway_client(self, client: httpx.Client, recorder: Recorder) -> None:
        """Raise unless the server says that it will use the gateway, or its real tools may run."""
        why = f"{envelope.TOKEN_VARIABLE} is not set here"
        if self._token:
            hello = {envelope.HEADER: envelope.HELLO}
            response = self._send(client, recorder, "OPTIONS", b"", hello)
            if (answer := response.headers.get(envelope.HEADER)) == envelope.GATEWAY:
                return
            if answer:
                raise Undecided("the server has casewright's Python middleware, so drop `gateway`")
            why = f"the server did not acknowledge it (OPTIONS gave {response.status_code})"
        raise Undecided(
            f"the agent has a `gateway`, and {why}; put the `middleware` of casewright.mjs in "
            f"front of the endpoint, and set {envelope.TOKEN_VARIABLE} on both sides"
        )

    def post(
        self,
        client: httpx.Client,
        recorder: Recorder,
        body: bytes,
        sealed: bool,
        gateway: GatewayTrial | None = None,
    ) -> tuple[httpx.Response, dict[str, Any]]:
        """Send a turn, with retries. Return the last response and what the middleware saw."""
        retries, calls = 0, gateway and gateway.calls
        while True:
            if sealed:
                response, seen = self._post_sealed(client, recorder, body)
            elif gateway:
                response, seen = self._post_with_gateway(client, recorder, body, gateway.url), {}
            else:
                response, seen = self._send(client, recorder, "POST", body, {}), {}
            # A request that reached a tool or a model is never repeated.
            has_acted = seen.get("events") or (gateway and gateway.calls != calls)
            if retries == self._retries or has_acted or not self._may_repeat(response):
                return response, seen
            retries += 1
            asked_s = read_retry_after(response.headers)
            wait_s = backoff_s(retries, longest_s=8, retry_after_s=asked_s)
            if wait_s > _LONGEST_WAIT_S:
                return response, seen
            recorder.exclude_wait(wait_s)
            time.sleep(wait_s)

    def _may_repeat(self, response: httpx.Response) -> bool:
        """Return whether a retry is safe. A gateway's error may come after the agent has acted."""
        status = response.status_code
        turned_away = status == 429 or (status == 503 and "retry-after" in response.headers)
        return turned_away or (self._idempotent and status in _BUSY)

    def _post_with_gateway(
        self, client: httpx.Client, recorder: Recorder, body: bytes, url: str
    ) -> httpx.Response:
        headers = {envelope.HEADER: self._token, f"{envelope.HEADER}-gateway": url}
        if now := recorder.environment.now:
            headers[f"{envelope.HEADER}-now"] = now.isoformat()
        response = self._send(client, recorder, "POST", body, headers)
        if response.status_code == 412:
            raise Undecided(f"the server refused the gateway: {response.text}")
        return response

    def _post_sealed(
        self, client: httpx.Client, recorder: Recorder, body: bytes
    ) -> tuple[httpx.Response, dict[str, Any]]:
        note = {
            "content_type": self._headers["content-type"],
            "environment": recorder.environment.to_wire(),
            "forbidden": recorder.notes.get("forbidden", []),
        }
        headers = {envelope.HEADER: self._token, "content-type": envelope.CONTENT_TYPE}
        outer = self._send(client, recorder, "POST", envelope.seal(note, body), headers)
        if envelope.HEADER not in outer.headers:
            if outer.status_code in (*_BUSY, *_HINTS):  # From a gateway in front of it.
                return outer, {}
            raise Undecided(
                f"the middleware did not answer the POST, which got {outer.status_code}"
            )
        if outer.status_code != 200:
            raise Undecided(f"the middleware refused the request: {outer.text}")
        seen, content = envelope.unseal(outer.content)
        sent = [(name, value.encode("latin-1")) for name, value in seen["headers"]]
        inner = httpx.Response(seen["status"], headers=sent, content=content, request=outer.request)
        client.cookies.extract_cookies(inner)
        return inner, seen

    def _send(
        self, client: httpx.Client, recorder: Recorder, method: str, body: bytes, headers: Any
    ) -> httpx.Response:
        if recorder.abandoned:
            raise BadReply("the trial has timed out")
        try:
            # Unrecorded, since an endpoint may have the address and the shape of a model's.
            sending = client.stream(method, self.secrets.url, content=body, headers=headers)
            with unrecorded(), sending as response:
                content = bytearray()
                for piece in response.iter_bytes():
                    content += piece
                    if response.headers.get(envelope.HEADER) == envelope.PROTOCOL:
                        for sent in envelope.take_early_lines(content):
                            _pass_on(Event.from_wire(self.secrets.hide(sent)), recorder)
                    if len(content) > MAX_TRACE_BYTES or recorder.abandoned:
                        raise BadReply(f"the reply is larger than {MAX_TRACE_BYTES // MB} MB")
        except (httpx.ConnectError, httpx.ConnectTimeout, httpx.ProxyError) as error:
            hint = "start the server, or check `url`"
            raise Undecided(f"could not connect to the endpoint ({error}); {hint}") from None
        except httpx.RequestError as error:
            raise BadReply(f"the reply broke off ({type(error).__name__}: {error})") from None
        kept = [pair for pair in response.headers.raw if pair[0].lower() != b"content-encoding"]
        return httpx.Response(
            response.status_code, headers=kept, content=bytes(content), request=response.request
        )


def _pass_on(event: Event, recorder: Recorder) -> None:
    if isinstance(event, BackingOff):
        recorder.exclude_wait(event.seconds)
    else:
        recorder.emit(event)


def require_success(response: httpx.Response) -> None:
    """Raise for any status but 2xx: `Undecided` unless the agent is to blame."""
    status = response.status_code
    answered = f"the endpoint answered {status} {response.reason_phrase}".strip()
    if status in _HINTS:
        raise Undecided(f"{answered}; {_HINTS[status]}")
    if status in _BUSY:
        hint = "lower `concurrency`, or try again later"
        if status != 429:
            hint = (
                "check that it is up; if a request can safely be repeated, set `idempotent: true`"
            )
        raise Undecided(f"{answered}; {hint}")
    if 300 <= status < 400:
        target = response.headers.get("location", "").partition("?")[0]
        raise Undecided(f"{answered}, to {target}; redirects are not followed, so correct `url`")
    if not response.is_success:
        raise failure(f"{answered}, where 200 was expected: {response.text}".removesuffix(": "))
