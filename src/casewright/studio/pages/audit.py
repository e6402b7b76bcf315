"""How much a suite would catch, and what production does that it has no case for."""

from __future__ import annotations

from typing import Any

from starlette.responses import Response

from casewright import limits
from casewright.audits.result import Audit
from casewright.ingest.candidates import RECORDS
from casewright.runs.run_setup import suite_info
from casewright.studio.pages.jobs import start
from casewright.studio.pages.uploads import upload_of
from casewright.studio.web import PageRequest, Router, done

router = Router()


@router.page("audit")
def audit_page(request: PageRequest) -> Response:
    suite, studio = request.suite, request.studio
    own = (job for job, key in reversed(studio.activities) if key == request.found.key)
    job = next((job for job in own if job.task == "audit" and job.state == "done"), None)
    audit = Audit.from_data(job.result) if job else None
    audited = audit.strength.cases if audit is not None and audit.strength else []
    return request.html(
        "audit.html",
        audit=audit,
        is_stale=audit is not None
        and audit.suite.hash not in (suite.content_hash(), suite_info(suite).hash),
        part=request.paginate([case for case in audited if case.survivors], 10),
        names=request.case_names(request.found),
        upload=studio.uploads.get(request.get("upload")),
        has_run=any(stored.run.complete for stored in studio.history.runs(suite.name, 200)),
        kinds=",".join(RECORDS),
        limit=limits.MAX_UPLOAD_BYTES,
    )


@router.action("audit")
def start_audit(request: PageRequest) -> Response:
    traces = [str(path) for path in upload_of(request).files] if request.get("upload") else None
    options: dict[str, Any] = {edit: request.get("then") == edit for edit in ("fix", "fill_gaps")}
    # The last run here is often of the one case that was just edited.
    runs = (stored.run for stored in request.studio.history.runs(request.suite.name, 200))
    whole = (str(run.id) for run in runs if run.complete and not (run.filters or run.is_partial))
    options["report"] = next(whole, None)
    onward = request.here("audit", upload=request.get("upload"))
    return done(
        go=start(request, "audit", onward, suite=request.draft.key, traces=traces, **options)
    )
