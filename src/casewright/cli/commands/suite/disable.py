"""`casewright suite disable`. The work is in `casewright.cases.edits`."""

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
def disable(file: Path, picker: CasePicker, **how: Any) -> None:
    """Keep cases in the suite, but do not run them."""
    from casewright.cases.edits import disable_cases

    change_cases(file, lambda suite: disable_cases(suite, picker), "disabled", **how)
