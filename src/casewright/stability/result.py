"""What `stabilize_suite` learnt, and how each case stands after it."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Literal

from casewright.checks.grounding.facts import Fact
from casewright.core import Call, Trial
from casewright.reports.wording import reasons_of
from casewright.runtime.intercept.arguments import show_call
from casewright.runtime.intercept.policy import ToolPolicy
from casewright.runtime.intercept.tool_kinds import is_named_as_write
from casewright.stability.arguments import VaryingArgument
from casewright.stability.mismatches import refused_calls


@dataclass(frozen=True)
class CaseStability:
    """How the unchanged agent does on one case, as that now stands."""

    id: str
    passed: int
    failed: int
    errors: int
    #: Why trials did not pass, failures first.
    reasons: list[str]
    #: The reads that replay still refuses, with the calls of tools whose kind is not known.
    missing_reads: list[str]
    #: The values that its new `states` check asks for.
    facts: list[Fact]
    #: The tools of the reads that it got from other cases.
    lent_reads: list[str]

    @classmethod
    def of(
        cls,
        id: str,
        trials: Sequence[Trial],
        policy: ToolPolicy,
        facts: list[Fact],
        lent: list[str],
    ) -> CaseStability:
        statuses = Counter(trial.status for trial in trials)
        unpassed = [t for status in ("failed", "error") for t in trials if t.status == status]
        reasons = list(dict.fromkeys(reason for t in unpassed for reason in reasons_of(t)[:1]))
        # A failed trial may date from before a repair, and no read would mend it.
        refused = (call for t in trials if t.status != "failed" for call in refused_calls(t))
        reads = (call for call in refused if _may_read(call, policy))
        missing = list(dict.fromkeys(show_call(call.name, call.args) for call in reads))
        counts = statuses["passed"], statuses["failed"], statuses["error"]
        return cls(id, *counts, reasons, missing, facts, lent)

    @property
    def trials(self) -> int:
        return self.passed + self.failed + self.errors

    @property
    def status(self) -> Literal["stable", "flaky", "failing"]:
        if not self.passed:
            return "failing"
        return "stable" if self.passed == self.trials else "flaky"


@dataclass(frozen=True)
class Stabilized:
    """The result of `stabilize_suite`."""

    path: Path
    dry_run: bool
    #: A unified diff of what was written, or would have been.
    diff: str = ""
    cases: list[CaseStability] = field(default_factory=list)
    arguments: list[VaryingArgument] = field(default_factory=list)
    #: Chosen cases that did not run, because they have no snapshot.
    without_snapshot: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    @property
    def exit_code(self) -> int:
        """As a run's: 1 if a trial failed, else 3 if one could not be judged."""
        if any(case.failed for case in self.cases):
            return 1
        return 3 if any(case.errors for case in self.cases) else 0

    def to_data(self) -> dict[str, Any]:
        return {
            "path": str(self.path),
            "dry_run": self.dry_run,
            "diff": self.diff,
            "cases": [asdict(case) | {"status": case.status} for case in self.cases],
            "arguments": [argument._asdict() for argument in self.arguments],
            "without_snapshot": self.without_snapshot,
            "warnings": self.warnings,
        }


def _may_read(call: Call, policy: ToolPolicy) -> bool:
    kind = policy.kind_of(call.name, call.kind, call.args)
    return kind == "read" if kind else not is_named_as_write(call.name)
