"""Hooks that let a trial see its model calls, whichever SDK or framework makes them.

Each wraps the one method through which an HTTP library sends a request. Outside a trial, and for
a request that is not for a model, a hook only calls that method. No library is imported for this:
one that the agent imports later gets its hook then. A call that is replayed is not sent at all.
The hooks on gRPC, WebSockets and bare connections only stop a model call under `replay`.
"""

from __future__ import annotations

import copy
import functools
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from importlib.machinery import ModuleSpec
from types import MethodType
from typing import TYPE_CHECKING, Any

from casewright.runtime.patching import Function, hooked

if TYPE_CHECKING:
    from casewright.runtime.model_calls.call import WatchedCall

_MARK = "__casewright_hook__"
_BEDROCK_COUNTS = {
    "inputTokens": "input",
    "outputTokens": "output",
    "cacheReadInputTokens": "cache-read-input",
    "cacheWriteInputTokens": "cache-write-input",
}


def _begin(
    method: Any, url: Any, body: Any, read_body: Callable[[], Any] | None = None
) -> WatchedCall | None:
    # Late, since every worker imports this module at start-up.
    from casewright.runtime.model_calls.call import WatchedCall

    return WatchedCall.begin(method, url, body, read_body)


@functools.cache
def _responses() -> Any:
    from casewright.runtime.model_calls import responses

    return responses


def _begin_httpx(request: Any) -> WatchedCall | None:
    def read_body() -> Any:
        is_sync = hasattr(request, "_content") or hasattr(request.stream, "__iter__")
        return request.read() if is_sync else request.stream

    return _begin(request.method, request.url, getattr(request, "_content", None), read_body)


def _to_send(call: WatchedCall, request: Any) -> Any:
    """Return an httpx request, or a twin with the body that is to be sent instead."""
    if not (body := call.forwarding and call.forwarding.body):
        return request
    headers = [pair for pair in request.headers.raw if pair[0].lower() != b"content-length"]
    return type(request)(
        request.method, request.url, headers=headers, content=body, extensions=request.extensions
    )


def _watch_httpx(call: WatchedCall, response: Any) -> Any:
    """Watch `iter_bytes` and `aiter_bytes`, through which every decoded read goes."""
    call.answered(response.status_code, response.headers.get("content-type", ""))
    if hasattr(response, "_content"):
        call.feed(response.content)
        call.close()
        return response
    read, read_async = response.iter_bytes, response.aiter_bytes
    response.iter_bytes = lambda *args, **kw: call.tee(read(*args, **kw))
    response.aiter_bytes = lambda *args, **kw: call.tee_async(read_async(*args, **kw))
    return response


def _httpx(send: Function, client: Any, request: Any, *args: Any, **kwargs: Any) -> Any:
    if (call := _begin_httpx(request)) is None:
        return send(client, request, *args, **kwargs)
    if call.answer:
        return _watch_httpx(call, _responses().for_httpx(call.answer, request))
    with call.sending():
        response = send(client, _to_send(call, request), *args, **kwargs)
    return _watch_httpx(call, response)


async def _httpx_async(send: Function, client: Any, request: Any, *args: Any, **kwargs: Any) -> Any:
    if (call := _begin_httpx(request)) is None:
        return await send(client, request, *args, **kwargs)
    if call.answer:
        return _watch_httpx(call, _responses().for_httpx(call.answer, request))
    with call.sending():
        response = await send(client, _to_send(call, request), *args, **kwargs)
    return _watch_httpx(call, response)


def _requests(send: Function, adapter: Any, request: Any, *args: Any, **kwargs: Any) -> Any:
    if (call := _begin(request.method, request.url, request.body)) is None:
        return send(adapter, request, *args, **kwargs)
    with call.sending():
        if call.answer:
            response = _responses().for_requests(call.answer, adapter, request)
        else:
            response = send(adapter, request, *args, **kwargs)
    call.answered(response.status_code, response.headers.get("content-type", ""))
    read = response.iter_content

    def iter_content(chunk_size: Any = 1, decode_unicode: bool = False) -> Any:
        del response.iter_content  # A second reading is of bytes that were seen.
        pieces = call.tee(read(chunk_size))
        decode = sys.modules["requests.utils"].stream_decode_response_unicode
        return decode(pieces, response) if decode_unicode else pieces

    response.iter_content = iter_content
    return response


def _urllib(send: Function, handler: Any, connection: Any, request: Any, **kwargs: Any) -> Any:
    if (call := _begin(request.get_method(), request.full_url, request.data)) is None:
        return send(handler, connection, request, **kwargs)
    with call.sending():
        try:
            if call.answer:
                response = _responses().for_urllib(call.answer, request)
            else:
                response = send(handler, connection, request, **kwargs)
        except OSError as error:  # A `URLError` holds the network's own.
            if isinstance(reason := getattr(error, "reason", None), OSError):
                call.raised(ConnectionError() if type(reason).__name__ == "gaierror" else reason)
            raise
    call.answered(response.status, response.headers.get("content-type", ""))
    if response.status < 400:
        _watch_reads(call, response)
    else:  # urllib raises next, and the agent may never read why.
        with suppress(OSError):
            call.feed(response.peek() if response.length != 0 else b"")
        call.close()
    return response


def _watch_reads(call: WatchedCall, response: Any) -> None:
    is_reading = False

    def watched(read: Function, *args: Any, **kwargs: Any) -> Any:
        nonlocal is_reading
        if is_reading:  # One way to read may use another.
            return read(*args, **kwargs)
        is_reading = True
        try:
            with call.reading():
                piece = read(*args, **kwargs)
        finally:
            is_reading = False
        call.feed(piece)
        if response.isclosed() or response.length == 0:
            call.close()
        return piece

    for name in ("read", "read1", "readline"):
        setattr(response, name, functools.partial(watched, getattr(response, name)))


async def _aiohttp(
    send: Function, session: Any, method: Any, url: Any, *args: Any, **kwargs: Any
) -> Any:
    if (call := _begin(method, url, kwargs.get("json") or kwargs.get("data"))) is None:
        return await send(session, method, url, *args, **kwargs)
    with call.sending():
        try:
            if call.answer:
                raises = kwargs.get("raise_for_status", session.raise_for_status)
                whole = session._build_url(url)
                response = await _responses().for_aiohttp(call.answer, send, method, whole, raises)
            else:
                response = await send(session, method, url, *args, **kwargs)
        except Exception as error:  # With `raise_for_status`, the status is in the error.
            if isinstance(status := getattr(error, "status", None), int) and status >= 400:
                call.answered(status)
            raise
    call.answered(response.status, response.headers.get("content-type", ""))
    response.content = _WatchedReader(response.content, call)
    return response


class _WatchedReader:
    """Stands in for aiohttp's `StreamReader`, whose methods cannot be replaced."""

    def __init__(self, reader: Any, call: WatchedCall) -> None:
        self._reader, self._call = reader, call

    def __aiter__(self) -> Any:
        return self._call.tee_async(aiter(self._reader))

    def __getattr__(self, name: str) -> Any:
        found = getattr(self._reader, name)
        if name in ("iter_any", "iter_chunked"):
            return lambda *args: self._call.tee_async(found(*args))
        if name in ("read", "readany", "readline", "readuntil", "readexactly"):
            return functools.partial(self._read, found)
        return found

    async def _read(self, read: Function, *args: Any, **kwargs: Any) -> Any:
        with self._call.reading():
            piece = await read(*args, **kwargs)
        self._call.feed(piece)
        if self._reader.at_eof():
            self._call.close()
        return piece


def _botocore(send: Function, endpoint: Any, request: Any, *args: Any, **kwargs: Any) -> Any:
    if (call := _begin(request.method, request.url, request.body)) is None:
        return send(endpoint, request, *args, **kwargs)
    if call.answer:
        endpoint = copy.copy(endpoint)
        endpoint._send = functools.partial(_responses().for_botocore, call.answer)
    with call.sending():
        answer, error = outcome = send(endpoint, request, *args, **kwargs)
    if error:
        call.raised(error)
    else:
        _watch_bedrock(call, *answer)
    return outcome


def _watch_bedrock(call: WatchedCall, response: Any, parsed: dict[str, Any]) -> None:
    call.answered(response.status_code)
    if call.forwarding:
        call.forwarding.content_type = response.headers.get("content-type", "")
    for stream in parsed.values():
        if hasattr(stream, "_event_generator"):
            stream._event_generator = _bedrock_events(call, stream._event_generator)
            return
    call.reply.read(parsed)
    body: Any = parsed.get("body")
    if not hasattr(body, "read"):
        if call.forwarding:
            call.forwarding.feed(response.content)
        call.reply.stopped = True
        call.close()
        return
    # `InvokeModel` leaves its body for the agent to read, and has counts in its headers too.
    for name, header in _BEDROCK_COUNTS.items():
        if (count := response.headers.get(f"x-amzn-bedrock-{header}-token-count", "")).isdecimal():
            call.reply.outer_usage = (
                {"outputTokens": 0} | call.reply.outer_usage | {name: int(count)}
            )
    read_body = body.read

    def read(amt: int | None = None) -> Any:
        with call.reading():
            piece = read_body(amt)
        call.feed(piece)
        if amt is None or (amt and not piece):
            call.close()
        return piece

    body.read = read


def _bedrock_events(call: WatchedCall, events: Iterator[Any]) -> Iterator[Any]:
    from casewright.runtime.event_stream import aws_event, aws_frame

    with call.reading():
        for event in events:
            code = event.headers.get(":exception-type") or event.headers.get(":error-code")
            name = event.headers.get(":event-type", "")
            if call.forwarding and code:
                call.forwarding.fail()
            elif call.forwarding:
                call.forwarding.feed(aws_frame(name, event.payload))
            call.reply.read_event(aws_event(name, code, event.payload))
            if call.reply.over:
                call.close()
            yield event
    call.close()


def _botocore_signing(
    create: Function, endpoint: Any, params: Any, *args: Any, **kwargs: Any
) -> Any:
    """Note a request that is never sent, because there are no credentials to sign it with."""
    from casewright.runtime.model_calls.outages import is_credentials_error
    from casewright.runtime.model_calls.routing import is_never_sent

    if is_never_sent(params.get("url")):
        # With no operation it is not signed, which could fetch credentials over the network.
        request = create(endpoint, params)
        request.stream_output = True
        return request
    try:
        return create(endpoint, params, *args, **kwargs)
    except Exception as error:
        sent = params.get("method"), params.get("url"), params.get("body")
        if is_credentials_error(error) and (call := _begin(*sent)):
            call.raised(error)
        raise


def _stop_if_replaying(transport: str, is_for_model: Callable[[Any], Any]) -> None:
    from casewright.runtime.model_calls import unseen
    from casewright.runtime.model_calls.routing import stop_if_replaying

    stop_if_replaying(transport, lambda: is_for_model(unseen))


def _grpc(call: Function, method: Any, *args: Any, **kwargs: Any) -> Any:
    name = getattr(method, "_method", "")
    _stop_if_replaying("gRPC", lambda unseen: unseen.is_models_grpc_method(name))
    return call(method, *args, **kwargs)


def _websockets(parse: Function, uri: Any, *args: Any, **kwargs: Any) -> None:
    """Both of that library's clients make a `WebSocketURI` before they connect."""
    parse(uri, *args, **kwargs)
    url = f"wss://{uri.host}{uri.path}"
    _stop_if_replaying("a WebSocket", lambda unseen: unseen.is_models_socket(url))


def _websocket_client(connect: Function, socket: Any, url: Any, **options: Any) -> Any:
    _stop_if_replaying("a WebSocket", lambda unseen: unseen.is_models_socket(url))
    return connect(socket, url, **options)


def _bare_http(put: Function, connection: Any, method: Any, url: Any, *args: Any, **kw: Any) -> Any:
    """A request that a hook above has answered never gets here."""
    whole = url if "://" in url[:8] else f"http://{connection._tunnel_host or connection.host}{url}"
    _stop_if_replaying("http.client or urllib3", lambda unseen: unseen.is_for_model(method, whole))
    return put(connection, method, url, *args, **kw)


#: A class, its method, and the hook.
_Hook = tuple[str, str, Any]
# Not `send`: OpenAI's SDK reads replies differently when that has been replaced.
_HTTPX_METHOD = "_send_single_request"
_HTTPX: list[_Hook] = [
    ("Client", _HTTPX_METHOD, _httpx),
    ("AsyncClient", _HTTPX_METHOD, _httpx_async),
]
_GRPC_SHAPES = ("UnaryUnary", "UnaryStream", "StreamUnary", "StreamStream")
#: By module.
_HOOKS: dict[str, list[_Hook]] = {
    "httpx": _HTTPX,
    "httpx2": _HTTPX,
    "requests.adapters": [("HTTPAdapter", "send", _requests)],
    "urllib.request": [("AbstractHTTPHandler", "do_open", _urllib)],
    "aiohttp.client": [("ClientSession", "_request", _aiohttp)],
    "botocore.endpoint": [
        ("Endpoint", "_do_get_response", _botocore),
        ("Endpoint", "create_request", _botocore_signing),
    ],
    "http.client": [("HTTPConnection", "putrequest", _bare_http)],
    "websockets.uri": [("WebSocketURI", "__init__", _websockets)],
    "websocket._core": [("WebSocket", "connect", _websocket_client)],
    "grpc._channel": [
        (f"_{shape}MultiCallable", method, _grpc)
        for shape in (*_GRPC_SHAPES, "SingleThreadedUnaryStream")
        for method in ("__call__", "with_call", "future")
    ],
    "grpc.aio._channel": [(f"{shape}MultiCallable", "__call__", _grpc) for shape in _GRPC_SHAPES],
}


def _marked_hook(method: Function, hook: Function) -> Function:
    """Hook a method, and mark it: another library may replace it between trials."""
    wrapper = hooked(method, hook)
    setattr(wrapper, _MARK, True)
    return wrapper


def _hook_module(name: str, module: Any) -> None:
    for class_name, method_name, hook in _HOOKS[name]:
        with suppress(AttributeError):
            owner = getattr(module, class_name)
            if not hasattr(method := getattr(owner, method_name), _MARK):
                setattr(owner, method_name, _marked_hook(method, hook))


def hook_client(client: Any, *, is_async: bool) -> None:
    """Hook one httpx client, and leave its class as it is."""
    method = getattr(client, _HTTPX_METHOD, None)
    if isinstance(method, MethodType) and not hasattr(method, _MARK):
        hook = _marked_hook(method.__func__, _httpx_async if is_async else _httpx)
        setattr(client, _HTTPX_METHOD, MethodType(hook, client))


def install() -> None:
    """Hook the HTTP libraries of this process, now or as they are imported."""
    if _finder not in sys.meta_path:
        sys.meta_path.insert(0, _finder)
    for name in list(_HOOKS):
        if module := sys.modules.get(name):
            _hook_module(name, module)


def install_others(hooks: dict[str, list[_Hook]]) -> None:
    """Hook the methods of more modules in the same way."""
    _HOOKS.update(hooks)
    install()


class _Finder:
    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        if name not in _HOOKS:
            return None
        for finder in sys.meta_path[sys.meta_path.index(self) + 1 :]:
            if hasattr(finder, "find_spec") and (spec := finder.find_spec(name, path, target)):
                spec.loader = spec.loader and _Loader(spec.loader)  # type: ignore[assignment]
                return spec
        return None


_finder = _Finder()


class _Loader:
    def __init__(self, loader: Any) -> None:
        self._loader = loader

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    def exec_module(self, module: Any) -> None:
        name = module.__spec__.name
        module.__loader__ = module.__spec__.loader = self._loader
        self._loader.exec_module(module)
        _hook_module(name, module)
