"""Refusing a text that would not fit in memory once parsed, before any of it is parsed.

Size alone cannot tell: a byte of prose takes a few bytes of memory, and one of tiny cases over a
hundred. So the marks that begin or part values are counted too, inside strings as well.
`benchmarks/memory.py` compares the estimates with what reading really takes.
"""

from __future__ import annotations

import math
import os
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import IO, NamedTuple

from casewright.errors import CasewrightError, Problem
from casewright.limits import DEFAULT_MEMORY_GB, GB, MAX_DOCUMENT_BYTES, MB

MEMORY_VARIABLE = "CASEWRIGHT_MEMORY_GB"

#: What the process takes before it reads anything.
_BASE_BYTES = 150 * MB
#: No text as short as this can take much.
_ALWAYS_FITS = 20_000
_CONTINUATION_BYTES = bytes(range(0x80, 0xC0))
_LATIN_1_BYTES = bytes(range(0xC4))
#: In YAML, an item of a list that is a map.
_BLOCK_MAP = re.compile(rb"-\s++[^\n:{]{1,60}+:")


class MemoryCosts(NamedTuple):
    """The bytes of memory that reading takes, for one kind of content."""

    #: How many copies of the text may be held at once.
    copies: int
    #: For each occurrence of a mark.
    marks: Mapping[bytes, int]
    #: What to do with one that is too large.
    remedy: str = "split it"
    #: For each map of YAML that has no braces.
    block_map: int = 0


#: Suites, samples and the like. A map in a list may become a case or a turn; one under a key, not.
DOCUMENT = MemoryCosts(
    5,
    {b"{": 2100, b":{": -1500, b": {": -1500, b"[": 200, b",": 130, b":": 270, b"- ": 100}
    | {b'"case_id"': 3500, b" case_id:": 3500},
    "split it, or keep a suite's cases in JSON Lines (`cases: cases.jsonl`) or in a folder",
    block_map=1900,
)
#: Traces and data, which stay plain values, except for the messages of a chat.
JSON_DATA = MemoryCosts(3, {b"{": 250, b"[": 120, b",": 60, b":": 80, b'"role"': 1200})
TEXT = MemoryCosts(3, {})
TABLE = MemoryCosts(
    7, {b"\n": 3000, b"{": 500, b"[": 200} | dict.fromkeys((b",", b";", b"\t", b"|"), 150)
)
#: The tags of OTLP's fields that hold a message.
PROTOBUF = MemoryCosts(
    4, dict.fromkeys((b"\n", b"\x12", b"\x1a", b"*", b"2", b"J", b"Z", b"j"), 250)
)


class MemoryEstimate:
    """What reading a text would take. The text is added piece by piece."""

    def __init__(self, costs: MemoryCosts) -> None:
        self.costs = costs
        self._characters, self._values = 0, 0
        #: One wide character makes Python store a whole text with two or four bytes for each.
        self._width = 1

    def add(self, text: str | bytes, costs: MemoryCosts | None = None) -> None:
        costs = costs or self.costs
        for start in range(0, len(text), MB):
            piece = text[start : start + MB]
            data = piece.encode(errors="replace") if isinstance(piece, str) else piece
            self._characters += len(data.translate(None, _CONTINUATION_BYTES))
            self._width = max(self._width, 1 if costs is PROTOBUF else _width_of(data))
            self._values += sum(data.count(mark) * cost for mark, cost in costs.marks.items())
            if costs.block_map:
                self._values += len(_BLOCK_MAP.findall(data)) * costs.block_map

    @property
    def total(self) -> int:
        return _BASE_BYTES + self._characters * self._width * self.costs.copies + self._values

    @property
    def fits(self) -> bool:
        return self.total <= memory_limit()

    def problem(self, doing: str, path: Path | None = None, line: int | None = None) -> Problem:
        """Describe a text that does not fit. `doing` is as in "reading this line"."""
        needed, limit = math.ceil(self.total / GB * 10) / 10, _limit_in_gb()
        message = f"{doing} may take {needed:g} GB of memory, and the limit is {limit:g} GB"
        hint = f"{self.costs.remedy}; or set {MEMORY_VARIABLE}={math.ceil(needed)}"
        return Problem(message, hint, str(path) if path else None, line, code="too-large")


def _width_of(data: bytes) -> int:
    leads = b"" if data.isascii() else data.translate(None, _LATIN_1_BYTES)
    escapes = (b"\\ud8", b"\\uD8", b"\\U") if b"\\" in data else ()
    if any(lead in leads for lead in b"\xf0\xf1\xf2\xf3\xf4") or any(e in data for e in escapes):
        return 4
    return 2 if leads or (escapes and b"\\u" in data) else 1


def _limit_in_gb() -> float:
    try:
        if 0 < (limit := float(os.environ.get(MEMORY_VARIABLE) or DEFAULT_MEMORY_GB)) < math.inf:
            return limit
    except ValueError:
        pass
    raise CasewrightError(f"{MEMORY_VARIABLE} must be a number of gigabytes, such as 8")


def memory_limit() -> float:
    """Return the bytes of memory that reading one file, line or trace may take."""
    return _limit_in_gb() * GB


def lack_of_room(
    text: str | bytes,
    costs: MemoryCosts,
    doing: str = "reading this",
    path: Path | None = None,
    line: int | None = None,
) -> Problem | None:
    """Return the problem to report if `text` would not fit."""
    if len(text) <= _ALWAYS_FITS:
        return None
    (estimate := MemoryEstimate(costs)).add(text)
    return None if estimate.fits else estimate.problem(doing, path, line)


def require_room(text: str | bytes, costs: MemoryCosts, path: Path | None = None) -> None:
    """Refuse a file's text if it would not fit."""
    if problem := lack_of_room(text, costs, path=path):
        raise CasewrightError(problem)


def require_room_for_stream(file: IO[bytes], costs: MemoryCosts, path: Path) -> None:
    """Read a file to its end, keeping none of it, and refuse it if it would not fit."""
    estimate = MemoryEstimate(costs)
    while piece := file.read(MB):
        estimate.add(piece)
    if not estimate.fits:
        raise CasewrightError(estimate.problem("reading this", path))


def require_room_for_trace(parts: Iterable[str | bytes]) -> None:
    """Refuse a trace whose stored parts would not fit together."""
    estimate = MemoryEstimate(JSON_DATA._replace(remedy="leave it out"))
    for part in parts:
        estimate.add(part)
    if not estimate.fits:
        raise CasewrightError(estimate.problem("reading this trace"))


def require_room_to_reopen(text: bytes, path: Path) -> None:
    """Refuse to write a document that could not be read again."""
    if len(text) > MAX_DOCUMENT_BYTES:
        message = f"nothing was written, as this would pass {MAX_DOCUMENT_BYTES // MB} MB"
        raise CasewrightError(Problem(message, DOCUMENT.remedy, str(path), code="too-large"))
    doing = "nothing was written, as reading this again"
    if problem := lack_of_room(text, DOCUMENT, doing, path):
        raise CasewrightError(problem)


def joined(pieces: Iterable[str], path: Path, line: int | None = None) -> str:
    """Join the pieces of a line or a file, unless that text alone would not fit."""
    estimate, kept = MemoryEstimate(TEXT), []
    for piece in pieces:
        estimate.add(piece)
        if estimate.fits:
            kept.append(piece)
    if not estimate.fits:
        raise CasewrightError(estimate.problem("reading this", path, line))
    return "".join(kept)
