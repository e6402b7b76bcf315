"""`casewright suite tag`."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import click

from casewright.cli import options
from casewright.cli.editing import _file, change_cases
from casewright.cli.output import warn
from casewright.errors import CasewrightError, suggest_or_list


@click.command()
@_file
@click.option("--case", "ids", multiple=True, metavar="ID", help="Only this case. Repeatable.")
@click.option("--add", multiple=True, metavar="TAG", help="Add this tag. Repeatable.")
@click.option("--remove", multiple=True, metavar="TAG", help="Remove this tag. Repeatable.")
@click.option("--domain", metavar="NAME", help="Set the domain, or remove it with ''.")
@options.editing
def tag(
    file: Path,
    ids: tuple[str, ...],
    add: tuple[str, ...],
    remove: tuple[str, ...],
    domain: str | None,
    **how: Any,
) -> None:
    """Change the tags or the domain of every case, or of those named by --case."""
    from casewright.cases.edits import tag_cases

    if not (add or remove or domain is not None):
        raise CasewrightError("nothing to change", "give --add, --remove or --domain")
    edit = change_cases(
        file,
        lambda s: tag_cases(s, ids or None, add=add, remove=remove, domain=domain),
        "changed",
        **how,
    )
    known = {tag for case in edit.before.cases for tag in case.tags}
    for name in sorted(set(remove) - known):
        warn(f"no case has the tag {name!r}; {suggest_or_list(name, known)}")
