"""Masking and scanning a whole suite."""

from __future__ import annotations

from casewright.core import Case, Review, Suite
from casewright.privacy.data.masker import DataMasker
from casewright.privacy.disarming import mask_without_disarming
from casewright.privacy.findings import Finding
from casewright.privacy.masker import PIIMasker


def scan_suite(suite: Suite, *, names: bool = False) -> list[Finding]:
    """Find the personal data in a suite, its snapshots and its data, by its own `masking` rules."""
    masker = DataMasker("redact", rules=suite.masking, names=names).for_suite(suite)
    findings = masker.mask_settings(suite)[1] + masker.scan_data(None)
    for case in suite.cases:
        findings += masker.scan_case(case) + masker.scan_data(case)
    return findings


def mask_suite(suite: Suite, masker: PIIMasker | None = None) -> tuple[Suite, list[Finding]]:
    """Return the masked suite and the findings. A case whose result could change needs review."""
    whole = DataMasker.like(masker or PIIMasker(rules=suite.masking)).for_suite(suite)
    suite, in_ids = mask_suite_ids(suite, whole)
    masker, shared, in_data = whole.mask_shared_data(suite)
    masked, findings = masker.mask_settings(suite)
    findings += in_data + in_ids
    if in_data:
        lookalikes = sorted({*masked.lookalikes, *shared.lookalikes})
        masked = masked.replace(data=suite.data | shared.data, lookalikes=lookalikes)
    cases = []
    for old in suite.cases:
        new, found = mask_without_disarming(masker, suite, old)
        findings += found
        if masked.stubs != suite.stubs:
            new = with_stubs_of_its_mapping(masker, old, new, masked)
        if in_data and old.allow_pii:  # Its own values stay, and so must their rows.
            new = new.replace(data={name: suite.data[name] for name in shared.data} | new.data)
        may_differ = (
            found or in_data or (masked.expect, masked.stubs) != (suite.expect, suite.stubs)
        )
        if may_differ and masked.case_hash(new) != suite.case_hash(old):
            new = _send_to_review(new)
        cases.append(new)
    return masked.replace(cases=cases), findings


def with_stubs_of_its_mapping(masker: PIIMasker, case: Case, masked: Case, suite: Suite) -> Case:
    """Give `masked` its own copy of the suite's stubs for a tool, if its mapping has another.

    That happens where two people of a case would have had one look-alike. `suite` is masked.
    """
    if case.allow_pii or masked is case:
        return masked
    own = masker.shared_stubs_in(case)
    tools = {stub.tool for stub, shared in zip(own, suite.stubs, strict=True) if stub != shared}
    copies = [stub for stub in own if stub.tool in tools]
    return masked.replace(stubs=[*masked.stubs, *copies]) if copies else masked


def mask_suite_ids(suite: Suite, masker: PIIMasker) -> tuple[Suite, list[Finding]]:
    """Mask only the cases' ids and sources. A variant follows its renamed original."""
    results = [masker.mask_ids(case) for case in suite.cases]
    if not (findings := [finding for _, found in results for finding in found]):
        return suite, []
    names = {old.id: new.id for old, (new, _) in zip(suite.cases, results, strict=True)}
    cases = []
    for old, (new, _) in zip(suite.cases, results, strict=True):
        if new.source and old.lineage != old.id and old.lineage in names:
            new = new.replace(source=new.source.replace(parent_case_id=names[old.lineage]))
        cases.append(new)
    return suite.replace(cases=cases), findings


def _send_to_review(case: Case) -> Case:
    if case.review_status != "accepted":
        return case
    return case.replace(
        review=Review(status="needs_review", notes=case.review and case.review.notes)
    )
