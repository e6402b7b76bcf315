"""Masking a suite file."""

from __future__ import annotations

from casewright.model import Suite
from casewright.privacy import PIIMasker


def masker_for(
    suite: Suite | None,
    *,
    strategy: str | None = None,
    salt: str | None = None,
    names: bool = False,
) -> PIIMasker:
    """A masker that follows the suite's `masking` rules."""
    return PIIMasker(strategy, salt=salt, rules=suite.masking if suite else None, names=names)
