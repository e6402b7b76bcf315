"""`casewright evaluate`. The work is in `casewright.runs.evaluate`."""

from __future__ import annotations

from typing import Any

import click

from casewright.cli.report_command import ReportCommand
from casewright.cli.running import run_command, shared_options


@click.command(cls=ReportCommand)
@click.argument("source", metavar="SUITE")
@click.argument("samples")
@shared_options
@click.option(
    "--strict-evidence",
    is_flag=True,
    expose_value=False,
    help="Changes nothing: missing evidence is always an error.",
)
def evaluate(source: str, **settings: Any) -> None:
    """Apply SUITE's checks to SAMPLES, without calling the agent.

    SAMPLES is a file of recorded answers, a saved report, a run in the history, or a folder of
    traces. It exits as `run` does.
    """
    run_command("evaluate", source, **settings)
