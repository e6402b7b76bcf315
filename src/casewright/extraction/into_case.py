"""`suite extract`: giving a case that exists one customer's rows, masked with its own mapping."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from casewright.cases.edits import change_each
from casewright.cases.weakening import require_as_strong
from casewright.core import Case, Review, Suite
from casewright.data_files.stored import discard, stored_hash
from casewright.errors import Advice, CasewrightError, Problem
from casewright.extraction.extract import CustomerRows, extract_rows
from casewright.files.text import PathLike
from casewright.ingest.add_cases import require_writable_draft
from casewright.privacy import Finding
from casewright.privacy.case_mapping import CaseMapping
from casewright.privacy.mapping_store import MaskedValue
from casewright.privacy.masker import Detector
from casewright.runs.mappings import find_mappings
from casewright.runtime.intercept.fingerprints import texts_of
from casewright.storage.drafts import require_draft
from casewright.storage.journal import Recovery
from casewright.suites.load import load_suite
from casewright.suites.masking_policy import policy_for
from casewright.suites.transaction import Edit, edit_with_cleanup


@dataclass(frozen=True)
class Extracted:
    """What `extract_data` did. It holds no personal value, outside `edit`."""

    edit: Edit
    case: str
    name: str
    #: How many rows each table gave, if any.
    rows: dict[str, int]
    #: How many values of each kind were masked.
    masked: dict[str, int]
    notes: list[str]

    def to_data(self) -> dict[str, Any]:
        return self.edit.to_data() | {k: v for k, v in vars(self).items() if k != "edit"}


def extract_data(
    path: PathLike,
    id: str,
    customer: CustomerRows,
    *,
    mask: bool = True,
    salt: str | None = None,
    names: bool = False,
    dry_run: bool = False,
) -> Extracted:
    """Give the case `id` a customer's rows from a live database, which is only read.

    The rows and the case are masked with one mapping. The starting row may be named by one of the
    case's look-alikes. The case goes back to review.
    """
    path = Path(path)
    require_draft(path) if dry_run else require_writable_draft(path)
    suite = load_suite(path)
    case = suite.case(id)
    known = _mapping_of(suite, case, mask)
    wanted = customer.with_params(case.params)
    row = _revealed(wanted.row, suite, known)
    extract = extract_rows(replace(wanted, row=row), suite.data_of(case))
    findings: list[Finding] = []

    def change(now: Suite) -> Suite:
        if now.case(id) != case:
            message = f"case {id!r} was edited meanwhile, so nothing was written"
            raise CasewrightError(Problem(message, "try again", str(path), code="stale"))
        notes = case.review and case.review.notes
        raw = extract.for_case(case).replace(
            needs_snapshot=False,
            review=Review(status="needs_review", notes=notes),
        )
        masker = policy_for(suite=now, mask=mask, salt=salt, names=names).masker(dry_run=dry_run)
        masked, findings[:] = masker.mask_case_with(raw, [extract.name], known)
        after = change_each(now, id, lambda _: masked)
        require_as_strong(change_each(now, id, lambda _: raw), after, path)
        return after

    def unused(before: Suite, after: Suite) -> Recovery:
        old = case.data.get(extract.name)
        hashes = [case.snapshot and case.snapshot.hash, old and stored_hash(old.path) and old.hash]
        new = after.case(id)
        kept = {None, new.snapshot and new.snapshot.hash, new.data[extract.name].hash}
        return Recovery(snapshots=frozenset(map(str, set(hashes) - kept)))

    try:
        edit = edit_with_cleanup(path, change, unused, dry_run=dry_run)
    finally:
        discard(extract.source)
    edit = replace(edit, after=edit.after if dry_run else load_suite(path))
    masked = dict(Counter(finding.kind for finding in findings))
    return Extracted(edit, id, extract.name, extract.rows, masked, extract.notes)


def _mapping_of(suite: Suite, case: Case, mask: bool) -> list[MaskedValue]:
    """Return the real values behind the case's look-alikes, or raise if rows could not match."""
    if mask and case.allow_pii:
        hint = Advice("remove that, or store the real rows with {}", mask=False)
        raise CasewrightError(f"{case.id} has `allow_pii`, so its rows would not be masked", hint)
    said = "\n".join(texts_of(case.replace(snapshot=None, data={}).stimulus()))
    if Detector(suite.masking).placeholder.search(said):
        message = f"{case.id} has placeholders, which would find no row"
        raise CasewrightError(
            message, Advice("put the real values back first, with {}", mask=False)
        )
    if (known := find_mappings(suite, [case]).get(case.id)) is None:
        message = f"the real values behind the look-alikes of {case.id} are not on this machine"
        raise CasewrightError(message, "extract where it was masked, or beside its trace file")
    if known and not mask:
        raise CasewrightError(f"{case.id} is masked, so it would find no row that is not")
    return known


def _revealed(row: Any, suite: Suite, known: list[MaskedValue]) -> Any:
    mapping = CaseMapping("", suite.masking.to_data(), [v.lookalike for v in known], known)
    try:
        return {name: mapping.reveal(value) for name, value in row.items()}
    except LookupError:
        raise CasewrightError("the starting row is named by a value that masking lost") from None
