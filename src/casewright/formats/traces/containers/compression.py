"""Reading through gzip or Zstandard, whichever a stream's first bytes name."""

from __future__ import annotations

import gzip
import io
from pathlib import Path
from typing import Any

from casewright.errors import CasewrightError, missing_extra
from casewright.files.text import too_large
from casewright.limits import MAX_DOCUMENT_BYTES, MB

ZSTD_SIGNATURE = b"\x28\xb5\x2f\xfd"
_GZIP_SIGNATURE = b"\x1f\x8b"


def decompressed(stream: Any) -> Any:
    """Return a buffered stream of what `stream` holds. Damage raises `EOFError` or `zlib.error`."""
    head = stream.peek(4)
    if head.startswith(_GZIP_SIGNATURE):
        return io.BufferedReader(gzip.GzipFile(fileobj=stream))
    if head.startswith(ZSTD_SIGNATURE):
        return io.BufferedReader(_ZstdStream(stream))
    return stream


def read_all(stream: Any, path: Path) -> bytes:
    """Read to the end, or raise at the limit on a document's size."""
    data = bytearray()
    while piece := stream.read(MB):
        data += piece
        if len(data) > MAX_DOCUMENT_BYTES:
            raise CasewrightError(too_large(path, limit=MAX_DOCUMENT_BYTES))
    return bytes(data)


class _ZstdStream(io.RawIOBase):
    """Zstandard frames, one after another. The library's own reader hides a cut in the last."""

    #: Small, since one byte can stand for some thirty thousand.
    _STEP = 1024

    def __init__(self, source: Any) -> None:
        try:
            import zstandard
        except ImportError:
            raise missing_extra("reading Zstandard", "collect") from None
        self._source, self._error = source, zstandard.ZstdError
        self._decompressor = zstandard.ZstdDecompressor()
        self._frame: Any = None
        self._unused, self._ready = b"", memoryview(b"")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        while not self._ready:
            data, self._unused = self._unused or self._source.read(self._STEP), b""
            if not data:
                if self._frame:
                    raise EOFError
                return 0
            self._frame = self._frame or self._decompressor.decompressobj()
            try:
                self._ready = memoryview(self._frame.decompress(data))
            except self._error:
                raise EOFError from None
            if self._frame.eof:
                self._unused, self._frame = self._frame.unused_data, None
        size = min(len(buffer), len(self._ready))
        buffer[:size], self._ready = self._ready[:size], self._ready[size:]
        return size
