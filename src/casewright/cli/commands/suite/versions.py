"""`casewright suite versions`. The work is in `casewright.suites.versions`."""

from __future__ import annotations

from pathlib import Path

import click

from casewright.cli import options
from casewright.cli.output import show_json, show_table


@click.command()
@options.required_store
@click.option("--name", help="Only this suite.")
@options.as_json
def versions(store: Path, name: str | None, as_json: bool) -> None:
    """List the versions in a store."""
    from casewright.suites.versions import SuiteStore

    found = SuiteStore(store).versions(name)
    if as_json:
        return show_json({"versions": [version.describe() for version in found]})
    show_table(
        ("version", "cases", "hash", "approved", "by", "parent", "notes"),
        (
            (
                v.reference,
                v.case_count,
                v.hash[:12],
                v.approved_at,
                v.approved_by,
                v.parent_version,
                v.notes,
            )
            for v in found
        ),
    )
