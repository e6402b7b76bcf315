"""The JSON values in a file, one at a time, whatever the file is called."""

from __future__ import annotations

import gzip
import io
import json
import re
import zlib
from collections.abc import Iterator
from itertools import chain, islice, pairwise
from pathlib import Path
from typing import Any, NamedTuple, TextIO

from casewright.errors import CasewrightError, Problem
from casewright.files import json_text
from casewright.files.text import not_unicode, opened, too_large
from casewright.limits import MAX_DOCUMENT_BYTES, MB

_MOST_BLANK_LINES = 100_000
# No JSON value holds this, so it parts values that were printed one after another.
_BETWEEN_VALUES = re.compile(r"[}\]][ \t]*+\n++(?=[{\[])")
_ID = re.compile(
    r'"(?:trace|session|conversation|thread)_?id"\s*:\s*"([^"]{1,200})"', re.IGNORECASE
)


class JsonRecord(NamedTuple):
    value: Any
    #: `None` if the value is the whole file.
    line: int | None


class BrokenRecord(NamedTuple):
    """A record that is not valid JSON."""

    problem: Problem
    #: The traces and sessions that it names.
    ids: list[str]


def read_records(path: Path) -> Iterator[JsonRecord | BrokenRecord | Problem]:
    """Each line of JSON Lines, or the one value of a JSON document. Either may be gzipped."""
    try:
        with opened(path) as file:
            stream: Any = file
            if stream.peek(2)[:2] == b"\x1f\x8b":
                stream = gzip.GzipFile(fileobj=file)
            encoding = json.detect_encoding(stream.peek(4)[:4])
            # Escaped, a bad byte spoils its own line and not those around it.
            with io.TextIOWrapper(stream, encoding, errors="surrogateescape") as text:
                yield from _records(text, path)
    except CasewrightError as error:
        yield from error.problems
    except (EOFError, zlib.error, UnicodeError):
        yield Problem("the file is cut short or damaged", "export it again", str(path))


def _records(text: TextIO, path: Path) -> Iterator[JsonRecord | BrokenRecord]:
    lines = _lines(text, path)
    head = list(islice(lines, 1))
    if not head:
        return
    start, opening = head[0]
    record = _parse(opening, start, path)
    if isinstance(record, BrokenRecord) and opening.lstrip().startswith(("{", "[")):
        head += islice(lines, 2)
        if len(head) > 1 and not _are_records([line for _, line in head[1:]], path):
            for (before, _), (number, line) in pairwise(head):
                opening += "\n" * (number - before - 1) + line
            yield from _document(opening, start, text, path)
            return
    yield record
    for number, line in chain(head[1:], lines):
        yield _parse(line, number, path)


def _are_records(lines: list[str], path: Path) -> bool:
    """Whether these follow a broken first line of JSON Lines, and not the start of a document."""
    all_open = all(line.startswith("{") for line in lines)
    return all_open and isinstance(_parse(lines[0], 1, path), JsonRecord)


def _lines(text: TextIO, path: Path) -> Iterator[tuple[int, str]]:
    number = last_filled = 0
    while line := text.readline(MB):
        number += 1
        pieces = [line]
        while pieces[-1] and not pieces[-1].endswith("\n"):
            if len(pieces) * MB > MAX_DOCUMENT_BYTES:
                problem = too_large(path, number, MAX_DOCUMENT_BYTES)
                raise CasewrightError(problem._replace(hint="the file was not read past it"))
            pieces.append(text.readline(MB))
        line = "".join(pieces)
        del pieces
        if not line.isspace():
            last_filled = number
            # Files that were joined end to end keep their byte order marks.
            yield number, line.removeprefix("\ufeff")
        elif number - last_filled > _MOST_BLANK_LINES:
            message = f"more than {_MOST_BLANK_LINES:,} lines in a row are blank"
            raise CasewrightError(
                Problem(message, "the file was not read past them", str(path), number)
            )


def _document(
    head: str, line: int, text: TextIO, path: Path
) -> Iterator[JsonRecord | BrokenRecord]:
    pieces, size = [head], len(head)
    while piece := text.read(MB):
        if (size := size + len(piece)) > MAX_DOCUMENT_BYTES:
            raise CasewrightError(too_large(path, limit=MAX_DOCUMENT_BYTES))
        pieces.append(piece)
    whole = "".join(pieces)
    del pieces
    record = _parse(whole, line, path)
    if isinstance(record, JsonRecord):
        yield record._replace(line=None)
        return
    ends = [match.end() for match in _BETWEEN_VALUES.finditer(whole)]
    for start, end in zip([0, *ends], [*ends, len(whole)], strict=True):
        yield _parse(whole[start:end], line, path)
        line += whole.count("\n", start, end)


def _parse(text: str, line: int, path: Path) -> JsonRecord | BrokenRecord:
    try:
        if not text.isascii():
            text.encode()
        return JsonRecord(json_text.parse(text.rstrip()), line)
    except UnicodeEncodeError as error:
        problem = not_unicode(path, line + text.count("\n", 0, error.start))
    except CasewrightError as error:
        problem = error.problems[0]
        problem = problem._replace(file=str(path), line=line + (problem.line or 1) - 1)
    return BrokenRecord(problem, _ID.findall(text))
