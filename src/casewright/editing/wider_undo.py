"""Taking back the edits that reach beyond one suite's file: moving, masking and extending."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from casewright.core import Case, SnapshotRef, Suite
from casewright.data_files.stored import sources_in
from casewright.editing.undo import Reversal
from casewright.errors import CasewrightError
from casewright.files.matching import id_of
from casewright.storage import rewrites
from casewright.storage.journal import Recovery
from casewright.storage.model_recordings import RecordingFolder
from casewright.suites.load import load_suite
from casewright.suites.mask import MaskResult, mask_file
from casewright.suites.model_recordings import copy_recordings
from casewright.suites.move_cases import MoveResult
from casewright.suites.transaction import Edit, commit_together, open_drafts


@dataclass(frozen=True)
class MoveReversal:
    """A move of cases, with what it changed in each of the two suites."""

    source: Reversal
    target: Reversal
    #: The id that each case had, by the id that it got.
    ids: dict[str, str]

    @classmethod
    def of(cls, move: MoveResult) -> MoveReversal:
        target = Reversal.of(move.target)
        ids = {new: old for old, new in move.ids.items() if new in target.cases}
        return cls(Reversal.of(move.source), target, ids)

    def apply(self) -> Edit:
        """Put the cases back in their places, with their comments and history, or write nothing."""
        with open_drafts(self.source.path, self.target.path, lock=True) as (home, away):
            restored, rest = self.source.reversed(home.suite), self.target.reversed(away.suite)
            written = {id_of(case): case for case in away.file.data.get("cases", [])}
            data = {
                new: rewrites.keep_spelling(
                    written[new], away.suite.case(new).to_data(), restored.case(old).to_data()
                )
                for new, old in self.ids.items()
            }
            texts = rewrites.excerpts(away.file, data)
            arrival = home.plan(restored, moved=[(data[id], texts.get(id, "")) for id in data])
            departure = away.plan(rest)
            copy_recordings(away.suite, home.suite, self.ids)
            history = Recovery(names=(away.suite.name, home.suite.name), ids=self.ids)
            return commit_together([arrival, departure], history)[0]


def with_snapshot_in_memory(case: Case) -> Case:
    """Return a case that can be written again after its snapshot's file has gone."""
    with suppress(CasewrightError):  # Whatever needs a lost snapshot reports it.
        return case.replace(snapshot=case.snapshot and SnapshotRef.of(case.snapshot.load()))
    return case


def mask_reversibly(path: Path) -> tuple[MaskResult, Reversal | None]:
    """Mask a suite. The real values are kept for the reversal, in memory only.

    There is none if data or recorded model calls may have been masked, as it would be partial.
    """
    suite = load_suite(path)
    kept = {case.snapshot: with_snapshot_in_memory(case).snapshot for case in suite.cases}
    has_recordings = bool(RecordingFolder.of(suite).files())
    masking = mask_file(path)
    edit = masking.edit
    old, new = ([source for _, _, source in sources_in(s)] for s in (edit.before, edit.after))
    if has_recordings or old != new or any(c.snapshot not in kept for c in edit.before.cases):
        return masking, None
    cases = [case.replace(snapshot=kept[case.snapshot]) for case in edit.before.cases]
    return masking, Reversal.of(replace(edit, before=edit.before.replace(cases=cases)))


def extension_reversal(path: Path, before: Suite, now: Suite) -> Reversal | None:
    """Return how to take back the reads that a run added to the one case of `before`.

    There is none if it added nothing, or if that would take back somebody's edit too.
    """
    (old,) = before.cases
    new = next((case for case in now.cases if case.id == old.id), None)
    if new is None or new.snapshot == old.snapshot or now.tools.writes != before.tools.writes:
        return None
    if new.replace(snapshot=old.snapshot, lookalikes=old.lookalikes).to_data() != old.to_data():
        return None
    return Reversal(path, {old.id: (old, new)}, {}, {"tools": (before.tools, now.tools)})
