"""The limits that a gate can have, and the result of applying one."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Annotated, Literal

from pydantic import Field

from casewright.core import Model

Rate = Annotated[float, Field(ge=0, le=1, strict=True)]
Amount = Annotated[float, Field(ge=0, strict=True)]
#: `undecided`: it does not hold as things stand, but only for want of evidence.
Outcome = Literal["held", "broken", "undecided"]

ROUNDING = 1e-9
INCREASES = {
    "max_cost_increase": "cost_usd",
    "max_latency_increase": "latency_ms",
    "max_steps_increase": "steps",
}


class Limits(Model):
    min_pass_rate: Rate | None = None
    min_tag_pass_rate: dict[str, Rate] = Field(default_factory=dict)
    min_check_pass_rate: dict[str, Rate] = Field(default_factory=dict)
    #: For each check, its lowest mean score.
    min_score: dict[str, Rate] = Field(default_factory=dict)
    #: Over the scores of all checks.
    min_average_score: Rate | None = None
    max_failed_cases: int | None = Field(None, ge=0, strict=True)
    max_average_latency_ms: Amount | None = None
    max_total_cost_usd: Amount | None = None
    #: This and the rest need a baseline, and are about the cases that it shares with the run.
    no_regression: bool = Field(False, strict=True)
    max_pass_rate_drop: Rate | None = None
    max_score_drop: dict[str, Rate] = Field(default_factory=dict)
    #: Each a share of the baseline's mean, so that 0.1 allows 10% more.
    max_cost_increase: Amount | None = None
    max_latency_increase: Amount | None = None
    max_steps_increase: Amount | None = None

    @property
    def relative_names(self) -> list[str]:
        relative = "no_regression", "max_pass_rate_drop", "max_score_drop", *INCREASES
        return [name for name in self.to_data() if name in relative]


@dataclass(frozen=True)
class LimitResult:
    name: str
    limit: float | None
    observed: float | None
    outcome: Outcome
    reason: str


def outcome_if(holds_at_worst: bool, holds_at_best: bool) -> Outcome:
    return "held" if holds_at_worst else "undecided" if holds_at_best else "broken"
