"""Accepting and rejecting cases in review."""

from __future__ import annotations

from casewright.cases.edits import Chosen, change_each
from casewright.core import Case, Review, Suite
from casewright.errors import CasewrightError


def review_cases(
    suite: Suite, ids: Chosen, *, status: str, reviewer: str, notes: str | None = None
) -> Suite:
    """Record a decision on these cases. Without `notes`, earlier ones stay."""
    if not reviewer.strip():
        raise CasewrightError("the reviewer's name is empty")
    review = Review.from_data({"status": status, "by": reviewer.strip(), "notes": notes or None})

    def set_review(case: Case) -> Case:
        earlier = case.review if notes is None else None
        return case.replace(review=review.replace(notes=earlier.notes) if earlier else review)

    return change_each(suite, ids, set_review)


def undecided(suite: Suite, status: str) -> list[str]:
    """Return the ids of the cases that can take `status` without overruling a reviewer.

    They are those that await review, or for `needs_review` those that never had one.
    """
    if status == "needs_review":
        return [case.id for case in suite.cases if case.review is None]
    return [case.id for case in suite.cases if case.review_status == "needs_review"]
