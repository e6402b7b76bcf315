"""An MCP server over stdio that passes each message on to the gateway."""

from __future__ import annotations

import http.client
import json
import os
import sys
import threading
from contextlib import closing
from typing import Any
from urllib.parse import quote, urlsplit

from casewright.errors import CasewrightError
from casewright.runtime.values import parse_json, value_at

_HEADERS = {"content-type": "application/json", "accept": "application/json, text/event-stream"}
_INTERNAL_ERROR = -32603


def serve_mcp_stdio(name: str) -> None:
    """Serve the trial's MCP server `name` on stdin and stdout, until stdin ends."""
    gateway = urlsplit(os.environ.get("CASEWRIGHT_GATEWAY", ""))
    if gateway.hostname != "127.0.0.1":
        hint = "it works only in a trial, and most MCP clients must be told to pass the variable on"
        raise CasewrightError("CASEWRIGHT_GATEWAY does not hold the gateway's address", hint)
    path, lock = f"{gateway.path}/mcp/{quote(name, safe='')}", threading.Lock()

    def relay(line: bytes) -> None:
        reply = _post(gateway.netloc, path, line)
        if reply is not None:
            with lock:
                sys.stdout.buffer.write(json.dumps(reply).encode() + b"\n")
                sys.stdout.buffer.flush()

    for line in filter(bytes.strip, sys.stdin.buffer):
        threading.Thread(target=relay, args=(line,)).start()  # Calls may run side by side.


def _post(host: str, path: str, line: bytes) -> Any:
    """Return the reply to a request, and `None` for a notification."""
    try:
        with closing(http.client.HTTPConnection(host)) as connection:
            connection.request("POST", path, line, _HEADERS)
            reply = parse_json(connection.getresponse().read())
        why = value_at(reply, "error.message", "the gateway sent no answer")
    except (OSError, http.client.HTTPException) as error:
        reply, why = None, f"the gateway cannot be reached ({type(error).__name__})"
    if (id := value_at(parse_json(line), "id")) is None:
        return None
    if value_at(reply, "id") == id:
        return reply
    return {"jsonrpc": "2.0", "id": id, "error": {"code": _INTERNAL_ERROR, "message": why}}
