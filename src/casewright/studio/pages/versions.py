"""Approving a draft, and reading the versions that were approved."""

from __future__ import annotations

from starlette.responses import Response

from casewright.cases.diff import diff_suites
from casewright.core import Suite
from casewright.core.version import Version
from casewright.errors import CasewrightError, Problem
from casewright.storage.renames import read_renames
from casewright.studio.case_index import CaseIndex
from casewright.studio.web import NotFound, PageRequest, Router, done
from casewright.studio.wording import masked_note, sentence, tool_data
from casewright.suites.approval import approval_checks
from casewright.suites.mask import mask_file
from casewright.suites.validate import reasons_it_cannot_pass

area = Router()
_VERSIONS_READ = 20


def _references(visit: PageRequest) -> list[str]:
    """Newest first, with those that were approved under an earlier name."""
    former = read_renames(visit.studio.history.path).former_names.get(visit.suite.name, [])
    names = [*former, visit.suite.name]
    return [each for name in names for each in visit.studio.versions.references(name)][::-1]


def _record(visit: PageRequest, reference: str) -> Version | None:
    try:
        return visit.studio.versions.get(reference)
    except CasewrightError:
        return None


def _approved(visit: PageRequest, reference: str) -> Suite:
    if reference not in _references(visit):
        raise NotFound("this suite has no such version")
    return visit.studio.versions.load_suite(reference)


@area.page("versions")
def versions(visit: PageRequest) -> Response:
    draft, references = visit.suite, _references(visit)
    last, diff, problems = None, None, []
    if references:
        try:
            last = _approved(visit, references[0])
            diff = diff_suites(last.replace(version=draft.version), draft)
        except CasewrightError as error:
            problems = error.problems
    kinds = {"Changed": diff.changed, "Added": diff.added, "Removed": diff.removed} if diff else {}
    # Reading a version checks all of it, so older ones are only named.
    records = [
        (reference, _record(visit, reference) if place < _VERSIONS_READ else None)
        for place, reference in enumerate(references)
    ]
    return visit.html(
        "versions.html",
        differing=visit.part([(kind, id) for kind, ids in kinds.items() for id in ids], 20),
        records=records,
        last=last,
        diff=diff,
        problems=problems,
        seen=draft.content_hash(),
    )


@area.page("versions/checks")
def checks(visit: PageRequest) -> Response:
    """Loaded after the page, since it reads every snapshot."""
    suite = visit.suite
    unchecked = [p.path[1] for p in reasons_it_cannot_pass(suite) if len(p.path) > 1]
    return visit.html(
        "versions_checks.html",
        checks=approval_checks(suite),
        unchecked=[suite.cases[int(index)].id for index in unchecked],
    )


@area.action("versions/approve")
def approve(visit: PageRequest) -> Response:
    if visit.draft and visit.suite.content_hash() != visit.get("seen"):
        message = "the draft has changed since this page was shown"
        raise CasewrightError(Problem(message, code="stale"))
    version = visit.studio.versions.approve(
        visit.suite,
        approver=visit.studio.user,
        notes=visit.get("notes").replace("\r\n", "\n").strip(),
        allow_unreviewed=bool(visit.get("allow_unreviewed")),
    )
    return done(f"Approved as version {version.version}")


@area.action("versions/mask")
def mask(visit: PageRequest) -> Response:
    masking = mask_file(visit.draft.path)
    notes = [*masked_note(masking.findings), *map(sentence, masking.warnings)]
    return done("Masked", notes=notes)


@area.page("version")
def version(visit: PageRequest) -> Response:
    reference = visit.get("version")
    index = CaseIndex(_approved(visit, reference))
    values = {"record": visit.studio.versions.get(reference), "approved": index.suite}
    if visit.get("id"):
        case = index.suite.case(visit.get("id"))
        return visit.html("versions_case.html", **values, case=case, data=tool_data(case))
    part = visit.part(index.find({"q": visit.get("q")}, {}))
    return visit.html("versions_one.html", **values, part=part)
