"""`merge` and `wait`, and the options that spread a run out or leave it running."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import click

from casewright.cli import options
from casewright.cli.concluding import say_report, suggest_next
from casewright.cli.output import leave, say, say_json, say_next
from casewright.cli.progress import ProgressBar
from casewright.cli.report_command import ReportCommand

if TYPE_CHECKING:
    from casewright.model import Suite
    from casewright.model.report import Report

spreading = options.together(
    click.option(
        "--requests-per-minute",
        type=int,
        metavar="N",
        help="The most calls to the agent, the judge and the simulated user, all together.",
    ),
    click.option("--cluster", metavar="ADDRESS", help="A Dask scheduler, or `local` to start one."),
    click.option("--shard", metavar="I/N", help="Only part I of N, for `casewright merge`."),
    click.option("--background", is_flag=True, help="Return at once; see `casewright wait`."),
)


def leave_running(
    kind: Literal["run", "evaluate"],
    source: str,
    store: Path | None,
    as_json: bool,
    settings: dict[str, Any],
) -> None:
    from casewright.project.detaching import detach

    run = detach(kind, source, store, settings)
    if as_json:
        return say_json({"run": run._asdict()})
    say(f"{run.name} is running in the background; `kill -INT {run.pid}` stops it")
    say_next("wait", run.name)


@click.command(cls=ReportCommand)
@click.argument("shards", nargs=-1, required=True, metavar="SHARD...")
@click.option("--name", help="Its name in the history. By default, the suite's and a number.")
@options.report_files
@click.option("--mask/--no-mask", default=True, help="Mask personal data. On by default.")
@click.option("--suite", metavar="SUITE", help="Also mask by this suite's own rules.")
@options.store
@options.as_json
def merge(
    shards: tuple[str, ...], suite: str | None, store: Path | None, as_json: bool, **given: Any
) -> None:
    """Join every SHARD of a run, each a report file or a run in the history.

    It refuses a shard that is missing, repeated, unfinished or from another run. Otherwise it
    exits as the whole run would have.
    """
    from casewright.project.loading import load_suite
    from casewright.project.sharding import merge

    rules = load_suite(suite, store=store) if suite else None
    report = merge(shards, suite=rules, **given)
    _conclude(report, rules, as_json, given)


@click.command()
@click.argument("run")
@click.option(
    "--timeout",
    "timeout_s",
    type=click.FloatRange(0),
    metavar="SECONDS",
    help="Wait no longer than this. The run goes on.",
)
@click.option("--mask/--no-mask", default=True, help="Mask personal data. On by default.")
@options.as_json
def wait(run: str, timeout_s: float | None, mask: bool, as_json: bool) -> None:
    """Wait for RUN, a name or a number in the history, then show it and exit as it did.

    A run that is unfinished never exits 0.
    """
    from casewright.project.detaching import wait_for_run

    with ProgressBar() as bar:
        report = wait_for_run(run, timeout_s=timeout_s, progress=bar.counted)
    _conclude(report, None, as_json, {"mask": mask})


def _conclude(report: Report, suite: Suite | None, as_json: bool, given: dict[str, Any]) -> None:
    say_report(report, suite, as_json, given)
    if not as_json:
        suggest_next(report, report.run.id, None)
    leave(report.exit_code)
