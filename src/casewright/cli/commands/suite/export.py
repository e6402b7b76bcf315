"""`casewright suite export`. The work is in `casewright.suites.export`."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import click

from casewright.cli import options
from casewright.cli.output import show, show_json, warn
from casewright.errors import count
from casewright.formats.suites import WRITABLE_FORMATS


@click.command()
@click.argument("source", metavar="SUITE")
@options.store
@click.option("--save", type=options.PATH, metavar="FILE", required=True, help="Where to write.")
@options.force
@click.option(
    "--format",
    type=click.Choice(["casewright", "csv", "tsv", "xlsx", *WRITABLE_FORMATS]),
    help="By default, what FILE's suffix says.",
)
@click.option("--allow-loss", is_flag=True, help="Accept what another tool's format cannot hold.")
@options.selection
@options.as_json
def export(source: str, save: Path, as_json: bool, **how: Any) -> None:
    """Write SUITE, a name@version or a draft, as a suite file, as a table or for another tool.

    The reports of an exported version name that version, its hash and its approver.
    """
    from casewright.suites.export import export_suite

    suite, notes, lost = export_suite(source, save, **how)
    if as_json:
        about = {"path": str(save), "cases": len(suite.cases)}
        return show_json(about | {"notes": notes, "lost": list(map(str, lost))})
    for note in (*map(str, lost), *notes):
        warn(note)
    version = f"@{suite.version}" if suite.approval else ""
    show(f"{save}: {count(len(suite.cases), 'case')} of {suite.name}{version}")
