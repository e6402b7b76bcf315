"""Opening another tool's file as a suite. Our own files never load this module."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from casewright.checks import CheckRegistry
from casewright.checks.registry import built_in_checks
from casewright.core.origin_file import Foreign
from casewright.errors import Advice, CasewrightError, Problem
from casewright.files.documents import Document
from casewright.files.text import read_bytes
from casewright.formats.kinds import mistaken_for_suite
from casewright.formats.suites.reading import translate, translate_keywords, translate_sheet
from casewright.formats.suites.translation import OwnChecks, Translation
from casewright.formats.tables.delimited import decode, normalise_newlines
from casewright.formats.tables.options import ImportOptions
from casewright.formats.versions import is_foreign_version, read_foreign_version
from casewright.runtime.references import load_module
from casewright.storage.suite_files import SuiteFile
from casewright.suites.validate import import_folders


@dataclass
class ForeignFile(SuiteFile):
    """It reads as if it were ours, and its problems lead to the file as it is."""

    translation: Translation = field(kw_only=True)

    @property
    def foreign(self) -> Foreign:
        return self.translation.outcome()

    @property
    def data(self) -> dict[str, Any]:
        return self.translation.suite_data()

    def locate(self, problem: Problem) -> Problem:
        return self.translation.locate(problem)


def foreign_document(document: Document) -> ForeignFile | None:
    if is_foreign_version(document.data):
        read_foreign_version(document)
    if problem := mistaken_for_suite(document.data):
        raise document.error([problem])
    file = _file_of(translate(document, ImportOptions(), own_checks(document.path.parent)))
    if not file and isinstance(document.data, list):
        hint = Advice("if it is a list of cases, make a suite of it with `casewright suite import`")
        message = "expected a suite, with `name` and `cases`, found a list"
        raise document.error([Problem(message, hint)])
    return file


def foreign_sheet(path: Path) -> ForeignFile | None:
    try:
        text, notes = decode(read_bytes(path), None)
    except CasewrightError as error:
        raise CasewrightError(p._replace(file=str(path)) for p in error.problems) from None
    if translation := translate_sheet(normalise_newlines(text), path, ImportOptions()):
        for note in notes:
            translation.note(translation.root, note)
    return _file_of(translation)


def _file_of(translation: Translation | None) -> ForeignFile | None:
    if not (translation and (main := translation.root.document)):
        return None
    cases = translation.listed.document
    return ForeignFile(main, None if cases is main else cases, translation=translation)


def own_checks(folder: Path | None) -> OwnChecks:
    def names(module: str | None) -> Collection[str]:
        modules = [] if module is None else [load_module(module, import_folders(folder))]
        known = {check.name for check in CheckRegistry(modules).all()}
        return known - {check.name for check in built_in_checks()}

    return names


def respelt_fields(fields: dict[str, Any]) -> dict[str, Any]:
    """Convert the keywords of a `Suite(...)` from another tool's shape to ours."""
    return translate_keywords(fields, own_checks(None))
