"""`casewright suite tag`. The work is in `casewright.cases.edits`."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import click

from casewright.cli import options
from casewright.cli.case_selection import CasePicker, picking
from casewright.cli.output import note, warn
from casewright.cli.suite_edits import change_cases
from casewright.errors import CasewrightError, suggest_or_list


@click.command()
@options.file
# No bare ids: a shell variable that came out empty would leave a line that changes every case.
@picking(bare_ids=False, domains="--in-domain")
@options.repeatable("--add", "add", "TAG", "Add this tag.")
@options.repeatable("--remove", "remove", "TAG", "Remove this tag.")
@click.option("--domain", metavar="NAME", help="Set the domain, or remove it with ''.")
@options.editing
def tag(
    file: Path,
    picker: CasePicker,
    add: tuple[str, ...],
    remove: tuple[str, ...],
    domain: str | None,
    **how: Any,
) -> None:
    """Change the tags or the domain of the chosen cases. With no option that chooses, of all."""
    from casewright.cases.edits import tag_cases

    if not (add or remove or domain is not None):
        raise CasewrightError("nothing to change", "give --add, --remove or --domain")
    edit = change_cases(
        file,
        lambda s: tag_cases(
            s, None if picker.is_empty else picker, add=add, remove=remove, domain=domain
        ),
        "changed",
        **how,
    )
    if picker.is_empty:
        note("no cases were named, so this applied to all; --case, --tag or --split chooses some")
    known = {tag for case in edit.before.cases for tag in case.tags}
    for name in sorted(set(remove) - known):
        warn(f"no case has the tag {name!r}; {suggest_or_list(name, known)}")
