"""One case's outcomes over many runs."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, get_args

from casewright.core.report import RunInfo
from casewright.core.tolerance import PassRule, Quarantine
from casewright.core.trial import Status

HistoryVerdict = Literal["flaky", "broke", "varies", "failing", "fixed", "passing", "unknown"]
#: In the order in which they are listed.
VERDICTS: tuple[HistoryVerdict, ...] = get_args(HistoryVerdict)


class RunOutcomes(NamedTuple):
    run: RunInfo
    statuses: list[Status]

    def to_data(self) -> dict[str, Any]:
        names = ("id", "name", "started_at", "git_sha", "model")
        return {name: getattr(self.run, name) for name in names} | {"statuses": self.statuses}


@dataclass(frozen=True, kw_only=True)
class CaseHistory:
    suite: str
    case: str
    case_hash: str
    verdict: HistoryVerdict
    passed: int
    failed: int
    #: Errors say nothing of the agent, so they take no part in the rate or the verdict.
    errors: int
    #: The 95% Wilson interval of the pass rate.
    interval: tuple[float, float] | None
    #: Oldest first.
    runs: list[RunOutcomes]
    pass_rule: PassRule | None
    quarantine: Quarantine | None

    @property
    def pass_rate(self) -> float | None:
        judged = self.passed + self.failed
        return self.passed / judged if judged else None

    def to_data(self) -> dict[str, Any]:
        quarantine = self.quarantine
        return vars(self) | {
            "pass_rate": self.pass_rate,
            "interval": self.interval and list(self.interval),
            "runs": [run.to_data() for run in self.runs],
            "pass_rule": self.pass_rule and self.pass_rule.to_data(),
            "quarantine": quarantine and quarantine.to_data() | {"in_force": quarantine.in_force},
        }
