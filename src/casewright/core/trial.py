"""A trial: one execution of one case, with what each check made of it."""

from __future__ import annotations

from dataclasses import dataclass, field
from operator import attrgetter
from typing import Any, Literal

from pydantic import Field

from casewright.core.agents.model_calls import ModelCallUse
from casewright.core.base import Model
from casewright.core.judging import ModelUsage
from casewright.core.packed import Codec
from casewright.core.tolerance import PassRule, Quarantine
from casewright.core.trace import Trace

Status = Literal["passed", "failed", "error", "skipped"]


@dataclass(frozen=True, slots=True)
class Verdict:
    """What a check returns. `score` runs from 0 to 1, and follows `passed` if it is not given."""

    passed: bool
    reason: str = ""
    score: float | None = None
    #: Set by built-in checks: see `CheckResult.faults`.
    faults: tuple[str, ...] = field(default=(), repr=False, kw_only=True)


class CheckResult(Model):
    name: str
    status: Status
    #: `None` if the check could not tell.
    score: float | None = None
    reason: str = ""
    #: The turn that the check saw, counted from 1. `None` for the whole conversation.
    turn: int | None = None
    #: The assertion or dimension, for a check that gives a result for each.
    part: str | None = None
    #: The turns that a judge pointed to, counted from 1.
    shown_in: list[int] = Field(default_factory=list)
    #: An earlier turn went wrong, so this turn's script may no longer fit the conversation.
    diverged: bool = False
    #: A failure that the baseline does not have fails the build, however the reruns go.
    critical: bool = False
    #: What went wrong, for a check that can fail in several ways, each as `subject` or
    #: `subject=digest`. Neither masking nor the wording of a reply changes them.
    faults: list[str] = Field(default_factory=list)


class Obstacle(Model):
    """Something other than a check that keeps a trial from passing."""

    reason: str
    #: It also voids any failure, as an outage does.
    decisive: bool = False
    #: It only voids a failure: the provider failed a call, and the agent went on without it.
    allows_pass: bool = False


class Trial(Model):
    """One execution of one case: its status, each check's result, and its trace."""

    case: str
    case_hash: str
    #: Counted from 0.
    repetition: int = 0
    status: Status
    output: Any = None
    #: What decided the status, if no check did: a crash, an outage, a missing sample.
    reason: str | None = None
    obstacle: Obstacle | None = None
    checks: list[CheckResult] = Field(default_factory=list)
    #: The first turn that failed, counted from 1, if later turns followed it.
    diverged_at: int | None = None
    trace: Trace | None = None
    judge_usage: ModelUsage | None = None
    simulator_usage: ModelUsage | None = None
    #: How many of the agent's model calls were replayed. `None` in a `live` run.
    model_calls: ModelCallUse | None = None
    #: The traceback and the last lines printed, if the agent did not finish.
    log: str | None = None
    #: Covers what the agent was given, so that a trace is never scored for another question.
    input_hash: str | None = None
    tags: list[str] = Field(default_factory=list)
    domain: str | None = None
    #: The original that the case is a variant of.
    parent: str | None = None
    pass_rule: PassRule | None = None
    #: Set only if it was in force when the trial ran.
    quarantine: Quarantine | None = None
    #: It was run to settle a doubt about its case, so it takes no part in the run's rates.
    extra: bool = False
    #: Masking changed this trial, so its values are not what the agent produced.
    masked: bool = False
    #: The reads that replay had no answer for, each as `tool(arguments)`.
    refused_reads: list[str] = Field(default_factory=list)

    @property
    def reuses_model(self) -> bool:
        """Whether any model call was replayed, so that it is no fresh sample of the model."""
        return bool(self.model_calls and self.model_calls.replayed)

    @property
    def replays_model(self) -> bool:
        """Whether every model call was replayed."""
        return bool(self.model_calls and self.model_calls.replayed and not self.model_calls.live)

    @property
    def spent_usd(self) -> float | None:
        """What the agent's model calls cost, without those that were replayed."""
        cost, use = self.trace.cost_usd if self.trace else None, self.model_calls
        if not (use and use.replayed):
            return cost
        if not use.live:
            return 0.0
        if cost is None or use.saved_cost_usd is None:
            return None
        return max(0.0, round(cost - use.saved_cost_usd, 10))

    @property
    def retryable(self) -> bool:
        """Whether a refused read left it undecided, so that another trial may well decide."""
        return self.status == "error" and bool(self.refused_reads) and self.obstacle is None


def _encode(trial: Trial) -> bytes:
    return Trial.__pydantic_serializer__.to_json(trial, exclude_defaults=True)


def _decode(line: bytes) -> Trial:
    return Trial.model_validate_json(line)


case_of = attrgetter("case")
#: How the history and a very large report store a trial.
TRIALS = Codec(_encode, _decode, case_of)
