"""Streams of events, read from bytes that arrive in any pieces."""

from __future__ import annotations

import json
import struct
import zlib
from collections.abc import Iterator
from typing import NamedTuple


class ServerEvent(NamedTuple):
    name: str
    data: str


class EventStream:
    """Reads server-sent events."""

    def __init__(self) -> None:
        self._partial: list[bytes] = []
        self._after_cr = False
        self._name = ""
        self._data: list[str] = []

    def feed(self, piece: bytes) -> Iterator[ServerEvent]:
        """Yield the events that `piece` completes."""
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
        """Yield the last event, if the server left out the blank line after it."""
        return self.feed(b"\n\n")


class JsonLines:
    """Reads a stream with one JSON value a line, as Ollama sends."""

    def __init__(self) -> None:
        self._partial = b""

    def feed(self, piece: bytes) -> Iterator[ServerEvent]:
        *lines, self._partial = (self._partial + piece).split(b"\n")
        for line in filter(bytes.strip, lines):
            yield ServerEvent("message", line.decode("utf-8", "replace"))

    def close(self) -> Iterator[ServerEvent]:
        return self.feed(b"\n")


class AwsEventStream:
    """Reads Bedrock's binary frames. An exception's frame becomes an event named `error`."""

    def __init__(self) -> None:
        self._partial = bytearray()

    def feed(self, piece: bytes) -> Iterator[ServerEvent]:
        # A frame is its length, its headers' length, a checksum, headers, payload and a checksum.
        self._partial += piece
        while 16 <= (size := int.from_bytes(self._partial[:4])) <= len(self._partial):
            frame = bytes(self._partial[:size])
            del self._partial[:size]
            payload_at = 12 + int.from_bytes(frame[4:8])
            headers = frame[12:payload_at]
            code = _aws_header(headers, b":exception-type") or _aws_header(headers, b":error-code")
            yield aws_event(_aws_header(headers, b":event-type"), code, frame[payload_at:-4])

    def close(self) -> Iterator[ServerEvent]:
        return iter(())


def stream_for(content_type: str) -> EventStream | JsonLines | AwsEventStream | None:
    if "text/event-stream" in content_type:
        return EventStream()
    if "amazon.eventstream" in content_type:
        return AwsEventStream()
    return JsonLines() if "ndjson" in content_type or "jsonl" in content_type else None


def aws_event(name: str, error_code: str | None, payload: bytes) -> ServerEvent:
    if error_code:
        return ServerEvent("error", json.dumps({"error": {"code": error_code}}))
    return ServerEvent(name, payload.decode("utf-8", "replace"))


def aws_frame(name: str, data: bytes) -> bytes:
    """Write one event of a Bedrock stream, with its checksums."""
    headers = {b":event-type": name.encode(), b":content-type": b"application/json"}
    head = b"".join(
        struct.pack(">B", len(key)) + key + struct.pack(">BH", 7, len(value)) + value
        for key, value in (headers | {b":message-type": b"event"}).items()
    )
    frame = struct.pack(">II", 16 + len(head) + len(data), len(head))
    frame += struct.pack(">I", zlib.crc32(frame)) + head + data
    return frame + struct.pack(">I", zlib.crc32(frame))


def _aws_header(headers: bytes, name: bytes) -> str:
    """Read a text header: its name's length, its name, the type 7, its value's length and value."""
    rest = headers.partition(bytes([len(name)]) + name + b"\x07")[2]
    return rest[2 : 2 + int.from_bytes(rest[:2])].decode("utf-8", "replace")
