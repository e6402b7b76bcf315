"""A suite on disk: its file, and the file or folder of its cases if it has one."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from casewright.core import Suite
from casewright.core.origin_file import Foreign
from casewright.core.suite import SUITE_FORMAT
from casewright.core.validation import kind_of
from casewright.errors import Advice, CasewrightError, DataPath, Problem
from casewright.files.documents import (
    JSON_LINES_SUFFIXES,
    YAML_SUFFIXES,
    Document,
    cases_file,
    dump_document,
    in_file_order,
    read_document,
    require_format,
)
from casewright.files.json_lines import LongLines, is_long
from casewright.formats.kinds import is_own_suite, mistaken_for_suite
from casewright.storage.case_folder import CaseFolder

_NOT_SEARCHED = {"node_modules", "site-packages", "__pycache__", "snapshots"}
_TABLE_SUFFIXES = (".csv", ".tsv", ".xlsx")


@dataclass
class SuiteFile:
    main: Document
    #: Set if `cases` names a file.
    cases: Document | None = None
    #: Set if `cases` names a folder.
    folder: CaseFolder | None = None

    @property
    def documents(self) -> list[Document]:
        """Every file that the suite is read from."""
        others = self.folder.documents if self.folder else filter(None, [self.cases])
        return [self.main, *others]

    @property
    def cases_location(self) -> Path:
        """The file or folder that holds the cases."""
        return (self.folder or self.cases or self.main).path

    @property
    def foreign(self) -> Foreign | None:
        """What was lost in translation, if the file is another tool's."""
        return None

    @property
    def is_surely_ours(self) -> bool:
        """Whether the file has a key that no other tool's file has."""
        return self.folder is not None or is_own_suite(data := self.data, data.get("cases"))

    @property
    def cases_path(self) -> DataPath:
        """Where the list of cases stands in the document that holds it."""
        return () if self.cases and isinstance(self.cases.data, list) else ("cases",)

    @property
    def data(self) -> dict[str, Any]:
        """The suite as if its cases were inline."""
        if self.folder:
            return self.folder.data_under(self.main.data)
        if self.cases is None:
            return dict(self.main.data)
        cases = self.cases.data["cases"] if self.cases_path else self.cases.data
        return {**self.main.data, "cases": cases}

    def locate(self, problem: Problem) -> Problem:
        match problem.path:
            case ("cases", int(index), *rest) if self.folder:
                return self.folder.cases[index].locate(problem, tuple(rest))
        if self.cases and problem.path[:1] == ("cases",):
            return self.cases.locate(problem, (*self.cases_path, *problem.path[1:]))
        return self.main.locate(problem)

    def describe(self, path: DataPath) -> str:
        place = self.locate(Problem("", path=path))
        position = f"line {place.line}, column {place.column}"
        return f"{place.file}, {position}" if self.folder else position

    def error(self, problems: Iterable[Problem]) -> CasewrightError:
        return CasewrightError(in_file_order(dict.fromkeys(map(self.locate, problems))))


@dataclass(kw_only=True)
class _LongSuiteFile(SuiteFile):
    """A suite whose cases are in a long JSON Lines file. It can be loaded, but not edited."""

    lines: LongLines

    @property
    def is_surely_ours(self) -> bool:
        return True

    @property
    def data(self) -> dict[str, Any]:
        return {**self.main.data, "cases": self.lines}

    def locate(self, problem: Problem) -> Problem:
        return self.error([problem]).problems[0]

    def describe(self, path: DataPath) -> str:
        return f"line {self.lines.line_numbers[int(path[1])]}"

    def error(self, problems: Iterable[Problem]) -> CasewrightError:
        placed, on_lines = list[Problem](), list[Problem]()
        for problem in dict.fromkeys(problems):
            if problem.file:
                placed.append(problem)
            elif problem.path[:1] == ("cases",) and problem.path[1:]:
                on_lines.append(problem)
            else:
                placed.append(self.main.locate(problem))
        return CasewrightError(in_file_order([*placed, *self.lines.locate(on_lines)]))


def candidate_files(root: Path) -> Iterator[Path]:
    """Yield the YAML and JSON files under `root`, except hidden and installed ones."""
    for folder, folders, files in os.walk(root):
        if "pyvenv.cfg" in files and Path(folder) != root:
            folders.clear()
            continue
        folders[:] = (f for f in folders if f[0] != "." and f not in _NOT_SEARCHED)
        for name in files:
            if name[0] != "." and name.lower().endswith((".json", *YAML_SUFFIXES)):
                yield Path(folder, name)


def read_suite_file(path: Path) -> SuiteFile:
    """Parse a suite's files, without yet asking whether what they say is valid."""
    if path.suffix.lower() in _TABLE_SUFFIXES:
        hint = Advice("turn it into one with `casewright suite import`")
        raise CasewrightError(Problem("this is a table, not a suite", hint, str(path)))
    return suite_file_of(read_document(path))


def suite_file_of(main: Document, *, only_to_load: bool = False) -> SuiteFile:
    if problem := mistaken_for_suite(main.data):
        raise main.error([problem])
    if not isinstance(main.data, dict):
        message = f"expected a suite, with `name` and `cases`, found {kind_of(main.data)}"
        raise main.error([Problem(message)])
    require_format(main, SUITE_FORMAT)
    named = main.data.get("cases")
    if not isinstance(named, str):
        return SuiteFile(main)
    if named and os.path.isdir(folder := main.path.parent / named):  # noqa: PTH112
        return SuiteFile(main, folder=CaseFolder.read(folder))
    path = cases_file(main, named)
    if only_to_load and path.suffix.lower() in JSON_LINES_SUFFIXES and is_long(path):
        return _LongSuiteFile(main, lines=LongLines(path))
    cases = read_document(path)
    if not (isinstance(cases.data, list) or _has_only_cases(cases.data)):
        raise cases.error([Problem(f"expected a list of cases, found {kind_of(cases.data)}")])
    return SuiteFile(main, cases)


def _has_only_cases(data: Any) -> bool:
    return isinstance(data, dict) and list(data) == ["cases"]


def suite_text(suite: Suite, path: Path) -> str:
    """Serialise a whole suite as the text of a new file at `path`."""
    if path.suffix.lower() in (*JSON_LINES_SUFFIXES, *_TABLE_SUFFIXES):
        message = f"a suite cannot be saved as {path.suffix}"
        raise CasewrightError(Problem(message, "use .yaml or .json", str(path)))
    return dump_document(suite.to_data(), path)
