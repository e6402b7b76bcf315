"""An A/B test: how the sessions of two arms differ."""

from __future__ import annotations

from typing import Any, Literal

from pydantic import Field

from casewright.core.base import Model
from casewright.core.comparison import Conclusion
from casewright.core.success import TrueOnSuccess

Direction = Literal["higher", "lower"]


class Stamp(Model):
    """What `assign` leaves on a trace, for one experiment."""

    arm: str
    #: A hash of the experiment and the session.
    session: str
    weights: dict[str, float]


class Arm(Model):
    name: str
    sessions: int
    #: Sessions with a conversation that the checks could not judge.
    unjudged: int = 0
    #: The share of the two arms' sessions that its weight gives it, if that is known.
    expected_share: float | None = None


class ArmDifference(Model):
    """One figure, as a mean over the sessions that have it."""

    #: `pass_rate`, `score.CHECK`, `feedback`, `feedback.NAME`, `cost_usd`, `latency_ms` or `steps`.
    metric: str
    old: float | None
    new: float | None
    #: New minus old.
    delta: float | None
    #: All of a test's intervals hold together 95% of the time. `None` with too few sessions.
    interval: tuple[float, float] | None
    old_sessions: int
    new_sessions: int
    #: `higher` and `lower` are for a score of which it is not known which way is better.
    change: Literal["better", "worse", "higher", "lower", "unclear"]


class ArmComparison(TrueOnSuccess, Model):
    """What `compare_arms` returns."""

    format: Literal[1] = 1
    verdict: Conclusion
    #: Why, a sentence for each cause. Never empty.
    reasons: list[str]
    #: What was left out, and what puts the figures in doubt.
    warnings: list[str] = Field(default_factory=list)
    experiment: str | None = None
    old: Arm
    new: Arm
    #: The chance of arms' sizes this far from their weights. `None` if those are not known.
    split_p_value: float | None = None
    #: The change in the pass rate, as in `metrics`.
    delta: float | None = None
    interval: tuple[float, float] | None = None
    #: Always empty, as traffic has no cases. Scripts can read this as they do a `Comparison`.
    regressed_cases: list[str] = Field(default_factory=list)
    metrics: list[ArmDifference] = Field(repr=False)

    @property
    def exit_code(self) -> int:
        return {"regressed": 1, "inconclusive": 3}.get(self.verdict, 0)

    def to_data(self) -> dict[str, Any]:
        return self.model_dump(mode="json")
