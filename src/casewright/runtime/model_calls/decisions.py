"""What is to be done with a request to a model: answer it, refuse it, or send it on."""

from __future__ import annotations

import json
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any


@dataclass
class ModelAnswer:
    """The reply to give the agent, in place of sending its request."""

    status: int
    content_type: str
    body: bytes
    #: The data of the `Step` that the call came to when it was live.
    used: dict[str, Any] = field(default_factory=dict)


class ModelRefusal(ModelAnswer):
    """An error that every provider's SDK shows, and that none of them retries."""

    def __init__(self, message: str) -> None:
        self.message = message
        text = f"casewright: {message}"
        error = {"type": "invalid_request_error", "code": 400, "message": text}
        body = {"type": "error", "error": error, "message": text, "__type": "ValidationException"}
        super().__init__(400, "application/json", json.dumps(body).encode())


class Forwarding:
    """A request that goes to the model. Whoever sends it tells this what comes back."""

    def __init__(self, on_end: Callable[[Forwarding], None], body: bytes | None = None) -> None:
        #: What to send in place of the agent's own body, if anything.
        self.body = body
        #: 0 if no reply came, or if it broke off.
        self.status = 0
        self.content_type = ""
        self.received = bytearray()
        self.elapsed_ms = 0.0
        #: Counts that came in headers, in the words of Bedrock's own.
        self.outer_usage: dict[str, Any] = {}
        self._on_end = [on_end]
        self._began = time.perf_counter()

    def answered(self, status: int, content_type: str) -> None:
        self.status, self.content_type = status, content_type
        self.feed(b"")

    def feed(self, piece: bytes) -> None:
        """Take the next bytes of the reply, with any compression undone."""
        self.received += piece
        self.elapsed_ms = (time.perf_counter() - self._began) * 1000

    def end(self) -> None:
        """Note that the agent will read no more of the reply. Only the first call counts."""
        try:
            on_end = self._on_end.pop()
        except IndexError:
            return
        on_end(self)

    def fail(self) -> None:
        """Note that the request could not be sent, or that its reply broke off."""
        self.status = 0
        self.end()
