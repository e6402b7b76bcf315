"""A proxy on loopback that refuses requests to a model, and passes all others on unchanged.

Under `replay`, processes that casewright cannot hook are pointed at it. It never opens TLS, so it
knows an encrypted request by its host alone.
"""

from __future__ import annotations

import os
import re
import socket
import threading
from collections.abc import Callable, Mapping
from contextlib import suppress
from http.server import BaseHTTPRequestHandler
from socketserver import TCPServer
from typing import Any
from urllib.parse import SplitResult, urlsplit

from casewright.runtime.model_calls.decisions import ModelRefusal
from casewright.runtime.model_calls.endpoints import endpoint_of, may_be_for_model

_PIECE = 65536
_OWN_HEADERS = ("connection", "proxy-connection")


class ModelFilter(TCPServer):
    request_queue_size = 128

    def __init__(
        self, refuse: Callable[[], ModelRefusal], hosts: str, proxies: Mapping[str, str], own: str
    ) -> None:
        """Start listening.

        `refuse` is called for each request to a model. `hosts` matches the `HOST:PORT` of models.
        `proxies` are the user's, by scheme. Addresses that start with `own` are never refused.
        """
        super().__init__(("127.0.0.1", 0), _Handler)
        self.refuse, self.hosts, self.proxies, self.own = refuse, hosts, proxies, own
        self.address = f"127.0.0.1:{self.server_address[1]}"
        #: Every request under this is refused.
        self.refusing_url = f"http://{self.address}/{os.urandom(16).hex()}"
        _start(self._serve)

    def _serve(self) -> None:
        with suppress(OSError):
            while True:
                _start(self._handle, *self.get_request())

    def _handle(self, connection: socket.socket, client: Any) -> None:
        # A connection that is dropped tells the client that the server could not be reached.
        with connection, suppress(OSError, ValueError):
            self.finish_request(connection, client)

    def close(self) -> None:
        with suppress(OSError):
            self.socket.shutdown(socket.SHUT_RDWR)
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    server: ModelFilter

    def __getattr__(self, name: str) -> Any:
        if not name.startswith("do_"):
            raise AttributeError(name)
        return self._request

    def do_CONNECT(self) -> None:
        if re.fullmatch(self.server.hosts, self.path.lower()):
            return self._refuse()
        target = urlsplit(f"https://{self.path}")
        proxy = self._proxy_for(target)
        with _connect(proxy or target) as server:
            if proxy:
                server.sendall(self._head(self.path, is_proxied=True))
            else:
                self.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
            return self._relay(server, says_close=False)

    def _request(self) -> None:
        is_direct = self.path.startswith("/")
        url = f"http://{self.server.address}{self.path}" if is_direct else self.path
        is_refused = url.startswith(self.server.refusing_url)
        if is_direct and not is_refused:
            return self.send_error(404)
        is_own, body = bool(self.server.own) and url.startswith(self.server.own), b""
        if is_refused or (not is_own and may_be_for_model(url)):
            body = self.rfile.read(int(self.headers.get("content-length", 0)))
            if is_refused or endpoint_of(self.command, url, body):
                return self._refuse()
        target = urlsplit(url)
        proxy = self._proxy_for(target)
        path = url if proxy else url.partition(target.netloc)[2] or "/"
        with _connect(proxy or target) as server:
            server.sendall(self._head(path, is_proxied=bool(proxy)) + body)
            return self._relay(server, says_close="upgrade" not in self.headers)

    def _refuse(self) -> None:
        refusal = self.server.refuse()
        self.send_response(refusal.status)
        self.send_header("content-type", refusal.content_type)
        self.end_headers()
        self.wfile.write(refusal.body)

    def _proxy_for(self, target: SplitResult) -> SplitResult | None:
        from urllib.request import proxy_bypass_environment  # type: ignore[attr-defined]

        proxies = self.server.proxies
        proxy = proxies.get(target.scheme)
        if not proxy or target.hostname == "127.0.0.1":
            return None
        return None if proxy_bypass_environment(target.netloc, proxies) else urlsplit(proxy)

    def _head(self, path: str, is_proxied: bool) -> bytes:
        """Return the request's line and headers. A connection carries one, so each is looked at."""
        dropped = _OWN_HEADERS if is_proxied else (*_OWN_HEADERS, "proxy-authorization")
        lines = [f"{self.command} {path} {self.request_version}"]
        lines += (f"{k}: {v}" for k, v in self.headers.items() if k.lower() not in dropped)
        if self.command != "CONNECT":
            lines.append(f"Connection: {'Upgrade' if 'upgrade' in self.headers else 'close'}")
        return "\r\n".join([*lines, "", ""]).encode("latin-1")

    def _relay(self, server: socket.socket, says_close: bool) -> None:
        def send_on() -> None:
            with suppress(OSError, ValueError):
                while piece := self.rfile.read1(_PIECE):
                    server.sendall(piece)
                server.shutdown(socket.SHUT_WR)

        _start(send_on)
        try:
            with server.makefile("rb") as reply:
                if says_close and (status := reply.readline(_PIECE)):
                    self.wfile.write(status + b"Connection: close\r\n")
                while piece := reply.read1(_PIECE):
                    self.wfile.write(piece)
        finally:
            self.connection.shutdown(socket.SHUT_RDWR)

    def log_message(self, *args: Any) -> None:
        pass


def _connect(address: SplitResult) -> socket.socket:
    return socket.create_connection((address.hostname, address.port or 80))


def _start(function: Callable[..., None], *args: Any) -> None:
    threading.Thread(None, function, "casewright", args, daemon=True).start()
