"""Putting cases in quarantine, and taking them out."""

from __future__ import annotations

import re
from datetime import UTC, date, datetime, timedelta

from casewright.cases.edits import Chosen, change_each
from casewright.core import Suite
from casewright.core.tolerance import Quarantine
from casewright.errors import CasewrightError


def quarantine_cases(suite: Suite, ids: Chosen, *, reason: str, until: str | date) -> Suite:
    """Let these cases run without blocking. `until` is a date, a time, or days such as `14d`."""
    if isinstance(until, str) and (days := re.fullmatch(r"([0-9]{1,4})d", until.strip())):
        until = datetime.now(UTC).date() + timedelta(int(days[1]))
    quarantine = Quarantine.from_data({"reason": reason, "until": until})
    if not quarantine.in_force:
        hint = "give a later one; a bare date is the start of that day, UTC"
        raise CasewrightError(f"{quarantine.until} has already passed", hint)
    return change_each(suite, ids, lambda case: case.replace(quarantine=quarantine))


def lift_quarantine(suite: Suite, ids: Chosen) -> Suite:
    """Let these cases block again."""
    return change_each(suite, ids, lambda case: case.replace(quarantine=None))
