"""What is red and what is green. Every view asks here, so that none contradicts the exit code."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from heapq import nsmallest
from typing import Literal, NamedTuple, get_args

from casewright.core import Status, Trial
from casewright.core.comparison import CaseChange, Finding
from casewright.core.outcome import ALL_QUARANTINED, allowance_of, outcome_of
from casewright.core.packed import groups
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
_STATUS_OF_EXIT: dict[int, Status] = {0: "passed", 1: "failed", 3: "error"}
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
    #: Extra ones too. None at all, if only the baseline has the case.
    trials: list[Trial]
    #: By its own trials and its pass rule.
    outcome: Status
    mark: Mark
    change: CaseChange | None

    def map_trials(self, change: Callable[[Trial], Trial]) -> CaseView:
        """The case with `change` applied to its trials, and to its examples from the baseline."""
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
        name = change.unpaired or _FINDING_NAMES.get(change.finding, change.finding)
        return name.replace("_", " ")

    @property
    def labels(self) -> list[str]:
        rule = self.trials[0].pass_rule if self.trials else None
        labels = (
            self.finding,
            "critical" * any(is_critical_failure(c) for t in self.trials for c in t.checks),
            "quarantined" * self.quarantined,
            rule and f"needs {rule.passes:,} of {rule.of:,}",
            (reads := len(self.refused_reads)) and f"{count(reads, 'read')} refused",
        )
        return [label for label in labels if label]

    @property
    def notes(self) -> list[str]:
        """What its pass rule, its quarantine and the baseline make of it, and its refused reads."""
        notes = self.change and self.change.reason, allowance_of(self.trials)
        return [note for note in (*notes, refusal_of(self.refused_reads)) if note]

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
    def telling(self) -> list[Trial]:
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


def standings(report: Report) -> list[CaseView]:
    """Worst first."""
    return sorted(_each_case(report), key=_place)


class Ranking(NamedTuple):
    """The worst cases of a run, and counts of them all."""

    worst: list[CaseView]
    marks: Counter[Mark]
    quarantined: int


def ranking(report: Report, most: int | None = None) -> Ranking:
    """It keeps no more than `most` cases in memory."""
    marks, quarantined = Counter[Mark](), 0

    def counted(case: CaseView) -> CaseView:
        nonlocal quarantined
        marks[case.mark] += 1
        quarantined += _quarantined([case])
        return case

    cases = map(counted, _each_case(report))
    worst = sorted(cases, key=_place) if most is None else nsmallest(most, cases, key=_place)
    return Ranking(worst, marks, quarantined)


def first_blocking(report: Report) -> CaseView | None:
    """The worst case that blocks and has trials to show."""
    cases = _each_case(report) if report.exit_code else ()
    return min((case for case in cases if case.blocks and case.trials), key=_place, default=None)


def _each_case(report: Report) -> Iterator[CaseView]:
    comparison = report.comparison if report.complete else None
    changes = {change.case: change for change in comparison.cases} if comparison is not None else {}

    def cases() -> Iterator[tuple[str, list[Trial]]]:
        missing = {id: None for id, change in changes.items() if change.finding == "missing"}
        for trials in groups(report.trials, case_of):
            missing.pop(trials[0].case, None)
            yield trials[0].case, trials
        yield from ((id, []) for id in missing)

    for id, trials in cases():
        outcome, change = outcome_of(trials), changes.get(id)
        mark: Mark = outcome
        if outcome in ("failed", "error") and (comparison is not None or trials[0].quarantine):
            mark = "tolerated"
        if comparison is not None and change and change.finding in _BLOCKING:
            # No case is redder than the run.
            ceiling: dict[int, Mark] = {0: "tolerated", 3: "error"}
            mark = ceiling.get(comparison.exit_code, _BLOCKING[change.finding])
        yield CaseView(id, trials, outcome, mark, change)


def _place(case: CaseView) -> tuple[int, int, bool]:
    finding = _FINDINGS.index(case.change.finding) if case.change else len(_FINDINGS)
    # So that a short list of a large run has the passed cases with refused reads.
    is_plain = case.mark != "passed" or not any(trial.refused_reads for trial in case.trials)
    return WORST_FIRST.index(case.mark), finding, is_plain


def headline(report: Report, cases: list[CaseView] | Ranking | None = None) -> Headline:
    """`cases` saves working out the report's standings again."""
    status = _STATUS_OF_EXIT[report.exit_code]
    if isinstance(cases, list):
        cases = Ranking(cases, Counter(case.mark for case in cases), _quarantined(cases))
    _, marks, quarantined = cases or ranking(report, 1)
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


def tallied(cases: Iterable[CaseView] | Counter[Mark]) -> str:
    """`2 failed, 40 passed`."""
    marks = cases if isinstance(cases, Counter) else Counter(case.mark for case in cases)
    return ", ".join(f"{marks[mark]:,} {MARK_NAMES[mark]}" for mark in WORST_FIRST if marks[mark])


def _quarantined(cases: Iterable[CaseView]) -> int:
    return sum(case.quarantined and case.outcome != "skipped" for case in cases)
