"""`casewright suite disable`. The work is in `casewright.cases.edits`."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import click

from casewright.cli import options
from casewright.cli.suite_edits import case_picker, change_cases, ids_or_all


@click.command()
@options.file
@ids_or_all
@options.editing
def disable(file: Path, ids: tuple[str, ...], every: bool, **how: Any) -> None:
    """Keep cases in the suite, but do not run them."""
    from casewright.cases.edits import disable_cases

    chosen = case_picker(ids, every)
    change_cases(file, lambda suite: disable_cases(suite, chosen(suite)), "disabled", **how)
