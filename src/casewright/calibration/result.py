"""A calibration: how often a judge gave the verdict that a person did."""

from __future__ import annotations

from typing import Any, Literal

from pydantic import Field

from casewright.core.base import Model
from casewright.core.judging import ModelUsage
from casewright.core.success import TrueOnSuccess


class Agreement(Model):
    """How often the judge and the person agree. A figure that is undefined is `None`."""

    sample_count: int
    agreement_rate: float | None
    #: The 95% Wilson interval.
    agreement_interval: tuple[float, float] | None
    #: Cohen's kappa: 0 is what guessing gives, and 1 is full agreement.
    kappa: float | None
    true_passes: int
    true_fails: int
    #: The judge passed what the person failed.
    false_passes: int
    false_fails: int
    #: The share of false passes among the records that the person failed.
    false_pass_rate: float | None
    #: The share of false fails among the records that the person passed.
    false_fail_rate: float | None


class BestThreshold(Agreement):
    """The agreement if every score from `threshold` up were a pass."""

    threshold: float
    balanced_accuracy: float


class FlaggedRecord(Model):
    """A record on which the judge disagreed with the person, or gave no verdict."""

    id: str
    check: str | None
    kind: Literal["false_pass", "false_fail", "unjudged"]
    input: Any
    output: Any
    expect: dict[str, Any]
    score: float | None
    #: The judge's reason, or why it gave no verdict.
    reason: str
    #: The person's notes.
    notes: str | None


class LabelsInfo(Model):
    name: str
    version: str | None
    hash: str
    split: str | None


class Calibration(TrueOnSuccess, Agreement):
    """What `calibrate` returns."""

    format: Literal[1] = 1
    judge: str | None
    labels: LabelsInfo
    #: Set if scores decided, in place of the judge's own verdicts.
    threshold: float | None
    by_check: dict[str, Agreement]
    best_threshold: BestThreshold | None
    #: False passes first.
    disagreements: list[FlaggedRecord] = Field(repr=False)
    unjudged: list[FlaggedRecord] = Field(repr=False)
    judge_usage: ModelUsage | None
    broken_limits: list[str]
    warnings: list[str]

    @property
    def exit_code(self) -> int:
        """1 if a limit is broken; else 3 if a record could not be judged; else 0."""
        if self.broken_limits:
            return 1
        return 3 if self.unjudged else 0

    def to_data(self) -> dict[str, Any]:
        return {"format": self.format} | self.model_dump(mode="json")
