"""Server-sent events, read from bytes that arrive in any pieces."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple


class ServerEvent(NamedTuple):
    name: str
    data: str


class EventStream:
    def __init__(self) -> None:
        self._partial: list[bytes] = []
        self._after_cr = False
        self._name = ""
        self._data: list[str] = []

    def feed(self, piece: bytes) -> Iterator[ServerEvent]:
        """The events that `piece` completes."""
        if not piece:
            return
        lines = piece.removeprefix(b"\n" if self._after_cr else b"").splitlines(keepends=True)
        self._after_cr = piece.endswith(b"\r")
        for part in lines:
            self._partial.append(part)
            if not part.endswith((b"\n", b"\r")):
                break
            line = b"".join(self._partial).decode("utf-8-sig", "replace").rstrip("\r\n")
            self._partial.clear()
            field, _, value = line.partition(":")
            if field == "data":
                self._data.append(value.removeprefix(" "))
            elif field == "event":
                self._name = value.strip()
            elif not line:
                if self._data:
                    yield ServerEvent(self._name or "message", "\n".join(self._data))
                self._name, self._data = "", []

    def close(self) -> Iterator[ServerEvent]:
        """The last event, if the server left out the blank line after it."""
        return self.feed(b"\n\n")
