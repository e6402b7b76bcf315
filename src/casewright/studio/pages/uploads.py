"""Bringing cases in from files: traces, feedback and spreadsheets."""

from __future__ import annotations

from pathlib import Path
from typing import Literal, NamedTuple, get_args

from starlette.responses import Response

from casewright import limits
from casewright.cases.tool_survey import described
from casewright.core import Case, Suite, digest
from casewright.errors import CasewrightError, Problem, count
from casewright.formats.tables.columns import likely_column
from casewright.formats.tables.options import ImportOptions
from casewright.ingest.add_cases import Added, Destination
from casewright.ingest.candidates import RECORDS, TABLES, Settlement
from casewright.ingest.preparing import masked_capture
from casewright.ingest.trace_case import TraceOptions
from casewright.studio.edits import edited
from casewright.studio.pages.explorer import planned_suite
from casewright.studio.upload import Upload
from casewright.studio.web import NotFound, PageRequest, Router, done
from casewright.studio.wording import changes_between, masked_note
from casewright.suites.masked_edit import whole_hash
from casewright.suites.masking_policy import policy_for
from casewright.suites.transaction import Edit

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
    "forbidden_tools": "Tools it must never use",
    "title": "The case's name",
    "description": "A description",
    "tags": "Tags",
    "domain": "The domain",
}
_LEFT_OUT = "-"
_DATE_ORDERS: dict[str, Literal["dmy", "mdy"]] = {"dmy": "dmy", "mdy": "mdy"}
_DECIMALS: dict[str, Literal["point", "comma"]] = {"point": "point", "comma": "comma"}
_SETTLEMENTS: dict[str, Settlement] = {each: each for each in get_args(Settlement)}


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
    page = request.get("then") if request.get("then") in ("audit", "production") else "upload"
    return done(go=request.url(page, upload=id, suite=request.get("suite")))


@router.page("upload")
def browse(request: PageRequest) -> Response:
    upload = upload_of(request)
    inbox, masker = upload.inbox, policy_for(suite=_masking_suite(request)).masker("redact")
    part = request.paginate(list(enumerate(inbox.candidates)), 25)
    rows = [(n, each, *masked_capture(each.capture, masker)) for n, each in part.items]
    tables = [_table(upload, path) for path in inbox.columns]
    unexplained = [name for table in tables for name in table.unexplained]
    return request.html(
        "uploads_browse.html",
        upload=upload,
        inbox=inbox,
        part=part,
        rows=rows,
        tables=tables,
        unexplained=unexplained,
        problems=[p for p in inbox.problems if not (unexplained and "map" in p.options)],
        COLUMNS=_COLUMNS,
        RECORDS=RECORDS,
    )


class ShownTable(NamedTuple):
    path: Path
    options: ImportOptions
    sheets: list[str]
    #: What each of the user's own columns is taken for, or probably is. Empty if nobody can tell.
    columns: dict[str, str]
    unexplained: list[str]


def _table(upload: Upload, path: Path) -> ShownTable:
    options, sheets = upload.tables.get(path) or ImportOptions(), upload.inbox.sheets.get(path, [])
    names = upload.inbox.columns[path] if options.sheet or len(sheets) < 2 else []
    said = dict.fromkeys(options.ignore, _LEFT_OUT) | dict(options.map)
    columns = {name: said.get(name) or likely_column(name) or "" for name in names}
    return ShownTable(path, options, sheets, columns, [n for n in names if n not in said])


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
    _require_same_reading(request, upload)
    tables, problems = {}, []
    for number, path in enumerate(upload.inbox.columns, 1):
        try:
            tables[path] = _table_options(request, f"file.{number}", _table(upload, path))
        except CasewrightError as error:
            problems += error.problems
    if problems:
        raise CasewrightError(problems)
    with upload.lock:
        upload.traces = TraceOptions(
            include_output=bool(request.get("include_output")),
            snapshot=not request.get("live"),
            keep_failed=bool(request.get("keep_failed")),
            params=request.all("param"),
        )
        upload.tables = tables
        upload.read_again()
    return done()


def _table_options(request: PageRequest, field: str, shown: ShownTable) -> ImportOptions:
    sheet = request.get(f"{field}.sheet") or None
    if sheet != shown.options.sheet:  # The columns that were shown are another sheet's.
        return ImportOptions(sheet=sheet)
    fields = {name: f"{field}.column.{n}" for n, name in enumerate(shown.columns, 1)}
    if unsaid := [each for each in fields.values() if not request.get(each)]:
        message = "say what this column holds, or leave it out"
        raise CasewrightError(Problem(message, path=(each,)) for each in unsaid)
    said = {name: request.get(each) for name, each in fields.items()}
    return ImportOptions(
        map={theirs: ours for theirs, ours in said.items() if ours != _LEFT_OUT},
        ignore=[theirs for theirs, ours in said.items() if ours == _LEFT_OUT],
        sheet=sheet,
        date_order=_DATE_ORDERS.get(request.get(f"{field}.date_order")),
        decimal=_DECIMALS.get(request.get(f"{field}.decimal")),
    )


def _require_same_reading(request: PageRequest, upload: Upload) -> None:
    if request.number("reading") != upload.reading:
        raise CasewrightError(Problem("the files have been read in another way", code="stale"))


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
        "with a reply that the model will seldom repeat word for word": added.word_for_word,
        "with a masked value in a check, which the agent is unlikely to say": added.masked_checks,
    }
    notes = [f"{count(len(ids), 'case')} {state}." for state, ids in counts.items() if ids]
    if lines := described(added.tools):
        notes.append(f"Review the suite's tools, as some are guesses: {'; '.join(lines)}.")
    return [*masked_note(added.masked), *notes]


@router.action("upload/save")
def save(request: PageRequest) -> Response:
    upload = upload_of(request)
    _require_same_reading(request, upload)
    ticked, left_out = set(request.all("number")), set(request.all("except"))
    chosen = {
        number
        for number in range(len(upload.inbox.candidates))
        if (str(number) not in left_out if request.get("every") else str(number) in ticked)
    }
    destination, like = destination_of(request)
    if destination.into and upload.inbox.clashes(chosen, destination):
        with upload.lock:
            upload.choices.append(chosen)
            choice = len(upload.choices) - 1
        which = {"upload": request.get("upload"), "reading": upload.reading, "choice": choice}
        return done(go=request.url("upload/clashes", suite=request.get("into"), **which))
    before = None if like else request.find(request.get("into")).suite
    added = upload.inbox.save(chosen, destination, like)
    return _saved(request, f"Added {count(len(added.added), 'case')}", upload, added, before)


def _saved(
    request: PageRequest, said: str, upload: Upload, added: Added, before: Suite | None
) -> Response:
    """Lead on to the new cases. If they joined a suite, which was `before`, offer an Undo."""
    request.studio.workspace.look_again()
    new = set(added.added)
    waiting = (c.case for c in upload.inbox.candidates if c.case.review_status == "needs_review")
    first = next((case.id for case in waiting if case.id in new), None)
    key = added.path.as_posix()
    go = request.url("review" if first else "suite", suite=key, id=first)
    after = next(
        (each.suite for each in request.studio.workspace.suites() if each.key == key), None
    )
    if before is None or after is None:
        return done(said, go=go, notes=notes_on(added))
    edit, back = Edit(before, after, added.path), request.url("suite", suite=key)
    return edited(request, said, edit, go=go, back=back, notes=notes_on(added))


def _clashes(request: PageRequest) -> tuple[Upload, set[int], dict[int, Case], str]:
    """Return the waiting choice that the address names, its clashes, and a hash of those."""
    upload = upload_of(request)
    _require_same_reading(request, upload)
    if (choice := request.number("choice")) >= len(upload.choices):
        raise NotFound("there is no such page")
    clashes = upload.inbox.clashes(upload.choices[choice], Destination(into=request.draft.path))
    seen = digest([[number, whole_hash(case)] for number, case in clashes.items()])
    return upload, upload.choices[choice], clashes, seen


@router.page("upload/clashes")
def show_clashes(request: PageRequest) -> Response:
    upload, chosen, clashes, seen = _clashes(request)
    masker, rows = policy_for(suite=request.suite).masker("redact"), []
    for number, old in clashes.items():
        new, _ = masked_capture(upload.inbox.candidates[number].capture, masker)
        changes = [c for c in changes_between(old, new) if c.path[0] not in ("source", "snapshot")]
        rows.append((number, old, new, changes))
    return request.html("uploads_clashes.html", rows=rows, chosen=len(chosen), seen=seen)


@router.action("upload/settle")
def settle(request: PageRequest) -> Response:
    upload, chosen, clashes, seen = _clashes(request)
    if seen != request.get("seen"):
        raise CasewrightError(Problem("these cases have changed since", code="stale"))
    settled = {n: _SETTLEMENTS.get(request.get(f"row.{n}"), "both") for n in clashes}
    if all(settled.get(number) == "skip" for number in chosen):
        return done("Nothing was added", go=request.here("suite"))
    before, path = request.suite, request.draft.path
    added = upload.inbox.save(chosen, Destination(into=path), settled=settled)
    replaced = sum(each == "replace" for each in settled.values())
    said = f"Added {count(len(added.added) - replaced, 'case')}"
    said += f", and replaced {replaced:,}" if replaced else ""
    return _saved(request, said, upload, added, before)
