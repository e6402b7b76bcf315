"""`casewright init`. The work is in `casewright.scaffold.create`."""

from __future__ import annotations

from pathlib import Path

import click

from casewright.cli import options
from casewright.cli.output import show, show_next


@click.command()
@click.argument("folder", metavar="[DIR]", type=options.PATH, default=".")
def init(folder: Path) -> None:
    """Write a starter suite that runs, its agent, and the schema for editors, in DIR or here."""
    from casewright.scaffold.create import create_starter

    for path in create_starter(folder):
        show(f"wrote {path}")
    show_next("run", folder / "suite.yaml")
