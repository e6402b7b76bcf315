"""A comparison: how a run differs from an older one, and whether that is more than noise."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, Literal

from pydantic import Field

from casewright.core.base import Model
from casewright.core.success import TrueOnSuccess
from casewright.core.trial import Trial

Conclusion = Literal["regressed", "improved", "no_regression", "inconclusive"]
#: In the order in which they are listed.
Finding = Literal[
    "regressed",  # Worse by more than noise explains, or a critical check has a new failure.
    "failed",  # It breaks its pass rule, or has no usable baseline and fails by itself.
    "doubtful",  # It stopped passing, and there are too few trials to say why.
    "unjudged",  # Some of its trials could not be judged.
    "missing",  # The baseline has it, and it did not run.
    "worse",  # Within noise, or in quarantine.
    "still_failing",
    "better",
    "unpaired",  # Not compared, and not held against the run.
]
#: Why a case is not compared. `no_evidence`: none of its baseline trials could be judged.
#: `replayed`: all its model calls were. `unrecorded`: it never passed, so has none to replay.
Unpaired = Literal[
    "new", "changed", "no_evidence", "removed", "disabled", "not_selected", "replayed", "unrecorded"
]


class Counts(Model):
    passed: int = 0
    failed: int = 0
    errors: int = 0

    def __str__(self) -> str:
        unjudged = f" ({self.errors:,} not judged)" if self.errors else ""
        return f"{self.passed:,} of {self.passed + self.failed:,}{unjudged}"


class CaseChange(Model):
    case: str
    finding: Finding
    unpaired: Unpaired | None = None
    #: The evidence, in a sentence that holds none of the agent's text.
    reason: str
    old: Counts | None = None
    new: Counts | None = None
    #: The trials that were run to settle a doubt. They are not in `new`.
    extra: Counts | None = None
    #: An example trial from each run. Only the first few cases that got worse have them.
    old_trial: Trial | None = None
    new_trial: Trial | None = None

    def map_trials(self, change: Callable[[Trial], Trial]) -> CaseChange:
        return self.replace(
            old_trial=self.old_trial and change(self.old_trial),
            new_trial=self.new_trial and change(self.new_trial),
        )


class Difference(Model):
    """One figure, as a mean over the paired cases that have it on both sides."""

    #: `pass_rate`, `score.CHECK`, `cost_usd`, `latency_ms` or `steps`.
    metric: str
    old: float
    new: float
    #: New minus old.
    delta: float
    #: 95%. `None` if there are too few cases for one.
    interval: tuple[float, float] | None
    cases: int
    #: Paired cases that lack the figure in some new trial, or in all of their old ones.
    unknown: int = 0
    #: Which side of zero the whole interval lies on. For the overall pass rate, `worse` and
    #: `better` come from the exact test, not from the interval.
    change: Literal["better", "worse", "unclear"]


class RunLabel(Model):
    id: int | None = None
    name: str | None = None
    version: str | None = None
    model: str | None = None
    git_sha: str | None = None
    started_at: str | None = None


class Comparison(TrueOnSuccess, Model):
    """What `compare` returns, and a run with a baseline carries."""

    verdict: Conclusion
    #: Why, a sentence for each cause. Never empty.
    reasons: list[str]
    #: What was left out, and what could not have been seen.
    notes: list[str] = Field(default_factory=list)
    old: RunLabel
    new: RunLabel
    #: Cases with the same id and hash in both runs, and judged trials in both.
    paired: int
    #: The same, with the variants of one original counted once.
    clusters: int
    #: Of the pass rate, as in `metrics`.
    delta: float | None = None
    interval: tuple[float, float] | None = None
    #: The chance that noise alone lowers the suite's pass rate this much.
    p_value: float = 1.0
    #: The smallest broad drop in the pass rate that would be caught four times in five.
    detectable_drop: float | None = None
    extra_trials: int = 0
    regressed_cases: list[str] = Field(default_factory=list)
    #: Worst first. A paired case that is not here did as well as before.
    cases: list[CaseChange] = Field(default_factory=list, repr=False)
    metrics: list[Difference] = Field(default_factory=list, repr=False)
    by_tag: dict[str, list[Difference]] = Field(default_factory=dict, repr=False)
    by_domain: dict[str, list[Difference]] = Field(default_factory=dict, repr=False)

    @property
    def exit_code(self) -> int:
        return {"regressed": 1, "inconclusive": 3}.get(self.verdict, 0)

    def to_data(self) -> dict[str, Any]:
        return self.model_dump(mode="json")

    def map_trials(self, change: Callable[[Trial], Trial]) -> Comparison:
        """Apply `change` to each example trial, which is where all of the agent's text is."""
        return self.replace(cases=[case.map_trials(change) for case in self.cases])
