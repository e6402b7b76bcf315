"""Importing a file of cases into a suite file."""

from __future__ import annotations

from pathlib import Path

from casewright.curate.importing import read_cases
from casewright.errors import CasewrightError, Problem
from casewright.formats.tables.options import ImportOptions
from casewright.project.adding import Added, Destination, add_cases
from casewright.project.loading import PathLike, load_suite
from casewright.project.validation import catalogue_of


def import_file(
    source: PathLike, destination: Destination, options: ImportOptions | None = None
) -> tuple[Added, list[str]]:
    """Add every case in `source`, or none. Also returns notes on how the file was read."""
    source, options = Path(source), options or ImportOptions()
    if source.resolve() == destination.path.resolve():
        message = "the suite would replace the file that it is imported from"
        raise CasewrightError(Problem(message, "save it under another name", str(source)))
    if destination.into:
        suite = load_suite(Path(destination.into))
        cases, notes = read_cases(source, options, catalogue_of(suite), suite.expect)
    else:
        cases, notes = read_cases(source, options)
    return add_cases(cases, destination), notes
