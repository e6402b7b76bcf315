"""What the agent said in the conversation that a case was made from, for its reviewer.

A case does not expect those words, so they stay out of the suite. They are kept, redacted, in
`.casewright/replies/`.
"""

from __future__ import annotations

import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from casewright.core import Case, Trace, digest
from casewright.errors import CasewrightError
from casewright.files import json_text
from casewright.files.atomic import local_subfolder
from casewright.files.text import read_text

#: Of one import. Nobody reviews more than this one by one.
MOST_KEPT = 500


def replies_in(traces: Sequence[Trace], case: Case) -> list[Any]:
    """Return the reply to each of the case's questions, or nothing if that is not certain."""
    turns = [turn for trace in traces for turn in trace.turns if turn.answered]
    asked = [turn.input for turn in case.script]
    starts = [n for n in range(len(turns)) if [t.input for t in turns[n:][: len(asked)]] == asked]
    return [turn.output for turn in turns[starts[0] :][: len(asked)]] if len(starts) == 1 else []


def keep_replies(replies: Sequence[tuple[Case, list[Any]]]) -> None:
    """Store the masked replies of each case. A place that cannot be written stops no import."""
    if not replies:
        return
    with suppress(OSError, CasewrightError):
        folder = local_subfolder("replies")
        for case, own in replies:
            text = json_text.dump({"format": 1, "replies": own})
            (folder / _name(case)).write_bytes(text.encode(errors="replace"))


def recorded_replies(case: Case) -> list[Any]:
    """Return the kept replies of a case that still asks the same, or else none."""
    file = Path(os.environ.get("CASEWRIGHT_HOME") or ".casewright", "replies", _name(case))
    with suppress(CasewrightError):
        match json_text.parse(read_text(file)):
            case {"format": 1, "replies": list(replies)}:
                return replies
    return []


def _name(case: Case) -> str:
    source = case.source and case.source.to_data()
    return f"{digest([source, [turn.input for turn in case.script]])[:32]}.json"
