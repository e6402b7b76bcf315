"""`casewright wait`. The work is in `casewright.background.detach`."""

from __future__ import annotations

import click

from casewright.cli import options
from casewright.cli.progress import ProgressBar
from casewright.cli.running import conclude


@click.command()
@click.argument("run")
@click.option(
    "--timeout",
    "timeout_s",
    type=click.FloatRange(0),
    metavar="SECONDS",
    help="Wait no longer than this. The run goes on.",
)
@options.mask
@options.as_json
def wait(run: str, timeout_s: float | None, mask: bool, as_json: bool) -> None:
    """Wait for RUN, a name or a number in the history, then show it and exit as it did.

    A run that is unfinished never exits 0.
    """
    from casewright.background.detach import wait_for_run

    with ProgressBar() as bar:
        report = wait_for_run(run, timeout_s=timeout_s, progress=bar.counted)
    conclude(report, None, as_json, {"mask": mask})
