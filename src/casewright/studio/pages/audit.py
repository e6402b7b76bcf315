"""How much a suite would catch, and what production does that it has no case for."""

from __future__ import annotations

from functools import partial
from typing import NamedTuple

from starlette.responses import Response

from casewright import limits
from casewright.audits.audit import apply_suggestions, is_audit_of, require_audited
from casewright.audits.result import Audit
from casewright.authoring.fault_cases import generate_fault_cases
from casewright.core.report import RunInfo
from casewright.errors import CasewrightError, count
from casewright.ingest.candidates import RECORDS
from casewright.studio.edits import edited
from casewright.studio.pages.jobs import finished_job, start
from casewright.studio.pages.uploads import upload_of
from casewright.studio.web import NotFound, PageRequest, Router, done
from casewright.suites.transaction import edit_suite

router = Router()


class ShownAudit(NamedTuple):
    #: The number of the job that made it, by which an action finds the very same one.
    job: int
    audit: Audit
    is_stale: bool
    run: str | None
    traces: list[str]


def _latest(request: PageRequest, part: str) -> ShownAudit | None:
    """Return the suite's latest audit that has this part, so that one never hides the other."""
    for number, (job, key) in reversed(list(enumerate(request.studio.activities))):
        is_audit = (job.task, job.state, key) == ("audit", "done", request.found.key)
        if is_audit and job.result[part]:
            audit, asked = Audit.from_data(job.result), job.arguments
            is_stale = not is_audit_of(request.suite, audit)
            return ShownAudit(number, audit, is_stale, asked["report"], asked["traces"] or [])
    return None


def _whole_run(request: PageRequest) -> RunInfo | None:
    # The last run here is often of the one case that was just edited.
    runs = (stored.run for stored in request.studio.history.runs(request.suite.name, 200))
    return next((r for r in runs if r.complete and not (r.filters or r.is_partial)), None)


def _upload_holding(request: PageRequest, traces: list[str]) -> str | None:
    uploads = request.studio.uploads.items()
    return next((id for id, each in uploads if list(map(str, each.files)) == traces), None)


@router.page("audit")
def audit_page(request: PageRequest) -> Response:
    strong, covered = _latest(request, "strength"), _latest(request, "coverage")
    measured = _upload_holding(request, covered.traces) if covered else None
    files = request.get("upload") or (None if request.get("other") else measured)
    upload = request.studio.uploads.get(files or "")
    if upload and files != measured:
        covered = None
    audited = strong.audit.strength.cases if strong and strong.audit.strength else []
    shown = [each for each in (strong, covered) if each]
    return request.html(
        "audit.html",
        strong=strong,
        covered=covered,
        latest=max(shown, key=lambda each: each.job, default=None),
        part=request.paginate([case for case in audited if case.survivors], 10),
        names=request.case_names(request.found),
        upload=upload,
        files=files if upload else None,
        last_run=_whole_run(request),
        kinds=",".join(RECORDS),
        limit=limits.MAX_UPLOAD_BYTES,
    )


@router.action("audit")
def start_audit(request: PageRequest) -> Response:
    traces = [str(path) for path in upload_of(request).files] if request.get("upload") else None
    run = _whole_run(request)
    options = {"suite": request.draft.key, "traces": traces, "report": run and str(run.id)}
    return done(go=start(request, "audit", request.here("audit"), **options))


@router.action("audit/fix")
def fix(request: PageRequest) -> Response:
    shown = Audit.from_data(finished_job(request, "audit").result)
    assert request.draft.suite is not None
    edit = apply_suggestions(request.draft.suite, shown)
    fixed = sum(old != new for old, new in zip(edit.before.cases, edit.after.cases, strict=True))
    notes = ["They wait for your review. Then run the suite, and measure again."]
    return edited(request, f"Checks were added to {count(fixed, 'case')}", edit, notes=notes)


@router.action("audit/fill")
def fill_gaps(request: PageRequest) -> Response:
    """Audit again with the same suite, run and files, which finds the gaps that were shown."""
    job = finished_job(request, "audit")
    require_audited(request.suite, Audit.from_data(job.result))
    if not _upload_holding(request, job.arguments["traces"]):
        raise NotFound("these files are no longer here", "upload them again")
    options = job.arguments | {"suite": request.draft.key, "fill_gaps": True}
    return done(go=start(request, "audit", request.here("audit"), **options))


@router.action("audit/faults")
def add_fault_cases(request: PageRequest) -> Response:
    tool = request.get("tool")
    edit = edit_suite(request.draft.path, partial(generate_fault_cases, per_case=1, tools=[tool]))
    if not edit.added:
        raise CasewrightError(f"no case could be made in which {tool} fails", "add one by hand")
    said = f"Added {count(len(edit.added), 'case')} in which {tool} fails"
    return edited(
        request, said, edit, go=request.here("review", id=edit.added[0]), back=request.here("audit")
    )
