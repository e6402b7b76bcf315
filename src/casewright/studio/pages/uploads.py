"""Bringing cases in from files: traces, feedback and spreadsheets."""

from __future__ import annotations

from starlette.responses import Response

from casewright import limits
from casewright.cases.tool_survey import described
from casewright.core import Suite
from casewright.errors import CasewrightError, Problem, count
from casewright.formats.tables.options import ImportOptions
from casewright.ingest.add_cases import Added, Destination, masked_capture
from casewright.ingest.candidates import RECORDS, TABLES
from casewright.ingest.trace_case import TraceOptions
from casewright.studio.forms.fields import branch, text_in
from casewright.studio.pages.explorer import planned_suite
from casewright.studio.upload import Upload
from casewright.studio.web import NotFound, PageRequest, Router, done
from casewright.studio.wording import changes_between, masked_note
from casewright.suites.masking_policy import policy_for

router = Router()
RECEIVING = "upload/file"
#: What a column of the user's own may be taken for.
_COLUMNS = {
    "input": "The question",
    "equals": "The answer, word for word",
    "answer": "The answer, in any words (needs a judge)",
    "contains": "Words the answer must mention",
    "not_contains": "Words it must never mention",
    "tools": "Tools it must use",
    "title": "The case's name",
    "description": "A description",
    "tags": "Tags",
    "domain": "The domain",
}


def upload_of(request: PageRequest) -> Upload:
    if upload := request.studio.uploads.get(request.get("upload")):
        return upload
    raise NotFound("these files are no longer here", "upload them again")


def _masking_suite(request: PageRequest) -> Suite | None:
    return request.suite if request.get("suite") else None


@router.page("bring")
def upload_page(request: PageRequest) -> Response:
    kinds = ",".join((*TABLES, *RECORDS))
    return request.html("uploads.html", kinds=kinds, limit=limits.MAX_UPLOAD_BYTES)


@router.action(RECEIVING)
def receive(request: PageRequest) -> Response:
    id = request.get("upload")
    upload = upload_of(request) if id else Upload()
    try:
        upload.add(request.get("name"), request.body)
    except CasewrightError:
        if not id:
            upload.close()
        raise
    id = request.studio.uploads.put(upload, id)
    page = "audit" if request.get("then") == "audit" else "upload"
    return done(go=request.url(page, upload=id, suite=request.get("suite")))


@router.page("upload")
def browse(request: PageRequest) -> Response:
    upload = upload_of(request)
    inbox, masker = upload.inbox, policy_for(suite=_masking_suite(request)).masker("redact")
    part = request.paginate(list(enumerate(inbox.candidates)), 25)
    rows = [(n, each, *masked_capture(each.capture, masker)) for n, each in part.items]
    mapped = {name: upload.tables.map.get(name) for name in inbox.columns}
    unexplained = [name for name in mapped if not (mapped[name] or name in upload.tables.ignore)]
    return request.html(
        "uploads_browse.html",
        upload=upload,
        inbox=inbox,
        part=part,
        rows=rows,
        mapped=mapped,
        unexplained=unexplained,
        problems=[p for p in inbox.problems if not (unexplained and "map" in p.options)],
        COLUMNS=_COLUMNS,
        RECORDS=RECORDS,
    )


@router.page("upload/one")
def preview(request: PageRequest) -> Response:
    candidates, number = upload_of(request).inbox.candidates, request.number("number")
    if number >= len(candidates):
        raise NotFound("there is no such conversation")
    candidate = candidates[number]
    # A key of its own, so that looking makes no key for the project.
    masker = policy_for(suite=_masking_suite(request), salt="preview").masker()
    masked, findings = masked_capture(candidate.capture, masker)
    changes = changes_between(candidate.case, masked)
    return request.html(
        "uploads_one.html",
        candidate=candidate,
        masked=masked,
        findings=findings,
        changes=[change for change in changes if change.path[0] not in ("snapshot", "lookalikes")],
    )


@router.action("upload/options")
def options(request: PageRequest) -> Response:
    upload = upload_of(request)
    rows = map(branch, branch(request.tree, "column").values())
    columns = {text_in(row.get("name")): text_in(row.get("is")) for row in rows}
    sheet = request.get("sheet") or None
    with upload.lock:
        # The columns that were shown are another sheet's.
        if sheet != upload.tables.sheet:
            columns = {}
        upload.traces = TraceOptions(
            include_output=bool(request.get("include_output")),
            snapshot=not request.get("live"),
            keep_failed=bool(request.get("keep_failed")),
            params=request.all("param"),
        )
        upload.tables = ImportOptions(
            map={theirs: ours for theirs, ours in columns.items() if ours},
            ignore=[theirs for theirs, ours in columns.items() if not ours],
            sheet=sheet,
        )
        upload.read_again()
    return done()


def destination_of(
    request: PageRequest, like: Suite | None = None
) -> tuple[Destination, Suite | None]:
    """Return where a form says that cases go, and the new suite if it asks for one."""
    if key := request.get("into"):
        return Destination(into=request.find_editable(key).path), None
    suite, path = planned_suite(request, like)
    return Destination(save=path, name=suite.name), suite


def notes_on(added: Added) -> list[str]:
    counts = {
        "in the suite already": added.already_there,
        "without any check yet": added.unchecked,
        "with a masked value in a check, which the agent is unlikely to say": added.masked_checks,
    }
    notes = [f"{count(len(ids), 'case')} {state}." for state, ids in counts.items() if ids]
    if lines := described(added.tools):
        notes.append(f"Review the suite's tools, as some are guesses: {'; '.join(lines)}.")
    return [*masked_note(added.masked), *notes]


@router.action("upload/save")
def save(request: PageRequest) -> Response:
    upload = upload_of(request)
    inbox = upload.inbox
    if request.number("reading") != upload.reading:
        raise CasewrightError(Problem("the files have been read in another way", code="stale"))
    ticked = set(request.all("number"))
    chosen = {n for n in range(len(inbox.candidates)) if request.get("every") or str(n) in ticked}
    added = inbox.save(chosen, *destination_of(request))
    request.studio.workspace.look_again()
    new = set(added.added)
    waiting = (c.case for c in inbox.candidates if c.case.review_status == "needs_review")
    first = next((case.id for case in waiting if case.id in new), None)
    go = request.url("review" if first else "suite", suite=added.path.as_posix(), id=first)
    return done(f"Added {count(len(added.added), 'case')}", go=go, notes=notes_on(added))
