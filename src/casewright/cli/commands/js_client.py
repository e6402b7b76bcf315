"""`casewright js-client`. The work is in `casewright.gateway.js_client`."""

from __future__ import annotations

from pathlib import Path

import click

from casewright.cli import options
from casewright.cli.output import show


@click.command()
@click.argument("folder", metavar="[DIR]", type=options.PATH, default=".")
@click.option("--force", is_flag=True, help="Replace a file that this command did not write.")
def js_client(folder: Path, force: bool) -> None:
    """Write casewright.mjs and its types, for a Node agent, in DIR or here."""
    from casewright.gateway.js_client import write_js_client

    for path in write_js_client(folder, force=force):
        show(f"wrote {path}")
