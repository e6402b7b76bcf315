"""Builds the job for one trial of a case."""

from __future__ import annotations

import marshal
import os
from collections.abc import Sequence
from typing import Any

from casewright.core import Case, SnapshotRef, Stub, Suite
from casewright.core.base import parse_time
from casewright.core.environment.approvals import ApprovalAnswer
from casewright.limits import MB
from casewright.runtime.job import Job

#: Every fourth place of an id is a letter, or masking would take the odd one for a card number.
_LETTERS = int("c000" * 8, 16)
_RECORDED_SOURCES = ("trace", "feedback", "recorded")
_MOST_KEPT_BYTES = 64 * MB


class SnapshotData:
    """Gives each job its own copy of a snapshot's data. Up to a limit, a file is read only once."""

    def __init__(self) -> None:
        self._kept: dict[str, bytes] = {}
        self._room = _MOST_KEPT_BYTES

    def of(self, snapshot: SnapshotRef) -> dict[str, Any]:
        """Return its `calls`, and any `pauses`."""
        data: dict[str, Any]
        if kept := self._kept.get(snapshot.hash):
            data = marshal.loads(kept)
        else:
            data = snapshot.load().to_data()
            if self._room > 0:
                self._kept[snapshot.hash] = kept = marshal.dumps(data)
                self._room -= len(kept)
        return data


def job_for(
    case: Case, repetition: int, replay: bool, stubs: Sequence[Stub], snapshots: SnapshotData
) -> Job:
    """With `stubs` and no snapshot, a case replays an empty one, unless it is marked `live`."""
    turns: list[dict[str, Any]] = [
        {"input": turn.input, "new_session": turn.new_session, "params": turn.params}
        for turn in case.turns
    ]
    snapshot = snapshots.of(case.snapshot) if replay and case.snapshot else {}
    if replay and stubs and not snapshot and not case.live:
        snapshot = {"calls": []}
    return Job(
        case_id=case.id,
        repetition=repetition,
        session_id=f"{int.from_bytes(os.urandom(16)) | _LETTERS:x}",
        turns=(turns or [{"input": case.input}]) if case.has_opening else [],
        history=[message.to_data() for message in case.history],
        params=case.params,
        snapshot=snapshot.get("calls"),
        stubs=[stub.to_data() for stub in stubs],
        faults=[fault.to_data() for fault in case.faults],
        approvals=approvals_of(case.approvals, snapshot.get("pauses")),
        now=parse_time(case.now).isoformat() if case.now else None,
        now_is_recorded=bool(
            case.snapshot or (case.source and case.source.kind in _RECORDED_SOURCES)
        ),
        open=bool(case.simulate),
    )


def approvals_of(
    answers: Sequence[ApprovalAnswer], pauses: list[dict[str, Any]] | None
) -> dict[str, Any]:
    """Return a job's `approvals`, which is empty unless there are answers or recorded pauses."""
    given = {"answers": [answer.to_data() for answer in answers], "pauses": pauses}
    return {key: items for key, items in given.items() if items}


def may_leave_script(suite: Suite, case: Case) -> bool:
    """Return whether a case is a real conversation in text, in a suite that names a simulator."""
    if not suite.simulator or case.simulate or case.fixed_script or len(case.turns) < 2:
        return False
    is_one_chat = all(isinstance(t.input, str) and not t.new_session for t in case.turns)
    return is_one_chat and case.source is not None and case.source.kind == "trace"
