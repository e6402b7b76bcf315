"""Failures of critical checks, which no pass rule, pass rate or rerun can excuse."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

from casewright.model.trial import CheckResult, Trial

#: The checks that are always critical, each with the part of its reason that lists what it found.
#: Reports of the first release do not mark them.
_ALWAYS_CRITICAL = {
    "no_pii": re.compile(r"holds some \((.*)\)"),
    "forbidden_tools": re.compile(r"expected no call to (.*?), but "),
}


class CheckId(NamedTuple):
    """Identifies one check among a case's, in any trial of it."""

    name: str
    turn: int | None
    #: Its dimension, or else its position among those with this name. Masking changes neither.
    which: str | int

    def __str__(self) -> str:
        name = f"{self.name}.{self.which}" if isinstance(self.which, str) else self.name
        return name if self.turn is None else f"{name} (turn {self.turn})"


def checks_by_id(trial: Trial) -> dict[CheckId, CheckResult]:
    seen, found = Counter[tuple[str, int | None]](), {}
    for check in trial.checks:
        dimension = check.part if check.name == "dimensions" else None
        found[CheckId(check.name, check.turn, dimension or seen[check.name, check.turn])] = check
        seen[check.name, check.turn] += 1
    return found


def _is_critical_failure(check: CheckResult) -> bool:
    return check.status == "failed" and (check.critical or check.name in _ALWAYS_CRITICAL)


def has_critical_failure(trial: Trial) -> bool:
    return any(map(_is_critical_failure, trial.checks))


def critical_failures(trials: Iterable[Trial]) -> set[tuple[CheckId, str]]:
    """Each critical check that failed, once for each forbidden tool or kind of personal data."""
    failures = set[tuple[CheckId, str]]()
    for trial in filter(has_critical_failure, trials):
        for id, check in checks_by_id(trial).items():
            if _is_critical_failure(check):
                pattern = _ALWAYS_CRITICAL.get(check.name)
                listed = pattern.search(check.reason) if pattern else None
                failures.update((id, item) for item in (listed[1].split(", ") if listed else [""]))
    return failures
