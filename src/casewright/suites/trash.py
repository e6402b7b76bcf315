"""Deleting cases and suites so that they can be put back. They wait in `.casewright/trash/`."""

from __future__ import annotations

import base64
import os
import re
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Literal

from pydantic import Field

from casewright.cases.edits import Ids, free_id, remove_cases
from casewright.core import Case, Model
from casewright.errors import CasewrightError, Problem
from casewright.files import json_text
from casewright.files.atomic import local_subfolder, locked, os_problem, replacing, write_text
from casewright.files.documents import read_stored_document, require_format
from casewright.files.matching import id_of
from casewright.files.text import read_bytes
from casewright.storage import rewrites
from casewright.storage.case_results import follow_move
from casewright.storage.drafts import require_draft
from casewright.storage.history import RunStore
from casewright.storage.renames import read_renames
from casewright.storage.snapshots import SnapshotFolder
from casewright.storage.unused_snapshots import hashes_in, restore_from_trash
from casewright.suites.transaction import open_drafts

_ID = re.compile(r"\d{20}-[0-9a-f]{8}")


class DeletedCase(Model):
    id: str
    #: The case that stood before it, if any did.
    after: str | None
    data: Any
    #: With its comments.
    yaml: str


class Deletion(Model):
    format: Literal[1] = 1
    id: str
    deleted_at: str
    path: str
    cases: list[DeletedCase] = Field(default_factory=list)
    #: The bytes of a whole suite file, in base64.
    file: str | None = None


def delete_cases(path: Path, ids: Ids) -> Deletion:
    """Remove cases as `suite remove-case` does. Their snapshots and their history stay."""
    with open_drafts(path, lock=True) as (draft,):
        plan = draft.plan(remove_cases(draft.suite, ids))
        staying = {case.id for case in plan.after.cases}
        written = {id_of(case): case for case in draft.file.data.get("cases", [])}
        if not (leaving := {id: case for id, case in written.items() if id not in staying}):
            raise CasewrightError("no case was chosen")
        before = dict(zip(written, [None, *written], strict=False))
        texts = rewrites.excerpts(draft.file, leaving)
        cases = [
            DeletedCase(id=id, after=before[id], data=data, yaml=texts.get(id, ""))
            for id, data in leaving.items()
        ]
        deletion = _store_deletion(path, cases=cases)
        try:
            plan.commit()
        except CasewrightError:
            _file(deletion.id).unlink()
            raise
        # Or a new case that gets one of these ids would show their past results as its own.
        follow_move(RunStore(), draft.suite.name, _shelf(deletion.id), {id: id for id in leaving})
    return deletion


def delete_suite(path: Path) -> Deletion:
    """Remove a suite's own file, even a broken one. A file of cases that it names stays."""
    require_draft(path)
    with locked(path):
        deletion = _store_deletion(path, file=base64.b64encode(read_bytes(path)).decode())
        try:
            path.unlink()
        except OSError as error:
            _file(deletion.id).unlink()
            raise os_problem("delete", path, error) from None
    return deletion


def deletions(limit: int = 50) -> list[Deletion]:
    """List what can be put back, newest first."""
    found = []
    for file in sorted(_folder().glob("*.json"), reverse=True)[:limit]:
        with suppress(CasewrightError):
            found.append(_read(file.stem))
    return found


def restore(id: str) -> Deletion:
    """Put a deletion back where it was. A case whose id has been taken since gets a number."""
    deletion = _read(id)
    path = Path(deletion.path)
    if not path.resolve().is_relative_to(Path.cwd().resolve()):
        raise CasewrightError(Problem("this is outside the project", file=deletion.path))
    named = str([(case.data.get("snapshot"), case.data.get("data")) for case in deletion.cases])
    restore_from_trash(path.parent, set(re.findall("[0-9a-f]{64}", named)))
    if deletion.file is None:
        _restore_cases(path, id)
        return deletion
    with locked(path):
        if path.exists():
            hint = "delete or move that one first"
            raise CasewrightError(Problem("another file has its place", hint, deletion.path))
        with replacing(path) as file:
            file.write(base64.b64decode(deletion.file))
        restore_from_trash(path.parent, hashes_in(path))
        _file(id).unlink()
    return deletion


def _restore_cases(path: Path, id: str) -> None:
    if not path.exists():
        raise CasewrightError(Problem("their suite is gone", "put that back first", str(path)))
    context = {"load_snapshot": SnapshotFolder(path.parent).load}
    with open_drafts(path, lock=True) as (draft,):
        cases, arriving, names = list(draft.suite.cases), [], dict[str | None, str]()
        ids = [case.id for case in cases]
        # Read again under the lock, so that two clicks put it back once.
        for gone in _read(id).cases:
            name = names[gone.id] = free_id(gone.id, ids)
            data = gone.data if name == gone.id else gone.data | {"id": name}
            after = names.get(gone.after, gone.after)
            place = ids.index(after) + 1 if after in ids else len(ids)
            if after is None:
                place = 0
            ids.insert(place, name)
            cases.insert(place, Case.from_data(data, context))
            arriving.append((data, gone.yaml if name == gone.id else ""))
        draft.plan(draft.suite.replace(cases=cases), moved=arriving).commit()
        history = RunStore()
        if any(move.to_suite == _shelf(id) for move in read_renames(history.path).moves):
            moved = {str(old): new for old, new in names.items()}
            follow_move(history, _shelf(id), draft.suite.name, moved)
        _file(id).unlink()


def _shelf(id: str) -> str:
    """Return the name under which the history knows the cases of a deletion."""
    return f"(deleted {id})"


def _store_deletion(path: Path, **what: Any) -> Deletion:
    now = datetime.now(UTC)
    deletion = Deletion(
        id=f"{now:%Y%m%d%H%M%S%f}-{os.urandom(4).hex()}",
        deleted_at=f"{now:%Y-%m-%dT%H:%M:%SZ}",
        path=path.as_posix(),
        **what,
    )
    local_subfolder("trash")
    write_text(_file(deletion.id), json_text.dump(deletion.model_dump(mode="json")))
    return deletion


def _read(id: str) -> Deletion:
    if not (_ID.fullmatch(id) and _file(id).exists()):
        raise CasewrightError("this is no longer among the deleted", "it may be back already")
    document = read_stored_document(_file(id))
    require_format(document, 1)
    return document.parse_as(Deletion)


def _folder() -> Path:
    # Not `local_folder`, which would make it for a mere look.
    return Path(os.environ.get("CASEWRIGHT_HOME") or ".casewright") / "trash"


def _file(id: str) -> Path:
    return _folder() / f"{id}.json"
