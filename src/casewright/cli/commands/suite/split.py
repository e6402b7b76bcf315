"""`casewright suite split`. The work is in `casewright.cases.splits`."""

from __future__ import annotations

from collections import Counter
from pathlib import Path
from typing import Any

import click

from casewright.cli import options
from casewright.cli.output import show_json, show_written, warn


@click.command()
@options.file
@click.option("--train", default=0.7, show_default=True, help="The share for training.")
@click.option("--validation", default=0.15, show_default=True, help="The share for validation.")
@click.option("--test", default=0.15, show_default=True, help="The share for testing.")
@click.option("--seed", default=0, show_default=True, help="Hashed with each original's id.")
@click.option("--overwrite", is_flag=True, help="Also move the cases that have a split.")
@options.editing
@options.as_json
def split(
    file: Path, save: Path | None, force: bool, dry_run: bool, as_json: bool, **settings: Any
) -> None:
    """Assign the cases in FILE to train, validation and test.

    A case's split never depends on the other cases, so the sizes only approximate the shares.
    A variant goes with its original.
    """
    from casewright.cases.splits import assign_splits
    from casewright.suites.transaction import edit_suite

    edit = edit_suite(
        file, lambda s: assign_splits(s, **settings), save=save, dry_run=dry_run, force=force
    )
    counts: Counter[str | None] = Counter(case.split for case in edit.after.cases)
    sizes = {name: counts[name] for name in ("train", "validation", "test")}
    if as_json:
        show_json(edit.to_data() | {"splits": sizes})
    else:
        show_written(
            edit.path,
            edit.diff,
            ", ".join(f"{name} {size:,}" for name, size in sizes.items()),
            dry_run,
        )
    for name, size in sizes.items():
        if settings[name] and not size:
            warn(f"the {name} split is empty; add cases, or try another --seed with --overwrite")
