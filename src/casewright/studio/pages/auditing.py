"""How much a suite would catch, and what production does that it has no case for."""

from __future__ import annotations

from typing import Any

from starlette.responses import Response

from casewright import limits
from casewright.audits.result import Audit
from casewright.ingest.candidates import RECORDS
from casewright.studio.pages.jobs import start
from casewright.studio.pages.uploads import upload_of
from casewright.studio.web import PageRequest, Router, done

area = Router()


@area.page("audit")
def latest(visit: PageRequest) -> Response:
    suite, studio = visit.suite, visit.studio
    own = (job for job, key in reversed(studio.activities) if key == visit.found.key)
    job = next((job for job in own if job.task == "audit" and job.state == "done"), None)
    audit = Audit.from_data(job.result) if job else None
    leaky = audit.strength.cases if audit is not None and audit.strength else []
    return visit.html(
        "auditing.html",
        audit=audit,
        is_stale=audit is not None and audit.suite.hash != suite.content_hash(),
        part=visit.part([case for case in leaky if case.survivors], 10),
        names=visit.names(visit.found),
        upload=studio.uploads.get(visit.get("upload")),
        has_run=any(stored.run.complete for stored in studio.history.runs(suite.name, 200)),
        kinds=",".join(RECORDS),
        limit=limits.MAX_UPLOAD_BYTES,
    )


@area.action("audit")
def begin(visit: PageRequest) -> Response:
    traces = [str(path) for path in upload_of(visit).files] if visit.get("upload") else None
    options: dict[str, Any] = {edit: visit.get("then") == edit for edit in ("fix", "fill_gaps")}
    # The last run here is often of the one case that was just edited.
    runs = (stored.run for stored in visit.studio.history.runs(visit.suite.name, 200))
    whole = (str(run.id) for run in runs if run.complete and not (run.filters or run.is_partial))
    options["report"] = next(whole, None)
    onward = visit.here("audit", upload=visit.get("upload"))
    return done(go=start(visit, "audit", onward, suite=visit.draft.key, traces=traces, **options))
