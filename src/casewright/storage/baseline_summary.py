"""What a baseline file holds: all that a comparison reads from a run, and none of the agent's text.

`BaselineSummary.report` turns it back into trials, so one piece of code gives every verdict.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from casewright.core import CheckResult, Model, Status, Trace, Trial, canonical
from casewright.core.report import Report, RunInfo, SuiteInfo
from casewright.core.tolerance import PassRule, Quarantine
from casewright.core.trace import Step, TraceTurn

BASELINE_FORMAT = 1
#: The `incomplete` of each trace that is rebuilt from a summary.
ONLY_FIGURES = "a baseline file keeps only its figures"
#: The settings of a run that a comparison reads.
RUN_SETTINGS = ("kind", "judge", "simulator", "tools", "timeout_s", "filters")
_FIGURES = ("steps", "cost_usd", "latency_ms")
#: Bounded far beyond any real one, so that sums of their squares cannot overflow.
_Figure = Annotated[float, Field(ge=-1e15, le=1e15)]
_IN_QUARANTINE = Quarantine.model_construct(reason="so the baseline says", until="9999-01-01")


class CheckSummary(Model):
    """A check's result. One that simply passed is written as its name."""

    name: str
    turn: int | None = None
    part: str | None = None
    status: Status = "passed"
    score: _Figure | None = 1.0
    critical: bool = False
    faults: list[str] = Field(default_factory=list)

    @classmethod
    def of(cls, check: CheckResult) -> CheckSummary | str:
        summary = cls(
            name=check.name,
            turn=check.turn,
            # Any other part is the text of an assertion.
            part=check.part if check.name == "dimensions" else None,
            status=check.status,
            score=check.score,
            critical=check.critical and check.status == "failed",
            faults=sorted(check.faults),
        )
        return check.name if summary == cls(name=check.name) else summary


class TrialGroup(Model):
    """The trials of a case that came out alike."""

    #: `undecided` is an error that a refused read caused.
    status: Literal["passed", "failed", "undecided", "error"]
    #: Their positions among the case's trials, counted from 1.
    trials: list[int]
    crashed: bool = False
    checks: list[str | CheckSummary] = Field(default_factory=list)


class CaseSummary(Model):
    id: str
    hash: str
    tags: list[str] = Field(default_factory=list)
    domain: str | None = None
    parent: str | None = None
    pass_rule: PassRule | None = None
    quarantined: bool = False
    results: list[TrialGroup] = Field(min_length=1)
    #: Each has a value for each trial, or is empty if none is known.
    steps: list[Annotated[int, Field(ge=0, le=100_000)] | None] = Field(default_factory=list)
    cost_usd: list[_Figure | None] = Field(default_factory=list)
    latency_ms: list[_Figure | None] = Field(default_factory=list)
    #: The latest runs that gave it trials, each as its start and a digest.
    runs: list[str] = Field(default_factory=list)

    @model_validator(mode="after")
    def _require_whole(self) -> Self:
        numbers = sorted(number for group in self.results for number in group.trials)
        if not numbers or numbers != list(range(1, len(numbers) + 1)):
            raise ValueError("its `results` must number its trials from 1, each once")
        for name in _FIGURES:
            if len(getattr(self, name)) not in (0, len(numbers)):
                raise ValueError(f"`{name}` must have one value for each trial")
        return self

    @classmethod
    def of(cls, trials: Sequence[Trial], runs: Sequence[str] = ()) -> CaseSummary:
        """Summarise the planned trials of one case that ran."""
        groups: dict[str, TrialGroup] = {}
        for number, trial in enumerate(trials, 1):
            group = TrialGroup(
                status="undecided" if trial.retryable else trial.status,
                trials=[],
                crashed=bool(trial.trace and trial.trace.error),
                checks=list(map(CheckSummary.of, trial.checks)),
            )
            groups.setdefault(canonical(group.to_data()), group).trials.append(number)
        traces = [None if trial.obstacle else trial.trace for trial in trials]
        figures: dict[str, Any] = {
            name: values
            for name in _FIGURES
            if set(values := [trace and getattr(trace, name) for trace in traces]) != {None}
        }
        first = trials[0]
        return cls(
            id=first.case,
            hash=first.case_hash,
            tags=first.tags,
            domain=first.domain,
            parent=first.parent,
            pass_rule=first.pass_rule,
            quarantined=first.quarantine is not None,
            results=list(groups.values()),
            runs=list(runs),
            **figures,
        )

    def trials(self) -> list[Trial]:
        """Rebuild its trials, as far as a comparison can tell."""
        groups = {number: group for group in self.results for number in group.trials}
        return [self._trial(number - 1, groups[number]) for number in sorted(groups)]

    def _trial(self, index: int, group: TrialGroup) -> Trial:
        steps, cost, latency = (
            values[index] if (values := getattr(self, name)) else None for name in _FIGURES
        )
        turn = TraceTurn(steps=_steps_of(steps, cost), latency_ms=latency, answered=False)
        error = "the agent did not finish" if group.crashed else None
        return Trial(
            case=self.id,
            case_hash=self.hash,
            repetition=index,
            status="error" if group.status == "undecided" else group.status,
            refused_reads=["a read"] if group.status == "undecided" else [],
            checks=[
                _pass_of(c) if isinstance(c, str) else CheckResult(**vars(c)) for c in group.checks
            ],
            trace=Trace(turns=[turn], error=error, incomplete=ONLY_FIGURES),
            tags=self.tags,
            domain=self.domain,
            parent=self.parent,
            pass_rule=self.pass_rule,
            quarantine=_IN_QUARANTINE if self.quarantined else None,
        )


@lru_cache(256)
def _pass_of(check: str) -> CheckResult:
    return CheckResult(**vars(CheckSummary(name=check)))


def _steps_of(steps: int | None, cost_usd: float | None) -> list[Step] | None:
    if steps is None:
        return None if cost_usd is None else [Step(total=True, cost_usd=cost_usd)]
    return [Step(cost_usd=0 if number else cost_usd) for number in range(steps)]


class BaselineSummary(Model):
    """It names no commit and no time of its own, so two branches leave its heading alone."""

    format: Literal[1] = 1
    #: The suite's name.
    baseline_of: str
    kind: Literal["run", "evaluate"] = "run"
    judge: str | None = None
    simulator: str | None = None
    tools: str | None = None
    timeout_s: float | None = None
    filters: dict[str, Any] = Field(default_factory=dict)
    #: What an export of the suite left in.
    export_filters: dict[str, Any] = Field(default_factory=dict)
    cases: list[CaseSummary] = Field(default_factory=list)

    @classmethod
    def of(cls, report: Report, runs: Sequence[str] = ()) -> BaselineSummary:
        """Summarise a run. Its extra trials were chosen by their results, and are left out."""
        ran = (trials for trials in report.by_case().values() if trials[0].status != "skipped")
        return cls(
            baseline_of=report.suite.name,
            export_filters=report.suite.filters,
            cases=[CaseSummary.of(trials, runs) for trials in ran],
            **{name: getattr(report.run, name) for name in RUN_SETTINGS},
        )

    def report(self, name: str | None = None) -> Report:
        settings = {setting: getattr(self, setting) for setting in RUN_SETTINGS}
        return Report(
            suite=SuiteInfo(name=self.baseline_of, hash="", filters=self.export_filters),
            run=RunInfo(name=name, complete=True, **settings),
            trials=list(self._trials()),
        )

    def _trials(self) -> Iterator[Trial]:
        for case in sorted(self.cases, key=lambda case: case.id):
            yield from case.trials()


def is_rebuilt(trial: Trial) -> bool:
    """Whether a trial comes from a baseline file, and so has no conversation to show."""
    return trial.trace is not None and trial.trace.incomplete == ONLY_FIGURES
