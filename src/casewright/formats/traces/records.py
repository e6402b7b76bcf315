"""The JSON values in a file of traces, one at a time, whatever the file is called."""

from __future__ import annotations

import re
import zlib
from collections.abc import Generator, Iterator
from itertools import chain, islice, pairwise
from pathlib import Path
from typing import TextIO

from casewright.errors import CasewrightError, Problem
from casewright.files.json_lines import JsonRecord, decode_stream, parse_record, stream_lines
from casewright.files.memory import joined
from casewright.files.text import opened, too_large
from casewright.formats.traces.containers import collector, parquet
from casewright.formats.traces.containers.compression import decompressed, read_all
from casewright.formats.traces.containers.otlp_protobuf import is_otlp
from casewright.limits import MAX_DOCUMENT_BYTES, MB

#: The `line` of a record that is the whole file.
WHOLE_FILE = 0
_HEAD_BYTES = 4096
# No JSON value holds this, so it separates values that were printed one after another.
_BETWEEN_VALUES = re.compile(r"[}\]][ \t]*+\n++(?=[{\[])")


def read_records(path: Path) -> Generator[JsonRecord, None, None]:
    """Yield each line of JSON Lines, row of Parquet or message of OTLP, or a document's one value.

    The file may be compressed. Damage never raises: it gives a record with a `problem`.
    """
    try:
        with opened(path) as file:
            stream = decompressed(file)
            head = stream.peek(_HEAD_BYTES)
            if head.startswith(parquet.SIGNATURE):
                yield from parquet.read_rows(stream, path)
            elif collector.is_framed(head):
                yield from collector.read_frames(stream, path)
            elif is_otlp(head):
                yield collector.read_message(read_all(stream, path), path, WHOLE_FILE)
            else:
                with decode_stream(stream) as text:
                    yield from _records(text, path)
    except CasewrightError as error:
        yield JsonRecord(WHOLE_FILE, "", problem=error.problems[0]._replace(file=str(path)))
    except (EOFError, zlib.error, UnicodeError):
        problem = Problem("the file is cut short or damaged", "export it again", str(path))
        yield JsonRecord(WHOLE_FILE, "", problem=problem)


def _records(text: TextIO, path: Path) -> Iterator[JsonRecord]:
    lines = stream_lines(text, path)
    records = (parse_record(line.rstrip(), number, path) for number, line in lines)
    head = list(islice(records, 1))
    if head and head[0].problem and head[0].text.lstrip().startswith(("{", "[")):
        head += islice(records, 2)
        # The first line is either a damaged record, or the start of a document.
        if len(head) > 1 and (head[1].problem or any(r.text[:1] != "{" for r in head[1:])):
            yield from _document(head, text, path)
            return
    yield from chain(head, records)


def _document(head: list[JsonRecord], rest: TextIO, path: Path) -> Iterator[JsonRecord]:
    """Parse a file in one piece, or failing that, as several values that each span lines."""
    line = head[0].line
    whole = joined(_pieces_of(head, rest, path), path)
    if not (record := parse_record(whole.rstrip(), line, path)).problem:
        yield JsonRecord(WHOLE_FILE, "", record.value)
        return
    ends = [match.end() for match in _BETWEEN_VALUES.finditer(whole)]
    for start, end in pairwise([0, *ends, len(whole)]):
        yield parse_record(whole[start:end].rstrip(), line, path)
        line += whole.count("\n", start, end)


def _pieces_of(head: list[JsonRecord], rest: TextIO, path: Path) -> Iterator[str]:
    pieces = [this.text + "\n" * (after.line - this.line) for this, after in pairwise(head)]
    yield from (*pieces, head[-1].text + "\n")
    size = sum(map(len, pieces)) + len(head[-1].text) + 1
    while piece := rest.read(MB):
        if (size := size + len(piece)) > MAX_DOCUMENT_BYTES:
            raise CasewrightError(too_large(path, limit=MAX_DOCUMENT_BYTES))
        yield piece
