"""The project, its suites and their cases, and what can be done to them from a list."""

from __future__ import annotations

from functools import partial
from pathlib import Path

from starlette.responses import Response

from casewright.cases import edits
from casewright.core import Suite
from casewright.errors import CasewrightError, Problem, count
from casewright.studio.web import PageRequest, Router, done
from casewright.studio.wording import masked_note, sentence
from casewright.suites import trash
from casewright.suites.create import blank_suite, create_suite, rename_suite
from casewright.suites.edit import edit_suite
from casewright.suites.edit_case import edit_case
from casewright.suites.move_cases import move_cases

area = Router()
_FILTERS = ("q", "result", "review", "state", "tag")


@area.page("")
def overview(visit: PageRequest) -> Response:
    studio, cards = visit.studio, {}
    for found in visit.suites:
        counts = found.suite and studio.index(found).count(studio.last_results.of(found.name))
        runs = studio.history.runs(found.name, limit=1) if found.suite else []
        cards[found.key] = counts, runs[0].run if runs else None
    return visit.html("explorer_overview.html", cards=cards)


@area.page("suite")
def cases(visit: PageRequest) -> Response:
    index, results = visit.index, visit.studio.last_results.of(visit.suite.name)
    filters = {name: visit.get(name) for name in _FILTERS}
    part = visit.part(index.find(filters, results))
    return visit.html("explorer_cases.html", part=part, results=results, filters=filters)


@area.page("search")
def search(visit: PageRequest) -> Response:
    readable = [found for found in visit.suites if found.suite]
    matches = [
        (found, row)
        for found in (readable if visit.get("q").strip() else ())
        for row in visit.studio.index(found).find({"q": visit.get("q")}, {})
    ]
    return visit.html("explorer_search.html", part=visit.part(matches))


@area.page("deleted")
def deleted(visit: PageRequest) -> Response:
    return visit.html("explorer_deleted.html", deletions=trash.deletions())


def planned_suite(visit: PageRequest, like: Suite | None = None) -> tuple[Suite, Path]:
    """The new suite that a form describes. Its agent is another suite's, or the command line's."""
    if like is None and visit.get("like"):
        like = visit.find(visit.get("like")).suite
    taken = (found.name for found in visit.suites)
    suite, path = blank_suite(visit.get("name"), like=like, agent=visit.studio.agent, taken=taken)
    if not visit.studio.workspace.holds(path):
        raise CasewrightError(Problem("this is outside the project", file=str(path.parent)))
    return suite, path.resolve().relative_to(visit.studio.workspace.root)


@area.action("suite/new")
def new_suite(visit: PageRequest) -> Response:
    suite, path = planned_suite(visit)
    create_suite(suite, path)
    visit.studio.workspace.look_again()
    return done(f"Created {suite.name}", go=visit.url("suite", suite=path.as_posix()))


@area.action("suite/rename")
def rename(visit: PageRequest) -> Response:
    _require_idle(visit)
    if visit.get("seen") != visit.suite.name:
        raise CasewrightError(Problem(f"this suite is now named {visit.suite.name}", code="stale"))
    taken = (found.name for found in visit.suites if found is not visit.found)
    edit = rename_suite(visit.draft.path, visit.get("name"), taken=taken)
    visit.studio.reports.clear()
    return done(f"Renamed to {edit.after.name}")


@area.action("suite/delete")
def delete_suite(visit: PageRequest) -> Response:
    _require_idle(visit)
    undo = visit.url("restore", id=trash.delete_suite(visit.found.path).id)
    return done(f"Deleted {visit.found.name}", go=visit.url(""), undo=undo)


def _require_idle(visit: PageRequest) -> None:
    if any(key == visit.found.key and not job.is_over for job, key in visit.studio.activities):
        raise CasewrightError("this suite is being run", "wait for the run, or cancel it")


def chosen_ids(visit: PageRequest) -> list[str]:
    if visit.get("every"):
        filters = {name: visit.get(name) for name in _FILTERS}
        rows = visit.index.find(filters, visit.studio.last_results.of(visit.suite.name))
        ids = [row.case.id for row in rows]
    else:
        ids = visit.all("id")
    if not ids:
        raise CasewrightError("no case was chosen")
    return ids


@area.action("cases/enable")
def enable(visit: PageRequest) -> Response:
    edit_suite(visit.draft.path, partial(edits.enable_cases, ids=(ids := chosen_ids(visit))))
    return done(f"Enabled {count(len(ids), 'case')}")


@area.action("cases/disable")
def disable(visit: PageRequest) -> Response:
    edit_suite(visit.draft.path, partial(edits.disable_cases, ids=(ids := chosen_ids(visit))))
    return done(f"Disabled {count(len(ids), 'case')}")


@area.action("cases/duplicate")
def duplicate(visit: PageRequest) -> Response:
    edit = edit_suite(visit.draft.path, partial(edits.duplicate_case, id=visit.get("id")))
    return done("This is the copy", go=visit.here("case", id=edit.added[0]))


@area.action("cases/rename")
def rename_case(visit: PageRequest) -> Response:
    change = partial(edits.rename_case, id=visit.get("id"), title=visit.get("title"))
    _, findings = edit_case(visit.draft.path, visit.get("id"), change, seen=visit.get("seen"))
    return done("Renamed", notes=masked_note(findings))


@area.action("cases/move")
def move(visit: PageRequest) -> Response:
    target = visit.find(visit.get("to"))
    if target.read_only:
        raise CasewrightError(f"{target.name} cannot be edited here. {target.read_only}")
    moved = move_cases(visit.draft.path, chosen_ids(visit), target.path)
    go = ""
    if visit.get("follow"):
        go = visit.url("case", suite=target.key, id=next(iter(moved.ids.values())))
    said = f"Moved {count(len(moved.ids), 'case')} to {target.name}"
    return done(said, go=go, notes=[sentence(note) for note in moved.notes])


@area.action("cases/delete")
def delete_cases(visit: PageRequest) -> Response:
    deletion = trash.delete_cases(visit.draft.path, chosen_ids(visit))
    return done(
        f"Deleted {count(len(deletion.cases), 'case')}",
        go=visit.here("suite") if visit.get("leave") else "",
        undo=visit.url("restore", id=deletion.id),
    )


@area.action("restore")
def restore(visit: PageRequest) -> Response:
    deletion = trash.restore(visit.get("id"))
    visit.studio.workspace.look_again()
    if deletion.cases:
        return done(f"Put back {count(len(deletion.cases), 'case')}")
    return done("Put the suite back", go=visit.url("suite", suite=deletion.path))


@area.action("user")
def set_user(visit: PageRequest) -> Response:
    if not (name := " ".join(visit.get("user").split())[:200]):
        raise CasewrightError(Problem("write your name", path=("user",)))
    visit.studio.user = name
    return done(f"Reviews and approvals will be signed {name}")
