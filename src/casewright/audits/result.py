"""An audit: how much damage a suite's checks would catch, and what traffic it has no case for."""

from __future__ import annotations

from typing import Any, Literal

from pydantic import Field

from casewright.audits.coverage.result import Coverage
from casewright.core.base import Model
from casewright.core.judging import ModelUsage
from casewright.core.report import SuiteInfo
from casewright.core.success import TrueOnSuccess
from casewright.core.suite import ToolRules

#: A case that catches less than this share of its mutants is weak.
_WEAK_BELOW = 0.5


class Suggestion(Model):
    """A check that catches a survivor, and holds on every passing trial of its case."""

    check: str
    #: As an `expect` entry would have it.
    value: Any
    #: Counted from 1. `None` for the whole conversation.
    turn: int | None = None


class Survivor(Model):
    """Damage that no check caught."""

    kind: str
    damage: str
    suggestion: Suggestion | None = None
    #: What to do, where no check can be added without a person's say.
    advice: str | None = None


class MutantTally(Model):
    mutants: int = 0
    caught: int = 0
    #: Survivors that have a suggestion.
    fixable: int = 0
    #: Survivors for which some check could not tell.
    undecided: int = 0

    @property
    def share(self) -> float:
        return self.caught / self.mutants if self.mutants else 0.0


class CaseStrength(MutantTally):
    case: str
    #: How many of its trials passed.
    trials: int
    #: It has judged checks, and they took no part.
    judge_left_out: bool = False
    survivors: list[Survivor] = Field(default_factory=list)

    @property
    def is_weak(self) -> bool:
        """Whether it is weak whatever the checks that could not tell might have said."""
        return self.caught + self.undecided < _WEAK_BELOW * self.mutants and not self.judge_left_out

    @property
    def suggestions(self) -> list[Suggestion]:
        made = (survivor.suggestion for survivor in self.survivors if survivor.suggestion)
        return list({repr(suggestion): suggestion for suggestion in made}.values())


class Strength(MutantTally):
    run: str | None = None
    by_kind: dict[str, MutantTally] = Field(default_factory=dict)
    #: Weakest first.
    cases: list[CaseStrength] = Field(default_factory=list, repr=False)
    #: Cases that ran, and had no passing trial to damage.
    not_passing: list[str] = Field(default_factory=list)
    #: Cases that the run says nothing of, each with why.
    not_seen: dict[str, str] = Field(default_factory=dict)
    #: The tools that were taken to change something.
    side_effects: list[str] = Field(default_factory=list)
    #: The kinds and prose that the suite does not list, and that a fix adds to it.
    guessed_tools: ToolRules = Field(default_factory=lambda: ToolRules())
    judge_usage: ModelUsage | None = None

    def verdict(self, least: float) -> int:
        """Return 0 if it reaches `least`, 3 if only missing evidence is in the way, else 1."""
        if self.share >= least:
            return 3 if self.not_seen else 0
        return 3 if self.caught + self.undecided >= least * self.mutants else 1


class FaultUse(Model):
    """Which tools the cases make fail."""

    #: The kinds of fault, by tool.
    failed: dict[str, list[str]] = Field(default_factory=dict)
    never_failed: list[str] = Field(default_factory=list)


class Audit(TrueOnSuccess, Model):
    """What `audit` returns."""

    format: Literal[1] = 1
    suite: SuiteInfo
    #: Each is `None` if it was not measured.
    strength: Strength | None = None
    coverage: Coverage | None = None
    faults: FaultUse | None = None
    min_strength: float | None = None
    #: The cases that `fix` added checks to, or would have in a dry run.
    fixed: list[str] = Field(default_factory=list)
    #: What a dry run would have changed in the suite's file.
    diff: str = Field("", repr=False, exclude=True)
    warnings: list[str] = Field(default_factory=list)

    @property
    def weak_cases(self) -> list[str]:
        return [case.case for case in self.strength.cases if case.is_weak] if self.strength else []

    @property
    def exit_code(self) -> int:
        if self.strength is None or self.min_strength is None:
            return 0
        return self.strength.verdict(self.min_strength)

    def to_data(self) -> dict[str, Any]:
        """Return plain data. What was not measured is `null`, as an empty list would look fine."""
        data = self.model_dump(mode="json")
        return data | {
            "weak_cases": self.weak_cases if self.strength else None,
            "uncovered": data["coverage"].pop("gaps") if self.coverage else None,
        }
