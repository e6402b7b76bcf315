"""Capture, replay and `now` for an agent behind HTTP. For test servers only.

    app = casewright.middleware.ASGIMiddleware(app)
    app.wsgi_app = casewright.middleware.WSGIMiddleware(app.wsgi_app)

Neither does anything unless `CASEWRIGHT_MIDDLEWARE_TOKEN` is set when it is made, and a request
brings the same secret. The app sees its usual request, and answers as usual.

Nothing is imported on a runner's word: a stub can name only a function in `stub_functions`.
"""

from __future__ import annotations

import asyncio
import atexit
import hmac
import io
import logging
import re
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from itertools import chain
from typing import Any

from casewright.errors import CasewrightError
from casewright.limits import MAX_DOCUMENT_BYTES, MAX_TRACE_BYTES, MB
from casewright.runtime.approvals.watch import watch_approvals
from casewright.runtime.containment import work_hooks
from casewright.runtime.containment.trial_end import contained, grace_pauses, require_tools
from casewright.runtime.containment.work import TaskWork
from casewright.runtime.events import (
    BackingOff,
    CallAnnounced,
    CallBegan,
    Event,
    Obstructed,
    ProviderStatus,
    StrayCall,
)
from casewright.runtime.http import envelope
from casewright.runtime.http.middleware_reply import ASGIReply, WSGIReply
from casewright.runtime.intercept import children, holds
from casewright.runtime.intercept.declarations import declared_tools
from casewright.runtime.intercept.environment import Environment
from casewright.runtime.intercept.recorder import Recorder, unrecorded
from casewright.runtime.intercept.stubs import FunctionLoader
from casewright.runtime.model_calls.outage_log import note_error
from casewright.runtime.model_calls.unseen import stopping_children_here
from casewright.runtime.model_replay.calls import ModelCalls
from casewright.runtime.values import describe_error

__all__ = ["ASGIMiddleware", "WSGIMiddleware"]

_Answer = tuple[int, bytes]
_SendEarly = Callable[[bytes], None]
_MALFORMED: _Answer = 400, b"it could not be read; install the same casewright on both sides"
_STRAY = (
    "in the server, a call came from a thread that belongs to no request; "
    "start the thread with contextvars.copy_context().run"
)


class ASGIMiddleware:
    """Wraps an ASGI app, such as FastAPI's or Starlette's. Stubs may name `stub_functions`."""

    def __init__(self, app: Any, *, stub_functions: Iterable[Callable[..., Any]] = ()) -> None:
        self._load = _loader_of(stub_functions)
        self.app = app
        self._token = _activate()

    async def __call__(self, scope: Any, receive: Any, send: Any) -> None:
        if not self._token:
            await self.app(scope, receive, send)
            return
        if scope["type"] == "lifespan":
            with holds.starting_up():
                await self.app(scope, receive, send)
            return
        headers = dict(scope["headers"])
        if scope["type"] != "http" or (given := headers.get(envelope.HEADER.encode())) is None:
            with unrecorded(), holds.other_request():
                await self.app(scope, receive, send)
            return
        answer = _screen_request(self._token, given, headers.get(b"content-length", b"").decode())
        reply = ASGIReply(send)
        await reply.end(*(answer or await self._play(scope, receive, reply.send_early)))

    async def _play(self, scope: Any, receive: Any, send_early: _SendEarly) -> _Answer:
        messages = [await receive()]
        while messages[-1].get("more_body"):
            messages.append(await receive())
        sealed = b"".join(message.get("body", b"") for message in messages)
        if (turn := _TrialRequest.from_envelope(sealed, self._load)) is None:
            return _MALFORMED
        own = {b"content-type": turn.content_type, b"content-length": str(len(turn.body))}
        replaced = {*own, envelope.HEADER.encode()}
        headers = [pair for pair in scope["headers"] if pair[0] not in replaced]
        headers += [(name, value.encode()) for name, value in own.items()]
        unread = [{"type": "http.request", "body": turn.body, "more_body": False}]

        async def app_receive() -> Any:
            return unread.pop() if unread else await receive()

        async def app_send(message: Any) -> None:
            if message["type"] == "http.response.start":
                pairs = message.get("headers", ())
                turn.status = message["status"]
                turn.headers = [(k.decode("latin-1"), v.decode("latin-1")) for k, v in pairs]
            else:
                turn.write(message.get("body", b""))
                await asyncio.sleep(0)  # As a real server would, so that a stream blocks nobody.

        with turn.running(send_early, pause=None):
            await self.app({**scope, "headers": headers, "extensions": {}}, app_receive, app_send)
            # The first pauses give a turn to a consumer that the request has just woken.
            for seconds in chain((0, 0, 0), grace_pauses(turn.recorder)):
                await asyncio.sleep(seconds)
        return turn.answer()


class WSGIMiddleware:
    """Wraps a WSGI app, such as Flask's or Django's. Stubs may name `stub_functions`."""

    def __init__(self, app: Any, *, stub_functions: Iterable[Callable[..., Any]] = ()) -> None:
        self._load = _loader_of(stub_functions)
        self.app = app
        self._token = _activate()

    def __call__(self, environ: dict[str, Any], start_response: Any) -> Any:
        if not self._token:
            return self.app(environ, start_response)
        if (given := environ.pop("HTTP_X_CASEWRIGHT", None)) is None:
            with unrecorded(), holds.other_request():
                body = self.app(environ, start_response)
            return body if isinstance(body, list) else _UnrecordedBody(body)
        answer = _screen_request(
            self._token, given.encode("latin-1"), environ.get("CONTENT_LENGTH", "")
        )
        reply = WSGIReply(start_response)
        return reply.end(*(answer or self._play(environ, reply.send_early)))

    def _play(self, environ: dict[str, Any], send_early: _SendEarly) -> _Answer:
        turn = _TrialRequest.from_envelope(
            environ["wsgi.input"].read(int(environ["CONTENT_LENGTH"])), self._load
        )
        if turn is None:
            return _MALFORMED
        own = {
            "wsgi.input": io.BytesIO(turn.body),
            "CONTENT_LENGTH": str(len(turn.body)),
            "CONTENT_TYPE": turn.content_type,
        }

        def start_response(status: str, headers: Any, exc_info: Any = None) -> Callable[..., None]:
            turn.status, turn.headers = int(status[:3]), list(headers)
            return turn.write

        with turn.running(send_early, time.sleep):
            pieces: Iterable[bytes] = self.app(environ | own, start_response)
            try:
                for piece in pieces:
                    turn.write(piece)
            finally:
                getattr(pieces, "close", lambda: None)()
        return turn.answer()


class _UnrecordedBody:
    """An ordinary request's body, whose code runs after the app has returned it."""

    def __init__(self, body: Iterable[bytes]) -> None:
        self._body = body

    def __iter__(self) -> Iterator[bytes]:
        with unrecorded():
            pieces = iter(self._body)
        while True:
            with unrecorded(), holds.other_request():
                piece = next(pieces, None)
            if piece is None:
                return
            yield piece

    def close(self) -> None:
        with unrecorded():
            getattr(self._body, "close", lambda: None)()


def _activate() -> str:
    """Return the shared secret and, if there is one, start watching threads and child processes."""
    if token := envelope.shared_token():
        work_hooks.install()
        watch = ExitStack()
        watch.enter_context(children.watching())
        atexit.register(watch.close)
    return token


def _loader_of(functions: Iterable[Callable[..., Any]]) -> FunctionLoader:
    """Return what finds a stub's function among these, by its module's last name and its own."""
    allowed = {(f.__module__.rpartition(".")[2], f.__qualname__): f for f in functions}

    def load(reference: str) -> Callable[..., Any]:
        module, _, name = reference.rpartition(":")
        module = re.split(r"[./\\]", module.removesuffix(".py"))[-1]
        if function := allowed.get((module, name)) or allowed.get(("__main__", name)):
            return function
        hint = "pass it to the middleware in `stub_functions`"
        raise CasewrightError("the server does not allow it", hint)

    return load


def _looping_tasks() -> list[Any]:
    try:
        return [task for task in asyncio.all_tasks() if TaskWork(task).repeats()]
    except RuntimeError:  # No loop is running.
        return []


def _screen_request(token: str, given: bytes, length: str) -> _Answer | None:
    """Return the answer to a greeting or a bad request, or `None` if the app is to get it."""
    if given == envelope.HELLO.encode():
        return 200, b""
    if not hmac.compare_digest(given, token.encode()):
        return 403, f"{envelope.TOKEN_VARIABLE} differs from the server's".encode()
    if not length.isdecimal() or int(length) > MAX_DOCUMENT_BYTES:
        return 413, f"it must state a length of at most {MAX_DOCUMENT_BYTES // MB} MB".encode()
    return None


class _TrialRequest:
    """One request of a trial: the app's own request and reply, and all that it did between."""

    def __init__(self, note: dict[str, Any], body: bytes, load: FunctionLoader) -> None:
        self.body, self.content_type = body, str(note["content_type"])
        self.status = 500
        self.headers: list[tuple[str, str]] = []
        self._reply = bytearray()
        self._error: str | None = None
        self._events: list[Event] = []
        self.recorder = Recorder(self._on_event)
        plan = note["environment"].get("model_calls")
        model_calls = ModelCalls(plan) if plan else None
        self.recorder.environment = Environment.from_wire(note["environment"], load, model_calls)
        if self.recorder.environment.approvals:
            watch_approvals(self.recorder)
        self._forbidden = list(note["forbidden"])

    @classmethod
    def from_envelope(cls, sealed: bytes, load: FunctionLoader) -> _TrialRequest | None:
        try:
            return cls(*envelope.unseal(sealed), load)
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
            return None

    @contextmanager
    def running(
        self, send_early: _SendEarly, pause: Callable[[float], None] | None
    ) -> Iterator[None]:
        self._send_early = send_early
        if not self.recorder.environment.withholds_tools:
            holds.end_if_old()
        calls = self.recorder.environment.model_calls
        stopping = stopping_children_here() if calls and calls.mode == "replay" else nullcontext()
        try:
            with stopping, self.recorder.active(), contained(self.recorder, pause):
                try:
                    yield
                finally:
                    if self.recorder.environment.withholds_tools:
                        holds.begin(_looping_tasks())
            require_tools(self._forbidden, self.recorder)
        except Exception as error:
            logging.getLogger(__name__).exception("the app raised during a trial")
            note_error(self.recorder, error)
            self._error = describe_error(error)

    def write(self, piece: bytes) -> None:
        if len(self._reply) + len(piece) > MAX_TRACE_BYTES:
            raise OSError(f"the reply is larger than {MAX_TRACE_BYTES // MB} MB")
        self._reply += piece

    def answer(self) -> _Answer:
        seen = {
            "status": self.status,
            "headers": self.headers,
            "error": self._error,
            "events": [event.to_wire() for event in self._events],
            "has_tools": bool(declared_tools),
            "progress": self.recorder.environment.progress(),
            "outage": self.recorder.outage,
        }
        return 200, envelope.seal(seen, b"" if self._error else bytes(self._reply))

    def _on_event(self, event: Event) -> None:
        if isinstance(event, CallBegan):
            self._send_early(envelope.early_line(CallAnnounced(event.to_wire())))
        # The runner must hear of a fault's delay as it passes, or the trial would time out.
        is_delay = isinstance(event, BackingOff) and self.recorder.environment.faults
        if is_delay or isinstance(event, ProviderStatus):
            self._send_early(envelope.early_line(event))
        else:
            self._events.append(Obstructed(_STRAY, True) if isinstance(event, StrayCall) else event)
