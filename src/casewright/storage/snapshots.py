"""Snapshots on disk: plain JSON in `snapshots/`, each named by its hash."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path

from casewright.core import Case, Snapshot, SnapshotRef, digest
from casewright.errors import CasewrightError, Problem
from casewright.files import json_text
from casewright.files.atomic import write_once, write_text
from casewright.files.documents import read_stored_document, require_format

FOLDER_NAME = "snapshots"


class SnapshotFolder:
    """The snapshots of the suites in the folder `parent`."""

    def __init__(self, parent: Path, error: type[CasewrightError] = CasewrightError) -> None:
        self.path = parent.absolute() / FOLDER_NAME
        self._error = error

    def file(self, hash: str) -> Path:
        return self.path / f"{hash}.json"

    def load(self, hash: str) -> Snapshot:
        try:
            document = read_stored_document(self.file(hash))
            require_format(document, 2)
            if digest(document.data) != hash:
                message = "this snapshot no longer matches its hash"
                hint = "restore it, or record the case again"
                raise CasewrightError(Problem(message, hint, str(document.path)))
            return document.parse_as(Snapshot)
        except CasewrightError as error:
            raise self._error(error.problems) from None

    def put(self, snapshot: SnapshotRef) -> SnapshotRef:
        """Store a snapshot unless it is here already. The new link holds none of it in memory."""
        if not self.file(snapshot.hash).exists():
            write_once(self.file(snapshot.hash), json_text.dump(snapshot.load().to_data()))
        return SnapshotRef(snapshot.hash, self.load)

    def mend(self, snapshot: SnapshotRef) -> None:
        """Store a snapshot, and replace its file if that is damaged."""
        try:
            self.load(snapshot.hash)
        except CasewrightError:
            write_text(self.file(snapshot.hash), json_text.dump(snapshot.load().to_data()))

    def put_all(self, cases: Iterable[Case]) -> None:
        for case in cases:
            if case.snapshot:
                self.put(case.snapshot)
