"""`casewright suite enable`. The work is in `casewright.cases.edits`."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import click

from casewright.cli import options
from casewright.cli.case_selection import CasePicker, picking
from casewright.cli.suite_edits import change_cases


@click.command()
@options.file
@picking()
@options.editing
def enable(file: Path, picker: CasePicker, **how: Any) -> None:
    """Let cases run again."""
    from casewright.cases.edits import enable_cases

    change_cases(file, lambda suite: enable_cases(suite, picker), "enabled", **how)
