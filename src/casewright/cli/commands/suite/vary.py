"""`casewright suite vary`."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import click

from casewright.cli import options
from casewright.cli.curating import _about
from casewright.cli.output import say_edit, say_json, say_next
from casewright.errors import count


@click.command()
@click.argument("file", type=options.PATH)
@click.option(
    "--per-case", default=2, show_default=True, help="Variants of each original, at most."
)
@click.option(
    "--kind",
    "kinds",
    multiple=True,
    metavar="KIND",
    help="lowercase, uppercase, whitespace, punctuation, typo or prefix; else any. Repeatable.",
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
    from casewright.suites.edit import edit_suite

    edit = edit_suite(
        file, lambda s: generate_variations(s, **settings), save=save, dry_run=dry_run, force=force
    )
    added = [case.id for case in edit.after.cases[len(edit.before.cases) :]]
    if as_json:
        return say_json(_about(edit) | {"added": added})
    say_edit(edit, f"added {count(len(added), 'variant')}", dry_run)
    if added and not dry_run:
        say_next("suite", "review", edit.path, "--reviewer", "NAME")
