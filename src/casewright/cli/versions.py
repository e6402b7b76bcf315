"""`suite approve`, `verify`, `export` and `versions`."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import click

from casewright.cli import options
from casewright.cli.output import leave, say, say_json, say_next, say_table, show_problems, warn
from casewright.errors import VersionError, count


@click.command()
@click.argument("file", type=options.PATH)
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
    from casewright.project.versions import SuiteStore

    suites = SuiteStore(store)
    earlier = suites.references()
    version = suites.approve(file, **approval)
    created = version.reference not in earlier
    if as_json:
        return say_json(version.describe() | {"created": created})
    outcome = "approved" if created else "was already approved, with the same content"
    say(f"{version.reference} {outcome}: {count(version.case_count, 'case')}, hash {version.hash}")
    for check in version.checks:
        say(f"  {check.name} {'passed' if check.passed else 'overridden'}: {check.detail}")
    say_next("run", f"{version.reference}#{version.hash[:12]}", "--store", store)


@click.command()
@click.argument("references", nargs=-1, metavar="[NAME@VERSION[#HASH]]...")
@options.required_store
@options.as_json
def verify(references: tuple[str, ...], store: Path, as_json: bool) -> None:
    """Check that the named versions, or all of them, are as they were approved.

    Exits 6 if one is missing or has changed, or if the store is empty.
    """
    from casewright.project.versions import SuiteStore

    result = SuiteStore(store).verify(*references)
    if as_json:
        versions = [version.describe() for version in result.versions]
        problems = [str(problem) for problem in result.problems]
        say_json({"passed": result.passed, "versions": versions, "problems": problems})
    else:
        for version in result.versions:
            say(f"{version.reference} is intact, hash {version.hash}")
        show_problems(result.problems)
    leave(0 if result.passed else VersionError.exit_code)


@click.command()
@click.argument("source", metavar="SUITE")
@options.store
@click.option("--save", type=options.PATH, metavar="FILE", required=True, help="Where to write.")
@options.force
@click.option(
    "--format",
    type=click.Choice(
        ["casewright", "csv", "tsv", "xlsx", "agentic-evals", "agentlens", "k2view", "agentcore"]
    ),
    help="By default, what FILE's suffix says.",
)
@click.option("--allow-loss", is_flag=True, help="Accept what another tool's format cannot hold.")
@options.selection
@options.as_json
def export(source: str, save: Path, as_json: bool, **how: Any) -> None:
    """Write SUITE, a name@version or a draft, as a suite file, as a table or for another tool.

    The reports of an exported version name that version, its hash and its approver.
    """
    from casewright.project.exporting import export_suite

    suite, notes, lost = export_suite(source, save, **how)
    if as_json:
        about = {"path": str(save), "cases": len(suite.cases)}
        return say_json(about | {"notes": notes, "lost": list(map(str, lost))})
    for note in (*map(str, lost), *notes):
        warn(note)
    version = f"@{suite.version}" if suite.approval else ""
    say(f"{save}: {count(len(suite.cases), 'case')} of {suite.name}{version}")


@click.command()
@options.required_store
@click.option("--name", help="Only this suite.")
@options.as_json
def versions(store: Path, name: str | None, as_json: bool) -> None:
    """List the versions in a store."""
    from casewright.project.versions import SuiteStore

    found = SuiteStore(store).versions(name)
    if as_json:
        return say_json({"versions": [version.describe() for version in found]})
    say_table(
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
