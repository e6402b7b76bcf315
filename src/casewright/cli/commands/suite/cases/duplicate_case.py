"""`casewright suite duplicate-case`. The work is in `casewright.cases.edits`."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from casewright.cli import options
from casewright.cli.case_selection import CasePicker, picking
from casewright.cli.suite_edits import show_edit
from casewright.errors import CasewrightError, count

if TYPE_CHECKING:
    from casewright.core import Suite


@click.command()
@options.file
@picking()
@click.option("--id", "new_id", metavar="NEW", help="The copy's id. By default, ID-copy.")
@options.editing
def duplicate_case(file: Path, picker: CasePicker, new_id: str | None, **how: Any) -> None:
    """Put a copy of each chosen case just after it."""
    from casewright.cases import edits
    from casewright.suites.transaction import edit_suite

    ids: list[str] = []

    def duplicate(suite: Suite) -> Suite:
        ids[:] = picker(suite)
        if new_id is None:
            return edits.duplicate_cases(suite, ids)
        if len(ids) != 1:
            message = f"--id names one copy, and {count(len(ids), 'case')} were chosen"
            raise CasewrightError(message, "leave it out, and each copy is ID-copy")
        return edits.duplicate_case(suite, ids[0], new_id)

    edit = edit_suite(file, duplicate, **how)
    copied = f"{ids[0]} to {edit.added[0]}" if len(ids) == 1 else count(len(ids), "case")
    show_edit(edit, f"copied {copied}", how["dry_run"])
