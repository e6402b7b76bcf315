"""Moving a suite's cases to a folder with a file for each, and back."""

from __future__ import annotations

import os
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from casewright.errors import Advice, CasewrightError, Problem
from casewright.files.matching import id_of
from casewright.files.splicing import is_yaml, splice
from casewright.files.text import PathLike
from casewright.storage.case_folder import RULES_FOLDER, CaseFolder
from casewright.storage.case_folder_edits import case_rewrites
from casewright.storage.drafts import require_ours
from casewright.storage.rewrites import Rewrite, comments_left_out, excerpts, rewrite_to
from casewright.storage.snapshots import FOLDER_NAME
from casewright.storage.suite_files import SuiteFile
from casewright.suites.transaction import Edit, PendingEdit, open_drafts

#: Git keeps no empty folder.
_PLACEHOLDER = ".gitkeep"


def cases_to_folder(
    path: PathLike, folder: PathLike | None = None, *, dry_run: bool = False
) -> Edit:
    """Give each case of the suite at `path` a file of its own, so that branches merge in git.

    `folder` is by default beside the suite, and named after it. The suite's content hash, the
    order of its cases and its comments stay.
    """
    path = Path(path)
    with open_drafts(path, lock=not dry_run) as (draft,):
        require_ours(file := draft.file, can_save=False)
        target = Path(folder or path.with_name(f"{path.stem}-cases"))
        if file.folder and folder and target.resolve() != file.folder.path.resolve():
            hint = "move that folder, and change `cases` to match"
            raise CasewrightError(Problem(f"its cases are in {file.folder.path}", hint, str(path)))
        plan = PendingEdit(draft, draft.suite, [] if file.folder else _to_folder(file, target))
        edit = plan.preview() if dry_run else plan.commit()
    if file.cases:  # Another suite may share it.
        return replace(edit, notes=[*edit.notes, f"this suite no longer reads {file.cases.path}"])
    return edit


def cases_to_file(path: PathLike, *, dry_run: bool = False) -> Edit:
    """Put the cases of a suite's folder into its own file, and remove that folder."""
    path = Path(path)
    with open_drafts(path, lock=not dry_run) as (draft,):
        require_ours(file := draft.file, can_save=False)
        rewrites = []
        if file.folder or file.cases:
            rewrites.append(rewrite_to(file, file.data, path))
        if file.folder:
            rewrites += map(Rewrite.deletion, file.folder.documents)
            rewrites[0] = _with_lost_comments(rewrites[0], file, rewrites)
        plan = PendingEdit(draft, draft.suite, rewrites)
        if dry_run:
            return plan.preview()
        edit = plan.commit()
        if file.folder:
            _remove_if_empty(file.folder.path)
        return edit


def _to_folder(file: SuiteFile, folder: Path) -> list[Rewrite]:
    main = file.main
    is_taken = folder.is_file() or any(folder.glob("[!.]*"))
    if is_taken or folder.name.lower() == FOLDER_NAME:
        hint = Advice("name a new one with {}", folder="DIR")
        raise CasewrightError(Problem("this folder has another use", hint, str(folder)))
    cases = file.data.get("cases", [])
    written = excerpts(file, {id_of(c): c for c in cases}, whole=bool(file.cases))
    rewrites = list(case_rewrites(main, CaseFolder(folder, [], []), cases, written))
    if not (folder / _PLACEHOLDER).exists():
        rewrites.append(Rewrite.creation(folder / _PLACEHOLDER, "", None))
    name = Path(os.path.relpath(folder, main.path.parent)).as_posix()
    data = main.data | {"cases": f"{name}/"}
    # Emptied first, or the comments of its cases would stay in the suite's file as well.
    emptied = main.data | {"cases": []}
    source = replace(main, text=splice(main, emptied), data=emptied)
    rewrite = Rewrite(main, main.path, splice(source, data), data)
    return [*rewrites, _with_lost_comments(rewrite, file, [*rewrites, rewrite])]


def _with_lost_comments(main: Rewrite, file: SuiteFile, rewrites: list[Rewrite]) -> Rewrite:
    """Put the comments that have found no other place at the end of the suite's file."""
    texts = [document.text for document in file.documents if is_yaml(document)]
    if not (lost := comments_left_out(texts, rewrites)):
        return main
    if not is_yaml(main.source):
        message = f"JSON has no place for the cases' comments, such as {lost[0]}"
        raise CasewrightError(Problem(message, "remove them first", str(main.path)))
    return replace(main, text="\n".join([main.text.rstrip("\r\n"), *lost, ""]))


def _remove_if_empty(folder: Path) -> None:
    with suppress(OSError):
        (folder / RULES_FOLDER).rmdir()
    with suppress(OSError):
        (folder / _PLACEHOLDER).unlink(missing_ok=True)
        folder.rmdir()
