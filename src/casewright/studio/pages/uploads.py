"""Bringing cases in from files: traces, feedback and spreadsheets."""

from __future__ import annotations

from starlette.responses import Response

from casewright import limits
from casewright.cases.diff import diff_suites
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
from casewright.studio.wording import masked_note
from casewright.suites.masking_policy import policy_for

area = Router()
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


def upload_of(visit: PageRequest) -> Upload:
    if upload := visit.studio.uploads.get(visit.get("upload")):
        return upload
    raise NotFound("these files are no longer here", "upload them again")


def _masking_suite(visit: PageRequest) -> Suite | None:
    return visit.suite if visit.get("suite") else None


@area.page("bring")
def bring(visit: PageRequest) -> Response:
    kinds = ",".join((*TABLES, *RECORDS))
    return visit.html("uploads.html", kinds=kinds, limit=limits.MAX_UPLOAD_BYTES)


@area.action(RECEIVING)
def receive(visit: PageRequest) -> Response:
    id = visit.get("upload")
    upload = upload_of(visit) if id else Upload()
    try:
        upload.add(visit.get("name"), visit.body)
    except CasewrightError:
        if not id:
            upload.close()
        raise
    id = visit.studio.uploads.put(upload, id)
    page = "audit" if visit.get("then") == "audit" else "upload"
    return done(go=visit.url(page, upload=id, suite=visit.get("suite")))


@area.page("upload")
def browse(visit: PageRequest) -> Response:
    upload = upload_of(visit)
    inbox, masker = upload.inbox, policy_for(suite=_masking_suite(visit)).masker("redact")
    part = visit.part(list(enumerate(inbox.candidates)), 25)
    rows = [(n, each, *masked_capture(each.capture, masker)) for n, each in part.items]
    mapped = {name: upload.tables.map.get(name) for name in inbox.columns}
    unexplained = [name for name in mapped if not (mapped[name] or name in upload.tables.ignore)]
    return visit.html(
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


@area.page("upload/one")
def one(visit: PageRequest) -> Response:
    candidates, number = upload_of(visit).inbox.candidates, visit.number("number")
    if number >= len(candidates):
        raise NotFound("there is no such conversation")
    candidate = candidates[number]
    # A key of its own, so that looking makes no key for the project.
    masker = policy_for(suite=_masking_suite(visit), salt="preview").masker()
    masked, findings = masked_capture(candidate.capture, masker)
    pair = (Suite(name="any").replace(cases=[case]) for case in (candidate.case, masked))
    changes = diff_suites(*pair).changed.get(masked.id, [])
    return visit.html(
        "uploads_one.html",
        candidate=candidate,
        masked=masked,
        findings=findings,
        changes=[change for change in changes if change.path[0] not in ("snapshot", "lookalikes")],
    )


@area.action("upload/options")
def options(visit: PageRequest) -> Response:
    upload = upload_of(visit)
    rows = map(branch, branch(visit.tree, "column").values())
    columns = {text_in(row.get("name")): text_in(row.get("is")) for row in rows}
    sheet = visit.get("sheet") or None
    with upload.lock:
        # The columns that were shown are another sheet's.
        if sheet != upload.tables.sheet:
            columns = {}
        upload.traces = TraceOptions(
            include_output=bool(visit.get("include_output")),
            snapshot=not visit.get("live"),
            keep_failed=bool(visit.get("keep_failed")),
            params=visit.all("param"),
        )
        upload.tables = ImportOptions(
            map={theirs: ours for theirs, ours in columns.items() if ours},
            ignore=[theirs for theirs, ours in columns.items() if not ours],
            sheet=sheet,
        )
        upload.read_again()
    return done()


def destination_of(
    visit: PageRequest, like: Suite | None = None
) -> tuple[Destination, Suite | None]:
    """Where a form says that cases go, and the new suite if it asks for one."""
    if key := visit.get("into"):
        if (found := visit.find(key)).read_only:
            raise CasewrightError(f"{found.name} cannot be edited here. {found.read_only}")
        return Destination(into=found.path), None
    suite, path = planned_suite(visit, like)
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


@area.action("upload/save")
def save(visit: PageRequest) -> Response:
    upload = upload_of(visit)
    inbox = upload.inbox
    if visit.number("reading") != upload.reading:
        raise CasewrightError(Problem("the files have been read in another way", code="stale"))
    ticked = set(visit.all("number"))
    chosen = {n for n in range(len(inbox.candidates)) if visit.get("every") or str(n) in ticked}
    added = inbox.save(chosen, *destination_of(visit))
    visit.studio.workspace.look_again()
    new = set(added.added)
    waiting = (c.case for c in inbox.candidates if c.case.review_status == "needs_review")
    first = next((case.id for case in waiting if case.id in new), None)
    go = visit.url("review" if first else "suite", suite=added.path.as_posix(), id=first)
    return done(f"Added {count(len(added.added), 'case')}", go=go, notes=notes_on(added))
