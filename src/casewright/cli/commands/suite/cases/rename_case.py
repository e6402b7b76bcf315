"""`casewright suite rename-case`. The work is in `casewright.cases.edits`."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import click

from casewright.cli import options
from casewright.cli.suite_edits import change_cases, mask_remark


@click.command()
@options.file
@click.argument("id")
@click.argument("title")
@options.editing
def rename_case(file: Path, id: str, title: str, **how: Any) -> None:
    """Set the title of the case ID. The id stays, so its history and baselines do."""
    from casewright.cases import edits

    change_cases(file, lambda s: edits.rename_case(s, id, mask_remark(s, title)), "renamed", **how)
