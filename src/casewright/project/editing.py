"""Changing a suite file: under its lock, on freshly read content, atomically."""

from __future__ import annotations

import difflib
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from casewright.files.atomic import locked
from casewright.model import Suite
from casewright.project.loading import PathLike, load_suite, save_suite
from casewright.storage.suite_files import suite_text


@dataclass(frozen=True)
class Edit:
    before: Suite
    after: Suite
    #: The file that was written, or would have been.
    path: Path
    #: A unified diff. Only a dry run makes one.
    diff: str = ""


def edit_suite(
    path: PathLike,
    change: Callable[[Suite], Suite],
    *,
    save: PathLike | None = None,
    dry_run: bool = False,
) -> Edit:
    """Apply `change` to the suite at `path`, in place unless `save` names another file."""
    target = Path(save or path)
    with locked(Path(path)):
        before = load_suite(Path(path))
        after = change(before)
        if dry_run:
            old, new = (suite_text(suite, target).splitlines(True) for suite in (before, after))
            diff = "".join(difflib.unified_diff(old, new, str(path), str(target)))
            return Edit(before, after, target, diff)
        save_suite(after, target)
    return Edit(before, after, target)
