"""The project, its suites and their cases, and what can be done to them from a list."""

from __future__ import annotations

from functools import partial
from pathlib import Path

from starlette.responses import Response

from casewright.cases import edits
from casewright.core import Case, Suite, digest
from casewright.editing.wider_undo import MoveReversal
from casewright.errors import CasewrightError, Problem, count
from casewright.studio.edits import edited, undo_address
from casewright.studio.web import PageRequest, Router, done
from casewright.studio.wording import name_of, sentence
from casewright.suites import trash
from casewright.suites.create import blank_suite, create_suite, rename_suite
from casewright.suites.masked_edit import edit_case, whole_hash
from casewright.suites.move_cases import move_cases
from casewright.suites.transaction import edit_suite

router = Router()
_FILTERS = ("q", "result", "review", "state", "tag")


@router.page("")
def overview(request: PageRequest) -> Response:
    studio, cards = request.studio, {}
    for found in request.suites:
        counts = found.suite and studio.index(found).count(studio.last_results.of(found.name))
        runs = studio.history.runs(found.name, limit=1) if found.suite else []
        cards[found.key] = counts, runs[0] if runs else None
    return request.html("explorer_overview.html", cards=cards)


@router.page("suite")
def cases(request: PageRequest) -> Response:
    index, results = request.index, request.studio.last_results.of(request.suite.name)
    filters = {name: request.get(name) for name in _FILTERS}
    rows = index.find(filters, results)
    return request.html(
        "explorer_cases.html",
        part=request.paginate(rows),
        matching=_mark_of([row.case.id for row in rows]),
        results=results,
        filters=filters,
    )


def _mark_of(ids: list[str]) -> str:
    return digest("\n".join(ids))[:16]


@router.page("search")
def search(request: PageRequest) -> Response:
    readable = [found for found in request.suites if found.suite]
    matches = [
        (found, row)
        for found in (readable if request.text("q") else ())
        for row in request.studio.index(found).find({"q": request.get("q")}, {})
    ]
    return request.html("explorer_search.html", part=request.paginate(matches))


@router.page("deleted")
def deleted(request: PageRequest) -> Response:
    return request.html(
        "explorer_deleted.html", deletions=trash.deletions(), deleted_names=_names_in
    )


def _names_in(deletion: trash.Deletion) -> list[str]:
    return [name_of(Case.from_data(gone.data)) for gone in deletion.cases[:3]]


def planned_suite(request: PageRequest, like: Suite | None = None) -> tuple[Suite, Path]:
    """Build the suite that a form describes, with another suite's agent or the command line's."""
    if like is None and request.get("like"):
        like = request.find(request.get("like")).suite
    taken = (found.name for found in request.suites)
    suite, path = blank_suite(
        request.get("name"), like=like, agent=request.studio.agent, taken=taken
    )
    if not request.studio.workspace.holds(path):
        raise CasewrightError(Problem("this is outside the project", file=str(path.parent)))
    return suite, path.resolve().relative_to(request.studio.workspace.root)


@router.action("suite/new")
def new_suite(request: PageRequest) -> Response:
    suite, path = planned_suite(request)
    create_suite(suite, path)
    request.studio.workspace.look_again()
    return done(f"Created {suite.name}", go=request.url("suite", suite=path.as_posix()))


@router.action("suite/rename")
def rename(request: PageRequest) -> Response:
    _require_idle(request)
    if request.get("seen") != request.suite.name:
        raise CasewrightError(
            Problem(f"this suite is now named {request.suite.name}", code="stale")
        )
    taken = (found.name for found in request.suites if found is not request.found)
    edit = rename_suite(request.draft.path, request.get("name"), taken=taken)
    request.studio.reports.clear()
    return done(f"Renamed to {edit.after.name}")


@router.action("suite/delete")
def delete_suite(request: PageRequest) -> Response:
    _require_idle(request)
    undo = request.url("restore", id=trash.delete_suite(request.found.path).id)
    return done(f"Deleted {request.found.name}", go=request.url(""), undo=undo)


def _require_idle(request: PageRequest) -> None:
    if request.studio.is_busy(request.found.key):
        raise CasewrightError("this suite is being run", "wait for the run, or cancel it")


def chosen_ids(request: PageRequest) -> list[str]:
    if request.get("every"):
        filters = {name: request.get(name) for name in _FILTERS}
        rows = request.index.find(filters, request.studio.last_results.of(request.suite.name))
        if request.get("matching") not in ("", _mark_of([row.case.id for row in rows])):
            raise CasewrightError(Problem("other cases match now than were shown", code="stale"))
        left_out = set(request.all("except"))
        ids = [row.case.id for row in rows if row.case.id not in left_out]
    else:
        ids = request.all("id")
    if not ids:
        raise CasewrightError("no case was chosen")
    return ids


@router.action("cases/enable")
def enable(request: PageRequest) -> Response:
    ids = chosen_ids(request)
    edit = edit_suite(request.draft.path, partial(edits.enable_cases, ids=ids))
    return edited(request, f"Enabled {count(len(ids), 'case')}", edit)


@router.action("cases/disable")
def disable(request: PageRequest) -> Response:
    ids = chosen_ids(request)
    edit = edit_suite(request.draft.path, partial(edits.disable_cases, ids=ids))
    return edited(request, f"Disabled {count(len(ids), 'case')}", edit)


@router.action("cases/duplicate")
def duplicate(request: PageRequest) -> Response:
    edit = edit_suite(request.draft.path, partial(edits.duplicate_case, id=request.get("id")))
    go, back = (request.here("case", id=id) for id in (edit.added[0], request.get("id")))
    return edited(request, "This is the copy", edit, go=go, back=back)


@router.action("cases/rename")
def rename_case(request: PageRequest) -> Response:
    change = partial(edits.rename_case, id=request.get("id"), title=request.get("title"))
    edit, found = edit_case(request.draft.path, request.get("id"), change, seen=request.get("seen"))
    return edited(request, "Renamed", edit, found)


@router.action("cases/move")
def move(request: PageRequest) -> Response:
    target = request.find_editable(request.get("to"))
    moved = move_cases(request.draft.path, chosen_ids(request), target.path)
    go = back = ""
    if request.get("follow"):
        back = request.here("case", id=next(iter(moved.ids)))
        go = request.url("case", suite=target.key, id=next(iter(moved.ids.values())))
    said = f"Moved {count(len(moved.ids), 'case')} to {target.name}"
    undo = undo_address(request, MoveReversal.of(moved), back)
    return done(said, go=go, notes=[sentence(note) for note in moved.notes], undo=undo)


@router.action("cases/delete")
def delete_cases(request: PageRequest) -> Response:
    if request.get("seen") and request.get("seen") != whole_hash(request.case):
        raise CasewrightError(Problem("this case has changed since it was shown", code="stale"))
    deletion = trash.delete_cases(request.draft.path, chosen_ids(request))
    return done(
        f"Deleted {count(len(deletion.cases), 'case')}",
        go=request.here("suite") if request.get("leave") else "",
        undo=request.url("restore", id=deletion.id),
    )


@router.action("restore")
def restore(request: PageRequest) -> Response:
    deletion = trash.restore(request.get("id"))
    request.studio.workspace.look_again()
    if deletion.cases:
        return done(f"Put back {count(len(deletion.cases), 'case')}")
    return done("Put the suite back", go=request.url("suite", suite=deletion.path))


@router.action("user")
def set_user(request: PageRequest) -> Response:
    if not (name := " ".join(request.get("user").split())[:200]):
        raise CasewrightError(Problem("write your name", path=("user",)))
    request.studio.user = name
    return done(f"Reviews and approvals will be signed {name}")
