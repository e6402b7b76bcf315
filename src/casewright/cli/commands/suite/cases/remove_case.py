"""`casewright suite remove-case`. The work is in `casewright.cases.edits`."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import click

from casewright.cli import options
from casewright.cli.case_selection import CasePicker, picking
from casewright.cli.suite_edits import show_edit
from casewright.errors import count


@click.command()
@options.file
@picking()
@options.editing
def remove_case(file: Path, picker: CasePicker, **how: Any) -> None:
    """Remove cases, each with its own comments."""
    from casewright.cases.edits import remove_cases
    from casewright.suites.transaction import edit_suite

    edit = edit_suite(file, lambda suite: remove_cases(suite, picker), **how)
    removed = len(edit.before.cases) - len(edit.after.cases)
    show_edit(edit, f"removed {count(removed, 'case')}", how["dry_run"])
