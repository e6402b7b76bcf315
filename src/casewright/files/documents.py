"""Parsing JSON, JSON Lines and YAML files, with the position of each value."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any, TypeVar

from casewright.core import Model
from casewright.errors import CasewrightError, DataPath, Problem
from casewright.files import json_lines, json_text, yaml_text
from casewright.files.conflicts import conflict_line
from casewright.files.memory import DOCUMENT
from casewright.files.positions import Positions, locate
from casewright.files.text import read_text
from casewright.limits import MAX_DOCUMENT_BYTES, MAX_REPORT_BYTES

M = TypeVar("M", bound=Model)

JSON_LINES_SUFFIXES = (".jsonl", ".ndjson")
YAML_SUFFIXES = (".yaml", ".yml")
DOCUMENT_SUFFIXES = (".json", *JSON_LINES_SUFFIXES, *YAML_SUFFIXES)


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
        """Give `problem` this file, and the position of its path or of `at`."""
        return locate(problem, self.path, self.positions, problem.path if at is None else at)

    def error(self, problems: Iterable[Problem]) -> CasewrightError:
        return CasewrightError(in_file_order(map(self.locate, problems)))

    def parse_as(self, model: type[M]) -> M:
        """Validate the document as `model`, or raise every problem with its position."""
        try:
            return model.from_data(self.data)
        except CasewrightError as error:
            raise self.error(error.problems) from None


def in_file_order(problems: Iterable[Problem]) -> list[Problem]:
    return sorted(problems, key=lambda p: (p.file or "", p.line or 0, p.column or 0))


def read_document(path: Path, limit: int = MAX_DOCUMENT_BYTES) -> Document:
    """Parse a file by its suffix. JSON Lines gives a list, and an unknown suffix is YAML."""
    return parse_document(read_text(path, limit, DOCUMENT), path)


def read_stored_document(path: Path) -> Document:
    """Parse a file that only casewright writes, and that nobody could split to make it fit."""
    return parse_document(read_text(path, MAX_REPORT_BYTES), path)


def parse_document(text: str, path: Path, suffix: str = "") -> Document:
    """Parse the text of a file, by `suffix` or else by its own."""
    suffix = suffix or path.suffix.lower()
    parse: Callable[[str], Any]
    index: Callable[[str], Positions]
    if suffix == ".json":
        parse, index = json_text.parse, json_text.positions
    elif suffix in JSON_LINES_SUFFIXES:
        parse, index = partial(json_lines.parse, path=path), json_lines.positions
    else:
        parse, index = yaml_text.parse, yaml_text.positions
    try:
        return Document(path, text, parse(text), index)
    except CasewrightError as error:
        if line := conflict_line(text):
            hint = "keep what you want of both sides, and remove the markers"
            conflict = Problem("git left a conflict here", hint, str(path), line, code="conflict")
            raise CasewrightError(conflict) from None
        raise CasewrightError(p._replace(file=str(path)) for p in error.problems) from None


def require_format(document: Document, newest: int) -> None:
    """Refuse a file from a later release before its unknown keys cause confusion."""
    found = document.data.get("format") if isinstance(document.data, dict) else None
    if type(found) is int and found > newest:
        message = f"this file has format {found}, and this release reads up to {newest}"
        raise document.error([Problem(message, "upgrade casewright", path=("format",))])


def cases_file(suite: Document, name: str) -> Path:
    """Return the file that a suite's `cases` key names, or raise if there is none."""
    if "\0" in name or len(name) > 250 or not (path := suite.path.parent / name).is_file():
        hint = "`cases` is a list, or the path of a file or folder, relative to the suite"
        raise suite.error([Problem(f"there is no file {name[:250]!r}", hint, path=("cases",))])
    return path


def dump_document(data: Any, path: Path) -> str:
    """Serialise `data` as YAML or JSON Lines if the suffix says so, and else as JSON."""
    suffix = path.suffix.lower()
    if suffix in JSON_LINES_SUFFIXES:
        return "".join(json_text.dump(item, indent=None) for item in data)
    if suffix == ".json":
        return json_text.dump(data)
    # A file with any other suffix is read back as YAML.
    from casewright.files.yaml_writer import dump, escape_for_yaml

    return dump(data) if suffix in YAML_SUFFIXES else escape_for_yaml(json_text.dump(data))
