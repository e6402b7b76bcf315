"""Comparing two runs, and finding the baseline that a run is held to."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

from casewright.core import Case, Suite
from casewright.core.comparison import Comparison
from casewright.core.report import Report, RunInfo
from casewright.errors import Advice, CasewrightError
from casewright.regression.case_changes import Allowances
from casewright.regression.pairing import (
    hashes_in,
    partial_run_problem,
    require_a_pass,
    require_comparable,
)
from casewright.regression.sequential_test import default_budget
from casewright.regression.verdict import comparison_of
from casewright.scoring.case_scorer import is_runnable
from casewright.storage.find_report import HistoryLike, Run, as_history, as_results, names_a_file
from casewright.storage.history import RunStore


def compare(
    old: Run, new: Run, *, run_history: HistoryLike = None, allow_removed: bool = False
) -> Comparison:
    """Compare `new` with `old`, on the cases that are the same in both.

    Each is a report, its file, or the name or number of a run in the history. The agent is not
    called. The result is false for a regression, and if it is inconclusive. `allow_removed`
    accepts that `new` lacks some of `old`'s cases.
    """
    return compare_reports(
        *reports_to_compare(old, new, run_history), gating=False, allow_removed=allow_removed
    )


def reports_to_compare(
    old: Run, new: Run, run_history: HistoryLike = None
) -> tuple[Report, Report]:
    history = as_history(run_history)
    after = _report(new, history, None)
    return _earlier_report(old, history, after.suite.name), after


def compare_reports(
    old: Report, new: Report, *, gating: bool, allow_removed: bool = False
) -> Comparison:
    if problem := partial_run_problem(new):
        raise CasewrightError(problem)
    require_comparable(old, new.suite.name, new.run, hashes_in(new.trials))
    allowed = Allowances(removed=allow_removed or new.run.allow_removed)
    # A run that was held to a baseline is judged as strictly as it was then.
    return comparison_of(old, new, allowed, gating=gating or new.run.baseline is not None)


class UnfitBaseline(CasewrightError):
    """The baseline says nothing of the run that was to be held to it."""


def require_fitting(baseline: Report, suite: str, run: RunInfo, ids: Collection[str]) -> None:
    """Raise `UnfitBaseline` unless a run of the cases `ids` can be held to `baseline`."""
    try:
        require_comparable(baseline, suite, run, ids)
        require_a_pass(baseline)
    except CasewrightError as error:
        raise UnfitBaseline(error.problems) from None


@dataclass(frozen=True)
class Baseline:
    report: Report
    #: What finds it again, for `--resume`: a run's number or a file.
    reference: str
    allow_removed: bool = False

    @classmethod
    def find(
        cls, source: Run | bool, run_history: HistoryLike, suite: str, allow_removed: bool = False
    ) -> Baseline:
        """Find a baseline. `True` stands for the run that was set as the suite's."""
        history = as_history(run_history)
        report = (
            history.baseline(suite) if source is True else _earlier_report(source, history, suite)
        )
        if report is None:
            hint = Advice("set one with `casewright baseline RUN`, or name a run or a report file")
            raise CasewrightError(f"suite {suite!r} has no baseline", hint)
        if isinstance(source, Report):
            # Its number may be from another history, so this must never find a run.
            reference = f"the report of {report.run.name or 'a run'} at {report.run.started_at}"
        elif isinstance(source, int) or not names_a_file(source):
            reference = str(report.run.id)
        else:
            reference = str(Path(source))
        return cls(report, reference, allow_removed)

    def run_against(
        self, suite: Suite, cases: Sequence[Case], run: RunInfo, budget: int | None = None
    ) -> RunInfo:
        """Return `run` with this baseline. One that does not fit is refused before any trial."""
        # A run of new cases alone is still of the baseline's suite.
        require_fitting(self.report, suite.name, run, {case.id for case in suite.cases})
        if run.rerun_of:
            message = f"these are only the cases that went wrong in {run.rerun_of!r}"
            raise CasewrightError(message, "only a whole run can be held to a baseline")
        if run.kind == "run" and run.tools == "record":
            hint = "recording changes the cases; make a new baseline afterwards"
            raise CasewrightError(
                Advice("{} cannot go with {}", tools="record", baseline=...), hint
            )
        if budget is not None and (type(budget) is not int or budget < 0):
            raise CasewrightError(
                Advice("{} must be a whole number, 0 or more", max_extra_trials=...)
            )
        if budget is None and run.kind == "run":
            budget = default_budget(sum(map(is_runnable, cases)))
        return run.replace(
            baseline=self.reference, max_extra_trials=budget, allow_removed=self.allow_removed
        )

    def comparison(self, report: Report) -> Comparison:
        # The command that named this baseline also named the filters.
        allowed = Allowances(removed=report.run.allow_removed, filtered_out=True)
        return comparison_of(self.report, report, allowed, gating=True)


def _earlier_report(source: Run, history: RunStore, suite: str) -> Report:
    """Find a run to compare with. A later, unfinished one takes neither its name nor its file."""
    report = _report(source, history, suite)
    if report.run.superseded:
        return report.replace(run=report.run.replace(complete=True, superseded=False))
    if not report.run.complete and source == report.run.name and not names_a_file(source):
        for stored in history.runs(suite):
            if stored.run.name == source and stored.run.complete:
                return history.report(str(stored.run.id))
    return report


def _report(source: Run, history: RunStore, suite: str | None) -> Report:
    if source == "":
        raise CasewrightError("the name of the run or report to compare with is empty")
    return as_results(source, history, suite)
