"""Failures of critical checks, which no pass rule, pass rate or rerun can excuse."""

from __future__ import annotations

import hashlib
from collections import Counter
from typing import NamedTuple

from casewright.core.trial import CheckResult, Trial

#: Reports of the first release do not mark these.
_ALWAYS_CRITICAL = ("no_pii", "forbidden_tools")
#: Stands for the digest of a value that a report holds only as a placeholder.
MASKED = "?"
_DIGESTS = 1024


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


def is_critical_failure(check: CheckResult) -> bool:
    return check.status == "failed" and (check.critical or check.name in _ALWAYS_CRITICAL)


def has_critical_failure(trial: Trial) -> bool:
    return any(map(is_critical_failure, trial.checks))


def has_wrong_write(check: CheckResult) -> bool:
    return check.status == "failed" and any(fault.startswith("wrong ") for fault in check.faults)


def fault(subject: str, value: str = "") -> str:
    """Build an entry of `CheckResult.faults`. The subject must hold nothing personal.

    Of the value it keeps 10 bits: enough to tell two apart, and too few to say what either was.
    """
    if not value:
        return subject
    digest = hashlib.sha256(value.encode(errors="replace")).digest()
    return f"{subject}={int.from_bytes(digest[:2], 'big') % _DIGESTS:x}"
