"""`casewright suite import`. The work is in `casewright.ingest.import_file`."""

from __future__ import annotations

import re
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from casewright.cli import options
from casewright.cli.new_cases import destination, show_added
from casewright.cli.output import show_json, warn
from casewright.formats.suites import FORMATS, tools_with_option

if TYPE_CHECKING:
    from casewright.ingest.add_cases import Destination


_FORMATS = ("table", *sorted(FORMATS))


def _pairs(context: click.Context, option: click.Parameter, given: tuple[str, ...]) -> Any:
    pairs: dict[str, str] = {}
    for theirs, _, ours in (pair.rpartition("=") for pair in given):
        if not (theirs and ours):
            raise click.BadParameter("write THEIRS=OURS, as in --map question=input")
        if pairs.setdefault(theirs, ours) != ours:
            raise click.BadParameter(f"{theirs!r} is mapped twice")
    return pairs


@click.command("import")
@click.argument("source", type=options.PATH)
@destination
@options.repeatable(
    "--map", "map", "THEIRS=OURS", "Read the column THEIRS as OURS.", callback=_pairs
)
@options.repeatable("--ignore-column", "ignore", "NAME", "Leave it out.")
@click.option(
    "--format",
    type=click.Choice(_FORMATS),
    metavar="NAME",
    help=f"By default the content tells. One of {', '.join(_FORMATS)}.",
)
@click.option(
    "--reference",
    type=click.Choice(["answer", "equals", "contains"]),
    help=f"The check for an expected answer of {tools_with_option('reference')}. "
    "By default answer.",
)
@click.option(
    "--trajectory",
    type=click.Choice(["in_order", "exact", "any_order"]),
    help=f"How the expected tools of {tools_with_option('trajectory')} are matched.",
)
@click.option("--sheet", metavar="NAME", help="The sheet, in a workbook with several.")
@click.option("--encoding", metavar="NAME", help="For a file that is not Unicode, such as cp1251.")
@click.option("--date-order", type=click.Choice(["dmy", "mdy"]), help="How to read 01/02/2025.")
@click.option("--decimal", type=click.Choice(["point", "comma"]), help="How to read 1,500.")
@options.as_json
def import_(source: Path, destination: Destination, as_json: bool, **reading: Any) -> None:
    """Make cases from SOURCE: CSV, TSV, Excel, JSON, JSON Lines, YAML or another tool's file.

    In a table, only the column `input` is needed. Others include id, title, equals, contains,
    not_contains, matches, answer, tools, forbidden_tools, tool_order, max_latency_ms, tags, domain,
    split, params.KEY and metadata.KEY. Write a list as a|b. If a row is wrong, nothing is written.
    """
    from casewright.formats.tables.options import ImportOptions
    from casewright.ingest.import_file import import_file

    added, notes = import_file(source, destination, ImportOptions(**reading))
    for note in notes:
        warn(note if re.match(r".+?:\d+:", note) else f"{source}: {note}")
    if as_json:
        return show_json(added.to_data() | {"notes": notes})
    show_added(added)
