"""`casewright suite add-case`. The work is in `casewright.cases.edits`."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import click

from casewright.cli import options
from casewright.cli.case_options import case_values
from casewright.cli.suite_edits import change_case


@click.command()
@options.file
@click.option("--id", required=True, metavar="ID", help="Unique in the suite. It never changes.")
@case_values
@options.mask
@options.editing
def add_case(file: Path, id: str, values: dict[str, Any], **how: Any) -> None:
    """Add a case to the end of the suite FILE."""
    from casewright.cases import edits

    case = edits.new_case(id, values)
    change_case(file, case.id, lambda suite: edits.add_case(suite, case), "added", **how)
