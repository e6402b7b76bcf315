"""`casewright suite from-run`. The work is in `casewright.ingest.from_run`."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import click

from casewright.cli import options
from casewright.cli.new_cases import destination, new_id, show_saved, snapshot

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
@new_id
@click.option(
    "--answers/--no-answers",
    default=None,
    help="Expect the trial's answers. By default, only if it passed.",
)
@snapshot
@options.as_json
def from_run(
    run: str, case: str, trial: int | None, destination: Destination, as_json: bool, **how: Any
) -> None:
    """Freeze a trial of RUN (a name, a number or a report file) as a scripted case.

    The case says what the user said, keeps the original's checks, and replays the tools' data.
    """
    from casewright.ingest.case_writer import into_by_default
    from casewright.ingest.from_run import suite_from_run

    destination = into_by_default(destination, how["suite"])
    saved = suite_from_run(run, case, destination, repetition=trial and trial - 1, **how)
    show_saved(saved, as_json)
