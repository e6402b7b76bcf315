"""An audit as an HTML page: the page of the audited run, with the audit's own sections."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

from jinja2 import PackageLoader

from casewright.audits.result import Audit
from casewright.audits.terminal import KIND_LABELS, as_yaml, by_remedy, kind_label, percent
from casewright.core.report import Report
from casewright.errors import count
from casewright.reports.html import page_templates, render_page, run_values
from casewright.reports.overview import Figure, suite_label
from casewright.reports.run_view import Headline
from casewright.storage.history import StoredRun


def audit_page(
    audit: Audit,
    run: Report | None = None,
    history: Sequence[StoredRun] = (),
    *,
    masked: bool = False,
) -> str:
    """Render an audit. `run` is the one that it looked at, if any."""
    values: dict[str, Any] = {"name": audit.suite.name, "suite": suite_label(audit.suite)}
    values |= {"byline": []} if run is None else run_values(run, history)
    parts = {
        "strength.html": audit.strength,
        "coverage.html": audit.coverage,
        "faults.html": audit.faults,
    }
    values.update(
        audit=audit,
        verdict=_headline(audit, values.get("verdict")),
        notices=[*values.get("notices", ()), *_notices(audit)],
        figures=[*_figures(audit), *values.get("figures", ())],
        sections=[name for name, part in parts.items() if part is not None],
    )
    pages = page_templates(PackageLoader("casewright.audits"))
    pages.filters.update(
        as_yaml=as_yaml,
        floored=percent,
        gap_label=KIND_LABELS.get,
        kind_label=kind_label,
        remedies=by_remedy,
    )
    return render_page(pages, values, masked=masked)


def _headline(audit: Audit, run: Headline | None) -> Headline:
    """Return the run's own headline, unless the audit is what stops the build."""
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


def _figures(audit: Audit) -> Iterator[Figure]:
    if (strength := audit.strength) is not None:
        caught = f"{strength.caught:,} of {count(strength.mutants, 'mutant')}"
        yield Figure("Strength", percent(strength.share), caught)
        yield Figure("Weak cases", f"{len(audit.weak_cases):,}", f"of {len(strength.cases):,}")
    if (coverage := audit.coverage) is not None and coverage.by_kind:
        # Not a mean: a suite that reaches every tool may still miss most kinds of request.
        kind, least = min(coverage.by_kind.items(), key=lambda item: item[1].share)
        yield Figure("Lowest coverage", percent(least.share), f"by {KIND_LABELS[kind]}")
        yield Figure("Gaps", f"{len(coverage.gaps):,}", "traffic with no case")


def _notices(audit: Audit) -> list[str]:
    fixed = f"checks were then added to {count(len(audit.fixed), 'case')}; this page is from before"
    return [*audit.warnings, fixed] if audit.fixed else audit.warnings
