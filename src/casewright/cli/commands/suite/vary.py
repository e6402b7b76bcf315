"""`casewright suite vary`. The work is in `casewright.cases.variations`."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import click

from casewright.cli import options
from casewright.cli.output import show_json, show_next, show_written
from casewright.errors import count


@click.command()
@options.file
@click.option(
    "--per-case", default=2, show_default=True, help="Variants of each original, at most."
)
@options.repeatable(
    "--kind",
    "kinds",
    "KIND",
    "lowercase, uppercase, whitespace, punctuation, typo or prefix; else any.",
)
@click.option("--seed", default=0, show_default=True, help="The same seed gives the same variants.")
@options.editing
@options.as_json
def vary(
    file: Path, save: Path | None, force: bool, dry_run: bool, as_json: bool, **settings: Any
) -> None:
    """Add variants of the cases in FILE that are typed differently.

    Each has its original's checks and split, and needs review. Running it again adds nothing.
    """
    from casewright.cases.variations import generate_variations
    from casewright.suites.transaction import edit_suite

    edit = edit_suite(
        file, lambda s: generate_variations(s, **settings), save=save, dry_run=dry_run, force=force
    )
    added = edit.added
    if as_json:
        return show_json(edit.to_data() | {"added": added})
    show_written(edit.path, edit.diff, f"added {count(len(added), 'variant')}", dry_run)
    if added and not dry_run:
        show_next("suite", "review", edit.path, "--reviewer", "NAME")
