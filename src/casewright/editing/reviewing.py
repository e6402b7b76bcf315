"""A reviewer's decision on one case, and what the case must be for it."""

from __future__ import annotations

from collections.abc import Iterator

from casewright.cases.edits import change_each
from casewright.cases.review import review_cases
from casewright.checks.contradictions import Contradiction, contradictions
from casewright.core import Case, Suite
from casewright.errors import CasewrightError, Problem
from casewright.runtime.intercept.fingerprints import has_fingerprint
from casewright.suites.answers import expected_answer, has_checks
from casewright.suites.masking_policy import policy_for


def decide_on(suite: Suite, id: str, status: str, *, reviewer: str, notes: str = "") -> Suite:
    """Record a decision. A case that no agent could pass is not accepted."""
    if status == "rejected" and not notes:
        raise CasewrightError(Problem("say why, for whoever fixes it", path=("notes",)))
    if status == "accepted" and (reason := why_it_cannot_pass(suite, suite.case(id))):
        raise CasewrightError(reason)
    why = policy_for(suite=suite).mask_text(notes) or None
    return review_cases(suite, id, status=status, reviewer=reviewer, notes=why)


def why_it_cannot_pass(suite: Suite, case: Case) -> str | None:
    if not (has_checks(case) or case.approvals or (suite.expectations(case) and not case.disabled)):
        return "nothing says yet what a good answer is; write the answer, or add a check"
    for _, found in self_contradictions(suite, case):
        return describe_contradiction(found)
    return None


def describe_contradiction(found: Contradiction) -> str:
    return f"the expected answer fails the case's own check {found.label}; change one of the two"


def self_contradictions(suite: Suite, case: Case) -> Iterator[tuple[int, Contradiction]]:
    """Yield each turn whose expected answer fails a check of the case, with that check."""
    for turn in range(len(case.script)):
        answer = expected_answer(case, turn)
        # Options, or a fingerprint, leave open what the whole reply is.
        if answer and isinstance(answer.given, str) and not has_fingerprint(answer.given):
            found = contradictions(suite, case, turn, answer.given)
            yield from ((turn, each) for each in found)


def queued_if_mended(before: Suite, after: Suite, id: str) -> Suite:
    """Put a rejected case back in the queue once it asks or expects something else."""
    old, new = before.case(id), after.case(id)
    if new.review is None or new.review.status != "rejected":
        return after
    if (old.stimulus(), old.expect, old.turns) == (new.stimulus(), new.expect, new.turns):
        return after
    waiting = new.review.replace(status="needs_review")
    return change_each(after, id, lambda case: case.replace(review=waiting))
