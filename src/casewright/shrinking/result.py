"""What shrinking found."""

from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from casewright.core import Case


class FailureRate(NamedTuple):
    #: The trials that failed in the way that is being shrunk.
    failed: int
    trials: int

    def __str__(self) -> str:
        return f"{self.failed} of {self.trials} trials"


def sizes_of(case: Case) -> dict[str, int]:
    others = {key: len(getattr(case, key)) for key in ("history", "stubs", "faults")}
    return {"turns": len(case.script), **others}


@dataclass(frozen=True)
class Shrunk:
    """It is false if no shorter case was found."""

    path: Path
    dry_run: bool
    original: Case
    original_rate: FailureRate
    #: What a failing trial of the long case said, masked.
    reasons: list[str]
    agent_calls: int
    budget: int
    case: Case | None = None
    #: Measured on trials that took no part in the search.
    rate: FailureRate | None = None
    #: Some trial of the new case passed, with the agent or with the right one.
    has_passed: bool = False
    #: Why it may not be the shortest.
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    #: A unified diff. Only a dry run makes one.
    diff: str = ""

    @property
    def exit_code(self) -> int:
        return 0 if self.case else 1

    def __bool__(self) -> bool:
        return self.case is not None

    def to_data(self) -> dict[str, Any]:
        def describe(case: Case, rate: FailureRate) -> dict[str, Any]:
            return {"id": case.id, **sizes_of(case), **rate._asdict()}

        return vars(self) | {
            "path": str(self.path),
            "original": describe(self.original, self.original_rate),
            "original_rate": self.original_rate.failed / self.original_rate.trials,
            "case": self.case and self.rate and describe(self.case, self.rate),
            "rate": self.rate and self.rate.failed / self.rate.trials,
        }
