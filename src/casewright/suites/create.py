"""Starting and renaming suites."""

from __future__ import annotations

import unicodedata
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from casewright.cases.edits import free_id
from casewright.cases.script import slug
from casewright.core import Suite
from casewright.errors import CasewrightError, Problem
from casewright.files.atomic import write_once
from casewright.storage.journal import Recovery
from casewright.storage.suite_files import suite_text
from casewright.storage.versions import VersionFiles
from casewright.suites.load import require_storable
from casewright.suites.masking_policy import policy_for
from casewright.suites.project_settings import with_defaults
from casewright.suites.transaction import Edit, edit_with_cleanup

_BLANK_FIELDS: dict[str, Any] = {
    "version": None,
    "description": None,
    "approval": None,
    "metadata": {},
    "cases": [],
}


def new_case_id(suite: Suite, text: Any, used: Iterable[str] = ()) -> str:
    """Make an id from the first words of `text`, masked, that is free and was not `used` before."""
    masked = policy_for(suite=suite).mask_value(text)
    return free_id(slug(masked) or "case", {*used, *(case.id for case in suite.cases)})


def _usable_name(name: str, taken: Iterable[str]) -> str:
    """Return `name` with hyphens for spaces. Raise if it is taken, or cannot name a version."""
    name = "-".join(unicodedata.normalize("NFC", name).split())
    try:
        if not name:
            raise CasewrightError("a suite needs a name")
        if name.casefold() in {other.casefold() for other in taken}:
            raise CasewrightError(f"there is already a suite named {name!r}", "choose another")
        VersionFiles(Path("no store")).require_usable(name, "1")
    except CasewrightError as error:
        raise CasewrightError(problem.under("name") for problem in error.problems) from None
    return name


def blank_suite(
    name: str, *, like: Suite | None = None, agent: str | None = None, taken: Iterable[str] = ()
) -> tuple[Suite, Path]:
    """Return a suite with no cases, and a free path for it. Nothing is written.

    It has the agent and settings of `like`, and goes beside it, where that agent is found.
    """
    name = _usable_name(name, taken)
    folder = like.file.parent if like and like.file else Path("suites").absolute()
    suite = like.replace(name=name, **_BLANK_FIELDS) if like else Suite(name=name, agent=agent)
    stem = free_id(name.lower(), {path.stem.lower() for path in folder.glob("*")})
    return with_defaults(suite.in_folder(folder), folder), folder / f"{stem}.yaml"


def create_suite(suite: Suite, path: Path) -> None:
    require_storable(suite)
    if not write_once(path, suite_text(suite, path)):
        raise CasewrightError(Problem("this file exists already", file=str(path)))


def rename_suite(path: Path, name: str, *, taken: Iterable[str] = ()) -> Edit:
    """Change a suite's name, and take its runs and baseline along.

    The file stays where it is, since scripts name it. Approved versions keep the old name.
    """
    name = _usable_name(name, taken)
    return edit_with_cleanup(
        path,
        lambda suite: suite.replace(name=name),
        lambda before, _: Recovery(names=(before.name, name)),
    )
