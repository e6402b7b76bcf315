"""`casewright suite verify`. The work is in `casewright.suites.versions`."""

from __future__ import annotations

from pathlib import Path

import click

from casewright.cli import options
from casewright.cli.output import exit_with, show, show_json, show_problems
from casewright.errors import VersionError


@click.command()
@click.argument("references", nargs=-1, metavar="[NAME@VERSION[#HASH]]...")
@options.required_store
@options.as_json
def verify(references: tuple[str, ...], store: Path, as_json: bool) -> None:
    """Check that the named versions, or all of them, are as they were approved.

    Exits 6 if one is missing or has changed, or if the store is empty.
    """
    from casewright.suites.versions import SuiteStore

    result = SuiteStore(store).verify(*references)
    if as_json:
        versions = [version.describe() for version in result.versions]
        problems = [str(problem) for problem in result.problems]
        show_json({"passed": result.passed, "versions": versions, "problems": problems})
    else:
        for version in result.versions:
            show(f"{version.reference} is intact, hash {version.hash}")
        show_problems(result.problems)
    exit_with(0 if result.passed else VersionError.exit_code)
