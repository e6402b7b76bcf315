"""What `run` and `evaluate` share: naming a run, and keeping its trials as they come."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from datetime import UTC, datetime
from typing import Any, Literal

from casewright import __version__
from casewright.core import Case, MaskingRules, Selection, Suite, Trial
from casewright.core.base import JsonMap, Model, Name
from casewright.core.comparison import Comparison
from casewright.core.numbered import NumberedTrials
from casewright.core.report import Report, RunInfo, SuiteInfo
from casewright.core.suite import export_hash_of
from casewright.core.trial import TRIALS
from casewright.errors import CasewrightError, Interrupted
from casewright.files.text import PathLike
from casewright.reports.files import Outputs
from casewright.runs.code_state import code_state
from casewright.runs.stale_reports import for_report
from casewright.scoring.status import runs
from casewright.storage.find_report import as_history
from casewright.storage.history import RunStore, RunWriter, writing
from casewright.suites.load import foreign_warnings
from casewright.suites.validate import require_valid

#: Called with each finished trial, how many are done, and how many there will be.
Progress = Callable[[Trial, int, int], object]
#: A history or the path of one; `None` for the project's, and `False` for none.
History = RunStore | PathLike | Literal[False] | None


class _RunName(Model):
    name: Name | None
    config: JsonMap


def history_of(run_history: History) -> RunStore | None:
    return None if run_history is False else as_history(run_history)


def suite_info(suite: Suite) -> SuiteInfo:
    """Also holds the suite to the rules, since one built in Python has not been yet."""
    content_hash, approval = require_valid(suite), suite.approval
    if approval is None or approval.export_hash != export_hash_of(suite.settings(), content_hash):
        version = None if approval else suite.version
        return SuiteInfo(name=suite.name, version=version, hash=content_hash)
    return SuiteInfo(
        name=suite.name,
        version=suite.version,
        hash=approval.hash,
        approved_by=approval.approved_by,
        approved_at=approval.approved_at,
        filters=approval.filters,
    )


def chosen_cases(suite: Suite, select: Selection) -> Sequence[Case]:
    cases = select.apply(suite.cases)
    if not any(map(runs, cases)):
        why = "every case is disabled or rejected" if cases else "the suite has no cases"
        raise CasewrightError(f"nothing would be evaluated: {why}")
    return cases


def require_run_name(name: str | None) -> str | None:
    name = _RunName(name=name, config={}).name
    if name and name.isdecimal():
        raise CasewrightError("a run's name cannot be only digits", "those are runs' numbers")
    return name


def new_run(
    suite: Suite, name: str | None, config: dict[str, Any] | None, **fields: Any
) -> RunInfo:
    label = _RunName(name=require_run_name(name), config=config or {})
    file = str(suite.file and suite.file.absolute())
    return RunInfo(
        name=label.name,
        config=label.config,
        complete=False,
        **code_state(suite)._asdict(),
        masking=suite.masking or MaskingRules(),
        suite_file=file if suite.file and file.isprintable() else None,
        started_at=_timestamp(),
        casewright_version=__version__,
        **fields,
    )


def _timestamp() -> str:
    return datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


class RunLog:
    """One run in progress. Each trial has a position, which orders it and names it on resume."""

    def __init__(
        self, suite: SuiteInfo, run: RunInfo, writer: RunWriter | None, progress: Progress | None
    ) -> None:
        self._suite, self._writer, self._progress = suite, writer, progress
        self.run = writer.run if writer else run
        self.trials = NumberedTrials()
        self.warnings = dict.fromkeys(run.warnings)
        #: How many trials there will be, as far as is known.
        self.expected = run.planned or 0
        #: A run with a baseline is complete only once it has one.
        self.comparison: Comparison | None = None
        self._report: Report | None = None

    def add(self, position: int, trial: Trial) -> None:
        line = TRIALS.encode(trial) if self._writer else None
        self.trials.put(position, trial, line)
        self._report = None
        if self._writer:
            self._writer.add(position, trial, line)
        if self._progress:
            self._progress(trial, len(self.trials), self.expected)

    def tick(self) -> None:
        if self._writer:
            self._writer.commit(if_due=True)

    @property
    def has_planned_trials(self) -> bool:
        extra = sum(trial.extra for trial in self.trials.in_order())
        return len(self.trials) - extra == self.run.planned

    def update(self, **changes: Any) -> None:
        self.run = self.run.replace(**changes)
        if self._writer:
            self._writer.update(self.run, self.comparison)

    def close(self) -> None:
        is_settled = self.run.baseline is None or self.comparison is not None
        complete = self.has_planned_trials and is_settled
        self.update(
            complete=complete,
            finished_at=_timestamp() if complete else None,
            warnings=list(self.warnings),
        )

    def report(self) -> Report:
        """The same object until the run changes, so that its figures are counted once."""
        if self._report is None:
            self._report = Report(suite=self._suite, run=self.run, trials=self.trials.in_order())
        if self._report.run is not self.run or self._report.comparison is not self.comparison:
            self._report = self._report.replace(run=self.run, comparison=self.comparison)
        return self._report


@contextmanager
def logging_run(
    suite: Suite,
    info: SuiteInfo,
    run: RunInfo,
    history: RunStore | None,
    outputs: Outputs,
    progress: Progress | None,
) -> Iterator[RunLog]:
    """However the block ends, the history and the report files tell the truth about it."""
    with writing(history, info, run) if history else nullcontext() as writer:
        log = RunLog(info, run, writer, progress)
        log.warnings |= dict.fromkeys(foreign_warnings(suite))
        if history and run.id is not None:
            log.trials = history.trials(run.id)
        for_report(outputs, log.report()).write(log.report(), suite, history)
        try:
            try:
                yield log
            finally:
                log.close()
                for_report(outputs, log.report()).write(log.report(), suite, history)
        except KeyboardInterrupt:
            raise Interrupted(log.report()) from None
