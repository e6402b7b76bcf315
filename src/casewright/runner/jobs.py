"""Builds the job for one trial of a case."""

from __future__ import annotations

import os
from collections.abc import Sequence
from typing import Any

from casewright.core import Case, Snapshot, Stub, Suite
from casewright.core.base import parse_time
from casewright.core.environment.approvals import ApprovalAnswer
from casewright.runtime.job import Job

#: Every fourth place of an id is a letter, or masking would take the odd one for a card number.
_LETTERS = int("c000" * 8, 16)
_RECORDED_SOURCES = ("trace", "feedback", "recorded")


def job_for(case: Case, repetition: int, replay: bool, stubs: Sequence[Stub] = ()) -> Job:
    """With `stubs` and no snapshot, a case replays an empty one, unless it is marked `live`."""
    turns: list[dict[str, Any]] = [
        {"input": turn.input, "new_session": turn.new_session, "params": turn.params}
        for turn in case.turns
    ]
    snapshot = case.snapshot.load() if replay and case.snapshot else None
    if replay and stubs and snapshot is None and not case.live:
        snapshot = Snapshot(calls=[])
    return Job(
        case_id=case.id,
        repetition=repetition,
        session_id=f"{int.from_bytes(os.urandom(16)) | _LETTERS:x}",
        turns=(turns or [{"input": case.input}]) if case.has_opening else [],
        history=[message.to_data() for message in case.history],
        params=case.params,
        snapshot=None if snapshot is None else [call.to_data() for call in snapshot.calls],
        stubs=[stub.to_data() for stub in stubs],
        faults=[fault.to_data() for fault in case.faults],
        approvals=approvals_of(case.approvals, snapshot),
        now=parse_time(case.now).isoformat() if case.now else None,
        now_is_recorded=bool(
            case.snapshot or (case.source and case.source.kind in _RECORDED_SOURCES)
        ),
        open=bool(case.simulate),
    )


def approvals_of(answers: Sequence[ApprovalAnswer], snapshot: Snapshot | None) -> dict[str, Any]:
    """Return a job's `approvals`, which is empty unless there are answers or recorded pauses."""
    given = {"answers": answers, "pauses": snapshot.pauses if snapshot else ()}
    return {key: [item.to_data() for item in items] for key, items in given.items() if items}


def may_leave_script(suite: Suite, case: Case) -> bool:
    """Return whether a case is a real conversation in text, in a suite that names a simulator."""
    if not suite.simulator or case.simulate or case.fixed_script or len(case.turns) < 2:
        return False
    is_one_chat = all(isinstance(t.input, str) and not t.new_session for t in case.turns)
    return is_one_chat and case.source is not None and case.source.kind == "trace"
