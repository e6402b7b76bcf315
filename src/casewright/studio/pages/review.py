"""The review queue, and cases that ask the same thing."""

from __future__ import annotations

from functools import partial
from typing import Any

from starlette.responses import Response

from casewright.core import Call, Case
from casewright.editing.reviewing import decide_on, why_it_cannot_pass
from casewright.editing.tool_kinds import effects_in, mark_tool, without_effect
from casewright.editing.undo import Reversal
from casewright.errors import CasewrightError, count
from casewright.ingest.incident_case import INCIDENT_TAG
from casewright.ingest.recorded_replies import recorded_replies
from casewright.runtime.intercept.policy import Kind
from casewright.storage.case_results import runs_of_case
from casewright.studio.edits import edited, masking_notice
from casewright.studio.forms.words import call_in_words
from casewright.studio.pages.editor import declared_tools, trials_as_asked
from casewright.studio.web import PageRequest, Router
from casewright.studio.wording import tool_data
from casewright.suites.answers import correct_answer
from casewright.suites.masked_edit import edit_case
from casewright.suites.transaction import edit_suite

router = Router()
_CONFIRMATIONS = {
    "accepted": "Accepted",
    "rejected": "Rejected",
    "needs_review": "Back in the queue",
}
#: Such a case expects what the agent did, unless it guards against an incident.
_FROM_THE_AGENT = ("trace", "recorded", "generated")


@router.page("review")
def queue(request: PageRequest) -> Response:
    """Show the case that the address names, waiting or not, or else the first that waits."""
    index = request.index
    ids = [case.id for case in index.waiting]
    if not (row := index.by_id.get(request.get("id")) or (ids and index.by_id[ids[0]])):
        rejected = [case for case in request.suite.cases if case.review_status == "rejected"]
        return request.html("review_empty.html", rejected=rejected)
    case = row.case
    place = ids.index(case.id) if case.id in ids else None
    return request.html(
        "review.html",
        case=case,
        place=place,
        total=len(ids),
        previous=ids[(place or 0) - 1] if ids else "",
        next="" if place is None or len(ids) == 1 else ids[(place + 1) % len(ids)],
        hopeless=why_it_cannot_pass(request.suite, case),
        masked=masking_notice(request, case),
        effects=effects_in(case.expect),
        **_conduct(request, case),
    )


def _conduct(request: PageRequest, case: Case) -> dict[str, Any]:
    """Gather what the agent said and did: when the case was made, or else in its last run."""
    data, said = tool_data(case), recorded_replies(case)
    is_recorded = bool(case.source and case.source.kind in _FROM_THE_AGENT)
    calls, said_by = None, "The agent said"
    if case.snapshot and not data.problems:
        own = case.snapshot.load().own_calls
        calls = [Call(name=c.tool, args=c.args, error=c.error and c.error.type) for c in own]
    if not said or calls is None:
        runs = runs_of_case(request.studio.history, request.suite.name, case.id, 1)
        for trial in trials_as_asked(request.suite, case, runs)[:1]:
            assert trial.trace is not None
            calls = trial.trace.seen_calls if calls is None else calls
            if not said:
                said = [turn.output for turn in trial.trace.turns if turn.answered]
                said_by = "The agent said, in the last run"
    tools: dict[str, tuple[Kind | None, list[str]]] = {}
    for call in calls or ():
        kind = request.suite.tools.policy.kind_of(call.name, call.kind)
        words = call_in_words(call.name, call.args) + (", which failed" if call.error else "")
        tools.setdefault(call.name, (kind, []))[1].append(words)
    return {
        "data": data,
        "said": said,
        "said_by": said_by,
        "tools": None if calls is None else tools,
        "mirrors": is_recorded and INCIDENT_TAG not in case.tags,
    }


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
    change = partial(decide_on, id=id, status=status, reviewer=request.studio.user, notes=notes)
    edit, _ = edit_case(request.draft.path, id, change, mask=False, seen=request.get("seen"))
    is_idle = status == "accepted" and edit.after.case(id).disabled
    told = ["It is disabled, so runs leave it out until you enable it."] if is_idle else []
    go, back = request.here("review", id=request.get("next")), request.here("review", id=id)
    return edited(request, _CONFIRMATIONS[status], edit, go=go, back=back, notes=told)


@router.action("review/correct")
def correct(request: PageRequest) -> Response:
    edit, findings = correct_answer(
        request.draft.path,
        request.get("id"),
        request.number("turn"),
        request.text("answer"),
        reviewer=request.studio.user,
        seen=request.get("seen"),
    )
    back = request.here("review", id=request.get("id"))
    # A value that was masked can be kept from the case's own page.
    go = back if findings else request.here("review", id=request.get("next"))
    return edited(request, "Corrected and accepted", edit, findings, go=go, back=back)


@router.action("review/forbid")
def forbid(request: PageRequest) -> Response:
    change = partial(without_effect, id=request.get("id"), number=request.number("number"))
    edit, _ = edit_case(request.draft.path, request.get("id"), change, seen=request.get("seen"))
    return edited(request, "The case now fails if the agent does that", edit)


@router.action("review/tool")
def mark(request: PageRequest) -> Response:
    tool = request.get("tool")
    kind: Kind = "read" if request.get("kind") == "read" else "write"
    if kind == "read" and (info := declared_tools(request)) and info.kinds.get(tool) == "write":
        raise CasewrightError(f"the agent's own code says that {tool} changes something")
    edit = edit_suite(request.draft.path, partial(mark_tool, tool=tool, kind=kind))
    changed = len(Reversal.of(edit).cases)
    notes = [f"{count(changed, 'case')} changed to match."] if changed else []
    does = "only looks things up" if kind == "read" else "changes something"
    return edited(request, f"In this suite, {tool} {does}", edit, notes=notes)
