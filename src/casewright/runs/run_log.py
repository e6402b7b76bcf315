"""Keeping a run's trials as they come, in memory and in the history."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from datetime import UTC, datetime
from typing import Any, Literal

from casewright.core import Trial
from casewright.core.base import JsonMap, Model, Name
from casewright.core.comparison import Comparison
from casewright.core.numbered import NumberedTrials
from casewright.core.report import Report, RunInfo, SuiteInfo
from casewright.errors import CasewrightError
from casewright.files.text import PathLike
from casewright.storage.find_report import as_history
from casewright.storage.history import RunStore, RunWriter

#: Called with each finished trial, how many are done, and how many there will be.
Progress = Callable[[Trial, int, int], object]
#: A history or the path of one; `None` for the project's, and `False` for none.
History = RunStore | PathLike | Literal[False] | None


def history_of(run_history: History) -> RunStore | None:
    return None if run_history is False else as_history(run_history)


class NameAndConfig(Model):
    """Validates the name and the config that a user gives a run."""

    name: Name | None
    config: JsonMap


def require_run_name(name: str | None) -> str | None:
    name = NameAndConfig(name=name, config={}).name
    if name and name.isdecimal():
        raise CasewrightError("a run's name cannot be only digits", "those are runs' numbers")
    return name


def timestamp() -> str:
    return datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


class RunLog:
    """One run in progress. Each trial has a position, which orders it and names it on resume."""

    def __init__(
        self, suite: SuiteInfo, run: RunInfo, writer: RunWriter | None, progress: Progress | None
    ) -> None:
        self._suite, self._writer, self._progress = suite, writer, progress
        self.run = writer.run if writer else run
        self.trials = NumberedTrials()
        self._warnings = dict.fromkeys(run.warnings)
        #: How many trials there will be, as far as is known.
        self.expected = run.planned or 0
        #: A run with a baseline is complete only once it has one.
        self.comparison: Comparison | None = None
        self._report: Report | None = None

    def add(self, position: int, trial: Trial) -> None:
        self.put(position, trial)
        if self._progress:
            self._progress(trial, len(self.trials), self.expected)

    def put(self, position: int, trial: Trial) -> None:
        """Keep a trial, in place of any that has its position."""
        self.trials.put(position, trial)
        self._report = None
        if self._writer:
            self._writer.add(position, trial)

    def tick(self) -> None:
        if self._writer:
            self._writer.commit(if_due=True)

    @property
    def has_planned_trials(self) -> bool:
        """Whether every planned trial is in. Extra trials take later positions."""
        return all(position in self.trials for position in range(self.run.planned or 0))

    def warn(self, warnings: Iterable[str]) -> None:
        for warning in warnings:
            self._warnings[warning] = None

    def update(self, **changes: Any) -> None:
        self.run = self.run.replace(**changes)
        if self._writer:
            self._writer.update(self.run, self.comparison)

    def close(self) -> None:
        is_settled = self.run.baseline is None or self.comparison is not None
        complete = self.has_planned_trials and is_settled
        self.update(
            complete=complete,
            finished_at=timestamp() if complete else None,
            warnings=list(self._warnings),
        )

    def report(self) -> Report:
        """Return the report so far. It is reused until the run changes, to count figures once."""
        if self._report is None:
            trials = self.trials.in_order()  # Valid already, and the schema is slow to build.
            self._report = Report.model_construct(suite=self._suite, run=self.run, trials=trials)
        if self._report.run is not self.run or self._report.comparison is not self.comparison:
            self._report = self._report.replace(run=self.run, comparison=self.comparison)
        return self._report
