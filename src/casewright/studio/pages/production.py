"""Production: what went wrong there, its trends, and making a test of it.

The work is in `casewright.triage.interactive`.
"""

from __future__ import annotations

import time
from collections.abc import Callable
from functools import partial
from typing import Any, Literal

from starlette.responses import Response

from casewright import limits
from casewright.background.job import GRACE_S, BackgroundJob, Task
from casewright.core.base import parse_time
from casewright.errors import CasewrightError
from casewright.ingest.candidates import RECORDS
from casewright.ingest.incident_case import RightOutcome
from casewright.studio.edits import edited
from casewright.studio.forms.tools import EFFECTS
from casewright.studio.pages.jobs import start
from casewright.studio.pages.uploads import upload_of
from casewright.studio.production import outcome_form, words
from casewright.studio.production.charts import rate_chart
from casewright.studio.web import NotFound, Page, PageRequest, Router, done
from casewright.studio.wording import sentence
from casewright.triage.group_case import OutcomeUnknown
from casewright.triage.groups import InboxGroup
from casewright.triage.interactive import (
    USUAL_CHECKS,
    GroupChange,
    InteractiveInbox,
    add_usual_checks,
)
from casewright.triage.rates import online_expectations
from casewright.triage.sources import NoTraces
from casewright.triage.state import HOUR

router = Router()
_PARTS: dict[str, tuple[str, Callable[[InboxGroup], bool]]] = {
    "faults": ("Went wrong", lambda group: group.needs_work and group.kind != "new"),
    "new": ("New requests", lambda group: group.needs_work and group.kind == "new"),
    "closed": ("Guarded or dismissed", lambda group: not group.needs_work),
}
_RANGES: dict[str, tuple[Literal["day", "hour"], int]] = {
    "48 hours": ("hour", 48),
    "14 days": ("day", 14),
    "90 days": ("day", 90),
}
#: The inbox looks for new conversations unasked, but not so often that it cannot be read.
_SCORE_EVERY_S = 300
_TRIALS = 5
_GROUPS_A_PAGE, _CONVERSATIONS_A_PAGE = 20, 10


def _inbox(request: PageRequest) -> InteractiveInbox:
    return InteractiveInbox(request.draft.path)


def _html(request: PageRequest, template: str, **values: Any) -> Response:
    return request.html(f"production{template}.html", words=words, **values)


def _latest(request: PageRequest, task: Task, **arguments: Any) -> tuple[int, BackgroundJob | None]:
    """Return the suite's last job of this task and with these arguments, and its number."""
    for number, (job, key) in reversed(list(enumerate(request.studio.activities))):
        is_asked_for = all(job.arguments.get(name) == value for name, value in arguments.items())
        if (job.task, key) == (task, request.found.key) and is_asked_for:
            return number, job
    return 0, None


def _scoring(request: PageRequest, inbox: InteractiveInbox | None) -> dict[str, Any]:
    """Return what the head of the inbox and of the trends shows."""
    status, studio = inbox.status() if inbox else None, request.studio
    number, job = _latest(request, "score")
    upload = studio.uploads.get(request.get("upload"))
    if upload and _latest(request, "score", traces=list(map(str, upload.files)))[1]:
        upload = None
    is_due = time.monotonic() >= studio.next_scoring.get(request.found.key, 0)
    is_wanted = upload or (status and status.is_behind and is_due)
    return {
        "status": status,
        "job": job,
        "job_number": number,
        "upload": upload,
        "starts_itself": is_wanted and not studio.is_busy(request.found.key),
        "kinds": ",".join(RECORDS),
        "limit": limits.MAX_UPLOAD_BYTES,
    }


def _inbox_if_any(request: PageRequest) -> InteractiveInbox | None:
    try:
        return _inbox(request)
    except NoTraces:
        return None


@router.page("production")
def inbox_page(request: PageRequest) -> Response:
    inbox = _inbox_if_any(request)
    groups = inbox.ranked() if inbox else []
    parts = {key: (name, list(filter(holds, groups))) for key, (name, holds) in _PARTS.items()}
    chosen = request.get("show") if request.get("show") in parts else "faults"
    part = request.paginate(parts[chosen][1], _GROUPS_A_PAGE)
    return _html(
        request,
        "",
        parts=parts,
        chosen=chosen,
        part=part._replace(items=inbox.described(part.items) if inbox else []),
        missing_checks=() if online_expectations(request.suite) else USUAL_CHECKS,
        **_scoring(request, inbox),
    )


@router.page("production/trends")
def trends_page(request: PageRequest) -> Response:
    inbox = _inbox_if_any(request)
    if inbox is None:
        return inbox_page(request)
    scoring = _scoring(request, inbox)
    chosen = request.get("range") if request.get("range") in _RANGES else "14 days"
    by, periods = _RANGES[chosen]
    # An export of last month would otherwise give empty charts.
    latest, hours = scoring["status"].latest_at, (periods - 1) * (1 if by == "hour" else 24)
    is_old = latest and parse_time(latest).timestamp() < time.time() - hours * HOUR
    until = latest if is_old else None
    trends = inbox.trends(by=by, periods=periods, until=until)
    worst_first = sorted(trends.series.items(), key=lambda pair: -sum(p.hits for p in pair[1]))
    charts = [rate_chart(name, points, by == "hour") for name, points in worst_first]
    values = {"trends": trends, "charts": charts, "until": until, "by": by}
    return _html(request, "_trends", ranges=_RANGES, chosen=chosen, **values, **scoring)


@router.action("production/score")
def score(request: PageRequest) -> Response:
    key = request.draft.key
    traces = list(map(str, upload_of(request).files)) if request.get("upload") else []
    start(request, "score", request.here("production"), suite=key, traces=traces)
    request.studio.next_scoring[key] = time.monotonic() + _SCORE_EVERY_S
    return done(refresh="scoring")


@router.page("production/scoring")
def scoring_part(request: PageRequest) -> Response:
    number, job = _latest(request, "score")
    return _html(request, "_scoring", job=job, job_number=number)


@router.action("production/checks")
def add_checks(request: PageRequest) -> Response:
    edit = add_usual_checks(request.draft.path)
    request.studio.next_scoring.pop(request.found.key, None)
    return edited(request, "Added the checks", edit)


def _testing(request: PageRequest, inbox: InteractiveInbox) -> dict[str, Any]:
    """Return what the panel on a group's test shows."""
    number, job = _latest(request, "prove", group=inbox.group(request.get("group")).id)
    # Asked first, so that a job which ends meanwhile is shown as going, and looked at again.
    is_going = job is not None and not job.is_over
    progress = inbox.progress(request.get("group"))
    if job and not is_going and job.state == "done" and job.result["seen"] != progress.seen:
        job = None
    return {"progress": progress, "job": job, "job_number": number, "is_going": is_going}


@router.page("production/group")
def group_page(request: PageRequest) -> Response:
    inbox = _inbox(request)
    testing = _testing(request, inbox)
    group = testing["progress"].group
    part = request.paginate(range(group.conversations), _CONVERSATIONS_A_PAGE)
    members = inbox.members(group.id, _CONVERSATIONS_A_PAGE, part.start)
    return _html(request, "_group", part=Page(members, *part[1:]), **testing)


@router.page("production/test")
def test_part(request: PageRequest) -> Response:
    return _html(request, "_test", **_testing(request, _inbox(request)))


@router.page("production/conversation")
def conversation_page(request: PageRequest) -> Response:
    inbox, id = _inbox(request), request.get("conversation")
    return _html(request, "_conversation", shown=inbox.conversation(id), groups=inbox.groups_of(id))


@router.page("production/outcome")
def outcome_page(request: PageRequest) -> Response:
    inbox, group = _inbox(request), request.get("group")
    return _html(
        request,
        "_outcome",
        progress=inbox.progress(group),
        shown=inbox.to_ask_about(group, request.get("conversation") or None),
        form=outcome_form,
        effects=EFFECTS,
    )


@router.action("production/test")
def make_test(request: PageRequest) -> Response:
    try:
        return _add_case(request, None)
    except CasewrightError as error:
        # A request that used no tool has nothing to expect either, until someone says what.
        if not (isinstance(error, OutcomeUnknown) or "include_output" in error.problems[0].options):
            raise
        about = {name: request.get(name) for name in ("group", "conversation")}
        return done(go=request.here("production/outcome", unseen=1, **about))


@router.action("production/outcome")
def make_test_with_outcome(request: PageRequest) -> Response:
    try:
        return _add_case(request, outcome_form.read_outcome(request.tree))
    except CasewrightError as error:
        raise CasewrightError(map(outcome_form.in_the_form, error.problems)) from None


def _add_case(request: PageRequest, outcome: RightOutcome | None) -> Response:
    inbox, conversation = _inbox(request), request.get("conversation") or None
    _require_idle(request, inbox)
    made, change = inbox.add_case(request.get("group"), request.get("seen"), conversation, outcome)
    notes = [sentence(notice) for notice in made.notices]
    try:
        _start_proof(request, made.group, _TRIALS)
    except CasewrightError as error:
        notes.append(f"It was not tried. {sentence(error.problems[0])}")
    return _changed(request, "Made the test", change, notes)


@router.action("production/run")
def run_test(request: PageRequest) -> Response:
    group = _inbox(request).require_case(request.get("group"))
    _start_proof(request, group, request.number("repetitions", _TRIALS))
    return done(refresh="test")


def _start_proof(request: PageRequest, group: str, repetitions: int) -> None:
    onward = request.here("production/group", group=group)
    start(request, "prove", onward, suite=request.found.key, group=group, repetitions=repetitions)


def _require_idle(request: PageRequest, inbox: InteractiveInbox) -> None:
    _, job = _latest(request, "prove", group=inbox.group(request.get("group")).id)
    if job and not job.is_over:
        raise CasewrightError("its test is being tried", "wait for that to end, or cancel it")


@router.action("production/dismiss")
def dismiss(request: PageRequest) -> Response:
    inbox = _inbox(request)
    decision = partial(inbox.dismiss, note=request.text("note") or None)
    return _decide(request, inbox, decision, "Dismissed", request.here("production"))


@router.action("production/reopen")
def reopen(request: PageRequest) -> Response:
    inbox = _inbox(request)
    return _decide(request, inbox, inbox.reopen, "Reopened")


@router.action("production/deployed")
def deployed(request: PageRequest) -> Response:
    inbox = _inbox(request)
    return _decide(request, inbox, inbox.deployed, "Noted. If it happens again, it is reopened")


def _decide(
    request: PageRequest,
    inbox: InteractiveInbox,
    decision: Callable[[str], object],
    said: str,
    go: str = "",
) -> Response:
    _require_idle(request, inbox)
    change = inbox.decide(request.get("group"), request.get("seen"), decision)
    return _changed(request, said, change, go=go)


def _changed(
    request: PageRequest,
    said: str,
    change: GroupChange,
    notes: list[str] | None = None,
    go: str = "",
) -> Response:
    undo = request.here("production/undo", change=request.studio.group_changes.put(change))
    go = go or request.here("production/group", group=change.after.id)
    return done(said, go=go, notes=notes or (), undo=undo)


@router.action("production/undo")
def undo(request: PageRequest) -> Response:
    changes = request.studio.group_changes
    if (change := changes.get(request.get("change"))) is None:
        raise NotFound("this can no longer be undone")
    _, job = _latest(request, "prove", group=change.after.id)
    if job:  # It would write its proof over what is put back.
        job.cancel()
        job.wait(GRACE_S + 1)
    change.undo()
    changes.drop(request.get("change"))
    return done("Undone", go=request.here("production/group", group=change.after.id))
