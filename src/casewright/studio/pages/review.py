"""The review queue, and cases that ask the same thing."""

from __future__ import annotations

from starlette.responses import Response

from casewright.cases.review import review_cases
from casewright.core import Suite
from casewright.errors import CasewrightError, Problem
from casewright.studio.web import PageRequest, Router, done
from casewright.studio.wording import masked_note, tool_data
from casewright.suites.answers import correct_answer
from casewright.suites.masked_edit import edit_case, whole_hash
from casewright.suites.masking_policy import policy_for

router = Router()
_CONFIRMATIONS = {
    "accepted": "Accepted",
    "rejected": "Rejected",
    "needs_review": "Back in the queue",
}


@router.page("review")
def queue(request: PageRequest) -> Response:
    waiting = request.index.waiting
    if not waiting:
        return request.html("review_empty.html")
    ids = [case.id for case in waiting]
    place = ids.index(request.get("id")) if request.get("id") in ids else 0
    return request.html(
        "review.html",
        case=waiting[place],
        data=tool_data(waiting[place]),
        place=place,
        total=len(ids),
        previous=ids[place - 1],
        next=ids[(place + 1) % len(ids)],
    )


@router.page("review/twins")
def twins(request: PageRequest) -> Response:
    """Show a case's duplicates. It loads after the page, as a large suite is slow to compare."""
    groups = [g for g in request.index.duplicates.groups if request.case.id in g.case_ids]
    return request.html("review_twins.html", groups=groups)


@router.page("duplicates")
def duplicates(request: PageRequest) -> Response:
    groups = sorted(request.index.duplicates.groups, key=lambda group: not group.conflicting)
    return request.html("review_duplicates.html", part=request.paginate(groups, 10))


@router.action("review/decide")
def decide(request: PageRequest) -> Response:
    id, status, notes = request.get("id"), request.get("status"), request.text("notes")
    if status == "rejected" and not notes:
        raise CasewrightError(Problem("say why, for whoever fixes it", path=("notes",)))

    def change(suite: Suite) -> Suite:
        why = policy_for(suite=suite).mask_text(notes) or None
        return review_cases(suite, id, status=status, reviewer=request.studio.user, notes=why)

    edit, _ = edit_case(request.draft.path, id, change, mask=False, seen=request.get("seen"))
    undo = ""
    if status != "needs_review":
        seen = whole_hash(edit.after.case(id))
        undo = request.here("review/decide", id=id, status="needs_review", seen=seen, next=id)
    return done(_CONFIRMATIONS[status], go=_onward(request), undo=undo)


@router.action("review/correct")
def correct(request: PageRequest) -> Response:
    _, findings = correct_answer(
        request.draft.path,
        request.get("id"),
        request.number("turn"),
        request.text("answer"),
        reviewer=request.studio.user,
        seen=request.get("seen"),
    )
    return done("Corrected and accepted", go=_onward(request), notes=masked_note(findings))


def _onward(request: PageRequest) -> str:
    return request.here("review", id=request.get("next")) if request.get("next") else ""
