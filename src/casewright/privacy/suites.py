"""Masking and scanning a whole suite."""

from __future__ import annotations

from collections.abc import Iterable

from casewright.model import Case, Review, Suite
from casewright.privacy.detectors import detect
from casewright.privacy.disarming import mask_armed
from casewright.privacy.findings import Finding
from casewright.privacy.masker import PIIMasker

PERSONAL_ID = "an e-mail address in the id, which is never masked"


def scan_suite(suite: Suite, *, names: bool = False) -> list[Finding]:
    """The personal data in a suite and its snapshots, by the suite's own `masking` rules."""
    masker = PIIMasker(rules=suite.masking, names=names)
    findings = masker.mask_settings(suite)[1]
    return findings + [finding for case in suite.cases for finding in masker.scan_case(case)]


def mask_suite(suite: Suite, masker: PIIMasker | None = None) -> tuple[Suite, list[Finding]]:
    """The suite masked, and what was found. A case whose result could change needs review."""
    masker = masker or PIIMasker(rules=suite.masking)
    masked, findings = masker.mask_settings(suite)
    cases = []
    for old in suite.cases:
        new, found = mask_armed(masker, suite, old)
        findings += found
        if (found or masked.expect != suite.expect) and masked.case_hash(new) != suite.case_hash(
            old
        ):
            new = _for_review(new)
        cases.append(new)
    return masked.replace(cases=cases), findings


def personal_ids(cases: Iterable[str]) -> list[str]:
    """The ids that hold an e-mail address. Masking never changes an id, so a person must know."""
    return [id for id in cases if "@" in id and any(s.kind == "email" for s in detect(id))]


def _for_review(case: Case) -> Case:
    if case.review_status != "accepted":
        return case
    return case.replace(
        review=Review(status="needs_review", notes=case.review and case.review.notes)
    )
