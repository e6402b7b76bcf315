"""`casewright suite tag`. The work is in `casewright.cases.edits`."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import click

from casewright.cli import options
from casewright.cli.output import warn
from casewright.cli.suite_edits import change_cases
from casewright.errors import CasewrightError, suggest_or_list


@click.command()
@options.file
@options.repeatable("--case", "ids", "ID", "Only this case.")
@options.repeatable("--add", "add", "TAG", "Add this tag.")
@options.repeatable("--remove", "remove", "TAG", "Remove this tag.")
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
