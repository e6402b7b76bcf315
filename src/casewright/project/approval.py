"""The checks that stand between a draft and a version."""

from __future__ import annotations

from collections.abc import Sequence

from casewright.errors import Problem, VersionError, count
from casewright.model import Suite
from casewright.model.version import ApprovalCheck


def approval_checks(suite: Suite, *, allow_unreviewed: bool = False) -> list[ApprovalCheck]:
    """Every check, passed or not."""
    return [_review(suite, allow_unreviewed)]


def require_passed(checks: Sequence[ApprovalCheck]) -> None:
    problems = [
        Problem(f"approval refused by the {check.name} check: {check.detail}")
        for check in checks
        if not (check.passed or check.overridden)
    ]
    if problems:
        raise VersionError(problems)


def some(ids: Sequence[str], most: int = 5) -> str:
    return ", ".join(ids[:most]) + (f" and {len(ids) - most:,} more" if len(ids) > most else "")


def _review(suite: Suite, allow_unreviewed: bool) -> ApprovalCheck:
    rejected = [case.id for case in suite.cases if case.review_status == "rejected"]
    waiting = [case.id for case in suite.cases if case.review_status == "needs_review"]
    if rejected:
        detail = f"{count(len(rejected), 'rejected case')} ({some(rejected)}); remove or fix them"
        return ApprovalCheck(name="review", passed=False, detail=detail)
    if waiting:
        detail = f"{count(len(waiting), 'case')} not yet reviewed ({some(waiting)})"
        if not allow_unreviewed:
            detail += "; accept them with `casewright suite review`, or pass --allow-unreviewed"
        return ApprovalCheck(
            name="review", passed=False, detail=detail, overridden=allow_unreviewed
        )
    return ApprovalCheck(name="review", passed=True, detail="every case is accepted")
