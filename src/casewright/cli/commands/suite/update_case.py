"""`casewright suite update-case`. The work is in `casewright.cases.edits`."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import click

from casewright.cli import options
from casewright.cli.case_options import case_values
from casewright.cli.suite_edits import change_case
from casewright.errors import CasewrightError


@click.command()
@options.file
@click.argument("id")
@case_values
@options.mask
@options.repeatable("--unset", "unset", "PATH", "Remove a field or a check.")
@options.editing
def update_case(
    file: Path, id: str, values: dict[str, Any], unset: tuple[str, ...], **how: Any
) -> None:
    """Change the case ID. A flag replaces its value, and all else stays."""
    from casewright.cases import edits

    if not (values or unset):
        raise CasewrightError("nothing to change", "give --set, --unset or another flag of --help")
    change_case(file, id, lambda s: edits.update_case(s, id, values, unset=unset), "updated", **how)
