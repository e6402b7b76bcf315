"""One case, as a conversation that can be edited."""

from __future__ import annotations

import json
from functools import partial
from typing import Any

from starlette.responses import JSONResponse, Response

from casewright.cases.diff import diff_suites
from casewright.cases.edits import add_case
from casewright.core import Case, Suite
from casewright.errors import CasewrightError, Problem
from casewright.files import json_text
from casewright.privacy import Finding
from casewright.storage.case_results import CaseRun, runs_of_case
from casewright.storage.snapshots import SnapshotFolder
from casewright.studio.forms.case import CaseForm
from casewright.studio.forms.fields import Place
from casewright.studio.pages.jobs import start_run
from casewright.studio.web import PageRequest, Router, done, is_stale
from casewright.studio.wording import masked_note, tool_data
from casewright.suites.concurrent_edits import with_edit
from casewright.suites.create import new_case_id
from casewright.suites.edit_case import edit_case, whole_hash

area = Router()
#: In place of the hash of the case that was opened.
_NEW = "new"
_RUNS_SHOWN = 12


@area.page("case")
def case_page(visit: PageRequest) -> Response:
    case = visit.case
    runs = runs_of_case(visit.studio.history, visit.suite.name, case.id, _RUNS_SHOWN)
    if visit.found.read_only:
        return visit.html("editor_reading.html", case=case, data=tool_data(case))
    return _editor(visit, case, whole_hash(case), runs)


@area.page("case/new")
def new_case(visit: PageRequest) -> Response:
    return _editor(visit, Case(id=_NEW), _NEW, [])


def _editor(visit: PageRequest, case: Case, seen: str, runs: list[CaseRun]) -> Response:
    asked = case.input_hash()
    played = (t for run in runs for t in run.trials if t.trace and t.input_hash == asked)
    latest = min(played, key=lambda trial: trial.status != "passed", default=None)
    return visit.html(
        "editor.html",
        form=CaseForm(visit.suite, case),
        case=case,
        base=json.dumps(case.to_data()),
        seen=seen,
        is_new=seen == _NEW,
        runs=runs,
        case_hash=visit.suite.case_hash(case),
        passed=latest and latest.status == "passed",
        turns=latest.trace.turns if latest and latest.trace else [],
        data=tool_data(case),
    )


@area.page("case/row")
def new_row(visit: PageRequest) -> Response:
    """An empty check or turn, for the page to add to its form."""
    return visit.html("editor_row.html", form=CaseForm(visit.suite, Case(id=_NEW)))


@area.action("case/save")
def save(visit: PageRequest) -> Response:
    found, seen, place = visit.draft, visit.get("seen"), Place()
    context = {"load_snapshot": SnapshotFolder(found.path.parent).load}
    base = Case.from_data(json_text.parse(visit.get("base")), context)
    mine = CaseForm(visit.suite, base).read(visit.tree, place)
    if place.problems:
        raise CasewrightError(place.problems)
    id = base.id
    try:
        if seen == _NEW:
            id, findings = _add(visit, Case.from_data(mine, context))
        else:
            change = partial(with_edit, id=id, base=base.to_data(), mine=mine)
            _, findings = edit_case(found.path, id, change, seen=seen)
    except CasewrightError as error:
        if is_stale(error):
            return _conflict(visit, base, mine)
        raise CasewrightError(_located(problem, place) for problem in error.problems) from None
    go = start_run(visit, [id]) if visit.get("then") == "run" else visit.here("case", id=id)
    return done("Saved", go=go, notes=masked_note(findings))


def _add(visit: PageRequest, case: Case) -> tuple[str, list[Finding]]:
    if case.id == _NEW:
        case = case.replace(id=new_case_id(visit.suite, case.title or case.script[0].input or ""))
    return case.id, edit_case(visit.found.path, case.id, partial(add_case, case=case))[1]


def _located(problem: Problem, place: Place) -> Problem:
    """A problem of the suite names the case first, and one of the case alone does not."""
    is_named = bool(problem.path) and str(problem.path[0]).startswith("case ")
    return place.beside_its_field(problem._replace(path=problem.path[is_named:]))


def _conflict(visit: PageRequest, base: Case, mine: dict[str, Any]) -> Response:
    vars(visit).pop("suites"), vars(visit).pop("found")
    row = visit.index.by_id.get(base.id)

    def changes_to(case: Case) -> list[Any]:
        pair = (Suite(name="any").replace(cases=[each]) for each in (base, case))
        return diff_suites(*pair).changed.get(base.id, [])

    theirs = changes_to(row.case) if row else []
    try:
        touched = [change.path for change in changes_to(Case.from_data(mine))]
    except CasewrightError:
        touched = [(key,) for key in mine if mine[key] != base.to_data().get(key)]
    clashes = [
        change
        for change in theirs
        if any(all(a == b for a, b in zip(change.path, own, strict=False)) for own in touched)
    ]
    html = visit.render(
        "editor_conflict.html",
        changes=theirs,
        clashes=clashes,
        seen=whole_hash(row.case) if row else _NEW,
    )
    return JSONResponse({"problems": [], "conflict": html}, 409)
