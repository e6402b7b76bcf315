"""`casewright suite duplicate-case`. The work is in `casewright.cases.edits`."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import click

from casewright.cli import options
from casewright.cli.suite_edits import show_edit


@click.command()
@options.file
@click.argument("id")
@click.option("--id", "new_id", metavar="NEW", help="The copy's id. By default, ID-copy.")
@options.editing
def duplicate_case(file: Path, id: str, new_id: str | None, **how: Any) -> None:
    """Put a copy of the case ID just after it."""
    from casewright.cases import edits
    from casewright.suites.edit import edit_suite

    edit = edit_suite(file, lambda suite: edits.duplicate_case(suite, id, new_id), **how)
    show_edit(edit, f"copied {id} to {edit.added[0]}", how["dry_run"])
