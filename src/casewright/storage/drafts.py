"""Which files may be edited, or written by an edit. An approved version never may."""

from __future__ import annotations

from itertools import islice
from pathlib import Path

from casewright.core import Suite
from casewright.errors import Advice, CasewrightError, Problem
from casewright.formats.kinds import is_version
from casewright.storage.suite_files import SuiteFile, suite_text
from casewright.storage.versions import is_reference

_HOW_TO_EDIT = Advice("edit its draft, or make one with `casewright suite export`")


def is_same_file(one: Path, other: Path) -> bool:
    return one.exists() and other.exists() and one.samefile(other)


def require_draft(path: Path) -> None:
    """Refuse a version or a missing file, before a lock leaves a folder beside it."""
    named = is_reference(str(path)) and path.suffix.lower() not in (".yaml", ".yml", ".json")
    if (named and not path.exists()) or is_version(path):
        raise CasewrightError(Problem("an approved version cannot change", _HOW_TO_EDIT, str(path)))


def require_ours(file: SuiteFile, can_save: bool = True) -> None:
    """Refuse to change another tool's file, which that tool could then no longer read."""
    if foreign := file.foreign:
        message = f"this is a file of {foreign.format}, which is never edited in place"
        hint = Advice("convert it with `casewright suite import`")
        if can_save:
            hint = Advice(f"write the result to a suite of ours with {{}}, or {hint}", save="FILE")
        raise CasewrightError(Problem(message, hint, str(file.main.path), code="foreign"))


def require_draft_destination(path: Path, source: SuiteFile) -> None:
    """Refuse a place to save a copy that would damage something else."""
    suite_text(Suite(name="any"), path)
    if source.cases and is_same_file(path, source.cases.path):
        message = "this file holds the cases of the suite that is being read"
        raise CasewrightError(Problem(message, "save it elsewhere", str(path)))
    if source.folder and source.folder.path.resolve() in path.resolve().parents:
        message = "this folder holds the cases of the suite that is being read"
        raise CasewrightError(Problem(message, "save it elsewhere", str(path)))
    nearby = [path, *islice(path.parent.glob("*.json"), 20)] if path.suffix == ".json" else []
    if any(file.is_file() and is_version(file) for file in nearby):
        message = "this is where a store keeps approved versions"
        raise CasewrightError(Problem(message, "save it elsewhere", str(path)))
