"""`casewright suite from-feedback`. The work is in `casewright.ingest.convert_files`."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from casewright.cli import options
from casewright.cli.new_cases import destination, show_converted

if TYPE_CHECKING:
    from casewright.ingest.add_cases import Destination


@click.command()
@click.argument("source", type=options.PATH, metavar="FILE")
@destination
@options.repeatable(
    "--traces",
    "traces",
    "PATH",
    "The runs that records name by run_id or trace_id.",
    type=options.PATH,
)
@click.option(
    "--keep-negative",
    is_flag=True,
    help="Keep negative feedback that has no correction as disabled drafts.",
)
@options.as_json
def from_feedback(source: Path, destination: Destination, as_json: bool, **how: Any) -> None:
    """Make cases from users' feedback in JSON, YAML or JSON Lines, or in a trace store.

    A case expects the user's correction, or else the answer that the user liked. Exits 2 if no
    record gives a case.
    """
    from casewright.ingest.convert_files import suite_from_feedback

    show_converted(suite_from_feedback(source, destination, **how), as_json)
