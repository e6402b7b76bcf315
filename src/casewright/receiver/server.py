"""Starting and stopping the receiver."""

from __future__ import annotations

import logging
import os
import socket
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from ipaddress import IPv4Address, IPv6Address
from pathlib import Path
from typing import Any

from casewright.errors import Advice, CasewrightError, missing_extra
from casewright.files.text import PathLike
from casewright.receiver.access import allowed_address, read_token
from casewright.receiver.writer import GroupWriter, Received
from casewright.trace_store.store import Retention, TraceStore

_log = logging.getLogger("casewright")
_GRACE_S = 5
_PACKAGES = ("google", "grpc", "opentelemetry", "starlette", "uvicorn")


@dataclass(frozen=True)
class Receiver:
    """A receiver that is listening."""

    #: The values of `OTEL_EXPORTER_OTLP_ENDPOINT` for each protocol.
    url: str
    grpc_url: str
    folder: Path
    retention: Retention
    received: Received


@contextmanager
def collect(
    to: PathLike | None = None,
    *,
    port: int = 4318,
    grpc_port: int | None = None,
    host: str = "127.0.0.1",
    keep_days: float | None = None,
    max_mb: float | None = None,
    notify: Callable[[str], object] = _log.warning,
) -> Iterator[Receiver]:
    """Receive OTLP and users' feedback into a trace store, while the `with` block lasts.

    gRPC takes the port below `port`, unless it is given one. Port 0 is any free port. A `host`
    other than loopback needs `CASEWRIGHT_COLLECT_TOKEN`. `notify` is told what was refused.
    """
    try:
        import uvicorn

        from casewright.receiver.grpc_server import make_grpc_server
        from casewright.receiver.http import ReceiverApp
    except ModuleNotFoundError as error:
        if (error.name or "").partition(".")[0] not in _PACKAGES:
            raise
        raise missing_extra("receiving OTLP", "collect") from None
    token = read_token()
    address = allowed_address(host, token)
    name = f"[{address}]" if address.version == 6 else str(address)
    with ExitStack() as stack:
        listener = stack.enter_context(_listen(address, port, "port"))
        grpc_port = _choose_grpc_port(address, port, grpc_port, notify)
        store = stack.enter_context(TraceStore(to, create=True))
        retention = store.retention(keep_days, max_mb)
        writer = GroupWriter(store, notify)
        stack.callback(writer.close)

        grpc_server = make_grpc_server(writer, token)
        try:
            grpc_port = grpc_server.add_insecure_port(f"{name}:{grpc_port}")
        except RuntimeError:
            raise _cannot_listen(grpc_port, "it is taken", "grpc_port") from None
        grpc_server.start()
        stack.callback(lambda: grpc_server.stop(_GRACE_S).wait())

        config = uvicorn.Config(
            ReceiverApp(writer, token),
            lifespan="off",
            ws="none",
            log_config=None,
            access_log=False,
            proxy_headers=False,
            server_header=False,
            timeout_keep_alive=120,
            timeout_graceful_shutdown=_GRACE_S,
        )
        url = f"http://{name}:{listener.getsockname()[1]}"
        stack.enter_context(_serving(uvicorn.Server(config), listener))
        yield Receiver(url, f"http://{name}:{grpc_port}", store.folder, retention, writer.received)


@contextmanager
def _serving(server: Any, listener: socket.socket) -> Iterator[None]:
    thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
    thread.start()
    try:
        yield
    finally:
        server.should_exit = True
        thread.join()


def _choose_grpc_port(
    address: IPv4Address | IPv6Address,
    port: int,
    given: int | None,
    notify: Callable[[str], object],
) -> int:
    """Try the port first, because gRPC does not say why it cannot have one."""
    wanted = max(port - 1, 0) if given is None else given
    try:
        _listen(address, wanted, "grpc_port").close()
    except CasewrightError as error:
        if given is not None:
            raise
        notify(f"gRPC takes a free port, as it {error.problems[0].message}")
        return 0
    return wanted


def _listen(address: IPv4Address | IPv6Address, port: int, option: str) -> socket.socket:
    family = socket.AF_INET6 if address.version == 6 else socket.AF_INET
    if not 0 <= port <= 65535:
        raise _cannot_listen(port, "there is no such port", option)
    try:
        listener = socket.create_server((str(address), port), family=family)
    except OSError as error:
        raise _cannot_listen(port, os.strerror(error.errno or 0), option) from None
    # Headers and body are sent apart, and the second would wait 40 ms for an acknowledgement.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def _cannot_listen(port: int, why: str, option: str) -> CasewrightError:
    hint = Advice("choose another with {}", **{option: ...})
    return CasewrightError(f"cannot listen on port {port}: {why}", hint)
