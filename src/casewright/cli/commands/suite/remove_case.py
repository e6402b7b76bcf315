"""`casewright suite remove-case`. The work is in `casewright.cases.edits`."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import click

from casewright.cli import options
from casewright.cli.suite_edits import case_ids, show_edit
from casewright.errors import count


@click.command()
@options.file
@case_ids
@options.editing
def remove_case(file: Path, ids: tuple[str, ...], **how: Any) -> None:
    """Remove cases, each with its own comments."""
    from casewright.cases.edits import remove_cases
    from casewright.suites.edit import edit_suite

    edit = edit_suite(file, lambda suite: remove_cases(suite, ids), **how)
    show_edit(edit, f"removed {count(len(set(ids)), 'case')}", how["dry_run"])
