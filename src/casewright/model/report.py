"""A report: one run, with every trial in it."""

from __future__ import annotations

from functools import cached_property
from typing import Any, Literal

from pydantic import ConfigDict, Field

from casewright.errors import CasewrightError, suggest_or_list
from casewright.model.base import Model
from casewright.model.outcome import binding, outcome_of
from casewright.model.summary import Summary, summarise
from casewright.model.trial import Trial

REPORT_FORMAT = 1


class SuiteInfo(Model):
    name: str
    version: str | None = None
    #: Of the approved version if there is one, even where an export holds only part of it.
    hash: str
    #: `None` for a draft.
    approved_by: str | None = None
    approved_at: str | None = None
    #: What an export left in.
    filters: dict[str, Any] = Field(default_factory=dict)


class RunInfo(Model):
    #: Its number in the history, if it was stored.
    id: int | None = None
    name: str | None = None
    kind: Literal["run", "evaluate"] = "run"
    complete: bool
    #: How many trials it has once it is complete.
    planned: int | None = None
    git_sha: str | None = None
    git_dirty: bool | None = None
    agent: str | None = None
    model: str | None = None
    #: The model and the prompts. Scores from two judges are not comparable.
    judge: str | None = None
    simulator: str | None = None
    repetitions: int | None = None
    concurrency: int | None = None
    timeout_s: float | None = None
    tools: str | None = None
    filters: dict[str, Any] = Field(default_factory=dict)
    config: dict[str, Any] = Field(default_factory=dict)
    started_at: str | None = None
    finished_at: str | None = None
    casewright_version: str | None = None
    warnings: list[str] = Field(default_factory=list)


class Report(Model):
    """What `run_suite` and `evaluate` return, and `gate` reads."""

    # A file's summary is for people and scripts. Ours is always counted from the trials.
    model_config = ConfigDict(extra="ignore")

    format: Literal[1] = 1
    suite: SuiteInfo
    run: RunInfo
    trials: list[Trial] = Field(repr=False)

    @cached_property
    def summary(self) -> Summary:
        return summarise(self.trials)

    @property
    def complete(self) -> bool:
        return self.run.complete and len(self.trials) >= (self.run.planned or 0)

    @property
    def exit_code(self) -> int:
        """1 if a case failed; else 3 if one could not be judged or is missing; else 0."""
        outcomes = {outcome_of(binding(trials)) for trials in self.by_case().values()}
        if "failed" in outcomes:
            return 1
        return 0 if self.complete and outcomes - {"skipped"} == {"passed"} else 3

    def by_case(self) -> dict[str, list[Trial]]:
        grouped: dict[str, list[Trial]] = {}
        for trial in self.trials:
            grouped.setdefault(trial.case, []).append(trial)
        return grouped

    def trials_of(self, case: str) -> list[Trial]:
        if case not in (cases := self.by_case()):
            raise CasewrightError(f"the run has no case {case!r}", suggest_or_list(case, cases))
        return cases[case]

    def heading(self) -> dict[str, Any]:
        """The report's JSON, up to its trials."""
        return {
            "format": self.format,
            "suite": self.suite.model_dump(mode="json"),
            "run": self.run.model_dump(mode="json"),
            "summary": self.summary.model_dump(mode="json"),
        }

    def to_data(self) -> dict[str, Any]:
        return self.heading() | {"trials": [trial.model_dump(mode="json") for trial in self.trials]}

    def replace(self, **changes: Any) -> Report:
        report = super().replace(**changes)
        vars(report).pop("summary", None)
        return report
