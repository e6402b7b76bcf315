"""Who may talk to the studio: the browser that was given its address, and no other page in it."""

from __future__ import annotations

from dataclasses import dataclass, field
from secrets import compare_digest, token_urlsafe

from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import PlainTextResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

_COOKIE = "casewright"
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
        "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
}


@dataclass(frozen=True)
class Access:
    """The secrets of one launch."""

    port: int
    token: str = field(default_factory=lambda: token_urlsafe(24))
    #: Cookies ignore ports, so ours is scoped to a path that no other local server could guess.
    prefix: str = field(default_factory=lambda: f"/{token_urlsafe(9)}")
    session: str = field(default_factory=lambda: token_urlsafe(24))

    @property
    def address(self) -> str:
        return f"http://127.0.0.1:{self.port}/?token={self.token}"

    @property
    def hosts(self) -> set[str]:
        port = "" if self.port == 80 else f":{self.port}"
        return {f"127.0.0.1{port}", f"localhost{port}"}


class Guards:
    def __init__(self, app: ASGIApp, access: Access) -> None:
        self.app, self.access = app, access

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                headers.update(_HEADERS)
                headers.setdefault("Cache-Control", "no-store")
            await send(message)

        if scope["type"] == "lifespan":
            await self.app(scope, receive, send)
        elif scope["type"] == "http":
            answer = self._intercept(Request(scope)) or self.app
            await answer(scope, receive, send_with_headers)

    def _intercept(self, request: Request) -> Response | None:
        """Refuse a request, or trade its token for a cookie. Return `None` to let it through."""
        access, host, path = self.access, request.headers.get("host"), request.scope["path"]
        if host not in access.hosts:
            return PlainTextResponse("The studio answers only at 127.0.0.1 and localhost.", 421)
        reads = request.method in ("GET", "HEAD")
        if not reads and request.headers.get("origin") != f"http://{host}":
            return PlainTextResponse("Only the studio's own pages may change anything.", 403)
        if reads and path == "/" and _same(request.query_params.get("token"), access.token):
            welcome = RedirectResponse(f"{access.prefix}/", 303)
            welcome.set_cookie(
                _COOKIE, access.session, path=access.prefix, httponly=True, samesite="strict"
            )
            return welcome
        is_inside = path.startswith(f"{access.prefix}/")
        if is_inside and _same(request.cookies.get(_COOKIE), access.session):
            return None
        text = "Open the address that `casewright studio` printed. It changes at each start."
        return PlainTextResponse(text, 403)


def _same(given: str | None, secret: str) -> bool:
    return compare_digest((given or "").encode(errors="replace"), secret.encode())
