"""`casewright suite approve`. The work is in `casewright.suites.versions`."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import click

from casewright.cli import options
from casewright.cli.output import show, show_json, show_next
from casewright.errors import count


@click.command()
@options.file
@options.required_store
@click.option("--approver", required=True, metavar="NAME", help="Who approves it.")
@click.option("--notes", default="", help="Kept with the version.")
@click.option("--parent-version", metavar="VERSION", help="The stored version that it follows.")
@click.option("--allow-unreviewed", is_flag=True, help="Go ahead with cases that need review.")
@click.option("--allow-pii", is_flag=True, help="Go ahead with personal data in it.")
@options.as_json
def approve(file: Path, store: Path, as_json: bool, **approval: Any) -> None:
    """Publish the draft FILE as a version that can never change.

    A draft with no `version` gets the next whole number. Exits 6 if a check fails, or if the
    version exists with other content.
    """
    from casewright.suites.versions import SuiteStore

    suites = SuiteStore(store)
    earlier = suites.references()
    version = suites.approve(file, **approval)
    created = version.reference not in earlier
    if as_json:
        return show_json(version.describe() | {"created": created})
    outcome = "approved" if created else "was already approved, with the same content"
    show(f"{version.reference} {outcome}: {count(version.case_count, 'case')}, hash {version.hash}")
    for check in version.checks:
        show(f"  {check.name} {'passed' if check.passed else 'overridden'}: {check.detail}")
    show_next("run", f"{version.reference}#{version.hash[:12]}", "--store", store)
