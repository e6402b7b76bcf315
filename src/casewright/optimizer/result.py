"""An improvement: the texts that a search chose for an agent, and the evidence for them."""

from __future__ import annotations

from typing import Any, Literal

from pydantic import Field

from casewright.core.base import Model
from casewright.core.comparison import Comparison, Counts
from casewright.core.judging import ModelUsage
from casewright.core.report import SuiteInfo
from casewright.core.success import TrueOnSuccess

IMPROVEMENT_FORMAT = 1

Outcome = Literal[
    "improved",
    "within_noise",
    "regressed",
    "inconclusive",
    "nothing_better",  # No proposal beat the agent's own texts on validation.
    "nothing_fails",
    "unfinished",  # It has not been tested, so its texts are only a candidate.
]


class SearchPlan(Model):
    """What a search may use, known before it begins."""

    #: How many cases each split has.
    train: int
    validation: int
    test: int
    #: Trials of each test case, with the old texts and again with the new.
    repetitions: int
    #: The most trials in all, and how many of them the test takes.
    budget: int
    test_trials: int
    #: Cases that have no snapshot, so that each of their trials calls the real tools.
    live: int


class FailureGroup(Model):
    #: The check that failed, or `agent` if it did not finish, or `unjudged`.
    check: str
    #: The first case's reason, masked.
    reason: str
    cases: list[str]


class TextChange(Model):
    name: str
    old: str
    new: str


class Improvement(TrueOnSuccess, Model):
    """What `improve` returns, and keeps in a file as it goes."""

    format: Literal[1] = 1
    verdict: Outcome = "unfinished"
    suite: SuiteInfo
    plan: SearchPlan
    proposer: str
    #: What fails on the train split with the agent's own texts, largest first.
    failures: list[FailureGroup] = Field(default_factory=list)
    changes: list[TextChange] = Field(default_factory=list)
    #: On validation. The new texts were chosen for this figure, so it flatters them.
    validation_old: Counts | None = None
    validation_new: Counts | None = None
    #: The old texts against the new, on the test split.
    comparison: Comparison | None = None
    #: Why the search ended.
    ended: str | None = None
    proposals: int = 0
    trials: int = 0
    proposer_usage: ModelUsage | None = None
    #: What the judge and the simulated user used.
    judge_usage: ModelUsage | None = None
    #: Where this is kept, with the two reports of the test.
    folder: str | None = None
    warnings: list[str] = Field(default_factory=list)

    @property
    def texts(self) -> dict[str, str]:
        return {change.name: change.new for change in self.changes}

    @property
    def exit_code(self) -> int:
        return {"regressed": 1, "inconclusive": 3, "unfinished": 3}.get(self.verdict, 0)

    def to_data(self) -> dict[str, Any]:
        return self.model_dump(mode="json")
