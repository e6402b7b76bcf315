"""One case in one run: why it passed or failed, and what a person can do about it."""

from __future__ import annotations

from pathlib import Path
from typing import NamedTuple

from starlette.responses import Response

from casewright.calibration.add_label import add_label, can_label, label_id
from casewright.calibration.labels import load_labels
from casewright.cases.script import slug
from casewright.core import Case, Suite, Trial
from casewright.core.report import Report
from casewright.editing.wider_undo import extension_reversal, with_snapshot_in_memory
from casewright.errors import CasewrightError, Problem
from casewright.reports.run_view import WORST_FIRST, CaseView, view_case
from casewright.runs.acceptance.differences import (
    NO_VALUE,
    compare_rows,
    compare_states,
    compare_writes,
    marked_words,
)
from casewright.runs.acceptance.refused_calls import RefusedCall, answer_call, refused_calls
from casewright.runtime.intercept.fingerprints import with_real_values
from casewright.storage.case_results import current_name, runs_of_case, trials_of_case
from casewright.storage.history import StoredRun
from casewright.studio.edits import edited, undo_address
from casewright.studio.pages.jobs import start
from casewright.studio.pages.runs import open_run, stored_run
from casewright.studio.web import NotFound, PageRequest, Router, done
from casewright.studio.wording import label_of, sentence
from casewright.suites.answers import ANSWER_CHECKS, accept_answer, why_not_acceptable
from casewright.suites.masked_edit import whole_hash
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
    comparable = suite and case and trial.input_hash == suite.input_hash(case)
    writes, rows, states, refused = [], [], [], []
    if suite and case and trial.trace:
        refused = refused_calls(suite, case, trial)
        if comparable:
            writes = compare_writes(suite, case, trial.trace)
            rows = compare_rows(suite, case, trial.trace)
            states = compare_states(suite, case, trial.trace)
    return request.html(
        "results.html",
        writes=writes,
        rows=rows,
        states=states,
        undo_fetch=_undo_of_fetch(request, result),
        refused=refused,
        marked_words=marked_words,
        with_real_values=with_real_values,
        NO_VALUE=NO_VALUE,
        result=result,
        trial=trial,
        found=home,
        checks=sorted(enumerate(trial.checks), key=lambda c: WORST_FIRST.index(c[1].status)),
        case=case,
        view=_view_of(request, result),
        comparable=comparable,
        case_hash=suite.case_hash(case) if suite and case else None,
        runs=runs_of_case(request.studio.history, suite.name, case.id, 12)
        if suite and case
        else [],
        refusal=lambda turn: (
            why_not_acceptable(suite, case, trial, turn) if suite and case else "it is gone"
        ),
        opinions=_opinions(result),
    )


def _undo_of_fetch(request: PageRequest, result: ShownResult) -> str:
    """Return the address that takes back what this run added to a snapshot, if it still can be."""
    studio, home = request.studio, result.home
    for number, before in studio.unextended.items():
        is_this_run = studio.activities[int(number)].job.result == result.stored.run.id
        if is_this_run and home and home.suite:
            reversal = extension_reversal(home.path, before, home.suite)
            return undo_address(request, reversal, id=f"fetch-{number}") if reversal else ""
    return ""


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


def _editable(request: PageRequest, result: ShownResult) -> tuple[Path, Suite, Case]:
    """Return where the result's case is, if it can be edited and is as the page showed it."""
    home, case = result.home, result.case
    if not (home and home.suite and case) or home.read_only:
        raise CasewrightError("this case is no longer in a suite that can be edited")
    if whole_hash(case) != request.get("seen"):
        raise CasewrightError(Problem("the case has changed since it was shown", code="stale"))
    return home.path, home.suite, case


@router.action("result/accept")
def accept(request: PageRequest) -> Response:
    result = _result(request)
    path, _, case = _editable(request, result)
    turn, seen = request.number("turn"), request.get("seen")
    edit, findings = accept_answer(path, case.id, result.trial, turn, seen=seen)
    after = edit.after.case(case.id)
    kept = {
        *edit.after.expectations(after),
        *(name for each in after.turns for name in each.expect),
    }
    failed = (c.name for c in result.trial.checks if c.status == "failed" and c.name in kept)
    others = ", ".join(dict.fromkeys(label_of(n) for n in failed if n not in ANSWER_CHECKS))
    notes = [f"These checks failed too, and the case still has them: {others}."] if others else []
    return edited(request, "This is now the expected answer", edit, findings, notes=notes)


def _refused_call(request: PageRequest) -> tuple[Path, Case, RefusedCall]:
    result = _result(request)
    path, suite, case = _editable(request, result)
    refused = refused_calls(suite, case, result.trial)
    if (number := request.number("call")) >= len(refused):
        raise NotFound("the trial has no such call")
    return path, case, refused[number]


@router.action("result/stub")
def add_stub(request: PageRequest) -> Response:
    path, case, refused = _refused_call(request)
    made = answer_call(path, case.id, refused, request.text("result"))
    notes = ["Run the case again to see what the agent does with it.", *map(sentence, made.notes)]
    return edited(request, "The call has an answer now", made.edit, made.findings, notes=notes)


@router.action("result/extend")
def extend(request: PageRequest) -> Response:
    path, case, refused = _refused_call(request)
    options = {"cases": [case.id], "tools": "extend", "reads": [refused.call.name]}
    before = request.suite.replace(cases=[with_snapshot_in_memory(case)])
    go = start(request, "run", suite=path.as_posix(), **options)
    number = max(
        n for n, each in enumerate(request.studio.activities) if each.suite == request.found.key
    )
    request.studio.unextended.put(before, str(number))
    return done(go=go)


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
    return done("Your opinion is kept, to measure the judge by")
