"""`run --tools record`: keeping what the real tools returned as the cases' snapshots."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from casewright.errors import MissingEvidence, count, some
from casewright.model import Case, Snapshot, SnapshotRef, Suite
from casewright.project.editing import edit_suite
from casewright.project.loading import open_suite_file
from casewright.runner.attempt import Attempt
from casewright.runtime.trace_builder import TraceBuilder
from casewright.storage.drafts import require_ours
from casewright.storage.snapshots import SnapshotFolder

NOTHING_CAPTURED = "no tool was captured; mark them with @casewright.tool"


def recorded_calls(
    builder: TraceBuilder, turns: list[dict[str, Any]], live: Collection[str]
) -> list[dict[str, Any]]:
    """The calls in some of a builder's turns, as the data of a snapshot's."""
    calls = [
        call
        for turn in turns
        for call in turn["tool_calls"] or ()
        if not call["nested"] and call["name"] not in live
    ]
    if any(c["args"] is None or not (c["has_result"] or c.get("error")) for c in calls):
        raise MissingEvidence("a call never returned, or its data could not be stored")
    return [
        {
            "tool": call["name"],
            "args": call["args"],
            "result": call.get("result"),
            "error": builder.cause_of(call),
        }
        for call in calls
    ]


class _Take(NamedTuple):
    case: Case
    snapshot: SnapshotRef
    started_at: str
    passed: bool


class Recording:
    """Collects one recording for each case: the first that passed, else the first that finished."""

    def __init__(self, suite: Suite) -> None:
        if suite.foreign and suite.file:
            require_ours(open_suite_file(suite.file), can_save=False)
        self._live = set(suite.tools.live)
        self._takes: dict[str, _Take] = {}
        self._empty: set[str] = set()
        self._refusals: dict[str, str] = {}

    def add(self, case: Case, attempt: Attempt, passed: bool) -> None:
        kept = self._takes.get(case.id)
        if kept and (kept.passed or not passed):
            return
        try:
            if attempt.failure or attempt.obstacle:
                raise MissingEvidence("the trial did not finish cleanly")
            if not attempt.builder.visible:
                raise MissingEvidence(NOTHING_CAPTURED)
            calls = recorded_calls(attempt.builder, attempt.builder.turns(), self._live)
        except MissingEvidence as lack:
            self._refusals[case.id] = str(lack)
            return
        snapshot = SnapshotRef.of(Snapshot.from_data({"calls": calls}))
        self._takes[case.id] = _Take(case, snapshot, attempt.started_at, passed)
        (self._empty.discard if calls else self._empty.add)(case.id)

    def save(self, path: Path, mask: bool) -> Iterator[str]:
        """Write the snapshots into the suite file. Yields what the user should know."""
        masked: list[str] = []
        recorded: list[SnapshotRef | None] = []

        def with_snapshots(suite: Suite) -> Suite:
            from casewright.project.masking import masker_for

            masker = masker_for(suite)
            cases = []
            for case in suite.cases:
                take = self._takes.get(case.id)
                if take and take.case.stimulus() != case.stimulus():
                    self._refusals[case.id] = "the case was edited during the run"
                    del self._takes[case.id]
                elif take:
                    case = case.replace(snapshot=take.snapshot, now=case.now or take.started_at)
                    if mask:
                        case, findings = masker.mask_case(case)
                        masked.extend([case.id] if findings else [])
                    recorded.append(case.snapshot)
                cases.append(case)
            return suite.replace(cases=cases)

        if self._takes:
            edit_suite(path, with_snapshots)
        # The same calls again leave the suite as it was, though their file may be lost or damaged.
        for snapshot in filter(None, recorded):
            SnapshotFolder(path.parent).mend(snapshot)
        by_reason: dict[str, list[str]] = {}
        for id, reason in self._refusals.items():
            if id not in self._takes:
                by_reason.setdefault(reason, []).append(id)
        for reason, ids in by_reason.items():
            yield f"nothing was recorded for {some(ids)}: {reason}"
        if self._empty:
            ids = sorted(self._empty)
            yield f"no call was captured for {some(ids)}, so any call in replay will be a miss"
        if masked:
            yield (
                f"personal data was masked in {count(len(masked), 'case')} ({some(masked)}); "
                "run the suite again to see that they still replay"
            )
