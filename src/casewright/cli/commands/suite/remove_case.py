"""`casewright suite remove-case`."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import click

from casewright.cli import options
from casewright.cli.editing import _file, _ids, finish
from casewright.errors import count


@click.command()
@_file
@_ids
@options.editing
def remove_case(file: Path, ids: tuple[str, ...], **how: Any) -> None:
    """Remove cases, each with its own comments."""
    from casewright.cases.edits import remove_cases
    from casewright.suites.edit import edit_suite

    edit = edit_suite(file, lambda suite: remove_cases(suite, ids), **how)
    finish(edit, f"removed {count(len(set(ids)), 'case')}", how["dry_run"])
