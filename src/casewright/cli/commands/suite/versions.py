"""`casewright suite versions`.

The work is in `casewright.suites.versions` and `casewright.suites.version_conflicts`.
"""

from __future__ import annotations

from pathlib import Path
from typing import Literal

import click

from casewright.cli import options
from casewright.cli.output import note, show, show_json, show_table, warn


@click.command()
@options.required_store
@click.option("--name", help="Only this suite.")
@click.option("--resolve", is_flag=True, help="Keep both of two approvals with one number.")
@click.option(
    "--keep",
    type=click.Choice(["ours", "theirs"]),
    help="The side that keeps the number. By default, the one approved first.",
)
@click.option("--dry-run", is_flag=True, help="Say what --resolve would do, and write nothing.")
@options.as_json
def versions(
    store: Path,
    name: str | None,
    resolve: bool,
    keep: Literal["ours", "theirs"] | None,
    dry_run: bool,
    as_json: bool,
) -> None:
    """List the versions in a store, or settle the conflicts that a merge left among them."""
    if resolve and not name:
        return _resolve(store, keep, dry_run, as_json)
    if resolve or keep or dry_run:
        raise click.UsageError("--keep and --dry-run go with --resolve, and --name does not")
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


def _resolve(
    store: Path, keep: Literal["ours", "theirs"] | None, dry_run: bool, as_json: bool
) -> None:
    from casewright.suites.version_conflicts import resolve_versions

    found = resolve_versions(store, keep=keep, dry_run=dry_run)
    for each in found:
        for child in each.children:
            warn(f"{child} names {each.kept.reference} as its parent, and may mean the other one")
    if as_json:
        pairs = [{"kept": each.kept.describe(), "moved": each.moved.describe()} for each in found]
        return show_json({"resolved": pairs})
    for each in found:
        for version, verb in ((each.kept, "stays"), (each.moved, "is now")):
            approval = f"{version.hash[:12]}, approved by {version.approved_by},"
            show(f"{approval} {verb} {version.reference}")
    if not found:
        show("no version has a conflict")
    else:
        note("dry run, nothing written" if dry_run else f"finish with `git add {store}`")
