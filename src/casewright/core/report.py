"""A report: one run, with every trial in it."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from operator import attrgetter
from typing import Any, Literal, Self

from pydantic import ConfigDict, Field

from casewright.core.base import Model
from casewright.core.comparison import Comparison
from casewright.core.outcome import binding_trials
from casewright.core.packed import Many, collect_items, group_by_case, without
from casewright.core.success import TrueOnSuccess
from casewright.core.suite import MaskingRules
from casewright.core.summary import Summary, summarise_cases
from casewright.core.trial import Trial, case_of
from casewright.errors import Advice, CasewrightError, suggest_or_list

REPORT_FORMAT = 1
SUPERSEDED = "is an earlier one: the run that was to replace it is unfinished, or did not start"


class SuiteInfo(Model):
    name: str
    version: str | None = None
    #: The content hash. For an export, even a partial one, it is that of the approved version.
    hash: str
    #: `None` for a draft.
    approved_by: str | None = None
    approved_at: str | None = None
    #: What an export left in.
    filters: dict[str, Any] = Field(default_factory=dict)


class Shard(Model):
    """One of the parts into which a run's cases were split. It prints as `2/4`."""

    #: Counted from 1.
    index: int = Field(ge=1)
    of: int = Field(ge=1)
    #: A hash of the whole run's cases, in order, and of how many trials each has.
    plan: str

    def __str__(self) -> str:
        return f"{self.index}/{self.of}"


class RunInfo(Model):
    #: Its number in the history, if it was stored.
    id: int | None = None
    name: str | None = None
    kind: Literal["run", "evaluate"] = "run"
    complete: bool
    #: It was complete, until a later run set out to replace its file. It is still a baseline.
    superseded: bool = False
    #: How many trials it has once it is complete, without any extra ones.
    planned: int | None = None
    git_sha: str | None = None
    git_dirty: bool | None = None
    #: The hash of the code as it was on disk, uncommitted changes included.
    code_hash: str | None = None
    agent: str | None = None
    model: str | None = None
    #: The model and the prompts. Scores from two judges are not comparable.
    judge: str | None = None
    simulator: str | None = None
    repetitions: int | None = None
    concurrency: int | None = None
    requests_per_minute: int | None = None
    timeout_s: float | None = None
    tools: str | None = None
    #: `record`, `replay` or `reuse`. `None` if they were live.
    model_calls: str | None = None
    #: The options that say what it writes to the suite's files, such as `dry_run`.
    edits: dict[str, Any] = Field(default_factory=dict)
    filters: dict[str, Any] = Field(default_factory=dict)
    #: It repeats only some cases of the run with this name, so it cannot stand for the suite.
    rerun_of: str | None = None
    #: A shard cannot stand for the suite until it has been merged with the others.
    shard: Shard | None = None
    #: What it is held to: the number of a run in the history, or a report file.
    baseline: str | None = None
    #: Cases that the baseline has may have been left out.
    allow_removed: bool = False
    #: The budget for trials that settle a doubt. `None` where none could be run.
    max_extra_trials: int | None = None
    #: Each compared case's first extra trials, this many, were run whatever its own results.
    extra_rounds: int = 0
    config: dict[str, Any] = Field(default_factory=dict)
    #: The suite's own rules, which every report of this run follows. `None` if they are unknown.
    masking: MaskingRules | None = None
    #: Where to look for rules that the suite has gained since.
    suite_file: str | None = None
    started_at: str | None = None
    finished_at: str | None = None
    casewright_version: str | None = None
    warnings: list[str] = Field(default_factory=list)

    @property
    def is_partial(self) -> bool:
        """Whether it is a shard or a rerun, which even when complete cannot stand for the suite."""
        return bool(self.rerun_of or self.shard)

    @property
    def reuses_model(self) -> bool:
        return self.model_calls in ("replay", "reuse")

    def require_live_model(self) -> None:
        """Refuse as a baseline a run whose model calls came from passing trials."""
        if self.reuses_model:
            message = "a run that replays model calls measures no pass rate, so it is no baseline"
            raise CasewrightError(message, Advice("run it again with {}", model_calls="live"))


class Report(TrueOnSuccess, Model):
    """What `run_suite` and `evaluate` return, and `gate` reads."""

    # A file's summary is for people and scripts. Ours is always counted from the trials.
    model_config = ConfigDict(extra="ignore")

    format: Literal[1] = 1
    suite: SuiteInfo
    run: RunInfo
    #: Extra ones come last. The sequence is read-only.
    trials: Many[Trial] = Field(repr=False)
    #: The comparison with the baseline, if the run had one and is complete.
    comparison: Comparison | None = Field(None, repr=False)

    @cached_property
    def planned_trials(self) -> Sequence[Trial]:
        """The trials without the extra ones, which are chosen by result and would bias a rate."""
        return (
            without(self.trials, attrgetter("extra")) if self.summary.extra_trials else self.trials
        )

    @property
    def summary(self) -> Summary:
        return self._summaries[0]

    @cached_property
    def _summaries(self) -> tuple[Summary, Summary]:
        """The summary of all trials, and that of the trials which can stop a build."""
        has_allowances = False

        def cases() -> Iterator[list[Trial]]:
            nonlocal has_allowances
            for trials in group_by_case(self.trials, case_of):
                has_allowances |= any(trial.pass_rule or trial.quarantine for trial in trials)
                yield trials

        summary = summarise_cases(cases())
        if not has_allowances:
            return summary, summary
        return summary, summarise_cases(map(binding_trials, group_by_case(self.trials, case_of)))

    @property
    def complete(self) -> bool:
        return self.run.complete and len(self.planned_trials) >= (self.run.planned or 0)

    @property
    def exit_code(self) -> int:
        """1 if a case failed; else 3 if one could not be judged or is missing; else 0.

        With a baseline, the comparison decides.
        """
        if self.comparison is not None and self.complete:
            return self.comparison.exit_code
        cases = binding_summary(self).cases
        if cases.failed:
            return 1
        return 0 if self.complete and cases.passed and not cases.errors else 3

    def by_case(self, *, extra: bool = False) -> dict[str, list[Trial]]:
        grouped: dict[str, list[Trial]] = {}
        for trial in self.trials if extra else self.planned_trials:
            grouped.setdefault(trial.case, []).append(trial)
        return grouped

    def trials_of(self, case: str) -> list[Trial]:
        if not (trials := [trial for trial in self.trials if trial.case == case]):
            hint = suggest_or_list(case, map(case_of, self.trials))
            raise CasewrightError(f"the run has no case {case!r}", hint)
        return trials

    def heading(self) -> dict[str, Any]:
        """Return the report's JSON without its trials."""
        return {
            "format": self.format,
            "suite": self.suite.model_dump(mode="json"),
            "run": self.run.model_dump(mode="json"),
            "summary": self.summary.model_dump(mode="json"),
            "comparison": None if self.comparison is None else self.comparison.to_data(),
        }

    def to_data(self) -> dict[str, Any]:
        return self.heading() | {"trials": [trial.model_dump(mode="json") for trial in self.trials]}

    def model_copy(self, *, update: Mapping[str, Any] | None = None, deep: bool = False) -> Self:
        if update and "trials" in update:
            update = {**update, "trials": collect_items(update["trials"])}
        report = super().model_copy(update=update, deep=deep)
        if report.trials is not self.trials:
            for name in ("planned_trials", "_summaries"):
                vars(report).pop(name, None)
        return report


def binding_summary(report: Report) -> Summary:
    """Summarise the trials that can stop a build, once pass rules and quarantines are applied."""
    return report._summaries[1]
