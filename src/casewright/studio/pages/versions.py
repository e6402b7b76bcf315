"""Approving a draft, and reading the versions that were approved."""

from __future__ import annotations

from starlette.responses import Response

from casewright.authoring.newest_version import approve_as_newest, next_version, version_line
from casewright.cases.diff import diff_suites
from casewright.core import Suite
from casewright.core.version import Version
from casewright.editing.wider_undo import mask_reversibly
from casewright.errors import CasewrightError, Problem
from casewright.runs.models import lacking_models
from casewright.storage.renames import read_renames
from casewright.studio.case_index import CaseIndex
from casewright.studio.edits import undo_address
from casewright.studio.web import NotFound, PageRequest, Router, done
from casewright.studio.wording import masked_note, sentence, tool_data
from casewright.suites.approval import approval_checks
from casewright.suites.validate import reasons_it_cannot_pass

router = Router()
_VERSIONS_READ = 20


def _names(request: PageRequest) -> list[str]:
    name = request.suite.name
    return [*read_renames(request.studio.history.path).former_names.get(name, []), name]


def _references(request: PageRequest) -> list[str]:
    return version_line(request.studio.versions, _names(request))


def _record(request: PageRequest, reference: str) -> Version | None:
    try:
        return request.studio.versions.get(reference)
    except CasewrightError:
        return None


def _approved(request: PageRequest, reference: str) -> Suite:
    if reference not in _references(request):
        raise NotFound("this suite has no such version")
    return request.studio.versions.load_suite(reference)


@router.page("versions")
def versions(request: PageRequest) -> Response:
    draft, references = request.suite, _references(request)
    last, diff, problems = None, None, []
    if references:
        try:
            last = _approved(request, references[0])
            diff = diff_suites(last.replace(version=draft.version), draft)
        except CasewrightError as error:
            problems = error.problems
    kinds = {"Changed": diff.changed, "Added": diff.added, "Removed": diff.removed} if diff else {}
    # Reading a version checks all of it, so older ones are only named.
    records = [
        (reference, _record(request, reference) if place < _VERSIONS_READ else None)
        for place, reference in enumerate(references)
    ]
    return request.html(
        "versions.html",
        differing=request.paginate([(kind, id) for kind, ids in kinds.items() for id in ids], 20),
        records=records,
        last=last,
        diff=diff,
        problems=problems,
        seen=draft.content_hash(),
        number=next_version(draft, references),
    )


@router.page("versions/checks")
def checks(request: PageRequest) -> Response:
    """Show the approval checks. They load after the page, as they read every snapshot."""
    suite = request.suite
    unchecked = [p.path[1] for p in reasons_it_cannot_pass(suite) if len(p.path) > 1]
    return request.html(
        "versions_checks.html",
        checks=approval_checks(suite),
        lacking=list(lacking_models(suite, suite.cases)),
        unchecked=[suite.cases[int(index)].id for index in unchecked],
    )


@router.action("versions/approve")
def approve(request: PageRequest) -> Response:
    version = approve_as_newest(
        request.studio.versions,
        request.draft.path,
        _names(request),
        seen=(request.get("seen"), request.get("number")),
        approver=request.studio.user,
        notes=request.text("notes"),
        allow_unreviewed=bool(request.get("allow_unreviewed")),
    )
    return done(f"Approved as version {version.version}")


@router.action("versions/mask")
def mask(request: PageRequest) -> Response:
    if request.suite.content_hash() != request.get("seen"):
        message = "the draft has changed since this page was shown"
        raise CasewrightError(Problem(message, code="stale"))
    masking, reversal = mask_reversibly(request.draft.path)
    notes = [*masked_note(masking.findings), *map(sentence, masking.warnings)]
    if reversal is None:
        notes.append("This cannot be undone, as it covers data or recorded model calls too.")
    return done("Masked", notes=notes, undo=undo_address(request, reversal) if reversal else "")


@router.page("version")
def version(request: PageRequest) -> Response:
    reference = request.get("version")
    index = CaseIndex(_approved(request, reference))
    values = {"record": request.studio.versions.get(reference), "approved": index.suite}
    if request.get("id"):
        case = index.suite.case(request.get("id"))
        return request.html("versions_case.html", **values, case=case, data=tool_data(case))
    part = request.paginate(index.find({"q": request.get("q")}, {}))
    return request.html("versions_one.html", **values, part=part)
