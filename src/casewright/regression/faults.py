"""Whether a check that failed in the baseline now fails in another way."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from casewright.checks.privacy import faults_on_record
from casewright.core import CheckResult, Trial
from casewright.core.critical import (
    MASKED,
    CheckId,
    checks_by_id,
    has_critical_failure,
    is_critical_failure,
)

#: Reports of the first release name what these checks found only in their reasons.
_LISTED_IN_REASON = {
    "no_pii": re.compile(r"holds some \((.*)\)"),
    "forbidden_tools": re.compile(r"expected no call to (.*?), but "),
}
#: For each check and subject of one trial's critical faults, the digests of its values.
_Found = dict[tuple[CheckId, str], list[str]]


def _faults(check: CheckResult) -> list[str]:
    if check.faults:
        return check.faults
    pattern = _LISTED_IN_REASON.get(check.name)
    listed = pattern.search(check.reason) if pattern else None
    return listed[1].split(", ") if listed else [""]


def _subjects(check: CheckResult) -> frozenset[str]:
    return frozenset(fault.partition("=")[0] for fault in check.faults)


def _critical_faults(trials: Sequence[Trial], *, is_baseline: bool) -> Iterator[_Found]:
    for trial in filter(has_critical_failure, trials):
        found: _Found = defaultdict(list)
        for id, check in checks_by_id(trial).items():
            if not is_critical_failure(check):
                continue
            faults = _faults(check)
            if is_baseline and check.name == "no_pii" and not check.faults and trial.trace:
                faults = faults + faults_on_record(trial.trace, check.turn)
            for fault in faults:
                subject, _, value = fault.partition("=")
                found[id, subject] += [value] if value else []
        yield found


def _has_new_value(values: list[str], before: list[list[str]]) -> bool:
    """Whether a value is new. If the baseline's are masked or vary, only their number tells."""
    seen = Counter(value for each in before for value in each)
    if all(value in seen for value in values):
        return False
    varies = len(before) > 1 and all(any(seen[value] == 1 for value in each) for each in before)
    if varies or MASKED in seen:
        return len(values) > max(map(len, before))
    return True


def new_critical_failures(old: Sequence[Trial], new: Sequence[Trial]) -> set[CheckId]:
    """Return the critical checks that fail in `new` as they never did in `old`."""
    if not (now := list(_critical_faults(new, is_baseline=False))):
        return set()
    before = defaultdict[tuple[CheckId, str], list[list[str]]](list)
    for found in _critical_faults(old, is_baseline=True):
        for key, values in found.items():
            before[key].append(values)
    return {
        key[0]
        for found in now
        for key, values in found.items()
        if key not in before or _has_new_value(values, before[key])
    }


class UsualFailure(NamedTuple):
    """What a check that never passed in the baseline got wrong there every time."""

    #: `None` if the baseline does not name them.
    faults: frozenset[str] | None
    best_score: float

    def covers(self, check: CheckResult) -> bool:
        """Whether this failure of the check goes no further."""
        if check.faults and self.faults is not None:
            return _subjects(check) <= self.faults
        return (check.score or 0) >= self.best_score


def usual_failures(old: Sequence[Trial]) -> dict[CheckId, UsualFailure]:
    """Describe each check that always failed in these judged trials, and could get worse."""
    if not old or any(trial.status == "passed" for trial in old):
        return {}
    trials, usual = list(map(checks_by_id, old)), {}
    for id in trials[0]:
        results = [checks[id] for checks in trials if id in checks]
        if not (failed := [check for check in results if check.status == "failed"]):
            continue
        if any(check.status == "passed" for check in results):
            continue
        best = max(check.score or 0 for check in failed)
        if all(check.faults for check in failed):
            usual[id] = UsualFailure(frozenset.intersection(*map(_subjects, failed)), best)
        elif id.name == "contains" and best:
            usual[id] = UsualFailure(None, best)
    return usual
