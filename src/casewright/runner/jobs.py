"""A case as the plain JSON that `runtime.conversation` plays."""

from __future__ import annotations

import os
from typing import Any

from casewright.model import Case
from casewright.model.base import parse_time
from casewright.runtime.conversation import Job

#: Every fourth place of an id is a letter, or masking would take the odd one for a card number.
_LETTERS = int("c000" * 8, 16)


def job_for(case: Case, repetition: int, replay: bool) -> Job:
    turns: list[dict[str, Any]] = [
        {"input": turn.input, "new_session": turn.new_session, "params": turn.params}
        for turn in case.turns
    ]
    job: Job = {
        "case_id": case.id,
        "repetition": repetition,
        "session_id": f"{int.from_bytes(os.urandom(16)) | _LETTERS:x}",
        "turns": (turns or [{"input": case.input}]) if case.has_opening else [],
        "history": [{"role": m.role, "content": m.content} for m in case.history],
        "params": case.params,
    }
    if case.simulate:
        job["open"] = True
    if case.now:
        job["now"] = parse_time(case.now).isoformat()
    if replay and case.snapshot:
        job["snapshot"] = [call.to_data() for call in case.snapshot.load().calls]
    return job
