"""`casewright suite summary`. The work is in `casewright.cases.summary`."""

from __future__ import annotations

from pathlib import Path

import click

from casewright.cli import options
from casewright.cli.output import show, show_json
from casewright.errors import count


@click.command()
@click.argument("suite")
@options.store
@options.as_json
def summary(suite: str, store: Path | None, as_json: bool) -> None:
    """Count the cases of SUITE by split, domain, tag, source and review status."""
    from casewright.cases.summary import summarize_suite
    from casewright.suites.load import load_suite

    found = summarize_suite(load_suite(suite, store=store))
    if as_json:
        return show_json(found.model_dump())
    name = f"{found.name}@{found.version}" if found.version else found.name
    disabled = f", {found.disabled_cases:,} disabled" if found.disabled_cases else ""
    show(f"{name}: {count(found.total_cases, 'case')}{disabled}")
    for label, counts in (
        ("split", found.by_split),
        ("domain", found.by_domain),
        ("tag", found.by_tag),
        ("source", found.by_source),
        ("review", found.by_review_status),
    ):
        show(f"  {label:8}{', '.join(f'{k} {n:,}' for k, n in counts.items()) or 'none'}")
