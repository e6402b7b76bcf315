"""One case, as a conversation that can be edited."""

from __future__ import annotations

import json
from functools import partial
from typing import Any

from starlette.responses import JSONResponse, Response

from casewright.cases.edits import add_case
from casewright.core import Case
from casewright.editing.concurrent_edits import with_edit
from casewright.errors import CasewrightError, Problem
from casewright.files import json_text
from casewright.privacy import Finding
from casewright.storage.case_results import CaseRun, runs_of_case
from casewright.storage.snapshots import SnapshotFolder
from casewright.studio.forms.case import CaseForm
from casewright.studio.forms.fields import Place
from casewright.studio.pages.jobs import start_run
from casewright.studio.web import NotFound, PageRequest, Router, done, is_stale
from casewright.studio.wording import changes_between, masked_note, tool_data
from casewright.suites.create import new_case_id
from casewright.suites.masked_edit import edit_case, whole_hash

router = Router()
#: In place of the hash of the case that was opened.
_NEW = "new"
_RUNS_SHOWN = 12


@router.page("case")
def case_page(request: PageRequest) -> Response:
    case = request.case
    runs = runs_of_case(request.studio.history, request.suite.name, case.id, _RUNS_SHOWN)
    if request.found.read_only:
        return request.html("editor_reading.html", case=case, data=tool_data(case))
    return _editor(request, case, whole_hash(case), runs)


@router.page("case/new")
def new_case(request: PageRequest) -> Response:
    return _editor(request, Case(id=_NEW), _NEW, [])


def _editor(request: PageRequest, case: Case, seen: str, runs: list[CaseRun]) -> Response:
    asked = request.suite.input_hash(case)
    played = (t for run in runs for t in run.trials if t.trace and t.input_hash == asked)
    latest = min(played, key=lambda trial: trial.status != "passed", default=None)
    return request.html(
        "editor.html",
        form=CaseForm(request.suite, case),
        case=case,
        base=json.dumps(case.to_data()),
        seen=seen,
        is_new=seen == _NEW,
        runs=runs,
        case_hash=request.suite.case_hash(case),
        passed=latest and latest.status == "passed",
        turns=latest.trace.turns if latest and latest.trace else [],
        data=tool_data(case),
    )


@router.page("case/row")
def new_row(request: PageRequest) -> Response:
    """Render an empty check or turn, for the page to add to its form."""
    return request.html("editor_row.html", form=CaseForm(request.suite, Case(id=_NEW)))


@router.action("case/save")
def save(request: PageRequest) -> Response:
    found, seen, place = request.draft, request.get("seen"), Place()
    context = {"load_snapshot": SnapshotFolder(found.path.parent).load}
    base = Case.from_data(json_text.parse(request.get("base")), context)
    mine = CaseForm(request.suite, base).read(request.tree, place)
    if place.problems:
        raise CasewrightError(place.problems)
    id = base.id
    try:
        if seen == _NEW:
            id, findings = _add(request, Case.from_data(mine, context))
        else:
            change = partial(with_edit, id=id, base=base.to_data(), mine=mine)
            _, findings = edit_case(found.path, id, change, seen=seen)
    except CasewrightError as error:
        if is_stale(error):
            return _conflict(request, base, mine)
        raise CasewrightError(_located(problem, place) for problem in error.problems) from None
    go = start_run(request, [id]) if request.get("then") == "run" else request.here("case", id=id)
    return done("Saved", go=go, notes=masked_note(findings))


@router.action("undo")
def undo(request: PageRequest) -> Response:
    if (kept := request.studio.undos.get(request.get("edit"))) is None:
        raise NotFound("this can no longer be undone")
    reversal, back = kept
    reversal.apply()
    request.studio.undos.drop(request.get("edit"))
    return done("Undone", go=back)


def _add(request: PageRequest, case: Case) -> tuple[str, list[Finding]]:
    if case.id == _NEW:
        case = case.replace(id=new_case_id(request.suite, case.title or case.script[0].input or ""))
    return case.id, edit_case(request.found.path, case.id, partial(add_case, case=case))[1]


def _located(problem: Problem, place: Place) -> Problem:
    """Put a problem beside its field. One that comes from the suite names the case first."""
    if problem.path and str(problem.path[0]).startswith("case "):
        problem = problem._replace(path=problem.path[1:])
    return place.beside_its_field(problem)


def _conflict(request: PageRequest, base: Case, mine: dict[str, Any]) -> Response:
    """Show what someone else has changed in the case since this form was opened."""
    del request.suites, request.found  # They are cached from before that change.
    row = request.index.by_id.get(base.id)
    theirs = changes_between(base, row.case) if row else []
    try:
        touched = [change.path for change in changes_between(base, Case.from_data(mine))]
    except CasewrightError:
        touched = [(key,) for key in mine if mine[key] != base.to_data().get(key)]
    clashes = [
        change
        for change in theirs
        if any(all(a == b for a, b in zip(change.path, own, strict=False)) for own in touched)
    ]
    html = request.render(
        "editor_conflict.html",
        changes=theirs,
        clashes=clashes,
        seen=whole_hash(row.case) if row else _NEW,
    )
    return JSONResponse({"problems": [], "conflict": html}, 409)
