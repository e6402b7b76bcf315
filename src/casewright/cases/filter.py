"""Choosing some of a suite's cases as a new suite."""

from __future__ import annotations

from casewright.core import Selection, Suite


def filter_suite(suite: Suite, select: Selection) -> Suite:
    """Return `suite` with only the chosen cases. To choose none is an error."""
    return suite.replace(cases=select.apply(suite.cases))
