"""`casewright suite filter`. The work is in `casewright.cases.filter`."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

import click

from casewright.cli import options
from casewright.cli.suite_edits import show_edit
from casewright.errors import count

if TYPE_CHECKING:
    from casewright.core import Selection


@click.command("filter")
@options.file
@click.option("--save", type=options.PATH, metavar="FILE", required=True, help="Where to write.")
@options.force
@options.selection
@options.dry_run
def filter_(file: Path, save: Path, select: Selection, force: bool, dry_run: bool) -> None:
    """Save the cases of FILE that match as a new suite, with their comments and snapshots.

    A case must have any one value of each flag that is given. To match none is an error.
    """
    from casewright.cases.filter import filter_suite
    from casewright.storage.destinations import require_replaceable
    from casewright.suites.transaction import edit_suite

    # In place, it would delete every case that does not match.
    if not force:
        require_replaceable(save, force=True, inputs=[file])
    edit = edit_suite(
        file, lambda suite: filter_suite(suite, select), save=save, dry_run=dry_run, force=force
    )
    show_edit(
        edit, f"{len(edit.after.cases):,} of {count(len(edit.before.cases), 'case')}", dry_run
    )
