"""`casewright suite add-case`."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import click

from casewright.cli import options
from casewright.cli.case_values import case_values
from casewright.cli.editing import _edit_case, _file


@click.command()
@_file
@click.option("--id", required=True, metavar="ID", help="Unique in the suite. It never changes.")
@case_values
@options.editing
def add_case(file: Path, id: str, values: dict[str, Any], **how: Any) -> None:
    """Add a case to the end of the suite FILE."""
    from casewright.cases import edits
    from casewright.core import Case

    has_turns = any(path.startswith("turns") for path in values)
    case = edits.with_values(Case(id=id), values if has_turns else {"input": None} | values)
    _edit_case(file, case.id, lambda suite: edits.add_case(suite, case), "added", **how)
