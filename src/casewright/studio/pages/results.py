"""One case in one run: why it passed or failed, and what a person can do about it."""

from __future__ import annotations

from pathlib import Path
from typing import NamedTuple

from starlette.responses import Response

from casewright.calibration.add_label import add_label, can_label, label_id
from casewright.calibration.labels import load_labels
from casewright.cases.script import slug
from casewright.core import Case, Trial
from casewright.core.report import Report
from casewright.errors import CasewrightError
from casewright.reports.run_view import WORST_FIRST, CaseView, view_case
from casewright.storage.case_results import current_name, runs_of_case, trials_of_case
from casewright.storage.history import StoredRun
from casewright.studio.pages.runs import open_run, stored_run
from casewright.studio.web import NotFound, PageRequest, Router, done
from casewright.studio.wording import label_of, masked_note
from casewright.suites.answers import ANSWER_CHECKS, accept_answer, why_not_acceptable
from casewright.suites.workspace import FoundSuite

router = Router()


class ShownResult(NamedTuple):
    stored: StoredRun
    trials: list[Trial]
    number: int
    #: Where the case is now, if it is anywhere.
    home: FoundSuite | None
    case: Case | None

    @property
    def trial(self) -> Trial:
        return self.trials[self.number]

    @property
    def report(self) -> Report:
        return Report(suite=self.stored.suite, run=self.stored.run, trials=self.trials)

    @property
    def labels(self) -> Path:
        return Path("labels", f"{slug(self.stored.suite.name) or 'suite'}.yaml")


def _result(request: PageRequest) -> ShownResult:
    stored, history = stored_run(request), request.studio.history
    if not (trials := trials_of_case(history, stored.run.id or 0, request.get("id"))):
        raise NotFound("the run has no such case")
    worst = min(range(len(trials)), key=lambda n: WORST_FIRST.index(trials[n].status))
    if (number := request.number("trial", worst)) >= len(trials):
        raise NotFound("the case has no such trial")
    name, id = current_name(history, stored.suite.name, request.get("id"), stored.run.id or 0)
    home = request.named(name)
    row = request.studio.index(home).by_id.get(id) if home else None
    return ShownResult(stored, trials, number, home, row.case if row else None)


@router.page("result")
def result_page(request: PageRequest) -> Response:
    result = _result(request)
    trial, home, case = result.trial, result.home, result.case
    suite = home.suite if home else None
    return request.html(
        "results.html",
        result=result,
        trial=trial,
        found=home,
        checks=sorted(enumerate(trial.checks), key=lambda c: WORST_FIRST.index(c[1].status)),
        case=case,
        view=_view_of(request, result),
        comparable=suite and case and trial.input_hash == suite.input_hash(case),
        case_hash=suite.case_hash(case) if suite and case else None,
        runs=runs_of_case(request.studio.history, suite.name, case.id, 12)
        if suite and case
        else [],
        refusal=lambda turn: (
            why_not_acceptable(suite, case, trial, turn) if suite and case else "it is gone"
        ),
        opinions=_opinions(result),
    )


def _view_of(request: PageRequest, result: ShownResult) -> CaseView:
    """Mark the case as its run's page does. Only a run with a baseline has to be read whole."""
    if result.stored.run.baseline is None:
        return view_case(result.trials)
    _, view = open_run(request, result.stored)
    return next(case for case in view.cases if case.id == result.trial.case)


def _opinions(result: ShownResult) -> dict[int, bool | None]:
    """Tell for each verdict of a judge whether someone has agreed with it."""
    trial = result.trial
    judged = [n for n, check in enumerate(trial.checks) if can_label(trial, check)]
    said = {}
    if judged and result.labels.exists():
        said = {record.id: record.passed for record in load_labels(result.labels).records}
    labels = {n: said.get(label_id(result.report, trial, n)) for n in judged}
    return {
        n: None if label is None else label == (trial.checks[n].status == "passed")
        for n, label in labels.items()
    }


@router.action("result/accept")
def accept(request: PageRequest) -> Response:
    result = _result(request)
    if not (result.home and result.case) or result.home.read_only:
        raise CasewrightError("this case is no longer in a suite that can be edited")
    _, findings = accept_answer(
        result.home.path,
        result.case.id,
        result.trial,
        request.number("turn"),
        seen=request.get("seen"),
    )
    failed = (c.name for c in result.trial.checks if c.status == "failed")
    others = ", ".join(dict.fromkeys(label_of(n) for n in failed if n not in ANSWER_CHECKS))
    notes = [f"These checks failed too, and are as they were: {others}."] if others else []
    return done("This is now the expected answer", notes=[*notes, *masked_note(findings)])


@router.action("result/label")
def label(request: PageRequest) -> Response:
    result = _result(request)
    if not request.studio.workspace.holds(result.labels):
        raise CasewrightError(f"{result.labels} is outside the project")
    add_label(
        result.labels,
        result.report,
        result.trial,
        request.number("check"),
        agrees=request.get("agrees") == "yes",
        suite=result.home.suite if result.home else None,
        reviewer=request.studio.user,
    )
    return done(f"Kept in {result.labels.as_posix()}, to measure the judge by")
