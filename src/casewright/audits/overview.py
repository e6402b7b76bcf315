"""An audit's verdict and figures, for the head of its page."""

from __future__ import annotations

from collections.abc import Iterator

from casewright.audits.coverage_terminal import KIND_LABELS
from casewright.audits.result import Audit, CaseStrength, Survivor
from casewright.audits.terminal import percent
from casewright.errors import count
from casewright.reports.overview import Figure
from casewright.reports.run_view import Headline


def headline(audit: Audit, run: Headline | None) -> Headline:
    """The run's own, unless the audit is what stops the build."""
    if run is None:
        return Headline("skipped", "Coverage of production traffic", [])
    if audit.strength is None or audit.min_strength is None:
        return run
    share, least = percent(audit.strength.share), f"the minimum of {audit.min_strength * 100:g}%"
    if audit.exit_code == 0:
        return run._replace(details=[*run.details, f"a strength of {share} meets {least}"])
    details = [f"the audited run: {run.text[:1].lower()}{run.text[1:]}", *run.details]
    if audit.exit_code == 1:
        return Headline("failed", f"A strength of {share} is below {least}", details)
    return Headline("error", f"Too little evidence to show {least} strength", details)


def figures(audit: Audit) -> Iterator[Figure]:
    if (strength := audit.strength) is not None:
        caught = f"{strength.caught:,} of {count(strength.mutants, 'mutant')}"
        yield Figure("Strength", percent(strength.share), caught)
        yield Figure("Weak cases", f"{len(audit.weak_cases):,}", f"of {len(strength.cases):,}")
    if (coverage := audit.coverage) is not None and coverage.by_kind:
        # Not a mean: a suite that reaches every tool may still miss most kinds of request.
        kind, least = min(coverage.by_kind.items(), key=lambda item: item[1].share)
        yield Figure("Lowest coverage", percent(least.share), f"by {KIND_LABELS[kind]}")
        yield Figure("Gaps", f"{len(coverage.gaps):,}", "traffic with no case")


def notices(audit: Audit) -> list[str]:
    fixed = f"checks were then added to {count(len(audit.fixed), 'case')}; this page is from before"
    return [*audit.warnings, *[fixed] * bool(audit.fixed)]


def by_remedy(case: CaseStrength) -> list[list[Survivor]]:
    """Its survivors, with those together that one check would catch."""
    groups: dict[str, list[Survivor]] = {}
    for survivor in case.survivors:
        groups.setdefault(repr(survivor.suggestion or survivor.advice), []).append(survivor)
    return list(groups.values())
