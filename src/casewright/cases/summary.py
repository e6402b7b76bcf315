"""Counting a suite's cases."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable

from casewright.core import Model, Suite


class SuiteSummary(Model):
    """How many cases there are of each kind. A case with two tags counts under both."""

    name: str
    version: str | None
    total_cases: int
    disabled_cases: int
    by_split: dict[str, int]
    by_domain: dict[str, int]
    by_tag: dict[str, int]
    by_source: dict[str, int]
    by_review_status: dict[str, int]


def summarize_suite(suite: Suite) -> SuiteSummary:
    """Count cases by split, domain, tag, source and review status."""
    cases = suite.cases
    return SuiteSummary(
        name=suite.name,
        version=suite.version,
        total_cases=len(cases),
        disabled_cases=sum(case.disabled for case in cases),
        by_split=_counts(case.split or "unassigned" for case in cases),
        by_domain=_counts(case.domain or "unassigned" for case in cases),
        by_tag=_counts(tag for case in cases for tag in set(case.tags)),
        by_source=_counts(case.source.kind if case.source else "authored" for case in cases),
        by_review_status=_counts(case.review_status for case in cases),
    )


def _counts(values: Iterable[str]) -> dict[str, int]:
    return dict(sorted(Counter(values).items()))
