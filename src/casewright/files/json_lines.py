"""The JSON Lines reader, for cases, samples, labels, feedback, traces and the trials of a report.

It has three steps: split the text into numbered lines, parse each as a `JsonRecord`, and, for a
caller that tolerates no damage, raise for those that could not be parsed.
"""

from __future__ import annotations

import io
import json
import re
from array import array
from collections.abc import Generator, Iterable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, TextIO

from casewright.errors import CasewrightError, DataPath, Problem
from casewright.files import json_text
from casewright.files.memory import DOCUMENT, JSON_DATA, MemoryCosts, joined, lack_of_room
from casewright.files.positions import Positions, locate
from casewright.files.text import not_unicode, opened, too_large
from casewright.limits import MAX_DOCUMENT_BYTES, MAX_PROBLEMS, MB

#: A smaller file is parsed in one piece.
LONG_PAST_BYTES = 4 * MB
_MAX_BLANK_LINES = 100_000

#: A line's number and its text, without the line break.
Line = tuple[int, str]


class JsonRecord(NamedTuple):
    """A parsed line. If it is not valid JSON, it has a `problem` and no `value`."""

    line: int
    text: str
    value: Any = None
    problem: Problem | None = None


def is_long(path: Path) -> bool:
    """Return whether a file is large enough to be read a line at a time."""
    with suppress(OSError):
        return path.is_file() and path.stat().st_size > LONG_PAST_BYTES
    return False


def decode_stream(stream: Any) -> TextIO:
    """Wrap buffered bytes as text. A bad byte is escaped, so that it spoils only its own line."""
    return io.TextIOWrapper(stream, json.detect_encoding(stream.peek(4)[:4]), "surrogateescape")


def stream_lines(text: TextIO, path: Path) -> Iterator[Line]:
    """Yield the lines that are not blank, within limits that stop an endless stream."""
    last_filled = 0
    for number, line in enumerate(iter(partial(text.readline, MB), ""), 1):
        if len(line) == MB:
            line = joined(_pieces_of_line(line, text, path, number), path, number)
        if not line.isspace():
            last_filled = number
            yield number, line.removesuffix("\n")
        elif number - last_filled > _MAX_BLANK_LINES:
            message = f"more than {_MAX_BLANK_LINES:,} lines in a row are blank"
            hint = "the file was not read past them"
            raise CasewrightError(Problem(message, hint, str(path), number))


def _pieces_of_line(piece: str, rest: TextIO, path: Path, number: int) -> Iterator[str]:
    size = 0
    while piece:
        if (size := size + len(piece)) > MAX_DOCUMENT_BYTES:
            problem = too_large(path, number, MAX_DOCUMENT_BYTES)
            raise CasewrightError(problem._replace(hint="the file was not read past it"))
        yield piece
        piece = "" if piece.endswith("\n") else rest.readline(MB)


def read_lines(path: Path) -> Generator[Line, None, None]:
    """Yield the lines of a file that are not blank. Raise at the first that is not Unicode."""
    number = 0
    with opened(path) as file, decode_stream(file) as text:
        try:
            for number, line in stream_lines(text, path):
                line.encode()
                yield number, line
        except UnicodeEncodeError:
            raise CasewrightError(not_unicode(path, number)) from None
        except UnicodeDecodeError:
            raise CasewrightError(not_unicode(path, number + 1)) from None


def _split_lines(text: str) -> Iterator[Line]:
    # Not `splitlines`, which also breaks at characters that JSON strings may hold.
    return ((n, line) for n, line in enumerate(re.split(r"\r\n?|\n", text), 1) if line.strip())


def parse_record(
    text: str, line: int, path: Path, costs: MemoryCosts | None = JSON_DATA
) -> JsonRecord:
    """Parse the JSON that begins on `line` of a file. Nothing in the text makes this raise.

    With no `costs`, it is parsed however much memory that takes.
    """
    if costs and (problem := lack_of_room(text, costs, path=path, line=line)):
        return JsonRecord(line, text, problem=problem)
    # Files that were joined end to end keep their byte order marks.
    text = text.removeprefix("\ufeff")
    try:
        text.encode()
        return JsonRecord(line, text, json_text.parse(text))
    except UnicodeEncodeError as error:
        problem = not_unicode(path, line + text.count("\n", 0, error.start))
    except CasewrightError as error:
        problem = error.problems[0]
        problem = problem._replace(file=str(path), line=line + (problem.line or 1) - 1)
    return JsonRecord(line, text, problem=problem)


def _parse_strictly(
    lines: Iterable[Line], path: Path, costs: MemoryCosts | None
) -> Iterator[JsonRecord]:
    """Yield the valid records, and then raise for the others, up to the limit on problems."""
    problems: list[Problem] = []
    for index, (number, line) in enumerate(lines):
        if index == 0 and line.strip() in ("[", "{"):
            hint = "write one record a line, or give the file the suffix .json"
            raise CasewrightError(Problem("this is JSON, not JSON Lines", hint, str(path), number))
        record = parse_record(line, number, path, costs)
        if not record.problem:
            yield record
            continue
        problems.append(record.problem)
        if len(problems) == MAX_PROBLEMS:
            break
    if problems:
        raise CasewrightError(problems)


def parse(text: str, path: Path) -> list[Any]:
    """Return the value of each line of a file's text, or raise for those that are not JSON."""
    return [record.value for record in _parse_strictly(_split_lines(text), path, None)]


def positions(text: str) -> Positions:
    found = Positions()
    found.add(0, None, ((1, 1), (1, 1)))
    for number, line in _split_lines(text):
        json_text.positions(line.removeprefix("\ufeff"), number, found)
    return found


def locate_in_record(problem: Problem, path: Path, record: JsonRecord, at: DataPath) -> Problem:
    """Give `problem` the file and the position of `at`, a path into the record."""
    return locate(problem, path, json_text.positions(record.text, line=record.line), at)


class LongLines:
    """A JSON Lines file that is read again, a line at a time, whenever it is iterated over."""

    def __init__(self, path: Path) -> None:
        self.path = path
        #: The line of each value that has been read.
        self.line_numbers = array("I")

    def __iter__(self) -> Iterator[Any]:
        self.line_numbers = array("I")
        for record in _parse_strictly(read_lines(self.path), self.path, DOCUMENT):
            self.line_numbers.append(record.line)
            yield record.value

    def locate(self, problems: Iterable[Problem]) -> Iterator[Problem]:
        """Add positions to problems whose paths are a key for this file, an index, and so on."""
        by_index: dict[object, list[Problem]] = {}
        for problem in problems:
            by_index.setdefault(problem.path[1], []).append(problem)
        for index, (number, text) in enumerate(read_lines(self.path) if by_index else ()):
            for problem in by_index.pop(index, ()):
                record = parse_record(text, number, self.path)
                yield locate_in_record(problem, self.path, record, problem.path[2:])
            if not by_index:
                break
        for left in by_index.values():  # The file has changed meanwhile.
            yield from (problem._replace(file=str(self.path)) for problem in left)
