"""Whether two cases with one id are one case, imported twice."""

from __future__ import annotations

import re
from typing import Any

from casewright.core import Case, canonical, digest

_HASH_OR_UUID = re.compile("[0-9a-f]{16}|[0-9a-f]{4}-[0-9a-f]{12}")


def checks_of(case: Case) -> list[dict[str, Any]]:
    return [case.expect, *(turn.expect for turn in case.turns)]


def fingerprint(case: Case) -> str:
    return digest([case.stimulus(), checks_of(case)])


def is_same_case(old: Case, new: Case) -> bool:
    """Whether `new` is `old` imported again.

    A case from production is known by its origin, however a reviewer has changed it.
    """
    before, after = old.source, new.source
    if not (before and after and before.kind == after.kind and after.kind in ("trace", "feedback")):
        return fingerprint(old) == fingerprint(new)
    origin = (after.run_id, after.trace_id, after.feedback_id)
    if origin != (before.run_id, before.trace_id, before.feedback_id):
        return False
    # A hash or a UUID names one recording. Two logs may both number theirs from 1.
    is_unique = _HASH_OR_UUID.search(new.id) or (new.now and new.now == old.now)
    return bool(is_unique) or _asked(old) == _asked(new)


def _asked(case: Case) -> str:
    """Return the inputs without their look-alikes, which differ between masking keys."""
    text = canonical([turn.input for turn in case.script])
    for value in sorted(case.lookalikes, key=len, reverse=True):
        text = text.replace(value, "")
    return text
