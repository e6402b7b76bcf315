"""Finding and masking personal data."""

from casewright.privacy.findings import Finding
from casewright.privacy.masker import PIIMasker
from casewright.privacy.suites import mask_suite, scan_suite

__all__ = ["Finding", "PIIMasker", "mask_suite", "scan_suite"]
