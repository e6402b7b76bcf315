"""Running some of a suite's cases for a test framework, which wants one result for each."""

from __future__ import annotations

import threading
from collections import deque
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple, Unpack

from casewright.core import Selection, Status, Suite, Trial
from casewright.core.outcome import ALL_QUARANTINED
from casewright.errors import CasewrightError, Problem, as_flag
from casewright.privacy.policy import MaskingPolicy
from casewright.reports.run_view import CaseView, Headline, view_case, view_run
from casewright.reports.terminal import explanation_of
from casewright.reports.text import printable
from casewright.reports.wording import refusal_of
from casewright.runs.options import RunOptions
from casewright.runs.run import execute
from casewright.scoring.case_scorer import is_runnable
from casewright.storage.find_report import as_results
from casewright.suites.load import load_suite


class CaseResult(NamedTuple):
    outcome: Status
    #: Why it did not pass, ready for a terminal.
    explanation: str = ""
    #: The quarantine that it ran under, in words.
    quarantine: str = ""
    #: The reads that replay refused, in words.
    refusal: str = ""
    #: Why the baseline keeps it from blocking, if it did not pass.
    excuse: str = ""


def suite_to_test(path: Path) -> Suite:
    """Load a suite, and refuse one that would pass by being empty, or that a run would edit."""
    suite = load_suite(path)
    if not suite.cases:
        message = "the suite has no cases, so nothing would be evaluated"
        raise CasewrightError(Problem(message, file=str(path)))
    if not any(map(is_runnable, suite.cases)):
        message = "every case is disabled or rejected, so nothing would be evaluated"
        raise CasewrightError(Problem(message, file=str(path)))
    if suite.tools.mode == "record":
        message = "recording writes into the suite, which a test never does"
        hint = "take the mode out, and record with `casewright run --tools record`"
        raise CasewrightError(Problem(message, hint, str(path), path=("tools", "mode")))
    return suite


def results_of(
    suite: Suite,
    ids: Sequence[str],
    stop_after: int | None,
    warn: Callable[[str], object],
    policy: MaskingPolicy,
    baselines: Sequence[str] = (),
    **options: Unpack[RunOptions],
) -> dict[str, CaseResult]:
    """Run these cases as one run. If it cannot start, that is each one's `error`.

    With `stop_after`, it ends once the first of `ids` have finished, and that many of them block.
    The cases that it cut short have no result. `policy` masks the results and the warnings.
    If one of `baselines` is of this suite, the run is held to it, and does not end early.
    """
    mask = policy.mask_text
    is_whole = set(ids) == {case.id for case in suite.cases if is_runnable(case)}
    select = Selection() if is_whole else Selection(cases=ids)
    try:
        if own := [each for each in baselines if as_results(each).suite.name == suite.name]:
            options["baseline"], stop_after = own[-1], None
        counter = _FailureCounter(suite, ids, options.get("repetitions"), stop_after)
        report = execute(
            suite, {**options, "select": select, "progress": counter.add}, stop=counter.stop
        )
    except CasewrightError as error:
        return dict.fromkeys(ids, CaseResult("error", printable(mask(error.worded(as_flag)))))
    for warning in report.run.warnings:
        if warning != ALL_QUARANTINED:  # Other suites may yet run, so the session decides that.
            warn(mask(warning))
    cases, _, headline = view_run(report)
    if report.comparison is not None:
        masked = [case.map_trials(policy.mask_trial) for case in cases if case.trials]
        return _against_baseline(masked, headline)
    finished = (case for case in cases if report.complete or counter.has_all(case.id))
    return {case.id: _result(case.map_trials(policy.mask_trial)) for case in finished}


def _result(case: CaseView) -> CaseResult:
    explanation = "" if case.outcome == "passed" else explanation_of(case)
    quarantine = str(case.trials[0].quarantine or "")
    return CaseResult(case.outcome, explanation, quarantine, refusal_of(case.refused_reads))


def _against_baseline(cases: list[CaseView], headline: Headline) -> dict[str, CaseResult]:
    """Return results that block exactly where `run --baseline` would."""
    results = {}
    for case in cases:
        result = _result(case)
        if case.blocks:
            outcome: Status = "failed" if case.mark == "failed" else "error"
            result = CaseResult(outcome, explanation_of(case), refusal=result.refusal)
        elif case.mark == "tolerated":
            result = result._replace(excuse="; ".join(case.rulings) or "as in the baseline")
        results[case.id] = result
    if headline.status != "passed" and not any(case.blocks for case in cases):
        # No one case is to blame, as in a broad drop, so the worst one carries the verdict.
        why = " ".join([f"The run as a whole: {headline.text}.", *headline.details])
        results[cases[0].id] = CaseResult(headline.status, printable(why))
    return results


class _FailureCounter:
    """Sets `stop` once enough cases have failed, counting in the order they are reported."""

    def __init__(
        self, suite: Suite, ids: Sequence[str], repetitions: int | None, stop_after: int | None
    ) -> None:
        suite = suite.replace(repetitions=repetitions or suite.repetitions)
        self._planned = {case.id: suite.repetitions_of(case) for case in suite.cases}
        self._trials: dict[str, list[Trial]] = {id: [] for id in self._planned}
        self._waiting, self._allowed = deque(ids), stop_after
        self.stop = threading.Event()

    def has_all(self, id: str) -> bool:
        return len(self._trials[id]) >= self._planned[id]

    def add(self, trial: Trial, done: int, planned: int) -> None:
        self._trials[trial.case].append(trial)
        while self._allowed is not None and self._waiting and self.has_all(self._waiting[0]):
            trials = self._trials[self._waiting.popleft()]
            if view_case(trials).blocks:
                self._allowed -= 1
            if self._allowed <= 0:
                self.stop.set()
