"""The one view of a run: which cases are red, which are green, and why.

The terminal, JUnit, Markdown, HTML, the studio and the pytest plugin all start from `view_run`,
so that none of them contradicts the exit code.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from heapq import nsmallest
from typing import Literal, NamedTuple, get_args

from casewright.core import Status, Trial
from casewright.core.comparison import CaseChange, Comparison, Finding
from casewright.core.outcome import ALL_QUARANTINED, describe_allowance, outcome_of
from casewright.core.packed import group_by_case
from casewright.core.report import SUPERSEDED, Report
from casewright.core.trial import case_of
from casewright.errors import count
from casewright.reports.wording import as_text, is_critical_failure, reasons_of, refusal_of

#: `tolerated`: it did not pass, but its quarantine or the baseline keeps it from blocking.
Mark = Literal["failed", "error", "tolerated", "passed", "skipped"]

WORST_FIRST: tuple[Mark, ...] = get_args(Mark)
MARK_NAMES: dict[Mark, str] = {
    "failed": "failed",
    "error": "undecided",
    "tolerated": "not blocking",
    "passed": "passed",
    "skipped": "skipped",
}
VERDICTS = {
    "regressed": "Worse than the baseline",
    "improved": "Better than the baseline",
    "no_regression": "No regression from the baseline",
    "inconclusive": "Inconclusive against the baseline",
}
STATUS_OF_EXIT: dict[int, Status] = {0: "passed", 1: "failed", 3: "error"}
_FINDINGS: tuple[Finding, ...] = get_args(Finding)
_BLOCKING: dict[Finding, Mark] = {
    "regressed": "failed",
    "failed": "failed",
    "doubtful": "error",
    "unjudged": "error",
    "missing": "error",
}
_FINDING_NAMES = {"doubtful": "in doubt", "unjudged": "not judged", "worse": "within noise"}


@dataclass(frozen=True, slots=True)
class CaseView:
    """One case in a run."""

    id: str
    #: Includes extra trials. Empty if only the baseline has the case.
    trials: list[Trial]
    #: The result by its own trials and its pass rule.
    outcome: Status
    #: The result as it counts for the run, after its quarantine and the baseline.
    mark: Mark
    change: CaseChange | None

    def map_trials(self, change: Callable[[Trial], Trial]) -> CaseView:
        """Apply `change` to the case's trials, and to its examples from the baseline."""
        examples = self.change and self.change.map_trials(change)
        return replace(self, trials=list(map(change, self.trials)), change=examples)

    @property
    def blocks(self) -> bool:
        return self.mark in ("failed", "error")

    @property
    def quarantined(self) -> bool:
        return bool(self.trials and self.trials[0].quarantine)

    @property
    def planned(self) -> list[Trial]:
        return [trial for trial in self.trials if not trial.extra]

    @property
    def finding(self) -> str | None:
        """How it differs from the baseline, in a word or two."""
        if (change := self.change) is None:
            return None
        if change.finding == "worse" and self.quarantined:
            return "worse"
        return name_of_change(change)

    @property
    def labels(self) -> list[str]:
        labels = [self.finding] if self.finding else []
        if any(is_critical_failure(check) for trial in self.trials for check in trial.checks):
            labels.append("critical")
        if self.quarantined:
            labels.append("quarantined")
        if self.trials and (rule := self.trials[0].pass_rule):
            labels.append(f"needs {rule.passes:,} of {rule.of:,}")
        if reads := self.refused_reads:
            labels.append(f"{count(len(reads), 'read')} refused")
        return labels

    @property
    def rulings(self) -> list[str]:
        """What the baseline, its pass rule and its quarantine make of it."""
        rulings = self.change and self.change.reason, describe_allowance(self.trials)
        return [ruling for ruling in rulings if ruling]

    @property
    def notes(self) -> list[str]:
        """Its rulings, and then its refused reads."""
        refusal = refusal_of(self.refused_reads)
        return [*self.rulings, refusal] if refusal else self.rulings

    @property
    def refused_reads(self) -> list[str]:
        return list(dict.fromkeys(read for trial in self.trials for read in trial.refused_reads))

    @property
    def reasons(self) -> list[str]:
        """Why its trials did not pass, the most common cause first."""
        trials = self.planned
        if all(trial.status == "passed" for trial in trials):
            trials = self.trials
        causes = Counter(reason for trial in trials for reason in dict.fromkeys(reasons_of(trial)))
        return [
            f"{reason} ({times:,} of {len(trials):,} trials)" if len(trials) > 1 else reason
            for reason, times in causes.most_common()
        ]

    @property
    def why(self) -> str:
        return next(iter(self.reasons or self.notes), "")

    @property
    def opening(self) -> str:
        """Its first message, which says more than a generated id does."""
        trace = self.trials[0].trace if self.trials else None
        return as_text(trace.input) if trace and trace.turns else ""

    @property
    def tally(self) -> str:
        planned = self.planned
        passed = sum(trial.status == "passed" for trial in planned)
        return f"{passed:,} of {len(planned):,}" if len(planned) > 1 else ""

    @property
    def examples(self) -> list[Trial]:
        """Its trials, worst first, but with one of each status ahead of the rest."""
        seen = Counter[str]()

        def place(trial: Trial) -> tuple[bool, int]:
            seen[trial.status] += 1
            return seen[trial.status] > 1, WORST_FIRST.index(trial.status)

        return sorted(self.trials, key=place)


class Headline(NamedTuple):
    #: The exit code, as a status.
    status: Status
    #: It holds none of the user's text. The details may.
    text: str
    details: list[str]


class RunView(NamedTuple):
    #: Worst first.
    cases: list[CaseView]
    #: Counts every case, including any that `cases` leaves out.
    marks: Counter[Mark]
    headline: Headline


def view_run(report: Report, most: int | None = None) -> RunView:
    """Mark and rank the cases of a run. With `most`, keep only that many of them in memory."""
    marks, quarantined = Counter[Mark](), 0

    def counted(case: CaseView) -> CaseView:
        nonlocal quarantined
        marks[case.mark] += 1
        if case.quarantined and case.outcome != "skipped":
            quarantined += 1
        return case

    cases = map(counted, _each_case(report))
    worst = sorted(cases, key=_rank) if most is None else nsmallest(most, cases, key=_rank)
    return RunView(worst, marks, _headline(report, marks, quarantined))


def view_case(
    trials: list[Trial], comparison: Comparison | None = None, change: CaseChange | None = None
) -> CaseView:
    """Mark one case. `comparison` is its run's against a baseline, and `change` its entry there."""
    outcome = outcome_of(trials)
    mark: Mark = outcome
    if outcome in ("failed", "error") and (comparison is not None or trials[0].quarantine):
        mark = "tolerated"
    if comparison is not None and change:
        mark = mark_of_change(change, comparison) or mark
    id = change.case if change else trials[0].case
    return CaseView(id, trials, outcome, mark, change)


def mark_of_change(change: CaseChange, comparison: Comparison) -> Mark | None:
    """Return the mark that a change from the baseline gives its case, if it could block."""
    if change.finding not in _BLOCKING:
        return None
    # No case is redder than the run.
    ceiling: dict[int, Mark] = {0: "tolerated", 3: "error"}
    return ceiling.get(comparison.exit_code, _BLOCKING[change.finding])


def name_of_change(change: CaseChange) -> str:
    name = change.unpaired or _FINDING_NAMES.get(change.finding, change.finding)
    return name.replace("_", " ")


def first_blocking(report: Report) -> CaseView | None:
    """Return the worst case that blocks and has trials to show."""
    cases = _each_case(report) if report.exit_code else ()
    return min((case for case in cases if case.blocks and case.trials), key=_rank, default=None)


def _each_case(report: Report) -> Iterator[CaseView]:
    comparison = report.comparison if report.complete else None
    changes = {change.case: change for change in comparison.cases} if comparison is not None else {}
    for trials in group_by_case(report.trials, case_of):
        yield view_case(trials, comparison, changes.pop(trials[0].case, None))
    for change in changes.values():
        if change.finding == "missing":
            yield view_case([], comparison, change)


def _rank(case: CaseView) -> tuple[int, int, bool]:
    finding = _FINDINGS.index(case.change.finding) if case.change else len(_FINDINGS)
    # So that a short list of a large run has the passed cases with refused reads.
    is_plain = case.mark != "passed" or not any(trial.refused_reads for trial in case.trials)
    return WORST_FIRST.index(case.mark), finding, is_plain


def _headline(report: Report, marks: Counter[Mark], quarantined: int) -> Headline:
    status = STATUS_OF_EXIT[report.exit_code]
    total = count(marks.total() - marks["skipped"], "case")
    details = [f"{count(quarantined, 'case')} in quarantine"] if quarantined else []
    if report.run.superseded:
        return Headline(status, f"This run {SUPERSEDED}", details)
    if not report.complete and report.run.planned is None and not report.trials:
        return Headline(status, "The run did not start", details)
    if not report.complete:
        done = f"{len(report.planned_trials):,} of {count(report.run.planned or 0, 'trial')}"
        return Headline(status, f"The run is unfinished: {done} ran", details)
    if (comparison := report.comparison) is not None:
        return Headline(status, VERDICTS[comparison.verdict], [*comparison.reasons, *details])
    if status == "failed":
        text = f"{marks['failed']:,} of {total} failed"
    elif marks["error"]:
        text = f"{marks['error']:,} of {total} could not be judged"
    elif status == "error":
        text, details = "Nothing was evaluated", [ALL_QUARANTINED] if details else []
    else:
        text = f"{marks['passed']:,} of {total} passed" if marks["tolerated"] else f"{total} passed"
    return Headline(status, text, details)


def describe_marks(cases: Iterable[CaseView] | Counter[Mark]) -> str:
    """Count cases by their marks, as in `2 failed, 40 passed`."""
    marks = cases if isinstance(cases, Counter) else Counter(case.mark for case in cases)
    return ", ".join(f"{marks[mark]:,} {MARK_NAMES[mark]}" for mark in WORST_FIRST if marks[mark])
