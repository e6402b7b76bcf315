"""`casewright layout`. The work is in `casewright.suites.layout`."""

from __future__ import annotations

from pathlib import Path

import click

from casewright.cli import options
from casewright.cli.output import note, show_json, show_written
from casewright.errors import count


@click.command()
@options.file
@click.argument("kind", type=click.Choice(["folder", "file"]))
@click.option(
    "--folder", type=options.PATH, metavar="DIR", help="By default, NAME-cases beside it."
)
@options.dry_run
@options.as_json
def layout(file: Path, kind: str, folder: Path | None, dry_run: bool, as_json: bool) -> None:
    """Keep the cases of the suite FILE in a folder, with a file for each, or in FILE itself.

    With a folder, branches that change different cases merge in git with no conflict. The suite's
    hash stays the same.
    """
    from casewright.suites.layout import cases_to_file, cases_to_folder

    if kind == "file" and folder:
        raise click.UsageError("--folder does not go with the layout `file`")
    if kind == "file":
        edit = cases_to_file(file, dry_run=dry_run)
    else:
        edit = cases_to_folder(file, folder, dry_run=dry_run)
    for text in edit.notes:
        note(text)
    if as_json:
        return show_json(edit.to_data())
    where = "in this file" if kind == "file" else "in a folder, with a file for each"
    show_written(edit.path, edit.diff, f"{count(len(edit.after.cases), 'case')} {where}", dry_run)
