"""What the OpenTelemetry Collector's file exporter writes: messages, each after its length."""

from __future__ import annotations

import io
import json
import zlib
from collections.abc import Iterator
from itertools import count
from pathlib import Path
from typing import Any

from casewright.errors import CasewrightError, Problem
from casewright.files.json_lines import JsonRecord, parse_record
from casewright.files.memory import JSON_DATA, PROTOBUF, lack_of_room
from casewright.files.text import too_large
from casewright.formats.traces.containers.compression import ZSTD_SIGNATURE, decompressed, read_all
from casewright.formats.traces.containers.otlp_protobuf import parse_otlp, trace_ids_in
from casewright.limits import MAX_DOCUMENT_BYTES

_LENGTH_BYTES = 4
_CUT = "this message is cut short or damaged"


def is_framed(head: bytes) -> bool:
    """Return whether a file begins with a length, which no text does, and then a message."""
    return head[:1] < b"\t" and head[_LENGTH_BYTES:].startswith((b"\n", b"{", ZSTD_SIGNATURE))


def read_frames(stream: Any, path: Path) -> Iterator[JsonRecord]:
    """Yield each message, which may be protobuf or JSON and compressed. Its number is its line."""
    for number in count(1):
        if not (prefix := stream.read(_LENGTH_BYTES)):
            return
        if (size := int.from_bytes(prefix)) > MAX_DOCUMENT_BYTES:
            problem = too_large(path, number, MAX_DOCUMENT_BYTES)
            raise CasewrightError(problem._replace(hint="the file was not read past it"))
        data = stream.read(size)
        if len(prefix) < _LENGTH_BYTES or len(data) < size:
            hint = "read it again once the Collector has finished writing it"
            yield _damaged(data, Problem(_CUT, hint, str(path), number))
            return
        try:
            data = read_all(decompressed(io.BufferedReader(io.BytesIO(data))), path)
        except (EOFError, zlib.error):
            yield _damaged(b"", Problem(_CUT, file=str(path), line=number))
        else:
            yield read_message(data, path, number)


def read_message(data: bytes, path: Path, number: int) -> JsonRecord:
    is_json = data.startswith(b"{")
    if problem := lack_of_room(data, JSON_DATA if is_json else PROTOBUF, path=path):
        return _damaged(data, problem._replace(line=number or None))
    if is_json:
        return parse_record(data.decode(errors="surrogateescape"), number, path)
    try:
        return JsonRecord(number, "", parse_otlp(data))
    except CasewrightError as error:
        if isinstance(error.__context__, ImportError):
            raise
        return _damaged(data, error.problems[0]._replace(file=str(path), line=number or None))


def _damaged(data: bytes, problem: Problem) -> JsonRecord:
    """Return a broken record whose text names the traces that have lost a part with it."""
    text = data.decode(errors="replace") if data.startswith(b"{") else ""
    named = json.dumps([{"traceId": id} for id in trace_ids_in(data)])
    return JsonRecord(problem.line or 0, text or named, problem=problem)
