"""What the runner and `casewright.middleware` say to each other.

An OPTIONS request finds out whether the middleware is there. Each turn then travels in an
envelope: a line of JSON, followed by the endpoint's own body. The request's line holds the
environment and its progress, so the server keeps nothing and may have many processes.

A reply's envelope may come after lines that each hold one event, as a JSON list. These tell the
runner how the model calls stand and which tools were called, in case the turn times out.
"""

from __future__ import annotations

import json
import os
from collections.abc import Iterator
from typing import Any

from casewright.errors import CasewrightError
from casewright.runtime.events import Event

TOKEN_VARIABLE = "CASEWRIGHT_MIDDLEWARE_TOKEN"
#: In a request, `HELLO` or the token. In a reply, `PROTOCOL`.
HEADER = "x-casewright"
HELLO = "hello"
PROTOCOL = "2"
#: What a server that uses the gateway replies in place of `PROTOCOL`. Its turns have no envelope.
GATEWAY = "gateway"
CONTENT_TYPE = "application/x-casewright"


def shared_token() -> str:
    """Return the secret that both sides share, which is empty if the middleware is off."""
    token = os.environ.get(TOKEN_VARIABLE, "").strip()
    if token and not (len(token) >= 16 and token.isascii() and token.isprintable()):
        hint = "make one with `openssl rand -hex 16`"
        raise CasewrightError(f"{TOKEN_VARIABLE} must be 16 or more ASCII characters", hint)
    return token


def seal(note: dict[str, Any], body: bytes) -> bytes:
    return json.dumps(note).encode() + b"\n" + body


def early_line(event: Event) -> bytes:
    return json.dumps(event.to_wire()).encode() + b"\n"


def take_early_lines(content: bytearray) -> Iterator[list[Any]]:
    """Remove the whole lines of events from the start of a reply, and yield them."""
    while content.startswith(b"[") and (end := content.find(b"\n")) > 0:
        yield json.loads(content[:end])
        del content[: end + 1]


def unseal(envelope: bytes) -> tuple[dict[str, Any], bytes]:
    note, _, body = envelope.partition(b"\n")
    return json.loads(note), body
