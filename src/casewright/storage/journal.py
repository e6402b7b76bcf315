"""Edits of several files, which the next command finishes or undoes if they are cut short.

Before the first file changes, what is to be done is written beside each suite's lock. An edit whose
first file was replaced is finished. Any other is undone, as is one whose remaining files somebody
has changed since.
"""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from pydantic import ConfigDict, ValidationError

from casewright.core import Model
from casewright.errors import CasewrightError, Problem
from casewright.files.atomic import (
    locked,
    os_errors,
    os_problem,
    remove_temporaries,
    sidecar_path,
    temporaries_of,
    touch_temporary,
    write_bytes,
    write_once,
)
from casewright.files.text import read_bytes
from casewright.storage.snapshots import SnapshotFolder

if TYPE_CHECKING:
    from casewright.storage.rewrites import Rewrite


@dataclass(frozen=True)
class Recovery:
    """What is left to do once the suites' files are written."""

    #: Snapshots of the first suite's folder, to delete unless some suite names them.
    snapshots: frozenset[str] = frozenset()
    #: A suite's old name and its new one, for the history to follow.
    names: tuple[str, str] | None = None
    #: If only some cases have moved between those suites, their old and new ids.
    ids: dict[str, str] | None = None


class _Step(Model):
    model_config = ConfigDict(ser_json_bytes="base64", val_json_bytes="base64")

    path: str
    #: Empty where there is no file.
    old_hash: str
    new_hash: str
    #: Each is left out where it could not be needed.
    old: bytes | None
    new: bytes | None


class _Journal(Model):
    """A stored edit. Its paths are relative, so that it survives a move of the project."""

    format: Literal[1] = 1
    id: str
    suites: list[str]
    steps: list[_Step]
    history: str
    aftermath: Recovery


def is_pending(suite: Path) -> bool:
    return os.path.exists(_journal_path(suite))  # noqa: PTH110


@contextmanager
def journalled(
    suites: Sequence[Path], rewrites: Sequence[Rewrite], aftermath: Recovery
) -> Iterator[list[str]]:
    """Journal a block that holds the suites' locks and writes `rewrites` in this order.

    Afterwards, the list holds notes for the user on what could not be cleaned up.
    """
    from casewright.storage.history import RunStore

    id, notes = os.urandom(8).hex(), list[str]()
    contents = [
        (None if r.creates else read_bytes(r.path), None if r.deletes else r.content())
        for r in rewrites
    ]

    def journal_in(folder: Path) -> _Journal:
        def relative(path: Path) -> str:
            return os.path.relpath(os.path.realpath(path), folder)

        steps = [
            _Step(
                path=relative(rewrite.path),
                old_hash=_hash(old),
                new_hash=_hash(new),
                old=None if rewrite is rewrites[-1] else old,
                new=None if rewrite is rewrites[0] else new,
            )
            for rewrite, (old, new) in zip(rewrites, contents, strict=True)
        ]
        paths, history = list(map(relative, suites)), relative(RunStore().path)
        return _Journal(id=id, suites=paths, steps=steps, history=history, aftermath=aftermath)

    folder = _journal_path(suites[0]).parent
    journal = journal_in(folder)
    try:
        touch_temporary(rewrites[-1].path)
        for file in map(_journal_path, suites):
            remove_temporaries(file)
            # It is as open to others as the suite whose text it holds.
            mode = min(path.stat().st_mode & 0o666 for path in suites)
            write_once(file, journal_in(file.parent).model_dump_json(), mode)
        yield notes
    except BaseException:
        with suppress(CasewrightError):  # The next command tries again.
            _finish_or_undo(journal, folder, may_finish=False)
        raise
    notes += _clean_up(journal, folder, finished=True)


def recover(suite: Path) -> None:
    """Finish or undo the edit of this suite that was cut short, if one was."""
    while (journal := _read(file := _journal_path(suite))) is not None:
        suites = sorted({_resolve(file.parent, path) for path in journal.suites})
        others = sorted({_resolve(file.parent, step.path) for step in journal.steps} - {*suites})
        with ExitStack() as locks:
            # In the order of every other edit. One that is still going on ends first.
            for path in filter(Path.exists, (*suites, *others)):
                locks.enter_context(locked(path))
            if _read(file) == journal:
                _finish_or_undo(journal, file.parent, may_finish=True)
                _remove(file)


def _finish_or_undo(journal: _Journal, folder: Path, may_finish: bool) -> None:
    steps = [(_resolve(folder, step.path), step) for step in journal.steps]
    now = {path: _hash(read_bytes(path)) if path.exists() else "" for path, _ in steps}
    done = [(path, step) for path, step in steps if now[path] == step.new_hash]
    waiting = [(path, step) for path, step in steps if now[path] == step.old_hash]
    last = steps[-1]
    if last in done or last in waiting or not may_finish:
        finished = last in done
    else:  # Somebody has changed it. Until it is replaced, a temporary file stands beside it.
        finished = not temporaries_of(last[0])
    if not finished:
        finished = may_finish and steps[0] in done and len(done) + len(waiting) == len(steps)
        for path, step in waiting if finished else reversed(done):
            if not (step.new_hash if finished else step.old_hash):
                _remove(path)
            elif (content := step.new if finished else step.old) is not None:
                write_bytes(path, content)
    for path, _ in steps:
        remove_temporaries(path)
    _clean_up(journal, folder, finished)


def _clean_up(journal: _Journal, folder: Path, finished: bool) -> list[str]:
    from casewright.storage.case_results import follow_move, rename_runs
    from casewright.storage.history import RunStore
    from casewright.storage.unused_snapshots import delete_unless_used

    left, suites = journal.aftermath, [_resolve(folder, path) for path in journal.suites]
    notes = delete_unless_used(suites[0].parent, set(left.snapshots))
    remove_temporaries(*map(SnapshotFolder(suites[0].parent).file, left.snapshots))
    if finished and left.names:
        history = RunStore(_resolve(folder, journal.history))
        try:
            if left.ids is None:
                rename_runs(history, *left.names)
            else:
                follow_move(history, *left.names, left.ids)
        except CasewrightError as error:
            notes.append(f"past results stay under {left.names[0]}: {error}")
    for file in map(_journal_path, suites):
        remove_temporaries(file)
        if (other := _read(file)) and other.id == journal.id:
            _remove(file)
    return notes


def _read(file: Path) -> _Journal | None:
    try:
        return _Journal.model_validate_json(file.read_bytes())
    except (FileNotFoundError, NotADirectoryError):
        return None
    except OSError as error:
        raise os_problem("read", file, error) from None
    except ValidationError as error:
        message = "this record of an interrupted edit cannot be read"
        hint = "look over the suite, and then delete this file"
        if any(each["loc"] == ("format",) for each in error.errors()):
            hint = "upgrade casewright, as a later release wrote it"
        raise CasewrightError(Problem(message, hint, str(file))) from None


def _remove(file: Path) -> None:
    with os_errors("remove", file):
        file.unlink(missing_ok=True)


def _journal_path(suite: Path) -> Path:
    return sidecar_path(suite, "journal")


def _resolve(folder: Path, relative: str) -> Path:
    return Path(os.path.normpath(folder / relative))


def _hash(content: bytes | None) -> str:
    return "" if content is None else sha256(content).hexdigest()
