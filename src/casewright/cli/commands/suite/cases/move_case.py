"""`casewright suite move-case`. The work is in `casewright.suites.move_cases`."""

from __future__ import annotations

from pathlib import Path

import click

from casewright.cli import options
from casewright.cli.case_selection import CasePicker, picking
from casewright.cli.output import warn
from casewright.cli.suite_edits import show_edit
from casewright.errors import count


@click.command()
@options.file
@picking()
@click.option("--to", type=options.PATH, required=True, metavar="SUITE", help="Their new suite.")
@click.option("--allow-loss", is_flag=True, help="Accept settings under which they catch less.")
@click.option("--dry-run", is_flag=True, help="Print both diffs, and write nothing.")
def move_case(file: Path, picker: CasePicker, to: Path, allow_loss: bool, dry_run: bool) -> None:
    """Move cases to another suite, with their comments and snapshots.

    Checks that a case had from its suite become its own, and its tool rules go along. An id that
    is taken gets a number.
    """
    from casewright.suites.move_cases import move_cases

    # Ids go as they are, so that one which has moved already is reported as such.
    is_named = list(picker.selection.to_data()) == ["cases"]
    chosen = picker.selection.cases if is_named else picker
    move = move_cases(file, chosen, to, dry_run=dry_run, allow_loss=allow_loss)
    show_edit(move.target, f"added {count(len(move.ids), 'case')}", dry_run)
    show_edit(move.source, f"removed {count(len(move.ids), 'case')}", dry_run)
    for text in move.notes:
        warn(text)
