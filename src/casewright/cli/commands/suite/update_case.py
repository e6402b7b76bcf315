"""`casewright suite update-case`."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import click

from casewright.cli import options
from casewright.cli.case_values import case_values
from casewright.cli.editing import _edit_case, _file
from casewright.errors import CasewrightError


@click.command()
@_file
@click.argument("id")
@case_values
@click.option(
    "--unset", multiple=True, metavar="PATH", help="Remove a field or a check. Repeatable."
)
@options.editing
def update_case(
    file: Path, id: str, values: dict[str, Any], unset: tuple[str, ...], **how: Any
) -> None:
    """Change the case ID. A flag replaces its value, and all else stays."""
    from casewright.cases import edits

    if not (values or unset):
        raise CasewrightError("nothing to change", "give --set, --unset or another flag of --help")
    _edit_case(file, id, lambda s: edits.update_case(s, id, values, unset=unset), "updated", **how)
