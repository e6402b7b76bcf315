"""An audit as an HTML page: the page of the audited run, with the audit's own sections."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from jinja2 import PackageLoader

from casewright.audits import overview
from casewright.audits.coverage_terminal import KIND_LABELS
from casewright.audits.result import Audit
from casewright.audits.terminal import as_yaml, kind_label, percent
from casewright.core.report import Report
from casewright.reports.html import page_templates, render_page, run_values
from casewright.reports.overview import suite_label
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
    sections = {"strength.html": audit.strength, "coverage.html": audit.coverage}
    values.update(
        audit=audit,
        verdict=overview.headline(audit, values.get("verdict")),
        notices=[*values.get("notices", ()), *overview.notices(audit)],
        figures=[*overview.figures(audit), *values.get("figures", ())],
        sections=[name for name, part in sections.items() if part is not None],
    )
    pages = page_templates(PackageLoader("casewright.audits"))
    pages.filters.update(
        as_yaml=as_yaml,
        floored=percent,
        gap_label=KIND_LABELS.get,
        kind_label=kind_label,
        remedies=overview.by_remedy,
    )
    return render_page(pages, values, masked=masked)
