"""`casewright suite from-run`."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING, Any

import click

from casewright.cli import options
from casewright.cli.destination import destination
from casewright.cli.recording import _id, _snapshot, _tell

if TYPE_CHECKING:
    from casewright.ingest.add_cases import Destination


@click.command()
@click.argument("run")
@click.option("--case", required=True, metavar="ID", help="The case whose trial to freeze.")
@click.option(
    "--trial",
    type=click.IntRange(1),
    metavar="N",
    help="Which of its trials, from 1. By default the first that failed, or else passed.",
)
@destination
@click.option(
    "--suite", type=options.PATH, metavar="FILE", help="The suite that was run. By default, --into."
)
@_id
@click.option(
    "--answers/--no-answers",
    default=None,
    help="Expect the trial's answers. By default, only if it passed.",
)
@_snapshot
@options.as_json
def from_run(
    run: str, case: str, trial: int | None, destination: Destination, as_json: bool, **how: Any
) -> None:
    """Freeze a trial of RUN (a name, a number or a report file) as a scripted case.

    The case says what the user said, keeps the original's checks, and replays the tools' data.
    """
    from casewright.ingest.from_run import suite_from_run

    if not (destination.save or destination.into):
        destination = replace(destination, into=how["suite"])
    saved = suite_from_run(run, case, destination, repetition=trial and trial - 1, **how)
    _tell(saved, as_json)
