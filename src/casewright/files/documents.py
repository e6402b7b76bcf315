"""JSON, JSON Lines and YAML files as JSON values that know where they came from."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

from casewright.collector import collector_paused
from casewright.core import Model
from casewright.errors import CasewrightError, DataPath, Problem
from casewright.files import json_text, yaml_text
from casewright.files.positions import Positions
from casewright.files.text import read_text
from casewright.limits import MAX_DOCUMENT_BYTES

M = TypeVar("M", bound=Model)

JSON_LINES_SUFFIXES = (".jsonl", ".ndjson")
YAML_SUFFIXES = (".yaml", ".yml")


@dataclass
class Document:
    """A parsed file. Positions cost a second pass, so they are found only for a problem."""

    path: Path
    text: str
    data: Any
    _index: Callable[[str], Positions]

    @cached_property
    def positions(self) -> Positions:
        return self._index(self.text)

    def locate(self, problem: Problem, at: DataPath | None = None) -> Problem:
        """`problem` with this file, and the position of its path (or of `at`)."""
        path = problem.path if at is None else at
        while path and path not in self.positions:
            path = path[:-1]
        key, value = self.positions.get(path, ((1, 1), (1, 1)))
        line, column = key if problem.code == "unknown-key" else value
        return problem._replace(file=str(self.path), line=line, column=column)

    def error(self, problems: Iterable[Problem]) -> CasewrightError:
        return CasewrightError(in_file_order(map(self.locate, problems)))

    def parse_as(self, model: type[M]) -> M:
        """The whole document as `model`, or every problem with its position."""
        try:
            with collector_paused():
                return model.from_data(self.data)
        except CasewrightError as error:
            raise self.error(error.problems) from None


def in_file_order(problems: Iterable[Problem]) -> list[Problem]:
    return sorted(problems, key=lambda p: (p.file or "", p.line or 0, p.column or 0))


def read_document(path: Path, limit: int = MAX_DOCUMENT_BYTES) -> Document:
    """Parse a file by its suffix. JSON Lines gives a list, and an unknown suffix is YAML."""
    return parse_document(read_text(path, limit), path)


def parse_document(text: str, path: Path) -> Document:
    suffix = path.suffix.lower()
    parse: Callable[[str], Any]
    index: Callable[[str], Positions]
    if suffix == ".json":
        parse, index = json_text.parse, json_text.positions
    elif suffix in JSON_LINES_SUFFIXES:
        parse, index = json_text.parse_lines, json_text.line_positions
    else:
        parse, index = yaml_text.parse, yaml_text.positions
    try:
        with collector_paused():
            return Document(path, text, parse(text), index)
    except CasewrightError as error:
        raise CasewrightError(p._replace(file=str(path)) for p in error.problems) from None


def dump_document(data: Any, path: Path) -> str:
    """The text of `data`: YAML or JSON Lines if the suffix says so, and JSON otherwise."""
    suffix = path.suffix.lower()
    if suffix in JSON_LINES_SUFFIXES:
        return "".join(json_text.dump(item, indent=None) for item in data)
    if suffix == ".json":
        return json_text.dump(data)
    # A file with any other suffix is read back as YAML.
    from casewright.files.yaml_writer import dump, escaped

    return dump(data) if suffix in YAML_SUFFIXES else escaped(json_text.dump(data))
