"""Changing a suite file: under its lock, on freshly read content, atomically."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from casewright.copies.sources import ResolvedData
from casewright.core import Case, Suite
from casewright.data_files.stored import carried, put_all
from casewright.errors import CasewrightError, Problem
from casewright.files.atomic import locked, require_writable
from casewright.files.matching import id_of
from casewright.files.text import PathLike
from casewright.formats.kinds import looks_like_own_suite
from casewright.storage import journal
from casewright.storage.case_folder_edits import folder_rewrites
from casewright.storage.destinations import require_replaceable
from casewright.storage.drafts import (
    is_same_file,
    require_draft,
    require_draft_destination,
    require_ours,
)
from casewright.storage.rewrites import (
    Rewrite,
    after_rewrites,
    are_cases_unchanged,
    as_written,
    is_unchanged,
    rewrite_to,
    rewrites_in_place,
)
from casewright.storage.snapshots import SnapshotFolder
from casewright.storage.suite_files import SuiteFile, suite_text
from casewright.suites.load import (
    open_suite_file,
    require_storable,
    suite_from,
    without_stale_approval,
)
from casewright.suites.model_recordings import follow_edit
from casewright.suites.validate import build_suite

#: Drafts that are not parsed again while their text stays the same, by absolute path.
_cache: dict[Path, Draft] = {}


@dataclass(frozen=True)
class Edit:
    before: Suite
    after: Suite
    #: The file that was written, or would have been.
    path: Path
    #: A unified diff. Only a dry run makes one.
    diff: str = ""
    #: What the user should know of the clearing up after it.
    notes: Sequence[str] = ()
    #: For an edit of one case that masking changed, that case as it was given.
    unmasked: Case | None = None

    @property
    def added(self) -> list[str]:
        """The ids of the new cases."""
        known = {case.id for case in self.before.cases}
        return [case.id for case in self.after.cases if case.id not in known]

    def to_data(self) -> dict[str, Any]:
        return {"path": str(self.path), "cases": len(self.after.cases), "diff": self.diff}


def edit_suite(
    path: PathLike,
    change: Callable[[Suite], Suite],
    *,
    save: PathLike | None = None,
    dry_run: bool = False,
    force: bool = False,
    may_weaken: bool = True,
) -> Edit:
    """Apply `change` to the suite at `path`, in place unless `save` names another file.

    Only the text of what changed is rewritten, and nothing is written if the result is invalid.
    Other processes' edits wait their turn. A change that a text editor makes meanwhile is kept,
    and this edit then raises `CasewrightError`. Another file at `save` is replaced only with
    `force`. With `may_weaken=False`, an edit after which a failure could go unnoticed is refused.
    """
    return edit_with_cleanup(
        path, change, None, save=save, dry_run=dry_run, force=force, may_weaken=may_weaken
    )


def edit_with_cleanup(
    path: PathLike,
    change: Callable[[Suite], Suite],
    cleanup: Callable[[Suite, Suite], journal.Recovery | None] | None,
    *,
    save: PathLike | None = None,
    dry_run: bool = False,
    force: bool = False,
    may_weaken: bool = True,
) -> Edit:
    """Do `edit_suite`, then the work that `cleanup` derives from the suite before and after."""
    path = Path(path)
    copy = None if save is None or is_same_file(path, Path(save)) else Path(save)
    with open_drafts(path, lock=not (dry_run or copy)) as (draft,):
        plan = replace(draft.plan(change(draft.suite), copy), force=force)
        if not may_weaken:
            from casewright.cases.weakening import require_as_strong

            require_as_strong(draft.suite, plan.after, path)
        if dry_run:
            return plan.preview()
        left = cleanup(draft.suite, plan.after) if cleanup and not copy else None
        return commit_together([plan], left)[0]


def commit_together(plans: Sequence[PendingEdit], cleanup: journal.Recovery | None) -> list[Edit]:
    """Write every plan, in this order, or none. After a kill, the next command finishes."""
    rewrites = [rewrite for plan in plans for rewrite in plan.rewrites]
    if len(rewrites) < (1 if cleanup else 2):
        return [plan.write() for plan in plans]
    for plan in plans:
        plan.require_possible()
    suites = [plan.draft.path for plan in plans]
    with journal.journalled(suites, rewrites, cleanup or journal.Recovery()) as notes:
        edits = [plan.write() for plan in plans]
    return [replace(edit, notes=notes) for edit in edits]


@contextmanager
def open_drafts(*paths: Path, lock: bool) -> Iterator[list[Draft]]:
    """Open suites for editing. With `lock`, no other edit can change them during the block."""
    for path in paths:
        require_draft(path)
        # Before a lock leaves a folder beside it, or fails in a folder that cannot be written.
        if lock and not looks_like_own_suite(path):
            require_ours(_read(path), can_save=len(paths) == 1)
    with ExitStack() as locks:
        # Suites first and then files of cases, each in sorted order, so no two edits deadlock.
        while True:
            for path in paths:
                journal.recover(path)
            for path in sorted({path.resolve() for path in paths}) if lock else ():
                locks.enter_context(locked(path))
            if not (lock and any(map(journal.is_pending, paths))):
                break
            locks.close()  # The edit that this one waited for was cut short.
        files = [_read(path) for path in paths]
        # Two suites may share a file or folder of cases.
        shared = [file for file in files if (file.cases or file.folder) and lock]
        for path in sorted({file.cases_location.resolve() for file in shared}):
            locks.enter_context(locked(path))
        if not all(map(are_cases_unchanged, shared)):
            files = [open_suite_file(path) for path in paths]
        yield [_draft_of(file) for file in files]


def open_cached(path: Path) -> Draft:
    """Open the suite at `path`, and cache it for a process that keeps coming back to it.

    This process's edits of it then start from what is already parsed, so they must return a new
    suite, and alter nothing in the one that they are given.
    """
    journal.recover(path)
    draft = _cache[path.absolute()] = _draft_of(_read(path))
    return draft


def close_draft(path: Path) -> None:
    _cache.pop(path.absolute(), None)


def _read(path: Path) -> SuiteFile:
    if (kept := _cache.get(path.absolute())) and kept.path == path:
        with suppress(CasewrightError):
            if is_unchanged(kept.file.main) and are_cases_unchanged(kept.file):
                return kept.file
    return open_suite_file(path)


def _draft_of(file: SuiteFile) -> Draft:
    kept = _cache.get(file.main.path.absolute())
    return kept if kept and kept.file is file else Draft(file)


class Draft:
    """A suite that is open for editing."""

    def __init__(self, file: SuiteFile, known: tuple[Suite, dict[str, Any]] | None = None) -> None:
        self.file, self.path = file, file.main.path
        self.suite = known[0] if known else suite_from(file)
        # Taken now, in case a change alters the suite's own lists.
        self._data = known[1] if known else self.suite.to_data()

    @property
    def is_cached(self) -> bool:
        return _cache.get(self.path.absolute()) is self

    def plan(
        self, after: Suite, copy: Path | None = None, moved: Sequence[tuple[Any, str]] = ()
    ) -> PendingEdit:
        """Work out and validate the rewrites that make the files say `after`.

        `moved` has some of its cases as another file wrote them: their data, and any YAML.
        """
        if not isinstance(after, Suite):
            raise TypeError("a change must return the changed Suite")
        require_storable(after.replace(cases=[]))
        after = without_stale_approval(after)
        if copy and after.approval and after.approval.folder is not None and after.folder:
            folder = Path(os.path.relpath(after.folder.resolve(), copy.parent.resolve()))
            after = after.replace(approval=after.approval.replace(folder=folder.as_posix()))
        if self.file.foreign:
            return self._plan_conversion(after, copy)
        placed, files = carried(after, (copy or self.path).parent)
        data = as_written(self.file.data, self._data, self._data_of(placed))
        if arriving := {id_of(case): case for case, _ in moved}:
            data["cases"] = [arriving.get(id_of(case), case) for case in data["cases"]]
        written = {id_of(case): text for case, text in moved if text}
        changed = self._require_valid(data)
        if copy is None and self.file.folder:
            rewrites = folder_rewrites(self.file.main, self.file.folder, data, written)
            return PendingEdit(self, after, rewrites, files=files)
        if copy is None:
            rewrites = rewrites_in_place(self.file, data, written)
            return PendingEdit(self, after, rewrites, changed=changed, files=files)
        require_draft_destination(copy, self.file)
        return PendingEdit(self, after, [rewrite_to(self.file, data, copy)], copy, files=files)

    def _plan_conversion(self, after: Suite, copy: Path | None) -> PendingEdit:
        """Plan to write another tool's suite afresh, as one of ours."""
        if copy is None:
            if after != self.suite:
                require_ours(self.file)
            return PendingEdit(self, after, [])
        require_draft_destination(copy, self.file)
        self._require_valid(data := after.to_data())
        rewrite = Rewrite(self.file.main, copy, suite_text(after, copy), data)
        return PendingEdit(self, after, [rewrite], copy)

    def _data_of(self, suite: Suite) -> dict[str, Any]:
        if not self.is_cached:
            return suite.to_data()
        known = dict(zip(map(id, self.suite.cases), self._data["cases"], strict=True))
        cases = [known.get(id(case)) or case.to_data() for case in suite.cases]
        return {**suite.settings(), "cases": cases}

    def successor(self, file: SuiteFile, changed: Suite) -> Draft:
        """Return the draft of `file`, which differs from this one only in the `changed` cases."""
        by_id = {case.id: case for case in (*self.suite.cases, *changed.cases)}
        cases = [by_id[id_of(case)] for case in file.data.get("cases", [])]
        suite = changed.replace(cases=cases).in_folder(self.suite.folder, self.suite.file)
        return Draft(file, (suite, self._data_of(suite)))

    def _require_valid(self, data: dict[str, Any]) -> Suite:
        """Validate the settings and the cases that changed, and return them as a suite."""
        old, cases = self.file.data, data.get("cases", [])
        known = set(map(id, old.get("cases", [])))
        changed = [case for case in cases if id(case) not in known]
        ids = set(map(id_of, cases))
        settings_stay = all(data.get(key) is old.get(key) for key in {*data, *old} - {"cases"})
        if not (settings_stay and len(ids) == len(cases)):
            changed = cases
        try:
            return build_suite(
                data | {"cases": changed}, self.suite.folder, SnapshotFolder(self.path.parent)
            )
        except CasewrightError as error:
            raise CasewrightError(self._name_case(p, changed) for p in error.problems) from None

    def _name_case(self, problem: Problem, cases: list[dict[str, Any]]) -> Problem:
        """Locate a problem by its case's id, since a new value has no line yet."""
        match problem.path:
            case ("cases", int(index), *rest):
                label = f"case {cases[index].get('id')!r}"
                problem = problem._replace(path=(label, *rest))
        return problem._replace(file=str(self.path))

    def snapshot_hashes(self) -> set[str | None]:
        return {case.get("snapshot") for case in self._data["cases"]}


@dataclass(frozen=True)
class PendingEdit:
    """An edit that has been checked, and not yet written."""

    draft: Draft
    after: Suite
    rewrites: list[Rewrite]
    copy: Path | None = None
    #: The new settings, with the cases that differ, as they will be read back.
    changed: Suite | None = None
    #: Whether the copy may replace another file.
    force: bool = False
    #: The data that is to be put beside the suite.
    files: Sequence[ResolvedData] = ()

    def preview(self) -> Edit:
        self._require_room_for_copy()
        diff = "".join(rewrite.diff() for rewrite in self.rewrites)
        return Edit(self.draft.suite, self.after, self.copy or self.draft.path, diff)

    def require_possible(self) -> None:
        for rewrite in self.rewrites:
            require_writable(rewrite.path)
        self._require_room_for_copy()
        if not self.copy:
            for rewrite in self.rewrites:
                rewrite.require_unchanged()

    def _require_room_for_copy(self) -> None:
        if self.copy and self.copy.exists():
            content = self.rewrites[0].text.encode()
            require_replaceable(self.copy, content=content, force=self.force)

    def commit(self) -> Edit:
        return commit_together([self], None)[0]

    def write(self) -> Edit:
        self.require_possible()
        path = self.copy or self.draft.path
        # Snapshots go first, so that a suite never names one that is not there.
        present = set() if self.copy else self.draft.snapshot_hashes()
        SnapshotFolder(path.parent).put_all(
            case for case in self.after.cases if case.snapshot and case.snapshot.hash not in present
        )
        put_all(self.files, path.parent)
        with locked(self.copy) if self.copy else ExitStack():
            self._require_room_for_copy()
            for rewrite in self.rewrites:
                rewrite.write()
        if self.changed and self.draft.is_cached and not self.draft.suite.approval:
            file = after_rewrites(self.draft.file, self.rewrites)
            _cache[path.absolute()] = self.draft.successor(file, self.changed)
        follow_edit(self.draft.suite, self.after, self.copy)
        return Edit(self.draft.suite, self.after, path)
