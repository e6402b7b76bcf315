"""A folder with a file for each case, so that branches which change different cases merge.

Cases are in the order of the numbers that begin their files' names. Rules that an edit adds to the
suite's `tools` get a file each too, in the subfolder `tools`.
"""

from __future__ import annotations

import re
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path
from typing import Any

from casewright.core.suite import ToolRules
from casewright.errors import CasewrightError, Problem
from casewright.files.atomic import os_errors
from casewright.files.documents import DOCUMENT_SUFFIXES, Document, read_document
from casewright.files.text import read_text

RULES_FOLDER = "tools"
_NUMBER = re.compile(r"[0-9]{1,12}(?:\.[0-9]{1,12})?(?=-)")


@dataclass
class CaseFolder:
    path: Path
    cases: list[Document]
    #: Each holds a part of the suite's `tools`.
    rules: list[Document]

    @classmethod
    def read(cls, path: Path) -> CaseFolder:
        """Parse every file, or raise the problems of all of them."""
        problems = list[Problem]()

        def documents(folder: Path) -> list[Document]:
            found = []
            for file in _files_in(folder):
                try:
                    found.append(document := read_document(file))
                    if folder != path:
                        document.parse_as(ToolRules)
                except CasewrightError as error:
                    problems.extend(error.problems)
            return found

        cases, rules = documents(path), documents(path / RULES_FOLDER)
        for other in _entries_of(path):
            if other.name != RULES_FOLDER and _files_in(other):
                message = "cases in a subfolder would never run"
                problems.append(Problem(message, f"move them to {path}", str(other)))
        if problems:
            raise CasewrightError(problems)
        return cls(path, cases, rules)

    @property
    def documents(self) -> list[Document]:
        return self.cases + self.rules

    def is_unchanged(self) -> bool:
        files = _files_in(self.path) + _files_in(self.path / RULES_FOLDER)
        return files == [each.path for each in self.documents] and all(
            read_text(each.path) == each.text for each in self.documents
        )

    def data_under(self, settings: dict[str, Any]) -> dict[str, Any]:
        """Return the suite that has these settings, as if it were one file."""
        data = settings | {"cases": [document.data for document in self.cases]}
        for document in self.rules:
            data["tools"] = _joined(data.get("tools", {}), document.data)
        return data


def _joined(one: Any, other: Any) -> Any:
    """Add rules to others. Where the two cannot be joined, the first stands."""
    if isinstance(one, dict) and isinstance(other, dict):
        return one | {k: _joined(one[k], v) if k in one else v for k, v in other.items()}
    if isinstance(one, list) and isinstance(other, list):
        return one + [item for item in other if item not in one]
    return one


def place_of(name: str) -> tuple[Decimal, str]:
    """Return what a file is sorted by. One with no number comes after all that have one."""
    number = _NUMBER.match(name)
    return Decimal(number[0] if number else "Infinity"), name


def _entries_of(folder: Path) -> list[Path]:
    with os_errors("read", folder):
        return [path for path in folder.iterdir() if path.name[0] != "."] if folder.is_dir() else []


def _files_in(folder: Path) -> list[Path]:
    files = (path for path in _entries_of(folder) if path.suffix.lower() in DOCUMENT_SUFFIXES)
    return sorted(files, key=lambda path: place_of(path.name))
