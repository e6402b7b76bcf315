"""Which existing file an output may replace. Every file that a user names is written by this rule.

A report replaces an earlier report of its kind. Anything else needs `force`, unless the file is
empty or already holds the very same. An approved version is never replaced.
"""

from __future__ import annotations

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from casewright.core import Suite
from casewright.core.suite import export_hash_of
from casewright.data_files.stored import carried, put_all
from casewright.errors import Advice, CasewrightError, Problem
from casewright.files.atomic import require_writable, write_bytes
from casewright.files.documents import read_document
from casewright.files.memory import require_room_to_reopen
from casewright.files.text import opened
from casewright.formats.kinds import OUTPUTS, OutputKind, is_output, is_version
from casewright.storage.drafts import is_same_file
from casewright.storage.model_recordings import RecordingFolder
from casewright.storage.snapshots import SnapshotFolder
from casewright.storage.suite_files import suite_text


def require_replaceable(
    path: Path,
    kind: OutputKind | None = None,
    *,
    content: bytes | None = None,
    force: bool = False,
    inputs: Iterable[object] = (),
) -> None:
    """Refuse to write an output of `kind`, or `content`, where that would lose something.

    Files among `inputs` are not replaced even with `force`.
    """
    require_writable(path)
    if not path.exists():
        return
    hint = "save it elsewhere"
    if is_version(path):
        message = "an approved version cannot change"
    elif any(isinstance(each, str | Path) and is_same_file(Path(each), path) for each in inputs):
        message = "the output would overwrite this input"
    elif force or _loses_nothing(path, kind, content):
        return
    elif kind in OUTPUTS:
        message = f"this would overwrite a file that is not an earlier {OUTPUTS[kind][0]}"
        hint += ", or remove the file first"
    else:
        message, hint = (
            "this file holds something else",
            Advice(f"{hint}, or replace it with {{}}", force=True),
        )
    raise CasewrightError(Problem(message, hint, str(path), code="taken"))


def write_output(
    path: Path, content: str | bytes, kind: OutputKind | None = None, *, force: bool = False
) -> None:
    """Write atomically, if `require_replaceable` allows it."""
    content = content.encode() if isinstance(content, str) else content
    require_replaceable(path, kind, content=content, force=force)
    write_bytes(path, content)


def write_suite_file(
    suite: Suite, path: Path, *, force: bool = False, with_all_data: bool = False
) -> None:
    """Write a suite, after its snapshots and data, so that it never names a missing one.

    A draft takes its recordings of model calls along. An approved suite says where they are.
    """
    recordings = RecordingFolder.of(suite)
    suite, data = carried(suite, path.parent, with_all_data)
    content = suite_text(suite, path).encode()
    require_room_to_reopen(content, path)
    require_replaceable(path, "export" if suite.approval else None, content=content, force=force)
    SnapshotFolder(path.parent).put_all(suite.cases)
    put_all(data, path.parent)
    if not suite.approval:
        RecordingFolder.of(suite, path.parent).copy_from(recordings, suite, renew=path.exists())
    write_bytes(path, content)


def _loses_nothing(path: Path, kind: OutputKind | None, content: bytes | None) -> bool:
    with opened(path) as file:
        start = file.read(max(65536, len(content or b"") + 1))
    if not start.strip() or start == content:
        return True
    return _is_unedited_export(path) if kind == "export" else bool(kind and is_output(path, kind))


def _is_unedited_export(path: Path) -> bool:
    """Return whether this is an export of a version, which its store can make again."""
    with suppress(CasewrightError):
        data = read_document(path).data
        if isinstance(data, dict) and isinstance(stamp := data.get("approval"), dict):
            return stamp.get("export_hash") == export_hash_of(data)
    return False
