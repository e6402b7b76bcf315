"""The review queue, and cases that ask the same thing."""

from __future__ import annotations

from starlette.responses import Response

from casewright.cases.edits import review_cases
from casewright.core import Suite
from casewright.errors import CasewrightError, Problem
from casewright.studio.web import PageRequest, Router, done
from casewright.studio.wording import masked_note, tool_data
from casewright.suites.answers import correct_answer
from casewright.suites.edit_case import edit_case, whole_hash
from casewright.suites.masking_policy import policy_for

area = Router()
_SAID = {"accepted": "Accepted", "rejected": "Rejected", "needs_review": "Back in the queue"}


@area.page("review")
def queue(visit: PageRequest) -> Response:
    waiting = visit.index.waiting
    if not waiting:
        return visit.html("review_empty.html")
    ids = [case.id for case in waiting]
    place = ids.index(visit.get("id")) if visit.get("id") in ids else 0
    return visit.html(
        "review.html",
        case=waiting[place],
        data=tool_data(waiting[place]),
        place=place,
        total=len(ids),
        previous=ids[place - 1],
        next=ids[(place + 1) % len(ids)],
    )


@area.page("review/twins")
def twins(visit: PageRequest) -> Response:
    """Loaded after the queue's page, since a large suite takes a while to compare."""
    groups = [g for g in visit.index.duplicates.groups if visit.case.id in g.case_ids]
    return visit.html("review_twins.html", groups=groups)


@area.page("duplicates")
def duplicates(visit: PageRequest) -> Response:
    groups = sorted(visit.index.duplicates.groups, key=lambda group: not group.conflicting)
    return visit.html("review_duplicates.html", part=visit.part(groups, 10))


@area.action("review/decide")
def decide(visit: PageRequest) -> Response:
    id, status, notes = visit.get("id"), visit.get("status"), visit.get("notes").strip()
    if status == "rejected" and not notes:
        raise CasewrightError(Problem("say why, for whoever fixes it", path=("notes",)))

    def change(suite: Suite) -> Suite:
        why = policy_for(suite=suite).mask_text(notes) or None
        return review_cases(suite, id, status=status, reviewer=visit.studio.user, notes=why)

    edit, _ = edit_case(visit.draft.path, id, change, mask=False, seen=visit.get("seen"))
    undo = ""
    if status != "needs_review":
        seen = whole_hash(edit.after.case(id))
        undo = visit.here("review/decide", id=id, status="needs_review", seen=seen, next=id)
    return done(_SAID[status], go=_onward(visit), undo=undo)


@area.action("review/correct")
def correct(visit: PageRequest) -> Response:
    _, findings = correct_answer(
        visit.draft.path,
        visit.get("id"),
        visit.number("turn"),
        visit.get("answer").replace("\r\n", "\n").strip(),
        reviewer=visit.studio.user,
        seen=visit.get("seen"),
    )
    return done("Corrected and accepted", go=_onward(visit), notes=masked_note(findings))


def _onward(visit: PageRequest) -> str:
    return visit.here("review", id=visit.get("next")) if visit.get("next") else ""
