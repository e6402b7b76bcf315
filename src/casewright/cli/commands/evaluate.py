"""`casewright evaluate`."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from casewright.cli.distributing import leave_running
from casewright.cli.progress import ProgressBar
from casewright.cli.report_command import ReportCommand
from casewright.cli.running import _conclude, _shared

if TYPE_CHECKING:
    from casewright.core import Suite
    from casewright.core.report import Report


@click.command(cls=ReportCommand)
@click.argument("source", metavar="SUITE")
@click.argument("samples")
@_shared
@click.option(
    "--strict-evidence",
    is_flag=True,
    expose_value=False,
    help="Changes nothing: missing evidence is always an error.",
)
def evaluate(source: str, samples: str, store: Path | None, as_json: bool, **settings: Any) -> None:
    """Apply SUITE's checks to SAMPLES, without calling the agent.

    SAMPLES is a file of recorded answers, a saved report, or a run in the history. It exits as
    `run` does.
    """
    from casewright.runs.evaluate import evaluate

    if settings.pop("background"):
        return leave_running("evaluate", source, store, as_json, settings | {"samples": samples})

    def operation(suite: Suite, bar: ProgressBar) -> Report:
        return evaluate(suite, samples, progress=bar.trial_finished, **settings)

    _conclude(source, store, operation, as_json, settings)
