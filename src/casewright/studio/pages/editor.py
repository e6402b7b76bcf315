"""One case, as a conversation that can be edited."""

from __future__ import annotations

import json
import time
from functools import partial
from typing import Any

from starlette.responses import JSONResponse, Response

from casewright.cases.edits import add_case, copy_on_real_tools
from casewright.core import Case, Suite, Trial
from casewright.editing.concurrent_edits import changes_in, merge_cases, with_edit
from casewright.editing.exemptions import exempt_value
from casewright.editing.known_tools import declared_by_agent, known_tools
from casewright.editing.reviewing import (
    describe_contradiction,
    queued_if_mended,
    self_contradictions,
    why_it_cannot_pass,
)
from casewright.errors import CasewrightError, Problem
from casewright.files import json_text
from casewright.runner.pools.base import AgentInfo
from casewright.storage.case_results import CaseRun, runs_of_case
from casewright.storage.snapshots import SnapshotFolder
from casewright.studio.edits import edited, masking_notice
from casewright.studio.forms.case import CaseForm
from casewright.studio.forms.fields import Place
from casewright.studio.forms.words import change_in_words, field_label, in_form_words
from casewright.studio.pages.jobs import start_run
from casewright.studio.web import NotFound, PageRequest, Router, done, is_stale
from casewright.studio.wording import sentence, tool_data
from casewright.suites.answers import expected_answer
from casewright.suites.create import new_case_id
from casewright.suites.masked_edit import edit_case, whole_hash
from casewright.suites.validate import build_suite

router = Router()
#: In place of the hash of the case that was opened.
_NEW = "new"
_RUNS_SHOWN = 12
_TOOLS_KEPT_S = 300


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


def trials_as_asked(suite: Suite, case: Case, runs: list[CaseRun]) -> list[Trial]:
    """Return the trials that have a trace of what the case asks now, newest first."""
    asked = suite.input_hash(case)
    return [t for run in runs for t in run.trials if t.trace and t.input_hash == asked]


def _editor(request: PageRequest, case: Case, seen: str, runs: list[CaseRun]) -> Response:
    played = trials_as_asked(request.suite, case, runs)
    latest = min(played, key=lambda trial: trial.status != "passed", default=None)
    return request.html(
        "editor.html",
        form=CaseForm(request.suite, case, request.here("settings")),
        hopeless=seen != _NEW and why_it_cannot_pass(request.suite, case),
        masked=masking_notice(request, case),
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
    form = CaseForm(request.suite, Case(id=_NEW), request.here("settings"))
    return request.html("editor_row.html", form=form)


def declared_tools(request: PageRequest) -> AgentInfo | None:
    """Return what the suite's agent declares. It is imported again after a few minutes."""
    key = f"{request.found.key} {request.found.agent} {time.monotonic() // _TOOLS_KEPT_S}"
    if (kept := request.studio.tools.get(key)) is None:
        request.studio.tools.put(kept := [declared_by_agent(request.suite)], key)
    return kept[0]  # type: ignore[no-any-return]


@router.action("case/tools")
def tools(request: PageRequest) -> Response:
    """List the tools to choose from. It is no `GET`, since it imports the agent."""
    return JSONResponse(known_tools(request.suite, request.studio.history, declared_tools(request)))


@router.action("case/save")
def save(request: PageRequest) -> Response:
    found, seen, place = request.draft, request.get("seen"), Place()
    snapshots = SnapshotFolder(found.path.parent)
    base = Case.from_data(json_text.parse(request.get("base")), {"load_snapshot": snapshots.load})
    mine = CaseForm(request.suite, base).read(request.tree, place)
    case = _valid_case(request.suite, base, mine, snapshots, place)

    def change(suite: Suite) -> Suite:
        if seen == _NEW:
            return add_case(suite, case)
        return queued_if_mended(suite, with_edit(suite, case.id, base.to_data(), mine), case.id)

    if case.id == _NEW:
        used = request.studio.last_results.of(request.suite.name)
        words = case.title or case.script[0].input or ""
        case = case.replace(id=new_case_id(request.suite, words, used))
    try:
        edit, findings = edit_case(found.path, case.id, change, seen=None if seen == _NEW else seen)
    except CasewrightError as error:
        if is_stale(error):
            return _conflict(request, base, mine)
        raise CasewrightError(_located(problem, place) for problem in error.problems) from None
    go = page = request.here("case", id=case.id)
    notes = []
    if (
        edit.after.case(case.id).review_status == "needs_review"
        and base.review_status == "rejected"
    ):
        notes.append("It is back in the review queue.")
    if request.get("then") == "run":
        try:
            go = start_run(request, [case.id])
        except CasewrightError as error:  # The form is saved, and must not be posted again.
            notes.append(f"It was not run. {sentence(error.problems[0])}")
    back = request.here("suite") if seen == _NEW else page
    return edited(request, "Saved", edit, findings, go=go, back=back, notes=notes)


def _valid_case(
    suite: Suite, base: Case, data: dict[str, Any], snapshots: SnapshotFolder, place: Place
) -> Case:
    """Return the case that a form describes, or raise with all its problems, each at its field."""
    problems = list(place.problems)
    try:
        (case,) = build_suite(suite.settings() | {"cases": [data]}, suite.folder, snapshots).cases
    except CasewrightError as error:
        located = (_located(problem, place) for problem in error.problems)
        # What could not be read was left out, which would be a second problem there.
        problems += (p for p in located if not any(_overlap(p, own) for own in place.problems))
        raise CasewrightError(problems) from None
    known = {(turn, found.check.name) for turn, found in self_contradictions(suite, base)}
    for turn, found in self_contradictions(suite, case):
        answer = expected_answer(case, turn)
        # In other words the answer may pass, so the page only warns of that.
        if answer and answer.check == "equals" and (turn, found.check.name) not in known:
            path = ("expect", "equals") if answer.on_case else ("turns", turn, "expect", "equals")
            problems.append(_located(Problem(describe_contradiction(found), path=path), place))
    if problems:
        raise CasewrightError(problems)
    return case


def _overlap(one: Problem, other: Problem) -> bool:
    return all(a == b for a, b in zip(one.path, other.path, strict=False))


def _located(problem: Problem, place: Place) -> Problem:
    """Put a problem beside its field. One that comes from the suite names the case first."""
    if problem.path[:1] == ("cases",):
        problem = problem._replace(path=problem.path[2:])
    elif problem.path and str(problem.path[0]).startswith("case "):
        problem = problem._replace(path=problem.path[1:])
    return place.beside_its_field(in_form_words(problem))


def _conflict(request: PageRequest, base: Case, mine: dict[str, Any]) -> Response:
    """Show what someone else has changed in the case since this form was opened."""
    del request.suites, request.found  # They are cached from before that change.
    row = request.index.by_id.get(base.id)
    opened, theirs = base.to_data(), (row.case if row else base).to_data()
    html = request.render(
        "editor_conflict.html",
        changes=[change_in_words(change) for change in changes_in(opened, theirs)],
        clashes=[field_label(path) for path in merge_cases(opened, mine, theirs).clashes],
        seen=whole_hash(row.case) if row else _NEW,
    )
    return JSONResponse({"problems": [], "conflict": html}, 409)


@router.action("case/exempt")
def exempt(request: PageRequest) -> Response:
    notice, number = request.studio.masked.get(request.get("seen")), request.number("number")
    if notice is None or number >= len(notice.values):
        raise NotFound("the studio no longer has that value", "type it again, and save")
    value = list(notice.values)[number]
    edit, findings = exempt_value(request.draft.path, notice.typed, value, seen=request.get("seen"))
    return edited(request, "Kept, here and in this suite's future cases", edit, findings)


@router.action("case/live-copy")
def live_copy(request: PageRequest) -> Response:
    id = request.case.id
    change = partial(copy_on_real_tools, id=id)
    edit, _ = edit_case(request.draft.path, id, change, mask=False, seen=request.get("seen"))
    go, back = request.here("case", id=edit.added[0]), request.here("case", id=id)
    return edited(request, "This is the copy. It uses the real tools", edit, go=go, back=back)


@router.action("undo")
def undo(request: PageRequest) -> Response:
    if (kept := request.studio.undos.get(request.get("edit"))) is None:
        raise NotFound("this can no longer be undone")
    reversal, back = kept
    reversal.apply()
    request.studio.undos.drop(request.get("edit"))
    return done("Undone", go=back)
