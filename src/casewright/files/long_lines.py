"""A JSON Lines file that is read a line at a time, each time that it is needed."""

from __future__ import annotations

import io
import json
import re
from array import array
from collections.abc import Generator, Iterable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from casewright.errors import CasewrightError, DataPath, Problem
from casewright.files import json_text
from casewright.files.documents import JSON_LINES_SUFFIXES, parse_document
from casewright.files.text import not_unicode, opened, too_large
from casewright.limits import MAX_DOCUMENT_BYTES, MAX_PROBLEMS, MB

#: A smaller file is parsed in one piece.
LONG_PAST_BYTES = 4 * MB
_UNDECODED = re.compile("[\ud800-\udfff]")


def is_long(path: Path) -> bool:
    with suppress(OSError):
        return path.is_file() and path.stat().st_size > LONG_PAST_BYTES
    return False


def is_long_lines(path: Path) -> bool:
    return path.suffix.lower() in JSON_LINES_SUFFIXES and is_long(path)


def text_lines(path: Path) -> Generator[tuple[int, str], None, None]:
    """Each line that is not blank, with its number."""
    with opened(path) as file:
        encoding = json.detect_encoding(file.read(4))
        file.seek(0)
        # Escaped, so that bytes which are not UTF-8 are found on their own line.
        errors = "surrogateescape" if encoding.startswith("utf-8") else "strict"
        number = 0
        with io.TextIOWrapper(file, encoding, errors) as text:
            lines = iter(partial(text.readline, MAX_DOCUMENT_BYTES + 1), "")
            try:
                for number, line in enumerate(lines, 1):
                    if len(line) > MAX_DOCUMENT_BYTES:
                        raise CasewrightError(too_large(path, number))
                    if not line.isascii() and _UNDECODED.search(line):
                        raise CasewrightError(not_unicode(path, number))
                    if not line.isspace():
                        yield number, line.removesuffix("\n")
            except UnicodeDecodeError:
                raise CasewrightError(not_unicode(path, number + 1)) from None


def on_line(problem: Problem, path: Path, number: int, text: str, at: DataPath) -> Problem:
    """`problem` with its place. `at` leads into the JSON that is the `text` of line `number`."""
    found = parse_document(text, Path("line.json")).locate(problem, at)
    return found._replace(file=str(path), line=number)


class LongLines:
    """Iterating gives each line's value, and raises at the end for those that are not JSON."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._line_numbers = array("I")

    def __iter__(self) -> Iterator[Any]:
        problems: list[Problem] = []
        self._line_numbers = array("I")
        for number, line in text_lines(self.path):
            try:
                value = json_text.parse(line)
            except CasewrightError as error:
                if not (problems or self._line_numbers) and line.strip() in ("[", "{"):
                    problems.append(json_text.not_lines(number)._replace(file=str(self.path)))
                    break
                problems += (p._replace(file=str(self.path), line=number) for p in error.problems)
                if len(problems) >= MAX_PROBLEMS:
                    break
            else:
                self._line_numbers.append(number)
                yield value
        if problems:
            raise CasewrightError(problems)

    def line_of(self, index: int) -> int:
        """Of a value that has been read."""
        return self._line_numbers[index]

    def located(self, problems: Iterable[Problem]) -> Iterator[Problem]:
        """For problems whose paths begin with a key for this file, and then an index in it."""
        by_index: dict[object, list[Problem]] = {}
        for problem in problems:
            by_index.setdefault(problem.path[1], []).append(problem)
        for index, (number, text) in enumerate(text_lines(self.path) if by_index else ()):
            for problem in by_index.pop(index, ()):
                yield on_line(problem, self.path, number, text, problem.path[2:])
            if not by_index:
                break
        for left in by_index.values():  # The file has changed meanwhile.
            yield from (problem._replace(file=str(self.path)) for problem in left)
