"""The checks that stand between a draft and a version."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

from casewright import stored_advice
from casewright.core import Suite
from casewright.core.version import ApprovalCheck
from casewright.data_files.stored import sources_in
from casewright.errors import Advice, Problem, VersionError, count, some
from casewright.suites.model_recordings import scan_recordings


def approval_checks(
    suite: Suite, *, allow_unreviewed: bool = False, allow_pii: bool = False
) -> list[ApprovalCheck]:
    """Run every check, and return the results, passed or not."""
    return [_review(suite, allow_unreviewed), _personal_data(suite, allow_pii), _conflicts(suite)]


def require_passed(checks: Sequence[ApprovalCheck]) -> None:
    problems = [
        Problem(f"approval refused by the {check.name} check: {check.detail}", _ADVICE[check.name])
        for check in checks
        if not (check.passed or check.overridden)
    ]
    if problems:
        raise VersionError(problems)


_ADVICE = {
    "review": Advice(
        "remove rejected cases, and accept the others with `casewright suite review` or pass {}",
        allow_unreviewed=True,
    ),
    "pii": Advice(
        "run `casewright suite mask`, set `allow_pii` on cases or data where it is made up, "
        "or pass {}",
        allow_pii=True,
    ),
    "conflicting_duplicates": f"fix their expectations; {stored_advice.SHOW_CONFLICTS}",
}


def _review(suite: Suite, allowed: bool) -> ApprovalCheck:
    rejected = [case.id for case in suite.cases if case.review_status == "rejected"]
    waiting = [case.id for case in suite.cases if case.review_status == "needs_review"]
    faults = [
        f"{count(len(ids), 'case')} {state} ({some(ids)})"
        for ids, state in ((rejected, "rejected"), (waiting, "not yet reviewed"))
        if ids
    ]
    return ApprovalCheck(
        name="review",
        passed=not faults,
        detail=" and ".join(faults) or "every case is accepted",
        overridden=bool(waiting) and allowed and not rejected,
        cases=rejected + waiting,
    )


def _personal_data(suite: Suite, allowed: bool) -> ApprovalCheck:
    from casewright.privacy import scan_suite

    findings = scan_suite(suite) + scan_recordings(suite)
    ids = list(dict.fromkeys(finding.case for finding in findings if finding.case))
    detail = f"the scan found nothing; it looks for {_looked_for(suite)}"
    if findings:
        kinds = ", ".join(f"{n} {kind}" for kind, n in Counter(f.kind for f in findings).items())
        in_settings = any(not finding.case for finding in findings)
        places = [*ids, "the suite's own keys"] if in_settings else ids
        detail = f"found {kinds} in {some(places)}"
    if exempt := [case.id for case in suite.cases if case.allow_pii]:
        detail += f"; not scanned, as they have allow_pii: {', '.join(exempt)}"
    if made_up := sorted({name for _, name, source in sources_in(suite) if source.allow_pii}):
        detail += f"; data not scanned, as it has allow_pii: {', '.join(made_up)}"
    return ApprovalCheck(
        name="pii",
        passed=not findings,
        detail=detail,
        overridden=bool(findings) and allowed,
        cases=ids,
    )


def _looked_for(suite: Suite) -> str:
    from casewright.privacy.masker import KINDS

    kinds = ", ".join((*KINDS, *suite.masking.patterns))
    keys = f", and under {count(len(suite.masking.keys), 'key')} of the suite's own"
    return (
        f"{kinds} by form, key, cue and lists of names{keys if suite.masking.keys else ''}, "
        "with no names model, and can miss some"
    )


def _conflicts(suite: Suite) -> ApprovalCheck:
    from casewright.cases.duplicates import find_conflicts

    groups = find_conflicts(suite)
    listed = some([f"[{some(ids)}]" for ids in groups])
    return ApprovalCheck(
        name="conflicting_duplicates",
        passed=not groups,
        detail=f"these ask the same but expect otherwise: {listed}" if groups else "none",
        cases=[id for ids in groups for id in ids],
    )
